/* What a bend has beyond the other magnets. */
#define KD_STAGES(stage)                                                                           \
    KICK_STAGES(stage)                                                                             \
    stage(lossy_map, matrix) stage(lossy_map, sector) stage(map, edge) stage(map, enter)           \
        stage(map, leave)
#include "../magnet_kernel.h"

/* A helix in a uniform field, from the entry plane to the exit plane. It divides by neither k0 nor
 * the curvature. Its terms all but cancel, so it is in double whatever the precision. */
KD_FUNCTION bool sector(kd_particle *p, const kd_constants *c)
{
    const double cosine = c->piece.arc.cosine, sine = c->piece.arc.sine, k0 = c->piece.arc.k0;
    const double x = p->x, px = p->px, py = p->py, momentum = 1.0 + p->motion.delta;
    const double level2 = kd_fma_double(momentum, momentum, -py * py); /* px^2 + pz^2 */
    const double pz = kd_sqrt_double(kd_fma_double(-px, px, level2));
    /* In the axes of the exit: the momentum at the entry, and the distance to go. */
    const double across = kd_fma_double(px, cosine, pz * sine),
                 along = kd_fma_double(pz, cosine, -px * sine);
    const double distance = kd_fma_double(x, sine, c->piece.arc.chord);
    const double new_px = kd_fma_double(-k0, distance, across);
    const double u = distance / (along + kd_sqrt_double(kd_fma_double(-new_px, new_px, level2)));
    /* k0 u is the tangent of half the angle that the particle turns through. */
    const double tangent2 = k0 * u * (k0 * u);
    double series = 0;
    KD_UNROLL
    for (int k = 12; k >= 0; k--)
        series = kd_fma_double(series, -tangent2, 2.0 / (2 * k + 1));
    const double reach = u * series; /* m: the path over the momentum */
    const double excess = kd_fma_double(momentum, reach, -c->piece.arc.length);
    const double delay = kd_fma_double(excess, c->piece.arc.pace + p->motion.lag,
                                       c->piece.arc.length * p->motion.lag);
    const bool arrives = tangent2 < 0.09;
    p->x =
        (kd_real)(arrives ? kd_fma_double(x, cosine,
                                          kd_fma_double(u, across + new_px, -c->piece.arc.sagitta))
                          : x);
    p->px = (kd_real)(arrives ? new_px : px);
    p->y += (kd_real)(arrives ? py * reach : 0);
    p->dt += (kd_real)(arrives ? delay : 0);
    return arrives & is_near(p);
}

KD_FUNCTION void edge(kd_particle *p, const kd_constants *c)
{
    p->px = kd_fma(c->piece.edge.horizontal, p->x, p->px);
    p->py = kd_fma(c->piece.edge.vertical, p->y, p->py);
}

KD_FUNCTION void enter(kd_particle *p, const kd_constants *c)
{
    enter_axes(&p->x, &p->px, &p->y, &p->py, c->piece.frame.own);
}

KD_FUNCTION void leave(kd_particle *p, const kd_constants *c)
{
    leave_axes(&p->x, &p->px, &p->y, &p->py, c->piece.frame.own);
    p->dt += c->piece.frame.delay;
}
