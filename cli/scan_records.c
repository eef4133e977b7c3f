#include "scan_records.h"

#include "formats/scan/scan_file.h"
#include "ranks.h"

#include <math.h>

typedef struct {
    kd_ensemble *ensemble;
    scan_file *file;
} scan_records;

static scan_file *file_of(const recorder *self)
{
    return ((const scan_records *)self->own)->file;
}

static int check(const recorder *self)
{
    const int fault = scan_file_get_fault(file_of(self));
    return fault ? recorder_complain(self, MAX(fault, 0)) : EXIT_DONE;
}

static bool take_over(const recorder *self, const char *checkpoint)
{
    return scan_file_continue(file_of(self), self->records.draft, checkpoint);
}

static void flush(const recorder *self)
{
    (void)scan_file_flush(file_of(self));
}

static int64_t get_size(const recorder *self)
{
    return scan_file_get_size(file_of(self));
}

static bool conclude(const recorder *self, const char *copy, run_ending ending, const char *reason,
                     int *status)
{
    flush(self);
    const int earlier = scan_file_get_fault(file_of(self));
    const int fault = scan_file_conclude(
        copy ? copy : self->records.draft, ((const scan_records *)self->own)->ensemble,
        earlier ? RUN_FAILED : ending, earlier ? "the disk did not take all records" : reason);
    if ((earlier || fault) && ending != RUN_FAILED)
        *status = recorder_complain(self, MAX(earlier ? earlier : fault, 0));
    return fault != SCAN_BROKEN;
}

static bool save(const recorder *self, const char *preface, kd_error **error)
{
    ranks_give_order(ORDER_SAVE, 0);
    return kd_ensemble_save(((scan_records *)self->own)->ensemble, self->checkpoint.target, preface,
                            error);
}

static void free_records(void *records)
{
    scan_file_free(((scan_records *)records)->file);
    g_free(records);
}

static bool on_record(void *user, int64_t member, size_t monitor, int64_t row, int64_t turn,
                      double time, const double *values)
{
    return scan_file_add_record(user, member, monitor, row, turn, time, values);
}

int64_t bytes_of_members(const kd_ensemble *ensemble)
{
    double particles = 0;
    size_t columns = 0;
    while (kd_ensemble_get_column(ensemble, columns))
        columns++;
    for (int64_t m = 0; m < kd_members_get_count(kd_ensemble_get_members(ensemble)); m++)
        particles += (double)kd_ensemble_get_particle_count(ensemble, m);
    return (int64_t)fmin(particles * (double)(columns * sizeof(double)), 0x1p58);
}

int start_scan_records(recorder *keeper, const job *work, kd_ensemble *ensemble,
                       const char *resumed)
{
    static const records_kind kind = {check, take_over, flush, get_size,
                                      NULL,  conclude,  save,  free_records};
    if (!recorder_get_name(keeper))
        return EXIT_DONE;
    kd_precision precision = KD_PRECISION_DOUBLE;
    (void)job_find_precision(work, &precision);
    const scan_records own = {
        ensemble, scan_file_new(keeper->records.draft, ensemble, work->lattice, precision)};
    keeper->own = g_memdup2(&own, sizeof own);
    keeper->kind = &kind;
    kd_ensemble_on_record(ensemble, on_record, own.file);
    /* The members' states are gathered beside the checkpoint before they go into it. */
    return recorder_start(keeper, kd_ensemble_get_monitor(ensemble, 0, NULL) != NULL,
                          2 * bytes_of_members(ensemble), resumed);
}
