/* The report of `kickdrift check`. */
#include "backends/cpu/cpu.h"
#include "core/tracker/tracker.h"
#include "devices.h"
#include "formats/beam/loading.h"
#include "physics/rf/bucket.h"
#include "settings.h"

#include <math.h>
#include <string.h>

enum { MOST_LISTED = 24 };

G_GNUC_PRINTF(3, 4) static void row(GString *text, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append_printf(text, "  %-22s ", label);
    g_string_append_vprintf(text, format, arguments);
    g_string_append_c(text, '\n');
    va_end(arguments);
}

static void figure(GString *text, const char *label, double first, double last, const char *unit)
{
    if (first == last)
        row(text, label, "%.9g%s", first, unit);
    else
        row(text, label, "%.9g%s -> %.9g%s", first, unit, last, unit);
}

/* Turn by turn, unless that would take long. */
static kd_clock follow_run(kd_tracker *tracker, GString *text)
{
    const kd_model *model = tracker->model;
    const int64_t turns = MAX(model->turns, 0), stride = turns > 10000000 ? turns / 1000000 : 1;
    kd_clock clock;
    kd_clock_start(&clock, &model->ring, 0);
    for (int crossings = 0; clock.start.turn < turns;) {
        const bool below = clock.start.slip_factor < 0;
        if (stride == 1)
            kd_clock_advance(&clock, &model->ring);
        else
            kd_clock_leap(&clock, &model->ring, MIN(turns, clock.start.turn + stride));
        if (below != (clock.start.slip_factor < 0) && crossings++ < 4)
            row(text, "transition", "crossed in turn %" G_GINT64_FORMAT, clock.start.turn);
    }
    return clock;
}

static bool induces(const kd_model *model)
{
    bool any = false;
    for (int i = 0; i < model->element_count; i++)
        any |= model->elements[i].instance.plugin->induces;
    return any;
}

/* Says which voltage the figures are of, wherever there is a choice. */
static const char *without_load(const kd_model *model)
{
    return induces(model) ? ", without the induced voltage" : "";
}

static void describe_bucket(const kd_bucket *bucket, GString *text)
{
    row(text, "stable point", "dt = %.6g s",
        fabs(bucket->center) < 1e-12 * bucket->rf_period ? 0 : bucket->center);
    row(text, "synchrotron tune", "%.6g", bucket->tune);
    row(text, "half height", "%.4g eV", bucket->half_height);
    row(text, "area", "%.4g eV s", bucket->area);
}

/* Matching has found it, so it costs nothing here. After a change it would be out of date. */
static void describe_loaded_bucket(const kd_tracker *tracker, GString *text)
{
    const kd_bucket *bucket = &tracker->model->loaded_bucket;
    if (bucket->rf_period == 0 || tracker->retuned)
        return;
    g_string_append(
        text, "First bunch's bucket, in turn 0, with the voltage that the matched beam induces\n");
    if (bucket->area > 0)
        describe_bucket(bucket, text);
    else
        row(text, "stable point", "none");
}

static void describe_ring(kd_tracker *tracker, GString *text)
{
    const kd_ring *ring = &tracker->model->ring;
    kd_clock start;
    kd_clock_start(&start, ring, 0);
    g_string_append(text, "Ring\n");
    row(text, "particle", "%s, mass %.10g eV, charge %g e", ring->particle ? ring->particle : "ion",
        ring->mass, ring->charge);
    row(text, "circumference", "%.10g m", ring->circumference);
    const kd_clock end = follow_run(tracker, text);
    const kd_reference *first = &start.start, *last = &end.start;
    if (tracker->model->turns >= 0)
        row(text, "turns", "%" G_GINT64_FORMAT " (%.6g s)", last->turn, last->time - first->time);
    figure(text, "momentum", first->momentum, last->momentum, " eV/c");
    figure(text, "total energy", first->energy, last->energy, " eV");
    figure(text, "beta", first->beta, last->beta, "");
    figure(text, "gamma", first->gamma, last->gamma, "");
    figure(text, "revolution period", first->period, last->period, " s");
    if (!kd_ring_has_compaction(ring))
        return;
    figure(text, "slip factor", first->slip_factor, last->slip_factor, "");

    g_autoptr(kd_survey) survey = kd_survey_new(tracker->model, &start);
    kd_bucket bucket;
    g_string_append_printf(text, "First bucket, in turn 0%s\n", without_load(tracker->model));
    row(text, "energy gain", "%.6g eV a turn", survey->ramp_gain);
    if (!kd_survey_find_bucket(survey, NAN, 0, &bucket) || !bucket.holds_ramp) {
        row(text, "stable point", "none");
        return;
    }
    row(text, "RF period", "%.9g s", bucket.rf_period);
    describe_bucket(&bucket, text);
}

