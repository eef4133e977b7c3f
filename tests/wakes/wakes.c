/* Wakes over many bunches and turns, against the plain sum over all earlier bins and theory. */
#include "support.h"

#include <complex.h>

#define RING(momentum)                                                                             \
    "'ring': {'particle': 'proton', 'circumference': 157.08, 'gamma_transition': 4.1, "            \
    "'momentum': " momentum "}"
#define FLAT RING("2e9")
#define RAMP RING("{'turn': [0, 10], 'value': [1e9, 1.1e9]}")
#define CHARGED "'beam': {'intensity': 1e12}"
#define MODE(frequency, quality, more)                                                             \
    "{'type': 'resonator', 'shunt_impedance': 1e4, 'frequency': " #frequency                       \
    ", 'quality_factor': " #quality more "}"
#define CAVITY                                                                                     \
    "{'type': 'travelling_wave', 'shunt_impedance': 1e4, 'frequency': 2e7, 'filling_time': 2e-7}"
#define WALL(keys) "{'type': 'profile', 'name': 'wall', " keys "}"
#define WHOLE "'bins': 150, 'from': 1e-8, 'to': 4.6e-7"
#define FILLED "'bins': 21, 'from': 5e-9, 'to': 4.7e-8, 'harmonic': 10, 'buckets': [0, 1, 3, 7, 8]"
#define KICKS(keys, sources)                                                                       \
    "{'type': 'impedance', 'profile': 'wall', " keys " 'sources': [" sources "]}"
#define POINTS "'sampling': 'points',"
#define PHASOR POINTS "'multi_turn': 'phasor',"
#define ONCE POINTS "'multi_turn': 'none',"

static double resonator(double t, double frequency, double quality)
{
    const double alpha = M_PI * frequency / quality;
    const double omega = sqrt(pow(2 * M_PI * frequency, 2) - alpha * alpha);
    const double wake =
        2e4 * alpha * exp(-alpha * t) * (cos(omega * t) - alpha / omega * sin(omega * t));
    return t < 0 ? 0 : t > 0 ? wake : wake / 2;
}

static double two_modes(double t)
{
    return resonator(t, 1.3e7, 200) + resonator(t, 3.1e7, 30);
}

static double cavity(double t)
{
    const double wake = 4e4 / 2e-7 * (1 - t / 2e-7) * cos(2 * M_PI * 2e7 * t);
    return t < 0 || t > 2e-7 ? 0 : t > 0 ? wake : wake / 2;
}

static double modes_and_cavity(double t)
{
    return two_modes(t) + cavity(t);
}

#define TWO_MODES MODE(1.3e7, 200, "") "," MODE(3.1e7, 30, "")

typedef struct {
    const char *name, *text;
    double (*wake)(double time);
    bool filled, follows, remembers, linear;
    int every;
} wake_case;

static const wake_case cases[] = {
    {"phasor", LATTICE(FLAT, CHARGED, WALL(WHOLE) "," KICKS(PHASOR, TWO_MODES) "," DRIFT),
     two_modes, .remembers = true},
    {"auto", LATTICE(FLAT, CHARGED, WALL(WHOLE) "," KICKS(POINTS, TWO_MODES) "," DRIFT), two_modes,
     .remembers = true},
    {"phasor-on-a-ramp", LATTICE(RAMP, CHARGED, WALL(WHOLE) "," KICKS(PHASOR, TWO_MODES) "," DRIFT),
     two_modes, .remembers = true},
    {"following",
     LATTICE(RAMP, CHARGED,
             WALL(WHOLE ", 'follows_rf': true") "," KICKS(ONCE, TWO_MODES "," CAVITY) "," DRIFT),
     modes_and_cavity, .follows = true},
    {"filled", LATTICE(RAMP, CHARGED, WALL(FILLED) "," KICKS(ONCE, TWO_MODES "," CAVITY) "," DRIFT),
     modes_and_cavity, .filled = true, .follows = true},
    {"filled-phasor", LATTICE(RAMP, CHARGED, WALL(FILLED) "," KICKS(PHASOR, TWO_MODES) "," DRIFT),
     two_modes, .filled = true, .follows = true, .remembers = true},
    {"linear",
     LATTICE(FLAT, CHARGED, WALL(WHOLE ", 'weights': 'linear'") "," KICKS(ONCE, CAVITY) "," DRIFT),
     cavity, .linear = true},
    {"filled-linear",
     LATTICE(RAMP, CHARGED,
             WALL(FILLED ", 'weights': 'linear'") "," KICKS(PHASOR, TWO_MODES) "," DRIFT),
     two_modes, .filled = true, .follows = true, .remembers = true, .linear = true},
    {"every",
     LATTICE(FLAT, CHARGED,
             WALL(WHOLE ", 'every': 3") "," KICKS(ONCE "'every': 3,", TWO_MODES) "," DRIFT),
     two_modes, .every = 3},
};

