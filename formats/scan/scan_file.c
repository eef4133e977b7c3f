#include "scan_layout.h"

#include "formats/run/notes.h"

#include <errno.h>
#include <fcntl.h>
#include <kickdrift/plugin.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Bytes: of the records that wait to be sorted into their places, of what describes a dataset or a
 * member, and of the room that is kept for the conclusion. */
enum { MOST_WAITING = 1 << 20, DATASET_BYTES = 4096, MEMBER_BYTES = 256, ENDING_BYTES = 64 << 10 };

/* Of 8-byte numbers: members, rows, width. */
typedef struct {
    char *path;
    int64_t offset; /* in the file */
    size_t width;
    hid_t type;
} series;

typedef struct {
    GArray *series; /* turn, time, then the fields */
    int64_t rows;
    size_t length; /* of a record, with its turn and time */
} monitor_table;

typedef struct {
    size_t monitor;
    int64_t place; /* among all members' rows */
    size_t start;  /* in `words` */
} waiting_record;

struct scan_file {
    const kd_ensemble *ensemble;
    int64_t members, size;
    int descriptor, fault;
    GArray *tables, *waiting;
    uint64_t *words, *column; /* each has `room` */
    size_t used, room;
};

static monitor_table *table_at(const scan_file *file, size_t monitor)
{
    return &g_array_index(file->tables, monitor_table, monitor);
}

/* The records of so many turns; if they are all of the member's, the last turn has one too. */
static int64_t count_rows(const kd_ensemble *ensemble, int64_t member, size_t monitor,
                          int64_t turns)
{
    const int64_t every = kd_ensemble_get_record_interval(ensemble, member, monitor);
    if (every == 0 || turns <= 0)
        return 0;
    return (turns + every - 1) / every +
           (turns == kd_ensemble_get_turns(ensemble, member) && (turns - 1) % every != 0);
}

/* Returns the bytes that they will take. */
static double measure_tables(scan_file *file)
{
    const kd_ensemble *ensemble = file->ensemble;
    double bytes = 0;
    for (size_t m = 0; kd_ensemble_get_monitor(ensemble, m, NULL); m++) {
        monitor_table table = {.series = g_array_new(FALSE, FALSE, sizeof(series)),
                               .length = 2 + kd_ensemble_get_record_length(ensemble, m)};
        for (int64_t member = 0; member < file->members; member++)
            table.rows = MAX(table.rows, count_rows(ensemble, member, m,
                                                    kd_ensemble_get_turns(ensemble, member)));
        g_array_append_val(file->tables, table);
        file->room = MAX(file->room, table.length);
        bytes += 8 * (double)table.length * (double)table.rows * (double)file->members +
                 DATASET_BYTES * (double)MIN(table.length, 256);
    }
    return bytes;
}

static void add_series(scan_file *file, hdf_file *hdf, size_t monitor, const char *name,
                       const char *unit, hid_t type, int64_t length)
{
    const monitor_table *table = table_at(file, monitor);
    const hsize_t extent[] = {(hsize_t)file->members, (hsize_t)table->rows, (hsize_t)length};
    series column = {.path = g_strconcat("monitors/",
                                         kd_ensemble_get_monitor(file->ensemble, monitor, NULL),
                                         "/", name, NULL),
                     .width = (size_t)MAX(length, 1),
                     .type = type};
    const hid_t dataset =
        add_member_dataset(hdf, hdf->root, column.path, unit, type, length ? 3 : 2, extent);
    const haddr_t offset = H5Dget_offset(dataset);
    hdf->sound &= offset != HADDR_UNDEF || table->rows == 0;
    column.offset = (int64_t)offset;
    g_array_append_val(table->series, column);
    hdf_check(hdf, H5Dclose(dataset));
}

static void add_monitors(scan_file *file, hdf_file *hdf)
{
    const hid_t monitors = hdf_add_group(hdf, hdf->root, "monitors");
    const char *name = NULL, *type = NULL, *unit = NULL;
    int64_t length = 0;
    for (size_t m = 0; (name = kd_ensemble_get_monitor(file->ensemble, m, &type)); m++) {
        const hid_t group = hdf_add_group(hdf, monitors, name);
        hdf_set_text(hdf, group, "type", type);
        hdf_check(hdf, H5Gclose(group));
        add_series(file, hdf, m, "turn", "", H5T_NATIVE_INT64, 0);
        add_series(file, hdf, m, "time", "s", H5T_NATIVE_DOUBLE, 0);
        for (size_t f = 0; (name = kd_ensemble_get_field(file->ensemble, m, f, &unit, &length));
             f++)
            add_series(file, hdf, m, name, unit, H5T_NATIVE_DOUBLE, length);
    }
    hdf_check(hdf, H5Gclose(monitors));
}

