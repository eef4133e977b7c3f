#include "trial.h"

#include "core/support/host.h"
#include "library/devices.h"

#include <math.h>
#include <string.h>

enum { PARTICLES = 25001 }; /* several threads' worth, with a ragged end */

/* clang-format off */
static const char test_ring[] = KD_JSON({
  "format": 1, "turns": 24,
  "ring": {"particle": "proton", "circumference": 6911.56, "gamma_transition": 22.8,
           "momentum": {"turn": [0, 1000], "value": [26e9, 26.1e9]}},
  "beam": {"intensity": 1e11, "particles": 1, "distribution": {"type": "gaussian", "sigma_dt": 4e-10, "matching": "linear"}},
  "elements": [{"type": "profile", "name": "profile", "bins": 128, "from": 0, "to": 5e-9},
               {"type": "impedance", "profile": "profile", "sources": []},
               {"type": "rf_kick", "harmonic": 4620, "voltage": 2e6},
               {"type": "drift"}]
});
/* clang-format on */

bool kd_trial_pass(kd_trial *trial, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    trial->remark = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return true;
}

bool kd_trial_skip(kd_trial *trial, const char *reason)
{
    trial->skipped = true;
    return kd_trial_pass(trial, "%s", reason);
}

static bool is_subject(const kd_trial *trial, const kd_instance *instance)
{
    return strcmp(instance->plugin->type, trial->plugin->type) == 0;
}

bool kd_trial_concerns(const kd_trial *trial, const kd_model *model, const kd_element *element)
{
    bool found = is_subject(trial, &element->instance);
    for (guint i = element->first_source; i < element->end_source; i++)
        found |= is_subject(trial, &g_array_index(model->reader.sources, kd_instance, i));
    return found;
}

/* Transverse columns that are all 0 would hide most mistakes. */
static bool spread_transversely(kd_tracker *tracker, GError **error)
{
    static const char *const names[] = {"x", "px", "y", "py"};
    const int64_t count = kd_tracker_get_particle_count(tracker);
    g_autofree double *values = g_new(double, count);
    for (size_t k = 0; k < G_N_ELEMENTS(names); k++) {
        if (!g_ptr_array_find_with_equal_func(tracker->model->columns, names[k], g_str_equal, NULL))
            continue;
        for (int64_t i = 0; i < count; i++)
            values[i] = (k % 2 ? 2e-5 : 1e-3) * sin((double)(i + 1) * sqrt(2 + (double)k));
        if (!kd_tracker_write(tracker, names[k], 0, count, values, (kd_error **)error))
            return false;
    }
    return true;
}

kd_tracker *kd_trial_start(const kd_trial *trial, kd_setting setting, GError **error)
{
    g_autoptr(kd_tracker) tracker =
        kd_tracker_new(trial->lattice, trial->registry, setting.precision, (kd_error **)error);
    if (!tracker)
        return NULL;
    tracker->device = setting.gpu ? 0 : KD_DEVICE_CPU;
    tracker->threads = MAX(setting.threads, 1);
    tracker->widest = MAX((int)kd_host_instruction_set() - setting.narrower, KD_BASELINE);
    tracker->fusion = !setting.unfused;
    tracker->model->arena_size += setting.spare_arena;
    const bool spreads = !trial->given && trial->plugin->kind != KD_DISTRIBUTION;
    if (!kd_tracker_load_beam(tracker, (kd_error **)error) ||
        (spreads && !spread_transversely(tracker, error)))
        return NULL;
    /* The trial is of the plugin, not of whether single precision suits the beam. */
    tracker->resolution_checked = true;
    return g_steal_pointer(&tracker);
}

bool kd_trial_run_step(kd_backend *backend, kd_step step, GError **error)
{
    const kd_pass pass = {.turn = step.turn, .steps = &step, .step_count = 1};
    return backend->class->run(backend, &pass, error);
}

bool kd_trial_walk(const kd_trial *trial, kd_tracker *tracker, int64_t turns, kd_trial_step take,
                   void *user, GError **error)
{
    const kd_model *model = tracker->model;
    kd_backend *backend = tracker->backend;
    kd_window *window = &tracker->windows[0];
    for (int64_t turn = 0; turn < turns; turn++) {
        window->first_turn = turn;
        window->turns = 1;
        window->row_size = model->row_size;
        kd_schedule_fill(&tracker->schedule, window);
        if (!backend->class->begin(backend, window, error))
            return false;
        for (int i = 0; i < model->stage_count; i++)
            if (turn % model->stages[i]->every == 0 &&
                !take(trial, backend, (kd_step){model->stages[i], turn}, user, error))
                return false;
    }
    return true;
}

