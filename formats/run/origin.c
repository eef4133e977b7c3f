#include "origin.h"

#include <kickdrift/plugin.h>

enum { RUN_FILE_FORMAT = 1 };

void note_origin(hdf_file *hdf, const char *format, const run_origin *origin)
{
    hdf_set_text(hdf, hdf->root, "format", format);
    hdf_set_integer(hdf, hdf->root, "format_version", RUN_FILE_FORMAT);
    hdf_set_text(hdf, hdf->root, "kickdrift_version", kd_version());
    hdf_set_text(hdf, hdf->root, "device", origin->device);
    hdf_set_text(hdf, hdf->root, "device_description", origin->device_description);
    hdf_set_text(hdf, hdf->root, "precision",
                 origin->precision == KD_PRECISION_SINGLE ? "single" : "double");
    hdf_set_integer(hdf, hdf->root, "particles", origin->particles);

    char *lattice = kd_lattice_to_json(origin->lattice);
    const hid_t dataset =
        hdf_check(hdf, H5Dcreate2(hdf->root, "lattice", hdf->text_type, hdf->scalar, H5P_DEFAULT,
                                  H5P_DEFAULT, H5P_DEFAULT));
    hdf->sound &= lattice != NULL;
    hdf_check(hdf, H5Dwrite(dataset, hdf->text_type, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                            (const void *)&lattice));
    hdf_check(hdf, H5Dclose(dataset));
    kd_free(lattice);
    hdf_check(hdf, H5Gclose(hdf_add_group(hdf, hdf->root, "plugins")));
}

void note_plugin(hdf_file *hdf, const kd_plugin *plugin)
{
    const hid_t plugins = hdf_check(hdf, H5Gopen2(hdf->root, "plugins", H5P_DEFAULT));
    hdf_set_text(hdf, plugins, plugin->type, plugin->version);
    hdf_check(hdf, H5Gclose(plugins));
}

void note_ending(hdf_file *hdf, int64_t turns, run_ending ending, const char *reason)
{
    static const char *const words[] = {"finished", "stopped", "failed", "running"};
    g_autofree char *text = g_utf8_make_valid(reason, -1);
    hdf_set_integer(hdf, hdf->root, "turns", turns);
    hdf_set_text(hdf, hdf->root, "ending", words[ending]);
    hdf_set_text(hdf, hdf->root, "reason", text);
}
