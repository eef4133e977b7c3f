/* kd_run_file: a run file as a host program writes it. */
#include "core/tracker/tracker.h"
#include "formats/beam/saving.h"
#include "formats/hdf5/module.h"

#include <kickdrift/formats.h>
#include <string.h>

struct kd_run_file {
    kd_tracker *tracker;
    bool is_finished;
    size_t monitors;

    /* On rank 0 alone. */
    const kd_hdf5_module *hdf5;
    kd_output output;
    run_file *file;
    loss_tally *losses; /* less those with which the beam came */
};

typedef struct {
    kd_run_file *run;
    const char *text; /* the file's name, or the reason for its ending */
    run_ending ending;
} request;

static bool count_losses(kd_run_file *run, const beam_source *beam, int sign, GError **error)
{
    return !kd_tracker_can_lose(run->tracker) ||
           loss_tally_add(run->losses, beam, sign, (kd_error **)error);
}

static bool start(void *user, const beam_source *beam, GError **error)
{
    kd_run_file *run = ((request *)user)->run;
    const char *name = ((request *)user)->text;
    if (is_name_of_text(name))
        return kd_fail(error, KD_ERROR_INPUT, "%s: a run file is HDF5, so name it .h5", name);
    const kd_hdf5_module *hdf5 = run->hdf5 = kd_load_hdf5(name, error);
    if (!hdf5 || !kd_output_open(&run->output, name, error))
        return false;
    run->losses = loss_tally_new();
    hdf5->enter();
    run->file = hdf5->new_run(run->output.draft, run->tracker, run->tracker->lattice,
                              run->tracker->model->reader.precision, false);
    const int number = hdf5->is_sound(run->file) ? hdf5->get_shortage(run->file) : WRITE_FAILED;
    hdf5->leave();
    return number ? kd_output_fail(&run->output, number, error)
                  : count_losses(run, beam, -1, error);
}

kd_run_file *kd_run_file_new(kd_tracker *tracker, const char *file, kd_error **error)
{
    KD_ENTER(error, NULL, tracker, file);
    if (!kd_check_saving(tracker, file, kd_gerror(error)))
        return NULL;
    kd_run_file *run = g_new0(kd_run_file, 1);
    run->tracker = tracker;
    run->monitors = tracker->model->monitors->len;
    if (kd_leave_to_leader(tracker, start, &(request){.run = run, .text = file}, kd_gerror(error)))
        return run;
    kd_run_file_free(run);
    return NULL;
}

bool kd_run_file_add_record(void *user, size_t monitor, int64_t turn, double time,
                            const double *values)
{
    kd_run_file *run = user;
    if (!run || run->is_finished || monitor >= run->monitors || !values)
        return false;
    if (!run->file)
        return true;
    run->hdf5->enter();
    const bool done = run->hdf5->add_record(run->file, monitor, turn, time, values);
    run->hdf5->leave();
    return done;
}

/* What the file has is kept, even if the beam cannot be read or the disk has run full. */
static bool finish(void *user, const beam_source *beam, GError **error)
{
    const request *asked = user;
    kd_run_file *run = asked->run;
    const kd_hdf5_module *hdf5 = run->hdf5;
    /* After a failure the tracker may have nothing more to say. */
    const bool counted = count_losses(run, beam, 1, asked->ending == RUN_FAILED ? NULL : error);
    hdf5->enter();
    const bool was_full = hdf5->get_shortage(run->file);
    hdf5->conclude(run->file, run->tracker, counted ? run->losses : NULL,
                   was_full ? RUN_FAILED : asked->ending,
                   was_full ? "the disk had no room for more records" : asked->text);
    const int shortage = hdf5->get_shortage(run->file);
    const bool whole = hdf5->close(g_steal_pointer(&run->file));
    hdf5->leave();
    if (!whole)
        return kd_output_fail(&run->output, shortage ? shortage : WRITE_FAILED, error);
    return kd_output_commit(&run->output, error) &&
           (!shortage || kd_output_fail(&run->output, shortage, error)) &&
           (counted || asked->ending == RUN_FAILED);
}

bool kd_run_file_finish(kd_run_file *run, kd_run_ending ending, const char *reason,
                        kd_error **failure)
{
    KD_ENTER(failure, false, run);
    GError **error = kd_gerror(failure);
    if (run->is_finished || (unsigned)ending > KD_RUN_FAILED)
        return kd_fail(
            error, KD_ERROR_INPUT,
            "kd_run_file_finish needs a run file that is not yet finished, and a kd_run_ending");
    if (ending != KD_RUN_FAILED && !kd_tracker_wait(run->tracker, failure))
        return false;
    run->is_finished = true;
    reason = reason ? reason : (ending == KD_RUN_FINISHED ? RUN_ALL_TRACKED : "");
    return kd_leave_to_leader(run->tracker, finish, &(request){run, reason, (run_ending)ending},
                              error);
}

void kd_run_file_free(kd_run_file *run)
{
    if (!run)
        return;
    if (run->file) {
        run->hdf5->enter();
        (void)run->hdf5->close(run->file);
        run->hdf5->leave();
    }
    g_clear_pointer(&run->losses, g_hash_table_unref);
    kd_output_clear(&run->output);
    g_free(run);
}
