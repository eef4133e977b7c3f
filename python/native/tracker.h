/* kd_tracker as a Python object: tracker.c (its life and the calls that track), queries.c and
 * files.c. */
#pragma once

#include "native.h"

#include <kickdrift/formats.h>

typedef struct {
    PyObject base;
    kd_registry *registry;
    kd_tracker *tracker;
    size_t real_size;
    bool busy;

    record_list *records; /* for each monitor */
    size_t monitors;
    bool records_dropped;
    kd_run_file *run_file; /* or NULL */
    unlocked_call call;

    beam_view batches[2];
    int64_t submitted, collected;
} tracker_object;

/* False, with an exception, while another thread or a callback's caller uses the tracker. */
bool tracker_is_free(const tracker_object *self);
/* The same while it writes a run file. */
bool tracker_has_no_run_file(const tracker_object *self);

/* Round a call of the library, which then runs without the interpreter's lock. The second returns
 * None, or raises what went wrong. */
bool tracker_begin_call(tracker_object *self, PyObject *progress);
PyObject *tracker_end_call(tracker_object *self, kd_error *error);

/* Sizes the lists of records for the lattice's monitors, and empties them. */
bool tracker_reset_records(tracker_object *self);

#define TRACKER_METHOD(name) PyObject *tracker_##name(PyObject *object, PyObject *arguments)
TRACKER_METHOD(outline);
TRACKER_METHOD(describe);
TRACKER_METHOD(get);
TRACKER_METHOD(get_number);
TRACKER_METHOD(lattice);
TRACKER_METHOD(device);
TRACKER_METHOD(position);
TRACKER_METHOD(reference);
TRACKER_METHOD(find_element);
TRACKER_METHOD(find_turn);
TRACKER_METHOD(find_bucket);
TRACKER_METHOD(sample_rf);
TRACKER_METHOD(buffer);
TRACKER_METHOD(records);
TRACKER_METHOD(count_losses);
TRACKER_METHOD(read_beam);
TRACKER_METHOD(save_beam);
TRACKER_METHOD(start_run_file);
TRACKER_METHOD(finish_run_file);
TRACKER_METHOD(drop_run_file);
