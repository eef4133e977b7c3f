#include "tracker.h"

static bool on_progress(void *user, int64_t turns_done)
{
    return unlocked_call_report(&((tracker_object *)user)->call, (double)turns_done, true);
}

static bool on_record(void *user, size_t monitor, int64_t turn, double time, const double *values)
{
    tracker_object *self = user;
    self->records_dropped |= !record_list_add(&self->records[monitor], turn, time, values);
    return (!self->run_file ||
            kd_run_file_add_record(self->run_file, monitor, turn, time, values)) &&
           !self->records_dropped;
}

bool tracker_is_free(const tracker_object *self)
{
    if (self->busy)
        PyErr_SetString(run_error,
                        "the tracker is in the middle of a call; give each thread its own, and do "
                        "not use it from its progress callback");
    return !self->busy;
}

bool tracker_begin_call(tracker_object *self, PyObject *progress)
{
    if (!tracker_is_free(self))
        return false;
    self->busy = true;
    unlocked_call_begin(&self->call, progress);
    return true;
}

PyObject *tracker_end_call(tracker_object *self, kd_error *error)
{
    const bool done = unlocked_call_end(&self->call, error, self->records_dropped);
    self->busy = self->records_dropped = false;
    return done && issue_warnings(self->tracker) ? Py_NewRef(Py_None) : NULL;
}

static void free_records(tracker_object *self)
{
    for (; self->monitors > 0; self->monitors--)
        free(self->records[self->monitors - 1].values);
    free(self->records);
    self->records = NULL;
}

bool tracker_reset_records(tracker_object *self)
{
    size_t count = 0;
    while (kd_tracker_get_monitor(self->tracker, count))
        count++;
    free_records(self);
    self->records = calloc(count + 1, sizeof *self->records);
    kd_tracker_on_record(self->tracker, self->records ? on_record : NULL, self);
    if (!self->records)
        return PyErr_NoMemory();
    for (self->monitors = 0; self->monitors < count; self->monitors++)
        self->records[self->monitors].width =
            2 + kd_tracker_get_record_length(self->tracker, self->monitors);
    return true;
}

static void tracker_dealloc(PyObject *object)
{
    tracker_object *self = (tracker_object *)object;
    PyTypeObject *type = Py_TYPE(object);
    kd_run_file_free(self->run_file);
    /* At exit the context that it worked in may be gone already, unless a batch still needs it. */
    if (Py_IsInitialized() || self->submitted > self->collected) {
        kd_tracker_free(self->tracker);
        kd_registry_free(self->registry);
    }
    beam_view_close(&self->batches[0]);
    beam_view_close(&self->batches[1]);
    free_records(self);
    PyObject_Free(object);
    Py_DECREF(type);
}

/* Tracker(text or None, file, plugin_path, single, device, threads, fusion) */
static PyObject *tracker_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    const char *text = NULL, *file = NULL, *path = NULL, *device = NULL;
    int single = 0, threads = 0, fusion = 0;
    (void)keywords;
    if (!PyArg_ParseTuple(arguments, "zyypsip", &text, &file, &path, &single, &device, &threads,
                          &fusion))
        return NULL;
    OWNED object = PyType_GenericAlloc(type, 0);
    tracker_object *self = (tracker_object *)object;
    if (!self)
        return NULL;
    kd_error *error = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    kd_lattice *lattice =
        text ? kd_lattice_parse(text, file, &error) : kd_lattice_load(file, &error);
    if (lattice && (self->registry = kd_registry_new(path, &error)))
        self->tracker = kd_tracker_new(lattice, self->registry,
                                       single ? KD_PRECISION_SINGLE : KD_PRECISION_DOUBLE, &error);
    kd_lattice_free(lattice);
    PyEval_RestoreThread(thread);
    if (!self->tracker || !kd_tracker_set_device(self->tracker, device, &error))
        return raise_error(error);
    self->real_size = single ? sizeof(float) : sizeof(double);
    kd_tracker_set_threads(self->tracker, threads);
    kd_tracker_set_fusion(self->tracker, fusion);
    kd_tracker_on_progress(self->tracker, on_progress, self);
    return tracker_reset_records(self) && issue_warnings(self->tracker) ? Py_NewRef(object) : NULL;
}

