/* Matches each bunch to its own bucket and to the voltage that the whole beam induces. A plugin
 * says how to fill a well; this finds the well, iterates, and makes the kernel's tables. */
#pragma once

#include "matched_kernel.h"

#include "ellipse.h"
#include "injections.h"
#include "well.h"

#include <stdio.h>
#include <string.h>

typedef enum { FITS, TOO_LARGE, TOO_SMALL } verdict;

/* How a bunch fills a well. */
typedef struct {
    double aspect; /* given: dE over p, which is not 1 where kicks and drifts are far apart */
    double level;  /* eV^2; the plugin's own, kept as a guess for the next time */
    double top;    /* eV^2, the highest H that is filled */
    double *line;  /* the line density at the well's points, in any unit; 0 when given */
    double density[LEVELS + 1]; /* F at H = top (k/LEVELS)^2, in any unit */
    bool cramped;               /* it would reach further in a deeper well */
    verdict outcome;
    double figure; /* the plugin's own, for its messages */
} filling;

typedef struct {
    filling fill;
    stretch_of_time bucket, grid;
    double inside;           /* s, near the bottom */
    double place, period;    /* s, of the bunch and the turn that it was matched for */
    double advance;          /* s a turn */
    double shift, center_dE; /* s, eV: of the closed orbit at the start of the lattice */
    double free_peak, peak;  /* 1/s, of the line density without and with the induced voltage */
    double *height, *lead;
} shape;

typedef struct matched matched;
struct matched {
    double center_dt;
    int64_t seed;

    void (*fill)(const matched *beam, const well *w, filling *fill);
    /* Fails or warns about a bunch's final filling. `where` names its bucket and turn. */
    bool (*judge)(matched *beam, kd_setup *setup, const filling *fill, const char *where);

    well well;
    shape **shapes; /* of each bunch; those in like buckets share one */
    kd_line *lines;
};

/* For a plugin whose struct opens with `matched beam`. */
#define MATCHED_PARAMETERS                                                                         \
    {KD_PARAMETER(matched, center_dt, KD_NUMBER), .unit = "s", .absent = "the first bucket",       \
     .help = "a dt in the well that the first bunch is to fill"},                                  \
    {                                                                                              \
        KD_PARAMETER(matched, seed, KD_INTEGER), .range = KD_BETWEEN(0, UINT32_MAX),               \
                                                 .fallback = "1", .help = "of the random numbers"  \
    }

/* Gauss and Hermite's rule of three points. */
static inline double rough_slope(kd_setup *setup, int64_t element, double center, double sigma)
{
    const double reach = sqrt(3) * sigma;
    return (setup->effect(setup, element, center + reach).energy_gain -
            setup->effect(setup, element, center - reach).energy_gain) /
           (2 * reach);
}

/* The well spreads kicks and slip evenly over the turn, and `lead` corrects that to first order in
 * the tune. The one-turn matrix gives the rest for the bunch's core. */
static inline void correct_for_lumps(shape *bunch, kd_setup *setup, const well *w)
{
    const line_moments line = moments_over(w, bunch->fill.line, NULL);
    const double center = time_at(w, line.mean);
    const ellipse core =
        find_ellipse(setup, center, w->step * sqrt(line.variance + 1), bunch->advance, rough_slope);
    const bool matters = core.stable && -core.slope * core.slip > 1e-8;
    bunch->fill.aspect = matters ? core.spread / sqrt(-core.slope / core.slip) : 1;
    bunch->shift = matters ? core.center_dt - (center - core.gain / core.slope) : 0;
    bunch->center_dE = bunch->advance / w->slip;
}

