/* The compiled part of the Python package: a client of the public API. */
#pragma once

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <kickdrift/kickdrift.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void release_object(PyObject **object)
{
    Py_XDECREF(*object);
}
/* A reference that is dropped at the end of its scope. */
#define OWNED __attribute__((cleanup(release_object))) PyObject *

/* Appends a new reference, which may be NULL after an exception. */
static inline bool append(PyObject *list, PyObject *item)
{
    OWNED owned = item;
    return list && owned && PyList_Append(list, owned) == 0;
}

static inline PyObject *new_bytes(int64_t doubles)
{
    return PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)((size_t)doubles * sizeof(double)));
}

extern PyObject *run_error;
/* Raises the library's error and frees it. Returns NULL. */
PyObject *raise_error(kd_error *error);
/* Issues the tracker's warnings. False if one of them was raised. */
bool issue_warnings(kd_tracker *tracker);

/* The same for one warning, which it frees. */
bool issue_warning(char *text);
/* A string of the library's text, which it frees. NULL stands for a lack of memory. */
PyObject *take_text(char *text);

extern PyType_Spec tracker_spec, ensemble_spec, storage_spec;
extern PyMethodDef tomography_functions[];

/* load_plugins(plugin_path) gives the `plugins` of schema(plugins) and of optics. */
PyObject *load_plugins(PyObject *module, PyObject *arguments);
PyObject *find_schema(PyObject *module, PyObject *plugins);
/* NULL, with an exception, for any other object. */
const kd_registry *registry_of(PyObject *plugins);
/* optics(text or None, file, plugins, settings, turn, delta) gives the figures, the rows'
 * names, the columns and the warnings. */
PyObject *find_optics(PyObject *module, PyObject *arguments);
/* aperture(text or None, file, plugin_path, settings, axes, device, threads, options, progress)
 * gives the keys, the results, the places' names, the warnings and whether it has finished. */
PyObject *find_aperture(PyObject *module, PyObject *arguments);
/* import_lattice(text or None, file, line, drop, particle, momentum, warnings) gives JSON, and
 * appends to the list of warnings. */
PyObject *import_lattice(PyObject *module, PyObject *arguments);

/* The doubles of a column, or with NULL the turns and then the elements of the losses. */
PyObject *copy_column(kd_tracker *tracker, const char *column);

/* ---- calls.c: long calls of the library, without the interpreter's lock ---- */

typedef struct {
    PyThreadState *thread;
    PyObject *progress;
    double last_look; /* s, when signals were last looked for */
} unlocked_call;

void unlocked_call_begin(unlocked_call *call, PyObject *progress);
/* Looks for Ctrl-C, and gives `done` to the callback, if `whole` as an int. False stops the call.
 */
bool unlocked_call_report(unlocked_call *call, double done, bool whole);
/* Frees `error`. False, with an exception, unless the call finished or its callback stopped it. */
bool unlocked_call_end(unlocked_call *call, kd_error *error, bool records_dropped);

/* ---- arrays.c: the caller's arrays, from whichever library, never copied ---- */

enum { MOST_ARRAYS = 34 };

typedef struct {
    void *data;
    int64_t count;
    bool on_gpu;
    void *stream; /* that its library works on; NULL if unknown */
    Py_buffer buffer;
    PyObject *capsule;
} array_view;

typedef struct {
    kd_arrays arrays;
    void *columns[MOST_ARRAYS];
    const char *names[MOST_ARRAYS]; /* valid as long as the tuple of names */
    array_view views[MOST_ARRAYS];
    int view_count;
    bool must_wait; /* since not every array's library will be ordered after the tracking */
} beam_view;

/* `arrays` is a tuple of the columns, the state and the ids, the last two of which may be None.
 * `names` has as many. Close the view whether or not this succeeds. */
bool beam_view_open(beam_view *beam, PyObject *arrays, PyObject *names, size_t real_size);
void beam_view_close(beam_view *beam);

/* ---- records.c: what the monitors deliver, kept without the interpreter's lock ---- */

typedef struct {
    double *values; /* turn, time and the fields, record after record */
    size_t width, length, room;
} record_list;

bool record_list_add(record_list *list, int64_t turn, double time, const double *values);
