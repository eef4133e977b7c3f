/* Matched bunches of a family F(H/H0): finds the H0 that gives the size asked for. */
#pragma once

#include "matched.h"

enum { SIGMA_DT, FWHM, EMITTANCE, SIGMA_DE, FULL_LENGTH, MEASURES };

static const char *const measure_keys[] = {"sigma_dt", "fwhm", "emittance", "sigma_dE",
                                           "full_length"};
static const char *const measure_units[] = {"s", "s", "eV s", "eV", "s"};

typedef struct sized sized;
struct sized {
    matched beam;
    double sigma_dt, fwhm, emittance, sigma_dE, full_length;

    double extent; /* the highest H that matters, over H0 */
    /* All in units of H0, for H < top: F; its integral over p; and the mean of p^2 there. */
    double (*density)(const sized *family, double energy);
    double (*line)(const sized *family, double height, double top);
    double (*spread)(const sized *family, double height, double top);

    int measure;
    double wanted;
};

#define SIZE_PARAMETER(member, its_unit, its_help)                                                 \
    {                                                                                              \
        KD_PARAMETER(sized, member, KD_NUMBER), .unit = (its_unit), .range = KD_ABOVE(0),          \
                                                .absent = "another size is given",                 \
                                                .help = (its_help)                                 \
    }

/* For a plugin whose struct opens with `sized family`. */
#define SIZE_PARAMETERS                                                                            \
    SIZE_PARAMETER(sigma_dt, "s", "rms bunch length"),                                             \
        SIZE_PARAMETER(fwhm, "s", "full width of the line density at half its maximum"),           \
        SIZE_PARAMETER(emittance, "eV s", "area inside the orbit H = H0"),                         \
        SIZE_PARAMETER(sigma_dE, "eV", "rms energy spread")

/* Returns the number of points below H0. */
static inline int fill_to_level(const sized *family, const well *w, double level, filling *fill)
{
    int filled = 0;
    fill->level = level;
    fill->top = fmin(w->depth, family->extent * level);
    for (int i = w->left; i <= w->right; i++) {
        filled += w->height[i] < level;
        fill->line[i] = w->height[i] < fill->top
                            ? family->line(family, w->height[i] / level, fill->top / level)
                            : 0;
    }
    return filled;
}

static inline double width_at_half(const well *w, const double *line)
{
    const double half = line[w->bottom] / 2;
    int i = w->left + 1, k = w->right - 1;
    while (i < w->bottom && line[i] < half)
        i++;
    while (k > w->bottom && line[k] < half)
        k--;
    return w->step * (k - i + (line[i] - half) / (line[i] - line[i - 1]) +
                      (line[k] - half) / (line[k] - line[k + 1]));
}

static inline double energy_spread(const sized *family, const well *w, const filling *fill)
{
    const line_moments tilt = moments_over(w, fill->line, w->lead);
    double sum = 0;
    for (int i = w->left; i <= w->right; i++)
        if (fill->line[i] > 0)
            sum += fill->line[i] *
                   family->spread(family, w->height[i] / fill->level, fill->top / fill->level);
    return sqrt(fill->aspect * fill->aspect * fill->level * sum / tilt.total + tilt.variance);
}

static inline double size_of(const sized *family, const well *w, const filling *fill)
{
    double first = 0, last = 0;
    switch (family->measure) {
    case SIGMA_DT:
        return w->step * sqrt(moments_over(w, fill->line, NULL).variance);
    case FWHM:
        return width_at_half(w, fill->line);
    case EMITTANCE:
        return fill->aspect * area_within(w, fill->level);
    case SIGMA_DE:
        return energy_spread(family, w, fill);
    default:
        find_edges(w, fill->level, &first, &last);
        return w->step * (last - first);
    }
}

typedef struct {
    double level, excess; /* eV^2; the size over the one wanted, less 1 */
    bool resolved;
} attempt;

static inline attempt try_level(const sized *family, const well *w, double level, filling *fill)
{
    enum { FEWEST_POINTS = 8 };
    const bool resolved = fill_to_level(family, w, level, fill) >= FEWEST_POINTS;
    fill->figure = size_of(family, w, fill);
    return (attempt){level, fill->figure / family->wanted - 1, resolved};
}

/* From above, since in a double well the length first falls as the level rises. A family with tails
 * is cut, so it grows on with H0 until it fills the bucket evenly. */
