/* Matches each bunch to its own bucket and to the voltage that the whole beam induces. A plugin
 * says how to fill a well; this finds the well, iterates, and makes the kernel's tables. */
#pragma once

#include "ellipse.h"
#include "hold.h"
#include "injections.h"
#include "outline.h"

#include <kickdrift/ext/memory.h>
#include <stdio.h>
#include <string.h>

typedef enum { FITS, TOO_LARGE, TOO_SMALL } verdict;
enum { STEADY, EMPTY };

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
    double inside;        /* s, near the bottom */
    double place, period; /* s, of the bunch and the turn that it was matched for */
    placement laid;
    double free_peak, peak; /* 1/s, of the line density without and with the induced voltage */
    double *height, *lead;
} shape;

typedef struct matched matched;
struct matched {
    double center_dt;
    int64_t seed;
    int memory;

    void (*fill)(const matched *beam, const well *w, filling *fill);
    /* Fails or warns about a bunch's final filling. `where` names its bucket and turn. */
    bool (*judge)(matched *beam, kd_setup *setup, const filling *fill, const char *where);

    /* It makes do with a rougher match, and where there is no steady bunch with a simpler one. */
    bool lenient;

    well well;
    ring_model ring;
    known_buckets *known;
    int64_t *like;      /* for each bunch, the first that meets the same RF */
    double *keeping_up; /* eV for each bunch, to follow its bucket as the period changes */
    struct {
        double depth, share;
    } tracked;      /* the last well of this turn whose edge was found by tracking */
    shape **shapes; /* of each bunch; those in like buckets share one */
    kd_line *lines;
};

#define MEMORY_PARAMETER(its_default)                                                              \
    {                                                                                              \
        KD_PARAMETER(matched, memory, KD_CHOICE),                                                  \
            .words = KD_WORDS("steady", "empty"), .fallback = (its_default),                       \
            .help =                                                                                \
                "whether cavities and wakes start charged, as if the beam had always gone round"   \
    }

/* For a plugin whose struct opens with `matched beam`. */
#define MATCHED_PARAMETERS                                                                         \
    {KD_PARAMETER(matched, center_dt, KD_NUMBER), .unit = "s", .absent = "the first bucket",       \
     .help = "a dt in the well that the first bunch is to fill"},                                  \
        MEMORY_PARAMETER("\"steady\""),                                                            \
    {                                                                                              \
        KD_PARAMETER(matched, seed, KD_INTEGER), .range = KD_BETWEEN(0, UINT32_MAX),               \
                                                 .fallback = "1", .help = "of the random numbers"  \
    }

/* The well spreads kicks and slip evenly over the turn, and `lead` corrects that to first order in
 * the tune. The one-turn matrix gives the rest for the bunch's core. */
