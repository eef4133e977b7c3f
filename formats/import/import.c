/* Reads another code's ring, and checks the lattice made of it. */
#include "formats/table/text.h"
#include "line.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

/* Bytes, unpacked. Real files pack to a fiftieth at best, and gzip can reach a thousandth. */
enum { LARGEST_FILE = 1 << 30, LARGEST_UNCHECKED = 32 << 20, MOST_PACKING = 200 };

static bool refuse_size(const line *out)
{
    return line_fail(out, "%s: it is larger than the limit of 1 GiB; save only the line to import",
                     out->file);
}

static bool refuse_bytes(const line *out)
{
    return line_fail(out, "%s: it is binary, " KD_NO_TEXT, out->file);
}

static bool read_stream(gzFile stream, const line *out, char **text, size_t *length)
{
    enum { PIECE = 1 << 16 };
    size_t size = 0, room = 0;
    for (int got = 1; got > 0; size += (size_t)MAX(got, 0)) {
        if (size > LARGEST_FILE)
            return refuse_size(out);
        if (size > LARGEST_UNCHECKED && gzoffset(stream) > 0 &&
            size > MOST_PACKING * (size_t)gzoffset(stream))
            return line_fail(out,
                             "%s: it unpacks to over the limit of %d times its size; if that is "
                             "right, unpack it first",
                             out->file, MOST_PACKING);
        if (size + PIECE >= room) {
            room += room / 2 + PIECE + 1;
            char *larger = kd_has_room((double)(room - size)) ? g_try_realloc(*text, room) : NULL;
            if (!larger)
                return line_fail(out, "%s: it does not fit in memory", out->file);
            *text = larger;
        }
        got = gzread(stream, *text + size, PIECE);
        if (got > 0 && memchr(*text + size, '\0', (size_t)got) &&
            !kd_is_utf16(*text, size + (size_t)got))
            return refuse_bytes(out);
    }
    (*text)[size] = '\0';
    int fault = Z_OK;
    (void)gzerror(stream, &fault);
    const char *cause = fault == Z_ERRNO ? g_strerror(errno)
                                         : "its gzipped data are cut off or damaged; copy it again";
    *length = size;
    return fault == Z_OK || line_fail(out, "%s: cannot read it: %s", out->file, cause);
}

/* zlib passes a plain file through. */
static bool read_whole(const line *out, char **text, size_t *length)
{
    struct stat facts;
    if (stat(out->file, &facts) == 0 && facts.st_size > LARGEST_FILE)
        return refuse_size(out);
    gzFile stream = gzopen(out->file, "rbe");
    if (!stream)
        return line_fail(out, "%s: cannot read it: %s", out->file, g_strerror(errno));
    const bool done = read_stream(stream, out, text, length);
    (void)gzclose(stream);
    return done;
}

/* Python writes NaN and Infinity, which JSON lacks. The first becomes a string. */
static GString *make_strict(const char *text)
{
    GString *strict = g_string_sized_new(strlen(text));
    for (bool quoted = false; *text;) {
        size_t length = strcspn(text, quoted ? "\"\\" : "\"NI");
        const char *word = !quoted && g_str_has_prefix(text + length, "NaN") ? "NaN" : NULL;
        word = !quoted && g_str_has_prefix(text + length, "Infinity") ? "Infinity" : word;
        if (!word && text[length]) {
            quoted ^= text[length] == '"';
            length += 1 + (text[length] == '\\' && text[length + 1]);
        }
        g_string_append_len(strict, text, (gssize)length);
        if (word)
            g_string_append(strict, word[0] == 'N' ? "\"NaN\"" : "1e300");
        text += length + (word ? strlen(word) : 0);
    }
    return strict;
}

static bool import_json(line *out, const char *text)
{
    json_error_t fault;
    bool cramped = false;
    if (!kd_check_room(4.0 * (double)strlen(text), out->file, out->error))
        return false;
    g_autoptr(GString) strict = make_strict(text);
    g_autoptr(json_t) root =
        kd_parse_json(strict->str, strict->len, JSON_DECODE_INT_AS_REAL, &fault, &cramped);
    if (cramped)
        return line_fail(out, "%s: it does not fit in memory", out->file);
    if (!root)
        return line_fail(out, "%s:%d: malformed JSON: %s", out->file, fault.line, fault.text);
    const json_t *first = json_array_get(json_object_get(root, "elements"), 0);
    return json_object_get(root, "atjson") || json_object_get(first, "PassMethod")
               ? import_at(out, root)
               : import_xsuite(out, root);
}

