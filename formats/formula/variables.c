#include "variables.h"

#include <math.h>
#include <string.h>

typedef struct {
    kd_program_reader read;
    void *reader;
} program_source;

static const char *file_of(const kd_place *place)
{
    return place->parent ? file_of(place->parent) : place->key;
}

kd_variables *kd_variables_new(void)
{
    kd_variables *all = g_rc_box_new0(kd_variables);
    *all = (kd_variables){.moving = g_array_new(FALSE, FALSE, sizeof(int)),
                          .programs = g_ptr_array_new(),
                          .numbers = g_hash_table_new(g_str_hash, g_str_equal),
                          .formulas = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                          .moment.turn = -1};
    return all;
}

static void clear(void *memory)
{
    kd_variables *all = memory;
    g_free(all->list);
    g_free(all->values);
    g_free(all->order);
    g_array_unref(all->moving);
    g_ptr_array_unref(all->programs);
    g_hash_table_unref(all->numbers);
    g_hash_table_unref(all->formulas);
}

void kd_variables_release(kd_variables *all)
{
    g_rc_box_release_full(all, clear);
}

const kd_formula *kd_variables_parse(kd_variables *all, const char *text, const char *expected,
                                     const kd_place *place, GError **error)
{
    kd_formula *formula = g_hash_table_lookup(all->formulas, text);
    g_autofree char *fault = NULL;
    const double bytes = 64.0 * (double)strnlen(text, KD_LONGEST_FORMULA) + 256;
    if (formula || !kd_check_room(bytes, file_of(place), error))
        return formula;
    if ((formula = kd_formula_new(text, all->numbers, &fault)))
        g_hash_table_insert(all->formulas, (char *)formula->text, formula);
    else
        kd_set_error_at(error, place, "expected %s or a formula, not " KD_QUOTED ": %s", expected,
                        KD_QUOTE(text), fault);
    return formula;
}

/* The first variable of a formula for which the flag at that offset is set, or NULL. */
static const kd_variable *find_flagged(const kd_formula *formula, const kd_variables *all,
                                       size_t flag)
{
    for (int k = 0; formula && k < formula->count; k++) {
        const int i = kd_term_variable(&formula->terms[k]);
        if (i >= 0 && G_STRUCT_MEMBER(bool, &all->list[i], flag))
            return &all->list[i];
    }
    return NULL;
}

bool kd_formula_has_changed(const kd_formula *formula, const kd_variables *all)
{
    return find_flagged(formula, all, offsetof(kd_variable, changed));
}

const kd_variable *kd_find_moving(const kd_formula *formula, const kd_variables *all)
{
    return find_flagged(formula, all, offsetof(kd_variable, moves));
}

const kd_variable *kd_find_program(const kd_formula *formula, const kd_variables *all)
{
    const kd_variable *cause = kd_find_moving(formula, all);
    while (cause && cause->formula)
        cause = kd_find_moving(cause->formula, all);
    return cause;
}

bool kd_refuse_value(const kd_formula *formula, double value, const char *limits, int64_t turn,
                     const kd_place *place, GError **error)
{
    if (!error)
        return false;
    if (isnan(value) && g_str_has_prefix(formula->text, "fixed("))
        return kd_fail_at(error, place,
                          KD_QUOTED
                          " forbids another value, since not all that depends on it "
                          "would follow; change it where the lattice came from, and import that "
                          "again",
                          KD_QUOTE(formula->text));
    g_autofree char *when = g_strdup_printf(" in turn %" G_GINT64_FORMAT, turn);
    return kd_fail_at(
        error, place, KD_QUOTED " is %.15g%s, which is %s%s", KD_QUOTE(formula->text),
        isnan(value) ? NAN : value, turn < 0 ? "" : when,
        isfinite(value) ? "out of range; it must be " : "not finite; ",
        isfinite(value) ? limits : "look for a division by 0, or a function outside its domain");
}

bool kd_variables_set(kd_variables *all, int index, double value)
{
    bool plain = true;
    all->values[index] = value;
    for (int k = 0; k < all->count; k++) {
        const int i = all->order[k];
        kd_variable *own = &all->list[i];
        if (!(own->changed = i == index || kd_formula_has_changed(own->formula, all)))
            continue;
        if (own->formula && !own->moves)
            all->values[i] = kd_formula_value(own->formula, all->values, own->stream);
        plain &= !own->moves && !own->lent && isfinite(all->values[i]);
    }
    return plain;
}

/* Appends the variables that a formula needs, or the points of a program. */
static bool list_needs(kd_variables *all, const json_t *value, GArray *needs, const kd_place *place,
                       GError **error)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!list_needs(all, json_array_get(value, i), needs, KD_AT_INDEX(place, i), error))
            return false;
    for (const char *const *key = KD_WORDS("turn", "time", "value"); json_is_object(value) && *key;
         key++)
        if (!list_needs(all, json_object_get(value, *key), needs, KD_AT_KEY(place, *key), error))
            return false;
    if (!json_is_string(value))
        return true;
    const kd_formula *formula =
        kd_variables_parse(all, json_string_value(value), "a number", place, error);
    for (int k = 0; formula && k < formula->count; k++)
        if (kd_term_variable(&formula->terms[k]) >= 0)
            g_array_append_vals(needs, &(int){kd_term_variable(&formula->terms[k])}, 1);
    return formula != NULL;
}

