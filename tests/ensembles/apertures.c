/* The dynamic aperture, the momentum acceptance and the frequency map, against theory. */
#include "shell.h"
#include "team.h"

#include <kickdrift/aperture.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_aperture, kd_aperture_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_members, kd_members_free)

#define RING(turns, elements)                                                                      \
    "{'format': 1, " SPS ", 'turns': " #turns ", 'elements': [" elements ", " DRIFT "]}"
#define MAP(x, y) "{'type': 'transverse_map', 'name': 'map', 'x': {" x "}, 'y': {" y "}}"
#define PLAIN MAP("'tune': 0.28, 'beta': 50, 'alpha': 1.5", "'tune': 0.31, 'beta': 20")
#define SEXTUPOLE "{'type': 'multipole', 'name': 'lens', 'normal': [0, 0, 1]}"
#define PIPE "{'type': 'aperture', 'name': 'pipe', 'radius_x': 0.04, 'radius_y': 0.02}"

static kd_aperture *prepare(const char *text, const char *key, const char *values,
                            kd_aperture_options options, kd_ensemble_options how)
{
    g_autoptr(kd_lattice) lattice = parse(text);
    g_autoptr(kd_members) members = kd_members_new(NULL);
    options.size = sizeof options;
    how.size = sizeof how;
    OK(!key || kd_members_vary(members, key, values, &last_error));
    return kd_aperture_new(lattice, members, registry(), &options, &how, &last_error);
}

static kd_aperture *find(const char *text, const char *key, const char *values,
                         kd_aperture_options options, const setting *where)
{
    kd_aperture *aperture = prepare(text, key, values, options,
                                    (kd_ensemble_options){.device = where->device,
                                                          .threads = where->threads,
                                                          .no_fusion = where->unfused});
    OK(aperture && kd_aperture_find(aperture, &last_error));
    return aperture;
}

static const double *values_of(const kd_aperture *aperture, const char *name)
{
    size_t index = 0;
    while (strcmp(kd_aperture_get_result(aperture, index)->name, name) != 0)
        index++;
    return kd_aperture_get_result(aperture, index)->values;
}

/* Member `own` of the first has the bits of the second's only one. */
static void assert_same_member(const kd_aperture *all, int64_t own, const kd_aperture *one)
{
    const kd_aperture_result *result = NULL;
    for (size_t i = 0; (result = kd_aperture_get_result(one, i)); i++) {
        if (strcmp(result->axes[0], "member") != 0)
            continue;
        size_t count = 1;
        for (int axis = 1; axis < result->rank; axis++)
            count *= (size_t)result->shape[axis];
        g_assert_cmpmem(kd_aperture_get_result(all, i)->values + count * (size_t)own,
                        count * sizeof(double), result->values, count * sizeof(double));
    }
}

static void assert_just_within(double found, double limit, double share)
{
    g_assert_cmpfloat(found / limit, <, 1.003);
    g_assert_cmpfloat(found / limit, >, 1 - share);
}

static void a_pipe_bounds_a_linear_ring(void)
{
    const double geometric = 2e-6 * PROTON_MASS / 26e9;
    for (int in_sizes = 0; in_sizes < 2; in_sizes++) {
        g_autoptr(kd_aperture) found = find(
            RING(200, PLAIN ", " PIPE), NULL, NULL,
            (kd_aperture_options){.angles = 7, .emittances = {in_sizes * 2e-6, in_sizes * 4e-6}},
            &on_cpu);
        const double a = 0.04 / (in_sizes ? sqrt(geometric * 50) : 1),
                     b = 0.02 / (in_sizes ? sqrt(2 * geometric * 20) : 1);
        for (int k = 0; k < 7; k++) {
            const double angle = values_of(found, "angle")[k];
            assert_just_within(values_of(found, "aperture")[k],
                               1 / hypot(cos(angle) / a, sin(angle) / b), 0.021);
        }
        assert_just_within(*values_of(found, "x_low"), -a, 0.021);
        assert_just_within(*values_of(found, "y_high"), b, 0.021);
        assert_just_within(*values_of(found, "area"), G_PI * a * b / 2, 0.1);
        g_assert_true(isinf(*values_of(found, "delta_high")));
    }
}

