/* What the members are like, and the monitors, columns and files that they have between them. */
#include "ensemble.h"

#include <math.h>
#include <string.h>
#include <zlib.h>

/* Rough sizes of a tracker's parts, by which a wave is made to fit. */
enum {
    TRACKER_BYTES = 256 << 10,
    ELEMENT_BYTES = 2560,
    STAGE_BYTES = 512,
    WINDOW_TURNS = 8192,
    WINDOW_BYTES = 16 << 20
};

static void clear_field(void *item)
{
    g_free(((kd_shared_field *)item)->name);
    g_free(((kd_shared_field *)item)->unit);
}

static void clear_monitor(void *item)
{
    kd_shared_monitor *monitor = item;
    g_free(monitor->name);
    g_free(monitor->type);
    g_array_unref(monitor->fields);
}

void kd_outlines_init(kd_ensemble *ensemble)
{
    ensemble->monitors = g_array_new(FALSE, FALSE, sizeof(kd_shared_monitor));
    g_array_set_clear_func(ensemble->monitors, clear_monitor);
    ensemble->columns = g_ptr_array_new();
    ensemble->files = g_ptr_array_new();
    ensemble->plugins = g_ptr_array_new();
    ensemble->shapes = g_hash_table_new_full(
        g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, (GDestroyNotify)g_array_unref);
    ensemble->known_files = g_hash_table_new(NULL, NULL);
    ensemble->names = g_string_chunk_new(1024);
}

void kd_outlines_clear(kd_ensemble *ensemble)
{
    g_array_unref(ensemble->monitors);
    g_ptr_array_unref(ensemble->columns);
    g_ptr_array_unref(ensemble->files);
    g_ptr_array_unref(ensemble->plugins);
    g_hash_table_unref(ensemble->shapes);
    g_hash_table_unref(ensemble->known_files);
    g_string_chunk_free(ensemble->names);
}

static int64_t hash_stages(const kd_model *model)
{
    uLong hash = 0;
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        const int64_t facts[] = {stage->every, stage->code ? g_str_hash(stage->code->name) : 0,
                                 stage->binding.cells, stage->binding.constants};
        hash = crc32_z(hash, (const Bytef *)facts, sizeof facts);
    }
    return (int64_t)hash;
}

kd_outline kd_outline_of(const kd_tracker *tracker)
{
    const kd_model *model = tracker->model;
    const int64_t particles = tracker->backend ? tracker->total_count : model->beam.particles;
    /* Turns that share one row leave the rest of their windows untouched. */
    const bool still = tracker->backend && tracker->filled->turns > 0 &&
                       tracker->filled->row_size < model->row_size;
    double a_turn = (double)((still ? 0 : model->row_size) + sizeof(kd_clock));
    for (guint i = 0; i < model->monitors->len; i++) {
        const kd_stage *record = model->monitors->pdata[i];
        a_turn += (double)kd_store_size(record->input) / (double)record->every;
    }
    /* A member that starts takes that much once more. */
    const double stages = TRACKER_BYTES + (double)model->stage_count * STAGE_BYTES +
                          4.0 * (double)model->arena_size + model->reader.bytes;
    const double idle = stages + (double)model->element_count * ELEMENT_BYTES;
    const double windows = 2 * fmax(a_turn, fmin(WINDOW_TURNS * a_turn, WINDOW_BYTES));
    const double host = idle + stages + windows;
    return (kd_outline){
        .turns = model->turns,
        .particles = particles,
        .idle_bytes = idle,
        .host_bytes = host,
        .bytes = host + (double)particles *
                            (double)(model->columns->len * model->real_size + sizeof(int64_t)),
        .needs_trial = model->beam.file || model->real_size == sizeof(float)};
}

/* A shape is a list of texts, each with its 0: a letter that says what follows, and then its parts.
 * It is no JSON, since a file's name need not be UTF-8. */
static void add_text(GString *shape, const char *text)
{
    g_string_append_len(shape, text, (gssize)strlen(text) + 1);
}

static void add_item(GString *shape, const char *kind, const char *name, const char *detail,
                     int64_t number)
{
    g_autofree char *digits = g_strdup_printf("%" G_GINT64_FORMAT, number);
    const char *const parts[] = {kind, name, detail, digits};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        add_text(shape, parts[i]);
}

