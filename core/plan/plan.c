#include "plan.h"

/* What the stages since the last cut have left undone. */
typedef struct {
    GHashTable *pending; /* stores that are still to be changed or read */
    bool needs_source, whole_beam, unfusable, any_particles;
    int deposits;
} backlog;

static bool can_fuse(const backlog *work, const kd_stage *stage)
{
    return !work->needs_source || kd_element_code(stage->element)->source;
}

static kd_cut cut_before(const backlog *work, const kd_stage *stage)
{
    if (!kd_stage_takes_particles(stage))
        return KD_CUT_NONE;
    for (int i = 0; stage->binding.has_buffers && i < KD_MAX_PLUGIN_BUFFERS; i++)
        if (stage->element->bound[i] && !kd_element_code(stage->element)->buffers[i].for_solves &&
            g_hash_table_contains(work->pending, stage->element->bound[i]))
            return KD_CUT_WAITS;
    if (work->whole_beam)
        return KD_CUT_WHOLE_BEAM;
    if (work->unfusable || (work->any_particles && !can_fuse(work, stage)))
        return KD_CUT_NO_SOURCE;
    return KD_CUT_NONE;
}

static void take_on(backlog *work, const kd_stage *stage)
{
    const kd_code *code = kd_element_code(stage->element);
    if (kd_stage_takes_particles(stage)) {
        work->any_particles = true;
        work->unfusable |= !can_fuse(work, stage);
        work->deposits += stage->kind == KD_STAGE_DEPOSIT;
    } else {
        work->whole_beam |= kd_stage_takes_beam(stage);
        for (int i = 0; code && code->buffers[i].name; i++)
            if (code->buffers[i].written && stage->element->bound[i])
                g_hash_table_add(work->pending, (kd_store *)stage->element->bound[i]);
    }
    if (stage->output)
        g_hash_table_add(work->pending, (kd_store *)stage->output);
}

static void settle(backlog *work)
{
    g_hash_table_remove_all(work->pending);
    *work = (backlog){.pending = work->pending, .needs_source = work->needs_source};
}

/* A stage before which the ring must be cut, found in a second lap that knows what the turn
 * before left undone; or 0 with no reason. */
static kd_segment find_start(const kd_plan *plan, backlog *work)
{
    const int count = plan->model->stage_count;
    for (int index = 0; index < 2 * count; index++) {
        const kd_cut cut = cut_before(work, kd_plan_stage(plan, index));
        if (cut != KD_CUT_NONE && index >= count)
            return (kd_segment){.first = index - count, .cut = cut};
        if (cut != KD_CUT_NONE)
            settle(work);
        take_on(work, kd_plan_stage(plan, index));
    }
    return (kd_segment){0};
}

kd_plan *kd_plan_new(const kd_model *model, bool needs_source)
{
    const int count = model->stage_count;
    kd_plan *plan = g_new0(kd_plan, 1);
    plan->model = model;
    plan->segments = g_new0(kd_segment, count + 1);
    plan->segment_of = g_new0(int, count + 1);
    g_autoptr(GHashTable) pending = g_hash_table_new(NULL, NULL);
    backlog work = {.pending = pending, .needs_source = needs_source};

    kd_segment *segment = plan->segments;
    *segment = find_start(plan, &work);
    settle(&work);
    const int first = segment->first;
    for (int index = first; index < first + count; index++) {
        const kd_stage *stage = kd_plan_stage(plan, index);
        kd_cut cut = cut_before(&work, stage);
        if (!cut && stage->kind == KD_STAGE_DEPOSIT && work.deposits == KD_MAX_SEGMENT_DEPOSITS)
            cut = KD_CUT_DEPOSITS;
        if (cut != KD_CUT_NONE) {
            *++segment = (kd_segment){.first = index % count, .cut = cut};
            segment->end = segment->first;
            settle(&work);
        } else if (index == first) {
            segment->end = first;
        }
        if (segment->cut == KD_CUT_WAITS && !plan->first_waiter)
            plan->first_waiter = stage->element;
        take_on(&work, stage);
        segment->end++;
        plan->segment_of[index % count] = (int)(segment - plan->segments);
    }
    plan->segment_count = (int)(segment - plan->segments) + 1;
    plan->spans_turns = plan->segment_count == 1 && plan->segments[0].cut == KD_CUT_NONE;
    return plan;
}

void kd_plan_free(kd_plan *plan)
{
    if (!plan)
        return;
    g_free(plan->segments);
    g_free(plan->segment_of);
    g_free(plan);
}

const kd_element *kd_model_find_collective(const kd_model *model)
{
    g_autoptr(kd_plan) plan = kd_plan_new(model, false);
    const kd_element *collective = plan->first_waiter;
    for (int i = 0; !collective && i < model->stage_count; i++)
        if (kd_stage_takes_beam(model->stages[i]))
            collective = model->stages[i]->element;
    return collective;
}

bool kd_model_check_independent(const kd_model *model, GError **error)
{
    const kd_element *collective = kd_model_find_collective(model);
    return !collective ||
           kd_fail_at(error, collective->instance.place,
                      "\"%s\" is collective: what it does to a particle depends on all the others, "
                      "so the beam cannot be split into independent batches; keep the whole beam "
                      "on one device",
                      collective->name);
}

/* Whole turns from `turn` on, before `last`, in which only maps are due. */
static int64_t quiet_turns(const kd_model *model, int64_t turn, int64_t last)
{
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        if (stage->kind != KD_STAGE_MAP)
            last = MIN(last, kd_next_due(stage, turn) * stage->every);
    }
    return last - turn;
}

void kd_plan_next_pass(const kd_plan *plan, kd_cursor *at, kd_cursor end, kd_pass *pass)
{
    const int count = plan->model->stage_count;
    const kd_segment *segment = &plan->segments[plan->segment_of[at->stage]];
    const bool wrapped = at->stage < segment->first;
    pass->segment = segment;
    pass->first = at->stage + (wrapped ? count : 0);
    pass->lead = plan->spans_turns && at->stage == 0
                     ? quiet_turns(plan->model, at->turn, end.turn - (end.stage == 0))
                     : 0;
    pass->turn = at->turn - wrapped + pass->lead;
    pass->end = (int)MIN(segment->end, MIN(end.turn - pass->turn, 2) * count + end.stage);
    pass->step_count = 0;
    for (int index = pass->first; index < pass->end; index++) {
        const kd_step step = {kd_plan_stage(plan, index), pass->turn + (index >= count)};
        if (step.stage->every == 1 || step.turn % step.stage->every == 0)
            pass->steps[pass->step_count++] = step;
    }
    *at = (kd_cursor){pass->turn + pass->end / count, pass->end % count};
}
