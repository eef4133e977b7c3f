/* "sampling": "points", as in BLonD. The wake and spectrum routes are both linear and the same for
 * every bin, so all their sources fold into one response. */
#pragma once

#include "../../common/complex.h"
#include "undersampling.h"

enum { MAX_SPECTRUM_SIZE = 1 << 29, MOST_MOVING_LAGS = 1 << 16, MOST_GRID_POINTS = 1 << 26 };

static bool add_transform(impedance *z, kd_setup *setup)
{
    const double wanted = isnan(z->frequency_resolution)
                              ? 2 * (double)z->layout.bins
                              : ceil(1 / (z->layout.width * z->frequency_resolution) - 1e-9);
    if (wanted > MAX_SPECTRUM_SIZE)
        return setup->fail(setup, "frequency_resolution",
                           "%g Hz needs an FFT of %.3g points; use at least %.3g Hz",
                           z->frequency_resolution, wanted,
                           1.01 / (z->layout.width * MAX_SPECTRUM_SIZE));
    z->transform =
        setup->add_transform(setup, spectrum_size((int64_t)fmax(wanted, (double)z->layout.bins)));
    const double period = setup->reference->period;
    if (z->transform && z->transform->size != z->layout.bins && isfinite(setup->reference->wrap) &&
        window_count(z->counts) == 1 && (double)(z->layout.bins + 1) * z->layout.width > period)
        setup->warn(setup, "frequency_resolution",
                    "the profile goes right round the ring, but its spectrum is padded, so a beam "
                    "that reaches its ends gets a false voltage; give %.12g Hz, and %lld bins",
                    1.0000001 / (z->counts->to - z->counts->from),
                    (long long)spectrum_size(z->layout.bins));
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
    for (int64_t lag = 1 - z->layout.bins; lag < z->layout.bins; lag++)
        if (window_count(z->counts) == 1 || fabs(delay + (double)lag * width) <= period / 2)
            at_lag[lag] += values[(lag + size) % size] / width;
}

static int64_t longest_lag(const impedance *z)
{
    return (z->points > 0 ? z->points : z->layout.bins) - 1;
}

