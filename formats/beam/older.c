#include "older.h"

#include <errno.h>
#include <glib.h>
#include <kickdrift/kickdrift.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_BYTES = 1 << 16 };

/* Without the byte-order mark, blanks at the start and the zeros of UTF-16. */
static char *read_head(const char *file)
{
    GString *head = g_string_new(NULL);
    FILE *stream = fopen(file, "rbe");
    for (int i = 0, byte = 0; stream && i < HEAD_BYTES && (byte = getc(stream)) != EOF; i++)
        if (byte != 0 && (head->len > 0 || (byte < 0x80 && !g_ascii_isspace(byte))))
            g_string_append_c(head, (char)byte);
    if (stream)
        (void)fclose(stream);
    return g_string_free(head, FALSE);
}

bool older_has_content(const char *name)
{
    struct stat facts;
    return stat(name, &facts) == 0 && facts.st_size > 0;
}

bool older_is_lattice(const char *name)
{
    g_autofree char *head = g_file_test(name, G_FILE_TEST_IS_REGULAR) ? read_head(name) : NULL;
    /* A checkpoint without blocks opens with its header, which is JSON too. */
    return head && head[0] == '{' && !kd_is_checkpoint(name);
}

const char *older_name_work(const char *name)
{
    if (g_file_test(name, G_FILE_TEST_IS_REGULAR) && kd_is_checkpoint(name))
        return "checkpoint";
    return older_is_lattice(name) ? "lattice, or other JSON" : NULL;
}

/* A table goes by the names of its first two columns, or without a header by their number. */
static char *kind_of(const char *file)
{
    g_autofree char *head = read_head(file);
    if (g_str_has_prefix(head, "HDF\r\n"))
        return g_strdup("HDF5");
    char *whole = NULL;
    if (head[0] == '{')
        return g_file_get_contents(file, &whole, NULL, NULL) ? whole : NULL;
    head[strcspn(head, "\r\n")] = '\0';
    g_auto(GStrv) cells = g_strsplit(head, ",", 0);
    return g_ascii_isalpha(head[0]) ? g_strconcat(cells[0], ",", cells[1], NULL)
                                    : g_strdup_printf("%u", g_strv_length(cells));
}

bool older_is_alike(const char *target, const char *draft, char *(*kind_of_hdf5)(const char *name))
{
    if (!older_has_content(target))
        return true;
    g_autofree char *old = kind_of(target), *new = kind_of(draft);
    if (g_strcmp0(old, "HDF5") != 0 || g_strcmp0(new, "HDF5") != 0)
        return old && g_strcmp0(old, new) == 0;
    g_autofree char *old_format = kind_of_hdf5(target), *new_format = kind_of_hdf5(draft);
    return g_strcmp0(old_format, new_format) == 0;
}

char *older_keep(const char *target)
{
    for (int number = 1;; number++) {
        g_autofree char *name = number == 1 ? g_strconcat(target, ".old", NULL)
                                            : g_strdup_printf("%s.old%d", target, number);
        if (g_file_test(name, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK))
            continue;
        /* With a link there is no moment at which the name has no file. */
        return link(target, name) == 0 || (errno != EEXIST && rename(target, name) == 0)
                   ? g_steal_pointer(&name)
                   : NULL;
    }
}
