#include "header_lines.h"
#include "labels.h"
#include "unit_columns.h"

#include <string.h>

static bool is_row_of_units(const kd_head_reading *state, const kd_head_row *cut, char delimiter)
{
    const int count = state->head->count;
    if (cut->numbers == cut->filled || cut->count > count ||
        (cut->count < count && (delimiter == ' ' || cut->all < count)))
        return false;
    /* "1" is a unit too, but "1,1,MV" is a row with a column of units. */
    int wanted = 0, ones = 0;
    for (int i = 0; i < cut->count; i++) {
        g_autofree char *unit = kd_cell_get_unit(cut->cells[i]);
        if (!unit && cut->cells[i][0])
            return false;
        wanted += state->head->columns[i].quantity != NULL;
        ones += state->head->columns[i].quantity && strcmp(cut->cells[i], "1") == 0;
    }
    return ones == 0 || ones < wanted;
}

/* The line that names the most of what is wanted, or -1. Of two that could be the header, one as
 * wide as the numbers wins, then one that is no comment. With `count`, it must have that many
 * cells. */
static int find_header(const kd_head_reading *state, int count, char *best_delimiter)
{
    g_auto(kd_head_row) cut = {0};
    int best = -1, best_rank = 0;
    for (int index = 0; index < (int)state->lines->len; index++)
        for (const char *delimiter = KD_LABEL_DELIMITERS; *delimiter; delimiter++) {
            const kd_head_line *source = kd_line_at(state, index);
            kd_head_split(&cut, source, *delimiter);
            const int known = kd_head_count_known(state, &cut);
            const int merit =
                4 * MIN(known, 2) + 2 * (cut.count == state->width) + !source->commented;
            const int rank = merit * 2 * KD_MAX_CELLS + known;
            const bool nearer = rank == best_rank && source->commented && index > best;
            const bool suits =
                !count || (cut.count == count && !is_row_of_units(state, &cut, *delimiter));
            if (known > 0 && suits && (rank > best_rank || nearer)) {
                best = index;
                best_rank = rank;
                *best_delimiter = *delimiter;
            }
        }
    return best;
}

static bool add_column(kd_head_reading *state, const char *label, int64_t number)
{
    kd_table_head *head = state->head;
    kd_head_column *column = &head->columns[head->count++];
    *column = (kd_head_column){.label = g_strdup(label),
                               .quantity = kd_label_find_quantity(label, state->wanted),
                               .factor = {0, 1},
                               .unit = kd_label_get_unit(label, state->wanted)};
    for (const kd_head_column *other = head->columns; column->quantity && other < column; other++)
        if (other->quantity == column->quantity)
            return kd_fail_in_line(state->error, state->file, number,
                                   "\"%.40s\" and \"%.40s\" both name the column \"%s\"; rename "
                                   "one, or say which is meant in \"columns\"",
                                   other->label, label, column->quantity->name);
    return true;
}

/* Takes the line as a row of units under the header, if it is one. */
static bool take_units(kd_head_reading *state, int index, char delimiter)
{
    g_auto(kd_head_row) cut = {0};
    if (index >= (int)state->lines->len)
        return false;
    kd_head_split(&cut, kd_line_at(state, index), delimiter);
    if (!is_row_of_units(state, &cut, delimiter))
        return false;
    for (int i = 0; i < cut.count; i++)
        if (!state->head->columns[i].unit)
            state->head->columns[i].unit = kd_cell_get_unit(cut.cells[i]);
    return kd_line_at(state, index)->is_units = true;
}

/* The rows start at the first line from `index` on that is no comment. */
static const kd_head_line *start_body(kd_head_reading *state, int index)
{
    while (index < (int)state->lines->len && kd_line_at(state, index)->commented)
        index++;
    if (index == (int)state->lines->len)
        return NULL;
    state->head->body = kd_line_at(state, index)->start;
    state->head->body_line = kd_line_at(state, index)->number;
    return kd_line_at(state, index);
}

static bool fits(const kd_head_reading *state, const kd_head_line *source, char delimiter)
{
    g_auto(kd_head_row) cut = {0};
    kd_cell_number number;
    kd_head_split(&cut, source, delimiter);
    bool sound = cut.count <= state->head->count && cut.all >= state->head->count;
    for (int i = 0; sound && i < state->head->count; i++)
        sound = !state->head->columns[i].quantity || kd_parse_cell(cut.cells[i], 0, &number);
    return sound;
}

