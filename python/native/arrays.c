/* Finds an array's memory through __cuda_array_interface__, the buffer protocol or DLPack. */
#include "native.h"

#include "dlpack.h"

#include <dlfcn.h>

/* CUDA's handles of the two default streams. */
#define LEGACY_STREAM ((void *)1)
#define PER_THREAD_STREAM ((void *)2)

/* What an array says of itself. */
typedef struct {
    char kind; /* 'f', 'i', 'u', or '?' for any other */
    int64_t item_size, dimensions, stride;
    bool read_only, swapped;
} array_facts;

static bool read_buffer(array_view *view, PyObject *array, array_facts *facts)
{
    Py_buffer *buffer = &view->buffer;
    if (PyObject_GetBuffer(array, buffer, PyBUF_RECORDS_RO) != 0)
        return false;
    const char *format = buffer->format ? buffer->format : "B";
    facts->swapped = *format == '>' || *format == '!';
    format += strspn(format, "@=<>!");
    const char *const codes[] = {"efdg", "bhilqn", "BHILQN"};
    for (int i = 0; i < 3; i++)
        if (format[0] && !format[1] && strchr(codes[i], format[0]))
            facts->kind = "fiu"[i];
    facts->item_size = buffer->itemsize;
    facts->dimensions = buffer->ndim;
    facts->stride = buffer->ndim == 1 && buffer->strides ? buffer->strides[0] : buffer->itemsize;
    facts->read_only = buffer->readonly;
    view->data = buffer->buf;
    view->count = buffer->ndim == 1 ? buffer->shape[0] : 0;
    return true;
}

/* PyTorch's interface names no stream, but its work is on its current one. */
static void *torch_stream(PyObject *tensor)
{
    PyObject *cuda = PyDict_GetItemString(PyImport_GetModuleDict(), "torch.cuda");
    if (!cuda || !PyObject_HasAttrString(tensor, "__torch_function__"))
        return NULL;
    OWNED device = PyObject_CallMethod(tensor, "get_device", NULL);
    OWNED stream = device ? PyObject_CallMethod(cuda, "current_stream", "O", device) : NULL;
    OWNED handle = stream ? PyObject_GetAttrString(stream, "cuda_stream") : NULL;
    void *address = handle ? PyLong_AsVoidPtr(handle) : NULL;
    return address ? address : LEGACY_STREAM;
}

static PyObject *entry(PyObject *interface, const char *key)
{
    PyObject *value = PyDict_GetItemString(interface, key);
    return value == Py_None ? NULL : value;
}

static bool read_interface(array_view *view, PyObject *interface, array_facts *facts)
{
    PyObject *shape = PyDict_Check(interface) ? entry(interface, "shape") : NULL;
    PyObject *type = shape ? entry(interface, "typestr") : NULL;
    PyObject *data = type ? entry(interface, "data") : NULL;
    if (!data || !PyTuple_Check(shape) || !PyTuple_Check(data) || PyTuple_Size(data) != 2 ||
        entry(interface, "mask")) {
        PyErr_SetString(PyExc_TypeError, "the __cuda_array_interface__ is malformed, or masked");
        return false;
    }
    const char *code = PyUnicode_AsUTF8AndSize(type, NULL);
    if (!code)
        return false;
    if (code[0] && code[1] && strchr("fiu", code[1])) {
        facts->swapped = code[0] == '>';
        facts->kind = code[1];
        facts->item_size = strtol(code + 2, NULL, 10);
    }
    facts->dimensions = PyTuple_Size(shape);
    facts->read_only = PyObject_IsTrue(PyTuple_GetItem(data, 1));
    facts->stride = facts->item_size;
    PyObject *strides = entry(interface, "strides"), *stream = entry(interface, "stream");
    if (facts->dimensions == 1) {
        OWNED stride = strides ? PySequence_GetItem(strides, 0) : NULL;
        view->count = PyLong_AsLongLong(PyTuple_GetItem(shape, 0));
        facts->stride = stride ? PyLong_AsLongLong(stride) : facts->stride;
    }
    OWNED address = PyErr_Occurred() ? NULL : PyNumber_Long(PyTuple_GetItem(data, 0));
    view->data = address ? PyLong_AsVoidPtr(address) : NULL;
    view->stream = address && stream ? PyLong_AsVoidPtr(stream) : NULL;
    view->on_gpu = true;
    return !PyErr_Occurred();
}

/* The producer makes the legacy stream wait for its own work. The capsule is kept and not consumed,
 * so that dropping it ends the loan. */