typedef struct {
    kd_position from, to;
    PyObject *progress;
} request;

/* (arrays, names, first_id, zeta_delta, from, to, progress) */
static bool open_request(const tracker_object *self, PyObject *arguments, beam_view *beam,
                         request *range)
{
    PyObject *arrays = NULL, *names = NULL;
    long long first_id = 0, ends[4] = {0};
    int zeta_delta = 0;
    if (!PyArg_ParseTuple(arguments, "O!O!Lp(LL)(LL)O", &PyTuple_Type, &arrays, &PyTuple_Type,
                          &names, &first_id, &zeta_delta, &ends[0], &ends[1], &ends[2], &ends[3],
                          &range->progress) ||
        !tracker_is_free(self) || !beam_view_open(beam, arrays, names, self->real_size))
        return false;
    beam->arrays.first_id = first_id;
    beam->arrays.coordinates = zeta_delta ? KD_ZETA_DELTA : KD_DT_DE;
    range->from = (kd_position){ends[0], ends[1]};
    range->to = (kd_position){ends[2], ends[3]};
    return true;
}

/* Returns whether the progress callback let it finish. */
static PyObject *track_by(__typeof__(kd_tracker_track_range) *method, PyObject *object,
                          PyObject *arguments)
{
    tracker_object *self = (tracker_object *)object;
    beam_view beam;
    request range;
    kd_error *error = NULL;
    beam.view_count = 0;
    if (!open_request(self, arguments, &beam, &range) ||
        !tracker_begin_call(self, range.progress)) {
        beam_view_close(&beam);
        return NULL;
    }
    const bool bound = kd_tracker_bind(self->tracker, &beam.arrays, &error);
    const bool done = bound && method(self->tracker, range.from, range.to, &error);
    if (bound && beam.must_wait)
        (void)kd_tracker_wait(self->tracker, done ? &error : NULL);
    OWNED result = tracker_end_call(self, error);
    beam_view_close(&beam);
    return result ? PyBool_FromLong(done) : NULL;
}

static TRACKER_METHOD(track)
{
    return track_by(kd_tracker_track_range, object, arguments);
}

static TRACKER_METHOD(track_back)
{
    return track_by(kd_tracker_track_back, object, arguments);
}

static TRACKER_METHOD(submit)
{
    tracker_object *self = (tracker_object *)object;
    beam_view *batch = &self->batches[self->submitted % 2];
    request range;
    kd_error *error = NULL;
    if (!tracker_is_free(self))
        return NULL;
    if (self->submitted - self->collected == 2)
        return PyErr_Format(run_error, "2 batches are in flight; collect one first");
    if (!open_request(self, arguments, batch, &range) || !tracker_begin_call(self, NULL)) {
        beam_view_close(batch);
        return NULL;
    }
    const bool done =
        kd_tracker_submit(self->tracker, &batch->arrays, range.from, range.to, &error);
    self->submitted += done;
    PyObject *result = tracker_end_call(self, error);
    if (!done)
        beam_view_close(batch);
    return result;
}

static TRACKER_METHOD(collect)
{
    tracker_object *self = (tracker_object *)object;
    kd_error *error = NULL;
    (void)arguments;
    if (!tracker_begin_call(self, NULL))
        return NULL;
    (void)kd_tracker_collect(self->tracker, &error);
    PyObject *result = tracker_end_call(self, error);
    if (self->collected < self->submitted)
        beam_view_close(&self->batches[self->collected++ % 2]);
    return result;
}

