#include "run_file.h"

#include "notes.h"
#include "origin.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_VALUES = 1024, WIDE_CHUNK_VALUES = 16384 };
/* Bounds on the bytes that HDF5 takes for its index of chunks and for a group; and the room that is
 * kept for the conclusion. */
enum { CHUNK_INDEX = 192, SERIES_INDEX = 4096, GROUP_BYTES = 2048, ENDING_BYTES = 12 << 10 };
enum { LOSS_BYTES = GROUP_BYTES + 2 * (SERIES_INDEX + CHUNK_INDEX + 8 * CHUNK_VALUES) };

/* Rows of 8-byte numbers, to which more are added a chunk at a time. */
typedef struct {
    hid_t dataset, type;
    hsize_t width, chunk_rows, written, waiting;
    int64_t chunk_bytes; /* on disk, for so many rows */
    uint64_t rows[];
} series;

struct run_file {
    hdf_file hdf;
    GPtrArray *groups; /* of arrays of series; first the monitors': turn, time, then the fields */
    bool guarded;
    int descriptor, shortage;
    int64_t needed, reserved; /* bytes */
    int64_t first_missing;    /* the turn of the earliest record that found no room */
};

/* Returns an errno, or 0 also where the file system cannot tell. */
static int reserve(run_file *file, int64_t more)
{
    const int64_t size = file->needed + more;
    int number = EINTR;
    while (number == EINTR)
        number = size > file->reserved
                     ? posix_fallocate(file->descriptor, file->reserved, size - file->reserved)
                     : 0;
    if (number == ENOSPC || number == EDQUOT || number == EFBIG)
        return number;
    file->needed = size;
    file->reserved = MAX(file->reserved, size);
    return 0;
}

int64_t run_file_get_size(const run_file *file)
{
    hsize_t size = 0;
    return H5Fget_filesize(file->hdf.root, &size) < 0 ? 0 : (int64_t)size;
}

int run_file_get_shortage(const run_file *file)
{
    return file->shortage;
}

static void add_series(run_file *file, GPtrArray *list, hid_t group, const char *name,
                       const char *unit, hid_t type, int64_t length)
{
    const hsize_t width = (hsize_t)MAX(length, 1);
    const hsize_t chunk[] = {length ? MAX(WIDE_CHUNK_VALUES / width, 1) : CHUNK_VALUES,
                             MIN(width, 1 << 20)};
    const hsize_t empty[] = {0, width}, most[] = {H5S_UNLIMITED, width};
    const int rank = length ? 2 : 1;
    series *column = g_try_malloc(sizeof *column + chunk[0] * width * sizeof *column->rows);
    file->hdf.sound &= column != NULL;
    if (!column)
        return;
    const hid_t space = hdf_check(&file->hdf, H5Screate_simple(rank, empty, most));
    const hid_t layout = hdf_check(&file->hdf, H5Pcreate(H5P_DATASET_CREATE));
    *column = (series){.type = type, .width = width, .chunk_rows = chunk[0]};
    const hsize_t across = (width + chunk[1] - 1) / chunk[1];
    column->chunk_bytes =
        (int64_t)(across * (chunk[0] * chunk[1] * sizeof *column->rows + CHUNK_INDEX));
    file->needed += SERIES_INDEX + column->chunk_bytes;
    g_ptr_array_add(list, column);
    hdf_check(&file->hdf, H5Pset_chunk(layout, rank, chunk));
    if (file->guarded)
        hdf_check(&file->hdf, H5Pset_fletcher32(layout));
    column->dataset = hdf_check(
        &file->hdf, H5Dcreate2(group, name, type, space, H5P_DEFAULT, layout, H5P_DEFAULT));
    hdf_set_text(&file->hdf, column->dataset, "unit", unit);
    hdf_check(&file->hdf, H5Pclose(layout));
    hdf_check(&file->hdf, H5Sclose(space));
}

static hid_t add_element_group(run_file *file, hid_t parent, const kd_tracker *tracker,
                               int64_t index)
{
    const hid_t group = hdf_add_group(&file->hdf, parent, kd_tracker_get_element(tracker, index));
    hdf_set_text(&file->hdf, group, "type", kd_tracker_get_element_type(tracker, index));
    return group;
}

