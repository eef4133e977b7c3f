/* The constants of one emission of photons, which the maps of `radiator` take and magnets fill. */
#pragma once

#include <kickdrift/kernel/math.h>

enum { EMITTING_ORDERS = 4, HIGHER_EMITTING_ORDERS = 17 };

typedef struct {
    kd_real field[EMITTING_ORDERS][2]; /* normal and skew, for a metre and over n! */
    kd_real weight;                    /* of `higher`, or 0 */
    kd_real along, axis_x, axis_y;     /* 1/m and m: a solenoid's ks, and where its axis is */
    kd_real length, widening;          /* the path is length + widening x */
    kd_real loss;                      /* m: (2/3) r (beta gamma)^3 */
    kd_real photon;                    /* eV m: <u^2>/<u> in a unit of field */
    kd_real energy, over_momentum;     /* eV, and what takes dE to delta */
    uint32_t seed, draw;
    const kd_real *higher; /* normal and skew, from order 4 */
} emission;
