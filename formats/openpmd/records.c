#include "records.h"

#include "formats/hdf5/hdf.h"

#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

bool kd_records_fail(kd_records *records, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!records->request->failure)
        records->request->failure = g_utf8_make_valid(message, -1);
    return false;
}

static bool get_number(hid_t object, const char *name, double *value)
{
    g_auto(hdf_handle) attribute = hdf_open_single(object, name);
    return H5Aread(attribute, H5T_NATIVE_DOUBLE, value) >= 0;
}

static double number_at(hid_t parent, const char *path, const char *name, double fallback)
{
    g_auto(hdf_handle) object = H5Oopen(parent, path, H5P_DEFAULT);
    double value = 0;
    return get_number(object, name, &value) ? value : fallback;
}

static herr_t add_name(hid_t group, const char *name, const H5L_info_t *link, void *names)
{
    (void)group, (void)link;
    g_ptr_array_add(names, g_strdup(name));
    return 0;
}

static GStrv list_members(kd_records *records, const char *path, hid_t parent)
{
    GPtrArray *names = g_ptr_array_new();
    if (H5Literate_by_name(parent, path, H5_INDEX_NAME, H5_ITER_INC, NULL, add_name, names,
                           H5P_DEFAULT) < 0)
        kd_records_fail(records, "cannot read the group \"%s\"; write the file again", path);
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, FALSE);
}

static char *only_member(kd_records *records, const char *path, const char *what)
{
    g_auto(GStrv) names = list_members(records, path, records->file);
    if (g_strv_length(names) == 1)
        return g_strdup(names[0]);
    kd_records_fail(records, "\"%s\" holds %u %s; write a file with only the one that is meant",
                    path, g_strv_length(names), what);
    return NULL;
}

static bool exists(hid_t parent, const char *path)
{
    g_auto(hdf_handle) object = H5Oopen(parent, path, H5P_DEFAULT);
    return object >= 0;
}

static bool open_species(kd_records *records)
{
    g_autofree char *base = hdf_get_text(records->file, "basePath");
    g_autofree char *particles = hdf_get_text(records->file, "particlesPath");
    if (!base || !particles)
        return kd_records_fail(records,
                               "not an openPMD beam, since it has no basePath and particlesPath; "
                               "write one with --save-beam FILE.h5");
    g_auto(GStrv) halves = g_strsplit(*base ? base : "/", "%T", 2);
    g_autofree char *iteration =
        halves[1] ? only_member(records, halves[0], "iterations") : g_strdup("");
    if (!iteration)
        return false;
    g_autofree char *group =
        g_strconcat(halves[0], iteration, halves[1] ? halves[1] : "", "/", particles, NULL);
    g_autofree char *step = g_strconcat(halves[0], iteration, NULL);
    records->clock =
        number_at(records->file, step, "time", 0) * number_at(records->file, step, "timeUnitSI", 1);
    /* Early files of BeamPhysics have no group for the species. */
    g_autofree char *position = g_strconcat(group, "/position", NULL);
    g_autofree char *species =
        exists(records->file, position) ? g_strdup(".") : only_member(records, group, "species");
    if (!species)
        return false;
    g_autofree char *path = g_strconcat(group, "/", species, NULL);
    records->name = g_strdup(species);
    records->species = H5Gopen2(records->file, path, H5P_DEFAULT);
    return records->species >= 0 ||
           kd_records_fail(records, "\"%s\" is not a group of particles", path);
}

/* A component is a dataset, or a group that gives one value for all. Returns -1 if it is neither.
 */
static double count_of(hid_t component)
{
    double count = -1;
    if (H5Iget_type(component) != H5I_DATASET)
        return get_number(component, "shape", &count) ? count : -1;
    g_auto(hdf_handle) space = H5Dget_space(component);
    return (double)H5Sget_simple_extent_npoints(space);
}

/* HDF5's lock tells of a program that is writing the file, but many file systems have none. */
static hid_t open_file(const char *name)
{
    g_auto(hdf_handle) access = H5Pcreate(H5P_FILE_ACCESS);
#if H5_VERSION_GE(1, 10, 7) && !(H5_VERS_MAJOR == 1 && H5_VERS_MINOR == 12 && H5_VERS_RELEASE == 0)
    const int probe = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (probe >= 0 && flock(probe, LOCK_SH | LOCK_NB) != 0 && errno != EWOULDBLOCK)
        (void)H5Pset_file_locking(access, false, true);
    if (probe >= 0)
        (void)close(probe);
#endif
    return H5Fopen(name, H5F_ACC_RDONLY, access);
}

