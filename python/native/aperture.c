#include "members.h"

#include <kickdrift/aperture.h>

static bool on_progress(void *user, double done)
{
    return unlocked_call_report(user, done, false);
}

/* (name, unit, [(axis, length)], the values) */
static PyObject *unpack_result(const kd_aperture_result *result)
{
    OWNED axes = PyList_New(0);
    Py_ssize_t bytes = sizeof *result->values;
    for (int i = 0; i < result->rank; bytes *= result->shape[i++])
        if (!append(axes, Py_BuildValue("sL", result->axes[i], (long long)result->shape[i])))
            return NULL;
    return Py_BuildValue("ssON", result->name, result->unit, axes,
                         PyByteArray_FromStringAndSize((const char *)result->values, bytes));
}

static PyObject *unpack(kd_aperture *aperture, bool finished)
{
    OWNED keys = list_members(kd_ensemble_get_members(kd_aperture_get_ensemble(aperture)));
    OWNED results = PyList_New(0);
    OWNED places = PyList_New(0);
    OWNED warnings = PyList_New(0);
    bool done = keys && warnings;
    for (size_t i = 0; done && kd_aperture_get_result(aperture, i); i++)
        done = append(results, unpack_result(kd_aperture_get_result(aperture, i)));
    for (size_t i = 0; done && kd_aperture_get_place(aperture, i); i++)
        done = append(places, PyUnicode_FromString(kd_aperture_get_place(aperture, i)));
    for (char *text; done && (text = kd_aperture_take_warning(aperture)); kd_free(text))
        done = append(warnings, PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace"));
    return done ? Py_BuildValue("OOOON", keys, results, places, warnings, PyBool_FromLong(finished))
                : NULL;
}

PyObject *find_aperture(PyObject *module, PyObject *arguments)
{
    const char *text = NULL, *file = NULL, *path = NULL;
    PyObject *setting_list = NULL, *axes = NULL, *progress = NULL;
    long long angles = 0, steps = 0;
    int map = 0;
    unlocked_call call;
    kd_aperture_options options = {.size = sizeof options};
    kd_ensemble_options how = {.size = sizeof how, .on_progress = on_progress, .user = &call};
    (void)module;
    if (!PyArg_ParseTuple(arguments, "zyyOO!si(LLdddzp)O", &text, &file, &path, &setting_list,
                          &PyList_Type, &axes, &how.device, &how.threads, &angles, &steps,
                          &options.reach, &options.emittances[0], &options.emittances[1],
                          &options.places, &map, &progress))
        return NULL;
    options.angles = angles;
    options.steps = steps;
    options.frequency_map = map;
    const char **settings = list_texts(setting_list);
    kd_members *members = settings ? make_members(axes) : NULL;
    if (!members) {
        free(settings);
        return NULL;
    }
    kd_error *error = NULL;
    unlocked_call_begin(&call, NULL);
    kd_lattice *lattice = make_lattice(text, file, settings, &error);
    kd_registry *registry = lattice ? kd_registry_new(path, &error) : NULL;
    kd_aperture *aperture =
        registry ? kd_aperture_new(lattice, members, registry, &options, &how, &error) : NULL;
    call.progress = progress == Py_None ? NULL : progress;
    const bool finished = aperture && kd_aperture_find(aperture, &error);
    PyObject *found = unlocked_call_end(&call, error, false) ? unpack(aperture, finished) : NULL;
    kd_aperture_free(aperture);
    kd_registry_free(registry);
    kd_lattice_free(lattice);
    kd_members_free(members);
    free(settings);
    return found;
}
