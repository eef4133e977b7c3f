/* A tomograph's parts: tomograph.c (the object), particles.c (seeding and tracking), iterate.c (the
 * weights) and figures.c (what is read off an image). They track through the public API alone. */
#pragma once

#include "engine.h"
#include "grid.h"

struct kd_tomograph {
    char *name;                      /* of the shot that it was made for */
    double header[HEADER_LINES + 1]; /* and its settings */
    char *lattice;                   /* for the user, or NULL */
    GQueue warnings;

    kd_image_grid grid;
    int64_t side;    /* particles along a cell */
    int64_t element; /* before which the frames were taken */
    int64_t *turns;
    double charge;              /* e */
    double energy_over_dp;      /* eV of dE for a dp/p of 1 */
    double given_intensity;     /* the lattice's, or NaN */
    double *self_field;         /* frames x bins of eV a turn, or NULL */
    uint32_t self_field_source; /* the fingerprint of its shot */

    kd_tracker *tracker;
    kd_engine *engine;
    kd_map map;
    GPtrArray *columns; /* on the engine's device */
    int64_t standing;   /* the frame, from 0, where the particles are; -1 if at none */

    /* On the host: frames x bins, then one for each particle, bins x bins, and the history. */
    double *boosts, *table, *measured, *reconstructed;
    uint64_t *sums;
    double *weights, *image, *discrepancy;
    kd_reconstruction result;
    bool has_result;
};

static inline kd_error **kd_public_error(GError **error)
{
    return (kd_error **)error;
}

static inline kd_position kd_tomograph_place(const kd_tomograph *tomograph, int64_t frame)
{
    return (kd_position){tomograph->turns[frame], tomograph->element};
}

/* particles.c */
/* Gives the map its memory and fills it. */
bool kd_tomograph_track(kd_tomograph *tomograph, GError **error);
/* Bytes of the engine's memory that this takes. */
double kd_tomograph_map_bytes(const kd_tomograph *tomograph);
/* Sums the weights by the cells that their particles started in. */
void kd_tomograph_fill_image(kd_tomograph *tomograph);

/* iterate.c: counts the particles in each bin, once the map is filled. */
bool kd_tomograph_count(kd_tomograph *tomograph, GError **error);

/* figures.c */
void kd_scale_to_one(double *values, int64_t count);
bool kd_tomograph_measure(kd_tomograph *tomograph, GError **error);
bool kd_tomograph_require_result(const kd_tomograph *tomograph, GError **error);
