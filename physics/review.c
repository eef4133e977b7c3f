/* Lets the elements look ahead through a run, and warn of what programs or the ramp will spoil. */
#include "lookahead.h"
#include "physics.h"
#include "physics/rf/bucket.h"
#include "physics/rf/stations.h"
#include "premises.h"

#include <kickdrift/ext/inspection.h>

#include <math.h>

typedef struct {
    kd_review review; /* first, so that the plugin's pointer leads back here */
    kd_model *model;
    const kd_element *element;
    bool warned;
} reviewer;

G_GNUC_PRINTF(3, 4) static void warn(kd_review *review, const char *key, const char *format, ...)
{
    reviewer *own = (reviewer *)review;
    const kd_place *place = own->element->instance.place;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *when =
        review->reference->turn > 0
            ? g_strdup_printf("in turn %" G_GINT64_FORMAT ", ", review->reference->turn)
            : g_strdup("");
    kd_warn_at(&own->model->warnings, key ? KD_AT_KEY(place, key) : place, "%s%s", when, text);
    own->warned = true;
}

bool kd_element_inspect(kd_model *model, const kd_element *element, const void *contents,
                        const kd_reference *reference)
{
    const kd_ext_inspection *inspection =
        kd_plugin_extension(element->instance.plugin, KD_EXT_INSPECTION);
    reviewer own = {
        {.size = sizeof(kd_review), .reference = reference, .warn = warn}, model, element, false};
    inspection->inspect(element->instance.self, contents, &own.review);
    return own.warned;
}

static GArray *list_reviewers(kd_model *model)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(reviewer));
    for (guint p = 0; p < model->plugins->len; p++) {
        const kd_plugin *plugin = model->plugins->pdata[p];
        const guint first = list->len;
        int64_t count = 0;
        for (int i = 0; plugin->review && i < model->element_count; i++) {
            const kd_element *element = &model->elements[i];
            const reviewer own = {{.size = sizeof(kd_review), .warn = warn}, model, element, false};
            count += element->instance.plugin == plugin;
            if (element->instance.plugin == plugin && element->first_copy == element)
                g_array_append_val(list, own);
        }
        for (guint k = first; k < list->len; k++)
            g_array_index(list, reviewer, k).review.namesakes = count - 1;
    }
    return list;
}

static bool review_turn(void *context, const kd_clock *clock)
{
    GArray *reviewers = context;
    const kd_model *model = g_array_index(reviewers, reviewer, 0).model;
    kd_model_follow_programs(model, clock);
    for (guint k = 0; k < reviewers->len; k++) {
        reviewer *own = &g_array_index(reviewers, reviewer, k);
        const kd_element *element = own->element;
        if (own->warned)
            continue;
        own->review.reference = &clock->start;
        if (element->watch)
            element->watch->open(element->watch, clock, NULL);
        element->instance.plugin->review(element->instance.self, &own->review);
        if (element->watch)
            element->watch->close(element->watch);
        if (!own->warned && clock->start.turn > 0 && model->reader.driven->len > 0)
            kd_review_shares(model, element, &own->review);
    }
    return true;
}

/* The first turn after that of `start` in which any program has a point, or infinity. */
static double next_point(const kd_model *model, const kd_reference *start)
{
    double next = INFINITY;
    for (guint i = 0; i < kd_program_count(model); i++)
        next = fmin(next, kd_next_point(kd_program_at(model, i), start));
    return next;
}

bool kd_look_ahead(const kd_model *model, kd_look_function look, void *context)
{
    kd_clock clock;
    kd_clock_start(&clock, &model->ring, 0);
    bool go_on = look(context, &clock);
    const int64_t last = kd_last_turn(model, &clock.start), stride = last / KD_STEPS_AHEAD + 1;
    while (go_on && clock.start.turn < last) {
        const int64_t end = MIN(last, clock.start.turn + stride);
        for (int points = 0; go_on && clock.start.turn < end; points++) {
            const double point =
                points < KD_POINTS_A_STEP ? next_point(model, &clock.start) : INFINITY;
            kd_clock_leap(&clock, &model->ring, (int64_t)fmin(point, (double)end));
            go_on = look(context, &clock);
        }
    }
    return go_on;
}

void kd_model_review(kd_model *model)
{
    g_autoptr(GArray) reviewers = list_reviewers(model);
    if (reviewers->len > 0)
        (void)kd_look_ahead(model, review_turn, reviewers);
}

void kd_model_review_start(kd_model *model)
{
    kd_warn_of_broken_premises(model);
    kd_warn_of_lost_buckets(model);
}
