#include "cells.h"

#include <glib.h>
#include <math.h>
#include <string.h>

enum { LONGEST_NUMBER = 400 };

/* Such as #N/A or #DIV/0!, which stand where a number should. */
static bool is_spreadsheet_error(const char *text)
{
    static const char *const errors[] = {"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",
                                         "#NUM!", "#NAME?",  "#NULL!"};
    for (size_t i = 0; i < G_N_ELEMENTS(errors); i++)
        if (g_str_has_prefix(text, errors[i]))
            return true;
    return false;
}

kd_line_kind kd_classify_line(const char *line)
{
    /* DOS ends a file with 0x1a. */
    const char *first = line + strspn(line, " \t,;\"\f\x1a");
    if (*first == '\0')
        return KD_LINE_BLANK;
    const bool opens_line = first == line + strspn(line, " \t\"");
    return opens_line && strchr("#!%", *first) && !is_spreadsheet_error(first) ? KD_LINE_COMMENT
                                                                               : KD_LINE_TEXT;
}

bool kd_is_ruler(const char *text)
{
    return text[strspn(text, "-=_ \t")] == '\0' && (strstr(text, "---") || strstr(text, "==="));
}

/* None of "5 %", "1.#INF" and "a != b" has a comment. */
static bool opens_comment(const char *at)
{
    const char next = at[1 + (at[1] == ' ')];
    if (*at == '%')
        return g_ascii_isspace(at[-1]) && g_ascii_isalnum(next);
    if (is_spreadsheet_error(at) || g_str_has_prefix(at, "!="))
        return false;
    return g_ascii_isspace(at[-1]) ||
           ((g_ascii_isdigit(at[-1]) || at[-1] == ',' || at[-1] == ';') && g_ascii_isalpha(next));
}

void kd_cut_comment(char *line)
{
    bool quoted = false;
    for (char *at = line; (at = strpbrk(at, "\"#!%")); at++) {
        quoted ^= *at == '"';
        if (!quoted && *at != '"' && at != line && opens_comment(at)) {
            *at = '\0';
            return;
        }
    }
}

static char *trim(char *cell)
{
    static const char no_break_space[] = "\u00a0";
    char *end = cell + strlen(cell);
    while (g_ascii_isspace(*cell) || (cell[0] == no_break_space[0] && cell[1] == no_break_space[1]))
        cell += g_ascii_isspace(*cell) ? 1 : 2;
    while (end > cell && (g_ascii_isspace(end[-1]) ||
                          (end - cell >= 2 && memcmp(end - 2, no_break_space, 2) == 0)))
        end -= g_ascii_isspace(end[-1]) ? 1 : 2;
    *end = '\0';
    return cell;
}

static char *unquote(char *cell)
{
    const size_t length = strlen(cell);
    if (length < 2 || (cell[0] != '"' && cell[0] != '\'') || cell[length - 1] != cell[0])
        return cell;
    cell[length - 1] = '\0';
    return trim(cell + 1);
}

static char *end_of_cell(char *cell, char delimiter)
{
    char *end = cell + strspn(cell, " ");
    while (*end == '"' && strchr(end + 1, '"'))
        end = strchr(end + 1, '"') + 1;
    if (delimiter != ' ')
        return strchrnul(end, delimiter);
    end += strcspn(end, " \t");
    char *next = end + strspn(end, " \t");
    /* A sign on its own joins the parts of "3 + 4i". */
    if ((*next == '+' || *next == '-') && next[1] == ' ') {
        char *part = next + 1 + strspn(next + 1, " "), *after = part + strcspn(part, " \t");
        if (after > part && (strchr("ij", after[-1]) || strchr("ij", *part)))
            return after;
    }
    /* A unit in brackets stays with the name before it. */
    const bool is_name = g_ascii_isalpha(*cell) || *cell == '|';
    char *closing = is_name && (*next == '[' || *next == '(') ? strpbrk(next, "])") : NULL;
    return closing ? closing + strcspn(closing, " \t") : end;
}

/* Moves `*line` on, and to NULL at its end. Returns NULL past the last cell. */
static char *take_cell(char **line, char delimiter)
{
    char *cell = *line && delimiter == ' ' ? *line + strspn(*line, " \t") : *line;
    if (!cell || (delimiter == ' ' && *cell == '\0'))
        return NULL;
    char *end = end_of_cell(cell, delimiter);
    *line = *end ? end + 1 : NULL;
    *end = '\0';
    return unquote(trim(cell));
}

char **kd_list_cells(char *line, char delimiter)
{
    GPtrArray *cells = g_ptr_array_new();
    for (char *cell; (cell = take_cell(&line, delimiter));)
        g_ptr_array_add(cells, cell);
    g_ptr_array_add(cells, NULL);
    return (char **)g_ptr_array_free(cells, FALSE);
}

