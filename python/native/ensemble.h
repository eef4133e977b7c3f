/* kd_ensemble as a Python object: ensemble.c (its life and the calls that change it) and
 * ensemble_queries.c. */
#pragma once

#include "members.h"

/* A monitor's records since they were last taken, and the member and the row of each. */
typedef struct {
    record_list records, places;
} member_records;

typedef struct {
    PyObject base;
    kd_registry *registry;
    kd_ensemble *ensemble;
    char *lattice; /* as JSON */
    bool busy;

    member_records *lists; /* for each monitor */
    size_t monitors;
    bool records_dropped;
    kd_scan_file *scan_file; /* or NULL */
    unlocked_call call;
} ensemble_object;

/* As those of a tracker. */
bool ensemble_is_free(const ensemble_object *self);
bool ensemble_begin_call(ensemble_object *self, PyObject *progress);
PyObject *ensemble_end_call(ensemble_object *self, kd_error *error);

#define ENSEMBLE_METHOD(name) PyObject *ensemble_##name(PyObject *object, PyObject *arguments)
ENSEMBLE_METHOD(members);
ENSEMBLE_METHOD(monitors);
ENSEMBLE_METHOD(turns);
ENSEMBLE_METHOD(seeding);
ENSEMBLE_METHOD(lattice_after);
ENSEMBLE_METHOD(take_records);
ENSEMBLE_METHOD(take_warnings);
ENSEMBLE_METHOD(figures);
ENSEMBLE_METHOD(losses);
ENSEMBLE_METHOD(beam);
