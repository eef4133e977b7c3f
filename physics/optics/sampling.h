/* The transverse optics all round the ring, inside the elements too. */
#pragma once

#include "modes.h"

#include <kickdrift/ext/optics.h>

/* Returns an array of kd_optics_sample, or NULL. `found` gets them too, the RF's
 * period, and the optics at the entry of that element. */
GArray *kd_sample_optics(kd_probe *probe, const kd_modes *transverse, int element,
                         kd_ring_optics *found, GError **error);

/* service.c: as kd_ext_optics.find. */
const kd_ring_optics *kd_find_ring_optics(kd_setup *setup);
