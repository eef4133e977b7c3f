#include "labels.h"

#include "units.h"

#include <string.h>

/* Other names of a quantity, as `simplify` spells them. */
static const char *const synonyms[][2] = {
    {"turn", " turns nturn turnnumber "},
    {"time", " t "},
    {"frequency", " f freq fr fres resonantfrequency resonancefrequency "},
    {"real", " re rez zre realz zreal realpart realimpedance resistance "},
    {"imag", " im imz zim imagz zimag imaginary imaginarypart imaginaryimpedance reactance "},
    {"magnitude", " mag abs absz |z| modulus amplitude "},
    {"phase", " arg argz phasez angle phi "},
    {"complex", " z impedance "},
    {"wake", " w wakefunction wakefield wakepotential "},
    {"shunt_impedance", " r rs rsh rshunt "},
    {"quality_factor", " q qfactor "},
    {"voltage", " v vrf rfvoltage "},
    {"momentum", " p p0 "}};

/* In lower case, without blanks and punctuation, and between two blanks. */
static char *simplify(const char *name)
{
    GString *simple = g_string_new(" ");
    for (; *name; name++)
        if (!strchr(" _-.()", *name))
            g_string_append_c(simple, g_ascii_tolower(*name));
    return g_string_free(g_string_append_c(simple, ' '), FALSE);
}

static bool is_alike(const char *simple, const char *name)
{
    g_autofree char *other = name ? simplify(name) : NULL;
    return g_strcmp0(simple, other) == 0;
}

static const kd_quantity *find_named(const char *name, const kd_quantity *wanted)
{
    for (const kd_quantity *quantity = wanted; quantity->name; quantity++)
        if (strcmp(name, quantity->name) == 0)
            return quantity;
    g_autofree char *simple = simplify(name);
    for (const kd_quantity *quantity = wanted; quantity->name; quantity++)
        if (is_alike(simple, quantity->name) || is_alike(simple, quantity->synonym))
            return quantity;
    for (const kd_quantity *quantity = wanted; quantity->name; quantity++)
        for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++)
            if (g_strcmp0(synonyms[i][0], quantity->synonym ? quantity->synonym : quantity->name) ==
                    0 &&
                strstr(synonyms[i][1], simple))
                return quantity;
    return NULL;
}

static bool is_unit(const char *text)
{
    kd_factor factor;
    return kd_convert_unit(text, NULL, &factor);
}

/* As in Re(Z) and W(t). */
static bool is_argument(const char *bracket)
{
    return bracket[0] == '(' && strchr("Zzft", bracket[1]) && bracket[2] == ')';
}

char *kd_label_cut_unit(char *label)
{
    enum { LONGEST_UNIT = 16 };
    const size_t length = strlen(label);
    char *last = label + length - (length > 0);
    char *at = *last == ']' || *last == ')' ? strrchr(label, *last == ']' ? '[' : '(') : NULL;
    if (at && !is_argument(at)) {
        *at = *last = '\0';
        return g_strstrip(at + 1);
    }
    if ((at = strstr(label, " / ")) || (at = strstr(label, " in "))) {
        *at = '\0';
        return g_strstrip(at + strlen(" / "));
    }
    for (at = label + length - MIN(length, LONGEST_UNIT); *at; at++)
        if (at > label && strchr("/_ ", *at) && !g_ascii_isdigit(at[1]) && is_unit(at + 1)) {
            *at = '\0';
            return at + 1;
        }
    return NULL;
}

const kd_quantity *kd_label_find_quantity(const char *label, const kd_quantity *wanted)
{
    /* A name may itself end like a unit, as lost_turn does. */
    const kd_quantity *whole = find_named(label, wanted);
    g_autofree char *name = g_strdup(label);
    return whole || !kd_label_cut_unit(name) ? whole : find_named(name, wanted);
}

char *kd_label_get_unit(const char *label, const kd_quantity *wanted)
{
    g_autofree char *name = g_strdup(label);
    const bool all_name = wanted && !strchr(label, '(') && find_named(label, wanted);
    const char *unit = all_name ? NULL : kd_label_cut_unit(name);
    return unit && *unit ? g_strdup(unit) : NULL;
}

char *kd_cell_get_unit(const char *cell)
{
    if (*cell == '[' || *cell == '(')
        return kd_label_get_unit(cell, NULL);
    return is_unit(cell) ? g_strdup(cell) : NULL;
}

char **kd_list_mentioned_units(const char *text)
{
    g_autoptr(GRegex) mention =
        g_regex_new("(?:[[(=:]\\s*|/\\s+|\\bin\\s+|[_/](?=.?(?:Hz|eV|V|Ohm))|^(?=.Hz))"
                    "([^\\s,;.:\"()[\\]]+)",
                    0, 0, NULL);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autoptr(GMatchInfo) match = NULL;
    GPtrArray *units = g_ptr_array_new();
    for (g_regex_match(mention, valid, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *word = g_match_info_fetch(match, 1);
        if (is_unit(word))
            g_ptr_array_add(units, g_steal_pointer(&word));
    }
    g_ptr_array_add(units, NULL);
    return (char **)g_ptr_array_free(units, FALSE);
}
