#include "kernel.h"

#include "../../common/absent.h"
#include "../../common/profile.h"
#include "../../common/subjects.h"
#include "../self_field.h"

#include <kickdrift/ext/envelope.h>
#include <kickdrift/ext/inspection.h>
#include <math.h>

typedef struct {
    double intensity, span, sigma_x, sigma_y, sigma_dt, center_x, center_y, center_dt;
    int64_t harmonic;
    bool follow;
    const char *profile;

    const kd_envelope *matched; /* if it takes the sizes of the lattice's beam */
    const kd_buffer *windows;   /* or NULL */
    const kd_buffer *bunches;   /* if it follows */
    double copies;              /* of the matched bunch in a turn, or 0 */
    double rf_period, time_unit;
} space_charge;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(space_charge, intensity, KD_PROGRAM), .range = KD_AT_LEAST(0),
     .absent = "that of the beam, unless the sizes are given",
     .help = "real particles in a bunch, or in a coasting beam"},
    {KD_PARAMETER(space_charge, span, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .help = "of the ring that this kick stands for"},
    {KD_PARAMETER(space_charge, sigma_x, KD_PROGRAM), .unit = "m", .range = KD_ABOVE(0),
     .absent = "that of the beam", .help = "rms size here"},
    {KD_PARAMETER(space_charge, sigma_y, KD_PROGRAM), .unit = "m", .range = KD_ABOVE(0),
     .absent = "that of the beam", .help = "rms size here"},
    {KD_PARAMETER(space_charge, sigma_dt, KD_PROGRAM), .unit = "s", .range = KD_ABOVE(0),
     .absent = "coasting if the other sizes are given, or else that of the beam",
     .help = "rms length of the Gaussian bunch"},
    {KD_PARAMETER(space_charge, center_x, KD_NUMBER), .unit = "m", .fallback = "0",
     .help = "of the beam"},
    {KD_PARAMETER(space_charge, center_y, KD_NUMBER), .unit = "m", .fallback = "0",
     .help = "of the beam"},
    {KD_PARAMETER(space_charge, center_dt, KD_PROGRAM), .unit = "s",
     .absent = "required with sigma_dt", .help = "of the bunch"},
    {KD_PARAMETER(space_charge, harmonic, KD_INTEGER), .range = KD_AT_LEAST(1),
     .absent = "one bunch", .help = "repeats the bunch in each bucket of this harmonic"},
    {KD_PARAMETER(space_charge, follow, KD_BOOLEAN), .fallback = "false",
     .help = "measures the intensity, the centre and the sizes at every passage"},
    {KD_PARAMETER(space_charge, profile, KD_TEXT),
     .absent = "the whole beam is one bunch, or coasts",
     .help = "with follow: name of a profile, each of whose windows holds a bunch"},
    {0}};

static bool has_sizes(const space_charge *own)
{
    return !isnan(own->sigma_x) || !isnan(own->sigma_y);
}

/* The first key that is given although the beam decides it, or NULL. */
static const char *find_needless_key(const space_charge *own)
{
    const struct {
        const char *key;
        bool given;
    } keys[] = {{"sigma_x", !isnan(own->sigma_x)},
                {"sigma_y", !isnan(own->sigma_y)},
                {"sigma_dt", !isnan(own->sigma_dt)},
                {"center_x", own->center_x != 0},
                {"center_y", own->center_y != 0},
                {"harmonic", own->harmonic != 0},
                {"center_dt", own->follow && !isnan(own->center_dt)},
                {"intensity", own->follow && !isnan(own->intensity)}};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (keys[i].given)
            return keys[i].key;
    return NULL;
}

static bool add_no_buffers(kd_setup *setup)
{
    return add_empty_buffers(setup, KD_WORDS("slots", "sums", "second_sums", "bunches"));
}

static bool create_given(const space_charge *own, kd_setup *setup)
{
    if (isnan(own->sigma_x) || isnan(own->sigma_y))
        return setup->fail(setup, isnan(own->sigma_x) ? "sigma_x" : "sigma_y",
                           "missing; give both sizes, or neither for those of the beam");
    if (isnan(own->intensity))
        return setup->fail(setup, "intensity", "missing; give it with the sizes");
    if (!isnan(own->sigma_dt) != !isnan(own->center_dt) || (own->harmonic && isnan(own->sigma_dt)))
        return setup->fail(setup, NULL,
                           "a bunch has \"sigma_dt\" and \"center_dt\"; give both, or for a "
                           "coasting beam neither");
    return add_no_buffers(setup) && setup->add_map(setup, "kick");
}

/* A bunch that fits a bucket is repeated in each, so it does not matter which are filled. */
static bool create_matched(space_charge *own, kd_setup *setup, const kd_ext_envelope *host)
{
    if (!(own->matched = host->find(setup)))
        return false;
    if (isnan(own->intensity) && isnan(own->matched->particles))
        return setup->fail(setup, "intensity", "missing; give it here, or give the beam one");
    if (!isnan(own->matched->sigma_dt) && isnan(own->matched->center_dt) && isnan(own->center_dt))
        return setup->fail(setup, "center_dt",
                           "missing, and there is no bucket to tell where the bunch is; give it");
    own->copies = own->matched->sigma_dt < own->rf_period / 3
                      ? round(setup->reference->period / own->rf_period)
                      : 0;
    return add_no_buffers(setup) && setup->add_map(setup, "kick");
}