static PyObject *export_dlpack(PyObject *array, bool on_gpu)
{
    OWNED method = PyObject_GetAttrString(array, "__dlpack__");
    OWNED none = PyTuple_New(0);
    OWNED stream = on_gpu ? PyLong_FromLong(1) : Py_NewRef(Py_None);
    OWNED options =
        Py_BuildValue("{sOs(ii)sO}", "stream", stream, "max_version", 1, 0, "copy", Py_False);
    if (!method || !none || !options)
        return NULL;
    PyObject *capsule = PyObject_Call(method, none, options);
    if (capsule || !PyErr_ExceptionMatches(PyExc_TypeError))
        return capsule;
    PyErr_Clear();
    OWNED old_options = Py_BuildValue("{sO}", "stream", stream);
    return old_options ? PyObject_Call(method, none, old_options) : NULL;
}

static bool read_dlpack(array_view *view, PyObject *array, PyObject *name, array_facts *facts)
{
    int type = 0, ordinal = 0;
    OWNED device = PyObject_CallMethod(array, "__dlpack_device__", NULL);
    if (!device || !PyArg_ParseTuple(device, "ii", &type, &ordinal))
        return false;
    view->on_gpu = type == DL_CUDA || type == DL_CUDA_MANAGED;
    if (!view->on_gpu && type != DL_CPU && type != DL_CUDA_HOST) {
        PyErr_Format(PyExc_ValueError,
                     "%U is on DLPack device type %d; move it to the host or a CUDA GPU", name,
                     type);
        return false;
    }
    if (!(view->capsule = export_dlpack(array, view->on_gpu)))
        return false;
    const dl_versioned_tensor *versioned =
        PyCapsule_IsValid(view->capsule, "dltensor_versioned")
            ? PyCapsule_GetPointer(view->capsule, "dltensor_versioned")
            : NULL;
    if (versioned && (versioned->major != 1 || versioned->flags & DL_COPIED)) {
        PyErr_Format(PyExc_ValueError, "%U came through DLPack as a copy, or in another version",
                     name);
        return false;
    }
    const dl_tensor *tensor =
        versioned ? &versioned->tensor : PyCapsule_GetPointer(view->capsule, "dltensor");
    if (!tensor)
        return false;
    if (tensor->type_code <= DL_FLOAT && tensor->lanes == 1)
        facts->kind = "iuf"[tensor->type_code];
    facts->item_size = tensor->bits / 8;
    facts->dimensions = tensor->dimensions;
    facts->stride =
        facts->item_size * (tensor->dimensions == 1 && tensor->strides ? tensor->strides[0] : 1);
    facts->read_only = versioned && versioned->flags & DL_READ_ONLY;
    view->data = tensor->data ? tensor->data + tensor->byte_offset : NULL;
    view->count = tensor->dimensions == 1 ? tensor->shape[0] : 0;
    return true;
}

/* `twin` is an array of the same type that has been read, or NULL. */
static bool read_array(array_view *view, PyObject *array, PyObject *name, const array_view *twin,
                       array_facts *facts)
{
    OWNED interface = PyObject_GetAttrString(array, "__cuda_array_interface__");
    if (interface) {
        if (!read_interface(view, interface, facts))
            return false;
        if (!PyDict_GetItemString(interface, "stream"))
            view->stream = twin ? twin->stream : torch_stream(array);
        return !PyErr_Occurred();
    }
    if (!PyErr_ExceptionMatches(PyExc_AttributeError))
        return false;
    PyErr_Clear();
    if (PyObject_CheckBuffer(array))
        return read_buffer(view, array, facts);
    if (PyObject_HasAttrString(array, "__dlpack__"))
        return read_dlpack(view, array, name, facts);
    PyErr_Format(
        PyExc_TypeError,
        "%U is of %S, which cannot be tracked in place; give a NumPy, CuPy, PyTorch, Numba "
        "or PyCUDA array",
        name, (PyObject *)Py_TYPE(array));
    return false;
}

static const char *kind_name(char kind)
{
    return kind == 'f' ? "float" : kind == 'i' ? "int" : "uint";
}

static bool check_array(const array_view *view, const array_facts *facts, PyObject *name, char kind,
                        int64_t item_size, bool written)
{
    if (facts->kind != kind || facts->item_size != item_size || facts->swapped) {
        char found[32] = "of another dtype";
        if (facts->kind != '?')
            (void)snprintf(found, sizeof found, "%s%s%d", facts->swapped ? "big-endian " : "",
                           kind_name(facts->kind), 8 * (int)facts->item_size);
        PyErr_Format(PyExc_TypeError, "%U is %s, but must be %s%d; convert it%s", name, found,
                     kind_name(kind), 8 * (int)item_size,
                     kind == 'f' && facts->kind == 'f' ? ", or change the tracker's precision"
                                                       : "");
    } else if (facts->dimensions != 1) {
        PyErr_Format(PyExc_ValueError,
                     "%U has %d dimensions; give one, with an item for each particle", name,
                     (int)facts->dimensions);
    } else if (facts->stride != item_size && view->count > 1) {
        PyErr_Format(PyExc_ValueError,
                     "%U is not contiguous (its stride is %lld bytes); make a contiguous copy and "
                     "keep working on that",
                     name, (long long)facts->stride);
    } else if (facts->read_only && written) {
        PyErr_Format(PyExc_ValueError,
                     "%U is read-only, but is tracked in place; give a writable array", name);
    }
    return !PyErr_Occurred();
}

