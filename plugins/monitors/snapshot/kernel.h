/* Every stride-th particle has a cell of a sum to itself, whose terms are its coordinates. */
#define KD_COLUMNS(column) column(read, dt) column(read, dE)
#define KD_BUFFERS(buffer) buffer(turn, depths) buffer(input, steering) buffer(scratch, sums)
#define KD_STAGES(stage) stage(sum, pick, 2) stage(solve, note_steering)
#include "../bucket.h"

enum { STEERING_CELLS = 2 }; /* after the particles', to take the loop's state into the record */

typedef struct {
    double stride;
    uint64_t first_id;
    double cells;
    double per_time, per_energy; /* powers of two, so scaling is exact */
    bucket_layout bucket;
    const kd_knot *depths;
    const double *steering; /* as for rf_kick */
    double *sums;
} kd_constants;

KD_FUNCTION int32_t pick(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    const uint64_t place = p->event.id - c->first_id;
    /* Exact below 2^52, and unlike a cast or an integer division it vectorises. */
    const double id = kd_double_from_bits(place | kd_double_to_bits(0x1p52)) - 0x1p52;
    const double cell = kd_fma_double(id, 1 / c->stride, KD_ROUNDER) - KD_ROUNDER;
    const bool picked = (place >> 52 == 0) & (cell * c->stride == id) & (cell < c->cells);
    terms[0] = kd_product(p->dt, c->per_time);
    terms[1] = kd_product(p->dE, c->per_energy);
    return (int32_t)(picked ? cell : -1);
}

KD_FUNCTION void note_steering(int32_t item, const kd_constants *c)
{
    c->sums[(int32_t)c->cells + item] = c->steering[item];
}
