/* Kicks each bunch by a filter over its own centroids of the last turns. */
#define KD_COLUMNS(column) column(read, dt) column(write, px) column(write, py)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(input, sums) buffer(turn, gains) buffer(scratch, history) buffer(write, kicks)          \
        buffer(read, slots)
#define KD_STAGES(stage) stage(solve, filter) stage(map, kick)
#include "../../common/slices.h"
#include "../../common/windows.h"

enum { PLANES = 2 };

typedef struct {
    window_layout layout;
    kd_real end; /* bins */
    int32_t bins, bunches;
    int32_t ages[PLANES]; /* turns that each filter spans with its delay; 0 if it is off */
    int32_t longest;      /* of those */
    const double *sums;
    double *gains; /* 1/m, for each plane and age */
    /* For each bunch and plane: the turns for which it has been seen, then its centroid (m) at each
     * age. */
    double *history;
    kd_real *kicks; /* of each bunch and plane; one more bunch stays 0 */
    const int32_t *slots;
} kd_constants;

/* A filter that is not yet full would take the orbit for a swing, so a new bunch waits for that. */
KD_FUNCTION void filter(int32_t item, const kd_constants *c)
{
    const int32_t bunch = item / PLANES, plane = item % PLANES, ages = c->ages[plane];
    const double *gains = c->gains + (int64_t)plane * c->longest;
    double *seen = c->history + (int64_t)item * (c->longest + 1), *centroids = seen + 1;
    double count = 0, sum = 0, signal = 0;
    for (int32_t slice = bunch * c->bins; slice < (bunch + 1) * c->bins; slice++) {
        count += kd_deposit_count(c->sums, slice);
        sum += kd_deposit_sum(c->sums, (int64_t)c->bunches * c->bins, slice, plane);
    }
    for (int32_t age = c->longest - 1; age > 0; age--)
        centroids[age] = centroids[age - 1];
    centroids[0] = count > 0 ? OFFSET_UNIT * sum / count : 0;
    *seen = count > 0 ? *seen + 1 : 0;
    for (int32_t age = 0; age < ages; age++)
        signal = kd_fma_double(gains[age], centroids[age], signal);
    c->kicks[item] = (kd_real)(*seen >= ages ? -signal : 0);
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    const window_place place = find_window(&c->layout, c->slots, p->dt);
    const int32_t first = PLANES * (is_inside(place, c->end) ? place.window : c->bunches);
    p->px += c->kicks[first];
    p->py += c->kicks[first + 1];
}
