/* A resistance beside a capacitance: W(t) = exp(-t/(R C))/C behind the source. */
#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double resistance, capacitance;
} settings;

static const kd_parameter parameters[] = {{KD_PARAMETER(settings, resistance, KD_NUMBER),
                                           .unit = "ohm", .range = KD_ABOVE(0),
                                           .help = "at low frequencies"},
                                          {KD_PARAMETER(settings, capacitance, KD_NUMBER),
                                           .unit = "F", .range = KD_ABOVE(0), .help = "beside it"},
                                          {0}};

/* V/C; at the step, the mean of both sides. */
static double wake(const void *self, double time)
{
    const settings *given = self;
    if (time < 0)
        return 0;
    return (time == 0 ? 0.5 : exp(-time / (given->resistance * given->capacitance))) /
           given->capacitance;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "my_plugin",
    .version = "0.1",
    .help = "A resistance and a capacitance in parallel",
    .parameters = parameters,
    .example = "{\"resistance\": 1e4, \"capacitance\": 1e-13}",
    .self_size = sizeof(settings),
    .wake = wake,
};
