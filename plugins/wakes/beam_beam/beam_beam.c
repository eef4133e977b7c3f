#include "kernel.h"

#include "../../common/subjects.h"
#include "bunch.h"

static bool is_anywhere(place p)
{
    return p.x != 0 || p.px != 0 || p.y != 0 || p.py != 0 || p.dt != 0 || p.dE != 0;
}

/* The key of the first list that has neither one number nor `count`, or NULL. */
static const char *misfit(const void *lists, const kd_parameter *keys, int64_t count)
{
    for (; keys->name; keys++) {
        const kd_numbers *list = (const kd_numbers *)((const char *)lists + keys->offset);
        if (list->count > 1 && list->count != count)
            return keys->name;
    }
    return NULL;
}

static bool has_any(const void *lists, const kd_parameter *keys)
{
    for (; keys->name; keys++)
        if (((const kd_numbers *)((const char *)lists + keys->offset))->count > 0)
            return true;
    return false;
}

static bool check_sizes(const beam_beam *b, kd_setup *setup)
{
    const bool by_moments = has_any(&b->moments, moment_parameters);
    if (by_moments ? !b->moments.x_x.count || !b->moments.y_y.count || !isnan(b->sigma_x) ||
                         !isnan(b->sigma_y) || !isnan(b->beta_x) || !isnan(b->beta_y)
                   : isnan(b->sigma_x + b->sigma_y))
        return setup->fail(setup, NULL,
                           "give either \"sigma_x\" and \"sigma_y\", in 6D with \"beta_x\" and "
                           "\"beta_y\", or \"moments\" with \"x_x\" and \"y_y\"");
    if (!b->is_thin && !by_moments && isnan(b->beta_x + b->beta_y))
        return setup->fail(setup, isnan(b->beta_x) ? "beta_x" : "beta_y",
                           "missing; a 6D lens needs it for the other bunch's size off its waist");
    return true;
}

static bool check_thin(const beam_beam *b, kd_setup *setup)
{
    const place *less = &b->subtract;
    if (b->half_crossing_angle != 0 || b->crab_angle != 0 || b->slices > 0 ||
        !isnan(b->center_dt) || has_any(&b->bunch, slice_parameters))
        return setup->fail(setup, "sigma_dt",
                           "missing; angles, slices and \"center_dt\" need a bunch with a length");
    return !is_anywhere((place){less->x, 0, less->y, 0, less->dt, less->dE}) ||
           setup->fail(setup, "subtract", "a 4D lens changes only px and py; leave out the rest");
}

static bool check_thick(const beam_beam *b, kd_setup *setup)
{
    if (isnan(b->center_dt))
        return setup->fail(setup, "center_dt",
                           "missing; give the dt of this beam's bunch, which is 0 with a "
                           "\"cavity\" that is stable there");
    if (!isnan(b->speed))
        return setup->fail(setup, "speed", "in 6D both beams are as fast as light; leave it out");
    if (!isnan(b->sigma_dt) && (has_any(&b->bunch, slice_parameters) || b->boosted))
        return setup->fail(setup, "sigma_dt",
                           "it cuts a Gaussian into slices, and \"bunch\" and \"boosted\" are for "
                           "slices of your own; give one or the other");
    if (isnan(b->sigma_dt) && b->slices > 0 && b->slices != b->bunch.dt.count)
        return setup->fail(setup, "slices", "\"bunch\" has %lld; leave it out",
                           (long long)b->bunch.dt.count);
    if (setup->reference->gamma < 10)
        setup->warn(setup, NULL,
                    "the 6D map is for beams as fast as light, but gamma is %.3g; a 4D lens holds "
                    "at any speed",
                    setup->reference->gamma);
    return true;
}

/* Whether the moments are those of a beam, as far as each pair of coordinates shows. */
static bool is_possible(second_moments m)
{
    const double room = 1 + 1e-9;
    return m.x_x > 0 && m.x_y * m.x_y < m.x_x * m.y_y && m.px_px >= 0 && m.py_py >= 0 &&
           m.x_px * m.x_px <= room * m.x_x * m.px_px && m.y_py * m.y_py <= room * m.y_y * m.py_py;
}

static bool check_slices(const beam_beam *b, kd_setup *setup)
{
    const char *moment = misfit(&b->moments, moment_parameters, b->slices),
               *other = misfit(&b->bunch, slice_parameters, b->slices);
    if (moment || other)
        return setup->fail(setup, moment ? "moments" : "bunch",
                           "give \"%s\" one number, or one for each of the %lld slices",
                           moment ? moment : other, (long long)b->slices);
    for (int64_t i = 0; i < b->slices; i++)
        if (share_of(b, i) != 0 && !is_possible(moments_of(b, i)))
            return setup->fail(setup, "moments",
                               "no beam has those of slice %lld; a mean square must be above 0, "
                               "and x_y^2 below x_x y_y, and so on",
                               (long long)i);
    return true;
}

static bool count_slices(beam_beam *b, kd_setup *setup)
{
    const double speed = setup->reference->beta * KD_SPEED_OF_LIGHT;
    const double wanted = b->slices > 0         ? (double)b->slices
                          : !isnan(b->sigma_dt) ? slices_needed(b, speed)
                                                : fmax(1, (double)b->bunch.dt.count);
    if (wanted > MOST_SLICES)
        return setup->fail(setup, NULL,
                           "it takes %.0f slices, and the limit is %d; check the sizes, or give "
                           "\"slices\"",
                           wanted, MOST_SLICES);
    b->slices = wanted >= 1 ? (int64_t)wanted : 1;
    if (isnan(b->sigma_dt))
        return true;
    if ((b->leads = setup->allocate(setup, b->slices, sizeof *b->leads)))
        cut_gaussian(b->leads, b->slices);
    return b->leads != NULL;
}

