/* Keeps each particle's amplitudes in the two transverse modes for a window of turns, and finds its
 * tunes at the window's end. */
#include "aperture.h"

#include "core/support/host.h"
#include "physics/optics/algebra.h"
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

/* `tunes` come as guesses. The stronger mode may drive the weaker one at its own tune. */
static void measure_both(const kd_frequency_map *map, int64_t id, double tunes[2])
{
    double power[2] = {0};
    for (int mode = 0; mode < 2; mode++)
        for (int64_t n = 0; n < map->window; n++)
            power[mode] += kd_norm(signal_of(map, id, mode)[n]);
    const int strong = power[1] > power[0], weak = !strong;
    tunes[strong] = kd_measure_tune(map->meter, signal_of(map, id, strong), tunes[strong], NAN);
    tunes[weak] = kd_measure_tune(map->meter, signal_of(map, id, weak), tunes[weak], tunes[strong]);
}

/* Each tune is looked for near that of the particle before it on its ray. */
static void find_tunes(const kd_frequency_map *map, const kd_flight *flight, int64_t count,
                       double *results)
{
    for (int64_t slot = 0; slot < count; slot++) {
        const int64_t id = flight->ids[slot], before = slot > 0 ? flight->ids[slot - 1] : -1;
        const bool follows = before >= 0 && before / flight->steps == id / flight->steps;
        double tunes[2];
        for (int mode = 0; mode < 2; mode++) {
            const double linear = carg(flight->fan->modes.modes[mode].value) / (2 * G_PI),
                         last = follows ? results[mode * map->particles + before] : NAN;
            tunes[mode] = isnan(last) ? linear - floor(linear) : last;
        }
        measure_both(map, id, tunes);
        results[id] = tunes[0];
        results[map->particles + id] = tunes[1];
    }
}

static void find_diffusion(const kd_frequency_map *map, int64_t id, double *results)
{
    double tunes[2] = {results[id], results[map->particles + id]};
    measure_both(map, id, tunes);
    const double x = tunes[0] - results[id], y = tunes[1] - results[map->particles + id],
                 change = sqrt(x * x + y * y);
    results[2 * map->particles + id] = log10(change < least_change ? least_change : change);
}

int64_t kd_frequency_map_watch(kd_frequency_map *map, const kd_flight *flight, double *results)
{
    const int64_t turn = flight->turn, second = map->turns - map->window;
    int64_t count = 0;
    while (count < flight->alive && flight->ids[count] < map->particles)
        count++;
    if (turn == map->window)
        find_tunes(map, flight, count, results);
    if (turn >= map->window && turn < second)
        return second;
    for (int64_t slot = 0; slot < count; slot++)
        if (turn == map->turns)
            find_diffusion(map, flight->ids[slot], results);
        else
            sample(map, flight, slot, turn < second ? turn : turn - second);
    return turn + 1;
}
