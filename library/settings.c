/* Reads back a key of a tracker's lattice, by the names that kd_tracker_set takes. */
#include "settings.h"

#include "core/lattice/uses.h"

#include <math.h>
#include <string.h>

typedef struct {
    const kd_tracker *tracker;
    const char *key;
    kd_reader *reader; /* with the variables, if a number is wanted; otherwise NULL */
    const kd_reference *now;
    GError **error;
    const char **unit; /* NULL, or gets the one that is declared */
} query;

static bool refuse(const query *asked, const char *reason, const char *cure)
{
    return kd_fail(asked->error, KD_ERROR_INPUT, "%s: cannot get %s: %s; %s",
                   asked->tracker->lattice->file, asked->key, reason, cure);
}

static const kd_parameter *find_declared(const kd_parameter *parameters, const char *name,
                                         GPtrArray *known)
{
    for (; parameters && parameters->name; parameters++) {
        if (g_str_equal(parameters->name, name))
            return parameters;
        g_ptr_array_add(known, (char *)parameters->name);
    }
    return NULL;
}

/* The declaration of a member of `owner`, which is itself declared by `outer` or by its "type". */
static const kd_parameter *declaration_of(const query *asked, const json_t *owner,
                                          const kd_parameter *outer, const char *name,
                                          GPtrArray *known)
{
    const kd_registry *registry = asked->tracker->model->reader.registry;
    const char *type = json_string_value(json_object_get(owner, "type"));
    const kd_plugin *plugin = type ? kd_registry_find(registry, type, NULL) : NULL;
    if (!plugin)
        return find_declared(outer ? outer->members : NULL, name, known);
    const kd_parameter *own = find_declared(plugin->parameters, name, known);
    const kd_plugin *wrapper = kd_registry_find_companion(registry, true, KD_PRECISION_DOUBLE);
    return own || plugin->kind != KD_ELEMENT || !wrapper
               ? own
               : find_declared(wrapper->parameters, name, known);
}

static json_t *default_of(const kd_parameter *declared)
{
    if (declared->fallback)
        return json_loads(declared->fallback, JSON_DECODE_ANY, NULL);
    return g_strcmp0(declared->absent, "0") == 0 ? json_integer(0) : json_null();
}

static json_t *evaluate(const query *asked, json_t *value, const kd_place *place)
{
    if (!json_is_number(value) && !json_is_string(value) && !json_object_get(value, "value") &&
        !json_object_get(value, "file")) {
        refuse(asked, json_is_null(value) ? "it is not given" : "it is not one number",
               "name a number, a formula or a program");
        return NULL;
    }
    const kd_program *program =
        kd_read_program(asked->reader, value, (kd_range){0}, NULL, place, asked->error);
    return program ? json_real(kd_program_value(program, asked->now->turn, asked->now->time))
                   : NULL;
}

/* A new reference to what the steps lead to, with defaults for what is not given. */
static json_t *follow(const query *asked, json_t *node, const kd_parameter *outer, char **steps,
                      const kd_place *place)
{
    if (!*steps)
        return asked->reader ? evaluate(asked, node, place) : json_incref(node);
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    const kd_parameter *declared = declaration_of(asked, node, outer, *steps, known);
    g_autoptr(json_t) next = json_incref(kd_json_step(node, *steps));
    guint64 index = 0;
    const bool is_item = g_ascii_string_to_unsigned(*steps, 10, 0, G_MAXINT, &index, NULL);
    if (asked->unit && (declared || (!is_item && !g_str_equal(*steps, "value"))))
        *asked->unit = declared ? declared->unit : NULL;
    /* A lone number is a list of one, and a list of strengths is 0 beyond its end. */
    if (!next && is_item && outer && outer->type == KD_NUMBERS)
        next = index == 0 && !json_is_array(node) && !json_is_null(node) ? json_incref(node)
                                                                         : json_integer(0);
    else if (!next && declared)
        next = default_of(declared);
    if (next)
        return follow(asked, next, declared, steps + 1,
                      is_item ? KD_AT_INDEX(place, index) : KD_AT_KEY(place, *steps));
    for (void *at = json_object_iter(node); at; at = json_object_iter_next(node, at))
        if (!g_ptr_array_find_with_equal_func(known, json_object_iter_key(at), g_str_equal, NULL))
            g_ptr_array_add(known, (char *)json_object_iter_key(at));
    g_autofree char *hint =
        json_object_get(json_object_get(node, "variables"), asked->key)
            ? g_strdup_printf("write variables.%s", asked->key)
            : (known->len ? kd_suggest(*steps, known) : g_strdup("look at the key before it"));
    refuse(asked, "the lattice does not give it", hint);
    return NULL;
}

