#define KD_STAGES(stage) THIN_STAGES(stage) stage(lossy_map, helix)
#include "../magnet_kernel.h"

/* The exact helix. The momenta are canonical, so the hard edges are in the map. */
KD_FUNCTION bool helix(kd_particle *p, const kd_constants *c)
{
    const kd_real k = c->piece.helix.half_strength, length = c->piece.helix.length;
    const kd_real x = p->x - c->piece.helix.x, y = p->y - c->piece.helix.y;
    const kd_real a = kd_fma(k, y, p->px) * p->motion.over_momentum,
                  b = kd_fma(-k, x, p->py) * p->motion.over_momentum;
    const kd_real sine2 = kd_fma(a, a, b * b), secant = kd_rsqrt(1 - sine2), dt = p->dt;
    /* Half the angle through which the slopes turn. */
    const kd_real turn = k * length * secant * p->motion.over_momentum, z = turn * turn;
    const kd_real cosine = kd_fma(-z, stumpff(z, 2), 1), sinc = kd_fma(-z, stumpff(z, 3), 1),
                  sine = turn * sinc, chord = length * secant * sinc;
    const kd_real dx = chord * kd_fma(a, cosine, b * sine),
                  dy = chord * kd_fma(b, cosine, -a * sine);
    const bool arrives = (sine2 < 1) & (z < 5);
    p->x += arrives ? dx : 0;
    p->y += arrives ? dy : 0;
    p->px += arrives ? k * dy : 0;
    p->py -= arrives ? k * dx : 0;
    take_path(p, length, secant_excess(sine2, secant), c->piece.helix.pace);
    p->dt = arrives ? p->dt : dt;
    return arrives & is_near(p);
}
