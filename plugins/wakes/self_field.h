/* What the kicks of space charge share. */
#pragma once

#include <kickdrift/plugin.h>

/* m^2, the kick of a `span` times the distance. Far away the field of `density` particles a metre
 * is q e density/(2 pi epsilon0 r), and the magnetic force leaves 1/gamma^2 of its kick. */
static inline double far_kick(double span, const kd_reference *reference, double density)
{
    return reference->charge * reference->charge * KD_ELEMENTARY_CHARGE * density *
           KD_VACUUM_IMPEDANCE * KD_SPEED_OF_LIGHT / (2 * KD_PI) * span /
           (reference->gamma * reference->gamma * reference->beta * reference->momentum);
}
