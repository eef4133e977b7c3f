/* The services that an element's `create` calls. */
#include "creation.h"

#include "core/support/fft.h"
#include "core/support/host.h"

#include <string.h>

G_GNUC_PRINTF(3, 0)
static char *message(kd_setup *setup, const char *key, const char *format, va_list arguments)
{
    const kd_place *place = of(setup)->instance->place;
    return kd_place_message(key ? KD_AT_KEY(place, key) : place, format, arguments);
}

G_GNUC_PRINTF(3, 4) static bool fail(kd_setup *setup, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = message(setup, key, format, arguments);
    va_end(arguments);
    return kd_fail(&of(setup)->error, KD_ERROR_INPUT, "%s", text);
}

G_GNUC_PRINTF(3, 4) static void warn(kd_setup *setup, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_queue_push_tail(&of(setup)->model->warnings, message(setup, key, format, arguments));
    va_end(arguments);
}

static void *allocate(kd_setup *setup, int64_t count, size_t item_size)
{
    const double bytes = (double)count * (double)item_size;
    void *memory = of(setup)->error ? NULL : kd_host_allocate(bytes);
    if (memory)
        kd_own(of(setup)->model->owned, memory, kd_host_free);
    else
        fail(setup, NULL, "it needs %.3g GB, which do not fit in memory; make it smaller",
             bytes / 1e9);
    return memory;
}

static const kd_transform *add_transform(kd_setup *setup, int64_t size)
{
    if (!require(setup, size >= 2 && size % 2 == 0, "an FFT needs an even size", ""))
        return NULL;
    kd_transform *transform = kd_transform_new(size);
    if (transform)
        kd_own(of(setup)->model->owned, transform, (GDestroyNotify)kd_transform_free);
    else
        fail(setup, NULL, "an FFT of %" G_GINT64_FORMAT " points does not fit in memory", size);
    return transform;
}

/* The index in KD_BUFFERS, or -1. */
static int find_pointer(const kd_element *element, const char *name)
{
    const kd_code *code = kd_element_code(element);
    for (int i = 0; code && code->buffers[i].name; i++)
        if (strcmp(code->buffers[i].name, name) == 0)
            return i;
    return -1;
}

kd_store *kd_element_find_store(const kd_element *element, const char *name)
{
    for (guint i = 0; i < element->stores->len; i++)
        if (strcmp(((kd_store *)element->stores->pdata[i])->name, name) == 0)
            return element->stores->pdata[i];
    return NULL;
}

bool kd_point_at(kd_setup *setup, const kd_store *store)
{
    kd_element *element = of(setup)->element;
    const int pointer = find_pointer(element, store->name);
    if (pointer < 0)
        return true;
    const kd_access *declared = &kd_element_code(element)->buffers[pointer];
    if (!require(setup,
                 declared->item_size == store->item_size && declared->doubles == store->doubles,
                 store->doubles ? "kd_constants needs a pointer to double for the buffer "
                                : "kd_constants needs the owner's item type for the buffer ",
                 store->name) ||
        !require(setup, !element->bound[pointer], "it has two buffers called ", store->name))
        return false;
    element->bound[pointer] = store;
    element->declared |= 1U << pointer;
    element->binding.has_buffers |= !declared->for_solves;
    element->binding.buffer[pointer] = store->offset;
    return true;
}

/* A table of a turn follows the element's constants, and a buffer of no length is nowhere. */
static kd_buffer *add_outside_arena(kd_setup *setup, int pointer, int64_t length)
{
    kd_element *element = of(setup)->element;
    kd_buffer *buffer = allocate(setup, 1, sizeof *buffer);
    element->declared |= 1U << pointer;
    if (buffer && length > 0) {
        buffer->length = length;
        element->binding.has_buffers = true;
        element->binding.buffer[pointer] = kd_round_up(element->constants_size, 16);
        element->constants_size =
            element->binding.buffer[pointer] +
            (size_t)length * kd_element_code(element)->buffers[pointer].item_size;
    }
    return buffer;
}

