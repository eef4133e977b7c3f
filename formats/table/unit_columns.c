#include "unit_columns.h"

#include "labels.h"

#include <math.h>
#include <string.h>

typedef struct {
    kd_head_reading *state;
    kd_head_column *columns;
    int count;
    char **cells; /* of the first row */
} search;

static bool is_number(const char *cell)
{
    kd_cell_number number;
    return kd_parse_cell(cell, 0, &number);
}

/* It may as well name a plane or a mode. */
static bool is_letter(const char *cell)
{
    return g_ascii_isalpha(cell[0]) && !cell[1];
}

/* Whether it is such a unit, or would be in capitals, as "mhz" and "kv" would. */
static bool measures(const char *unit, const char *wanted)
{
    kd_factor factor;
    if (kd_convert_unit(unit, wanted, &factor))
        return true;
    g_autofree char *capitals = g_ascii_strup(unit, -1);
    return strlen(unit) > 1 && kd_convert_unit(capitals, wanted, &factor);
}

/* Without any brackets; NULL if it is plainly none. */
static char *unit_in(const char *cell)
{
    enum { LONGEST = 24 };
    if (!*cell || strchr("0123456789+-.", *cell) || strlen(cell) > LONGEST)
        return NULL;
    g_autofree char *unit = strchr("[(", *cell) ? kd_cell_get_unit(cell) : g_strdup(cell);
    return unit && measures(unit, NULL) ? g_steal_pointer(&unit) : NULL;
}

