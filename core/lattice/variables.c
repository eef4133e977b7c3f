#include "variables.h"

#include <math.h>
#include <string.h>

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

void kd_variables_release(kd_variables *variables)
{
    g_rc_box_release_full(variables, clear);
}

static const kd_formula *parse(kd_reader *reader, const char *text, const char *expected,
                               const kd_place *place, GError **error)
{
    kd_variables *all = reader->variables;
    kd_formula *formula = g_hash_table_lookup(all->formulas, text);
    g_autofree char *fault = NULL;
    const double bytes = 64.0 * (double)strnlen(text, KD_LONGEST_FORMULA) + 256;
    if (formula || !kd_check_room(bytes, reader->root.key, error))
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

bool kd_formula_has_changed(const kd_formula *formula, const kd_variables *variables)
{
    return find_flagged(formula, variables, offsetof(kd_variable, changed));
}

static const kd_variable *find_moving(const kd_formula *formula, const kd_variables *all)
{
    return find_flagged(formula, all, offsetof(kd_variable, moves));
}

/* `turn` is -1 for a formula that is the same in all. */
static bool check_value(const kd_formula *formula, double value, kd_range range, int64_t turn,
                        const kd_place *place, GError **error)
{
    if (isfinite(value) && kd_check_range(value, range, NULL, NULL))
        return true;
    if (!error)
        return false;
    g_autofree char *when = g_strdup_printf(" in turn %" G_GINT64_FORMAT, turn),
                    *limits = kd_describe_range(range);
    return kd_fail_at(
        error, place, KD_QUOTED " is %.15g%s, which is %s%s", KD_QUOTE(formula->text),
        isnan(value) ? NAN : value, turn < 0 ? "" : when,
        isfinite(value) ? "out of range; it must be " : "not finite; ",
        isfinite(value) ? limits : "look for a division by 0, or a function outside its domain");
}

bool kd_variables_visit(kd_variables *all, kd_moment moment, const kd_place *root, GError **error)
{
    if (moment.turn != all->moment.turn || moment.time != all->moment.time) {
        all->moment = moment;
        all->not_finite = -1;
        for (guint k = 0; k < all->moving->len; k++) {
            const int i = g_array_index(all->moving, int, k);
            const kd_variable *own = &all->list[i];
            all->values[i] = own->program ? kd_program_value(own->program, moment.turn, moment.time)
                                          : kd_formula_value(own->formula, all->values);
            if (all->not_finite < 0 && own->formula && !isfinite(all->values[i]))
                all->not_finite = i;
        }
    }
    const int bad = all->not_finite;
    return bad < 0 ||
           check_value(all->list[bad].formula, all->values[bad], (kd_range){0}, moment.turn,
                       KD_AT_KEY(KD_AT_KEY(root, "variables"), all->list[bad].name), error);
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
            all->values[i] = kd_formula_value(own->formula, all->values);
        own->shown = all->values[i];
        plain &= !own->moves && isfinite(all->values[i]);
    }
    return plain;
}

bool kd_use_evaluate(const kd_use *use, kd_moment moment, double *value, GError **error)
{
    kd_variables_visit(use->variables, moment, NULL, NULL);
    const double found = kd_formula_value(use->formula, use->variables->values);
    const bool good = check_value(use->formula, found, use->range, use->moves ? moment.turn : -1,
                                  use->place, error);
    *value = good ? found : use->first;
    return good;
}

double kd_use_value(const kd_use *use, int64_t turn, double time)
{
    double value = 0;
    kd_use_evaluate(use, (kd_moment){turn, time}, &value, NULL);
    return value;
}

bool kd_refuse_moving(const kd_use *use, const char *reason, GError **error)
{
    const kd_variable *cause = find_moving(use->formula, use->variables);
    while (cause->formula)
        cause = find_moving(cause->formula, use->variables);
    return kd_fail_at(error, use->place,
                      KD_QUOTED " follows the program \"%s\", but %s; use variables that are no "
                                "programs here",
                      KD_QUOTE(use->formula->text), cause->name, reason);
}

