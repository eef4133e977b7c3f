/* The factors that take a table's columns to the units of the lattice. */
#include "header_lines.h"
#include "labels.h"

#include <math.h>

static bool convert_units(kd_head_reading *state)
{
    for (int i = 0; i < state->head->count; i++) {
        kd_head_column *column = &state->head->columns[i];
        const kd_quantity *quantity = column->quantity;
        column->scaled |= quantity && quantity->is_relative;
        if (!quantity || column->scaled)
            continue;
        if (!column->unit && quantity->needs_unit)
            return kd_fail_in_line(state->error, state->file, state->head->header_line,
                                   "\"%.40s\" could be in degrees or radians; call it \"%s [deg]\" "
                                   "or \"%s [rad]\", in the header or in \"columns\"",
                                   column->label, quantity->name, quantity->name);
        if (column->unit && !kd_convert_unit(column->unit, quantity->unit, &column->factor))
            return kd_fail_in_line(state->error, state->file, state->head->header_line,
                                   "column \"%s\": cannot convert \"%.40s\" to %s; if a factor "
                                   "does that, give it as \"scale\": {\"%s\": ...}",
                                   quantity->name, column->unit,
                                   quantity->unit ? quantity->unit : "the lattice's units",
                                   quantity->name);
    }
    return true;
}

static bool apply_scale(kd_head_reading *state, const kd_scale *scale)
{
    const kd_quantity *quantity = kd_label_find_quantity(scale->name, state->wanted);
    kd_head_column *column = state->head->columns, *end = column + state->head->count;
    while (column < end && (!quantity || column->quantity != quantity))
        column++;
    if (column == end)
        return kd_fail_in_line(state->error, state->file, state->head->header_line,
                               "\"scale\" names \"%s\", which is not among the columns that are "
                               "read; correct it or leave it out",
                               scale->name);
    kd_factor given = kd_factor_of(scale->factor), stated;
    if (scale->unit && !kd_convert_unit(scale->unit, quantity->unit, &given))
        return kd_fail_in_line(state->error, state->file, state->head->header_line,
                               "column \"%s\": cannot convert the \"%.40s\" of \"scale\" to %s; "
                               "give the factor as a number",
                               quantity->name, scale->unit,
                               quantity->unit ? quantity->unit : "the lattice's units");
    const bool known = column->unit && kd_convert_unit(column->unit, quantity->unit, &stated);
    const double factor = known ? kd_factor_value(stated) : 1;
    if (factor != 1 && fabs(fabs(kd_factor_value(given)) / factor - 1) > 1e-6)
        return kd_fail_in_line(state->error, state->file, state->head->header_line,
                               "column \"%s\" is in %s, a factor of %g, but its \"scale\" is %g; "
                               "leave that out, or overrule the unit in \"columns\"",
                               quantity->name, column->unit, factor, kd_factor_value(given));
    column->factor = given;
    column->scaled = true;
    return true;
}

/* A column with no stated unit, which this one would change if it were meant for it. */
static const kd_head_column *find_affected(const kd_table_head *head, const char *unit)
{
    const kd_head_column *of_any_kind = NULL;
    bool claimed = false;
    for (const kd_head_column *column = head->columns; column < head->columns + head->count;
         column++) {
        kd_factor factor;
        if (!column->quantity || !kd_convert_unit(unit, column->quantity->unit, &factor) ||
            kd_factor_value(factor) == 1)
            continue;
        const bool open = !column->unit && !column->scaled;
        if (open && column->quantity->unit)
            return column;
        claimed |= column->quantity->unit || g_strcmp0(column->unit, unit) == 0;
        of_any_kind = open ? column : of_any_kind;
    }
    return claimed ? NULL : of_any_kind;
}

bool kd_head_check_unit(const kd_table_head *head, const char *file, int64_t line, const char *unit,
                        GError **error)
{
    const kd_head_column *column = find_affected(head, unit);
    return !column ||
           kd_fail_in_line(error, file, line,
                           "this line mentions %s, but the column \"%s\" has no unit; call it \"%s "
                           "[%s]\" in the header or in \"columns\", or give it a \"scale\" of 1",
                           unit, column->quantity->name, column->quantity->name, unit);
}

bool kd_head_check_text(const kd_table_head *head, const char *file, int64_t line, const char *text,
                        GError **error)
{
    g_auto(GStrv) units = kd_list_mentioned_units(text);
    for (char **unit = units; *unit; unit++)
        if (!kd_head_check_unit(head, file, line, *unit, error))
            return false;
    return true;
}

/* A title may say "frequency in GHz", and a header may give one unit for two columns. */
static bool check_stray_units(const kd_head_reading *state)
{
    for (int index = 0; index < (int)state->lines->len; index++) {
        const kd_head_line *source = kd_line_at(state, index);
        if (!source->is_units && source->number < state->head->body_line &&
            !kd_head_check_text(state->head, state->file, source->number, source->text,
                                state->error))
            return false;
    }
    return true;
}

bool kd_head_find_factors(kd_head_reading *state, const kd_scale *scales)
{
    for (const kd_scale *scale = scales; scale && scale->name; scale++)
        if (!apply_scale(state, scale))
            return false;
    return convert_units(state) && check_stray_units(state);
}
