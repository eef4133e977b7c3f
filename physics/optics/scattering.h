/* The rates of intrabeam scattering of the lattice's beam, from the plugin that knows them. */
#pragma once

#include "equilibrium.h"

#include <kickdrift/ext/scattering.h>

/* For the strongest bunch. All are NaN if the lattice gives no intensity or no sizes. */
bool kd_find_scattering(kd_probe *probe, const kd_modes *all, const kd_modes *transverse,
                        const kd_equilibrium *settled, kd_scattering *found, GError **error);

/* What tells the sizes of the lattice's beam, or NULL; and the real particles in a bunch of it. */
const kd_ext_sizes *kd_asked_sizes(const kd_model *model);
double kd_strongest_bunch(const kd_model *model);
/* Fills in those that are left to the RF or to the radiation. */
void kd_complete_sizes(kd_bunch_sizes *sizes, kd_probe *probe, const kd_modes *all,
                       const kd_equilibrium *settled);
