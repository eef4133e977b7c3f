/* The slip of an arc, after the reference's step. docs/physics.md derives both forms. */
#define KD_COLUMNS(column) column(write, dt) column(write, dE)
#define KD_STAGES(stage)                                                                           \
    stage(map, linear) stage(lossy_map, exact) stage(lossy_map, first_passage)                     \
        stage(lossy_map, second_passage) stage(map, undo_linear) stage(lossy_map, undo_exact)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real step;    /* eV */
    kd_real slip;    /* s/eV */
    kd_real transit; /* s, of the reference through the arc */
    kd_real at_rest; /* eV, the dE of a particle with no momentum */
    kd_frame frame;
    kd_real compaction[3];
    kd_real wrap; /* s */
} kd_constants;

KD_FUNCTION void linear(kd_particle *p, const kd_constants *c)
{
    p->dE -= c->step;
    p->dt = kd_fma(c->slip, p->dE, p->dt);
}

/* dt += transit ((1 + A)(1 + x)/(1 + delta) - 1) with x = dE/E and A the path's relative change,
 * arranged so that nothing cancels. */
KD_FUNCTION bool exact(kd_particle *p, const kd_constants *c)
{
    p->dE -= c->step;
    const kd_real x = p->dE * c->frame.over_energy;
    const kd_real u = x * kd_fma(x, c->frame.over_beta2, c->frame.two_over_beta2);
    const bool moving = (p->dE > c->at_rest) & (u > -1);
    const kd_real over_momentum = kd_rsqrt(1 + u);
    const kd_real excess = kd_momentum_excess(x, u, over_momentum, &c->frame);
    const kd_real delta = x + excess;
    const kd_real path =
        delta * kd_fma(delta, kd_fma(delta, c->compaction[2], c->compaction[1]), c->compaction[0]);
    const kd_real delay = kd_fma(path, 1 + x, -excess) * over_momentum;
    p->dt = moving ? kd_fma(c->transit, delay, p->dt) : p->dt;
    return moving;
}

/* Backwards, the slip comes first, and the step after it. */
KD_FUNCTION kd_constants slip_back(const kd_constants *c)
{
    kd_constants back = *c;
    back.step = 0;
    back.slip = -c->slip;
    back.transit = -c->transit;
    return back;
}

KD_FUNCTION void undo_linear(kd_particle *p, const kd_constants *c)
{
    const kd_constants back = slip_back(c);
    linear(p, &back);
    p->dE += c->step;
}

KD_FUNCTION bool undo_exact(kd_particle *p, const kd_constants *c)
{
    const kd_constants back = slip_back(c);
    const bool moving = exact(p, &back);
    p->dE += c->step;
    return moving;
}

/* Either solver, in a periodic ring: the constants of the other are 0. */
KD_FUNCTION bool either(kd_particle *p, const kd_constants *c)
{
    const bool moving = exact(p, c);
    p->dt = kd_fma(c->slip, p->dE, p->dt);
    return moving | (c->transit == 0);
}

/* A particle that is late by a whole turn only takes the step. */
KD_FUNCTION bool first_passage(kd_particle *p, const kd_constants *c)
{
    const kd_real dt = p->dt;
    const bool moving = either(p, c);
    p->dt = dt >= c->wrap ? dt - c->wrap : p->dt;
    return moving;
}

KD_FUNCTION bool second_passage(kd_particle *p, const kd_constants *c)
{
    const kd_real dt = p->dt;
    kd_constants again = *c;
    again.step = 0;
    p->dt += c->wrap;
    const bool moving = either(p, &again);
    p->dt = dt < 0 ? p->dt : dt;
    return moving;
}
