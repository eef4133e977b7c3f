/* Other codes' transfer maps, as a taylor_map. */
#pragma once

#include "line.h"

/* How a code's last two coordinates follow from those of a taylor_map. */
typedef struct {
    double time;  /* the one for -c dt is that times this, and the other dE/pc over its size */
    bool swapped; /* the energy comes first */
} taylor_axes;

/* Puts the terms of order 0, 1 or 2, which are lists in lists. False if they are not 6 by 6 and so
 * on; NULL terms are left out. */
bool put_taylor_terms(json_t *made, int order, const json_t *terms, taylor_axes axes);
