#include "kernel.h"

#include "../common/injections.h"

#include <math.h>

enum { DT = 4, DE = 5, AXES = 6 };

typedef struct {
    double emittance, offset, slope_offset, beta, alpha;
} plane;

typedef struct {
    plane x, y;
    double sigma_dt, sigma_dE, center_dt;
    int64_t seed;
    kd_constants *of_bunch;
} gaussian;

static const kd_parameter plane_parameters[] = {
    {KD_PARAMETER(plane, emittance, KD_NUMBER), .unit = "m", .range = KD_AT_LEAST(0),
     .help = "rms and normalised: beta gamma times the geometric one"},
    {KD_PARAMETER(plane, offset, KD_NUMBER), .unit = "m", .fallback = "0",
     .help = "from the closed orbit"},
    {KD_PARAMETER(plane, slope_offset, KD_NUMBER), .fallback = "0",
     .help = "the same for px or py"},
    {KD_PARAMETER(plane, beta, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0), .absent = "matched",
     .help = "given in both planes, with sigma_dE, it takes the place of the lattice's optics"},
    {KD_PARAMETER(plane, alpha, KD_NUMBER), .fallback = "0", .help = "with beta"},
    {0}};

static const kd_parameter parameters[] = {
    {KD_PARAMETER(gaussian, x, KD_OBJECT), .members = plane_parameters,
     .help = "the horizontal mode"},
    {KD_PARAMETER(gaussian, y, KD_OBJECT), .members = plane_parameters,
     .help = "the vertical mode"},
    {KD_PARAMETER(gaussian, sigma_dt, KD_NUMBER), .unit = "s", .range = KD_ABOVE(0),
     .help = "rms bunch length"},
    {KD_PARAMETER(gaussian, sigma_dE, KD_NUMBER), .unit = "eV", .range = KD_AT_LEAST(0),
     .absent = "matched to the RF", .help = "rms energy spread"},
    {KD_PARAMETER(gaussian, center_dt, KD_NUMBER), .unit = "s",
     .absent = "the stable point of the first bucket, or else 0",
     .help = "centre of the first bunch"},
    {KD_PARAMETER(gaussian, seed, KD_INTEGER), .range = KD_BETWEEN(0, UINT32_MAX), .fallback = "1",
     .help = "of the random numbers"},
    {0}};

static bool find_modes(const gaussian *given, kd_setup *setup, double near, kd_oscillations *found)
{
    const plane *planes[] = {&given->x, &given->y};
    if (isnan(given->x.beta))
        return setup->find_oscillations(setup, near, given->sigma_dt, found) &&
               (found->bunched || !isnan(given->sigma_dE) ||
                setup->fail(setup, "sigma_dE",
                            "missing, and there is no stable bucket to match it to in turn %lld; "
                            "give it, or check the RF",
                            (long long)setup->reference->turn));
    kd_bucket bucket = {0};
    const bool placed = isnan(given->center_dt) && !isnan(setup->reference->compaction[0]) &&
                        setup->find_bucket(setup, near, given->sigma_dt, &bucket);
    *found = (kd_oscillations){.orbit[DT] = placed ? bucket.center : (isnan(near) ? 0 : near)};
    for (int u = 0; u < DT; u += 2) {
        const double size = sqrt(planes[u / 2]->beta);
        found->modes[u][u] = size;
        found->modes[u + 1][u] = -planes[u / 2]->alpha / size;
        found->modes[u + 1][u + 1] = 1 / size;
    }
    return true;
}

/* To the bucket that `near` lies in, in the turn that is being visited. */
static bool match(const gaussian *given, kd_setup *setup, double near, kd_constants *c)
{
    kd_oscillations found = {0};
    if (!find_modes(given, setup, near, &found))
        return false;
    const double normalising = setup->reference->beta * setup->reference->gamma;
    const double *along = found.modes[DT] + DT;
    found.bunched &= isnan(given->sigma_dE) != 0;
    const double sizes[] = {
        sqrt(given->x.emittance / normalising), sqrt(given->y.emittance / normalising),
        found.bunched ? given->sigma_dt / sqrt(along[0] * along[0] + along[1] * along[1]) : 0};
    const double offsets[AXES] = {given->x.offset, given->x.slope_offset, given->y.offset,
                                  given->y.slope_offset};
    c->seed = (uint32_t)given->seed;
    for (int axis = 0; axis < AXES; axis++) {
        c->center[axis] = found.orbit[axis] + offsets[axis];
        for (int k = 0; k < AXES; k++)
            c->spread[axis][k] = found.modes[axis][k] * sizes[k / 2];
        if (!found.bunched && axis != DT)
            c->spread[axis][DE] = given->sigma_dE * (axis == DE ? 1 : found.dispersion[axis]);
    }
    if (!found.bunched)
        c->spread[DT][DT] = given->sigma_dt;
    if (!isnan(given->center_dt))
        c->center[DT] = near;
    return true;
}

static bool create(void *self, kd_setup *setup)
{
    gaussian *given = self;
    const bool own_optics = !isnan(given->x.beta);
    if (own_optics == (bool)isnan(given->y.beta) || (own_optics && isnan(given->sigma_dE)) ||
        (!own_optics && (given->x.alpha != 0 || given->y.alpha != 0)))
        return setup->fail(setup, NULL,
                           "give \"beta\" in both planes and \"sigma_dE\", or leave \"beta\" and "
                           "\"alpha\" to the lattice");
    kd_constants first = {0};
    if (!(given->of_bunch = setup->allocate(setup, setup->bunch_count, sizeof(kd_constants))) ||
        !match(given, setup, given->center_dt, &first))
        return false;
    for (int64_t turn = -1; (turn = next_injection(setup, turn)) >= 0;) {
        kd_constants c = first;
        bool matched = turn == 0;
        for (int64_t i = 0; i < setup->bunch_count; i++) {
            const kd_bunch *bunch = &setup->bunches[i];
            if (bunch->turn != turn)
                continue;
            if (!matched && !(setup->visit_turn(setup, turn) &&
                              match(given, setup, first.center[DT] + bunch->place, &c)))
                return false;
            c.center[DT] -= matched ? 0 : bunch->place;
            matched = true;
            given->of_bunch[i] = c;
        }
    }
    return setup->add_map(setup, "draw");
}

static void draw_bunch(const void *self, const kd_bunch *bunch, int64_t index, void *constants)
{
    kd_constants *c = constants;
    *c = ((const gaussian *)self)->of_bunch[index];
    c->center[DT] += bunch->dt;
    c->center[DE] += bunch->dE;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_DISTRIBUTION,
    .type = "gaussian_6d",
    .version = "1.0",
    .help =
        "Gaussian bunches in six dimensions, matched to the closed orbit, the optics and the RF",
    .parameters = parameters,
    .example =
        "{\"x\": {\"emittance\": 2e-6, \"beta\": 40}, \"y\": {\"emittance\": 1e-6, \"beta\": 20, "
        "\"alpha\": 1}, \"sigma_dt\": 4e-10, \"sigma_dE\": 2e7, \"center_dt\": 2.5e-9}",
    .self_size = sizeof(gaussian),
    .create = create,
    .draw = draw_bunch,
};
