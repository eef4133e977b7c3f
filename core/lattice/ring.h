/* The ring, and the clock that carries its reference particle from turn to turn. */
#pragma once

#include "parameters.h"

typedef enum {
    KD_MOMENTUM,
    KD_TOTAL_ENERGY,
    KD_KINETIC_ENERGY,
    KD_MAGNETIC_FIELD
} kd_ramp_quantity;

enum { KD_NO_RADIATION, KD_MEAN_RADIATION, KD_QUANTUM_RADIATION };

typedef struct {
    const char *particle; /* NULL if given by mass and charge */
    double mass, charge, circumference, start_time, bending_radius;
    double runaway_bound; /* of x and y in m, and of px and py */
    bool periodic, simplify, taper;
    int radiation;
    int64_t radiation_seed;
    kd_ramp_quantity quantity;
    const kd_program *ramp;
    const kd_program *gamma_transition, *compaction[3]; /* NULL where not given */
} kd_ring;

/* A ring of magnets needs none, since its maps make the slip. */
static inline bool kd_ring_has_compaction(const kd_ring *ring)
{
    return ring->gamma_transition || ring->compaction[0];
}

static inline bool kd_ring_tapers_itself(const kd_ring *ring)
{
    return ring->taper && ring->radiation != KD_NO_RADIATION;
}

/* Whether neither the energy nor the compaction follows a program. */
static inline bool kd_ring_is_flat(const kd_ring *ring)
{
    bool flat =
        ring->ramp->count == 1 && (!ring->gamma_transition || ring->gamma_transition->count == 1);
    for (size_t order = 0; order < G_N_ELEMENTS(ring->compaction); order++)
        flat &= !ring->compaction[order] || ring->compaction[order]->count == 1;
    return flat;
}

bool kd_ring_read(kd_ring *ring, kd_reader *reader, json_t *object, const kd_place *place,
                  GError **error);

/* s, the extremes of the revolution period over the whole ramp. */
void kd_ring_find_periods(const kd_ring *ring, double *shortest, double *longest);

/* The particles that go by name; NULL past the last. */
const char *kd_ring_species(size_t index);
/* eV; NaN for any other name. */
double kd_ring_mass_of(const char *name);

typedef struct {
    kd_reference start; /* of this turn */
    double end_time, end_energy, end_momentum;
} kd_clock;

void kd_clock_start(kd_clock *clock, const kd_ring *ring, double weight);
void kd_clock_advance(kd_clock *clock, const kd_ring *ring);
/* Works out the end of the turn from its start. */
void kd_clock_aim(kd_clock *clock, const kd_ring *ring);
/* Fails if a formula of the ring has no value for that end. */
bool kd_clock_check(const kd_clock *clock, const kd_ring *ring, GError **error);
/* Jumps ahead as if the period stayed as it is: for estimates, since the time comes out rough. */
void kd_clock_leap(kd_clock *clock, const kd_ring *ring, int64_t turn);

/* Takes a reference of this turn through an element. The last arc lands on the turn's end. */
void kd_clock_step(const kd_clock *clock, kd_reference *reference, double length, bool last);
