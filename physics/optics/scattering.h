/* The rates of intrabeam scattering of the lattice's beam, from the plugin that knows them. */
#pragma once

#include "equilibrium.h"

#include <kickdrift/ext/scattering.h>

/* For the strongest bunch. All are NaN if the lattice gives no intensity or no sizes. */
bool kd_find_scattering(kd_probe *probe, const kd_modes *all, const kd_modes *transverse,
                        const kd_equilibrium *settled, kd_scattering *found, GError **error);
