/* Lays the rays out about a member's closed orbit. */
#include "aperture.h"

#include "physics/optics/chromaticity.h"

#include <math.h>

/* A particle that starts in a plane of symmetry stays there, and misses the other's resonances. So
 * each ray has at least this share in both planes, and those of momentum have this offset in m. */
static const double least_share = 0.01, seed_offset = 1e-6;
static const double farthest_amplitude = 1.5 /* times the runaways' bound */, farthest_delta = 0.5;
/* Of an RF period. No bucket reaches so far from its centre, and the next centre is further. */
static const double stray_share = 0.75;

GArray *kd_find_places(const kd_tracker *tracker, const char *pattern, GError **error)
{
    GArray *places = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (int64_t i = 0; i < (pattern ? kd_tracker_get_element_count(tracker) : 1); i++)
        if (!pattern || g_pattern_match_simple(pattern, kd_tracker_get_element(tracker, i)))
            g_array_append_val(places, i);
    if (places->len > 0)
        return places;
    g_array_unref(places);
    kd_set_error_at(error, &tracker->model->reader.root,
                    "no element's name matches \"%s\"; kickdrift optics -o lists them", pattern);
    return NULL;
}

/* Of a unit amplitude in its own plane, at the phase where that position is greatest. */
static void add_mode(kd_point *sum, const kd_eigenpair *mode, size_t plane, double amplitude)
{
    for (int axis = 0; axis < KD_AXES; axis++)
        sum->item[axis] += amplitude * creal(mode->vector[axis] * conj(mode->vector[2 * plane])) /
                           kd_norm(mode->vector[2 * plane]);
}

static void add_angles(kd_fan *fan, const kd_aperture_options *options, const kd_modes *modes,
                       kd_point origin, double bound)
{
    double sizes[2];
    for (size_t plane = 0; plane < 2; plane++)
        sizes[plane] =
            options->emittances[plane] == 0
                ? 1
                : sqrt(options->emittances[plane] * kd_norm(modes->modes[plane].vector[2 * plane]) *
                       fan->reference.mass / fan->reference.momentum);
    for (int64_t k = 0; k < options->angles; k++) {
        const double half_turns = (double)k / (double)(options->angles - 1),
                     cosine = kd_cospi_double(half_turns);
        const double x = sizes[0] * (fabs(cosine) < least_share ? least_share : cosine),
                     y = sizes[1] * fmax(kd_sinpi_double(half_turns), least_share);
        kd_ray ray = {.origin = origin, .farthest = farthest_amplitude * bound / fmax(fabs(x), y)};
        add_mode(&ray.direction, &modes->modes[0], 0, x);
        add_mode(&ray.direction, &modes->modes[1], 1, y);
        g_array_append_val(fan->rays, ray);
    }
}

/* Moves `modes` and `origin` by `delta` along the dispersion, however far that is from linear. */
static bool move_off_momentum(kd_probe *probe, double delta, kd_modes *modes, kd_point *origin,
                              GError **error)
{
    kd_modes central;
    if (!kd_find_transverse_like(probe, modes, &central, error))
        return false;
    if (!kd_hold_momentum(probe, kd_probe_get_delta(probe, central.orbit) + delta, modes, error))
        return false;
    for (int axis = 0; axis < KD_AXES; axis++)
        if (axis != KD_TIME_AXIS)
            origin->item[axis] += modes->orbit.item[axis] - central.orbit.item[axis];
    return true;
}

typedef struct {
    kd_ray *next, *end;
    double held_time; /* which a lap that holds it leaves out */
} walk;

static void note_orbit(void *user, int done, const kd_jet *jet)
{
    walk *way = user;
    for (; done >= 0 && way->next < way->end && way->next->element == done + 1; way->next++) {
        way->next->origin = jet->image;
        way->next->origin.item[KD_TIME_AXIS] += way->held_time;
    }
}

static bool add_places(kd_fan *fan, kd_probe *probe, const kd_tracker *tracker,
                       const GArray *places, GError **error)
{
    const guint first = fan->rays->len;
    for (guint i = 0; i < SIDES * places->len; i++) {
        kd_ray ray = {.element = g_array_index(places, int64_t, i / SIDES),
                      .origin = fan->modes.orbit,
                      .side = i % SIDES ? 1 : -1,
                      .farthest = farthest_delta};
        /* Within straights that were merged it does not matter where the momentum changes. */
        while (!kd_tracker_can_stop_at(tracker, ray.element))
            ray.element++;
        g_array_append_val(fan->rays, ray);
    }
    kd_ray *rays = (kd_ray *)(void *)fan->rays->data;
    kd_lap lap = fan->modes.lap;
    walk way = {rays + first, rays + fan->rays->len,
                lap.holds_time ? fan->modes.orbit.item[KD_TIME_AXIS] : 0};
    while (way.next < way.end && way.next->element == 0)
        way.next++;
    lap.watch = note_orbit;
    lap.user = &way;
    kd_jet end;
    return way.next == way.end || kd_probe_run(probe, &lap, fan->modes.orbit, &end, error);
}

