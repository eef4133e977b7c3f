/* Tracking backwards: the inverses of the maps, in reverse order, with the constants of the way
 * forwards. To a back end that is a list of steps like any other. */
#include "tracker.h"

enum { MOST_STEPS = 4096 }; /* in a pass */

static kd_cursor step_back(const kd_model *model, kd_cursor at)
{
    return at.stage > 0 ? (kd_cursor){at.turn, at.stage - 1}
                        : (kd_cursor){at.turn - 1, model->stage_count - 1};
}

/* NULL if the stage can be undone, or leaves the particles alone. */
static const char *find_obstacle(const kd_plan *plan, const kd_stage *stage)
{
    if (stage->kind == KD_STAGE_WHOLE_BEAM)
        return "it works on the whole beam";
    if (stage->kind != KD_STAGE_MAP)
        return NULL;
    if (plan->model->ring.periodic)
        return "the ring is periodic";
    if (!stage->inverse)
        return "its plugin declares no inverse for it";
    /* What the buffers held in earlier turns is gone. */
    return plan->first_waiter && stage->binding.has_buffers
               ? "it reads buffers in a collective lattice"
               : NULL;
}

bool kd_tracker_check_undoing(const kd_tracker *tracker, kd_cursor from, kd_cursor to,
                              GError **error)
{
    const kd_model *model = tracker->model;
    if (tracker->arrays.coordinates != KD_DT_DE)
        return kd_fail(error, KD_ERROR_INPUT, "cannot track zeta and delta back; give dt and dE");
    /* The caller's particles may be others than the lattice's, as tomography's are. */
    if ((!tracker->bound || tracker->woken > to.turn) &&
        kd_next_injection(&model->beam, to.turn) <= from.turn)
        return kd_fail_at(error, &model->reader.root,
                          "cannot track back past the injection in turn %" G_GINT64_FORMAT
                          "; stop there",
                          kd_next_injection(&model->beam, to.turn));
    for (int seen = 0; seen < model->stage_count && kd_cursor_before(to, from); seen++) {
        from = step_back(model, from);
        const kd_stage *stage = model->stages[from.stage];
        const char *obstacle = find_obstacle(tracker->backend->plan, stage);
        if (obstacle)
            return kd_fail_at(error, stage->element->instance.place,
                              "cannot track back through \"%s\" (%s), since %s; leave it out, or "
                              "only go forwards",
                              stage->element->name, stage->element->instance.plugin->type,
                              obstacle);
    }
    return true;
}

bool kd_undo_stretch(kd_backend *backend, kd_cursor from, kd_cursor to, GError **error)
{
    const kd_model *model = backend->model;
    const int kinds = MIN(model->stage_count, MOST_STEPS);
    g_autofree kd_step *steps = g_new(kd_step, MOST_STEPS);
    /* Within a pass, steps that share a slot are of the same stage. */
    g_autofree kd_stage *inverses = g_new(kd_stage, kinds);
    while (kd_cursor_before(to, from)) {
        kd_pass pass = {.steps = steps};
        for (int seen = 0; seen < MOST_STEPS && kd_cursor_before(to, from); seen++) {
            from = step_back(model, from);
            const kd_stage *stage = model->stages[from.stage];
            kd_stage *inverse = &inverses[seen % kinds];
            if (stage->kind != KD_STAGE_MAP)
                continue;
            *inverse = *stage;
            inverse->code = stage->inverse;
            steps[pass.step_count++] = (kd_step){inverse, from.turn};
        }
        pass.turn = from.turn;
        if (!backend->class->run(backend, &pass, error))
            return false;
    }
    return true;
}
