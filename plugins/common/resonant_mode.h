/* The wake and impedance of one resonance. */
#pragma once

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double shunt_impedance, frequency, quality_factor;
} resonant_mode;

static inline double mode_wake(resonant_mode mode, double time)
{
    const double omega = 2 * M_PI * mode.frequency, alpha = omega / (2 * mode.quality_factor);
    const double start = 2 * alpha * mode.shunt_impedance;
    if (time <= 0)
        return time == 0 ? start / 2 : 0;
    const double square = (omega - alpha) * (omega + alpha), rate = sqrt(fabs(square));
    if (square > 0)
        return start * exp(-alpha * time) * (cos(rate * time) - alpha / rate * sin(rate * time));
    if (square == 0)
        return start * exp(-alpha * time) * (1 - alpha * time);
    /* The two decays, written so that nothing cancels as Q nears 1/2 or 0. */
    const double slow = omega * omega / (alpha + rate);
    return start * (exp(-(alpha + rate) * time) +
                    slow / (2 * rate) * exp(-slow * time) * expm1(-2 * rate * time));
}

static inline void mode_impedance(resonant_mode mode, double frequency, double *real,
                                  double *imaginary)
{
    *real = *imaginary = 0;
    if (frequency == 0)
        return;
    const double detuning =
        mode.quality_factor * (frequency / mode.frequency - mode.frequency / frequency);
    *real = mode.shunt_impedance / (1 + detuning * detuning);
    *imaginary = -detuning * *real;
}

/* An overdamped wake is sharper than its frequency says: it falls at up to omega/Q. */
static inline double mode_resonance(resonant_mode mode)
{
    return mode.frequency / fmin(1, 2 * mode.quality_factor);
}

static inline bool mode_rings(resonant_mode mode)
{
    return mode.quality_factor > 0.5;
}

/* The wake of a mode that rings, as one complex exponential. */
static inline kd_mode mode_exponential(resonant_mode mode)
{
    const double omega = 2 * M_PI * mode.frequency, alpha = omega / (2 * mode.quality_factor);
    const double start = 2 * alpha * mode.shunt_impedance;
    const double rate = sqrt((omega - alpha) * (omega + alpha));
    return (kd_mode){start, start * alpha / rate, rate, alpha};
}
