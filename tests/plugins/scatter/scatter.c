#include "kernel.h"

#include <kickdrift/plugin.h>

#ifndef TYPE
#define TYPE scatter
#endif
#define QUOTED(word) #word
#define TEXT(word) QUOTED(word)

typedef struct {
    double rms, limit;
} scatter;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(scatter, rms, KD_PROGRAM), .unit = "eV", .help = "of the kicks"},
    {KD_PARAMETER(scatter, limit, KD_NUMBER), .unit = "eV", .fallback = "1e30",
     .help = "a particle that arrives beyond it is lost"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    (void)self;
    return setup->add_map(setup, "kick");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const scatter *gas = self;
    (void)reference, (void)state;
    *(kd_constants *)constants = (kd_constants){(kd_real)gas->rms, (kd_real)gas->limit};
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = TEXT(TYPE),
    .version = "0.1",
    .help = "Random energy kicks",
    .parameters = parameters,
    .self_size = sizeof(scatter),
    .create = create,
    .turn = turn,
};