/* Turn by turn, unless that would take long. */
static void run_clock(const kd_model *model, kd_clock *clock, int64_t turn)
{
    const int64_t stride = model->turns > 10000000 ? model->turns / 1000000 : 1;
    while (clock->start.turn < turn)
        if (stride == 1)
            kd_clock_advance(clock, &model->ring);
        else
            kd_clock_leap(clock, &model->ring, MIN(turn, clock->start.turn + stride));
}

/* It is left out if the bucket stays as it is, and if waves move against the clock, since their
 * phases then depend on all turns before. */
static void describe_buckets(const kd_model *model, GString *text)
{
    enum { STEPS = 10 };
    g_autoptr(GString) table = g_string_new(NULL);
    g_autofree char *first = NULL;
    bool changes = false, moves = false;
    const int64_t last = model->turns - 1, steps = MIN(STEPS, last);
    kd_clock clock;
    kd_clock_start(&clock, &model->ring, 0);
    for (int64_t step = 0; steps > 0 && step <= steps; step++) {
        run_clock(model, &clock, last * step / steps);
        g_autoptr(kd_survey) survey = kd_survey_new(model, &clock);
        kd_bucket bucket;
        g_autofree char *figures =
            kd_survey_find_bucket(survey, NAN, 0, &bucket) && bucket.holds_ramp
                ? g_strdup_printf("%12.4g %16.4g %12.5g", bucket.area, bucket.half_height,
                                  bucket.tune / clock.start.period)
                : g_strdup_printf("%12s", "none");
        g_string_append_printf(table, "  %10" G_GINT64_FORMAT " %12.6g %12.6g %12.5g %s\n",
                               clock.start.turn, clock.start.time, clock.start.momentum,
                               survey->ramp_gain, figures);
        first = first ? first : g_strdup(figures);
        changes |= strcmp(first, figures) != 0;
        for (guint i = 0; survey->rf_elements->len > 1 && i < survey->rf_elements->len; i++)
            moves |=
                kd_survey_wave_of(survey, g_array_index(survey->rf_elements, int, i)).advance != 0;
    }
    if (changes && !moves)
        g_string_append_printf(
            text, "First bucket, along the run%s\n  %10s %12s %12s %12s %12s %16s %12s\n%s",
            without_load(model), "turn", "time, s", "p, eV/c", "gain, eV", "area, eV s",
            "half height, eV", "f_s, Hz", table->str);
}

static void append_origin(GString *line, const kd_variable *variable, const kd_variables *all)
{
    const kd_program *program = variable->program;
    if (program)
        g_string_append_printf(
            line, ", a program of %" G_GINT64_FORMAT " point(s) up to %s %.9g%s, ending at %.9g",
            program->count, program->by_time ? "time" : "turn", program->at[program->count - 1],
            program->by_time ? " s" : "", program->value[program->count - 1]);
    if (!variable->formula)
        return;
    g_string_append_printf(line, ", from " KD_QUOTED, KD_QUOTE(variable->formula->text));
    if (variable->moves)
        g_string_append_printf(line, ", follows %s", kd_find_program(variable->formula, all)->name);
}

static void describe_variables(const kd_model *model, GString *text)
{
    kd_variables *all = model->reader.variables;
    if (all->count == 0)
        return;
    g_autofree bool *used = kd_find_used_variables(model);
    kd_variables_visit(all, (kd_moment){0, model->ring.start_time}, NULL, NULL);
    g_string_append(text, "Variables\n");
    for (int i = 0; i < all->count; i++) {
        g_autoptr(GString) line = g_string_new(all->list[i].moves ? " in turn 0" : "");
        append_origin(line, &all->list[i], all);
        row(text, all->list[i].name, "%.9g%s%s", all->values[i], line->str,
            used[i] ? "" : " (not used)");
    }
}

