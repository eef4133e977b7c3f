#include "tomograph.h"

#include "library/devices.h"
#include "machine.h"

#include <math.h>
#include <string.h>

enum { USUAL_ITERATIONS = 20, USUAL_SIDE = 4, MOST_THREADS = 1024 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_tracker, kd_tracker_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_tomograph, kd_tomograph_free)

typedef struct {
    const kd_shot *shot;
    const kd_registry *registry;
    kd_tomography_options options;
} request;

static bool check_option(const char *name, double value, double most, GError **error)
{
    return (value >= 0 && value <= most) ||
           kd_fail(error, KD_ERROR_INPUT, "%s: %g is out of range; give a number above 0, up to %g",
                   name, value, most);
}

static bool check_options(const request *asked, GError **error)
{
    const kd_tomography_options *options = &asked->options;
    if (!asked->shot->from_tomoscope && !options->lattice)
        return kd_fail_in_line(error, asked->shot->name, 0,
                               "profiles alone do not describe the machine; give its lattice");
    if (options->element && !options->lattice)
        return kd_fail_in_line(error, asked->shot->name, 0,
                               "the element \"%s\" needs a lattice; give one", options->element);
    return check_option("frame", (double)options->frame, (double)asked->shot->frames, error) &&
           check_option("iterations", (double)options->iterations, KD_MOST_ITERATIONS, error) &&
           check_option("particles a side", (double)options->particles_a_side, KD_MOST_A_SIDE,
                        error) &&
           check_option("half height", options->half_height, 1e30, error) &&
           check_option("threads", options->threads, MOST_THREADS, error);
}

static int64_t choose(const kd_shot *shot, int64_t option, kd_header_line line, int64_t usual)
{
    if (option > 0)
        return option;
    return shot->from_tomoscope ? (int64_t)shot->header[line] : usual;
}

static void take_settings(kd_tomograph *tomograph, const request *asked)
{
    const kd_shot *shot = asked->shot;
    const kd_tomography_options *options = &asked->options;
    kd_reconstruction *result = &tomograph->result;
    tomograph->name = g_strdup(shot->name);
    memcpy(tomograph->header, shot->header, sizeof shot->header);
    tomograph->turns = g_memdup2(shot->turns, (size_t)shot->frames * sizeof *shot->turns);
    tomograph->columns = g_ptr_array_new();
    tomograph->side = choose(shot, options->particles_a_side, LINE_PARTICLES_A_SIDE, USUAL_SIDE);
    result->frames = shot->frames;
    result->bins = shot->bins;
    result->iterations = choose(shot, options->iterations, LINE_ITERATIONS, USUAL_ITERATIONS);
    result->frame = choose(shot, options->frame, LINE_FIRST_IMAGE, 1);
    result->last_frame = MAX(result->frame, choose(shot, options->frame, LINE_LAST_IMAGE, 1));
    result->frame_step = MAX(1, (int64_t)shot->header[LINE_IMAGE_STEP]);
    result->synchronous_phase = NAN;
    kd_image_grid_init(&tomograph->grid, shot);
    const double half_height =
        options->half_height > 0 ? options->half_height : fmax(0, shot->header[LINE_HALF_HEIGHT]);
    tomograph->grid.dE_bin = 2 * half_height / (double)shot->bins;
}

static bool open_tracker(kd_tomograph *tomograph, const request *asked, const kd_lattice *lattice,
                         GError **failure)
{
    kd_error **error = kd_public_error(failure);
    kd_tracker *tracker = tomograph->tracker =
        kd_tracker_new(lattice, asked->registry, asked->options.precision, error);
    if (!tracker)
        return false;
    if (kd_tracker_is_collective(tracker))
        return kd_fail_in_line(failure, tomograph->name, 0,
                               "the lattice is collective, but test particles are not the beam "
                               "and cannot drive its wakes; give a lattice without them");
    if (asked->options.element &&
        (tomograph->element = kd_tracker_find_element(tracker, asked->options.element, error)) < 0)
        return false;
    const kd_reference *reference = kd_tracker_get_reference_at(
        tracker, kd_tomograph_place(tomograph, tomograph->result.frame - 1), error);
    if (!reference)
        return false;
    tomograph->result.total_energy = reference->energy;
    tomograph->energy_over_dp = reference->beta * reference->momentum;
    tomograph->charge = reference->charge;
    tomograph->given_intensity = kd_tracker_get_intensity(tracker);
    kd_tracker_set_threads(tracker, asked->options.threads);
    return true;
}

