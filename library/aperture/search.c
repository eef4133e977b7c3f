/* A member's search. A short pilot flight, with amplitudes in geometric steps, finds how far each
 * ray must reach; the real one then has even steps up to there. */
#include "aperture.h"

#include "core/support/host.h"

#include <kickdrift/kernel/math.h>
#include <math.h>
#include <string.h>

enum { PILOT_DIVISOR = 32, LEAST_PILOT_TURNS = 32 };
static const double pilot_ratio = 1.28; /* so its steps span a factor of 6e6 */
static const int64_t news_interval = (int64_t)10 * G_USEC_PER_SEC;

typedef struct {
    const kd_aperture *aperture;
    kd_crew *crew;
    int64_t member, turns, turns_told;
    kd_tracker *tracker;
    kd_fan fan;
    double *findings, *reaches, *amplitudes;
} search;

static void search_clear(search *s)
{
    kd_fan_clear(&s->fan);
    kd_host_free(s->findings);
    kd_host_free(s->reaches);
    kd_host_free(s->amplitudes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(search, search_clear)

static double *result(const search *s, result_kind kind)
{
    return s->findings + s->aperture->offsets[kind];
}

static bool starts(const search *s, int64_t ray)
{
    return s->fan.has_angles || ray >= s->aperture->options.angles;
}

static int64_t count_survivors_from_the_centre(const kd_flight *flight, int64_t ray)
{
    int64_t count = 0;
    while (count < flight->steps && isinf(flight->lost_in[ray * flight->steps + count]))
        count++;
    return count;
}

static bool on_progress(void *user, int64_t turns_done)
{
    search *s = user;
    if (s->turns_told >= 0 && turns_done > s->turns_told) {
        kd_crew_add_steps(s->crew, turns_done - s->turns_told);
        s->turns_told = turns_done;
    }
    return turns_done <= 1 || kd_crew_goes_on(s->crew);
}

static bool find_reaches(search *s, GError **error)
{
    const kd_aperture_options *options = &s->aperture->options;
    const int64_t rays = s->fan.rays->len,
                  turns = MIN(s->turns, MAX(LEAST_PILOT_TURNS, s->turns / PILOT_DIVISOR));
    for (int64_t ray = 0; ray < rays; ray++) {
        const bool given = options->reach > 0 && ray < options->angles;
        double amplitude = g_array_index(s->fan.rays, kd_ray, ray).farthest;
        s->reaches[ray] = given ? options->reach : amplitude;
        for (int64_t step = PILOT_STEPS - 1; step >= 0; step--) {
            s->amplitudes[ray * PILOT_STEPS + step] = given || !starts(s, ray) ? NAN : amplitude;
            amplitude /= pilot_ratio;
        }
    }
    g_auto(kd_flight) flight = {0};
    if (!kd_flight_init(&flight, s->tracker, &s->fan, PILOT_STEPS, s->amplitudes, error))
        return false;
    while (flight.turn < turns && kd_crew_goes_on(s->crew))
        if (!kd_flight_advance(&flight, turns, error))
            return false;
    for (int64_t ray = 0; ray < rays; ray++) {
        const int64_t first_lost = count_survivors_from_the_centre(&flight, ray);
        if (first_lost < PILOT_STEPS && !isnan(s->amplitudes[ray * PILOT_STEPS + first_lost]))
            s->reaches[ray] = s->amplitudes[ray * PILOT_STEPS + first_lost];
    }
    return true;
}

/* The last amplitude before the first that is lost, or infinity if none is. */
static double limit_of(const search *s, const kd_flight *flight, int64_t ray)
{
    const int64_t count = flight ? count_survivors_from_the_centre(flight, ray) : 0;
    if (count == 0)
        return 0;
    return count < flight->steps ? s->amplitudes[ray * flight->steps + count - 1] : INFINITY;
}

static void sum_up_angles(const search *s, const kd_flight *flight)
{
    const int64_t angles = s->aperture->options.angles;
    double *limits = result(s, RESULT_APERTURE), least = INFINITY, sum = 0, area = 0, reach = 0;
    for (int64_t k = 0; k < angles; k++) {
        limits[k] = limit_of(s, flight, k);
        least = fmin(least, limits[k]);
        sum += limits[k];
        area += k > 0 ? limits[k - 1] * limits[k] : 0;
        reach = fmax(reach, s->fan.has_angles ? s->reaches[k] : 0);
    }
    *result(s, RESULT_MIN) = least;
    *result(s, RESULT_MEAN) = sum / (double)angles;
    *result(s, RESULT_X_LOW) = 0 - limits[angles - 1];
    *result(s, RESULT_X_HIGH) = limits[0];
    *result(s, RESULT_Y_HIGH) = fmin(limits[angles / 2], limits[(angles - 1) / 2]);
    *result(s, RESULT_AREA) = area * kd_sinpi_double(1 / (double)(angles - 1)) / 2;
    *result(s, RESULT_RESOLUTION) = reach / (double)s->aperture->options.steps;
}

/* Without a flight nothing survives. */
static void post_findings(const search *s, const kd_flight *flight)
{
    const kd_aperture_options *options = &s->aperture->options;
    const double turns = (double)(flight ? flight->turn : s->turns);
    double least[SIDES] = {INFINITY, INFINITY};
    sum_up_angles(s, flight);
    for (guint i = 0; i < SIDES * s->aperture->places->len; i++) {
        const double limit = limit_of(s, flight, options->angles + i);
        result(s, RESULT_ACCEPTANCE)[i] = i % SIDES ? limit : 0 - limit;
        least[i % SIDES] = fmin(least[i % SIDES], limit);
    }
    *result(s, RESULT_DELTA_LOW) = 0 - least[0];
    *result(s, RESULT_DELTA_HIGH) = least[1];
    *result(s, RESULT_TURNS) = turns;
    for (int64_t id = 0; flight && s->fan.has_angles && id < options->angles * options->steps;
         id++) {
        result(s, RESULT_AMPLITUDE)[id] = s->amplitudes[id];
        result(s, RESULT_SURVIVED)[id] = fmin(flight->lost_in[id], turns);
    }
    kd_crew_post(s->crew, NEWS_FINDINGS, s->member, s->findings,
                 s->aperture->offsets[MEMBER_RESULTS] * sizeof(double), NULL, 0);
}

static bool fly(search *s, GError **error)
{
    const kd_aperture_options *options = &s->aperture->options;
    for (int64_t id = 0; id < options->steps * s->fan.rays->len; id++)
        s->amplitudes[id] = starts(s, id / options->steps)
                                ? s->reaches[id / options->steps] *
                                      ((double)(id % options->steps + 1) / (double)options->steps)
                                : NAN;
    g_auto(kd_flight) flight = {0};
    g_autoptr(kd_frequency_map) map = NULL;
    if (!kd_flight_init(&flight, s->tracker, &s->fan, options->steps, s->amplitudes, error) ||
        (options->frequency_map &&
         !(map = kd_frequency_map_new(options->angles * options->steps, s->turns, error))))
        return false;
    s->turns_told = 0;
    for (int64_t posted = g_get_monotonic_time();;) {
        const int64_t goal =
            map ? kd_frequency_map_watch(map, &flight, result(s, RESULT_TUNE_X)) : s->turns;
        const bool ends = !on_progress(s, flight.turn) || flight.turn == s->turns;
        if (ends || g_get_monotonic_time() > posted + news_interval) {
            post_findings(s, &flight);
            posted = g_get_monotonic_time();
        }
        if (ends)
            return true;
        if (!kd_flight_advance(&flight, goal, error))
            return false;
    }
}

static void warn_of_open_rays(const search *s)
{
    kd_model *model = s->tracker->model;
    if (isinf(*result(s, RESULT_MEAN)) && *result(s, RESULT_TURNS) == (double)s->turns)
        kd_warn_at(&model->warnings, &model->reader.root,
                   "on some rays no particle is lost, so their aperture is given as infinite; "
                   "give a longer reach, or none");
}

static bool run(search *s, GError **error)
{
    const kd_aperture *aperture = s->aperture;
    const double rays = (double)kd_aperture_count_rays(aperture);
    const size_t length = aperture->offsets[MEMBER_RESULTS];
    if (!(s->findings = kd_host_allocate((double)length * sizeof(double))) ||
        !(s->reaches = kd_host_allocate(rays * sizeof(double))) ||
        !(s->amplitudes = kd_host_allocate(
              rays * (double)MAX(PILOT_STEPS, aperture->options.steps) * sizeof(double))))
        return kd_check_room(INFINITY, "the particles of the rays", error);
    for (size_t i = 0; i < length; i++)
        s->findings[i] = NAN;
    if (!kd_fan_init(&s->fan, aperture, s->tracker, aperture->deltas[s->member], error))
        return false;
    kd_member_post_warnings(s->crew, s->member, s->tracker);
    if (!s->fan.rays) {
        kd_crew_add_steps(s->crew, s->turns);
        post_findings(s, NULL);
        return true;
    }
    kd_tracker_on_progress(s->tracker, on_progress, s);
    if (!find_reaches(s, error) || (kd_crew_goes_on(s->crew) && !fly(s, error)))
        return false;
    /* The tracker's own would tell of runaways and strays, which are what was looked for. */
    g_queue_clear_full(&s->tracker->model->warnings, g_free);
    warn_of_open_rays(s);
    kd_member_post_warnings(s->crew, s->member, s->tracker);
    return true;
}

bool kd_aperture_search(const kd_round *round, kd_crew *crew, int64_t member, int seat,
                        GError **error)
{
    kd_ensemble *ensemble = round->ensemble;
    const kd_member *own = &ensemble->list[member];
    if (own->failed || own->turns_done == own->outline.turns)
        return true;
    g_auto(search) s = {.aperture = ensemble->study->user,
                        .crew = crew,
                        .member = member,
                        .turns = own->outline.turns,
                        .turns_told = -1};
    const bool done =
        kd_member_wake(ensemble, member, seat, error) && (s.tracker = own->tracker, run(&s, error));
    kd_member_drop(ensemble, member, true);
    return done;
}