static TRACKER_METHOD(in_flight)
{
    const tracker_object *self = (tracker_object *)object;
    (void)arguments;
    return PyLong_FromLongLong(self->submitted - self->collected);
}

/* Returns whether the turns, the intensity or the number of elements have changed. */
static TRACKER_METHOD(set)
{
    tracker_object *self = (tracker_object *)object;
    const char *key = NULL, *value = NULL;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "ss", &key, &value) || !tracker_begin_call(self, NULL))
        return NULL;
    const int64_t turns = kd_tracker_get_turns(self->tracker),
                  elements = kd_tracker_get_element_count(self->tracker);
    const double intensity = kd_tracker_get_intensity(self->tracker);
    (void)kd_tracker_set(self->tracker, key, value, &error);
    OWNED result = tracker_end_call(self, error);
    /* Without a beam the monitors may have changed, and there are no records to lose. */
    if (!kd_tracker_get_device(self->tracker) && !tracker_reset_records(self))
        return NULL;
    return result
               ? PyBool_FromLong(turns != kd_tracker_get_turns(self->tracker) ||
                                 elements != kd_tracker_get_element_count(self->tracker) ||
                                 islessgreater(intensity, kd_tracker_get_intensity(self->tracker)))
               : NULL;
}

static TRACKER_METHOD(set_weight)
{
    tracker_object *self = (tracker_object *)object;
    const double weight = PyFloat_AsDouble(arguments);
    kd_error *error = NULL;
    if (PyErr_Occurred() || !tracker_is_free(self))
        return NULL;
    return kd_tracker_set_weight(self->tracker, weight, &error) ? Py_NewRef(Py_None)
                                                                : raise_error(error);
}

static TRACKER_METHOD(set_macroparticles)
{
    tracker_object *self = (tracker_object *)object;
    const long long count = PyLong_AsLongLong(arguments);
    kd_error *error = NULL;
    if (PyErr_Occurred() || !tracker_is_free(self))
        return NULL;
    return kd_tracker_set_macroparticles(self->tracker, count, &error) ? Py_NewRef(Py_None)
                                                                       : raise_error(error);
}

/* Makes the lattice's beam on the CPU, and then takes the device that is given again. */
static TRACKER_METHOD(load_beam)
{
    tracker_object *self = (tracker_object *)object;
    const char *device = NULL;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &device) || !tracker_is_free(self) ||
        !tracker_has_no_run_file(self))
        return NULL;
    if (self->submitted > self->collected)
        return PyErr_Format(run_error, "a batch is still in flight; collect it first");
    if (!tracker_reset_records(self) || !tracker_begin_call(self, NULL))
        return NULL;
    if (kd_tracker_set_device(self->tracker, "cpu", &error))
        (void)kd_tracker_load_beam(self->tracker, &error);
    (void)kd_tracker_set_device(self->tracker, device, error ? NULL : &error);
    return tracker_end_call(self, error);
}

static TRACKER_METHOD(save)
{
    tracker_object *self = (tracker_object *)object;
    const char *file = NULL, *preface = NULL;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "y|y", &file, &preface) || !tracker_begin_call(self, NULL))
        return NULL;
    (void)kd_tracker_save(self->tracker, file, preface, &error);
    return tracker_end_call(self, error);
}

/* The arrays of an earlier call may be gone by now. */
static bool unbind(tracker_object *self, kd_error **error)
{
    enum { MOST_COLUMNS = 64 };
    kd_arrays none = {.size = sizeof none,
                      .columns = (void *[MOST_COLUMNS]){0},
                      .precision = self->real_size == sizeof(float) ? KD_PRECISION_SINGLE
                                                                    : KD_PRECISION_DOUBLE};
    while (kd_tracker_get_column(self->tracker, (size_t)none.column_count))
        none.column_count++;
    return !kd_tracker_get_device(self->tracker) || kd_tracker_bind(self->tracker, &none, error);
}

