/* The wake and spectrum routes are both linear and the same for every bin, so all their sources
 * fold into one response, and a turn costs one convolution however many there are. */
#include "kernel.h"

#include <kickdrift/plugin.h>
#include <math.h>
#include <stdio.h>

enum { MAX_SPECTRUM_SIZE = 1 << 29 };

typedef struct {
    const char *profile;
    kd_sources sources;
    double frequency_resolution;
    int multi_turn;

    int64_t bins;
    double from, width; /* s */
} impedance;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(impedance, profile, KD_TEXT), .help = "name of the profile that drives it"},
    {KD_PARAMETER(impedance, sources, KD_SOURCES), .help = "their voltages add up"},
    {KD_PARAMETER(impedance, frequency_resolution, KD_NUMBER), .unit = "Hz", .range = KD_ABOVE(0),
     .absent = "1/(2 (to - from)) of the profile",
     .help = "of the spectrum route; a wake longer than its inverse wraps round"},
    {KD_PARAMETER(impedance, multi_turn, KD_CHOICE), .words = KD_WORDS("none"),
     .fallback = "\"none\"", .help = "memory of earlier turns"},
    {0}};

static bool by_spectrum(const kd_source *source)
{
    const kd_plugin *plugin = source->plugin;
    return plugin->impedance &&
           (!plugin->wake || (plugin->by_spectrum && plugin->by_spectrum(source->self)));
}

static bool by_wake(const kd_source *source)
{
    return source->plugin->wake && !by_spectrum(source);
}

/* The smallest even number from `least` up with no prime factor above 5. */
static int64_t spectrum_size(int64_t least)
{
    int64_t best = INT64_MAX;
    for (int64_t fives = 2; fives < 5 * least; fives *= 5)
        for (int64_t threes = fives; threes < 5 * least; threes *= 3) {
            int64_t size = threes;
            while (size < least)
                size *= 2;
            best = size < best ? size : best;
        }
    return best;
}

/* Whether the wake strays from a straight line between two bins as far as a wave of ten bins
 * would. The first gap is left out, since a wake has its step there. */
static bool is_jagged(const impedance *z, const kd_source *source)
{
    double peak = 0, stray = 0;
    double before = source->plugin->wake(source->self, z->width);
    for (int64_t lag = 2; lag < z->bins; lag++) {
        const double middle = source->plugin->wake(source->self, ((double)lag - 0.5) * z->width);
        const double after = source->plugin->wake(source->self, (double)lag * z->width);
        peak = fmax(peak, fmax(fabs(before), fabs(middle)));
        stray = fmax(stray, fabs(middle - (before + after) / 2));
        before = after;
    }
    double start = 0;
    for (int halvings = 1; halvings <= 24; halvings++)
        start = fmax(start, fabs(source->plugin->wake(source->self, ldexp(z->width, -halvings))));
    const bool over_within_a_bin = peak < 0.1 * start;
    return over_within_a_bin || stray > (1 - cos(KD_PI / 10)) * fmax(peak, start);
}

/* Whether over 5% of the wake is left when the spectrum route's next copy of the beam comes. */
static bool wraps_round(const impedance *z, const kd_source *source, int64_t size)
{
    double first = 0, late = 0;
    for (int64_t lag = 0; source->plugin->wake && lag < z->bins; lag++) {
        first = fmax(first, fabs(source->plugin->wake(source->self, (double)lag * z->width)));
        late =
            fmax(late, fabs(source->plugin->wake(source->self, (double)(size + lag) * z->width)));
    }
    return late > 0.05 * first;
}

typedef struct {
    char text[32];
} source_key;

static source_key key_of(int64_t index)
{
    source_key key;
    (void)snprintf(key.text, sizeof key.text, "sources[%lld]", (long long)index);
    return key;
}

static void warn_if_undersampled(const impedance *z, int64_t index, kd_setup *setup)
{
    const kd_source *source = &z->sources.items[index];
    const source_key key = key_of(index);
    if (source->plugin->resonance) {
        const double frequency = source->plugin->resonance(source->self);
        if (frequency * z->width > 0.1)
            setup->warn(setup, key.text,
                        "the wake is undersampled: %g Hz has only %.3g bins a period; give "
                        "profile \"%s\" at least %.0f bins",
                        frequency, 1 / (frequency * z->width), z->profile,
                        ceil(10 * frequency * z->width * (double)z->bins));
    } else if (by_wake(source) && is_jagged(z, source)) {
        setup->warn(setup, key.text,
                    "the wake is undersampled: it changes within a bin of %g s; give profile "
                    "\"%s\" more bins",
                    z->width, z->profile);
    }
}

static void add_wake(const impedance *z, const kd_source *source, double *at_lag)
{
    for (int64_t lag = 1 - z->bins; lag < z->bins; lag++)
        at_lag[lag] += source->plugin->wake(source->self, (double)lag * z->width);
}