static bool check_loading(kd_trial *trial, GError **error)
{
    static const char *const kinds[] = {"element", "impedance source", "distribution"};
    g_autofree char *path = g_strconcat(trial->file, ":", trial->path, NULL);
    if (!g_file_test(trial->file, G_FILE_TEST_IS_REGULAR))
        return kd_fail(error, KD_ERROR_INPUT, "%s: no such file", trial->file);
    if (!(trial->registry = kd_registry_new(path, (kd_error **)error)))
        return false;
    const kd_plugin *plugin = trial->plugin = kd_registry_get_first(trial->registry);
    return kd_trial_pass(trial, "the %s \"%s\" %s, for ABI %u", kinds[plugin->kind], plugin->type,
                         plugin->version, plugin->abi_version);
}

/* The drift gives up the length of the subject. A mistake in that shows when it is tracked. */
static int make_room(const kd_trial *trial, json_t *subject)
{
    const json_t *root = trial->lattice->root;
    kd_reader reader;
    kd_instance instance;
    double rest =
        json_number_value(json_object_get(json_object_get(root, "ring"), "circumference"));
    kd_reader_init(&reader, trial->lattice, trial->registry, KD_PRECISION_DOUBLE);
    if (kd_read_instance(&reader, subject, KD_ELEMENT, NULL, &instance, &reader.root, NULL))
        rest -= instance.plugin->length(instance.self);
    kd_reader_clear(&reader);
    return json_object_set_new(json_array_get(json_object_get(root, "elements"), 3), "length",
                               json_real(rest));
}

/* Puts the plugin's example into the test ring, in the place of the impedance or of its like. */
static bool make_example_ring(kd_trial *trial, GError **error)
{
    const kd_plugin *plugin = trial->plugin;
    json_error_t fault;
    g_autoptr(json_t) subject = json_loads(plugin->example ? plugin->example : "{}", 0, &fault);
    if (!json_is_object(subject))
        return kd_fail(error, KD_ERROR_INPUT, "its .example is no JSON object%s%s",
                       subject ? "" : ": ", subject ? "" : fault.text);
    if (!(trial->lattice = kd_lattice_parse(test_ring, "its .example", (kd_error **)error)))
        return false;
    json_t *elements = json_object_get(trial->lattice->root, "elements");
    int status = json_object_set_new(subject, "type", json_string(plugin->type));
    const bool sliced = plugin->wake_part || json_object_get(subject, "slices");
    if (sliced)
        status |=
            json_array_set_new(
                elements, 0,
                json_pack("{sssisisf}", "type", "slices", "bins", 40, "from", 0, "to", 5e-9)) |
            json_array_set_new(
                elements, 1, json_pack("{sssss[]}", "type", "wake", "slices", "slices", "sources"));
    if (plugin->kind == KD_SOURCE)
        status |=
            json_array_append(json_object_get(json_array_get(elements, 1), "sources"), subject);
    else if (plugin->kind == KD_ELEMENT)
        status |= json_array_set(elements, 1, subject) |
                  (plugin->arc_length ? json_array_remove(elements, 3) : 0) |
                  (plugin->length ? make_room(trial, subject) : 0);
    else
        status |=
            json_array_remove(elements, 1) |
            json_object_set(json_object_get(trial->lattice->root, "beam"), "distribution", subject);
    return status == 0 || kd_fail(error, KD_ERROR_RUN, "no memory for the lattice");
}

/* For an element that takes the ring's optics, which suit spread_transversely. */
static kd_tracker *start_with_optics(const kd_trial *trial)
{
    json_t *map = json_pack("{sss{sfsisi}s{sfsi}}", "type", "transverse_map", "x", "tune", 20.13,
                            "beta", 50, "dispersion", 2, "y", "tune", 20.18, "beta", 50);
    return json_array_append_new(json_object_get(trial->lattice->root, "elements"), map) == 0
               ? kd_trial_start(trial, (kd_setting){0}, NULL)
               : NULL;
}

