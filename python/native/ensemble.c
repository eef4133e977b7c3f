#include "ensemble.h"

#include <math.h>

static bool on_progress(void *user, double done)
{
    return unlocked_call_report(&((ensemble_object *)user)->call, done, false);
}

static bool on_record(void *user, int64_t member, size_t monitor, int64_t row, int64_t turn,
                      double time, const double *values)
{
    ensemble_object *self = user;
    member_records *list = &self->lists[monitor];
    self->records_dropped = self->records_dropped ||
                            !record_list_add(&list->records, turn, time, values) ||
                            !record_list_add(&list->places, member, (double)row, values);
    return (!self->scan_file ||
            kd_scan_file_add_record(self->scan_file, member, monitor, row, turn, time, values)) &&
           !self->records_dropped;
}

bool ensemble_is_free(const ensemble_object *self)
{
    if (self->busy)
        PyErr_SetString(run_error,
                        "the ensemble is in the middle of a call; give each thread its own, and do "
                        "not use it from its progress callback");
    return !self->busy;
}

bool ensemble_begin_call(ensemble_object *self, PyObject *progress)
{
    if (!ensemble_is_free(self))
        return false;
    self->busy = true;
    self->records_dropped = false;
    unlocked_call_begin(&self->call, progress);
    return true;
}

PyObject *ensemble_end_call(ensemble_object *self, kd_error *error)
{
    const bool done = unlocked_call_end(&self->call, error, self->records_dropped);
    self->busy = false;
    return done ? Py_NewRef(Py_None) : NULL;
}

static void free_records(ensemble_object *self)
{
    for (; self->monitors > 0; self->monitors--) {
        free(self->lists[self->monitors - 1].records.values);
        free(self->lists[self->monitors - 1].places.values);
    }
    free(self->lists);
    self->lists = NULL;
}

static bool reset_records(ensemble_object *self)
{
    size_t count = 0;
    while (kd_ensemble_get_monitor(self->ensemble, count, NULL))
        count++;
    free_records(self);
    if (!(self->lists = calloc(count + 1, sizeof *self->lists)))
        return PyErr_NoMemory();
    for (self->monitors = 0; self->monitors < count; self->monitors++) {
        member_records *list = &self->lists[self->monitors];
        int64_t length = 0;
        list->records.width = list->places.width = 2;
        for (size_t i = 0; kd_ensemble_get_field(self->ensemble, self->monitors, i, NULL, &length);
             i++)
            list->records.width += length ? (size_t)length : 1;
    }
    return true;
}

static void ensemble_dealloc(PyObject *object)
{
    ensemble_object *self = (ensemble_object *)object;
    PyTypeObject *type = Py_TYPE(object);
    kd_scan_file_free(self->scan_file);
    /* At exit the context that it worked in may be gone already. */
    if (Py_IsInitialized()) {
        kd_ensemble_free(self->ensemble);
        kd_registry_free(self->registry);
    }
    kd_free(self->lattice);
    free_records(self);
    PyObject_Free(object);
    Py_DECREF(type);
}

/* Ensemble(text or None, file, plugin_path, settings, axes, single, device, threads, fusion, wave,
 * discard_beams, until or NaN) */
static PyObject *ensemble_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    const char *text = NULL, *file = NULL, *path = NULL;
    PyObject *setting_list = NULL, *axes = NULL;
    int single = 0, fusion = 0, discard = 0;
    long long wave = 0;
    double until = NAN;
    kd_ensemble_options options = {.size = sizeof options, .on_progress = on_progress};
    (void)keywords;
    if (!PyArg_ParseTuple(arguments, "zyyOO!psipLpd", &text, &file, &path, &setting_list,
                          &PyList_Type, &axes, &single, &options.device, &options.threads, &fusion,
                          &wave, &discard, &until))
        return NULL;
    OWNED object = PyType_GenericAlloc(type, 0);
    ensemble_object *self = options.user = object;
    options.precision = single ? KD_PRECISION_SINGLE : KD_PRECISION_DOUBLE;
    options.no_fusion = !fusion;
    options.wave = wave;
    options.until = isnan(until) ? NULL : &until;
    options.discard_beams = discard;
    const char **settings = self ? list_texts(setting_list) : NULL;
    kd_members *members = settings ? make_members(axes) : NULL;
    kd_error *error = NULL;
    if (!members || !ensemble_begin_call(self, NULL)) {
        kd_members_free(members);
        free(settings);
        return NULL;
    }
    kd_lattice *lattice = make_lattice(text, file, settings, &error);
    if (lattice && (self->registry = kd_registry_new(path, &error)) &&
        (self->ensemble = kd_ensemble_new(lattice, members, self->registry, &options, &error))) {
        kd_ensemble_on_record(self->ensemble, on_record, self);
        self->lattice = kd_lattice_to_json(lattice);
    }
    kd_lattice_free(lattice);
    kd_members_free(members);
    free(settings);
    OWNED done = ensemble_end_call(self, error);
    return done ? Py_NewRef(object) : NULL;
}

