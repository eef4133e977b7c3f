/* The tracker's methods that only look. */
#include "tracker.h"

static PyObject *list_fields(const kd_tracker *tracker, size_t monitor)
{
    OWNED fields = PyList_New(0);
    const char *name = NULL;
    for (size_t i = 0; (name = kd_tracker_get_field(tracker, monitor, i)); i++)
        if (!append(fields,
                    Py_BuildValue("sLs", name,
                                  (long long)kd_tracker_get_field_length(tracker, monitor, i),
                                  kd_tracker_get_field_unit(tracker, monitor, i))))
            return NULL;
    return Py_XNewRef(fields);
}

/* (elements with arc lengths, columns, monitors with fields, turns, intensity, can_lose,
 * collective) */
TRACKER_METHOD(outline)
{
    const kd_tracker *tracker = ((tracker_object *)object)->tracker;
    OWNED elements = PyList_New(0);
    OWNED columns = PyList_New(0);
    OWNED monitors = PyList_New(0);
    bool done = elements && columns && monitors && tracker_is_free((tracker_object *)object);
    const char *name = NULL;
    (void)arguments;
    for (int64_t i = 0; done && (name = kd_tracker_get_element(tracker, i)); i++)
        done = append(elements, Py_BuildValue("sd", name, kd_tracker_get_arc_length(tracker, i)));
    for (size_t i = 0; done && (name = kd_tracker_get_column(tracker, i)); i++)
        done = append(columns, PyUnicode_FromString(name));
    for (size_t i = 0; done && (name = kd_tracker_get_monitor(tracker, i)); i++)
        done = append(monitors, Py_BuildValue("sN", name, list_fields(tracker, i)));
    return done ? Py_BuildValue("OOOLdNN", elements, columns, monitors,
                                (long long)kd_tracker_get_turns(tracker),
                                kd_tracker_get_intensity(tracker),
                                PyBool_FromLong(kd_tracker_can_lose(tracker)),
                                PyBool_FromLong(kd_tracker_is_collective(tracker)))
                : NULL;
}

TRACKER_METHOD(describe)
{
    tracker_object *self = (tracker_object *)object;
    kd_error *error = NULL;
    (void)arguments;
    if (!tracker_begin_call(self, NULL))
        return NULL;
    char *text = kd_tracker_describe(self->tracker, &error);
    OWNED done = tracker_end_call(self, error);
    PyObject *result = done ? PyUnicode_DecodeFSDefault(text) : NULL;
    kd_free(text);
    return result;
}

/* get(key) gives JSON. */
TRACKER_METHOD(get)
{
    const tracker_object *self = (tracker_object *)object;
    const char *key = NULL;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &key) || !tracker_is_free(self))
        return NULL;
    char *text = kd_tracker_get(self->tracker, key, &error);
    return text ? take_text(text) : raise_error(error);
}

TRACKER_METHOD(get_number)
{
    const tracker_object *self = (tracker_object *)object;
    const char *key = NULL;
    long long turn = 0;
    double number = 0;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "sL", &key, &turn) || !tracker_is_free(self))
        return NULL;
    return kd_tracker_get_number(self->tracker, key, turn, &number, &error)
               ? PyFloat_FromDouble(number)
               : raise_error(error);
}

TRACKER_METHOD(lattice)
{
    const tracker_object *self = (tracker_object *)object;
    (void)arguments;
    return tracker_is_free(self)
               ? take_text(kd_lattice_to_json(kd_tracker_get_lattice(self->tracker)))
               : NULL;
}

TRACKER_METHOD(device)
{
    const tracker_object *self = (tracker_object *)object;
    (void)arguments;
    return tracker_is_free(self) ? Py_BuildValue("z", kd_tracker_get_device(self->tracker)) : NULL;
}

TRACKER_METHOD(position)
{
    const tracker_object *self = (tracker_object *)object;
    (void)arguments;
    if (!tracker_is_free(self))
        return NULL;
    const kd_position at = kd_tracker_get_position(self->tracker);
    return Py_BuildValue("LL", (long long)at.turn, (long long)at.element);
}

TRACKER_METHOD(reference)
{
    const tracker_object *self = (tracker_object *)object;
    long long turn = 0, element = 0;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "LL", &turn, &element) || !tracker_is_free(self))
        return NULL;
    const kd_reference *r =
        kd_tracker_get_reference_at(self->tracker, (kd_position){turn, element}, &error);
    if (!r)
        return raise_error(error);
    return Py_BuildValue("Lddddddddddd", (long long)r->turn, r->time, r->mass, r->charge,
                         r->circumference, r->weight, r->energy, r->momentum, r->beta, r->gamma,
                         r->period, r->slip_factor);
}

TRACKER_METHOD(find_turn)
{
    const tracker_object *self = (tracker_object *)object;
    double time = 0;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "d", &time) || !tracker_is_free(self))
        return NULL;
    const int64_t turn = kd_tracker_find_turn(self->tracker, time, &error);
    return turn < 0 ? raise_error(error) : PyLong_FromLongLong(turn);
}