enum { PARTICLES = 500, TURNS = 7, MOST_BINS = 150 };

/* One passage, with the bins' centres on a clock that runs on from turn to turn. */
typedef struct {
    int bins, length;
    double start, width, center[MOST_BINS], count[MOST_BINS];
} passage;

static void count_passage(const wake_case *test, double first_period, double period,
                          const double *dt, passage *now)
{
    static const int buckets[] = {0, 1, 3, 7, 8};
    const double stretch = test->follows ? period / first_period : 1;
    now->bins = test->filled ? 21 : 150;
    now->length = test->filled ? 5 * 21 : 150;
    now->width = stretch * (test->filled ? 2e-9 : 3e-9);
    for (int k = 0; k < now->length; k++) {
        const int window = k / now->bins;
        now->center[k] = stretch * (test->filled ? 5e-9 : 1e-8) + buckets[window] * period / 10 +
                         (k % now->bins + 0.5) * now->width;
        now->count[k] = 0;
        for (int i = 0; i < PARTICLES; i++) {
            const double distance = fabs(dt[i] - now->center[k]) / now->width;
            now->count[k] += test->linear ? fmax(0, 1 - distance) : distance < 0.5;
        }
    }
}

static double kick_at(const passage *now, const double *voltage, double dt)
{
    for (int k = 0; k < now->length; k++) {
        const double share = (dt - now->center[k]) / now->width;
        if (k % now->bins < now->bins - 1 && share >= 0 && share < 1)
            return voltage[k] + share * (voltage[k + 1] - voltage[k]);
    }
    return 0;
}

static void equals_the_plain_sum(const setting *where)
{
    const wake_case *test = cases;
    for (g_auto(GStrv) path = g_strsplit(g_test_get_path(), "/", -1);
         !g_str_equal(test->name, path[3]);)
        test++;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    double start_dt[PARTICLES], voltage[MOST_BINS] = {0};
    for (int i = 0; i < PARTICLES; i++)
        start_dt[i] = g_rand_double_range(random, -2e-8, 7e-7);
    g_autoptr(kd_tracker) tracker = start_with(test->text, where, PARTICLES, start_dt, NULL);
    const double first_period = kd_tracker_get_reference(tracker)->period;
    passage past[TURNS];
    for (int turn = 0; turn < TURNS; turn++) {
        const kd_reference before = *kd_tracker_get_reference(tracker);
        g_autofree double *dt = column(tracker, "dt"), *dE = column(tracker, "dE");
        passage *now = &past[turn];
        count_passage(test, first_period, before.period, dt, now);
        now->start = turn ? past[turn - 1].start + before.period : 0;
        double peak = 0;
        for (int k = 0; k < now->length; k++) {
            const bool stale = test->every && turn % test->every;
            voltage[k] *= stale;
            for (const passage *then = test->remembers ? past : now; !stale && then <= now; then++)
                for (int j = 0; j < then->length; j++)
                    voltage[k] -=
                        KD_ELEMENTARY_CHARGE * 1e12 / PARTICLES * then->count[j] *
                        test->wake(now->start - then->start + (now->center[k] - then->center[j]));
            peak = fmax(peak, fabs(voltage[k]));
        }
        track(tracker, 1);
        const double step = kd_tracker_get_reference(tracker)->energy - before.energy;
        g_autofree double *after = column(tracker, "dE");
        for (int i = 0; i < PARTICLES; i++)
            g_assert_cmpfloat_with_epsilon(after[i] + step - dE[i], kick_at(now, voltage, dt[i]),
                                           1e-9 * peak);
    }
}

static double *kicks_of(const char *text, const setting *where, int turns)
{
    double dt[PARTICLES];
    for (int i = 0; i < PARTICLES; i++)
        dt[i] = (i % 2 ? 2.6e-8 : 2e-7) + 6e-9 * sin(i) * sin(2 * i) * cos(3 * i);
    g_autoptr(kd_tracker) tracker = start_with(text, where, PARTICLES, dt, NULL);
    track(tracker, turns);
    return column(tracker, "dE");
}