void kd_member_post_outline(kd_crew *crew, int64_t member, const kd_tracker *tracker)
{
    const kd_model *model = tracker->model;
    kd_outline outline = kd_outline_of(tracker);
    outline.stages = hash_stages(model);
    g_autoptr(GString) shape = g_string_new(NULL);
    const char *name = NULL;
    for (guint m = 0; m < model->monitors->len; m++) {
        const kd_stage *record = model->monitors->pdata[m];
        add_item(shape, "m", record->element->name, record->element->instance.plugin->type,
                 record->every);
        for (const kd_field *field = record->fields; field->name; field++)
            add_item(shape, "f", field->name, field->unit ? field->unit : "", field->length);
    }
    for (guint c = 0; c < model->columns->len; c++)
        add_item(shape, "c", model->columns->pdata[c], "", 0);
    for (guint p = 0; p < model->plugins->len; p++)
        add_item(shape, "p", ((const kd_plugin *)model->plugins->pdata[p])->type, "", 0);
    for (size_t i = 0; (name = kd_tracker_get_input_file(tracker, i)); i++)
        add_item(shape, "i", name, "", 0);
    if (model->beam.file)
        add_item(shape, "i", model->beam.file, "", 0);
    kd_crew_post(crew, NEWS_OUTLINE, member, &outline, sizeof outline, shape->str, shape->len);
}

static kd_shared_monitor *monitor_at(const kd_ensemble *ensemble, size_t index)
{
    return index < ensemble->monitors->len
               ? &g_array_index(ensemble->monitors, kd_shared_monitor, index)
               : NULL;
}

int kd_ensemble_find_monitor(const kd_ensemble *ensemble, const char *name)
{
    for (guint m = 0; m < ensemble->monitors->len; m++)
        if (strcmp(monitor_at(ensemble, m)->name, name) == 0)
            return (int)m;
    return -1;
}

size_t kd_ensemble_field_offset(const kd_ensemble *ensemble, int monitor, const char *name)
{
    const GArray *fields = monitor_at(ensemble, (size_t)monitor)->fields;
    size_t offset = 0;
    for (const kd_shared_field *field = (const kd_shared_field *)fields->data;
         strcmp(field->name, name) != 0; field++)
        offset += (size_t)MAX(field->length, 1);
    return offset;
}

static guint share_monitor(kd_ensemble *ensemble, const char *name, const char *type)
{
    const int known = kd_ensemble_find_monitor(ensemble, name);
    if (known >= 0)
        return (guint)known;
    const kd_shared_monitor monitor = {.name = g_strdup(name),
                                       .type = g_strdup(type),
                                       .fields =
                                           g_array_new(FALSE, FALSE, sizeof(kd_shared_field))};
    g_array_set_clear_func(monitor.fields, clear_field);
    g_array_append_val(ensemble->monitors, monitor);
    return ensemble->monitors->len - 1;
}

static void share_field(kd_shared_monitor *monitor, const char *name, const char *unit,
                        int64_t length)
{
    guint f = 0;
    while (f < monitor->fields->len &&
           strcmp(g_array_index(monitor->fields, kd_shared_field, f).name, name) != 0)
        f++;
    if (f == monitor->fields->len) {
        g_array_append_vals(monitor->fields, &(kd_shared_field){g_strdup(name), g_strdup(unit), 0},
                            1);
        monitor->length++;
    }
    kd_shared_field *field = &g_array_index(monitor->fields, kd_shared_field, f);
    monitor->length += (size_t)MAX(length - MAX(field->length, 1), 0);
    field->length = MAX(field->length, length);
}

static void add_once(GPtrArray *list, const void *item)
{
    if (item && !g_ptr_array_find(list, item, NULL))
        g_ptr_array_add(list, (void *)item);
}

