#include "native.h"

static bool put(PyObject *table, const char *key, PyObject *made)
{
    OWNED value = made;
    return value && PyDict_SetItemString(table, key, value) == 0;
}

static PyObject *unpack(kd_optics *optics)
{
    for (char *text; (text = kd_optics_take_warning(optics));)
        if (!issue_warning(text))
            return NULL;
    OWNED figures = PyDict_New();
    OWNED names = PyList_New(0);
    OWNED columns = PyDict_New();
    const char *name = NULL;
    const double *values = NULL;
    double value = 0;
    size_t rows = 0;
    bool done = figures && names && columns;
    for (size_t i = 0; done && (name = kd_optics_get_figure(optics, i, &value)); i++)
        done = put(figures, name, PyFloat_FromDouble(value));
    for (; done && (name = kd_optics_get_row(optics, rows)); rows++) {
        OWNED text = PyUnicode_FromString(name);
        done = text && PyList_Append(names, text) == 0;
    }
    for (size_t i = 0; done && (name = kd_optics_get_column(optics, i, &values)); i++)
        done = put(columns, name,
                   PyByteArray_FromStringAndSize((const char *)values,
                                                 (Py_ssize_t)(rows * sizeof *values)));
    return done ? PyTuple_Pack(3, figures, names, columns) : NULL;
}

PyObject *find_optics(PyObject *module, PyObject *arguments)
{
    const char *text = NULL, *file = NULL, *path = NULL;
    double delta = 0;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "zyyd", &text, &file, &path, &delta))
        return NULL;
    kd_error *error = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    kd_lattice *lattice =
        text ? kd_lattice_parse(text, file, &error) : kd_lattice_load(file, &error);
    kd_registry *registry = lattice ? kd_registry_new(path, &error) : NULL;
    kd_optics *optics = registry ? kd_optics_new(lattice, registry, delta, &error) : NULL;
    kd_registry_free(registry);
    kd_lattice_free(lattice);
    PyEval_RestoreThread(thread);
    PyObject *result = optics ? unpack(optics) : raise_error(error);
    kd_optics_free(optics);
    return result;
}
