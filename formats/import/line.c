#include "line.h"

#include <math.h>
#include <string.h>

enum { MOST_MESSAGES = 12, WIDTH = 110 };

void line_init(line *out, const char *file, const kd_import_options *asked, GError **error)
{
    *out = (line){.file = file,
                  .asked = asked,
                  .error = error,
                  .ring = json_object(),
                  .variables = json_object(),
                  .definitions = json_object(),
                  .elements = json_array(),
                  .refusals = json_object(),
                  .dropped = json_object(),
                  .namesakes = json_object(),
                  .periods = 1,
                  .claimed = {{NAN, NAN}, {NAN, NAN}, {NAN, NAN}}};
}

void line_clear(line *out)
{
    json_t *const owned[] = {out->ring,     out->variables, out->definitions, out->elements,
                             out->refusals, out->dropped,   out->namesakes};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        json_decref(owned[i]);
}

void line_warn(const line *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *warning = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (out->asked->on_warning)
        out->asked->on_warning(out->asked->user, warning);
}

/* Jansson drops what it has no memory for. `held` is the size of lists that may double, which is
 * looked at now and then. */
static bool has_room_at(const line *out, size_t item, size_t held)
{
    enum { ITEM_BYTES = 16384, STRIDE = 256 };
    return kd_check_room(ITEM_BYTES + (item % STRIDE ? 0 : 2.0 * (double)held), out->file,
                         out->error);
}

bool line_has_room(const line *out, size_t item)
{
    return has_room_at(out, item, 64 * json_array_size(out->elements));
}

static char *usable_name(const char *name)
{
    const bool reserved = !name[0] || g_strv_contains((const char *[]){".", "comment", NULL}, name);
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    return g_strconcat(g_strdelimit(valid, "/", '_'), reserved ? "_" : "", NULL);
}

/* In a list, the element that has a name is the one that matters. */
static void name_member(json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_object_get(json_array_get(list, i), "name"))
            put_text(json_array_get(list, i), "name", name);
}

static bool is_taken(const line *out, const char *name, json_t *element)
{
    const json_t *other = json_object_get(out->definitions, name);
    name_member(element, name);
    return other && !json_equal(other, element);
}

/* Different elements of one name become NAME:2, NAME:3 and so on. A table may have a "gap" in
 * every row, so they are looked up by their text. */
static char *number_namesake(line *out, const char *stem, json_t *element)
{
    if (!json_object_get(out->namesakes, stem))
        json_object_set_new(out->namesakes, stem, json_object());
    json_t *names = json_object_get(out->namesakes, stem);
    char *text = json_dumps(element, JSON_SORT_KEYS | JSON_COMPACT);
    json_int_t number = json_integer_value(json_object_get(names, text));
    number = number ? number : MAX(json_integer_value(json_object_get(names, "last")), 1) + 1;
    char *own = NULL;
    for (; is_taken(out, own = g_strdup_printf("%s:%lld", stem, number), element); number++)
        g_free(own);
    if (!json_object_get(names, text))
        json_object_set_new(names, "last", json_integer(number));
    json_object_set_new(names, text, json_integer(number));
    free(text);
    return own;
}

const char *line_add(line *out, const char *name, json_t *element)
{
    g_autofree char *stem = usable_name(name);
    g_autofree char *own =
        is_taken(out, stem, element) ? number_namesake(out, stem, element) : g_strdup(stem);
    json_object_set_new(out->definitions, own, element);
    json_array_append_new(out->elements, json_string(own));
    return json_string_value(json_array_get(out->elements, json_array_size(out->elements) - 1));
}

static void note(json_t *lists, const char *key, const char *name)
{
    if (!json_object_get(lists, key))
        json_object_set_new_nocheck(lists, key, json_array());
    json_array_append_new(json_object_get(lists, key), json_string_nocheck(name));
}

bool line_drops(line *out, const char *class, const char *name)
{
    for (const char *const *dropped = out->asked->drop; dropped && *dropped; dropped++)
        if (g_ascii_strcasecmp(*dropped, class) == 0) {
            note(out->dropped, *dropped, name);
            return true;
        }
    return false;
}

