#include "scan_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { LOSS_CHUNK = 64, CHUNK_INDEX = 192, GROUP_BYTES = 16 << 10 };

int reserve_room(int descriptor, int64_t size, double more)
{
    struct statvfs disk;
    /* Asking for too much would fill the disk before it fails. */
    if (more > 0x1p62 || (fstatvfs(descriptor, &disk) == 0 && disk.f_blocks > 0 &&
                          more > (double)disk.f_bfree * (double)disk.f_frsize))
        return ENOSPC;
    const int number = fallocate(descriptor, 0, size, (off_t)more) == 0 ? 0 : errno;
    return number == ENOSPC || number == EDQUOT || number == EFBIG ? number : 0;
}

static hid_t add_dataset(hdf_file *hdf, hid_t group, const char *name, hid_t type, int rank,
                         const hsize_t *extent, hid_t layout)
{
    const hid_t space = hdf_check(hdf, H5Screate_simple(rank, extent, NULL));
    const hid_t dataset =
        hdf_check(hdf, H5Dcreate2(group, name, type, space, H5P_DEFAULT, layout, H5P_DEFAULT));
    hdf_check(hdf, H5Sclose(space));
    return dataset;
}

hid_t add_member_dataset(hdf_file *hdf, hid_t group, const char *name, const char *unit, hid_t type,
                         int rank, const hsize_t *extent)
{
    const hid_t layout = hdf_check(hdf, H5Pcreate(H5P_DATASET_CREATE));
    const double none = H5Tget_class(type) == H5T_INTEGER ? -1 : NAN;
    hdf_check(hdf, H5Pset_fill_value(layout, H5T_NATIVE_DOUBLE, &none));
    hdf_check(hdf, H5Pset_alloc_time(layout, H5D_ALLOC_TIME_EARLY));
    const hid_t dataset = add_dataset(hdf, group, name, type, rank, extent, layout);
    hdf_set_text(hdf, dataset, "unit", unit);
    hdf_check(hdf, H5Pclose(layout));
    return dataset;
}

static void add_key(hdf_file *hdf, hid_t group, const kd_members *members, size_t key)
{
    size_t axis = 0;
    const char *name = kd_members_get_key(members, key, &axis);
    const hsize_t count = (hsize_t)kd_members_get_count(members);
    g_autofree const char **texts = g_try_new(const char *, count);
    g_autofree double *numbers = g_try_new(double, count);
    if (!(hdf->sound &= texts && numbers))
        return;
    bool numeric = true;
    for (hsize_t m = 0; m < count; m++)
        numeric &= read_value_as_number(texts[m] = kd_members_get_value(members, (int64_t)m, key),
                                        &numbers[m]);
    const hid_t type = numeric ? H5T_NATIVE_DOUBLE : hdf->text_type;
    const hid_t dataset = add_dataset(hdf, group, name, type, 1, &count, H5P_DEFAULT);
    hdf_check(hdf, H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                            numeric ? (const void *)numbers : (const void *)texts));
    hdf_set_integer(hdf, dataset, "column", (int64_t)key);
    hdf_set_integer(hdf, dataset, "axis", (int64_t)axis);
    hdf_check(hdf, H5Dclose(dataset));
}

void describe_members(hdf_file *hdf, const kd_members *members)
{
    const hsize_t count = (hsize_t)kd_members_get_count(members);
    const hid_t group = hdf_add_group(hdf, hdf->root, "members");
    hdf_set_integer(hdf, hdf->root, "members", (int64_t)count);
    for (size_t key = 0; hdf->sound && kd_members_get_key(members, key, NULL); key++)
        add_key(hdf, group, members, key);
    g_autoptr(GArray) shape = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (int64_t rows; (rows = kd_members_get_rows(members, shape->len));)
        g_array_append_val(shape, rows);
    const hid_t space = hdf_check(hdf, H5Screate_simple(1, &(hsize_t){shape->len}, NULL));
    if (shape->len > 0)
        hdf_set_shaped(hdf, group, "shape", H5T_NATIVE_INT64, space, shape->data);
    hdf_check(hdf, H5Sclose(space) | H5Gclose(group));
}

int64_t count_turns_of_all(const kd_ensemble *ensemble)
{
    int64_t turns = G_MAXINT64;
    for (int64_t m = 0; m < kd_members_get_count(kd_ensemble_get_members(ensemble)); m++)
        turns = MIN(turns, kd_ensemble_get_turns_done(ensemble, m));
    return turns;
}

void lay_out_summary(hdf_file *hdf, const kd_ensemble *ensemble)
{
    const hsize_t count = (hsize_t)kd_members_get_count(kd_ensemble_get_members(ensemble));
    const hid_t summary = hdf_add_group(hdf, hdf->root, "summary");
    const char *name = NULL, *unit = NULL;
    const double *values = NULL;
    for (size_t i = 0; (name = kd_ensemble_get_figure(ensemble, i, &unit, &values)); i++) {
        const hid_t dataset =
            add_member_dataset(hdf, summary, name, unit, H5T_NATIVE_DOUBLE, 1, &count);
        hdf_set_integer(hdf, dataset, "column", (int64_t)i);
        hdf_check(hdf, H5Dclose(dataset));
    }
    hdf_check(hdf, H5Gclose(summary));
}