/* With a lattice of the caller's, the header still places the window and gives the self-field. */
static bool follow_header(kd_tomograph *tomograph, const request *asked, GError **error)
{
    const kd_shot *shot = asked->shot;
    const int64_t frame = tomograph->result.frame - 1;
    kd_image_grid *grid = &tomograph->grid;
    g_auto(kd_machine) machine = {0};
    if (!kd_machine_init(&machine, shot, error) || !kd_machine_place_window(&machine, grid, error))
        return false;
    if (shot->header[LINE_SELF_FIELDS] != 0) {
        tomograph->self_field =
            kd_host_allocate((double)(shot->frames * shot->bins) * sizeof(double));
        if (!tomograph->self_field)
            return kd_fail(error, KD_ERROR_RUN, "%s: no memory for its self-field", shot->name);
        tomograph->self_field_source = kd_shot_fingerprint(shot);
        tomograph->map.wrap = kd_machine_find_self_field(&machine, tomograph->self_field);
    }
    if (asked->options.lattice)
        return true;
    kd_machine_find_orbits(&machine, frame, grid);
    tomograph->result.synchronous_phase = kd_machine_at_beam_reference(&machine)->phase;
    tomograph->lattice = kd_machine_write_lattice(&machine, grid, frame, true);
    g_autofree char *json = kd_machine_write_lattice(&machine, grid, 0, false);
    if (!json || !tomograph->lattice)
        return kd_fail_in_line(
            error, shot->name, 0,
            "its machine has figures that no lattice can hold; check the header");
    g_autoptr(kd_lattice) lattice = kd_lattice_parse(json, shot->name, kd_public_error(error));
    return lattice && open_tracker(tomograph, asked, lattice, error);
}

static bool follow_lattice(kd_tomograph *tomograph, const request *asked, GError **error)
{
    const kd_lattice *lattice = asked->options.lattice;
    if (!open_tracker(tomograph, asked, lattice, error))
        return false;
    g_autoptr(kd_tracker) probe =
        kd_tracker_new(lattice, asked->registry, KD_PRECISION_DOUBLE, kd_public_error(error));
    return probe &&
           kd_image_grid_survey(&tomograph->grid, probe,
                                kd_tomograph_place(tomograph, tomograph->result.frame - 1), error);
}

static bool choose_cells(kd_tomograph *tomograph, const request *asked, GError **error)
{
    const kd_shot *shot = asked->shot;
    const double *header = shot->header, merged = header[LINE_SAMPLES_A_BIN];
    kd_image_grid *grid = &tomograph->grid;
    const bool whole = asked->options.whole_image || header[LINE_WHOLE_IMAGE] != 0;
    int64_t first = 0, end = shot->bins;
    if (shot->from_tomoscope) {
        first = (int64_t)(header[LINE_UNSEEDED_START] / merged);
        end = (int64_t)ceil(((double)kd_shot_kept_samples(shot) - header[LINE_UNSEEDED_END]) /
                            merged);
    }
    if (first >= end)
        return kd_fail_in_line(error, shot->name, LINE_UNSEEDED_START,
                               "this margin and that of line %d leave no cell to seed; narrow them",
                               LINE_UNSEEDED_END);
    if (isnormal(grid->dE_bin))
        kd_image_grid_choose_cells(grid, whole, first, end);
    return grid->cells > 0 ||
           kd_fail_in_line(error, shot->name, shot->from_tomoscope ? LINE_HALF_HEIGHT : 0,
                           "no stable orbit of the image's size closes within the window, dt = %g "
                           "to %g s; check the RF and the window, or give the image's half height "
                           "and seed the whole image",
                           grid->from, grid->from + (double)grid->bins * grid->dt_bin);
}

