#include "physics.h"

#include "core/support/host.h"
#include <kickdrift/ext/steady.h>
#include <math.h>
#include <string.h>

/* A lost particle's state has 24 bits for the element; the last is kept for the distribution. */
enum { MAX_ELEMENTS = (1 << KD_LOSS_ELEMENT_BITS) - 1 };

/* Each copy of an element reads its lists and tables anew. */
static const double most_repeated_bytes = 4.0 * (1 << 30);

/* For the lists, plans and reports that have an item for each element, as they grow. */
enum { MARGIN_AN_ELEMENT = 512 };

static void set_aside(kd_model *model, size_t bytes)
{
    model->margin += (int64_t)bytes;
    kd_set_aside((int64_t)bytes);
}

bool kd_model_check_room(const kd_model *model, GError **error)
{
    return kd_check_room(KD_FRESH_LOOK, model->reader.root.key, error);
}

static bool read_header(kd_model *model, json_t *root, GError **error)
{
    static const kd_parameter parameters[] = {{KD_PARAMETER(kd_model, turns, KD_INTEGER),
                                               .range = KD_BETWEEN(0, KD_MAX_TURNS), .absent = ""},
                                              {0}};
    const kd_place *place = &model->reader.root;
    const json_t *format = json_object_get(root, "format");
    if (json_is_number(format) && json_number_value(format) > KD_LATTICE_FORMAT)
        return kd_fail_at(error, KD_AT_KEY(place, "format"),
                          "%g is newer than this Kickdrift reads (%d); upgrade it",
                          json_number_value(format), KD_LATTICE_FORMAT);
    model->turns = -1;
    if (!kd_read_variables(&model->reader, root, error) ||
        !kd_read_object(&model->reader, root, parameters, KD_WORDS(KD_SECTIONS), model, place,
                        error))
        return false;
    return json_number_value(format) == KD_LATTICE_FORMAT ||
           kd_fail_type(format, "the format's version, 1", KD_AT_KEY(place, "format"), error);
}

void kd_element_init(kd_element *element, uint32_t index)
{
    element->stores = g_ptr_array_new();
    element->stages = g_array_new(FALSE, TRUE, sizeof(kd_stage));
    element->binding.element = index;
}

static bool read_element(kd_model *model, json_t *object, kd_kind kind, kd_element *element,
                         uint32_t index, const kd_place *place, GError **error)
{
    kd_element_init(element, index);
    element->first_source = model->reader.sources->len;
    if (kind == KD_ELEMENT ? !kd_read_wrapped(model, object, element, place, error)
                           : !kd_read_instance(&model->reader, object, kind, NULL,
                                               &element->instance, place, error))
        return false;
    element->end_source = model->reader.sources->len;
    return true;
}

static bool read_beam(kd_model *model, json_t *object, const kd_place *place, GError **error)
{
    if (!kd_read_beam_request(&model->beam, &model->reader, object, place, error))
        return false;
    json_t *distribution = json_object_get(object, "distribution");
    if (!distribution)
        return true;
    model->distribution = g_new0(kd_element, 1);
    model->distribution->name = "distribution";
    return read_element(model, distribution, KD_DISTRIBUTION, model->distribution, MAX_ELEMENTS,
                        KD_AT_KEY(place, "distribution"), error);
}

bool kd_model_read_element(kd_model *model, int index, GError **error)
{
    kd_reader *reader = &model->reader;
    const kd_entry *entry = kd_sequence_at(model->sequence, (guint)index);
    kd_element *element = &model->elements[index];
    const guint programs = reader->driven->len;
    reader->file = entry->file ? entry->file : reader->root.key;
    reader->homes = model->sequence->homes;
    reader->element = index;
    reader->owner = entry->place;
    reader->owner_name = entry->name;
    element->first_knob = reader->knobs->len;
    element->first_use = reader->uses->len;
    const bool done = read_element(model, entry->object, KD_ELEMENT, element, (uint32_t)index,
                                   entry->place, error);
    element->end_knob = reader->knobs->len;
    element->end_use = reader->uses->len;
    element->has_programs = reader->driven->len > programs;
    if (element->wrapper)
        element->wrapper->has_programs = element->has_programs;
    reader->file = reader->root.key;
    reader->homes = NULL;
    reader->element = -1;
    reader->owner = NULL;
    return done;
}

