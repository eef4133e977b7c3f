/* The beam that is rms matched with its own space charge. */
#pragma once

#include "probe.h"

#include <kickdrift/ext/envelope.h>

/* Puts into the probe, for each element with a self field, the linear lens that acts on the matched
 * beam's second moments as that field does. If there is no such beam, it warns `model` and leaves
 * the ring bare. Without sizes in the distribution it does nothing. */
bool kd_match_envelope(kd_probe *probe, kd_model *model, GError **error);

extern const kd_ext_envelope kd_envelope_services;
