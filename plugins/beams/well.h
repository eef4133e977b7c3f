/* The potential well of one bucket on a grid, for distributions. With the slip s (s/eV) of a turn,
 * U = -(2/s) times the integral of the gain, and particles keep H = dE^2 + U. */
#pragma once

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double from, to; /* s */
} stretch_of_time;

typedef struct {
    int cells;               /* there is one point more */
    double slip;             /* s/eV */
    double from, step;       /* s */
    double *gain;            /* eV */
    double *lead;            /* eV, as kd_setup.sample_gain */
    double *height;          /* eV^2: U above the bottom */
    int left, bottom, right; /* the highest point on each side, and the lowest between them */
    double depth;            /* eV^2, of the lower of the two */
} well;

static inline double time_at(const well *w, double index)
{
    return w->from + index * w->step;
}

static inline int nearest_point(const well *w, double dt)
{
    return (int)fmin(w->cells - 1, fmax(1, round((dt - w->from) / w->step)));
}

/* Linear between the points, and held beyond them. */
static inline double on_grid(const well *w, const double *values, double dt)
{
    const double exact = (dt - w->from) / w->step;
    const double index = exact < 0 ? 0 : exact > w->cells ? w->cells : exact;
    const int cell = index < w->cells ? (int)index : w->cells - 1;
    return values[cell] + (index - cell) * (values[cell + 1] - values[cell]);
}

/* The highest point on one side, or else the nearest maximum. */
static inline int find_peak(const well *w, int start, int direction, bool nearest)
{
    int peak = start;
    for (int i = start + direction; i >= 0 && i <= w->cells; i += direction) {
        if (w->height[i] > w->height[peak])
            peak = i;
        else if (nearest && peak != start && w->height[i] < w->height[peak])
            break;
    }
    return peak;
}

/* `inside` is a dt near the bottom. With `alone` the well ends at the nearest maxima. */
static inline bool sample_well(well *w, kd_setup *setup, stretch_of_time span, double inside,
                               bool alone)
{
    w->from = span.from;
    w->step = (span.to - span.from) / w->cells;
    if (!setup->sample_gain(setup, w->from, w->step, w->cells + 1, w->gain, w->lead))
        return false;
    const double factor = -w->step / w->slip;
    w->height[0] = 0;
    for (int i = 0; i < w->cells; i++)
        w->height[i + 1] = w->height[i] + factor * (w->gain[i] + w->gain[i + 1]);

    int start = nearest_point(w, inside);
    const int downhill = w->height[start + 1] < w->height[start] ? 1 : -1;
    while (start > 0 && start < w->cells && w->height[start + downhill] < w->height[start])
        start += downhill;
    w->left = find_peak(w, start, -1, alone);
    w->right = find_peak(w, start, 1, alone);
    w->bottom = start;
    for (int i = w->left; i <= w->right; i++)
        w->bottom = w->height[i] < w->height[w->bottom] ? i : w->bottom;
    const double lowest = w->height[w->bottom];
    for (int i = 0; i <= w->cells; i++)
        w->height[i] -= lowest;
    w->depth = fmin(w->height[w->left], w->height[w->right]);
    return true;
}

/* The outermost fractional indices at which the well crosses `level`. */
static inline void find_edges(const well *w, double level, double *first, double *last)
{
    int i = w->left, k = w->right;
    while (i < w->bottom && w->height[i + 1] >= level)
        i++;
    while (k > w->bottom && w->height[k - 1] >= level)
        k--;
    *first = i < w->bottom ? i + (w->height[i] - level) / (w->height[i] - w->height[i + 1]) : i;
    *last = k > w->bottom ? k - (w->height[k] - level) / (w->height[k] - w->height[k - 1]) : k;
}

/* eV s, inside the orbit H = level. */
static inline double area_within(const well *w, double level)
{
    double sum = 0;
    for (int i = w->left; i <= w->right; i++)
        sum += w->height[i] < level ? sqrt(level - w->height[i]) : 0;
    return 2 * w->step * sum;
}

/* The bucket, with room for an induced voltage to move its ends but not to reach another well. */
static inline stretch_of_time surround_bucket(const well *w)
{
    double first = 0, last = 0;
    find_edges(w, w->depth, &first, &last);
    const double margin = (last - first) / 4 + 1;
    int i = (int)first, k = (int)ceil(last);
    while (i > 0 && i > first - margin && w->height[i - 1] <= w->height[w->left])
        i--;
    while (k < w->cells && k < last + margin && w->height[k + 1] <= w->height[w->right])
        k++;
    return (stretch_of_time){time_at(w, i), time_at(w, k)};
}

typedef struct {
    double total, mean, variance;
} line_moments;

/* Of `values`, or if that is NULL of the index. */
static inline line_moments moments_over(const well *w, const double *density, const double *values)
{
    double total = 0, sum = 0, squares = 0;
    const double origin = values ? values[w->bottom] : w->bottom;
    for (int i = w->left; i <= w->right; i++) {
        const double x = (values ? values[i] : i) - origin;
        total += density[i];
        sum += density[i] * x;
        squares += density[i] * x * x;
    }
    const double mean = total > 0 ? sum / total : 0;
    return (line_moments){total, origin + mean,
                          total > 0 ? fmax(0, squares / total - mean * mean) : 0};
}
