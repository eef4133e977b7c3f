#include "kernel.h"

#include "../../common/absent.h"
#include "../../common/subjects.h"
#include "../self_field.h"
#include "doubts.h"

#include <kickdrift/ext/envelope.h>
#include <kickdrift/ext/grids.h>
#include <kickdrift/ext/inspection.h>
#include <math.h>

enum { PLANAR, SOLID };

typedef struct {
    double span, half_width_x, half_width_y, from, to;
    kd_numbers cells;
    int solver;

    kd_grid grid;
    const kd_buffer *survey; /* NULL if it adds no stages */
    double rf_period, time_unit, period;
} space_charge_grid;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(space_charge_grid, span, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .help = "of the ring that this kick stands for"},
    {KD_PARAMETER(space_charge_grid, cells, KD_NUMBERS), .fallback = "[64, 64, 32]",
     .range = KD_BETWEEN(1, 1e9), .help = "in x, y and dt; a coasting beam may have 1 in dt"},
    {KD_PARAMETER(space_charge_grid, solver, KD_CHOICE), .words = KD_WORDS("2.5d", "3d"),
     .fallback = "\"2.5d\"",
     .help = "2.5d gives each slice its own transverse field; 3d also changes the energy"},
    {KD_PARAMETER(space_charge_grid, half_width_x, KD_PROGRAM), .unit = "m", .range = KD_ABOVE(0),
     .absent = "follows the beam", .help = "of a fixed grid about the axis"},
    {KD_PARAMETER(space_charge_grid, half_width_y, KD_PROGRAM), .unit = "m", .range = KD_ABOVE(0),
     .absent = "follows the beam", .help = "of a fixed grid about the axis"},
    {KD_PARAMETER(space_charge_grid, from, KD_NUMBER), .unit = "s", .absent = "follows the beam",
     .help = "dt at which a fixed grid starts"},
    {KD_PARAMETER(space_charge_grid, to, KD_NUMBER), .unit = "s", .absent = "follows the beam",
     .help = "dt at which it ends"},
    {0}};

static bool check_keys(const space_charge_grid *own, kd_setup *setup)
{
    const double *cells = own->cells.values;
    bool whole = own->cells.count == 3;
    for (int axis = 0; whole && axis < 3; axis++)
        whole = cells[axis] == floor(cells[axis]) &&
                (cells[axis] >= 8 || (axis == 2 && cells[axis] == 1));
    if (!whole)
        return setup->fail(setup, "cells",
                           "give three whole numbers from 8 up, for x, y and dt; the last may be 1 "
                           "for a coasting beam");
    if (!isnan(own->from) != !isnan(own->to))
        return setup->fail(setup, isnan(own->to) ? "to" : "from",
                           "missing; give both ends, or neither for a grid that follows the beam");
    if (own->to <= own->from)
        return setup->fail(setup, "to", "%g s is not after \"from\"; raise it", own->to);
    if (cells[2] == 1 && !isnan(own->from))
        return setup->fail(setup, "from", "one cell in dt covers the whole ring; leave it out");
    if (setup->bunch_count > 1 && isnan(own->from))
        return setup->fail(setup, "from",
                           "the beam has %lld bunches, and the grid can follow only one; give "
                           "\"from\" and \"to\" round them all, with cells enough for each",
                           (long long)setup->bunch_count);
    return true;
}

