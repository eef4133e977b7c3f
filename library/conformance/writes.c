/* Runs the plugin's stages one at a time, and looks at what each has changed. */
#include "trial.h"

#include <math.h>
#include <string.h>

/* The guard reads as NaN in any precision, so what is read from it shows too. */
enum { GUARD = 4096, GUARD_BYTE = 0xff, TURNS = 4 };

typedef struct {
    int stages;
    bool acts; /* on some particle */
} findings;

static const char *name_of(const kd_stage *stage)
{
    return stage->code ? stage->code->name : "the whole-beam function";
}

static bool may_write_column(const kd_stage *stage, guint column)
{
    const kd_access *columns = kd_element_code(stage->element)->columns;
    for (int k = 0; columns[k].name; k++)
        if (stage->element->binding.column[k] == column && columns[k].written)
            return stage->kind == KD_STAGE_MAP || stage->kind == KD_STAGE_WHOLE_BEAM;
    return false;
}

static bool may_write_store(const kd_stage *stage, const kd_store *store)
{
    const kd_access *buffers = kd_element_code(stage->element)->buffers;
    for (int k = 0; !kd_stage_takes_particles(stage) && buffers[k].name; k++)
        if (stage->element->bound[k] == store && buffers[k].written)
            return true;
    return stage->output == store;
}

static bool compare_beams(const kd_backend *backend, const kd_stage *stage,
                          const kd_particles *before, findings *found, GError **error)
{
    const kd_model *model = backend->model;
    const kd_particles *beam = &backend->memory.beam;
    const size_t size = model->real_size;
    for (int64_t i = 0; i < beam->count; i++) {
        found->acts |= beam->state[i] != before->state[i];
        if (stage->kind != KD_STAGE_MAP && beam->state[i] != before->state[i])
            return kd_fail(error, KD_ERROR_INPUT,
                           "%s changes a particle's state; only a lossy_map may", name_of(stage));
        for (guint c = 0; c < model->columns->len; c++) {
            if (memcmp((char *)beam->columns[c] + (size_t)i * size,
                       (char *)before->columns[c] + (size_t)i * size, size) == 0)
                continue;
            found->acts = true;
            if (size == sizeof(float) ? isnan(((float *)beam->columns[c])[i])
                                      : isnan(((double *)beam->columns[c])[i]))
                return kd_fail(error, KD_ERROR_INPUT,
                               "%s, or a stage before it, reads beyond the end of a buffer",
                               name_of(stage));
            if (!may_write_column(stage, c))
                return kd_fail(error, KD_ERROR_INPUT,
                               "%s changes the column %s, which KD_COLUMNS does not list as write",
                               name_of(stage), (char *)model->columns->pdata[c]);
            if (before->state[i] <= 0)
                return kd_fail(
                    error, KD_ERROR_INPUT,
                    "%s moves a lost particle; pass over those whose state is not above 0",
                    name_of(stage));
        }
    }
    return true;
}

static bool compare_arenas(const kd_backend *backend, const kd_stage *stage, const char *before,
                           GError **error)
{
    const GPtrArray *stores = backend->model->stores;
    for (guint i = 0; i < stores->len; i++) {
        const kd_store *store = stores->pdata[i];
        const size_t end = store->offset + kd_store_size(store);
        const size_t next = i + 1 < stores->len ? ((kd_store *)stores->pdata[i + 1])->offset
                                                : backend->model->arena_size;
        if (!may_write_store(stage, store) &&
            memcmp(backend->memory.arena + store->offset, before + store->offset,
                   kd_store_size(store)) != 0)
            return kd_fail(error, KD_ERROR_INPUT, "%s changes the buffer \"%s\", %s",
                           name_of(stage), store->name,
                           kd_stage_takes_particles(stage)
                               ? "but a function of one particle may only read buffers"
                               : "which KD_BUFFERS does not list as write");
        if (memcmp(backend->memory.arena + end, before + end, next - end) != 0)
            return kd_fail(error, KD_ERROR_INPUT,
                           "%s writes beyond the %" G_GINT64_FORMAT " items of the buffer \"%s\"",
                           name_of(stage), store->buffer.length, store->name);
    }
    return true;
}

/* A GPU runs the items of a solve all at once; backwards is the nearest that one thread comes. */
static bool check_order(kd_backend *backend, kd_step step, const char *before, GError **error)
{
    const size_t size = backend->model->arena_size;
    g_autofree char *backwards = g_memdup2(before, size);
    for (int64_t item = step.stage->binding.cells - 1; item >= 0; item--)
        step.stage->code->loop[KD_BASELINE](
            &step.stage->binding, &(kd_work){.chunk = item,
                                             .count = 1,
                                             .arena = backwards,
                                             .row = kd_window_row(backend->window, step.turn)});
    return memcmp(backwards, backend->memory.arena, size) == 0 ||
           kd_fail(
               error, KD_ERROR_INPUT,
               "the items of %s depend on their order; let none read or write what another writes",
               name_of(step.stage));
}

