#include "output.h"

#include "core/support/draft.h"
#include "formats/beam/older.h"
#include "formats/hdf5/hdf.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int cannot_write(const output *file, int status, int number)
{
    return complain(status, "%s: cannot write it: %s", file->name, g_strerror(number));
}

/* In a sticky folder, such as /tmp, only the owner of a file or of the folder may replace it. */
static bool may_replace(const char *target, uid_t owner)
{
    g_autofree char *folder = g_path_get_dirname(target);
    const uid_t user = geteuid();
    struct stat facts;
    return user == 0 || user == owner || stat(folder, &facts) != 0 || !(facts.st_mode & S_ISVTX) ||
           user == facts.st_uid;
}

static int make_draft(output *file, int status)
{
    const int number = kd_draft_make(file->target, &file->draft, NULL);
    return number ? cannot_write(file, status, number) : EXIT_DONE;
}

int output_check_older(const char *name, bool for_lattice)
{
    const char *work = older_name_work(name);
    return work && !(for_lattice && older_is_lattice(name))
               ? complain(EXIT_BAD_INPUT, OLDER_REFUSAL, name, work)
               : EXIT_DONE;
}

int output_open(output *file, const char *name, output_kind kind)
{
    const bool streams = kind == OUTPUT_TEXT || kind == OUTPUT_LATTICE;
    struct stat facts;
    const bool exists = stat(name, &facts) == 0;
    file->name = name;
    if (!*name || (!exists && g_str_has_suffix(name, "/")))
        return complain(EXIT_BAD_INPUT, "\"%s\": not the name of a file; give one", name);
    const bool descriptor_name =
        g_str_has_prefix(name, "/dev/std") || g_str_has_prefix(name, "/dev/fd/");
    if (exists && (!S_ISREG(facts.st_mode) || descriptor_name)) {
        if (S_ISDIR(facts.st_mode) || !streams)
            return complain(EXIT_BAD_INPUT, "%s: not a regular file; name one", name);
        file->draft = g_strdup(name);
        return EXIT_DONE;
    }
    if (exists && access(name, W_OK) != 0)
        return cannot_write(file, EXIT_BAD_INPUT, errno);
    file->target = kd_follow_links(name);
    if (exists && !may_replace(file->target, facts.st_uid))
        return complain(EXIT_BAD_INPUT,
                        "%s: it is another user's, in a folder where only they may replace it; "
                        "choose another name",
                        name);
    int status = claim_take(&file->claim, name, file->target);
    if (status ||
        (kind != OUTPUT_CHECKPOINT && (status = output_check_older(name, kind == OUTPUT_LATTICE))))
        return status;
    if (file->claim)
        kd_remove_drafts(file->target, KD_ANY_DRAFT);
    return make_draft(file, EXIT_BAD_INPUT);
}

int output_open_again(output *file, const output *first)
{
    *file = (output){.name = first->name, .target = g_strdup(first->target)};
    return make_draft(file, EXIT_FAILED);
}

int output_write(const output *file, const char *text)
{
    FILE *stream = fopen(file->draft, "a");
    int number = stream && fputs(text, stream) >= 0 ? 0 : errno;
    if (stream && fclose(stream) != 0 && number == 0)
        number = errno;
    return number ? cannot_write(file, EXIT_FAILED, number) : EXIT_DONE;
}

int output_write_beam(const output *file, const beam_source *beam, const beam_layout *layout)
{
    g_autoptr(kd_error) error = NULL;
    const int number = (kd_is_openpmd_name(file->name) ? write_beam_openpmd : write_beam_csv)(
        beam, layout, file->draft, &error);
    if (number == 0 || error)
        return error ? report(error) : EXIT_DONE;
    g_autofree char *cause = explain_write_failure(number);
    return complain(EXIT_FAILED, "%s: cannot write it%s", file->name, cause);
}