static bool are_alike(const json_t *a, const json_t *b)
{
    return json_equal(a, b) ||
           (json_is_number(a) && json_is_number(b) && json_number_value(a) == json_number_value(b));
}

static json_t *shared_by(const query *asked, const GPtrArray *entries, char **steps)
{
    g_autoptr(json_t) shared = NULL;
    for (guint i = 0; i < entries->len; i++) {
        const kd_entry *entry = entries->pdata[i], *first = entries->pdata[0];
        if (asked->reader) {
            asked->reader->owner = entry->place;
            asked->reader->owner_name = entry->name;
            asked->reader->file = entry->file ? entry->file : asked->reader->root.key;
        }
        g_autoptr(json_t) own = follow(asked, entry->object, NULL, steps, entry->place);
        if (!own)
            return NULL;
        if (shared && !are_alike(shared, own)) {
            g_autofree char *reason =
                g_strdup_printf("it differs between %s and %s", first->name, entry->name);
            refuse(asked, reason, "name one copy, as in qf_1 or qf_2");
            return NULL;
        }
        shared = shared ? shared : g_steal_pointer(&own);
    }
    return g_steal_pointer(&shared);
}

static json_t *enter(const query *asked, char ***steps)
{
    g_autoptr(GError) cause = NULL;
    json_t *node = kd_lattice_enter(asked->tracker->lattice, asked->tracker->model->sequence,
                                    asked->key, steps, &cause);
    if (!node) {
        g_autoptr(GString) message = g_string_new(cause->message);
        g_string_replace(message, "cannot set", "cannot get", 1);
        kd_set_error(asked->error, KD_ERROR_INPUT, "%s", message->str);
    }
    return node;
}

static json_t *look_up(const query *asked)
{
    const kd_model *model = asked->tracker->model;
    const kd_sequence *sequence = model->sequence;
    const char *rest = NULL;
    if (g_hash_table_contains(sequence->names, asked->key) &&
        !json_object_get(asked->tracker->lattice->root, asked->key)) {
        g_autofree char *whole = g_strconcat(asked->key, ".", NULL);
        return look_up(
            &(query){asked->tracker, whole, asked->reader, asked->now, asked->error, asked->unit});
    }
    g_autoptr(GPtrArray) entries = g_str_has_prefix(asked->key, "variables.")
                                       ? NULL
                                       : kd_find_family(sequence, asked->key, &rest);
    g_auto(GStrv) all_steps = entries ? kd_split_key(rest) : NULL;
    if (entries)
        return shared_by(asked, entries, all_steps);
    json_t *node = enter(asked, &all_steps);
    if (!node)
        return NULL;
    /* What is written in one place stands for all its copies, with their "use" and "changes". */
    json_t *written = node;
    char **steps = all_steps;
    for (; written && *steps && !g_hash_table_contains(sequence->firsts, written); steps++)
        written = kd_json_step(written, *steps);
    entries = g_ptr_array_new();
    for (guint i = 0; *steps && i < sequence->entries->len; i++)
        if (kd_sequence_at(sequence, i)->written == written)
            g_ptr_array_add(entries, kd_sequence_at(sequence, i));
    if (entries->len > 0)
        return shared_by(asked, entries, steps);
    const kd_place *root = &model->reader.root;
    const bool is_variable = node == json_object_get(asked->tracker->lattice->root, "variables");
    return follow(asked, node, NULL, all_steps, is_variable ? KD_AT_KEY(root, "variables") : root);
}

