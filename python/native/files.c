/* The tracker's methods that write beams and run files. */
#include "tracker.h"

/* (arrays, names, first_id, zeta_delta, file, ending, reason). The beam is bound for the length of
 * `call`. */
typedef struct {
    const char *file, *reason;
    int ending;
} request;

static PyObject *with_beam(PyObject *object, PyObject *arguments,
                           void (*call)(tracker_object *self, const request *asked,
                                        kd_error **error))
{
    tracker_object *self = (tracker_object *)object;
    PyObject *arrays = NULL, *names = NULL;
    long long first_id = 0;
    int zeta_delta = 0;
    request asked = {0};
    beam_view beam;
    kd_error *error = NULL;
    beam.view_count = 0;
    if (!PyArg_ParseTuple(arguments, "O!O!Lpy|iz", &PyTuple_Type, &arrays, &PyTuple_Type, &names,
                          &first_id, &zeta_delta, &asked.file, &asked.ending, &asked.reason) ||
        !tracker_is_free(self) || !beam_view_open(&beam, arrays, names, self->real_size) ||
        !tracker_begin_call(self, NULL)) {
        beam_view_close(&beam);
        return NULL;
    }
    beam.arrays.first_id = first_id;
    beam.arrays.coordinates = zeta_delta ? KD_ZETA_DELTA : KD_DT_DE;
    if (kd_tracker_bind(self->tracker, &beam.arrays, &error))
        call(self, &asked, &error);
    PyObject *result = tracker_end_call(self, error);
    beam_view_close(&beam);
    return result;
}

static void save_beam(tracker_object *self, const request *asked, kd_error **error)
{
    (void)kd_tracker_save_beam(self->tracker, asked->file, error);
}

static void start_run_file(tracker_object *self, const request *asked, kd_error **error)
{
    self->run_file = kd_run_file_new(self->tracker, asked->file, error);
}

static void finish_run_file(tracker_object *self, const request *asked, kd_error **error)
{
    (void)kd_run_file_finish(self->run_file, (kd_run_ending)asked->ending, asked->reason, error);
}

TRACKER_METHOD(save_beam)
{
    return with_beam(object, arguments, save_beam);
}

TRACKER_METHOD(start_run_file)
{
    return tracker_has_no_run_file((tracker_object *)object)
               ? with_beam(object, arguments, start_run_file)
               : NULL;
}

TRACKER_METHOD(finish_run_file)
{
    return with_beam(object, arguments, finish_run_file);
}

TRACKER_METHOD(drop_run_file)
{
    tracker_object *self = (tracker_object *)object;
    (void)arguments;
    if (!tracker_is_free(self))
        return NULL;
    kd_run_file_free(self->run_file);
    self->run_file = NULL;
    return Py_NewRef(Py_None);
}

bool tracker_has_no_run_file(const tracker_object *self)
{
    if (self->run_file)
        PyErr_SetString(run_error,
                        "the tracker is writing a run file; first leave the block of record_to");
    return !self->run_file;
}
