/* Runs the plugin's functions one at a time, and looks at what each has changed. */
#include "trial.h"

#include <string.h>

enum { GUARD = 4096, GUARD_BYTE = 0xa5, TURNS = 4 };

static bool guard_holds(const char *memory, size_t size)
{
    for (size_t i = 0; i < GUARD; i++)
        if ((unsigned char)memory[size + i] != GUARD_BYTE)
            return false;
    return true;
}

static char *new_guarded(size_t size)
{
    return (char *)memset((char *)g_malloc0(size + GUARD) + size, GUARD_BYTE, GUARD) - size;
}

static bool check_turn(kd_tracker *tracker, const kd_element *element, GError **error)
{
    const kd_plugin *plugin = element->instance.plugin;
    const size_t size = plugin->code ? plugin->code->constants_size : 0;
    g_autofree char *constants = new_guarded(size), *state = new_guarded(plugin->state_size);
    for (int64_t turn = 0; plugin->turn && turn < TURNS; turn++) {
        const kd_clock clock = *kd_schedule_seek(&tracker->schedule, turn);
        kd_model_follow_programs(tracker->model, &clock);
        g_autofree void *self = g_memdup2(element->instance.self, plugin->self_size);
        plugin->turn(element->instance.self, &clock.start, state, memset(constants, 0, size));
        const char *fault = NULL;
        if (!guard_holds(constants, size))
            fault = "writes beyond kd_constants";
        else if (!guard_holds(state, plugin->state_size))
            fault = "writes beyond the .state_size that it declares";
        else if (self && memcmp(self, element->instance.self, plugin->self_size) != 0)
            fault = "changes `self`; keep what lasts from turn to turn in `state`";
        if (fault)
            return kd_fail(error, KD_ERROR_INPUT, "`turn` %s", fault);
    }
    return true;
}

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
                          const kd_particles *before, GError **error)
{
    const kd_model *model = backend->model;
    const kd_particles *beam = &backend->memory.beam;
    const size_t size = model->real_size;
    for (int64_t i = 0; i < beam->count; i++) {
        if (stage->kind != KD_STAGE_MAP && beam->state[i] != before->state[i])
            return kd_fail(error, KD_ERROR_INPUT,
                           "%s changes a particle's state; only a lossy_map may", name_of(stage));
        for (guint c = 0; c < model->columns->len; c++) {
            if (memcmp((char *)beam->columns[c] + (size_t)i * size,
                       (char *)before->columns[c] + (size_t)i * size, size) == 0)
                continue;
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

static bool run_step(kd_backend *backend, kd_step step, bool watched, GError **error)
{
    const kd_model *model = backend->model;
    const kd_pass pass = {.turn = step.turn, .steps = &step, .step_count = 1};
    if (!watched)
        return backend->class->run(backend, &pass, error);
    kd_particles before = backend->memory.beam;
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(g_free);
    for (guint c = 0; c < model->columns->len; c++)
        g_ptr_array_add(copies, before.columns[c] = g_memdup2(
                                    before.columns[c], (size_t)before.count * model->real_size));
    g_ptr_array_add(copies,
                    before.state = g_memdup2(before.state, (size_t)before.count * sizeof(int64_t)));
    g_autofree char *arena = g_memdup2(backend->memory.arena, model->arena_size);
    return backend->class->run(backend, &pass, error) &&
           compare_beams(backend, step.stage, &before, error) &&
           compare_arenas(backend, step.stage, arena, error);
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

static bool check_drawing(kd_tracker *tracker, int *watched, GError **error)
{
    const kd_element *distribution = tracker->model->distribution;
    g_autofree char *row = kd_tracker_distribution_row(tracker);
    const kd_window window = {.turns = 1, .rows = row};
    bool sound = tracker->backend->class->begin(tracker->backend, &window, error);
    for (*watched = 0; sound && *watched < (int)distribution->stages->len; ++*watched)
        sound = run_step(tracker->backend,
                         (kd_step){&g_array_index(distribution->stages, kd_stage, *watched), 0},
                         true, error);
    tracker->backend->window = NULL;
    return sound;
}

static bool check_stages(const kd_trial *trial, kd_tracker *tracker, int *watched, GError **error)
{
    const kd_model *model = tracker->model;
    kd_backend *backend = tracker->backend;
    g_autofree int64_t *state = g_new(int64_t, backend->memory.beam.count);
    lay_traps(backend, state);
    kd_window *window = &tracker->windows[0];
    if (!kd_tracker_reset_buffers(tracker, backend, error))
        return false;
    if (trial->plugin->kind == KD_DISTRIBUTION)
        return check_drawing(tracker, watched, error);
    for (int64_t turn = 0; turn < TURNS; turn++) {
        window->first_turn = turn;
        window->turns = 1;
        kd_schedule_fill(&tracker->schedule, window);
        if (!backend->class->begin(backend, window, error))
            return false;
        for (int i = 0; i < model->stage_count; i++) {
            const kd_stage *stage = model->stages[i];
            const bool own = kd_trial_concerns(trial, model, stage->element) &&
                             (stage->code || stage->kind == KD_STAGE_WHOLE_BEAM);
            *watched += own && turn == 0;
            if (turn % stage->every == 0 && !run_step(backend, (kd_step){stage, turn}, own, error))
                return false;
        }
    }
    return true;
}

bool kd_check_writes(kd_trial *trial, GError **error)
{
    int watched = 0;
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        g_autoptr(kd_tracker) tracker = kd_trial_start(
            trial, (kd_setting){.precision = precision, .spare_arena = GUARD}, error);
        if (!tracker)
            return false;
        const kd_model *model = tracker->model;
        for (int i = 0; i <= model->element_count; i++) {
            const kd_element *element =
                i < model->element_count ? &model->elements[i] : model->distribution;
            if (element && kd_trial_concerns(trial, model, element) &&
                !check_turn(tracker, element, error))
                return false;
        }
        watched = 0;
        if (!check_stages(trial, tracker, &watched, error))
            return false;
    }
    return kd_trial_pass(trial, "only what it declares, in `turn` and %d stage(s)", watched);
}
