#include "recorder.h"

#include "older.h"
#include "ranks.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <hdf5.h>
#include <math.h>
#include <sys/statvfs.h>

static const double disk_speed = 5e8; /* bytes/s */

/* Without -o the records are kept all the same, for a later part of the run that has one. */
static const char *records_name(const recorder *self)
{
    return self->run_name ? self->run_name : self->checkpoint_name;
}

static int cannot_record(const recorder *self, int number)
{
    return complain(EXIT_FAILED, "%s: cannot write it%s%s; check the room on its disk",
                    records_name(self), number ? ": " : "", number ? g_strerror(number) : "");
}

/* Only the run that goes on from a checkpoint may replace it. */
static int check_checkpoint(const char *name, const char *resumed)
{
    GStatBuf facts;
    if (g_stat(name, &facts) != 0 || facts.st_size == 0 || (resumed && is_same_file(name, resumed)))
        return EXIT_DONE;
    return kd_is_checkpoint(name)
               ? complain(EXIT_BAD_INPUT,
                          "--checkpoint %s would replace an earlier checkpoint; to go on from that "
                          "give --resume %s, and otherwise remove it or name another file",
                          name, name)
               : complain(EXIT_BAD_INPUT,
                          "--checkpoint %s would replace a file that is no checkpoint; remove it, "
                          "or name another",
                          name);
}

int recorder_open(recorder *self, const char *resumed)
{
    if (self->run_name && is_name_of_text(self->run_name))
        return complain(EXIT_BAD_INPUT,
                        "-o %s: a run file is HDF5, so name it .h5; --save-beam writes CSV",
                        self->run_name);
    const char *saved = self->checkpoint_name;
    int status = EXIT_DONE;
    if (saved && ((status = output_open(&self->checkpoint, saved, OUTPUT_CHECKPOINT)) ||
                  (status = check_checkpoint(saved, resumed))))
        return status;
    if (self->run_name)
        return output_open(&self->records, self->run_name, OUTPUT_HDF5);
    return saved ? output_open_again(&self->records, &self->checkpoint) : EXIT_DONE;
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
                          "%s: cannot read its records; use the plugins that wrote it, or if it "
                          "is damaged an earlier checkpoint",
                          checkpoint);
}

static int count_losses(loss_tally *tally, kd_tracker *tracker, int sign)
{
    g_autoptr(kd_error) error = NULL;
    const beam_source beam = all_of(tracker);
    if (all_count_losses(tracker, &error) > 0)
        (void)loss_tally_add(tally, &beam, sign, &error);
    return error ? report(error) : EXIT_DONE;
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
    kd_precision precision = KD_PRECISION_DOUBLE;
    (void)job_find_precision(work, &precision);
    self->file = run_file_new(self->records.draft, tracker, work->lattice, precision,
                              self->checkpoint_name != NULL);
    self->is_own = resumed && output_is(&self->checkpoint, resumed) && self->run_name &&
                   older_is_of_run(self->records.target, resumed);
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
    return count_losses(self->offset, tracker, -1);
}

int recorder_check(const recorder *self)
{
    const int shortage = self->file ? run_file_get_shortage(self->file) : 0;
    return !self->file || (run_file_is_sound(self->file) && !shortage)
               ? EXIT_DONE
               : cannot_record(self, shortage);
}

/* Takes the file, and returns whether it is whole. `*status` tells whether it has everything. */
static bool conclude(const recorder *self, run_file *file, kd_tracker *tracker, run_ending ending,
                     const char *reason, int *status)
{
    g_autoptr(GHashTable) losses = loss_tally_copy(self->offset);
    const bool was_full = run_file_get_shortage(file), reachable = ranks_are_in_step();
    *status = reachable ? count_losses(losses, tracker, 1) : EXIT_DONE;
    run_file_conclude(file, tracker, reachable && !*status ? losses : NULL, ending, reason);
    const int shortage = was_full ? 0 : run_file_get_shortage(file);
    const bool whole = run_file_close(file);
    if ((!whole || shortage) && ending != RUN_FAILED)
        *status = cannot_record(self, shortage);
    return whole;
}

/* A run that has not finished does not destroy the run file of another. */
static int commit(recorder *self, output *file, run_ending ending)
{
    if (!self->run_name)
        return EXIT_DONE;
    if (!self->is_own && ending != RUN_FINISHED && older_is_alike(file->target, file->draft) &&
        !(self->older = older_keep(file->target)))
        return cannot_record(self, errno);
    self->is_own = true;
    const int status = output_commit(file);
    if (!status && self->older && ending == RUN_FINISHED && g_unlink(self->older) == 0)
        g_clear_pointer(&self->older, g_free);
    return status;
}

/* The run file goes first, so that it is never behind the checkpoint. */
static int save(const recorder *self, kd_tracker *tracker, const output *records)
{
    g_autoptr(kd_error) error = NULL;
    return all_save(tracker, self->checkpoint.target,
                    self->run_name ? records->target : records->draft, &error)
               ? EXIT_DONE
               : report(error);
}

static int publish(recorder *self, kd_tracker *tracker, output *copy)
{
    static const char reason[] = "the run was going on when this was written; if it no longer is, "
                                 "it was killed or has crashed";
    (void)run_file_flush(self->file);
    int status = recorder_check(self);
    if (status || (status = output_open_again(copy, &self->records)) ||
        (status = output_copy(copy, self->records.draft, run_file_get_size(self->file))))
        return status;
    (void)conclude(self, run_file_open_copy(copy->draft), tracker, RUN_GOING, reason, &status);
    return status ? status : commit(self, copy, RUN_GOING);
}

int recorder_publish(recorder *self, kd_tracker *tracker)
{
    g_auto(output) copy = {0};
    return publish(self, tracker, &copy);
}

int recorder_save_checkpoint(recorder *self, kd_tracker *tracker)
{
    g_auto(output) copy = {0};
    const int status = publish(self, tracker, &copy);
    return status ? status : save(self, tracker, &copy);
}

int recorder_finish(recorder *self, kd_tracker *tracker, run_ending ending, const char *reason)
{
    int status = EXIT_DONE;
    if (!self->file || (ending == RUN_FAILED && !self->run_name))
        return status;
    kd_tracker_on_record(tracker, NULL, NULL);
    if (!conclude(self, g_steal_pointer(&self->file), tracker, ending, reason, &status) ||
        commit(self, &self->records, ending))
        status = EXIT_FAILED;
    if (self->older)
        complain(EXIT_DONE, "warning: the earlier %s is kept as %s", self->run_name, self->older);
    return status || ending == RUN_FAILED || !self->checkpoint_name
               ? status
               : save(self, tracker, &self->records);
}

double recorder_seconds_to_publish(const recorder *self, const kd_tracker *tracker)
{
    if (!self->run_name)
        return INFINITY;
    const double size = (double)run_file_get_size(self->file);
    struct statvfs disk;
    if (statvfs(self->records.draft, &disk) == 0 &&
        (double)disk.f_bavail * (double)disk.f_frsize < 4 * size)
        return INFINITY;
    return (size + (kd_tracker_can_lose(tracker) ? (double)bytes_of_beam(tracker) : 0)) /
           disk_speed;
}

void recorder_clear(recorder *self)
{
    if (self->file)
        run_file_close(self->file);
    g_clear_pointer(&self->offset, g_hash_table_unref);
    output_clear(&self->records);
    output_clear(&self->checkpoint);
    g_free(self->older);
    g_free(self->run_name);
    g_free(self->checkpoint_name);
}
