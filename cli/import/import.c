/* kickdrift import: reads another code's ring, checks the lattice made of it, and writes that. */
#include "../../core/text.h"
#include "../output.h"
#include "line.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

/* Bytes, unpacked. Real files pack to a fiftieth at best, and gzip can reach a thousandth. */
enum { LARGEST_FILE = 1 << 30, LARGEST_UNCHECKED = 32 << 20, MOST_PACKING = 200 };

typedef struct {
    char *output, *line, *particle, *momentum, **drop;
} request;

static void request_clear(request *asked)
{
    g_free(asked->output);
    g_free(asked->line);
    g_free(asked->particle);
    g_free(asked->momentum);
    g_strfreev(asked->drop);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(request, request_clear)

static int refuse_size(const char *file)
{
    return complain(EXIT_BAD_INPUT,
                    "%s: it is larger than the limit of 1 GiB; save only the line to import", file);
}

static int refuse_bytes(const char *file)
{
    return complain(EXIT_BAD_INPUT, "%s: it is binary, " KD_NO_TEXT, file);
}

static int read_stream(gzFile stream, const char *file, char **text)
{
    enum { PIECE = 1 << 16 };
    size_t size = 0, room = 0;
    for (int got = 1; got > 0; size += (size_t)MAX(got, 0)) {
        if (size > LARGEST_FILE)
            return refuse_size(file);
        if (size > LARGEST_UNCHECKED && gzoffset(stream) > 0 &&
            size > MOST_PACKING * (size_t)gzoffset(stream))
            return complain(EXIT_BAD_INPUT,
                            "%s: it unpacks to over the limit of %d times its size; if that is "
                            "right, unpack it first",
                            file, MOST_PACKING);
        if (size + PIECE >= room) {
            char *larger = g_try_realloc(*text, room += room / 2 + PIECE + 1);
            if (!larger)
                return complain(EXIT_BAD_INPUT, "%s: it does not fit in memory", file);
            *text = larger;
        }
        got = gzread(stream, *text + size, PIECE);
        if (got > 0 && memchr(*text + size, '\0', (size_t)got) &&
            !kd_is_utf16(*text, size + (size_t)got))
            return refuse_bytes(file);
    }
    (*text)[size] = '\0';
    int fault = Z_OK;
    (void)gzerror(stream, &fault);
    const char *cause = fault == Z_ERRNO ? g_strerror(errno)
                                         : "its gzipped data are cut off or damaged; copy it again";
    if (fault != Z_OK)
        return complain(EXIT_BAD_INPUT, "%s: cannot read it: %s", file, cause);
    return kd_decode_text(text, &size) ? EXIT_DONE : refuse_bytes(file);
}

/* zlib passes a plain file through. */
static int read_whole(const char *file, char **text)
{
    struct stat facts;
    if (stat(file, &facts) == 0 && facts.st_size > LARGEST_FILE)
        return refuse_size(file);
    gzFile stream = gzopen(file, "rb");
    if (!stream)
        return complain(EXIT_BAD_INPUT, "%s: cannot read it: %s", file, g_strerror(errno));
    const int status = read_stream(stream, file, text);
    (void)gzclose(stream);
    return status;
}

static int convert(line *out, const request *asked)
{
    g_autofree char *text = NULL;
    int status = read_whole(out->file, &text);
    if (status || !text)
        return status;
    const char first = text[strspn(text, " \t\r\n")];
    if (first != '{' && !g_regex_match_simple("[*].*NAME", text, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return complain(EXIT_BAD_INPUT,
                        "%s: it is neither an Xsuite line in JSON nor a TFS table; for a MAD-X "
                        "sequence, save its twiss table",
                        out->file);
    if ((status = first == '{' ? import_xsuite(out, text) : import_tfs(out, text)) ||
        (status = line_report(out)))
        return status;
    if (asked->particle)
        put_text(out->ring, "particle", asked->particle);
    if (asked->momentum) {
        char *end = NULL;
        put_required(out->ring, "momentum", g_ascii_strtod(asked->momentum, &end));
        if (*end)
            return complain(EXIT_BAD_INPUT, "--momentum %s: give a number in eV/c, such as 26e9",
                            asked->momentum);
    }
    if (!json_object_get(out->ring, "particle") || !json_object_get(out->ring, "momentum"))
        return complain(EXIT_BAD_INPUT,
                        "%s: it has no reference particle; give --particle and --momentum",
                        out->file);
    return EXIT_DONE;
}

static optics_summary summarise_optics(const job *work, double delta)
{
    optics_summary found = {{NAN, NAN}, {NAN, NAN}, {NAN, NAN}};
    kd_optics *optics = kd_optics_new(work->lattice, work->registry, delta, NULL);
    const char *name = NULL;
    const double *values = NULL;
    for (size_t c = 0; optics && (name = kd_optics_get_column(optics, c, &values)); c++)
        for (size_t plane = 0; plane < 2; plane++)
            for (size_t row = 0;
                 strcmp(name, plane ? "y" : "x") == 0 && kd_optics_get_row(optics, row); row++)
                found.orbit[plane] = fmax(found.orbit[plane], fabs(values[row]));
    for (size_t plane = 0; optics && plane < 2; plane++) {
        kd_optics_get_figure(optics, plane, &found.tunes[plane]);
        kd_optics_get_figure(optics, 2 + plane, &found.chromaticities[plane]);
    }
    kd_optics_free(optics);
    return found;
}

/* MAD-X may have taken the orbit in the middle of the elements, so it is compared loosely. */
static bool is_same_orbit(double found, double claimed)
{
    return fabs(found - claimed) <= 0.05 * claimed + 1e-7;
}

static void compare_chromaticities(const line *out, const job *work, const double *found)
{
    const double beta = kd_tracker_get_reference(work->tracker)->beta;
    const double claimed[] = {beta * out->claimed.chromaticities[0],
                              beta * out->claimed.chromaticities[1]};
    bool differ = false;
    for (int plane = 0; plane < 2; plane++)
        differ |= fabs(found[plane] - claimed[plane]) > 0.01 + 1e-3 * fabs(claimed[plane]);
    if (differ)
        complain(
            EXIT_DONE,
            "warning: %s has the chromaticities %.4f and %.4f (DQ1 and DQ2 times beta), but the "
            "lattice %.4f and %.4f; its bends have linear edges, unlike MAD-X's, the table may "
            "lack columns or field errors, and near a coupling resonance its figures are inexact",
            out->file, claimed[0], claimed[1], found[0], found[1]);
}

/* A table does not hold everything that its tunes and orbit came from. With cavities on, MAD-X's
 * orbit is at the momentum that they set. */
static void compare_optics(const line *out, const job *work)
{
    const double *tunes = out->claimed.tunes, *orbit = out->claimed.orbit;
    if (isnan(tunes[0] + tunes[1]))
        return;
    const optics_summary found = summarise_optics(work, 0);
    if (!(fabs(found.tunes[0] - tunes[0]) + fabs(found.tunes[1] - tunes[1]) < 2e-4))
        complain(EXIT_DONE,
                 "warning: %s has the tunes %.6f and %.6f, but the lattice %.6f and %.6f; the "
                 "table may lack columns, rows or errors of alignment, or be no periodic solution",
                 out->file, tunes[0], tunes[1], found.tunes[0], found.tunes[1]);
    compare_chromaticities(out, work, found.chromaticities);
    for (int plane = 0; plane < 2; plane++)
        if (!isnan(found.orbit[plane] + orbit[plane]) &&
            !is_same_orbit(found.orbit[plane], orbit[plane]) &&
            !is_same_orbit(summarise_optics(work, NAN).orbit[plane], orbit[plane]))
            complain(
                EXIT_DONE,
                "warning: %s has a closed orbit of up to %.3g m in %s, but the lattice of %.3g m; "
                "the table may lack columns, and holds no misalignments, field errors or tapering",
                out->file, orbit[plane], plane ? "y" : "x", found.orbit[plane]);
}

static int save(const line *out, job *work, const char *name)
{
    g_autoptr(kd_error) error = NULL;
    g_autofree char *text = line_to_text(out);
    g_auto(output) file = {0};
    int status = job_load_plugins(work);
    if (status)
        return status;
    if (!(work->lattice = kd_lattice_parse(text, out->file, &error)) ||
        !(work->tracker =
              kd_tracker_new(work->lattice, work->registry, KD_PRECISION_DOUBLE, &error)))
        return report(error);
    print_warnings(work->tracker);
    compare_optics(out, work);
    if ((status = output_open(&file, name, true)) || (status = output_write(&file, text)) ||
        (status = output_commit(&file)))
        return status;
    const kd_reference *reference = kd_tracker_get_reference(work->tracker);
    (void)fprintf(stderr, "Imported %" G_GINT64_FORMAT " elements: %.10g m, at %.10g eV/c\n",
                  kd_tracker_get_element_count(work->tracker), reference->circumference,
                  reference->momentum);
    return EXIT_DONE;
}

int import_command(int argc, char **argv)
{
    g_auto(job) work = {0};
    g_auto(request) asked = {0};
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &asked.output, "Write the lattice here",
         "LATTICE.json"},
        {"line", 0, 0, G_OPTION_ARG_FILENAME, &asked.line, "Take this line of an Environment",
         "NAME"},
        {"drop", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &asked.drop,
         "Keep only the length of such elements; may be repeated", "CLASS"},
        {"particle", 0, 0, G_OPTION_ARG_FILENAME, &asked.particle,
         "The reference particle, such as proton", "NAME"},
        {"momentum", 0, 0, G_OPTION_ARG_FILENAME, &asked.momentum, "Its momentum in eV/c", "P"},
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("FILE -o LATTICE.json");
    g_option_context_set_summary(options, "Makes a lattice of an Xsuite line in JSON, or of a "
                                          "MAD-X twiss table in TFS. Either may be gzipped.");
    g_option_context_add_main_entries(options, entries, NULL);
    int status = parse_options(options, &argc, &argv);
    if (status)
        return status;
    if (argc != 2 || !asked.output)
        return complain(EXIT_BAD_INPUT, "give one file and -o LATTICE.json; see %s --help",
                        g_get_prgname());
    if (is_same_file(argv[1], asked.output))
        return complain(EXIT_BAD_INPUT,
                        "-o %s would overwrite the file to import; choose another name",
                        asked.output);
    g_auto(line) out;
    line_init(&out, argv[1], asked.line, asked.drop);
    return (status = convert(&out, &asked)) ? status : save(&out, &work, asked.output);
}
