#include "parameters.h"

#include "table_parameter.h"
#include "uses.h"

#include "formats/formula/editing.h"

#include <math.h>
#include <string.h>

void kd_reader_init(kd_reader *reader, const kd_lattice *lattice, const kd_registry *registry,
                    kd_precision precision)
{
    *reader =
        (kd_reader){.registry = registry,
                    .precision = precision,
                    .element = -1,
                    .start_time = NAN,
                    .variables = kd_variables_new(),
                    .uses = g_ptr_array_new(),
                    .defaults = lattice->defaults,
                    .memory = g_ptr_array_new_with_free_func(g_free),
                    .tables = g_ptr_array_new_with_free_func((GDestroyNotify)kd_text_table_free),
                    .driven = g_array_new(FALSE, FALSE, sizeof(kd_driven)),
                    .knobs = g_array_new(FALSE, FALSE, sizeof(kd_knob)),
                    .sources = g_array_new(FALSE, FALSE, sizeof(kd_instance))};
    reader->file = reader->root.key = kd_reader_keep(reader, g_strdup(lattice->file));
}

void kd_reader_clear(kd_reader *reader)
{
    kd_variables_release(reader->variables);
    g_ptr_array_unref(reader->uses);
    g_ptr_array_unref(reader->memory);
    g_ptr_array_unref(reader->tables);
    g_array_unref(reader->driven);
    g_array_unref(reader->knobs);
    g_array_unref(reader->sources);
}

void *kd_reader_keep(kd_reader *reader, void *memory)
{
    g_ptr_array_add(reader->memory, memory);
    return memory;
}

const kd_place *kd_reader_keep_place(kd_reader *reader, const kd_place *place)
{
    if (!place->parent && strcmp(place->key, reader->root.key) == 0)
        return &reader->root;
    kd_place *copy = kd_reader_keep(reader, g_memdup2(place, sizeof *place));
    if (place->parent)
        copy->parent = kd_reader_keep_place(reader, place->parent);
    else
        copy->key = kd_reader_keep(reader, g_strdup(place->key));
    return copy;
}

const char *kd_reader_resolve(kd_reader *reader, const json_t *path)
{
    const char *home = reader->homes ? g_hash_table_lookup(reader->homes, path) : NULL;
    return kd_reader_keep(reader,
                          kd_path_beside(home ? home : reader->file, json_string_value(path)));
}

