/* The transverse field of a Gaussian beam (Bassetti and Erskine, CERN-ISR-TH/80-06). Its two terms
 * all but cancel, so it is in double whatever the precision. For kernel files. */
#pragma once

#include <kickdrift/kernel.h>
#include <kickdrift/kernel/special.h>

/* The formula needs an ellipse, so the axes of a round beam are made to differ by this share. */
#define LEAST_FLATTENING 1e-7

typedef struct {
    double cosine, sine;         /* of the longer axis, from x towards y */
    double per_major, per_minor; /* 1/(sqrt(2) sigma), along that axis and across it */
    double per_focus;            /* 1/sqrt(2 (major^2 - minor^2)) */
    double aspect, over_aspect;  /* minor over major, and its inverse */
} cross_section;

/* From the beam's second moments (m^2). */
KD_FUNCTION cross_section cross_section_of(double xx, double xy, double yy)
{
    const double mean = (xx + yy) / 2, least = LEAST_FLATTENING * mean, given = (xx - yy) / 2;
    const bool is_round = kd_fma_double(given, given, xy * xy) < least * least;
    const double half = is_round ? least : given;
    const double area2 =
        kd_fma_double(is_round ? mean + least : xx, is_round ? mean - least : yy, -xy * xy);
    /* The variances along the axes are mean + excess and mean - excess. */
    const double excess = kd_sqrt_double(kd_fma_double(half, half, xy * xy));
    const double longer = excess + kd_abs_double(half), major2 = mean + excess;
    const double norm = kd_rsqrt_double(2 * excess * longer);
    const double over_aspect = major2 * kd_rsqrt_double(area2);
    const double per_major = kd_rsqrt_double(2 * major2);
    const cross_section beam = {(half < 0 ? xy : longer) * norm,
                                (half < 0 ? longer : xy) * norm,
                                per_major,
                                per_major * over_aspect,
                                kd_rsqrt_double(4 * excess),
                                1 / over_aspect,
                                over_aspect};
    return beam;
}

/* The field is scaled to 1/r far away. */
typedef struct {
    double x, y;             /* 1/m */
    double u, v;             /* m: the place, along the longer axis and across it */
    double along_u, along_v; /* 1/m */
    double density;          /* over that at the centre */
} gaussian_field;

KD_FUNCTION gaussian_field field_at(const cross_section *beam, double x, double y)
{
    const double u = kd_fma_double(beam->cosine, x, beam->sine * y);
    const double v = kd_fma_double(beam->cosine, y, -beam->sine * x);
    const double a = u * beam->per_major, b = v * beam->per_minor;
    const double exponent = kd_fma_double(a, a, b * b);
    const double re = u * beam->per_focus, im = kd_abs_double(v) * beam->per_focus;
    kd_complex w = kd_faddeeva_above(re, im);
    double density = 0;
    if (exponent < 40) { /* beyond which the second term is lost in rounding, so a GPU skips it */
        const kd_complex inner = kd_faddeeva_above(re * beam->aspect, im * beam->over_aspect);
        density = kd_exp_double(-exponent);
        w.re = kd_fma_double(-density, inner.re, w.re);
        w.im = kd_fma_double(-density, inner.im, w.im);
    }
    const double size = 1.7724538509055159 * beam->per_focus; /* sqrt(pi) */
    const double along_u = size * w.im, along_v = size * (v > 0 ? w.re : (v < 0 ? -w.re : 0));
    const gaussian_field field = {kd_fma_double(beam->cosine, along_u, -beam->sine * along_v),
                                  kd_fma_double(beam->sine, along_u, beam->cosine * along_v),
                                  u,
                                  v,
                                  along_u,
                                  along_v,
                                  density};
    return field;
}

/* The sum of m_ij df_i/dx_j, for a symmetric matrix m. A Gaussian solves the heat equation, so its
 * potential falls by half of this when its second moments grow by m. */
KD_FUNCTION double weighted_gradient(const cross_section *beam, const gaussian_field *f, double xx,
                                     double xy, double yy)
{
    const double cosine = (beam->cosine - beam->sine) * (beam->cosine + beam->sine);
    const double sine = 2 * beam->cosine * beam->sine, half = (xx - yy) / 2;
    const double stretching = kd_fma_double(half, cosine, xy * sine);
    const double shearing = kd_fma_double(xy, cosine, -half * sine);
    const double outside = kd_fma_double(-f->u, f->along_u, kd_fma_double(-f->v, f->along_v, 1));
    const double stretch =
        kd_fma_double(-f->density, (beam->aspect + beam->over_aspect) / 2, outside);
    const double shear = kd_fma_double(f->v, f->along_u, -f->u * f->along_v);
    return kd_fma_double(4 * beam->per_focus * beam->per_focus,
                         kd_fma_double(stretching, stretch, shearing * shear),
                         (xx + yy) * f->density * beam->per_major * beam->per_minor);
}
