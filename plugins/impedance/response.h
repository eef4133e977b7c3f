/* The wake and spectrum routes are both linear and the same for every bin, so all their sources
 * fold into one response, and a turn costs one convolution however many there are. */
#pragma once

#include "../common/complex.h"
#include "sampling.h"

enum { MAX_SPECTRUM_SIZE = 1 << 29, MOST_MOVING_LAGS = 1 << 16 };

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

static bool add_transform(impedance *z, kd_setup *setup)
{
    const double wanted = isnan(z->frequency_resolution)
                              ? 2 * (double)z->bins
                              : ceil(1 / (z->width * z->frequency_resolution) - 1e-9);
    if (wanted > MAX_SPECTRUM_SIZE)
        return setup->fail(setup, "frequency_resolution",
                           "%g Hz needs an FFT of %.3g points; use at least %.3g Hz",
                           z->frequency_resolution, wanted, 1.01 / (z->width * MAX_SPECTRUM_SIZE));
    z->transform =
        setup->add_transform(setup, spectrum_size((int64_t)fmax(wanted, (double)z->bins)));
    const double period = setup->reference->period;
    if (z->transform && z->transform->size != z->bins && isfinite(setup->reference->wrap) &&
        window_count(z->counts) == 1 && (double)(z->bins + 1) * z->width > period)
        setup->warn(setup, "frequency_resolution",
                    "the profile goes right round the ring, but its spectrum is padded, so a beam "
                    "that reaches its ends gets a false voltage; give %.12g Hz, and %lld bins",
                    1.0000001 / (z->counts->to - z->counts->from),
                    (long long)spectrum_size(z->bins));
    return z->transform != NULL;
}

/* Multiplying spectra of `size` points is a circular convolution with irfft(Z)/width. Between
 * windows, only the half of its period on either side of 0 counts. */
static void add_spectra(const impedance *z, double width, double delay, double *at_lag)
{
    const int64_t size = z->transform->size;
    const double period = (double)size * width;
    double *values = z->transform->values;
    for (int64_t line = 0; line <= size / 2; line++) {
        phasor sum = {0, 0};
        for (int64_t index = 0; index < z->sources.count; index++) {
            const kd_source *source = &z->sources.items[index];
            phasor own = {0, 0};
            if (by_spectrum(source))
                source->plugin->impedance(source->self, (double)line / period, &own.re, &own.im);
            sum = scaled_plus(own, 1, sum);
        }
        if (delay != 0)
            sum = times(sum, evolve(phasor_of(0, 2 * KD_PI * (double)line / period), delay));
        values[2 * line] = sum.re;
        values[2 * line + 1] = sum.im;
    }
    z->transform->run(z->transform);
    for (int64_t lag = 1 - z->bins; lag < z->bins; lag++)
        if (window_count(z->counts) == 1 || fabs(delay + (double)lag * width) <= period / 2)
            at_lag[lag] += values[(lag + size) % size] / width;
}

static int64_t longest_lag(const impedance *z)
{
    return (z->points > 0 ? z->points : z->bins) - 1;
}

static int64_t response_length(const impedance *z)
{
    return (z->ahead + 1 + z->behind) * (2 * longest_lag(z) + 1);
}

/* Adds to zeros. */
static void sample_response(const impedance *z, double stretch, double *response)
{
    const int64_t longest = longest_lag(z);
    const double width = z->width * stretch;
    for (int64_t distance = -z->ahead; distance <= z->behind; distance++) {
        const double delay = (double)distance * z->counts->windows.pitch * stretch;
        double *at_lag = response + (distance + z->ahead) * (2 * longest + 1) + longest;
        for (int64_t index = 0; index < z->sources.count; index++) {
            const kd_source *source = &z->sources.items[index];
            if (!by_wake(z, source))
                continue;
            for (int64_t lag = 1 - z->bins; lag <= longest; lag++)
                at_lag[lag] += source->plugin->wake(source->self, delay + (double)lag * width);
        }
        if (z->transform)
            add_spectra(z, width, delay, at_lag);
    }
}

/* The largest size of a wake over the lags of one window, this far behind, with all times
 * stretched. */
static double wake_near(const impedance *z, const kd_source *source, double stretch, double delay)
{
    double largest = 0;
    for (int64_t lag = 1 - z->bins; lag < z->bins; lag++)
        largest = fmax(largest, fabs(source->plugin->wake(
                                    source->self, stretch * (delay + (double)lag * z->width))));
    return largest;
}

static const double negligible_wake = 1e-10; /* of its peak */

/* In buckets, at the shortest that a ramp can make them. */
static int64_t find_reach(const impedance *z, const kd_setup *setup, int direction)
{
    const int64_t span =
        window_bucket(z->counts, window_count(z->counts) - 1) - window_bucket(z->counts, 0);
    const double pitch = z->counts->windows.pitch, window = (double)z->bins * z->width;
    const double beta = setup->reference->beta;
    int64_t reach = 0;
    for (int64_t index = 0; span > 0 && index < z->sources.count; index++) {
        const kd_source *source = &z->sources.items[index];
        if (by_spectrum(source) && !isnan(z->frequency_resolution))
            reach = (int64_t)fmax((double)reach,
                                  ((double)z->transform->size * z->width / 2 + window) / pitch);
        const double floor = by_wake(z, source) ? negligible_wake * wake_near(z, source, 1, 0) : 0;
        for (int64_t distance = span; by_wake(z, source) && distance > 0; distance--) {
            const double delay = (double)(direction * distance) * pitch;
            if (distance > reach && wake_near(z, source, beta, delay) > floor)
                reach = distance;
            if (wake_near(z, source, 1, delay) > floor) {
                reach = (int64_t)fmax((double)reach, ceil((double)(distance + 1) / beta));
                break;
            }
        }
    }
    return reach < span ? reach : span;
}

static bool prepare_response(impedance *z, kd_setup *setup)
{
    bool needed = false;
    for (int64_t index = 0; index < z->sources.count; index++) {
        const kd_source *source = &z->sources.items[index];
        warn_if_undersampled(z, index, setup);
        needed |= by_wake(z, source) || by_spectrum(source);
        if (by_spectrum(source) && !z->transform && !add_transform(z, setup))
            return false;
        if (by_spectrum(source) && z->transform)
            warn_of_spectrum(z, index, setup);
    }
    if (!needed)
        return true;
    z->ahead = find_reach(z, setup, -1);
    z->behind = find_reach(z, setup, 1);
    if (moves(z) && response_length(z) > MOST_MOVING_LAGS)
        return setup->fail(
            setup, "sources",
            "a wake that spans %lld bucket(s) of %lld bins is too long for a profile that follows "
            "the RF; fit resonators to it, or use a profile that stands still",
            (long long)z->ahead + 1 + z->behind, (long long)z->bins);
    if (!(z->response = setup->allocate(setup, response_length(z), sizeof(double))))
        return false;
    sample_response(z, 1, z->response);
    for (int64_t i = 0; i < response_length(z); i++)
        if (!isfinite(z->response[i]))
            return setup->fail(setup, NULL,
                               "its response is not finite; check the size of its parameters");
    return true;
}