bool kd_records_open(kd_records *records, kd_openpmd_request *request)
{
    *records = (kd_records){request, open_file(request->table->file), H5I_INVALID_HID,
                            .arrays = g_ptr_array_new()};
    if (records->file < 0)
        return kd_records_fail(records, "cannot open it as HDF5; check that it is whole, and that "
                                        "no program is writing it");
    if (!open_species(records))
        return false;
    g_auto(hdf_handle) momentum = H5Oopen(records->species, "momentum/z", H5P_DEFAULT);
    const double count = count_of(momentum);
    if (!(count >= 1 && count <= 1e15))
        return kd_records_fail(records, "it has no particles with a momentum/z; write a beam as "
                                        "the BeamPhysics extension describes it");
    records->count = (int64_t)count;
    records->status = kd_records_read(records, "particleStatus", 1);
    while (records->first_alive < records->count - 1 &&
           !kd_records_is_alive(records, records->first_alive))
        records->first_alive++;
    return !request->failure;
}

void kd_records_close(kd_records *records)
{
    /* Nothing was written, so nothing is lost if these fail. */
    (void)H5Gclose(records->species);
    (void)H5Fclose(records->file);
    for (guint i = 0; i < records->arrays->len; i++)
        records->request->release(records->arrays->pdata[i]);
    g_ptr_array_unref(records->arrays);
    g_free(records->name);
}

bool kd_records_has(const kd_records *records, const char *path)
{
    return exists(records->species, path);
}

GStrv kd_records_list(kd_records *records)
{
    return list_members(records, ".", records->species);
}

char *kd_records_get_text(const kd_records *records, const char *name)
{
    return hdf_get_text(records->species, name);
}

double kd_records_get_number(const kd_records *records, const char *path, const char *name,
                             double fallback)
{
    return number_at(records->species, path, name, fallback);
}

/* Writers leave zeros where they were told nothing. */
bool kd_records_check_dimension(kd_records *records, const char *path, const double powers[3])
{
    enum { DIMENSIONS = 7 };
    g_auto(hdf_handle) record = H5Oopen(records->species, path, H5P_DEFAULT);
    g_auto(hdf_handle) attribute = H5Aopen(record, "unitDimension", H5P_DEFAULT);
    g_auto(hdf_handle) space = H5Aget_space(attribute);
    double given[DIMENSIONS] = {0};
    bool stated = false, same = true;
    if (H5Sget_simple_extent_npoints(space) != DIMENSIONS ||
        H5Aread(attribute, H5T_NATIVE_DOUBLE, given) < 0)
        return true;
    for (int i = 0; i < 3; i++) {
        stated |= given[i] != 0;
        same &= given[i] == powers[i];
    }
    return same || !stated ||
           kd_records_fail(records,
                           "the unitDimension of %s is m^%g kg^%g s^%g, and not m^%g kg^%g s^%g; "
                           "convert it",
                           path, given[0], given[1], given[2], powers[0], powers[1], powers[2]);
}

double *kd_records_new_array(kd_records *records)
{
    if (records->request->failure)
        return NULL;
    double *values = records->request->allocate((double)records->count * sizeof *values);
    if (values)
        g_ptr_array_add(records->arrays, values);
    else
        kd_records_fail(records, "its %" G_GINT64_FORMAT " particles do not fit in memory",
                        records->count);
    return values;
}

static bool read_values(hid_t component, double *values, int64_t count)
{
    if (H5Iget_type(component) == H5I_DATASET)
        return H5Dread(component, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
    if (!get_number(component, "value", values))
        return false;
    for (int64_t i = 1; i < count; i++)
        values[i] = values[0];
    return true;
}

/* A record that is macroWeighted holds the value of a whole macroparticle. */
static bool undo_weighting(kd_records *records, const char *path, double *values)
{
    g_autofree char *record = g_strndup(path, strcspn(path, "/"));
    const double power = number_at(records->species, record, "weightingPower", 0);
    if (number_at(records->species, record, "macroWeighted", 0) == 0 || power == 0 ||
        g_str_has_prefix(record, "weight"))
        return true;
    const double *weighting = kd_records_read(records, "weighting", 1);
    for (int64_t i = 0; weighting && i < records->count; i++)
        values[i] /= power == 1 ? weighting[i] : pow(weighting[i], power);
    return weighting ||
           kd_records_fail(records, "%s is macroWeighted, but there is no weighting; write one",
                           record);
}

double *kd_records_read(kd_records *records, const char *path, double unit)
{
    g_auto(hdf_handle) component = H5Oopen(records->species, path, H5P_DEFAULT);
    double *values = component >= 0 ? kd_records_new_array(records) : NULL, factor = 1;
    if (!values)
        return NULL;
    if (count_of(component) != (double)records->count ||
        !read_values(component, values, records->count) ||
        (H5Aexists(component, "unitSI") != 0 && !get_number(component, "unitSI", &factor))) {
        kd_records_fail(records,
                        "cannot read %s as a number for each of %" G_GINT64_FORMAT
                        " particles; write the file again",
                        path, records->count);
        return NULL;
    }
    /* One unit, rounded in two ways, must not cost a bit. */
    factor = fabs(factor / unit - 1) < 4 * DBL_EPSILON ? 1 : factor / unit;
    for (int64_t i = 0; i < records->count; i++)
        values[i] *= factor;
    return undo_weighting(records, path, values) ? values : NULL;
}