static bool check_against_first(const beam_view *beam, const array_view *view, PyObject *names,
                                PyObject *name)
{
    const array_view *first = beam->views;
    if (view->count != first->count)
        PyErr_Format(PyExc_ValueError,
                     "%U has %lld items, but %U has %lld; give each array one length", name,
                     (long long)view->count, PyTuple_GetItem(names, 0), (long long)first->count);
    else if (view->on_gpu != first->on_gpu)
        PyErr_Format(PyExc_ValueError, "%U is on %s, but %U is not; put all arrays on one device",
                     name, view->on_gpu ? "a GPU" : "the host", PyTuple_GetItem(names, 0));
    return !PyErr_Occurred();
}

static bool wait_for_stream(void *stream)
{
    int (*synchronize)(void *) = NULL, status = -1;
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (driver && (*(void **)&synchronize = dlsym(driver, "cuStreamSynchronize"))) {
        PyThreadState *thread = PyEval_SaveThread();
        status = synchronize(stream);
        PyEval_RestoreThread(thread);
    }
    if (driver)
        dlclose(driver);
    if (status != 0)
        PyErr_Format(run_error, "cannot wait for an array's stream (CUDA error %d)", status);
    return status == 0;
}

/* Tracking goes on the arrays' own stream, where it needs no waiting. If they have several, it
 * takes one, a default stream first, and waits for the others before and for its own work after. */
static bool choose_stream(beam_view *beam)
{
    void *chosen = beam->views[0].stream;
    for (int i = 0; i < beam->view_count; i++) {
        void *stream = beam->views[i].stream;
        beam->must_wait |= !stream || stream != beam->views[0].stream;
        if (!stream || stream == LEGACY_STREAM || stream == PER_THREAD_STREAM)
            chosen = stream ? stream : LEGACY_STREAM;
    }
    beam->arrays.stream = chosen;
    for (int i = 0; i < beam->view_count; i++)
        if (beam->views[i].stream && beam->views[i].stream != chosen &&
            !wait_for_stream(beam->views[i].stream))
            return false;
    return true;
}

bool beam_view_open(beam_view *beam, PyObject *arrays, PyObject *names, size_t real_size)
{
    const Py_ssize_t count = PyTuple_Size(arrays), state = count - 2, ids = count - 1;
    beam->view_count = 0;
    beam->must_wait = false;
    if (count < 4 || count > MOST_ARRAYS || count != PyTuple_Size(names)) {
        PyErr_SetString(PyExc_TypeError,
                        "give each column, the state and the ids, and their names");
        return false;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *array = PyTuple_GetItem(arrays, i), *name = PyTuple_GetItem(names, i);
        beam->columns[i] = NULL;
        if (i >= state && array == Py_None)
            continue;
        const bool alike = i > 0 && Py_TYPE(array) == Py_TYPE(PyTuple_GetItem(arrays, 0));
        array_view *view = &beam->views[beam->view_count++];
        array_facts facts = {.kind = '?'};
        *view = (array_view){0};
        if (!(beam->names[i] = PyUnicode_AsUTF8AndSize(name, NULL)) ||
            !read_array(view, array, name, alike ? beam->views : NULL, &facts) ||
            !check_array(view, &facts, name, i < state ? 'f' : 'i',
                         i < state ? (int64_t)real_size : 8, i != ids) ||
            !check_against_first(beam, view, names, name))
            return false;
        beam->columns[i] = view->data;
    }
    beam->arrays = (kd_arrays){.size = sizeof(kd_arrays),
                               .count = beam->views[0].count,
                               .names = beam->names,
                               .columns = beam->columns,
                               .column_count = (int)state,
                               .precision = real_size == sizeof(float) ? KD_PRECISION_SINGLE
                                                                       : KD_PRECISION_DOUBLE,
                               .state = beam->columns[state],
                               .ids = beam->columns[ids],
                               .on_gpu = beam->views[0].on_gpu};
    return !beam->arrays.on_gpu || choose_stream(beam);
}

void beam_view_close(beam_view *beam)
{
    for (; beam->view_count > 0; beam->view_count--) {
        array_view *view = &beam->views[beam->view_count - 1];
        if (view->buffer.obj)
            PyBuffer_Release(&view->buffer);
        Py_XDECREF(view->capsule);
    }
}
