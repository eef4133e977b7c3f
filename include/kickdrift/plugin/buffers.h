/* Buffers, records, and the other things that an element adds in `create`. */
#ifndef KICKDRIFT_PLUGIN_BUFFERS_H
#define KICKDRIFT_PLUGIN_BUFFERS_H

#include <kickdrift/reference.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Equal bins of dt, in one window or in the same window of each filled bucket. */
typedef struct kd_windows {
    int64_t count;          /* 0 for a single window that stands still */
    const int64_t *buckets; /* increasing; window k starts at from + buckets[k] pitch */
    double pitch;           /* s, of a bucket */
    double period;          /* s; from, to and pitch stretch by the revolution period over this */
} kd_windows;

/* An array that the core keeps on the tracking device. Elements talk only through buffers. */
typedef struct kd_buffer {
    int64_t length;  /* items */
    void *initial;   /* its first contents: zeros, which `create` may change */
    double from, to; /* s; the span of dt that it covers, if its owner sets one */
    kd_windows windows;
    int64_t every;      /* turns between its refreshes, if its owner says so; otherwise 0 */
    const char *unused; /* if set, the user is warned in these words when no element uses it */

    /* Since 1.1 */
    bool shared;   /* its counts share each particle between the two nearest bins */
    bool constant; /* nothing writes it after `create`, so no checkpoint holds it */
} kd_buffer;

/* By how much a buffer's times have stretched since turn 0. */
static inline double kd_stretch(const kd_buffer *buffer, const kd_reference *reference)
{
    return buffer->windows.count > 0 ? reference->period / buffer->windows.period : 1;
}

/* A part of a monitor's record. */
typedef struct kd_field {
    const char *name; /* NULL ends a list of fields */
    const char *unit;
    int64_t length; /* of a list of values; 0 for a single one */
} kd_field;

/* Makes a record, its fields one after the other, from a copy of a buffer and the kd_constants of
 * that turn. It runs later and on the host, so it must not read programs. */
typedef void (*kd_record_function)(const void *self, const void *constants, const void *contents,
                                   double *values);

/* An inverse FFT with its own memory, for `create` or as scratch for `turn`. */
typedef struct kd_transform {
    int64_t size;
    double *values; /* size/2 + 1 pairs: the real and imaginary parts of a spectrum S */
    /* Replaces them by the real signal, (1/size) sum_l S[l] exp(2 pi i j l/size). */
    void (*run)(const struct kd_transform *transform);
} kd_transform;

/* The whole beam, for a stage that does its own looping. Valid during the call. */
typedef struct kd_beam_view {
    size_t size;
    int64_t count;
    int64_t turn;
    void *const *columns;  /* arrays of kd_real, in the order of KD_COLUMNS */
    void *const *buffers;  /* in the order of KD_BUFFERS */
    const int64_t *state;  /* NULL, or above 0 while a particle lives; a lost one must not move */
    const void *constants; /* this turn's kd_constants, on the host, without buffer pointers */
    void *stream;          /* the CUstream to work on, for `on_device` */
    /* Launches a KD_KERNEL of this plugin on `stream`, with arguments as for cuLaunchKernel. */
    bool (*launch)(const struct kd_beam_view *view, const char *kernel, unsigned blocks,
                   unsigned threads, void **arguments);
} kd_beam_view;

/* Returns false to fail the run. */
typedef bool (*kd_beam_function)(const void *self, const kd_beam_view *view);

#ifdef __cplusplus
}
#endif

#endif
