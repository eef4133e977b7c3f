/* Finds the counts x for which the beam G(x), filled in the voltage V(x), is x again.
 *
 * A narrow cavity multiplies an error of x by as much as -100, and may pass it round the ring with
 * a gain above 1, so repeating G does not converge. This is Anderson's method (J. ACM 12, 547,
 * 1965) within a trust region. It minimises V(s G(x)) - V(x), which unlike the counts stays nearly
 * linear when a bunch moves by more than its length. Where that fails, the share s of the
 * intensity is raised in steps. */
#include "matching.h"

#include "core/support/host.h"

#include <math.h>
#include <string.h>

enum { DEPTH = 12, PATIENCE = 16, MOST_TRIALS = 600 };

/* Of sum |G(x) - x| over sum x. The sharp edge of a bunch may keep it from the goal. */
static const double goal = 2e-6, good_enough = 5e-4, on_the_way = 5e-3;
static const double smallest_rise = 1.0 / 64;
/* The share of a trial's square that newer ones must leave unexplained; less is mostly curvature.
 */
static const double least_news = 1e-4;

typedef struct {
    kd_beam_map map;
    int64_t size;
    double share;
    kd_trial trials[DEPTH + 2]; /* the best; the others, newest first; and a spare one */
    int others, made;
    double *basis[DEPTH], *rest; /* of the least squares */
    double *solved;              /* x for the highest share that has a solution */
} search;

