/* What a checkpoint holds. It goes by names, and not by where the back end keeps things, so that it
 * opens on any device and team, and in later versions. */
#include "checkpoint.h"

#include "core/support/host.h"
#include "same_lattice.h"

#include <math.h>
#include <string.h>

enum { SLICE = 1 << 17 };

/* The same walk over the state saves it or restores it. */
typedef struct {
    kd_tracker *tracker;
    kd_archive_writer *writer; /* one of these two */
    const kd_archive *archive;
    GError **error;
} passage;

static bool pass_bytes(const passage *way, const char *name, void *bytes, size_t size)
{
    if (size == 0)
        return true;
    if (way->writer) {
        kd_archive_begin_block(way->writer, name, size);
        kd_archive_write(way->writer, bytes, size);
        return true;
    }
    const int64_t offset = kd_archive_find(way->archive, name, size, way->error);
    return offset >= 0 && kd_archive_read(way->archive, offset, bytes, size, way->error);
}

static bool pass_store(const passage *way, const char *owner, const kd_store *store)
{
    if (store->buffer.constant)
        return true;
    kd_backend *backend = way->tracker->backend;
    const size_t size = kd_store_size(store);
    g_autofree char *name = g_strconcat(owner, "/buffers/", store->name, NULL);
    char *contents = kd_host_allocate((double)size), *place = backend->memory.arena + store->offset;
    const bool done =
        (contents || kd_fail(way->error, KD_ERROR_RUN, "no memory for a copy of %s", name)) &&
        (!way->writer || backend->class->read(backend, contents, place, size, way->error)) &&
        pass_bytes(way, name, contents, size) &&
        (way->writer || backend->class->write(backend, place, contents, size, way->error));
    kd_host_free(contents);
    return done;
}

static bool pass_element(const passage *way, const char *prefix, const kd_element *named,
                         const kd_element *element)
{
    const kd_schedule *schedule = &way->tracker->schedule;
    if (!element || (element->instance.plugin->state_size == 0 && element->stores->len == 0))
        return true;
    const size_t size = element->instance.plugin->state_size;
    g_autofree char *name = g_strconcat(prefix, named->name, NULL),
                    *state = g_strconcat(name, "/state", NULL),
                    *held = g_strconcat(name, "/held", NULL);
    for (guint i = 0; i < element->stores->len; i++)
        if (!pass_store(way, name, element->stores->pdata[i]))
            return false;
    return pass_bytes(way, state, schedule->now.state + element->state, size) &&
           (schedule->held.element == 0 ||
            pass_bytes(way, held, schedule->held_state + element->state, size));
}

/* The constants of its last record mean nothing to another version of the plugin. */
static bool pass_last_record(const passage *way, const kd_stage *record)
{
    const kd_element *element = record->element;
    g_autofree char *name = g_strconcat("elements/", element->name, "/recorded", NULL);
    return (way->archive &&
            (!kd_has_same_version(way->archive, element->instance.plugin) ||
             kd_archive_find(way->archive, name, element->constants_size, NULL) < 0)) ||
           pass_bytes(way, name, way->tracker->recorded_row + record->binding.constants,
                      element->constants_size);
}

static bool pass_elements(const passage *way)
{
    const kd_model *model = way->tracker->model;
    kd_clock *clock = &way->tracker->schedule.now.clock;
    /* Members that kd_reference gains later are no part of this block. */
    const size_t size = offsetof(kd_reference, momentum_ratio) + sizeof(double);
    bool done = pass_bytes(way, "reference", &clock->start, size) &&
                pass_bytes(way, "end_time", &clock->end_time, sizeof(double)) &&
                pass_bytes(way, "end_energy", &clock->end_energy, sizeof(double)) &&
                pass_bytes(way, "end_momentum", &clock->end_momentum, sizeof(double));
    for (int i = 0; done && i < model->element_count; i++) {
        const kd_element *element = &model->elements[i];
        done = pass_element(way, "elements/", element, element) &&
               pass_element(way, "wrappers/", element, element->wrapper) &&
               pass_element(way, "steppers/", element, element->stepper);
    }
    for (guint i = 0; done && i < model->monitors->len; i++)
        done = pass_last_record(way, model->monitors->pdata[i]);
    return done;
}

