/* Gaussian noise with a given spectrum, as a function of its own clock. Blocks with fresh random
 * lines overlap by half under sine windows, whose squares add up to 1, so it never repeats. */
#pragma once

#include <kickdrift/kernel/random.h>
#include <kickdrift/plugin.h>
#include <math.h>
#include <string.h>

enum { OVERSAMPLING = 16, LINES_IN_BAND = 256, LONGEST_BLOCK = 1 << 23 };

typedef struct {
    int64_t number; /* 0 if empty */
    double samples[];
} noise_block;

typedef struct {
    double from, to, rms;
    kd_table file;
    double gain, stretch;
    int64_t seed;

    double rate;    /* samples a second; 0 without noise */
    double *spread; /* of each line */
    const kd_transform *transform;
    noise_block *blocks[2]; /* the last ones made, to save making them again */
} noise;

static const kd_parameter noise_parameters[] = {
    {KD_PARAMETER(noise, from, KD_NUMBER), .unit = "Hz", .range = KD_AT_LEAST(0),
     .absent = "a table", .help = "where a flat band starts"},
    {KD_PARAMETER(noise, to, KD_NUMBER), .unit = "Hz", .range = KD_ABOVE(0), .absent = "a table",
     .help = "where it ends"},
    {KD_PARAMETER(noise, rms, KD_NUMBER), .unit = "rad", .range = KD_AT_LEAST(0),
     .absent = "a table", .help = "of the band"},
    {KD_PARAMETER(noise, file, KD_TABLE), .words = KD_WORDS("frequency", "density"),
     .unit = "Hz, rad^2/Hz", .absent = "a flat band",
     .help = "one-sided spectrum, linear between rows and 0 outside them"},
    {KD_PARAMETER(noise, gain, KD_PROGRAM), .fallback = "1", .help = "multiplies the noise"},
    {KD_PARAMETER(noise, stretch, KD_PROGRAM), .range = KD_BETWEEN(0, 1e9), .fallback = "1",
     .help = "multiplies its frequencies at the same rms, to follow the synchrotron frequency"},
    {KD_PARAMETER(noise, seed, KD_INTEGER), .range = KD_BETWEEN(0, UINT32_MAX), .fallback = "1",
     .help = "systems with the same seed and spectrum get the same noise"},
    {0}};

/* Each line gets the power within half a spacing of it. */
static void share_power(const noise *source, const kd_table *table)
{
    const int64_t size = source->transform->size;
    const double spacing = source->rate / (double)size, *f = table->columns[0],
                 *density = table->columns[1];
    for (int64_t row = 0; row + 1 < table->rows; row++)
        for (int64_t line = llround(f[row] / spacing); line <= llround(f[row + 1] / spacing);
             line++) {
            const double low = fmax(f[row], ((double)line - 0.5) * spacing),
                         high = fmin(f[row + 1], ((double)line + 0.5) * spacing);
            const double middle = ((low + high) / 2 - f[row]) / (f[row + 1] - f[row]);
            source->spread[line] +=
                fmax(0, high - low) * (density[row] + middle * (density[row + 1] - density[row]));
        }
    for (int64_t line = 0; line < size / 2; line++)
        source->spread[line] = sqrt(source->spread[line]) * (double)size / (line ? 2 : 1);
}

static bool prepare_noise(noise *source, kd_setup *setup)
{
    if (source->to == 0) /* absent; with a table it is NaN */
        return true;
    const int band_keys = !isnan(source->from) + !isnan(source->to) + !isnan(source->rms);
    if (band_keys != (source->file.rows ? 0 : 3) || source->to <= source->from)
        return setup->fail(setup, "noise",
                           "give \"from\", a higher \"to\" and \"rms\", or else a table");
    const double level = source->rms * source->rms / (source->to - source->from);
    const kd_table band = {2, (const double *const[]){(const double[]){source->from, source->to},
                                                      (const double[]){level, level}}};
    const kd_table *table = source->file.rows ? &source->file : &band;
    const double *f = table->columns[0], highest = f[table->rows - 1];
    double finest = (highest - f[0]) / LINES_IN_BAND;
    for (int64_t row = 0; row < table->rows; row++) {
        if (f[row] < 0 || table->columns[1][row] < 0)
            return setup->fail(setup, "noise", "a density of %g at %g Hz; neither may be negative",
                               table->columns[1][row], f[row]);
        finest = row > 0 ? fmin(finest, (f[row] - f[row - 1]) / 4) : finest;
    }
    source->rate = OVERSAMPLING * highest;
    const int64_t size = (int64_t)fmin(LONGEST_BLOCK, exp2(ceil(log2(source->rate / finest))));
    if (source->rate / (double)size > 4 * finest)
        setup->warn(setup, "noise",
                    "features of its spectrum that are narrower than %g Hz are smoothed",
                    source->rate / (double)size);
    for (int k = 0; k < 2; k++)
        source->blocks[k] = setup->allocate(setup, size + 1, sizeof(double));
    source->spread = setup->allocate(setup, size / 2, sizeof(double));
    if (!source->spread || !(source->transform = setup->add_transform(setup, size)))
        return false;
    share_power(source, table);
    return true;
}

static const double *noise_samples(const noise *source, int64_t number)
{
    noise_block *block = source->blocks[number % 2];
    const int64_t size = source->transform->size;
    double *values = source->transform->values;
    if (block->number == number)
        return block->samples;
    memset(values, 0, (size_t)(size + 2) * sizeof *values);
    for (int64_t line = 0; line <= size / OVERSAMPLING + 1; line++) {
        const kd_pair xi = kd_random_normal((kd_event){(uint64_t)line, number, UINT32_MAX},
                                            (uint32_t)source->seed, 0);
        values[2 * line] = source->spread[line] * xi.first;
        values[2 * line + 1] = source->spread[line] * xi.second;
    }
    source->transform->run(source->transform);
    block->number = number;
    return memcpy(block->samples, values, (size_t)size * sizeof *values);
}

/* Between samples it follows the cubic through the four nearest. */
static double noise_at(const noise *source, double clock)
{
    const int64_t size = source->transform->size;
    const double position = clock * source->rate, x = position - floor(position);
    const double weights[] = {-x * (x - 1) * (x - 2) / 6, (x + 1) * (x - 1) * (x - 2) / 2,
                              -(x + 1) * x * (x - 2) / 2, (x + 1) * x * (x - 1) / 6};
    double sum = 0;
    for (int64_t older = 0; older < 2; older++) {
        const int64_t sample = (int64_t)position % (size / 2) + older * size / 2;
        const double *samples = noise_samples(source, (int64_t)position / (size / 2) + 2 - older);
        const double window = kd_sinpi_double(((double)sample + x) / (double)size);
        for (int64_t k = 0; k < 4; k++)
            sum += window * weights[k] * samples[(sample + k - 1 + size) % size];
    }
    return sum;
}

/* rad in this turn. `clock` (s) is the caller's state. */
static double next_noise(const noise *source, double *clock, const kd_reference *reference)
{
    if (source->rate == 0)
        return 0;
    const double phase = source->gain * noise_at(source, *clock);
    *clock += source->stretch * reference->period;
    return phase;
}