bool kd_fail_type(const json_t *value, const char *expected, const kd_place *place, GError **error)
{
    if (!value)
        return kd_fail_at(error, place, "missing; give %s", expected);
    if (json_is_object(value) || json_is_array(value))
        return kd_fail_at(error, place, "expected %s, not %s", expected,
                          json_is_object(value)
                              ? "an object"
                              : (json_array_size(value) ? "a list" : "an empty list"));
    char text[64] = "a long string";
    char shown[sizeof text];
    const size_t length =
        json_dumpb(value, shown, sizeof shown - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    if (length < sizeof shown) {
        memcpy(text, shown, length);
        text[length] = '\0';
    }
    return kd_fail_at(error, place, "expected %s, not %s", expected, text);
}

char *kd_describe_range(kd_range range)
{
    return range.kind == KD_RANGE_BETWEEN
               ? g_strdup_printf("from %.15g to %.15g", range.low, range.high)
               : g_strdup_printf("%s %.15g", range.kind == KD_RANGE_ABOVE ? "above" : "at least",
                                 range.low);
}

bool kd_check_range(double number, kd_range range, const kd_place *place, GError **error)
{
    if (range.kind == KD_RANGE_ANY ||
        (range.kind == KD_RANGE_ABOVE
             ? number > range.low
             : number >= range.low && (range.kind == KD_RANGE_AT_LEAST || number <= range.high)))
        return true;
    g_autofree char *limits = kd_describe_range(range);
    return error &&
           kd_fail_at(error, place, "%.15g is out of range; it must be %s", number, limits);
}

static bool read_number(kd_reader *reader, const json_t *value, kd_range range, double *target,
                        const kd_place *place, GError **error)
{
    kd_use *use = NULL;
    if (json_is_string(value))
        return kd_read_formula(reader, json_string_value(value), "a number", range, target, place,
                               &use, error) &&
               (!use || !use->moves || use->self ||
                kd_refuse_moving(use, "this number is read once, before the first turn", error));
    if (!json_is_number(value))
        return kd_fail_type(value, "a number", place, error);
    *target = json_number_value(value);
    return kd_check_range(*target, range, place, error);
}

static bool read_integer(kd_reader *reader, const json_t *value, kd_range range, int64_t *target,
                         const kd_place *place, GError **error)
{
    double number = json_number_value(value);
    const char *text = json_string_value(value);
    kd_use *use = NULL;
    if (text &&
        !kd_read_formula(reader, text, "a whole number", range, &number, place, &use, error))
        return false;
    if (use && use->moves)
        return kd_refuse_moving(use, "a whole number is the same in all turns", error);
    if (use)
        use->target = NULL;
    /* The formula's own rounding is forgiven, as in 0.1 * 30. */
    if (text && fabs(number - round(number)) > fmin(1e-3, 1e-15 * fabs(number)))
        return kd_fail_at(error, place,
                          "expected a whole number, but " KD_QUOTED " is %.17g; put it in round()",
                          KD_QUOTE(text), number);
    if (!text && (!json_is_number(value) || number != floor(number)))
        return kd_fail_type(value, "a whole number", place, error);
    if (!kd_check_range(number, range, place, error))
        return false;
    if (fabs(number) > 1e15)
        return kd_fail_at(error, place, "%g is too large; the limit is 1e15", number);
    *target = (int64_t)round(number);
    return true;
}

static bool read_choice(const json_t *value, const char *const *words, int *target,
                        const kd_place *place, GError **error)
{
    if (!json_is_string(value))
        return kd_fail_type(value, "a string", place, error);
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (; *words; words++)
        g_ptr_array_add(known, (char *)*words);
    if ((*target = kd_find_word(json_string_value(value), known)) >= 0)
        return true;
    g_autofree char *hint = kd_suggest(json_string_value(value), known);
    return kd_fail_at(error, place, "unknown value \"%s\"; %s", json_string_value(value), hint);
}

bool kd_read_numbers(kd_reader *reader, const json_t *value, kd_range range, kd_numbers *target,
                     const kd_place *place, GError **error)
{
    if (!json_is_number(value) && !json_is_string(value) && json_array_size(value) == 0)
        return kd_fail_type(value, "a list of numbers", place, error);
    target->count = json_is_array(value) ? (int64_t)json_array_size(value) : 1;
    double *values = kd_reader_keep(reader, g_try_new(double, target->count));
    if (!values)
        return kd_fail_at(error, place, "its numbers do not fit in memory");
    reader->bytes += (double)target->count * sizeof *values;
    target->values = values;
    if (!json_is_array(value))
        return read_number(reader, value, range, values, place, error);
    for (int64_t i = 0; i < target->count; i++)
        if (!read_number(reader, json_array_get(value, (size_t)i), range, values + i,
                         KD_AT_INDEX(place, i), error))
            return false;
    return true;
}

bool kd_read_fixed_numbers(kd_reader *reader, const json_t *value, kd_range range,
                           kd_numbers *target, const kd_place *place, GError **error)
{
    const void *self = g_steal_pointer(&reader->self);
    const bool done = kd_read_numbers(reader, value, range, target, place, error);
    reader->self = self;
    return done;
}

static bool read_program_points(kd_reader *reader, json_t *object, kd_range range,
                                kd_program *program, const kd_place *place, GError **error)
{
    const bool by_time = json_object_get(object, "time") != NULL;
    const char *axis = by_time ? "time" : "turn";
    kd_numbers at = {0}, values = {0};
    if (!kd_read_fixed_numbers(reader, json_object_get(object, axis), (kd_range){0}, &at,
                               KD_AT_KEY(place, axis), error) ||
        !kd_read_fixed_numbers(reader, json_object_get(object, "value"), range, &values,
                               KD_AT_KEY(place, "value"), error))
        return false;
    if (at.count != values.count)
        return kd_fail_at(error, place,
                          "\"%s\" has %" G_GINT64_FORMAT " entries and \"value\" has "
                          "%" G_GINT64_FORMAT "; give a value for each",
                          axis, at.count, values.count);
    for (int64_t i = 1; i < at.count; i++)
        if (at.values[i] < at.values[i - 1])
            return kd_fail_at(error, KD_AT_INDEX(KD_AT_KEY(place, axis), i),
                              "%.15g comes after %.15g; put the points in increasing order",
                              at.values[i], at.values[i - 1]);
    *program = (kd_program){at.count, at.values, values.values, by_time, NULL, program->smooth};
    return true;
}

static bool read_program(kd_reader *reader, json_t *value, kd_range range, const char *unit,
                         kd_program *program, const kd_place *place, GError **error)
{
    if (json_is_number(value) || json_is_string(value)) {
        double *number = kd_reader_keep(reader, g_new(double, 1));
        kd_use *use = NULL;
        const bool done =
            json_is_string(value)
                ? kd_read_formula(reader, json_string_value(value), "a number, or a program,",
                                  range, number, place, &use, error)
                : read_number(reader, value, range, number, place, error);
        *program = use && use->moves ? (kd_program){.use = use}
                                     : (kd_program){1, number, number, false, NULL, false};
        return done;
    }
    if (!json_is_object(value))
        return kd_fail_type(value,
                            "a number, or a program such as {\"turn\": [...], \"value\": [...]}",
                            place, error);
    static const kd_parameter options[] = {
        {KD_PARAMETER(kd_program, smooth, KD_BOOLEAN), .fallback = "false"}, {0}};
    if (!kd_read_object(reader, value, options,
                        KD_WORDS("turn", "time", "value", "file", KD_LAYOUT_KEYS), program, place,
                        error))
        return false;
    json_t *file = json_object_get(value, "file");
    const int forms = !!file + !!json_object_get(value, "turn") + !!json_object_get(value, "time");
    if (forms != 1 || (file && json_object_get(value, "value")))
        return kd_fail_at(
            error, place,
            "a program has \"turn\" and \"value\", or \"time\" and \"value\", or a \"file\"");
    if (file)
        return kd_read_program_file(reader, value, range, unit, program, place, error);
    return kd_read_layout(reader, value, false, &(kd_table_layout){0}, place, error) &&
           read_program_points(reader, value, range, program, place, error);
}

const kd_program *kd_read_program(kd_reader *reader, json_t *value, kd_range range,
                                  const char *unit, const kd_place *place, GError **error)
{
    kd_program *program = kd_reader_keep(reader, g_new0(kd_program, 1));
    return read_program(reader, value, range, unit, program, place, error) ? program : NULL;
}

static bool read_driven(kd_reader *reader, json_t *value, const kd_parameter *parameter,
                        double *target, const kd_place *place, GError **error)
{
    if (json_is_number(value))
        return read_number(reader, value, parameter->range, target, place, error);
    const guint before = reader->uses->len;
    const kd_program *program =
        kd_read_program(reader, value, parameter->range, parameter->unit, place, error);
    if (!program)
        return false;
    if (json_is_string(value) && reader->uses->len > before) {
        kd_use *use = reader->uses->pdata[before];
        use->target = target;
        use->is_knob = true;
    }
    if (json_is_string(value) && !program->use)
        *target = program->value[0];
    else
        g_array_append_vals(reader->driven, &(kd_driven){program, target}, 1);
    return true;
}

static bool read_programs(kd_reader *reader, json_t *object, kd_range range, kd_programs *target,
                          const kd_place *place, GError **error)
{
    if (!json_is_object(object))
        return kd_fail_type(object, "an object of numbers or programs", place, error);
    const size_t room = json_object_size(object) + 1;
    const char **names = kd_reader_keep(reader, g_new0(const char *, room));
    double *values = kd_reader_keep(reader, g_new0(double, room));
    kd_parameter *declared = kd_reader_keep(reader, g_new0(kd_parameter, room));
    *target = (kd_programs){0, names, values};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value)
    {
        if (strcmp(key, "comment") == 0)
            continue;
        const int64_t i = target->count++;
        names[i] = kd_reader_keep(reader, g_strdup(key));
        reader->bytes += (double)(strlen(key) + sizeof *declared);
        declared[i] = (kd_parameter){.name = names[i], .type = KD_PROGRAM, .range = range};
        g_array_append_vals(reader->knobs,
                            &(kd_knob){object, &declared[i], &values[i], reader->element}, 1);
        if (!read_driven(reader, value, &declared[i], &values[i], KD_AT_KEY(place, names[i]),
                         error))
            return false;
    }
    return true;
}

