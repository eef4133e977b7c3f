/* Runs that must end alike: on any threads and vectors, cut anywhere, restored, and on a GPU. */
#include "library/devices.h"
#include "trial.h"

#include <math.h>
#include <string.h>

/* Lists of doubles: each column, the states, and each monitor's records. */
typedef struct {
    GPtrArray *names, *lists;
    guint columns;
    const kd_tracker *tracker;
    bool exact_on_gpu;
} outcome;

static void outcome_clear(outcome *result)
{
    g_clear_pointer(&result->names, g_ptr_array_unref);
    g_clear_pointer(&result->lists, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(outcome, outcome_clear)

static bool keep_record(void *user, size_t monitor, int64_t turn, double time, const double *values)
{
    const outcome *result = user;
    (void)turn, (void)time;
    g_array_append_vals(result->lists->pdata[result->columns + 1 + monitor], values,
                        (guint)kd_tracker_get_record_length(result->tracker, monitor));
    return true;
}

static void attach(outcome *result, kd_tracker *tracker)
{
    const kd_model *model = tracker->model;
    result->tracker = tracker;
    kd_tracker_on_record(tracker, keep_record, result);
    if (result->names)
        return;
    result->columns = model->columns->len;
    result->names = g_ptr_array_new_with_free_func(g_free);
    result->lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint c = 0; c < model->columns->len; c++)
        g_ptr_array_add(result->names, g_strdup(model->columns->pdata[c]));
    g_ptr_array_add(result->names, g_strdup("the state"));
    for (size_t i = 0; i < model->monitors->len; i++)
        g_ptr_array_add(result->names,
                        g_strconcat("the records of ", kd_tracker_get_monitor(tracker, i), NULL));
    for (guint i = 0; i < result->names->len; i++)
        g_ptr_array_add(result->lists, g_array_new(FALSE, FALSE, sizeof(double)));
    /* An FFT, or a kernel that a plugin launches itself, may add up in another order. */
    result->exact_on_gpu = true;
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        result->exact_on_gpu &=
            !stage->on_device && stage->kind != KD_STAGE_GRID_CONVOLUTION &&
            (stage->kind != KD_STAGE_CONVOLUTION || kd_convolution_is_small(&stage->convolution));
    }
}

static bool go_to(kd_tracker *tracker, int64_t turn, int64_t element, GError **error)
{
    return kd_tracker_track_range(tracker, tracker->position, (kd_position){turn, element},
                                  (kd_error **)error);
}

static bool finish(outcome *result, kd_tracker *tracker, GError **error)
{
    const int64_t count = kd_tracker_get_particle_count(tracker);
    g_autofree int64_t *states = g_new(int64_t, count);
    if (!go_to(tracker, KD_TRIAL_TURNS, 0, error) ||
        !kd_read_states(tracker->backend, 0, count, states, error))
        return false;
    for (guint c = 0; c <= result->columns; c++) {
        double *values = (void *)g_array_set_size(result->lists->pdata[c], (guint)count)->data;
        if (c < result->columns && !kd_read_column(tracker->backend, c, 0, count, values, error))
            return false;
        for (int64_t i = 0; c == result->columns && i < count; i++)
            values[i] = (double)MIN(states[i], 1);
    }
    return true;
}

static bool run(const kd_trial *trial, kd_setting setting, bool in_pieces, outcome *result,
                GError **error)
{
    g_autoptr(kd_tracker) tracker = kd_trial_start(trial, setting, error);
    if (!tracker)
        return false;
    if (setting.gpu && !setting.unfused && strstr(tracker->backend->description, "not fused"))
        return kd_fail(error, KD_ERROR_RUN, "%s",
                       (char *)g_queue_peek_tail(&tracker->model->warnings));
    attach(result, tracker);
    for (int64_t turn = 1; in_pieces && turn < KD_TRIAL_TURNS; turn += 5)
        for (int element = 0; element < MIN(tracker->model->element_count, 100); element++)
            if (!go_to(tracker, turn, element, error))
                return false;
    return finish(result, tracker, error);
}

/* `tolerance` is relative to the largest number in a list. */
static bool compare(const outcome *expected, const outcome *got, double tolerance, const char *how,
                    const char *cure, GError **error)
{
    for (guint k = 0; k < expected->lists->len; k++) {
        const GArray *first = expected->lists->pdata[k], *second = got->lists->pdata[k];
        const double *a = (void *)first->data, *b = (void *)second->data;
        double scale = 0;
        for (guint i = 0; i < first->len; i++)
            scale = fmax(scale, fabs(a[i]));
        for (guint i = 0; i < first->len; i++)
            if (!(a[i] == b[i] || fabs(a[i] - b[i]) <= tolerance * scale ||
                  (isnan(a[i]) && isnan(b[i]))))
                return kd_fail(error, KD_ERROR_INPUT,
                               "%s, item %u of %s is %.17g and not %.17g; %s", how, i,
                               (char *)expected->names->pdata[k], b[i], a[i], cure);
    }
    return true;
}

static const char *const precision_names[] = {"double", "single"};

