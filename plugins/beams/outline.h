/* Where the particles of a matched bunch go, for kernel files. Its density is a function of
 * H = p^2 + U(dt) alone, with H in units of the highest that is filled. dt comes from the line
 * density, and p by rejection. In double, whatever the beam's precision. */
#pragma once

#include <kickdrift/kernel.h>

enum { LEVELS = 256, MOST_DRAWS = 4096 };

typedef struct {
    double before; /* the share of the bunch that is earlier */
    double height; /* U */
    double middle; /* eV, the dE of p = 0 */
} bunch_point;

typedef struct {
    double from, step; /* s */
    double reach;      /* eV, the dE of p = 1 */
    double bend;       /* of dE against p, where the slip is not linear */
    double coldness;   /* the highest H over the H0 of the bunch's family */
    int64_t cells;     /* a power of two; there is one point more */
} bunch_outline;

/* The particles at one dt. */
typedef struct {
    double dt, middle, height;
    double room;  /* the largest p */
    double spare; /* a uniform number */
} bunch_slice;

/* One random number serves twice, with its leading 26 bits and with these others. */
KD_FUNCTION double trailing_bits(double uniform)
{
    return uniform * 0x1p26 - kd_floor_double(uniform * 0x1p26);
}

KD_FUNCTION bunch_slice pick_slice(const bunch_outline *outline, const bunch_point *points,
                                   double uniform)
{
    int32_t cell = 0;
    for (int32_t stride = (int32_t)outline->cells / 2; stride > 0; stride /= 2)
        cell += points[cell + stride].before <= uniform ? stride : 0;
    const bunch_point left = points[cell], right = points[cell + 1];
    const double rise = right.height - left.height;
    /* Of a cell at the bunch's edge, only the part inside it. */
    const double start = left.height > 1 ? (1 - left.height) / rise : 0;
    const double end = right.height > 1 ? (1 - left.height) / rise : 1;
    const double part =
        start + (end - start) * (uniform - left.before) / (right.before - left.before);
    const double height = kd_abs_double(left.height + part * rise);
    const bunch_slice slice = {outline->from + (cell + part) * outline->step,
                               left.middle + part * (right.middle - left.middle), height,
                               kd_sqrt_double(kd_abs_double(1 - height)), trailing_bits(uniform)};
    return slice;
}

/* The bend stretches one side of p = 0 and squeezes the other, so as much of the bunch moves over.
 */
KD_FUNCTION double energy_in(const bunch_outline *outline, const bunch_slice *slice, double p)
{
    p = slice->spare < -2 * outline->bend * p ? -p : p;
    return slice->middle + outline->reach * p * (1 + outline->bend * p);
}

/* For exp(-coldness p^2): a normal deviate, or a uniform one where little of that would fit. */
KD_FUNCTION bool try_thermal(double coldness, double room, double uniform, double *p)
{
    if (coldness * room * room < 1) {
        *p = (2 * uniform - 1) * room;
        return trailing_bits(uniform) <= kd_exp_double(-coldness * *p * *p);
    }
    *p = kd_sqrt_double(-kd_log_double(uniform) / coldness) *
         kd_cospi_double(2 * trailing_bits(uniform));
    return kd_abs_double(*p) < room;
}

/* dt and dE for the density exp(-H/H0). It takes the draws from `number` on. */
KD_FUNCTION kd_pair draw_thermal(const bunch_outline *outline, const bunch_point *points,
                                 kd_event event, uint32_t seed, uint32_t number)
{
    kd_pair uniform = kd_random_uniform(event, seed, number);
    const bunch_slice slice = pick_slice(outline, points, uniform.first);
    double p = 0;
    while (!try_thermal(outline->coldness, slice.room, uniform.second, &p) && ++number < MOST_DRAWS)
        uniform = kd_random_uniform(event, seed, number);
    const kd_pair drawn = {slice.dt, energy_in(outline, &slice, p)};
    return drawn;
}
