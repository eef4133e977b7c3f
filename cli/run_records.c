#include "run_records.h"

#include "ranks.h"

typedef struct {
    kd_tracker *tracker;
    run_file *file;     /* NULL once it is concluded */
    loss_tally *offset; /* from the beam's losses to the run's */
} run_records;

static int check(const recorder *self)
{
    const run_file *file = ((const run_records *)self->own)->file;
    const int shortage = run_file_get_shortage(file);
    return run_file_is_sound(file) && !shortage ? EXIT_DONE : recorder_complain(self, shortage);
}

static bool take_over(const recorder *self, const char *checkpoint)
{
    const run_records *own = self->own;
    return run_file_continue(own->file, checkpoint, own->tracker, own->offset);
}

static void flush(const recorder *self)
{
    (void)run_file_flush(((run_records *)self->own)->file);
}

static int64_t get_size(const recorder *self)
{
    return run_file_get_size(((const run_records *)self->own)->file);
}

static double bytes_to_conclude(const recorder *self)
{
    const kd_tracker *tracker = ((const run_records *)self->own)->tracker;
    return kd_tracker_can_lose(tracker) ? (double)bytes_of_beam(tracker) : 0;
}

static int count_losses(loss_tally *tally, kd_tracker *tracker, int sign)
{
    g_autoptr(kd_error) error = NULL;
    const beam_source beam = all_of(tracker);
    if (all_count_losses(tracker, &error) > 0)
        (void)loss_tally_add(tally, &beam, sign, &error);
    return error ? report(error) : EXIT_DONE;
}

static bool conclude(const recorder *self, const char *copy, run_ending ending, const char *reason,
                     int *status)
{
    run_records *own = self->own;
    if (!copy)
        kd_tracker_on_record(own->tracker, NULL, NULL);
    run_file *file = copy ? run_file_open_copy(copy) : g_steal_pointer(&own->file);
    g_autoptr(GHashTable) losses = loss_tally_copy(own->offset);
    const bool was_full = run_file_get_shortage(file), reachable = ranks_are_in_step();
    *status = reachable ? count_losses(losses, own->tracker, 1) : EXIT_DONE;
    run_file_conclude(file, own->tracker, reachable && !*status ? losses : NULL, ending, reason);
    const int shortage = was_full ? 0 : run_file_get_shortage(file);
    const bool whole = run_file_close(file);
    if ((!whole || shortage) && ending != RUN_FAILED)
        *status = recorder_complain(self, shortage);
    return whole;
}

static bool save(const recorder *self, const char *preface, kd_error **error)
{
    return all_save(((run_records *)self->own)->tracker, self->checkpoint.target, preface, error);
}

static void free_records(void *records)
{
    run_records *own = records;
    if (own->file)
        run_file_close(own->file);
    g_hash_table_unref(own->offset);
    g_free(own);
}

static bool on_record(void *user, size_t monitor, int64_t turn, double time, const double *values)
{
    return run_file_add_record(user, monitor, turn, time, values);
}

int start_run_records(recorder *keeper, const job *work, const char *resumed)
{
    static const records_kind kind = {check,    take_over, flush,       get_size, bytes_to_conclude,
                                      conclude, save,      free_records};
    kd_tracker *tracker = work->tracker;
    if (!recorder_get_name(keeper))
        return EXIT_DONE;
    kd_precision precision = KD_PRECISION_DOUBLE;
    (void)job_find_precision(work, &precision);
    run_records *own = keeper->own = g_new0(run_records, 1);
    *own = (run_records){tracker,
                         run_file_new(keeper->records.draft, tracker, work->lattice, precision,
                                      keeper->checkpoint_name != NULL),
                         loss_tally_new()};
    keeper->kind = &kind;
    kd_tracker_on_record(tracker, on_record, own->file);
    const int64_t states =
        kd_tracker_can_lose(tracker) ? kd_tracker_get_particle_count(tracker) : 0;
    const int status =
        recorder_start(keeper, kd_tracker_get_monitor(tracker, 0) != NULL,
                       bytes_of_beam(tracker) + states * (int64_t)sizeof(int64_t), resumed);
    return status ? status : count_losses(own->offset, tracker, -1);
}
