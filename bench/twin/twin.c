#include "kernel.h"

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    int of;
} twin;

enum { KNOCKOUT, LENS, NOISE };
static const char *const maps[] = {"knockout", "lens", "noise", NULL};

static const kd_parameter parameters[] = {
    {KD_PARAMETER(twin, of, KD_CHOICE), .words = maps, .help = "the traced element"}, {0}};

static bool create(void *self, kd_setup *setup)
{
    return setup->add_map(setup, maps[((const twin *)self)->of]);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const double wave = sin(2 * KD_PI * 0.33 * (double)reference->turn), sigma = 2e-3;
    (void)state;
    *(kd_constants *)constants =
        (kd_constants){.kick = (kd_real)(((const twin *)self)->of == KNOCKOUT ? 1e-9 * wave : 1e-9),
                       .strength = (kd_real)1e-9,
                       .exponent = (kd_real)(-0.5 / (sigma * sigma)),
                       .edge = (kd_real)(0.05 * 0.05)};
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "twin",
    .version = "1.0",
    .help = "Does in C what a traced element of the benchmark does",
    .parameters = parameters,
    .example = "{\"of\": \"lens\"}",
    .self_size = sizeof(twin),
    .create = create,
    .turn = turn,
};