static bool lay_out(scan_file *file, const char *path, const kd_lattice *lattice,
                    kd_precision precision)
{
    const kd_ensemble *ensemble = file->ensemble;
    run_origin origin = {kd_ensemble_get_device(ensemble),
                         kd_ensemble_get_device_description(ensemble), precision, 0, lattice};
    for (int64_t member = 0; member < file->members; member++)
        origin.particles = MAX(origin.particles, kd_ensemble_get_particle_count(ensemble, member));
    hdf_file hdf = hdf_open(path, true);
    note_origin(&hdf, "kickdrift run", &origin);
    for (size_t i = 0; kd_ensemble_get_plugin(ensemble, i); i++)
        note_plugin(&hdf, kd_ensemble_get_plugin(ensemble, i));
    describe_members(&hdf, kd_ensemble_get_members(ensemble));
    lay_out_summary(&hdf, ensemble);
    add_monitors(file, &hdf);
    return hdf_close(&hdf);
}

/* HDF5 does not recover from a full disk, so the room is looked for first. */
static int open_with_room(scan_file *file, const char *path, const kd_lattice *lattice,
                          kd_precision precision)
{
    const kd_members *members = kd_ensemble_get_members(file->ensemble);
    char *text = kd_lattice_to_json(lattice);
    double bytes = measure_tables(file) + 4.0 * ENDING_BYTES + (text ? (double)strlen(text) : 0) +
                   MEMBER_BYTES * (double)file->members;
    kd_free(text);
    for (size_t key = 0; kd_members_get_key(members, key, NULL); key++)
        bytes += DATASET_BYTES + 8 * (double)file->members;
    if ((file->descriptor = open(path, O_RDWR | O_CLOEXEC)) < 0)
        return errno;
    const int shortage = reserve_room(file->descriptor, 0, bytes);
    struct stat facts;
    if (shortage)
        return shortage;
    if (!lay_out(file, path, lattice, precision) || fstat(file->descriptor, &facts) != 0)
        return SCAN_BROKEN;
    file->size = facts.st_size;
    return reserve_room(file->descriptor, file->size, ENDING_BYTES);
}

scan_file *scan_file_new(const char *path, const kd_ensemble *ensemble, const kd_lattice *lattice,
                         kd_precision precision)
{
    scan_file *file = g_new0(scan_file, 1);
    file->ensemble = ensemble;
    file->members = kd_members_get_count(kd_ensemble_get_members(ensemble));
    file->tables = g_array_new(FALSE, FALSE, sizeof(monitor_table));
    file->waiting = g_array_new(FALSE, FALSE, sizeof(waiting_record));
    file->room = MOST_WAITING / sizeof *file->words;
    file->descriptor = -1;
    file->fault = kd_ensemble_get_overriding_key(ensemble)
                      ? SCAN_MISLABELLED
                      : open_with_room(file, path, lattice, precision);
    file->words = g_try_new(uint64_t, file->room);
    file->column = g_try_new(uint64_t, file->room);
    if (!file->fault && !(file->words && file->column))
        file->fault = ENOMEM;
    return file;
}

int scan_file_get_fault(const scan_file *file)
{
    return file->fault;
}

int64_t scan_file_get_size(const scan_file *file)
{
    return file->size;
}

/* Writes so many rows from `column`, from that place among all members' rows on. */
static void write_rows(scan_file *file, const series *to, int64_t place, size_t rows)
{
    const size_t row_bytes = to->width * sizeof *file->column;
    const char *bytes = (const char *)file->column;
    for (size_t done = 0; done < rows * row_bytes;) {
        const ssize_t wrote = pwrite(file->descriptor, bytes + done, rows * row_bytes - done,
                                     to->offset + place * (int64_t)row_bytes + (int64_t)done);
        if (wrote < 0 && errno != EINTR) {
            file->fault = file->fault ? file->fault : errno;
            return;
        }
        done += (size_t)MAX(wrote, 0);
    }
}

