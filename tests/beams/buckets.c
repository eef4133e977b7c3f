/* Tracking decides what a bucket holds: matched beams stay in theirs, the separatrix spares what
 * stays, and the summary counts the rest. */
#include "magnets.h"
#include "shell.h"

#define Q20                                                                                        \
    "'ring': {'particle': 'proton', 'circumference': 6911.56, 'gamma_transition': 17.95, "         \
    "'momentum': 25.92e9}"
#define RF(more) "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': 4.5e6" more "}"
#define OPTICS                                                                                     \
    "{'type': 'transverse_map', 'x': {'tune': 0.13, 'beta': 50}, 'y': {'tune': 0.18, 'beta': 50}}"
#define SEPARATRIX "{'type': 'separatrix'}"

static const char *const makers[] = {
    "'type': 'gaussian'", "'type': 'thermal'", "'type': 'binomial', 'exponent': 1",
    "'type': 'gaussian_6d', 'x': {'emittance': 1e-6}, 'y': {'emittance': 1e-6}"};
enum { MAKERS = G_N_ELEMENTS(makers), WITH_OPTICS = MAKERS - 1 };

typedef struct {
    double mean, rms, least, most;
} extent;

static extent extent_of(kd_tracker *tracker, const char *name, int64_t first, int64_t count)
{
    g_autofree double *all = column(tracker, name);
    const double *own = all + first;
    extent found = {(double)mean_of(own, count), sqrt((double)covariance_of(own, own, count)),
                    INFINITY, -INFINITY};
    for (int64_t i = 0; i < count; i++) {
        found.least = fmin(found.least, own[i]);
        found.most = fmax(found.most, own[i]);
    }
    return found;
}

static kd_tracker *start_matched(const char *ring, const char *beam, int maker, double sigma,
                                 const char *elements)
{
    g_autofree char *text = g_strdup_printf(
        LATTICE("%s", "'beam': {%s, 'distribution': {%s, 'sigma_dt': %g}}", "%s%s"), ring, beam,
        makers[maker], sigma, maker == WITH_OPTICS ? OPTICS "," : "", elements);
    return start(text, &on_cpu);
}

/* Each bunch has the rms length `sigma`, keeps it and its place, and stays within `period`. The
 * bounds are four times what sampling gives. */
static void assert_matched(kd_tracker *tracker, int bunches, double sigma, double period,
                           int stride)
{
    const int64_t each = kd_tracker_get_particle_count(tracker) / bunches;
    const double noise = 4 / sqrt((double)each), first = kd_tracker_get_reference(tracker)->period;
    g_autofree double *centers = g_new(double, bunches);
    for (int look = 0; look < 8; look++) {
        const double stretch = kd_tracker_get_reference(tracker)->period / first;
        for (int k = 0; k < bunches; k++) {
            const extent now = extent_of(tracker, "dt", k * each, each);
            centers[k] = look == 0 ? now.mean : centers[k];
            assert_close(now.rms, sigma, noise);
            g_assert_cmpfloat_with_epsilon(now.mean, centers[k] * stretch, 2 * noise * sigma);
            g_assert_cmpfloat(now.most - now.least, <, period);
        }
        track(tracker, stride);
    }
}

typedef struct {
    char *ring, *elements;
    double period, height; /* s and eV, of the main system's bucket without a ramp */
    int turns;             /* of an oscillation */
} random_ring;

