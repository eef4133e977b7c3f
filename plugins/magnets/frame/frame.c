#include "kernel.h"

#include "../../common/subjects.h"
#include "pose.h"

#include <kickdrift/ext/orbit.h>
#include <math.h>

typedef struct {
    double shift_x, shift_y, roll, shift_s, yaw, pitch, roll_error, pivot;
    kd_orbit orbit;
    bool wraps, is_across; /* the second, if it only shifts and rolls the plane of x and y */
} frame;

#define KEY(name, its_unit, its_help)                                                              \
    {                                                                                              \
        KD_PARAMETER(frame, name, KD_PROGRAM), .unit = (its_unit), .absent = "0",                  \
                                               .help = (its_help)                                  \
    }

static const kd_parameter parameters[] = {
    KEY(shift_x, "m", "of its centre"),
    KEY(shift_y, "m", "of its centre"),
    KEY(roll, "rad", "by design, from x towards y; a bend takes the reference orbit with it"),
    KEY(shift_s, "m", "along the orbit"),
    KEY(yaw, "rad", "turns s towards x"),
    KEY(pitch, "rad", "turns s towards y"),
    KEY(roll_error, "rad", "as roll, but the reference orbit stays"),
    KEY(pivot, "m", "along the orbit from the entry to where it is shifted and turned"),
    {0}};

static double or_0(double given)
{
    return isnan(given) ? 0 : given;
}

static bool create(void *self, kd_setup *setup)
{
    frame *f = self;
    f->orbit = ((const kd_ext_wrapped *)setup->extension(setup, KD_EXT_WRAPPED))->orbit(setup);
    f->wraps = setup->companion;
    /* At the exit of a thick bend the axes have turned, so a shift lies partly along the orbit. */
    const bool shifted_bend =
        f->orbit.length != 0 && f->orbit.angle != 0 && !(isnan(f->shift_x) && isnan(f->shift_y));
    f->is_across = !shifted_bend && isnan(f->shift_s) && isnan(f->yaw) && isnan(f->pitch) &&
                   isnan(f->roll_error) && isnan(f->pivot);
    if (f->is_across)
        return setup->add_map(setup, "enter") && (!f->wraps || setup->add_map(setup, "leave"));
    return setup->add_map_with(setup, "move", 0) &&
           (!f->wraps || setup->add_map_with(setup, "move", 1));
}

static new_axes axes_at(pose own, const kd_reference *reference)
{
    return (new_axes){{(kd_real)own.origin[0], (kd_real)own.origin[1], (kd_real)own.origin[2]},
                      {(kd_real)own.axis[0], (kd_real)own.axis[1], (kd_real)own.axis[2]},
                      (kd_real)own.cosine,
                      (kd_real)(1 / (reference->beta * KD_SPEED_OF_LIGHT))};
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const frame *f = self;
    kd_constants *c = constants;
    const double tilt = or_0(f->roll), pivot = or_0(f->pivot);
    (void)state;
    if (f->is_across) {
        c->to.across = axes_of(or_0(f->shift_x), or_0(f->shift_y), tilt);
        return;
    }
    const pose error =
        then(then(shifted_by(or_0(f->shift_x), or_0(f->shift_y), or_0(f->shift_s)),
                  turned_by(ABOUT_Y, or_0(f->yaw))),
             then(turned_by(ABOUT_X, -or_0(f->pitch)), turned_by(ABOUT_S, or_0(f->roll_error))));
    const pose to_pivot = along_arc(pivot, pivot * f->orbit.curvature, tilt),
               to_exit = along_arc(f->orbit.length, f->orbit.angle, tilt),
               moved = then(then(to_pivot, error), undone(to_pivot)),
               plane = turned_by(ABOUT_S, tilt);
    c[0].to.whole = axes_at(then(moved, plane), reference);
    if (f->wraps)
        c[1].to.whole =
            axes_at(then(undone(then(then(moved, to_exit), plane)), to_exit), reference);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "frame",
    .version = "1.0",
    .help = "Shifts and turns the axes from here on; on any other element, its keys misalign that "
            "alone",
    .parameters = parameters,
    .example = "{\"shift_x\": 1e-5, \"roll\": 0.1, \"yaw\": 1e-6, \"pitch\": 1e-6}",
    .self_size = sizeof(frame),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .wraps = true,
    .extension = steady_about_magnets,
};