static crossing crossing_of(double angle, double plane)
{
    const double sine = kd_sinpi_double(angle / KD_PI), cosine = sqrt(1 - sine * sine);
    return (crossing){sine,
                      cosine,
                      sine / cosine,
                      1 / cosine,
                      plane == 0 ? 1 : kd_cospi_double(plane / KD_PI),
                      kd_sinpi_double(plane / KD_PI)};
}

/* The constants are those of the ends, and then of each slice. */
static bool create(void *self, kd_setup *setup)
{
    beam_beam *b = self;
    b->is_thin = isnan(b->sigma_dt) && b->bunch.dt.count == 0;
    b->angle = crossing_of(b->half_crossing_angle, b->crossing_plane);
    if (b->keep_orbit && is_anywhere(b->subtract))
        return setup->fail(setup, "subtract", "\"keep_orbit\" finds it; give one or the other");
    if (!check_sizes(b, setup) || !(b->is_thin ? check_thin : check_thick)(b, setup) ||
        !count_slices(b, setup) || !check_slices(b, setup))
        return false;
    if (b->is_thin)
        return setup->add_map(setup, "thin_lens");
    setup->add_map_with(setup, "enter", 0);
    for (int64_t i = 0; i < b->slices; i++)
        if (share_of(b, i) != 0)
            setup->add_map_with(setup, "meet_slice", 1 + i);
    return setup->add_map_with(setup, "leave", 0);
}

static lens lens_of(const beam_beam *b, double strength, double beta)
{
    const second_moments m = moments_of(b, 0);
    const double other = isnan(b->speed) ? beta : b->speed;
    lens own = {b->orbit.x + b->separation_x,
                b->orbit.y + b->separation_y,
                cross_section_of(m.x_x, m.x_y, m.y_y),
                strength * (1 + beta * other) / (beta + other),
                b->scale * b->subtract.px,
                b->scale * b->subtract.py};
    if (b->keep_orbit) {
        const gaussian_field field =
            field_at(&own.section, b->orbit.x - own.center_x, b->orbit.y - own.center_y);
        own.less_px = own.strength * field.x;
        own.less_py = own.strength * field.y;
    }
    return own;
}

static place add_scaled(place a, double factor, place b)
{
    return (place){a.x + factor * b.x,   a.px + factor * b.px, a.y + factor * b.y,
                   a.py + factor * b.py, a.dt + factor * b.dt, a.dE + factor * b.dE};
}

static void set_slices(const beam_beam *b, double strength, const kd_reference *reference,
                       kd_constants *c)
{
    const double speed = reference->beta * KD_SPEED_OF_LIGHT,
                 energy = reference->beta * reference->momentum;
    const place orbit = add_scaled(b->orbit, 1, (place){.dt = b->center_dt});
    const place center = add_scaled(orbit, 1, (place){.x = b->separation_x, .y = b->separation_y});
    gate *ends = &c[0].ends;
    *ends = (gate){
        center,    add_scaled(center, -b->scale, b->subtract), b->angle, speed, 1 / speed, energy,
        1 / energy};
    place visitor = entered(orbit, ends);
    for (int64_t i = 0; i < b->slices; i++) {
        if (share_of(b, i) == 0)
            continue;
        const ray r = center_of(b, i, speed);
        c[1 + i].one = (slice){.x = r.x,
                               .px = r.px,
                               .y = r.y,
                               .py = r.py,
                               .dt = b->center_dt - r.z * b->angle.cosine / speed,
                               .reach = speed * b->angle.secant / 2,
                               .moments = moments_of(b, i),
                               .strength = strength * share_of(b, i),
                               .energy = energy};
        if (b->keep_orbit)
            visitor = kicked(visitor, &c[1 + i].one);
    }
    if (b->keep_orbit)
        ends->back = add_scaled(center, -1, add_scaled(left(visitor, ends), -1, orbit));
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const beam_beam *b = self;
    kd_constants *c = constants;
    /* m: far away, the kick is this over the distance. */
    const double strength = b->scale * b->intensity * b->charge * reference->charge *
                            KD_ELEMENTARY_CHARGE /
                            (2 * KD_PI * KD_VACUUM_PERMITTIVITY * reference->momentum);
    (void)state;
    if (b->is_thin)
        c->thin = lens_of(b, strength, reference->beta);
    else
        set_slices(b, strength, reference, c);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "beam_beam",
    .version = "1.0",
    .help = "The kick of an oncoming Gaussian bunch that does not change, in 4D or 6D",
    .parameters = parameters,
    .example = "{\"intensity\": 1e12, \"charge\": 1, \"sigma_x\": 2e-3, \"sigma_y\": 1e-3, "
               "\"beta_x\": 2, \"beta_y\": 1, \"sigma_dt\": 4e-10, \"center_dt\": 2.5e-9, "
               "\"half_crossing_angle\": 0.01, \"slices\": 3}",
    .self_size = sizeof(beam_beam),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .extension = steady_about_wakes,
};
