/* Longitudinal tomography: a bunch's phase space from its profiles. Errors and threads are as in
 * kickdrift.h. Frames are numbered from 1, as in a tomoscope's input. */
#ifndef KICKDRIFT_TOMOGRAPHY_H
#define KICKDRIFT_TOMOGRAPHY_H

#include <kickdrift/kickdrift.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Shots: the profiles of one bunch, frame after frame ---- */

typedef struct kd_shot kd_shot;

/* Reads a tomoscope's input or a table of profiles, gzipped or not. "-" is standard input. */
kd_shot *kd_shot_load(const char *file, kd_error **error);
/* `profiles` has a row of `bins` values, from dt = `from` to `to` (s), for each of the rising
 * `turns`. Messages call the shot `name`. */
kd_shot *kd_shot_new(const char *name, int64_t frames, int64_t bins, const double *profiles,
                     const int64_t *turns, double from, double to, kd_error **error);
/* Replaces the measurement by another of the same shape: profiles, or for a tomoscope's input all
 * the raw samples of all recorded frames. */
bool kd_shot_set_samples(kd_shot *shot, int64_t frames, int64_t samples_a_frame,
                         const double *samples, kd_error **error);
/* The file of samples that a tomoscope's input names, as it can be opened; or NULL. */
const char *kd_shot_get_data_file(const kd_shot *shot);
void kd_shot_free(kd_shot *shot);

/* ---- Tomographs: test particles, and the bin that each is in at each frame ---- */

typedef struct kd_tomograph kd_tomograph;

/* Start from zeros and set `size`; the struct only grows at its end. */
typedef struct kd_tomography_options {
    size_t size;               /* sizeof(kd_tomography_options) */
    const kd_lattice *lattice; /* NULL for the machine that a tomoscope's input describes */
    const char *element;       /* before which the frames were taken; NULL as each turn starts */
    const char *device;        /* as for kd_tracker_set_device; NULL is "auto" */
    kd_precision precision;    /* of the tracking */
    int threads;

    /* 0 leaves each as a tomoscope's input says, or else at the value in brackets. */
    int64_t frame;            /* that the image shows [1] */
    int64_t iterations;       /* [20] */
    int64_t particles_a_side; /* a cell gets its square [4] */
    double half_height;       /* eV, of the image [that of the orbits that close in the window] */
    bool whole_image;         /* seeds all cells, and not only those of such orbits */
} kd_tomography_options;

/* Seeds and tracks the test particles, which is most of the work. `options` may be NULL. Only the
 * registry must outlive it. */
kd_tomograph *kd_tomograph_new(const kd_shot *shot, const kd_registry *registry,
                               const kd_tomography_options *options, kd_error **error);
void kd_tomograph_free(kd_tomograph *tomograph);

/* Takes the oldest warning, which the caller frees, or returns NULL. */
char *kd_tomograph_take_warning(kd_tomograph *tomograph);
/* "cpu" or "cuda:K". */
const char *kd_tomograph_get_device(const kd_tomograph *tomograph);
/* JSON of the machine of a tomoscope's input, whose turn 0 is that of the image; NULL if a lattice
 * was given. */
const char *kd_tomograph_get_lattice(const kd_tomograph *tomograph);

/* The library owns every instance, and the struct only grows at its end. Unknown figures are NaN.
 */
typedef struct kd_reconstruction {
    int64_t frames, bins, iterations;
    int64_t frame;                  /* of the image */
    int64_t last_frame, frame_step; /* of the images that a tomoscope's input asks for */
    int64_t particles_seeded, particles_kept;

    /* bins x bins, of sum 1. Item i bins + j is centred on dt = dt_from + (i + 1/2) dt_bin and
     * dE = (j + 1/2 - bins/2) dE_bin. */
    const double *image;
    const double *measured, *reconstructed; /* frames x bins; each profile has the sum 1 */
    const int64_t *turns;                   /* of the frames */
    const double *discrepancy;              /* iterations + 1 values */

    double dt_from, dt_bin;   /* s */
    double dE_bin;            /* eV */
    double synchronous_dt;    /* s */
    double synchronous_phase; /* rad of a tomoscope's first RF system */
    double total_energy;      /* eV */
    double intensity;         /* real particles */
    double mean_dt, sigma_dt; /* s */
    double mean_dE, sigma_dE; /* eV */
    double emittance_rms;     /* eV s: pi sigma_dt sigma_dE */
    double emittance_90;      /* eV s: the densest area that holds 90% of the bunch */
    double dp_over_p_rms;
} kd_reconstruction;

/* Reconstructs the shot that it was made for, or any later one with the same frames and bins;
 * nothing is tracked again, so the machine, the synchronous point and any self-field stay those of
 * the first. The result is valid until the next such call. */
const kd_reconstruction *kd_tomograph_reconstruct(kd_tomograph *tomograph, const kd_shot *shot,
                                                  kd_error **error);

/* These two work on the last reconstruction. The first tracks it to any frame, and writes its
 * bins x bins image there. The second draws particles from its image, in s and eV as the
 * machine's lattice counts them. */
bool kd_tomograph_get_image(kd_tomograph *tomograph, int64_t frame, double *image, size_t room,
                            kd_error **error);
bool kd_tomograph_sample(const kd_tomograph *tomograph, int64_t count, uint32_t seed, double *dt,
                         double *dE, kd_error **error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