/* These are programs, or binary, and only their own packages read them. */
static bool check_format(const line *out)
{
    const GRegexCompileFlags flags = G_REGEX_CASELESS | G_REGEX_RAW;
    const bool of_at = g_regex_match_simple("[.](mat|m)([.]gz)?$", out->file, flags, 0);
    if (!of_at && !g_regex_match_simple("[.](madx?|seq|str)([.]gz)?$", out->file, flags, 0))
        return true;
    g_autofree char *quoted = g_shell_quote(out->file);
    return line_fail(out,
                     "%s: only %s reads such a file, from Python; with Kickdrift's Python package, "
                     "run: pip install %s && python -m kickdrift import %s -o ring.json",
                     out->file, of_at ? "Accelerator Toolbox" : "MAD-X",
                     of_at ? "accelerator-toolbox" : "cpymad xsuite", quoted);
}

static bool convert(line *out)
{
    const kd_import_options *asked = out->asked;
    size_t size = asked->text ? strlen(asked->text) : 0;
    if ((!asked->text && !check_format(out)) || !kd_check_room((double)size, out->file, out->error))
        return false;
    g_autofree char *text = g_strdup(asked->text);
    if ((!text && !read_whole(out, &text, &size)) ||
        (text && kd_is_utf16(text, size) &&
         !kd_check_room(3.0 * (double)size, out->file, out->error)))
        return false;
    if (!text || !kd_decode_text(&text, &size))
        return refuse_bytes(out);
    const char first = text[strspn(text, " \t\r\n")];
    if (first != '{' && !g_regex_match_simple("[*].*NAME", text, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return line_fail(out,
                         "%s: it is neither the JSON of Xsuite or AT nor a TFS table; for a MAD-X "
                         "sequence, save its twiss table, or give its name the ending .madx",
                         out->file);
    if (!(first == '{' ? import_json(out, text) : import_tfs(out, text)) || !line_report(out))
        return false;
    g_autofree char *particle = asked->particle ? g_utf8_make_valid(asked->particle, -1) : NULL;
    if (particle)
        put_text(out->ring, "particle", particle);
    put_number(out->ring, "momentum", asked->momentum);
    return (json_object_get(out->ring, "particle") && json_object_get(out->ring, "momentum")) ||
           line_fail(out, "%s: it has no reference particle; give --particle and --momentum",
                     out->file);
}

static bool check(const line *out, const char *json, const kd_registry *registry, kd_error **error)
{
    g_autoptr(kd_lattice) lattice = kd_lattice_parse(json, out->file, error);
    kd_tracker *tracker =
        lattice ? kd_tracker_new(lattice, registry, KD_PRECISION_DOUBLE, error) : NULL;
    if (!tracker)
        return false;
    for (char *warning; (warning = kd_tracker_take_warning(tracker)); kd_free(warning))
        line_warn(out, "%s", warning);
    const double beta = kd_tracker_get_reference(tracker)->beta;
    kd_tracker_free(tracker);
    compare_with_claims(out, lattice, registry, beta);
    return true;
}

static bool check_options(const kd_import_options *options, GError **error)
{
    return options->size == sizeof *options ||
           kd_fail(error, KD_ERROR_INPUT,
                   "kd_import_options.size is %zu; set it to sizeof(kd_import_options), which is "
                   "%zu in Kickdrift " PACKAGE_VERSION,
                   options->size, sizeof *options);
}

char *kd_import_lattice(const char *file, const kd_import_options *options,
                        const kd_registry *registry, kd_error **error)
{
    KD_ENTER(error, NULL, file, registry);
    static const kd_import_options usual = {.size = sizeof usual};
    options = options ? options : &usual;
    if (!check_options(options, kd_gerror(error)))
        return NULL;
    g_auto(line) out;
    line_init(&out, file, options, kd_gerror(error));
    g_autofree char *json = convert(&out) ? line_to_text(&out) : NULL;
    return json && check(&out, json, registry, error) ? g_steal_pointer(&json) : NULL;
}
