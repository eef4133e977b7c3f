/* Counts the turns that the two transverse modes make along the ring. */
#pragma once

#include "algebra.h"

typedef struct {
    double complex position[2][2]; /* of each mode, in x and y */
    double complex axis;           /* where the first x axis points now, as x + iy */
    double phase[2];               /* turns, of each mode along its own first axis */
} kd_phases;

/* `position` is as in the struct: at the start, and then after each map. */
void kd_phases_start(kd_phases *count, double complex position[2][2]);
void kd_phases_advance(kd_phases *count, double complex position[2][2]);
/* Turns, in the present axes unless those are rolled so far that the mode is not in its plane. */
double kd_phases_get(const kd_phases *count, int plane);