static inline verdict bracket(const sized *family, const well *w, filling *fill, attempt *low,
                              attempt *high)
{
    const double most = w->depth * (family->extent > 1 && family->measure != EMITTANCE ? 1e3 : 1);
    double ratio = fill->level > 0 ? 1.02 : 1.5, smallest = INFINITY;
    *high =
        try_level(family, w, fill->level > 0 ? fmin(most, ratio * fill->level) : w->depth, fill);
    while (high->excess < 0 && high->level < most) {
        *low = *high;
        ratio = fmin(16, ratio * ratio * ratio);
        *high = try_level(family, w, fmin(most, ratio * high->level), fill);
        if (high->excess >= 0)
            return FITS;
    }
    if (high->excess < 0)
        return TOO_LARGE;
    while (high->resolved && high->level > 1e-14 * w->depth) {
        smallest = fmin(smallest, fill->figure);
        ratio = fmin(1.5, ratio * ratio);
        *low = try_level(family, w, high->level / ratio, fill);
        if (low->excess < 0 && low->resolved)
            return FITS;
        *high = *low;
    }
    fill->figure = isfinite(smallest) ? smallest : fill->figure;
    return TOO_SMALL;
}

/* By the Illinois variant of false position. */
static inline verdict close_in(const sized *family, const well *w, filling *fill, attempt a,
                               attempt b)
{
    for (int step = 0; step < 100; step++) {
        const attempt next = try_level(
            family, w, (a.level * b.excess - b.level * a.excess) / (b.excess - a.excess), fill);
        if (fabs(next.excess) < (family->beam.lenient ? 1e-5 : 1e-9))
            return FITS;
        if (next.excess * b.excess < 0)
            a = b;
        else
            a.excess /= 2;
        b = next;
    }
    return fabs(b.excess) < 1e-3 ? FITS : TOO_SMALL;
}

static inline void fill_to_size(const matched *beam, const well *w, filling *fill)
{
    const sized *family = (const sized *)beam;
    attempt low = {0}, high = {0};
    fill->outcome = bracket(family, w, fill, &low, &high);
    if (fill->outcome == FITS)
        fill->outcome = close_in(family, w, fill, low, high);
    fill->cramped = family->extent * fill->level >= w->depth;
    const double top = fill->top / fill->level;
    for (int k = 0; k <= LEVELS; k++)
        fill->density[k] = family->density(family, top * k * k / (LEVELS * LEVELS));
}

static inline bool judge_size(matched *beam, kd_setup *setup, const filling *fill,
                              const char *where)
{
    const sized *family = (const sized *)beam;
    const char *key = measure_keys[family->measure], *unit = measure_units[family->measure];
    const char *way_out = beam->lenient ? ". For a bunch that is meant to be unmatched, give "
                                          "\"sigma_dE\" or \"matching\": \"linear\""
                                        : "";
    if (fill->outcome == TOO_LARGE)
        return setup->fail(setup, key,
                           "%g %s does not fit %s, which holds at most %.4g %s; ask for less, or "
                           "raise the RF voltage%s",
                           family->wanted, unit, where, fill->figure, unit, way_out);
    return fill->outcome == FITS ||
           setup->fail(setup, key,
                       "no bunch in %s has %g %s, since its well is flat or split; the nearest has "
                       "%.4g %s. Give %s, or choose one of its wells by "
                       "\"center_dt\"%s",
                       where, family->wanted, unit, fill->figure, unit,
                       beam->lenient ? "that length" : "an \"emittance\"", way_out);
}

/* Matches the beam of a plugin that offers the first `measures` sizes, whose keys are `keys`. */
static inline bool match_to_size(sized *family, kd_setup *setup, int measures, const char *keys)
{
    const double sizes[MEASURES] = {family->sigma_dt, family->fwhm, family->emittance,
                                    family->sigma_dE, family->full_length};
    int given = 0;
    for (int measure = 0; measure < measures; measure++)
        if (!isnan(sizes[measure])) {
            family->measure = measure;
            family->wanted = sizes[measure];
            given++;
        }
    if (given != 1)
        return setup->fail(setup, NULL, "give exactly one of %s; the bucket sets the others", keys);
    family->beam.fill = fill_to_size;
    family->beam.judge = judge_size;
    return match_beam(&family->beam, setup);
}
