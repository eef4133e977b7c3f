/* The quick ways to change a number, whose cost does not follow the length of the lattice. */
#include "tracker.h"

#include <string.h>

static void refresh(kd_tracker *tracker, int index)
{
    const kd_element *element = &tracker->model->elements[index];
    kd_steady_refresh(&tracker->schedule.steady, element);
    kd_steady_refresh(&tracker->schedule.steady, element->wrapper);
}

/* A follower starts from its parameters as they were read, whenever it is created again. */
static bool takes_knobs(const kd_tracker *tracker, int index)
{
    const kd_element *element = index >= 0 ? &tracker->model->elements[index] : NULL;
    return !element || !(element->follows || (element->wrapper && element->wrapper->follows));
}

/* A parameter that may follow a program takes any value in any turn. */
static bool set_program(kd_tracker *tracker, json_t *owner, char **steps, json_t *number)
{
    kd_reader *reader = &tracker->model->reader;
    for (; steps[1]; steps++)
        owner = kd_json_step(owner, *steps);
    bool turned = false;
    /* A "use" has a copy of the old number, and a table would stay among the lattice's. */
    if (!json_is_number(number) || g_hash_table_contains(tracker->model->sequence->bases, owner) ||
        json_is_string(json_object_get(owner, *steps)) ||
        json_object_get(json_object_get(owner, *steps), "file"))
        return false;
    /* An element that repeats has a knob for each copy. */
    for (guint i = 0; owner && i < reader->knobs->len; i++) {
        const kd_knob *knob = &g_array_index(reader->knobs, kd_knob, i);
        if (knob->owner != owner || strcmp(knob->parameter->name, *steps) != 0)
            continue;
        if (!turned && (!takes_knobs(tracker, knob->element) ||
                        !kd_check_range(json_number_value(number), knob->parameter->range,
                                        &reader->root, NULL) ||
                        json_object_set(owner, *steps, number) != 0))
            return false;
        if (!turned)
            kd_tracker_pause(tracker);
        for (guint k = 0; k < reader->driven->len; k++)
            if (g_array_index(reader->driven, kd_driven, k).target == knob->target)
                g_array_remove_index(reader->driven, k);
        *knob->target = json_number_value(number);
        if (knob->element >= 0)
            refresh(tracker, knob->element);
        turned = true;
    }
    return turned;
}

static bool holds_only_numbers(const json_t *value)
{
    bool only = json_is_number(value) || json_array_size(value) > 0;
    for (size_t i = 0; i < json_array_size(value); i++)
        only &= json_is_number(json_array_get(value, i));
    return only;
}

/* A "use" has its own keys twice: where they are written, and among the definition's. */
static bool set_member(const kd_entry *entry, const char *name, json_t *value)
{
    if (value)
        return json_object_set(entry->written, name, value) == 0 &&
               json_object_set(entry->object, name, value) == 0;
    (void)json_object_del(entry->written, name);
    (void)json_object_del(entry->object, name);
    return true;
}

/* Renews up to so many copies of the entry, and returns how many that were. */
static int renew_copies(kd_tracker *tracker, const kd_entry *first, int most)
{
    const kd_sequence *sequence = tracker->model->sequence;
    int count = 0;
    for (int i = first->first_copy; count < most; i++) {
        const kd_entry *entry = kd_sequence_at(sequence, (guint)i);
        if (entry->written != first->written)
            continue;
        if (entry->object != first->object || !kd_model_renew_element(tracker->model, i))
            break;
        refresh(tracker, i);
        count++;
    }
    return count;
}

