/* The dialect's functions. They have no branches, so they vectorise, and use only correctly
 * rounded operations, so every CPU and GPU gives the same bits.
 *
 * Plain names work on kd_real; names that end in _double work on double in either precision. */
#ifndef KICKDRIFT_KERNEL_MATH_H
#define KICKDRIFT_KERNEL_MATH_H

#include <kickdrift/kernel/types.h>

#define KD_PI 3.141592653589793238462643383279502884

/* 1.5 * 2^52: adding it rounds to a whole number, which then stands in the low bits. */
#define KD_ROUNDER 6755399441055744.0

/* a * b + c, rounded once. Nothing else is ever contracted. */
KD_FUNCTION double kd_fma_double(double a, double b, double c)
{
    return KD_BUILTIN(fma)(a, b, c);
}

KD_FUNCTION kd_real kd_fma(kd_real a, kd_real b, kd_real c)
{
    return KD_REAL_BUILTIN(fma)(a, b, c);
}

KD_FUNCTION double kd_sqrt_double(double x)
{
    return KD_BUILTIN(sqrt)(x);
}

KD_FUNCTION kd_real kd_sqrt(kd_real x)
{
    return KD_REAL_BUILTIN(sqrt)(x);
}

/* 1/sqrt(x) for a positive normal x, within 1 unit in the last place, and faster than a root alone.
 * Halving the bits gives a y with x y^2 in [3/4, 27/32]. A minimax parabola in that brings y within
 * 1.6e-5, and the binomial series of what is left does the rest. */
KD_FUNCTION double kd_rsqrt_double(double x)
{
    const double seed = kd_double_from_bits((0x5fe40000 - (kd_double_to_bits(x) >> 33)) << 32);
    const double z = x * seed * seed;
    const double y = seed * kd_fma_double(z, kd_fma_double(z, 0.66315208, -1.76092696), 2.1023543);
    const double rest = kd_fma_double(-x * y, y, 1);
    const double series = kd_fma_double(rest, kd_fma_double(rest, 0.3125, 0.375), 0.5);
    return kd_fma_double(y * rest, series, y);
}

KD_FUNCTION kd_real kd_rsqrt(kd_real x)
{
#if KD_SINGLE
    const float seed = kd_float_from_bits(0x5f200000 - (kd_float_to_bits(x) >> 1));
    const float z = x * seed * seed;
    const float y = seed * kd_fma(z, kd_fma(z, 0.66315208F, -1.76092696F), 2.1023543F);
    return kd_fma(y * kd_fma(-x * y, y, 1), 0.5F, y);
#else
    return kd_rsqrt_double(x);
#endif
}

KD_FUNCTION double kd_abs_double(double x)
{
    return KD_BUILTIN(fabs)(x);
}

KD_FUNCTION kd_real kd_abs(kd_real x)
{
    return KD_REAL_BUILTIN(fabs)(x);
}

KD_FUNCTION double kd_floor_double(double x)
{
    return KD_BUILTIN(floor)(x);
}

KD_FUNCTION kd_real kd_floor(kd_real x)
{
    return KD_REAL_BUILTIN(floor)(x);
}

/* (-1)^k sin(pi r) for |r| <= 1/2, with k in the low bits of `rounded`. The polynomial is a
 * least-squares fit of sin(pi r)/r at Chebyshev points, good to 4e-17. */
KD_FUNCTION double kd_half_wave(double r, double rounded)
{
    const double r2 = r * r;
    double sum = kd_fma_double(r2, 7.44221524875523e-07, -2.187599801324508e-05);
    sum = kd_fma_double(r2, sum, 0.00046628761320908146);
    sum = kd_fma_double(r2, sum, -0.007370427626347463);
    sum = kd_fma_double(r2, sum, 0.0821458861850659);
    sum = kd_fma_double(r2, sum, -0.5992645292891801);
    sum = kd_fma_double(r2, sum, 2.5501640398760843);
    sum = kd_fma_double(r2, sum, -5.167712780049947);
    sum = kd_fma_double(r2, sum, 3.141592653589793);
    return sum * kd_double_from_bits(kd_double_to_bits(r) ^ (kd_double_to_bits(rounded) << 63));
}

/* sin(pi x) and cos(pi x), within 4e-16, for |x| < 2^51. */
KD_FUNCTION double kd_sinpi_double(double x)
{
    const double rounded = x + KD_ROUNDER;
    return kd_half_wave(x - (rounded - KD_ROUNDER), rounded);
}

KD_FUNCTION double kd_cospi_double(double x)
{
    const double rounded = x + KD_ROUNDER;
    return kd_half_wave(0.5 - kd_abs_double(x - (rounded - KD_ROUNDER)), rounded);
}

#if KD_SINGLE
#define KD_ROUNDER_SINGLE 12582912.0F

/* As kd_half_wave, good to 3e-8. */
KD_FUNCTION float kd_half_wave_single(float r, float rounded)
{
    const float r2 = r * r;
    float sum = kd_fma(r2, 0.07824674993753433F, -0.5986353158950806F);
    sum = kd_fma(r2, sum, 2.550145149230957F);
    sum = kd_fma(r2, sum, -5.167715072631836F);
    sum = kd_fma(r2, sum, 3.1415927410125732F);
    return sum * kd_float_from_bits(kd_float_to_bits(r) ^ (kd_float_to_bits(rounded) << 31));
}

/* Past 2^22 a float holds no phase, and the reduction would leave the polynomial's range. */
KD_FUNCTION float kd_limit_phase(float x)
{
    return KD_BUILTIN(fabsf)(x) > 4194304.0F ? 0.0F : x;
}

