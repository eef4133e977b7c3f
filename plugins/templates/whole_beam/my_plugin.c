#include "kernel.h"

#include <kickdrift/plugin.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    double capacitance;
} settings;

static const kd_parameter parameters[] = {{KD_PARAMETER(settings, capacitance, KD_PROGRAM),
                                           .unit = "F", .range = KD_ABOVE(0), .help = "of the gap"},
                                          {0}};

typedef struct {
    kd_real dt;
    int64_t index;
} arrival;

static int by_time(const void *one, const void *other)
{
    const arrival *a = one, *b = other;
    return (a->dt > b->dt) - (a->dt < b->dt);
}

/* A particle feels all the charge that has passed, and half of what arrives with it. */
static bool charge_up(const void *self, const kd_beam_view *view)
{
    const kd_constants *c = view->constants;
    const kd_real *dt = view->columns[0]; /* in the order of KD_COLUMNS */
    kd_real *dE = view->columns[1];
    arrival *queue = malloc((size_t)(view->count + 1) * sizeof *queue);
    int64_t count = 0;
    (void)self;
    if (!queue)
        return false;
    for (int64_t i = 0; i < view->count; i++)
        if ((!view->state || view->state[i] > 0) && isfinite(dt[i]))
            queue[count++] = (arrival){dt[i], i};
    qsort(queue, (size_t)count, sizeof *queue, by_time);
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && queue[end].dt == queue[first].dt)
            end++;
        for (int64_t k = first; k < end; k++)
            dE[queue[k].index] -= (kd_real)(c->loss * (double)(first + end) / 2);
    }
    free(queue);
    return true;
}

static bool create(void *self, kd_setup *setup)
{
    const int64_t every = 1;
    (void)self;
    return setup->add_whole_beam(setup, charge_up, NULL, every);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const double charge = reference->charge * KD_ELEMENTARY_CHARGE * reference->weight; /* C */
    (void)state;
    ((kd_constants *)constants)->loss =
        reference->charge * charge / ((const settings *)self)->capacitance;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "my_plugin",
    .version = "0.1",
    .help = "The wake of a capacitor that is emptied in each turn, without bins",
    .parameters = parameters,
    .example = "{\"capacitance\": 1e-12}",
    .self_size = sizeof(settings),
    .create = create,
    .turn = turn,
};
