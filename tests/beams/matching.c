/* Matched distributions against theory, and against tracking. */
#include "support.h"

#define BEAM(intensity, distribution)                                                              \
    "'beam': {'intensity': " #intensity ", 'particles': 1e5, 'distribution': {" distribution "}}"
#define BINOMIAL(exponent, size) "'type': 'binomial', 'exponent': " #exponent ", " size
#define THERMAL(size) "'type': 'thermal', " size
#define RF(harmonic, voltage, phase)                                                               \
    "{'type': 'rf_kick', 'harmonic': " #harmonic ", 'voltage': " #voltage ", 'phase': " #phase "}"
#define RING(particle, transition, gain)                                                           \
    "'ring': {'particle': '" particle                                                              \
    "', 'circumference': 6911.56, 'gamma_transition': " #transition                                \
    ", 'total_energy': {'turn': [0, 1e3], 'value': [26e9, " #gain "]}}"
#define FLAT RING("proton", 18, 26e9)
#define MAIN RF(4620, 4e6, 0)
#define FLATTENED MAIN "," RF(9240, 2e6, 0)
#define SPLIT MAIN "," RF(9240, 3.6e6, 0)
#define WAKES                                                                                      \
    PROFILE(100)                                                                                   \
    "," IMPEDANCE("{'type': 'inductive', 'z_over_n': 4}, {'type': 'resonator', "                   \
                  "'shunt_impedance': 8e4, 'frequency': 2e8, 'quality_factor': 1}")

enum { COUNT = 100000 };

/* Of the ring FLAT with the system MAIN. */
typedef struct {
    double period, omega, inertia, tune, half_height;
} theory;

static theory flat_ring(void)
{
    const double beta2 = 1 - pow(PROTON_MASS / 26e9, 2), slip = 1.0 / (18 * 18) - (1 - beta2);
    const double period = 6911.56 / (sqrt(beta2) * KD_SPEED_OF_LIGHT),
                 inertia = beta2 * 26e9 / slip;
    return (theory){period, 2 * G_PI * 4620 / period, inertia,
                    sqrt(4620 * 4e6 / (2 * G_PI * inertia)),
                    sqrt(2 * 4e6 * inertia / (G_PI * 4620))};
}

typedef struct {
    double *dt, *dE;
    double mean_dt, mean_dE, sigma_dt, sigma_dE;
} cloud;