/* Near the third-order resonance the stable region is Kobayashi's triangle. Its side is at
 * h = 8 pi dQ/(k2L beta) from the orbit, and the opposite corner at 2h. */
static void a_sextupole_leaves_a_triangle(void)
{
#define HALF "{'type': 'multipole', 'normal': [0, 0, 0.5]}"
    g_autoptr(kd_aperture) found = find(
        RING(4000, HALF ", " MAP("'tune': 0.3, 'beta': 50", "'tune': 0.13, 'beta': 1") ", " HALF),
        "map.x.tune", "0.33233333333,0.33433333333",
        (kd_aperture_options){.angles = 3, .steps = 128}, &on_cpu);
    const double side = 8 * G_PI * 1e-3 / 50;
    const double *low = values_of(found, "x_low"), *high = values_of(found, "x_high");
    assert_close(high[0], 2 * side, 0.03);
    assert_close(low[0], -side, 0.03);
    assert_close(high[1], side, 0.03);
    assert_close(low[1], -2 * side, 0.03);
}

static void the_bucket_bounds_the_momentum(void)
{
    g_autoptr(kd_aperture) found = find(RING(1000, PLAIN ", " KICK), NULL, NULL,
                                        (kd_aperture_options){.angles = 3, .reach = 1e-3}, &on_cpu);
    const double energy = hypot(26e9, PROTON_MASS), beta = 26e9 / energy,
                 slip = pow(22.8, -2) - pow(PROTON_MASS / energy, 2);
    const double height = sqrt(2 * 2e6 / (G_PI * 4620 * slip * beta * beta * energy));
    assert_close(*values_of(found, "delta_high"), height, 0.035);
    assert_close(*values_of(found, "delta_low"), -height, 0.035);
    g_autofree char *warning = kd_aperture_take_warning(found);
    assert_mentions(warning, "give a longer reach");
    g_assert_true(isinf(*values_of(found, "aperture_min")));
}

/* A change of momentum where the dispersion is D starts a swing of D delta about the new orbit. */
static void acceptance_follows_the_dispersion(void)
{
    const char *text =
        RING(300, PIPE ", "
                       "{'type': 'transverse_map', 'y': {'tune': 0.1, 'beta': 20},"
                       " 'x': {'tune': 0.17, 'beta': 50, 'dispersion': 2, 'end_dispersion': 0}},"
                       "{'type': 'multipole', 'name': 'pit', 'normal': [1e-5]},"
                       "{'type': 'transverse_map', 'y': {'tune': 0.21, 'beta': 20},"
                       " 'x': {'tune': 0.113, 'beta': 50, 'end_dispersion': 2}}");
    g_autoptr(kd_aperture) found =
        find(text, "delta", "0,0.01", (kd_aperture_options){.angles = 3, .places = "pi*"}, &on_cpu);
    const double *limits = values_of(found, "acceptance");
    const double orbit = -1e-5 * 50 * cos(G_PI * (0.283 - 2 * 0.113)) / (2 * sin(G_PI * 0.283));
    g_assert_cmpstr(kd_aperture_get_place(found, 1), ==, "pit");
    assert_just_within(limits[0], -(0.04 + orbit) / 4, 0.025);
    assert_just_within(limits[1], (0.04 - orbit) / 4, 0.025);
    assert_just_within(limits[2], -(0.04 + orbit) / 2, 0.025);
    assert_just_within(limits[3], (0.04 - orbit) / 2, 0.025);
    assert_just_within(values_of(found, "x_high")[1], 0.04 - orbit - 2 * 0.01, 0.025);
}

