/* Members and their lattice, from Python's values and back. */
#include "members.h"

const char **list_texts(PyObject *list)
{
    const Py_ssize_t count = PyList_Size(list);
    const char **texts = count < 0 ? NULL : calloc((size_t)count + 1, sizeof *texts);
    if (!texts && !PyErr_Occurred())
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; texts && i < count; i++)
        if (PyBytes_AsStringAndSize(PyList_GetItem(list, i), (char **)&texts[i], NULL) != 0) {
            free(texts);
            return NULL;
        }
    return texts;
}

/* `axis` is a table's file, or lists of the keys and of their values, row after row. */
static bool add_axis(kd_members *members, PyObject *axis)
{
    PyObject *key_list = NULL, *value_list = NULL;
    kd_error *error = NULL;
    char *file = NULL;
    if (PyBytes_Check(axis))
        return PyBytes_AsStringAndSize(axis, &file, NULL) == 0 &&
               (kd_members_add_table(members, file, &error) || raise_error(error));
    if (!PyArg_ParseTuple(axis, "OO", &key_list, &value_list))
        return false;
    const char **keys = list_texts(key_list), **values = keys ? list_texts(value_list) : NULL;
    const int64_t rows = values && *keys ? PyList_Size(value_list) / PyList_Size(key_list) : 0;
    const bool done =
        values && (kd_members_add_rows(members, keys, values, rows, &error) || raise_error(error));
    free(keys);
    free(values);
    return done;
}

kd_members *make_members(PyObject *axes)
{
    kd_error *error = NULL;
    kd_members *members = kd_members_new(&error);
    bool done = members || raise_error(error);
    for (Py_ssize_t i = 0; done && i < PyList_Size(axes); i++)
        done = add_axis(members, PyList_GetItem(axes, i));
    if (!done)
        kd_members_free(members);
    return done ? members : NULL;
}

kd_lattice *make_lattice(const char *text, const char *file, const char *const *settings,
                         kd_error **error)
{
    kd_lattice *lattice = text ? kd_lattice_parse(text, file, error) : kd_lattice_load(file, error);
    for (; lattice && settings[0] && settings[1]; settings += 2)
        if (!kd_lattice_set(lattice, settings[0], settings[1], error)) {
            kd_lattice_free(lattice);
            return NULL;
        }
    return lattice;
}

static PyObject *list_values(const kd_members *members, size_t key, size_t axis)
{
    OWNED values = PyList_New(0);
    int64_t stride = 1;
    for (size_t later = axis + 1; kd_members_get_rows(members, later); later++)
        stride *= kd_members_get_rows(members, later);
    for (int64_t row = 0; row < kd_members_get_rows(members, axis); row++)
        if (!append(values, PyUnicode_FromString(kd_members_get_value(members, row * stride, key))))
            return NULL;
    return Py_XNewRef(values);
}

PyObject *list_members(const kd_members *members)
{
    OWNED keys = PyList_New(0);
    const char *name = NULL;
    for (size_t i = 0, axis = 0; keys && (name = kd_members_get_key(members, i, &axis)); i++)
        if (!append(keys,
                    Py_BuildValue("snN", name, (Py_ssize_t)axis, list_values(members, i, axis))))
            return NULL;
    return Py_XNewRef(keys);
}
