/* Calls the plugin's `turn`, and looks at what it has changed and made. */
#include "trial.h"

#include <dlfcn.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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

/* A word is taken for a pointer if it leads into a loaded library, or to mapped memory and is
 * another in a second tracker. */
static bool holds_a_pointer(const GString *constants, const GString *of_twin)
{
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t offset = 0; offset + sizeof(char *) <= constants->len; offset += sizeof(char *)) {
        char *word = NULL;
        Dl_info library;
        memcpy(&word, constants->str + offset, sizeof word);
        const bool differs = memcmp(&word, of_twin->str + offset, sizeof word) != 0;
        if ((uintptr_t)word >> 32 &&
            (differs ? msync(word - (uintptr_t)word % page, 1, MS_ASYNC) == 0
                     : dladdr(word, &library) != 0))
            return true;
    }
    return false;
}

/* Appends the constants of a few turns to `made`. `nudged`, if not NULL, is a program's member. */
static bool run_turns(kd_tracker *tracker, const kd_element *element, double *nudged, GString *made,
                      GError **error)
{
    const kd_instance *instance = &element->instance;
    const kd_plugin *plugin = instance->plugin;
    const size_t size = element->constants_size;
    g_autofree char *constants = new_guarded(size), *state = new_guarded(plugin->state_size);
    for (int64_t turn = 0; (plugin->turn || plugin->draw) && turn < TURNS; turn++) {
        const kd_clock clock = *kd_schedule_seek(&tracker->schedule, turn);
        kd_model_follow_programs(tracker->model, &clock);
        const double value = nudged ? *nudged : 0;
        if (nudged)
            *nudged = value == 0 ? 1 : 0.75 * value;
        g_autofree void *self = g_memdup2(instance->self, plugin->self_size);
        memset(constants, 0, size);
        if (plugin->turn) {
            kd_element_evaluate(element, &clock, &clock.start, tracker->schedule.now.state, state,
                                constants);
        } else {
            kd_element_point_at_tables(element, constants, true);
            plugin->draw(instance->self, tracker->model->beam.list, 0, constants);
            kd_element_point_at_tables(element, constants, false);
        }
        const char *fault = NULL;
        if (!guard_holds(constants, size))
            fault = "writes beyond kd_constants";
        else if (!guard_holds(state, plugin->state_size))
            fault = "writes beyond the .state_size that it declares";
        else if (self && memcmp(self, instance->self, plugin->self_size) != 0)
            fault = "changes `self`; keep what lasts from turn to turn in `state`";
        if (fault)
            return kd_fail(error, KD_ERROR_INPUT, "`turn` %s", fault);
        if (nudged)
            *nudged = value;
        g_string_append_len(made, constants, (gssize)size);
    }
    return true;
}

static bool check_steadiness(kd_tracker *tracker, const kd_element *element, GError **error)
{
    if (!element->instance.plugin->turn || !kd_element_is_steady(element))
        return true;
    const size_t size = element->constants_size;
    g_autofree char *now = g_malloc0(size + 1), *later = g_malloc0(size + 1);
    kd_reference reference = kd_schedule_seek(&tracker->schedule, 0)->start;
    kd_element_evaluate(element, NULL, &reference, NULL, &(char){0}, now);
    for (int i = 0; i < TURNS; i++) {
        reference.turn += 1 + 2 * reference.turn;
        reference.time = (double)reference.turn * reference.period;
        kd_element_evaluate(element, NULL, &reference, NULL, &(char){0}, memset(later, 0, size));
        if (memcmp(now, later, size) != 0)
            return kd_fail(error, KD_ERROR_INPUT,
                           "it claims steady constants, but they follow the turn or the time; "
                           "leave that extension out");
    }
    return true;
}

static bool check_instance(const kd_trial *trial, kd_tracker *tracker, kd_tracker *twin,
                           GError **error)
{
    const kd_element *element = kd_trial_subject(trial, tracker->model);
    const kd_instance *instance = &element->instance;
    g_autoptr(GString) usual = g_string_new(NULL), of_twin = g_string_new(NULL);
    if (!run_turns(tracker, element, NULL, usual, error) ||
        !run_turns(twin, kd_trial_subject(trial, twin->model), NULL, of_twin, error))
        return false;
    if (!check_steadiness(tracker, element, error))
        return false;
    if (holds_a_pointer(usual, of_twin))
        return kd_fail(
            error, KD_ERROR_INPUT,
            "`turn` puts a pointer into kd_constants, which a GPU cannot follow; use a buffer");
    /* In a lattice of the author's, a parameter may well be switched off by another. */
    const kd_parameter *parameter = trial->given ? NULL : instance->plugin->parameters;
    for (; instance->plugin->kind == KD_ELEMENT && parameter && parameter->name; parameter++) {
        double *member = (void *)((char *)instance->self + parameter->offset);
        if (parameter->type != KD_PROGRAM || isnan(*member))
            continue;
        g_autoptr(GString) nudged = g_string_new(NULL);
        if (!run_turns(tracker, element, member, nudged, error))
            return false;
        if (g_string_equal(usual, nudged))
            return kd_fail(
                error, KD_ERROR_INPUT,
                "the constants do not follow the program \"%s\"; read it in `turn`, not in "
                "`create`, and name that function in .turn",
                parameter->name);
    }
    return true;
}

bool kd_check_constants(kd_trial *trial, GError **error)
{
    if (trial->plugin->kind == KD_SOURCE)
        return kd_trial_skip(trial, "a source has none");
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        const kd_setting setting = {.precision = precision};
        g_autoptr(kd_tracker) tracker = kd_trial_start(trial, setting, error);
        g_autoptr(kd_tracker) twin = tracker ? kd_trial_start(trial, setting, error) : NULL;
        if (!twin || !check_instance(trial, tracker, twin, error))
            return false;
    }
    return kd_trial_pass(trial, "`turn` stays in its own memory, and follows the programs");
}