/* Moves the grid if the bunch presses on its ends or fills little of it. */
static inline bool move_grid(shape *bunch, const well *w, bool *widened)
{
    const stretch_of_time old = bunch->grid;
    double first = 0, last = w->cells;
    if (!bunch->fill.cramped)
        find_edges(w, bunch->fill.top, &first, &last);
    if (!bunch->fill.cramped && (*widened || last - first > 0.4 * w->cells))
        return false;
    const double margin = (last - first) / 4 + 2;
    *widened = bunch->fill.cramped;
    bunch->grid = (stretch_of_time){fmax(bunch->bucket.from, time_at(w, first - margin)),
                                    fmin(bunch->bucket.to, time_at(w, last + margin))};
    return bunch->grid.from != old.from || bunch->grid.to != old.to;
}

/* Fills the well as it is now, and leaves a line density of `particles`. */
static inline bool refill(matched *beam, kd_setup *setup, shape *bunch, int64_t particles)
{
    enum { MOST_GRIDS = 64 };
    well *w = &beam->well;
    filling *fill = &bunch->fill;
    const size_t bytes = (size_t)(w->cells + 1) * sizeof(double);
    bool widened = false;
    int grids = 0;
    do {
        if (!sample_well(w, setup, bunch->grid, bunch->inside, false))
            return false;
        memset(fill->line, 0, bytes);
        fill->top = 0;
        fill->cramped = true;
        fill->outcome = TOO_LARGE;
        fill->figure = 0;
        if (w->depth > 0) {
            bunch->inside = time_at(w, w->bottom);
            beam->fill(beam, w, fill);
        }
    } while (++grids < MOST_GRIDS && move_grid(bunch, w, &widened));

    const double total = moments_over(w, fill->line, NULL).total * w->step;
    if (!(total > 0))
        fill->outcome = fill->cramped ? TOO_LARGE : TOO_SMALL;
    bunch->peak = 0;
    for (int i = 0; total > 0 && i <= w->cells; i++) {
        bunch->peak = fmax(bunch->peak, fill->line[i] / total);
        fill->line[i] *= (double)particles / total;
        bunch->height[i] = w->height[i] / fill->top;
    }
    memcpy(bunch->lead, w->lead, bytes);
    correct_for_lumps(bunch, setup, w);
    return true;
}

static inline shape *new_shape(const matched *beam, kd_setup *setup)
{
    const int64_t points = beam->well.cells + 1;
    shape *bunch = setup->allocate(setup, 1, sizeof *bunch);
    double *tables = setup->allocate(setup, 3 * points, sizeof(double));
    if (!bunch || !tables)
        return NULL;
    bunch->fill.line = tables;
    bunch->height = tables + points;
    bunch->lead = tables + 2 * points;
    return bunch;
}

static inline bool find_stable_bucket(kd_setup *setup, double near, kd_bucket *bucket)
{
    return (setup->find_bucket(setup, near, 0, bucket) && bucket->holds_ramp) ||
           setup->fail(setup, NULL,
                       "no stable bucket to match it to in turn %lld; check the momentum (in "
                       "eV/c), and that the RF voltage covers the ramp and any radiation",
                       (long long)setup->reference->turn);
}

/* Without the induced voltage. A bunch with a `center_dt` keeps to that well if it fits. */
static inline shape *match_to_rf(matched *beam, kd_setup *setup, const kd_bunch *own, double near)
{
    kd_bucket found;
    shape *bunch = find_stable_bucket(setup, near, &found) ? new_shape(beam, setup) : NULL;
    if (!bunch)
        return NULL;
    const stretch_of_time around = {found.center - found.rf_period, found.center + found.rf_period};
    bunch->place = own->place;
    bunch->period = setup->reference->period;
    bunch->advance = found.advance;
    for (bool alone = !isnan(beam->center_dt);; alone = false) {
        if (!sample_well(&beam->well, setup, around, found.center, alone))
            return NULL;
        bunch->grid = bunch->bucket = surround_bucket(&beam->well);
        bunch->inside = found.center;
        bunch->fill.aspect = 1;
        /* The first time finds the aspect. */
        for (int pass = 0; pass < 2; pass++)
            if (!refill(beam, setup, bunch, own->particles))
                return NULL;
        if (!alone || bunch->fill.outcome != TOO_LARGE)
            break;
    }
    bunch->free_peak = bunch->peak;
    return bunch;
}

