#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/plugin.h>

static bool create(void *self, kd_setup *setup)
{
    (void)self;
    return setup->add_map(setup, "step");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    (void)self, (void)state;
    *(kd_constants *)constants =
        (kd_constants){(kd_real)reference->energy_step, (kd_real)reference->momentum_ratio};
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "reference_step",
    .version = "1.0",
    .help = "Where the reference follows the ramp: takes the step off dE, and rescales px and py",
    .create = create,
    .turn = turn,
    .symplectic = true,
    .steps_reference = true,
    .extension = steady_about_rf,
};
