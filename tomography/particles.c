/* The test particles. All cells get their first particle, then all their second, and so on, so that
 * neighbours seldom meet in one bin, where their sums would wait for each other. */
#include "tomograph.h"

#include <math.h>
#include <string.h>

static size_t real_size(const kd_map *map)
{
    return map->single ? sizeof(float) : sizeof(double);
}

static double bin_bytes(const kd_map *map)
{
    const double tile = (double)kd_map_slot(map, KD_MAP_TILE, 0) * (map->wide ? 2 : 1);
    return ceil((double)map->count / KD_MAP_TILE) * tile;
}

static size_t count_columns(const kd_tracker *tracker)
{
    size_t count = 0;
    while (kd_tracker_get_column(tracker, count))
        count++;
    return count;
}

double kd_tomograph_map_bytes(const kd_tomograph *tomograph)
{
    const kd_map *map = &tomograph->map;
    const size_t each = count_columns(tomograph->tracker) * real_size(map) + 2 * sizeof(double) + 1;
    return bin_bytes(map) + (double)map->count * (double)each;
}

static bool equip(kd_tomograph *tomograph, GError **error)
{
    kd_engine *engine = tomograph->engine;
    kd_map *map = &tomograph->map;
    const size_t count = (size_t)map->count, cells = (size_t)map->frames * (size_t)map->bins;
    for (size_t c = count_columns(tomograph->tracker); c > 0; c--) {
        void *column = engine->allocate(engine, count * real_size(map), error);
        if (!column)
            return false;
        g_ptr_array_add(tomograph->columns, column);
    }
    map->dt = tomograph->columns->pdata[0];
    map->dE = tomograph->columns->pdata[1];
    return (!kd_tracker_can_lose(tomograph->tracker) ||
            (map->state = engine->allocate(engine, count * sizeof *map->state, error))) &&
           (map->bin_of = engine->allocate(engine, (size_t)bin_bytes(map), error)) &&
           (map->dropped = engine->allocate(engine, count, error)) &&
           (map->weights = engine->allocate(engine, count * sizeof *map->weights, error)) &&
           (map->largest = engine->allocate(engine, sizeof *map->largest, error)) &&
           (map->table = engine->allocate(engine, cells * sizeof *map->table, error)) &&
           (map->sums = engine->allocate(engine, cells * sizeof *map->sums, error));
}

/* The values of one column for the particles of one place in the cells. */
static void fill_layer(const kd_tomograph *tomograph, guint column, int64_t layer, void *values)
{
    const kd_image_grid *grid = &tomograph->grid;
    const int64_t across = layer / tomograph->side, up = layer % tomograph->side;
    const double x = ((double)across + 0.5) / (double)tomograph->side;
    const double y = ((double)up + 0.5) / (double)tomograph->side - (double)grid->bins / 2;
    for (int64_t i = 0, cell = 0; i < grid->bins; i++)
        for (int64_t j = grid->low[i]; j < grid->high[i]; j++, cell++) {
            const double dt = grid->from + ((double)i + x) * grid->dt_bin;
            const double dE = grid->dE_offset + ((double)j + y) * grid->dE_bin;
            const double value = column == 0 ? dt : (column == 1 ? dE : 0);
            if (tomograph->map.single)
                ((float *)values)[cell] = (float)value;
            else
                ((double *)values)[cell] = value;
        }
}

static bool seed(kd_tomograph *tomograph, GError **error)
{
    kd_engine *engine = tomograph->engine;
    const kd_map *map = &tomograph->map;
    const int64_t cells = tomograph->grid.cells;
    const size_t bytes = (size_t)cells * real_size(map);
    g_autoptr(kd_doubles) values = kd_host_allocate((double)cells * sizeof(double));
    bool done = values || kd_fail(error, KD_ERROR_RUN, "no memory for the test particles");
    for (int64_t layer = 0; done && layer < map->count / cells; layer++) {
        for (guint c = 0; done && c < tomograph->columns->len; c++) {
            fill_layer(tomograph, c, layer, values);
            done =
                engine->write(engine, (char *)tomograph->columns->pdata[c] + (size_t)layer * bytes,
                              values, bytes, error);
        }
        if (done && map->state) /* any state above 0 is alive */
            done = engine->write(engine, map->state + layer * cells,
                                 memset(values, 1, (size_t)cells * sizeof *map->state),
                                 (size_t)cells * sizeof *map->state, error);
    }
    tomograph->standing = done ? tomograph->result.frame - 1 : -1;
    return done;
}

