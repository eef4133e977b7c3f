/* The transverse moments of the beam or of each bunch, as exact sums; or, with a cell for each, the
 * first particles themselves. */
#define KD_COLUMNS(column)                                                                         \
    column(read, dt) column(read, x) column(read, px) column(read, y) column(read, py)
#define KD_BUFFERS(buffer) buffer(read, slots)
#define KD_STAGES(stage)                                                                           \
    stage(sum, powers, 10) stage(sum, pick, 4) stage(sum, powers_in_windows, 10)
#include "../../common/windows.h"

#define UNIT 4.0 /* sums are fastest with terms below 1 */

enum { FIRST_POWERS = 4, SECOND_POWERS = 3 /* in each plane: uu, u pu, pu pu */ };

typedef struct {
    uint64_t particles, first_id;
    window_layout layout;
    kd_real end; /* bins */
    const int32_t *slots;
} kd_constants;

KD_FUNCTION int32_t pick(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    terms[0] = kd_product(p->x, 1 / UNIT);
    terms[1] = kd_product(p->px, 1 / UNIT);
    terms[2] = kd_product(p->y, 1 / UNIT);
    terms[3] = kd_product(p->py, 1 / UNIT);
    const uint64_t place = p->event.id - c->first_id;
    return place < c->particles ? (int32_t)place : -1;
}

KD_FUNCTION void square(double u, double pu, kd_term *terms)
{
    terms[0] = kd_product(u / UNIT, u / UNIT);
    terms[1] = kd_product(u / UNIT, pu / UNIT);
    terms[2] = kd_product(pu / UNIT, pu / UNIT);
}

KD_FUNCTION int32_t powers(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    pick(p, c, terms);
    square(p->x, p->px, terms + FIRST_POWERS);
    square(p->y, p->py, terms + FIRST_POWERS + SECOND_POWERS);
    return 0;
}

KD_FUNCTION int32_t powers_in_windows(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    const window_place place = find_window(&c->layout, c->slots, p->dt);
    powers(p, c, terms);
    return is_inside(place, c->end) ? place.window : -1;
}
