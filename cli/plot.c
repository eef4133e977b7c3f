/* Hands over to the Python scripts that are installed with the program. */
#include "output.h"

#include <errno.h>
#include <unistd.h>

static char *find_script(void)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    if (!program)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(program);
    return g_canonicalize_filename(g_str_has_suffix(folder, "/.libs")
                                       ? "../_plots/launch.py"
                                       : "../share/kickdrift/_plots/launch.py",
                                   folder);
}

static int check_index(const char *option, const char *text)
{
    return !text || g_ascii_string_to_signed(text, 10, 0, G_MAXINT64, NULL, NULL)
               ? EXIT_DONE
               : complain(EXIT_BAD_INPUT, "%s %s: give a whole number from 0 up", option, text);
}

/* Returns only if it fails. */
static int hand_over(const char *const *arguments, char **panels)
{
    const char *named = g_getenv("KICKDRIFT_PYTHON");
    const char *python = named && named[0] ? named : "python3";
    g_autofree char *script = find_script();
    if (!script || !g_file_test(script, G_FILE_TEST_IS_REGULAR))
        return complain(EXIT_FAILED, "%s: missing from this install; install Kickdrift again",
                        script ? script : "share/kickdrift/_plots");
    const char *const *const parts[] = {(const char *[]){python, "-B", script, NULL}, arguments,
                                        (const char *const *)panels};
    g_autoptr(GPtrArray) command = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        for (const char *const *word = parts[i]; word && *word; word++)
            g_ptr_array_add(command, (char *)*word);
    g_ptr_array_add(command, NULL);
    execvp(python, (char **)command->pdata);
    return complain(EXIT_FAILED,
                    "plots need Python with Matplotlib and h5py, but %s does not start: %s; "
                    "install it, or name another Python in KICKDRIFT_PYTHON",
                    python, g_strerror(errno));
}

int plot_command(int argc, char **argv)
{
    g_autofree char *picture = NULL, *turn = NULL, *bunch = NULL, *member = NULL;
    g_auto(GStrv) panels = NULL;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &picture,
         "The picture: .png, .pdf or .svg (default: RUN.png)", "FILE"},
        {"panel", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &panels,
         "Only phase_space, profile, voltage, head_tail_x, head_tail_y, losses, summary, or a "
         "field or monitor; may be repeated",
         "NAME"},
        {"turn", 0, 0, G_OPTION_ARG_FILENAME, &turn,
         "Phase space and voltage nearest to this turn (default: the last)", "N"},
        {"bunch", 0, 0, G_OPTION_ARG_FILENAME, &bunch, "One bunch of a train, counted from 0", "K"},
        {"member", 0, 0, G_OPTION_ARG_FILENAME, &member,
         "The member whose particles an aperture shows (default: 0)", "K"},
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("RUN.h5 | SCAN.h5 | APERTURE.h5");
    g_option_context_set_summary(
        options, "Draws a run, a scan, an aperture or a reconstruction, and prints the "
                 "name of the picture. It needs Python with Matplotlib and h5py.");
    g_option_context_add_main_entries(options, entries, NULL);
    int status = parse_options(options, &argc, &argv);
    if (status || (status = check_index("--turn", turn)) ||
        (status = check_index("--bunch", bunch)) || (status = check_index("--member", member)))
        return status;
    if (argc != 2)
        return complain(EXIT_BAD_INPUT, "give one run file; see kickdrift plot --help");
    if (!g_file_test(argv[1], G_FILE_TEST_EXISTS))
        return complain(EXIT_BAD_INPUT, "%s: no such file", argv[1]);
    if (picture && (status = output_check_older(picture, false)))
        return status;
    const char *const arguments[] = {
        argv[1], picture ? picture : "", turn ? turn : "", bunch ? bunch : "", member ? member : "",
        NULL};
    return hand_over(arguments, panels);
}