/* Between two frames the self-field is the mean of theirs, and kicks at the end of each turn. */
static bool cross_in_self_field(kd_tomograph *tomograph, int64_t from, int64_t to, GError **error)
{
    kd_engine *engine = tomograph->engine;
    const kd_map *map = &tomograph->map;
    const double *first = tomograph->self_field + from * map->bins;
    const double *second = tomograph->self_field + to * map->bins;
    for (int32_t i = 0; i < map->bins; i++)
        tomograph->table[i] = (double)(to - from) * (first[i] + second[i]) / 2;
    bool done = engine->write(engine, map->table, tomograph->table,
                              (size_t)map->bins * sizeof *map->table, error);
    for (kd_position at = kd_tomograph_place(tomograph, from), next = at;
         done && at.turn != tomograph->turns[to]; at = next) {
        next.turn += to - from;
        if (to > from)
            done = kd_tracker_track_range(tomograph->tracker, at, next, kd_public_error(error)) &&
                   engine->run(engine, map, KD_KICK, 0, error);
        else
            done = engine->run(engine, map, KD_KICK, 0, error) &&
                   kd_tracker_track_back(tomograph->tracker, at, next, kd_public_error(error));
    }
    return done;
}

/* Takes the particles to a frame next to the one where they stand. */
static bool cross(kd_tomograph *tomograph, int64_t to, GError **error)
{
    const int64_t from = tomograph->standing;
    const bool done = tomograph->self_field
                          ? cross_in_self_field(tomograph, from, to, error)
                          : (to > from ? kd_tracker_track_range : kd_tracker_track_back)(
                                tomograph->tracker, kd_tomograph_place(tomograph, from),
                                kd_tomograph_place(tomograph, to), kd_public_error(error));
    tomograph->standing = done ? to : -1;
    return done;
}

static bool mark(kd_tomograph *tomograph, GError **error)
{
    return tomograph->engine->run(tomograph->engine, &tomograph->map, KD_MARK,
                                  (int32_t)tomograph->standing, error);
}

/* Tracking no turns makes the checks that need a beam. Later warnings would be those of monitors,
 * which know nothing of test particles. */
static bool bind(kd_tomograph *tomograph, GError **error)
{
    const kd_map *map = &tomograph->map;
    const kd_position start = kd_tomograph_place(tomograph, tomograph->standing);
    const kd_arrays arrays = {.size = sizeof arrays,
                              .count = map->count,
                              .columns = tomograph->columns->pdata,
                              .column_count = (int)tomograph->columns->len,
                              .precision = map->single ? KD_PRECISION_SINGLE : KD_PRECISION_DOUBLE,
                              .state = map->state,
                              .on_gpu = tomograph->engine->on_gpu,
                              .stream = tomograph->engine->stream};
    if (!kd_tracker_set_device(tomograph->tracker, tomograph->engine->name,
                               kd_public_error(error)) ||
        !kd_tracker_bind(tomograph->tracker, &arrays, kd_public_error(error)) ||
        !kd_tracker_track_range(tomograph->tracker, start, start, kd_public_error(error)))
        return false;
    for (char *warning; (warning = kd_tracker_take_warning(tomograph->tracker));)
        g_queue_push_tail(&tomograph->warnings, warning);
    return true;
}

