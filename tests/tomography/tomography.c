/* Tomography against the truth of a tracked bunch, and against CERN's own code. */
#include "support.h"

#include <jansson.h>
#include <kickdrift/tomography.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_shot, kd_shot_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_tomograph, kd_tomograph_free)

enum { PARTICLES = 40000, FRAMES = 24, TURNS_A_FRAME = 10, BINS = 48, IMAGE = 13 };
static const double from = -270e-9, to = 306e-9; /* s */

/* A booster at 0.5 T, with a synchrotron period of about 300 turns. */
#define BOOSTER(particle, field)                                                                   \
    "'ring': {'particle': " particle ", 'circumference': 157.07963267948966, "                     \
    "'gamma_transition': 4.1, 'bending_radius': 8.239, 'magnetic_field': " field "}"
#define PICK_UP(every)                                                                             \
    "{'type': 'profile', 'name': 'wall', 'bins': 48, 'from': -270e-9, 'to': 306e-9, "              \
    "'record_every': 10, 'every': " #every "}"
#define RF(harmonic, voltage, phase)                                                               \
    "{'type': 'rf_kick', 'harmonic': " #harmonic ", 'voltage': " #voltage ", 'phase': " #phase "}"
#define INTENSITY "'beam': {'intensity': 1.2e14}"

/* A tracked bunch: its profiles, and its particles at the frame IMAGE. */
typedef struct {
    double profiles[FRAMES * BINS], dt[PARTICLES], dE[PARTICLES];
    int64_t turns[FRAMES];
} truth;

/* A ring in phase space, denser on one side. */
static truth *track_hollow_bunch(const char *lattice, double middle, double half_height)
{
    truth *known = g_new(truth, 1);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < PARTICLES; i++) {
        const double radius = 0.5 + (g_rand_double(random) + g_rand_double(random)) / 2;
        const double even = g_rand_double_range(random, 0, 2 * G_PI),
                     angle = even + 0.3 * sin(even);
        known->dt[i] = middle + 110e-9 * radius * cos(angle + 1);
        known->dE[i] = half_height * radius * sin(angle + 1);
    }
    g_autoptr(kd_tracker) tracker = start_with(lattice, &on_cpu, PARTICLES, known->dt, known->dE);
    const kd_position place = {(int64_t)(IMAGE - 1) * TURNS_A_FRAME,
                               kd_tracker_find_element(tracker, "wall", NULL)};
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    OK(kd_tracker_track_range(tracker, (kd_position){0, 0}, place, &last_error));
    OK(kd_tracker_read(tracker, "dt", 0, PARTICLES, known->dt, &last_error));
    OK(kd_tracker_read(tracker, "dE", 0, PARTICLES, known->dE, &last_error));
    track(tracker, (int64_t)FRAMES * TURNS_A_FRAME - place.turn);
    for (int64_t frame = 0; frame < FRAMES; frame++) {
        const double *record = &g_array_index(records.of[0], double, frame *(4 + BINS));
        known->turns[frame] = (int64_t)record[0];
        memcpy(known->profiles + frame * BINS, record + 4, BINS * sizeof *record);
    }
    return known;
}

/* The share of the charge that sits elsewhere. */
static double distance(const double *image, const double *other, int64_t bins)
{
    double sum = 0;
    for (int64_t cell = 0; cell < bins * bins; cell++)
        sum += fabs(image[cell] - other[cell]);
    return sum / 2;
}

static double distance_to_beam(const kd_reconstruction *result, const double *image,
                               const double *dt, const double *dE)
{
    double counted[BINS * BINS] = {0};
    for (int i = 0; i < PARTICLES; i++) {
        const double x = (dt[i] - result->dt_from) / result->dt_bin;
        const double y = dE[i] / result->dE_bin + BINS / 2.0;
        if (x >= 0 && x < BINS && y >= 0 && y < BINS)
            counted[(int)x * BINS + (int)y] += 1.0 / PARTICLES;
    }
    return distance(image, counted, BINS);
}

