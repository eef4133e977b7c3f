/* F(H) from a line density g(U), by inverting Abel's integral g(U) = int F(H)/sqrt(H - U) dH. */
#include "kernel.h"

#include "../../common/subjects.h"
#include "../tabulated.h"

enum { SLICES = 2 * LEVELS };
static const double most_outside = 0.01, most_misfit = 0.05;

typedef struct {
    matched beam;
    kd_table file;

    double slices[SLICES];         /* shares of the bunch, over the span where the table is not 0 */
    double width;                  /* s, of a slice */
    double mean;                   /* s after the span's start */
    double (*weights)[LEVELS + 1]; /* g[j] = sum of weights[j][k] F[k] */
    bool warned;
} measured;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(measured, file, KD_TABLE), .words = KD_WORDS("dt", "density"),
     .help = "the line density of one bunch, in any unit, against dt (s) from any origin"},
    MATCHED_PARAMETERS,
    {0}};

/* Averages the table over each slice, so that a finely sampled one loses its noise. */
static bool cut_slices(measured *m, kd_setup *setup)
{
    const double *dt = m->file.columns[0], *density = m->file.columns[1];
    int64_t first = 0, last = m->file.rows - 1;
    while (first + 1 < last && density[first] == 0 && density[first + 1] == 0)
        first++;
    while (last - 1 > first && density[last] == 0 && density[last - 1] == 0)
        last--;
    m->width = (dt[last] - dt[first]) / SLICES;
    double total = 0;
    for (int64_t row = first; m->width > 0 && row < last; row++) {
        const double start = (dt[row] - dt[first]) / m->width;
        const double end = fmin(SLICES, (dt[row + 1] - dt[first]) / m->width);
        for (int k = (int)start; k < end && end > start; k++) {
            const double low = fmax(start, k), high = fmin(end, k + 1);
            const double along = ((low + high) / 2 - start) / (end - start);
            const double part =
                (high - low) * (density[row] + along * (density[row + 1] - density[row]));
            m->slices[k] += part;
            total += part;
        }
    }
    if (!(total > 0 && isfinite(total)))
        return setup->fail(setup, NULL,
                           "the \"density\" must have a positive area; take off any baseline, and "
                           "turn a negative signal over");
    for (int k = 0; k < SLICES; k++) {
        m->slices[k] /= total;
        m->mean += m->slices[k] * (k + 0.5) * m->width;
    }
    return true;
}

/* 1/s, at a time after the span's start. */
static double measured_at(const measured *m, double time)
{
    const double index = time / m->width - 0.5;
    if (!(index > -1 && index < SLICES))
        return 0;
    const int k = (int)floor(index);
    const double low = k >= 0 ? m->slices[k] : 0, high = k + 1 < SLICES ? m->slices[k + 1] : 0;
    return (low + (index - k) * (high - low)) / m->width;
}

/* Exact for an F that is linear in H between its levels. */
static void weigh_levels(const measured *m)
{
    for (int j = 0; j < LEVELS; j++)
        for (int k = j; k < LEVELS; k++) {
            const double a = sqrt(k * k - j * j), b = sqrt((k + 1) * (k + 1) - j * j);
            const double upper = 2 * (b - a) * (b + 2 * a) / (3 * (b + a));
            m->weights[j][k] += 2 * (b - a) - upper;
            m->weights[j][k + 1] += upper;
        }
}

static double mean_pull(const measured *m, const well *w, double start)
{
    double sum = 0;
    for (int k = 0; k < SLICES; k++)
        sum += m->slices[k] * on_grid(w, w->gain, start + (k + 0.5) * m->width);
    return sum / w->slip;
}

/* The dt of the span's start at which the mean force vanishes, as it does on any steady bunch. */
static double settle(const measured *m, const well *w)
{
    int flat = w->bottom;
    while (flat < w->right && w->height[flat + 1] == 0)
        flat++;
    double start = time_at(w, (w->bottom + flat) / 2.0) - m->mean;
    const double downhill = mean_pull(m, w, start) > 0 ? 1 : -1;
    double step = 8 * m->width;
    for (int moves = 0; step > 1e-5 * m->width && moves < SLICES; moves++) {
        if (downhill * mean_pull(m, w, start + downhill * step) > 0)
            start += downhill * step;
        else
            step /= 2;
    }
    return start;
}

/* g at each level: the mean of the measured density wherever the well crosses that level. */
static void average_sides(const measured *m, const well *w, double start, double top, double *line)
{
    double crossings[LEVELS + 1] = {0};
    for (int i = w->left; i < w->right; i++) {
        const double here = w->height[i] / top, next = w->height[i + 1] / top;
        const double low = LEVELS * sqrt(fmin(here, next)), high = LEVELS * sqrt(fmax(here, next));
        for (int k = (int)fmin(low, LEVELS) + 1; k <= high && k < LEVELS; k++) {
            const double part = ((double)k * k / (LEVELS * LEVELS) - here) / (next - here);
            line[k] += measured_at(m, time_at(w, i + part) - start);
            crossings[k]++;
        }
    }
    for (int k = 0; k <= LEVELS; k++)
        line[k] /= fmax(1, crossings[k]);
}

