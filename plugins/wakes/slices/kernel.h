#define KD_COLUMNS(column) column(read, dt) column(read, x) column(read, y)
#define KD_STAGES(stage) stage(sum, offsets, 2)
#include "../slices.h"

typedef struct {
    kd_real from, per_bin, bins; /* s, 1/s */
} kd_constants;

KD_FUNCTION int32_t offsets(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    terms[0] = kd_product(p->x, 1 / OFFSET_UNIT);
    terms[1] = kd_product(p->y, 1 / OFFSET_UNIT);
    return slice_of(p->dt, c->from, c->per_bin, c->bins, -1);
}