static kd_tomograph *open_tomograph(const kd_shot *shot, const setting *where,
                                    kd_tomography_options options)
{
    kd_tomograph *tomograph = NULL;
    options.size = sizeof options;
    options.device = where->device;
    options.threads = where->threads;
    options.precision = where->precision;
    OK(tomograph = kd_tomograph_new(shot, registry(), &options, &last_error));
    g_assert_true(g_str_has_prefix(kd_tomograph_get_device(tomograph), where->device));
    return tomograph;
}

static const kd_reconstruction *reconstruct(kd_tomograph *tomograph, const kd_shot *shot)
{
    const kd_reconstruction *result = NULL;
    OK(result = kd_tomograph_reconstruct(tomograph, shot, &last_error));
    return result;
}

static double miss(const kd_reconstruction *result, const truth *known)
{
    const double share = distance_to_beam(result, result->image, known->dt, known->dE);
    g_test_message("%.3g of the charge is elsewhere", share);
    return share;
}

/* The noise of so few particles alone puts about 4% of the charge elsewhere. */
static void assert_true_to(const kd_reconstruction *result, const truth *known)
{
    const double sigma_dt = sqrt((double)covariance_of(known->dt, known->dt, PARTICLES));
    const double sigma_dE = sqrt((double)covariance_of(known->dE, known->dE, PARTICLES));
    g_assert_cmpfloat(miss(result, known), <, 0.06);
    assert_close(result->emittance_rms, G_PI * sigma_dt * sigma_dE, 0.03);
    g_assert_cmpfloat_with_epsilon(result->mean_dt, (double)mean_of(known->dt, PARTICLES),
                                   0.02 * sigma_dt);
    g_assert_cmpfloat_with_epsilon(result->mean_dE, (double)mean_of(known->dE, PARTICLES),
                                   0.02 * sigma_dE);
    g_assert_cmpfloat(result->discrepancy[result->iterations], <, result->discrepancy[0] / 5);
}

typedef struct {
    int line; /* 0 ends a list */
    double value;
} change;

static kd_shot *save_as_tomoscope(const truth *known, double coulombs, const change *changes)
{
    const double spacing = (to - from) / BINS, sensitivity = 0.4, baseline = -0.07;
    double header[99] = {[17] = FRAMES,  [21] = BINS,
                         [23] = spacing, [25] = TURNS_A_FRAME,
                         [37] = 1,       [40] = -from / spacing,
                         [42] = -1,      [44] = IMAGE,
                         [46] = IMAGE,   [48] = 1,
                         [50] = 100,     [52] = 3,
                         [56] = 1,       [58] = 1,
                         [62] = 160e3,   [70] = 1,
                         [72] = 2,       [76] = 0.5,
                         [80] = 25,      [82] = 8.239,
                         [84] = 4.1,     [86] = PROTON_MASS,
                         [88] = 1,       [98] = sensitivity};
    for (; changes->line > 0; changes++)
        header[changes->line] = changes->value;
    g_autoptr(GString) text = g_string_new(NULL);
    for (int line = 1; line <= 98; line++)
        g_string_append_printf(text, line == 13 ? "pipe\n" : "%.17g\n", header[line]);
    for (int i = 0; i < FRAMES * BINS; i++)
        g_string_append_printf(text, "%.9g\n",
                               baseline + sensitivity * known->profiles[i] / PARTICLES * coulombs /
                                              spacing);
    g_autofree char *file = scratch_file("input.dat", text->str);
    kd_shot *shot = NULL;
    OK(shot = kd_shot_load(file, &last_error));
    return shot;
}