/* find_bucket(turn, dt) gives the members of kd_bucket_figures. */
TRACKER_METHOD(find_bucket)
{
    const tracker_object *self = (tracker_object *)object;
    long long turn = 0;
    double dt = 0;
    kd_bucket_figures f;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "Ld", &turn, &dt) || !tracker_is_free(self))
        return NULL;
    if (!kd_tracker_find_bucket(self->tracker, turn, dt, &f, &error))
        return raise_error(error);
    return Py_BuildValue("ddddddddddd", f.time, f.momentum, f.period, f.slip, f.energy_gain,
                         f.rf_period, f.shortest_period, f.center, f.tune, f.half_height, f.area);
}

/* sample_rf(turn, from, step, count) gives doubles. */
TRACKER_METHOD(sample_rf)
{
    const tracker_object *self = (tracker_object *)object;
    long long turn = 0;
    double from = 0, step = 0;
    int count = 0;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "Lddi", &turn, &from, &step, &count) || !tracker_is_free(self))
        return NULL;
    OWNED bytes = PyByteArray_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(double));
    if (!bytes)
        return NULL;
    void *gain = PyByteArray_AsString(bytes);
    return kd_tracker_sample_rf(self->tracker, turn, from, step, (size_t)count, gain, &error)
               ? Py_NewRef(bytes)
               : raise_error(error);
}

TRACKER_METHOD(find_element)
{
    const tracker_object *self = (tracker_object *)object;
    const char *name = NULL;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &name) || !tracker_is_free(self))
        return NULL;
    const int64_t index = kd_tracker_find_element(self->tracker, name, &error);
    return index < 0 ? raise_error(error) : PyLong_FromLongLong(index);
}

/* (bytes, from, to) */
TRACKER_METHOD(buffer)
{
    tracker_object *self = (tracker_object *)object;
    const char *element = NULL, *name = NULL;
    int centers = 0;
    kd_error *error = NULL;
    if (!PyArg_ParseTuple(arguments, "ssp", &element, &name, &centers) || !tracker_is_free(self))
        return NULL;
    const int64_t length = kd_tracker_find_buffer(self->tracker, element, name, &error);
    if (length < 0)
        return raise_error(error);
    OWNED bytes = new_bytes(length);
    void *values = bytes ? PyByteArray_AsString(bytes) : NULL;
    if (!values || !tracker_begin_call(self, NULL))
        return NULL;
    (void)(centers ? kd_tracker_read_centers : kd_tracker_read_buffer)(
        self->tracker, element, name, values, (size_t)length, &error);
    OWNED done = tracker_end_call(self, error);
    return done ? Py_NewRef(bytes) : NULL;
}

/* records(monitor) gives those since the last call. */
TRACKER_METHOD(records)
{
    const tracker_object *self = (tracker_object *)object;
    Py_ssize_t monitor = 0;
    if (!PyArg_ParseTuple(arguments, "n", &monitor) || !tracker_is_free(self))
        return NULL;
    if ((size_t)monitor >= self->monitors)
        return PyErr_Format(PyExc_IndexError, "there is no monitor %zd", monitor);
    record_list *list = &self->records[monitor];
    PyObject *bytes = PyByteArray_FromStringAndSize((const char *)list->values,
                                                    (Py_ssize_t)(list->length * sizeof(double)));
    if (bytes) {
        free(list->values);
        *list = (record_list){.width = list->width};
    }
    return bytes;
}

TRACKER_METHOD(count_losses)
{
    tracker_object *self = (tracker_object *)object;
    kd_error *error = NULL;
    (void)arguments;
    if (!tracker_begin_call(self, NULL))
        return NULL;
    const int64_t losses =
        kd_tracker_get_device(self->tracker) ? kd_tracker_count_losses(self->tracker, &error) : 0;
    OWNED done = tracker_end_call(self, error);
    return done ? PyLong_FromLongLong(losses) : NULL;
}

PyObject *copy_column(kd_tracker *tracker, const char *column)
{
    kd_error *error = NULL;
    const int64_t count = kd_tracker_get_particle_count(tracker);
    OWNED bytes = new_bytes(column ? count : 2 * count);
    void *values = bytes ? PyByteArray_AsString(bytes) : NULL;
    if (!values)
        return NULL;
    const bool done = column ? kd_tracker_read(tracker, column, 0, count, values, &error)
                             : kd_tracker_read_losses(tracker, 0, count, values,
                                                      (int64_t *)values + count, &error);
    return done ? Py_NewRef(bytes) : raise_error(error);
}

/* After load_beam. */
TRACKER_METHOD(read_beam)
{
    const tracker_object *self = (tracker_object *)object;
    const char *column = NULL;
    return PyArg_ParseTuple(arguments, "z", &column) && tracker_is_free(self)
               ? copy_column(self->tracker, column)
               : NULL;
}
