#include "kernel.h"

#include <kickdrift/plugin.h>

typedef struct {
    int64_t bins;
    double from, to;
} profile;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(profile, bins, KD_INTEGER), .range = KD_BETWEEN(2, 1 << 27),
     .help = "number of equal bins"},
    {KD_PARAMETER(profile, from, KD_NUMBER), .unit = "s", .help = "dt where the first bin starts"},
    {KD_PARAMETER(profile, to, KD_NUMBER), .unit = "s", .help = "dt where the last bin ends"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    const profile *window = self;
    if (!(window->to > window->from))
        return setup->fail(setup, "to", "%g is not above \"from\" (%g)", window->to, window->from);
    const double width = (window->to - window->from) / (double)window->bins;
    const double reach = kd_abs_double(window->from) + kd_abs_double(window->to);
    if ((kd_real)(reach + width / 8) == (kd_real)reach)
        return setup->fail(setup, "bins",
                           "%s precision cannot resolve bins of %g s at dt = %g s; use %s",
                           KD_SINGLE ? "single" : "double", width, window->to,
                           KD_SINGLE ? "double precision or fewer bins" : "fewer bins");
    kd_buffer *counts = setup->add_deposit(
        setup, "bin", "counts", window->bins, 1,
        "outside the profile's window, where they neither drive nor feel a wake; "
        "move \"from\" and \"to\" to cover the beam");
    if (!counts)
        return false;
    counts->from = window->from;
    counts->to = window->to;
    return true;
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const profile *window = self;
    kd_constants *c = constants;
    (void)reference, (void)state;
    c->from = (kd_real)window->from;
    c->per_time = (kd_real)((double)window->bins / (window->to - window->from));
    c->bins = (kd_real)window->bins;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "profile",
    .version = "1.0",
    .help = "Counts the particles in bins of dt, into the buffer \"counts\", for the elements that "
            "name it",
    .parameters = parameters,
    .example = "{\"bins\": 100, \"from\": 0, \"to\": 5e-9}",
    .self_size = sizeof(profile),
    .create = create,
    .turn = turn,
};
