/* Two extensions for elements that kick by the beam's own field. By the first the host matches the
 * beam to that field, and by the second the element learns the matched beam's sizes. */
#ifndef KICKDRIFT_EXT_ENVELOPE_H
#define KICKDRIFT_EXT_ENVELOPE_H

#include <kickdrift/plugin.h>

/* A beam whose rms length is more than this share of a turn counts as coasting. */
#define KD_COASTING_LENGTH 0.25

/* Of kd_plugin. While setup->noiseless is set, an element with a strength adds no map. */
#define KD_EXT_SELF_FIELD "kickdrift.self_field/1"
typedef struct kd_ext_self_field {
    /* m^2: far from the beam, the kick times the distance, if so many real particles were in one
     * metre of it. 0 if the element's field does not depend on the lattice's beam. */
    double (*strength)(const void *self, const kd_reference *reference, double particles);
} kd_ext_self_field;

/* The strongest bunch of the lattice's beam at an element, in turn 0, rms matched with its own
 * field. The host owns it, and it only grows at its end. */
typedef struct kd_envelope {
    double center_x, center_y; /* m, the closed orbit */
    double xx, xy, yy;         /* m^2, second moments about that, with the dispersion */
    double particles;          /* real ones */
    double sigma_dt;           /* s; NaN if it coasts */
    double center_dt;          /* s, of the first bucket; NaN if there is none */
} kd_envelope;

/* Of kd_setup. */
#define KD_EXT_ENVELOPE "kickdrift.envelope/1"
typedef struct kd_ext_envelope {
    /* For an element with KD_EXT_SELF_FIELD, which is created again whenever a setting changes. It
     * fails if the ring has no optics, or the distribution no emittances. While setup->noiseless is
     * set the answer is NULL, with no error. */
    const kd_envelope *(*find)(kd_setup *setup);
    /* s, of the strongest RF system in turn 0; 0 without any, or while setup->noiseless is set. */
    double (*rf_period)(kd_setup *setup);
} kd_ext_envelope;

#endif
