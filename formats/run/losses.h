/* The particles that a run has lost, counted by element and turn. */
#pragma once

#include "formats/beam/slices.h"

typedef struct {
    int64_t element, turn, count;
} loss;

typedef GHashTable loss_tally;

loss_tally *loss_tally_new(void);
loss_tally *loss_tally_copy(loss_tally *tally);
void loss_tally_put(loss_tally *tally, loss more);
/* Adds `sign` for each particle that is lost by now. Taking off those of the start leaves out what
 * came lost in a beam file. */
bool loss_tally_add(loss_tally *tally, const beam_source *beam, int sign, kd_error **error);
/* Of `loss`, by element and then by turn, within so many turns. */
GArray *loss_tally_list(loss_tally *tally, int64_t turns);
