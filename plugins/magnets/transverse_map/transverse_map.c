#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/ext/defaults.h>
#include <kickdrift/ext/variables.h>
#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double tune, beta, alpha, dispersion, end_beta, end_alpha, end_dispersion;
    double chromaticity, detuning_x, detuning_y;
    kd_numbers higher_chromaticity;
} optics;

typedef struct {
    optics x, y;
    int actions; /* 1 if they keep the dispersion in */
} transverse_map;

static const kd_parameter plane_parameters[] = {
    {KD_PARAMETER(optics, tune, KD_PROGRAM), .unit = "turns", .help = "phase advance of this map"},
    {KD_PARAMETER(optics, beta, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .help = "at its start"},
    {KD_PARAMETER(optics, alpha, KD_NUMBER), .fallback = "0", .help = "at its start"},
    {KD_PARAMETER(optics, dispersion, KD_NUMBER), .unit = "m", .fallback = "0",
     .help = "at its start"},
    {KD_PARAMETER(optics, end_beta, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0), .absent = "beta",
     .help = "at its end"},
    {KD_PARAMETER(optics, end_alpha, KD_NUMBER), .absent = "alpha", .help = "at its end"},
    {KD_PARAMETER(optics, end_dispersion, KD_NUMBER), .unit = "m", .absent = "dispersion",
     .help = "at its end"},
    {KD_PARAMETER(optics, chromaticity, KD_PROGRAM), .fallback = "0",
     .help = "d tune/d delta, of this map"},
    {KD_PARAMETER(optics, higher_chromaticity, KD_NUMBERS), .absent = "none",
     .help = "the second to fourth derivatives"},
    {KD_PARAMETER(optics, detuning_x, KD_PROGRAM), .unit = "1/m", .absent = "none",
     .help = "d tune/d action in x, of this map"},
    {KD_PARAMETER(optics, detuning_y, KD_PROGRAM), .unit = "1/m", .absent = "none",
     .help = "d tune/d action in y, of this map"},
    {0}};

static const kd_parameter parameters[] = {
    {KD_PARAMETER(transverse_map, x, KD_OBJECT), .members = plane_parameters,
     .help = "the horizontal plane"},
    {KD_PARAMETER(transverse_map, y, KD_OBJECT), .members = plane_parameters,
     .help = "the vertical plane"},
    {KD_PARAMETER(transverse_map, actions, KD_CHOICE), .words = KD_WORDS("betatron", "total"),
     .fallback = "\"betatron\"",
     .help = "\"total\" counts the dispersive orbit in, as PyHEADTAIL does"},
    {0}};

static bool complete(optics *own, const char *key, kd_setup *setup)
{
    own->end_beta = isnan(own->end_beta) ? own->beta : own->end_beta;
    own->end_alpha = isnan(own->end_alpha) ? own->alpha : own->end_alpha;
    own->end_dispersion = isnan(own->end_dispersion) ? own->dispersion : own->end_dispersion;
    return own->higher_chromaticity.count < CHROMATIC_ORDERS ||
           setup->fail(setup, key, "\"higher_chromaticity\" has more than %d orders",
                       CHROMATIC_ORDERS - 1);
}

static bool is_linear(const optics *own)
{
    return isnan(own->detuning_x) && isnan(own->detuning_y) && own->higher_chromaticity.count == 0;
}

static kd_real in_half_turns(double tune)
{
    return (kd_real)(isnan(tune) ? 0 : 2 * tune);
}

static bool create(void *self, kd_setup *setup)
{
    transverse_map *map = self;
    return complete(&map->x, "x", setup) && complete(&map->y, "y", setup) &&
           setup->add_map(setup, kd_variables_of(setup)->may_simplify(setup) &&
                                         is_linear(&map->x) && is_linear(&map->y)
                                     ? "linear"
                                     : "detuned");
}

static plane plane_of(const optics *own, bool total)
{
    plane c = {.beta = (kd_real)own->beta,
               .alpha = (kd_real)own->alpha,
               .half_over_beta = (kd_real)(0.5 / own->beta),
               .dispersion = (kd_real)own->dispersion,
               .orbit = (kd_real)(total ? 0 : own->dispersion),
               .growth = (kd_real)sqrt(own->end_beta / own->beta),
               .over_mean_beta = (kd_real)(1 / sqrt(own->beta * own->end_beta)),
               .end_alpha = (kd_real)own->end_alpha,
               .end_dispersion = (kd_real)own->end_dispersion,
               .phase = in_half_turns(remainder(own->tune, 1)),
               .chromatic = {in_half_turns(own->chromaticity)},
               .per_action = {in_half_turns(own->detuning_x), in_half_turns(own->detuning_y)}};
    double factorial = 1;
    for (int n = 1; n <= own->higher_chromaticity.count; n++) {
        factorial *= n + 1;
        c.chromatic[n] = in_half_turns(own->higher_chromaticity.values[n - 1] / factorial);
    }
    return c;
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const transverse_map *map = self;
    (void)reference, (void)state;
    *(kd_constants *)constants =
        (kd_constants){plane_of(&map->x, map->actions), plane_of(&map->y, map->actions)};
}

static const char *defaults_of(const char *version)
{
    return strcmp(version, "1.0") == 0 ? "{\"actions\": \"total\"}" : NULL;
}

static const void *extension(const char *name)
{
    static const kd_ext_defaults defaults = {defaults_of};
    return strcmp(name, KD_EXT_DEFAULTS) == 0 ? &defaults : steady_about_magnets(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "transverse_map",
    .version = "1.1",
    .help = "Smooth betatron motion, with dispersion, chromaticity and amplitude detuning; it has "
            "no length",
    .parameters = parameters,
    .example = "{\"x\": {\"tune\": 26.13, \"beta\": 42, \"dispersion\": 2, \"chromaticity\": 3}, "
               "\"y\": {\"tune\": 26.18, \"beta\": 42, \"alpha\": 1, \"detuning_x\": 100}}",
    .self_size = sizeof(transverse_map),
    .create = create,
    .turn = turn,
    .extension = extension,
};
