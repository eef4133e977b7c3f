/* A particle counts in bin floor((dt - from) bins/(to - from)), if there is such a bin; or with
 * linear weights it is shared between the two nearest centres. */
#define KD_COLUMNS(column) column(read, dt)
#define KD_BUFFERS(buffer) buffer(read, slots) buffer(input, shares) buffer(scratch, counts)
#define KD_STAGES(stage)                                                                           \
    stage(count, bin) stage(count, bin_in_windows) stage(sum, share, 1) stage(solve, spread)
#include "../../common/windows.h"

enum { DROPPED, KEPT, WRAPPED };

typedef struct {
    window_layout layout;
    kd_real end;        /* bins */
    kd_real lead;       /* bins from the start of the first gap to the layout's */
    int32_t bins, gaps; /* of a window; and of all, one before and after each centre */
    int32_t outer;      /* the shares beyond a window's first and last centres */
    double stretch;
    const int32_t *slots;
    const double *shares;
    double *counts;
} kd_constants;

KD_FUNCTION int32_t bin(const kd_particle *p, const kd_constants *c)
{
    const kd_real position = (p->dt - c->layout.from) * c->layout.per_bin;
    return (int32_t)(((position >= 0) & (position < c->end)) ? position : -1);
}

KD_FUNCTION int32_t bin_in_windows(const kd_particle *p, const kd_constants *c)
{
    return bin_at(find_window(&c->layout, c->slots, p->dt), c->bins, c->end);
}

/* The term is half the share of the centre that ends the particle's gap. */
KD_FUNCTION int32_t share(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    const window_place place = find_window(&c->layout, c->slots, p->dt);
    const kd_real position = place.bins + c->lead;
    const bool inside = (place.window >= 0) & (position >= 0) & (position < c->end + 1);
    const kd_real gap = kd_floor(inside ? position : -1);
    terms[0] = kd_product(inside ? position - gap : 0, 0.5);
    return (inside ? place.window * (c->bins + 1) : 0) + (int32_t)gap;
}

KD_FUNCTION void spread(int32_t k, const kd_constants *c)
{
    const int32_t bin = k % c->bins, before = k + k / c->bins;
    const double *halves = c->shares + c->gaps;
    double count = 2 * halves[before] + (c->shares[before + 1] - 2 * halves[before + 1]);
    const int32_t first = before - bin, last = first + c->bins;
    if (c->outer != DROPPED && bin == (c->outer == KEPT ? 0 : c->bins - 1))
        count += c->shares[first] - 2 * halves[first];
    if (c->outer != DROPPED && bin == (c->outer == KEPT ? c->bins - 1 : 0))
        count += 2 * halves[last];
    c->counts[k] = count;
}
