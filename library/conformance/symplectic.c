/* Whether an element's Jacobian M keeps the symplectic form, M' J M = J, in the canonical pairs
 * (-c dt, dE), (x, px p) and (y, py p). Derivatives are central differences of fourth order. */
#include "trial.h"

#include <math.h>

enum { POINTS = 50, MOST_AXES = 6, STENCIL = 4 };
static const double offsets[STENCIL] = {-2, -1, 1, 2}, weights[STENCIL] = {1, -8, 8, -1};
/* Of the beam's size. Rounding shrinks with the longer step, and a true fault does not. */
static const double relative_steps[] = {1e-3, 1e-2};
static const double tolerance = 1e-9;

static const char *const axis_names[MOST_AXES] = {"dt", "dE", "x", "px", "y", "py"};

typedef struct {
    int axes;
    int column[MOST_AXES];
    double step[MOST_AXES];
    double before[MOST_AXES], after[MOST_AXES]; /* factors to the canonical variables */
} phase_space;

static double rms_of(const double *values, int64_t count)
{
    double mean = 0, squares = 0;
    for (int64_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    for (int64_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return sqrt(squares / (double)count);
}

/* A plane counts if the beam has both its columns. */
static phase_space find_axes(kd_tracker *tracker, int element, double relative_step)
{
    const kd_particles *beam = &tracker->backend->memory.beam;
    const double before =
        kd_tracker_get_reference_at(tracker, (kd_position){0, element}, NULL)->momentum;
    const double after =
        kd_tracker_get_reference_at(tracker, (kd_position){0, element + 1}, NULL)->momentum;
    phase_space space = {0};
    for (int axis = 0; axis < MOST_AXES; axis += 2) {
        guint found[2] = {0};
        if (!g_ptr_array_find_with_equal_func(tracker->model->columns, axis_names[axis],
                                              g_str_equal, &found[0]) ||
            !g_ptr_array_find_with_equal_func(tracker->model->columns, axis_names[axis + 1],
                                              g_str_equal, &found[1]))
            continue;
        for (int half = 0; half < 2; half++) {
            const int k = space.axes++;
            const double size = rms_of(beam->columns[found[half]], beam->count);
            space.column[k] = (int)found[half];
            space.step[k] = relative_step * (size > 0 ? size : 1e-4);
            space.before[k] = axis ? (half ? before : 1) : (half ? 1 : -KD_SPEED_OF_LIGHT);
            space.after[k] = axis && half ? after : space.before[k];
        }
    }
    return space;
}

/* The largest entry of M' J M - J, with each axis in units of its step. */
static double departure(const phase_space *space, double *const *columns, int64_t first)
{
    double m[MOST_AXES][MOST_AXES] = {{0}}, worst = 0;
    for (int out = 0; out < space->axes; out++)
        for (int in = 0; in < space->axes; in++) {
            const double *images = columns[space->column[out]] + first + (int64_t)in * STENCIL;
            for (int s = 0; s < STENCIL; s++)
                m[out][in] += weights[s] / 12 * (images[s] - images[0]) * space->after[out];
        }
    double area[MOST_AXES] = {0};
    for (int k = 0; k < space->axes; k++)
        area[k] = space->step[k] * space->before[k] * space->step[k ^ 1] * space->before[k ^ 1];
    for (int a = 0; a < space->axes; a++)
        for (int b = a + 1; b < space->axes; b++) {
            double form = b == (a ^ 1) ? -area[a] : 0;
            for (int k = 0; k < space->axes; k += 2)
                form += m[k][a] * m[k + 1][b] - m[k + 1][a] * m[k][b];
            const double entry = fabs(form) / sqrt(fabs(area[a] * area[b]));
            worst = entry <= worst ? worst : entry;
        }
    return worst;
}

/* Replaces the beam by displaced copies of some of its particles. Those of one particle share its
 * id, and so its random numbers, and all meet the same buffers. Returns the worst departure, or -1.
 */
static double measure(kd_tracker *tracker, int element, double relative_step, GError **error)
{
    const phase_space space = find_axes(tracker, element, relative_step);
    const kd_particles own = tracker->backend->memory.beam;
    const int64_t each = (int64_t)space.axes * STENCIL, count = POINTS * each;
    const guint column_count = tracker->model->columns->len;
    g_autofree double *values = g_new(double, count *column_count);
    g_autofree int64_t *state = g_new(int64_t, count), *ids = g_new(int64_t, count);
    double *columns[KD_MAX_BEAM_COLUMNS] = {0};
    for (guint c = 0; c < column_count; c++)
        columns[c] = values + c * count;
    for (int64_t i = 0; i < count; i++) {
        ids[i] = i / each * own.count / POINTS;
        state[i] = own.state ? own.state[ids[i]] : 1;
        for (guint c = 0; c < column_count; c++)
            columns[c][i] = ((double *)own.columns[c])[ids[i]];
        const int axis = (int)(i % each / STENCIL);
        columns[space.column[axis]][i] += offsets[i % STENCIL] * space.step[axis];
    }
    const kd_arrays arrays = {.size = sizeof arrays,
                              .count = count,
                              .columns = (void *const *)columns,
                              .column_count = (int)column_count,
                              .state = state,
                              .ids = ids};
    if (!kd_tracker_bind(tracker, &arrays, (kd_error **)error) ||
        !kd_tracker_track_range(tracker, (kd_position){0, element}, (kd_position){0, element + 1},
                                (kd_error **)error))
        return -1;
    double worst = 0;
    for (int64_t first = 0; first < count; first += each) {
        bool alive = true;
        for (int64_t i = first; i < first + each; i++)
            alive &= state[i] > 0;
        const double here = alive ? departure(&space, columns, first) : 0;
        worst = isnan(here) ? INFINITY : fmax(worst, here);
    }
    return worst;
}

static double try_step(kd_trial *trial, double relative_step, GError **error)
{
    g_autoptr(kd_tracker) tracker = kd_trial_start(trial, (kd_setting){0}, error);
    if (!tracker)
        return -1;
    const int element = (int)(kd_trial_subject(trial, tracker->model) - tracker->model->elements);
    return kd_tracker_track_range(tracker, (kd_position){0, 0}, (kd_position){0, element},
                                  (kd_error **)error)
               ? measure(tracker, element, relative_step, error)
               : -1;
}

bool kd_check_symplectic(kd_trial *trial, GError **error)
{
    if (!trial->plugin->symplectic)
        return kd_trial_skip(trial, "it does not claim to be");
    double worst = INFINITY;
    for (size_t i = 0; i < G_N_ELEMENTS(relative_steps) && worst > tolerance; i++)
        worst = fmin(worst, try_step(trial, relative_steps[i], error));
    if (worst > tolerance)
        return kd_fail(error, KD_ERROR_INPUT,
                       "it changes the symplectic form by %.2g of itself in one passage (the limit "
                       "is %g); mend the map, or drop .symplectic",
                       worst, tolerance);
    return worst >= 0 && kd_trial_pass(trial, "to %.1g", worst);
}