static void add_monitors(run_file *file, const kd_tracker *tracker)
{
    const hid_t monitors = hdf_add_group(&file->hdf, file->hdf.root, "monitors");
    const char *name = NULL;
    for (size_t m = 0; (name = kd_tracker_get_monitor(tracker, m)); m++) {
        const hid_t group = add_element_group(file, monitors, tracker,
                                              kd_tracker_find_element(tracker, name, NULL));
        GPtrArray *list = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(file->groups, list);
        add_series(file, list, group, "turn", "", H5T_NATIVE_INT64, 0);
        add_series(file, list, group, "time", "s", H5T_NATIVE_DOUBLE, 0);
        for (size_t f = 0; (name = kd_tracker_get_field(tracker, m, f)); f++)
            add_series(file, list, group, name, kd_tracker_get_field_unit(tracker, m, f),
                       H5T_NATIVE_DOUBLE, kd_tracker_get_field_length(tracker, m, f));
        hdf_check(&file->hdf, H5Gclose(group));
    }
    hdf_check(&file->hdf, H5Gclose(monitors));
}

static run_file *open_file(const char *path, bool anew)
{
    run_file *file = g_new0(run_file, 1);
    file->groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    file->hdf = hdf_open(path, anew);
    file->descriptor = open(path, O_RDWR | O_CLOEXEC);
    file->first_missing = G_MAXINT64;
    file->needed = file->reserved = run_file_get_size(file);
    return file;
}

run_file *run_file_open_copy(const char *path)
{
    return open_file(path, false);
}

run_file *run_file_new(const char *path, const kd_tracker *tracker, const kd_lattice *lattice,
                       kd_precision precision, bool guarded)
{
    run_file *file = open_file(path, true);
    file->guarded = guarded;
    note_origin(&file->hdf, "kickdrift run",
                &(run_origin){kd_tracker_get_device(tracker),
                              kd_tracker_get_device_description(tracker), precision,
                              kd_tracker_get_particle_count(tracker), lattice});
    for (size_t i = 0; kd_tracker_get_plugin(tracker, i); i++)
        note_plugin(&file->hdf, kd_tracker_get_plugin(tracker, i));
    add_monitors(file, tracker);
    file->needed += run_file_get_size(file) + ENDING_BYTES +
                    (kd_tracker_can_lose(tracker) ? 2 * LOSS_BYTES : 0);
    (void)run_file_flush(file);
    return file;
}

bool run_file_is_sound(const run_file *file)
{
    return file->hdf.sound;
}

static void flush_series(run_file *file, series *column)
{
    const hsize_t extent[] = {column->written + column->waiting, column->width};
    const hsize_t start[] = {column->written, 0}, count[] = {column->waiting, column->width};
    if (file->hdf.sound && column->waiting > 0) {
        hdf_check(&file->hdf, H5Dset_extent(column->dataset, extent));
        hdf_check(&file->hdf,
                  hdf_pass_block(column->dataset, column->type, true, start, count, column->rows));
    }
    column->written = extent[0];
    column->waiting = 0;
}

static void add_row(run_file *file, series *column, const void *row)
{
    memcpy(&column->rows[column->waiting++ * column->width], row,
           column->width * sizeof *column->rows);
    if (column->waiting == column->chunk_rows)
        flush_series(file, column);
}

bool run_file_add_record(run_file *file, size_t monitor, int64_t turn, double time,
                         const double *values)
{
    const GPtrArray *list = file->groups->pdata[monitor];
    int64_t more = 0;
    for (guint i = 0; i < list->len; i++) {
        const series *column = list->pdata[i];
        const hsize_t rows = column->written + column->waiting;
        more += rows > 0 && rows % column->chunk_rows == 0 ? column->chunk_bytes : 0;
    }
    if (file->shortage || (more > 0 && (file->shortage = reserve(file, more)))) {
        file->first_missing = MIN(file->first_missing, turn);
        return false;
    }
    add_row(file, list->pdata[0], &turn);
    add_row(file, list->pdata[1], &time);
    for (guint i = 2; i < list->len; i++) {
        add_row(file, list->pdata[i], values);
        values += ((const series *)list->pdata[i])->width;
    }
    return file->hdf.sound;
}