/* All that it needs has been read. */
static bool read_variable(kd_variables *all, program_source source, int index, json_t *value,
                          const kd_place *place, GError **error)
{
    kd_variable *own = &all->list[index];
    own->stream = kd_stream_at(place, NULL, NULL);
    if (json_is_object(value)) {
        if (!(own->program = source.read(source.reader, value, place, error)))
            return false;
        g_ptr_array_add(all->programs, (void *)own->program);
    } else if (json_is_string(value)) {
        own->formula = g_hash_table_lookup(all->formulas, json_string_value(value));
    } else if (!json_is_number(value)) {
        return kd_fail_at(error, place,
                          "expected a number, a formula, or a program such as {\"turn\": [...], "
                          "\"value\": [...]}");
    }
    if ((own->moves = own->program || kd_find_moving(own->formula, all))) {
        g_array_append_val(all->moving, index);
        return true;
    }
    all->values[index] = own->formula ? kd_formula_value(own->formula, all->values, own->stream)
                                      : json_number_value(value);
    return !own->formula || isfinite(all->values[index]) ||
           kd_refuse_value(own->formula, all->values[index], NULL, -1, place, error);
}

/* The last on the path needs `again`, which is on it too. */
static bool refuse_circle(const kd_variables *all, const int *path, int length, int again,
                          const kd_place *place, GError **error)
{
    enum { MOST_NAMED = 12 };
    g_autoptr(GString) names = g_string_new(NULL);
    int first = 0;
    while (path[first] != again)
        first++;
    for (int k = first; k < MIN(length, first + MOST_NAMED); k++)
        g_string_append_printf(names, "%s -> ", all->list[path[k]].name);
    return kd_fail_at(error, KD_AT_KEY(place, all->list[again].name),
                      "it depends on itself, in the circle %s%s%s; make one of them a number",
                      names->str, length > first + MOST_NAMED ? "... -> " : "",
                      all->list[again].name);
}

/* Depth first, with a path of its own, since a chain may be longer than the stack allows. */
static bool read_in_order(kd_variables *all, program_source source, const json_t *object,
                          const kd_place *place, GError **error)
{
    enum { UNSEEN = 0, READ = -1 }; /* or else it is on the path, over so many needs plus 1 */
    g_autofree int *marks = g_new0(int, all->count + 1), *path = g_new0(int, all->count + 1);
    g_autoptr(GArray) needs = g_array_new(FALSE, FALSE, sizeof(int));
    for (int i = all->count; i-- > 0;)
        g_array_append_val(needs, i);
    for (int length = 0, done = 0; done < all->count;) {
        const bool ready = length > 0 && marks[path[length - 1]] == (int)needs->len + 1;
        const int i = ready ? path[--length] : g_array_index(needs, int, --needs->len);
        const kd_place *at = KD_AT_KEY(place, all->list[i].name);
        json_t *value = json_object_get(object, all->list[i].name);
        if (ready) {
            marks[all->order[done++] = i] = READ;
            if (!read_variable(all, source, i, value, at, error))
                return false;
        } else if (marks[i] == UNSEEN) {
            marks[path[length++] = i] = (int)needs->len + 1;
            if (!list_needs(all, value, needs, at, error))
                return false;
        } else if (marks[i] != READ) {
            return refuse_circle(all, path, length, i, place, error);
        }
    }
    return true;
}

bool kd_variables_read(kd_variables *all, json_t *object, kd_program_reader read_program,
                       void *reader, const kd_place *place, GError **error)
{
    const size_t room = json_object_size(object);
    if (object && !json_is_object(object))
        return kd_fail_at(error, place,
                          "expected an object of numbers, formulas and programs, by name");
    if (!kd_check_room(256.0 * (double)room, file_of(place), error))
        return false;
    all->list = g_renew(kd_variable, all->list, room);
    all->values = g_renew(double, all->values, room);
    all->order = g_renew(int, all->order, room);
    json_t *value = NULL;
    const char *name = NULL;
    json_object_foreach(object, name, value)
    {
        if (strcmp(name, "comment") == 0)
            continue;
        if (!kd_is_formula_name(name) || kd_is_built_in(name))
            return kd_fail_at(error, KD_AT_KEY(place, name), "%s; rename it",
                              kd_is_built_in(name)
                                  ? "formulas have this name built in"
                                  : "a name has letters, digits, underscores and dots, and starts "
                                    "with a letter or an underscore");
        all->values[all->count] = 0;
        all->list[all->count++] = (kd_variable){.name = name};
        g_hash_table_insert(all->numbers, (char *)name, GINT_TO_POINTER(all->count));
    }
    return read_in_order(all, (program_source){read_program, reader}, object, place, error);
}
