#include "kernel.h"

#include <kickdrift/plugin.h>
#include <signal.h>

typedef struct {
    double slope, first_slope;
    bool flag, other;
    double *memory;
} broken;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(broken, slope, KD_PROGRAM), .help = FAULT == no_help ? NULL : "eV/s"},
    {"flag", offsetof(broken, flag), FAULT == overlap ? KD_NUMBER : KD_BOOLEAN, .absent = "",
     .help = "-"},
    {KD_PARAMETER(broken, other, KD_BOOLEAN), .fallback = FAULT == bad_default ? "1" : "true",
     .help = "-"},
    {0}};

static bool on_host(const void *self, const kd_beam_view *view)
{
    kd_real *dt = view->columns[0], *dE = view->columns[1];
    if (FAULT == crash)
        (void)raise(SIGSEGV);
    if (FAULT == writes_column)
        dt[0] *= 2;
    if (FAULT == hidden_state)
        dE[0] += (kd_real)++ * ((const broken *)self)->memory;
    for (int64_t i = 0; FAULT == moves_lost && i < view->count; i++)
        dE[i] += 1e3F;
    return true;
}

static bool create(void *self, kd_setup *setup)
{
    ((broken *)self)->memory = setup->allocate(setup, 1, sizeof(double));
    ((broken *)self)->first_slope = ((broken *)self)->slope;
    return setup->add_buffer(setup, "fixed", 1) && setup->add_buffer(setup, "table", 2) &&
           setup->add_deposit(setup, "bin", "counts", 1, 1, NULL) &&
           setup->add_solve(setup, "fill", 2, 1) &&
           (FAULT == idle || setup->add_map(setup, "kick")) &&
           setup->add_whole_beam(setup, on_host, NULL, 1);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const broken *given = self;
    (void)reference;
    ((kd_constants *)constants)->slope =
        (kd_real)(FAULT == frozen_program ? given->first_slope : given->slope);
    if (FAULT == host_pointer)
        ((kd_constants *)constants)->stray = &given->slope;
    ((double *)state)[FAULT == turn_overruns] = 1;
    if (FAULT == turn_changes_self)
        ((broken *)self)->other ^= true;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "broken",
    .version = "0.1",
    .help = "Has the fault that it was built with",
    .parameters = parameters,
    .example = FAULT == no_example ? NULL : "{\"slope\": 1e13}",
    .self_size = sizeof(broken),
    .state_size = sizeof(double),
    .create = create,
    .turn = turn,
    .symplectic = true,
};
