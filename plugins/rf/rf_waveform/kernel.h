/* A voltage from a table, which repeats. Evenly spaced rows are indexed, and others searched. */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_BUFFERS(buffer) buffer(read, knots) buffer(read, places) buffer(read, steering)
#define KD_STAGES(stage)                                                                           \
    stage(map, indexed) stage(map, searched) stage(map, indexed_again) stage(map, searched_again)  \
        stage(map, undo_indexed) stage(map, undo_searched)
#include "../../common/steering.h"

typedef struct {
    double start;         /* s, the dt of the first row */
    double frequency;     /* Hz */
    double period;        /* in mean spacings of the rows */
    kd_real amplitude;    /* eV/V */
    kd_real last;         /* rows - 1 */
    kd_real wrap;         /* s */
    const kd_knot *knots; /* V, and V in a mean spacing; the last is 0 */
    const double *places; /* of the rows, in mean spacings */
    const double *steering;
} kd_constants;

KD_FUNCTION double place_at(double time, const kd_constants *c)
{
    const double periods = (time - c->start) * c->frequency;
    return (periods - kd_floor_double(periods)) * c->period;
}

KD_FUNCTION kd_real by_index(kd_real dt, const kd_constants *c)
{
    return kd_interpolate(c->knots, c->last, (kd_real)place_at(steered_time(c->steering, dt), c));
}

KD_FUNCTION kd_real by_search(kd_real dt, const kd_constants *c)
{
    const double place = place_at(steered_time(c->steering, dt), c);
    int32_t row = 0;
    for (int32_t rows = (int32_t)c->last + 1; rows > 1; rows -= rows / 2)
        row += c->places[row + rows / 2] <= place ? rows / 2 : 0;
    return kd_fma((kd_real)(place - c->places[row]), c->knots[row].rise, c->knots[row].value);
}

KD_FUNCTION void indexed(kd_particle *p, const kd_constants *c)
{
    const kd_real voltage = by_index(p->dt, c);
    p->dE = kd_fma(p->dt < c->wrap ? c->amplitude : 0, voltage, p->dE);
}

KD_FUNCTION void searched(kd_particle *p, const kd_constants *c)
{
    if (p->dt < c->wrap)
        p->dE = kd_fma(c->amplitude, by_search(p->dt, c), p->dE);
}

KD_FUNCTION void indexed_again(kd_particle *p, const kd_constants *c)
{
    const kd_real voltage = by_index(p->dt + c->wrap, c);
    p->dE = kd_fma(p->dt < 0 ? c->amplitude : 0, voltage, p->dE);
}

KD_FUNCTION void searched_again(kd_particle *p, const kd_constants *c)
{
    if (p->dt < 0)
        p->dE = kd_fma(c->amplitude, by_search(p->dt + c->wrap, c), p->dE);
}

KD_FUNCTION void undo_indexed(kd_particle *p, const kd_constants *c)
{
    p->dE = kd_fma(-c->amplitude, by_index(p->dt, c), p->dE);
}

KD_FUNCTION void undo_searched(kd_particle *p, const kd_constants *c)
{
    p->dE = kd_fma(-c->amplitude, by_search(p->dt, c), p->dE);
}
