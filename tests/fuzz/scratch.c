/* Keeps a fuzzer in a folder of its own, and within a small memory. The linker puts the __wrap_
 * functions before every call by which the parsers reach a file that their input names. */
#include "fuzz.h"

#include "../../core/support/host.h"
#include "../../formats/table/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

char *__real_kd_read_file(const char *file, const kd_file_limit *limit, size_t *size,
                          GError **error);
gzFile __real_gzopen(const char *file, const char *mode);
gboolean __real_g_file_test(const char *file, GFileTest test);
void *__real_kd_host_allocate(double bytes);

static bool confined; /* from the first input on; the plugins are found before that */

static bool is_outside(const char *file)
{
    return confined && (file[0] == '/' || strstr(file, ".."));
}

char *__wrap_kd_read_file(const char *file, const kd_file_limit *limit, size_t *size,
                          GError **error)
{
    return __real_kd_read_file(is_outside(file) ? "outside" : file, limit, size, error);
}

gzFile __wrap_gzopen(const char *file, const char *mode)
{
    return __real_gzopen(is_outside(file) ? "outside" : file, mode);
}

gboolean __wrap_g_file_test(const char *file, GFileTest test)
{
    return !is_outside(file) && __real_g_file_test(file, test);
}

void *__wrap_kd_host_allocate(double bytes)
{
    return bytes > 4e6 ? NULL : __real_kd_host_allocate(bytes);
}

static void enter_folder(void)
{
    g_autofree char *folder = g_dir_make_tmp("input-XXXXXX", NULL);
    if (!folder || chdir(folder) != 0)
        g_error("cannot make a folder for the input: %s", g_strerror(errno));
    confined = true;
}

void write_parts(const uint8_t *data, size_t size, const char *const *files)
{
    static const char mark[] = "\n====\n";
    if (!confined)
        enter_folder();
    for (; *files; files++) {
        (void)unlink(*files);
        if (!data)
            continue;
        const uint8_t *end = files[1] ? memmem(data, size, mark, strlen(mark)) : NULL;
        const size_t length = end ? (size_t)(end - data) : size;
        FILE *stream = fopen(*files, "wb");
        if (!stream || fwrite(data, 1, length, stream) != length || fclose(stream) != 0)
            g_error("cannot write %s: %s", *files, g_strerror(errno));
        data = end ? end + strlen(mark) : NULL;
        size -= end ? length + strlen(mark) : size;
    }
}
