#include "native.h"

static bool put(PyObject *table, const char *key, PyObject *made)
{
    OWNED value = made;
    return value && PyDict_SetItemString(table, key, value) == 0;
}

static PyObject *unpack(kd_optics *optics)
{
    OWNED warnings = PyList_New(0);
    for (char *text; (text = kd_optics_take_warning(optics));)
        if (!append(warnings, take_text(text)))
            return NULL;
    OWNED figures = PyDict_New();
    OWNED names = PyList_New(0);
    OWNED columns = PyDict_New();
    const char *name = NULL;
    const double *values = NULL;
    double value = 0;
    size_t rows = 0;
    bool done = warnings && figures && names && columns;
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
    return done ? PyTuple_Pack(4, figures, names, columns, warnings) : NULL;
}

/* The keys and their values alternate, and each ends with a zero byte. */
static bool apply(kd_lattice *lattice, const char *settings, Py_ssize_t size, kd_error **error)
{
    for (const char *key = settings; key < settings + size;) {
        const char *value = key + strlen(key) + 1;
        if (!kd_lattice_set(lattice, key, value, error))
            return false;
        key = value + strlen(value) + 1;
    }
    return true;
}

PyObject *find_optics(PyObject *module, PyObject *arguments)
{
    const char *text = NULL, *file = NULL, *settings = NULL;
    PyObject *plugins = NULL;
    Py_ssize_t size = 0;
    long long turn = 0;
    double delta = 0;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "zyOy#Ld", &text, &file, &plugins, &settings, &size, &turn,
                          &delta))
        return NULL;
    const kd_registry *registry = registry_of(plugins);
    if (!registry)
        return NULL;
    kd_error *error = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    kd_lattice *lattice =
        text ? kd_lattice_parse(text, file, &error) : kd_lattice_load(file, &error);
    kd_optics *optics = lattice && apply(lattice, settings, size, &error)
                            ? kd_optics_new_in_turn(lattice, registry, turn, delta, &error)
                            : NULL;
    kd_lattice_free(lattice);
    PyEval_RestoreThread(thread);
    PyObject *result = optics ? unpack(optics) : raise_error(error);
    kd_optics_free(optics);
    return result;
}
