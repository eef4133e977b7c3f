/* Changes parameters between calls. Kernels take all numbers as data, so none is compiled again. */
#include "tracker.h"

#include "core/model/physics.h"

#include <math.h>
#include <string.h>

enum { MOST_SAMPLES = 1 << 16 };

void kd_tracker_pause(kd_tracker *tracker)
{
    kd_schedule_pause(&tracker->schedule, tracker->position);
}

void kd_tracker_resume(kd_tracker *tracker)
{
    double weight = tracker->weight;
    if (isnan(weight))
        weight = tracker->weighed_count > 0
                     ? tracker->model->beam.intensity / (double)tracker->weighed_count
                     : 0;
    kd_schedule_resume(&tracker->schedule, tracker->model, weight, tracker->weighed_count);
    kd_tracker_forget_windows(tracker);
}

void kd_tracker_share_intensity(kd_tracker *tracker, int64_t particles)
{
    kd_tracker_pause(tracker);
    tracker->weighed_count = particles;
    kd_tracker_resume(tracker);
}

bool kd_tracker_set_weight(kd_tracker *tracker, double weight, kd_error **error)
{
    KD_ENTER(error, false, tracker);
    if (!(weight >= 0 && isfinite(weight)))
        return kd_fail(kd_gerror(error), KD_ERROR_INPUT,
                       "a weight of %g is out of range; it must be at least 0", weight);
    tracker->count_given = false;
    if (weight != tracker->weight) {
        kd_tracker_pause(tracker);
        tracker->weight = weight;
        kd_tracker_resume(tracker);
    }
    return true;
}

bool kd_tracker_set_macroparticles(kd_tracker *tracker, int64_t count, kd_error **error)
{
    KD_ENTER(error, false, tracker);
    if (count < 1 || isnan(tracker->model->beam.intensity))
        return kd_fail(kd_gerror(error), KD_ERROR_INPUT,
                       "cannot share an intensity of %g among %" G_GINT64_FORMAT
                       " macroparticles; give the lattice an intensity, and a count from 1 up",
                       tracker->model->beam.intensity, count);
    tracker->weight = NAN;
    tracker->count_given = true;
    kd_tracker_share_intensity(tracker, count);
    return true;
}

/* Numbers are data, whatever follows from them; a word chooses another method. */
static bool check_shape(const kd_tracker *tracker, const kd_model *model, const char *key,
                        const char *text, GError **error)
{
    const bool is_word = text && !g_hash_table_contains(model->reader.variables->formulas, text);
    const kd_ring *ring = &model->ring, *old = &tracker->model->ring;
    const bool fits = kd_models_have_one_shape(tracker->model, model) ||
                      (!is_word && kd_tracker_can_reshape(tracker, model));
    if (fits && old->mass == ring->mass && old->charge == ring->charge &&
        old->circumference == ring->circumference && old->start_time == ring->start_time &&
        old->periodic == ring->periodic)
        return true;
    return kd_fail_at(error, &model->reader.root,
                      "cannot set %s under a beam, since it changes %s; set it before there is a "
                      "beam, or make a new tracker",
                      key, fits ? "the ring itself" : "the stages or buffers");
}

/* What a buffer holds is state and stays, unless the new parameters fill it otherwise. */
static bool refresh_buffers(kd_tracker *tracker, const kd_model *old, GError **error)
{
    kd_backend *backend = tracker->backend;
    for (guint i = 0; i < tracker->model->stores->len; i++) {
        const kd_store *store = tracker->model->stores->pdata[i], *before = old->stores->pdata[i];
        if (store->buffer.from != before->buffer.from || store->buffer.to != before->buffer.to)
            tracker->started = false;
        if (memcmp(store->buffer.initial, before->buffer.initial, kd_store_size(store)) != 0 &&
            !backend->class->write(backend, backend->memory.arena + store->offset,
                                   store->buffer.initial, kd_store_size(store), error))
            return false;
    }
    return true;
}

static void inherit_warnings(kd_model *model, kd_model *old)
{
    for (char *warning; (warning = g_queue_pop_tail(&old->warnings));)
        if (g_queue_find_custom(&model->warnings, warning, (GCompareFunc)strcmp))
            g_free(warning);
        else
            g_queue_push_head(&model->warnings, warning);
}

static double first_period(const kd_model *model)
{
    kd_clock clock;
    kd_clock_start(&clock, &model->ring, 0);
    return clock.start.period;
}

/* Whether another ramp has changed the element's voltage at one and the same reference. */
static bool has_moved_wave(const kd_instance *now, const kd_instance *before,
                           const kd_reference *at)
{
    const kd_plugin *plugin = now->plugin;
    if (!plugin->rf_detail || !plugin->rf_gain)
        return false;
    const double period = 1 / fabs(plugin->rf_frequency(now->self, at));
    const int samples = (int)fmin(MOST_SAMPLES, 16 * period / plugin->rf_detail(now->self));
    for (int k = 0; k < samples; k++)
        if (plugin->rf_gain(now->self, at, period * k / samples) !=
            plugin->rf_gain(before->self, at, period * k / samples))
            return true;
    return false;
}

static bool is_same_period(double a, double b)
{
    return fabs(a / b - 1) < 1e-6;
}

