/* Lists and copies the studies and the plugins' sources that are installed with the program. */
#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    int copied, kept;
} tally;

char *find_installed(const char *name)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(program ? program : ".");
    g_autofree char *path = g_build_filename(folder, "../share/kickdrift", name, NULL);
    return g_canonicalize_filename(path, NULL);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Adds the files under `path` of `root`, as paths from `root`. Pip leaves byte code among them. */
static void gather(const char *root, const char *path, GPtrArray *files)
{
    g_autofree char *whole = g_build_filename(root, path, NULL);
    g_autoptr(GDir) folder = g_dir_open(whole, 0, NULL);
    if (g_file_test(whole, G_FILE_TEST_IS_REGULAR))
        g_ptr_array_add(files, g_strdup(path));
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *inner = g_build_filename(path, name, NULL);
        if (strcmp(name, "__pycache__") != 0)
            gather(root, inner, files);
    }
}

static char *replace(const char *pattern, const char *text, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    return g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
}

/* The first sentence of a lattice's comment or of a program's, in indented lines. */
static char *describe(const char *path, const char *text)
{
    g_autoptr(GRegex) opening =
        g_regex_new(g_str_has_suffix(path, ".json")
                        ? "\"comment\": *\"([^\"]*?)(?:\\. |\\.?\")"
                        : "^(?:#!.*?\n)?(?:\"\"\"|/\\*|[#!]) *(.*?)(?:\\.[\\s\"]|\n[#!]?\n)",
                    G_REGEX_DOTALL | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(opening, text, 0, &match))
        return g_strdup("");
    g_autofree char *sentence = g_match_info_expand_references(match, "\\1.", NULL);
    g_autofree char *line = replace("\n[#!* ]*", sentence, " ");
    return replace("(.{1,76})(?: |$)", line, "    \\1\n");
}

static void list(const char *path, const char *text)
{
    if (g_str_has_prefix(path, "plugins/"))
        return;
    g_autofree char *description = describe(path, text);
    printf("%s\n%s", path, description);
}

static bool holds(const char *file, const char *text, size_t size)
{
    g_autoptr(GMappedFile) mapped =
        g_file_test(file, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(file, FALSE, NULL) : NULL;
    return mapped && size > 0 && g_mapped_file_get_length(mapped) == size &&
           memcmp(g_mapped_file_get_contents(mapped), text, size) == 0;
}

static int copy(const char *target, const char *text, size_t size, tally *count)
{
    g_autofree char *folder = g_path_get_dirname(target);
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return complain(EXIT_BAD_INPUT, "%s: cannot make the folder: %s; choose another place",
                        folder, g_strerror(errno));
    const int descriptor =
        open(target, O_WRONLY | O_CREAT | O_EXCL, g_str_has_prefix(text, "#!") ? 0777 : 0666);
    if (descriptor < 0 && errno == EEXIST) {
        count->kept++;
        return holds(target, text, size)
                   ? EXIT_DONE
                   : complain(EXIT_DONE, "warning: %s is kept, and differs from the installed one",
                              target);
    }
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    const bool written = file && fwrite(text, 1, size, file) == size;
    if (file && fclose(file) == 0 && written) {
        count->copied++;
        return EXIT_DONE;
    }
    const int cause = errno;
    if (descriptor >= 0) /* or the next call would keep half a file */
        (void)unlink(target);
    return complain(EXIT_FAILED, "%s: cannot write it: %s", target, g_strerror(cause));
}

/* Lists them if `folder` is NULL. */
static int visit_files(const char *root, const char *part, const char *folder, tally *count)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    gather(root, part, files);
    if (files->len == 0)
        return complain(EXIT_FAILED, "%s/%s: missing from this install; install Kickdrift again",
                        root, part);
    g_ptr_array_sort(files, compare_names);
    int status = EXIT_DONE;
    for (guint i = 0; i < files->len && !status; i++) {
        const char *path = files->pdata[i];
        g_autofree char *source = g_build_filename(root, path, NULL), *text = NULL;
        g_autofree char *target = folder ? g_build_filename(folder, path, NULL) : NULL;
        g_autoptr(GError) error = NULL;
        size_t size = 0;
        if (!g_file_get_contents(source, &text, &size, &error))
            status = complain(EXIT_FAILED, "%s; install Kickdrift again", error->message);
        else if (target)
            status = copy(target, text, size, count);
        else
            list(path, text);
    }
    return status;
}

int examples_command(int argc, char **argv)
{
    g_autofree char *folder = NULL;
    const GOptionEntry entries[] = {{"copy", 0, 0, G_OPTION_ARG_FILENAME, &folder,
                                     "Copy them all into this folder; no file is replaced",
                                     "FOLDER"},
                                    {0}};
    g_autoptr(GOptionContext) options = g_option_context_new(NULL);
    g_option_context_set_summary(options, "Lists or copies the example lattices and scripts, and "
                                          "the sources of the bundled plugins.");
    g_option_context_add_main_entries(options, entries, NULL);
    int status = parse_options(options, &argc, &argv);
    if (status)
        return status;
    if (argc > 1 || (folder && !folder[0]))
        return complain(EXIT_BAD_INPUT, "to copy the examples, give --copy FOLDER; to list them, "
                                        "give nothing");
    g_autofree char *root = find_installed("");
    const char *const parts[] = {"lattices", "examples", "plugins"};
    tally count = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if ((status = visit_files(root, parts[i], folder, &count)))
            return status;
    if (!folder) {
        printf("plugins/\n    The source of each type that kickdrift elements lists.\n\n"
               "To copy them all into this folder: kickdrift examples --copy .\n");
        return EXIT_DONE;
    }
    printf("Copied %d files into lattices/, examples/ and plugins/ of %s", count.copied, folder);
    printf(count.kept ? ", and kept %d that were there\n" : "\n", count.kept);
    return EXIT_DONE;
}
