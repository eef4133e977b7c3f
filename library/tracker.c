/* Puts a tracker together, and answers questions about it. */
#include "core/tracker/tracker.h"
#include "devices.h"
#include "physics/physics.h"
#include "physics/rf/bucket.h"

#include <math.h>

kd_tracker *kd_tracker_new(const kd_lattice *lattice, const kd_registry *registry,
                           kd_precision precision, kd_error **error)
{
    KD_ENTER(error, NULL, lattice, registry);
    if (precision != KD_PRECISION_DOUBLE && precision != KD_PRECISION_SINGLE) {
        kd_set_error(kd_gerror(error), KD_ERROR_INPUT, "%d is no kd_precision", precision);
        return NULL;
    }
    g_autoptr(kd_lattice) copy = kd_lattice_copy(lattice);
    if (!copy)
        kd_set_error(kd_gerror(error), KD_ERROR_RUN, "%s: no memory for a copy", lattice->file);
    kd_model *model =
        copy ? kd_model_new(copy, registry, &kd_ring_physics, precision, NULL, kd_gerror(error))
             : NULL;
    if (!model)
        return NULL;
    kd_tracker *tracker = g_new0(kd_tracker, 1);
    tracker->lattice = g_steal_pointer(&copy);
    tracker->model = model;
    tracker->weight = NAN;
    tracker->filled = tracker->windows;
    kd_tracker_offer_devices(tracker);
    tracker->fusion = true;
    tracker->widest = KD_AVX512;
    kd_schedule_init(&tracker->schedule, model, 0);
    kd_registry_copy_warnings(registry, &model->warnings);
    kd_model_review(model);
    kd_model_review_start(model);
    return tracker;
}

void kd_tracker_free(kd_tracker *tracker)
{
    if (!tracker)
        return;
    kd_tracker_drop_beam(tracker);
    kd_schedule_clear(&tracker->schedule);
    kd_model_free(tracker->model);
    kd_lattice_free(tracker->lattice);
    g_free(tracker->team);
    g_free(tracker);
}

char *kd_tracker_take_warning(kd_tracker *tracker)
{
    KD_REQUIRE(NULL, NULL, tracker);
    return g_queue_pop_head(&tracker->model->warnings);
}

int64_t kd_tracker_get_turns(const kd_tracker *tracker)
{
    KD_REQUIRE(NULL, -1, tracker);
    return tracker->model->turns;
}

double kd_tracker_get_intensity(const kd_tracker *tracker)
{
    KD_REQUIRE(NULL, NAN, tracker);
    return tracker->model->beam.intensity;
}

const char *kd_tracker_get_beam_file(const kd_tracker *tracker)
{
    KD_REQUIRE(NULL, NULL, tracker);
    return tracker->model->beam.file;
}

const char *kd_tracker_get_input_file(const kd_tracker *tracker, size_t index)
{
    KD_REQUIRE(NULL, NULL, tracker);
    const GPtrArray *tables = tracker->model->reader.tables, *included = tracker->lattice->included;
    if (index < tables->len)
        return ((const kd_text_table *)tables->pdata[index])->file;
    return index - tables->len < included->len ? included->pdata[index - tables->len] : NULL;
}

int64_t kd_tracker_get_element_count(const kd_tracker *tracker)
{
    KD_REQUIRE(NULL, 0, tracker);
    return tracker->model->element_count;
}

static const kd_element *element_or_null(const kd_tracker *tracker, int64_t index)
{
    const kd_model *model = tracker->model;
    return index >= 0 && index < model->element_count ? &model->elements[index] : NULL;
}

const char *kd_tracker_get_element(const kd_tracker *tracker, int64_t index)
{
    KD_REQUIRE(NULL, NULL, tracker);
    const kd_element *element = element_or_null(tracker, index);
    return element ? element->name : NULL;
}

const char *kd_tracker_get_element_type(const kd_tracker *tracker, int64_t index)
{
    KD_REQUIRE(NULL, NULL, tracker);
    const kd_element *element = element_or_null(tracker, index);
    return element ? element->instance.plugin->type : NULL;
}

