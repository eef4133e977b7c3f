#include "kernel.h"

#include <kickdrift/plugin.h>

static bool create(void *self, kd_setup *setup)
{
    (void)self;
    return setup->add_map(setup, "evaluate");
}

const kd_plugin KD_PLUGIN = {KD_PLUGIN_HEADER,
                             .kind = KD_ELEMENT,
                             .type = "dialect",
                             .version = "0.1",
                             .help = "The dialect's functions",
                             .create = create};
