#include "../../common/subjects.h"

#include <kickdrift/plugin.h>

typedef struct {
    double z_over_n;
} inductive;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(inductive, z_over_n, KD_PROGRAM), .unit = "ohm",
     .help = "Im Z over the revolution harmonic; negative for space charge"},
    {0}};

static double z_over_n(const void *self)
{
    return ((const inductive *)self)->z_over_n;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "inductive",
    .version = "1.0",
    .help = "Z = i z_over_n f T, from the slope of the profile",
    .parameters = parameters,
    .example = "{\"z_over_n\": 2}",
    .self_size = sizeof(inductive),
    .z_over_n = z_over_n,
    .extension = about_wakes,
};
