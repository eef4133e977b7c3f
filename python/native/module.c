#include "native.h"

PyObject *run_error;
static PyObject *input_error, *physics_warning;

PyObject *raise_error(kd_error *error)
{
    const char *message = kd_error_get_message(error);
    OWNED text = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace");
    if (text)
        PyErr_SetObject(kd_error_get_kind(error) == KD_ERROR_INPUT ? input_error : run_error, text);
    kd_error_free(error);
    return NULL;
}

PyObject *take_text(char *text)
{
    PyObject *taken =
        text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace") : PyErr_NoMemory();
    kd_free(text);
    return taken;
}

bool issue_warning(char *text)
{
    const int status = PyErr_WarnFormat(physics_warning, 2, "%s", text);
    kd_free(text);
    return status == 0;
}

bool issue_warnings(kd_tracker *tracker)
{
    for (char *text; (text = kd_tracker_take_warning(tracker));)
        if (!issue_warning(text))
            return false;
    return true;
}

static bool add_type(PyObject *module, const char *name, PyType_Spec *spec)
{
    OWNED type = PyType_FromSpec(spec);
    return type && PyModule_AddObjectRef(module, name, type) == 0;
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {{"optics", find_optics, METH_VARARGS, NULL},
                                      {"aperture", find_aperture, METH_VARARGS, NULL},
                                      {"import_lattice", import_lattice, METH_VARARGS, NULL},
                                      {"load_plugins", load_plugins, METH_VARARGS, NULL},
                                      {"schema", find_schema, METH_O, NULL},
                                      {0}};
    static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT,
                                     .m_name = "kickdrift._native",
                                     .m_size = -1,
                                     .m_methods = functions};
    OWNED errors = PyImport_ImportModule("kickdrift._errors");
    OWNED module = errors ? PyModule_Create(&definition) : NULL;
    const bool ready = module && (input_error = PyObject_GetAttrString(errors, "InputError")) &&
                       (run_error = PyObject_GetAttrString(errors, "RunError")) &&
                       (physics_warning = PyObject_GetAttrString(errors, "KickdriftWarning")) &&
                       add_type(module, "Tracker", &tracker_spec) &&
                       add_type(module, "Ensemble", &ensemble_spec) &&
                       add_type(module, "Storage", &storage_spec) &&
                       PyModule_AddFunctions(module, tomography_functions) == 0 &&
                       PyModule_AddStringConstant(module, "version", kd_version()) == 0;
    return ready ? Py_NewRef(module) : NULL;
}