/* Whether it bends, focuses, bunches or places the beam, in any code's spelling. */
static bool makes_the_ring(const char *class)
{
    return g_regex_match_simple(
        "^(?!crab|rfmult|[hv]?ac).*(bend|boris|bfield|dip|quad|sext|oct|m(ulti)?pole|magnet|"
        "cavity|drift|edge|map|matrix|rotation|translation|shift|misalign)",
        class, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

void line_refuse(line *out, const char *class, const char *name, const char *reason)
{
    g_autofree char *drop =
        g_strdup_printf("; --drop %s leaves out every element of that class", class);
    const char *cure = strstr(reason, "class that")
                           ? "; put magnets, cavities and straights in its place in the source"
                           : "; change that in the source, and save it again";
    g_autofree char *key =
        g_strdup_printf("(%s) %s%s", class, reason,
                        !makes_the_ring(class) ? drop : (strstr(reason, "; ") ? "" : cure));
    note(out->refusals, key, name);
}

static char *first_of(const json_t *names)
{
    const char *first = json_string_value(json_array_get(names, 0));
    return json_array_size(names) == 1
               ? g_strdup_printf("\"%s\"", first)
               : g_strdup_printf("\"%s\" and %zu more", first, json_array_size(names) - 1);
}

bool line_report(const line *out)
{
    const char *key = NULL;
    json_t *names = NULL;
    int count = 0;
    g_autoptr(GString) faults = g_string_new(NULL);
    for (const char *const *class = out->asked->drop; class && *class; class ++) {
        names = json_object_get(out->dropped, *class);
        g_autofree char *list =
            names ? first_of(names) : g_strdup("nothing, since no element is of that class");
        line_warn(out, "--drop %s leaves out %s", *class, list);
    }
    json_object_foreach(out->refusals, key, names)
    {
        g_autofree char *list = first_of(names);
        if (count++ < MOST_MESSAGES)
            g_string_append_printf(faults, "%s%s: cannot import %s %s", faults->len ? "\n" : "",
                                   out->file, list, key);
    }
    return count == 0 || line_fail(out, "%s", faults->str);
}

/* With the fewest digits that give every number back. */
static void append_json(GString *text, const json_t *value)
{
    for (int digits = 15;; digits++) {
        char *dumped = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
        g_autoptr(json_t) again = dumped ? json_loads(dumped, JSON_DECODE_ANY, NULL) : NULL;
        const bool done = digits == 17 || json_equal(again, value);
        if (done)
            g_string_append(text, dumped ? dumped : "null");
        free(dumped);
        if (done)
            return;
    }
}

static bool append_section(const line *out, GString *text, const char *key, json_t *section)
{
    const char *name = NULL;
    json_t *member = NULL;
    size_t count = 0;
    g_string_append_printf(text, ",\n  \"%s\": {", key);
    json_object_foreach(section, name, member)
    {
        if (!has_room_at(out, count, text->len))
            return false;
        g_autoptr(json_t) quoted = json_string(name);
        append_json(g_string_append(text, count++ ? ",\n    " : "\n    "), quoted);
        append_json(g_string_append(text, ": "), member);
    }
    g_string_append(text, "\n  }");
    return true;
}

char *line_to_text(const line *out)
{
    g_autoptr(GString) text = g_string_new("{\n  \"format\": 1,\n  \"ring\": ");
    append_json(text, out->ring);
    if ((json_object_size(out->variables) > 0 &&
         !append_section(out, text, "variables", out->variables)) ||
        !append_section(out, text, "definitions", out->definitions))
        return NULL;
    g_string_append(text, ",\n  \"elements\": [");
    if (out->periods > 1)
        g_string_append_printf(text, "{\"repeat\": %d, \"elements\": [", out->periods);
    for (size_t i = 0, start = 0; i < json_array_size(out->elements); i++) {
        if (!has_room_at(out, i, text->len))
            return NULL;
        const json_t *item = json_array_get(out->elements, i);
        const bool breaks = i == 0 || text->len + json_string_length(item) > start + WIDTH;
        start = breaks ? text->len : start;
        g_string_append_printf(text, "%s%s", i ? "," : "", breaks ? "\n    " : " ");
        append_json(text, item);
    }
    g_string_append(text, out->periods > 1 ? "\n  ]}]\n}\n" : "\n  ]\n}\n");
    return g_string_free(g_steal_pointer(&text), FALSE);
}

json_t *new_element(const char *type)
{
    return json_pack("{ss}", "type", type);
}

/* JSON has no infinity, so that is left to the check of the lattice. */
static json_t *number_of(double value)
{
    return isfinite(value) ? json_real(value) : json_string("not finite");
}

void put_required(json_t *element, const char *key, double value)
{
    json_object_set_new(element, key, number_of(value));
}

void put_number(json_t *element, const char *key, double value)
{
    if (value != 0)
        put_required(element, key, value);
}

void put_text(json_t *element, const char *key, const char *text)
{
    json_object_set_new(element, key, json_string(text));
}

void put_strengths(json_t *element, const char *key, const double *values, size_t count)
{
    while (count > 0 && values[count - 1] == 0)
        count--;
    if (count > 0)
        json_object_set_new(element, key, json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append_new(json_object_get(element, key), number_of(values[i]));
}

json_t *new_straight(double length, bool exact)
{
    json_t *element = new_element(length != 0 ? "straight" : "marker");
    put_number(element, "length", length);
    if (exact && length != 0)
        put_text(element, "model", "exact");
    return element;
}

json_t *new_delay(json_t *seconds)
{
    return json_pack("{ss ss s{so}}", "type", "expression", "dt", "delay", "parameters", "delay",
                     seconds);
}

json_t *new_rectangle(double half_width, double half_height)
{
    json_t *element = new_element("aperture");
    put_number(element, "min_x", -half_width);
    put_number(element, "max_x", half_width);
    put_number(element, "min_y", -half_height);
    put_number(element, "max_y", half_height);
    return element;
}

json_t *with_length(json_t *thin, const char *name, double length, bool exact)
{
    if (length == 0)
        return thin;
    json_object_set_new_nocheck(thin, "name", json_string_nocheck(name));
    return json_pack("[ooo]", new_straight(length / 2, exact), thin,
                     new_straight(length / 2, exact));
}