static inline void correct_for_lumps(shape *bunch, kd_setup *setup, const well *w)
{
    const line_moments line = moments_over(w, bunch->fill.line, NULL);
    const double center = time_at(w, line.mean);
    const ellipse core = find_ellipse(setup, center, w->step * sqrt(line.variance + 1),
                                      bunch->laid.advance, rough_slope);
    const bool matters = core.stable && -core.slope * core.slip > 1e-8;
    bunch->fill.aspect = matters ? core.spread / sqrt(-core.slope / core.slip) : 1;
    bunch->laid.shift = matters ? core.center_dt - (center - core.gain / core.slope) : 0;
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
        w->depth = fmin(w->depth * bunch->laid.share, bunch->laid.ceiling);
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

/* Fills as much of the well round `found` as holds. With `alone` that ends at the nearest maxima.
 */
static inline bool fill_bucket(matched *beam, kd_setup *setup, shape *bunch, const kd_bucket *found,
                               bool alone, int64_t particles)
{
    const stretch_of_time around = {found->center - found->rf_period,
                                    found->center + found->rf_period};
    well *w = &beam->well;
    if (!sample_well(w, setup, around, found->center, alone))
        return false;
    bunch->grid = bunch->bucket = surround_bucket(w);
    bunch->inside = found->center;
    bunch->fill.aspect = 1;
    bunch->fill.level = 0;
    bunch->laid = (placement){.advance = found->advance};
    if (!sample_well(w, setup, bunch->bucket, found->center, false))
        return false;
    double lumps = 0;
    if (w->depth > 0) {
        lumps = lumpiness(&beam->ring, setup, w);
        fit_to_slip(&beam->ring, setup, w, &bunch->laid);
        bunch->laid.share *= fmax(0, 1 - roughness(w) - fmin(lumps, most_smooth) / 8);
    }
    /* The first time finds the aspect. */
    if (!refill(beam, setup, bunch, particles))
        return false;
    if (lumps > most_smooth) {
        if (!sample_well(w, setup, bunch->bucket, found->center, false))
            return false;
        if (fabs(beam->tracked.depth - w->depth) > 0.02 * w->depth) {
            beam->tracked.depth = w->depth;
            beam->tracked.share =
                share_by_tracking(&beam->ring, setup, w, &bunch->laid, bunch->fill.aspect);
        }
        bunch->laid.share = fmin(bunch->laid.share, beam->tracked.share);
        if (!refill(beam, setup, bunch, particles))
            return false;
    }
    return refill(beam, setup, bunch, particles);
}

/* Without the induced voltage. A bunch with a `center_dt` keeps to that well if it fits. */
static inline shape *match_to_rf(matched *beam, kd_setup *setup, const kd_bunch *own, double near)
{
    kd_bucket found;
    shape *bunch = find_stable_bucket(setup, near, &found) ? new_shape(beam, setup) : NULL;
    if (!bunch)
        return NULL;
    const bool alone = !isnan(beam->center_dt);
    bunch->place = own->place;
    bunch->period = setup->reference->period;
    list_stations(&beam->ring, setup, &beam->well, &found);
    if (!fill_bucket(beam, setup, bunch, &found, alone, own->particles))
        return NULL;
    const verdict outcome = bunch->fill.outcome;
    if ((alone ? outcome == TOO_LARGE : outcome == TOO_SMALL && beam->lenient) &&
        !fill_bucket(beam, setup, bunch, &found, !alone, own->particles))
        return NULL;
    /* Too large for one well and too small for both: the second says more. */
    if (!alone && outcome == TOO_SMALL && bunch->fill.outcome == TOO_LARGE &&
        !fill_bucket(beam, setup, bunch, &found, false, own->particles))
        return NULL;
    bunch->free_peak = bunch->peak;
    return bunch;
}

/* The same bunch in a like bucket, to go its own way from there. */
static inline shape *copy_shape(const matched *beam, kd_setup *setup, int64_t original,
                                const kd_bunch *own)
{
    const shape *model = beam->shapes[original];
    shape *bunch = new_shape(beam, setup);
    if (!bunch)
        return NULL;
    const shape tables = *bunch;
    const double later = own->place - model->place;
    const double stronger = (double)own->particles / (double)setup->bunches[original].particles;
    *bunch = *model;
    bunch->fill.line = tables.fill.line;
    bunch->height = tables.height;
    bunch->lead = tables.lead;
    for (int i = 0; i <= beam->well.cells; i++) {
        bunch->fill.line[i] = stronger * model->fill.line[i];
        bunch->height[i] = model->height[i];
        bunch->lead[i] = model->lead[i];
    }
    bunch->bucket = (stretch_of_time){model->bucket.from + later, model->bucket.to + later};
    bunch->grid = (stretch_of_time){model->grid.from + later, model->grid.to + later};
    bunch->inside += later;
    bunch->place = own->place;
    return bunch;
}

/* Bunches that are in already count with the shape that they came with. */
static inline int64_t list_lines(const matched *beam, const kd_setup *setup)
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
        const double carried = setup->bunches[i].place - bunch->place +
                               bunch->inside * (setup->reference->period / bunch->period - 1);
        beam->lines[count++] = (kd_line){bunch->grid.from + first * step + carried, step,
                                         last - first + 1, bunch->fill.line + first};
    }
    return count;
}

static inline bool refill_turn(matched *beam, kd_setup *setup)
{
    for (int64_t i = 0; i < setup->bunch_count; i++)
        if (setup->bunches[i].turn == setup->reference->turn &&
            !refill(beam, setup, beam->shapes[i], setup->bunches[i].particles))
            return false;
    return true;
}

/* Under-relaxed, and more so whenever the distance grows. The sharp edge of a bunch may keep it
 * from falling far below what one cell holds, which is well within a beam's sampling noise. Returns
 * the last distance, or NaN after an error. */
