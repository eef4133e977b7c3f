#include "stateful.h"

#include <hdf5.h>
#include <string.h>

/* A ramp, a late bunch, losses, random numbers, a loop with noise, a wake of many turns, and three
 * plugins from outside: with a column, with buffers, and one that takes the whole beam. */
const char stateful_lattice[] = LATTICE(
    SPS_RAMP ", 'turns': 1000",
    "'beam': {'intensity': 2e11, 'particles': 1001, 'bunches': {'buckets': [0, 1], 'turns': "
    "[0, 400]},"
    "'distribution': {'type': 'gaussian', 'sigma_dt': 0.4e-9}}",
    "{'type': 'moments', 'every': 3},"
    "{'type': 'profile', 'name': 'wall', 'bins': 64, 'from': 0, 'to': 10e-9, 'record_every': 50},"
    "{'type': 'impedance', 'profile': 'wall', 'every': 7, 'sources': [" RESONATOR "]},"
    "{'type': 'impedance', 'profile': 'wall', 'multi_turn': 'phasor', 'sources': ["
    "{'type': 'resonator', 'shunt_impedance': 1e5, 'frequency': 2e8, 'quality_factor': 2e4}]},"
    "{'type': 'beam_control', 'name': 'loops', 'profile': 'wall', 'phase_gain': 200, "
    "'synchro_gain': 20,"
    "'noise': {'frequency': [200, 400], 'density': [1e-6, 1e-6]}},"
    "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': 2e6, 'loop': 'loops'},"
    "{'type': 'scatter', 'rms': 3e5}, {'type': 'damper', 'middle': 5e-9, 'gain': 0.001, 'every': "
    "5},"
    "{'type': 'recenter', 'share': 1e-4}," LINEAR_DRIFT ", {'type': 'cut', 'max_dE': 6e7}");

void write_stateful_lattice(void)
{
    g_autofree char *json = with_quotes(stateful_lattice);
    g_free(scratch_file("busy.json", json));
}

GBytes *state_of(kd_tracker *tracker, const char *name)
{
    g_autofree char *file = scratch_file(name, NULL);
    char *contents = NULL;
    size_t size = 0;
    OK(kd_tracker_save(tracker, file, NULL, &last_error));
    g_assert_true(g_file_get_contents(file, &contents, &size, NULL));
    return g_bytes_new_take(contents, size);
}

static hid_t open_run(const char *name)
{
    g_autofree char *path = scratch_file(name, NULL);
    const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    g_assert_cmpint(file, >=, 0);
    return file;
}

static herr_t keep_dataset(hid_t file, const char *path, const H5L_info_t *link, void *datasets)
{
    const hid_t object = H5Oopen(file, path, H5P_DEFAULT);
    (void)link;
    if (H5Iget_type(object) == H5I_DATASET && strcmp(path, "lattice") != 0) {
        const hid_t space = H5Dget_space(object);
        const size_t size = (size_t)H5Sget_simple_extent_npoints(space) * sizeof(double);
        double *values = g_malloc(size + 1);
        g_assert_cmpint(H5Dread(object, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values),
                        >=, 0);
        g_hash_table_insert(datasets, g_strdup(path), g_bytes_new_take(values, size));
        H5Sclose(space);
    }
    return H5Oclose(object);
}

static GHashTable *read_datasets(const char *name)
{
    GHashTable *datasets =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    const hid_t file = open_run(name);
    g_assert_cmpint(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, keep_dataset, datasets), >=, 0);
    H5Fclose(file);
    return datasets;
}

void assert_same_records(const char *name, const char *reference, bool whole)
{
    g_autoptr(GHashTable) found = read_datasets(name), expected = read_datasets(reference);
    GHashTableIter each;
    g_assert_cmpuint(g_hash_table_size(found), >, 0);
    g_assert_true(!whole || g_hash_table_size(found) == g_hash_table_size(expected));
    g_hash_table_iter_init(&each, found);
    for (void *path, *bytes; g_hash_table_iter_next(&each, &path, &bytes);) {
        GBytes *other = g_hash_table_lookup(expected, path);
        const size_t size = g_bytes_get_size(bytes);
        if (!other || size > g_bytes_get_size(other) || (whole && size < g_bytes_get_size(other)) ||
            (size > 0 &&
             memcmp(g_bytes_get_data(bytes, NULL), g_bytes_get_data(other, NULL), size) != 0))
            g_error("%s differs between %s and %s", (char *)path, name, reference);
    }
}

int64_t turns_in(const char *name)
{
    int64_t turns = -1;
    const hid_t file = open_run(name), attribute = H5Aopen(file, "turns", H5P_DEFAULT);
    g_assert_cmpint(H5Aread(attribute, H5T_NATIVE_INT64, &turns), >=, 0);
    H5Aclose(attribute);
    H5Fclose(file);
    return turns;
}