/* Windows and waveforms that follow the RF have the times of turn 0. */
static void note_new_start(kd_tracker *tracker, const kd_model *model)
{
    const kd_model *old = tracker->model;
    if (tracker->first_period > 0 || first_period(model) == first_period(old))
        return;
    kd_clock clock;
    kd_clock_start(&clock, &old->ring, 0);
    kd_model_follow_programs(old, &clock);
    kd_model_follow_programs(model, &clock);
    for (int i = 0; i < model->element_count; i++) {
        const kd_element *element = &model->elements[i];
        bool follows = has_moved_wave(&element->instance, &old->elements[i].instance, &clock.start);
        for (guint k = 0; k < element->stores->len; k++)
            follows |= ((const kd_store *)element->stores->pdata[k])->buffer.windows.count > 0;
        if (follows) {
            tracker->stranded = i;
            tracker->first_period = clock.start.period;
            return;
        }
    }
}

/* The change itself is let through, since it may be meant for the next run. */
bool kd_tracker_check_first_period(kd_tracker *tracker, kd_position from, GError **error)
{
    const kd_model *model = tracker->model;
    if (from.turn == 0 || kd_position_before(from, tracker->position))
        tracker->first_period = 0;
    return tracker->first_period == 0 ||
           is_same_period(first_period(model), tracker->first_period) ||
           kd_fail_at(error, model->elements[tracker->stranded].instance.place,
                      "its times follow the RF from turn 0, whose period the new ramp has changed "
                      "from %.9g to %.9g s; set a program that starts at the old value, or start "
                      "the run again",
                      tracker->first_period, first_period(model));
}

/* Takes the lattice over, unless it is the tracker's own. `text` is the key's, if it is a string.
 */
static bool adopt(kd_tracker *tracker, kd_lattice *lattice, const char *key, const char *text,
                  GError **error)
{
    g_autoptr(kd_lattice) dropped = lattice == tracker->lattice ? NULL : lattice;
    const kd_reader *reader = &tracker->model->reader;
    kd_backend *backend = tracker->backend;
    g_autoptr(kd_model) model =
        kd_model_new(lattice, reader->registry, tracker->model->physics, reader->precision,
                     backend ? tracker->model : NULL, error);
    if (!model || (backend && !check_shape(tracker, model, key, text, error)))
        return false;
    if (backend && isnan(model->beam.intensity) && !isnan(tracker->model->beam.intensity))
        return kd_fail_at(error, &reader->root, "cannot take the intensity from under a beam");
    if (!isnan(tracker->weight) && !isnan(model->beam.intensity) &&
        model->beam.intensity != tracker->model->beam.intensity &&
        kd_tracker_is_collective(tracker))
        return kd_fail_at(error, KD_AT_KEY(KD_AT_KEY(&reader->root, "beam"), "intensity"),
                          "it would have no effect, since a weight has been given; change the "
                          "weight, or the intensity of the host's beam");
    if (backend && tracker->position.turn > 0)
        note_new_start(tracker, model);
    else
        tracker->first_period = 0;
    g_clear_pointer(&tracker->parked, kd_backend_free);
    kd_tracker_pause(tracker);
    g_autoptr(kd_model) old = tracker->model;
    tracker->model = g_steal_pointer(&model);
    dropped = dropped ? tracker->lattice : NULL;
    tracker->lattice = lattice;
    tracker->retuned = backend != NULL;
    tracker->model->physics->review(tracker->model);
    if (!backend) {
        tracker->model->physics->review_start(tracker->model);
        kd_schedule_clear(&tracker->schedule);
        kd_schedule_init(&tracker->schedule, tracker->model, 0);
    }
    inherit_warnings(tracker->model, old);
    kd_tracker_resume(tracker);
    if (!backend)
        return true;
    if (!kd_models_have_one_shape(old, tracker->model)) {
        const bool moved = kd_tracker_reshape(tracker, error);
        if (!moved)
            kd_tracker_drop_beam(tracker);
        return moved;
    }
    const bool done = kd_backend_set_model(backend, tracker->model, error) &&
                      refresh_buffers(tracker, old, error);
    tracker->failed |= !done;
    return done;
}

void kd_tracker_use_defaults(kd_tracker *tracker, json_t *defaults)
{
    json_t *kept = json_object_size(defaults) > 0 ? json_incref(defaults) : NULL;
    tracker->retuned |= kept || tracker->lattice->defaults;
    json_decref(tracker->lattice->defaults);
    tracker->lattice->defaults = kept;
}

bool kd_tracker_rebuild(kd_tracker *tracker, GError **error)
{
    return adopt(tracker, tracker->lattice, NULL, NULL, error);
}

bool kd_tracker_set(kd_tracker *tracker, const char *key, const char *value, kd_error **error)
{
    KD_ENTER(error, false, tracker, key, value);
    if (kd_tracker_turn_knob(tracker, key, value))
        return true;
    g_autoptr(kd_lattice) copy = kd_lattice_copy(tracker->lattice);
    if (!copy)
        return kd_fail(kd_gerror(error), KD_ERROR_RUN, "no memory for a copy of the lattice");
    const bool combines = g_str_has_suffix(key, "*") || g_str_has_suffix(key, "+");
    g_autoptr(json_t) parsed = combines ? json_null() : json_loads(value, JSON_DECODE_ANY, NULL);
    return kd_lattice_set(copy, key, value, error) &&
           adopt(tracker, g_steal_pointer(&copy), key, parsed ? json_string_value(parsed) : value,
                 kd_gerror(error));
}