/* As load_beam. Returns whether the checkpoint has a beam. */
static TRACKER_METHOD(restore)
{
    tracker_object *self = (tracker_object *)object;
    const char *file = NULL, *device = NULL;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "ys", &file, &device) || !tracker_has_no_run_file(self) ||
        !tracker_begin_call(self, NULL))
        return NULL;
    const bool done = kd_tracker_set_device(self->tracker, "cpu", &error) && unbind(self, &error) &&
                      kd_tracker_restore(self->tracker, file, &error);
    (void)kd_tracker_set_device(self->tracker, device, error ? NULL : &error);
    OWNED result = tracker_end_call(self, error);
    if ((done && !tracker_reset_records(self)) || !result)
        return NULL;
    return PyBool_FromLong(kd_tracker_get_particle_count(self->tracker) > 0);
}

static TRACKER_METHOD(record_last_turn)
{
    tracker_object *self = (tracker_object *)object;
    const long long turns = PyLong_AsLongLong(arguments);
    if (PyErr_Occurred() || !tracker_is_free(self))
        return NULL;
    kd_tracker_record_last_turn(self->tracker, turns);
    return Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {{"track", tracker_track, METH_VARARGS, NULL},
                                {"track_back", tracker_track_back, METH_VARARGS, NULL},
                                {"submit", tracker_submit, METH_VARARGS, NULL},
                                {"collect", tracker_collect, METH_NOARGS, NULL},
                                {"in_flight", tracker_in_flight, METH_NOARGS, NULL},
                                {"set", tracker_set, METH_VARARGS, NULL},
                                {"set_weight", tracker_set_weight, METH_O, NULL},
                                {"set_macroparticles", tracker_set_macroparticles, METH_O, NULL},
                                {"load_beam", tracker_load_beam, METH_VARARGS, NULL},
                                {"save", tracker_save, METH_VARARGS, NULL},
                                {"restore", tracker_restore, METH_VARARGS, NULL},
                                {"record_last_turn", tracker_record_last_turn, METH_O, NULL},
                                {"read_beam", tracker_read_beam, METH_VARARGS, NULL},
                                {"save_beam", tracker_save_beam, METH_VARARGS, NULL},
                                {"start_run_file", tracker_start_run_file, METH_VARARGS, NULL},
                                {"finish_run_file", tracker_finish_run_file, METH_VARARGS, NULL},
                                {"drop_run_file", tracker_drop_run_file, METH_NOARGS, NULL},
                                {"outline", tracker_outline, METH_NOARGS, NULL},
                                {"describe", tracker_describe, METH_NOARGS, NULL},
                                {"get", tracker_get, METH_VARARGS, NULL},
                                {"get_number", tracker_get_number, METH_VARARGS, NULL},
                                {"lattice", tracker_lattice, METH_NOARGS, NULL},
                                {"device", tracker_device, METH_NOARGS, NULL},
                                {"position", tracker_position, METH_NOARGS, NULL},
                                {"reference", tracker_reference, METH_VARARGS, NULL},
                                {"find_element", tracker_find_element, METH_VARARGS, NULL},
                                {"find_turn", tracker_find_turn, METH_VARARGS, NULL},
                                {"find_bucket", tracker_find_bucket, METH_VARARGS, NULL},
                                {"sample_rf", tracker_sample_rf, METH_VARARGS, NULL},
                                {"buffer", tracker_buffer, METH_VARARGS, NULL},
                                {"records", tracker_records, METH_VARARGS, NULL},
                                {"count_losses", tracker_count_losses, METH_NOARGS, NULL},
                                {0}};

static PyType_Slot slots[] = {
    {Py_tp_new, tracker_new}, {Py_tp_dealloc, tracker_dealloc}, {Py_tp_methods, methods}, {0}};

PyType_Spec tracker_spec = {"kickdrift._native.Tracker", sizeof(tracker_object), 0,
                            Py_TPFLAGS_DEFAULT, slots};