static int compare_places(const void *first, const void *second)
{
    const waiting_record *a = first, *b = second;
    if (a->monitor != b->monitor)
        return a->monitor < b->monitor ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

static void write_neighbours(scan_file *file, const waiting_record *records, size_t count)
{
    const GArray *all = table_at(file, records->monitor)->series;
    size_t before = 0;
    for (guint s = 0; s < all->len; s++) {
        const series *to = &g_array_index(all, series, s);
        for (size_t i = 0; i < count; i++)
            memcpy(file->column + i * to->width, file->words + records[i].start + before,
                   to->width * sizeof *file->words);
        write_rows(file, to, records->place, count);
        before += to->width;
    }
}

static bool write_waiting(scan_file *file)
{
    g_array_sort(file->waiting, compare_places);
    const waiting_record *all = (const waiting_record *)file->waiting->data;
    for (size_t first = 0, end = 0; first < file->waiting->len; first = end) {
        while (++end < file->waiting->len && all[end].monitor == all[first].monitor &&
               all[end].place == all[end - 1].place + 1)
            continue;
        write_neighbours(file, all + first, end - first);
    }
    g_array_set_size(file->waiting, 0);
    file->used = 0;
    return !file->fault;
}

bool scan_file_flush(scan_file *file)
{
    if (kd_ensemble_get_overriding_key(file->ensemble))
        file->fault = SCAN_MISLABELLED;
    return write_waiting(file);
}

bool scan_file_add_record(scan_file *file, int64_t member, size_t monitor, int64_t row,
                          int64_t turn, double time, const double *values)
{
    const monitor_table *table = monitor < file->tables->len ? table_at(file, monitor) : NULL;
    if (!file->fault &&
        (!table || member < 0 || member >= file->members || row < 0 || row >= table->rows ||
         turn >= kd_ensemble_get_turns(file->ensemble, member) ||
         table->length != 2 + kd_ensemble_get_record_length(file->ensemble, monitor)))
        file->fault = SCAN_OVERRUN;
    if (file->fault || (file->used + table->length > file->room && !write_waiting(file)))
        return false;
    uint64_t *words = file->words + file->used;
    memcpy(&words[0], &turn, sizeof turn);
    memcpy(&words[1], &time, sizeof time);
    memcpy(&words[2], values, (table->length - 2) * sizeof *values);
    g_array_append_vals(file->waiting,
                        &(waiting_record){monitor, member * table->rows + row, file->used}, 1);
    file->used += table->length;
    return true;
}

static bool continue_series(scan_file *file, size_t monitor, const series *to, hid_t earlier)
{
    hsize_t extent[] = {0, 0, 1};
    const hid_t dataset = H5Dopen2(earlier, to->path, H5P_DEFAULT), space = H5Dget_space(dataset);
    const int rank = H5Sget_simple_extent_ndims(space);
    bool done = (rank == 2 || rank == 3) && H5Sget_simple_extent_dims(space, extent, NULL) >= 0 &&
                extent[0] == (hsize_t)file->members && extent[2] == to->width;
    const int64_t room = table_at(file, monitor)->rows, piece = (int64_t)(file->room / to->width);
    for (int64_t member = 0; done && member < file->members; member++) {
        const int64_t due = count_rows(file->ensemble, member, monitor,
                                       kd_ensemble_get_turns_done(file->ensemble, member)),
                      rows = MIN(due, MIN(room, (int64_t)extent[1]));
        for (int64_t row = 0; done && row < rows; row += piece) {
            const hsize_t count[] = {1, (hsize_t)MIN(piece, rows - row), to->width};
            done = hdf_pass_block(dataset, to->type, false,
                                  (hsize_t[]){(hsize_t)member, (hsize_t)row, 0}, count,
                                  file->column) >= 0;
            write_rows(file, to, member * room + row, done ? count[1] : 0);
        }
    }
    return (H5Sclose(space) | H5Dclose(dataset)) >= 0 && done;
}

bool scan_file_continue(scan_file *file, const char *path, const char *earlier)
{
    const hid_t source = hdf_open_to_read(earlier);
    bool done = source >= 0;
    for (guint m = 0; m < file->tables->len; m++)
        for (guint s = 0; done && s < table_at(file, m)->series->len; s++)
            done = continue_series(file, m, &g_array_index(table_at(file, m)->series, series, s),
                                   source);
    hdf_file hdf = hdf_open(path, false);
    done = done && copy_notes(source, hdf.root);
    struct stat facts;
    if (hdf_close(&hdf) && fstat(file->descriptor, &facts) == 0)
        file->size = facts.st_size;
    else
        file->fault = SCAN_BROKEN;
    return H5Fclose(source) >= 0 && done;
}

void scan_file_free(scan_file *file)
{
    for (guint m = 0; m < file->tables->len; m++) {
        GArray *all = table_at(file, m)->series;
        for (guint s = 0; s < all->len; s++)
            g_free(g_array_index(all, series, s).path);
        g_array_unref(all);
    }
    if (file->descriptor >= 0)
        (void)close(file->descriptor);
    g_array_unref(file->tables);
    g_array_unref(file->waiting);
    g_free(file->words);
    g_free(file->column);
    g_free(file);
}