static void shape_map(kd_tomograph *tomograph, const request *asked)
{
    const kd_image_grid *grid = &tomograph->grid;
    kd_map *map = &tomograph->map;
    map->count = grid->cells * tomograph->side * tomograph->side;
    map->frames = (int32_t)asked->shot->frames;
    map->bins = (int32_t)grid->bins;
    map->single = asked->options.precision == KD_PRECISION_SINGLE;
    map->wide = grid->bins > KD_MOST_NARROW_BINS;
    map->from = grid->from;
    map->per_time = 1 / grid->dt_bin;
    /* A weight fits the two limbs, and the sum of all fits 63 bits. */
    map->full_scale =
        fmin(ldexp(1, 2 * KD_WEIGHT_LIMB_BITS) - 1, floor(0x1p62 / (double)map->count));
}

/* A model and not a timing, as for a tracker: seconds on a Xeon, against a GPU's start-up and
 * work. A shot that the start-up alone would lose does not wake the driver. */
static bool gpu_is_faster(const kd_tomograph *tomograph, int threads)
{
    const kd_map *map = &tomograph->map;
    const double turns = (double)(tomograph->turns[map->frames - 1] - tomograph->turns[0]);
    const double sweeps = (double)map->frames * (double)(tomograph->result.iterations + 2);
    const double work = (double)map->count * (turns + sweeps) * 1e-9;
    const double gain = work / pow(threads, 0.78) - 0.4;
    const kd_device_kind *gpus = kd_usual_accelerator(NULL);
    return gain > 0 && gpus &&
           gain > work / 600 * gpus->slowdown(0, map->single ? sizeof(float) : sizeof(double));
}

static kd_engine *try_gpu(kd_tomograph *tomograph, double bytes)
{
    g_autoptr(GError) obstacle = NULL;
    kd_engine *engine = kd_gpu_engine_new(0, &obstacle);
    if (obstacle && kd_count_cards(kd_usual_accelerator(NULL)) > 0)
        g_queue_push_tail(&tomograph->warnings,
                          g_strdup_printf("using the CPU, because %s", obstacle->message));
    if (!engine || bytes <= engine->free_memory(engine))
        return engine;
    engine->free(engine);
    return NULL;
}

static bool open_engine(kd_tomograph *tomograph, const request *asked, GError **error)
{
    g_autofree char *device =
        g_ascii_strdown(asked->options.device ? asked->options.device : "auto", -1);
    const int threads = kd_host_threads(asked->options.threads);
    const double bytes = kd_tomograph_map_bytes(tomograph);
    if (!kd_tracker_set_device(tomograph->tracker, device, kd_public_error(error)))
        return false;
    kd_engine *engine = NULL;
    if (g_str_has_prefix(device, "cuda")) {
        const char *colon = strchr(device, ':');
        if (!(engine =
                  kd_gpu_engine_new(colon ? (int)g_ascii_strtoll(colon + 1, NULL, 10) : 0, error)))
            return false;
    } else if (strcmp(device, "auto") == 0 && gpu_is_faster(tomograph, threads)) {
        engine = try_gpu(tomograph, bytes);
    }
    tomograph->engine = engine ? engine : kd_cpu_engine_new(kd_start_threads(threads));
    const double room = tomograph->engine->free_memory(tomograph->engine);
    const bool from_header = asked->shot->from_tomoscope && asked->options.particles_a_side == 0;
    return bytes <= room ||
           kd_fail_in_line(error, tomograph->name, from_header ? LINE_PARTICLES_A_SIDE : 0,
                           "%.3g test particles at %d frames need %.3g GB of memory, but %s has "
                           "%.3g GB free; use fewer particles a cell, or fewer bins",
                           (double)tomograph->map.count, tomograph->map.frames, bytes / 1e9,
                           tomograph->engine->name, room / 1e9);
}

