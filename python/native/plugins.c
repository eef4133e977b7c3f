/* The loaded plugins as a Python object, which many calls and threads may share. */
#include "native.h"

static const char registry_name[] = "kickdrift.registry";

static void free_registry(PyObject *capsule)
{
    kd_registry_free(PyCapsule_GetPointer(capsule, registry_name));
}

PyObject *load_plugins(PyObject *module, PyObject *arguments)
{
    const char *path = NULL;
    kd_error *error = NULL;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    kd_registry *registry = kd_registry_new(path, &error);
    if (!registry)
        return raise_error(error);
    PyObject *capsule = PyCapsule_New(registry, registry_name, free_registry);
    if (!capsule)
        kd_registry_free(registry);
    return capsule;
}

const kd_registry *registry_of(PyObject *plugins)
{
    return PyCapsule_GetPointer(plugins, registry_name);
}

PyObject *find_schema(PyObject *module, PyObject *plugins)
{
    const kd_registry *registry = registry_of(plugins);
    (void)module;
    return registry ? take_text(kd_registry_get_schema(registry)) : NULL;
}
