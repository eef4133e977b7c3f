/* A loop's filter, as first-order sections in a row. For kernel files. */
#pragma once

#include <kickdrift/kernel.h>

enum { MOST_SECTIONS = 4 };

/* With dq/dt = x - pole q it gives direct x + weight q. Time is in half turns. */
typedef struct {
    double pole, direct, weight;
} filter_section;

typedef struct {
    double q, input; /* in the turn before */
    double started;  /* 0 or 1 */
} section_state;

/* By the trapezoidal rule, which adds no delay. A section starts as though its input had always
 * been the same, and an integrator at 0. */
KD_FUNCTION double filtered(double x, const filter_section *sections, section_state *states,
                            int32_t count)
{
    for (int32_t k = 0; k < count; k++) {
        const double pole = sections[k].pole;
        section_state *own = states + k;
        if (own->started > 0)
            own->q += (x + own->input - 2 * pole * own->q) / (1 + pole);
        else
            own->q = pole > 0 ? x / pole : 0;
        own->input = x;
        own->started = 1;
        x = sections[k].direct * x + sections[k].weight * own->q;
    }
    return x;
}
