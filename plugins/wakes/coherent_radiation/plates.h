/* One mode between parallel plates: F(u) = Ai'(Ai' + i Bi') + u Ai (Ai + i Bi), for u >= 0. */
#pragma once

#include <math.h>

typedef struct {
    double real, imaginary;
} mode_term;

/* Here the power series has lost as many digits as the asymptotic ones lack: F is good to 1e-6. */
static const double series_limit = 6.75;

/* Ai and Bi are sums of the two solutions of y'' = u y that start as 1 and as u. */
static mode_term by_power_series(long double u)
{
    const long double ai_at_0 = 0.355028053887817239260063186004183176L,
                      fall_at_0 = 0.258819403792806798405183560189203963L;
    long double value[2] = {ai_at_0, fall_at_0 * u}, slope[2] = {0, fall_at_0};
    for (int start = 0; start < 2; start++) {
        long double term = value[start];
        for (int power = start; term > 1e-22L; power += 3) {
            term *= u * u / (power + 2);
            slope[start] += term;
            term *= u / (power + 3);
            value[start] += term;
        }
    }
    const long double ai = value[0] - value[1], ai_slope = slope[0] - slope[1];
    return (mode_term){
        (double)(ai_slope * ai_slope + u * ai * ai),
        (double)(sqrtl(3) * (ai_slope * (slope[0] + slope[1]) + u * ai * (value[0] + value[1])))};
}

/* From the asymptotic series of Ai and Ai' in zeta = (2/3) u^(3/2). */
static double far_real_part(double u)
{
    const double zeta = 2 * u * sqrt(u) / 3;
    if (zeta > 300)
        return 0;
    double ai = 1, slope = 1, term = 1;
    for (int k = 1; k <= 20; k++) {
        term *= -(6.0 * k - 5) * (6 * k - 1) / (72 * k * zeta);
        ai += term;
        slope -= term * (6 * k + 1) / (6 * k - 1);
    }
    return sqrt(u) * exp(-2 * zeta) * (ai * ai + slope * slope) / (4 * M_PI);
}

/* Im F = (Ai Bi)''/2 = sum of Gamma(3k + 5/2)/(4 pi^(3/2) 12^k k! u^(3k + 5/2)), to its least term.
 */
static double far_imaginary_part(double u)
{
    double sum = 1, term = 1;
    for (int k = 1; k <= 11 && term > 1e-16; k++) {
        term *= (3 * k - 0.5) * (3 * k + 0.5) * (3 * k + 1.5) / (12 * k * u * u * u);
        sum += term;
    }
    return 3 * sum / (16 * M_PI * u * u * sqrt(u));
}

/* The sum of F((2p + 1)^2 first^2) over p >= 0, for `first` of at least 0.1. */
static mode_term sum_modes(double first)
{
    enum { MODES = 64 };
    /* The modes beyond these fall as p^-5, and are taken as an integral. */
    mode_term sum = {0, 3 / (128 * M_PI * first * pow(2 * MODES * first, 4))};
    for (int p = MODES - 1; p >= 0; p--) {
        const double root = (2 * p + 1) * first, u = root * root;
        const mode_term term = u < series_limit
                                   ? by_power_series(u)
                                   : (mode_term){far_real_part(u), far_imaginary_part(u)};
        sum.real += term.real;
        sum.imaginary += term.imaginary;
    }
    return sum;
}