KD_FUNCTION kd_real kd_sinpi(kd_real x)
{
    const float phase = kd_limit_phase(x);
    const float rounded = phase + KD_ROUNDER_SINGLE;
    return kd_half_wave_single(phase - (rounded - KD_ROUNDER_SINGLE), rounded);
}

KD_FUNCTION kd_real kd_cospi(kd_real x)
{
    const float phase = kd_limit_phase(x);
    const float rounded = phase + KD_ROUNDER_SINGLE;
    return kd_half_wave_single(0.5F - kd_abs(phase - (rounded - KD_ROUNDER_SINGLE)), rounded);
}
#else
KD_FUNCTION kd_real kd_sinpi(kd_real x)
{
    return kd_sinpi_double(x);
}

KD_FUNCTION kd_real kd_cospi(kd_real x)
{
    return kd_cospi_double(x);
}
#endif

/* ln 2 in two parts; the first has few enough bits that its product with an exponent is exact. */
#define KD_LN2_HIGH 0.6931471803691238
#define KD_LN2_LOW 1.9082149292705877e-10

/* 2^k for a whole k in the range of normal numbers. */
KD_FUNCTION double kd_power_of_two(double k)
{
    return kd_double_from_bits((kd_double_to_bits(k + KD_ROUNDER) + 1023) << 52);
}

/* e^x = 2^k e^r with |r| <= ln(2)/2, by Taylor's series; within 2 units in the last place. */
KD_FUNCTION double kd_exp_double(double x)
{
    const double limited = x < -746 ? -746 : (x > 710 ? 710 : x);
    const double k = kd_fma_double(limited, 1.4426950408889634, KD_ROUNDER) - KD_ROUNDER;
    const double r = kd_fma_double(-k, KD_LN2_LOW, kd_fma_double(-k, KD_LN2_HIGH, limited));
    double factorial = 6227020800.0; /* 13! */
    double sum = 1 / factorial;
    KD_UNROLL
    for (int n = 13; n > 0; n--) {
        factorial /= n;
        sum = kd_fma_double(r, sum, 1 / factorial);
    }
    /* Two factors, so that overflow and gradual underflow come out right. */
    const double half = kd_fma_double(k, 0.5, KD_ROUNDER) - KD_ROUNDER;
    return sum * kd_power_of_two(half) * kd_power_of_two(k - half);
}

/* ln(x/2^scale) for a positive normal x, within 2 units in the last place: k ln 2 + 2 atanh(s),
 * with x/2^scale = 2^k (1 + f) and s = f/(2 + f). */
KD_FUNCTION double kd_log_of_normal(double x, double scale)
{
    const uint64_t root_half = 0x3fe6a09e667f3bcdUL, one = 0x3ff0000000000000UL;
    const uint64_t shifted = kd_double_to_bits(x) + (one - root_half);
    const double biased = kd_double_from_bits(kd_double_to_bits(KD_ROUNDER) + (shifted >> 52));
    const double k = biased - (KD_ROUNDER + 1023) - scale;
    const double f = kd_double_from_bits((shifted & 0x000fffffffffffffUL) + root_half) - 1;
    const double s = f / (2 + f), s2 = s * s;
    double sum = 2.0 / 23;
    KD_UNROLL
    for (int n = 21; n >= 3; n -= 2)
        sum = kd_fma_double(s2, sum, 2.0 / n);
    const double log_fraction = kd_fma_double(-s, kd_fma_double(-s2, sum, f), f);
    return kd_fma_double(k, KD_LN2_HIGH, kd_fma_double(k, KD_LN2_LOW, log_fraction));
}

KD_FUNCTION double kd_log_double(double x)
{
    const double infinity = kd_double_from_bits(0x7ff0000000000000UL);
    const bool subnormal = x < 2.2250738585072014e-308;
    const double result =
        kd_log_of_normal(subnormal ? x * 18014398509481984.0 : x, subnormal ? 54.0 : 0.0);
    const double not_positive = x == 0 ? -infinity : kd_double_from_bits(0x7ff8000000000000UL);
    const double positive = x < infinity ? result : x;
    return x > 0 ? positive : not_positive;
}

KD_FUNCTION kd_real kd_exp(kd_real x)
{
    return (kd_real)kd_exp_double(x);
}

KD_FUNCTION kd_real kd_log(kd_real x)
{
    return (kd_real)kd_log_double(x);
}

/* A point of a table and the rise to the next one, side by side so that one load fetches both. */
typedef struct __attribute__((aligned(2 * sizeof(kd_real)))) {
    kd_real value, rise;
} kd_knot;

#ifdef KD_VECTOR_KNOTS
#pragma omp declare simd uniform(table) notinbranch
__attribute__((pure, nothrow, visibility("hidden")))
kd_real KD_FOR_PRECISION(kd_knots)(const kd_knot *table, kd_real last, kd_real position);
#endif

/* The table at the fractional index `position`, linear between knots, for 0 <= position < last.
 * Anywhere else, NaN included, it is the value of knot `last`, so there are last + 1. On a CPU it
 * is fastest in a stage with no `if` or `?:`, where gcc can call the vector variants of
 * glue/knots.h. */
KD_FUNCTION kd_real kd_interpolate(const kd_knot *table, kd_real last, kd_real position)
{
#ifdef KD_VECTOR_KNOTS
    return KD_FOR_PRECISION(kd_knots)(table, last, position);
#else
    const kd_real inside = ((position >= 0) & (position < last)) ? position : last;
    const int32_t index = (int32_t)inside;
#ifdef KD_DEVICE
    const kd_knot knot = table[index];
#else
    const int32_t first = 2 * index; /* 32-bit indices are what vector gathers take */
    const kd_knot knot = {(&table->value)[first], (&table->value + 1)[first]};
#endif
    return kd_fma(inside - (kd_real)index, knot.rise, knot.value);
#endif
}

#endif
