/* The closed orbit, and the modes of oscillation about it. */
#pragma once

#include "algebra.h"

typedef struct {
    kd_lap lap; /* as it was found */
    kd_point orbit;
    kd_jet turn;
    int count; /* 2, or 3 if the RF bunches the beam */
    /* Horizontal, vertical and longitudinal. Over the planes, Im(conj(q) p) adds up to 1. */
    kd_eigenpair modes[3];
    bool degenerate; /* two tunes are equal or opposite, so that mixtures are modes too */
} kd_modes;

/* Moves `orbit` to the closed one, in the planes of `count` and with the steps of `lap`. */
bool kd_close_orbit(kd_probe *probe, kd_modes *found, GError **error);
/* Takes `modes` to those of `turn`; it fails if they are not stable. */
bool kd_sort_modes(const kd_probe *probe, kd_modes *found, GError **error);
/* With dt and dE held as in `guess`. */
bool kd_find_transverse_modes(kd_probe *probe, kd_point guess, kd_modes *found, GError **error);
/* With the relative momentum held at `delta`. */
bool kd_hold_momentum(kd_probe *probe, double delta, kd_modes *found, GError **error);
/* Those, unless the RF has a bucket; the arguments are as for kd_setup.find_oscillations. */
bool kd_find_modes(kd_probe *probe, double dt, double sigma_dt, kd_modes *found, GError **error);
/* Takes three modes to those of a bunch of this rms length, about the same orbit. */
bool kd_widen_modes(kd_probe *probe, double sigma_dt, kd_modes *found, GError **error);
/* The transverse modes at the momentum of `all`. Where that saws along the ring, they are at the
 * one for which a turn without radiation takes as long. */
bool kd_find_transverse_like(kd_probe *probe, const kd_modes *all, kd_modes *found, GError **error);

/* The change of a transverse orbit for a unit along the energy axis, which is also its last item.
 */
kd_point kd_find_dispersion(const kd_modes *transverse);
/* The change of a jet's coordinate for a change of the start. */
double kd_jet_change(const kd_jet *jet, int axis, const kd_point *change);
/* The same for a mode. */
double complex kd_jet_carry(const kd_jet *jet, int axis, const kd_eigenpair *mode);

/* As kd_setup.find_oscillations. */
bool kd_find_oscillations(kd_probe *probe, double dt, double sigma_dt, kd_oscillations *found,
                          GError **error);