/* An ion on a ramp of 10 T/s, with two RF systems, of which the first rises. */
static void ion_on_a_ramp(const setting *where)
{
    g_autofree truth *known = track_hollow_bunch(
        LATTICE(
            BOOSTER("{'mass': 2.8e9, 'charge': 3}", "{'time': [0, 1e-3], 'value': [0.5, 0.51]}"),
            "'beam': {}",
            PICK_UP(10) "," DRIFT ", {'type': 'rf_kick', 'harmonic': 1, 'voltage': "
                        "{'time': [0, 1e-3], 'value': [160e3, 460e3]}}," RF(2, -30e3, -0.2)),
        10e-9, 18e6);
    /* Where the two voltages give what the ramp takes. */
    const double needed = 2 * G_PI * 25 * 8.239 * 10,
                 momentum = 3 * 0.5 * 8.239 * KD_SPEED_OF_LIGHT;
    const double omega = momentum / hypot(momentum, 2.8e9) * KD_SPEED_OF_LIGHT / 25;
    double phase = 0;
    for (int step = 0; step < 100; step++)
        phase = asin((needed + 30e3 * sin(2 * phase - 0.2)) / 160e3);
    const double point = (phase / omega - from) / (to - from) * BINS;
    g_autoptr(kd_shot) shot = save_as_tomoscope(
        known, 3e11 * KD_ELEMENTARY_CHARGE,
        (const change[]){
            {40, point}, {64, 300e6}, {66, -30e3}, {74, 0.1}, {78, 10}, {86, 2.8e9}, {88, 3}, {0}});
    g_autoptr(kd_tomograph) tomograph = open_tomograph(shot, where, (kd_tomography_options){0});
    const kd_reconstruction *result = reconstruct(tomograph, shot);
    assert_true_to(result, known);
    assert_close(result->synchronous_phase, phase, 1e-9);
    assert_close(result->intensity, 1e11, 1e-6);

    g_autofree truth *drawn = g_new(truth, 1);
    OK(kd_tomograph_sample(tomograph, PARTICLES, 5, drawn->dt, drawn->dE, &last_error));
    g_assert_cmpfloat(miss(result, drawn), <, 0.05);

    /* At a frame the lattice has yet to take the ramp's step off dE. */
    enum { MANY = 4000000 };
    g_autofree double *dt = g_new(double, MANY), *dE = g_new(double, MANY);
    OK(kd_tomograph_sample(tomograph, MANY, 5, dt, dE, &last_error));
    g_assert_cmpfloat_with_epsilon((double)mean_of(dE, MANY) - result->mean_dE, 3 * needed,
                                   3 * result->sigma_dE / sqrt(MANY));
}

#define THREE_SYSTEMS(third)                                                                       \
    LATTICE(BOOSTER("'proton'", "0.5"), "'beam': {}",                                              \
            RF(1, 160e3, 0) ", {'type': 'drift', 'length': 100}," PICK_UP(10) "," RF(              \
                2, -40e3, 0.3) "," third "{'type': 'slope', 'slope': 1e11}, "                      \
                               "{'type': 'drift', 'length': 57.07963267948966}")

/* With a third party's element too, and the pick-up in the middle of the ring. */
static void three_rf_systems(const setting *where)
{
    const char *text = THREE_SYSTEMS(RF(3, 45e3, -0.5) ",");
    g_autofree truth *known = track_hollow_bunch(text, 0, 6.5e6);
    g_autoptr(kd_lattice) lattice = parse(text), lacking = parse(THREE_SYSTEMS(""));
    g_autoptr(kd_shot) shot = NULL;
    OK(shot =
           kd_shot_new("run", FRAMES, BINS, known->profiles, known->turns, from, to, &last_error));
    kd_tomography_options options = {.lattice = lattice,
                                     .element = "wall",
                                     .frame = IMAGE,
                                     .iterations = 100,
                                     .particles_a_side = 3};
    g_autoptr(kd_tomograph) tomograph = open_tomograph(shot, where, options);
    const kd_reconstruction *result = reconstruct(tomograph, shot);
    assert_true_to(result, known);

    options.lattice = lacking;
    g_autoptr(kd_tomograph) wrong = open_tomograph(shot, where, options);
    g_assert_cmpfloat(miss(reconstruct(wrong, shot), known), >, 2 * miss(result, known));

    /* The same frame, reached from an image of the first. */
    double image[BINS * BINS];
    options.lattice = lattice;
    options.frame = 1;
    g_autoptr(kd_tomograph) early = open_tomograph(shot, where, options);
    result = reconstruct(early, shot);
    OK(kd_tomograph_get_image(early, IMAGE, image, G_N_ELEMENTS(image), &last_error));
    g_assert_cmpfloat(distance_to_beam(result, image, known->dt, known->dE), <, 0.08);
}

