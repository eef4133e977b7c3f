#include "table_head.h"

#include "labels.h"

#include <math.h>
#include <string.h>

enum { MOST_TITLE_ROWS = 200, MOST_TITLES_OF_NUMBERS = 10, MOST_HEAD_LINES = 10000 };

/* The first that will do is taken. Between numbers, a comma beside any other is decimal. */
static const char delimiters[] = ";\t ,";
/* Labels with blanks in them, such as "Re Z", may be set off by wider gaps. */
enum { WIDE_GAP = '\v' };
static const char label_delimiters[] = {';', '\t', ',', ' ', WIDE_GAP, '\0'};

typedef struct {
    char *text; /* a copy, less any comment sign */
    char *start;
    int64_t number;
    bool commented;
    bool is_units;
} line;

typedef struct {
    char *copy, *cells[KD_MAX_CELLS];
    int count, all, numbers, filled;
} row;

typedef struct {
    kd_table_head *head;
    const char *file;
    const kd_quantity *wanted;
    GArray *lines; /* up to the first that is mostly numbers, without blank ones */
    int width;     /* the cells of that last line */
    GError **error;
} reading;

static void line_clear(line *each)
{
    g_free(each->text);
}

static void row_clear(row *cut)
{
    g_free(cut->copy);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(row, row_clear)

static line *line_at(const reading *state, int index)
{
    return &g_array_index(state->lines, line, index);
}

static void mark_wide_gaps(char *text)
{
    for (char *gap = g_strchug(text); (gap = strstr(gap, "  ")); gap += strspn(gap, " "))
        *gap++ = WIDE_GAP;
}

static void split(row *cut, const line *source, char delimiter)
{
    kd_cell_number number;
    g_free(cut->copy);
    cut->copy = g_strdup(source->text);
    if (delimiter == WIDE_GAP)
        mark_wide_gaps(cut->copy);
    const int count = kd_split_cells(cut->copy, delimiter, cut->cells, &cut->all);
    cut->count = MIN(count, KD_MAX_CELLS);
    cut->numbers = cut->filled = 0;
    for (int i = 0; i < cut->count; i++) {
        cut->numbers += kd_parse_cell(cut->cells[i], 0, &number);
        cut->filled += cut->cells[i][0] != '\0';
    }
}

static int count_known(const reading *state, const row *cut)
{
    int known = 0;
    for (int i = 0; i < cut->count; i++)
        known += kd_label_find_quantity(cut->cells[i], state->wanted) != NULL;
    return known;
}

/* The delimiter that makes the line mostly numbers, or 0. */
static char delimiter_of_numbers(reading *state, const line *source)
{
    const int least = state->wanted[0].name && state->wanted[1].name ? 2 : 1;
    g_auto(row) cut = {0};
    for (const char *delimiter = delimiters; *delimiter && !source->commented; delimiter++) {
        split(&cut, source, *delimiter);
        state->width = cut.count;
        if (cut.numbers >= least && 2 * cut.numbers > cut.filled)
            return *delimiter;
    }
    return 0;
}

/* Spreadsheets on Windows save the signs for micro and degree in Latin-1. */
static char *copy_as_utf8(const char *text, size_t length)
{
    if (g_utf8_validate_len(text, length, NULL))
        return g_strndup(text, length);
    GString *converted = g_string_new(NULL);
    for (size_t i = 0; i < length; i++)
        g_string_append_unichar(converted, (guchar)text[i]);
    return g_string_free(converted, FALSE);
}

/* The cells of the line if it is plainly a header, or 0. */
static int width_as_header(const reading *state, const line *source)
{
    g_auto(row) cut = {0};
    for (const char *delimiter = label_delimiters; *delimiter && !source->commented; delimiter++) {
        split(&cut, source, *delimiter);
        const int known = count_known(state, &cut);
        if (cut.numbers == 0 && known >= 2 && 2 * known > cut.count)
            return cut.count;
    }
    return 0;
}

/* Numbers above the header, such as a date or sizes, are a title unless they could be a row. */
static bool is_title_of_numbers(const reading *state, char *below)
{
    for (int index = 0; index < (int)state->lines->len; index++)
        if (width_as_header(state, line_at(state, index)))
            return false;
    for (int ahead = 0; *below && ahead < MOST_TITLES_OF_NUMBERS; ahead++) {
        const char *start = below;
        g_autofree char *text = copy_as_utf8(start, kd_measure_line(below, &below));
        const line next = {.text = text, .commented = kd_classify_line(text) != KD_LINE_TEXT};
        const int width = width_as_header(state, &next);
        if (width)
            return width != state->width;
    }
    return false;
}

static bool is_ruler(const char *text)
{
    return text[strspn(text, "-=_ \t")] == '\0' && (strstr(text, "---") || strstr(text, "==="));
}

/* Returns the delimiter of the first row of numbers, or 0 if none came. */
static char gather_lines(reading *state, char *text)
{
    int titles = 0;
    char delimiter = 0;
    for (int64_t number = 1;
         *text && !delimiter && titles < MOST_TITLE_ROWS && state->lines->len <= MOST_HEAD_LINES;
         number++) {
        line next = {.start = text, .number = number};
        const size_t length = kd_measure_line(text, &text);
        g_autofree char *raw = copy_as_utf8(next.start, length);
        const kd_line_kind kind = kd_classify_line(raw);
        if (kind == KD_LINE_BLANK || is_ruler(raw))
            continue;
        next.commented = kind == KD_LINE_COMMENT;
        next.text = g_strdup(next.commented ? raw + strspn(raw, "#!% \t") : raw);
        g_array_append_val(state->lines, next);
        titles += !next.commented;
        delimiter = delimiter_of_numbers(state, &next);
        if (delimiter && is_title_of_numbers(state, text))
            delimiter = 0;
    }
    return delimiter;
}

static bool is_row_of_units(const reading *state, const row *cut, char delimiter)
{
    const int count = state->head->count;
    if (cut->numbers == cut->filled || cut->count > count ||
        (cut->count < count && (delimiter == ' ' || cut->all < count)))
        return false;
    for (int i = 0; i < cut->count; i++) {
        g_autofree char *unit = kd_cell_get_unit(cut->cells[i]);
        if (!unit && cut->cells[i][0])
            return false;
    }
    return true;
}

/* The line that names the most of what is wanted, or -1. Of two that could be the header, one as
 * wide as the numbers wins, then one that is no comment. With `count`, it must have that many
 * cells. */
static int find_header(const reading *state, int count, char *best_delimiter)
{
    g_auto(row) cut = {0};
    int best = -1, best_rank = 0;
    for (int index = 0; index < (int)state->lines->len; index++)
        for (const char *delimiter = label_delimiters; *delimiter; delimiter++) {
            const line *source = line_at(state, index);
            split(&cut, source, *delimiter);
            const int known = count_known(state, &cut);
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

static bool add_column(reading *state, const char *label, int64_t number)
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
static bool take_units(reading *state, int index, char delimiter)
{
    g_auto(row) cut = {0};
    if (index >= (int)state->lines->len)
        return false;
    split(&cut, line_at(state, index), delimiter);
    if (!is_row_of_units(state, &cut, delimiter))
        return false;
    for (int i = 0; i < cut.count; i++)
        if (!state->head->columns[i].unit)
            state->head->columns[i].unit = kd_cell_get_unit(cut.cells[i]);
    return line_at(state, index)->is_units = true;
}

/* The rows start at the first line from `index` on that is no comment. */
static const line *start_body(reading *state, int index)
{
    while (index < (int)state->lines->len && line_at(state, index)->commented)
        index++;
    if (index == (int)state->lines->len)
        return NULL;
    state->head->body = line_at(state, index)->start;
    state->head->body_line = line_at(state, index)->number;
    return line_at(state, index);
}

static bool fits(const reading *state, const line *source, char delimiter)
{
    g_auto(row) cut = {0};
    kd_cell_number number;
    split(&cut, source, delimiter);
    bool sound = cut.count <= state->head->count && cut.all >= state->head->count;
    for (int i = 0; sound && i < state->head->count; i++)
        sound = !state->head->columns[i].quantity || kd_parse_cell(cut.cells[i], 0, &number);
    return sound;
}

static void settle_delimiter(reading *state, const line *first_row)
{
    for (const char *other = delimiters; *other; other++)
        if (!fits(state, first_row, state->head->delimiter) && fits(state, first_row, *other))
            state->head->delimiter = *other;
}

/* Several tabs may line up a label, and not stand for columns that have none. */
static bool is_aligned_by_tabs(const reading *state, const line *header)
{
    g_auto(row) by_tabs = {0}, labels = {0}, numbers = {0};
    split(&by_tabs, header, '\t');
    split(&labels, header, ' ');
    split(&numbers, line_at(state, (int)state->lines->len - 1), ' ');
    return by_tabs.filled < by_tabs.count && labels.count == by_tabs.filled &&
           numbers.count == labels.count && numbers.numbers == numbers.count;
}

static bool name_by_header(reading *state, bool has_numbers)
{
    kd_table_head *head = state->head;
    const int last = (int)state->lines->len - 1;
    int index = find_header(state, 0, &head->delimiter);
    if (index < 0 && !has_numbers)
        return true;
    if (index < 0) {
        const bool titled = last > 0 && !line_at(state, last - 1)->commented;
        const line *shown = line_at(state, last - titled);
        return kd_fail_in_line(state->error, state->file, shown->number,
                               "\"%.60s\" is not a header with names such as \"%s\"; write one "
                               "above the numbers, or list the file's \"columns\" beside \"file\"",
                               shown->text, state->wanted->name);
    }
    line *header = line_at(state, index);
    g_auto(row) cut = {0};
    if (head->delimiter == '\t' && is_aligned_by_tabs(state, header))
        head->delimiter = ' ';
    split(&cut, header, head->delimiter);
    head->header_line = header->number;
    if (head->delimiter == WIDE_GAP)
        head->delimiter = ' ';
    for (int i = 0; i < cut.count; i++)
        if (!add_column(state, cut.cells[i], header->number))
            return false;
    index += take_units(state, index + 1, head->delimiter);
    const line *first_row = start_body(state, index + 1);
    /* A header that is typed by hand need not be set out as the rows are. */
    if (first_row && (header->commented || g_ascii_isspace(head->delimiter)))
        settle_delimiter(state, first_row);
    return true;
}

/* Such as "nan,nan" or "1 000;2 000". */
static bool is_all_spoilt_numbers(const row *cut)
{
    bool spoilt = cut->filled > 0;
    for (int i = 0; spoilt && i < cut->count; i++)
        spoilt = g_regex_match_simple("^([-+]?([.]?[0-9][^:]*|nan|inf|infinity)|#.*|[*]*)$",
                                      cut->cells[i], G_REGEX_CASELESS, 0);
    return spoilt;
}

/* A row with a fault in it must be refused, and not pass for a title. */
static int find_first_row(const reading *state)
{
    g_auto(row) cut = {0};
    const int last = (int)state->lines->len - 1;
    kd_cell_number number;
    for (int index = 0; index < last; index++) {
        split(&cut, line_at(state, index), state->head->delimiter);
        const bool like_a_row = cut.count == state->head->count
                                    ? cut.numbers > 0 || is_all_spoilt_numbers(&cut)
                                    : cut.numbers > 0 && cut.filled <= state->head->count &&
                                          kd_parse_cell(cut.cells[0], 0, &number);
        if (!line_at(state, index)->commented && like_a_row &&
            !is_row_of_units(state, &cut, state->head->delimiter))
            return index;
    }
    return last;
}

/* The nearest line above the rows that has a label for each column, or -1. */
static int find_unknown_header(const reading *state, int first_row)
{
    g_auto(row) cut = {0};
    for (int index = first_row - 1; index >= 0; index--) {
        split(&cut, line_at(state, index), state->head->delimiter);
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
static bool heed_header(reading *state, line *header, char delimiter)
{
    g_auto(row) cut = {0};
    split(&cut, header, delimiter);
    /* A title such as "Voltage program" may have as many words as there are columns. */
    const bool may_be_title =
        delimiter == ' ' && count_known(state, &cut) < cut.count && !strpbrk(header->text, "[(/_");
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

static bool name_by_layout(reading *state, const char *const *labels, char delimiter)
{
    kd_table_head *head = state->head;
    if (!delimiter)
        return true;
    const line *numbers = line_at(state, (int)state->lines->len - 1);
    head->delimiter = delimiter;
    head->header_line = numbers->number;
    for (; *labels && head->count < KD_MAX_CELLS; labels++)
        if (!add_column(state, *labels, numbers->number))
            return false;
    settle_delimiter(state, numbers);
    const int first_row = find_first_row(state);
    start_body(state, first_row);
    delimiter = head->delimiter;
    int index = find_header(state, head->count, &delimiter);
    index = index < 0 ? find_unknown_header(state, first_row) : index;
    if (index >= 0 && !heed_header(state, line_at(state, index), delimiter))
        return false;
    take_units(state, index + 1, delimiter);
    return true;
}

/* A row of units need not stand right under the header. */
static void take_distant_units(reading *state)
{
    g_auto(row) cut = {0};
    for (int index = (int)state->lines->len - 1; index >= 0; index--) {
        const line *source = line_at(state, index);
        if (source->number >= state->head->body_line || source->number == state->head->header_line)
            continue;
        for (const char *delimiter = delimiters; *delimiter; delimiter++) {
            split(&cut, source, *delimiter);
            if (cut.filled > 1)
                take_units(state, index, *delimiter);
        }
    }
}

static bool convert_units(reading *state)
{
    for (int i = 0; i < state->head->count; i++) {
        kd_head_column *column = &state->head->columns[i];
        const kd_quantity *quantity = column->quantity;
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

static bool apply_scale(reading *state, const kd_scale *scale)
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

/* A title may say "frequency in GHz", and a header may give one unit for two columns. */
static bool check_stray_units(const reading *state)
{
    g_autoptr(GRegex) mention = NULL;
    for (int index = 0; index < (int)state->lines->len; index++) {
        const line *source = line_at(state, index);
        if (source->is_units || source->number >= state->head->body_line)
            continue;
        if (!mention)
            mention = g_regex_new("(?:[[(=:]\\s*|/\\s+|\\bin\\s+|[_/](?=.?(?:Hz|eV|V|Ohm))|"
                                  "^(?=.Hz))([^\\s,;.:\"()[\\]]+)",
                                  0, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        for (g_regex_match(mention, source->text, 0, &match); g_match_info_matches(match);
             g_match_info_next(match, NULL)) {
            g_autofree char *unit = g_match_info_fetch(match, 1);
            const kd_head_column *column = find_affected(state->head, unit);
            if (column)
                return kd_fail_in_line(state->error, state->file, source->number,
                                       "this line mentions %s, but the column \"%s\" has no unit; "
                                       "call it \"%s [%s]\" in the header or in \"columns\", or "
                                       "give it a \"scale\" of 1",
                                       unit, column->quantity->name, column->quantity->name, unit);
        }
    }
    return true;
}

bool kd_table_head_read(kd_table_head *head, const char *file, char *text,
                        const kd_quantity *wanted, const kd_table_layout *layout, GError **error)
{
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(line));
    g_array_set_clear_func(lines, (GDestroyNotify)line_clear);
    reading state = {head, file, wanted, lines, 0, error};
    const char delimiter = gather_lines(&state, text);
    if (!delimiter && lines->len > MOST_HEAD_LINES)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: more than the limit of %d lines come before its numbers; remove some",
                       file, MOST_HEAD_LINES);
    if (!(layout->columns ? name_by_layout(&state, layout->columns, delimiter)
                          : name_by_header(&state, delimiter != 0)))
        return false;
    if (!head->body)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: no data; a table is a row of column names, then rows of numbers "
                       "between commas, semicolons, tabs or blanks",
                       file);
    take_distant_units(&state);
    for (const kd_scale *scale = layout->scales; scale && scale->name; scale++)
        if (!apply_scale(&state, scale))
            return false;
    return convert_units(&state) && check_stray_units(&state);
}

void kd_table_head_clear(kd_table_head *head)
{
    for (int i = 0; i < head->count; i++) {
        g_free(head->columns[i].label);
        g_free(head->columns[i].unit);
    }
}