bool kd_read_formula(kd_reader *reader, const char *text, const char *expected, kd_range range,
                     double *target, const kd_place *place, kd_use **made, GError **error)
{
    kd_variables *all = reader->variables;
    const kd_formula *formula = parse(reader, text, expected, place, error);
    *made = NULL;
    if (!formula || !kd_check_room(4 * sizeof(kd_use), reader->root.key, error))
        return false;
    const bool moves = find_moving(formula, all);
    if (moves && !isnan(reader->start_time) &&
        !kd_variables_visit(all, (kd_moment){0, reader->start_time}, &reader->root, error))
        return false;
    const double value = *target = kd_formula_value(formula, all->values);
    for (int k = 0; !*made && k < formula->count; k++)
        if (kd_term_variable(&formula->terms[k]) >= 0)
            g_ptr_array_add(reader->uses, *made = kd_reader_keep(reader, g_new(kd_use, 1)));
    if (*made) {
        **made = (kd_use){formula,
                          all,
                          range,
                          target,
                          reader->self,
                          reader->element,
                          .moves = moves,
                          .first = value,
                          .last = value,
                          .extremes = {value, value},
                          .place = moves ? kd_reader_keep_place(reader, place) : NULL};
        reader->bytes += sizeof **made;
    }
    /* What is read before the clock's start cannot move, and the caller says so. */
    return (moves && isnan(reader->start_time)) ||
           check_value(formula, value, range, moves ? 0 : -1, place, error);
}

/* Appends the variables that a formula needs, or the points of a program. */
static bool list_needs(kd_reader *reader, const json_t *value, GArray *needs, const kd_place *place,
                       GError **error)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!list_needs(reader, json_array_get(value, i), needs, KD_AT_INDEX(place, i), error))
            return false;
    for (const char *const *key = KD_WORDS("turn", "time", "value"); json_is_object(value) && *key;
         key++)
        if (!list_needs(reader, json_object_get(value, *key), needs, KD_AT_KEY(place, *key), error))
            return false;
    if (!json_is_string(value))
        return true;
    const kd_formula *formula = parse(reader, json_string_value(value), "a number", place, error);
    for (int k = 0; formula && k < formula->count; k++)
        if (kd_term_variable(&formula->terms[k]) >= 0)
            g_array_append_vals(needs, &(int){kd_term_variable(&formula->terms[k])}, 1);
    return formula != NULL;
}

/* All that it needs has been read. */
static bool read_variable(kd_reader *reader, int index, json_t *value, const kd_place *place,
                          GError **error)
{
    kd_variables *all = reader->variables;
    kd_variable *own = &all->list[index];
    if (json_is_object(value)) {
        if (!(own->program = kd_read_program(reader, value, (kd_range){0}, NULL, place, error)))
            return false;
        g_ptr_array_add(all->programs, (kd_program *)own->program);
    } else if (json_is_string(value)) {
        own->formula = g_hash_table_lookup(all->formulas, json_string_value(value));
    } else if (!json_is_number(value)) {
        return kd_fail_type(value, "a number, a formula or a program", place, error);
    }
    if ((own->moves = own->program || find_moving(own->formula, all))) {
        g_array_append_val(all->moving, index);
        return true;
    }
    own->shown = all->values[index] =
        own->formula ? kd_formula_value(own->formula, all->values) : json_number_value(value);
    return !own->formula || check_value(own->formula, own->shown, (kd_range){0}, -1, place, error);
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
static bool read_in_order(kd_reader *reader, const json_t *object, const kd_place *place,
                          GError **error)
{
    kd_variables *all = reader->variables;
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
            if (!read_variable(reader, i, value, at, error))
                return false;
        } else if (marks[i] == UNSEEN) {
            marks[path[length++] = i] = (int)needs->len + 1;
            if (!list_needs(reader, value, needs, at, error))
                return false;
        } else if (marks[i] != READ) {
            return refuse_circle(all, path, length, i, place, error);
        }
    }
    return true;
}

bool kd_read_variables(kd_reader *reader, const json_t *root, GError **error)
{
    json_t *object = json_object_get(root, "variables"), *value = NULL;
    const kd_place *place = KD_AT_KEY(&reader->root, "variables");
    const size_t room = json_object_size(object);
    if (object && !json_is_object(object))
        return kd_fail_type(object, "an object of numbers, formulas and programs", place, error);
    if (!kd_check_room(256.0 * (double)room, reader->root.key, error))
        return false;
    kd_variables *all = reader->variables = g_rc_box_new0(kd_variables);
    *all = (kd_variables){.list = g_new0(kd_variable, room),
                          .values = g_new0(double, room),
                          .order = g_new0(int, room),
                          .moving = g_array_new(FALSE, FALSE, sizeof(int)),
                          .programs = g_ptr_array_new(),
                          .numbers = g_hash_table_new(g_str_hash, g_str_equal),
                          .formulas = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                          .moment.turn = -1};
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
        all->list[all->count++].name = name;
        g_hash_table_insert(all->numbers, (char *)name, GINT_TO_POINTER(all->count));
    }
    return read_in_order(reader, object, place, error);
}