/* Without a profile, one window holds every dt. */
static bool create_following(space_charge *own, kd_setup *setup)
{
    if (own->profile && !(own->windows = use_bunch_profile(setup, own->profile)))
        return false;
    const int64_t count = own->windows ? window_count(own->windows) : 1;
    if (setup->bunch_count > 1 && count == 1)
        return setup->fail(setup, "profile",
                           "the beam has %lld bunches, and each has its own field; name a "
                           "profile that has a window on each",
                           (long long)setup->bunch_count);
    own->time_unit = ldexp(128, ilogb(setup->reference->period));
    return add_slots(setup, own->windows ? own->windows : &(kd_buffer){0}) &&
           (own->bunches = setup->add_buffer(setup, "bunches", count * FIELDS)) &&
           setup->add_deposit(setup, "measure", "sums", 2 * count, 1,
                              "outside the profile's windows, and have no space charge") &&
           setup->add_solve(setup, "describe", count, 1) &&
           setup->add_deposit(setup, "measure", "second_sums", 2 * count, ONLY_AT_FIRST, NULL) &&
           setup->add_solve(setup, "describe_again", count, ONLY_AT_FIRST) &&
           setup->add_map(setup, "follow");
}

static bool create(void *self, kd_setup *setup)
{
    space_charge *own = self;
    if (own->profile && !own->follow)
        return setup->fail(setup, "profile",
                           "a frozen kick measures nothing; leave it out, or add \"follow\": true");
    if (has_sizes(own) && !own->follow)
        return create_given(own, setup);
    if (find_needless_key(own))
        return setup->fail(setup, find_needless_key(own), "%s",
                           own->follow ? "with \"follow\" it is measured; leave it out"
                                       : "without \"sigma_x\" and \"sigma_y\" it is that of the "
                                         "beam; give those too, or leave it out");
    if (setup->noiseless)
        return add_no_buffers(setup);
    const kd_ext_envelope *host = setup->extension(setup, KD_EXT_ENVELOPE);
    own->rf_period = host->rf_period(setup);
    return own->follow ? create_following(own, setup) : create_matched(own, setup, host);
}

static frozen_beam freeze(const space_charge *own, const kd_reference *reference)
{
    const kd_envelope given = {.center_x = own->center_x,
                               .center_y = own->center_y,
                               .xx = own->sigma_x * own->sigma_x,
                               .yy = own->sigma_y * own->sigma_y,
                               .sigma_dt = own->sigma_dt};
    const kd_envelope *beam = own->matched ? own->matched : &given;
    const bool bunched = !isnan(beam->sigma_dt);
    const double copies = own->matched ? own->copies : (double)own->harmonic;
    const double speed = reference->beta * KD_SPEED_OF_LIGHT;
    const double density =
        given_or(own->intensity, beam->particles) /
        (bunched ? sqrt(2 * KD_PI) * beam->sigma_dt * speed : reference->circumference);
    return (frozen_beam){.center_x = beam->center_x,
                         .center_y = beam->center_y,
                         .section = cross_section_of(beam->xx, beam->xy, beam->yy),
                         .center_dt = bunched ? given_or(own->center_dt, beam->center_dt) : 0,
                         .per_length = bunched ? M_SQRT1_2 / beam->sigma_dt : 0,
                         .spacing = copies > 0 ? reference->period / copies : 0,
                         .per_spacing = copies / reference->period,
                         .strength = far_kick(own->span, reference, density)};
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const space_charge *own = self;
    kd_constants *c = constants;
    (void)state;
    if (own->matched || has_sizes(own))
        c->frozen = freeze(own, reference);
    if (!own->bunches)
        return;
    measuring *m = &c->measured;
    m->layout =
        own->windows ? lay_out_windows(own->windows, reference) : (window_layout){.buckets = 1};
    m->end = own->windows ? (double)window_bins(own->windows) : 1;
    m->per_time = 1 / own->time_unit;
    m->period = reference->period;
    m->longest = KD_COASTING_LENGTH * reference->period;
    m->strength =
        far_kick(own->span, reference, reference->weight / (reference->beta * KD_SPEED_OF_LIGHT));
    m->bunch_count = (int32_t)(own->bunches->length / FIELDS);
}

static double strength(const void *self, const kd_reference *reference, double particles)
{
    const space_charge *own = self;
    return has_sizes(own) ? 0 : far_kick(own->span, reference, given_or(own->intensity, particles));
}

static const kd_buffer *inspected(const void *self)
{
    return ((const space_charge *)self)->bunches;
}

static void inspect(const void *self, const void *contents, kd_review *review)
{
    const space_charge *own = self;
    double least = 0, most = 0;
    for (int64_t item = LENGTH; item < own->bunches->length; item += FIELDS) {
        least = fmin(least, ((const double *)contents)[item]);
        most = fmax(most, ((const double *)contents)[item]);
    }
    if (least < 0)
        review->warn(review, NULL,
                     "a bunch has no length or no width, and gets no kick; give it both, and "
                     "spread a coasting beam round the ring");
    else if (own->rf_period > 0 && most > 0.4 * own->rf_period)
        review->warn(review, "profile",
                     "the beam spreads over several RF buckets, and is taken for one long bunch; "
                     "name a profile that has a window on each bunch, or remove the uncaptured "
                     "particles by a cut");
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
    .type = "space_charge",
    .version = "1.1",
    .help = "The transverse kick of a Gaussian beam, which is frozen or follows the tracked one",
    .parameters = parameters,
    .example = "{\"intensity\": 1e13, \"span\": 1000, \"sigma_x\": 2e-3, \"sigma_y\": 1e-3}",
    .self_size = sizeof(space_charge),
    .create = create,
    .turn = turn,
    .takes_windows = true,
    .extension = extension,
};