/* track(turn, until or NaN, progress) returns whether the callback let it finish. The records of
 * the call before are dropped. */
static ENSEMBLE_METHOD(track)
{
    ensemble_object *self = (ensemble_object *)object;
    long long turn = 0;
    double until = NAN;
    PyObject *progress = NULL;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "LdO", &turn, &until, &progress) || !ensemble_is_free(self) ||
        !reset_records(self) || !ensemble_begin_call(self, progress))
        return NULL;
    const bool done = isnan(until) ? kd_ensemble_track_to(self->ensemble, turn, &error)
                                   : kd_ensemble_track_until(self->ensemble, until, &error);
    OWNED result = ensemble_end_call(self, error);
    return result ? PyBool_FromLong(done) : NULL;
}

static ENSEMBLE_METHOD(set)
{
    ensemble_object *self = (ensemble_object *)object;
    long long member = 0;
    const char *key = NULL, *value = NULL;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "Lyy", &member, &key, &value) ||
        !ensemble_begin_call(self, NULL))
        return NULL;
    (void)kd_ensemble_set(self->ensemble, member, key, value, &error);
    return ensemble_end_call(self, error);
}

static bool has_no_scan_file(const ensemble_object *self)
{
    if (self->scan_file)
        PyErr_SetString(run_error,
                        "the ensemble is writing a scan file; first leave the block of record_to");
    return !self->scan_file;
}

static ENSEMBLE_METHOD(save)
{
    ensemble_object *self = (ensemble_object *)object;
    const char *file = NULL;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "y", &file) || !ensemble_begin_call(self, NULL))
        return NULL;
    (void)kd_ensemble_save(self->ensemble, file, NULL, &error);
    return ensemble_end_call(self, error);
}

static ENSEMBLE_METHOD(restore)
{
    ensemble_object *self = (ensemble_object *)object;
    const char *file = NULL;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "y", &file) || !has_no_scan_file(self) ||
        !ensemble_begin_call(self, NULL))
        return NULL;
    (void)kd_ensemble_restore(self->ensemble, file, &error);
    return ensemble_end_call(self, error);
}

static ENSEMBLE_METHOD(start_scan_file)
{
    ensemble_object *self = (ensemble_object *)object;
    const char *file = NULL;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "y", &file) || !has_no_scan_file(self) ||
        !ensemble_begin_call(self, NULL))
        return NULL;
    self->scan_file = kd_scan_file_new(self->ensemble, file, &error);
    return ensemble_end_call(self, error);
}

static ENSEMBLE_METHOD(finish_scan_file)
{
    ensemble_object *self = (ensemble_object *)object;
    const char *reason = NULL;
    int ending = 0;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "iz", &ending, &reason) || !ensemble_begin_call(self, NULL))
        return NULL;
    (void)kd_scan_file_finish(self->scan_file, (kd_run_ending)ending, reason, &error);
    kd_scan_file_free(self->scan_file);
    self->scan_file = NULL;
    return ensemble_end_call(self, error);
}

static PyMethodDef methods[] = {{"track", ensemble_track, METH_VARARGS, NULL},
                                {"set", ensemble_set, METH_VARARGS, NULL},
                                {"save", ensemble_save, METH_VARARGS, NULL},
                                {"restore", ensemble_restore, METH_VARARGS, NULL},
                                {"start_scan_file", ensemble_start_scan_file, METH_VARARGS, NULL},
                                {"finish_scan_file", ensemble_finish_scan_file, METH_VARARGS, NULL},
                                {"members", ensemble_members, METH_NOARGS, NULL},
                                {"monitors", ensemble_monitors, METH_NOARGS, NULL},
                                {"turns", ensemble_turns, METH_VARARGS, NULL},
                                {"seeding", ensemble_seeding, METH_NOARGS, NULL},
                                {"lattice_after", ensemble_lattice_after, METH_VARARGS, NULL},
                                {"take_records", ensemble_take_records, METH_NOARGS, NULL},
                                {"take_warnings", ensemble_take_warnings, METH_NOARGS, NULL},
                                {"figures", ensemble_figures, METH_NOARGS, NULL},
                                {"losses", ensemble_losses, METH_NOARGS, NULL},
                                {"beam", ensemble_beam, METH_VARARGS, NULL},
                                {0}};

static PyType_Slot slots[] = {
    {Py_tp_new, ensemble_new}, {Py_tp_dealloc, ensemble_dealloc}, {Py_tp_methods, methods}, {0}};

PyType_Spec ensemble_spec = {"kickdrift._native.Ensemble", sizeof(ensemble_object), 0,
                             Py_TPFLAGS_DEFAULT, slots};
