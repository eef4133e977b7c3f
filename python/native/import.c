#include "native.h"

#include <kickdrift/formats.h>

typedef struct {
    PyObject *list;
    PyThreadState *thread;
} listener;

/* After a failure the exception stays set, for when the import is over. */
static void keep_warning(void *user, const char *warning)
{
    listener *warnings = user;
    PyEval_RestoreThread(warnings->thread);
    if (!PyErr_Occurred()) {
        OWNED text = PyUnicode_DecodeUTF8(warning, (Py_ssize_t)strlen(warning), "replace");
        if (text)
            (void)PyList_Append(warnings->list, text);
    }
    warnings->thread = PyEval_SaveThread();
}

static PyObject *convert(const char *file, const kd_import_options *options, listener *warnings)
{
    kd_error *error = NULL;
    warnings->thread = PyEval_SaveThread();
    kd_registry *registry = kd_registry_new(NULL, &error);
    char *json = registry ? kd_import_lattice(file, options, registry, &error) : NULL;
    kd_registry_free(registry);
    PyEval_RestoreThread(warnings->thread);
    PyObject *result = NULL;
    if (PyErr_Occurred())
        kd_error_free(error);
    else
        result = json ? PyUnicode_FromString(json) : raise_error(error);
    kd_free(json);
    return result;
}

PyObject *import_lattice(PyObject *module, PyObject *arguments)
{
    listener warnings = {0};
    kd_import_options options = {
        .size = sizeof options, .on_warning = keep_warning, .user = &warnings};
    const char *file = NULL;
    PyObject *classes = NULL;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "zyzO!zdO!", &options.text, &file, &options.line,
                          &PyTuple_Type, &classes, &options.particle, &options.momentum,
                          &PyList_Type, &warnings.list))
        return NULL;
    const Py_ssize_t count = PyTuple_Size(classes);
    const char **drop = (const char **)calloc((size_t)count + 1, sizeof *drop);
    if (!drop)
        return PyErr_NoMemory();
    bool ready = true;
    for (Py_ssize_t i = 0; ready && i < count; i++)
        ready = PyArg_Parse(PyTuple_GetItem(classes, i), "s", &drop[i]);
    options.drop = drop;
    PyObject *result = ready ? convert(file, &options, &warnings) : NULL;
    free((void *)drop);
    return result;
}
