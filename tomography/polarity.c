#include "polarity.h"

#include "formats/table/table.h"

#include <math.h>

/* Sums of squares, so that a bunch outweighs the long, low undershoot behind it. */
typedef struct {
    double above, below;
} swing;

static void add_swing(swing *sum, const double *profile, int64_t bins, double level)
{
    for (int64_t i = 0; i < bins; i++)
        *(profile[i] > level ? &sum->above : &sum->below) +=
            (profile[i] - level) * (profile[i] - level);
}

/* The lower of the means of the first and the last twentieth. */
static double level_of_ends(const double *profile, int64_t bins)
{
    const int64_t count = MAX(1, bins / 20);
    double first = 0, last = 0;
    for (int64_t i = 0; i < count; i++) {
        first += profile[i];
        last += profile[bins - 1 - i];
    }
    return fmin(first, last) / (double)count;
}

bool kd_is_upside_down(const double *profile, int64_t bins)
{
    swing own = {0};
    add_swing(&own, profile, bins, 0);
    return own.below > 4 * own.above;
}

/* A bunch is where the signal leaves the level of the window's ends. */
bool kd_set_upright(double *profiles, int64_t frames, int64_t bins, bool was_taken,
                    const char *file, GError **error)
{
    swing from_zero = {0}, from_ends = {0};
    double level = 0;
    for (int64_t frame = 0; frame < frames; frame++) {
        const double *profile = profiles + frame * bins, ends = level_of_ends(profile, bins);
        add_swing(&from_zero, profile, bins, 0);
        add_swing(&from_ends, profile, bins, ends);
        level += ends / (double)frames;
    }
    const bool dips = from_ends.below > 2 * from_ends.above,
               negative = from_zero.below > from_zero.above;
    /* What is no number is left to the caller. */
    if ((!dips && !negative) || !isfinite(from_zero.above + from_zero.below))
        return true;
    const double depth = sqrt(from_ends.below / (double)(frames * bins));
    if (dips && negative && (was_taken || level < 0.1 * depth)) {
        for (int64_t i = 0; i < frames * bins; i++)
            profiles[i] = -profiles[i];
        return true;
    }
    return kd_fail_in_line(
        error, file, 0, "%s",
        dips ? "its signal is lowest inside the window, and above 0 at both ends; if it is "
               "inverted, take it from its baseline, and otherwise move the window onto the bunch"
             : "its signal is mostly negative, but is no inverted bunch either; let the window "
               "start and end where there is no beam, and at the baseline");
}
