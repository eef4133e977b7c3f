#include "model.h"

#include "fft.h"
#include "host.h"

#include <math.h>
#include <string.h>

/* A lost particle's state has 24 bits for the element; the last is kept for the distribution. */
enum { MAX_ELEMENTS = (1 << KD_LOSS_ELEMENT_BITS) - 1 };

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
    if (!kd_read_object(&model->reader, root, parameters,
                        KD_WORDS("$schema", "format", "ring", "beam", "elements"), model, place,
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

static bool take_given_name(kd_model *model, kd_element *element, const json_t *value,
                            GError **error)
{
    const kd_place *place = KD_AT_KEY(element->instance.place, "name");
    const char *name = json_string_value(value);
    /* It becomes a group in the run file. */
    if (!name || !name[0] || strchr(name, '/') || strcmp(name, ".") == 0)
        return kd_fail_type(value, "a word to go by, without \"/\"", place, error);
    const kd_element *other = g_hash_table_lookup(model->by_name, name);
    if (other)
        return kd_fail_at(error, place, "elements[%u] is also called \"%s\"; rename one",
                          other->binding.element, name);
    element->name = kd_reader_keep(&model->reader, g_strdup(name));
    g_hash_table_insert(model->by_name, (char *)element->name, element);
    return true;
}

static void name_the_rest(kd_model *model)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (int i = 0; i < model->element_count; i++) {
        kd_element *element = &model->elements[i];
        if (!element->instance.plugin || element->name)
            continue;
        const char *type = element->instance.plugin->type;
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(counts, type));
        element->name = kd_reader_keep(&model->reader, kd_next_name(type, &number, model->by_name));
        g_hash_table_insert(counts, (char *)type, GUINT_TO_POINTER(number));
        g_hash_table_insert(model->by_name, (char *)element->name, element);
    }
}

static bool read_elements(kd_model *model, const json_t *list, const kd_place *place,
                          GError **error)
{
    if (json_array_size(list) == 0)
        return kd_fail_type(list, "a list of elements", place, error);
    if (json_array_size(list) >= MAX_ELEMENTS ||
        !(model->elements = g_try_new0(kd_element, json_array_size(list))))
        return kd_fail_at(error, place, "%zu elements are too many", json_array_size(list));
    for (uint32_t i = 0; i < json_array_size(list); i++) {
        kd_element *element = &model->elements[model->element_count++];
        json_t *object = json_array_get(list, i);
        const json_t *name = json_object_get(object, "name");
        if (!read_element(model, object, KD_ELEMENT, element, i, KD_AT_INDEX(place, i), error) ||
            (name && !take_given_name(model, element, name, error)))
            return false;
    }
    name_the_rest(model);
    return true;
}

/* The distribution comes last, so what it added to the beam and the memory is a tail of theirs. */
static void keep_room_of(kd_model *model, const kd_model *predecessor)
{
    for (guint c = model->columns->len; c < predecessor->columns->len; c++)
        g_ptr_array_add(model->columns, predecessor->columns->pdata[c]);
    model->arena_size = MAX(model->arena_size, predecessor->arena_size);
}

static bool build(kd_model *model, json_t *root, const kd_model *predecessor, GError **error)
{
    const kd_place *place = &model->reader.root;
    const kd_place *elements = KD_AT_KEY(place, "elements");
    if (!read_header(model, root, error) ||
        !kd_ring_read(&model->ring, &model->reader, json_object_get(root, "ring"),
                      KD_AT_KEY(place, "ring"), error) ||
        !read_beam(model, json_object_get(root, "beam"), KD_AT_KEY(place, "beam"), error) ||
        !read_elements(model, json_object_get(root, "elements"), elements, error) ||
        !kd_model_find_circumference(model, KD_AT_KEY(place, "ring"), error))
        return false;
    kd_clock clock;
    kd_clock_start(&clock, &model->ring, 0);
    kd_model_follow_programs(model, &clock);
    for (int i = 0; i < model->element_count; i++)
        if (!kd_element_create(model, &model->elements[i], error))
            return false;
    if (!kd_model_share_ring(model, KD_AT_KEY(place, "ring"), elements, error))
        return false;
    if (predecessor)
        keep_room_of(model, predecessor);
    return kd_model_list_stages(model, error) &&
           (predecessor || !model->distribution ||
            kd_element_create(model, model->distribution, error));
}

kd_model *kd_model_new(const kd_lattice *lattice, const kd_registry *registry,
                       kd_precision precision, const kd_model *predecessor, GError **error)
{
    kd_model *model = g_new0(kd_model, 1);
    kd_reader_init(&model->reader, lattice, registry, precision);
    model->reader.warnings = &model->warnings;
    model->real_size = precision == KD_PRECISION_SINGLE ? sizeof(float) : sizeof(double);
    model->allocations = g_ptr_array_new_with_free_func(kd_host_free);
    model->transforms = g_ptr_array_new_with_free_func((GDestroyNotify)kd_transform_free);
    model->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    model->plugins = g_ptr_array_new();
    model->companions = g_ptr_array_new_with_free_func(g_free);
    model->deposits = g_ptr_array_new();
    model->convolutions = g_ptr_array_new();
    model->monitors = g_ptr_array_new();
    model->stores = g_ptr_array_new_with_free_func(g_free);
    model->columns = g_ptr_array_new();
    g_ptr_array_add(model->columns, "dt");
    g_ptr_array_add(model->columns, "dE");
    if (!build(model, lattice->root, predecessor, error))
        g_clear_pointer(&model, kd_model_free);
    return model;
}

static void clear_element(kd_element *element)
{
    g_ptr_array_unref(element->stores);
    g_array_unref(element->stages);
}

void kd_model_free(kd_model *model)
{
    if (!model)
        return;
    for (int i = 0; i < model->element_count; i++)
        clear_element(&model->elements[i]);
    if (model->distribution)
        clear_element(model->distribution);
    for (guint i = 0; i < model->companions->len; i++)
        clear_element(model->companions->pdata[i]);
    GPtrArray *const lists[] = {model->allocations,  model->plugins,    model->deposits,
                                model->convolutions, model->monitors,   model->stores,
                                model->columns,      model->transforms, model->companions};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]);
    g_hash_table_unref(model->by_name);
    g_queue_clear_full(&model->warnings, g_free);
    kd_reader_clear(&model->reader);
    g_free(model->stages);
    g_free(model->distribution);
    g_free(model->elements);
    g_free(model);
}

void kd_model_follow_programs(const kd_model *model, const kd_clock *clock)
{
    for (guint i = 0; i < model->reader.driven->len; i++) {
        const kd_driven *driven = &g_array_index(model->reader.driven, kd_driven, i);
        *driven->target = kd_program_value(driven->program, clock->start.turn, clock->start.time);
    }
}
