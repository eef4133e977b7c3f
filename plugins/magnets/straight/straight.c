#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/plugin.h>

enum { EXPANDED, EXACT };

typedef struct {
    double length;
    int model;
    double merged; /* m, of the straights behind it whose work it does */
} straight;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(straight, length, KD_NUMBER), .unit = "m", .help = "along the reference orbit"},
    {KD_PARAMETER(straight, model, KD_CHOICE), .words = KD_WORDS("expanded", "exact"),
     .fallback = "\"expanded\"", .help = "expanded is second order in px and py, and faster"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    const straight *own = self;
    return (setup->simplify && own->length == 0) ||
           setup->add_map(setup, own->model == EXACT ? "exact" : "expanded");
}

static double length(const void *self)
{
    return ((const straight *)self)->length;
}

static bool merge(void *self, const void *next)
{
    straight *own = self;
    if (own->model != ((const straight *)next)->model)
        return false;
    own->merged += length(next);
    return true;
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const straight *own = self;
    (void)state;
    *(kd_constants *)constants = (kd_constants){
        (kd_real)(own->length + own->merged), (kd_real)(1 / (reference->beta * KD_SPEED_OF_LIGHT))};
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "straight",
    .version = "1.0",
    .help = "A length with no field, in six dimensions",
    .parameters = parameters,
    .example = "{\"length\": 3, \"model\": \"exact\"}",
    .self_size = sizeof(straight),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .length = length,
    .merge = merge,
    .extension = steady_about_magnets,
};