int output_copy(const output *file, const char *source, int64_t bytes)
{
    enum { PIECE = 1 << 20 };
    g_autofree char *piece = g_malloc(PIECE);
    FILE *from = fopen(source, "rb"), *to = from ? fopen(file->draft, "wb") : NULL;
    int number = to ? 0 : errno;
    for (size_t size = 1; to && number == 0 && size > 0; bytes -= (int64_t)size) {
        size = fread(piece, 1, (size_t)MIN(PIECE, bytes), from);
        number = !ferror(from) && fwrite(piece, 1, size, to) == size ? 0 : errno;
    }
    if (to && fclose(to) != 0 && number == 0)
        number = errno;
    if (from)
        (void)fclose(from);
    return number ? cannot_write(file, EXIT_FAILED, number) : EXIT_DONE;
}

int output_check_room(const output *file, int64_t bytes)
{
    const int number = file->target ? kd_draft_check_room(file->draft, bytes) : 0;
    return number == 0
               ? EXIT_DONE
               : complain(EXIT_FAILED, "%s: cannot write it, as it will take %.3g MB or so: %s",
                          file->name, (double)bytes / 1e6, g_strerror(number));
}

static bool is_stdout(const output *file)
{
    struct stat own, standard;
    return file->draft && !file->target && stat(file->draft, &own) == 0 &&
           fstat(STDOUT_FILENO, &standard) == 0 && own.st_dev == standard.st_dev &&
           own.st_ino == standard.st_ino;
}

/* Returns an errno. */
static int keep_unlike(const output *file)
{
    if (older_is_alike(file->target, file->draft, hdf_find_kind))
        return 0;
    g_autofree char *kept = older_keep(file->target);
    if (!kept)
        return errno;
    complain(EXIT_DONE, "warning: %s held something else, which is kept as %s", file->name, kept);
    return 0;
}

int output_commit(output *file)
{
    /* What the command goes on to print would end up in the data. */
    if (is_stdout(file) && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return cannot_write(file, EXIT_FAILED, errno);
    if (!file->target)
        return EXIT_DONE;
    int number = kd_draft_sync(file->draft);
    if (number || (number = keep_unlike(file)) ||
        (number = kd_draft_rename(file->draft, file->target)))
        return cannot_write(file, EXIT_FAILED, number);
    g_clear_pointer(&file->draft, g_free);
    return EXIT_DONE;
}

bool output_is(const output *file, const char *other)
{
    return file->target && other && is_same_file(file->target, other);
}

void output_clear(output *file)
{
    if (file->target && file->draft)
        (void)g_unlink(file->draft);
    claim_release(file->claim);
    g_free(file->draft);
    g_free(file->target);
}

void append_text_cell(GString *text, const char *cell)
{
    g_autoptr(GString) quoted = g_string_new(cell);
    g_string_replace(quoted, "\"", "\"\"", 0);
    g_string_append_printf(text, "\"%s%s\"", strchr("=+-@\t\r", cell[0]) ? "'" : "", quoted->str);
}

bool is_same_file(const char *one, const char *other)
{
    g_autofree char *first = kd_follow_links(one), *second = kd_follow_links(other);
    return strcmp(first, second) == 0;
}

bool is_an_input(const kd_tracker *tracker, const char *name)
{
    for (size_t i = 0; kd_tracker_get_input_file(tracker, i); i++)
        if (is_same_file(name, kd_tracker_get_input_file(tracker, i)))
            return true;
    return false;
}

bool job_has_input(const job *work, const char *name)
{
    g_autoptr(kd_tracker) tracker =
        work->lattice && g_file_test(name, G_FILE_TEST_IS_REGULAR)
            ? kd_tracker_new(work->lattice, work->registry, KD_PRECISION_DOUBLE, NULL)
            : NULL;
    const char *beam = tracker ? kd_tracker_get_beam_file(tracker) : NULL;
    return tracker && (is_an_input(tracker, name) || (beam && is_same_file(name, beam)));
}