/* What a label such as "unit of voltage" says besides, which may be nothing; NULL for another. */
static char *subject_of(const char *label)
{
    g_autoptr(GRegex) word = g_regex_new("[\\W_]*(?<![a-z])(units?|prefix)(?![a-z])( of )?[ _:]*",
                                         G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    return g_regex_match(word, label, 0, NULL)
               ? g_regex_replace_literal(word, label, -1, 0, "", 0, NULL)
               : NULL;
}

static bool looks_like_units(const search *s, int index)
{
    g_autofree char *subject = subject_of(s->columns[index].label),
                    *unit = unit_in(s->cells[index]);
    return !s->columns[index].quantity && (subject || unit);
}

/* A pure number, or a quantity of unknown kind, does not tell by its kind that a unit is its own.
 */
static bool has_kind(const kd_quantity *quantity)
{
    return quantity->unit && strcmp(quantity->unit, "1") != 0;
}

static bool suits_a_kind(const search *s, const char *unit)
{
    for (int i = 0; i < s->count; i++)
        if (s->columns[i].quantity && has_kind(s->columns[i].quantity) &&
            measures(unit, s->columns[i].quantity->unit))
            return true;
    return false;
}

typedef enum { UNCLAIMED, CLAIMED, DOUBTFUL } claim;

/* The unit goes to the nearest column of its kind on one side, and to any like it that follow. It
 * is in doubt if a column of unknown kind comes first. */
static claim claim_along(const search *s, int index, int step, const char *unit)
{
    claim found = UNCLAIMED;
    for (int i = index + step; i >= 0 && i < s->count && !looks_like_units(s, i); i += step) {
        kd_head_column *column = &s->columns[i];
        const kd_quantity *quantity = column->quantity;
        const bool suits = quantity && !column->units && measures(unit, quantity->unit);
        if (found == CLAIMED && !(suits && has_kind(quantity)))
            break;
        if (quantity ? suits && !has_kind(quantity) && suits_a_kind(s, unit)
                     : is_number(s->cells[i]))
            return DOUBTFUL;
        if (suits) {
            column->units = &s->columns[index];
            found = CLAIMED;
        }
    }
    return found;
}

static bool claim_by_name(const search *s, int index, const char *subject)
{
    const kd_quantity *named = kd_label_find_quantity(subject, s->state->wanted);
    for (int i = 0; i < s->count; i++) {
        kd_head_column *column = &s->columns[i];
        if (named ? column->quantity == named : !g_ascii_strcasecmp(column->label, subject)) {
            column->units = &s->columns[index];
            s->columns[index].is_settled = true;
            return true;
        }
    }
    return false;
}

/* In a list of cavities, a "unit" may be one of them. */
static bool is_blank_or_count(const char *cell)
{
    return strlen(cell) < 4 && cell[strspn(cell, "0123456789-")] == '\0';
}

static bool is_any_scaled(const search *s, const kd_scale *scales)
{
    bool overruled = false;
    for (int i = 0; i < s->count; i++)
        overruled |= s->columns[i].overruled;
    return overruled || (scales && scales->name);
}

static bool find_owners(const search *s, int index, const kd_scale *scales)
{
    kd_head_column *column = &s->columns[index];
    const char *cell = s->cells[index];
    g_autofree char *subject = subject_of(column->label), *unit = unit_in(cell);
    const char *word = unit ? unit : cell;
    claim found = subject && *subject && claim_by_name(s, index, subject) ? CLAIMED : UNCLAIMED;
    if (found == UNCLAIMED && (found = claim_along(s, index, -1, word)) == UNCLAIMED)
        found = claim_along(s, index, 1, word);
    column->holds_units = found == CLAIMED;
    return found != UNCLAIMED || is_any_scaled(s, scales) ||
           (subject ? is_blank_or_count(cell) : is_letter(cell) || !suits_a_kind(s, word)) ||
           kd_fail_in_line(s->state->error, s->state->file, s->state->head->body_line,
                           "column %d holds \"%.40s\", but no column beside it can be in such a "
                           "unit; remove it, and give each unit in the header, as in \"time [ms]\"",
                           index + 1, cell);
}

static bool are_alike(const char *one, const char *other, const kd_quantity *quantity)
{
    kd_factor a, b;
    return kd_convert_unit(one, quantity->unit, &a) && kd_convert_unit(other, quantity->unit, &b) &&
           fabs(kd_factor_value(a) / kd_factor_value(b) - 1) < 1e-12;
}

static bool refuse_other_unit(const kd_head_column *column, const kd_row *row, const char *unit,
                              const char *expected, GError **error)
{
    return kd_fail_in_line(error, row->file, row->line,
                           "this row gives \"%s\" the unit \"%.40s\", but it is read in %.40s; "
                           "state its unit only in the rows, with no \"scale\"",
                           column->quantity->name, unit, expected);
}

static bool take_first_unit(const search *s, kd_head_column *column)
{
    const kd_row row = {s->state->file, s->state->head->body_line, s->cells};
    const char *cell = s->cells[column->units - s->columns];
    g_autofree char *subject = subject_of(column->units->label);
    if (column->unit && !subject && is_letter(cell)) {
        column->units = NULL;
        return true;
    }
    char *unit = unit_in(cell);
    column->first_unit = unit ? unit : g_strdup(cell);
    column->follows_rows = !column->unit;
    if (column->follows_rows)
        column->unit = g_strdup(column->first_unit);
    return column->follows_rows || column->overruled || !*cell ||
           are_alike(column->first_unit, column->unit, column->quantity) ||
           refuse_other_unit(column, &row, cell, column->unit, s->state->error);
}

bool kd_find_unit_columns(kd_head_reading *state, const kd_scale *scales)
{
    kd_table_head *head = state->head;
    g_auto(kd_head_row) first = {0};
    int line = 0;
    while (kd_line_at(state, line)->number != head->body_line)
        line++;
    kd_head_split(&first, kd_line_at(state, line), head->delimiter);
    const search s = {state, head->columns, MIN(head->count, first.all), first.cells};
    for (int i = 0; i < s.count; i++)
        if (looks_like_units(&s, i) && !find_owners(&s, i, scales))
            return false;
    for (int i = 0; i < s.count; i++)
        if (s.columns[i].quantity && s.columns[i].units && !take_first_unit(&s, &s.columns[i]))
            return false;
    return true;
}

bool kd_row_find_factor(const kd_table_head *head, const kd_row *row, int index, kd_factor *factor,
                        GError **error)
{
    const kd_head_column *column = &head->columns[index];
    const char *cell = column->units ? row->cells[column->units - head->columns] : NULL;
    const bool fixed = !column->follows_rows || column->scaled;
    *factor = column->factor;
    if (!cell || strcmp(cell, column->first_unit) == 0 || (fixed && !*cell) ||
        (is_letter(cell) && is_letter(column->first_unit)))
        return true;
    g_autofree char *unit = unit_in(cell);
    const char *expected = *column->first_unit ? column->first_unit : column->unit;
    if (fixed)
        return are_alike(unit ? unit : cell, expected, column->quantity) ||
               refuse_other_unit(column, row, cell, expected, error);
    return kd_convert_unit(unit ? unit : cell, column->quantity->unit, factor) ||
           kd_fail_in_line(error, row->file, row->line,
                           "column \"%s\": cannot convert from the unit \"%.40s\"; give each row "
                           "one such as \"%s\"",
                           column->quantity->name, cell, column->first_unit);
}

bool kd_row_check_units(const kd_table_head *head, const kd_row *row, GError **error)
{
    for (int i = 0; i < head->count; i++) {
        if (head->columns[i].quantity || head->columns[i].is_settled)
            continue;
        g_autofree char *unit = row->cells[i][0] == '%' ? NULL : unit_in(row->cells[i]);
        g_autofree char *capitals = unit ? g_ascii_strup(unit, -1) : NULL;
        kd_factor factor;
        if (unit &&
            !kd_head_check_unit(head, row->file, row->line,
                                kd_convert_unit(unit, NULL, &factor) ? unit : capitals, error))
            return false;
    }
    return true;
}