/* The bunch is tracked under the impedance of a wall of 100 ohm and of space charge with g = 4. */
static void self_fields(const setting *where)
{
    const double momentum = 0.5 * 8.239 * KD_SPEED_OF_LIGHT, energy = hypot(momentum, PROTON_MASS);
    const double z_over_n = 100 - 4 * 376.73 / (2 * momentum * energy / pow(PROTON_MASS, 2));
    g_autofree char *text = g_strdup_printf(
        LATTICE(BOOSTER("'proton'", "0.5"), INTENSITY,
                PICK_UP(1) "," IMPEDANCE("{'type': 'inductive', 'z_over_n': %g}") "," DRIFT "," RF(
                    1, 160e3, 0)),
        z_over_n);
    g_autofree truth *known = track_hollow_bunch(text, 0, 6.5e6);
    double misses[2];
    for (int on = 0; on < 2; on++) {
        g_autoptr(kd_shot) shot =
            save_as_tomoscope(known, 1.2e14 * KD_ELEMENTARY_CHARGE,
                              (const change[]){{92, on}, {94, 4}, {96, 100}, {0}});
        g_autoptr(kd_tomograph) tomograph = open_tomograph(shot, where, (kd_tomography_options){0});
        const kd_reconstruction *result = reconstruct(tomograph, shot);
        misses[on] = miss(result, known);
        if (on)
            assert_true_to(result, known);
    }
    g_assert_cmpfloat(misses[0], >, 2 * misses[1]);
}

/* A blob that goes round, on any number of bins. */
static kd_shot *circling(int64_t bins, double radius)
{
    enum { FEW_FRAMES = 11 };
    g_autofree double *profiles = g_new(double, FEW_FRAMES *bins);
    int64_t turns[FEW_FRAMES];
    for (int64_t frame = 0; frame < FEW_FRAMES; frame++) {
        turns[frame] = 3 + frame * (frame + 1);
        for (int64_t i = 0; i < bins; i++) {
            const double dt = from + ((double)i + 0.5) * (to - from) / (double)bins;
            profiles[frame * bins + i] =
                exp(-pow((dt - radius * cos((double)turns[frame] / 45)) / 50e-9, 2));
        }
    }
    kd_shot *shot = NULL;
    OK(shot = kd_shot_new("blob", FEW_FRAMES, bins, profiles, turns, from, to, &last_error));
    return shot;
}

/* For any threads and device, with bins of one byte and of two, and from a map that was used for
 * another shot. Particles are dropped and lost on the way. */
static void same_bits(const setting *where)
{
    g_autoptr(kd_lattice) lattice =
        parse(LATTICE(BOOSTER("'proton'", "0.5"), "'beam': {}",
                      RF(1, 160e3, 0) ", {'type': 'cut', 'max_dE': 1.2e7}," DRIFT));
    for (int wide = 0; wide < 2; wide++) {
        const int64_t bins = wide ? 257 : 75;
        const kd_precision precision = wide ? KD_PRECISION_SINGLE : KD_PRECISION_DOUBLE;
        const kd_tomography_options options = {.lattice = lattice,
                                               .frame = 4,
                                               .iterations = 3,
                                               .particles_a_side = 2 - wide,
                                               .whole_image = true};
        g_autoptr(kd_shot) shot = circling(bins, 90e-9), other = circling(bins, 30e-9);
        g_autoptr(kd_tomograph) plain = open_tomograph(
            shot, &(setting){.device = "cpu", .threads = 1, .precision = precision}, options);
        g_autoptr(kd_tomograph) reused = open_tomograph(
            other, &(setting){.device = where->device, .threads = 3, .precision = precision},
            options);
        reconstruct(reused, other);
        const kd_reconstruction *first = reconstruct(plain, shot),
                                *second = reconstruct(reused, shot);
        const size_t bytes = (size_t)(bins * bins) * sizeof(double);
        g_assert_cmpint(first->particles_kept, <, first->particles_seeded);
        g_assert_cmpint(first->particles_kept, ==, second->particles_kept);
        g_assert_cmpmem(first->image, bytes, second->image, bytes);
        g_assert_cmpfloat(first->discrepancy[3], ==, second->discrepancy[3]);

        g_autoptr(kd_shot) unlike = circling(bins + 1, 0);
        kd_error *error = NULL;
        refused(kd_tomograph_reconstruct(reused, unlike, &error), &error, "make a new tomograph");
    }
}

