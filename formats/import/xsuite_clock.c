/* Elements with Xsuite's "absolute_time", whose waves run on from turn to turn. Off a harmonic of
 * the reference's revolution, the lattice counts dt against those waves by one delay in each turn.
 * So it is the same in every turn, and has a closed orbit at the momentum that keeps step. */
#include "xsuite_keys.h"

#include <kickdrift/plugin.h>
#include <math.h>

/* Relative; the sum of a large ring's lengths is no better. */
static const double rounding = 1e-13;

bool keeps_absolute_time(const json_t *keys)
{
    const json_t *flag = json_object_get(keys, "absolute_time");
    flag = flag ? flag : json_object_get(keys, "_absolute_time");
    return json_is_true(flag) || json_number_value(flag) != 0;
}

double driving_frequency(const xsuite_element *e)
{
    const bool listed = is(e, "LineSegmentMap");
    const json_t *voltage = json_object_get(e->keys, listed ? "voltage_rf" : "voltage"),
                 *frequency = json_object_get(e->keys, listed ? "frequency_rf" : "frequency");
    const bool drives = keeps_absolute_time(e->keys) &&
                        json_number_value(listed ? json_array_get(voltage, 0) : voltage) != 0;
    const double harmonic = json_number_value(json_object_get(e->keys, "harmonic"));
    return drives ? json_number_value(listed ? json_array_get(frequency, 0) : frequency) +
                        (harmonic != 0 ? harmonic / e->period : 0)
                  : 0;
}

double delay_against(double frequency, double period)
{
    const double waves = round(frequency * period), delay = period - waves / frequency;
    return waves != 0 && fabs(delay) > rounding * period ? delay : 0;
}

double clock_phase(xsuite_element *e, double frequency, double depth, bool acts)
{
    const double waves = frequency * (e->period - e->delay);
    if (!keeps_absolute_time(e->keys)) {
        if (acts && frequency != 0 && e->delay != 0)
            refuse(e, "keeps to the reference's clock, while a cavity with \"absolute_time\" runs "
                      "away from that; give all RF \"absolute_time\"");
        return 0;
    }
    if (acts && fabs(waves - round(waves)) > 4 * rounding * fabs(waves))
        refuse(e, "has \"absolute_time\", and a frequency that is no harmonic of the revolution "
                  "that the first cavity sets; make it one, or use an Exciter");
    return 2 * G_PI * remainder(frequency * (e->place + depth) / (e->beta * KD_SPEED_OF_LIGHT), 1);
}