G_GNUC_PRINTF(2, 3) static char *message_at(const kd_place *place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = kd_place_message(place, format, arguments);
    va_end(arguments);
    return message;
}

static void describe_moving(const kd_model *model, GString *text)
{
    const GPtrArray *uses = model->reader.uses;
    int count = 0;
    for (guint k = 0; k < uses->len; k++) {
        const kd_use *use = uses->pdata[k];
        const kd_element *element = use->element >= 0 ? &model->elements[use->element] : NULL;
        if (!use->moves || (element && element->first_copy != element) || count++ >= MOST_LISTED)
            continue;
        g_autofree char *line =
            message_at(use->place, KD_QUOTED ", between %.9g and %.9g",
                       KD_QUOTE(use->formula->text), use->extremes[0], use->extremes[1]);
        const kd_place *file = use->place;
        while (file->parent)
            file = file->parent;
        g_string_append_printf(text, "%s  %s\n", count == 1 ? "What follows programs\n" : "",
                               line + (file == &model->reader.root ? strlen(file->key) + 2 : 0));
    }
    if (count > MOST_LISTED)
        g_string_append_printf(text, "  and %d more\n", count - MOST_LISTED);
}

static void describe_beam(const kd_model *model, int64_t particles, GString *text)
{
    g_string_append(text, "Beam\n");
    if (model->beam.file)
        row(text, "particles", "%" G_GINT64_FORMAT " from %s", particles, model->beam.file);
    else if (model->distribution)
        row(text, "particles", "%" G_GINT64_FORMAT ", %s, in %" G_GINT64_FORMAT " bunch(es)",
            particles, model->distribution->instance.plugin->type, model->beam.count);
    else
        row(text, "particles", "none given");
    if (!isnan(model->beam.intensity))
        row(text, "intensity", "%g", model->beam.intensity);
    g_autoptr(GString) columns = g_string_new(NULL);
    for (guint c = 0; c < model->columns->len; c++)
        g_string_append_printf(columns, "%s%s", c ? ", " : "", (char *)model->columns->pdata[c]);
    row(text, "columns", "%s", columns->str);
    row(text, "memory", "%zu bytes a particle",
        model->columns->len * model->real_size + (model->can_lose ? sizeof(int64_t) : 0));
}

static bool is_for_turn_0(const kd_stage *stage)
{
    return (double)stage->every > KD_MAX_TURNS;
}

static void append_stage(GString *text, const kd_stage *stage)
{
    static const char *const work[] = {[KD_STAGE_CONVOLUTION] = "convolution",
                                       [KD_STAGE_GRID_DEPOSIT] = "deposit on a grid",
                                       [KD_STAGE_GRID_CONVOLUTION] = "convolution on a grid",
                                       [KD_STAGE_RECORD] = "record",
                                       [KD_STAGE_WHOLE_BEAM] = "whole beam"};
    const char *type = stage->element->instance.plugin->type;
    g_string_append_printf(text, "%s (", stage->element->name);
    if (!g_str_has_prefix(stage->element->name, type))
        g_string_append_printf(text, "%s: ", type);
    g_string_append(text, stage->code ? stage->code->name : work[stage->kind]);
    if (is_for_turn_0(stage))
        g_string_append(text, ", in turn 0 alone");
    else if (stage->every > 1)
        g_string_append_printf(text, ", every %" G_GINT64_FORMAT " turns", stage->every);
    g_string_append_c(text, ')');
}

static void list_stages(const kd_plan *plan, const kd_segment *segment, bool particles,
                        const char *label, GString *text)
{
    g_autoptr(GString) list = g_string_new(NULL);
    int count = 0;
    for (int index = segment->first; index < segment->end; index++) {
        const kd_stage *stage = kd_plan_stage(plan, index);
        if (kd_stage_takes_particles(stage) != particles || count++ >= MOST_LISTED)
            continue;
        g_string_append(list, count > 1 ? ", " : "");
        append_stage(list, stage);
    }
    if (count > MOST_LISTED)
        g_string_append_printf(list, " and %d more", count - MOST_LISTED);
    if (count > 0)
        row(text, label, "%s", list->str);
}

