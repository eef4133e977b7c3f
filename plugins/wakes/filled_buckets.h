/* The keys by which a window of bins repeats in each filled bucket. */
#pragma once

#include "../common/profile.h"

#include <math.h>

/* clang-format off */
#define FILLED_BUCKETS(type)                                                                       \
    {KD_PARAMETER(type, harmonic, KD_INTEGER), .range = KD_BETWEEN(1, 1e7),                        \
     .absent = "one window",                                                                       \
     .help = "repeats the window in each filled bucket of this harmonic, and stretches it with "   \
             "the revolution period"},                                                             \
    {KD_PARAMETER(type, buckets, KD_NUMBERS), .range = KD_AT_LEAST(0),                             \
     .absent = "those of the beam", .help = "the filled buckets, in increasing order"}
/* clang-format on */

/* Repeats a `shape` whose from, to and length are those of one window, up to `most` bins in all. */
static inline bool repeat_window(kd_buffer *shape, int64_t harmonic, kd_numbers given, int most,
                                 kd_setup *setup)
{
    if (harmonic == 0)
        return given.count == 0 ||
               setup->fail(setup, "harmonic", "missing; it says what \"buckets\" are");
    const int64_t count = given.count ? given.count : setup->bunch_count;
    const double period = setup->reference->period, pitch = period / (double)harmonic;
    if (count == 0)
        return setup->fail(setup, "buckets",
                           "missing; the lattice generates no beam to take them from");
    if (count > 1 && shape->to - shape->from > pitch * (1 + 1e-3))
        return setup->fail(
            setup, "to",
            "a window of %g s is longer than a bucket of %.9g s; shorten it, or lower \"harmonic\"",
            shape->to - shape->from, pitch);
    if ((double)count * (double)shape->length > most)
        return setup->fail(setup, "bins",
                           "%lld windows of them are too many; the limit is %d bins in all",
                           (long long)count, most);
    int64_t *buckets = setup->allocate(setup, count, sizeof *buckets);
    for (int64_t i = 0; buckets && i < count; i++) {
        const double bucket = given.count ? given.values[i] : (double)setup->bunches[i].bucket;
        if (!given.count && bucket >= (double)harmonic)
            return setup->fail(setup, "harmonic",
                               "the beam has a bunch in bucket %lld, but a turn has only the "
                               "buckets 0 to %lld; give it fewer bunches, or raise this",
                               (long long)setup->bunches[count - 1].bucket,
                               (long long)harmonic - 1);
        if (bucket != floor(bucket) || bucket >= (double)harmonic ||
            (i > 0 && bucket <= (double)buckets[i - 1]))
            return setup->fail(setup, "buckets",
                               "%g does not fit; give increasing whole numbers below \"harmonic\"",
                               bucket);
        buckets[i] = (int64_t)bucket;
    }
    shape->windows = (kd_windows){count, buckets, pitch, period};
    shape->length *= count;
    return buckets != NULL;
}

static inline bool check_precision(const kd_buffer *shape, kd_setup *setup)
{
    const double width = bin_width(shape);
    const double end = window_start(shape, window_count(shape) - 1) + (shape->to - shape->from);
    const double reach = fabs(shape->from) + fabs(end);
    return (kd_real)(reach + width / 8) != (kd_real)reach ||
           setup->fail(setup, "bins",
                       "%s precision cannot resolve bins of %g s at dt = %g s; use %s",
                       KD_SINGLE ? "single" : "double", width, end,
                       KD_SINGLE ? "double precision or fewer bins" : "fewer bins");
}
