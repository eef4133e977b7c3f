/* Two extensions of kd_plugin, from which the optics take the rates of intrabeam scattering. */
#ifndef KICKDRIFT_EXT_SCATTERING_H
#define KICKDRIFT_EXT_SCATTERING_H

#include <kickdrift/ext/optics.h>

/* The rms sizes of a Gaussian bunch. */
typedef struct kd_bunch_sizes {
    double emittances[2]; /* m, normalised */
    double sigma_dt;      /* s */
    double sigma_dE;      /* eV */
} kd_bunch_sizes;

/* Of a distribution. */
#define KD_EXT_SIZES "kickdrift.sizes/1"
typedef struct kd_ext_sizes {
    /* It is asked before `create`. A sigma_dE of NaN is matched to the RF. Any other size of NaN is
     * that of the radiation's equilibrium. */
    kd_bunch_sizes (*asked)(const void *self);
} kd_ext_sizes;

typedef struct kd_scattering {
    double rates[3];  /* 1/s, d ln(emittance)/dt of the three modes */
    double logarithm; /* Coulomb's */
} kd_scattering;

/* Of an element. The host asks the first such in the lattice, or else the first plugin that has
 * this, with a `self` of NULL. */
#define KD_EXT_SCATTERING "kickdrift.scattering/1"
typedef struct kd_ext_scattering {
    /* For a bunch of so many real particles. Of the optics only the samples are set. */
    kd_scattering (*find)(const void *self, const kd_reference *reference,
                          const kd_ring_optics *optics, const kd_bunch_sizes *sizes,
                          double particles);
} kd_ext_scattering;

#endif