static kd_buffer *add_buffer(kd_setup *setup, const char *name, int64_t length)
{
    kd_model *model = of(setup)->model;
    kd_element *element = of(setup)->element;
    if (!require(setup, element != NULL, "a source has no buffers", "") ||
        !require(setup, length >= (find_pointer(element, name) < 0) && length <= G_MAXINT32,
                 "no such length for the buffer ", name) ||
        !require(setup, !kd_element_find_store(element, name), "it has two buffers called ", name))
        return NULL;
    const int pointer = find_pointer(element, name);
    if (pointer >= 0 && (length == 0 || kd_element_code(element)->buffers[pointer].in_constants))
        return add_outside_arena(setup, pointer, length);
    kd_store *store = g_new0(kd_store, 1);
    g_ptr_array_add(model->stores, store);
    g_ptr_array_add(element->stores, store);
    store->name = kd_reader_keep(&model->reader, g_strdup(name));
    store->item_size =
        pointer < 0 ? sizeof(double) : kd_element_code(element)->buffers[pointer].item_size;
    store->doubles = pointer < 0 || kd_element_code(element)->buffers[pointer].doubles;
    store->buffer =
        (kd_buffer){.length = length, .initial = allocate(setup, length, store->item_size)};
    store->offset = model->arena_size;
    /* The gap after it is where check-plugin catches an index that is one too large. */
    model->arena_size += kd_round_up(kd_store_size(store) + store->item_size, 128);
    return store->buffer.initial && kd_point_at(setup, store) ? &store->buffer : NULL;
}

/* A name in a cell that repeats means the last copy that the beam has passed. */
static kd_element *find_owner(const kd_model *model, const kd_element *user, const char *name)
{
    kd_element *first = kd_model_find_element(model, name);
    const int count = model->element_count;
    for (int back = 1; first && first->repeats && back < count; back++) {
        kd_element *copy = &model->elements[((int)user->binding.element + count - back) % count];
        if (copy->first_copy == first)
            return copy;
    }
    return first;
}

/* Of one plugin, whether or not each has been created yet. */
static bool have_same_numbers(const kd_instance *one, const kd_instance *other)
{
    for (const kd_parameter *key = one->plugin->parameters; key && key->name; key++)
        if ((key->type == KD_NUMBER || key->type == KD_PROGRAM) &&
            memcmp((char *)one->self + key->offset, (char *)other->self + key->offset,
                   sizeof(double)) != 0)
            return false;
    return true;
}

/* Whether the owner measures a column that a wrapper of either changes, and they differ in that. */
static bool has_other_axes(const kd_element *user, const kd_element *owner)
{
    const kd_element *wrapper = user->wrapper ? user->wrapper : owner->wrapper;
    if (!wrapper || !kd_element_code(owner) ||
        (user->wrapper && owner->wrapper &&
         have_same_numbers(&user->wrapper->instance, &owner->wrapper->instance)))
        return false;
    for (const kd_access *moved = kd_element_code(wrapper)->columns; moved->name; moved++)
        for (const kd_access *seen = kd_element_code(owner)->columns; seen->name; seen++)
            if (moved->written && strcmp(moved->name, seen->name) == 0)
                return true;
    return false;
}

static const kd_buffer *use_buffer(kd_setup *setup, const char *key, const char *owner_name,
                                   const char *name)
{
    kd_model *model = of(setup)->model;
    if (!require(setup, of(setup)->element && owner_name, "use_buffer needs two elements", ""))
        return NULL;
    kd_element *owner = find_owner(model, of(setup)->element, owner_name);
    if (!owner) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        for (int i = 0; i < model->element_count; i++)
            if (&model->elements[i] != of(setup)->element &&
                (model->elements[i].progress != KD_CREATED ||
                 kd_element_find_store(&model->elements[i], name)))
                g_ptr_array_add(names, (char *)model->elements[i].name);
        g_autofree char *hint = kd_suggest(owner_name, names);
        fail(setup, key, "no element is called \"%s\"; %s", owner_name,
             g_str_has_suffix(hint, "?") ? hint : "add one with that \"name\"");
        return NULL;
    }
    if (!kd_element_create(model, owner, &of(setup)->error))
        return NULL;
    kd_store *store = owner == of(setup)->element ? NULL : kd_element_find_store(owner, name);
    if (!store) {
        fail(setup, key,
             "\"%s\" is of type %s, which has no \"%s\" to share; name an element that has",
             owner_name, owner->instance.plugin->type, name);
        return NULL;
    }
    if (store->buffer.windows.count > 0 && !of(setup)->instance->plugin->takes_windows) {
        fail(setup, key,
             "the window of \"%s\" moves or repeats, which the type \"%s\" cannot follow; name a "
             "plain one",
             owner_name, of(setup)->instance->plugin->type);
        return NULL;
    }
    if (has_other_axes(of(setup)->element, owner)) {
        fail(
            setup, key,
            "\"%s\" measures the beam in other axes than this element acts in; misalign both alike",
            owner_name);
        return NULL;
    }
    store->borrowed = true;
    return kd_point_at(setup, store) ? &store->buffer : NULL;
}

