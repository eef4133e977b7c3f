#include "phases.h"

#include <math.h>
#include <string.h>

static double complex along_own_axis(const kd_phases *count, int plane)
{
    const double complex axis = plane ? I * count->axis : count->axis;
    return creal(axis) * count->position[plane][0] + cimag(axis) * count->position[plane][1];
}

/* The turn about the orbit that takes every position to the next, or 1 if none does. That tells a
 * change of axes, as round a rolled magnet, from the motion, whatever plugin makes it. */
static double complex find_roll(const kd_phases *count, double complex next[2][2])
{
    double complex roll = 0;
    double sizes = 0;
    for (int mode = 0; mode < 2; mode++) {
        const double complex *from = count->position[mode], *to = next[mode];
        roll += creal(to[0] * conj(from[0]) + to[1] * conj(from[1])) +
                I * creal(to[1] * conj(from[0]) - to[0] * conj(from[1]));
        sizes += kd_norm(from[0]) + kd_norm(from[1]) + kd_norm(to[0]) + kd_norm(to[1]);
    }
    /* This is the square of what the best roll leaves over. */
    return sizes - 2 * cabs(roll) < 1e-12 * sizes ? roll / cabs(roll) : 1;
}

void kd_phases_start(kd_phases *count, double complex position[2][2])
{
    *count = (kd_phases){.axis = 1};
    memcpy(count->position, position, sizeof count->position);
}

void kd_phases_advance(kd_phases *count, double complex position[2][2])
{
    const double complex before[] = {along_own_axis(count, 0), along_own_axis(count, 1)};
    count->axis *= find_roll(count, position);
    memcpy(count->position, position, sizeof count->position);
    for (int plane = 0; plane < 2; plane++)
        count->phase[plane] +=
            carg(along_own_axis(count, plane) * conj(before[plane])) / (2 * G_PI);
}

double kd_phases_get(const kd_phases *count, int plane)
{
    const double complex own = along_own_axis(count, plane), here = count->position[plane][plane];
    const double side = creal(count->axis) < 0 ? -1 : 1;
    return count->phase[plane] +
           (kd_norm(here) > kd_norm(own) / 4 ? carg(side * here * conj(own)) / (2 * G_PI) : 0);
}