static void add_spectrum(const impedance *z, int64_t index, kd_setup *setup, int64_t size,
                         double *spectrum)
{
    const kd_source *source = &z->sources.items[index];
    const source_key key = key_of(index);
    const double resolution = 1 / ((double)size * z->width);
    bool seen = false;
    for (int64_t line = 0; line <= size / 2; line++) {
        double real = 0, imaginary = 0;
        source->plugin->impedance(source->self, (double)line / ((double)size * z->width), &real,
                                  &imaginary);
        spectrum[2 * line] += real;
        spectrum[2 * line + 1] += imaginary;
        seen |= line > 0 && (real != 0 || imaginary != 0);
    }
    if (!seen)
        setup->warn(setup, key.text,
                    "it is 0 at every line of the spectrum, from %g to %g Hz; check its units, the "
                    "bins and \"frequency_resolution\"",
                    resolution, 0.5 / z->width);
    if (wraps_round(z, source, size))
        setup->warn(setup, key.text,
                    "its wake outlasts the %g s after which the spectrum route repeats the beam; "
                    "lower \"frequency_resolution\", or use \"method\": \"wake\"",
                    1 / resolution);
}

/* Multiplying spectra of `size` points is a circular convolution with irfft(Z)/width. */
static bool add_spectra(const impedance *z, kd_setup *setup, double *at_lag)
{
    const double wanted = isnan(z->frequency_resolution)
                              ? 2 * (double)z->bins
                              : ceil(1 / (z->width * z->frequency_resolution) - 1e-9);
    if (wanted > MAX_SPECTRUM_SIZE)
        return setup->fail(setup, "frequency_resolution",
                           "%g Hz needs an FFT of %.3g points; use at least %.3g Hz",
                           z->frequency_resolution, wanted, 1.01 / (z->width * MAX_SPECTRUM_SIZE));
    const int64_t size = spectrum_size((int64_t)fmax(wanted, (double)z->bins));
    double *spectrum = setup->allocate(setup, size + 2, sizeof(double));
    if (!spectrum)
        return false;
    for (int64_t index = 0; index < z->sources.count; index++)
        if (by_spectrum(&z->sources.items[index]))
            add_spectrum(z, index, setup, size, spectrum);
    if (!setup->inverse_fft(setup, size, spectrum))
        return false;
    for (int64_t lag = 1 - z->bins; lag < z->bins; lag++)
        at_lag[lag] += spectrum[(lag + size) % size] / z->width;
    return true;
}

static bool add_convolution(const impedance *z, kd_setup *setup, const kd_buffer *counts,
                            const kd_buffer *convolved)
{
    bool wakes = false, spectra = false;
    double *response = setup->allocate(setup, 2 * z->bins - 1, sizeof(double));
    if (!response)
        return false;
    for (int64_t index = 0; index < z->sources.count; index++) {
        const kd_source *source = &z->sources.items[index];
        warn_if_undersampled(z, index, setup);
        if (by_wake(source))
            add_wake(z, source, response + z->bins - 1);
        wakes |= by_wake(source);
        spectra |= by_spectrum(source);
    }
    if (spectra && !add_spectra(z, setup, response + z->bins - 1))
        return false;
    return !(wakes || spectra) || setup->add_convolution(setup, counts, convolved, response, 1);
}

static bool create(void *self, kd_setup *setup)
{
    impedance *z = self;
    const kd_buffer *counts = setup->use_buffer(setup, "profile", z->profile, "counts");
    if (!counts)
        return false;
    z->bins = counts->length;
    z->from = counts->from;
    z->width = (counts->to - counts->from) / (double)z->bins;
    if (z->bins < 2 || !(z->width > 0))
        return setup->fail(setup, "profile", "\"%s\" has no bins of dt; name a profile",
                           z->profile);
    const kd_buffer *convolved = setup->add_buffer(setup, "convolved", z->bins);
    kd_buffer *voltage = setup->add_buffer(setup, "voltage", z->bins);
    if (!voltage)
        return false;
    voltage->from = counts->from;
    voltage->to = counts->to;
    return setup->add_buffer(setup, "kicks", z->bins) &&
           add_convolution(z, setup, counts, convolved) &&
           setup->add_solve(setup, "tabulate", z->bins - 1, 1) && setup->add_map(setup, "kick");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const impedance *z = self;
    kd_constants *c = constants;
    double z_over_n = 0;
    (void)state;
    for (int64_t index = 0; index < z->sources.count; index++) {
        const kd_source *source = &z->sources.items[index];
        if (source->plugin->z_over_n)
            z_over_n += source->plugin->z_over_n(source->self);
    }
    c->first_center = (kd_real)(z->from + z->width / 2);
    c->per_time = (kd_real)(1 / z->width);
    c->last = (kd_real)(z->bins - 1);
    c->bins = (int32_t)z->bins;
    c->charge = reference->charge;
    c->strength = -reference->charge * KD_ELEMENTARY_CHARGE * reference->weight;
    c->inductance = z_over_n * reference->period / (2 * KD_PI * z->width * z->width);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "impedance",
    .version = "1.0",
    .help = "Kicks by the voltage that a profile induces in a list of sources",
    .parameters = parameters,
    .example = "{\"profile\": \"profile\", \"sources\": [{\"type\": \"inductive\", \"z_over_n\": "
               "2}, {\"type\": \"resonator\", \"shunt_impedance\": 1e5, \"frequency\": 6e8, "
               "\"quality_factor\": 10}]}",
    .self_size = sizeof(impedance),
    .create = create,
    .turn = turn,
    .symplectic = true,
};
