/* The algebraic reconstruction of CERN's tomoscope: project the weights, and spread what each bin
 * lacks over the particles in it. The engine does what is done for each particle. */
#include "tomograph.h"

#include <math.h>
#include <string.h>

static int64_t cell_count(const kd_tomograph *tomograph)
{
    return (int64_t)tomograph->map.frames * tomograph->map.bins;
}

/* Adds the table to the weights, and fetches their projections. */
static bool correct(kd_tomograph *tomograph, bool afresh, GError **error)
{
    kd_engine *engine = tomograph->engine;
    const kd_map *map = &tomograph->map;
    const size_t cells = (size_t)cell_count(tomograph);
    return engine->write(engine, map->table, tomograph->table, cells * sizeof *map->table, error) &&
           engine->run(engine, map, KD_CORRECT, afresh, error) &&
           engine->run(engine, map, KD_PROJECT, 0, error) &&
           engine->read(engine, tomograph->sums, map->sums, cells * sizeof *map->sums, error);
}

/* Every frame has the same, since a particle that counts is in the window at each. */
static uint64_t total_weight(const kd_tomograph *tomograph)
{
    uint64_t total = 0;
    for (int32_t i = 0; i < tomograph->map.bins; i++)
        total += tomograph->sums[i];
    return total;
}

bool kd_tomograph_count(kd_tomograph *tomograph, GError **error)
{
    const int64_t cells = cell_count(tomograph);
    const uint64_t one = (uint64_t)tomograph->map.full_scale;
    uint64_t most = 0;
    for (int64_t i = 0; i < cells; i++)
        tomograph->table[i] = 1;
    if (!correct(tomograph, true, error))
        return false;
    for (int64_t i = 0; i < cells; i++)
        most = MAX(most, tomograph->sums[i]);
    for (int64_t i = 0; i < cells; i++)
        tomograph->boosts[i] = (double)most / (double)MAX(tomograph->sums[i], one);
    tomograph->result.particles_kept = (int64_t)(total_weight(tomograph) / one);
    return most > 0 ||
           kd_fail_in_line(error, tomograph->name, 0,
                           "every test particle leaves the window at some frame; check the RF, "
                           "the synchronous point and the image's half height");
}

/* Makes the next table, and returns the discrepancy. */
static double compare(kd_tomograph *tomograph, double total)
{
    const int64_t cells = cell_count(tomograph);
    const double scale = 1 / total;
    double squares = 0;
    for (int64_t i = 0; i < cells; i++) {
        const double share = (double)(int64_t)tomograph->sums[i] * scale;
        const double lack = tomograph->measured[i] - share;
        tomograph->reconstructed[i] = share;
        tomograph->table[i] = lack * tomograph->boosts[i];
        squares += lack * lack;
    }
    return sqrt(squares / (double)cells);
}

static bool check_shot(kd_tomograph *tomograph, const kd_shot *shot, GError **error)
{
    const kd_map *map = &tomograph->map;
    bool same = shot->frames == map->frames && shot->bins == map->bins &&
                fabs(shot->bin_width * map->per_time - 1) < 1e-6 &&
                (shot->from_tomoscope || fabs(shot->from - map->from) * map->per_time < 1e-3);
    for (int64_t frame = 0; same && frame < shot->frames; frame++)
        same = shot->turns[frame] - shot->turns[0] == tomograph->turns[frame] - tomograph->turns[0];
    if (!same)
        return kd_fail_in_line(
            error, shot->name, 0,
            "its frames, bins, window or turns are not those of %s, for which the "
            "particles were tracked; make a new tomograph",
            tomograph->name);
    for (int line = LINE_DROPPED_FRAMES; shot->from_tomoscope && line < LINE_SENSITIVITY; line++)
        if (tomograph->header[LINE_FRAMES] > 0 && shot->header[line] != tomograph->header[line]) {
            g_queue_push_tail(&tomograph->warnings,
                              g_strdup_printf("%s:%d: %.9g, but the tomograph was made for %.9g; "
                                              "make a new one if that matters",
                                              shot->name, line, shot->header[line],
                                              tomograph->header[line]));
            break;
        }
    if (tomograph->self_field && kd_shot_fingerprint(shot) != tomograph->self_field_source)
        g_queue_push_tail(&tomograph->warnings,
                          g_strdup_printf("%s: the self-field is still that of the first shot; "
                                          "make a new tomograph if the bunch differs much",
                                          shot->name));
    return true;
}

const kd_reconstruction *kd_tomograph_reconstruct(kd_tomograph *tomograph, const kd_shot *shot,
                                                  kd_error **error)
{
    KD_ENTER(error, NULL, tomograph, shot);
    GError **failure = kd_gerror(error);
    kd_engine *engine = tomograph->engine;
    kd_reconstruction *result = &tomograph->result;
    const size_t bytes = (size_t)cell_count(tomograph) * sizeof(double);
    if (!check_shot(tomograph, shot, failure))
        return NULL;
    tomograph->has_result = false;
    memcpy(tomograph->measured, shot->profiles, bytes);
    memcpy(tomograph->table, tomograph->measured, bytes);
    for (int64_t iteration = 0; iteration <= result->iterations; iteration++) {
        if (!correct(tomograph, iteration == 0, failure))
            return NULL;
        const uint64_t total = total_weight(tomograph);
        if (total == 0) {
            kd_set_error_in_line(failure, shot->name, 0,
                                 "no test particle follows the measured charge, so all weights "
                                 "fell to 0; check the RF, the synchronous point and the window");
            return NULL;
        }
        tomograph->discrepancy[iteration] = compare(tomograph, (double)total);
    }
    if (!engine->read(engine, tomograph->weights, tomograph->map.weights,
                      (size_t)tomograph->map.count * sizeof(double), failure))
        return NULL;
    kd_tomograph_fill_image(tomograph);
    result->intensity =
        shot->from_tomoscope ? shot->charges / fabs(tomograph->charge) : tomograph->given_intensity;
    tomograph->has_result = kd_tomograph_measure(tomograph, failure);
    return tomograph->has_result ? result : NULL;
}