bool kd_tracker_can_stop_at(const kd_tracker *tracker, int64_t index)
{
    KD_REQUIRE(NULL, false, tracker);
    const kd_element *element = element_or_null(tracker, index);
    return element ? !element->merged_into : index == tracker->model->element_count;
}

double kd_tracker_get_arc_length(const kd_tracker *tracker, int64_t index)
{
    KD_REQUIRE(NULL, 0, tracker);
    const kd_element *element = element_or_null(tracker, index);
    return element ? element->arc_length : 0;
}

int64_t kd_tracker_find_element(const kd_tracker *tracker, const char *name, kd_error **error)
{
    KD_ENTER(error, -1, tracker, name);
    const kd_model *model = tracker->model;
    const kd_element *element = kd_model_find_element(model, name);
    if (element)
        return element - model->elements;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (int i = 0; i < model->element_count; i++)
        g_ptr_array_add(names, (char *)kd_tracker_get_element(tracker, i));
    g_autofree char *hint = kd_suggest(name, names);
    kd_set_error_at(kd_gerror(error), &model->reader.root, "no element is called \"%s\"; %s", name,
                    hint);
    return -1;
}

static void *item_or_null(const GPtrArray *list, size_t index)
{
    return index < list->len ? list->pdata[index] : NULL;
}

const kd_plugin *kd_tracker_get_plugin(const kd_tracker *tracker, size_t index)
{
    KD_REQUIRE(NULL, NULL, tracker);
    return item_or_null(tracker->model->plugins, index);
}

const char *kd_tracker_get_column(const kd_tracker *tracker, size_t index)
{
    KD_REQUIRE(NULL, NULL, tracker);
    return item_or_null(tracker->model->columns, index);
}

void kd_tracker_set_threads(kd_tracker *tracker, int threads)
{
    KD_REQUIRE(NULL, , tracker);
    tracker->threads = threads;
}

void kd_tracker_set_fusion(kd_tracker *tracker, bool fusion)
{
    KD_REQUIRE(NULL, , tracker);
    tracker->fusion = fusion;
}

void kd_tracker_on_progress(kd_tracker *tracker, kd_progress_callback callback, void *user)
{
    KD_REQUIRE(NULL, , tracker);
    tracker->on_progress = callback;
    tracker->progress_user = user;
}

void kd_tracker_on_record(kd_tracker *tracker, kd_record_callback callback, void *user)
{
    KD_REQUIRE(NULL, , tracker);
    tracker->on_record = callback;
    tracker->record_user = user;
}

const char *kd_tracker_get_monitor(const kd_tracker *tracker, size_t monitor)
{
    KD_REQUIRE(NULL, NULL, tracker);
    const kd_stage *record = item_or_null(tracker->model->monitors, monitor);
    return record ? record->element->name : NULL;
}

static kd_field find_field(const kd_tracker *tracker, size_t monitor, size_t field)
{
    const kd_stage *record = item_or_null(tracker->model->monitors, monitor);
    for (size_t i = 0; record && record->fields[i].name; i++)
        if (i == field)
            return (kd_field){record->fields[i].name,
                              record->fields[i].unit ? record->fields[i].unit : "",
                              record->fields[i].length};
    return (kd_field){0};
}

const char *kd_tracker_get_field(const kd_tracker *tracker, size_t monitor, size_t field)
{
    KD_REQUIRE(NULL, NULL, tracker);
    return find_field(tracker, monitor, field).name;
}

const char *kd_tracker_get_field_unit(const kd_tracker *tracker, size_t monitor, size_t field)
{
    KD_REQUIRE(NULL, NULL, tracker);
    return find_field(tracker, monitor, field).unit;
}

int64_t kd_tracker_get_field_length(const kd_tracker *tracker, size_t monitor, size_t field)
{
    KD_REQUIRE(NULL, 0, tracker);
    return find_field(tracker, monitor, field).length;
}

size_t kd_tracker_get_record_length(const kd_tracker *tracker, size_t monitor)
{
    KD_REQUIRE(NULL, 0, tracker);
    const kd_stage *record = item_or_null(tracker->model->monitors, monitor);
    return record ? kd_record_length(record) : 0;
}