static void random_ring_clear(random_ring *made)
{
    g_free(made->ring);
    g_free(made->elements);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(random_ring, random_ring_clear)

/* Slow or fast, on either side of transition, on a ramp or not, with up to three stations and a
 * higher harmonic. */
static random_ring make_ring(GRand *random, const char *after_first_kick)
{
    const double gamma = exp(g_rand_double_range(random, 0.2, 2.5)), energy = gamma * PROTON_MASS;
    const bool above = gamma > 2 && g_rand_boolean(random);
    const double transition = gamma * (above ? 0.6 : 2), beta2 = 1 - 1 / (gamma * gamma);
    const double inertia = beta2 * energy / fabs(pow(transition, -2) - pow(gamma, -2));
    const double harmonic = 4e4, tune = g_rand_double_range(random, 0.01, 0.06);
    const double voltage = 2 * G_PI * tune * tune * inertia / harmonic;
    const double gain = g_rand_boolean(random) ? 0.2 * voltage : 0;
    const int stations = g_rand_int_range(random, 1, 4), multiple = g_rand_int_range(random, 2, 5);
    const char *solver = g_rand_boolean(random) ? "exact" : "linear";
    const double share = g_rand_double_range(random, 0, 0.6) / multiple;
    GString *elements = g_string_new(NULL);
    g_string_printf(elements, "{'type': 'rf_kick', 'harmonic': %g, 'voltage': %g, 'phase': %g}%s",
                    multiple * harmonic, share * voltage, g_rand_double_range(random, 0, 6),
                    after_first_kick);
    for (int k = 0; k < stations; k++)
        g_string_append_printf(elements,
                               ", {'type': 'rf_kick', 'harmonic': %g, 'voltage': %g, 'phase': %g},"
                               "{'type': 'drift', 'solver': '%s', 'length': %d}",
                               harmonic, voltage / stations, above ? 0 : G_PI, solver,
                               600 / stations);
    return (random_ring){
        g_strdup_printf("'ring': {'particle': 'proton', 'circumference': 600, 'gamma_transition': "
                        "%g, 'total_energy': {'turn': [0, 1e4], 'value': [%.17g, %.17g]}}",
                        transition, energy, energy + 1e4 * gain),
        g_string_free(elements, FALSE), 600 / (sqrt(beta2) * KD_SPEED_OF_LIGHT * harmonic),
        2 * tune * inertia / harmonic, (int)(1 / tune)};
}

static void born_inside_random_buckets(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(14);
    for (int trial = 0; trial < 16; trial++) {
        g_auto(random_ring) made = make_ring(random, "");
        const double sigma = g_rand_double_range(random, 0.03, 0.11) * made.period;
        g_autoptr(kd_tracker) tracker =
            start_matched(made.ring, "'particles': 1e4", trial % MAKERS, sigma, made.elements);
        assert_matched(tracker, 1, sigma, made.period, 11 * made.turns / 8);
    }
}

#define TWO_SYSTEMS                                                                                \
    RF("") ", {'type': 'rf_kick', 'harmonic': 18480, 'voltage': 4.5e5, 'phase': 3.14159}," DRIFT

static void gaussian_has_no_tails_outside(void)
{
    g_autoptr(kd_tracker) tracker = start_matched(Q20, "'particles': 2e5", 0, 4.5e-10, TWO_SYSTEMS);
    assert_matched(tracker, 1, 4.5e-10, 4.99e-9, 25);
    assert_refused(
        LATTICE(Q20,
                "'beam': {'particles': 9, 'distribution': {'type': 'gaussian', 'sigma_dt': 2e-9}}",
                TWO_SYSTEMS),
        "2e-09 s does not fit bucket 0");
}

static void gaussian_stands_in_its_wake(void)
{
    for (int maker = 0; maker < MAKERS; maker += WITH_OPTICS) {
        g_autoptr(kd_tracker) tracker =
            start_matched(Q20, "'particles': 4e4, 'intensity': 2e11", maker, 4e-10,
                          PROFILE(100) "," IMPEDANCE(
                              "{'type': 'resonator', 'shunt_impedance': 8e4, "
                              "'frequency': 2e8, 'quality_factor': 1}") "," RF("") "," DRIFT);
        assert_matched(tracker, 1, 4e-10, 4.99e-9, 7);
    }
}

/* Short bunches and long ones take different ways. */
static void check_all_makers(const char *ring, const char *beam, int bunches, const char *elements)
{
    for (int k = 0; k < 2 * MAKERS; k++) {
        const double sigma = k < MAKERS ? 3e-11 : 3e-10;
        g_autoptr(kd_tracker) tracker = start_matched(ring, beam, k % MAKERS, sigma, elements);
        assert_matched(tracker, bunches, sigma, 5e-9, 7);
    }
}

static void each_in_its_own_bucket(void)
{
    check_all_makers(Q20, "'particles': 15000, 'bunches': {'count': 3}", 3,
                     RF("") ", {'type': 'rf_kick', 'harmonic': 1540, 'voltage': 9e5}," DRIFT);
}

/* As the period shrinks, the last bucket of the turn moves by 2 ps in each. */
static void late_buckets_on_a_ramp(void)
{
    check_all_makers("'ring': {'particle': 'proton', 'circumference': 6911.56, 'gamma_transition': "
                     "17.95, 'momentum': {'turn': [0, 1e3], 'value': [25.92e9, 27.4e9]}}",
                     "'particles': 1e4, 'bunches': {'buckets': [0, 4600]}", 2, RF("") "," DRIFT);
}

static void slow_modulation_and_noise(void)
{
    check_all_makers(
        Q20, "'particles': 5000", 1,
        RF(", 'modulation': {'amplitude': 0.3, 'frequency': 1, 'phase': 1.5708}") "," DRIFT);
    check_all_makers(Q20, "'particles': 5000", 1,
                     RF(", 'noise': {'from': 0.01, 'to': 0.02, 'rms': 0.5}") "," DRIFT);
}

/* The magnets make the slip, and the bunch fills most of its bucket. */
static void long_bunch_in_magnets(void)
{
    g_autoptr(kd_tracker) tracker =
        start(LATTICE(SYNCHROTRON ", " MAGNETS,
                      "'beam': {'particles': 2000, 'distribution': {'type': 'gaussian_6d', "
                      "'sigma_dt': 16e-9, 'x': {'emittance': 1e-7}, 'y': {'emittance': 1e-7}}}",
                      "{'repeat': 12, 'elements': ['cell']}, {'type': 'cavity', 'harmonic': 4, "
                      "'voltage': 4e6}"),
              &on_cpu);
    assert_matched(tracker, 1, 16e-9, kd_tracker_get_reference(tracker)->period / 4, 9);
}

/* Of particles all over a bucket's surroundings, it must keep those that circle it from the start,
 * and lose nearly all others. */
static void separatrix_in_random_rings(void)
{
    enum { COUNT = 1000, LOOKS = 80 };
    for (guint32 seed = 0; seed < 20; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed), again = g_rand_copy(random);
        g_auto(random_ring) plain = make_ring(random, ""), cut = make_ring(again, "," SEPARATRIX);
        double dt[COUNT], dE[COUNT];
        bool left[COUNT] = {0};
        for (int i = 0; i < COUNT; i++) {
            dt[i] = (39000 + g_rand_double(random)) * plain.period;
            dE[i] = g_rand_double_range(random, -1.3, 1.3) * plain.height;
        }
        const char *format = LATTICE("%s", "'beam': {}", "%s");
        g_autofree char *one = g_strdup_printf(format, plain.ring, plain.elements),
                        *other = g_strdup_printf(format, cut.ring, cut.elements);
        g_autoptr(kd_tracker) free = start_with(one, &on_cpu, COUNT, dt, dE),
                              judged = start_with(other, &on_cpu, COUNT, dt, dE);
        for (int look = 0; look < LOOKS; look++) {
            track(free, plain.turns / 4);
            const double stretch = kd_tracker_get_reference(free)->period / (4e4 * plain.period);
            g_autofree double *now = column(free, "dt");
            for (int i = 0; i < COUNT; i++)
                left[i] |= !(fabs(now[i] / stretch - dt[i]) < plain.period);
        }
        track(judged, 5 * (int64_t)plain.turns);
        int64_t turns[COUNT], elements[COUNT];
        OK(kd_tracker_read_losses(judged, 0, COUNT, turns, elements, &last_error));
        int kept = 0;
        for (int i = 0; i < COUNT; i++) {
            g_assert_true(left[i] || turns[i] < 0);
            kept += left[i] && turns[i] < 0;
        }
        g_assert_cmpint(kept, <, COUNT / 50);
    }
}

