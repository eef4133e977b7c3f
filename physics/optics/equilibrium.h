/* The damping and the equilibrium that radiation gives the modes. */
#pragma once

#include "modes.h"

#include <kickdrift/ext/radiation.h>

/* All NaN without a bucket or without radiation, and so is what a mode lacks. */
typedef struct {
    double energy_loss;           /* eV a turn, on the closed orbit */
    double damping_times[3];      /* s, of the amplitudes; below 0 where they grow */
    double sigma_delta, sigma_dt; /* at the start; the second in s */
    kd_settled_beam beam;
} kd_equilibrium;

bool kd_find_equilibrium(kd_probe *probe, const kd_modes *modes, kd_equilibrium *found,
                         GError **error);
