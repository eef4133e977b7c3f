#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/ext/slip.h>
#include <math.h>
#include <string.h>

enum { EXACT, LINEAR };

typedef struct {
    int solver;
    double length;
} drift;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(drift, solver, KD_CHOICE), .words = KD_WORDS("exact", "linear"),
     .fallback = "\"exact\"", .help = "linear is first order in dE, and faster"},
    {KD_PARAMETER(drift, length, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "the circumference", .help = "the lengths in a lattice add up to the circumference"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    drift *arc = self;
    if (isnan(arc->length))
        arc->length = setup->reference->circumference;
    if (isfinite(setup->reference->wrap))
        return setup->add_map(setup, "first_passage") &&
               setup->add_second_passage(setup, "second_passage");
    return setup->add_map(setup, arc->solver == EXACT ? "exact" : "linear") &&
           setup->add_inverse(setup, arc->solver == EXACT ? "undo_exact" : "undo_linear");
}

static double arc_length(const void *self)
{
    return ((const drift *)self)->length;
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const drift *arc = self;
    kd_constants *c = constants;
    const double transit = arc->length / (reference->beta * KD_SPEED_OF_LIGHT);
    const double beta2 = reference->beta * reference->beta;
    (void)state;
    c->step = (kd_real)reference->energy_step;
    c->wrap = (kd_real)reference->wrap;
    if (arc->solver == LINEAR) {
        c->slip = (kd_real)(transit * reference->slip_factor / (beta2 * reference->energy));
        return;
    }
    c->transit = (kd_real)transit;
    c->at_rest = (kd_real)(reference->mass - reference->energy);
    c->frame = (kd_frame)KD_FRAME_OF(reference);
    for (int order = 0; order < 3; order++)
        c->compaction[order] = (kd_real)reference->compaction[order];
}

static bool is_linear(const void *self)
{
    return ((const drift *)self)->solver == LINEAR;
}

static const void *extension(const char *name)
{
    static const kd_ext_arc arc = {is_linear};
    return strcmp(name, KD_EXT_ARC) == 0 ? &arc : steady_about_rf(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "drift",
    .version = "1.0",
    .help = "An arc: steps the reference along the ramp, then slips dt according to dE",
    .parameters = parameters,
    .self_size = sizeof(drift),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .arc_length = arc_length,
    .extension = extension,
};
