#include "kernel.h"

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    int64_t every;
    double time_unit, energy_unit;
} moments;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(moments, every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .fallback = "1", .help = "records in turns 0, every, 2 every, ..."},
    {0}};

enum { ALIVE, MEAN_DT, MEAN_DE, SIGMA_DT, SIGMA_DE, EMITTANCE };
static const kd_field fields[] = {{"alive", ""},
                                  {"mean_dt", "s"},
                                  {"mean_dE", "eV"},
                                  {"sigma_dt", "s"},
                                  {"sigma_dE", "eV"},
                                  {"emittance", "eV s"},
                                  {0}};

/* A deposit's sum: a double and what rounding it left out. */
typedef struct {
    double high, low;
} wide;

typedef struct {
    double count;
    wide sums[5];
} totals;

/* (n sum(ab) - sum(a) sum(b))/n^2. The leading products are taken exactly, since they all but
 * cancel for a short bunch far from dt = 0. */
static double covariance(double n, wide ab, wide a, wide b)
{
    const double first = n * ab.high, second = a.high * b.high;
    const double rest = (fma(n, ab.high, -first) - fma(a.high, b.high, -second)) +
                        (n * ab.low - (a.high * b.low + a.low * b.high));
    return ((first - second) + rest) / (n * n);
}

static double root(double square)
{
    return square < 0 ? 0 : sqrt(square);
}

static void convert(const void *self, const void *contents, double *values)
{
    const moments *monitor = self;
    const double n = ((const totals *)contents)->count;
    const wide *sums = ((const totals *)contents)->sums;
    const double tt = covariance(n, sums[SUM_TT], sums[SUM_T], sums[SUM_T]);
    const double ee = covariance(n, sums[SUM_EE], sums[SUM_E], sums[SUM_E]);
    const double te = covariance(n, sums[SUM_TE], sums[SUM_T], sums[SUM_E]);
    values[ALIVE] = n;
    values[MEAN_DT] = sums[SUM_T].high / n * monitor->time_unit;
    values[MEAN_DE] = sums[SUM_E].high / n * monitor->energy_unit;
    values[SIGMA_DT] = root(tt) * monitor->time_unit;
    values[SIGMA_DE] = root(ee) * monitor->energy_unit;
    values[EMITTANCE] = KD_PI * root(tt * ee - te * te) * monitor->time_unit * monitor->energy_unit;
}

static bool create(void *self, kd_setup *setup)
{
    moments *monitor = self;
    /* Wide enough that strays rarely take the slow route, yet 1e-13 of a turn is resolved. */
    monitor->time_unit = ldexp(128, ilogb(setup->reference->period));
    monitor->energy_unit = ldexp(32, ilogb(setup->reference->momentum));
    const kd_buffer *sums = setup->add_deposit(setup, "powers", "sums", 1, monitor->every, NULL);
    return setup->add_record(setup, sums, monitor->every, fields, convert);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const moments *monitor = self;
    kd_constants *c = constants;
    (void)reference, (void)state;
    c->per_time = 1 / monitor->time_unit;
    c->per_energy = 1 / monitor->energy_unit;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "moments",
    .version = "1.0",
    .help = "Records the survivors, centroids, rms spreads and rms emittance of the whole beam",
    .parameters = parameters,
    .self_size = sizeof(moments),
    .create = create,
    .turn = turn,
};
