/* Follows the stable point in a window through the run. Windows keep to the revolution period, so
 * whatever shifts the RF's phase takes the bunches towards their edges. */
#include "bucket.h"
#include "physics/lookahead.h"
#include "physics/premises.h"

#include <math.h>

typedef struct {
    kd_model *model;
    const kd_buffer *bins;
    const kd_place *where;
    double slip_factor; /* of a ring of magnets, or NaN */
    double stride;      /* turns */

    /* As of the last look. */
    int64_t turn;
    double *advances, *delays; /* s a turn, and s, of each element's wave */
    double drift;              /* s a turn, of the strongest wave */

    /* As of the last look that found a bucket. Places are in s of turn 0, from a window's start. */
    int64_t found_turn;
    double rf_period; /* in revolutions */
    double place, expected;
    double low, high; /* between which it is safe */
} walk;

static void gather_delays(walk *w, kd_survey *survey)
{
    const double turns = (double)(survey->start.turn - w->turn);
    for (guint k = 0; k < survey->rf_elements->len; k++) {
        const int i = g_array_index(survey->rf_elements, int, k);
        const double advance = kd_survey_wave_of(survey, i).advance;
        w->delays[i] += turns * (w->advances[i] + advance) / 2;
        w->advances[i] = advance;
    }
    survey->delays = g_memdup2(w->delays, (size_t)w->model->element_count * sizeof(double));
    w->expected += turns * (w->drift + survey->advance) / 2;
    w->drift = survey->advance;
    w->turn = survey->start.turn;
}

/* A bunch is taken to reach half of the way to the nearer edge. What leaves through a gap between
 * windows is noticed during the run, so a gap takes the place of that margin. */
static void set_bounds(walk *w, double place)
{
    const double width = w->bins->to - w->bins->from, gap = w->bins->windows.pitch - width;
    const double reach = fmax(fmin(place, width - place) / 2, width / 10);
    w->low = w->bins->windows.count > 1 ? fmax(0, reach - gap) : 0;
    w->high = width - w->low;
}

static void warn(const walk *w, double turn, double place)
{
    const char *cause = "the RF's phase and the ramp put",
               *cure = "move the windows' \"from\" and \"to\" to centre them on it";
    if (turn > 0 && w->drift != 0) {
        cause = "the phase that the RF's frequency offset gathers takes";
        cure = "put the offset into the ring's momentum, or measure the whole beam";
    } else if (turn > 0) {
        cause = "the RF's programs or the ramp take";
        cure = "choose \"from\" and \"to\" to cover its whole way, or measure the whole beam";
    }
    kd_warn_at(&w->model->warnings, w->where,
               "it takes each window for a bunch, but from about turn %.0f on, %s the stable point "
               "near the windows' edge (dt = %.3g s in the first bucket), where bunches are cut or "
               "mixed; windows follow only the revolution period, so %s",
               turn, cause, w->bins->from + place, cure);
}

static bool look(void *context, const kd_clock *clock)
{
    walk *w = context;
    const kd_buffer *bins = w->bins;
    g_autoptr(kd_survey) survey = kd_survey_new(w->model, clock);
    kd_survey_set_slip_factor(survey, w->slip_factor);
    gather_delays(w, survey);
    const double stretch = kd_stretch(bins, &clock->start), width = bins->to - bins->from,
                 start = bins->from + (double)bins->windows.buckets[0] * bins->windows.pitch,
                 rf_period = survey->rf_period / clock->start.period;
    /* Another system that takes over has buckets of its own. */
    const bool anew = !(fabs(rf_period / w->rf_period - 1) < 0.01);
    kd_bucket bucket;
    /* Near transition, a rough clock cannot tell on which side a jump of the phase falls. */
    if (survey->rf_period > 1.01 * stretch * bins->windows.pitch ||
        isinf(kd_survey_slip_decay(survey, w->stride)) ||
        !kd_survey_find_bucket(survey, stretch * (start + (anew ? width / 2 : w->expected)), 0,
                               &bucket) ||
        !bucket.holds_ramp)
        return true;
    const double place = bucket.center / stretch - start;
    if (anew)
        set_bounds(w, place);
    /* Beside narrow windows, an induced voltage may hold the bunches where the RF would not. */
    if (anew && w->low == 0 && (place < 0 || place > width))
        return false;
    if (place < w->low || place > w->high) {
        const double bound = place < w->low ? w->low : w->high;
        const double early = anew ? 0 : (place - bound) / (place - w->place);
        warn(w, (double)w->turn - early * (double)(w->turn - w->found_turn), anew ? place : bound);
        return false;
    }
    w->found_turn = w->turn;
    w->rf_period = rf_period;
    w->place = w->expected = place;
    return true;
}

static bool may_move(const kd_model *model)
{
    bool moves = !kd_ring_is_flat(&model->ring);
    for (int i = 0; i < model->element_count; i++) {
        const kd_instance *own = &model->elements[i].instance;
        moves |= (own->plugin->rf_gain && model->elements[i].has_programs) ||
                 (own->plugin->rf_advance &&
                  own->plugin->rf_advance(own->self, &model->start.start) != 0);
    }
    return moves;
}

void kd_warn_of_walking_bunches(kd_model *model, const kd_buffer *bins, const kd_place *place)
{
    g_autofree double *advances = g_new0(double, model->element_count),
                      *delays = g_new0(double, model->element_count);
    kd_model_follow_programs(model, &model->start);
    const bool moves = may_move(model), has_slip = kd_ring_has_compaction(&model->ring);
    walk w = {.model = model,
              .bins = bins,
              .where = place,
              .slip_factor = moves && !has_slip ? kd_measure_slip_factor(model, 0, NULL) : NAN,
              .stride = 2 + (double)kd_last_turn(model, &model->start.start) / KD_STEPS_AHEAD,
              .advances = advances,
              .delays = delays,
              .rf_period = NAN};
    if (!has_slip && isnan(w.slip_factor))
        return;
    if (!moves) {
        (void)look(&w, &model->start);
    } else if (kd_look_ahead(model, look, &w) && model->turns < 0 && w.drift != 0 &&
               w.found_turn == w.turn && w.rf_period > 0) {
        /* A run of no stated length may go on for ever. */
        const double bound = w.drift < 0 ? w.low : w.high;
        warn(&w, (double)w.turn + (bound - w.place) / w.drift, bound);
    }
}