/* A column, or with NULL the states, of which it takes 8 bytes each. */
static char *block_of(const char *column)
{
    return column ? g_strconcat("columns/", column, NULL) : g_strdup("states");
}

static bool save_array(const passage *way, const char *column)
{
    kd_tracker *tracker = way->tracker;
    const int64_t particles = kd_tracker_get_particle_count(tracker);
    g_autofree char *name = block_of(column);
    g_autofree void *slice = g_new(double, SLICE);
    kd_archive_begin_block(way->writer, name, (size_t)particles * 8);
    for (int64_t first = 0; first < particles; first += SLICE) {
        const int64_t count = MIN(SLICE, particles - first);
        if (column ? !kd_tracker_read(tracker, column, first, count, slice, (kd_error **)way->error)
                   : !kd_tracker_read_states(tracker, first, count, false, slice, way->error))
            return false;
        kd_archive_write(way->writer, slice, (size_t)count * 8);
    }
    return true;
}

static bool restore_array(const passage *way, const char *column)
{
    kd_tracker *tracker = way->tracker;
    kd_backend *backend = tracker->backend;
    const kd_particles *own = &backend->memory.beam;
    g_autofree char *name = block_of(column);
    g_autofree void *slice = g_new(double, SLICE);
    const int64_t offset = kd_archive_find(
        way->archive, name, (size_t)kd_tracker_get_particle_count(tracker) * 8, way->error);
    uint64_t lost = 0;
    for (int64_t done = 0; offset >= 0 && done < own->count; done += SLICE) {
        const int64_t count = MIN(SLICE, own->count - done), first = own->first_id + done;
        if (!kd_archive_read(way->archive, offset + first * 8, slice, (size_t)count * 8,
                             way->error) ||
            (column
                 ? !kd_tracker_write(tracker, column, first, count, slice, (kd_error **)way->error)
                 : !kd_write_states(backend, done, count, slice, way->error)))
            return false;
        for (const int64_t *state = slice; !column && state < (int64_t *)slice + count; state++)
            lost += *state <= 0 && *state != KD_NOT_INJECTED;
    }
    return offset >= 0 &&
           (column || backend->class->write(backend, backend->memory.status + KD_STATUS_LOST, &lost,
                                            sizeof lost, way->error));
}

static bool pass_all(const passage *way)
{
    bool (*pass_array)(const passage *, const char *) = way->writer ? save_array : restore_array;
    const GPtrArray *columns = way->tracker->model->columns;
    if (way->tracker->bound)
        return pass_elements(way);
    for (guint c = 0; c < columns->len; c++)
        if (!pass_array(way, columns->pdata[c]))
            return false;
    return (!way->tracker->backend->memory.beam.state || pass_array(way, NULL)) &&
           pass_elements(way);
}

/* The "place" of the header. */
typedef struct {
    json_int_t particles, weighed, turn, element, held_turn, held_element, reached_turn, injected;
    double weight; /* -1 unless it was set */
    int losses, reached_stage, started;
} place;

/* The "bound" of the header, which stands for the beam if that is in the caller's arrays. */
typedef struct {
    json_int_t start_turn, start_element, first_id, lost;
    int count_given;
} binding;

static json_t *describe_binding(const kd_tracker *t, int64_t lost)
{
    return json_pack("{s[II] sI sI sb}", "run_start", (json_int_t)t->run_start.turn,
                     (json_int_t)t->run_start.element, "first_id", (json_int_t)t->schedule.first_id,
                     "lost", (json_int_t)lost, "count_given", t->count_given);
}

static json_t *describe_place(const kd_tracker *t)
{
    return json_pack("{sI sb sf sI s[II] s[II] s[Ii] sI sb}", "particles",
                     (json_int_t)kd_tracker_get_particle_count(t), "losses",
                     t->backend->memory.beam.state != NULL, "weight",
                     isnan(t->weight) ? -1 : t->weight, "weighed", (json_int_t)t->weighed_count,
                     "position", (json_int_t)t->position.turn, (json_int_t)t->position.element,
                     "held", (json_int_t)t->schedule.held.turn,
                     (json_int_t)t->schedule.held.element, "reached", (json_int_t)t->reached.turn,
                     t->reached.stage, "injected", (json_int_t)t->injected, "started", t->started);
}

