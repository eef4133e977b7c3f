/* The linear edge of a dipole. For host code. */
#pragma once

#include <kickdrift/kernel/math.h>
#include <kickdrift/plugin.h>

typedef struct {
    double angle, fringe_angle, half_gap, fringe_integral;
    bool radiates;
} face;

/* For a struct that opens with a face. */
#define FACE_PARAMETERS                                                                            \
    {KD_PARAMETER(face, angle, KD_NUMBER), .unit = "rad", .range = KD_BETWEEN(-1.5, 1.5),          \
     .fallback = "0", .help = "of the face; 0 in a sector magnet"},                                \
        {KD_PARAMETER(face, fringe_angle, KD_NUMBER), .unit = "rad", .fallback = "0",              \
         .help = "added to that for the vertical kick alone"},                                     \
        {KD_PARAMETER(face, half_gap, KD_NUMBER), .unit = "m", .fallback = "0",                    \
         .help = "between the poles"},                                                             \
        {KD_PARAMETER(face, radiates, KD_BOOLEAN), .fallback = "true",                             \
         .help = "false leaves out how its angle changes the path that radiates"},                 \
    {                                                                                              \
        KD_PARAMETER(face, fringe_integral, KD_NUMBER), .fallback = "0", .help = "MAD's fint"      \
    }

static inline double tangent(double angle)
{
    return kd_sinpi_double(angle / KD_PI) / kd_cospi_double(angle / KD_PI);
}

/* 1/m: px gains this times x, and py the next times y. `strength` is the dipole's k0. */
static inline double horizontal_kick(const face *edge, double strength)
{
    return strength * tangent(edge->angle);
}

static inline double vertical_kick(const face *edge, double strength)
{
    const double angle = edge->angle + edge->fringe_angle, sine = kd_sinpi_double(angle / KD_PI);
    return -strength * tangent(angle - 2 * strength * edge->half_gap * edge->fringe_integral *
                                           (1 + sine * sine) / kd_cospi_double(angle / KD_PI));
}