const kd_lattice *kd_tracker_get_lattice(const kd_tracker *tracker)
{
    KD_REQUIRE(NULL, NULL, tracker);
    return tracker->lattice;
}

char *kd_tracker_get(const kd_tracker *tracker, const char *key, kd_error **error)
{
    KD_ENTER(error, NULL, tracker, key);
    g_autoptr(json_t) value = look_up(&(query){tracker, key, .error = kd_gerror(error)});
    char *text = value ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
    if (value && !text)
        kd_set_error(kd_gerror(error), KD_ERROR_RUN, "no memory for the value of %s", key);
    return text;
}

bool kd_tracker_get_number(kd_tracker *tracker, const char *key, int64_t turn, double *value,
                           kd_error **error)
{
    KD_ENTER(error, false, tracker, key, value);
    const kd_model *model = tracker->model;
    const kd_reference *now = kd_tracker_get_reference_at(tracker, (kd_position){turn, 0}, error);
    /* A reader of its own, since each formula that is read joins the reader's lists. */
    kd_reader reader;
    kd_reader_init(&reader, tracker->lattice, model->reader.registry, KD_PRECISION_DOUBLE);
    GQueue warnings = G_QUEUE_INIT; /* which the tracker has given already */
    reader.warnings = &warnings;
    const bool ready = now && kd_read_variables(&reader, tracker->lattice->root, kd_gerror(error));
    reader.start_time = model->ring.start_time;
    reader.homes = model->sequence->homes;
    g_autoptr(json_t) found =
        ready ? look_up(&(query){tracker, key, &reader, now, kd_gerror(error), NULL}) : NULL;
    *value = found ? json_number_value(found) : NAN;
    g_queue_clear_full(&warnings, g_free);
    kd_reader_clear(&reader);
    return found != NULL;
}

const char *kd_find_unit_of_key(const kd_tracker *tracker, const char *key)
{
    /* No plugin declares these. */
    static const char *const own[][2] = {
        {"ring.momentum", "eV/c"},    {"ring.total_energy", "eV"},  {"ring.kinetic_energy", "eV"},
        {"ring.magnetic_field", "T"}, {"ring.bending_radius", "m"}, {"ring.circumference", "m"},
        {"ring.start_time", "s"},     {"ring.particle.mass", "eV"}, {"beam.offset_dt", "s"},
        {"beam.offset_dE", "eV"},     {"transfer.offset_dt", "s"},  {"transfer.offset_dE", "eV"},
        {"transfer.momentum", "eV/c"}};
    g_autofree char *plain = g_strndup(key, strlen(key) - g_str_has_suffix(key, "+"));
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        if (g_str_equal(plain, own[i][0]))
            return own[i][1];
    const char *unit = NULL;
    g_autoptr(GError) ignored = NULL; /* the copies of a family may differ in their values */
    json_decref(look_up(&(query){tracker, plain, .error = &ignored, .unit = &unit}));
    return unit;
}

static void note_used(const kd_formula *formula, bool *used)
{
    for (int k = 0; formula && k < formula->count; k++)
        if (kd_term_variable(&formula->terms[k]) >= 0)
            used[kd_term_variable(&formula->terms[k])] = true;
}

bool *kd_find_used_variables(const kd_model *model)
{
    const kd_reader *reader = &model->reader;
    kd_variables *all = reader->variables;
    bool *used = g_new0(bool, all->count);
    /* The model does not read these, so they are not among its uses. */
    json_t *transfer = json_object_get(model->lattice->root, "transfer");
    for (void *at = json_object_iter(transfer); at; at = json_object_iter_next(transfer, at)) {
        const char *text = json_string_value(json_object_iter_value(at));
        if (text && !g_strv_contains(KD_WORDS("reference", "comment"), json_object_iter_key(at)))
            note_used(kd_variables_parse(all, text, "a number", &reader->root, NULL), used);
    }
    for (guint k = 0; k < reader->uses->len; k++)
        note_used(((const kd_use *)reader->uses->pdata[k])->formula, used);
    for (int k = all->count; k-- > 0;) {
        const int i = all->order[k];
        if ((used[i] |= all->list[i].lent))
            note_used(all->list[i].formula, used);
    }
    return used;
}
