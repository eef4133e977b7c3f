/* Puts the maps of `radiator` among an element's own, and makes their constants. For host code.
 * The formulas are from Sands, SLAC-121, and stand in docs/radiation.md. */
#pragma once

#include "emission.h"

#include <kickdrift/ext/guests.h>
#include <kickdrift/ext/radiation.h>
#include <math.h>
#include <string.h>

typedef struct {
    double length, widening; /* the path of an emission is length + widening x */
} stretch;

typedef struct {
    bool radiates;
    double taper;

    const kd_radiation *ring; /* NULL if that does not radiate */
    bool has_higher;          /* the element has a buffer "higher" */
    int count, room;
    stretch *stretches;
} radiating;

/* For a member of `owner` that is a `radiating`. */
#define TAPER_PARAMETER(owner, member)                                                             \
    {                                                                                              \
        .name = "taper", .offset = offsetof(owner, member) + offsetof(radiating, taper),           \
        .type = KD_NUMBER, .range = KD_BETWEEN(-0.5, 0.5), .fallback = "0",                        \
        .help =                                                                                    \
            "in a ring that radiates, the share by which its fields across the orbit are raised"   \
    }
#define RADIATION_PARAMETERS(owner, member)                                                        \
    {.name = "radiates",                                                                           \
     .offset = offsetof(owner, member) + offsetof(radiating, radiates),                            \
     .type = KD_BOOLEAN,                                                                           \
     .fallback = "true",                                                                           \
     .help = "false leaves it out of the ring's radiation"},                                       \
        TAPER_PARAMETER(owner, member)

static inline double taper_of(const radiating *own, const kd_reference *reference)
{
    return own->ring ? own->ring->taper(own->ring, own->taper, reference) : 0;
}

/* One without a length only corrects the mean of the others. */
static inline bool add_emission(radiating *own, kd_setup *setup, stretch path)
{
    static const char *const functions[2][2] = {{"mean", "quantum"},
                                                {"mean_to_order_20", "quantum_to_order_20"}};
    const kd_ext_guests *guests = setup->extension(setup, KD_EXT_GUESTS);
    if (own->count == own->room) {
        stretch *longer = setup->allocate(setup, own->room = 2 * own->room + 4, sizeof *longer);
        if (!longer)
            return false;
        for (int i = 0; i < own->count; i++)
            longer[i] = own->stretches[i];
        own->stretches = longer;
    }
    own->stretches[own->count++] = path;
    return guests->add_map(
        setup, "radiator",
        functions[own->has_higher][own->ring->quantum && !setup->noiseless && path.length > 0]);
}

/* m: times the square of the field and the path, the share of its energy that the reference loses.
 */
static inline double loss_rate(const kd_reference *at)
{
    const double radius = at->charge * at->charge * KD_ELEMENTARY_CHARGE /
                          (4 * KD_PI * KD_VACUUM_PERMITTIVITY * at->mass),
                 momentum = at->momentum / at->mass;
    return 2 * radius * momentum * momentum * momentum / 3;
}

/* eV, for that integral (1/m) of the field's square, of a particle whose momentum is `delta` off.
 */
static inline double loss_on_axis(const kd_reference *at, double integral, double delta)
{
    return loss_rate(at) * at->energy * integral * (1 + delta) * (1 + delta);
}

/* All but the field and the path. */
static inline emission emission_at(const radiating *own, const kd_reference *at)
{
    const double critical = 1.5 * KD_REDUCED_PLANCK * KD_SPEED_OF_LIGHT / KD_ELEMENTARY_CHARGE *
                            at->gamma * at->gamma * at->gamma;
    return (emission){.loss = (kd_real)loss_rate(at),
                      .photon = (kd_real)(55 / (24 * sqrt(3)) * critical),
                      .energy = (kd_real)at->energy,
                      .over_momentum = (kd_real)(1 / (at->beta * at->momentum)),
                      .seed = own->ring ? own->ring->seed : 0};
}

/* `all` follow the element's own constants. */
static inline void set_emissions(const radiating *own, const emission *shared, emission *all)
{
    for (int i = 0; i < own->count; i++) {
        all[i] = *shared;
        all[i].length = (kd_real)own->stretches[i].length;
        all[i].widening = (kd_real)own->stretches[i].widening;
        all[i].draw = (uint32_t)i;
    }
}