/* Any other number of an element is for its `create`. */
static bool renew_element(kd_tracker *tracker, json_t *node, char **steps, json_t *value)
{
    const kd_sequence *sequence = tracker->model->sequence;
    for (; node && steps[1] && !g_hash_table_contains(sequence->firsts, node); steps++)
        node = kd_json_step(node, *steps);
    const kd_entry *entry = g_hash_table_lookup(sequence->firsts, node);
    if (!entry || g_hash_table_contains(sequence->bases, node) || !holds_only_numbers(value) ||
        g_strv_contains(KD_WORDS("name", "type", "use", "stop", KD_FILE_KEY), *steps) ||
        (steps[1] && !json_object_get(node, *steps)))
        return false;
    g_autoptr(json_t) written = json_incref(json_object_get(node, *steps)),
                      before = json_incref(json_object_get(entry->object, *steps)),
                      after = steps[1] ? json_deep_copy(written) : json_incref(value);
    if (steps[1] && !kd_json_set_path(after, steps + 1, value))
        return false;
    kd_tracker_pause(tracker);
    const int copies = entry->later_copies + 1,
              renewed = set_member(entry, *steps, after) ? renew_copies(tracker, entry, copies) : 0;
    if (renewed == copies)
        return true;
    (void)set_member(entry, *steps, before);
    if (!written)
        (void)json_object_del(node, *steps);
    tracker->failed |= renew_copies(tracker, entry, renewed) < renewed;
    kd_tracker_resume(tracker);
    return false;
}

/* Stops at the first use that it cannot change, and adds those that it has changed to `count`. */
static bool pass_on(kd_tracker *tracker, int variable, double number, int *count)
{
    const kd_reader *reader = &tracker->model->reader;
    bool done = kd_variables_set(reader->variables, variable, number);
    for (guint k = 0; done && k < reader->uses->len; k++) {
        kd_use *use = reader->uses->pdata[k];
        const int index = use->element;
        if (!kd_formula_has_changed(use->formula, reader->variables))
            continue;
        const double value = kd_formula_value(use->formula, reader->variables->values, use->stream);
        if (!use->moves && kd_same_bits(value, use->last))
            continue;
        done = !use->moves && index >= 0 && takes_knobs(tracker, index) && isfinite(value) &&
               kd_check_range(value, use->range, NULL, NULL);
        if (done && use->is_knob)
            *use->target = use->last = value;
        else if (done)
            done = kd_model_renew_element(tracker->model, index);
        if (done)
            refresh(tracker, index);
        *count += done;
    }
    return done;
}

static bool set_variable(kd_tracker *tracker, json_t *variables, char **steps, json_t *number)
{
    const kd_variables *all = tracker->model->reader.variables;
    const int index = GPOINTER_TO_INT(g_hash_table_lookup(all->numbers, *steps)) - 1;
    if (index < 0 || !json_is_number(number) || !json_is_number(json_object_get(variables, *steps)))
        return false;
    const double before = all->values[index];
    int changed = 0, undone = 0;
    kd_tracker_pause(tracker);
    if (pass_on(tracker, index, json_number_value(number), &changed) &&
        json_object_set(variables, *steps, number) == 0)
        return true;
    tracker->failed |= !pass_on(tracker, index, before, &undone) && undone < changed;
    kd_tracker_resume(tracker);
    return false;
}

bool kd_tracker_turn_knob(kd_tracker *tracker, const char *key, const char *value)
{
    g_auto(GStrv) steps = NULL;
    g_autoptr(json_t) parsed =
        kd_parse_json(value, strlen(value), JSON_DECODE_ANY, &(json_error_t){0}, &(bool){false});
    json_t *node = kd_lattice_enter(tracker->lattice, tracker->model->sequence, key, &steps, NULL);
    /* A taper, and the optics that an element has taken, follow from all the magnets. */
    if (!node || !*steps || !parsed || kd_ring_tapers_itself(&tracker->model->ring) ||
        tracker->model->lends_optics ||
        !(node == json_object_get(tracker->lattice->root, "variables")
              ? set_variable(tracker, node, steps, parsed)
              : set_program(tracker, node, steps, parsed) ||
                    renew_element(tracker, node, steps, parsed)))
        return false;
    tracker->retuned = true;
    tracker->model->measured_slip = 0;
    kd_tracker_resume(tracker);
    return true;
}
