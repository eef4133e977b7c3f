#include "sampling.h"

#include <math.h>

typedef struct {
    kd_local_optics optics;
    double path; /* m, roughly, that the element's maps have gone by here */
} snapshot;

typedef struct {
    const kd_model *model;
    const kd_modes *modes;
    kd_point dispersion;
    kd_local_optics now;
    GArray *snapshots; /* before the present element's own maps, and after each */
    GArray *samples;
    int wanted;
    kd_ring_optics *found;
} sampler;

static kd_local_optics optics_of(const sampler *s, const kd_jet *jet)
{
    kd_local_optics optics;
    for (int axis = 0; axis < KD_TIME_AXIS; axis++) {
        for (size_t k = 0; k < 2; k++) {
            const double complex value = kd_jet_carry(jet, axis, &s->modes->modes[k]);
            optics.modes[axis][2 * k] = creal(value);
            optics.modes[axis][2 * k + 1] = cimag(value);
        }
        optics.dispersion[axis] = kd_jet_change(jet, axis, &s->dispersion);
    }
    return optics;
}

/* The four columns of the modes and the dispersion are five trajectories. */
enum { TRAJECTORIES = 5 };

static double *item_of(kd_local_optics *optics, int axis, int trajectory)
{
    return trajectory < 4 ? &optics->modes[axis][trajectory] : &optics->dispersion[axis];
}

/* m by which a position at the end follows a momentum at the start, of the planes with these axes.
 */
static double lever(const kd_local_optics *start, int from, const kd_local_optics *end, int to)
{
    double sum = 0;
    for (int k = 0; k < 4; k += 2)
        sum += start->modes[from][k] * end->modes[to][k + 1] -
               start->modes[from][k + 1] * end->modes[to][k];
    return sum;
}

/* About the length between two places, and its phase is the angle by which a solenoid turns. */
static double complex mean_lever(const kd_local_optics *start, const kd_local_optics *end)
{
    return CMPLX((lever(start, 0, end, 0) + lever(start, 2, end, 2)) / 2,
                 (lever(start, 0, end, 2) - lever(start, 2, end, 0)) / 2);
}

/* In axes that turn with a solenoid it is a lens, and the momenta are the slopes. */
static void turn_back(const kd_local_optics *start, kd_local_optics *end, double length)
{
    const double complex turned = mean_lever(start, end);
    const double size = copysign(sqrt(kd_norm(turned)), length);
    const double cosine = creal(turned) / size, sine = cimag(turned) / size;
    for (int k = 0; size != 0 && k < TRAJECTORIES; k++)
        for (int axis = 0; axis < 2; axis++) {
            double *x = item_of(end, axis, k), *y = item_of(end, axis + 2, k);
            const double old = *x;
            *x = cosine * old + sine * *y;
            *y = cosine * *y - sine * old;
        }
}

/* Hermite's cubic for each trajectory, at the share t of the length. */
static kd_local_optics between(kd_local_optics start, kd_local_optics end, double length, double t)
{
    kd_local_optics inside;
    for (int k = 0; k < TRAJECTORIES; k++)
        for (int axis = 0; axis < KD_TIME_AXIS; axis += 2) {
            const double from = *item_of(&start, axis, k), slope = *item_of(&start, axis + 1, k),
                         last = *item_of(&end, axis + 1, k),
                         chord = (*item_of(&end, axis, k) - from) / length;
            const double second = 3 * chord - 2 * slope - last, third = slope + last - 2 * chord;
            *item_of(&inside, axis, k) = from + length * t * (slope + t * (second + t * third));
            *item_of(&inside, axis + 1, k) = slope + t * (2 * second + 3 * t * third);
        }
    return inside;
}

/* 1/m: Twiss's gamma of the mode that has more, which is 1/beta at its waist. */
static double divergence_of(const kd_local_optics *optics)
{
    double sums[2] = {0};
    for (int axis = 1; axis < KD_TIME_AXIS; axis += 2)
        for (int k = 0; k < 4; k++)
            sums[k / 2] += optics->modes[axis][k] * optics->modes[axis][k];
    return fmax(sums[0], sums[1]);
}

static void add_sample(sampler *s, double length, kd_local_optics optics)
{
    const kd_optics_sample sample = {length / s->model->ring.circumference, optics};
    g_array_append_val(s->samples, sample);
}

/* Gauss's rule of two points, on panels no longer than beta at the waist. The kicks of the edges
 * are left out of the slopes. */