static void write_figures(hdf_file *hdf, const kd_ensemble *ensemble)
{
    const char *name = NULL;
    const double *values = NULL;
    for (size_t i = 0; (name = kd_ensemble_get_figure(ensemble, i, NULL, &values)); i++) {
        g_autofree char *path = g_strconcat("summary/", name, NULL);
        if (H5Lexists(hdf->root, path, H5P_DEFAULT) <= 0)
            continue;
        const hid_t dataset = hdf_check(hdf, H5Dopen2(hdf->root, path, H5P_DEFAULT));
        hdf_check(hdf, H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
        hdf_check(hdf, H5Dclose(dataset));
    }
}

/* One element's losses in one member. */
typedef struct {
    int64_t member;
    size_t first, count;
} loss_run;

/* Arrays of loss_run, by the element's name, and the bytes that they will take. */
static GHashTable *find_loss_runs(const kd_ensemble *ensemble, double *bytes)
{
    GHashTable *runs =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    int64_t turn = 0, count = 0;
    for (int64_t m = 0; m < kd_members_get_count(kd_ensemble_get_members(ensemble)); m++) {
        const char *name = NULL;
        for (size_t first = 0, end = 0;
             (name = kd_ensemble_get_loss(ensemble, m, first, &turn, &count)); first = end) {
            while (g_strcmp0(kd_ensemble_get_loss(ensemble, m, end, &turn, &count), name) == 0)
                end++;
            if (!g_hash_table_contains(runs, name)) {
                g_hash_table_insert(runs, (char *)name,
                                    g_array_new(FALSE, FALSE, sizeof(loss_run)));
                *bytes += GROUP_BYTES;
            }
            g_array_append_vals(g_hash_table_lookup(runs, name), &(loss_run){m, first, end - first},
                                1);
            *bytes += 2 * ceil((double)(end - first) / LOSS_CHUNK) * (8 * LOSS_CHUNK + CHUNK_INDEX);
        }
    }
    return runs;
}

/* In chunks, so that members that lose nothing take no room. */
static void write_loss_series(hdf_file *hdf, hid_t group, const kd_ensemble *ensemble,
                              const GArray *runs, bool counts)
{
    hsize_t extent[] = {(hsize_t)kd_members_get_count(kd_ensemble_get_members(ensemble)), 1};
    for (guint i = 0; i < runs->len; i++)
        extent[1] = MAX(extent[1], g_array_index(runs, loss_run, i).count);
    g_autofree int64_t *values = g_try_new(int64_t, extent[1]);
    const hid_t layout = hdf_check(hdf, H5Pcreate(H5P_DATASET_CREATE));
    hdf_check(hdf, H5Pset_chunk(layout, 2, (hsize_t[]){1, MIN(extent[1], LOSS_CHUNK)}));
    hdf_check(hdf, H5Pset_fill_value(layout, H5T_NATIVE_INT64, &(int64_t){counts ? 0 : -1}));
    const hid_t dataset =
        add_dataset(hdf, group, counts ? "count" : "turn", H5T_NATIVE_INT64, 2, extent, layout);
    hdf_set_text(hdf, dataset, "unit", "");
    hdf->sound &= values != NULL;
    for (guint i = 0; hdf->sound && i < runs->len; i++) {
        const loss_run *run = &g_array_index(runs, loss_run, i);
        for (size_t k = 0; k < run->count; k++) {
            int64_t turn = 0, count = 0;
            (void)kd_ensemble_get_loss(ensemble, run->member, run->first + k, &turn, &count);
            values[k] = counts ? count : turn;
        }
        hdf_check(hdf, hdf_pass_block(dataset, H5T_NATIVE_INT64, true,
                                      (hsize_t[]){(hsize_t)run->member, 0},
                                      (hsize_t[]){1, run->count}, values));
    }
    hdf_check(hdf, H5Dclose(dataset) | H5Pclose(layout));
}

static void write_losses(hdf_file *hdf, const kd_ensemble *ensemble, GHashTable *runs)
{
    const hid_t parent = hdf_add_group(hdf, hdf->root, "losses");
    GHashTableIter each;
    g_hash_table_iter_init(&each, runs);
    for (void *name, *list; g_hash_table_iter_next(&each, &name, &list);) {
        const hid_t group = hdf_add_group(hdf, parent, name);
        write_loss_series(hdf, group, ensemble, list, false);
        write_loss_series(hdf, group, ensemble, list, true);
        hdf_check(hdf, H5Gclose(group));
    }
    hdf_check(hdf, H5Gclose(parent));
}

static int reserve_at_end(const char *path, double bytes)
{
    struct stat facts;
    const int descriptor = open(path, O_RDWR | O_CLOEXEC);
    const int number = descriptor < 0 || fstat(descriptor, &facts) != 0
                           ? errno
                           : reserve_room(descriptor, facts.st_size, bytes);
    if (descriptor >= 0)
        (void)close(descriptor);
    return number;
}

int scan_file_conclude(const char *path, const kd_ensemble *ensemble, run_ending ending,
                       const char *reason)
{
    if (kd_ensemble_get_overriding_key(ensemble))
        return SCAN_BROKEN; /* so that it is not kept; the flush has said why */
    double bytes = GROUP_BYTES;
    g_autoptr(GHashTable) runs = find_loss_runs(ensemble, &bytes);
    const int shortage = reserve_at_end(path, bytes);
    hdf_file hdf = hdf_open(path, false);
    note_ending(&hdf, count_turns_of_all(ensemble), ending, reason);
    write_figures(&hdf, ensemble);
    if (!shortage)
        write_losses(&hdf, ensemble, runs);
    return hdf_close(&hdf) ? shortage : SCAN_BROKEN;
}
