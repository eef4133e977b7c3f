#include "units.h"

#include <glib.h>
#include <math.h>
#include <string.h>

static const struct {
    const char *symbol;
    int exponent;
} prefixes[] = {{"", 0},   {"f", -15},     {"p", -12},     {"n", -9}, {"u", -6},
                {"c", -2}, {"\u00b5", -6}, {"\u03bc", -6}, {"m", -3}, {"k", 3},
                {"K", 3},  {"M", 6},       {"G", 9},       {"g", 9},  {"T", 12}};

/* Units that are spelled out, in any case and with or without an s. */
static const struct {
    const char *word;
    int exponent;
} long_prefixes[] = {{"", 0},       {"pico", -12}, {"nano", -9}, {"micro", -6},
                     {"milli", -3}, {"kilo", 3},   {"mega", 6},  {"giga", 9}};
static const char *const long_names[][2] = {
    {"second", "s"}, {"hertz", "Hz"}, {"volt", "V"},     {"ohm", "ohm"},        {"metre", "m"},
    {"meter", "m"},  {"tesla", "T"},  {"radian", "rad"}, {"electronvolt", "eV"}};

/* Each symbol, and the lattice's spelling of it. */
static const char *const symbols[][2] = {
    {"s", "s"}, {"sec", "s"}, {"Hz", "Hz"},   {"eV", "eV"},      {"V", "V"},
    {"C", "C"}, {"A", "A"},   {"Ohm", "ohm"}, {"Ohms", "ohm"},   {"\u03a9", "ohm"},
    {"m", "m"}, {"T", "T"},   {"rad", "rad"}, {"\u2126", "ohm"}, {"c", "c"}};

/* Units that take no prefix, in any case. */
static const struct {
    const char *word, *unit;
    double factor;
} words[] = {{"1", "1", 1},
             {"-", "1", 1},
             {"turn", "1", 1},
             {"turns", "1", 1},
             {"%", "1", 0.01},
             {"s", "s", 1},
             {"v", "V", 1},
             {"deg", "rad", G_PI / 180},
             {"degree", "rad", G_PI / 180},
             {"degrees", "rad", G_PI / 180},
             {"\u00b0", "rad", G_PI / 180}};

static double power_of_ten(int exponent)
{
    char text[16];
    g_snprintf(text, sizeof text, "1e%d", exponent);
    return g_ascii_strtod(text, NULL);
}

kd_factor kd_factor_of(double number)
{
    const int exponent = number == 0 ? 0 : (int)lround(log10(fabs(number)));
    return power_of_ten(exponent) == fabs(number) ? (kd_factor){exponent, copysign(1, number)}
                                                  : (kd_factor){0, number};
}

double kd_factor_value(kd_factor factor)
{
    return factor.multiplier * power_of_ten(factor.exponent);
}

/* Case is forgiven, except where it may have turned mega into milli, as in "mhz". */
static bool spells(const char *text, const char *symbol, const char *prefix)
{
    return strcmp(text, symbol) == 0 ||
           (strlen(symbol) > 1 && strcmp(prefix, "m") != 0 && !g_ascii_strcasecmp(text, symbol));
}

static const char *parse_long_term(const char *text, kd_factor *factor)
{
    for (size_t p = 0; p < G_N_ELEMENTS(long_prefixes); p++) {
        const size_t start = strlen(long_prefixes[p].word);
        if (g_ascii_strncasecmp(text, long_prefixes[p].word, start) != 0)
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(long_names); i++) {
            const size_t length = strlen(long_names[i][0]);
            if (g_ascii_strncasecmp(text + start, long_names[i][0], length) == 0 &&
                (!text[start + length] || g_ascii_strcasecmp(text + start + length, "s") == 0)) {
                *factor = (kd_factor){long_prefixes[p].exponent, 1};
                return long_names[i][1];
            }
        }
    }
    return NULL;
}

static const char *parse_term(const char *text, kd_factor *factor)
{
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_ascii_strcasecmp(text, words[i].word) == 0) {
            *factor = kd_factor_of(words[i].factor);
            return words[i].unit;
        }
    for (size_t p = 0; p < G_N_ELEMENTS(prefixes); p++) {
        const char *prefix = prefixes[p].symbol;
        for (size_t i = 0; g_str_has_prefix(text, prefix) && i < G_N_ELEMENTS(symbols); i++)
            if (spells(text + strlen(prefix), symbols[i][0], prefix)) {
                *factor = (kd_factor){prefixes[p].exponent, 1};
                return symbols[i][1];
            }
    }
    return parse_long_term(text, factor);
}

/* Takes "V/pC" to "V/C" and 1e12. Energy and momentum are one kind, as people write them. */
static char *parse_unit(const char *text, kd_factor *factor)
{
    g_auto(GStrv) terms = g_strsplit(text, "/", -1);
    g_autoptr(GString) kind = g_string_new(NULL);
    *factor = (kd_factor){0, 1};
    for (int i = 0; terms[i]; i++) {
        kd_factor part;
        const char *unit = parse_term(g_strstrip(terms[i]), &part);
        if (!unit)
            return NULL;
        factor->exponent += i ? -part.exponent : part.exponent;
        factor->multiplier *= i ? 1 / part.multiplier : part.multiplier;
        if (strcmp(unit, "c") != 0 || strcmp(kind->str, "eV/") != 0)
            g_string_append_printf(kind, "%s/", unit);
    }
    return kind->len ? g_strdup(kind->str) : NULL;
}

bool kd_convert_unit(const char *given, const char *wanted, kd_factor *factor)
{
    if (g_strcmp0(wanted, KD_SLOPE_UNIT) == 0)
        return kd_convert_unit(given, "1", factor) || kd_convert_unit(given, "rad", factor);
    kd_factor own = {0, 1};
    *factor = own;
    if (g_strcmp0(given, wanted) == 0)
        return true;
    g_autofree char *kind = parse_unit(given, factor);
    g_autofree char *wanted_kind = wanted ? parse_unit(wanted, &own) : NULL;
    factor->exponent -= own.exponent;
    factor->multiplier /= own.multiplier;
    return kind && (!wanted || g_strcmp0(kind, wanted_kind) == 0);
}
