/* kd_shot and kd_tomograph as capsules. _tomography.py checks the arrays and holds the locks. */
#include "native.h"

#include <kickdrift/tomography.h>

#define FUNCTION(name) static PyObject *name(PyObject *module, PyObject *arguments)
#define WITHOUT_LOCK(statement)                                                                    \
    do {                                                                                           \
        PyThreadState *thread = PyEval_SaveThread();                                               \
        statement;                                                                                 \
        PyEval_RestoreThread(thread);                                                              \
    } while (0)

typedef struct {
    kd_registry *registry;
    kd_tomograph *tomograph;
} station;

static void free_shot(PyObject *capsule)
{
    kd_shot_free(PyCapsule_GetPointer(capsule, "kd_shot"));
}

static void free_station(PyObject *capsule)
{
    station *self = PyCapsule_GetPointer(capsule, "kd_tomograph");
    /* At exit the context that it worked in may be gone already. */
    if (Py_IsInitialized()) {
        kd_tomograph_free(self->tomograph);
        kd_registry_free(self->registry);
    }
    free(self);
}

/* These two are converters for PyArg_ParseTuple. */
static int to_shot(PyObject *capsule, kd_shot **shot)
{
    return (*shot = PyCapsule_GetPointer(capsule, "kd_shot")) != NULL;
}

static int to_tomograph(PyObject *capsule, kd_tomograph **tomograph)
{
    const station *self = PyCapsule_GetPointer(capsule, "kd_tomograph");
    *tomograph = self ? self->tomograph : NULL;
    return self != NULL;
}

static PyObject *wrap_shot(kd_shot *shot, kd_error *error)
{
    PyObject *capsule = shot ? PyCapsule_New(shot, "kd_shot", free_shot) : raise_error(error);
    if (!capsule)
        kd_shot_free(shot);
    return capsule;
}

static bool issue_all_warnings(kd_tomograph *tomograph)
{
    for (char *text; (text = kd_tomograph_take_warning(tomograph));)
        if (!issue_warning(text))
            return false;
    return true;
}

FUNCTION(load_shot)
{
    const char *file = NULL;
    kd_shot *shot = NULL;
    kd_error *error = NULL;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "y", &file))
        return NULL;
    WITHOUT_LOCK(shot = kd_shot_load(file, &error));
    return wrap_shot(shot, error);
}

/* (name, profiles, turns, from, to) */
FUNCTION(new_shot)
{
    const char *name = NULL;
    Py_buffer profiles, turns;
    double from = 0, to = 0;
    kd_error *error = NULL;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "yy*y*dd", &name, &profiles, &turns, &from, &to))
        return NULL;
    kd_shot *shot = kd_shot_new(name, turns.len / (int64_t)sizeof(int64_t),
                                turns.len ? profiles.len / turns.len : 0, profiles.buf, turns.buf,
                                from, to, &error);
    PyBuffer_Release(&profiles);
    PyBuffer_Release(&turns);
    return wrap_shot(shot, error);
}

/* (shot, frames, samples) */
FUNCTION(set_samples)
{
    kd_shot *shot = NULL;
    long long frames = 0;
    Py_buffer samples;
    kd_error *error = NULL;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&Ly*", to_shot, &shot, &frames, &samples))
        return NULL;
    const int64_t each = frames > 0 ? samples.len / (int64_t)sizeof(double) / frames : 0;
    const bool done = kd_shot_set_samples(shot, frames, each, samples.buf, &error);
    PyBuffer_Release(&samples);
    return done ? Py_NewRef(Py_None) : raise_error(error);
}

/* The lattice is `text` called `file`, or else that file, or else none. */
static void open_station(station *self, const kd_shot *shot, const char *text, const char *file,
                         const char *path, kd_tomography_options options, kd_error **error)
{
    kd_lattice *lattice = NULL;
    if (file[0] &&
        !(lattice = text ? kd_lattice_parse(text, file, error) : kd_lattice_load(file, error)))
        return;
    options.lattice = lattice;
    if ((self->registry = kd_registry_new(path, error)))
        self->tomograph = kd_tomograph_new(shot, self->registry, &options, error);
    kd_lattice_free(lattice);
}