static GArray *share_shape(kd_ensemble *ensemble, const char *at, const char *end)
{
    GArray *intervals = g_array_new(FALSE, TRUE, sizeof(int64_t));
    for (guint monitor = 0; at < end;) {
        const char *parts[4];
        for (size_t i = 0; i < G_N_ELEMENTS(parts); at += strlen(at) + 1)
            parts[i++] = at;
        char *name = g_string_chunk_insert_const(ensemble->names, parts[1]);
        const int64_t number = g_ascii_strtoll(parts[3], NULL, 10);
        if (*parts[0] == 'm') {
            monitor = share_monitor(ensemble, name, parts[2]);
            g_array_set_size(intervals, MAX(intervals->len, monitor + 1));
            g_array_index(intervals, int64_t, monitor) = number;
        } else if (*parts[0] == 'f') {
            share_field(monitor_at(ensemble, monitor), name, parts[2], number);
        } else if (*parts[0] == 'c') {
            add_once(ensemble->columns, name);
        } else if (*parts[0] == 'p') {
            add_once(ensemble->plugins, kd_registry_find(ensemble->registry, name, NULL));
        } else if (g_hash_table_add(ensemble->known_files, name)) {
            g_ptr_array_add(ensemble->files, name);
        }
    }
    return intervals;
}

void kd_ensemble_take_outline(kd_ensemble *ensemble, const kd_news *news)
{
    kd_member *member = &ensemble->list[news->task];
    const kd_outline *outline = kd_news_body(news);
    GBytes *shape = g_bytes_new(outline + 1, (size_t)news->size - sizeof *outline);
    GArray *intervals = g_hash_table_lookup(ensemble->shapes, shape);
    if (!intervals) {
        intervals =
            share_shape(ensemble, (const char *)(outline + 1), (const char *)outline + news->size);
        g_hash_table_insert(ensemble->shapes, g_bytes_ref(shape), intervals);
    }
    g_bytes_unref(shape);
    member->outline = *outline;
    if (ensemble->study) {
        member->outline.particles = ensemble->study->particles;
        member->outline.bytes += ensemble->study->bytes;
    }
    member->intervals = intervals;
}

const char *kd_ensemble_get_monitor(const kd_ensemble *ensemble, size_t monitor, const char **type)
{
    KD_REQUIRE(NULL, NULL, ensemble);
    const kd_shared_monitor *own = monitor_at(ensemble, monitor);
    if (own && type)
        *type = own->type;
    return own ? own->name : NULL;
}

const char *kd_ensemble_get_field(const kd_ensemble *ensemble, size_t monitor, size_t field,
                                  const char **unit, int64_t *length)
{
    KD_REQUIRE(NULL, NULL, ensemble);
    const kd_shared_monitor *owner = monitor_at(ensemble, monitor);
    if (!owner || field >= owner->fields->len)
        return NULL;
    const kd_shared_field *own = &g_array_index(owner->fields, kd_shared_field, field);
    if (unit)
        *unit = own->unit;
    if (length)
        *length = own->length;
    return own->name;
}

size_t kd_ensemble_get_record_length(const kd_ensemble *ensemble, size_t monitor)
{
    KD_REQUIRE(NULL, 0, ensemble);
    return monitor < ensemble->monitors->len ? monitor_at(ensemble, monitor)->length : 0;
}

int64_t kd_ensemble_get_record_interval(const kd_ensemble *ensemble, int64_t member, size_t monitor)
{
    KD_REQUIRE(NULL, 0, ensemble);
    const GArray *intervals =
        kd_ensemble_check_member(ensemble, member, NULL) ? ensemble->list[member].intervals : NULL;
    return intervals && monitor < intervals->len ? g_array_index(intervals, int64_t, monitor) : 0;
}

static void *item_or_null(const GPtrArray *list, size_t index)
{
    return index < list->len ? list->pdata[index] : NULL;
}

const char *kd_ensemble_get_column(const kd_ensemble *ensemble, size_t index)
{
    KD_REQUIRE(NULL, NULL, ensemble);
    return item_or_null(ensemble->columns, index);
}

const char *kd_ensemble_get_input_file(const kd_ensemble *ensemble, size_t index)
{
    KD_REQUIRE(NULL, NULL, ensemble);
    return item_or_null(ensemble->files, index);
}

const kd_plugin *kd_ensemble_get_plugin(const kd_ensemble *ensemble, size_t index)
{
    KD_REQUIRE(NULL, NULL, ensemble);
    return item_or_null(ensemble->plugins, index);
}
