#include "kernel.h"

#include "../../common/profile.h"
#include "../../common/subjects.h"
#include "../covariance.h"

#include <math.h>

typedef struct {
    int64_t every;
    const char *profile;

    const kd_buffer *counts; /* or NULL */
    double time_unit, energy_unit;
} moments;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(moments, every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .fallback = "1", .help = "records in turns 0, every, 2 every, ..."},
    {KD_PARAMETER(moments, profile, KD_TEXT), .absent = "the whole beam",
     .help = "name of a profile; each field is then a list, with the bunch in each of its windows"},
    {0}};

enum { ALIVE, MEAN_DT, MEAN_DE, SIGMA_DT, SIGMA_DE, EMITTANCE, FIELDS };
static const kd_field fields[] = {{"alive", "", 0},      {"mean_dt", "s", 0},
                                  {"mean_dE", "eV", 0},  {"sigma_dt", "s", 0},
                                  {"sigma_dE", "eV", 0}, {"emittance", "eV s", 0}};

/* The record has its fields `stride` apart, which is the number of bunches. */
static void convert_bunch(const moments *monitor, const double *deposit, int64_t bunch,
                          int64_t stride, double *values)
{
    const double n = kd_deposit_count(deposit, bunch);
    wide sums[SUM_TE + 1];
    for (int64_t k = 0; k <= SUM_TE; k++)
        sums[k] = (wide){kd_deposit_sum(deposit, stride, bunch, k),
                         kd_deposit_remainder(deposit, stride, bunch, k)};
    const double tt = covariance(n, sums[SUM_TT], sums[SUM_T], sums[SUM_T]);
    const double ee = covariance(n, sums[SUM_EE], sums[SUM_E], sums[SUM_E]);
    const double te = covariance(n, sums[SUM_TE], sums[SUM_T], sums[SUM_E]);
    values[ALIVE * stride] = n;
    values[MEAN_DT * stride] = sums[SUM_T].high / n * monitor->time_unit;
    values[MEAN_DE * stride] = sums[SUM_E].high / n * monitor->energy_unit;
    values[SIGMA_DT * stride] = root(tt) * monitor->time_unit;
    values[SIGMA_DE * stride] = root(ee) * monitor->energy_unit;
    values[EMITTANCE * stride] =
        KD_PI * root(tt * ee - te * te) * monitor->time_unit * monitor->energy_unit;
}

static int64_t bunch_count(const moments *monitor)
{
    return monitor->counts ? window_count(monitor->counts) : 1;
}

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    (void)constants;
    for (int64_t bunch = 0; bunch < bunch_count(self); bunch++)
        convert_bunch(self, contents, bunch, bunch_count(self), values + bunch);
}

static bool create(void *self, kd_setup *setup)
{
    moments *monitor = self;
    /* Wide enough that strays rarely take the slow route, yet 1e-13 of a turn is resolved. */
    monitor->time_unit = ldexp(128, ilogb(setup->reference->period));
    monitor->energy_unit = ldexp(32, ilogb(setup->reference->momentum));
    kd_field *listed = setup->allocate(setup, FIELDS + 1, sizeof *listed);
    if (!listed ||
        (monitor->profile && !(monitor->counts = use_bunch_profile(setup, monitor->profile))) ||
        (monitor->counts ? !add_slots(setup, monitor->counts)
                         : !setup->add_buffer(setup, "slots", 0)))
        return false;
    for (int k = 0; k < FIELDS; k++)
        listed[k] =
            (kd_field){fields[k].name, fields[k].unit, monitor->counts ? bunch_count(monitor) : 0};
    const kd_buffer *sums =
        setup->add_deposit(setup, monitor->counts ? "powers_in_windows" : "powers", "sums",
                           bunch_count(monitor), monitor->every, NULL);
    return setup->add_record(setup, sums, monitor->every, listed, convert);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const moments *monitor = self;
    kd_constants *c = constants;
    (void)state;
    if (monitor->counts) {
        c->layout = lay_out_windows(monitor->counts, reference);
        c->end = (kd_real)window_bins(monitor->counts);
    }
    c->per_time = 1 / monitor->time_unit;
    c->per_energy = 1 / monitor->energy_unit;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "moments",
    .version = "1.0",
    .help = "Records the survivors, centroids, rms spreads and rms emittance of the beam, or of "
            "each bunch",
    .parameters = parameters,
    .self_size = sizeof(moments),
    .create = create,
    .turn = turn,
    .takes_windows = true,
    .extension = steady_about_monitors,
};
