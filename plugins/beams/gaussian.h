/* What the Gaussian distributions share. Only in a linear bucket is a bunch steady that is Gaussian
 * in both dt and dE. In any other they make the thermal bunch of the same rms length. */
#pragma once

#include "../common/subjects.h"
#include "thermal.h"

#include <kickdrift/ext/defaults.h>

enum { BUCKET, LINEAR };

typedef struct {
    thermal bunch;
    int matching;
    double kept_spread; /* eV; if above 0, a wake changes the length and not this */
} bell;

/* For a plugin whose struct opens with a `bell`. */
#define GAUSSIAN_SIZES(no_length)                                                                  \
    {KD_PARAMETER(sized, sigma_dt, KD_NUMBER), .unit = "s", .range = KD_ABOVE(0),                  \
     .absent = (no_length), .help = "rms bunch length"},                                           \
        {KD_PARAMETER(sized, sigma_dE, KD_NUMBER), .unit = "eV", .range = KD_AT_LEAST(0),          \
         .absent = "the bunch is matched", .help = "rms energy spread"},                           \
        MEMORY_PARAMETER("\"empty\""),                                                             \
    {                                                                                              \
        KD_PARAMETER(bell, matching, KD_CHOICE),                                                   \
            .words = KD_WORDS("bucket", "linear"), .fallback = "\"bucket\"",                       \
            .help = "to the true bucket, or to the RF's mean slope with uncut tails"               \
    }

static inline const char *earlier_matching(const char *version)
{
    return strcmp(version, "1.0") == 0 ? "{\"matching\": \"linear\"}" : NULL;
}

static inline const void *gaussian_extension(const char *name)
{
    static const kd_ext_defaults defaults = {earlier_matching};
    return strcmp(name, KD_EXT_DEFAULTS) == 0 ? &defaults : about_beams(name);
}

/* Whether a Gaussian would be steady and keep clear of the bucket's edge: it does if nine rms
 * heights fit, more at a high tune, and if the RF is straight over it to 2%. */
static inline bool is_short(kd_setup *setup, const kd_bucket *bucket, double sigma)
{
    enum { SIDE = 16, POINTS = 2 * SIDE + 1 };
    const ellipse core = find_ellipse(setup, bucket->center, sigma, bucket->advance, rough_slope);
    const double phase2 = fmin(4, -core.slope * core.slip);
    double gain[POINTS], weights = 0, squares = 0;
    if (!core.stable ||
        9 * (1 + phase2 * phase2) * sigma * sqrt(-core.slope / core.slip) > bucket->half_height ||
        !setup->sample_gain(setup, bucket->center - 4 * sigma, 4 * sigma / SIDE, POINTS, gain,
                            NULL))
        return false;
    for (int i = 0; i < POINTS; i++) {
        const double xi = 4.0 * (i - SIDE) / SIDE, weight = kd_exp_double(-xi * xi / 2);
        const double excess = (gain[i] - gain[SIDE]) / (core.slope * sigma) - xi;
        weights += weight;
        squares += weight * excess * excess;
    }
    return squares < 0.02 * 0.02 * weights;
}

/* A sharp edge on the separatrix leaks at the least disturbance, so it keeps back if it can. */
static inline void fill_with_room(const matched *beam, const well *w, filling *fill)
{
    well inner = *w;
    inner.depth *= 0.9;
    fill_to_size(beam, &inner, fill);
    if (fill->outcome == TOO_LARGE)
        fill_to_size(beam, w, fill);
}

/* Fills the buckets if a true Gaussian will not do; `beam.shapes` stays NULL otherwise. Where the
 * RF cannot hold the ramp there is nothing to fill, and the core warns of that. */
static inline bool fill_buckets(bell *given, kd_setup *setup, bool follows_wave)
{
    sized *family = &given->bunch.family;
    matched *beam = &family->beam;
    kd_bucket first, bucket;
    if (!isnan(family->sigma_dE) || given->matching == LINEAR ||
        !setup->find_bucket(setup, beam->center_dt, 0, &first))
        return true;
    bool plain = !setup->induces(setup);
    for (int64_t turn = -1; (turn = next_injection(setup, turn)) >= 0;) {
        if (!visit_bunches(beam, setup, turn, first.center))
            return false;
        keep_up_with_buckets(beam, setup, first.center);
        for (int64_t i = 0; i < setup->bunch_count; i++) {
            if (setup->bunches[i].turn != turn || beam->like[i] != i)
                continue;
            if (!setup->find_bucket(setup, first.center + setup->bunches[i].place, 0, &bucket) ||
                !bucket.holds_ramp)
                return setup->visit_turn(setup, 0);
            plain = plain && (follows_wave || bucket.advance == 0) &&
                    is_short(setup, &bucket, family->sigma_dt);
        }
    }
    if (plain)
        return setup->visit_turn(setup, 0);
    make_thermal(&given->bunch);
    const bool lengthens = given->kept_spread > 0 && setup->induces(setup);
    family->measure = lengthens ? SIGMA_DE : SIGMA_DT;
    family->wanted = lengthens ? given->kept_spread : family->sigma_dt;
    beam->fill = fill_with_room;
    beam->judge = judge_size;
    beam->lenient = true;
    return setup->visit_turn(setup, 0) && match_beam(beam, setup) && setup->visit_turn(setup, 0);
}

static inline bool fill_unless_short(bell *given, kd_setup *setup, bool follows_wave)
{
    const matched *beam = &given->bunch.family.beam;
    const kd_ext_steady_state *steady = setup->extension(setup, KD_EXT_STEADY_STATE);
    if (!fill_buckets(given, setup, follows_wave))
        return false;
    return beam->shapes || beam->memory == EMPTY || !steady->begin(setup) ||
           setup->fail(setup, "memory",
                       "only a bunch that is matched to its bucket has a steady state; leave out "
                       "this key, or \"sigma_dE\" and \"matching\"");
}

/* The mean dt (s) of a bunch that fills its bucket, as if that were the first; and its mean dE. */
static inline kd_pair center_of(const matched *beam, int64_t index)
{
    const shape *bunch = beam->shapes[index];
    const double step = (bunch->grid.to - bunch->grid.from) / beam->well.cells;
    double total = 0, dt = 0, dE = 0;
    for (int i = 0; i <= beam->well.cells; i++) {
        total += bunch->fill.line[i];
        dt += bunch->fill.line[i] * i * step;
        dE += bunch->fill.line[i] * bunch->lead[i];
    }
    return (kd_pair){bunch->grid.from - bunch->place + bunch->laid.shift + dt / total,
                     bunch->laid.center_dE + dE / total};
}
