/* Yokoya's factors, by which the shape of a chamber shares a wake among its parts. For host code.
 */
#pragma once

#include <kickdrift/plugin.h>
#include <math.h>

enum { ROUND, HORIZONTAL_PLATES, VERTICAL_PLATES };

typedef struct {
    int shape;
    double dipole_x, dipole_y, quadrupole_x, quadrupole_y;
} chamber;

#define YOKOYA_PARAMETER(part)                                                                     \
    {                                                                                              \
        KD_PARAMETER(chamber, part, KD_NUMBER), .absent = "by the shape",                          \
                                                .help = "factor of that part"                      \
    }

/* For a struct that opens with a chamber. */
#define CHAMBER_PARAMETERS                                                                         \
    {KD_PARAMETER(chamber, shape, KD_CHOICE),                                                      \
     .words = KD_WORDS("round", "horizontal_plates", "vertical_plates"), .fallback = "\"round\"",  \
     .help = "sets the four factors"},                                                             \
        YOKOYA_PARAMETER(dipole_x), YOKOYA_PARAMETER(dipole_y), YOKOYA_PARAMETER(quadrupole_x),    \
        YOKOYA_PARAMETER(quadrupole_y)

static inline double yokoya_factor(const chamber *own, kd_wake_part part)
{
    static const double by_shape[][4] = {{1, 1, 0, 0}, {1, 2, -1, 1}, {2, 1, 1, -1}};
    const kd_wake_part parts[] = {KD_DIPOLE_X, KD_DIPOLE_Y, KD_QUADRUPOLE_X, KD_QUADRUPOLE_Y};
    const double given[] = {own->dipole_x, own->dipole_y, own->quadrupole_x, own->quadrupole_y};
    for (int i = 0; i < 4; i++)
        if (parts[i] == part)
            return isnan(given[i])
                       ? by_shape[own->shape][i] * (own->shape == ROUND ? 1 : M_PI * M_PI / 24)
                       : given[i];
    return 0;
}
