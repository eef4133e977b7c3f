#define KD_COLUMNS(column) column(read, dt) column(read, x) column(read, y)
#define KD_BUFFERS(buffer) buffer(read, slots)
#define KD_STAGES(stage) stage(sum, offsets, 2) stage(sum, offsets_in_windows, 2)
#include "../../common/slices.h"
#include "../../common/windows.h"

typedef struct {
    window_layout layout;
    kd_real end; /* bins */
    int32_t bins;
    double stretch;
    const int32_t *slots;
} kd_constants;

KD_FUNCTION int32_t offsets(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    terms[0] = kd_product(p->x, 1 / OFFSET_UNIT);
    terms[1] = kd_product(p->y, 1 / OFFSET_UNIT);
    return slice_of(p->dt, c->layout.from, c->layout.per_bin, c->end, -1);
}

KD_FUNCTION int32_t offsets_in_windows(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    offsets(p, c, terms);
    return bin_at(find_window(&c->layout, c->slots, p->dt), c->bins, c->end);
}