static inline double match_to_wake(matched *beam, kd_setup *setup)
{
    enum { MOST_STEPS = 3000, PATIENCE = 100 };
    const double goal = beam->lenient ? 5e-4 : 1e-6, weak = 0.02;
    double share = 1, distance = INFINITY, best = INFINITY;
    for (int step = 0, gained = 0; step < MOST_STEPS && step < gained + PATIENCE; step++) {
        const double before = distance;
        distance = setup->induce(setup, beam->lines, list_lines(beam, setup), share);
        if (distance < goal && step > 0)
            break;
        /* A voltage that hardly changes the beam needs no relaxing. */
        if (step < 2)
            share = step > 0 && distance < weak ? 1 : 0.5;
        else
            share =
                distance > before ? fmax(0.01, 0.7 * share) : fmax(share, fmin(0.8, 1.05 * share));
        if (distance < 0.9 * best) {
            best = distance;
            gained = step;
        }
        if (!refill_turn(beam, setup))
            return NAN;
    }
    return distance;
}

/* Past the last steady bunch, the iteration ends on a spike that only the bins hold open. */
static inline bool collapses(const shape *bunch)
{
    return bunch->peak > 3 * bunch->free_peak && bunch->free_peak > 0;
}

static inline bool judge_bunch(matched *beam, kd_setup *setup, int64_t index)
{
    const shape *bunch = beam->shapes[index];
    char where[80];
    (void)snprintf(where, sizeof where, "bucket %lld in turn %lld",
                   (long long)setup->bunches[index].bucket, (long long)setup->bunches[index].turn);
    if (collapses(bunch))
        return setup->fail(setup, NULL,
                           "the bunch in %s collapses under its own induced voltage; lower the "
                           "intensity, or make the bunch larger",
                           where);
    if (bunch->laid.share == 0)
        return setup->fail(setup, NULL,
                           "no stable bucket: no particle stays in %s; lower the voltage, or split "
                           "the ring into more RF stations",
                           where);
    return beam->judge(beam, setup, &bunch->fill, where);
}

/* Visits a turn in which bunches come, and finds which of them meet the same RF. */
static inline bool visit_bunches(matched *beam, kd_setup *setup, int64_t turn, double first_center)
{
    if (!beam->like) {
        beam->known = setup->allocate(setup, 1, sizeof *beam->known);
        beam->like = setup->allocate(setup, setup->bunch_count, sizeof *beam->like);
        beam->keeping_up = setup->allocate(setup, setup->bunch_count, sizeof(double));
        beam->ring.slip = setup->extension(setup, KD_EXT_SLIP);
    }
    return beam->known && beam->like && beam->keeping_up && setup->visit_turn(setup, turn) &&
           find_like_buckets(setup, first_center, beam->known, beam->like);
}

/* On a ramp a bucket moves with the period, the faster the later it is in the turn. */
static inline void keep_up_with_buckets(const matched *beam, kd_setup *setup, double first_center)
{
    const double stretch = beam->ring.slip->stretch(setup);
    const double slip = stretch != 0 ? beam->ring.slip->delay(setup, 1) : 0;
    for (int64_t i = 0; slip != 0 && i < setup->bunch_count; i++)
        if (setup->bunches[i].turn == setup->reference->turn)
            beam->keeping_up[i] = stretch * (first_center + setup->bunches[i].place) / slip;
}

static inline bool match_turn_to_rf(matched *beam, kd_setup *setup, int64_t turn,
                                    double first_center, bool apart)
{
    if (!visit_bunches(beam, setup, turn, first_center))
        return false;
    keep_up_with_buckets(beam, setup, first_center);
    beam->tracked.depth = 0;
    for (int64_t i = 0; i < setup->bunch_count; i++) {
        const kd_bunch *own = &setup->bunches[i];
        if (own->turn != turn)
            continue;
        if (beam->like[i] == i)
            beam->shapes[i] = match_to_rf(beam, setup, own, first_center + own->place);
        else
            beam->shapes[i] =
                apart ? copy_shape(beam, setup, beam->like[i], own) : beam->shapes[beam->like[i]];
        if (!beam->shapes[i])
            return false;
    }
    return true;
}

static inline bool judge_turn(matched *beam, kd_setup *setup)
{
    for (int64_t i = 0; i < setup->bunch_count; i++)
        if (setup->bunches[i].turn == setup->reference->turn && !judge_bunch(beam, setup, i))
            return false;
    return true;
}