bool kd_check_tracking(kd_trial *trial, GError **error)
{
    guint count = 0, alive = 0;
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        g_auto(outcome) result = {0};
        if (!run(trial, (kd_setting){.precision = precision}, false, &result, error))
            return false;
        const GArray *states = result.lists->pdata[result.columns];
        count = states->len;
        alive = 0;
        for (guint i = 0; i < count; i++) {
            alive += g_array_index(states, double, i) > 0;
            /* The lost too, since a drift loses a particle for being NaN. */
            for (guint c = 0; c < result.columns; c++)
                if (!isfinite(g_array_index((GArray *)result.lists->pdata[c], double, i)))
                    return kd_fail(error, KD_ERROR_INPUT,
                                   "in %s precision, %s of particle %u ends not finite",
                                   precision_names[precision], (char *)result.names->pdata[c], i);
        }
    }
    if (alive == 0)
        return kd_fail(error, KD_ERROR_INPUT,
                       "no particle lives to show anything; try it more gently");
    return kd_trial_pass(trial, "%u particles for %d turns, in both precisions; %u live", count,
                         KD_TRIAL_TURNS, alive);
}

bool kd_check_same_bits(kd_trial *trial, GError **error)
{
    static const struct {
        kd_setting setting;
        bool in_pieces;
        const char *how;
    } ways[] = {{{0}, false, "in a second run"},
                {{.threads = 3}, false, "on 3 threads"},
                {{.narrower = 1}, false, "with narrower vectors"},
                {{.narrower = 2}, false, "with the baseline's vectors"},
                {{0}, true, "stopping after each element"}};
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        g_auto(outcome) expected = {0};
        if (!run(trial, (kd_setting){.precision = precision}, false, &expected, error))
            return false;
        for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
            g_auto(outcome) got = {0};
            kd_setting setting = ways[i].setting;
            setting.precision = precision;
            if (!run(trial, setting, ways[i].in_pieces, &got, error) ||
                !compare(&expected, &got, 0, ways[i].how,
                         "look for static variables, uninitialised ones, and random numbers that "
                         "are not kd_random's",
                         error))
                return false;
        }
    }
    return kd_trial_pass(trial, "for any threads, vector width and cutting");
}

/* All that the core holds of a run, between two trackers on the CPU. */
static void copy_run(kd_tracker *to, kd_tracker *from)
{
    const kd_model *model = from->model;
    const kd_memory *saved = &from->backend->memory, *memory = &to->backend->memory;
    const size_t count = (size_t)saved->beam.count;
    for (guint c = 0; c < model->columns->len; c++)
        memcpy(memory->beam.columns[c], saved->beam.columns[c], count * model->real_size);
    if (saved->beam.state)
        memcpy(memory->beam.state, saved->beam.state, count * sizeof(int64_t));
    memcpy(memory->arena, saved->arena, model->arena_size);
    memcpy(memory->status, saved->status, kd_status_size(model));
    kd_schedule_seek(&from->schedule, from->position.turn);
    kd_schedule_restore(&to->schedule, &from->schedule.now);
    to->position = from->position;
    to->reached = from->reached;
    to->started = from->started;
    to->injected = from->injected;
}

bool kd_check_restoring(kd_trial *trial, GError **error)
{
    g_auto(outcome) expected = {0}, got = {0};
    if (!run(trial, (kd_setting){0}, false, &expected, error))
        return false;
    g_autoptr(kd_tracker) tracker = NULL;
    for (int64_t turn = 5; turn < KD_TRIAL_TURNS + 5; turn += 5) {
        kd_tracker *fresh = kd_trial_start(trial, (kd_setting){0}, error);
        if (!fresh)
            return false;
        if (tracker)
            copy_run(fresh, tracker);
        kd_tracker_free(tracker);
        tracker = fresh;
        attach(&got, tracker);
        if (turn < KD_TRIAL_TURNS &&
            !go_to(tracker, turn, turn % tracker->model->element_count, error))
            return false;
    }
    return finish(&got, tracker, error) &&
           compare(&expected, &got, 0, "after saving and restoring",
                   "keep all that lasts in buffers or in `state`, as plain numbers", error) &&
           kd_trial_pass(trial, "from its buffers and state alone");
}

bool kd_check_gpu(kd_trial *trial, GError **error)
{
    const kd_code *code = trial->plugin->code;
    if (kd_count_cards(kd_usual_accelerator(NULL)) == 0)
        return kd_trial_skip(trial, "there is none here");
    if (code && !code->source && !code->fatbin)
        return kd_trial_skip(trial, "it was built for the CPU only");
    bool exact = true;
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        g_auto(outcome) expected = {0};
        if (!run(trial, (kd_setting){.precision = precision}, false, &expected, error))
            return false;
        exact = expected.exact_on_gpu;
        const double tolerance = exact ? 0 : (precision == KD_PRECISION_SINGLE ? 1e-4 : 1e-11);
        for (int unfused = 0; unfused < 2; unfused++) {
            g_auto(outcome) got = {0};
            g_autofree char *how =
                g_strdup_printf("%s on the GPU in %s precision", unfused ? "unfused" : "fused",
                                precision_names[precision]);
            if (!run(trial, (kd_setting){.precision = precision, .gpu = true, .unfused = unfused},
                     false, &got, error) ||
                !compare(&expected, &got, tolerance, how,
                         "use only the dialect's functions, and the same code for both", error))
                return false;
        }
    }
    return kd_trial_pass(trial, "%s the CPU, fused and unfused",
                         exact ? "the same bits as" : "within rounding of");
}
