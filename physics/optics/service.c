/* Gives an element's `create` the optics of its ring. */
#include "sampling.h"

#include "core/model/creation.h"
#include "physics/lookahead.h"

static GArray *sample_turn(kd_setup *setup, int64_t turn, kd_ring_optics *found,
                           int64_t *last_change)
{
    creation *current = of(setup);
    kd_modes modes;
    g_autoptr(GError) cause = NULL;
    g_autoptr(kd_probe) probe = kd_probe_new_transverse(
        current->model->lattice, current->model->reader.registry, turn, &current->error);
    if (!probe)
        return NULL;
    const kd_model *model = kd_probe_get_model(probe);
    for (int i = 0; last_change && i < model->stage_count; i++)
        if (model->stages[i]->element->has_programs && kd_stage_deflects(model->stages[i]))
            *last_change = kd_last_turn(model, &model->start.start);
    GArray *samples =
        kd_hold_momentum(probe, 0, &modes, &cause)
            ? kd_sample_optics(probe, &modes, (int)current->element->binding.element, found, &cause)
            : NULL;
    if (!samples)
        setup->fail(setup, NULL,
                    "it needs the optics of magnets or of a transverse_map, and in turn "
                    "%" G_GINT64_FORMAT " there are none (%s)",
                    turn, cause->message);
    return samples;
}

/* Sums over both planes: beta of each mode, and the square of the dispersion. */
static void add_sizes(const kd_local_optics *optics, double share, double sizes[3])
{
    for (int axis = 0; axis < KD_TIME_AXIS; axis += 2) {
        for (int k = 0; k < 4; k++)
            sizes[k / 2] += share * optics->modes[axis][k] * optics->modes[axis][k];
        sizes[2] += share * optics->dispersion[axis] * optics->dispersion[axis];
    }
}

/* Of the beta functions and the dispersion, at the element or on average. */
static double relative_change(const kd_ring_optics *from, const kd_ring_optics *to)
{
    const double small_dispersion = 0.01; /* m */
    const kd_ring_optics *both[] = {from, to};
    double sizes[2][2][3] = {0}, most = 0; /* here and on average, of both */
    for (int side = 0; side < 2; side++) {
        add_sizes(&both[side]->here, 1, sizes[0][side]);
        for (int64_t i = 0; i < both[side]->count; i++)
            add_sizes(&both[side]->samples[i].optics, both[side]->samples[i].share, sizes[1][side]);
    }
    const double dispersion = sqrt(fmax(sizes[0][0][2], sizes[1][0][2])) + small_dispersion;
    for (int kind = 0; kind < 2; kind++) {
        const double *old = sizes[kind][0], *new = sizes[kind][1];
        most = fmax(most, fmax(fabs(new[0] / old[0] - 1), fabs(new[1] / old[1] - 1)));
        most = fmax(most, fabs(sqrt(new[2]) - sqrt(old[2])) / dispersion);
    }
    return most;
}

static bool check_later_turns(kd_setup *setup, const kd_ring_optics *first, int64_t last)
{
    const int64_t looks = MIN(last, 8);
    for (int64_t look = 1; look <= looks; look++) {
        const int64_t turn = last * look / looks;
        kd_ring_optics later = {0};
        g_autoptr(GArray) samples = sample_turn(setup, turn, &later, NULL);
        if (!samples)
            return false;
        const double change = relative_change(first, &later);
        if (change > 0.05)
            return setup->fail(setup, NULL,
                               "it takes the optics of turn 0, and by turn %" G_GINT64_FORMAT
                               " programs change them by %.0f%%; hold the magnets, and set them "
                               "in steps between calls that track",
                               turn, 100 * change);
    }
    return true;
}

const kd_ring_optics *kd_find_ring_optics(kd_setup *setup)
{
    const creation *current = of(setup);
    kd_model *model = current->model;
    if (!require(setup,
                 current->element && current->element != model->distribution && !setup->companion,
                 "only elements have the service ", KD_EXT_OPTICS) ||
        model->for_probes)
        return NULL;
    if (current->element->wrapper) {
        setup->fail(setup, NULL, "it acts in the ring's own axes; leave out the misalignment");
        return NULL;
    }
    int64_t last_change = 0;
    kd_ring_optics *found = setup->allocate(setup, 1, sizeof *found);
    GArray *samples = found ? sample_turn(setup, 0, found, &last_change) : NULL;
    if (!samples)
        return NULL;
    kd_own(model->owned, samples, (GDestroyNotify)g_array_unref);
    model->lends_optics = true;
    for (const kd_element *other = model->elements; other < model->elements + model->element_count;
         other++)
        found->namesakes +=
            other != current->element && other->instance.plugin == current->instance->plugin;
    return check_later_turns(setup, found, last_change) ? found : NULL;
}
