/* A cell of a table of members: a number, with or without a unit, or any other value. */
#include "table.h"

#include "formats/table/units.h"

#include <math.h>
#include <string.h>

#define SIGN "([-+]|\u2212)?"
#define MONTH "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"

/* What a spreadsheet makes of a number, and a formula's parser would misread or not explain. */
static const struct {
    const char *pattern, *complaint;
} look_alikes[] = {
    {"^\\([\\d.,' ]+(e[-+]?\\d+)?\\)$",
     "could be negative, as accountants write it; give it a sign in the place of the brackets"},
    {"^(\\d+(-\\d+)+|\\d+(/\\d+){2}|\\d\\d?\\.\\d\\d?\\.\\d+|\\d+-" MONTH "(-\\d+)?|" MONTH
     "-\\d+)([ T]\\d+:.*)?$",
     "looks like a date; write the number, or put blanks around a formula's operators"},
    {"^" SIGN "\\d{1,3}(([.,' _]|\u00a0|\u202f|\u2009|\u2019)\\d{3})+([.,]\\d+)?$",
     "has separators for thousands; remove them"},
    {"^#", "is what a spreadsheet shows for a fault, or in a column that is too narrow; put the "
           "value there"}};

static const char *find_complaint(const char *cell)
{
    for (size_t i = 0; strpbrk(cell, "#0123456789") && i < G_N_ELEMENTS(look_alikes); i++)
        if (g_regex_match_simple(look_alikes[i].pattern, cell, G_REGEX_CASELESS | G_REGEX_RAW, 0))
            return look_alikes[i].complaint;
    return NULL;
}

static bool parse_real(const char *text, kd_factor factor, kd_cell_number *number)
{
    return kd_parse_cell(text, factor.exponent, number) && !number->has_imaginary &&
           isfinite(number->real *= factor.multiplier);
}

/* Leaves the number of "50 kHz" in `cell`, and returns its unit; or NULL. */
static char *cut_own_unit(char *cell)
{
    enum { LONGEST = 64 };
    kd_cell_number number;
    kd_factor factor;
    for (size_t length = strlen(cell); length <= LONGEST && length-- > 1;) {
        if (!g_ascii_isdigit(cell[length - 1]))
            continue;
        g_autofree char *digits = g_strndup(cell, length);
        g_autoptr(GString) unit = g_string_new(cell + length);
        g_string_replace(unit, "\u00a0", " ", 0);
        g_string_replace(unit, "\u202f", " ", 0);
        if (strchr("0123456789-", *g_strstrip(unit->str)) ||
            !parse_real(digits, (kd_factor){0, 1}, &number) ||
            !kd_convert_unit(unit->str, NULL, &factor))
            continue;
        cell[length] = '\0';
        return g_strdup(unit->str);
    }
    return NULL;
}

/* A unit that is unknown here may be the key's own, such as 1/m^2. */
static kd_factor factor_of(const char *unit)
{
    kd_factor factor;
    return unit && kd_convert_unit(unit, NULL, &factor) ? factor : (kd_factor){0, 1};
}

static bool note_unit(kd_key_column *column, const char *unit, const char *cell, double number,
                      const char *file, int64_t line, GError **error)
{
    if (unit && column->unit &&
        kd_factor_value(factor_of(unit)) != kd_factor_value(factor_of(column->unit)))
        return kd_fail_in_line(error, file, line,
                               "%s: \"%.40s\" is not in the header's %.40s; state the unit in one "
                               "place",
                               column->key, cell, column->unit);
    if (unit) {
        kd_claim_unit(column->claims, KD_CLAIM_UNIT, unit, file, line);
        column->unit_line = column->unit_line ? column->unit_line : line;
    } else if (!column->bare.line && !column->unit && number != 0) {
        g_strlcpy(column->bare.cell, cell, sizeof column->bare.cell);
        column->bare.line = line;
    }
    return !column->bare.line || !column->unit_line ||
           kd_fail_in_line(error, file, column->bare.line,
                           "%s: \"%s\" has no unit, but the value in line %" G_GINT64_FORMAT
                           " has; give each one, or none",
                           column->key, column->bare.cell, column->unit_line);
}

char *kd_read_key_cell(kd_key_column *column, const char *cell, kd_marks *marks, const char *file,
                       int64_t line, double *number, GError **error)
{
    /* An apostrophe keeps a spreadsheet from working out a formula. */
    g_autoptr(GString) text = g_string_new(cell + (cell[0] == '\'' && strchr("=+-@", cell[1])));
    g_string_replace(text, "\"\"", "\"", 0);
    kd_cell_number parsed;
    g_autofree char *unit = kd_parse_cell(text->str, 0, &parsed) ? NULL : cut_own_unit(text->str);
    const kd_factor factor = factor_of(unit ? unit : column->unit);
    const bool is_scaled = kd_factor_value(factor) != 1;
    *number = parse_real(text->str, factor, &parsed) ? parsed.real : NAN;
    if (!isnan(*number)) {
        column->numbers++;
        kd_marks_note(marks, text->str, &parsed, line);
        if (!note_unit(column, unit, cell, *number, file, line, error))
            return NULL;
        return is_scaled ? kd_spell_number(*number) : kd_spell_value(text->str);
    }
    const char *complaint = find_complaint(text->str);
    if (!complaint && !is_scaled)
        return kd_spell_value(text->str);
    kd_set_error_in_line(error, file, line, "%s: \"%.40s\" %s", column->key, cell,
                         complaint ? complaint
                                   : "is not a finite number, so its unit cannot be applied; write "
                                     "the column in the lattice's units");
    return NULL;
}