static bool read_place(const kd_tracker *tracker, const kd_archive *archive, place *p,
                       GError **error)
{
    const kd_model *model = tracker->model;
    if (json_unpack(json_object_get(archive->header, "place"),
                    "{sI sb sF sI s[II] s[II] s[Ii] sI sb}", "particles", &p->particles, "losses",
                    &p->losses, "weight", &p->weight, "weighed", &p->weighed, "position", &p->turn,
                    &p->element, "held", &p->held_turn, &p->held_element, "reached",
                    &p->reached_turn, &p->reached_stage, "injected", &p->injected, "started",
                    &p->started) != 0)
        return kd_archive_fail_damaged(archive, "it does not say where the run stood", error);
    const json_int_t turns[] = {p->turn, p->held_turn, p->reached_turn, p->injected};
    bool sound = (json_object_get(archive->header, "bound") ||
                  (p->particles >= 1 && p->particles <= archive->blocks_end / 16)) &&
                 p->weighed >= 0 && p->element >= 0 && p->element < model->element_count &&
                 p->held_element >= 0 && p->held_element < model->element_count &&
                 p->reached_stage >= 0;
    for (size_t i = 0; i < G_N_ELEMENTS(turns); i++)
        sound &= turns[i] >= 0 && turns[i] <= (json_int_t)KD_MAX_TURNS + 1;
    return sound || kd_archive_fail_damaged(archive, "its place in the run is impossible", error);
}

bool kd_tracker_save_into(kd_tracker *tracker, kd_archive_writer *writer, GError **error)
{
    const int64_t lost = kd_tracker_count_losses(tracker, (kd_error **)error);
    kd_schedule_seek(&tracker->schedule, tracker->position.turn);
    if (lost < 0 || !pass_all(&(passage){.tracker = tracker, .writer = writer, .error = error}))
        return false;
    g_autoptr(json_t) header = kd_describe_origin(tracker);
    const bool described =
        json_object_set_new(header, "place", describe_place(tracker)) == 0 &&
        (!tracker->bound ||
         json_object_set_new(header, "bound", describe_binding(tracker, lost)) == 0);
    const bool written = kd_archive_commit(writer, described ? header : NULL, error);
    bool everywhere = written;
    return kd_team_agree(tracker->team, &everywhere, written ? error : NULL) && written &&
           (everywhere || kd_fail(error, KD_ERROR_RUN, "rank 0 could not write the checkpoint"));
}

bool kd_tracker_save(kd_tracker *tracker, const char *file, const char *preface, kd_error **failure)
{
    KD_ENTER(failure, false, tracker, file);
    GError **error = kd_gerror(failure);
    if (!kd_tracker_wait(tracker, failure))
        return false;
    if (tracker->failed)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: cannot save a beam that a failure left half tracked", file);
    g_auto(kd_archive_writer) writer = {0};
    if (!tracker->team || tracker->team->rank == 0)
        kd_archive_create(&writer, file, preface);
    return kd_tracker_save_into(tracker, &writer, error);
}

static bool take_place(kd_tracker *tracker, const kd_archive *archive, const place *p,
                       GError **error)
{
    kd_schedule *schedule = &tracker->schedule;
    kd_tracker_share_intensity(tracker, p->weighed);
    schedule->held = (kd_position){p->held_turn, p->held_element};
    if (!pass_all(&(passage){.tracker = tracker, .archive = archive, .error = error}))
        return false;
    if (schedule->now.clock.start.turn != p->turn)
        return kd_archive_fail_damaged(archive, "its clock is of another turn", error);
    kd_schedule_start_from_now(schedule);
    tracker->backend->memory.beam.lent_state = !tracker->bound &&
                                               tracker->backend->memory.beam.state &&
                                               tracker->model->beam.last_injection > 0;
    tracker->position = (kd_position){p->turn, p->element};
    tracker->reached = (kd_cursor){p->reached_turn, p->reached_stage};
    tracker->injected = p->injected;
    tracker->beam_checksum = kd_saved_beam_checksum(archive);
    tracker->resolution_checked = tracker->started = p->started;
    return kd_tracker_settle(tracker, error);
}

