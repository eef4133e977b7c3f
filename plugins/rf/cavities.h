/* What the host code of cavities shares: the cells of a turn, and their revolution lines. */
#pragma once

#include "../common/phasors.h"
#include "../common/profile.h"
#include "cells.h"

#include <kickdrift/ext/stations.h>
#include <kickdrift/kernel/special.h>
#include <math.h>
#include <string.h>

/* For a struct with `kd_names rf_names`. */
#define RF_NAMES(owner)                                                                            \
    {                                                                                              \
        .name = "rf", .offset = offsetof(owner, rf_names), .type = KD_NAMES,                       \
        .absent = "all at its harmonic", .help = "the RF elements that give its set voltage"       \
    }

/* `share` is as in kd_station. */
static inline bool join_station(kd_setup *setup, kd_names names, int64_t harmonic,
                                const double *share)
{
    const kd_ext_stations *stations = setup->extension(setup, KD_EXT_STATIONS);
    return stations->join(setup, &(kd_station){"rf", names, (double)harmonic, share});
}

/* s, in turn 0. */
static inline double span_of_bins(const kd_buffer *counts)
{
    return window_start(counts, window_count(counts) - 1) - window_start(counts, 0) +
           (counts->to - counts->from);
}

/* The cells that make the least work: as many as bins in one, unless one for all is less. 0 after
 * an error. */
static inline double balanced_cells(kd_setup *setup, const kd_buffer *counts)
{
    const double period = setup->reference->period;
    const double span = span_of_bins(counts);
    if (span - bin_width(counts) > period)
        return setup->fail(setup, "profile",
                           "its bins span %g s, more than a turn of %g s; shorten it", span,
                           period);
    const double balanced = ceil(sqrt((double)counts->length * period / span));
    return 2 * balanced < (double)counts->length ? balanced : 1;
}

static inline cell_grid lay_out_cells(const kd_buffer *counts, int64_t cells, int64_t harmonic,
                                      const kd_reference *reference)
{
    const double stretch = kd_stretch(counts, reference), width = bin_width(counts) * stretch;
    const double origin = window_start(counts, 0) * stretch + width / 2;
    const double omega = 2 * (double)harmonic / reference->period;
    return (cell_grid){.first_center = (kd_real)origin,
                       .last = (kd_real)(window_bins(counts) - 1),
                       .layout = lay_out_windows(counts, reference),
                       .bins = (int32_t)window_bins(counts),
                       .length = (int32_t)counts->length,
                       .cells = (int32_t)cells,
                       .origin = origin,
                       .width = width,
                       .pitch = counts->windows.pitch * stretch,
                       .cell = reference->period / (double)cells,
                       .omega = omega,
                       .charge = reference->charge,
                       .bin_carrier = rotation(omega * width)};
}

/* The buffers `buckets` and `slots`. */
static inline bool add_windows(kd_setup *setup, const kd_buffer *counts)
{
    return add_buckets(setup, counts) &&
           (counts->windows.pitch > 0 ? add_slots(setup, counts)
                                      : setup->add_buffer(setup, "slots", 0) != NULL);
}

static inline bool add_kick(kd_setup *setup, const kd_buffer *counts)
{
    return setup->add_map(setup, counts->windows.pitch > 0 ? "kick_windows" : "kick");
}

static inline bool check_detuning(kd_setup *setup, double detuning, double frequency)
{
    return fabs(detuning) < frequency ||
           setup->fail(setup, "detuning", "%g Hz is no small change of %g Hz; give the difference",
                       detuning, frequency);
}

/* Hayes's bound on the delay for dv/dt = -decay (v + gain v(t - delay)). */
static inline void warn_of_unstable_gain(kd_review *ahead, const char *key, double decay,
                                         double gain, double delay)
{
    const double crossing = sqrt(fmax(0, gain * gain - 1));
    const double longest = kd_atan2_double(crossing, -1) / (decay * crossing);
    if (delay >= longest)
        ahead->warn(ahead, key, "%g is unstable with a delay of %.4g s or more; lower one of them",
                    gain, longest);
}

/* Over the cells of a turn. */
typedef struct {
    const kd_transform *transform;
    phasor *added, *means, *spare;
} spectra;

static inline spectra *new_spectra(kd_setup *setup, int64_t cells)
{
    spectra *work = setup->allocate(setup, 1, sizeof *work);
    phasor *lines = setup->allocate(setup, 3 * cells, sizeof *lines);
    if (work && lines)
        *work = (spectra){setup->add_transform(setup, 2 * cells), lines, lines + cells,
                          lines + 2 * cells};
    return work;
}

/* z[j] becomes the mean of z[l] exp(2 pi i j l/count). Every other point of a real signal of twice
 * that length gives its real part, and that of -i z its imaginary one. */
static inline void transform(const spectra *work, phasor *z, int64_t count)
{
    double *values = work->transform->values;
    memcpy(work->spare, z, (size_t)count * sizeof *z);
    for (int part = 0; part < 2; part++) {
        for (int64_t l = 0; l < count; l++) {
            values[2 * l] = part ? work->spare[l].im : work->spare[l].re;
            values[2 * l + 1] = part ? -work->spare[l].re : work->spare[l].im;
        }
        values[0] *= 2;
        values[1] = values[2 * count] = values[2 * count + 1] = 0;
        work->transform->run(work->transform);
        for (int64_t j = 0; j < count; j++)
            *(part ? &z[j].im : &z[j].re) = values[2 * j];
    }
}
