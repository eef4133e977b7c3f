#include "module.h"

#include "core/lattice/registry.h"
#include "core/support/host.h"

#include <dlfcn.h>
#include <string.h>

/* It stays open, since HDF5 leaves handlers for the process's exit. */
const kd_hdf5_module *kd_load_hdf5(const char *file, GError **error)
{
    g_autofree char *folder = kd_host_plugin_folder();
    g_autofree char *path = g_build_filename(folder, "formats", "hdf5.so", NULL);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    /* HDF5 brings some thirty libraries, and the loader does not say if it lacked room. */
    if (!kd_check_room(library ? KD_FRESH_LOOK : 64e6, file, error))
        return NULL;
    const kd_hdf5_module *module = library ? dlsym(library, "kd_hdf5_entry") : NULL;
    if (module && strcmp(module->version, PACKAGE_VERSION) == 0)
        return module;
    kd_set_error(error, KD_ERROR_INPUT,
                 "%s: cannot load the module for HDF5 (%s); install HDF5 and Kickdrift again, or "
                 "for a beam use text",
                 file, module ? "it is of another version" : dlerror());
    return NULL;
}
