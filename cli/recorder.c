#include "recorder.h"

#include "ranks.h"

#include <hdf5.h>

/* Without -o the records are kept all the same, for a later part of the run that has one. */
static const char *records_name(const recorder *self)
{
    return self->run_name ? self->run_name : self->checkpoint_name;
}

static int cannot_record(const recorder *self)
{
    return complain(EXIT_FAILED, "%s: cannot write it; check the room on its disk",
                    records_name(self));
}

int recorder_open(recorder *self)
{
    if (self->run_name &&
        g_regex_match_simple("[.](csv|tsv|txt|dat|json)$", self->run_name, G_REGEX_CASELESS, 0))
        return complain(EXIT_BAD_INPUT,
                        "-o %s: a run file is HDF5, so name it .h5; --save-beam writes CSV",
                        self->run_name);
    const int status =
        records_name(self) ? output_open(&self->records, records_name(self), false) : EXIT_DONE;
    return status || !self->checkpoint_name
               ? status
               : output_open(&self->checkpoint, self->checkpoint_name, false);
}

static bool on_record(void *user, size_t monitor, int64_t turn, double time, const double *values)
{
    return run_file_add_record(user, monitor, turn, time, values);
}

static int take_over_records(recorder *self, const kd_tracker *tracker, const char *checkpoint)
{
    if (H5Fis_hdf5(checkpoint) == 0)
        return complain(EXIT_DONE,
                        "warning: %s holds no records, so they start at turn %" G_GINT64_FORMAT,
                        checkpoint, kd_tracker_get_position(tracker).turn);
    return run_file_continue(self->file, checkpoint, tracker, self->offset)
               ? EXIT_DONE
               : complain(EXIT_BAD_INPUT,
                          "%s: cannot read its records; use the plugins that wrote it, or on a "
                          "file system without locks set HDF5_USE_FILE_LOCKING=FALSE",
                          checkpoint);
}

int64_t bytes_of_beam(const kd_tracker *tracker)
{
    int64_t bytes = 0;
    for (size_t c = 0; kd_tracker_get_column(tracker, c); c++)
        bytes += kd_tracker_get_particle_count(tracker) * (int64_t)sizeof(double);
    return bytes;
}

int recorder_start(recorder *self, const job *work, const char *resumed)
{
    kd_tracker *tracker = work->tracker;
    if (!records_name(self))
        return EXIT_DONE;
    if (self->run_name && !kd_tracker_get_monitor(tracker, 0))
        complain(EXIT_DONE,
                 "warning: %s will hold no records, since the lattice has no monitor; add "
                 "{\"type\": \"moments\"}",
                 self->run_name);
    self->file = run_file_new(self->records.draft, work);
    self->offset = loss_tally_new();
    kd_tracker_on_record(tracker, on_record, self->file);
    const int64_t states =
        kd_tracker_can_lose(tracker) ? kd_tracker_get_particle_count(tracker) : 0;
    int status = recorder_check(self);
    if (status ||
        (status = output_check_room(&self->checkpoint,
                                    bytes_of_beam(tracker) + states * (int64_t)sizeof(int64_t))) ||
        (resumed && (status = take_over_records(self, tracker, resumed))) ||
        (status = recorder_check(self)))
        return status;
    return loss_tally_add(self->offset, tracker, -1);
}

int recorder_check(const recorder *self)
{
    return !self->file || run_file_is_sound(self->file) ? EXIT_DONE : cannot_record(self);
}

/* Takes the file. */
static int conclude(const recorder *self, run_file *file, kd_tracker *tracker)
{
    g_autoptr(GHashTable) losses = loss_tally_copy(self->offset);
    const int status = loss_tally_add(losses, tracker, 1);
    run_file_conclude(file, tracker, losses);
    return run_file_close(file) || status ? status : cannot_record(self);
}

/* The run file goes first, so that it is never behind the checkpoint. */
int recorder_save_checkpoint(recorder *self, kd_tracker *tracker)
{
    g_auto(output) copy = {0};
    g_autoptr(kd_error) error = NULL;
    if (!run_file_flush(self->file))
        return cannot_record(self);
    if (output_open(&copy, records_name(self), false) || output_copy(&copy, self->records.draft) ||
        conclude(self, run_file_open_copy(copy.draft), tracker) ||
        (self->run_name && output_commit(&copy)))
        return EXIT_FAILED;
    return all_save(tracker, self->checkpoint.target, self->run_name ? copy.target : copy.draft,
                    &error)
               ? EXIT_DONE
               : report(error);
}

int recorder_close(recorder *self, kd_tracker *tracker)
{
    return self->file ? conclude(self, g_steal_pointer(&self->file), tracker) : EXIT_DONE;
}

int recorder_commit(recorder *self)
{
    return self->checkpoint_name ? EXIT_DONE : output_commit(&self->records);
}

void recorder_clear(recorder *self)
{
    if (self->file)
        run_file_close(self->file);
    g_clear_pointer(&self->offset, g_hash_table_unref);
    output_clear(&self->records);
    output_clear(&self->checkpoint);
    g_free(self->run_name);
    g_free(self->checkpoint_name);
}