static void assert_alike(const char *first, const char *second, const setting *where, int turns,
                         double tolerance)
{
    g_autofree double *a = kicks_of(first, where, turns), *b = kicks_of(second, where, turns);
    const double spread = sqrt((double)covariance_of(a, a, PARTICLES));
    g_assert_cmpfloat(spread, >, 0);
    for (int i = 0; i < PARTICLES; i++)
        g_assert_cmpfloat_with_epsilon(a[i], b[i], tolerance * spread);
}

static double flat_period(void)
{
    return 157.08 * hypot(2e9, PROTON_MASS) / (2e9 * KD_SPEED_OF_LIGHT);
}

/* With a whole number of bins in a turn, the grid interpolates nothing. */
static void grid_equals_phasor(const setting *where)
{
#define ON_BINS(keys)                                                                              \
    LATTICE(FLAT, CHARGED,                                                                         \
            WALL("'bins': 100, 'from': 0, 'to': %.17g") "," KICKS(keys, TWO_MODES) "," DRIFT)
    const double to = flat_period() / 2;
    g_autofree char *grid =
        g_strdup_printf(ON_BINS(POINTS "'multi_turn': 'grid', 'wake_length': 6e-6,"), to);
    g_autofree char *phasor = g_strdup_printf(ON_BINS(PHASOR), to);
    assert_alike(grid, phasor, where, 8, 1e-9);
}

/* The same bins, once as filled buckets and once as one window over all of them. */
static void spectrum_reaches_later_bunches(const setting *where)
{
#define BY_SPECTRUM(bins)                                                                          \
    LATTICE(FLAT, CHARGED,                                                                         \
            WALL(bins ", 'from': 0, 'to': %.17g") "," KICKS(                                       \
                ONCE "'frequency_resolution': 1e6,",                                               \
                MODE(2e7, 5, ", 'method': 'spectrum'")) "," DRIFT)
    const double bucket = flat_period() / 10;
    g_autofree char *filled =
        g_strdup_printf(BY_SPECTRUM("'bins': 40, 'harmonic': 10, 'buckets': [0, 3]"), bucket);
    g_autofree char *whole = g_strdup_printf(BY_SPECTRUM("'bins': 160"), 4 * bucket);
    assert_alike(filled, whole, where, 1, 1e-9);
}

/* Rigid bunches: with M of them, mode m grows by eta e N/(2 beta^2 E T omega_s) times the sum of
 * omega Re Z at omega = (p M + m) omega_0 + omega_s in a turn (Chao, Physics of Collective Beam
 * Instabilities, section 4.6). With one bunch this is Robinson's instability. */
static void check_growth(const setting *where, int bunches, int mode, double sideband)
{
    const double energy = hypot(2e9, PROTON_MASS), beta2 = pow(2e9 / energy, 2);
    const double period = flat_period(), slip = 1 / (4.1 * 4.1) - pow(PROTON_MASS / energy, 2);
    const double tune = sqrt(4 * 5e6 * -slip / (2 * M_PI * beta2 * energy));
    const double frequency = (4 + mode + sideband * tune) / period, quality = 1500;
    double rate = 0;
    for (int p = -40; p <= 40; p++) {
        const double f = (p * bunches + mode + asin(M_PI * tune) / M_PI) / period;
        rate += f * 1e4 / (1 + pow(quality * (f / frequency - frequency / f), 2));
    }
    rate *= slip * KD_ELEMENTARY_CHARGE * 1e12 / (2 * beta2 * energy * tune);

    g_autofree char *text = g_strdup_printf(
        LATTICE(
            FLAT, CHARGED,
            WALL(
                "'bins': 32, 'from': 5e-8, 'to': 1e-7, 'weights': 'linear', 'harmonic': 4, "
                "'buckets': [0, 1, 2, 3]") "," KICKS("",
                                                     "{'type': 'resonator', 'shunt_impedance': "
                                                     "1e4, 'frequency': %.17g, "
                                                     "'quality_factor': 1500}") ", {'type': "
                                                                                "'rf_kick', "
                                                                                "'harmonic': 4, "
                                                                                "'voltage': 5e6, "
                                                                                "'phase': "
                                                                                "3.141592653589793}"
                                                                                "," LINEAR_DRIFT),
        frequency);
    double dt[4];
    for (int b = 0; b < bunches; b++)
        dt[b] = period * (b + 0.5) / 4 + 1e-9 * cos(2 * M_PI * b * mode / bunches);
    g_autoptr(kd_tracker) tracker = start_with(text, where, bunches, dt, NULL);
    /* The line of the mode, through a window that keeps the others out. */
    double complex line[2] = {0, 0};
    enum { SETTLING = 500, SPAN = 1000 };
    track(tracker, SETTLING);
    for (int turn = 0; turn < 2 * SPAN; turn++) {
        g_autofree double *dE = column(tracker, "dE");
        for (int b = 0; b < bunches; b++)
            line[turn / SPAN] += dE[b] * pow(sin(M_PI * turn / SPAN), 2) *
                                 cexp(-2 * M_PI * I * (tune * turn + (double)(b * mode) / bunches));
        track(tracker, 1);
    }
    g_test_message("growth %g a turn, theory %g", log(cabs(line[1] / line[0])) / SPAN, rate);
    assert_close(log(cabs(line[1] / line[0])) / SPAN, rate, 0.03);
}