/* Adds to zeros, as the rows of near_sum.h. */
static void sample_points(const impedance *z, double stretch, double *response)
{
    const int64_t longest = longest_lag(z);
    const double width = z->layout.width * stretch;
    for (int64_t row = -z->near.ahead; row <= z->near.behind; row++, response += z->near.stride) {
        const double delay =
            (double)(row * z->train.row_buckets) * z->counts->windows.pitch * stretch;
        double *at_lag = response + ROW_HEAD + longest;
        response[FIRST_LAG] = (double)-longest;
        response[LAG_COUNT] = (double)(2 * longest + 1);
        for (int64_t index = 0; index < z->sources.count; index++) {
            const kd_source *source = &z->sources.items[index];
            if (!by_wake(z, source))
                continue;
            for (int64_t lag = 1 - z->layout.bins; lag <= longest; lag++)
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
    for (int64_t lag = 1 - z->layout.bins; lag < z->layout.bins; lag++)
        largest =
            fmax(largest, fabs(source->plugin->wake(
                              source->self, stretch * (delay + (double)lag * z->layout.width))));
    return largest;
}

static const double negligible_wake = 1e-10; /* of its peak */

/* In buckets, at the shortest that a ramp can make them. */
static int64_t find_reach(const impedance *z, const kd_setup *setup, int direction)
{
    const int64_t span =
        window_bucket(z->counts, window_count(z->counts) - 1) - window_bucket(z->counts, 0);
    const double pitch = z->counts->windows.pitch,
                 window = (double)z->layout.bins * z->layout.width;
    const double beta = setup->reference->beta;
    int64_t reach = 0;
    for (int64_t index = 0; span > 0 && index < z->sources.count; index++) {
        const kd_source *source = &z->sources.items[index];
        if (by_spectrum(source) && !isnan(z->frequency_resolution))
            reach = (int64_t)fmax(
                (double)reach, ((double)z->transform->size * z->layout.width / 2 + window) / pitch);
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

static bool check_grid(impedance *z, kd_setup *setup)
{
    const double points =
        fmax((double)z->layout.bins, ceil(z->wake_length / z->layout.width - 1e-9));
    if (z->layout.moves || points > MOST_GRID_POINTS)
        return setup->fail(setup, "multi_turn",
                           "a grid needs a profile that stands still, and at most %d bins in "
                           "\"wake_length\"; use \"phasor\"",
                           MOST_GRID_POINTS);
    if (z->wake_length <= z->layout.period)
        setup->warn(setup, "wake_length",
                    "%g s is not above a turn of %g s, so nothing is remembered", z->wake_length,
                    z->layout.period);
    z->points = (int64_t)points;
    return true;
}

/* Modes go as phasors where they must reach beyond a window. Nothing else has a memory but a grid.
 */
static bool choose_route(impedance *z, kd_setup *setup, int64_t index, bool *any_lasts)
{
    const kd_source *source = &z->sources.items[index];
    if (!stands_still(source)) {
        z->rings[index] = true;
        *any_lasts |= z->multi_turn != ONE_TURN;
        return (!by_spectrum(source) && z->multi_turn != ON_GRID) ||
               setup->fail(setup, key_of(index).text,
                           "it follows a program, which neither the spectrum route nor a grid can; "
                           "leave out \"%s\"",
                           by_spectrum(source) ? "method" : "multi_turn\" and \"wake_length");
    }
    const bool has_modes = !by_spectrum(source) && source->plugin->modes &&
                           source->plugin->modes(source->self, NULL) > 0;
    const bool asked = z->multi_turn == AUTOMATIC || z->multi_turn == BY_PHASOR;
    const bool lasts = asked && outlasts_turn(&z->layout, setup, source, KD_LONGITUDINAL);
    z->rings[index] = has_modes && (z->layout.moves || z->multi_turn == BY_PHASOR || lasts);
    *any_lasts |= lasts;
    if (by_spectrum(source) ? lasts || z->multi_turn >= ON_GRID : lasts && !has_modes)
        return setup->fail(setup, key_of(index).text,
                           "%s; leave \"sampling\" out, or give \"multi_turn\": \"none\"",
                           by_spectrum(source)
                               ? "the spectrum route has no memory of earlier turns"
                               : "it outlasts a turn, but phasors are for resonators with Q above "
                                 "0.5");
    return true;
}

static bool check_memory(impedance *z, kd_setup *setup)
{
    const double period = z->layout.period;
    const double span = window_start(z->counts, window_count(z->counts) - 1) -
                        window_start(z->counts, 0) + (double)(z->layout.bins - 1) * z->layout.width;
    if (z->every > 1)
        return setup->fail(setup, "every",
                           "a wake over several turns needs every passage; leave it out");
    if (span > period)
        return setup->fail(setup, "profile",
                           "its bins span %g s, more than a turn of %g s; shorten it", span,
                           period);
    return z->multi_turn != ON_GRID || check_grid(z, setup);
}

static bool choose_routes(impedance *z, kd_setup *setup)
{
    bool any_lasts = false;
    int64_t modes = 1;
    for (int64_t index = 0; index < z->sources.count; index++)
        modes += modes_of(&z->sources.items[index], KD_LONGITUDINAL, NULL);
    if (!(z->rings = setup->allocate(setup, z->sources.count, sizeof *z->rings)) ||
        !(z->plan.modes = setup->allocate(setup, modes, sizeof(kd_mode))))
        return false;
    for (int64_t index = 0; index < z->sources.count; index++) {
        const kd_source *source = &z->sources.items[index];
        if (!choose_route(z, setup, index, &any_lasts))
            return false;
        if (z->rings[index] && stands_still(source))
            z->plan.mode_count +=
                source->plugin->modes(source->self, z->plan.modes + z->plan.mode_count);
    }
    z->layout.remembers &= z->multi_turn != AUTOMATIC || any_lasts;
    return !z->layout.remembers || check_memory(z, setup);
}

static bool prepare_points(impedance *z, kd_setup *setup)
{
    bool needed = false;
    if (!choose_routes(z, setup))
        return false;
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
    z->near = (near_table){.ahead = find_reach(z, setup, -1) / z->train.row_buckets,
                           .behind = find_reach(z, setup, 1) / z->train.row_buckets,
                           .stride = ROW_HEAD + 2 * longest_lag(z) + 1};
    const int64_t rows = z->near.ahead + 1 + z->near.behind;
    if (z->layout.moves && rows * (z->near.stride - ROW_HEAD) > MOST_MOVING_LAGS)
        return setup->fail(
            setup, "sources",
            "a wake that spans %lld bucket(s) of %lld bins is too long for a profile that follows "
            "the RF; fit resonators to it, or use a profile that stands still",
            (long long)rows * z->train.row_buckets, (long long)z->layout.bins);
    if (!(z->response = setup->allocate(setup, near_length(&z->near), sizeof(double))))
        return false;
    sample_points(z, 1, z->response);
    for (int64_t i = 0; i < near_length(&z->near); i++)
        if (!isfinite(z->response[i]))
            return setup->fail(setup, NULL,
                               "its response is not finite; check the size of its parameters");
    if (!z->layout.moves) { /* the core's convolution takes its one row */
        z->response += ROW_HEAD;
        z->near.stride = 0;
    }
    return true;
}

static void fill_points(const impedance *z, double stretch, double *response)
{
    if (stretch == 1)
        memcpy(response, z->response, (size_t)near_length(&z->near) * sizeof(double));
    else
        sample_points(z, stretch, response);
}