kd_stage *kd_add_stage(kd_setup *setup, kd_stage_kind kind, int64_t every)
{
    kd_element *element = of(setup)->element;
    if (!require(setup, element != NULL, "a source has no stages", "") ||
        !require(setup, every >= 1, "`every` must be at least 1", "") ||
        !require(setup, kind == KD_STAGE_MAP || element != of(setup)->model->distribution,
                 "a distribution has only maps", ""))
        return NULL;
    const kd_stage stage = {.kind = kind, .element = element, .every = every};
    g_array_append_val(element->stages, stage);
    return &g_array_index(element->stages, kd_stage, element->stages->len - 1);
}

static const kd_stage_code *find_code(kd_setup *setup, kd_stage_kind kind, const char *function)
{
    static const kd_stage_kind kinds[] = {[KD_CODE_map] = KD_STAGE_MAP,
                                          [KD_CODE_lossy_map] = KD_STAGE_MAP,
                                          [KD_CODE_count] = KD_STAGE_DEPOSIT,
                                          [KD_CODE_sum] = KD_STAGE_DEPOSIT,
                                          [KD_CODE_solve] = KD_STAGE_SOLVE};
    const kd_plugin *plugin = of(setup)->instance->plugin;
    if (!require(setup, plugin->code != NULL,
                 "it has no kernels; build it with kickdrift-build-plugin, beside its kernel.h",
                 ""))
        return NULL;
    const kd_element *element = of(setup)->element;
    const kd_stage_code *code = (element ? kd_element_code(element) : plugin->code)->stages;
    while (code->name && strcmp(code->name, function) != 0)
        code++;
    if (!require(
            setup, code->name && code->kind < G_N_ELEMENTS(kinds) && kinds[code->kind] == kind,
            "`create` adds a stage that KD_STAGES does not list, or not as that kind: ", function))
        return NULL;
    return code;
}

static kd_stage *add_coded_stage(kd_setup *setup, kd_stage_kind kind, const char *function,
                                 int64_t every)
{
    const kd_stage_code *code = find_code(setup, kind, function);
    kd_stage *stage = code ? kd_add_stage(setup, kind, every) : NULL;
    if (stage)
        stage->code = code;
    return stage;
}

static bool add_map(kd_setup *setup, const char *function)
{
    const kd_stage *stage = add_coded_stage(setup, KD_STAGE_MAP, function, 1);
    if (stage && stage->code->kind == KD_CODE_lossy_map)
        of(setup)->model->can_lose = true;
    return stage != NULL;
}

static bool add_map_with(kd_setup *setup, const char *function, int64_t index)
{
    kd_element *element = of(setup)->element;
    if (!add_map(setup, function))
        return false;
    const kd_code *code = kd_element_code(element);
    bool plain = element != of(setup)->model->distribution;
    for (int i = 0; code->buffers[i].name; i++)
        plain &= !code->buffers[i].in_constants;
    const double size = ((double)index + 1) * (double)code->constants_size;
    if (!require(setup, plain && index >= 0 && size < G_MAXINT32,
                 "add_map_with needs a small index, and an element with no tables of a turn", ""))
        return false;
    element->constants_size = MAX(element->constants_size, (size_t)size);
    g_array_index(element->stages, kd_stage, element->stages->len - 1).own_constants =
        (uint32_t)((size_t)index * code->constants_size);
    return true;
}