static void tunes_follow_the_detuning(void)
{
    enum { ANGLES = 5, STEPS = 8 };
    g_autoptr(kd_aperture) found =
        find(RING(600, MAP("'tune': 0.78, 'beta': 50, 'alpha': 1, 'dispersion': 3, 'detuning_x': "
                           "2e4, 'detuning_y': -1e4",
                           "'tune': 0.31, 'beta': 20, 'detuning_x': -1e4, 'detuning_y': 1e5")),
             "delta", "0.002",
             (kd_aperture_options){
                 .angles = ANGLES, .steps = STEPS, .reach = 0.01, .frequency_map = true},
             &on_cpu);
    for (int i = 0; i < ANGLES * STEPS; i++) {
        const double angle = values_of(found, "angle")[i / STEPS],
                     r = values_of(found, "amplitude")[i];
        const double x = pow(r * fmax(fabs(cos(angle)), 0.01), 2) / (2 * 50),
                     y = pow(r * fmax(sin(angle), 0.01), 2) / (2 * 20);
        g_assert_cmpfloat_with_epsilon(values_of(found, "tune_x")[i], 0.78 + 2e4 * x - 1e4 * y,
                                       1e-7);
        g_assert_cmpfloat_with_epsilon(values_of(found, "tune_y")[i], 0.31 - 1e4 * x + 1e5 * y,
                                       1e-7);
        g_assert_cmpfloat(values_of(found, "diffusion")[i], <, -7);
    }
}

static void diffusion_is_the_drift_of_the_tune(void)
{
    g_autoptr(kd_aperture) found =
        find(RING(3000, MAP("'tune': {'turn': [0, 3000], 'value': [0.28, 0.28003]}, 'beta': 50",
                            "'tune': 0.31, 'beta': 20")),
             NULL, NULL,
             (kd_aperture_options){.angles = 3, .steps = 2, .reach = 1e-3, .frequency_map = true},
             &on_cpu);
    assert_close(pow(10, *values_of(found, "diffusion")), 1e-8 * 3000 / 2, 1e-3);
}

#define NONLINEAR RING(130, PLAIN ", " SEXTUPOLE ", " KICK)
static const kd_aperture_options small = {.angles = 4, .steps = 12, .frequency_map = true};

static void members_have_their_own_bits(const setting *where)
{
    g_autoptr(kd_aperture) all = find(NONLINEAR, "lens.normal[1]", "0,1,1e-3", small, where),
                           one = find(NONLINEAR, "lens.normal[1]", "1e-3", small,
                                      &(setting){.device = "cpu", .threads = 1});
    assert_same_member(all, 2, one);
    g_assert_cmpfloat(values_of(all, "aperture_min")[2], >, 1e-3);
    g_assert_true(values_of(all, "aperture_mean")[1] == 0 && values_of(all, "delta_high")[1] == 0);
    g_autoptr(GString) said = g_string_new(NULL);
    for (char *warning; (warning = kd_aperture_take_warning(all)); kd_free(warning))
        g_string_append(said, warning);
    assert_mentions(said->str, "member 1 (lens.normal[1]=1): the aperture is 0");
}

static bool goes_on(void *stops, double done)
{
    return done == 0 || !*(bool *)stops;
}

/* The members that the first call has left unfinished, however many, start again. */
static void a_stopped_search_goes_on(void)
{
    bool stops = false;
    const kd_ensemble_options how = {
        .device = "cpu", .threads = 1, .on_progress = goes_on, .user = &stops};
    g_autoptr(kd_aperture) whole =
                               find(RING(20000, PLAIN ", " SEXTUPOLE), NULL, NULL, small, &on_cpu),
                           cut = prepare(RING(99, PLAIN ", " SEXTUPOLE), "turns",
                                         "20000,20000,20000", small, how);
    stops = true;
    (void)kd_aperture_find(cut, NULL);
    stops = false;
    OK(kd_aperture_find(cut, &last_error));
    for (int member = 0; member < 3; member++)
        assert_same_member(cut, member, whole);
}

static bool stops_at_once(void *stops, double done)
{
    (void)done;
    return !*(bool *)stops;
}

static void a_long_search_can_be_stopped(void)
{
    bool stops = false;
    g_autoptr(kd_error) error = NULL;
    g_autoptr(kd_aperture) cut = prepare(
        RING(1e9, PLAIN ", " SEXTUPOLE), NULL, NULL, (kd_aperture_options){0},
        (kd_ensemble_options){.device = "cpu", .on_progress = stops_at_once, .user = &stops});
    stops = true;
    g_assert_false(kd_aperture_find(cut, &error));
    g_assert_cmpint(kd_error_get_kind(error), ==, KD_ERROR_CANCELLED);
    g_assert_true(isnan(*values_of(cut, "aperture_min")));
}

