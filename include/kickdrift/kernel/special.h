/* More functions of the dialect, for a kernel file that includes this after kickdrift/kernel.h.
 * Like those of math.h they vectorise, and give the same bits on every CPU and GPU. */
#ifndef KICKDRIFT_KERNEL_SPECIAL_H
#define KICKDRIFT_KERNEL_SPECIAL_H

#include <kickdrift/kernel/math.h>

/* The angle of (x, y) from -pi to pi, within 3 units in the last place. Unlike C's it takes -0 for
 * 0, and is NaN if both are infinite. The arctangent's series, about the nearest multiple of pi/4.
 */
KD_FUNCTION double kd_atan2_double(double y, double x)
{
    const double u = kd_abs_double(x), v = kd_abs_double(y);
    const double low = u < v ? u : v, high = u < v ? v : u;
    const bool diagonal = low > 0.41421356237309503 * high;
    const double half = high > 1e308 ? 0.5 : 1; /* so that the sum does not overflow */
    const double rise = diagonal ? half * (low - high) : low;
    const double t = u + v == 0 ? 0 : rise / (diagonal ? half * low + half * high : high);
    double series = 0;
    KD_UNROLL
    for (int k = 19; k >= 0; k--)
        series = kd_fma_double(series, -t * t, 1.0 / (2 * k + 1));
    const double octant = kd_fma_double(t, series, diagonal ? KD_PI / 4 : 0);
    const double quadrant = u < v ? KD_PI / 2 - octant : octant;
    const double upper = x < 0 ? KD_PI - quadrant : quadrant;
    return y < 0 ? -upper : upper;
}

/* x^y for a finite x > 0. An error in ln x would grow by y, so it is kept in two doubles:
 * x = 2^k (1 + f), and ln(1 + f) = 2 atanh(s) with s = f/(2 + f). */
KD_FUNCTION double kd_pow_of_positive(double x, double y)
{
    const uint64_t root_half = 0x3fe6a09e667f3bcdUL, one = 0x3ff0000000000000UL;
    const bool subnormal = x < 2.2250738585072014e-308;
    const uint64_t bits =
        kd_double_to_bits(subnormal ? x * 18014398509481984.0 : x) + (one - root_half);
    const double biased = kd_double_from_bits(kd_double_to_bits(KD_ROUNDER) + (bits >> 52));
    const double k = biased - (KD_ROUNDER + 1023) - (subnormal ? 54.0 : 0.0);
    const double f = kd_double_from_bits((bits & 0x000fffffffffffffUL) + root_half) - 1;
    const double s = f / (2 + f), s2 = s * s;
    const double rest = kd_fma_double(-s, f, f - 2 * s) * (1 - s) * (1 + s2); /* of 2 atanh(s) */
    double series = 2.0 / 23;
    KD_UNROLL
    for (int n = 21; n >= 3; n -= 2)
        series = kd_fma_double(s2, series, 2.0 / n);
    const double whole = k * KD_LN2_HIGH, first = whole + 2 * s;
    const double second =
        kd_fma_double(s * s2, series, k * KD_LN2_LOW + rest + (whole - first + 2 * s));
    const double high = first + second, low = first - high + second;
    const double product = y * high, lost = kd_fma_double(y, low, kd_fma_double(y, high, -product));
    return kd_exp_double(product) * (kd_abs_double(product) < 750 ? 1 + lost : 1);
}

