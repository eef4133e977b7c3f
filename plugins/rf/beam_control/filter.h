/* A loop's filter: first-order sections in a row, and then a recursion. For kernel files. */
#pragma once

#include <kickdrift/kernel.h>

enum { MOST_SECTIONS = 4, FILTER_STATES = MOST_SECTIONS + 1 };

/* With dq/dt = x - pole q it gives direct x + weight q. Time is in half turns. */
typedef struct {
    double pole, direct, weight;
} filter_section;

typedef struct {
    int32_t section_count;
    bool recurs;
    filter_section sections[MOST_SECTIONS];
    double input, last_input, last_output; /* the recursion's factors */
} loop_filter;

typedef struct {
    double q, input; /* at the step before; the recursion's q is its output */
    double started;  /* 0 or 1 */
} section_state;

/* By the trapezoidal rule, which adds no delay. A section starts as though its input had always
 * been the same, and an integrator at 0. */
KD_FUNCTION double through_section(double x, filter_section section, section_state *own,
                                   double turns)
{
    const double pole = section.pole;
    if (own->started > 0)
        own->q += turns * (x + own->input - 2 * pole * own->q) / (1 + turns * pole);
    else
        own->q = pole > 0 ? x / pole : 0;
    own->input = x;
    own->started = 1;
    return section.direct * x + section.weight * own->q;
}

/* One step, so many turns after the last. The filter's states begin at `first`. */
KD_FUNCTION double filtered(double x, const loop_filter *filter, section_state *states,
                            int32_t first, double turns)
{
    for (int32_t k = 0; k < filter->section_count; k++)
        x = through_section(x, filter->sections[k], states + first + k, turns);
    if (!filter->recurs)
        return x;
    section_state *own = states + first + MOST_SECTIONS;
    own->q = filter->input * x + filter->last_input * own->input + filter->last_output * own->q;
    own->input = x;
    return own->q;
}
