#include "../../common/subjects.h"

#include <kickdrift/plugin.h>

static bool create(void *self, kd_setup *setup)
{
    (void)self, (void)setup;
    return true;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "marker",
    .version = "1.0",
    .help = "Does nothing, at no cost; it gives a name to a place where a range starts or stops",
    .create = create,
    .extension = about_magnets,
};
