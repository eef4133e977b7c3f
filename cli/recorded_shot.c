#include "recorded_shot.h"

#include "formats/hdf5/hdf.h"

#include <math.h>

static const double most_values = 1e8;

bool is_hdf5_file(const char *file)
{
    return g_file_test(file, G_FILE_TEST_IS_REGULAR) &&
           H5Eset_auto2(H5E_DEFAULT, NULL, NULL) >= 0 && H5Fis_hdf5(file) > 0;
}

/* A dataset of 8-byte numbers with a row for each record, or NULL. */
static void *read_rows(hid_t group, const char *name, hid_t type, hsize_t shape[2])
{
    g_auto(hdf_handle) dataset = H5Dopen2(group, name, H5P_DEFAULT);
    g_auto(hdf_handle) space = H5Dget_space(dataset);
    const int rank = H5Sget_simple_extent_ndims(space);
    shape[1] = 1;
    if (rank < 1 || rank > 2 || H5Sget_simple_extent_dims(space, shape, NULL) < 0 ||
        (double)shape[0] * (double)shape[1] > most_values)
        return NULL;
    g_autofree uint64_t *values = g_try_new0(uint64_t, shape[0] * shape[1] + 1);
    return values && H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0
               ? g_steal_pointer(&values)
               : NULL;
}

static herr_t note_profile(hid_t monitors, const char *name, const H5L_info_t *link, void *names)
{
    g_autofree char *counts = g_strconcat(name, "/counts", NULL);
    (void)link;
    if (H5Lexists(monitors, counts, H5P_DEFAULT) > 0)
        g_ptr_array_add(names, g_strdup(name));
    return 0;
}

static int choose_monitor(recorded_shot *recorded, hid_t monitors, const char *file,
                          const char *asked)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (H5Literate(monitors, H5_INDEX_NAME, H5_ITER_INC, NULL, note_profile, names) < 0 ||
        names->len == 0)
        return complain(EXIT_BAD_INPUT,
                        "%s: it holds no profiles; give a profile \"record_every\", and run again",
                        file);
    if (asked ? g_ptr_array_find_with_equal_func(names, asked, g_str_equal, NULL)
              : names->len == 1) {
        recorded->monitor = g_strdup(asked ? asked : names->pdata[0]);
        return EXIT_DONE;
    }
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    return complain(EXIT_BAD_INPUT, "%s: name one of its profiles with --element: %s", file, list);
}

static int read_frames(recorded_shot *recorded, hid_t group, const char *file)
{
    hsize_t shape[2] = {0}, of_turns[2] = {0}, of_starts[2] = {0}, of_widths[2] = {0};
    g_autofree double *counts = read_rows(group, "counts", H5T_NATIVE_DOUBLE, shape);
    g_autofree int64_t *turns = read_rows(group, "turn", H5T_NATIVE_INT64, of_turns);
    g_autofree double *starts = read_rows(group, "window_start", H5T_NATIVE_DOUBLE, of_starts);
    g_autofree double *widths = read_rows(group, "bin_width", H5T_NATIVE_DOUBLE, of_widths);
    if (!counts || !turns || !starts || !widths || of_turns[0] != shape[0] ||
        of_starts[0] != shape[0] || of_widths[0] != shape[0])
        return complain(EXIT_BAD_INPUT,
                        "%s: the records of \"%s\" are damaged, or over %g values; run again", file,
                        recorded->monitor, most_values);
    const double length = (double)shape[1] * widths[0];
    bool still = of_starts[1] == 1;
    for (hsize_t row = 0; still && row < shape[0]; row++)
        still = fabs(starts[row] - starts[0]) + (double)shape[1] * fabs(widths[row] - widths[0]) <
                0.01 * widths[0];
    if (!still)
        return complain(EXIT_BAD_INPUT,
                        "%s: the window of \"%s\" moves or repeats; record a profile without "
                        "\"follows_rf\" and \"harmonic\"",
                        file, recorded->monitor);
    g_autoptr(kd_error) error = NULL;
    recorded->shot = kd_shot_new(file, (int64_t)shape[0], (int64_t)shape[1], counts, turns,
                                 starts[0], starts[0] + length, &error);
    return recorded->shot ? EXIT_DONE : report(error);
}

int recorded_shot_read(recorded_shot *recorded, const char *file, const char *monitor)
{
    g_auto(hdf_handle) root = hdf_open_to_read(file);
    g_auto(hdf_handle) monitors = H5Gopen2(root, "monitors", H5P_DEFAULT);
    if (monitors < 0 || !(recorded->lattice = hdf_read_text(root, "lattice")))
        return complain(EXIT_BAD_INPUT,
                        "%s: not a run file; name the file of `kickdrift run -o RUN.h5`", file);
    const int status = choose_monitor(recorded, monitors, file, monitor);
    if (status)
        return status;
    g_auto(hdf_handle) group = H5Gopen2(monitors, recorded->monitor, H5P_DEFAULT);
    return read_frames(recorded, group, file);
}

void recorded_shot_clear(recorded_shot *recorded)
{
    kd_shot_free(recorded->shot);
    g_free(recorded->monitor);
    g_free(recorded->lattice);
}
