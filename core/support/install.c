/* Where the library's own files are. */
#include "host.h"

#include <dlfcn.h>

/* Beside the library, so that an install can be moved. Libtool builds it one folder down. */
char *kd_host_plugin_folder(void)
{
    static const char anchor = 0;
    Dl_info library;
    if (!dladdr(&anchor, &library))
        return g_strdup(PLUGIN_DIR);
    g_autofree char *folder = g_path_get_dirname(library.dli_fname);
    return g_build_filename(folder, g_str_has_suffix(folder, ".libs") ? "../plugins" : "kickdrift",
                            NULL);
}