/* Reads up to `most` rows from `first` on. Returns how many there were, or -1. */
static hssize_t read_rows(hid_t dataset, hid_t type, hsize_t width, hsize_t first, hsize_t most,
                          void *rows)
{
    hsize_t extent[] = {0, 1};
    const hid_t place = H5Dget_space(dataset);
    const int rank = H5Sget_simple_extent_ndims(place);
    bool done = (rank == 1 || rank == 2) && H5Sget_simple_extent_dims(place, extent, NULL) >= 0 &&
                extent[1] == width;
    const hsize_t start[] = {first, 0},
                  count[] = {MIN(most, extent[0] - MIN(first, extent[0])), width};
    done = done && (count[0] == 0 || hdf_pass_block(dataset, type, false, start, count, rows) >= 0);
    return H5Sclose(place) >= 0 && done ? (hssize_t)count[0] : -1;
}

static hid_t open_its_like(const series *column, hid_t earlier)
{
    const size_t size = (size_t)MAX(H5Iget_name(column->dataset, NULL, 0), 0) + 1;
    g_autofree char *path = g_malloc0(size);
    return H5Iget_name(column->dataset, path, size) < 0 ? -1 : H5Dopen2(earlier, path, H5P_DEFAULT);
}

/* Of a monitor in the earlier file, but for a last one in a turn that `every` does not divide. */
static hsize_t count_records(const series *turns, hid_t earlier, int64_t every)
{
    const hid_t dataset = open_its_like(turns, earlier), space = H5Dget_space(dataset);
    const hsize_t count = (hsize_t)MAX(H5Sget_simple_extent_npoints(space), 0);
    int64_t last = 0;
    if (count > 0)
        (void)read_rows(dataset, H5T_NATIVE_INT64, 1, count - 1, 1, &last);
    (void)(H5Sclose(space) | H5Dclose(dataset));
    return count - (last % every != 0);
}

static bool continue_series(run_file *file, series *column, hid_t earlier, hsize_t count)
{
    const hid_t dataset = open_its_like(column, earlier);
    hssize_t rows = 0;
    while (!file->shortage &&
           (rows = read_rows(dataset, column->type, column->width, column->written,
                             MIN(column->chunk_rows, count - column->written), column->rows)) > 0) {
        file->shortage = column->written > 0 ? reserve(file, column->chunk_bytes) : 0;
        column->waiting = file->shortage ? 0 : (hsize_t)rows;
        flush_series(file, column);
    }
    return H5Dclose(dataset) >= 0 && (file->shortage || (rows == 0 && column->written == count));
}

typedef struct {
    const kd_tracker *tracker;
    loss_tally *tally;
} loss_reading;

static herr_t read_losses(hid_t parent, const char *name, const H5L_info_t *link, void *user)
{
    const loss_reading *reading = user;
    const int64_t element = kd_tracker_find_element(reading->tracker, name, NULL);
    const hid_t group = H5Gopen2(parent, name, H5P_DEFAULT),
                turn = H5Dopen2(group, "turn", H5P_DEFAULT),
                count = H5Dopen2(group, "count", H5P_DEFAULT);
    int64_t turns[CHUNK_VALUES], counts[CHUNK_VALUES];
    hssize_t rows = element < 0 ? -1 : 1;
    (void)link;
    for (hsize_t first = 0; rows > 0; first += CHUNK_VALUES) {
        rows = read_rows(turn, H5T_NATIVE_INT64, 1, first, CHUNK_VALUES, turns);
        if (read_rows(count, H5T_NATIVE_INT64, 1, first, CHUNK_VALUES, counts) != rows)
            rows = -1;
        for (hssize_t i = 0; i < rows; i++)
            loss_tally_put(reading->tally, (loss){element, turns[i], counts[i]});
    }
    return (H5Dclose(turn) | H5Dclose(count) | H5Gclose(group)) < 0 ? -1 : (herr_t)rows;
}