static bool add_stages(space_charge_grid *own, kd_setup *setup, const kd_ext_grids *host)
{
    const kd_grid *grid = &own->grid;
    const int64_t planes = grid->nodes[2], rows = grid->nodes[1] * planes,
                  size = grid->nodes[0] * rows, lags = own->solver == SOLID ? size : size / planes;
    own->survey = setup->add_buffer(setup, "survey", SURVEY_LENGTH + 3 * planes);
    const kd_buffer *counts = host->share_buffer(setup, "counts", size + planes),
                    *potential = host->share_buffer(setup, "potential", size),
                    *response = host->share_buffer(setup, "response", lags + SHAPE_LENGTH);
    return host->share_buffer(setup, "corners", lags) &&
           host->share_buffer(setup, "field", field_width(own->solver == SOLID) * size) &&
           host->share_buffer(setup, "rows", 2 * rows) &&
           setup->add_deposit(setup, "measure", "sums", 2, 1, NULL) &&
           setup->add_solve(setup, "place", 1, 1) &&
           setup->add_deposit(setup, "measure", "second_sums", 2, ONLY_AT_FIRST, NULL) &&
           setup->add_solve(setup, "place_again", 1, ONLY_AT_FIRST) &&
           setup->add_solve(setup, "integrate", lags, 1) &&
           setup->add_solve(setup, "average", lags, 1) &&
           host->add_deposit(setup, grid, KD_WORDS("x", "y", "dt"), own->survey, counts) &&
           setup->add_solve(setup, "add_up_rows", rows, 1) &&
           setup->add_solve(setup, "add_up_planes", 2 * planes, 1) &&
           host->add_convolution(setup, grid, counts, response, potential) &&
           setup->add_solve(setup, "differentiate", size, 1) &&
           setup->add_map(setup, own->solver == SOLID ? "kick_solid" : "kick_planar");
}

static bool create(void *self, kd_setup *setup)
{
    space_charge_grid *own = self;
    if (!check_keys(own, setup))
        return false;
    if (setup->noiseless)
        return add_empty_buffers(setup, KD_WORDS("sums", "second_sums", "counts", "potential",
                                                 "survey", "field", "rows", "corners", "response"));
    const kd_ext_grids *host = setup->extension(setup, KD_EXT_GRIDS);
    const kd_ext_envelope *envelope = setup->extension(setup, KD_EXT_ENVELOPE);
    const double *cells = own->cells.values;
    const int64_t nodes[] = {(int64_t)cells[0], (int64_t)cells[1], (int64_t)cells[2]};
    own->rf_period = envelope->rf_period(setup);
    own->period = setup->reference->period;
    own->time_unit = ldexp(128, ilogb(own->period));
    return host->define(setup, "cells", nodes, own->solver == SOLID ? 3 : 2, &own->grid) &&
           add_stages(own, setup, host);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const space_charge_grid *own = self;
    kd_constants *c = constants;
    const int32_t *nodes = own->grid.nodes;
    (void)state;
    c->grid = own->grid;
    c->lags = (int64_t)nodes[0] * nodes[1] * (own->solver == SOLID ? nodes[2] : 1);
    c->half[0] = given_or(own->half_width_x, 0);
    c->half[1] = given_or(own->half_width_y, 0);
    c->half[2] = isnan(own->from) ? 0 : (own->to - own->from) / 2;
    c->center[0] = c->center[1] = 0;
    c->center[2] = isnan(own->from) ? 0 : (own->from + own->to) / 2;
    c->per_time = 1 / own->time_unit;
    c->period = reference->period;
    c->speed = reference->beta * KD_SPEED_OF_LIGHT;
    c->gamma = reference->gamma;
    c->strength = far_kick(own->span, reference, reference->weight);
    c->momentum = reference->momentum / KD_SPEED_OF_LIGHT;
}

static double strength(const void *self, const kd_reference *reference, double particles)
{
    return far_kick(((const space_charge_grid *)self)->span, reference, particles);
}

static const kd_buffer *inspected(const void *self)
{
    return ((const space_charge_grid *)self)->survey;
}

static void inspect(const void *self, const void *contents, kd_review *review)
{
    const space_charge_grid *own = self;
    judge_grid(contents, own->grid.nodes[2], own->period, own->rf_period, review);
}

static const void *extension(const char *name)
{
    static const kd_ext_inspection inspection = {inspected, inspect};
    static const kd_ext_self_field field = {strength};
    if (strcmp(name, KD_EXT_SELF_FIELD) == 0)
        return &field;
    return strcmp(name, KD_EXT_INSPECTION) == 0 ? &inspection : steady_about_wakes(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "space_charge_grid",
    .version = "1.0",
    .help = "The kick of the beam's own field, by particle-in-cell in open space",
    .parameters = parameters,
    .example = "{\"span\": 100, \"cells\": [24, 24, 24]}",
    .self_size = sizeof(space_charge_grid),
    .create = create,
    .turn = turn,
    .extension = extension,
};
