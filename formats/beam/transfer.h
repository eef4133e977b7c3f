/* The lattice's "transfer": what happens to a beam from a file on its way into the ring. */
#pragma once

#include "core/tracker/tracker.h"
#include "saved_reference.h"

/* Converts, centres, shifts and copies the particles of the table, which must be checked. */
bool kd_transfer_beam(kd_tracker *tracker, kd_text_table *table, saved_reference saved,
                      GError **error);
/* Fails if there is a transfer, although the beam is drawn. */
bool kd_refuse_idle_transfer(const kd_model *model, GError **error);