static bool read_entry(kd_model *model, const kd_entry *entry, GError **error)
{
    const int index = model->element_count++;
    kd_element *element = &model->elements[index];
    const json_t *stop = json_object_get(entry->object, "stop");
    element->name = entry->name;
    element->first_copy = &model->elements[entry->first_copy];
    element->first_copy->repeats |= element->first_copy != element;
    element->stop = json_is_true(stop);
    return kd_model_read_element(model, index, error) &&
           (!stop || json_is_boolean(stop) ||
            kd_fail_type(stop, "true or false", KD_AT_KEY(entry->place, "stop"), error));
}

static bool read_elements(kd_model *model, const kd_place *place, GError **error)
{
    const kd_sequence *sequence = model->sequence =
        kd_sequence_new(model->lattice, &model->reader, error);
    if (!sequence || !model->physics->spread(model, error))
        return false;
    if (!(model->elements = kd_host_allocate((double)sequence->entries->len * sizeof(kd_element))))
        return kd_fail_at(error, place, "%u elements do not fit in memory", sequence->entries->len);
    double repeated = 0;
    for (guint i = 0; i < sequence->entries->len; i++) {
        const kd_entry *entry = kd_sequence_at(sequence, i);
        const double before = model->reader.bytes;
        set_aside(model, MARGIN_AN_ELEMENT);
        if (!read_entry(model, entry, error))
            return false;
        repeated += (model->reader.bytes - before) * entry->later_copies;
        if (repeated > most_repeated_bytes)
            return kd_fail_at(error, entry->place,
                              "with its %d repeats, the lists and tables of repeated elements pass "
                              "the limit of 4 GiB; repeat it less often, or shorten them",
                              entry->later_copies);
    }
    return true;
}

/* The distribution comes last, so what it added to the beam and the memory is a tail of theirs. */
static void keep_room_of(kd_model *model, const kd_model *predecessor)
{
    for (guint c = model->columns->len; c < predecessor->columns->len; c++)
        g_ptr_array_add(model->columns, predecessor->columns->pdata[c]);
    model->arena_size = MAX(model->arena_size, predecessor->arena_size);
}

static bool build(kd_model *model, const kd_model *predecessor, GError **error)
{
    json_t *root = model->lattice->root;
    const kd_place *place = &model->reader.root;
    const kd_place *elements = KD_AT_KEY(place, "elements");
    if (!read_header(model, root, error) ||
        !kd_ring_read(&model->ring, &model->reader, json_object_get(root, "ring"),
                      KD_AT_KEY(place, "ring"), error) ||
        !read_beam(model, json_object_get(root, "beam"), KD_AT_KEY(place, "beam"), error) ||
        !read_elements(model, elements, error) ||
        !kd_model_find_circumference(model, KD_AT_KEY(place, "ring"), error))
        return false;
    model->ring.simplify &= !model->for_probes;
    kd_clock_start(&model->start, &model->ring, NAN);
    if (!model->physics->survey_formulas(model, error))
        return false;
    kd_model_follow_programs(model, &model->start);
    for (int i = 0; i < model->element_count; i++)
        kd_element_note_variables(model, &model->elements[i]);
    for (int i = 0; i < model->element_count; i++)
        if (!kd_element_create(model, &model->elements[i], error))
            return false;
    if (!kd_model_share_ring(model, KD_AT_KEY(place, "ring"), elements, error))
        return false;
    if (predecessor) {
        keep_room_of(model, predecessor);
        model->induced_peak = predecessor->induced_peak;
    }
    if (!kd_model_list_stages(model, error) || !kd_model_rehearse(model, error) ||
        (!model->for_probes && !(model->physics->check_stations(model, error) &&
                                 model->physics->settle_radiation(model, error))))
        return false;
    /* Schedules and the tracker keep copies of a turn's constants and of the state. */
    set_aside(model, 4 * model->row_size + 10 * model->state_size);
    const bool built = kd_model_check_room(model, error) &&
                       (predecessor || model->for_probes || !model->distribution ||
                        kd_element_create(model, model->distribution, error));
    model->bounds = kd_model_bounds(model, &model->start.start);
    return built;
}