static inline bool all_fit(const matched *beam, const kd_setup *setup)
{
    for (int64_t i = 0; i < setup->bunch_count; i++)
        if (setup->bunches[i].turn == setup->reference->turn &&
            (collapses(beam->shapes[i]) || beam->shapes[i]->fill.outcome != FITS))
            return false;
    return true;
}

static inline int64_t refill_lines(void *context, kd_setup *setup, const kd_line **lines)
{
    matched *beam = context;
    *lines = beam->lines;
    return refill_turn(beam, setup) ? list_lines(beam, setup) : -1;
}

/* To the voltage of all earlier turns too, with which the elements then start. */
static inline bool match_to_memory(matched *beam, kd_setup *setup,
                                   const kd_ext_steady_state *steady)
{
    const double reached = steady->solve(setup, refill_lines, beam);
    if (reached < 1)
        return setup->fail(setup, NULL,
                           "no steady state was found in the voltage that it induces over many "
                           "turns, beyond %.0f%% of its intensity; "
                           "lower the intensity, change the cavities' voltage or detuning, or give "
                           "\"memory\": \"empty\" to inject it into empty cavities",
                           floor(100 * reached));
    return judge_turn(beam, setup) && steady->keep(setup, beam->lines, list_lines(beam, setup));
}

static inline bool match_turn(matched *beam, kd_setup *setup, int64_t turn, double first_center)
{
    const bool induces = setup->induces(setup);
    if (!match_turn_to_rf(beam, setup, turn, first_center, induces))
        return false;
    const kd_ext_steady_state *steady = setup->extension(setup, KD_EXT_STEADY_STATE);
    if (turn == 0 && beam->memory == STEADY && steady->begin(setup))
        return match_to_memory(beam, setup, steady);
    const double distance = induces ? match_to_wake(beam, setup) : 0;
    const bool settled = distance < (beam->lenient ? 3e-3 : 1e-3);
    if (beam->lenient && induces && !(settled && all_fit(beam, setup))) {
        if (!match_turn_to_rf(beam, setup, turn, first_center, false) || !judge_turn(beam, setup))
            return false;
        setup->warn(setup, NULL,
                    "no bunch of this length is steady in its induced voltage, so the beam of turn "
                    "%lld is matched to the RF alone; lower the intensity, change \"sigma_dt\", "
                    "or give \"sigma_dE\" for a beam that is meant to be unmatched",
                    (long long)turn);
        return true;
    }
    if (!settled)
        return setup->fail(setup, NULL,
                           "matching to the induced voltage does not converge in turn %lld (%.2g%% "
                           "of the beam still moves), so there may be no steady bunch; lower the "
                           "intensity, make the bunch larger, or give the profile fewer bins",
                           (long long)turn, 50 * distance);
    return judge_turn(beam, setup);
}

/* Gives each bunch its shape. */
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
        !(beam->ring.stations =
              setup->allocate(setup, setup->element_count + 1, sizeof(station))) ||
        !(beam->shapes = (shape **)setup->allocate(setup, setup->bunch_count, sizeof(shape *))) ||
        !(beam->lines = setup->allocate(setup, setup->bunch_count, sizeof(kd_line))))
        return false;
    w->lead = w->gain + points;
    w->height = w->lead + points;
    for (int64_t turn = -1; (turn = next_injection(setup, turn)) >= 0;)
        if (!match_turn(beam, setup, turn, first.center))
            return false;
    return true;
}

/* Fills the kernel's `points` for a bunch that is `dt` and `dE` from the first bucket's. */
static inline bunch_outline outline_of(const matched *beam, int64_t index, double dt, double dE,
                                       bunch_point *points)
{
    const shape *bunch = beam->shapes[index];
    const filling *fill = &bunch->fill;
    const int cells = beam->well.cells;
    double sum = 0;
    for (int i = 0; i <= cells; i++) {
        sum += i > 0 ? fill->line[i - 1] + fill->line[i] : 0;
        points[i] =
            (bunch_point){sum, bunch->height[i], bunch->lead[i] + bunch->laid.center_dE + dE};
    }
    for (int i = 0; i <= cells; i++)
        points[i].before /= sum;
    return (bunch_outline){.from = bunch->grid.from + bunch->laid.shift + (dt - bunch->place),
                           .step = (bunch->grid.to - bunch->grid.from) / cells,
                           .reach = fill->aspect * sqrt(fill->top),
                           .bend = bunch->laid.bend * sqrt(fill->top),
                           .coldness = fill->top / fill->level,
                           .cells = cells};
}
