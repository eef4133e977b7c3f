/* Keeps each particle's amplitudes in the two transverse modes for a window of turns, and finds its
 * tunes at the window's end. */
#include "aperture.h"

#include "core/support/host.h"
#include "physics/optics/tunes.h"

#include <math.h>

/* The signals are in single precision, which shows no smaller change of a tune. */
static const double least_change = 1e-12;

struct kd_frequency_map {
    int64_t particles, turns, window;
    float complex *signals; /* by particle, mode and turn */
    kd_tune_meter *meter;
};

kd_frequency_map *kd_frequency_map_new(int64_t particles, int64_t turns, GError **error)
{
    g_autoptr(kd_frequency_map) map = g_new0(kd_frequency_map, 1);
    *map = (kd_frequency_map){particles, turns, kd_window_of(turns), NULL, NULL};
    map->signals =
        kd_host_allocate(2.0 * (double)particles * (double)map->window * sizeof *map->signals);
    return (map->signals && (map->meter = kd_tune_meter_new((int)map->window))) ||
                   kd_check_room(INFINITY, "a frequency map of so many angles and steps", error)
               ? g_steal_pointer(&map)
               : NULL;
}

void kd_frequency_map_free(kd_frequency_map *map)
{
    kd_host_free(map->signals);
    g_clear_pointer(&map->meter, kd_tune_meter_free);
    g_free(map);
}

static float complex *signal_of(const kd_frequency_map *map, int64_t id, int mode)
{
    return map->signals + (2 * id + mode) * map->window;
}

/* The symplectic product with a mode leaves out all the others. */
static void sample(const kd_frequency_map *map, const kd_flight *flight, int64_t slot, int64_t item)
{
    const kd_modes *modes = &flight->fan->modes;
    double away[KD_AXES];
    for (int axis = 0; axis < KD_AXES; axis++)
        away[axis] = flight->axes[axis][slot] / flight->fan->units[axis] - modes->orbit.item[axis];
    for (int mode = 0; mode < 2; mode++) {
        const double complex *vector = modes->modes[mode].vector;
        double complex sum = 0;
        for (int q = 0; q < 2 * modes->count; q += 2)
            sum += conj(vector[q]) * away[q + 1] - conj(vector[q + 1]) * away[q];
        signal_of(map, flight->ids[slot], mode)[item] = (float complex)sum;
    }
}

/* Each tune is looked for near that of the particle before it on its ray. */
static void find_tunes(const kd_frequency_map *map, const kd_flight *flight, int64_t count,
                       int mode, double *tunes)
{
    const double linear = carg(flight->fan->modes.modes[mode].value) / (2 * G_PI);
    for (int64_t slot = 0; slot < count; slot++) {
        const int64_t id = flight->ids[slot], before = slot > 0 ? flight->ids[slot - 1] : -1;
        const bool follows =
            before >= 0 && before / flight->steps == id / flight->steps && !isnan(tunes[before]);
        tunes[id] = kd_measure_tune(map->meter, signal_of(map, id, mode),
                                    follows ? tunes[before] : linear - floor(linear));
    }
}

static void find_diffusion(const kd_frequency_map *map, int64_t id, double *results)
{
    double changes[2];
    for (int mode = 0; mode < 2; mode++) {
        const double first = results[mode * map->particles + id];
        changes[mode] = kd_measure_tune(map->meter, signal_of(map, id, mode), first) - first;
    }
    const double change = sqrt(changes[0] * changes[0] + changes[1] * changes[1]);
    results[2 * map->particles + id] = log10(change < least_change ? least_change : change);
}

int64_t kd_frequency_map_watch(kd_frequency_map *map, const kd_flight *flight, double *results)
{
    const int64_t turn = flight->turn, second = map->turns - map->window;
    int64_t count = 0;
    while (count < flight->alive && flight->ids[count] < map->particles)
        count++;
    for (int mode = 0; turn == map->window && mode < 2; mode++)
        find_tunes(map, flight, count, mode, results + mode * map->particles);
    if (turn >= map->window && turn < second)
        return second;
    for (int64_t slot = 0; slot < count; slot++)
        if (turn == map->turns)
            find_diffusion(map, flight->ids[slot], results);
        else
            sample(map, flight, slot, turn < second ? turn : turn - second);
    return turn + 1;
}
