#include "summary_rows.h"

#include "cells.h"

#include <math.h>
#include <string.h>

/* Words in lower case, as spreadsheets in some languages and their users write them. */
static const char *const summaries[] = {
    [KD_SUMMARY_EXTREME] = " min max minimum maximum ",
    [KD_SUMMARY_MEAN] = " mean means average averages avg median std stdev stddev count mittelwert "
                        "durchschnitt moyenne media promedio ",
    [KD_SUMMARY_TOTAL] = " total totals subtotal totale totaal sum sums summe gesamt gesamtsumme "
                         "ergebnis gesamtergebnis somme somma suma \u03a3 \u2211 "};
static const char fillers[] = " grand sub overall all of the modes rows value values weighted dev "
                              "g\u00e9n\u00e9ral ";

static bool is_letter(char byte)
{
    return g_ascii_isalpha(byte) || (guchar)byte > 127;
}

kd_summary_label kd_summary_label_of(const char *cell)
{
    kd_summary_label found = KD_SUMMARY_NONE;
    bool alone = true;
    if (g_ascii_isdigit(cell[*cell == '-']))
        return found;
    /* What follows the word in brackets, or after a colon, only explains it. */
    while (*cell && !(found && strchr("([:", *cell))) {
        char word[24] = " ";
        size_t length = 1;
        alone &= !g_ascii_isdigit(*cell);
        for (; is_letter(*cell); cell++)
            if (length + 2 < sizeof word)
                word[length++] = g_ascii_tolower(*cell);
        if (length == 1) {
            cell++;
            continue;
        }
        word[length] = ' ';
        kd_summary_label own = KD_SUMMARY_TOTAL;
        while (own > KD_SUMMARY_HINT && !strstr(summaries[own], word))
            own--;
        found = own > KD_SUMMARY_HINT ? MAX(found, own) : found;
        alone &= own > KD_SUMMARY_HINT || strstr(fillers, word);
    }
    return found && !alone ? KD_SUMMARY_HINT : found;
}

typedef struct {
    double *values;
    double sum, earlier_sum, least, most; /* the second is that before the last summary */
} tally;

typedef struct {
    tally of[KD_MAX_CELLS + 1];
    int columns;
    int64_t kept, earlier;
} tallies;

/* To the digits that a spreadsheet may show. */
static bool is_about(double value, double expected)
{
    return fabs(value - expected) <= 1e-4 * fabs(expected);
}

static bool is_sum(const tallies *above, int64_t row, double tolerance)
{
    bool sums = above->kept >= 2;
    for (const tally *t = above->of; t < above->of + above->columns; t++)
        sums &= fabs(t->values[row] - t->sum) < tolerance * fabs(t->sum);
    return sums;
}

/* Each column may be summed up in its own way. */
static bool is_statistic(const tallies *above, int64_t row)
{
    bool fits = above->kept >= 2;
    for (const tally *t = above->of; t < above->of + above->columns; t++) {
        const double value = t->values[row], group = t->sum - t->earlier_sum;
        fits &= is_about(value, t->sum) || is_about(value * (double)above->kept, t->sum) ||
                (above->kept > above->earlier &&
                 (is_about(value, group) ||
                  is_about(value * (double)(above->kept - above->earlier), group))) ||
                value == t->least || value == t->most;
    }
    return fits;
}

static void keep(tallies *above, int64_t *lines, int64_t row)
{
    for (tally *t = above->of; t < above->of + above->columns; t++) {
        const double value = t->values[above->kept] = t->values[row];
        t->sum += value;
        t->least = MIN(t->least, value);
        t->most = MAX(t->most, value);
    }
    lines[above->kept++] = lines[row];
}

static void end_group(tallies *above)
{
    for (tally *t = above->of; t < above->of + above->columns; t++)
        t->earlier_sum = t->sum;
    above->earlier = above->kept;
}

bool kd_drop_summary_rows(kd_text_table *table, const guint8 *labels, GError **error)
{
    /* Fewer add up by chance, as 0, 1, 2 and 3 do. */
    enum { FEWEST_TERMS = 4 };
    tallies above = {0};
    for (guint i = 0; i < table->columns->len; i++)
        if (table->columns->pdata[i])
            above.of[above.columns++] =
                (tally){table->columns->pdata[i], .least = INFINITY, .most = -INFINITY};
    int64_t end = table->rows; /* of those that are not labelled as summaries */
    while (end > 0 && labels[end - 1] >= KD_SUMMARY_EXTREME)
        end--;
    /* If all are, the word only says what the table holds. */
    if (end == 0)
        return true;
    for (int64_t row = 0; row < table->rows; row++) {
        const kd_summary_label label = labels[row];
        if (label == KD_SUMMARY_TOTAL ||
            (label == KD_SUMMARY_MEAN && (row >= end || above.kept == 0)) ||
            (label >= KD_SUMMARY_HINT && is_statistic(&above, row)) ||
            (label == KD_SUMMARY_UNNAMED && is_sum(&above, row, 1e-4))) {
            end_group(&above);
            continue;
        }
        if (label == KD_SUMMARY_MEAN)
            return kd_fail_in_line(error, table->file, table->lines[row],
                                   "this row is labelled as a mean or the like, but is none of the "
                                   "rows above; put # before it, or label it otherwise");
        if (row + 1 == end && above.kept >= FEWEST_TERMS && above.columns > 1 &&
            is_sum(&above, row, 1e-9))
            return kd_fail_in_line(error, table->file, table->lines[row],
                                   "each number in this row is the total of those above; put # "
                                   "before it, or if it is a row, change one in its eighth digit");
        keep(&above, table->lines, row);
    }
    table->rows = above.kept;
    return true;
}