static double number(const json_t *object, const char *key)
{
    g_assert_true(json_is_number(json_object_get(object, key)));
    return json_number_value(json_object_get(object, key));
}

static void check_case(const char *folder, const setting *where)
{
    g_autofree char *input = g_build_filename(folder, "input.dat.gz", NULL);
    g_autofree char *case_file = g_build_filename(folder, "case.json", NULL);
    g_autofree char *image_file = g_build_filename(folder, "expected-image.csv", NULL);
    json_t *facts = json_load_file(case_file, 0, NULL),
           *limits = json_object_get(facts, "tolerance");
    g_autoptr(kd_shot) shot = NULL;
    OK(shot = kd_shot_load(input, &last_error));
    g_autoptr(kd_tomograph) tomograph = open_tomograph(shot, where, (kd_tomography_options){0});
    const kd_reconstruction *result = reconstruct(tomograph, shot);
    g_assert_cmpfloat((double)result->bins, ==, number(facts, "bins"));
    g_assert_cmpfloat((double)result->particles_seeded, ==, number(facts, "particles_seeded"));
    assert_close(result->dt_bin, number(facts, "dt_bin"), number(limits, "bin_sizes"));
    assert_close(result->dE_bin, number(facts, "dE_bin"), number(limits, "bin_sizes"));
    g_assert_cmpfloat_with_epsilon((result->synchronous_dt - result->dt_from) / result->dt_bin,
                                   number(facts, "x0"), number(limits, "x0_bins"));
#define ASSERT_FIGURE(value, key) assert_close(value, number(facts, key), number(limits, key))
    ASSERT_FIGURE(result->discrepancy[result->iterations], "discrepancy");
    ASSERT_FIGURE(result->emittance_rms, "emittance_rms");
    ASSERT_FIGURE(result->emittance_90, "emittance_90");
    ASSERT_FIGURE(result->dp_over_p_rms, "dp_over_p_rms");

    g_autofree char *text = NULL;
    g_autofree double *expected = g_new(double, result->bins * result->bins);
    g_assert_true(g_file_get_contents(image_file, &text, NULL, NULL));
    char *rest = text;
    for (int64_t cell = 0; cell < result->bins * result->bins; cell++)
        expected[cell] = g_ascii_strtod(rest + (*rest == ','), &rest);
    const double share = distance(result->image, expected, result->bins);
    g_test_message("%s: %.2g of the charge is elsewhere", folder, share);
    g_assert_cmpfloat(share, <=, number(limits, "distance"));
    json_decref(facts);
}

/* Measured shots with the images of longitudinal-tomography, which are not the project's to ship.
 */
static void reference_cases(const setting *where)
{
    g_autofree char *cases = outside_cases("tomography");
    if (!cases)
        return;
    g_autoptr(GDir) listing = g_dir_open(cases, 0, NULL);
    g_assert_nonnull(listing);
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *folder = g_build_filename(cases, name, NULL);
        check_case(folder, where);
        check_case(folder, &(setting){.device = where->device, .precision = KD_PRECISION_SINGLE});
    }
}

typedef struct {
    const char *name;
    device_test test;
} named_test;

static void run_on_cpu(const void *test)
{
    ((const named_test *)test)->test(&on_cpu);
}

static void run_on_gpu(const void *test)
{
    if (!skipped_without_gpu())
        ((const named_test *)test)->test(&on_gpu);
}

TESTS_OF_THIS_FILE
{
    static const named_test tests[] = {{"ion-on-a-ramp", ion_on_a_ramp},
                                       {"three-rf-systems", three_rf_systems},
                                       {"self-fields", self_fields},
                                       {"same-bits", same_bits},
                                       {"reference", reference_cases}};
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++) {
        g_autofree char *cpu = g_strdup_printf("/tomography/%s/cpu", tests[i].name);
        g_autofree char *gpu = g_strdup_printf("/tomography/%s/gpu", tests[i].name);
        g_test_add_data_func(cpu, &tests[i], run_on_cpu);
        g_test_add_data_func(gpu, &tests[i], run_on_gpu);
    }
}