static void warn_of_turns(const kd_fan *fan, const kd_probe *probe, kd_model *model, bool map)
{
    const double turns = (double)model->turns,
                 tune = fabs(carg(fan->modes.modes[2].value)) / (2 * G_PI);
    if (fan->modes.count == 3 && turns * tune < 2)
        kd_warn_at(&model->warnings, &model->reader.root,
                   "%g turns are under two synchrotron periods, so the momentum acceptance may "
                   "miss the bucket's limit; give at least %g",
                   turns, ceil(2 / tune));
    if (fan->modes.count < 3 && kd_probe_radiates(probe))
        kd_warn_at(&model->warnings, &model->reader.root,
                   "no RF bucket restores what it radiates, so all particles lose energy until "
                   "they are lost; add a cavity, or raise its voltage");
    if (map && fan->modes.count == 3 && (double)kd_window_of(model->turns) * tune < 8)
        kd_warn_at(&model->warnings, &model->reader.root,
                   "the tunes are measured over fewer than eight synchrotron periods, so their "
                   "swing looks like diffusion; give %g turns, or set the RF's voltage to 0",
                   ceil(16 / tune));
    if (map && kd_probe_radiates(probe))
        kd_warn_at(
            &model->warnings, &model->reader.root,
            "radiation damps the amplitudes, which moves the tunes and looks like diffusion; "
            "turn it off for a frequency map");
}

static void warn_of_instability(kd_model *model, const char *what, const GError *cause)
{
    g_queue_push_tail(&model->warnings, g_strconcat(what, cause->message, NULL));
}

bool kd_fan_init(kd_fan *fan, const kd_aperture *aperture, kd_tracker *tracker, double delta,
                 GError **error)
{
    kd_model *model = tracker->model;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GArray) places = kd_find_places(tracker, aperture->options.places, error);
    g_autoptr(kd_probe) probe =
        places ? kd_probe_new(tracker->lattice, aperture->ensemble->registry, 0, error) : NULL;
    if (!probe)
        return false;
    if (places->len != aperture->places->len)
        return kd_fail_at(error, &model->reader.root,
                          "it has %u places and the first member %u; find their apertures apart",
                          places->len, aperture->places->len);
    if (!kd_find_modes(probe, NAN, 0, &fan->modes, &cause)) {
        warn_of_instability(model, "the aperture is 0: ", cause);
        return true;
    }
    fan->reference = *kd_probe_get_reference(probe);
    for (int axis = 0; axis < KD_AXES; axis++)
        fan->units[axis] = kd_probe_get_unit(probe, axis);
    const double rf_period = kd_probe_get_rf_period(probe);
    fan->stray = fan->modes.count == 3 && rf_period > 0 ? stray_share * rf_period : INFINITY;
    fan->rays = g_array_new(FALSE, FALSE, sizeof(kd_ray));
    warn_of_turns(fan, probe, model, aperture->options.frequency_map);

    kd_modes launch = fan->modes;
    kd_point origin = launch.orbit;
    fan->has_angles = delta == 0 || move_off_momentum(probe, delta, &launch, &origin, &cause);
    if (!fan->has_angles)
        warn_of_instability(model, "at that delta the aperture is 0: ", cause);
    add_angles(fan, &aperture->options, fan->has_angles ? &launch : &fan->modes, origin,
               model->ring.runaway_bound);
    if (!add_places(fan, probe, tracker, places, error))
        return false;
    /* In a bucket the momentum swings, which only the three modes tell from betatron motion. */
    if (fan->has_angles && fan->modes.count < 3)
        fan->modes = launch;
    return true;
}

void kd_fan_clear(kd_fan *fan)
{
    g_clear_pointer(&fan->rays, g_array_unref);
}

kd_point kd_fan_place(const kd_fan *fan, const kd_ray *ray, double amplitude)
{
    kd_point place = ray->origin;
    if (ray->side) {
        place.item[0] += seed_offset;
        place.item[2] += seed_offset;
        place.item[KD_ENERGY_AXIS] += kd_energy_at(&fan->reference, ray->side * amplitude);
    }
    for (int axis = 0; axis < KD_AXES; axis++)
        place.item[axis] =
            fan->units[axis] * (place.item[axis] + amplitude * ray->direction.item[axis]);
    return place;
}