static kd_model *new_model(const kd_lattice *lattice, const kd_registry *registry,
                           const kd_physics *physics, kd_precision precision,
                           const kd_model *predecessor, bool for_probes, GError **error)
{
    kd_model *model = g_new0(kd_model, 1);
    model->lattice = lattice;
    model->physics = physics;
    model->for_probes = for_probes;
    kd_reader_init(&model->reader, lattice, registry, precision);
    model->reader.warnings = &model->warnings;
    model->real_size = precision == KD_PRECISION_SINGLE ? sizeof(float) : sizeof(double);
    model->owned = kd_owned_new();
    model->plugins = g_ptr_array_new();
    model->companions = g_ptr_array_new_with_free_func(g_free);
    model->guests = g_ptr_array_new_with_free_func(g_free);
    model->followers = g_ptr_array_new();
    model->refilling = g_ptr_array_new();
    model->deposits = g_ptr_array_new();
    model->convolutions = g_ptr_array_new();
    model->monitors = g_ptr_array_new();
    model->stores = g_ptr_array_new_with_free_func(g_free);
    model->columns = g_ptr_array_new();
    g_ptr_array_add(model->columns, "dt");
    g_ptr_array_add(model->columns, "dE");
    if (!build(model, predecessor, error))
        g_clear_pointer(&model, kd_model_free);
    return model;
}

kd_model *kd_model_new(const kd_lattice *lattice, const kd_registry *registry,
                       const kd_physics *physics, kd_precision precision,
                       const kd_model *predecessor, GError **error)
{
    return new_model(lattice, registry, physics, precision, predecessor, false, error);
}

kd_model *kd_model_new_for_probes(const kd_lattice *lattice, const kd_registry *registry,
                                  const kd_physics *physics, GError **error)
{
    return new_model(lattice, registry, physics, KD_PRECISION_DOUBLE, NULL, true, error);
}

void kd_element_clear(kd_element *element)
{
    g_ptr_array_unref(element->stores);
    g_array_unref(element->stages);
    g_clear_pointer(&element->values, kd_owned_free);
}

void kd_model_free(kd_model *model)
{
    if (!model)
        return;
    for (int i = 0; i < model->element_count; i++)
        kd_element_clear(&model->elements[i]);
    if (model->distribution)
        kd_element_clear(model->distribution);
    for (guint i = 0; i < model->companions->len; i++)
        kd_element_clear(model->companions->pdata[i]);
    for (guint i = 0; i < model->guests->len; i++)
        kd_element_clear(model->guests->pdata[i]);
    kd_owned_free(model->owned);
    GPtrArray *const lists[] = {
        model->plugins, model->deposits,   model->convolutions, model->monitors,  model->stores,
        model->columns, model->companions, model->followers,    model->refilling, model->guests};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]);
    kd_sequence_free(model->sequence);
    g_queue_clear_full(&model->warnings, g_free);
    kd_reader_clear(&model->reader);
    g_free(model->stages);
    g_free(model->distribution);
    kd_host_free(model->elements);
    kd_set_aside(-model->margin);
    g_free(model);
}

bool kd_element_is_steady(const kd_element *element)
{
    const kd_plugin *plugin = element->instance.plugin;
    const kd_ext_steady *steady = kd_plugin_extension(plugin, KD_EXT_STEADY);
    return steady && !element->has_programs && !element->watch && plugin->state_size == 0 &&
           (!steady->holds || steady->holds(element->instance.self));
}

void kd_element_point_at_tables(const kd_element *element, char *constants, bool set)
{
    const kd_code *code = kd_element_code(element);
    for (int k = 0; code && element->constants_size > code->constants_size && code->buffers[k].name;
         k++) {
        const char *table = set ? constants + element->binding.buffer[k] : NULL;
        if (code->buffers[k].in_constants)
            memcpy(constants + code->buffers[k].pointer, (const void *)&table, sizeof table);
    }
}
