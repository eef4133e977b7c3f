/* kd_scan_file: a scan file as a host program writes it. Rank 0 alone has the file. */
#include "ensemble.h"

#include "formats/beam/saving.h"
#include "formats/hdf5/module.h"

struct kd_scan_file {
    kd_ensemble *ensemble;
    bool is_finished;
    const kd_hdf5_module *hdf5;
    kd_output output;
    scan_file *file;
};

static bool fail(const kd_scan_file *scan, int fault, GError **error)
{
    g_autofree char *cause = explain_scan_fault(fault);
    return kd_fail(error, KD_ERROR_RUN, "%s: cannot write it%s", scan->output.name, cause);
}

static bool tell_team(const kd_scan_file *scan, bool done, GError **error)
{
    bool everywhere = done;
    return kd_team_agree(scan->ensemble->options.team, &everywhere, done ? error : NULL) && done &&
           (everywhere ||
            kd_fail(error, KD_ERROR_RUN, "rank 0 cannot write the file; its error says why"));
}

static bool start(kd_scan_file *scan, const char *name, GError **error)
{
    const kd_ensemble *ensemble = scan->ensemble;
    if (is_name_of_text(name))
        return kd_fail(error, KD_ERROR_INPUT, "%s: a scan file is HDF5, so name it .h5", name);
    const kd_hdf5_module *hdf5 = scan->hdf5 = kd_load_hdf5(name, error);
    if (!hdf5 || !kd_output_open(&scan->output, name, error))
        return false;
    hdf5->enter();
    scan->file = hdf5->new_scan(scan->output.draft, ensemble, ensemble->lattice,
                                ensemble->options.precision);
    hdf5->leave();
    const int fault = hdf5->get_scan_fault(scan->file);
    return !fault || fail(scan, fault, error);
}

kd_scan_file *kd_scan_file_new(kd_ensemble *ensemble, const char *file, kd_error **error)
{
    KD_ENTER(error, NULL, ensemble, file);
    kd_scan_file *scan = g_new0(kd_scan_file, 1);
    scan->ensemble = ensemble;
    if (tell_team(scan, kd_ensemble_rank(ensemble) > 0 || start(scan, file, kd_gerror(error)),
                  kd_gerror(error)))
        return scan;
    kd_scan_file_free(scan);
    return NULL;
}

bool kd_scan_file_add_record(void *user, int64_t member, size_t monitor, int64_t row, int64_t turn,
                             double time, const double *values)
{
    kd_scan_file *scan = user;
    return scan && !scan->is_finished && values &&
           (!scan->file ||
            scan->hdf5->add_scan_record(scan->file, member, monitor, row, turn, time, values));
}

/* What the file has is kept, even if it could not take all. */
static bool finish(kd_scan_file *scan, run_ending ending, const char *reason, GError **error)
{
    const kd_hdf5_module *hdf5 = scan->hdf5;
    (void)hdf5->flush_scan(scan->file);
    const int fault = hdf5->get_scan_fault(scan->file);
    hdf5->enter();
    const int last =
        hdf5->conclude_scan(scan->output.draft, scan->ensemble, fault ? RUN_FAILED : ending,
                            fault ? "it could not take all records" : reason);
    hdf5->leave();
    if (last != SCAN_BROKEN && !kd_output_commit(&scan->output, error))
        return false;
    return !(fault || last) || fail(scan, fault ? fault : last, error);
}

bool kd_scan_file_finish(kd_scan_file *scan, kd_run_ending ending, const char *reason,
                         kd_error **failure)
{
    KD_ENTER(failure, false, scan);
    GError **error = kd_gerror(failure);
    if (scan->is_finished || (unsigned)ending > KD_RUN_FAILED)
        return kd_fail(
            error, KD_ERROR_INPUT,
            "kd_scan_file_finish needs a scan file that is not yet finished, and a kd_run_ending");
    scan->is_finished = true;
    reason = reason ? reason : (ending == KD_RUN_FINISHED ? RUN_ALL_TRACKED : "");
    return tell_team(scan, !scan->file || finish(scan, (run_ending)ending, reason, error), error);
}

void kd_scan_file_free(kd_scan_file *scan)
{
    if (!scan)
        return;
    if (scan->file)
        scan->hdf5->free_scan(scan->file);
    kd_output_clear(&scan->output);
    g_free(scan);
}
