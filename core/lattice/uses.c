#include "uses.h"

static const kd_program *read_program(void *reader, json_t *value, const kd_place *place,
                                      GError **error)
{
    return kd_read_program(reader, value, (kd_range){0}, NULL, place, error);
}

bool kd_read_variables(kd_reader *reader, const json_t *root, GError **error)
{
    return kd_variables_read(reader->variables, json_object_get(root, "variables"), read_program,
                             reader, KD_AT_KEY(&reader->root, "variables"), error);
}

/* `turn` is -1 for a formula that is the same in all. */
static bool check_value(const kd_formula *formula, double value, kd_range range, int64_t turn,
                        const kd_place *place, GError **error)
{
    if (isfinite(value) && kd_check_range(value, range, NULL, NULL))
        return true;
    g_autofree char *limits = kd_describe_range(range);
    return kd_refuse_value(formula, value, limits, turn, place, error);
}

bool kd_variables_visit(kd_variables *all, kd_moment moment, const kd_place *root, GError **error)
{
    if (moment.turn != all->moment.turn || moment.time != all->moment.time) {
        all->moment = moment;
        all->not_finite = -1;
        for (guint k = 0; k < all->moving->len; k++) {
            const int i = g_array_index(all->moving, int, k);
            const kd_variable *own = &all->list[i];
            all->values[i] = own->program
                                 ? kd_program_value(own->program, moment.turn, moment.time)
                                 : kd_formula_value(own->formula, all->values, own->stream);
            if (all->not_finite < 0 && own->formula && !isfinite(all->values[i]))
                all->not_finite = i;
        }
    }
    const int bad = all->not_finite;
    return bad < 0 ||
           check_value(all->list[bad].formula, all->values[bad], (kd_range){0}, moment.turn,
                       KD_AT_KEY(KD_AT_KEY(root, "variables"), all->list[bad].name), error);
}

void kd_variables_show(kd_variables *all, kd_moment moment)
{
    if (all->lends)
        kd_variables_visit(all, moment, NULL, NULL);
    for (guint k = 0; all->lends && k < all->moving->len; k++)
        all->list[g_array_index(all->moving, int, k)].shown =
            all->values[g_array_index(all->moving, int, k)];
}

bool kd_use_evaluate(const kd_use *use, kd_moment moment, double *value, GError **error)
{
    kd_variables_visit(use->variables, moment, NULL, NULL);
    const double found = kd_formula_value(use->formula, use->variables->values, use->stream);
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
    return kd_fail_at(error, use->place,
                      KD_QUOTED " follows the program \"%s\", but %s; use variables that are no "
                                "programs here",
                      KD_QUOTE(use->formula->text),
                      kd_find_program(use->formula, use->variables)->name, reason);
}

bool kd_read_formula(kd_reader *reader, const char *text, const char *expected, kd_range range,
                     double *target, const kd_place *place, kd_use **made, GError **error)
{
    kd_variables *all = reader->variables;
    const kd_formula *formula = kd_variables_parse(all, text, expected, place, error);
    *made = NULL;
    if (!formula || !kd_check_room(4 * sizeof(kd_use), reader->root.key, error))
        return false;
    const bool moves = kd_find_moving(formula, all);
    if (moves && !isnan(reader->start_time) &&
        !kd_variables_visit(all, (kd_moment){0, reader->start_time}, &reader->root, error))
        return false;
    const uint64_t stream = kd_stream_at(place, reader->owner, reader->owner_name);
    const double value = *target = kd_formula_value(formula, all->values, stream);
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
                          .stream = stream,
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