static void settle_delimiter(kd_head_reading *state, const kd_head_line *first_row)
{
    for (const char *other = KD_DELIMITERS; *other; other++)
        if (!fits(state, first_row, state->head->delimiter) && fits(state, first_row, *other))
            state->head->delimiter = *other;
}

/* Several tabs may line up a label, and not stand for columns that have none. */
static bool is_aligned_by_tabs(const kd_head_reading *state, const kd_head_line *header)
{
    g_auto(kd_head_row) by_tabs = {0}, labels = {0}, numbers = {0};
    kd_head_split(&by_tabs, header, '\t');
    kd_head_split(&labels, header, ' ');
    kd_head_split(&numbers, kd_line_at(state, (int)state->lines->len - 1), ' ');
    return by_tabs.filled < by_tabs.count && labels.count == by_tabs.filled &&
           numbers.count == labels.count && numbers.numbers == numbers.count;
}

static bool name_by_header(kd_head_reading *state, bool has_numbers)
{
    kd_table_head *head = state->head;
    const int last = (int)state->lines->len - 1;
    int index = find_header(state, 0, &head->delimiter);
    if (index < 0 && !has_numbers)
        return true;
    if (index < 0) {
        const bool titled = last > 0 && !kd_line_at(state, last - 1)->commented;
        const kd_head_line *shown = kd_line_at(state, last - titled);
        return kd_fail_in_line(state->error, state->file, shown->number,
                               "\"%.60s\" is not a header with names such as \"%s\"; write one "
                               "above the numbers, or list the file's \"columns\" beside \"file\"",
                               shown->text, state->wanted->name);
    }
    kd_head_line *header = kd_line_at(state, index);
    g_auto(kd_head_row) cut = {0};
    if (head->delimiter == '\t' && is_aligned_by_tabs(state, header))
        head->delimiter = ' ';
    kd_head_split(&cut, header, head->delimiter);
    head->header_line = header->number;
    if (head->delimiter == KD_WIDE_GAP)
        head->delimiter = ' ';
    for (int i = 0; i < cut.count; i++)
        if (!add_column(state, cut.cells[i], header->number))
            return false;
    index += take_units(state, index + 1, head->delimiter);
    const kd_head_line *first_row = start_body(state, index + 1);
    /* A header that is typed by hand need not be set out as the rows are. */
    if (first_row && (header->commented || g_ascii_isspace(head->delimiter)))
        settle_delimiter(state, first_row);
    return true;
}

/* Such as "nan,nan" or "1 000;2 000". */
static bool is_all_spoilt_numbers(const kd_head_row *cut)
{
    bool spoilt = cut->filled > 0;
    for (int i = 0; spoilt && i < cut->count; i++)
        spoilt = g_regex_match_simple("^([-+]?([.]?[0-9][^:]*|nan|inf|infinity)|#.*|[*]*)$",
                                      cut->cells[i], G_REGEX_CASELESS, 0);
    return spoilt;
}

/* A row with a fault in it must be refused, and not pass for a title. */
static int find_first_row(const kd_head_reading *state)
{
    g_auto(kd_head_row) cut = {0};
    const int last = (int)state->lines->len - 1;
    kd_cell_number number;
    for (int index = 0; index < last; index++) {
        kd_head_split(&cut, kd_line_at(state, index), state->head->delimiter);
        const bool like_a_row = cut.count == state->head->count
                                    ? cut.numbers > 0 || is_all_spoilt_numbers(&cut)
                                    : cut.numbers > 0 && cut.filled <= state->head->count &&
                                          kd_parse_cell(cut.cells[0], 0, &number);
        if (!kd_line_at(state, index)->commented && like_a_row &&
            !is_row_of_units(state, &cut, state->head->delimiter))
            return index;
    }
    return last;
}

/* The nearest line above the rows that has a label for each column, or -1. */
static int find_unknown_header(const kd_head_reading *state, int first_row)
{
    g_auto(kd_head_row) cut = {0};
    for (int index = first_row - 1; index >= 0; index--) {
        kd_head_split(&cut, kd_line_at(state, index), state->head->delimiter);
        if (cut.count == state->head->count && cut.numbers == 0 &&
            !is_row_of_units(state, &cut, state->head->delimiter))
            return index;
    }
    return -1;
}

