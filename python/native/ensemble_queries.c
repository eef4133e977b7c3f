/* The ensemble's methods that only look. */
#include "ensemble.h"

#include <kickdrift/plugin.h>

/* NULL, with an exception, while it is busy. */
static const kd_ensemble *idle(PyObject *object)
{
    const ensemble_object *self = (ensemble_object *)object;
    return ensemble_is_free(self) ? self->ensemble : NULL;
}

static int64_t count_members(const kd_ensemble *ensemble)
{
    return kd_members_get_count(kd_ensemble_get_members(ensemble));
}

static PyObject *copy_doubles(const double *values, size_t count)
{
    return PyByteArray_FromStringAndSize((const char *)values,
                                         (Py_ssize_t)(count * sizeof *values));
}

ENSEMBLE_METHOD(members)
{
    const kd_ensemble *ensemble = idle(object);
    (void)arguments;
    return ensemble ? list_members(kd_ensemble_get_members(ensemble)) : NULL;
}

static PyObject *list_fields(const kd_ensemble *ensemble, size_t monitor)
{
    OWNED fields = PyList_New(0);
    const char *name = NULL, *unit = NULL;
    int64_t length = 0;
    for (size_t i = 0; (name = kd_ensemble_get_field(ensemble, monitor, i, &unit, &length)); i++)
        if (!append(fields, Py_BuildValue("sLs", name, (long long)length, unit)))
            return NULL;
    return Py_XNewRef(fields);
}

/* [(name, [(field, length, unit)])] */
ENSEMBLE_METHOD(monitors)
{
    const kd_ensemble *ensemble = idle(object);
    OWNED monitors = ensemble ? PyList_New(0) : NULL;
    const char *name = NULL;
    (void)arguments;
    for (size_t i = 0; monitors && (name = kd_ensemble_get_monitor(ensemble, i, NULL)); i++)
        if (!append(monitors, Py_BuildValue("sN", name, list_fields(ensemble, i))))
            return NULL;
    return Py_XNewRef(monitors);
}

/* turns(monitor): for each member its "turns", the turns done, and those between the records. */
ENSEMBLE_METHOD(turns)
{
    const kd_ensemble *ensemble = idle(object);
    Py_ssize_t monitor = -1;
    if (!ensemble || !PyArg_ParseTuple(arguments, "|n", &monitor))
        return NULL;
    const int64_t count = count_members(ensemble);
    PyObject *bytes = new_bytes(3 * count);
    int64_t *turns = bytes ? (int64_t *)PyByteArray_AsString(bytes) : NULL;
    for (int64_t i = 0; turns && i < count; i++) {
        turns[i] = kd_ensemble_get_turns(ensemble, i);
        turns[count + i] = kd_ensemble_get_turns_done(ensemble, i);
        turns[2 * count + i] =
            monitor < 0 ? 0 : kd_ensemble_get_record_interval(ensemble, i, (size_t)monitor);
    }
    return bytes;
}

/* (the lattice as JSON, the types in it that take a seed) */
ENSEMBLE_METHOD(seeding)
{
    const kd_ensemble *ensemble = idle(object);
    OWNED types = ensemble ? PyList_New(0) : NULL;
    const kd_plugin *plugin = NULL;
    (void)arguments;
    for (size_t i = 0; types && (plugin = kd_ensemble_get_plugin(ensemble, i)); i++)
        for (const kd_parameter *key = plugin->parameters; key && key->name; key++)
            if (strcmp(key->name, "seed") == 0 && !append(types, Py_BuildValue("s", plugin->type)))
                return NULL;
    const char *lattice = ((ensemble_object *)object)->lattice;
    return !types ? NULL : lattice ? Py_BuildValue("sO", lattice, types) : PyErr_NoMemory();
}

