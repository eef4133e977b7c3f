/* Looks through all turns in which the variables move: for a formula that fails in one, and for the
 * extremes of each. It pays no heed to the lattice's "turns", since a run may be made longer. */
#include "lookahead.h"
#include "physics.h"

/* Beside the points of the programs, since a formula may peak between them. */
enum { MOST_SAMPLES = 4096, FEWEST_BETWEEN_POINTS = 4 };
static const double most_evaluations = 2e6; /* so that thousands of formulas take fewer samples */

static bool sample(const kd_model *model, const GPtrArray *moving, const kd_reference *at,
                   GError **error)
{
    const kd_moment now = {at->turn, at->time};
    if (!kd_variables_visit(model->reader.variables, now, &model->reader.root, error))
        return false;
    for (guint i = 0; i < moving->len; i++) {
        kd_use *use = moving->pdata[i];
        double value = 0;
        if (!kd_use_evaluate(use, now, &value, error))
            return false;
        for (int side = 0; side < 2; side++)
            if (at->turn == 0 || (side ? value > use->extremes[1] : value < use->extremes[0])) {
                use->extremes[side] = value;
                use->reached[side] = now;
            }
    }
    return true;
}

bool kd_survey_formulas(kd_model *model, GError **error)
{
    const GPtrArray *programs = model->reader.variables->programs, *uses = model->reader.uses;
    g_autoptr(GPtrArray) moving = g_ptr_array_new();
    double points = 0;
    for (guint i = 0; i < uses->len; i++)
        if (((const kd_use *)uses->pdata[i])->moves)
            g_ptr_array_add(moving, uses->pdata[i]);
    for (guint i = 0; i < programs->len; i++)
        points += (double)((const kd_program *)programs->pdata[i])->count;
    const double samples = fmin(
        MOST_SAMPLES, most_evaluations / (1 + moving->len + model->reader.variables->moving->len));
    const double parts = fmax(FEWEST_BETWEEN_POINTS, samples / fmax(points - programs->len, 1));
    kd_clock clock = model->start;
    for (double last_point = 0, jitter = 0; sample(model, moving, &clock.start, error);) {
        const double turn = (double)clock.start.turn;
        double point = INFINITY;
        for (guint i = 0; i < programs->len; i++)
            point = fmin(point, kd_next_point(programs->pdata[i], &clock.start));
        if (isinf(point) || turn >= KD_MAX_TURNS)
            return true;
        /* Uneven steps, so that they do not all meet a wave in one phase. */
        jitter = fmod(jitter + 0.6180339887498949, 1);
        point = fmin(point, KD_MAX_TURNS);
        const double step = fmax(1, floor((point - last_point) / parts * (0.5 + jitter)));
        /* The turn before a point counts too, for the sake of steps. */
        const double next = turn + 1 == point ? point : fmin(turn + step, point - 1);
        last_point = next == point ? point : last_point;
        kd_clock_leap(&clock, &model->ring, (int64_t)next);
    }
    return false;
}
