/* How the phases of the RF change from a turn to the next. */
#include "bucket.h"
#include "core/plan/schedule.h"

#include <math.h>

/* Of a sine: its amplitude (eV) times the sine and the cosine of its phase. */
typedef struct {
    double sine, cosine;
} phasor;

static phasor phasor_at(const kd_instance *rf, const kd_reference *at, double dt)
{
    const double quarter = 1 / (4 * fabs(rf->plugin->rf_frequency(rf->self, at)));
    return (phasor){rf->plugin->rf_gain(rf->self, at, dt),
                    rf->plugin->rf_gain(rf->self, at, dt + quarter)};
}

/* s that the element will have gathered in the next turn. Programs must stand there. */
static double next_delay(const kd_survey *survey, const kd_element *element, const kd_clock *next,
                         const kd_reference *at)
{
    const kd_instance *rf = &element->instance;
    if (!rf->plugin->rf_delay || !element->has_turn)
        return 0;
    g_autofree char *state = g_memdup2(survey->states + element->state, rf->plugin->state_size),
                    *constants = g_malloc0(element->constants_size + 1);
    kd_element_evaluate(element, next, at, survey->states, state, constants);
    return rf->plugin->rf_delay(rf->self, at, state);
}

double kd_survey_shift(const kd_survey *survey)
{
    const kd_model *model = survey->model;
    const guint count = survey->rf_elements->len;
    const int *indices = (const int *)(void *)survey->rf_elements->data;
    g_autofree phasor *before = g_new(phasor, count);
    for (guint k = 0; k < count; k++) {
        const int i = indices[k];
        const kd_instance *rf = &model->elements[i].instance;
        const kd_reference *at = &survey->references[i];
        const double advance = rf->plugin->rf_advance ? rf->plugin->rf_advance(rf->self, at) : 0;
        before[k] = phasor_at(rf, at, -advance - survey->delays[i]);
    }
    kd_clock next = {.start = survey->start};
    next.start.turn++;
    next.start.time += next.start.period;
    kd_model_follow_programs(model, &next);
    double sum = 0, amplitudes = 0;
    for (guint k = 0; k < count; k++) {
        const kd_element *element = &model->elements[indices[k]];
        const kd_instance *rf = &element->instance;
        if (rf->plugin->rf_detail)
            continue;
        kd_reference at = survey->references[indices[k]];
        at.turn = next.start.turn;
        at.time = next.start.time;
        const phasor old = before[k],
                     now = phasor_at(rf, &at, -next_delay(survey, element, &next, &at));
        const double amplitude = sqrt(now.sine * now.sine + now.cosine * now.cosine);
        const double omega = 2 * G_PI * fabs(rf->plugin->rf_frequency(rf->self, &at));
        if (!(amplitude > 0))
            continue;
        sum += (old.sine * now.cosine - old.cosine * now.sine) / (amplitude * omega);
        amplitudes += amplitude;
    }
    kd_model_follow_programs(model, &(kd_clock){.start = survey->start});
    return amplitudes > 0 ? sum / amplitudes : 0;
}