/* `format` takes the beam's offset in dE. */
static void check_spared(const setting *where, const char *format, int64_t turns, double far)
{
    g_autofree char *stable = g_strdup_printf(format, 0.0), *outside = g_strdup_printf(format, far);
    g_autoptr(kd_tracker) spared = start(stable, where), lost = start(outside, where);
    track(spared, turns);
    track(lost, 20);
    g_assert_cmpint(kd_tracker_count_losses(spared, NULL), ==, 0);
    g_assert_cmpint(kd_tracker_count_losses(lost, NULL), ==, kd_tracker_get_particle_count(lost));
}

/* Each half of the ring radiates 3.8 GeV, which is more than the bucket's height. */
static void separatrix_in_the_sawtooth(const setting *where)
{
    check_spared(
        where,
        LATTICE("'ring': {'particle': 'electron', 'circumference': 1e5, 'gamma_transition': 378, "
                "'momentum': 175e9}",
                "'beam': {'particles': 300, 'offset_dE': %g, 'distribution': {'type': 'thermal', "
                "'sigma_dE': 2.5e8}}",
                "{'repeat': 2, 'elements': [{'type': 'rf_kick', 'harmonic': 133650, 'voltage': "
                "4e9, 'phase': 3.14159}," SEPARATRIX ", {'type': 'drift', 'length': 5e4}, {'type': "
                "'synchrotron_radiation', 'bending_radius': 11e3, 'length': 5e4}," SEPARATRIX "]}"),
        200, 3e10);
}