/* Whether the RF is the same over the bucket of `model` and over that at `place`. */
static inline bool is_alike(const well *w, kd_setup *setup, const shape *model, double place)
{
    const double step = (model->bucket.to - model->bucket.from) / w->cells;
    double *here = w->gain, *there = w->height, largest = 0, difference = 0;
    if (!setup->sample_gain(setup, model->bucket.from, step, w->cells + 1, there, NULL) ||
        !setup->sample_gain(setup, model->bucket.from + place - model->place, step, w->cells + 1,
                            here, NULL))
        return false;
    for (int i = 0; i <= w->cells; i++) {
        largest = fmax(largest, fabs(there[i]));
        difference = fmax(difference, fabs(here[i] - there[i]));
    }
    return difference <= 1e-7 * largest;
}

/* Bunches that are in already count with the shape that they came with. */
static inline double induce_by_beam(matched *beam, kd_setup *setup, double share)
{
    int64_t count = 0;
    for (int64_t i = 0; i < setup->bunch_count; i++) {
        const shape *bunch = beam->shapes[i];
        if (!bunch)
            continue;
        const double step = (bunch->grid.to - bunch->grid.from) / beam->well.cells;
        int first = 0, last = beam->well.cells;
        while (first + 1 < last && bunch->fill.line[first + 1] == 0)
            first++;
        while (last - 1 > first && bunch->fill.line[last - 1] == 0)
            last--;
        const double carried = bunch->inside * (setup->reference->period / bunch->period - 1);
        beam->lines[count++] = (kd_line){bunch->grid.from + first * step + carried, step,
                                         last - first + 1, bunch->fill.line + first};
    }
    return setup->induce(setup, beam->lines, count, share);
}

/* Under-relaxed, and more so whenever the distance grows. The sharp edge of a bunch may keep it
 * from falling far below what one cell holds, which is well within a beam's sampling noise. */
static inline bool match_to_wake(matched *beam, kd_setup *setup)
{
    enum { MOST_STEPS = 3000, PATIENCE = 100 };
    const double goal = 1e-6, enough = 1e-3;
    double share = 0.5, distance = INFINITY, best = INFINITY;
    for (int step = 0, gained = 0; step < MOST_STEPS && step < gained + PATIENCE; step++) {
        const double before = distance;
        if ((distance = induce_by_beam(beam, setup, share)) < goal)
            return true;
        share = distance > before ? fmax(0.01, 0.7 * share) : fmin(0.8, 1.05 * share);
        if (distance < 0.9 * best) {
            best = distance;
            gained = step;
        }
        for (int64_t i = 0; i < setup->bunch_count; i++)
            if (setup->bunches[i].turn == setup->reference->turn &&
                !refill(beam, setup, beam->shapes[i], setup->bunches[i].particles))
                return false;
    }
    return distance < enough ||
           setup->fail(setup, NULL,
                       "matching to the induced voltage does not converge in turn %lld (%.2g%% of "
                       "the beam still moves), so there may be no steady bunch; lower the "
                       "intensity, make the bunch larger, or give the profile fewer bins",
                       (long long)setup->reference->turn, 50 * distance);
}

static inline bool judge_bunch(matched *beam, kd_setup *setup, int64_t index)
{
    const shape *bunch = beam->shapes[index];
    char where[80];
    (void)snprintf(where, sizeof where, "bucket %lld in turn %lld",
                   (long long)setup->bunches[index].bucket, (long long)setup->bunches[index].turn);
    /* Past the last steady bunch, the iteration ends on a spike that only the bins hold open. */
    if (bunch->peak > 3 * bunch->free_peak && bunch->free_peak > 0)
        return setup->fail(setup, NULL,
                           "the bunch in %s collapses under its own induced voltage; lower the "
                           "intensity, or make the bunch larger",
                           where);
    return beam->judge(beam, setup, &bunch->fill, where);
}