/* lattice_after(settings) returns the JSON of a copy with them, or None if one cannot be set. */
ENSEMBLE_METHOD(lattice_after)
{
    const char *text = ((ensemble_object *)object)->lattice;
    PyObject *list = NULL;
    const char **settings = PyArg_ParseTuple(arguments, "O", &list) ? list_texts(list) : NULL;
    if (!settings)
        return NULL;
    kd_lattice *copy = text ? make_lattice(text, "lattice", settings, NULL) : NULL;
    PyObject *result = copy ? take_text(kd_lattice_to_json(copy)) : Py_NewRef(Py_None);
    kd_lattice_free(copy);
    free(settings);
    return result;
}

static PyObject *take_list(record_list *list, size_t records)
{
    PyObject *bytes = copy_doubles(list->values, records * list->width);
    free(list->values);
    *list = (record_list){.width = list->width};
    return bytes;
}

/* [(member and row of each record, the records)], for each monitor */
ENSEMBLE_METHOD(take_records)
{
    const ensemble_object *self = (ensemble_object *)object;
    OWNED monitors = idle(object) ? PyList_New(0) : NULL;
    (void)arguments;
    for (size_t i = 0; monitors && i < self->monitors; i++) {
        member_records *list = &self->lists[i];
        const size_t count = list->places.length / list->places.width;
        OWNED places = take_list(&list->places, count);
        OWNED records = places ? take_list(&list->records, count) : NULL;
        if (!records || !append(monitors, PyTuple_Pack(2, places, records)))
            return NULL;
    }
    return Py_XNewRef(monitors);
}

ENSEMBLE_METHOD(take_warnings)
{
    kd_ensemble *ensemble = ((ensemble_object *)object)->ensemble;
    OWNED warnings = idle(object) ? PyList_New(0) : NULL;
    (void)arguments;
    for (char *text; warnings && (text = kd_ensemble_take_warning(ensemble));) {
        PyObject *decoded = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
        kd_free(text);
        if (!append(warnings, decoded))
            return NULL;
    }
    return Py_XNewRef(warnings);
}

/* [(name, unit, values)] */
ENSEMBLE_METHOD(figures)
{
    const kd_ensemble *ensemble = idle(object);
    OWNED figures = ensemble ? PyList_New(0) : NULL;
    const char *name = NULL, *unit = NULL;
    const double *values = NULL;
    (void)arguments;
    for (size_t i = 0; figures && (name = kd_ensemble_get_figure(ensemble, i, &unit, &values)); i++)
        if (!append(figures, Py_BuildValue("ssN", name, unit,
                                           copy_doubles(values, (size_t)count_members(ensemble)))))
            return NULL;
    return Py_XNewRef(figures);
}

/* [(element, member, turn, count)] */
ENSEMBLE_METHOD(losses)
{
    const kd_ensemble *ensemble = idle(object);
    OWNED losses = ensemble ? PyList_New(0) : NULL;
    const char *name = NULL;
    int64_t turn = 0, count = 0;
    (void)arguments;
    for (int64_t member = 0; losses && member < count_members(ensemble); member++)
        for (size_t i = 0; (name = kd_ensemble_get_loss(ensemble, member, i, &turn, &count)); i++)
            if (!append(losses,
                        Py_BuildValue("NLLL", PyUnicode_InternFromString(name), (long long)member,
                                      (long long)turn, (long long)count)))
                return NULL;
    return Py_XNewRef(losses);
}

/* beam(member) gives ([(column, doubles)], the turns and then the elements of losses or None). */
ENSEMBLE_METHOD(beam)
{
    ensemble_object *self = (ensemble_object *)object;
    long long member = 0;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "L", &member) || !ensemble_begin_call(self, NULL))
        return NULL;
    kd_tracker *tracker = kd_ensemble_visit(self->ensemble, member, &error);
    OWNED visited = ensemble_end_call(self, error);
    OWNED columns = visited ? PyList_New(0) : NULL;
    const char *name = NULL;
    for (size_t i = 0; columns && (name = kd_tracker_get_column(tracker, i)); i++)
        if (!append(columns, Py_BuildValue("sN", name, copy_column(tracker, name))))
            return NULL;
    return columns ? Py_BuildValue("ON", columns,
                                   kd_tracker_can_lose(tracker) ? copy_column(tracker, NULL)
                                                                : Py_NewRef(Py_None))
                   : NULL;
}