static bool run_step(kd_backend *backend, kd_step step, findings *found, GError **error)
{
    const kd_model *model = backend->model;
    kd_particles before = backend->memory.beam;
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(g_free);
    for (guint c = 0; c < model->columns->len; c++)
        g_ptr_array_add(copies, before.columns[c] = g_memdup2(
                                    before.columns[c], (size_t)before.count * model->real_size));
    g_ptr_array_add(copies,
                    before.state = g_memdup2(before.state, (size_t)before.count * sizeof(int64_t)));
    g_autofree char *arena = g_memdup2(backend->memory.arena, model->arena_size);
    return kd_trial_run_step(backend, step, error) &&
           compare_beams(backend, step.stage, &before, found, error) &&
           compare_arenas(backend, step.stage, arena, error) &&
           (step.stage->kind != KD_STAGE_SOLVE || check_order(backend, step, arena, error));
}

/* Marks some particles as lost, and fills the gaps between the buffers with a pattern. */
static void lay_traps(kd_backend *backend, int64_t *state)
{
    const kd_model *model = backend->model;
    for (int64_t i = 0; i < backend->memory.beam.count; i++)
        state[i] = i % 100 != 1;
    backend->memory.beam.state = state;
    backend->memory.beam.lent_state = true;
    memset(backend->memory.arena, GUARD_BYTE, model->arena_size);
}

static bool check_drawing(kd_tracker *tracker, findings *found, GError **error)
{
    const kd_element *distribution = tracker->model->distribution;
    g_autofree char *row = kd_distribution_row(tracker->model, 0);
    const kd_window window = {.turns = 1, .rows = row};
    const kd_model *model = tracker->model;
    for (guint c = 0; c < model->columns->len; c++)
        memset(tracker->backend->memory.beam.columns[c], 0,
               (size_t)tracker->backend->memory.beam.count * model->real_size);
    bool sound = tracker->backend->class->begin(tracker->backend, &window, error);
    for (; sound && found->stages < (int)distribution->stages->len; found->stages++)
        sound =
            run_step(tracker->backend,
                     (kd_step){&g_array_index(distribution->stages, kd_stage, found->stages), 0},
                     found, error);
    tracker->backend->window = NULL;
    return sound;
}

static bool take_step(const kd_trial *trial, kd_backend *backend, kd_step step, void *found,
                      GError **error)
{
    if (!kd_trial_concerns(trial, backend->model, step.stage->element) ||
        !(step.stage->code || step.stage->kind == KD_STAGE_WHOLE_BEAM))
        return kd_trial_run_step(backend, step, error);
    ((findings *)found)->stages += step.turn == 0;
    return run_step(backend, step, found, error);
}

static bool check_stages(const kd_trial *trial, kd_tracker *tracker, findings *found,
                         GError **error)
{
    kd_backend *backend = tracker->backend;
    g_autofree int64_t *state = g_new(int64_t, backend->memory.beam.count);
    lay_traps(backend, state);
    if (!kd_tracker_reset_buffers(tracker, backend, error))
        return false;
    return trial->plugin->kind == KD_DISTRIBUTION
               ? check_drawing(tracker, found, error)
               : kd_trial_walk(trial, tracker, TURNS, take_step, found, error);
}

/* A plugin that could move or lose particles, but does not, would pass every other check. */
static bool should_act(const kd_trial *trial)
{
    const kd_code *code = trial->plugin->code;
    bool could = false;
    for (int k = 0; code && code->columns[k].name; k++)
        could |= code->columns[k].written;
    for (int k = 0; code && code->stages[k].name; k++)
        could |= code->stages[k].kind == KD_CODE_lossy_map;
    return could && !trial->given;
}

bool kd_check_writes(kd_trial *trial, GError **error)
{
    findings found = {0};
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        g_autoptr(kd_tracker) tracker = kd_trial_start(
            trial, (kd_setting){.precision = precision, .spare_arena = GUARD}, error);
        found.stages = 0;
        if (!tracker || !check_stages(trial, tracker, &found, error))
            return false;
    }
    if (!found.acts && should_act(trial))
        return kd_fail(
            error, KD_ERROR_INPUT,
            "it changes no particle in %d turns; look for a stage that `create` does not "
            "add, or make .example stronger",
            TURNS);
    return kd_trial_pass(trial, "only what it declares, in %d stage(s)", found.stages);
}
