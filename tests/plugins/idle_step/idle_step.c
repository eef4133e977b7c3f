/* It claims to step the reference, and does nothing. If the core ever took it for the bundled
 * stepper, the tests of ramps in rings of magnets would fail. */
#include <kickdrift/plugin.h>

static bool create(void *self, kd_setup *setup)
{
    (void)self, (void)setup;
    return true;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "idle_step",
    .version = "0.1",
    .help = "A third party's stepper",
    .create = create,
    .steps_reference = true,
};
