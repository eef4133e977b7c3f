/* A shift and then a roll of the transverse axes. For kernel files. */
#pragma once

#include <kickdrift/kernel.h>

typedef struct {
    kd_real x, y; /* m */
    kd_real cosine, sine;
} axes;

KD_FUNCTION axes axes_of(double shift_x, double shift_y, double roll)
{
    const axes own = {(kd_real)shift_x, (kd_real)shift_y,
                      (kd_real)(roll == 0 ? 1 : kd_cospi_double(roll / KD_PI)),
                      (kd_real)kd_sinpi_double(roll / KD_PI)};
    return own;
}

KD_FUNCTION void roll_pair(kd_real *x, kd_real *y, kd_real cosine, kd_real sine)
{
    const kd_real rolled = kd_fma(*x, cosine, *y * sine);
    *y = kd_fma(*y, cosine, -*x * sine);
    *x = rolled;
}

KD_FUNCTION void enter_axes(kd_real *x, kd_real *px, kd_real *y, kd_real *py, axes own)
{
    *x -= own.x;
    *y -= own.y;
    roll_pair(x, y, own.cosine, own.sine);
    roll_pair(px, py, own.cosine, own.sine);
}

KD_FUNCTION void leave_axes(kd_real *x, kd_real *px, kd_real *y, kd_real *py, axes own)
{
    roll_pair(x, y, own.cosine, -own.sine);
    roll_pair(px, py, own.cosine, -own.sine);
    *x += own.x;
    *y += own.y;
}

/* For host code. */
#define AXES_PARAMETERS(type, kind)                                                                \
    {KD_PARAMETER(type, shift_x, kind), .unit = "m", .fallback = "0", .help = "of its centre"},    \
        {KD_PARAMETER(type, shift_y, kind), .unit = "m", .fallback = "0",                          \
         .help = "of its centre"},                                                                 \
    {                                                                                              \
        KD_PARAMETER(type, roll, kind), .unit = "rad", .fallback = "0",                            \
                                        .help = "about that centre, from x towards y"              \
    }
