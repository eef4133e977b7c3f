/* kd_storage as a Python object. */
#include "native.h"

typedef struct {
    PyObject base;
    kd_storage *storage;
    Py_buffer pinned; /* the caller's memory, held while it is pinned */
    size_t bytes;
} storage_object;

static PyObject *storage_close(PyObject *object, PyObject *unused)
{
    storage_object *self = (storage_object *)object;
    (void)unused;
    kd_storage_free(self->storage);
    self->storage = NULL;
    if (self->pinned.obj)
        PyBuffer_Release(&self->pinned);
    return Py_NewRef(Py_None);
}

static void storage_dealloc(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    Py_DECREF(storage_close(object, NULL));
    PyObject_Free(object);
    Py_DECREF(type);
}

/* Storage(device, source, upload): new pinned memory of `source` bytes, or `source` itself pinned,
 * or its copy on the GPU. */
static PyObject *storage_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    const char *device = NULL;
    PyObject *source = NULL;
    int upload = 0;
    (void)keywords;
    if (!PyArg_ParseTuple(arguments, "sOp", &device, &source, &upload))
        return NULL;
    OWNED object = PyType_GenericAlloc(type, 0);
    storage_object *self = (storage_object *)object;
    const bool fresh = PyLong_Check(source);
    if (!self || (!fresh && PyObject_GetBuffer(source, &self->pinned, PyBUF_C_CONTIGUOUS) != 0))
        return NULL;
    self->bytes = fresh ? PyLong_AsSize_t(source) : (size_t)self->pinned.len;
    if (PyErr_Occurred())
        return NULL;
    kd_error *error = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    if (fresh)
        self->storage = kd_storage_new_pinned(device, self->bytes, &error);
    else if (upload)
        self->storage = kd_storage_upload(device, self->pinned.buf, self->bytes, &error);
    else
        self->storage = kd_storage_pin(device, self->pinned.buf, self->bytes, &error);
    PyEval_RestoreThread(thread);
    if (upload && !fresh)
        PyBuffer_Release(&self->pinned);
    return self->storage ? Py_NewRef(object) : raise_error(error);
}

static PyObject *storage_address(PyObject *object, PyObject *unused)
{
    const kd_storage *storage = ((storage_object *)object)->storage;
    (void)unused;
    return PyLong_FromVoidPtr(storage ? kd_storage_get_data(storage) : NULL);
}

static PyObject *storage_download(PyObject *object, PyObject *target)
{
    const storage_object *self = (storage_object *)object;
    Py_buffer host;
    if (PyObject_GetBuffer(target, &host, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE) != 0)
        return NULL;
    kd_error *error = NULL;
    const bool fits = self->storage && (size_t)host.len == self->bytes;
    PyThreadState *thread = PyEval_SaveThread();
    const bool done = fits && kd_storage_download(self->storage, host.buf, &error);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&host);
    if (!fits)
        return PyErr_Format(PyExc_ValueError, "the target does not have %zu bytes", self->bytes);
    return done ? Py_NewRef(Py_None) : raise_error(error);
}

static PyMethodDef methods[] = {{"address", storage_address, METH_NOARGS, NULL},
                                {"download", storage_download, METH_O, NULL},
                                {"close", storage_close, METH_NOARGS, NULL},
                                {0}};

static PyType_Slot slots[] = {
    {Py_tp_new, storage_new}, {Py_tp_dealloc, storage_dealloc}, {Py_tp_methods, methods}, {0}};

PyType_Spec storage_spec = {"kickdrift._native.Storage", sizeof(storage_object), 0,
                            Py_TPFLAGS_DEFAULT, slots};
