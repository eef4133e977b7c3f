/* The transverse field of a Gaussian beam that does not change (Bassetti and Erskine,
 * CERN-ISR-TH/80-06). Its two terms all but cancel, so it is in double whatever the precision. */
#define KD_COLUMNS(column)                                                                         \
    column(read, dt) column(read, x) column(write, px) column(read, y) column(write, py)
#define KD_STAGES(stage) stage(map, kick)
#include "../../common/complex.h"

typedef struct {
    double center_x, center_y;    /* m */
    double per_major, per_minor;  /* 1/(sqrt(2) sigma), along the longer axis and the shorter */
    double per_focus;             /* 1/sqrt(2 (major^2 - minor^2)) */
    double aspect, over_aspect;   /* minor over major, and its inverse */
    double upright;               /* 1 if y is the longer axis, else 0 */
    double center_dt, per_length; /* s, 1/(sqrt(2) sigma_dt) */
    double spacing, per_spacing;  /* s between bunches; 0 for a single one */
    double strength;
} kd_constants;

/* Faddeeva's w(z) for Im z >= 0, to 1e-13: Weideman's series of 32 terms (SIAM J. Numer. Anal. 31
 * (1994) 1497), with the coefficients by his Fourier sum. */
KD_FUNCTION phasor faddeeva(double re, double im)
{
    const double scale = 4.756828460010884;
    const double terms[] = {
        2.57225340812457,        2.263537299900269,       1.8256696296324813,
        1.3455441692345449,      0.90192548936479988,     0.54601397206393432,
        0.29544451071508715,     0.14060716226893771,     0.05730440352983722,
        0.019006155784845536,    0.0045195411053493405,   0.00039259136070063941,
        -0.00024532980270017642, -0.00013075449254618495, -2.140961920165781e-05,
        6.8210319440203333e-06,  4.4015317314119944e-06,  4.255833137845383e-07,
        -4.1840763695623985e-07, -1.4813078903939285e-07, 2.2930439058641565e-08,
        2.3797556918171519e-08,  8.1248914306772684e-10,  -3.2080153655251966e-09,
        -5.2310198915896738e-10, 4.1537454269237978e-10,  1.1658251291940913e-10,
        -5.5442430194491454e-11, -2.1543485542226933e-11, 8.0305138655855736e-12,
        3.7408217613093878e-12,  -1.3034837519469384e-12};
    const double over_size = 1 / kd_fma_double(scale + im, scale + im, re * re);
    const phasor inverse = phasor_of((scale + im) * over_size, re * over_size); /* of scale - i z */
    const phasor z = times(phasor_of(scale - im, re), inverse);
    phasor sum = phasor_of(terms[31], 0);
    KD_UNROLL
    for (int n = 30; n >= 0; n--)
        sum = times_plus(sum, z, phasor_of(terms[n], 0));
    return times(inverse, times_plus(plus(sum, sum), inverse, phasor_of(0.5641895835477563, 0)));
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    const double x = p->x - c->center_x, y = p->y - c->center_y, since = p->dt - c->center_dt;
    const double u = c->upright > 0 ? y : x, signed_v = c->upright > 0 ? x : y,
                 v = kd_abs_double(signed_v);
    const double t = kd_fma_double(-kd_floor_double(kd_fma_double(since, c->per_spacing, 0.5)),
                                   c->spacing, since) *
                     c->per_length;
    const double a = u * c->per_major, b = v * c->per_minor;
    const phasor inner = faddeeva(u * c->per_focus * c->aspect, v * c->per_focus * c->over_aspect);
    const phasor field = scaled_plus(inner, -kd_exp_double(-kd_fma_double(a, a, b * b)),
                                     faddeeva(u * c->per_focus, v * c->per_focus));
    const double size = c->strength * kd_exp_double(-t * t);
    const double along_u = size * field.im,
                 along_v = size * (signed_v > 0 ? field.re : (signed_v < 0 ? -field.re : 0));
    p->px += (kd_real)(c->upright > 0 ? along_v : along_u);
    p->py += (kd_real)(c->upright > 0 ? along_u : along_v);
}
