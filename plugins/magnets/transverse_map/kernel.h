/* A betatron rotation from one set of optics to another, by a phase that follows delta and the
 * actions. */
#define KD_COLUMNS(column)                                                                         \
    column(read, dE) column(write, x) column(write, px) column(write, y) column(write, py)
#define KD_STAGES(stage) stage(map, linear) stage(map, detuned)
#define KD_MOTION
#include <kickdrift/kernel.h>

enum { CHROMATIC_ORDERS = 4 };

typedef struct {
    kd_real beta, alpha, half_over_beta, dispersion;
    kd_real orbit; /* m: the dispersion that the action leaves out */
    kd_real growth, over_mean_beta, end_alpha,
        end_dispersion; /* sqrt(end beta/beta), 1/sqrt(end beta beta) */
    /* In half turns: */
    kd_real phase, chromatic[CHROMATIC_ORDERS], per_action[2];
} plane;

typedef struct {
    plane x, y;
} kd_constants;

KD_FUNCTION kd_real action_of(kd_real position, kd_real pu, const plane *own, kd_real delta)
{
    const kd_real u = kd_fma(-own->orbit, delta, position);
    const kd_real normal = kd_fma(own->alpha, u, own->beta * pu);
    return kd_fma(u, u, normal * normal) * own->half_over_beta;
}

KD_FUNCTION kd_real phase_of(const plane *own, kd_real delta, kd_real action_x, kd_real action_y)
{
    kd_real chromatic = own->chromatic[CHROMATIC_ORDERS - 1];
    KD_UNROLL
    for (int n = CHROMATIC_ORDERS - 2; n >= 0; n--)
        chromatic = kd_fma(chromatic, delta, own->chromatic[n]);
    return own->phase + kd_fma(chromatic, delta,
                               kd_fma(own->per_action[0], action_x, own->per_action[1] * action_y));
}

/* (u, alpha u + beta pu) goes round a circle. */
KD_FUNCTION void advance(kd_real *u, kd_real *pu, const plane *own, kd_real delta, kd_real phase)
{
    const kd_real cosine = kd_cospi(phase), sine = kd_sinpi(phase);
    const kd_real a = kd_fma(-own->dispersion, delta, *u),
                  b = kd_fma(own->alpha, a, own->beta * *pu);
    const kd_real end_a = kd_fma(a, cosine, b * sine), end_b = kd_fma(b, cosine, -a * sine);
    *u = kd_fma(own->growth, end_a, own->end_dispersion * delta);
    *pu = kd_fma(-own->end_alpha, end_a, end_b) * own->over_mean_beta;
}

KD_FUNCTION void linear(kd_particle *p, const kd_constants *c)
{
    const kd_real delta = p->motion.delta;
    advance(&p->x, &p->px, &c->x, delta, kd_fma(c->x.chromatic[0], delta, c->x.phase));
    advance(&p->y, &p->py, &c->y, delta, kd_fma(c->y.chromatic[0], delta, c->y.phase));
}

KD_FUNCTION void detuned(kd_particle *p, const kd_constants *c)
{
    const kd_real delta = p->motion.delta, x = action_of(p->x, p->px, &c->x, delta),
                  y = action_of(p->y, p->py, &c->y, delta);
    advance(&p->x, &p->px, &c->x, delta, phase_of(&c->x, delta, x, y));
    advance(&p->y, &p->py, &c->y, delta, phase_of(&c->y, delta, x, y));
}