/* In four sums, which a compiler may not make of one. */
static double dot(const double *a, const double *b, int64_t size)
{
    double sums[4] = {0};
    int64_t k = 0;
    for (; k + 4 <= size; k += 4)
        for (int lane = 0; lane < 4; lane++)
            sums[lane] += a[k + lane] * b[k + lane];
    for (; k < size; k++)
        sums[0] += a[k] * b[k];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void add_multiple(double *restrict sums, double factor, const double *restrict terms,
                         int64_t size)
{
    for (int64_t k = 0; k < size; k++)
        sums[k] += factor * terms[k];
}

static double residual(const search *s, const kd_trial *one, int64_t k)
{
    return s->share * one->beam_voltage[k] - one->voltage[k];
}

static double error_of(const search *s, const kd_trial *one)
{
    double squares = 0;
    for (int64_t k = 0; k < s->size; k++)
        squares += residual(s, one, k) * residual(s, one, k);
    return sqrt(squares);
}

static double distance_of(const search *s, const kd_trial *one)
{
    double apart = 0, total = 0;
    for (int64_t k = 0; k < s->size; k++) {
        apart += fabs(s->share * one->beam[k] - one->counts[k]);
        total += s->share * one->beam[k];
    }
    return apart / fmax(total, 1e-3);
}

bool kd_fill_beam(kd_beam_map *map, double *counts)
{
    of(map->setup)->matching->induced_peak = 0;
    map->line_count = map->refill(map->context, map->setup, &map->lines);
    if (map->line_count >= 0)
        kd_induction_count(map->induction, map->lines, map->line_count, counts);
    return map->line_count >= 0;
}

/* Completes a trial whose counts are set. */
static bool evaluate(search *s, const kd_trial *one)
{
    kd_induction *induction = s->map.induction;
    s->made++;
    kd_induction_set(induction, one->counts);
    kd_induction_sample(induction, one->voltage);
    if (!kd_fill_beam(&s->map, one->beam))
        return false;
    kd_induction_set(induction, one->beam);
    kd_induction_sample(induction, one->beam_voltage);
    return true;
}

/* The weights of the other trials' differences from the best that leave the least residual, and
 * that in `rest`. By Gram and Schmidt; a trial that adds little to newer ones gets none. */
static void weigh_trials(const search *s, double *weights)
{
    double upper[DEPTH][DEPTH] = {{0}}, squares[DEPTH] = {0};
    for (int64_t k = 0; k < s->size; k++)
        s->rest[k] = residual(s, &s->trials[0], k);
    for (int i = 0; i < s->others; i++) {
        double *own = s->basis[i];
        for (int64_t k = 0; k < s->size; k++)
            own[k] = residual(s, &s->trials[i + 1], k) - residual(s, &s->trials[0], k);
        const double whole = dot(own, own, s->size);
        for (int j = 0; j < i; j++)
            if (squares[j] > 0) {
                upper[j][i] = dot(s->basis[j], own, s->size) / squares[j];
                add_multiple(own, -upper[j][i], s->basis[j], s->size);
            }
        const double left = dot(own, own, s->size);
        weights[i] = 0;
        if (!(left > least_news * whole))
            continue;
        squares[i] = left;
        weights[i] = -dot(own, s->rest, s->size) / left;
        add_multiple(s->rest, weights[i], own, s->size);
    }
    for (int i = s->others - 1; i >= 0; i--)
        for (int j = i + 1; j < s->others; j++)
            weights[i] -= upper[i][j] * weights[j];
}

/* Sets the counts of `next`, whose voltage is within `reach` of the best one's. Returns how far. */
static double propose(const search *s, double reach, const kd_trial *next)
{
    const kd_trial *best = &s->trials[0];
    double weights[DEPTH];
    weigh_trials(s, weights);
    for (int64_t k = 0; k < s->size; k++)
        next->counts[k] = s->share * best->beam[k] - best->counts[k];
    for (int i = 0; i < s->others; i++)
        for (int64_t k = 0; weights[i] != 0 && k < s->size; k++) {
            next->counts[k] += weights[i] * s->share * (s->trials[i + 1].beam[k] - best->beam[k]);
            s->rest[k] += weights[i] * (s->trials[i + 1].voltage[k] - best->voltage[k]);
        }
    const double length = sqrt(dot(s->rest, s->rest, s->size));
    const double part = length > reach ? reach / length : 1;
    for (int64_t k = 0; k < s->size; k++)
        next->counts[k] = best->counts[k] + part * next->counts[k];
    return part * length;
}

/* Puts the spare trial at that place. The oldest becomes the spare one. */
static void admit(search *s, int place)
{
    const kd_trial spare = s->trials[DEPTH + 1];
    memmove(s->trials + place + 1, s->trials + place,
            (size_t)(DEPTH + 1 - place) * sizeof(kd_trial));
    s->trials[place] = spare;
    s->others = MIN(s->others + 1, DEPTH);
}

/* Returns the distance of the best trial, or NaN after an error. */
static double descend(search *s, double wanted)
{
    double error = error_of(s, &s->trials[0]), distance = distance_of(s, &s->trials[0]);
    double reach = error / 8, mark = error;
    for (int idle = 0; distance > wanted && idle < PATIENCE && s->made < MOST_TRIALS; idle++) {
        const kd_trial *next = &s->trials[DEPTH + 1];
        const double length = propose(s, reach, next);
        if (!evaluate(s, next))
            return NAN;
        const double found = error_of(s, next);
        const bool better = found <= error;
        reach = better ? fmax(reach, 3 * length) : length / 2;
        if (isfinite(found))
            admit(s, !better);
        if (!better)
            continue;
        error = found;
        distance = distance_of(s, &s->trials[0]);
        if (error < 0.7 * mark) {
            mark = error;
            idle = -1;
        }
    }
    return distance;
}

static bool start_from(search *s, const double *counts)
{
    memmove(s->trials[0].counts, counts, (size_t)s->size * sizeof(double));
    s->others = 0;
    return evaluate(s, &s->trials[0]);
}

static double raise_intensity(search *s)
{
    double reached = 0, rise = 1;
    while (reached < 1 && rise >= smallest_rise && s->made < MOST_TRIALS) {
        s->share = fmin(1, reached + rise);
        if (!start_from(s, s->solved))
            return 0;
        double distance = descend(s, s->share < 1 ? on_the_way : goal);
        /* The bunches are those of the last trial, which after a stall is not the best. */
        if (s->share == 1 && distance > goal && distance <= good_enough &&
            start_from(s, s->trials[0].counts))
            distance = distance_of(s, &s->trials[0]);
        if (of(s->map.setup)->error)
            return 0;
        if (distance <= (s->share < 1 ? on_the_way : good_enough)) {
            memcpy(s->solved, s->trials[0].counts, (size_t)s->size * sizeof(double));
            reached = s->share;
            rise *= 1.5;
        } else {
            rise = (s->share - reached) / 2;
        }
    }
    return reached;
}

double kd_find_steady_state(kd_setup *setup, kd_induction *induction, kd_refill_function refill,
                            void *context)
{
    enum { VECTORS = 4 * (DEPTH + 2) + DEPTH + 2 };
    const int64_t size = kd_induction_size(induction);
    search s = {.map = {setup, induction, refill, context}, .size = size};
    double *memory = kd_host_allocate_lazily((double)size * VECTORS * sizeof(double)), *at = memory;
    if (!memory)
        return setup->fail(setup, NULL, "no memory to find its steady state; use fewer bins");
    for (int i = 0; i < DEPTH + 2; i++, at += 4 * size)
        s.trials[i] = (kd_trial){at, at + size, at + 2 * size, at + 3 * size};
    for (int i = 0; i < DEPTH; i++, at += size)
        s.basis[i] = at;
    s.rest = at;
    s.solved = at + size;
    double reached = raise_intensity(&s);
    if (reached == 1 && !kd_warn_if_unstable(&s.map, &s.trials[0]))
        reached = 0;
    kd_host_free(memory);
    return reached;
}
