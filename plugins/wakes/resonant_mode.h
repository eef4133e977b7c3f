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

/* The solution of the resonance's equation that starts with a value, and a slope on top of its
 * decay: one complex exponential, or two real ones if it is overdamped. Returns their number, and
 * unless NULL themselves. Critical damping has no such form, and is missed by a part in 1e8. */
static inline int64_t free_motion(resonant_mode mode, double value, double slope, kd_mode *modes)
{
    const double omega = 2 * M_PI * mode.frequency, alpha = omega / (2 * mode.quality_factor);
    const double rate = fmax(sqrt(fabs((omega - alpha) * (omega + alpha))), 1e-4 * alpha);
    if (modes && mode_rings(mode)) {
        modes[0] = (kd_mode){value, -slope / rate, rate, alpha};
    } else if (modes) {
        const double slow = rate > alpha / 2 ? omega * omega / (alpha + rate) : alpha - rate;
        const double lasting = (slope + value * alpha - value * slow) / (2 * rate);
        modes[0] = (kd_mode){value - lasting, 0, 0, alpha + rate};
        modes[1] = (kd_mode){lasting, 0, 0, slow};
    }
    return mode_rings(mode) ? 1 : 2;
}

/* The longitudinal wake in that form. */
static inline int64_t mode_exponentials(resonant_mode mode, kd_wake_part part, kd_mode *modes)
{
    const double alpha = 2 * M_PI * mode.frequency / (2 * mode.quality_factor);
    const double start = 2 * alpha * mode.shunt_impedance;
    return part == KD_LONGITUDINAL ? free_motion(mode, start, -start * alpha, modes) : 0;
}