int kd_split_cells(char *line, char delimiter, char **cells, int *all)
{
    int count = 0;
    char *cell = NULL;
    kd_cut_comment(line);
    for (*all = 0; *all < G_MAXINT && (cell = take_cell(&line, delimiter)); ++*all) {
        if (*all < KD_MAX_CELLS)
            cells[*all] = cell;
        count = *cell ? *all + 1 : count;
    }
    return count;
}

/* -1 or 1 for a sign, which is passed over, or 0. */
static int take_sign(const char **text)
{
    static const char minus[] = "\u2212";
    if (**text == '+' || **text == '-')
        return *(*text)++ == '-' ? -1 : 1;
    if (**text != minus[0] || !g_str_has_prefix(*text, minus))
        return 0;
    *text += strlen(minus);
    return -1;
}

static size_t count_digits(const char *text)
{
    size_t count = 0;
    while (g_ascii_isdigit(text[count]))
        count++;
    return count;
}

/* Fortran drops the letter of an exponent with three digits, as in 0.25-100. */
static bool is_bare_exponent(const char *text)
{
    return (*text == '+' || *text == '-') && count_digits(text + 1) == 3 && text[1] != '0' &&
           text[4] == '\0';
}

static bool take_exponent(const char **text, bool has_fraction, int *exponent)
{
    const bool lettered = g_ascii_tolower(**text) == 'e' || g_ascii_tolower(**text) == 'd';
    if (!lettered && !(has_fraction && is_bare_exponent(*text)))
        return false;
    const char *at = *text + lettered;
    const int sign = take_sign(&at) < 0 ? -1 : 1;
    if (!g_ascii_isdigit(*at))
        return false;
    int size = 0;
    for (; g_ascii_isdigit(*at); at++)
        size = MIN(10 * size + (*at - '0'), 99999);
    *exponent += sign * size;
    *text = at;
    return true;
}

/* A number without its sign, spelled again as C spells it so that it is rounded once. */
static bool take_magnitude(const char **text, int exponent, double *value, kd_cell_number *number)
{
    const char *start = *text;
    const size_t whole = count_digits(start);
    const bool marked =
        start[whole] == '.' || (start[whole] == ',' && g_ascii_isdigit(start[whole + 1]));
    const size_t fraction = marked ? count_digits(start + whole + 1) : 0;
    size_t length = whole + marked + fraction;
    if (whole + fraction == 0 || length > LONGEST_NUMBER)
        return false;
    *text += length;
    const bool scientific = take_exponent(text, whole <= 1 && fraction > 0, &exponent);
    char plain[LONGEST_NUMBER + 16];
    memcpy(plain, start, length);
    if (marked) {
        plain[whole] = '.';
        number->grouped = (!number->mark || number->grouped) && !scientific && fraction == 3 &&
                          whole >= 1 && whole <= 3 && *start != '0';
        number->mark = start[whole];
    }
    plain[length++] = 'e';
    plain[length++] = exponent < 0 ? '-' : '+';
    for (int place = 100000; place > 0; place /= 10)
        plain[length++] = (char)('0' + ABS(exponent) / place % 10);
    plain[length] = '\0';
    *value = g_ascii_strtod(plain, NULL);
    return isfinite(*value);
}

static bool take_imaginary_unit(const char **text)
{
    const char *at = *text + (**text == '*' || **text == ' ');
    if (g_ascii_tolower(*at) != 'i' && g_ascii_tolower(*at) != 'j')
        return false;
    *text = at + 1;
    return true;
}

/* "+ 2i", "-j2", or NumPy's "+-2j". */
static bool take_imaginary_part(const char **text, int exponent, kd_cell_number *number)
{
    *text += strspn(*text, " ");
    int sign = take_sign(text);
    *text += strspn(*text, " ");
    sign *= take_sign(text) < 0 ? -1 : 1;
    const bool unit_first = take_imaginary_unit(text);
    if (sign == 0 || !take_magnitude(text, exponent, &number->imaginary, number))
        return false;
    number->imaginary *= sign;
    number->has_imaginary = true;
    return unit_first || take_imaginary_unit(text);
}

bool kd_parse_cell(const char *cell, int exponent, kd_cell_number *number)
{
    *number = (kd_cell_number){0};
    const bool bracketed = *cell == '(';
    cell += bracketed;
    const int sign = take_sign(&cell) < 0 ? -1 : 1;
    double first = 0;
    if (g_ascii_isalpha(*cell)) {
        number->real = g_ascii_strcasecmp(cell, "inf") == 0 ? sign * (double)INFINITY : NAN;
        return isinf(number->real) || g_ascii_strcasecmp(cell, "nan") == 0;
    }
    if (!take_magnitude(&cell, exponent, &first, number))
        return false;
    if (*cell && take_imaginary_unit(&cell)) {
        number->imaginary = sign * first;
        number->has_imaginary = true;
    } else {
        number->real = sign * first;
        if (*cell && !take_imaginary_part(&cell, exponent, number))
            return false;
    }
    /* To an accountant, a real number in brackets is negative. */
    return bracketed ? number->has_imaginary && strcmp(cell, ")") == 0 : *cell == '\0';
}
