#include "aperture_file.h"

#include "formats/scan/scan_layout.h"

static void write_result(hdf_file *hdf, hid_t group, const kd_aperture_result *result,
                         size_t column)
{
    hsize_t extent[G_N_ELEMENTS(result->shape)];
    g_autoptr(GString) axes = g_string_new(NULL);
    for (int i = 0; i < result->rank; i++) {
        extent[i] = (hsize_t)result->shape[i];
        g_string_append_printf(axes, "%s%s", i ? " " : "", result->axes[i]);
    }
    const hid_t dataset = add_member_dataset(hdf, group, result->name, result->unit,
                                             H5T_NATIVE_DOUBLE, result->rank, extent);
    hdf_check(hdf,
              H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, result->values));
    hdf_set_text(hdf, dataset, "axes", axes->str);
    hdf_set_integer(hdf, dataset, "column", (int64_t)column);
    hdf_check(hdf, H5Dclose(dataset));
}

static void write_places(hdf_file *hdf, const kd_aperture *aperture)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const char *name; (name = kd_aperture_get_place(aperture, names->len));)
        g_ptr_array_add(names, (char *)name);
    const hid_t space = hdf_check(hdf, H5Screate_simple(1, &(hsize_t){names->len}, NULL));
    const hid_t dataset = hdf_check(hdf, H5Dcreate2(hdf->root, "places", hdf->text_type, space,
                                                    H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    hdf_check(hdf, H5Dwrite(dataset, hdf->text_type, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                            (const void *)names->pdata));
    hdf_check(hdf, H5Dclose(dataset) | H5Sclose(space));
}

bool write_aperture_file(const char *path, const kd_aperture *aperture, const kd_lattice *lattice,
                         run_ending ending, const char *reason)
{
    const kd_ensemble *ensemble = kd_aperture_get_ensemble(aperture);
    hdf_file hdf = hdf_open(path, true);
    note_origin(&hdf, "kickdrift aperture",
                &(run_origin){.device = kd_ensemble_get_device(ensemble),
                              .device_description = kd_ensemble_get_device_description(ensemble),
                              .particles = kd_ensemble_get_particle_count(ensemble, 0),
                              .lattice = lattice});
    for (size_t i = 0; kd_ensemble_get_plugin(ensemble, i); i++)
        note_plugin(&hdf, kd_ensemble_get_plugin(ensemble, i));
    note_ending(&hdf, count_turns_of_all(ensemble), ending, reason);
    describe_members(&hdf, kd_ensemble_get_members(ensemble));
    write_places(&hdf, aperture);
    const hid_t group = hdf_add_group(&hdf, hdf.root, "results");
    for (size_t i = 0; kd_aperture_get_result(aperture, i); i++)
        write_result(&hdf, group, kd_aperture_get_result(aperture, i), i);
    hdf_check(&hdf, H5Gclose(group));
    return hdf_close(&hdf);
}