static bool read_sources(kd_reader *reader, const json_t *list, kd_sources *target,
                         const kd_place *place, GError **error)
{
    if (json_array_size(list) == 0)
        return kd_fail_type(list, "a list of sources", place, error);
    kd_source *items = kd_reader_keep(reader, g_new0(kd_source, json_array_size(list)));
    *target = (kd_sources){(int64_t)json_array_size(list), items};
    for (size_t i = 0; i < json_array_size(list); i++) {
        kd_instance source = {0};
        if (!kd_read_instance(reader, json_array_get(list, i), KD_SOURCE, NULL, &source,
                              KD_AT_INDEX(place, i), error))
            return false;
        g_array_append_val(reader->sources, source);
        items[i] = (kd_source){source.plugin, source.self};
    }
    return true;
}

static bool read_names(kd_reader *reader, const json_t *value, kd_names *target,
                       const kd_place *place, GError **error)
{
    const size_t count = MAX(json_array_size(value), 1);
    const char **items = kd_reader_keep(reader, g_new0(const char *, count));
    *target = (kd_names){(int64_t)count, items};
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_size(value) > 0 ? json_array_get(value, i) : value;
        reader->bytes += (double)(json_string_length(item) + sizeof *items);
        if (!(items[i] = kd_reader_keep(reader, g_strdup(json_string_value(item)))))
            return kd_fail_type(item, "a name, or a list of names", place, error);
    }
    return true;
}

