/* With points: the route that each source takes, and warnings where it is sampled too coarsely. */
#pragma once

#include "moving.h"

static bool by_spectrum(const kd_source *source)
{
    const kd_plugin *plugin = source->plugin;
    return plugin->impedance &&
           (!plugin->wake || (plugin->by_spectrum && plugin->by_spectrum(source->self)));
}

static bool by_wake(const impedance *z, const kd_source *source)
{
    return source->plugin->wake && !by_spectrum(source) && !z->rings[source - z->sources.items];
}

/* Whether the wake strays from a straight line between two bins as far as a wave of ten bins
 * would. The first gap is left out, since a wake has its step there. */
static bool is_jagged(const impedance *z, const kd_source *source)
{
    double peak = 0, stray = 0;
    double before = source->plugin->wake(source->self, z->layout.width);
    for (int64_t lag = 2; lag < z->layout.bins; lag++) {
        const double middle =
            source->plugin->wake(source->self, ((double)lag - 0.5) * z->layout.width);
        const double after = source->plugin->wake(source->self, (double)lag * z->layout.width);
        peak = fmax(peak, fmax(fabs(before), fabs(middle)));
        stray = fmax(stray, fabs(middle - (before + after) / 2));
        before = after;
    }
    double start = 0;
    for (int halvings = 1; halvings <= 24; halvings++)
        start = fmax(start,
                     fabs(source->plugin->wake(source->self, ldexp(z->layout.width, -halvings))));
    const bool over_within_a_bin = peak < 0.1 * start;
    return over_within_a_bin || stray > (1 - cos(KD_PI / 10)) * fmax(peak, start);
}

/* Whether over 5% of the wake is left when the spectrum route's next copy of the beam comes. */
static bool wraps_round(const impedance *z, const kd_source *source, int64_t size)
{
    double first = 0, late = 0;
    for (int64_t lag = 0; source->plugin->wake && lag < z->layout.bins; lag++) {
        first =
            fmax(first, fabs(source->plugin->wake(source->self, (double)lag * z->layout.width)));
        late = fmax(
            late, fabs(source->plugin->wake(source->self, (double)(size + lag) * z->layout.width)));
    }
    return late > 0.05 * first;
}

/* By what share the loss of a Gaussian bunch, with the window as its 12 sigma, changes when the
 * lines are 8 times closer. A wake with a long tail meets the next copy of the beam. */
static double error_of_lines(const impedance *z, const kd_source *source, double resolution)
{
    const double step = resolution / 8, sigma = (double)z->layout.bins * z->layout.width / 12;
    double change = 0, scale = 0;
    for (int line = 0; line < 256; line++) {
        double real = 0, imaginary = 0;
        source->plugin->impedance(source->self, line * step, &real, &imaginary);
        const double weight = exp(-pow(2 * KD_PI * line * step * sigma, 2)) / (line ? 1 : 2);
        change += weight * real * (line % 8 ? -1 : 7);
        scale += weight * hypot(real, imaginary);
    }
    return scale > 0 ? fabs(change) / scale : 0;
}

static void warn_if_undersampled(const impedance *z, int64_t index, kd_setup *setup)
{
    const kd_source *source = &z->sources.items[index];
    const source_key key = key_of(index);
    if (source->plugin->resonance) {
        const double frequency = source->plugin->resonance(source->self);
        if (frequency * z->layout.width > 0.1)
            setup->warn(setup, key.text,
                        "the wake is undersampled: %g Hz has only %.3g bins a period; give "
                        "profile \"%s\" at least %.0f bins",
                        frequency, 1 / (frequency * z->layout.width), z->profile,
                        ceil(10 * frequency * z->layout.width * (double)z->layout.bins));
    } else if (by_wake(z, source) && is_jagged(z, source)) {
        setup->warn(setup, key.text,
                    "the wake is undersampled: it changes within a bin of %g s; give profile "
                    "\"%s\" more bins",
                    z->layout.width, z->profile);
    }
}

static void warn_of_spectrum(const impedance *z, int64_t index, kd_setup *setup)
{
    const kd_source *source = &z->sources.items[index];
    const source_key key = key_of(index);
    const int64_t size = z->transform->size;
    const double resolution = 1 / ((double)size * z->layout.width);
    bool seen = false;
    for (int64_t line = 1; !seen && line <= size / 2; line++) {
        double real = 0, imaginary = 0;
        source->plugin->impedance(source->self, (double)line * resolution, &real, &imaginary);
        seen = real != 0 || imaginary != 0;
    }
    if (!seen)
        setup->warn(setup, key.text,
                    "it is 0 at every line of the spectrum, from %g to %g Hz; check its units, the "
                    "bins and \"frequency_resolution\"",
                    resolution, 0.5 / z->layout.width);
    if (wraps_round(z, source, size))
        setup->warn(setup, key.text,
                    "its wake outlasts the %g s after which the spectrum route repeats the beam; "
                    "lower \"frequency_resolution\", or use \"method\": \"wake\"",
                    1 / resolution);
    else if (isnan(z->frequency_resolution) && !source->plugin->wake &&
             error_of_lines(z, source, resolution) > 0.04)
        setup->warn(setup, key.text,
                    "lines %.3g Hz apart are too coarse for it, by about %.0f%% of a bunch's "
                    "voltage; set \"frequency_resolution\" to %.2g or less",
                    resolution, 100 * error_of_lines(z, source, resolution), resolution / 8);
    if (window_count(z->counts) > 1 && isnan(z->frequency_resolution))
        setup->warn(
            setup, key.text,
            "by the spectrum route it acts only within a window; to reach the bunches up to "
            "a time t away, set \"frequency_resolution\" to 1/(2 t)");
}