bool run_file_continue(run_file *file, const char *earlier, const kd_tracker *tracker,
                       loss_tally *losses)
{
    const hid_t source = hdf_open_to_read(earlier);
    const bool goes_on = kd_tracker_get_position(tracker).turn < kd_tracker_get_turns(tracker);
    const htri_t has_losses = H5Lexists(source, "losses", H5P_DEFAULT);
    bool done = has_losses == 0 ||
                H5Literate_by_name(source, "losses", H5_INDEX_NAME, H5_ITER_NATIVE, NULL,
                                   read_losses, &(loss_reading){tracker, losses}, H5P_DEFAULT) >= 0;
    for (guint m = 0; m < file->groups->len; m++) {
        const GPtrArray *list = file->groups->pdata[m];
        const hsize_t count = count_records(
            list->pdata[0], source, goes_on ? kd_tracker_get_record_interval(tracker, m) : 1);
        for (guint i = 0; done && i < list->len; i++)
            done = continue_series(file, list->pdata[i], source, count);
    }
    done = done && (file->shortage || copy_notes(source, file->hdf.root));
    return H5Fclose(source) >= 0 && done;
}

static void add_losses(run_file *file, const kd_tracker *tracker, const GArray *losses)
{
    const hid_t parent = hdf_add_group(&file->hdf, file->hdf.root, "losses");
    GPtrArray *list = NULL;
    for (guint i = 0; i < losses->len; i++) {
        const loss *here = &g_array_index(losses, loss, i);
        if (i == 0 || here->element != here[-1].element) {
            const hid_t group = add_element_group(file, parent, tracker, here->element);
            g_ptr_array_add(file->groups, list = g_ptr_array_new_with_free_func(g_free));
            add_series(file, list, group, "turn", "", H5T_NATIVE_INT64, 0);
            add_series(file, list, group, "count", "", H5T_NATIVE_INT64, 0);
            hdf_check(&file->hdf, H5Gclose(group));
        }
        if (!file->hdf.sound)
            break;
        add_row(file, list->pdata[0], &here->turn);
        add_row(file, list->pdata[1], &here->count);
    }
    hdf_check(&file->hdf, H5Gclose(parent));
}

static bool has_room_for(run_file *file, const GArray *losses)
{
    int64_t bytes = 17 * (int64_t)losses->len;
    for (guint i = 0; i < losses->len; i++)
        if (i == 0 ||
            g_array_index(losses, loss, i).element != g_array_index(losses, loss, i - 1).element)
            bytes += LOSS_BYTES;
    /* A file that is not a copy has kept room for the losses of two elements. */
    const int number = reserve(file, MAX(0, bytes - (file->groups->len ? 2 * LOSS_BYTES : 0)));
    file->shortage = file->shortage ? file->shortage : number;
    return number == 0;
}

void run_file_conclude(run_file *file, const kd_tracker *tracker, loss_tally *losses,
                       run_ending ending, const char *reason)
{
    const int64_t turns = MIN(kd_tracker_get_position(tracker).turn, file->first_missing);
    g_autoptr(GArray) list =
        losses && kd_tracker_can_lose(tracker) ? loss_tally_list(losses, turns) : NULL;
    note_ending(&file->hdf, turns, ending, reason);
    if (list && has_room_for(file, list))
        add_losses(file, tracker, list);
}

static void flush_all(run_file *file, bool closes)
{
    for (guint m = 0; m < file->groups->len; m++) {
        const GPtrArray *list = file->groups->pdata[m];
        for (guint i = 0; i < list->len; i++) {
            flush_series(file, list->pdata[i]);
            if (closes)
                hdf_check(&file->hdf, H5Dclose(((series *)list->pdata[i])->dataset));
        }
    }
}

bool run_file_flush(run_file *file)
{
    flush_all(file, false);
    hdf_check(&file->hdf, H5Fflush(file->hdf.root, H5F_SCOPE_LOCAL));
    /* HDF5 may have cut off the room that was set aside. */
    file->reserved = run_file_get_size(file);
    file->shortage = file->shortage ? file->shortage : reserve(file, 0);
    return file->hdf.sound;
}

bool run_file_close(run_file *file)
{
    struct stat facts;
    flush_all(file, true);
    hdf_check(&file->hdf, H5Fflush(file->hdf.root, H5F_SCOPE_LOCAL));
    const int64_t size = run_file_get_size(file);
    bool sound = hdf_close(&file->hdf) && size > 0 && fstat(file->descriptor, &facts) == 0 &&
                 (facts.st_size <= size || ftruncate(file->descriptor, size) == 0);
    sound &= file->descriptor >= 0 && close(file->descriptor) == 0;
    g_ptr_array_unref(file->groups);
    g_free(file);
    return sound;
}