static bool is_listed(const kd_table_head *head, const kd_quantity *quantity)
{
    for (int i = 0; quantity && i < head->count; i++)
        if (head->columns[i].quantity == quantity)
            return true;
    return false;
}

/* The layout overrules a header's names, but its units still count. */
static bool heed_header(kd_head_reading *state, kd_head_line *header, char delimiter)
{
    g_auto(kd_head_row) cut = {0};
    kd_head_split(&cut, header, delimiter);
    /* A title such as "Voltage program" may have as many words as there are columns. */
    const bool may_be_title = delimiter == ' ' && kd_head_count_known(state, &cut) < cut.count &&
                              !strpbrk(header->text, "[(/_");
    state->head->header_line = header->number;
    for (int i = 0; i < cut.count; i++) {
        kd_head_column *column = &state->head->columns[i];
        const kd_quantity *named = kd_label_find_quantity(cut.cells[i], state->wanted);
        if (column->quantity && named != column->quantity && is_listed(state->head, named) &&
            !may_be_title)
            return kd_fail_in_line(state->error, state->file, header->number,
                                   "column %d is headed \"%.40s\", but \"columns\" calls it "
                                   "\"%s\"; put the list in the file's order, or leave it out",
                                   i + 1, cut.cells[i], column->label);
        if (!column->unit)
            column->unit = kd_label_get_unit(cut.cells[i], state->wanted);
    }
    return true;
}

static bool name_by_layout(kd_head_reading *state, const char *const *labels, char delimiter)
{
    kd_table_head *head = state->head;
    if (!delimiter)
        return true;
    const kd_head_line *numbers = kd_line_at(state, (int)state->lines->len - 1);
    head->delimiter = delimiter;
    head->header_line = numbers->number;
    for (; *labels && head->count < KD_MAX_CELLS; labels++) {
        if (!add_column(state, *labels, numbers->number))
            return false;
        head->columns[head->count - 1].overruled = head->columns[head->count - 1].unit != NULL;
    }
    settle_delimiter(state, numbers);
    const int first_row = find_first_row(state);
    start_body(state, first_row);
    delimiter = head->delimiter;
    int index = find_header(state, head->count, &delimiter);
    index = index < 0 ? find_unknown_header(state, first_row) : index;
    if (index >= 0 && !heed_header(state, kd_line_at(state, index), delimiter))
        return false;
    take_units(state, index + 1, delimiter);
    return true;
}

/* A row of units need not stand right under the header. */
static void take_distant_units(kd_head_reading *state)
{
    g_auto(kd_head_row) cut = {0};
    for (int index = (int)state->lines->len - 1; index >= 0; index--) {
        const kd_head_line *source = kd_line_at(state, index);
        if (source->number >= state->head->body_line || source->number == state->head->header_line)
            continue;
        for (const char *delimiter = KD_DELIMITERS; *delimiter; delimiter++) {
            kd_head_split(&cut, source, *delimiter);
            if (cut.filled > 1)
                take_units(state, index, *delimiter);
        }
    }
}

bool kd_table_head_read(kd_table_head *head, const char *file, char *text,
                        const kd_quantity *wanted, const kd_table_layout *layout, GError **error)
{
    g_auto(kd_head_reading) state = {.head = head, .file = file, .wanted = wanted, .error = error};
    char delimiter = 0;
    if (!kd_head_gather(&state, text, &delimiter) ||
        !(layout->columns ? name_by_layout(&state, layout->columns, delimiter)
                          : name_by_header(&state, delimiter != 0)))
        return false;
    if (!head->body)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: no data; a table is a row of column names, then rows of numbers "
                       "between commas, semicolons, tabs or blanks",
                       file);
    take_distant_units(&state);
    return kd_find_unit_columns(&state, layout->scales) &&
           kd_head_find_factors(&state, layout->scales);
}

void kd_table_head_clear(kd_table_head *head)
{
    for (int i = 0; i < head->count; i++) {
        g_free(head->columns[i].label);
        g_free(head->columns[i].unit);
        g_free(head->columns[i].first_unit);
    }
}