static void sample_body(sampler *s, double length)
{
    const double most_panels = 256, edge = 2e-3 * fabs(length);
    const snapshot *first = (snapshot *)(void *)s->snapshots->data,
                   *last = first + s->snapshots->len - 1;
    const double path = last->path;
    while (first + 1 < last && first[1].path < edge)
        first++;
    while (last - 1 > first && last[-1].path > path - edge)
        last--;
    kd_local_optics end = last->optics;
    turn_back(&first->optics, &end, length);
    const double waists = fabs(length) * fmax(divergence_of(&first->optics), divergence_of(&end));
    const int panels = (int)fmin(most_panels, 1 + waists);
    for (int i = 0; i < panels; i++)
        for (int side = -1; side <= 1; side += 2)
            add_sample(s, length / (2 * panels),
                       between(first->optics, end, length, (i + 0.5 + side / sqrt(12)) / panels));
}

static void watch_map(void *user, const kd_stage *stage, const kd_jet *jet)
{
    sampler *s = user;
    const kd_local_optics before = s->now;
    s->now = optics_of(s, jet);
    if (stage->element != &s->model->elements[stage->binding.element])
        return;
    if (s->snapshots->len == 0)
        g_array_append_vals(s->snapshots, &(snapshot){before, 0}, 1);
    const double path = g_array_index(s->snapshots, snapshot, s->snapshots->len - 1).path +
                        sqrt(kd_norm(mean_lever(&before, &s->now)));
    g_array_append_vals(s->snapshots, &(snapshot){s->now, path}, 1);
}

static void pin_phases(kd_local_optics *optics)
{
    for (int u = 0; u < KD_TIME_AXIS; u += 2) {
        const double complex own = CMPLX(optics->modes[u][u], optics->modes[u][u + 1]);
        const double size = sqrt(kd_norm(own));
        for (int axis = 0; size > 0 && axis < KD_TIME_AXIS; axis++) {
            double *pair = optics->modes[axis] + u;
            const double first = pair[0];
            pair[0] = (creal(own) * first + cimag(own) * pair[1]) / size;
            pair[1] = (creal(own) * pair[1] - cimag(own) * first) / size;
        }
    }
}

static void note_entry(sampler *s, int element, const kd_point *orbit)
{
    if (element != s->wanted)
        return;
    s->found->here = s->now;
    pin_phases(&s->found->here);
    for (int axis = 0; axis < KD_TIME_AXIS; axis++)
        s->found->orbit[axis] = orbit->item[axis];
}

/* An arc moves no particle across, so the optics at its place stand for all its length. */
static void watch_element(void *user, int done, const kd_jet *jet)
{
    sampler *s = user;
    if (done < 0)
        return;
    const kd_element *element = &s->model->elements[done];
    if (element->length != 0 && (element->arc_length != 0 || s->snapshots->len == 0))
        add_sample(s, element->length, s->now);
    else if (element->length != 0)
        sample_body(s, element->length);
    g_array_set_size(s->snapshots, 0);
    note_entry(s, done + 1, &jet->image);
}

GArray *kd_sample_optics(kd_probe *probe, const kd_modes *transverse, int element,
                         kd_ring_optics *found, GError **error)
{
    g_autoptr(GArray) snapshots = g_array_new(FALSE, FALSE, sizeof(snapshot)),
                      samples = g_array_new(FALSE, FALSE, sizeof(kd_optics_sample));
    sampler s = {.model = kd_probe_get_model(probe),
                 .modes = transverse,
                 .dispersion = kd_find_dispersion(transverse),
                 .snapshots = snapshots,
                 .samples = samples,
                 .wanted = element,
                 .found = found};
    kd_jet jet = {0};
    for (int axis = 0; axis < KD_AXES; axis++)
        jet.slope[axis][axis] = 1;
    s.now = optics_of(&s, &jet);
    note_entry(&s, 0, &transverse->orbit);
    kd_lap lap = transverse->lap;
    lap.watch = watch_element;
    lap.watch_map = watch_map;
    lap.user = &s;
    if (!kd_probe_run(probe, &lap, transverse->orbit, &jet, error))
        return NULL;
    found->count = samples->len;
    found->samples = (kd_optics_sample *)(void *)samples->data;
    found->rf_period = kd_probe_get_rf_period(probe);
    return g_steal_pointer(&samples);
}