/* Backwards first, since that is what a lattice may refuse. */
bool kd_tomograph_track(kd_tomograph *tomograph, GError **error)
{
    const int64_t start = tomograph->result.frame - 1;
    bool done = equip(tomograph, error) && seed(tomograph, error) && bind(tomograph, error) &&
                mark(tomograph, error);
    for (int64_t frame = start - 1; done && frame >= 0; frame--)
        done = cross(tomograph, frame, error) && mark(tomograph, error);
    done = done && (start == 0 || seed(tomograph, error));
    for (int64_t frame = start + 1; done && frame < tomograph->map.frames; frame++)
        done = cross(tomograph, frame, error) && mark(tomograph, error);
    return done && kd_tracker_wait(tomograph->tracker, kd_public_error(error));
}

void kd_tomograph_fill_image(kd_tomograph *tomograph)
{
    const kd_image_grid *grid = &tomograph->grid;
    const double *weight = tomograph->weights;
    memset(tomograph->image, 0, (size_t)(grid->bins * grid->bins) * sizeof *tomograph->image);
    for (int64_t layer = 0; layer < tomograph->side * tomograph->side; layer++)
        for (int64_t i = 0; i < grid->bins; i++)
            for (int64_t j = grid->low[i]; j < grid->high[i]; j++)
                tomograph->image[i * grid->bins + j] += *weight++;
    kd_scale_to_one(tomograph->image, grid->bins * grid->bins);
}

/* Always outwards from the seeds, as the map was made. */
static bool go_to(kd_tomograph *tomograph, int64_t frame, GError **error)
{
    const int64_t start = tomograph->result.frame - 1;
    const bool on_the_way =
        tomograph->standing >= MIN(start, frame) && tomograph->standing <= MAX(start, frame);
    bool done = on_the_way || seed(tomograph, error);
    while (done && tomograph->standing != frame)
        done = cross(tomograph, tomograph->standing + (frame > start ? 1 : -1), error);
    return done;
}

bool kd_tomograph_get_image(kd_tomograph *tomograph, int64_t frame, double *image, size_t room,
                            kd_error **failure)
{
    KD_ENTER(failure, false, tomograph, image);
    GError **error = kd_gerror(failure);
    kd_engine *engine = tomograph->engine;
    const kd_image_grid *grid = &tomograph->grid;
    const int64_t bins = grid->bins;
    kd_map copy = tomograph->map;
    if (!kd_tomograph_require_result(tomograph, error))
        return false;
    if (frame < 1 || frame > copy.frames || room < (size_t)(bins * bins))
        return kd_fail(error, KD_ERROR_INPUT,
                       "no image of frame %" G_GINT64_FORMAT " in %zu doubles; give a frame from 1 "
                       "to %d, and room for %" G_GINT64_FORMAT,
                       frame, room, copy.frames, bins * bins);
    const size_t bytes = (size_t)copy.count * real_size(&copy);
    g_autoptr(kd_doubles) dt = copy.dt = kd_host_allocate((double)bytes);
    g_autoptr(kd_doubles) dE = kd_host_allocate((double)bytes);
    if (!dt || !dE)
        return kd_fail(error, KD_ERROR_RUN, "no memory for a copy of the test particles");
    if (!go_to(tomograph, frame - 1, error) ||
        !engine->read(engine, dt, tomograph->map.dt, bytes, error) ||
        !engine->read(engine, dE, tomograph->map.dE, bytes, error))
        return false;
    memset(image, 0, (size_t)(bins * bins) * sizeof *image);
    for (int64_t particle = 0; particle < copy.count; particle++) {
        const double energy = copy.single ? ((const float *)(void *)dE)[particle] : dE[particle];
        const double x = kd_map_position(&copy, particle);
        const double y = (energy - grid->dE_offset) / grid->dE_bin + (double)bins / 2;
        if (x >= 0 && x < (double)bins && y >= 0 && y < (double)bins)
            image[(int64_t)x * bins + (int64_t)y] += tomograph->weights[particle];
    }
    kd_scale_to_one(image, bins * bins);
    return true;
}
