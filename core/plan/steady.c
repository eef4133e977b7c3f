#include "schedule.h"

#include "core/support/host.h"

#include <kickdrift/kernel/motion.h>
#include <string.h>

void kd_steady_clear(kd_steady *steady)
{
    kd_host_free(steady->row);
    g_clear_pointer(&steady->restless, g_ptr_array_unref);
}

static void evaluate(const kd_steady *steady, const kd_element *element)
{
    char *constants = steady->row + element->binding.constants, no_state = 0;
    memset(constants, 0, element->constants_size);
    kd_element_evaluate(element, NULL, &steady->made_for, NULL, &no_state, constants);
}

static void take_in(kd_steady *steady, const kd_element *element)
{
    if (element && element->opens_frame)
        memcpy(steady->row + element->binding.frame, &(kd_frame)KD_FRAME_OF(&steady->made_for),
               sizeof(kd_frame));
    if (element && element->has_turn && kd_element_is_steady(element))
        evaluate(steady, element);
    else if (element && element->has_turn)
        g_ptr_array_add(steady->restless, (kd_element *)element);
}

/* Without a step, all elements of a turn see the reference of its start. */
bool kd_steady_prepare(kd_steady *steady, const kd_model *model, const kd_clock *clock)
{
    if (clock->end_energy != clock->start.energy)
        return false;
    kd_reference reference = clock->start;
    reference.turn = steady->made_for.turn;
    reference.time = steady->made_for.time;
    /* By its bytes, since a ring of magnets has a compaction of NaN. */
    if (steady->valid &&
        memcmp((char *)&reference, (char *)&steady->made_for, sizeof reference) == 0)
        return true;
    kd_steady_clear(steady);
    steady->restless = g_ptr_array_new();
    steady->made_for = clock->start;
    steady->logged_since = ++steady->revision;
    steady->valid = (steady->row = kd_host_allocate((double)model->row_size + 1));
    for (int i = 0; steady->valid && i < model->element_count; i++) {
        take_in(steady, model->elements[i].wrapper);
        take_in(steady, &model->elements[i]);
        take_in(steady, model->elements[i].stepper);
    }
    return steady->valid;
}

void kd_steady_refresh(kd_steady *steady, const kd_element *element)
{
    if (!steady->valid || !element || !element->has_turn || !kd_element_is_steady(element))
        return;
    evaluate(steady, element);
    steady->log[++steady->revision % KD_LOGGED_CHANGES] = kd_span_of(element);
}

int kd_steady_list_changes(const kd_steady *steady, uint64_t stamp,
                           kd_span changes[KD_LOGGED_CHANGES])
{
    if (stamp < steady->logged_since || steady->revision - stamp > KD_LOGGED_CHANGES)
        return -1;
    int count = 0;
    while (stamp < steady->revision)
        changes[count++] = steady->log[++stamp % KD_LOGGED_CHANGES];
    return count;
}

void kd_steady_catch_up(const kd_steady *steady, char *row, size_t size, uint64_t *stamp)
{
    kd_span changes[KD_LOGGED_CHANGES];
    const int count = kd_steady_list_changes(steady, *stamp, changes);
    if (count < 0)
        memcpy(row, steady->row, size);
    for (const kd_span *change = changes; change < changes + MAX(count, 0); change++)
        memcpy(row + change->from, steady->row + change->from, change->size);
    *stamp = steady->revision;
}