/* The elements' memory waits with an empty beam, and moves on to any arrays that are bound. */
static bool restore_for_arrays(kd_tracker *tracker, const kd_archive *archive, const place *p,
                               GError **error)
{
    binding b = {0};
    if (json_unpack(json_object_get(archive->header, "bound"), "{s[II] sI sI sb}", "run_start",
                    &b.start_turn, &b.start_element, "first_id", &b.first_id, "lost", &b.lost,
                    "count_given", &b.count_given) != 0)
        return kd_archive_fail_damaged(archive, "it does not say how the beam was bound", error);
    const bool was_bound = tracker->bound;
    const kd_site site = was_bound ? tracker->backend->site : (kd_site){0};
    const kd_particles before = was_bound ? tracker->backend->memory.beam : (kd_particles){0};
    kd_arrays arrays = tracker->arrays;
    arrays.columns = before.columns;
    const kd_arrays empty = {.columns = (void *[KD_MAX_BEAM_COLUMNS]){0}};
    const uint64_t lost = tracker->team && tracker->team->rank > 0 ? 0 : (uint64_t)b.lost;
    if (!kd_tracker_start_over(tracker, error) ||
        !kd_tracker_bind_at(tracker, &empty, (kd_site){.device = KD_DEVICE_CPU}, error))
        return false;
    kd_backend *backend = tracker->backend;
    tracker->schedule.first_id = b.first_id;
    tracker->run_start = (kd_position){b.start_turn, b.start_element};
    tracker->count_given = b.count_given;
    return backend->class->write(backend, backend->memory.status + KD_STATUS_LOST, &lost,
                                 sizeof lost, error) &&
           take_place(tracker, archive, p, error) &&
           (!was_bound || kd_tracker_bind_at(tracker, &arrays, site, error));
}

bool kd_tracker_restore_from(kd_tracker *tracker, const kd_archive *archive, GError **error)
{
    const char *file = archive->file;
    if (json_object_get(archive->header, "members"))
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: it is the checkpoint of a scan; resume it with `kickdrift scan`, or as "
                       "an ensemble",
                       file);
    place saved = {0};
    if (!kd_team_check_same(tracker->team, archive->checksum, KD_AT_KEY(NULL, file), "checkpoint",
                            error) ||
        !kd_check_origin(tracker, archive, error) || !read_place(tracker, archive, &saved, error))
        return false;
    const double weight = tracker->weight;
    tracker->weight = saved.weight < 0 ? NAN : saved.weight;
    g_autoptr(json_t) defaults = kd_saved_defaults(tracker, archive);
    /* No beam is drawn, so the distribution need not fit what has been set, such as an RF that is
     * off. */
    const bool retuned = tracker->retuned;
    tracker->retuned = false;
    tracker->first_period = 0;
    kd_tracker_use_defaults(tracker, defaults);
    const bool done = json_object_get(archive->header, "bound")
                          ? restore_for_arrays(tracker, archive, &saved, error)
                          : kd_tracker_make_beam(tracker, saved.particles, saved.losses, error) &&
                                take_place(tracker, archive, &saved, error);
    tracker->retuned |= retuned;
    if (done) {
        if (archive->preface_changed)
            kd_warn_at(&tracker->model->warnings, KD_AT_KEY(NULL, file),
                       "its HDF5 part has been changed since it was saved; the state of the run "
                       "is whole");
        kd_warn_of_defaults(tracker, file);
        return true;
    }
    tracker->weight = weight;
    kd_tracker_drop_beam(tracker);
    kd_schedule_clear(&tracker->schedule);
    kd_schedule_init(&tracker->schedule, tracker->model, 0);
    return false;
}

bool kd_tracker_restore(kd_tracker *tracker, const char *file, kd_error **failure)
{
    KD_ENTER(failure, false, tracker, file);
    g_auto(kd_archive) archive = {0};
    return kd_archive_open(&archive, file, kd_gerror(failure)) &&
           kd_tracker_restore_from(tracker, &archive, kd_gerror(failure));
}
