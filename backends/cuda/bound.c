/* What limits a lattice on a card like an H100, from the kernels that it would get there. */
#include "cuda_kind.h"
#include "generate.h"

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

static kd_bound bound_of_launches(kd_obstacle obstacle)
{
    static const char *const words[][2] = {
        [KD_OBSTACLE_OPAQUE] = {"takes the whole beam, or carries no source",
                                "write it with maps and deposits, and build it with its source"},
        [KD_OBSTACLE_CONVOLUTION] = {"needs FFTs", "fewer bins or a shorter memory, if the beam "
                                                   "allows; more particles would cost little"},
        [KD_OBSTACLE_CELLS] = {"has too many bins or samples for the chip",
                               "fewer of those, if you can; more particles would cost little"},
        [KD_OBSTACLE_CELL_SUMS] = {"sums too many particles into each of its cells",
                                   "up to a million particles"}};
    if (!obstacle.stage)
        return (kd_bound){g_strdup("launches: its stages and buffers are too many for the chip"),
                          "fewer bins, monitors or stations; more particles would cost little"};
    return (kd_bound){g_strdup_printf("launches: \"%s\" %s, so each turn takes several kernels",
                                      obstacle.stage->element->name, words[obstacle.kind][0]),
                      words[obstacle.kind][1]};
}

kd_bound kd_cuda_find_bound(const kd_plan *plan, int64_t particles)
{
    const kd_model *model = plan->model;
    const kd_shape shape = kd_choose_shape(plan, &kd_usual_card, particles, model->can_lose);
    if ((plan->spans_turns && shape.lap_blocks == 0) ||
        model->stage_count > LONG_PASS * plan->segment_count)
        return bound_of_maps(particles);
    if (shape.resident_bytes > 0)
        return (kd_bound){
            g_strdup("barriers: the beam stays on the chip, and waits for its sums in each turn"),
            "a larger \"every\" in its monitors; more particles would cost little"};
    if (shape.obstacle.kind == KD_NO_OBSTACLE || particles >= MANY_PARTICLES)
        return (kd_bound){
            g_strdup("memory: the beam is too large for the chip, so each pass moves it"),
            "fewer particles, or single precision where that is safe"};
    return bound_of_launches(shape.obstacle);
}