static void cloud_clear(cloud *beam)
{
    g_free(beam->dt);
    g_free(beam->dE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cloud, cloud_clear)

static cloud look_at(kd_tracker *tracker)
{
    cloud beam = {.dt = column(tracker, "dt"), .dE = column(tracker, "dE")};
    double t = 0, e = 0, tt = 0, ee = 0;
    for (int i = 0; i < COUNT; i++) {
        const double x = beam.dt[i] - beam.dt[0], y = beam.dE[i] - beam.dE[0];
        t += x / COUNT, e += y / COUNT, tt += x * x / COUNT, ee += y * y / COUNT;
    }
    beam.mean_dt = beam.dt[0] + t;
    beam.mean_dE = beam.dE[0] + e;
    beam.sigma_dt = sqrt(tt - t * t);
    beam.sigma_dE = sqrt(ee - e * e);
    return beam;
}

static cloud draw(const char *text)
{
    g_autoptr(kd_tracker) tracker = start(text, &on_cpu);
    return look_at(tracker);
}

/* The largest change of a mean or a spread, in rms spreads, at 24 times `stride` turns apart. For
 * 1e5 particles sampling alone gives up to about 1%. */
static double unrest_of(kd_tracker *tracker, int stride)
{
    g_auto(cloud) first = look_at(tracker);
    double most = 0;
    for (int look = 0; look < 24; look++) {
        track(tracker, stride);
        g_auto(cloud) now = look_at(tracker);
        most = fmax(most, fabs(now.sigma_dt / first.sigma_dt - 1));
        most = fmax(most, fabs(now.sigma_dE / first.sigma_dE - 1));
        most = fmax(most, fabs(now.mean_dt - first.mean_dt) / first.sigma_dt / 2);
        most = fmax(most, fabs(now.mean_dE - first.mean_dE) / first.sigma_dE / 2);
    }
    g_test_message("unrest %.4f, sigma_dt %g, sigma_dE %g", most, first.sigma_dt, first.sigma_dE);
    return most;
}

static void assert_still(const char *text, int stride, const setting *where)
{
    g_autoptr(kd_tracker) tracker = start(text, where);
    g_assert_cmpfloat(unrest_of(tracker, stride), <, 0.008);
}

/* The largest gap between the cumulative distribution of dt and that of a line density. */
static double distance_to(const double *dt, double from, double step, const double *line, int cells)
{
    g_autofree double *counts = g_new0(double, cells);
    double total = 0, gap = 0, most = 0;
    for (int i = 0; i < COUNT; i++)
        counts[(int)CLAMP((dt[i] - from) / step, 0, cells - 1)]++;
    for (int k = 0; k < cells; k++)
        total += line[k];
    for (int k = 0; k < cells; k++) {
        gap += counts[k] / COUNT - line[k] / total;
        most = fmax(most, fabs(gap));
    }
    g_test_message("distance %.4f", most);
    return most;
}

/* Kolmogorov's bound, which a true sample passes in 999 cases of 1000. */
static const double sampling_distance = 1.95 / 316.2;

static void short_binomial(void)
{
    const theory ring = flat_ring();
    const double exponents[] = {0, 0.2, 0.5, 1, 2.5, 40}, length = 2e-11;
    for (size_t k = 0; k < G_N_ELEMENTS(exponents); k++) {
        const double mu = exponents[k], sigma = length / (2 * sqrt(2 * mu + 4));
        g_autofree char *text = g_strdup_printf(
            LATTICE(FLAT, BEAM(0, "'type': 'binomial', 'exponent': %g, 'full_length': 2e-11"),
                    MAIN "," DRIFT),
            mu);
        g_auto(cloud) beam = draw(text);
        assert_close(beam.sigma_dt, sigma, 0.007);
        assert_close(beam.sigma_dE, sigma * ring.inertia * 2 * G_PI * ring.tune / ring.period,
                     0.007);
        double line[200];
        for (int i = 0; i < 200; i++)
            line[i] = pow(1 - pow((i + 0.5) / 100 - 1, 2), mu + 0.5);
        g_assert_cmpfloat(
            distance_to(beam.dt, G_PI / ring.omega - length / 2, length / 200, line, 200), <,
            sampling_distance);
    }
}

/* In a stationary bucket H = dE^2 + (half height sin(phi/2))^2, once half the kick is added. */
static double highest_orbit(const cloud *beam)
{
    const theory ring = flat_ring();
    double most = 0;
    for (int i = 0; i < COUNT; i++) {
        const double phase = ring.omega * beam->dt[i];
        most =
            fmax(most, hypot((beam->dE[i] + 2e6 * sin(phase)) / ring.half_height, cos(phase / 2)));
    }
    return most;
}

static void sizes(void)
{
    const theory ring = flat_ring();
    g_auto(cloud) bag =
        draw(LATTICE(FLAT, BEAM(0, BINOMIAL(0, "'emittance': 0.5")), MAIN "," DRIFT));
    const double edge = highest_orbit(&bag);
    double area = 0;
    for (int i = 0; i < 10000; i++)
        area += 2 * ring.half_height * sqrt(fmax(0, edge * edge - pow(cos(G_PI * i / 1e4), 2))) *
                (2 * G_PI / ring.omega / 1e4);
    assert_close(area, 0.5, 0.004);

    g_auto(cloud) wide =
        draw(LATTICE(FLAT, BEAM(0, BINOMIAL(1.5, "'sigma_dt': 7e-10")), MAIN "," DRIFT));
    assert_close(wide.sigma_dt, 7e-10, 0.006);
    g_auto(cloud) high =
        draw(LATTICE(FLAT, BEAM(0, BINOMIAL(1, "'sigma_dE': 3e7")), MAIN "," DRIFT));
    assert_close(high.sigma_dE, 3e7, 0.006);
    g_auto(cloud) cut = draw(LATTICE(FLAT, BEAM(0, THERMAL("'sigma_dE': 3.6e7")), MAIN "," DRIFT));
    assert_close(cut.sigma_dE, 3.6e7, 0.006);
    assert_close(highest_orbit(&cut), 1, 0.002);
    g_auto(cloud) half = draw(LATTICE(FLAT, BEAM(0, THERMAL("'fwhm': 1e-12")), MAIN "," DRIFT));
    assert_close(half.sigma_dt, 1e-12 / sqrt(8 * log(2)), 0.006);
    g_auto(cloud) cold = draw(LATTICE(FLAT, BEAM(0, THERMAL("'emittance': 1e-3")), MAIN "," DRIFT));
    assert_close(2 * G_PI * cold.sigma_dt * cold.sigma_dE, 1e-3, 0.015);
}

static void fills_the_bucket_and_no_more(void)
{
    const theory ring = flat_ring();
    const char *format = LATTICE(FLAT, BEAM(0, BINOMIAL(0, "'emittance': %g")), MAIN "," DRIFT);
    const double area = 8 * ring.half_height / ring.omega;
    g_autofree char *full = g_strdup_printf(format, 0.997 * area);
    g_autofree char *over = g_strdup_printf(format, 1.002 * area);
    assert_still(full, 7, &on_cpu);
    assert_refused(over, "does not fit bucket 0 in turn 0, which holds at most");
}

static void charges_and_ramps(void)
{
    for (int variant = 0; variant < 4; variant++) {
        g_autofree char *text =
            g_strdup_printf(LATTICE("'ring': {'particle': '%s', 'circumference': 6911.56, %s,"
                                    "'total_energy': {'turn': [0, 1e3], 'value': [26e9, %g]}}",
                                    BEAM(0, BINOMIAL(1, "'full_length': 2.6e-9")), MAIN "," DRIFT),
                            variant % 2 ? "antiproton" : "proton",
                            variant / 2 ? "'momentum_compaction': -2e-3" : "'gamma_transition': 15",
                            variant % 3 ? 27e9 : 25e9);
        assert_still(text, 3, &on_cpu);
    }
}

static void several_systems(void)
{
    assert_still(LATTICE(FLAT, BEAM(0, BINOMIAL(1, "'emittance': 0.2")), FLATTENED "," DRIFT), 11,
                 &on_cpu);
    assert_still(
        LATTICE(FLAT, BEAM(0, THERMAL("'sigma_dt': 5e-10")), MAIN "," RF(18480, 1e6, 2) "," DRIFT),
        7, &on_cpu);
    assert_still(LATTICE(RING("proton", 18, 26.2e9), BEAM(0, BINOMIAL(0.5, "'emittance': 0.3")),
                         SPLIT "," DRIFT),
                 7, &on_cpu);
}

/* The minima lie where cos(phi - pi) = V1/(2 V2). */
static void double_well(void)
{
    const theory ring = flat_ring();
    const double middle = G_PI / ring.omega, apart = acos(4 / 7.2) / ring.omega;
    g_auto(cloud) both =
        draw(LATTICE(FLAT, BEAM(0, BINOMIAL(1, "'emittance': 0.02")), SPLIT "," DRIFT));
    assert_close(both.mean_dt, middle, 0.004);
    assert_close(both.sigma_dt, apart, 0.02);
    g_auto(cloud) one = draw(LATTICE(
        FLAT, BEAM(0, BINOMIAL(1, "'sigma_dt': 2e-11, 'center_dt': 3e-9")), SPLIT "," DRIFT));
    assert_close(one.mean_dt, middle + apart, 0.001);
    g_auto(cloud) spilt = draw(LATTICE(
        FLAT, BEAM(0, BINOMIAL(1, "'emittance': 0.4, 'center_dt': 3e-9")), SPLIT "," DRIFT));
    assert_close(spilt.mean_dt, middle, 0.004);
    assert_refused(LATTICE(FLAT, BEAM(0, BINOMIAL(1, "'sigma_dt': 2e-10")), SPLIT "," DRIFT),
                   "its well is flat or split");
}

#define LEP                                                                                        \
    "'ring': {'particle': 'electron', 'circumference': 26658.883, 'momentum_compaction': 2e-4, "   \
    "'total_energy': 45e9}"
#define HALF_DRIFT "{'type': 'drift', 'length': 13329.4415}"

/* At a tune of 0.09 the ellipse is tilted by a quarter, and 4% flatter than the smooth one. */
static void high_tune(void)
{
    assert_still(
        LATTICE(LEP, BEAM(0, BINOMIAL(1, "'sigma_dt': 1e-10")), RF(31320, 4e8, 0) "," DRIFT), 1,
        &on_cpu);
    assert_still(LATTICE(LEP, BEAM(0, THERMAL("'sigma_dt': 2e-11")), DRIFT "," RF(31320, 4e8, 0)),
                 1, &on_cpu);
    assert_still(LATTICE(LEP, BEAM(0, THERMAL("'sigma_dt': 2e-11")),
                         RF(31320, 6e8, 0) "," HALF_DRIFT "," RF(31320, 6e8, 0) "," HALF_DRIFT),
                 1, &on_cpu);
    /* Radiation takes 125 MeV a turn, and in one lump. Its damping is left out here. */
    assert_still(LATTICE(LEP, BEAM(0, THERMAL("'sigma_dt': 2e-11")),
                         HALF_DRIFT "," RF(
                             31320, 4e8,
                             0) "," HALF_DRIFT
                                ", {'type': 'synchrotron_radiation', 'quantum_excitation': false, "
                                "'radiation_integrals': [1, 2.1e-3, 1e-7, -4.1999e-3, 1e-9]}"),
                 1, &on_cpu);
}

static void moving_bucket(void)
{
    g_autoptr(kd_tracker) tracker =
        start(LATTICE(FLAT, BEAM(0, BINOMIAL(1, "'emittance': 0.1")),
                      "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': 4e6, 'frequency_offset': "
                      "500}," DRIFT),
              &on_cpu);
    g_auto(cloud) first = look_at(tracker);
    assert_close(first.mean_dE, -flat_ring().inertia * 500 * 2 * G_PI / flat_ring().omega, 0.01);
    track(tracker, 40);
    g_auto(cloud) later = look_at(tracker);
    assert_close(later.sigma_dt, first.sigma_dt, 0.008);
}

static void with_impedance(const setting *where)
{
    assert_still(
        LATTICE(FLAT, BEAM(2e11, BINOMIAL(1.5, "'emittance': 0.45")), WAKES "," MAIN "," DRIFT), 13,
        where);
    assert_still(LATTICE(RING("antiproton", 400, 26.3e9), BEAM(1e11, THERMAL("'sigma_dt': 4e-10")),
                         MAIN "," DRIFT "," WAKES),
                 7, where);

    g_auto(cloud) blind =
        draw(LATTICE(FLAT, BEAM(0, BINOMIAL(1.5, "'emittance': 0.45")), MAIN "," DRIFT));
    g_autoptr(kd_tracker) unmatched =
        start_with(LATTICE(FLAT, "'beam': {'intensity': 2e11}", WAKES "," MAIN "," DRIFT), where,
                   COUNT, blind.dt, blind.dE);
    g_assert_cmpfloat(unrest_of(unmatched, 3), >, 0.05);
}

/* A bunch of 10 ps, in linear RF. `strength` multiplies 1 ohm. */
typedef struct {
    double center, sigma, strength;
} natural_bunch;

static natural_bunch natural(void)
{
    const theory ring = flat_ring();
    return (natural_bunch){G_PI / ring.omega,
                           1e6 * ring.period / (ring.inertia * 2 * G_PI * ring.tune),
                           KD_ELEMENTARY_CHARGE * 1e9 / (1e12 / ring.inertia)};
}

static char *haissinski_lattice(const char *source)
{
    const natural_bunch free = natural();
    return g_strdup_printf(LATTICE(FLAT, BEAM(1e9, THERMAL("'sigma_dE': 1e6")),
                                   "{'type': 'profile', 'name': 'wall', 'bins': 400, 'from': "
                                   "%.17g, 'to': %.17g}," IMPEDANCE("%s") "," MAIN "," DRIFT),
                           free.center - 10 * free.sigma, free.center + 10 * free.sigma, source);
}

static void haissinski_resistance(void)
{
    const natural_bunch free = natural();
    const double a = 3, resistance = a * flat_ring().period / free.strength;
    g_autofree char *source = g_strdup_printf(
        "{'type': 'impedance_table', 'frequency': [0, 1e14], 'real': [%g, %g], 'imag': [0, 0]}",
        resistance, resistance);
    g_autofree char *text = haissinski_lattice(source);
    g_auto(cloud) beam = draw(text);
    double line[400];
    for (int i = 0; i < 400; i++) {
        const double x = (i + 0.5) / 20 - 10;
        line[i] = exp(-x * x / 2) / (1 / tanh(a / 2) + erf(x / G_SQRT2));
    }
    g_assert_cmpfloat(
        distance_to(beam.dt, free.center - 10 * free.sigma, free.sigma / 20, line, 400), <,
        sampling_distance);
    g_assert_cmpfloat(beam.mean_dt, <, free.center - 0.7 * free.sigma);
    assert_close(beam.sigma_dE, 1e6, 0.006);
}

/* ln y + y = ln peak + peak - x^2/2, for y = B lambda. The peak sets B, the area under y. */
static void check_inductance(double peak)
{
    const natural_bunch free = natural();
    double line[400], b = 0;
    for (int i = 0; i < 400; i++) {
        const double x = (i + 0.5) / 20 - 10;
        double low = 0, high = 1;
        for (int step = 0; step < 50; step++) {
            const double share = (low + high) / 2;
            *(log(share) + peak * (share - 1) > -x * x / 2 ? &high : &low) = share;
        }
        line[i] = low;
        b += peak * low * free.sigma / 20;
    }
    const char *format = "{'type': 'inductive', 'z_over_n': %.17g}";
    g_autofree char *source = g_strdup_printf(format, 2 * G_PI * b / free.strength);
    g_autofree char *text = haissinski_lattice(source);
    g_auto(cloud) beam = draw(text);
    g_assert_cmpfloat(
        distance_to(beam.dt, free.center - 10 * free.sigma, free.sigma / 20, line, 400), <,
        sampling_distance);
    if (peak > 0)
        return;
    g_autofree char *stronger = g_strdup_printf(format, 1.3 * 2 * G_PI * b / free.strength);
    g_autofree char *collapsing = haissinski_lattice(stronger);
    assert_refused(collapsing, "lower the intensity");
}

static void haissinski_inductance(void)
{
    check_inductance(1);
    check_inductance(8);
    check_inductance(-0.8);
}

/* The RF makes up for what a Gaussian bunch loses in a resistance, q^2 e N R/(2 sqrt(pi) sigma). */
static void parasitic_loss(void)
{
    const theory ring = flat_ring();
    g_auto(cloud) beam = draw(LATTICE(
        FLAT, BEAM(1e11, THERMAL("'sigma_dt': 2e-10")),
        PROFILE(500) "," IMPEDANCE("{'type': 'impedance_table', 'frequency': [0, 1e12], 'real': "
                                   "[1e4, 1e4], 'imag': [0, 0]}") "," MAIN "," DRIFT));
    double gain = 0;
    for (int i = 0; i < COUNT; i++)
        gain += 4e6 * sin(ring.omega * beam.dt[i]) / COUNT;
    assert_close(gain, KD_ELEMENTARY_CHARGE * 1e11 * 1e4 / (2 * sqrt(G_PI) * 2e-10), 0.04);
}

static char *measured_lattice(const double *line, int rows, double step, const char *format)
{
    g_autoptr(GString) table = g_string_new("dt,density\n");
    for (int i = 0; i < rows; i++)
        g_string_append_printf(table, "%.17g,%.17g\n", 1e-6 + (i + 0.5) * step, line[i]);
    g_autofree char *path = scratch_file("line.csv", table->str);
    return g_strdup_printf(format, path);
}

#define MEASURED "'type': 'measured', 'file': '%s'"

/* A histogram, with its noise, of a bunch that leans under its wake gives that bunch back. */
static void measured_bunch(void)
{
    g_auto(cloud) model =
        draw(LATTICE(RING("proton", 18, 26.5e9), BEAM(2e11, BINOMIAL(1.5, "'emittance': 0.35")),
                     WAKES "," MAIN "," DRIFT));
    double line[100] = {0};
    for (int i = 0; i < COUNT; i++)
        line[(int)(model.dt[i] / 5e-11)]++;
    g_autofree char *text = measured_lattice(
        line, 100, 5e-11,
        LATTICE(RING("proton", 18, 26.5e9), BEAM(2e11, MEASURED), WAKES "," MAIN "," DRIFT));
    g_autoptr(kd_tracker) tracker = start(text, &on_cpu);
    g_auto(cloud) beam = look_at(tracker);
    g_assert_cmpfloat(distance_to(beam.dt, 0, 5e-11, line, 100), <, sampling_distance);
    assert_close(beam.sigma_dE, model.sigma_dE, 0.01);
    g_assert_cmpfloat(unrest_of(tracker, 7), <, 0.008);
}

/* F = H (1 - H) is hollow, and in linear RF projects to (1 - x^2)^1.5 (1 + 4 x^2). */
static void measured_hollow_bunch(void)
{
    const theory ring = flat_ring();
    double line[200];
    for (int i = 0; i < 200; i++) {
        const double square = pow((i + 0.5) / 100 - 1, 2);
        line[i] = pow(1 - square, 1.5) * (1 + 4 * square);
    }
    g_autofree char *text =
        measured_lattice(line, 200, 1e-13, LATTICE(FLAT, BEAM(0, MEASURED), MAIN "," DRIFT));
    g_auto(cloud) beam = draw(text);
    const double center = G_PI / ring.omega,
                 aspect = ring.inertia * 2 * G_PI * ring.tune / ring.period;
    g_assert_cmpfloat(distance_to(beam.dt, center - 1e-11, 1e-13, line, 200), <, sampling_distance);
    for (int i = 0; i < COUNT; i++)
        beam.dt[i] = (pow(beam.dt[i] - center, 2) + pow(beam.dE[i] / aspect, 2)) / 1e-22;
    for (int i = 0; i < 200; i++)
        line[i] = (i + 0.5) * (199.5 - i);
    g_assert_cmpfloat(distance_to(beam.dt, 0, 1 / 200.0, line, 200), <, 2 * sampling_distance);
}

static void measured_misfits(void)
{
    g_autoptr(kd_tracker) tracker = start(
        LATTICE(FLAT, BEAM(0, "'type': 'measured', 'dt': [0, 1e-10, 2e-9], 'density': [0, 1, 0]"),
                MAIN "," DRIFT),
        &on_cpu);
    g_autofree char *warnings = all_warnings(tracker);
    assert_mentions(warnings, "has the measured shape");
    assert_refused(LATTICE(FLAT,
                           BEAM(0, "'type': 'measured', 'dt': [0, 1, 2], 'density': [0, 1, 0]"),
                           MAIN "," DRIFT),
                   "check that its dt is in seconds");
    assert_refused(
        LATTICE(FLAT, BEAM(0, "'type': 'measured', 'dt': [0, 1e-9, 2e-9], 'density': [0, -1, 0]"),
                MAIN "," DRIFT),
        "positive area");
}

static void refusals(void)
{
    assert_refused(LATTICE(FLAT, BEAM(0, "'type': 'thermal'"), MAIN "," DRIFT),
                   "give exactly one of");
    assert_refused(
        LATTICE(FLAT, BEAM(0, BINOMIAL(1, "'fwhm': 1e-9, 'emittance': 0.1")), MAIN "," DRIFT),
        "give exactly one of");
    assert_refused(LATTICE(FLAT, BEAM(0, THERMAL("'sigma_dt': 1")), MAIN "," DRIFT),
                   "sigma_dt: 1 s does not fit");
    assert_refused(LATTICE(FLAT, BEAM(0, THERMAL("'sigma_dt': 1e-10")), DRIFT), "no stable bucket");
    assert_refused(
        LATTICE(RING("proton", 18, 31e9), BEAM(0, THERMAL("'sigma_dt': 1e-10")), MAIN "," DRIFT),
        "no stable bucket");
    assert_refused(
        LATTICE(FLAT, BEAM(1e13, BINOMIAL(1, "'emittance': 0.5")), WAKES "," MAIN "," DRIFT),
        "beam.distribution");
    assert_refused(LATTICE(FLAT, BEAM(0, "'type': 'coasting', 'sigma_dE': 1, 'to': 1"), DRIFT),
                   "at most the revolution period");
}

static void coasting(void)
{
    const char *shapes[] = {"gaussian", "parabolic", "uniform"};
    const double kurtosis[] = {3, 15.0 / 7, 1.8}, even[] = {1, 1, 1, 1, 1, 1, 1, 1};
    for (int k = 0; k < 3; k++) {
        g_autofree char *text = g_strdup_printf(
            LATTICE(FLAT, BEAM(0, "'type': 'coasting', 'sigma_dE': 1e6, 'shape': '%s'"), DRIFT),
            shapes[k]);
        g_auto(cloud) beam = draw(text);
        double fourth = 0;
        for (int i = 0; i < COUNT; i++)
            fourth += pow(beam.dE[i] / beam.sigma_dE, 4) / COUNT;
        assert_close(beam.sigma_dE, 1e6, 0.007);
        assert_close(fourth, kurtosis[k], 0.015);
        g_assert_cmpfloat(distance_to(beam.dt, 0, flat_ring().period / 8, even, 8), <,
                          sampling_distance);
        g_assert_cmpfloat(fabsl(covariance_of(beam.dt, beam.dE, COUNT)), <,
                          0.01 * beam.sigma_dt * 1e6);
    }
    g_auto(cloud) span = draw(LATTICE(
        FLAT, BEAM(0, "'type': 'coasting', 'sigma_dE': 0, 'from': 1e-6, 'to': 3e-6"), DRIFT));
    g_assert_cmpfloat(distance_to(span.dt, 1e-6, 2e-6 / 8, even, 8), <, sampling_distance);
}

/* The tables are made on the host, so even a beam matched to its wake has the same bits. */
static void same_bits(const setting *where)
{
    const char *distributions[] = {
        BINOMIAL(1, "'emittance': 0.3"), THERMAL("'sigma_dt': 3e-10"),
        "'type': 'measured', 'dt': [0, 1e-9, 2e-9], 'density': [0, 1, 0]",
        "'type': 'coasting', 'sigma_dE': 1e6, 'shape': 'parabolic', 'to': 5e-9"};
    for (size_t k = 0; k < G_N_ELEMENTS(distributions); k++) {
        g_autofree char *text = g_strdup_printf(
            LATTICE(FLAT,
                    "'beam': {'intensity': 1e11, 'particles': 1e5, 'bunches': {'count': 3}, "
                    "'distribution': {%s}}",
                    WAKES "," MAIN "," DRIFT),
            distributions[k]);
        setting other = *where;
        other.threads = 3;
        g_autoptr(kd_tracker) tracker = start(text, &other);
        g_auto(cloud) here = draw(text), there = look_at(tracker);
        g_assert_cmpmem(here.dt, COUNT * sizeof(double), there.dt, COUNT * sizeof(double));
        g_assert_cmpmem(here.dE, COUNT * sizeof(double), there.dE, COUNT * sizeof(double));
    }
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/matching/short-binomial", short_binomial);
    g_test_add_func("/matching/sizes", sizes);
    g_test_add_func("/matching/full-bucket", fills_the_bucket_and_no_more);
    g_test_add_func("/matching/charges-and-ramps", charges_and_ramps);
    g_test_add_func("/matching/several-systems", several_systems);
    g_test_add_func("/matching/double-well", double_well);
    g_test_add_func("/matching/high-tune", high_tune);
    g_test_add_func("/matching/moving-bucket", moving_bucket);
    add_device_test("/matching/impedance", with_impedance);
    g_test_add_func("/matching/haissinski-resistance", haissinski_resistance);
    g_test_add_func("/matching/haissinski-inductance", haissinski_inductance);
    g_test_add_func("/matching/parasitic-loss", parasitic_loss);
    g_test_add_func("/matching/measured", measured_bunch);
    g_test_add_func("/matching/measured-hollow", measured_hollow_bunch);
    g_test_add_func("/matching/measured-misfits", measured_misfits);
    g_test_add_func("/matching/refusals", refusals);
    g_test_add_func("/matching/coasting", coasting);
    add_device_test("/matching/same-bits", same_bits);
}
