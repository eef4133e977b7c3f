#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/plugin.h>

typedef struct {
    double shift_x, shift_y, roll;
} frame;

static const kd_parameter parameters[] = {AXES_PARAMETERS(frame, KD_PROGRAM), {0}};

static bool create(void *self, kd_setup *setup)
{
    (void)self;
    return setup->add_map(setup, "enter") && (!setup->companion || setup->add_map(setup, "leave"));
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const frame *given = self;
    (void)reference, (void)state;
    ((kd_constants *)constants)->own = axes_of(given->shift_x, given->shift_y, given->roll);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "frame",
    .version = "1.0",
    .help = "Shifts and rolls the axes from here on; on any other element, its keys misalign that "
            "alone",
    .parameters = parameters,
    .example = "{\"shift_x\": 1e-5, \"roll\": 0.1}",
    .self_size = sizeof(frame),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .wraps = true,
    .extension = steady_about_magnets,
};
