#include "recorder.h"

#include "formats/beam/older.h"
#include "formats/hdf5/hdf.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <hdf5.h>
#include <math.h>
#include <sys/statvfs.h>

static const double disk_speed = 5e8; /* bytes/s */

int recorder_complain(const recorder *self, int number)
{
    return complain(EXIT_FAILED, "%s: cannot write it%s%s; check the room on its disk",
                    recorder_get_name(self), number ? ": " : "", number ? g_strerror(number) : "");
}

/* Only the run that goes on from a checkpoint may replace it. */
static int check_checkpoint(const char *name, const char *resumed)
{
    if (!older_has_content(name) || (resumed && is_same_file(name, resumed)))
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

static int take_over_records(const recorder *self, const char *checkpoint)
{
    if (H5Fis_hdf5(checkpoint) == 0)
        return complain(EXIT_DONE, "warning: %s holds no records, so they start where it was saved",
                        checkpoint);
    return self->kind->take_over(self, checkpoint)
               ? recorder_check(self)
               : complain(EXIT_BAD_INPUT,
                          "%s: cannot read its records; use the plugins that wrote it, or if it "
                          "is damaged an earlier checkpoint",
                          checkpoint);
}

int recorder_start(recorder *self, bool has_monitors, int64_t state_bytes, const char *resumed)
{
    if (self->run_name && !has_monitors)
        complain(EXIT_DONE,
                 "warning: %s will hold no records, since the lattice has no monitor; add "
                 "{\"type\": \"moments\"}",
                 self->run_name);
    self->goes_on = resumed && output_is(&self->checkpoint, resumed);
    int status = recorder_check(self);
    if (status || (status = output_check_room(&self->checkpoint, state_bytes)))
        return status;
    return resumed ? take_over_records(self, resumed) : EXIT_DONE;
}

int recorder_check(const recorder *self)
{
    return self->kind ? self->kind->check(self) : EXIT_DONE;
}

/* NULL unless it is a run file or a checkpoint. */
static char *lattice_of(const char *name)
{
    g_auto(hdf_handle) file = hdf_open_to_read(name);
    return hdf_read_text(file, "lattice");
}

/* Whether it is a run file with the same lattice and options as the checkpoint. */
static bool older_is_of_run(const char *target, const char *checkpoint)
{
    g_autofree char *old = lattice_of(target), *saved = lattice_of(checkpoint);
    return old && g_strcmp0(old, saved) == 0;
}

/* A run that has not finished does not destroy the run file of another. */
static int commit(recorder *self, output *file, run_ending ending)
{
    if (!self->run_name)
        return EXIT_DONE;
    if (!self->is_own && ending != RUN_FINISHED && older_has_content(file->target) &&
        older_is_alike(file->target, file->draft, hdf_find_kind) &&
        !(self->goes_on && older_is_of_run(file->target, self->checkpoint.target)) &&
        !(self->older = older_keep(file->target)))
        return recorder_complain(self, errno);
    self->is_own = true;
    const int status = output_commit(file);
    if (!status && self->older && ending == RUN_FINISHED && g_unlink(self->older) == 0)
        g_clear_pointer(&self->older, g_free);
    return status;
}

/* The run file goes first, so that it is never behind the checkpoint. */
static int save(const recorder *self, const output *records)
{
    g_autoptr(kd_error) error = NULL;
    return self->kind->save(self, self->run_name ? records->target : records->draft, &error)
               ? EXIT_DONE
               : report(error);
}

static int publish(recorder *self, output *copy)
{
    static const char reason[] = "the run was going on when this was written; if it no longer is, "
                                 "it was killed or has crashed";
    self->kind->flush(self);
    int status = recorder_check(self);
    if (status || (status = output_open_again(copy, &self->records)) ||
        (status = output_copy(copy, self->records.draft, self->kind->get_size(self))))
        return status;
    (void)self->kind->conclude(self, copy->draft, RUN_GOING, reason, &status);
    return status ? status : commit(self, copy, RUN_GOING);
}

int recorder_publish(recorder *self)
{
    g_auto(output) copy = {0};
    return publish(self, &copy);
}

int recorder_save_checkpoint(recorder *self)
{
    g_auto(output) copy = {0};
    const int status = publish(self, &copy);
    return status ? status : save(self, &copy);
}

int recorder_finish(recorder *self, run_ending ending, const char *reason)
{
    int status = EXIT_DONE;
    if (!self->kind || (ending == RUN_FAILED && !self->run_name))
        return status;
    if (!self->kind->conclude(self, NULL, ending, reason, &status) ||
        commit(self, &self->records, ending))
        status = EXIT_FAILED;
    if (self->older)
        complain(EXIT_DONE, "warning: the earlier %s is kept as %s", self->run_name, self->older);
    return status || ending == RUN_FAILED || !self->checkpoint_name ? status
                                                                    : save(self, &self->records);
}

double recorder_seconds_to_publish(const recorder *self)
{
    if (!self->run_name)
        return INFINITY;
    const double size = (double)self->kind->get_size(self);
    struct statvfs disk;
    if (statvfs(self->records.draft, &disk) == 0 &&
        (double)disk.f_bavail * (double)disk.f_frsize < 4 * size)
        return INFINITY;
    return (size + (self->kind->bytes_to_conclude ? self->kind->bytes_to_conclude(self) : 0)) /
           disk_speed;
}

void recorder_clear(recorder *self)
{
    if (self->kind)
        self->kind->free(self->own);
    output_clear(&self->records);
    output_clear(&self->checkpoint);
    g_free(self->older);
    g_free(self->run_name);
    g_free(self->checkpoint_name);
}