static bool allocate_result(kd_tomograph *tomograph, GError **error)
{
    const kd_image_grid *grid = &tomograph->grid;
    kd_reconstruction *result = &tomograph->result;
    const double size = sizeof(double), bins = (double)grid->bins;
    const double table = (double)result->frames * bins * size;
    result->measured = tomograph->measured = kd_host_allocate(table);
    result->reconstructed = tomograph->reconstructed = kd_host_allocate(table);
    result->image = tomograph->image = kd_host_allocate(bins * bins * size);
    result->discrepancy = tomograph->discrepancy = g_try_new0(double, result->iterations + 1);
    result->turns = tomograph->turns;
    result->particles_seeded = tomograph->map.count;
    result->dt_from = grid->from;
    result->dt_bin = grid->dt_bin;
    result->dE_bin = grid->dE_bin;
    result->synchronous_dt = grid->synchronous_dt;
    return (result->measured && result->reconstructed && result->image && result->discrepancy &&
            (tomograph->boosts = kd_host_allocate(table)) &&
            (tomograph->table = kd_host_allocate(table)) &&
            (tomograph->sums = kd_host_allocate(table)) &&
            (tomograph->weights = kd_host_allocate((double)tomograph->map.count * size))) ||
           kd_fail(error, KD_ERROR_RUN, "%s: no memory for the result; use fewer bins or particles",
                   tomograph->name);
}

kd_tomograph *kd_tomograph_new(const kd_shot *shot, const kd_registry *registry,
                               const kd_tomography_options *options, kd_error **error)
{
    KD_ENTER(error, NULL, shot, registry);
    GError **failure = kd_gerror(error);
    if (options && options->size != sizeof *options) {
        kd_set_error(failure, KD_ERROR_INPUT,
                     "kd_tomography_options.size is %zu; set it to the struct's size, %zu",
                     options->size, sizeof *options);
        return NULL;
    }
    const request asked = {shot, registry, options ? *options : (kd_tomography_options){0}};
    /* For its turns, and for the machine at each frame and that machine's lattice. */
    if (!check_options(&asked, failure) ||
        !kd_check_room(KD_FRESH_LOOK + 256.0 * (double)shot->frames, shot->name, failure))
        return NULL;
    g_autoptr(kd_tomograph) tomograph = g_new0(kd_tomograph, 1);
    take_settings(tomograph, &asked);
    if ((shot->from_tomoscope && !follow_header(tomograph, &asked, failure)) ||
        (asked.options.lattice && !follow_lattice(tomograph, &asked, failure)) ||
        !choose_cells(tomograph, &asked, failure))
        return NULL;
    shape_map(tomograph, &asked);
    return open_engine(tomograph, &asked, failure) && allocate_result(tomograph, failure) &&
                   kd_tomograph_track(tomograph, failure) && kd_tomograph_count(tomograph, failure)
               ? g_steal_pointer(&tomograph)
               : NULL;
}

void kd_tomograph_free(kd_tomograph *tomograph)
{
    if (!tomograph)
        return;
    /* The tracker first, since it works on the engine's memory. */
    kd_tracker_free(tomograph->tracker);
    if (tomograph->engine)
        tomograph->engine->free(tomograph->engine);
    void *const blocks[] = {tomograph->self_field, tomograph->boosts,        tomograph->table,
                            tomograph->measured,   tomograph->reconstructed, tomograph->sums,
                            tomograph->weights,    tomograph->image};
    for (size_t i = 0; i < G_N_ELEMENTS(blocks); i++)
        kd_host_free(blocks[i]);
    kd_image_grid_clear(&tomograph->grid);
    g_queue_clear_full(&tomograph->warnings, g_free);
    g_ptr_array_unref(tomograph->columns);
    g_free(tomograph->discrepancy);
    g_free(tomograph->turns);
    g_free(tomograph->lattice);
    g_free(tomograph->name);
    g_free(tomograph);
}

char *kd_tomograph_take_warning(kd_tomograph *tomograph)
{
    KD_REQUIRE(NULL, NULL, tomograph);
    return g_queue_pop_head(&tomograph->warnings);
}

const char *kd_tomograph_get_device(const kd_tomograph *tomograph)
{
    KD_REQUIRE(NULL, NULL, tomograph);
    return tomograph->engine->name;
}

const char *kd_tomograph_get_lattice(const kd_tomograph *tomograph)
{
    KD_REQUIRE(NULL, NULL, tomograph);
    return tomograph->lattice;
}
