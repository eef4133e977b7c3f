/* How the tunes change with the momentum. */
#pragma once

#include "modes.h"

/* The coordinate along the energy axis for a relative momentum. */
double kd_energy_at(const kd_reference *at, double delta);

/* The derivatives by delta of the tunes of `transverse`, which were found at `delta`. */
bool kd_find_chromaticity(kd_probe *probe, const kd_modes *transverse, double delta,
                          double chromaticity[2], GError **error);
