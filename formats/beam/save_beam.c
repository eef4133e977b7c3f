/* kd_tracker_save_beam. */
#include "core/support/draft.h"
#include "core/tracker/tracker.h"
#include "formats/hdf5/module.h"
#include "saved_reference.h"
#include "saving.h"

#include <kickdrift/formats.h>

/* Even where no element loses any, a particle that is not finite counts as lost. */
static bool has_losses(const beam_source *beam, bool *losses, GError **error)
{
    g_auto(beam_slice) part = beam_slice_new(*beam);
    *losses = kd_tracker_can_lose(beam->tracker);
    while (!*losses && beam_slice_next(&part))
        for (int64_t i = 0; i < part.count; i++)
            for (size_t c = 0; c < part.columns; c++)
                *losses |= !isfinite(part.values[c * SLICE + (size_t)i]);
    return !part.error ||
           kd_fail(error, kd_error_get_kind(part.error), "%s", kd_error_get_message(part.error));
}

/* HDF5 cannot close a file on a full disk, so the room is tried first. */
static int write_openpmd(const kd_hdf5_module *hdf5, const beam_source *beam, bool losses,
                         const char *draft, kd_error **error)
{
    enum { METADATA = 1 << 16, MORE_EACH = 12, LOSS_EACH = 12 }; /* bytes */
    int number = kd_draft_check_room(draft, METADATA + bytes_of_beam(beam->tracker) +
                                                kd_tracker_get_particle_count(beam->tracker) *
                                                    (MORE_EACH + (losses ? LOSS_EACH : 0)));
    if (number)
        return number;
    hdf5->enter();
    number = hdf5->write_beam(beam, &(beam_layout){.losses = losses}, draft, error);
    hdf5->leave();
    return number;
}

static bool save(void *user, const beam_source *beam, GError **error)
{
    const char *name = user;
    const kd_hdf5_module *hdf5 = NULL;
    g_auto(kd_output) file = {0};
    bool losses = false;
    if ((kd_is_openpmd_name(name) && !(hdf5 = kd_load_hdf5(name, error))) ||
        !kd_output_open(&file, name, error) || !has_losses(beam, &losses, error))
        return false;
    /* As text, a slice takes three times its size, in a buffer that doubles. */
    if (!hdf5 &&
        !kd_check_room(7.0 * (beam->tracker->model->columns->len + 2) * sizeof(double) *
                           (double)MIN(SLICE, kd_tracker_get_particle_count(beam->tracker)),
                       name, error))
        return false;
    int number = hdf5 ? write_openpmd(hdf5, beam, losses, file.draft, (kd_error **)error)
                      : write_beam_csv(beam, &(beam_layout){.losses = losses}, file.draft,
                                       (kd_error **)error);
    if (number || !kd_output_commit(&file, error))
        return number && kd_output_fail(&file, number, error);
    number = hdf5 ? 0 : saved_reference_write(file.target, kd_tracker_get_reference(beam->tracker));
    return number == 0 ||
           kd_fail(error, KD_ERROR_RUN, "%s" SAVED_REFERENCE_SUFFIX ": cannot write it: %s",
                   file.target, g_strerror(number));
}

bool kd_tracker_save_beam(kd_tracker *tracker, const char *file, kd_error **failure)
{
    KD_ENTER(failure, false, tracker, file);
    GError **error = kd_gerror(failure);
    if (!kd_check_saving(tracker, file, error))
        return false;
    if (tracker->bound && tracker->arrays.coordinates != KD_DT_DE)
        return kd_fail(
            error, KD_ERROR_INPUT,
            "%s: a beam file holds dt and dE, but the arrays hold zeta and delta; convert them",
            file);
    return kd_leave_to_leader(tracker, save, (char *)file, error);
}
