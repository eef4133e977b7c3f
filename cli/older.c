#include "older.h"

#include "formats/hdf5/hdf.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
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

int older_check(const char *name, bool for_lattice)
{
    if (!g_file_test(name, G_FILE_TEST_IS_REGULAR))
        return EXIT_DONE;
    g_autofree char *head = read_head(name);
    const char *work = kd_is_checkpoint(name)           ? "checkpoint"
                       : head[0] == '{' && !for_lattice ? "lattice, or other JSON"
                                                        : NULL;
    return work ? complain(EXIT_BAD_INPUT,
                           "%s: that would replace a %s; name another file, or remove this one",
                           name, work)
                : EXIT_DONE;
}

static char *kind_of_hdf5(const char *name)
{
    g_auto(hdf_handle) file = hdf_open_to_read(name);
    char *format = hdf_get_text(file, "format");
    return format ? format : g_strdup(H5Aexists(file, "openPMD") > 0 ? "openPMD" : "HDF5");
}

/* A table goes by the names of its first two columns, or without a header by their number. */
static char *kind_of(const char *file)
{
    g_autofree char *head = read_head(file);
    if (g_str_has_prefix(head, "HDF\r\n"))
        return kind_of_hdf5(file);
    char *whole = NULL;
    if (head[0] == '{')
        return g_file_get_contents(file, &whole, NULL, NULL) ? whole : NULL;
    head[strcspn(head, "\r\n")] = '\0';
    g_auto(GStrv) cells = g_strsplit(head, ",", 0);
    return g_ascii_isalpha(head[0]) ? g_strconcat(cells[0], ",", cells[1], NULL)
                                    : g_strdup_printf("%u", g_strv_length(cells));
}

bool older_is_alike(const char *target, const char *draft)
{
    g_autofree char *old = kind_of(target), *new = kind_of(draft);
    return old && g_strcmp0(old, new) == 0;
}

/* NULL unless it is a run file or a checkpoint. */
static char *lattice_of(const char *name)
{
    g_auto(hdf_handle) file = hdf_open_to_read(name);
    return hdf_read_text(file, "lattice");
}

bool older_is_of_run(const char *target, const char *checkpoint)
{
    g_autofree char *old = lattice_of(target), *saved = lattice_of(checkpoint);
    return old && g_strcmp0(old, saved) == 0;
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
