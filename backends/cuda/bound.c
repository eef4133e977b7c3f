/* What limits a lattice on a card like an H100, from the kernels that it would get there. */
#include "cuda_kind.h"
#include "layout.h"

/* Particles below which maps take about the same time, and from which a pass takes longer to move
 * the beam than to be launched. */
enum { FEW_PARTICLES = 100000, MANY_PARTICLES = 4000000 };
/* Stages of a pass, from which it takes longer to compute than to move the beam. */
enum { LONG_PASS = 32 };

static kd_bound bound_of_maps(int64_t particles)
{
    if (particles < FEW_PARTICLES)
        return (kd_bound){g_strdup_printf("latency: %" G_GINT64_FORMAT
                                          " particles leave most of the card idle",
                                          particles),
                          "more particles, which cost little up to about 100,000; or fewer maps"};
    return (kd_bound){g_strdup("arithmetic: the particles stay in registers from map to map"),
                      "fewer particles or maps, or single precision where that is safe"};
}

static kd_bound bound_of_launches(const kd_stage *obstacle)
{
    const bool transforms = obstacle->kind == KD_STAGE_CONVOLUTION || kd_stage_has_grid(obstacle);
    return (kd_bound){
        g_strdup_printf("launches: \"%s\" %s, so each turn takes several kernels",
                        obstacle->element->name,
                        transforms ? "needs FFTs" : "takes the whole beam, or carries no source"),
        transforms ? "fewer bins or cells, or a shorter memory, if the beam allows; more particles "
                     "would cost little"
                   : "write it with maps and deposits, and build it with its source"};
}

/* The first stage of every turn whose work the blocks share, or NULL. */
static const kd_stage *find_far_work(const kd_model *model, const kd_lap_shape *laps)
{
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        if (stage->kind != KD_STAGE_MAP && stage->every == 1 && !kd_stage_is_near(laps, stage))
            return stage;
    }
    return NULL;
}

kd_bound kd_cuda_find_bound(const kd_plan *plan, int64_t particles)
{
    const kd_model *model = plan->model;
    const kd_shape shape =
        kd_choose_shape(plan, &kd_usual_card, (kd_load){particles, model->can_lose, 1});
    const kd_lap_shape *laps = &shape.laps;
    if ((plan->spans_turns && laps->threads == 0) ||
        model->stage_count > LONG_PASS * plan->segment_count)
        return bound_of_maps(particles);
    if (shape.obstacle && particles < MANY_PARTICLES)
        return bound_of_launches(shape.obstacle);
    if (laps->threads == 0 || laps->resident < laps->chunk)
        return (kd_bound){
            g_strdup("memory: the beam is too large for the chip, so each pass moves it"),
            "fewer particles, or single precision where that is safe"};
    const kd_stage *far = find_far_work(model, laps);
    if (far)
        return (kd_bound){g_strdup_printf("barriers: the buffers of \"%s\" are not on the chip, so "
                                          "the card waits after each step of the work on them",
                                          far->element->name),
                          "fewer bins, monitors or stations; more particles would cost little"};
    return (kd_bound){
        g_strdup("barriers: the beam stays on the chip, and waits for its sums in each turn"),
        "a larger \"every\" in its monitors; more particles would cost little"};
}
