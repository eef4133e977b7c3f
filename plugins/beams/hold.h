/* How much of a smooth well holds particles that are tracked. Kicks and drifts that are far apart
 * deform the bucket and fray its edge, and a slip that is not linear makes it lopsided. */
#pragma once

#include "well.h"

#include <kickdrift/ext/slip.h>

/* How H = p^2 + U is laid into phase space at the start of the lattice: a particle at dt + shift
 * has dE = center_dE + lead + aspect p (1 + bend p). */
typedef struct {
    double advance;          /* s a turn, of the bucket */
    double shift, center_dE; /* s, eV */
    double bend;             /* 1/eV */
    double share;            /* of the well's depth, that holds */
    double ceiling;          /* eV^2, the highest H for which `bend` will do */
} placement;

/* An element that changes dE, and the ring up to the next such. */
typedef struct {
    int64_t element; /* -1 for the start of the lattice */
    double slip;     /* as a share of the turn's */
} station;

typedef struct {
    const kd_ext_slip *slip;
    station *stations;
    int64_t count;
} ring_model;

static inline void list_stations(ring_model *ring, kd_setup *setup, well *w,
                                 const kd_bucket *bucket)
{
    ring->stations[0] = (station){-1, 0};
    ring->count = 1;
    w->slip = 0;
    for (int64_t element = 0; element < setup->element_count; element++) {
        const kd_effect effect = setup->effect(setup, element, bucket->center);
        bool kicks = effect.energy_gain != 0;
        for (int k = -7; !kicks && k <= 7; k += 2)
            kicks = setup->effect(setup, element, bucket->center + k * bucket->rf_period / 17)
                        .energy_gain != 0;
        if (kicks)
            ring->stations[ring->count++] = (station){element, 0};
        ring->stations[ring->count - 1].slip += effect.slip;
        w->slip += effect.slip;
    }
    for (int64_t k = 0; k < ring->count; k++)
        ring->stations[k].slip /= w->slip;
}

/* s a turn, against the bucket. */
static inline double speed_at(const ring_model *ring, kd_setup *setup, const placement *place,
                              double offset)
{
    return ring->slip->delay(setup, place->center_dE + offset) - place->advance;
}

/* With a slip of s p (1 + c p), the kinetic term is that of a linear one if dE = p (1 - c p/3). */
static inline void fit_to_slip(const ring_model *ring, kd_setup *setup, const well *w,
                               placement *place)
{
    place->center_dE = place->advance / w->slip;
    for (int step = 0; step < 3; step++)
        place->center_dE -= speed_at(ring, setup, place, 0) / w->slip;
    const double most = setup->reference->beta * setup->reference->momentum / 4;
    const double small = fmin(sqrt(w->depth), most) / 16;
    place->bend = -(speed_at(ring, setup, place, small) + speed_at(ring, setup, place, -small)) /
                  (6 * w->slip * small * small);
    /* The slip turns round at p = 0.19/bend. */
    const double largest = fmin(most, 0.18 / fabs(place->bend));
    const double p = fmin(sqrt(w->depth), largest);
    place->ceiling = largest * largest;
    place->share = 1;
    for (int side = -1; side <= 1; side += 2) {
        const double dE = side * p * (1 + place->bend * side * p);
        const double kinetic = /* by Simpson's rule */
            dE * (4 * speed_at(ring, setup, place, dE / 2) + speed_at(ring, setup, place, dE)) /
            (3 * w->slip);
        place->share = fmin(place->share, w->depth / kinetic);
    }
}

static inline double kick_of(const station *at, kd_setup *setup, double dt)
{
    return at->element < 0 ? 0 : setup->effect(setup, at->element, dt).energy_gain;
}

/* For one sine, the square of the synchrotron phase advance from kick to kick. It comes from how
 * far dE swings in a turn, beyond what it does at the bottom. */
static inline double lumpiness(const ring_model *ring, kd_setup *setup, const well *w)
{
    enum { LOOKS = 12 };
    const double bottom = time_at(w, w->bottom);
    double first = 0, last = 0, widest = 0;
    find_edges(w, w->depth, &first, &last);
    for (int look = 0; look < LOOKS; look++) {
        const double dt = time_at(w, first + (last - first) * (look + 0.5) / LOOKS);
        const double total = on_grid(w, w->gain, dt) - w->gain[w->bottom];
        double dE = 0, least = 0, most = 0;
        for (const station *at = ring->stations; at < ring->stations + ring->count; at++) {
            least = fmin(least, dE);
            most = fmax(most, dE);
            dE += kick_of(at, setup, dt) - kick_of(at, setup, bottom);
            least = fmin(least, dE);
            most = fmax(most, dE);
            dE -= total * at->slip;
        }
        widest = fmax(widest, most - least);
    }
    return 4 * widest * widest / w->depth;
}

/* Whether particles round the orbit H = level stay between the well's rims for that many turns. */
static inline bool stays(const ring_model *ring, kd_setup *setup, const well *w,
                         const placement *place, double aspect, double level, int turns)
{
    enum { PARTICLES = 24 };
    const double margin = (w->right - w->left) / 4.0;
    const double from = time_at(w, w->left - margin), to = time_at(w, w->right + margin);
    double first = 0, last = 0;
    find_edges(w, level, &first, &last);
    for (int i = 0; i < PARTICLES; i++) {
        double dt = time_at(w, first + (last - first) * (i + 0.5) / PARTICLES);
        const double p = (i % 2 ? 1 : -1) * sqrt(fmax(0, level - on_grid(w, w->height, dt)));
        double dE = on_grid(w, w->lead, dt) + aspect * p * (1 + place->bend * p);
        dt += place->shift;
        for (int turn = 0; turn < turns; turn++) {
            for (const station *at = ring->stations; at < ring->stations + ring->count; at++) {
                dE += kick_of(at, setup, dt);
                dt += at->slip != 0 ? at->slip * speed_at(ring, setup, place, dE) : 0;
            }
            if (!(dt > from && dt < to))
                return false;
        }
    }
    return true;
}

/* Up to this lumpiness the bucket's edge is sharp, and within an eighth of it of the smooth one. */
static const double most_smooth = 0.03;

/* Halves its way to the highest orbit that stays. A frayed edge leaks slowly, so it keeps clear. */
static inline double share_by_tracking(const ring_model *ring, kd_setup *setup, const well *w,
                                       const placement *place, double aspect)
{
    enum { HALVINGS = 9, OSCILLATIONS = 48 };
    double first = 0, last = 0, low = 0, high = 1;
    find_edges(w, w->depth, &first, &last);
    const double crossing = (last - first) * w->step / (fabs(w->slip) * sqrt(w->depth));
    const int turns = (int)fmin(1e5, 2 * OSCILLATIONS * crossing) + 1;
    for (int step = 0; step < HALVINGS; step++) {
        const double share = (low + high) / 2;
        *(stays(ring, setup, w, place, aspect, share * w->depth, turns) ? &low : &high) = share;
    }
    return low * (1 - (1 - low) / 2);
}

/* Of the depth, what straight lines between the well's points may hide. */
static inline double roughness(const well *w)
{
    double jump = 0;
    for (int i = w->left; i < w->right; i++)
        jump = fmax(jump, fabs(w->gain[i + 1] - w->gain[i]));
    return jump * w->step / (2 * fabs(w->slip) * w->depth);
}