/* Where a word or a number may stand, a lone name is a word unless only a variable has it. */
static bool is_word(const kd_reader *reader, const json_t *value, const char *const *words)
{
    const char *text = json_string_value(value);
    for (; text && *words; words++)
        if (g_ascii_strcasecmp(text, *words) == 0)
            return true;
    return text && kd_is_formula_name(text) &&
           !g_hash_table_contains(reader->variables->numbers, text);
}

static bool read_value(kd_reader *reader, json_t *value, const kd_parameter *parameter,
                       void *target, const kd_place *place, GError **error)
{
    /* For a copy of a text, or the declarations of an object's members, or a list of sources. */
    const size_t bytes = json_string_length(value) + 256 * json_object_size(value) +
                         (parameter->type == KD_SOURCES ? 128 * json_array_size(value) : 0);
    if (bytes > 0 && !kd_check_room((double)bytes, reader->root.key, error))
        return false;
    switch (parameter->type) {
    case KD_NUMBER:
        return read_number(reader, value, parameter->range, target, place, error);
    case KD_PROGRAM:
        return read_driven(reader, value, parameter, target, place, error);
    case KD_INTEGER:
        if (parameter->words && is_word(reader, value, parameter->words)) {
            int index = 0;
            const bool known = read_choice(value, parameter->words, &index, place, error);
            *(int64_t *)target = KD_WORD(MAX(index, 0));
            return known;
        }
        return read_integer(reader, value, parameter->range, target, place, error);
    case KD_BOOLEAN:
        *(bool *)target = json_is_true(value);
        return json_is_boolean(value) || kd_fail_type(value, "true or false", place, error);
    case KD_CHOICE:
        return read_choice(value, parameter->words, target, place, error);
    case KD_TEXT:
        reader->bytes += (double)json_string_length(value);
        *(const char **)target = kd_reader_keep(reader, g_strdup(json_string_value(value)));
        return json_is_string(value) || kd_fail_type(value, "a string", place, error);
    case KD_NAMES:
        return read_names(reader, value, target, place, error);
    case KD_NUMBERS:
        return kd_read_numbers(reader, value, parameter->range, target, place, error);
    case KD_OBJECT:
        return kd_read_object(reader, value, parameter->members, NULL, target, place, error);
    case KD_TABLE: { /* a default; what the lattice gives comes with the keys beside it */
        g_autoptr(json_t) alone = json_pack("{sO}", parameter->name, value);
        return kd_read_table(reader, alone, parameter, target, place->parent, error);
    }
    case KD_SOURCES:
        return read_sources(reader, value, target, place, error);
    case KD_PROGRAMS:
        return read_programs(reader, value, parameter->range, target, place, error);
    }
    return false;
}