static void refusals(void)
{
    const struct {
        const char *text, *key, *values;
        kd_aperture_options options;
        const char *message;
    } cases[] = {{RING(9, KICK), NULL, NULL, {0}, "no element uses x"},
                 {LATTICE(SPS, BUNCH(9),
                          PLAIN ", " PROFILE(8) ", " IMPEDANCE(RESONATOR) ", " KICK ", " DRIFT),
                  NULL,
                  NULL,
                  {0},
                  "is collective"},
                 {RING(9, PLAIN), NULL, NULL, {.frequency_map = true}, "turns: give at least 64"},
                 {RING(9, PLAIN), NULL, NULL, {.angles = 1000000000}, "at most 1e7 particles"},
                 {RING(9, PLAIN), NULL, NULL, {.reach = NAN}, "a reach of nan"},
                 {RING(9, PLAIN), NULL, NULL, {.emittances = {1e-6}}, "give both"},
                 {RING(9, PLAIN), NULL, NULL, {.places = "q*"}, "no element's name matches \"q*\""},
                 {RING(9, PLAIN), "delta", "0,2", {0}, "delta=2: give"},
                 {RING(9, PLAIN), "map.x.beta", "1,-1", {0}, "member 1 (map.x.beta=-1)"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        refused(prepare(cases[i].text, cases[i].key, cases[i].values, cases[i].options,
                        (kd_ensemble_options){0}),
                &last_error, cases[i].message);
}

#define COMMAND "$K dynamic-aperture lens.json --angles 3 --steps 8 --vary lens.roll=0,0.1,0.2 "

static void the_command_writes_its_results(void)
{
    g_autofree char *text = with_quotes(NONLINEAR);
    g_free(scratch_file("lens.json", text));
    expect(COMMAND "-o a.h5 --save-table a.csv --emittance 2e-6,1e-6 && cut -d, -f1-3 a.csv | head "
                   "-1 && test -s a.h5",
           0, "member,lens.roll,aperture_min", "in rms beam sizes");
    expect(COMMAND
           "--vary delta=1e-4 --save-table b.csv && $K dynamic-aperture lens.json --angles 3 "
           "--steps 8 --members b.csv --save-table c.csv && cmp b.csv c.csv",
           0, "", "");
    expect(COMMAND "-o lens.json", 2, "", "would replace the lattice");
    expect(COMMAND "--emittance 2um", 2, "", "--emittance 2um");
}

static void mpirun_gives_the_same_table(void)
{
    g_autofree char *text = with_quotes(NONLINEAR);
    if (skipped_without_mpi())
        return;
    g_free(scratch_file("lens.json", text));
    expect(MPIRUN COMMAND ">1.txt && $M -n 2 " COMMAND "-o 2.h5 | cmp - 1.txt", 0, "",
           "first of 2 ranks");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/apertures/pipe", a_pipe_bounds_a_linear_ring);
    g_test_add_func("/apertures/triangle", a_sextupole_leaves_a_triangle);
    g_test_add_func("/apertures/bucket", the_bucket_bounds_the_momentum);
    g_test_add_func("/apertures/places", acceptance_follows_the_dispersion);
    g_test_add_func("/apertures/detuning", tunes_follow_the_detuning);
    g_test_add_func("/apertures/diffusion", diffusion_is_the_drift_of_the_tune);
    add_device_test("/apertures/members", members_have_their_own_bits);
    g_test_add_func("/apertures/stopped", a_stopped_search_goes_on);
    g_test_add_func("/apertures/cancelled", a_long_search_can_be_stopped);
    g_test_add_func("/apertures/refusals", refusals);
    g_test_add_func("/apertures/command", the_command_writes_its_results);
    g_test_add_func("/apertures/mpirun", mpirun_gives_the_same_table);
}