static bool check_example(kd_trial *trial, GError **error)
{
    if (trial->given && !(trial->lattice = kd_lattice_copy(trial->given)))
        return kd_fail(error, KD_ERROR_RUN, "no memory for the lattice");
    if (!trial->given && !make_example_ring(trial, error))
        return false;
    json_t *beam = json_object_get(trial->lattice->root, "beam");
    if (json_object_get(beam, "particles") &&
        json_object_set_new(beam, "particles", json_integer(PARTICLES)) != 0)
        return kd_fail(error, KD_ERROR_RUN, "no memory for the lattice");
    g_autoptr(GError) cause = NULL;
    g_autoptr(kd_tracker) tracker = kd_trial_start(trial, (kd_setting){0}, &cause);
    if (!tracker && (trial->given || !(tracker = start_with_optics(trial))))
        return kd_fail(error, KD_ERROR_INPUT, "%s%s", cause->message,
                       trial->given || strstr(cause->message, "broken plugin")
                           ? ""
                           : " (mend .example, or give a --lattice that uses it)");
    if (!g_ptr_array_find(tracker->model->plugins, trial->plugin, NULL))
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s does not use the type \"%s\"; give a lattice that does",
                       trial->lattice->file, trial->plugin->type);
    return kd_check_tracking(trial, error);
}

const kd_element *kd_trial_subject(const kd_trial *trial, const kd_model *model)
{
    for (int i = 0; i < model->element_count; i++)
        if (kd_trial_concerns(trial, model, &model->elements[i]))
            return &model->elements[i];
    return model->distribution;
}

static bool check_compiling(kd_trial *trial, GError **error)
{
    if (!trial->plugin->code)
        return kd_trial_skip(trial, "it has no kernel file");
    if (!trial->plugin->code->source)
        return kd_trial_skip(trial, "it withholds its source, and so cannot fuse");
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        g_autoptr(kd_tracker) tracker =
            kd_trial_start(trial, (kd_setting){.precision = precision}, error);
        g_autoptr(GError) cause = NULL;
        bool tried = false, fused = false;
        if (!tracker)
            return false;
        kd_model *model = tracker->model;
        const kd_device_kind *accelerator = kd_usual_accelerator(&cause);
        if (!accelerator ||
            !accelerator->compile_code(kd_element_code(kd_trial_subject(trial, model)),
                                       model->real_size, &tried, &cause))
            return tried ? kd_fail(error, KD_ERROR_INPUT, "%s", cause->message)
                         : kd_trial_skip(trial, cause->message);
        g_autoptr(kd_plan) plan = kd_plan_new(model, true);
        g_autofree char *outcome = accelerator->try_compiling(model, plan, PARTICLES, &fused);
        if (!fused)
            return kd_fail(error, KD_ERROR_INPUT, "with its neighbours it %s", outcome);
    }
    return kd_trial_pass(trial, "under NVRTC, alone and fused");
}

bool kd_check_plugin(const char *file, const char *path, const kd_lattice *lattice,
                     kd_verdict_callback callback, void *user)
{
    KD_REQUIRE(NULL, false, file);
    /* After a vital check has failed, the later ones cannot run, or not safely. */
    static const struct {
        const char *name;
        bool (*run)(kd_trial *trial, GError **error);
        bool vital;
    } checks[] = {{"loads", check_loading, true},
                  {"declarations", kd_check_declarations, true},
                  {"columns", kd_check_columns, false},
                  {"tracks", check_example, true},
                  {"compiles", check_compiling, false},
                  {"constants", kd_check_constants, false},
                  {"writes", kd_check_writes, false},
                  {"cells", kd_check_cells, false},
                  {"empty", kd_check_empty_buffers, false},
                  {"same bits", kd_check_same_bits, false},
                  {"restores", kd_check_restoring, false},
                  {"GPU", kd_check_gpu, false},
                  {"symplectic", kd_check_symplectic, false},
                  {"inverse", kd_check_inverse, false},
                  {"spectrum", kd_check_spectrum, false}};
    kd_trial trial = {.file = file, .path = path, .given = lattice};
    bool all = true, stopped = false;
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        g_autoptr(GError) fault = NULL;
        if (callback)
            callback(user, checks[i].name, KD_STARTED, "");
        trial.skipped = false;
        const bool passed = stopped ? kd_trial_skip(&trial, "after the failure above")
                                    : checks[i].run(&trial, &fault);
        if (callback)
            callback(user, checks[i].name,
                     passed ? (trial.skipped ? KD_SKIPPED : KD_PASSED) : KD_FAILED,
                     fault ? fault->message : trial.remark);
        g_clear_pointer(&trial.remark, g_free);
        all &= passed;
        stopped |= !passed && checks[i].vital;
    }
    kd_lattice_free(trial.lattice);
    kd_registry_free(trial.registry);
    return all;
}