static bool read_parameter(kd_reader *reader, const json_t *object, const kd_parameter *parameter,
                           void *target, const kd_place *place, GError **error)
{
    json_t *value = json_object_get(object, parameter->name);
    if (parameter->type == KD_TABLE && kd_gives_table(object, parameter))
        return kd_read_table(reader, object, parameter, target, place->parent, error);
    if (parameter->type == KD_PROGRAM && (value || parameter->fallback))
        g_array_append_vals(reader->knobs, &(kd_knob){object, parameter, target, reader->element},
                            1);
    const char *text = json_string_value(value), *word = kd_find_default(text);
    if (word && parameter->type != KD_TEXT && parameter->type != KD_NAMES) {
        const char *usual = g_strcmp0(parameter->absent, "0") == 0 ? "0" : parameter->fallback;
        g_autoptr(json_t) filled = json_sprintf("%.*s(%s)%s", (int)(word - text), text,
                                                usual ? usual : "", word + strlen(KD_DEFAULT_WORD));
        return usual ? read_value(reader, filled, parameter, target, place, error)
                     : kd_fail_at(error, place,
                                  "it is not given, and has no default to change; set it with =");
    }
    if (value)
        return read_value(reader, value, parameter, target, place, error);
    if (parameter->fallback) {
        g_autoptr(json_t) fallback = json_loads(parameter->fallback, JSON_DECODE_ANY, NULL);
        return fallback ? read_value(reader, fallback, parameter, target, place, error)
                        : kd_fail_at(error, place, "the plugin's default, %s, is not JSON",
                                     parameter->fallback);
    }
    if (!parameter->absent)
        return kd_fail_at(error, place, "missing; it is required (%s%s%s)",
                          parameter->help ? parameter->help : "no default",
                          parameter->unit ? ", in " : "", parameter->unit ? parameter->unit : "");
    if (parameter->type == KD_NUMBER || parameter->type == KD_PROGRAM)
        *(double *)target = NAN;
    return true;
}

static bool check_keys(json_t *object, const kd_parameter *parameters, const char *const *others,
                       const kd_place *place, GError **error)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (; parameters && parameters->name; parameters++) {
        g_ptr_array_add(known, (char *)parameters->name);
        if (parameters->type != KD_TABLE)
            continue;
        for (const char *const *word = parameters->words; *word; word++)
            g_ptr_array_add(known, (char *)*word);
        for (const char *const *word = KD_WORDS(KD_LAYOUT_KEYS); *word; word++)
            g_ptr_array_add(known, (char *)*word);
    }
    for (; others && *others; others++)
        g_ptr_array_add(known, (char *)*others);
    g_ptr_array_add(known, "comment");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value)
    {
        if (!g_ptr_array_find_with_equal_func(known, key, g_str_equal, NULL)) {
            g_autofree char *hint = kd_suggest(key, known);
            return kd_fail_at(error, KD_AT_KEY(place, key), "unknown key; %s", hint);
        }
    }
    return true;
}