/* x^y, within 3 + |y ln x|/32 units in the last place. Its special cases are C's. */
KD_FUNCTION double kd_pow_double(double x, double y)
{
    const double infinity = kd_double_from_bits(0x7ff0000000000000UL);
    const double nan = kd_double_from_bits(0x7ff8000000000000UL), size = kd_abs_double(x);
    const bool usual = (size > 0) & (size < infinity), whole = kd_floor_double(y) == y;
    const double extreme = (size == 0 ? -y : y) * infinity > 0 ? infinity : 0;
    const double unusual = ((size >= 0) & (kd_abs_double(y) >= 0)) ? extreme : nan;
    const double power = usual ? kd_pow_of_positive(size, y) : unusual;
    const bool odd = whole & (kd_floor_double(y / 2) != y / 2);
    const uint64_t sign = kd_double_to_bits(odd ? x : 1) & 0x8000000000000000UL;
    const double signed_power = kd_double_from_bits(kd_double_to_bits(power) | sign);
    const bool is_one = (y == 0) | (x == 1) | ((x == -1) & (kd_abs_double(y) == infinity));
    return is_one ? 1 : ((usual & (x < 0) & !whole) ? nan : signed_power);
}

KD_FUNCTION kd_real kd_atan2(kd_real y, kd_real x)
{
    return (kd_real)kd_atan2_double(y, x);
}

KD_FUNCTION kd_real kd_pow(kd_real x, kd_real y)
{
    return (kd_real)kd_pow_double(x, y);
}

typedef struct {
    double re, im;
} kd_complex;

/* a b + c */
KD_FUNCTION kd_complex kd_complex_fma(kd_complex a, kd_complex b, double c_re, double c_im)
{
    const kd_complex sum = {kd_fma_double(a.re, b.re, kd_fma_double(-a.im, b.im, c_re)),
                            kd_fma_double(a.re, b.im, kd_fma_double(a.im, b.re, c_im))};
    return sum;
}

/* The sum of terms[2 n] z^n for n below 16. The terms are real, so dividing by the quadratic that
 * has z for a root takes half the work of Horner's rule. */
KD_FUNCTION kd_complex kd_alternate_terms(const double *terms, kd_complex z)
{
    const double trace = 2 * z.re, norm = kd_fma_double(z.re, z.re, z.im * z.im);
    double slope = terms[30], rest = terms[28];
    KD_UNROLL
    for (int n = 26; n >= 0; n -= 2) {
        const double next = kd_fma_double(trace, slope, rest);
        rest = kd_fma_double(-norm, slope, terms[n]);
        slope = next;
    }
    const kd_complex sum = {kd_fma_double(slope, z.re, rest), slope * z.im};
    return sum;
}

/* Faddeeva's w(z) = exp(-z^2) erfc(-i z), ONLY for Im z >= 0 and |z| < 1e150, within 4e-13 of |w|.
 * Weideman's series of 32 terms (SIAM J. Numer. Anal. 31 (1994) 1497), with the coefficients by his
 * Fourier sum. */
KD_FUNCTION kd_complex kd_faddeeva_above(double re, double im)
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
    const kd_complex inverse = {(scale + im) * over_size, re * over_size}; /* of scale - i z */
    const kd_complex z = {kd_fma_double(2 * scale, inverse.re, -1), 2 * scale * inverse.im};
    const kd_complex square = {kd_fma_double(z.re, z.re, -z.im * z.im), 2 * z.re * z.im};
    const kd_complex even = kd_alternate_terms(terms, square);
    const kd_complex sum =
        kd_complex_fma(kd_alternate_terms(terms + 1, square), z, even.re, even.im);
    const kd_complex twice = {2 * inverse.re, 2 * inverse.im};
    return kd_complex_fma(inverse, kd_complex_fma(sum, twice, 0.5641895835477563, 0), 0, 0);
}

/* The same in the whole plane, which is slower: below the axis w(z) = 2 exp(-z^2) - w(-z). */
KD_FUNCTION kd_complex kd_faddeeva(double re, double im)
{
    const bool below = im < 0;
    const kd_complex above = kd_faddeeva_above(below ? -re : re, kd_abs_double(im));
    const double size = 2 * kd_exp_double((im - re) * (im + re));
    const double half_turns = size > 0 ? re * im * (-2 / KD_PI) : 0;
    const kd_complex w = {
        below ? kd_fma_double(size, kd_cospi_double(half_turns), -above.re) : above.re,
        below ? kd_fma_double(size, kd_sinpi_double(half_turns), -above.im) : above.im};
    return w;
}

#endif