static void robinson(const setting *where)
{
    check_growth(where, 1, 0, 1);
    check_growth(where, 1, 0, -1);
}

static void coupled_bunches(const setting *where)
{
    check_growth(where, 4, 1, 1);
    check_growth(where, 4, 3, 1);
}

static void refusals(void)
{
#define WITH(wall, keys, sources)                                                                  \
    LATTICE(FLAT, CHARGED, WALL(wall) "," KICKS(keys, sources) "," DRIFT)
    static const char *const wrong[][2] = {
        {WITH(WHOLE, POINTS "'multi_turn': 'grid',", TWO_MODES), "go together"},
        {WITH(FILLED, POINTS "'multi_turn': 'grid', 'wake_length': 1e-6,", TWO_MODES),
         "use \"phasor\""},
        {WITH(WHOLE, PHASOR "'every': 2,", TWO_MODES), "needs every passage"},
        {WITH(WHOLE, PHASOR, MODE(2e7, 5, ", 'method': 'spectrum'")), "no memory of earlier turns"},
        {WITH(WHOLE, PHASOR, MODE(1e5, 0.4, "")), "it outlasts a turn"},
        {WITH("'bins': 9, 'from': 0, 'to': 1e-6", PHASOR, TWO_MODES), "more than a turn"},
        {WITH(WHOLE ", 'harmonic': 10, 'buckets': [0, 1]", "", CAVITY), "longer than a bucket"},
        {WITH(WHOLE ", 'buckets': [0, 1]", "", CAVITY), "harmonic: missing"},
        {WITH("'bins': 9, 'from': 0, 'to': 1e-8, 'harmonic': 4, 'buckets': [2, 1]", "", CAVITY),
         "increasing whole numbers"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        assert_refused(wrong[i][0], wrong[i][1]);
}

static void an_old_voltage_is_warned_of(void)
{
    const char *const texts[] = {
        LATTICE(FLAT, CHARGED, WALL(WHOLE) "," KICKS(ONCE, CAVITY) "," DRIFT),
        LATTICE(FLAT, CHARGED, WALL(WHOLE) "," KICKS(ONCE "'every': 3,", CAVITY) "," DRIFT),
        LATTICE(FLAT, CHARGED, WALL(WHOLE ", 'every': 3") "," KICKS(PHASOR, TWO_MODES) "," DRIFT)};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(kd_lattice) lattice = parse(texts[i]);
        g_autoptr(kd_tracker) tracker = open_tracker(lattice, &(setting){.device = "cpu"});
        g_autofree char *said = all_warnings(tracker);
        g_assert_cmpint(strstr(said, "only once in 3 turns") != NULL, ==, i > 0);
    }
}

TESTS_OF_THIS_FILE
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/wakes/sum/", cases[i].name, NULL);
        add_device_test(path, equals_the_plain_sum);
    }
    add_device_test("/wakes/grid-equals-phasor", grid_equals_phasor);
    add_device_test("/wakes/spectrum-between-windows", spectrum_reaches_later_bunches);
    add_device_test("/wakes/robinson", robinson);
    add_device_test("/wakes/coupled-bunches", coupled_bunches);
    g_test_add_func("/wakes/old-voltage", an_old_voltage_is_warned_of);
    g_test_add_func("/wakes/refusals", refusals);
}
