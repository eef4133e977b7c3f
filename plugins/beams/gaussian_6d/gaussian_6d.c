#include "kernel.h"

#include "../gaussian.h"

#include <kickdrift/ext/radiation.h>
#include <kickdrift/ext/scattering.h>

enum { DT = 4, DE = 5, AXES = 6 };

typedef struct {
    double emittance, offset, slope_offset, beta, alpha;
} plane;

typedef struct {
    bell asked;
    plane x, y;
    bool equilibrium;
    bool settled;     /* all its sizes are those of the equilibrium */
    linear_map *maps; /* of each bunch, as if it were in the first bucket */
} gaussian;

static const kd_parameter plane_parameters[] = {
    {KD_PARAMETER(plane, emittance, KD_NUMBER), .unit = "m", .range = KD_AT_LEAST(0),
     .absent = "that of the equilibrium",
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
    {KD_PARAMETER(gaussian, x, KD_OBJECT), .members = plane_parameters, .fallback = "{}",
     .help = "the horizontal mode"},
    {KD_PARAMETER(gaussian, y, KD_OBJECT), .members = plane_parameters, .fallback = "{}",
     .help = "the vertical mode"},
    GAUSSIAN_SIZES("that of the equilibrium"),
    {KD_PARAMETER(gaussian, equilibrium, KD_BOOLEAN), .fallback = "false",
     .help = "takes the sizes that are left out from the ring's radiation"},
    {KD_PARAMETER(matched, center_dt, KD_NUMBER), .unit = "s",
     .absent = "where it is at rest in the first bucket, or else 0",
     .help = "centre of the first bunch"},
    {KD_PARAMETER(matched, seed, KD_INTEGER), .range = KD_BETWEEN(0, UINT32_MAX), .fallback = "1",
     .help = "of the random numbers"},
    {0}};

/* The rms length over which the RF's slope is averaged. A well has its own curvature. */
static double probed_length(const sized *sizes)
{
    return sizes->sigma_dt / (sizes->beam.shapes ? 8 : 1);
}

static bool find_modes(const gaussian *given, kd_setup *setup, double near, kd_oscillations *found)
{
    const plane *planes[] = {&given->x, &given->y};
    const sized *sizes = &given->asked.bunch.family;
    if (isnan(given->x.beta))
        return setup->find_oscillations(setup, near, probed_length(sizes), found) &&
               (found->bunched || !isnan(sizes->sigma_dE) || sizes->beam.shapes ||
                setup->fail(setup, "sigma_dE",
                            "missing, and there is no stable bucket to match it to in turn %lld; "
                            "give it, or check the RF",
                            (long long)setup->reference->turn));
    kd_bucket bucket = {0};
    const bool placed = isnan(sizes->beam.center_dt) && !isnan(setup->reference->compaction[0]) &&
                        setup->find_bucket(setup, near, sizes->sigma_dt, &bucket);
    *found = (kd_oscillations){.orbit[DT] = placed ? bucket.center : (isnan(near) ? 0 : near)};
    for (int u = 0; u < DT; u += 2) {
        const double size = sqrt(planes[u / 2]->beta);
        found->modes[u][u] = size;
        found->modes[u + 1][u] = -planes[u / 2]->alpha / size;
        found->modes[u + 1][u + 1] = 1 / size;
    }
    return true;
}

/* The phase of an eigenvector follows the rounding, and with it which random number goes where. In
 * Courant and Snyder's phase, a mode's second column leaves the position in its own plane alone.
 * That holds most of its area even on a coupling resonance, so it never comes near 0. */
static void pin_phases(kd_oscillations *found)
{
    for (int u = 0; u < (found->bunched ? AXES : DT); u += 2) {
        const double *own = found->modes[u] + u;
        const double size = sqrt(own[0] * own[0] + own[1] * own[1]);
        const double cosine = own[0] / size, sine = own[1] / size;
        for (int axis = 0; size > 0 && axis < AXES; axis++) {
            double *pair = found->modes[axis] + u;
            const double first = pair[0];
            pair[0] = cosine * first + sine * pair[1];
            pair[1] = cosine * pair[1] - sine * first;
        }
    }
}

/* A bunch that fills its well is drawn as if the ring slipped evenly along its length, with no
 * coupling. This takes the ellipse of that ring to the true one, and adds the orbit of each dt and
 * dE. */
static void follow_well(const kd_oscillations *found, kd_setup *setup, double sigma, double place,
                        linear_map *map)
{
    const double *dt = found->modes[DT] + DT, *dE = found->modes[DE] + DT;
    const double area = dt[0] * dE[1] - dt[1] * dE[0], length2 = dt[0] * dt[0] + dt[1] * dt[1];
    const ellipse even = find_ellipse(setup, found->orbit[DT], sigma, 0, rough_slope);
    const bool bunched = found->bunched && even.stable;
    const double higher = bunched ? fabs(area) / length2 / even.spread : 1;
    const double steeper =
        bunched ? (dt[0] * dE[0] + dt[1] * dE[1]) / length2 - higher * even.tilt : 0;
    for (int axis = 0; axis < AXES; axis++) {
        const double *own = found->modes[axis] + DT;
        double by_dt = axis == DT, by_dE = axis < DT ? found->dispersion[axis] : axis == DE;
        if (bunched && axis < DT) {
            by_dt = (own[0] * dE[1] - own[1] * dE[0]) / area;
            by_dE = (own[1] * dt[0] - own[0] * dt[1]) / area;
        }
        double *spread = map->spread[axis];
        spread[DT] = by_dt + by_dE * steeper;
        spread[DE] = by_dE * higher;
        map->center[axis] -= spread[DT] * ((bunched ? even.center_dt : found->orbit[DT]) - place) +
                             spread[DE] * (bunched ? even.center_dE : 0);
    }
}

static bool find_equilibrium(kd_setup *setup, double near, kd_settled_beam *found)
{
    const kd_ext_equilibrium *radiation = setup->extension(setup, KD_EXT_EQUILIBRIUM);
    return radiation->find(setup, near, found);
}

/* Cholesky's factor, with dt and dE first: they take only the last two random numbers. */
static void factorize(const kd_settled_beam *beam, double factor[AXES][AXES])
{
    static const int order[AXES] = {DT, DE, 0, 1, 2, 3};
    for (int i = 0; i < AXES; i++)
        for (int k = 0; k <= i; k++) {
            const int row = order[i], column = order[k];
            double rest = beam->covariance[row][column];
            for (int j = 0; j < k; j++)
                rest -= factor[row][order[j]] * factor[column][order[j]];
            if (k == i)
                factor[row][row] = rest > 1e-14 * beam->covariance[row][row] ? sqrt(rest) : 0;
            else
                factor[row][column] =
                    factor[column][column] > 0 ? rest / factor[column][column] : 0;
        }
}

/* Near a resonance the same photons drive two modes in step, so the modes' emittances do not say
 * all. A bunch that fills its well keeps the dt and dE of `map`, and the rest follows them. */
static bool settle(const gaussian *given, kd_setup *setup, double near, const double *center,
                   linear_map *map)
{
    kd_settled_beam beam;
    double factor[AXES][AXES] = {{0}};
    if (!find_equilibrium(setup, near, &beam))
        return false;
    if (isnan(beam.emittances[0] + beam.emittances[1] + beam.emittances[2]))
        return setup->fail(setup, "equilibrium", "there is none in turn %lld; give the sizes",
                           (long long)setup->reference->turn);
    factorize(&beam, factor);
    const linear_map drawn = *map;
    memcpy(map->spread, factor, sizeof factor);
    for (int axis = 0; given->asked.bunch.family.beam.shapes && axis < AXES; axis++) {
        const double by_dE = factor[axis][DE] / factor[DE][DE],
                     by_dt = (factor[axis][DT] - by_dE * factor[DE][DT]) / factor[DT][DT];
        for (int k = DT; k < AXES; k++)
            map->spread[axis][k] = by_dt * drawn.spread[DT][k] + by_dE * drawn.spread[DE][k];
        map->center[axis] = center[axis] + by_dt * (drawn.center[DT] - center[DT]) +
                            by_dE * (drawn.center[DE] - center[DE]);
    }
    return true;
}

/* To the bucket that `near` lies in, `place` after the first, in the turn that is being visited. */
static bool match(const gaussian *given, kd_setup *setup, double near, double place,
                  linear_map *map)
{
    const sized *asked = &given->asked.bunch.family;
    kd_oscillations found = {0};
    if (!find_modes(given, setup, near, &found))
        return false;
    if (given->asked.matching != LINEAR) /* which promises the particles of version 1.0 */
        pin_phases(&found);
    const double normalising = setup->reference->beta * setup->reference->gamma;
    const double *along = found.modes[DT] + DT;
    found.bunched &= isnan(asked->sigma_dE) != 0;
    const double sizes[] = {
        sqrt(given->x.emittance / normalising), sqrt(given->y.emittance / normalising),
        found.bunched ? asked->sigma_dt / sqrt(along[0] * along[0] + along[1] * along[1]) : 0};
    const double offsets[AXES] = {given->x.offset, given->x.slope_offset, given->y.offset,
                                  given->y.slope_offset, -place};
    for (int axis = 0; axis < AXES; axis++) {
        map->center[axis] = found.orbit[axis] + offsets[axis];
        for (int k = 0; k < AXES; k++)
            map->spread[axis][k] = found.modes[axis][k] * sizes[k / 2];
        if (!found.bunched && axis != DT)
            map->spread[axis][DE] = asked->sigma_dE * (axis == DE ? 1 : found.dispersion[axis]);
    }
    if (!found.bunched)
        map->spread[DT][DT] = asked->sigma_dt;
    const linear_map on_orbit = *map;
    if (asked->beam.shapes)
        follow_well(&found, setup, probed_length(asked), place, map);
    if (given->settled && !settle(given, setup, near, on_orbit.center, map))
        return false;
    if (!asked->beam.shapes && !isnan(asked->beam.center_dt))
        map->center[DT] = asked->beam.center_dt;
    return true;
}

/* Bunches that meet the same RF are copies of one. */
static bool match_turn_to_optics(gaussian *given, kd_setup *setup, int64_t turn,
                                 double first_center)
{
    matched *beam = &given->asked.bunch.family.beam;
    if (!visit_bunches(beam, setup, turn, first_center))
        return false;
    for (int64_t i = 0; i < setup->bunch_count; i++) {
        const kd_bunch *bunch = &setup->bunches[i];
        if (bunch->turn != turn)
            continue;
        double near =
            turn == 0 && bunch->place == 0 ? beam->center_dt : first_center + bunch->place;
        if (beam->shapes)
            near = center_of(beam, i).first + bunch->place;
        if (beam->like[i] != i)
            given->maps[i] = given->maps[beam->like[i]];
        else if (!match(given, setup, near, bunch->place, &given->maps[i]))
            return false;
    }
    return true;
}

static bool take_equilibrium(gaussian *given, kd_setup *setup)
{
    sized *sizes = &given->asked.bunch.family;
    const double normalising = setup->reference->beta * setup->reference->gamma;
    kd_settled_beam found;
    if (!find_equilibrium(setup, sizes->beam.center_dt, &found))
        return false;
    given->settled = isnan(given->x.emittance) && isnan(given->y.emittance) &&
                     isnan(sizes->sigma_dt) && isnan(sizes->sigma_dE);
    if (isnan(given->x.emittance))
        given->x.emittance = found.emittances[0] * normalising;
    if (isnan(given->y.emittance))
        given->y.emittance = found.emittances[1] * normalising;
    if (isnan(sizes->sigma_dt) && found.covariance[DT][DT] > 0) {
        sizes->sigma_dt = sqrt(found.covariance[DT][DT]);
        given->asked.kept_spread = sqrt(found.covariance[DE][DE]);
    }
    return true;
}

static bool complete_sizes(gaussian *given, kd_setup *setup)
{
    if (given->equilibrium && !take_equilibrium(given, setup))
        return false;
    const char *missing = isnan(given->asked.bunch.family.sigma_dt) ? "sigma_dt" : NULL;
    missing = isnan(given->y.emittance) ? "y.emittance" : missing;
    missing = isnan(given->x.emittance) ? "x.emittance" : missing;
    return !missing ||
           setup->fail(setup, missing, "%s",
                       given->equilibrium
                           ? "missing, and that mode has no equilibrium; give it, or give the ring "
                             "\"radiation\" that damps it and RF that restores the loss"
                           : "missing; give it, or \"equilibrium\": true in a ring that radiates");
}

static bool create(void *self, kd_setup *setup)
{
    gaussian *given = self;
    const matched *beam = self;
    const bool own_optics = !isnan(given->x.beta),
               matches = isnan(given->asked.bunch.family.sigma_dE);
    if (own_optics == (bool)isnan(given->y.beta) || (own_optics && matches) ||
        (!own_optics && (given->x.alpha != 0 || given->y.alpha != 0)))
        return setup->fail(setup, NULL,
                           "give \"beta\" in both planes and \"sigma_dE\", or leave \"beta\" and "
                           "\"alpha\" to the lattice");
    /* This also names any fault of the optics, before the slip is asked of them. */
    kd_oscillations first = {0};
    if (!complete_sizes(given, setup) ||
        !(given->maps = setup->allocate(setup, setup->bunch_count, sizeof(linear_map))) ||
        !(own_optics ? find_modes(given, setup, beam->center_dt, &first)
                     : setup->find_oscillations(setup, beam->center_dt,
                                                given->asked.bunch.family.sigma_dt, &first)) ||
        !fill_unless_short(&given->asked, setup, false))
        return false;
    const double center = isnan(beam->center_dt) ? first.orbit[DT] : beam->center_dt;
    for (int64_t turn = -1; (turn = next_injection(setup, turn)) >= 0;)
        if (!match_turn_to_optics(given, setup, turn, center))
            return false;
    return setup->add_buffer(setup, "points", beam->shapes ? beam->well.cells + 1 : 0) &&
           setup->add_map(setup, beam->shapes ? "fill_well" : "draw");
}

static void draw_bunch(const void *self, const kd_bunch *bunch, int64_t index, void *constants)
{
    const matched *beam = self;
    kd_constants *c = constants;
    c->seed = (uint32_t)beam->seed;
    c->map = ((const gaussian *)self)->maps[index];
    if (beam->shapes)
        c->outline = outline_of(beam, index, 0, 0, c->points);
    if (beam->shapes && !isnan(beam->center_dt))
        c->map.center[DT] = beam->center_dt - center_of(beam, index).first;
    c->map.center[DT] += bunch->dt;
    c->map.center[DE] += bunch->dE + beam->keeping_up[index];
}

static kd_bunch_sizes asked_sizes(const void *self)
{
    const gaussian *given = self;
    const sized *sizes = &given->asked.bunch.family;
    return (kd_bunch_sizes){
        {given->x.emittance, given->y.emittance}, sizes->sigma_dt, sizes->sigma_dE};
}

static const void *extension(const char *name)
{
    static const kd_ext_sizes sizes = {asked_sizes};
    return strcmp(name, KD_EXT_SIZES) == 0 ? &sizes : gaussian_extension(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_DISTRIBUTION,
    .type = "gaussian_6d",
    .version = "1.1",
    .help =
        "Gaussian bunches in six dimensions, matched to the closed orbit, the optics and the RF",
    .parameters = parameters,
    .example =
        "{\"x\": {\"emittance\": 2e-6, \"beta\": 40}, \"y\": {\"emittance\": 1e-6, \"beta\": 20, "
        "\"alpha\": 1}, \"sigma_dt\": 4e-10, \"sigma_dE\": 2e7, \"center_dt\": 2.5e-9}",
    .self_size = sizeof(gaussian),
    .create = create,
    .draw = draw_bunch,
    .extension = extension,
};