/* From the outside in. Where noise asks for a negative F it is 0, and the levels within make up
 * for that. `line` becomes what F gives. */
static void peel(const measured *m, double *line, double *density)
{
    density[LEVELS] = 0;
    for (int j = LEVELS - 1; j >= 0; j--) {
        double outer = 0;
        for (int k = j + 1; k < LEVELS; k++)
            outer += m->weights[j][k] * density[k];
        density[j] = j > 0 ? fmax(0, (line[j] - outer) / m->weights[j][j]) : density[1];
        line[j] = outer + m->weights[j][j] * density[j];
    }
}

static double share_outside(const measured *m, const well *w, double start)
{
    double first = 0, last = 0, share = 0;
    find_edges(w, w->depth, &first, &last);
    for (int k = 0; k < SLICES; k++) {
        const double dt = start + (k + 0.5) * m->width;
        share += dt < time_at(w, first) || dt > time_at(w, last) ? m->slices[k] : 0;
    }
    return share;
}

/* The share of the bunch that lies elsewhere than measured. */
static double misfit(const measured *m, const well *w, double start, const double *line)
{
    const double total = moments_over(w, line, NULL).total;
    double excess = 0;
    for (int i = w->left; i <= w->right; i++)
        excess += fmax(0, line[i] / total - w->step * measured_at(m, time_at(w, i) - start));
    return excess;
}

static void fill_as_measured(const matched *beam, const well *w, filling *fill)
{
    const measured *m = (const measured *)beam;
    const double start = settle(m, w), end = start + SLICES * m->width;
    double top = fmax(on_grid(w, w->height, start), on_grid(w, w->height, end));
    for (int i = w->left; i <= w->right; i++)
        top = time_at(w, i) > start && time_at(w, i) < end ? fmax(top, w->height[i]) : top;
    fill->cramped = top >= w->depth;
    fill->top = fmin(top, w->depth);
    if (!(fill->top > 0))
        return;

    double line[LEVELS + 1] = {0};
    average_sides(m, w, start, fill->top, line);
    peel(m, line, fill->density);
    for (int i = w->left; i <= w->right; i++) {
        const double index = level_index(w->height[i] / fill->top);
        const int k = (int)index;
        if (w->height[i] < fill->top)
            fill->line[i] = line[k] + (index - k) * (line[k + 1] - line[k]);
    }
    const double outside = share_outside(m, w, start);
    fill->outcome = outside > most_outside ? TOO_LARGE : FITS;
    fill->figure = fill->outcome == FITS ? misfit(m, w, start, fill->line) : outside;
}

static bool judge(matched *beam, kd_setup *setup, const filling *fill, const char *where)
{
    measured *m = (measured *)beam;
    if (fill->outcome == TOO_SMALL)
        return setup->fail(setup, NULL,
                           "the measured bunch does not reach the walls of %s, so it tells nothing "
                           "of its energy spread; check that its dt is in seconds",
                           where);
    if (fill->outcome == TOO_LARGE)
        return setup->fail(setup, NULL,
                           "%.3g%% of the measured bunch lies outside %s; check that its dt is in "
                           "seconds and its baseline 0, or raise the RF voltage",
                           fill->figure > 0 ? 100 * fill->figure : 100, where);
    if (fill->figure > most_misfit && !m->warned) {
        setup->warn(setup, NULL,
                    "no steady bunch in %s has the measured shape; the nearest has %.2g%% of its "
                    "particles elsewhere",
                    where, 100 * fill->figure);
        m->warned = true;
    }
    return true;
}

static bool create(void *self, kd_setup *setup)
{
    measured *m = self;
    if (!cut_slices(m, setup) || !(m->weights = setup->allocate(setup, LEVELS, sizeof *m->weights)))
        return false;
    weigh_levels(m);
    m->beam.fill = fill_as_measured;
    m->beam.judge = judge;
    return match_beam(&m->beam, setup) && add_tabulated_map(&m->beam, setup);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_DISTRIBUTION,
    .type = "measured",
    .version = "1.0",
    .help = "Bunches with a given line density, matched to the bucket and the induced voltage",
    .parameters = parameters,
    .example = "{\"dt\": [0, 5e-10, 1e-9, 1.5e-9, 2e-9], \"density\": [0, 3, 4, 3, 0]}",
    .self_size = sizeof(measured),
    .create = create,
    .draw = draw_tabulated,
    .extension = about_beams,
};