static bool add_second_passage(kd_setup *setup, const char *function)
{
    const kd_plugin *plugin = of(setup)->instance->plugin;
    if (!require(setup, of(setup)->model->ring.periodic && (plugin->rf_gain || plugin->arc_length),
                 "a second passage is for the RF and the arc of a periodic ring", "") ||
        !add_map(setup, function))
        return false;
    const GArray *stages = of(setup)->element->stages;
    g_array_index(stages, kd_stage, stages->len - 1).second_passage = true;
    return true;
}

static bool add_inverse(kd_setup *setup, const char *function)
{
    const kd_stage_code *code = find_code(setup, KD_STAGE_MAP, function);
    const GArray *stages = of(setup)->element ? of(setup)->element->stages : NULL;
    kd_stage *map =
        stages && stages->len > 0 ? &g_array_index(stages, kd_stage, stages->len - 1) : NULL;
    if (!code ||
        !require(setup, map && map->kind == KD_STAGE_MAP && !map->inverse,
                 "it must add a map directly before the inverse ", function) ||
        !require(setup, code->kind == KD_CODE_map || map->code->kind == KD_CODE_lossy_map,
                 "its map loses no particle, so neither may the inverse ", function))
        return false;
    map->inverse = code;
    return true;
}

static kd_buffer *add_deposit(kd_setup *setup, const char *function, const char *name,
                              int64_t cells, int64_t every, const char *outside)
{
    kd_model *model = of(setup)->model;
    kd_stage *stage = add_coded_stage(setup, KD_STAGE_DEPOSIT, function, every);
    if (!stage || !require(setup, cells > 0 && cells < G_MAXINT32, "no such number of cells", ""))
        return NULL;
    const int terms = stage->code->terms;
    kd_buffer *buffer = add_buffer(setup, name, cells * (1 + 2 * terms));
    stage->output = (const kd_store *)buffer;
    if (!buffer || !require(setup, stage->output->doubles,
                            "kd_constants needs a pointer to double for the buffer ", name))
        return NULL;
    stage->outside = kd_reader_keep(&model->reader, g_strdup(outside));
    stage->binding.cells = (int32_t)cells;
    stage->binding.accumulator = model->accumulator_words;
    model->accumulator_words +=
        kd_round_up((size_t)kd_sum_offset((int32_t)cells, terms, (int32_t)cells, 0), 16);
    return buffer;
}

static bool add_solve(kd_setup *setup, const char *function, int64_t items, int64_t every)
{
    kd_stage *stage = add_coded_stage(setup, KD_STAGE_SOLVE, function, every);
    if (!stage || !require(setup, items > 0 && items <= 1 << 30, "no such number of items", ""))
        return false;
    stage->binding.cells = (int32_t)items;
    return true;
}

static bool add_convolution(kd_setup *setup, const kd_buffer *input, const kd_buffer *output,
                            const double *response, int64_t every)
{
    const kd_store *from = (const kd_store *)input, *to = (const kd_store *)output;
    kd_stage *stage = kd_add_stage(setup, KD_STAGE_CONVOLUTION, every);
    if (!stage || !require(setup,
                           from && to && from != to && response &&
                               input->length == output->length && from->doubles && to->doubles,
                           "a convolution needs two buffers of as many doubles", ""))
        return false;
    stage->input = from;
    stage->output = to;
    return kd_convolution_init(&stage->convolution, input->length, response) ||
           fail(setup, NULL, "its response is not finite; check the size of its parameters");
}

static bool add_record(kd_setup *setup, const kd_buffer *buffer, int64_t every,
                       const kd_field *fields, kd_record_function convert)
{
    kd_stage *stage = kd_add_stage(setup, KD_STAGE_RECORD, every);
    if (!stage || !require(setup, buffer && fields && convert, "add_record lacks an argument", ""))
        return false;
    for (const kd_field *field = fields; field->name; field++) {
        bool taken = !field->name[0] || strchr(field->name, '/') ||
                     g_strv_contains(KD_WORDS("turn", "time", "."), field->name);
        for (const kd_field *other = fields; other < field; other++)
            taken |= strcmp(other->name, field->name) == 0;
        if (!require(setup, !taken,
                     "a field needs a word of its own, not turn or time: ", field->name))
            return false;
    }
    const GArray *stages = of(setup)->element->stages;
    for (guint i = 0; i + 1 < stages->len; i++)
        if (!require(setup, g_array_index(stages, kd_stage, i).kind != KD_STAGE_RECORD,
                     "an element has at most one record", ""))
            return false;
    stage->input = (const kd_store *)buffer;
    stage->fields = fields;
    stage->convert = convert;
    return true;
}

