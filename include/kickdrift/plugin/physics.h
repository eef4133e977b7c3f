/* What the host tells a plugin of the RF and the beam, and what a source tells of its wake. */
#ifndef KICKDRIFT_PLUGIN_PHYSICS_H
#define KICKDRIFT_PLUGIN_PHYSICS_H

#include <kickdrift/reference.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The RF elements of one frequency: they add amplitude sin(2 pi frequency dt + phase) to dE. */
typedef struct kd_wave {
    double frequency; /* Hz */
    double amplitude; /* eV, at least 0 */
    double phase;     /* rad */
    double advance;   /* s a turn that it moves along dt */
} kd_wave;

/* All RF elements as they are in this turn, gathered phases included. For `turn`; and for
 * `review`, without those phases. */
typedef struct kd_rf {
    double (*gain)(const struct kd_rf *rf, double dt); /* eV a turn */
    double (*demand)(const struct kd_rf *rf);          /* eV a turn, of the ramp and radiation */
    double (*period)(const struct kd_rf *rf);          /* s after which the gain repeats */
    /* Within 0.1% of that frequency, or with NaN the strongest; all 0 if there is none. */
    kd_wave (*wave)(const struct kd_rf *rf, double frequency);
    /* The gain at dt = from + k step, many times faster than one by one. */
    void (*sample)(const struct kd_rf *rf, double from, double step, int64_t count, double *gain);
    /* Whether an RF element is within 0.1% of that frequency, whatever its voltage. */
    bool (*has)(const struct kd_rf *rf, double frequency);
} kd_rf;

/* A look ahead at one turn of the run. */
typedef struct kd_review {
    size_t size;
    const kd_reference *reference; /* at its start, with no weight */
    int64_t namesakes;             /* other elements of the lattice that have this type */
    /* As kd_setup.warn. The core adds the turn, and reviews the element no further. */
    void (*warn)(struct kd_review *review, const char *key, const char *format, ...)
        __attribute__((format(printf, 3, 4)));
} kd_review;

/* One bunch of the lattice's beam. The times are set for distributions only. */
typedef struct kd_bunch {
    int64_t bucket;
    int64_t turn; /* of its injection */
    int64_t first, particles;
    double place;  /* s from the first bucket in turn 0 to its own in its turn */
    double dt, dE; /* s, eV: `place` and its offsets, to add to a bunch in the first bucket */
} kd_bunch;

/* A line density, linear between its points and 0 outside them. */
typedef struct kd_line {
    double from, step; /* s */
    int64_t points;
    const double *density; /* macroparticles a second */
} kd_line;

/* A term Re((real + i imaginary) exp((i omega - decay) t)) of a wake, for t > 0. */
typedef struct kd_mode {
    double real, imaginary; /* V/C */
    double omega, decay;    /* 1/s */
} kd_mode;

/* A bucket, from the voltage of all RF elements. */
typedef struct kd_bucket {
    double center;      /* s, the stable dt */
    double rf_period;   /* s, of the strongest RF system */
    double advance;     /* s a turn that the bucket moves */
    double half_height; /* eV */
    double area;        /* eV s */
    double tune;        /* of small synchrotron oscillations */
    double detail;      /* s, the shortest period or finest feature of the RF */
    bool holds_ramp;    /* if not, the rest is for the same RF without acceleration */
} kd_bucket;

/* What one element does to a particle at a given dt, as far as its traits tell. */
typedef struct kd_effect {
    double energy_gain; /* eV added to dE, the reference's step taken off */
    double slip;        /* s added to dt for each eV of dE, at the energy of the first arc */
} kd_effect;

/* Small oscillations at the start of the lattice. The coordinates are x, px, y, py, dt and dE. */
typedef struct kd_oscillations {
    double orbit[6];
    double dispersion[4]; /* of the orbit, for 1 eV of dE */
    /* What mode k (horizontal, vertical, longitudinal) adds to a coordinate, at two phases a
     * quarter period apart, in columns 2k and 2k + 1. Times unit normal numbers, they make a beam
     * with an rms emittance of 1 m. The first phase is arbitrary, and may jump with any setting. */
    double modes[6][6];
    bool bunched; /* if not, there is no third mode, and the others leave dt and dE alone */
} kd_oscillations;

/* The parts of a wake between slices. The kick is along the first axis named, for an offset along
 * the last: the source's in a dipolar part, and the particle's own in a quadrupolar one. */
typedef enum kd_wake_part {
    KD_LONGITUDINAL,
    KD_CONSTANT_X,
    KD_CONSTANT_Y,
    KD_DIPOLE_X,
    KD_DIPOLE_Y,
    KD_DIPOLE_XY,
    KD_DIPOLE_YX,
    KD_QUADRUPOLE_X,
    KD_QUADRUPOLE_Y,
    KD_QUADRUPOLE_XY,
    KD_QUADRUPOLE_YX
} kd_wake_part;

#ifdef __cplusplus
}
#endif

#endif