#define CROSSING(from, to, before, after)                                                          \
    LATTICE("'ring': {'particle': 'proton', 'circumference': 628.3185, 'gamma_transition': 6.1, "  \
            "'total_energy': {'turn': [0, 2e4], 'value': [" #from ", " #to "]}}",                  \
            "'beam': {'particles': 200, 'offset_dE': %g, 'distribution': {'type': 'gaussian', "    \
            "'sigma_dt': 4e-9}}",                                                                  \
            "{'type': 'rf_kick', 'harmonic': 8, 'voltage': 2e5, 'phase': {'turn': [1e4, 1e4], "    \
            "'value': [" #before ", " #after "]}}," DRIFT "," SEPARATRIX)

static void separatrix_at_transition(const setting *where)
{
    check_spared(where, CROSSING(4.72346e9, 6.72346e9, 0, 2.0943951), 20000, 5e8);
    check_spared(where, CROSSING(6.72346e9, 4.72346e9, 0, 2.0943951), 20000, 5e8);
}

/* The bunch fills the bucket that it has deepened itself. */
static void separatrix_with_a_wake(const setting *where)
{
    check_spared(
        where,
        LATTICE(Q20,
                "'beam': {'particles': 2e4, 'intensity': 4e11, 'offset_dE': %g, "
                "'distribution': {'type': 'binomial', 'exponent': 1, 'sigma_dt': 6.5e-10}}",
                PROFILE(50) "," IMPEDANCE("{'type': 'inductive', 'z_over_n': -8}") "," RF(
                    "") "," DRIFT "," SEPARATRIX),
        200, 5e8);
}

/* The bunch follows the wave, a fifth of the bucket's height from where it was at rest. */
static void separatrix_with_a_moving_phase(const setting *where)
{
#define FULL                                                                                       \
    "'beam': {'particles': 3000, 'offset_dE': %g, 'distribution': {'type': 'binomial', "           \
    "'exponent': 0, 'sigma_dt': 8e-10}}"
    check_spared(
        where,
        LATTICE(Q20, FULL,
                RF(", 'phase': {'turn': [0, 100, 200, 300, 400, 500, 600, 700, 900], 'value': [0, "
                   "-0.25, -1, -2.25, -4, -6.25, -9, -12.25, -20]}") "," DRIFT "," SEPARATRIX),
        800, 5e8);
    check_spared(
        where,
        LATTICE(
            Q20, FULL,
            RF(", 'modulation': {'amplitude': 10, 'frequency': 24, 'phase': 1.5708}") "," DRIFT
                                                                                      "," SEPARATRIX),
        800, 5e8);
}

static double figure_after(const char *text, const char *line, const char *label)
{
    assert_mentions(text, line);
    return g_ascii_strtod(strstr(strstr(text, line), label) + strlen(label), NULL);
}

/* Two particles are in the bucket, one is above it, and one has slipped far away. */
static void summary_sets_strays_apart(void)
{
    g_free(scratch_file("four.csv", "dt,dE\n2.4e-9,0\n2.6e-9,0\n2.5e-9,5e8\n1e-6,-5e8\n"));
    g_autofree char *text =
        with_quotes(LATTICE(Q20, "'beam': {'file': 'four.csv'}", RF("") "," DRIFT));
    g_free(scratch_file("four.json", text));
    g_auto(result) run = shell("$K run four.json --turns 1");
    assert_mentions(run.out, "alive      4 (0 lost)\n  outside    2 ");
    assert_close(figure_after(run.out, "  dt ", "rms"), 1e-10, 0.02);
    g_assert_cmpfloat(figure_after(run.out, "  all alive", "by"), >, 4e-7);
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/buckets/born-inside", born_inside_random_buckets);
    g_test_add_func("/buckets/no-tails", gaussian_has_no_tails_outside);
    g_test_add_func("/buckets/gaussian-in-wake", gaussian_stands_in_its_wake);
    g_test_add_func("/buckets/each-its-own", each_in_its_own_bucket);
    g_test_add_func("/buckets/late-on-a-ramp", late_buckets_on_a_ramp);
    g_test_add_func("/buckets/modulation-and-noise", slow_modulation_and_noise);
    g_test_add_func("/buckets/magnets", long_bunch_in_magnets);
    g_test_add_func("/buckets/separatrix", separatrix_in_random_rings);
    add_device_test("/buckets/sawtooth", separatrix_in_the_sawtooth);
    add_device_test("/buckets/transition", separatrix_at_transition);
    add_device_test("/buckets/wake", separatrix_with_a_wake);
    add_device_test("/buckets/moving-phase", separatrix_with_a_moving_phase);
    g_test_add_func("/buckets/summary", summary_sets_strays_apart);
}
