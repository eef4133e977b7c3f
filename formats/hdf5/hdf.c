#include "hdf.h"

hid_t hdf_check(hdf_file *file, hid_t result)
{
    file->sound &= result >= 0;
    return result;
}

/* Many cluster file systems have no locks. None is needed, since a draft has a name of its own, and
 * a file under its final name is never written. */
static hid_t access_without_locks(void)
{
    (void)H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
#if H5_VERSION_GE(1, 10, 7) && !(H5_VERS_MAJOR == 1 && H5_VERS_MINOR == 12 && H5_VERS_RELEASE == 0)
    (void)H5Pset_file_locking(access, false, true);
#endif
    return access;
}

hid_t hdf_open_to_read(const char *path)
{
    const hid_t access = access_without_locks(), file = H5Fopen(path, H5F_ACC_RDONLY, access);
    (void)H5Pclose(access);
    return file;
}

char *hdf_read_text(hid_t file, const char *name)
{
    char *text = NULL;
    const hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT), type = H5Dget_type(dataset),
                space = H5Dget_space(dataset);
    const bool read = H5Tis_variable_str(type) > 0 && H5Sget_simple_extent_npoints(space) == 1 &&
                      H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, (void *)&text) >= 0;
    char *copy = read ? g_strdup(text) : NULL;
    (void)H5free_memory(text);
    (void)(H5Sclose(space) | H5Tclose(type) | H5Dclose(dataset));
    return copy;
}

hdf_handle hdf_open_single(hid_t object, const char *name)
{
    g_auto(hdf_handle) attribute = H5Aopen(object, name, H5P_DEFAULT);
    g_auto(hdf_handle) space = H5Aget_space(attribute);
    return H5Sget_simple_extent_npoints(space) == 1 && H5Iinc_ref(attribute) >= 0 ? attribute
                                                                                  : H5I_INVALID_HID;
}

char *hdf_get_text(hid_t object, const char *name)
{
    g_auto(hdf_handle) attribute = hdf_open_single(object, name);
    g_auto(hdf_handle) type = H5Aget_type(attribute);
    if (H5Tget_class(type) != H5T_STRING)
        return NULL;
    if (H5Tis_variable_str(type) > 0) {
        char *held = NULL;
        char *text = H5Aread(attribute, type, (void *)&held) >= 0 ? g_strdup(held) : NULL;
        H5free_memory(held);
        return text;
    }
    g_autofree char *text = g_try_malloc0(H5Tget_size(type) + 1);
    return text && H5Aread(attribute, type, text) >= 0 ? g_strchomp(g_steal_pointer(&text)) : NULL;
}

hdf_file hdf_open(const char *path, bool anew)
{
    hdf_file file = {.sound = true};
    const hid_t access = access_without_locks();
    /* A checkpoint needs the first version of the superblock. */
    hdf_check(&file, H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST));
    file.root = hdf_check(&file, anew ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                                      : H5Fopen(path, H5F_ACC_RDWR, access));
    hdf_check(&file, H5Pclose(access));
    file.scalar = hdf_check(&file, H5Screate(H5S_SCALAR));
    file.text_type = hdf_check(&file, H5Tcopy(H5T_C_S1));
    hdf_check(&file, H5Tset_size(file.text_type, H5T_VARIABLE));
    hdf_check(&file, H5Tset_cset(file.text_type, H5T_CSET_UTF8));
    return file;
}

bool hdf_close(hdf_file *file)
{
    hdf_check(file, H5Tclose(file->text_type));
    hdf_check(file, H5Sclose(file->scalar));
    hdf_check(file, H5Fclose(file->root));
    return file->sound;
}

void hdf_set_shaped(hdf_file *file, hid_t object, const char *name, hid_t type, hid_t space,
                    const void *values)
{
    const hid_t attribute =
        hdf_check(file, H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    hdf_check(file, H5Awrite(attribute, type, values));
    hdf_check(file, H5Aclose(attribute));
}

void hdf_set(hdf_file *file, hid_t object, const char *name, hid_t type, const void *value)
{
    hdf_set_shaped(file, object, name, type, file->scalar, value);
}

void hdf_set_integer(hdf_file *file, hid_t object, const char *name, int64_t value)
{
    hdf_set(file, object, name, H5T_NATIVE_INT64, &value);
}

void hdf_set_text(hdf_file *file, hid_t object, const char *name, const char *text)
{
    hdf_set(file, object, name, file->text_type, (const void *)&text);
}

hid_t hdf_add_group(hdf_file *file, hid_t parent, const char *name)
{
    return hdf_check(file, H5Gcreate2(parent, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
}

herr_t hdf_pass_block(hid_t dataset, hid_t type, bool writes, const hsize_t *start,
                      const hsize_t *count, void *values)
{
    const hid_t place = H5Dget_space(dataset),
                block = H5Screate_simple(H5Sget_simple_extent_ndims(place), count, NULL);
    const bool done = H5Sselect_hyperslab(place, H5S_SELECT_SET, start, NULL, count, NULL) >= 0 &&
                      (writes ? H5Dwrite(dataset, type, block, place, H5P_DEFAULT, values)
                              : H5Dread(dataset, type, block, place, H5P_DEFAULT, values)) >= 0;
    return (H5Sclose(block) | H5Sclose(place)) >= 0 && done ? 0 : -1;
}

char *hdf_find_kind(const char *name)
{
    g_auto(hdf_handle) file = hdf_open_to_read(name);
    char *format = hdf_get_text(file, "format");
    return format ? format : g_strdup(H5Aexists(file, "openPMD") > 0 ? "openPMD" : "HDF5");
}
