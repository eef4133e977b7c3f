#include "tracker.h"

#include "bucket.h"

#include <math.h>

static bool check_intensity(const kd_model *model, GError **error)
{
    g_autoptr(kd_plan) plan = kd_plan_new(model, false);
    if (isnan(model->beam.intensity) && plan->first_waiter)
        return kd_fail_at(error, KD_AT_KEY(KD_AT_KEY(&model->reader.root, "beam"), "intensity"),
                          "missing; \"%s\" is collective, so give the number of real particles",
                          plan->first_waiter->name);
    return true;
}

kd_tracker *kd_tracker_new(const kd_lattice *lattice, const kd_registry *registry,
                           kd_precision precision, kd_error **error)
{
    if (precision != KD_PRECISION_DOUBLE && precision != KD_PRECISION_SINGLE) {
        kd_set_error(kd_gerror(error), KD_ERROR_INPUT, "%d is no kd_precision", precision);
        return NULL;
    }
    kd_model *model = kd_model_new(lattice, registry, precision, kd_gerror(error));
    if (!model || !check_intensity(model, kd_gerror(error))) {
        kd_model_free(model);
        return NULL;
    }
    kd_tracker *tracker = g_new0(kd_tracker, 1);
    tracker->model = model;
    tracker->device = KD_DEVICE_AUTO;
    tracker->fusion = true;
    kd_schedule_init(&tracker->schedule, model, 0);
    kd_warn_of_lost_buckets(model);
    return tracker;
}

void kd_tracker_free(kd_tracker *tracker)
{
    if (!tracker)
        return;
    kd_tracker_drop_beam(tracker);
    kd_schedule_clear(&tracker->schedule);
    kd_model_free(tracker->model);
    g_free(tracker);
}

char *kd_tracker_take_warning(kd_tracker *tracker)
{
    return g_queue_pop_head(&tracker->model->warnings);
}

int64_t kd_tracker_get_turns(const kd_tracker *tracker)
{
    return tracker->model->turns;
}

int64_t kd_tracker_get_element_count(const kd_tracker *tracker)
{
    return tracker->model->element_count;
}

static void *item_or_null(const GPtrArray *list, size_t index)
{
    return index < list->len ? list->pdata[index] : NULL;
}

const kd_plugin *kd_tracker_get_plugin(const kd_tracker *tracker, size_t index)
{
    return item_or_null(tracker->model->plugins, index);
}

const char *kd_tracker_get_column(const kd_tracker *tracker, size_t index)
{
    return item_or_null(tracker->model->columns, index);
}

void kd_tracker_set_threads(kd_tracker *tracker, int threads)
{
    tracker->threads = threads;
}

void kd_tracker_set_fusion(kd_tracker *tracker, bool fusion)
{
    tracker->fusion = fusion;
}

kd_position kd_tracker_get_position(const kd_tracker *tracker)
{
    return tracker->position;
}

const kd_reference *kd_tracker_get_reference(kd_tracker *tracker)
{
    const kd_clock *clock = kd_schedule_seek(&tracker->schedule, tracker->position.turn);
    tracker->reference = clock->start;
    for (int64_t i = 0; i < tracker->position.element; i++) {
        const kd_element *element = &tracker->model->elements[i];
        kd_clock_step(clock, &tracker->reference, element->arc_length, element->last_arc);
    }
    return &tracker->reference;
}

void kd_tracker_on_progress(kd_tracker *tracker, kd_progress_callback callback, void *user)
{
    tracker->on_progress = callback;
    tracker->progress_user = user;
}

void kd_tracker_on_record(kd_tracker *tracker, kd_record_callback callback, void *user)
{
    tracker->on_record = callback;
    tracker->record_user = user;
}

const char *kd_tracker_get_monitor(const kd_tracker *tracker, size_t monitor)
{
    const kd_stage *record = item_or_null(tracker->model->monitors, monitor);
    return record ? record->element->name : NULL;
}

static kd_field find_field(const kd_tracker *tracker, size_t monitor, size_t field)
{
    const kd_stage *record = item_or_null(tracker->model->monitors, monitor);
    for (size_t i = 0; record && record->fields[i].name; i++)
        if (i == field)
            return (kd_field){record->fields[i].name,
                              record->fields[i].unit ? record->fields[i].unit : ""};
    return (kd_field){0};
}

const char *kd_tracker_get_field(const kd_tracker *tracker, size_t monitor, size_t field)
{
    return find_field(tracker, monitor, field).name;
}

const char *kd_tracker_get_field_unit(const kd_tracker *tracker, size_t monitor, size_t field)
{
    return find_field(tracker, monitor, field).unit;
}
