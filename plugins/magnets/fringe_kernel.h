/* The ends of a dipole, for kernel files. docs/optics.md has the formulas. */
#pragma once

#define FRINGE_STAGES(stage) stage(lossy_map, sector) stage(map, dipole_fringe) stage(map, wedge)
#include "magnet_kernel.h"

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

/* The fringe's vertical focusing, and its derivatives by px, py and the momentum. */
typedef struct {
    kd_real value, by_px, by_py, by_momentum;
} focusing;

KD_FUNCTION focusing focusing_of(const kd_particle *p, const kd_constants *c)
{
    const kd_real momentum = 1 + p->motion.delta, b = c->piece.fringe.strength;
    const kd_real over_pz =
        kd_rsqrt(kd_fma(-p->px, p->px, kd_fma(-p->py, p->py, momentum * momentum)));
    const kd_real a = p->px * over_pz, v = p->py * over_pz, q = 1 / kd_fma(v, v, 1), u = a * q;
    const kd_real u_by_v = -2 * v * q * u, m = 1 / kd_fma(u, u, 1);
    /* The angle by which the gap turns the face back. */
    const kd_real across = kd_fma(v, v, 2), scale = c->piece.fringe.gap * m * over_pz,
                  lag = scale * kd_fma(a * a, across, 1);
    const kd_real sine = kd_sinpi(lag * (kd_real)(1 / KD_PI)),
                  cosine = kd_cospi(lag * (kd_real)(1 / KD_PI));
    const kd_real tangent = kd_fma(u, cosine, -sine) / kd_fma(u, sine, cosine),
                  slope = b * kd_fma(tangent, tangent, 1);
    /* Of atan(u) - lag: by a, by v, and by pz with px and py held. */
    const kd_real by_u = m * kd_fma(2 * u, lag, 1), by_a = kd_fma(by_u, q, -2 * scale * a * across),
                  by_v = kd_fma(by_u, u_by_v, -2 * scale * a * a * v),
                  by_pz = (lag - kd_fma(a, by_a, v * by_v)) * over_pz;
    const focusing found = {
        kd_fma(b, tangent, c->piece.fringe.fixed), slope * kd_fma(by_a, over_pz, -a * by_pz),
        slope * kd_fma(by_v, over_pz, -v * by_pz), slope * by_pz * momentum * over_pz};
    return found;
}

KD_FUNCTION void dipole_fringe(kd_particle *p, const kd_constants *c)
{
    const focusing f = focusing_of(p, c);
    const kd_real y = 2 * p->y / (1 + kd_sqrt(kd_fma(-2 * p->y, f.by_py, 1))), y2 = y * y;
    const kd_real cubic = c->piece.fringe.cubic * p->motion.over_momentum * y2;
    p->x = kd_fma(y2 * (kd_real)0.5, f.by_px, p->x);
    p->y = y;
    p->py = kd_fma(-y, kd_fma(4, cubic, f.value), p->py);
    p->dt = kd_fma(y2 * kd_fma(cubic, p->motion.over_momentum, f.by_momentum * (kd_real)-0.5),
                   c->piece.fringe.pace + p->motion.lag, p->dt);
}

/* What the gradient does between a slanted face and the body. */
KD_FUNCTION void wedge(kd_particle *p, const kd_constants *c)
{
    const kd_real across = c->piece.edge.vertical * p->y;
    p->px += kd_fma(c->piece.edge.horizontal * p->x, p->x, -across * p->y);
    p->py = kd_fma(-2 * across, p->x, p->py);
}