static bool add_whole_beam(kd_setup *setup, kd_beam_function on_host, kd_beam_function on_device,
                           int64_t every)
{
    kd_stage *stage = kd_add_stage(setup, KD_STAGE_WHOLE_BEAM, every);
    if (!stage ||
        !require(setup, on_host && of(setup)->instance->plugin->code,
                 "a whole-beam stage needs `on_host`, and a kernel.h for its columns", ""))
        return false;
    stage->on_host = on_host;
    stage->on_device = on_device;
    return true;
}

static bool add_source(kd_setup *setup, const char *text)
{
    kd_element *element = of(setup)->element;
    if (!require(setup, text && element && kd_element_code(element) && element->stages->len == 0,
                 "add_source needs a kernel file, and comes before the stages", ""))
        return false;
    if (kd_element_code(element)->source)
        element->extended_code = kd_registry_extend_code(of(setup)->model->reader.registry,
                                                         kd_element_code(element), text);
    return true;
}

static const kd_rf *watch_rf(kd_setup *setup)
{
    kd_element *element = of(setup)->element;
    if (!require(setup,
                 of(setup)->instance->plugin->kind == KD_ELEMENT &&
                     !of(setup)->instance->plugin->rf_delay,
                 "`watch_rf` is for elements that gather no phase themselves", "") ||
        !kd_require_compaction(setup) ||
        !(element->watch = of(setup)->model->physics->new_watch(setup)))
        return NULL;
    of(setup)->model->watches = true;
    return &element->watch->rf;
}

const kd_store *kd_element_find_borrowed(const kd_element *element, const char *name)
{
    for (int k = 0; k < KD_MAX_PLUGIN_BUFFERS; k++)
        if (element->bound[k] && element->bound[k]->borrowed &&
            strcmp(element->bound[k]->name, name) == 0)
            return element->bound[k];
    return NULL;
}

static const kd_buffer *use_rf_buffer(kd_setup *setup, const char *name)
{
    kd_model *model = of(setup)->model;
    const kd_store *first = NULL;
    bool any = false, alike = true;
    if (!require(setup, of(setup)->element != NULL, "a source has no buffers", ""))
        return NULL;
    for (int i = 0; i < model->element_count; i++) {
        kd_element *rf = &model->elements[i];
        if (!rf->instance.plugin->rf_gain || !kd_is_chosen(of(setup)->element->chosen_rf, i))
            continue;
        if (!kd_element_create(model, rf, &of(setup)->error))
            return NULL;
        const kd_store *store = kd_element_find_borrowed(rf, name);
        alike &= !any || store == first;
        first = first ? first : store;
        any = true;
    }
    if (!alike)
        warn(setup, NULL, "the RF elements differ in their %s; it takes all to follow the first",
             name);
    if (!first)
        return add_buffer(setup, name, 0);
    return kd_point_at(setup, first) ? &first->buffer : NULL;
}

static const void *extension(kd_setup *setup, const char *name)
{
    return of(setup)->model->physics->extension(name);
}

const kd_setup kd_element_services = {.size = sizeof(kd_setup),
                                      .fail = fail,
                                      .warn = warn,
                                      .allocate = allocate,
                                      .add_transform = add_transform,
                                      .add_buffer = add_buffer,
                                      .use_buffer = use_buffer,
                                      .add_map = add_map,
                                      .add_second_passage = add_second_passage,
                                      .add_map_with = add_map_with,
                                      .add_inverse = add_inverse,
                                      .add_deposit = add_deposit,
                                      .add_solve = add_solve,
                                      .add_convolution = add_convolution,
                                      .add_record = add_record,
                                      .add_whole_beam = add_whole_beam,
                                      .add_source = add_source,
                                      .watch_rf = watch_rf,
                                      .use_rf_buffer = use_rf_buffer,
                                      .extension = extension};
