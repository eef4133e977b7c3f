/* Synchrotron radiation along the ring. */
#ifndef KICKDRIFT_EXT_RADIATION_H
#define KICKDRIFT_EXT_RADIATION_H

#include <kickdrift/plugin.h>

/* What the ring asks of one element. It lives as long as that. */
typedef struct kd_radiation {
    bool quantum;
    uint32_t seed;
    /* For `turn` and the traits: the share by which its fields are raised. That is `own`, unless
     * the ring tapers itself; and 0 where the optics without radiation are wanted. */
    double (*taper)(const struct kd_radiation *radiation, double own,
                    const kd_reference *reference);
} kd_radiation;

/* Of kd_setup, for elements. */
#define KD_EXT_RADIATION "kickdrift.radiation/1"
typedef struct kd_ext_radiation {
    const kd_radiation *(*find)(kd_setup *setup); /* NULL if the ring's "radiation" is off */
} kd_ext_radiation;

static inline const kd_radiation *kd_radiation_of(kd_setup *setup)
{
    const kd_ext_radiation *ring =
        (const kd_ext_radiation *)setup->extension(setup, KD_EXT_RADIATION);
    return ring ? ring->find(setup) : NULL;
}

/* Of a plugin whose maps all radiate, and do nothing else. From it come the damping times and the
 * equilibrium. */
#define KD_EXT_EMISSION "kickdrift.emission/1"
typedef struct kd_ext_emission {
    /* What a map with these kd_constants adds to x, px, y, py, dt and dE `at` those: on average,
     * and for one standard deviation of its random number. Both come zeroed. */
    void (*effect)(const void *constants, const double at[6], double mean[6], double rms[6]);
    /* Optional: whether it kicks dE at random and damps neither px nor py. Such an element is
     * refused where there is dispersion. */
    bool (*heats)(const void *self);
} kd_ext_emission;

/* The beam to which radiation takes any other, at the start of the lattice. A mode that is not
 * damped has an emittance of NaN. */
typedef struct kd_settled_beam {
    double emittances[3];    /* m, rms, of the modes of kd_setup.find_oscillations */
    double covariance[6][6]; /* of x, px, y, py, dt and dE, if all three are numbers */
} kd_settled_beam;

/* Of kd_setup, for distributions. */
#define KD_EXT_EQUILIBRIUM "kickdrift.equilibrium/1"
typedef struct kd_ext_equilibrium {
    /* In the bucket nearest to `dt`, or with NaN in the first. */
    bool (*find)(kd_setup *setup, double dt, kd_settled_beam *found);
} kd_ext_equilibrium;

#endif