/* Returns the capsule, the device, and the lattice of a tomoscope's input. */
FUNCTION(new_tomograph)
{
    kd_tomography_options options = {.size = sizeof options};
    const char *text = NULL, *file = NULL, *path = NULL;
    long long frame = 0, iterations = 0, side = 0;
    int single = 0, whole_image = 0;
    kd_shot *shot = NULL;
    kd_error *error = NULL;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&zyyzspiLLLdp", to_shot, &shot, &text, &file, &path,
                          &options.element, &options.device, &single, &options.threads, &frame,
                          &iterations, &side, &options.half_height, &whole_image))
        return NULL;
    options.precision = single ? KD_PRECISION_SINGLE : KD_PRECISION_DOUBLE;
    options.frame = frame;
    options.iterations = iterations;
    options.particles_a_side = side;
    options.whole_image = whole_image;
    station *self = calloc(1, sizeof *self);
    if (!self)
        return PyErr_NoMemory();
    OWNED capsule = PyCapsule_New(self, "kd_tomograph", free_station);
    if (!capsule) {
        free(self);
        return NULL;
    }
    WITHOUT_LOCK(open_station(self, shot, text, file, path, options, &error));
    if (!self->tomograph)
        return raise_error(error);
    return issue_all_warnings(self->tomograph)
               ? Py_BuildValue("Osz", capsule, kd_tomograph_get_device(self->tomograph),
                               kd_tomograph_get_lattice(self->tomograph))
               : NULL;
}

static PyObject *copy_of(const void *values, int64_t count)
{
    return PyByteArray_FromStringAndSize(values, (Py_ssize_t)count * (Py_ssize_t)sizeof(double));
}

/* Returns a dict of the result's members. */
FUNCTION(reconstruct)
{
    kd_tomograph *tomograph = NULL;
    kd_shot *shot = NULL;
    kd_error *error = NULL;
    const kd_reconstruction *result = NULL;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_tomograph, &tomograph, to_shot, &shot))
        return NULL;
    WITHOUT_LOCK(result = kd_tomograph_reconstruct(tomograph, shot, &error));
    if (!result)
        return raise_error(error);
    if (!issue_all_warnings(tomograph))
        return NULL;
#define WHOLE(name) #name, (long long)result->name
#define REAL(name) #name, result->name
#define ARRAY(name, count) #name, copy_of(result->name, count)
    return Py_BuildValue(
        "{sLsLsLsL sdsdsdsdsdsdsd sdsdsdsdsdsdsd sNsNsNsNsN}", WHOLE(bins), WHOLE(frame),
        WHOLE(particles_seeded), WHOLE(particles_kept), REAL(dt_from), REAL(dt_bin), REAL(dE_bin),
        REAL(synchronous_dt), REAL(synchronous_phase), REAL(total_energy), REAL(intensity),
        REAL(mean_dt), REAL(sigma_dt), REAL(mean_dE), REAL(sigma_dE), REAL(emittance_rms),
        REAL(emittance_90), REAL(dp_over_p_rms), ARRAY(image, result->bins * result->bins),
        ARRAY(measured, result->frames * result->bins),
        ARRAY(reconstructed, result->frames * result->bins), ARRAY(turns, result->frames),
        ARRAY(discrepancy, result->iterations + 1));
}

/* (tomograph, frame, image to fill) */
FUNCTION(image_at)
{
    kd_tomograph *tomograph = NULL;
    long long frame = 0;
    Py_buffer image;
    kd_error *error = NULL;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&Lw*", to_tomograph, &tomograph, &frame, &image))
        return NULL;
    WITHOUT_LOCK((void)kd_tomograph_get_image(tomograph, frame, image.buf,
                                              (size_t)image.len / sizeof(double), &error));
    PyBuffer_Release(&image);
    return error ? raise_error(error) : Py_NewRef(Py_None);
}

/* (tomograph, seed, two rows to fill) */
FUNCTION(sample)
{
    kd_tomograph *tomograph = NULL;
    unsigned seed = 0;
    Py_buffer rows;
    kd_error *error = NULL;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&Iw*", to_tomograph, &tomograph, &seed, &rows))
        return NULL;
    const int64_t count = rows.len / (int64_t)sizeof(double) / 2;
    WITHOUT_LOCK((void)kd_tomograph_sample(tomograph, count, seed, rows.buf,
                                           (double *)rows.buf + count, &error));
    PyBuffer_Release(&rows);
    return error ? raise_error(error) : Py_NewRef(Py_None);
}

PyMethodDef tomography_functions[] = {{"load_shot", load_shot, METH_VARARGS, NULL},
                                      {"new_shot", new_shot, METH_VARARGS, NULL},
                                      {"set_samples", set_samples, METH_VARARGS, NULL},
                                      {"new_tomograph", new_tomograph, METH_VARARGS, NULL},
                                      {"reconstruct", reconstruct, METH_VARARGS, NULL},
                                      {"image_at", image_at, METH_VARARGS, NULL},
                                      {"sample", sample, METH_VARARGS, NULL},
                                      {0}};
