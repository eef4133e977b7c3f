/* Tracks the particles of the rays in stretches. After each the lost give their places to those
 * that live, so that no lane of a CPU or a GPU idles for long. */
#include "aperture.h"

#include "core/support/host.h"

#include <math.h>
#include <string.h>

/* A stretch adds at most this share of the turns before it. */
enum { STRETCH_DIVISOR = 8, OTHER_ARRAYS = 5 };

static const kd_ray *ray_of(const kd_flight *flight, int64_t slot)
{
    return &g_array_index(flight->fan->rays, kd_ray, flight->ids[slot] / flight->steps);
}

bool kd_flight_init(kd_flight *flight, kd_tracker *tracker, const kd_fan *fan, int64_t steps,
                    const double *amplitudes, GError **error)
{
    static const char *const names[KD_AXES] = {"x", "px", "y", "py", "dt", "dE"};
    const int64_t count = steps * fan->rays->len;
    const int columns = (int)tracker->model->columns->len;
    double *next = kd_host_allocate((double)count * (columns + OTHER_ARRAYS) * sizeof(double));
    *flight = (kd_flight){
        .tracker = tracker, .fan = fan, .steps = steps, .column_count = columns, .memory = next};
    if (!next)
        return kd_check_room(INFINITY, "the particles of the rays", error);
    for (int c = 0; c < columns; c++, next += count) {
        flight->columns[c] = next;
        for (int axis = 0; axis < KD_AXES; axis++)
            if (strcmp(kd_tracker_get_column(tracker, (size_t)c), names[axis]) == 0)
                flight->axes[axis] = next;
    }
    flight->lost_in = next;
    flight->ids = (int64_t *)(void *)(next + count);
    flight->states = flight->ids + count;
    flight->loss_turns = flight->states + count;
    flight->loss_elements = flight->loss_turns + count;
    for (int64_t id = 0; id < count; id++) {
        flight->lost_in[id] = isnan(amplitudes[id]) ? 0 : INFINITY;
        if (isnan(amplitudes[id]))
            continue;
        const int64_t slot = flight->alive++;
        flight->ids[slot] = id;
        flight->states[slot] = 1;
        const kd_point place = kd_fan_place(fan, ray_of(flight, slot), amplitudes[id]);
        for (int axis = 0; axis < KD_AXES; axis++)
            flight->axes[axis][slot] = place.item[axis];
    }
    return true;
}

void kd_flight_clear(kd_flight *flight)
{
    if (flight->on_card && flight->tracker->backend)
        flight->tracker->backend->class->release(flight->tracker->backend, flight->on_card);
    kd_host_free(flight->memory);
}

static size_t tracked_bytes(const kd_flight *flight)
{
    return (size_t)((char *)flight->loss_turns - (char *)flight->memory);
}

/* Where the tracker finds one of the flight's arrays. */
static void *as_tracked(const kd_flight *flight, void *array)
{
    return flight->on_card ? flight->on_card + ((char *)array - (char *)flight->memory) : array;
}

static bool bind_arrays(kd_flight *flight, int64_t count, GError **error)
{
    void *columns[KD_MAX_BEAM_COLUMNS];
    for (int c = 0; c < flight->column_count; c++)
        columns[c] = as_tracked(flight, flight->columns[c]);
    const kd_arrays arrays = {.size = sizeof arrays,
                              .count = count,
                              .columns = columns,
                              .column_count = flight->column_count,
                              .state = as_tracked(flight, flight->states),
                              .ids = as_tracked(flight, flight->ids)};
    return kd_tracker_bind_at(flight->tracker, &arrays,
                              (kd_site){.device = flight->tracker->device}, error);
}

/* A GPU tracks a copy, in memory from the back end that the first binding opens. */
static bool send_to_card(kd_flight *flight, GError **error)
{
    if (flight->tracker->device == KD_DEVICE_CPU)
        return true;
    if (!flight->on_card && !bind_arrays(flight, flight->alive, error))
        return false;
    kd_backend *card = flight->tracker->backend;
    if (!flight->on_card)
        flight->on_card = card->class->allocate(card, tracked_bytes(flight), 0, error);
    return flight->on_card &&
           card->class->write(card, flight->on_card, flight->memory, tracked_bytes(flight), error);
}

static bool fetch(kd_flight *flight, GError **error)
{
    kd_backend *card = flight->tracker->backend;
    return !flight->on_card ||
           card->class->read(card, flight->memory, flight->on_card, tracked_bytes(flight), error);
}

static bool track(kd_flight *flight, int64_t count, kd_position from, kd_position to,
                  GError **error)
{
    return bind_arrays(flight, count, error) &&
           kd_tracker_track_range(flight->tracker, from, to, (kd_error **)error);
}

/* The particles join in as the turn passes their places. */
static bool track_first_turn(kd_flight *flight, GError **error)
{
    for (int64_t count = 0; count < flight->alive;) {
        const kd_position from = {0, ray_of(flight, count)->element};
        while (count < flight->alive && ray_of(flight, count)->element == from.element)
            count++;
        const kd_position to = {0, count < flight->alive
                                       ? ray_of(flight, count)->element
                                       : kd_tracker_get_element_count(flight->tracker)};
        if (!track(flight, count, from, to, error))
            return false;
    }
    return true;
}

static bool pack(kd_flight *flight, GError **error)
{
    const kd_fan *fan = flight->fan;
    const double centre = fan->units[KD_TIME_AXIS] * fan->modes.orbit.item[KD_TIME_AXIS];
    int64_t kept = 0;
    if (!kd_tracker_read_losses(flight->tracker, 0, flight->alive, flight->loss_turns,
                                flight->loss_elements, (kd_error **)error))
        return false;
    for (int64_t slot = 0; slot < flight->alive; slot++) {
        const int64_t turn = flight->loss_turns[slot];
        if (turn >= 0 || fabs(flight->axes[KD_TIME_AXIS][slot] - centre) > fan->stray) {
            flight->lost_in[flight->ids[slot]] =
                (double)MIN(turn >= 0 ? turn : G_MAXINT64, flight->turn - 1);
            continue;
        }
        for (int c = 0; c < flight->column_count; c++)
            flight->columns[c][kept] = flight->columns[c][slot];
        flight->ids[kept] = flight->ids[slot];
        flight->states[kept++] = 1;
    }
    flight->alive = kept;
    return true;
}

bool kd_flight_advance(kd_flight *flight, int64_t goal, GError **error)
{
    const int64_t turn = flight->turn, end = MIN(goal, turn + 1 + turn / STRETCH_DIVISOR);
    g_autoptr(GError) cause = NULL;
    if (flight->alive == 0) {
        flight->turn = goal;
        return true;
    }
    if (!send_to_card(flight, error))
        return false;
    const kd_position from = {turn, 0}, to = {end, 0};
    const bool flew = turn == 0 ? track_first_turn(flight, &cause)
                                : track(flight, flight->alive, from, to, &cause) ||
                                      cause->code == KD_ERROR_CANCELLED;
    if (!flew) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    flight->turn = kd_tracker_get_position(flight->tracker).turn;
    return fetch(flight, error) && pack(flight, error);
}
