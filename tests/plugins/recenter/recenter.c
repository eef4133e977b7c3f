#include "kernel.h"

#include <kickdrift/plugin.h>

typedef struct {
    double share;
    bool own_kernel;
} recenter;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(recenter, share, KD_PROGRAM), .help = "of the first particle's dE"},
    {KD_PARAMETER(recenter, own_kernel, KD_BOOLEAN), .fallback = "false", .help = "on a GPU"},
    {0}};

static bool on_host(const void *self, const kd_beam_view *view)
{
    const kd_constants *c = view->constants;
    kd_real *dE = view->columns[0];
    (void)self;
    for (int64_t i = 1; i < view->count; i++)
        if (!view->state || view->state[i] > 0)
            dE[i] -= c->share * dE[0];
    return c->share >= 0;
}

static bool on_device(const void *self, const kd_beam_view *view)
{
    const kd_constants *c = view->constants;
    void *arguments[] = {(void *)&view->columns[0], (void *)&view->state, (void *)&view->count,
                         (void *)&c->share};
    (void)self;
    return view->launch(view, "subtract", (unsigned)(view->count / 128 + 1), 128, arguments);
}

static bool create(void *self, kd_setup *setup)
{
    return setup->add_whole_beam(setup, on_host, ((recenter *)self)->own_kernel ? on_device : NULL,
                                 1);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    (void)reference, (void)state;
    ((kd_constants *)constants)->share = (kd_real)((const recenter *)self)->share;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "recenter",
    .version = "0.1",
    .help = "Takes a share of the first particle's dE off the others; fails if it is negative",
    .parameters = parameters,
    .self_size = sizeof(recenter),
    .create = create,
    .turn = turn,
};
