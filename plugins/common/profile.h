/* What the host code of an element needs to know of the profile that it uses. */
#pragma once

#include "windows.h"

#include <kickdrift/ext/premises.h>
#include <kickdrift/plugin.h>

static inline int64_t window_count(const kd_buffer *counts)
{
    return counts->windows.count > 0 ? counts->windows.count : 1;
}

static inline int64_t window_bins(const kd_buffer *counts)
{
    return counts->length / window_count(counts);
}

/* In turn 0, as the next one. */
static inline double bin_width(const kd_buffer *counts)
{
    return (counts->to - counts->from) / (double)window_bins(counts);
}

static inline int64_t window_bucket(const kd_buffer *counts, int64_t window)
{
    return counts->windows.count > 0 ? counts->windows.buckets[window] : 0;
}

static inline double window_start(const kd_buffer *counts, int64_t window)
{
    return counts->from + (double)window_bucket(counts, window) * counts->windows.pitch;
}

static inline window_layout lay_out_windows(const kd_buffer *counts, const kd_reference *reference)
{
    const double stretch = kd_stretch(counts, reference), pitch = counts->windows.pitch * stretch;
    return (window_layout){
        .from = (kd_real)(counts->from * stretch),
        .pitch = (kd_real)pitch,
        .per_pitch = (kd_real)(pitch > 0 ? 1 / pitch : 0),
        .per_bin = (kd_real)((double)window_bins(counts) / ((counts->to - counts->from) * stretch)),
        .buckets = (kd_real)(window_bucket(counts, window_count(counts) - 1) + 1)};
}

/* The counts of the profile that the parameter "profile" names. */
static inline const kd_buffer *use_profile(kd_setup *setup, const char *name)
{
    const kd_buffer *counts = setup->use_buffer(setup, "profile", name, "counts");
    if (counts && (window_bins(counts) < 2 || !(counts->to > counts->from)))
        setup->fail(setup, "profile", "\"%s\" has no bins of dt; name a profile", name);
    return counts && window_bins(counts) >= 2 && counts->to > counts->from ? counts : NULL;
}

static inline const kd_ext_premises *premises(kd_setup *setup)
{
    return setup->extension(setup, KD_EXT_PREMISES);
}

/* For an element that takes each window for a bunch. */
static inline const kd_buffer *use_bunch_profile(kd_setup *setup, const char *name)
{
    const kd_buffer *counts = use_profile(setup, name);
    if (counts)
        premises(setup)->holds_bunches(setup, "profile", counts);
    return counts;
}

/* For a voltage that is worked out from the counts once in `every` turns. */
static inline void warn_of_stale_counts(kd_setup *setup, const kd_buffer *counts, int64_t every)
{
    premises(setup)->is_fresh(setup, "profile", counts);
    if (every > 1 || counts->every > 1)
        setup->warn(setup, every > 1 ? "every" : "profile",
                    "the voltage follows the beam only once in %lld turns, and that delay damps or "
                    "drives a bunch's oscillations; for growth rates and thresholds, leave out "
                    "\"every\" %sin the profile",
                    (long long)(every > counts->every ? every : counts->every),
                    every > 1 ? "here and " : "");
}

static inline void warn_of_coarse_bins(kd_setup *setup, const kd_buffer *counts, double frequency)
{
    if (frequency * bin_width(counts) > 0.1)
        setup->warn(setup, "profile", "it has %.3g bins in a period of %g Hz; give it at least 10",
                    1 / (frequency * bin_width(counts)), frequency);
}

/* The table for find_window. */
static inline bool add_slots(kd_setup *setup, const kd_buffer *counts)
{
    const int64_t windows = window_count(counts);
    const kd_buffer *table =
        setup->add_buffer(setup, "slots", window_bucket(counts, windows - 1) + 2);
    for (int64_t bucket = 0; table && bucket < table->length; bucket++)
        ((int32_t *)table->initial)[bucket] = -1;
    for (int64_t window = 0; table && window < windows; window++)
        ((int32_t *)table->initial)[window_bucket(counts, window)] = (int32_t)window;
    return table != NULL;
}

/* The bucket of each window. */
static inline bool add_buckets(kd_setup *setup, const kd_buffer *counts)
{
    const kd_buffer *table = setup->add_buffer(setup, "buckets", window_count(counts));
    for (int64_t window = 0; table && window < table->length; window++)
        ((double *)table->initial)[window] = (double)window_bucket(counts, window);
    return table != NULL;
}

/* A buffer of doubles on the same bins. */
static inline kd_buffer *add_on_bins(kd_setup *setup, const char *name, const kd_buffer *counts)
{
    kd_buffer *buffer = setup->add_buffer(setup, name, counts->length);
    if (buffer) {
        buffer->from = counts->from;
        buffer->to = counts->to;
        buffer->windows = counts->windows;
    }
    return buffer;
}

/* A record of a buffer on bins has the fields window_start, bin_width and `name`. */
static inline bool record_bins(kd_setup *setup, const kd_buffer *buffer, const char *name,
                               const char *unit, int64_t every, kd_record_function convert)
{
    kd_field *fields = setup->allocate(setup, 4, sizeof *fields);
    if (!fields)
        return false;
    fields[0] = (kd_field){"window_start", "s", window_count(buffer)};
    fields[1] = (kd_field){"bin_width", "s", 0};
    fields[2] = (kd_field){name, unit, buffer->length};
    return setup->add_record(setup, buffer, every, fields, convert);
}

static inline void convert_bins(const kd_buffer *buffer, double stretch, const double *contents,
                                double *values)
{
    for (int64_t window = 0; window < window_count(buffer); window++)
        *values++ = stretch * window_start(buffer, window);
    *values++ = stretch * bin_width(buffer);
    for (int64_t i = 0; i < buffer->length; i++)
        values[i] = contents[i];
}

#define RECORD_EVERY(type)                                                                         \
    {                                                                                              \
        KD_PARAMETER(type, record_every, KD_INTEGER),                                              \
            .unit = "turns", .range = KD_AT_LEAST(1), .absent = "never",                           \
            .help = "records its bins in turns 0, record_every, 2 record_every, ..."               \
    }

/* For wakes that last from turn to turn: a ramp may shorten the turn under a window that stands. */
static inline void warn_if_past_the_turn(kd_review *ahead, const kd_buffer *counts)
{
    const double span = counts->to - counts->from - bin_width(counts);
    if (counts->windows.count == 0 && span > ahead->reference->period)
        ahead->warn(ahead, "profile",
                    "its bins span %g s, more than a turn of %g s, and a particle beyond that "
                    "spoils the wake; give it \"follows_rf\": true, or shorten it",
                    span, ahead->reference->period);
}