static inline bool match_turn(matched *beam, kd_setup *setup, double first_center)
{
    const int64_t turn = setup->reference->turn;
    const bool induces = setup->induces(setup);
    shape *previous = NULL;
    beam->well.slip = 0;
    for (int64_t element = 0; element < setup->element_count; element++)
        beam->well.slip += setup->effect(setup, element, 0).slip;
    for (int64_t i = 0; i < setup->bunch_count; i++) {
        const kd_bunch *own = &setup->bunches[i];
        if (own->turn != turn)
            continue;
        if (induces || !previous || !is_alike(&beam->well, setup, previous, own->place))
            previous = match_to_rf(beam, setup, own, first_center + own->place);
        if (!(beam->shapes[i] = previous))
            return false;
    }
    if (induces && !match_to_wake(beam, setup))
        return false;
    for (int64_t i = 0; i < setup->bunch_count; i++)
        if (setup->bunches[i].turn == turn && !judge_bunch(beam, setup, i))
            return false;
    return true;
}

/* The rest of a plugin's `create`. */
static inline bool match_beam(matched *beam, kd_setup *setup)
{
    enum { FEWEST_CELLS = 256, MOST_CELLS = 1 << 16, MANY_BUNCHES = 100 };
    well *w = &beam->well;
    kd_bucket first;
    if (!find_stable_bucket(setup, beam->center_dt, &first))
        return false;
    w->cells = setup->bunch_count > MANY_BUNCHES ? FEWEST_CELLS : 4 * FEWEST_CELLS;
    while (w->cells < MOST_CELLS && w->cells < 48 * first.rf_period / first.detail)
        w->cells *= 2;
    const int64_t points = w->cells + 1;
    if (!(w->gain = setup->allocate(setup, 3 * points, sizeof(double))) ||
        !(beam->shapes = (shape **)setup->allocate(setup, setup->bunch_count, sizeof(shape *))) ||
        !(beam->lines = setup->allocate(setup, setup->bunch_count, sizeof(kd_line))))
        return false;
    w->lead = w->gain + points;
    w->height = w->lead + points;
    for (int64_t turn = -1; (turn = next_injection(setup, turn)) >= 0;)
        if (!setup->visit_turn(setup, turn) || !match_turn(beam, setup, first.center))
            return false;
    return setup->add_buffer(setup, "points", points) &&
           setup->add_buffer(setup, "levels", LEVELS + 1) && setup->add_map(setup, "draw");
}

static inline void draw_matched(const void *self, const kd_bunch *own, int64_t index,
                                void *constants)
{
    const matched *beam = self;
    const shape *bunch = beam->shapes[index];
    const filling *fill = &bunch->fill;
    kd_constants *c = constants;
    c->cells = beam->well.cells;
    c->from = bunch->grid.from + bunch->shift + (own->dt - bunch->place);
    c->step = (bunch->grid.to - bunch->grid.from) / c->cells;
    c->reach = fill->aspect * sqrt(fill->top);
    c->seed = (uint32_t)beam->seed;
    double sum = 0, most = 0;
    for (int i = 0; i <= c->cells; i++) {
        sum += i > 0 ? fill->line[i - 1] + fill->line[i] : 0;
        c->points[i] =
            (bunch_point){sum, bunch->height[i], bunch->lead[i] + bunch->center_dE + own->dE};
    }
    for (int i = 0; i <= c->cells; i++)
        c->points[i].before /= sum;
    for (int k = LEVELS; k >= 0; k--) {
        most = fmax(most, fill->density[k]);
        c->levels[k] = (bunch_level){fill->density[k], most};
    }
}