static void describe_segment(const kd_plan *plan, int number, bool fused, GString *text)
{
    const kd_segment *segment = &plan->segments[number];
    const kd_segment *next = &plan->segments[(number + 1) % plan->segment_count];
    const kd_element *first = kd_plan_stage(plan, segment->first)->element;
    const kd_element *waiter = kd_plan_stage(plan, next->first)->element;
    const bool withheld = kd_element_code(first) && !kd_element_code(first)->source;
    g_autofree char *label =
        g_strdup_printf("pass %d, %s", number + 1, fused && !withheld ? "fused" : "not fused");
    list_stages(plan, segment, true, label, text);
    list_stages(plan, segment, false, "  then", text);
    if (next->cut == KD_CUT_WAITS)
        row(text, "  ends because", "\"%s\" needs a result from the whole beam", waiter->name);
    else if (next->cut == KD_CUT_WHOLE_BEAM)
        row(text, "  ends because", "a stage takes the whole beam at once");
    else if (next->cut == KD_CUT_NO_SOURCE)
        row(text, "  ends because", "plugin \"%s\" carries no source to fuse on a GPU",
            (withheld ? first : waiter)->instance.plugin->type);
    else if (!plan->spans_turns)
        row(text, "  ends because", "a pass holds at most %d deposits", KD_MAX_SEGMENT_DEPOSITS);
}

static void describe_bound(const char *label, kd_bound bound, GString *text)
{
    row(text, label, "%s", bound.cause);
    row(text, "  to lift it", "%s", bound.cure);
    g_free(bound.cause);
}

/* Those that take particles after turn 0 too. */
static int count_lasting_passes(const kd_plan *plan)
{
    int count = 0;
    for (const kd_segment *s = plan->segments; s < plan->segments + plan->segment_count; s++) {
        bool lasts = false;
        for (int index = s->first; index < s->end; index++) {
            const kd_stage *stage = kd_plan_stage(plan, index);
            lasts |= kd_stage_takes_particles(stage) && !is_for_turn_0(stage);
        }
        count += lasts;
    }
    return MAX(count, 1);
}

static void describe_plan(kd_tracker *tracker, int64_t particles, GString *text)
{
    g_autoptr(kd_plan) plan = kd_plan_new(tracker->model, true);
    bool fused = true;
    g_autofree char *compiled =
        tracker->accelerator
            ? tracker->accelerator->try_compiling(tracker->model, plan, particles, &fused)
            : g_strdup("none; this Kickdrift was built without the CUDA Toolkit");
    g_string_append(text, "Plan\n");
    if (tracker->model->element_count > MOST_LISTED)
        row(text, "stages", "%d, from %d elements", tracker->model->stage_count,
            tracker->model->element_count);
    for (int i = 0; tracker->model->stage_count > 0 && i < MIN(plan->segment_count, MOST_LISTED);
         i++)
        describe_segment(plan, i, fused, text);
    if (plan->spans_turns)
        row(text, "passes", "one for many turns, since nothing is collective");
    else
        row(text, "passes", "%d a turn", count_lasting_passes(plan));
    row(text, "CUDA kernels", "%s", compiled);
    if (particles == 0 || tracker->model->stage_count == 0)
        return;
    g_string_append(text, "What bounds the speed\n");
    describe_bound("on a CPU", kd_cpu_kind.find_bound(plan, particles), text);
    if (tracker->accelerator)
        describe_bound("on a large GPU", tracker->accelerator->find_bound(plan, particles), text);
}

char *kd_tracker_describe(kd_tracker *tracker, kd_error **error)
{
    KD_ENTER(error, NULL, tracker);
    if (!kd_model_check_room(tracker->model, kd_gerror(error)) ||
        !kd_tracker_check_weight(tracker, kd_gerror(error)))
        return NULL;
    const int64_t particles = kd_tracker_count_particles(tracker, kd_gerror(error));
    if (particles < 0)
        return NULL;
    GString *text = g_string_new(NULL);
    describe_variables(tracker->model, text);
    describe_moving(tracker->model, text);
    describe_ring(tracker, text);
    describe_loaded_bucket(tracker, text);
    if (kd_ring_has_compaction(&tracker->model->ring))
        describe_buckets(tracker->model, text);
    describe_beam(tracker->model, particles, text);
    describe_plan(tracker, particles, text);
    return g_string_free(text, FALSE);
}