bool kd_read_object(kd_reader *reader, json_t *object, const kd_parameter *parameters,
                    const char *const *others, void *target, const kd_place *place, GError **error)
{
    if (!json_is_object(object))
        return kd_fail_type(object, "an object", place, error);
    return check_keys(object, parameters, others, place, error) &&
           kd_read_parameters(reader, object, parameters, NULL, target, place, error);
}

bool kd_read_parameters(kd_reader *reader, json_t *object, const kd_parameter *parameters,
                        const kd_plugin *host, void *target, const kd_place *place, GError **error)
{
    for (; parameters && parameters->name; parameters++)
        if (!read_parameter(reader, kd_plugin_has_key(host, parameters->name) ? NULL : object,
                            parameters, (char *)target + parameters->offset,
                            KD_AT_KEY(place, parameters->name), error))
            return false;
    return true;
}

bool kd_plugin_has_key(const kd_plugin *plugin, const char *name)
{
    for (const kd_parameter *own = plugin ? plugin->parameters : NULL; own && own->name; own++)
        if (g_str_equal(own->name, name))
            return true;
    return false;
}

static bool read_earlier_defaults(kd_reader *reader, const json_t *object,
                                  const kd_instance *instance, GError **error)
{
    const json_t *defaults = json_object_get(reader->defaults, instance->plugin->type);
    for (const kd_parameter *own = instance->plugin->parameters; defaults && own && own->name;
         own++) {
        json_t *value = json_object_get(defaults, own->name);
        if (value && !json_object_get(object, own->name) &&
            !read_value(reader, value, own, (char *)instance->self + own->offset,
                        KD_AT_KEY(instance->place, own->name), error))
            return false;
    }
    return true;
}

bool kd_read_instance(kd_reader *reader, json_t *object, kd_kind kind, const kd_plugin *wrapper,
                      kd_instance *instance, const kd_place *place, GError **error)
{
    if (!json_is_object(object))
        return kd_fail_type(object, "an object with a \"type\"", place, error);
    const json_t *type = json_object_get(object, "type");
    if (!json_is_string(type))
        return kd_fail_type(type, "the name of a plugin", KD_AT_KEY(place, "type"), error);
    instance->plugin = kd_registry_lookup(reader->registry, json_string_value(type), kind,
                                          reader->precision, KD_AT_KEY(place, "type"), error);
    if (!instance->plugin)
        return false;
    if (!kd_check_room(KD_INSTANCE_BYTES + (double)instance->plugin->self_size, reader->root.key,
                       error))
        return false;
    instance->self = kd_reader_keep(reader, g_malloc0(instance->plugin->self_size));
    reader->bytes +=
        kind == KD_SOURCE ? (double)(instance->plugin->self_size + sizeof *instance) : 0;
    instance->place = kd_reader_keep_place(reader, place);
    const char *others[16] = {"type", "name", kind == KD_ELEMENT ? "stop" : NULL};
    size_t count = 3;
    if (json_object_get(object, KD_FILE_KEY))
        others[count++] = KD_FILE_KEY;
    for (const kd_parameter *key = wrapper ? wrapper->parameters : NULL;
         key && key->name && count + 1 < G_N_ELEMENTS(others); key++)
        others[count++] = key->name;
    const void *outer = reader->self;
    reader->self = kind == KD_ELEMENT ? instance->self : NULL;
    const bool done = kd_read_object(reader, object, instance->plugin->parameters, others,
                                     instance->self, place, error) &&
                      read_earlier_defaults(reader, object, instance, error);
    reader->self = outer;
    return done;
}
