/* The tracker's parts: tracker.c (the object), device.c (the choice of back end), beam.c (the
 * particles), track.c (the turn loop) and describe.c (the report). */
#pragma once

#include "backend.h"
#include "table.h"

enum { KD_DEVICE_AUTO = -2, KD_DEVICE_CPU = -1 };

struct kd_tracker {
    kd_model *model;
    kd_schedule schedule;
    int device; /* one of the above, or a GPU's ordinal */
    int threads;
    bool fusion;

    /* With a beam. */
    kd_backend *backend;
    char *device_reason;
    kd_window windows[2]; /* one is filled while the device works through the other */
    kd_step *steps;
    uint64_t *status;
    char *records;
    bool *warned_outside; /* for each deposit */
    bool started, failed;
    kd_position position;
    kd_reference reference;

    kd_progress_callback on_progress;
    kd_record_callback on_record;
    void *progress_user, *record_user;
};

/* Opens the back end for a beam of that size, and checks that the beam fits. */
bool kd_tracker_open_device(kd_tracker *tracker, int64_t particles, double bytes, GError **error);
/* Once its memory is allocated. */
bool kd_tracker_prepare_device(kd_tracker *tracker, GError **error);
void kd_tracker_drop_beam(kd_tracker *tracker);
bool kd_tracker_require_beam(const kd_tracker *tracker, GError **error);

/* The lattice's beam file, checked. */
kd_text_table *kd_tracker_read_beam_file(kd_tracker *tracker, GError **error);

/* Refuses or warns if single precision is too coarse for the beam's motion. */
bool kd_tracker_check_resolution(kd_tracker *tracker, GError **error);

static inline size_t kd_status_size(const kd_model *model)
{
    return (KD_STATUS_DEPOSITS + (size_t)model->deposits->len * KD_DEPOSIT_STATUS_WORDS) *
           sizeof(uint64_t);
}
