/* An extension of kd_setup, for an element that needs the optics of its ring. */
#ifndef KICKDRIFT_EXT_OPTICS_H
#define KICKDRIFT_EXT_OPTICS_H

#include <kickdrift/plugin.h>

/* The optics at one place, in x, px, y and py. */
typedef struct kd_local_optics {
    /* The two transverse modes, as in kd_oscillations. Without coupling modes[0][0]^2 +
     * modes[0][1]^2 is beta in x. */
    double modes[4][4];
    double dispersion[4]; /* for a unit of delta */
} kd_local_optics;

/* A point of a rule for means over the ring. Within a magnet its axes may be rolled. */
typedef struct kd_optics_sample {
    double share; /* of the circumference; all add up to 1 */
    kd_local_optics optics;
} kd_optics_sample;

/* The host owns it, and it only grows at its end. */
typedef struct kd_ring_optics {
    int64_t count;
    const kd_optics_sample *samples;
    /* At the element's entry, in Courant and Snyder's phase: a mode's second column leaves the
     * position in its own plane alone. */
    kd_local_optics here;
    double orbit[4];   /* there */
    double rf_period;  /* s, of the strongest RF system; 0 without any */
    int64_t namesakes; /* other elements of the lattice that have this type */
} kd_ring_optics;

#define KD_EXT_OPTICS "kickdrift.optics/1"
typedef struct kd_ext_optics {
    /* Those of turn 0 at the reference momentum, which live as long as the element. It is created
     * again whenever a setting changes. This fails if the ring has no stable optics, if programs
     * change them by more than 5%, or if the element is misaligned.
     * While setup->noiseless is set the host is finding these very optics. The answer is then NULL
     * with no error, and the element adds no map. */
    const kd_ring_optics *(*find)(kd_setup *setup);
} kd_ext_optics;

#endif
