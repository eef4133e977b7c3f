/* Runs the plugin's stages where its deposits could go wrong: with a look at each particle's cell,
 * and on buffers that no particle has filled. */
#include "trial.h"

#include <math.h>

enum { TURNS = 4 };

/* As for the warning of particles outside. */
static const double tolerated_share = 0.01;

static bool is_own(const kd_trial *trial, const kd_stage *stage, kd_stage_kind kind)
{
    return stage->kind == kind && stage->element->instance.plugin == trial->plugin;
}

static bool lives(const kd_particles *beam, int64_t i)
{
    return !beam->state || beam->state[i] > 0;
}

static int32_t cell_of(const kd_backend *backend, kd_step step, int64_t i)
{
    static const uint64_t first[] = {0};
    const kd_model *model = backend->model;
    double motion[KD_MOTION_VALUES];
    kd_work work = {.count = 1,
                    .first_id = (uint64_t)i,
                    .ids = first,
                    .arena = backend->memory.arena,
                    .row = kd_window_row(backend->window, step.turn),
                    .turn = step.turn};
    for (guint c = 0; c < model->columns->len; c++)
        work.columns[c] = (char *)backend->memory.beam.columns[c] + (size_t)i * model->real_size;
    for (int k = 0; k < KD_MOTION_VALUES; k++)
        work.motion[k] = &motion[k];
    return step.stage->code->find_cell(&step.stage->binding, &work);
}

/* A deposit that has words for the particles outside may let a few tails fall off its ends. */
static bool look_at_cells(const kd_trial *trial, kd_backend *backend, kd_step step, void *user,
                          GError **error)
{
    (void)user;
    const kd_stage *stage = step.stage;
    const kd_particles *beam = &backend->memory.beam;
    if (!is_own(trial, stage, KD_STAGE_DEPOSIT))
        return kd_trial_run_step(backend, step, error);
    int64_t strays = 0;
    int32_t example = 0;
    for (int64_t i = 0; i < beam->count; i++) {
        const int32_t cell = lives(beam, i) ? cell_of(backend, step, i) : -1;
        if (cell < -1 || cell >= stage->binding.cells) {
            strays++;
            example = cell;
        }
    }
    if ((double)strays <= (stage->outside ? tolerated_share * (double)beam->count : 0))
        return kd_trial_run_step(backend, step, error);
    return kd_fail(error, KD_ERROR_INPUT,
                   "%s gives %" G_GINT64_FORMAT " particles a cell out of range, such as %d, so "
                   "they are left out; return one of the deposit's cells, 0 to %d, or -1 for none",
                   stage->code->name, strays, example, stage->binding.cells - 1);
}

bool kd_check_cells(kd_trial *trial, GError **error)
{
    const kd_code *code = trial->plugin->code;
    bool tells = false;
    for (int k = 0; code && code->stages[k].name; k++)
        tells |= code->stages[k].find_cell != NULL;
    if (!tells)
        return kd_trial_skip(trial, "it has no deposit, or was built with version 1.0");
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        g_autoptr(kd_tracker) tracker =
            kd_trial_start(trial, (kd_setting){.precision = precision}, error);
        if (!tracker || !kd_trial_walk(trial, tracker, TURNS, look_at_cells, NULL, error))
            return false;
    }
    return kd_trial_pass(trial, "its deposits give each particle a cell that exists, or -1");
}

/* The lost count too, since a map may lose a particle for being NaN. */
static bool count_spoilt(kd_backend *backend, int64_t *spoilt, GError **error)
{
    const int64_t count = backend->memory.beam.count;
    g_autofree double *values = g_new(double, count);
    for (guint c = 0; c < backend->model->columns->len; c++) {
        if (!kd_read_column(backend, c, 0, count, values, error))
            return false;
        for (int64_t i = 0; i < count; i++)
            *spoilt += !isfinite(values[i]);
    }
    return true;
}

static bool run_own_map(kd_backend *backend, kd_step step, const char *when, GError **error)
{
    int64_t before = 0, after = 0;
    return count_spoilt(backend, &before, error) && kd_trial_run_step(backend, step, error) &&
           count_spoilt(backend, &after, error) &&
           (after <= before ||
            kd_fail(error, KD_ERROR_INPUT,
                    "%s makes particles NaN or infinite on empty buffers, %s; look for a division "
                    "by a count or a sum that is 0",
                    step.stage->code->name, when));
}

static bool run_maps_alone(const kd_trial *trial, kd_backend *backend, kd_step step, void *user,
                           GError **error)
{
    (void)user;
    return !is_own(trial, step.stage, KD_STAGE_MAP) ||
           run_own_map(backend, step, "as it meets them when a range starts after its deposit",
                       error);
}

static bool run_all(const kd_trial *trial, kd_backend *backend, kd_step step, void *user,
                    GError **error)
{
    (void)user;
    return is_own(trial, step.stage, KD_STAGE_MAP)
               ? run_own_map(backend, step, "as it meets them when the beam is outside the window",
                             error)
               : kd_trial_run_step(backend, step, error);
}

static bool delay_beam(kd_tracker *tracker, GError **error)
{
    const int64_t count = kd_tracker_get_particle_count(tracker);
    const double delay = kd_tracker_get_reference(tracker)->period / 4;
    g_autofree double *dt = g_new(double, count);
    if (!kd_read_column(tracker->backend, 0, 0, count, dt, error))
        return false;
    for (int64_t i = 0; i < count; i++)
        dt[i] += delay;
    return kd_tracker_write(tracker, "dt", 0, count, dt, (kd_error **)error);
}

/* A solve is not tried on a deposit that takes every particle: with none, no map follows. */
bool kd_check_empty_buffers(kd_trial *trial, GError **error)
{
    const kd_code *code = trial->plugin->code;
    if (trial->plugin->kind != KD_ELEMENT || !code || !code->buffers[0].name)
        return kd_trial_skip(trial, "it is no element that reads buffers");
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        const kd_setting setting = {.precision = precision};
        g_autoptr(kd_tracker) fresh = kd_trial_start(trial, setting, error);
        g_autoptr(kd_tracker) late = fresh ? kd_trial_start(trial, setting, error) : NULL;
        if (!late || !kd_trial_walk(trial, fresh, 1, run_maps_alone, NULL, error) ||
            !delay_beam(late, error) || !kd_trial_walk(trial, late, 2, run_all, NULL, error))
            return false;
    }
    return kd_trial_pass(trial, "its maps stay finite on buffers that no particle has filled");
}
