/* Rigid motions, as a place and a unit quaternion. For host code. */
#pragma once

#include <kickdrift/kernel/math.h>

enum { ABOUT_X, ABOUT_Y, ABOUT_S };

typedef struct {
    double origin[3]; /* m along x, y and s */
    double axis[3], cosine;
} pose;

static inline pose shifted_by(double x, double y, double s)
{
    return (pose){.origin = {x, y, s}, .cosine = 1};
}

/* Right-handed, in rad. */
static inline pose turned_by(int about, double angle)
{
    pose turned = {.cosine = angle == 0 ? 1 : kd_cospi_double(angle / (2 * KD_PI))};
    turned.axis[about] = kd_sinpi_double(angle / (2 * KD_PI));
    return turned;
}

static inline double crossed(const double *a, const double *b, int k)
{
    return a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3];
}

/* `next` is given in the axes of `first`. */
static inline pose then(pose first, pose next)
{
    pose both = {.cosine = first.cosine * next.cosine};
    double once[3];
    for (int k = 0; k < 3; k++)
        once[k] = crossed(first.axis, next.origin, k);
    for (int k = 0; k < 3; k++) {
        both.origin[k] = first.origin[k] + next.origin[k] +
                         2 * (first.cosine * once[k] + crossed(first.axis, once, k));
        both.axis[k] = first.cosine * next.axis[k] + next.cosine * first.axis[k] +
                       crossed(first.axis, next.axis, k);
        both.cosine -= first.axis[k] * next.axis[k];
    }
    return both;
}

static inline pose undone(pose own)
{
    const pose back = {.axis = {-own.axis[0], -own.axis[1], -own.axis[2]}, .cosine = own.cosine};
    return then(back, shifted_by(-own.origin[0], -own.origin[1], -own.origin[2]));
}

/* To the end of an arc that turns towards -x in the plane that `tilt` rolls. */
static inline pose along_arc(double length, double angle, double tilt)
{
    const pose half = turned_by(ABOUT_Y, -angle / 2), plane = turned_by(ABOUT_S, tilt);
    const double chord =
        angle == 0 ? length : length * kd_sinpi_double(angle / (2 * KD_PI)) / (angle / 2);
    return then(then(then(plane, half), shifted_by(0, 0, chord)), then(half, undone(plane)));
}
