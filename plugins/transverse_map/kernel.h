/* A betatron rotation from one set of optics to another, by a phase that follows delta and the
 * actions. As in PyHEADTAIL, the actions are taken before the dispersion is. */
#define KD_COLUMNS(column)                                                                         \
    column(read, dE) column(write, x) column(write, px) column(write, y) column(write, py)
#define KD_STAGES(stage) stage(map, rotate)
#define KD_MOTION
#include <kickdrift/kernel.h>

enum { CHROMATIC_ORDERS = 4 };

typedef struct {
    kd_real beta, alpha, half_over_beta, dispersion, end_dispersion;
    kd_real by_cosine[4], by_sine[4]; /* the matrix, row after row */
    /* In half turns: */
    kd_real phase, chromatic[CHROMATIC_ORDERS], per_action[2];
} plane;

typedef struct {
    plane x, y;
} kd_constants;

KD_FUNCTION kd_real action_of(kd_real u, kd_real pu, const plane *own)
{
    const kd_real normal = kd_fma(own->alpha, u, own->beta * pu);
    return kd_fma(u, u, normal * normal) * own->half_over_beta;
}

KD_FUNCTION void advance(kd_real *u, kd_real *pu, const plane *own, kd_real delta, kd_real action_x,
                         kd_real action_y)
{
    kd_real chromatic = 0;
    KD_UNROLL
    for (int n = CHROMATIC_ORDERS - 1; n >= 0; n--)
        chromatic = kd_fma(chromatic, delta, own->chromatic[n]);
    const kd_real phase =
        own->phase + kd_fma(chromatic, delta,
                            kd_fma(own->per_action[0], action_x, own->per_action[1] * action_y));
    const kd_real cosine = kd_cospi(phase), sine = kd_sinpi(phase);
    const kd_real start = kd_fma(-own->dispersion, delta, *u);
    kd_real m[4];
    KD_UNROLL
    for (int k = 0; k < 4; k++)
        m[k] = kd_fma(own->by_cosine[k], cosine, own->by_sine[k] * sine);
    *u = kd_fma(m[0], start, kd_fma(m[1], *pu, own->end_dispersion * delta));
    *pu = kd_fma(m[2], start, m[3] * *pu);
}

KD_FUNCTION void rotate(kd_particle *p, const kd_constants *c)
{
    const kd_real action_x = action_of(p->x, p->px, &c->x),
                  action_y = action_of(p->y, p->py, &c->y);
    advance(&p->x, &p->px, &c->x, p->motion.delta, action_x, action_y);
    advance(&p->y, &p->py, &c->y, p->motion.delta, action_x, action_y);
}
