/* What is measured bunch by bunch: bunch_length, and moments in the windows of a profile. */
#include "shell.h"

#include <hdf5.h>
#include <kickdrift/reference.h>

enum { FWHM, FWHM_CENTER, FIT_SIGMA, FIT_CENTER, LENGTH_FIELDS };
enum { ALIVE, MEAN_DT, MEAN_DE, SIGMA_DT, SIGMA_DE, EMITTANCE, MOMENT_FIELDS };

#define NO_BEAM "'beam': {}"
#define LENGTH "{'type': 'bunch_length', 'profile': 'wall'}"
#define MOMENTS "{'type': 'moments', 'profile': 'wall'}"
#define WINDOWS(more)                                                                              \
    "{'type': 'profile', 'name': 'wall', 'bins': 100, 'from': 0, 'to': 4.9e-9, 'harmonic': "       \
    "4620" more "}"
#define TRAIN(particles, count)                                                                    \
    "'beam': {'particles': " #particles ", 'bunches': {'count': " #count ", 'spacing': 1},"        \
    "'distribution': {'type': 'gaussian', 'sigma_dt': 0.4e-9, 'matching': 'linear'}}"

static const double fwhm_of_gaussian = 2.35482;

static double pitch(double momentum)
{
    return 6911.56 * hypot(momentum, PROTON_MASS) / (momentum * KD_SPEED_OF_LIGHT * 4620);
}

static double *latest_record(kd_tracker *tracker)
{
    const size_t length = kd_tracker_get_record_length(tracker, 0);
    double *values = g_new(double, length);
    OK(kd_tracker_read_record(tracker, 0, values, length, &last_error));
    return values;
}

/* In 100 bins from 0 to 5 ns. */
static double *measure(const setting *where, int64_t count, const double *dt)
{
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE(SPS, NO_BEAM, PROFILE(100) "," LENGTH "," DRIFT), where, count, dt, NULL);
    g_assert_cmpint(kd_tracker_get_field_length(tracker, 0, FWHM), ==, 0);
    track(tracker, 1);
    return latest_record(tracker);
}

static void assert_gaussian(const double *record, int64_t stride, double center, double sigma,
                            double bin)
{
    const double binned = sqrt(sigma * sigma + bin * bin / 12);
    assert_close(record[FWHM * stride], fwhm_of_gaussian * binned, 5e-3);
    assert_close(record[FIT_SIGMA * stride], binned, 3e-4);
    g_assert_cmpfloat_with_epsilon(record[FWHM_CENTER * stride], center, 2e-3 * sigma);
    g_assert_cmpfloat_with_epsilon(record[FIT_CENTER * stride], center, 3e-4 * sigma);
}

static void measures_known_shapes(const setting *where)
{
    enum { COUNT = 50000, SATELLITE = 5000 };
    g_autofree double *dt = g_new(double, COUNT + SATELLITE);
    fill_with_quantiles(dt, COUNT, 1.234e-9, 0.3e-9);
    fill_with_quantiles(dt + COUNT, SATELLITE, 4.2e-9, 0.2e-9);
    g_autofree double *with_satellite = measure(where, COUNT + SATELLITE, dt);
    assert_gaussian(with_satellite, 1, 1.234e-9, 0.3e-9, 0.05e-9);

    fill_with_quantiles(dt, COUNT, 4.3e-9, 0.5e-9);
    g_autofree double *cut_off = measure(where, COUNT, dt);
    assert_gaussian(cut_off, 1, 4.3e-9, 0.5e-9, 0.05e-9);

    /* A parabola of half length 1.5 ns. The best Gaussian maximises the overlap at a fixed norm. */
    for (int i = 0; i < COUNT; i++)
        dt[i] = 2.5e-9 + 3e-9 * sin(asin(2 * (i + 0.5) / COUNT - 1) / 3);
    double best = 0, most = 0;
    for (int step = 0; step < 5000; step++) {
        const double s = 0.3 + 1e-4 * step;
        const double overlap = (1 - s * s) * sqrt(2 * G_PI * s) * erf(1 / (G_SQRT2 * s)) +
                               2 * pow(s, 1.5) * exp(-0.5 / (s * s));
        best = overlap > most ? s : best;
        most = fmax(most, overlap);
    }
    g_autofree double *parabola = measure(where, COUNT, dt);
    assert_close(parabola[FWHM], G_SQRT2 * 1.5e-9, 2e-3);
    assert_close(parabola[FIT_SIGMA], best * 1.5e-9, 1e-3);
}

static void assert_unknown(int64_t count, const double *dt)
{
    g_autofree double *record = measure(&on_cpu, count, dt);
    for (int field = 0; field < LENGTH_FIELDS; field++)
        g_assert_true(isnan(record[field]));
}

static void gives_nan_for_no_bunch(void)
{
    enum { COUNT = 20000 };
    g_autofree double *dt = g_new(double, COUNT);
    const double unmeasurable[][3] = {{COUNT, 9e-9, 0.3e-9},   /* outside */
                                      {COUNT, 4.9e-9, 0.3e-9}, /* on the edge */
                                      {COUNT, 2.5e-9, 4e-9},   /* too long */
                                      {COUNT, 2.52e-9, 0},     /* in one bin */
                                      {COUNT, 2.5e-9, 0.03e-9}, {50, 2.5e-9, 0.3e-9}};
    for (size_t i = 0; i < G_N_ELEMENTS(unmeasurable); i++) {
        const int64_t count = (int64_t)unmeasurable[i][0];
        fill_with_quantiles(dt, count, unmeasurable[i][1], unmeasurable[i][2]);
        assert_unknown(count, dt);
    }
    fill_with_quantiles(dt, COUNT / 2, 1.7e-9, 0.2e-9);
    fill_with_quantiles(dt + COUNT / 2, COUNT / 2, 3.3e-9, 0.2e-9);
    assert_unknown(COUNT, dt);

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int count = 60; count < COUNT; count += count / 8) { /* coasting */
        for (int i = 0; i < count; i++)
            dt[i] = g_rand_double_range(random, 0, 5e-9);
        assert_unknown(count, dt);
    }
}

/* With 4000 particles a bunch the peaks hold 190, and with 200 only the fit is possible. */
static void bears_shot_noise(const setting *where)
{
    enum { BUNCHES = 100 };
    g_autoptr(kd_tracker) dense =
        start(LATTICE(SPS, TRAIN(400000, 100), WINDOWS("") "," LENGTH "," KICK "," DRIFT), where);
    g_autoptr(kd_tracker) sparse =
        start(LATTICE(SPS, TRAIN(20000, 100), WINDOWS("") "," LENGTH "," KICK "," DRIFT), where);
    track(dense, 1);
    track(sparse, 1);
    g_autofree double *many = latest_record(dense), *few = latest_record(sparse);
    for (int bunch = 0; bunch < BUNCHES; bunch++) {
        assert_close(many[FWHM * BUNCHES + bunch], fwhm_of_gaussian * 0.4e-9, 0.2);
        assert_close(many[FIT_SIGMA * BUNCHES + bunch], 0.4e-9, 0.06);
        g_assert_true(isnan(few[FWHM * BUNCHES + bunch]));
        assert_close(few[FIT_SIGMA * BUNCHES + bunch], 0.4e-9, 0.3);
    }
}

/* The third window is empty, and by turn 3 the ramp has moved the last by 2.6 ns. */
static void follows_windows_on_a_ramp(const setting *where)
{
    enum { COUNT = 50000, WINDOW_COUNT = 4, ALL = 3 * COUNT };
    const double buckets[] = {0, 7, 4000}, sigmas[] = {0.2e-9, 0.5e-9, 0.3e-9};
    const int windows[] = {0, 1, 3};
    g_autofree double *dt = g_new(double, ALL);
    for (int64_t b = 0; b < 3; b++)
        fill_with_quantiles(dt + b * COUNT, COUNT, 2e-9 + buckets[b] * pitch(29e9), sigmas[b]);
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE("'ring': {'particle': 'proton', 'circumference': 6911.56, 'gamma_transition': 22.8,"
                "'momentum': {'turn': [0, 3], 'value': [26e9, 29e9]}}",
                NO_BEAM, WINDOWS(", 'buckets': [0, 7, 8, 4000], 'every': 3") "," LENGTH "," DRIFT),
        where, ALL, dt, NULL);
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    OK(kd_tracker_track_range(tracker, (kd_position){3, 0}, (kd_position){6, 0}, &last_error));
    g_assert_cmpint(records.of[0]->len, ==, 2 + LENGTH_FIELDS * WINDOW_COUNT);
    const double *record = &g_array_index(records.of[0], double, 2);
    for (int b = 0; b < 3; b++)
        assert_gaussian(record + windows[b], WINDOW_COUNT, 2e-9 + buckets[b] * pitch(29e9),
                        sigmas[b], 0.049e-9);
    g_assert_true(isnan(record[FIT_SIGMA * WINDOW_COUNT + 2]));
}

static void refuses_stale_counts(void)
{
    g_autoptr(kd_lattice) lattice = parse(LATTICE(
        SPS, TRAIN(100, 2),
        WINDOWS(", 'every': 4") ", {'type': 'bunch_length', 'profile': 'wall', 'every': 6}," KICK
                                "," DRIFT));
    kd_error *error = NULL;
    refused(kd_tracker_new(lattice, registry(), KD_PRECISION_DOUBLE, &error), &error, "stale");
}

/* Of the living particles in one window, or NaN. */
static void assert_moments(const double *record, int64_t stride, const double *dt, const double *dE,
                           int64_t count)
{
    g_assert_cmpfloat(record[ALIVE * stride], ==, (double)count);
    if (count == 0) {
        for (int field = MEAN_DT; field < MOMENT_FIELDS; field++)
            g_assert_true(isnan(record[field * stride]));
        return;
    }
    const long double tt = covariance_of(dt, dt, count), ee = covariance_of(dE, dE, count),
                      te = covariance_of(dt, dE, count);
    assert_close(record[MEAN_DT * stride], mean_of(dt, count), 1e-14);
    assert_close(record[MEAN_DE * stride], mean_of(dE, count), 1e-10);
    assert_close(record[SIGMA_DT * stride], sqrtl(tt), 1e-10);
    assert_close(record[SIGMA_DE * stride], sqrtl(ee), 1e-10);
    assert_close(record[EMITTANCE * stride], G_PI * sqrtl(tt * ee - te * te), 1e-10);
}

/* Bunch 1 is lost as a whole, and every 7th particle of the others. The drift moves none out of
 * its window. With `stride` above 1 the bunches are mixed in the arrays. */
static void check_bunch_moments(const setting *where, int64_t bunches, int64_t each, int64_t stride)
{
    const int64_t count = bunches * each;
    g_autofree double *dt = g_new(double, count), *dE = g_new(double, count);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int64_t i = 0; i < count; i++) {
        const int64_t bunch = i / each, place = i * stride % count;
        dt[place] = (double)bunch * pitch(26e9) + g_rand_double_range(random, 1e-9, 4e-9);
        dE[place] = bunch == 1 || i % 7 == 0 ? -9e10 : g_rand_double_range(random, -1e7, 3e7);
    }
    dt[stride] = -1e-9; /* in no window */
    g_autofree char *text =
        g_strdup_printf(LATTICE(SPS,
                                "'beam': {'particles': 1e4, 'bunches': {'count': %d},"
                                "'distribution': {'type': 'gaussian', 'sigma_dt': 0.4e-9}}",
                                KICK "," DRIFT "," WINDOWS("") "," MOMENTS),
                        (int)bunches);
    g_autoptr(kd_tracker) tracker = start_with(text, where, count, dt, dE);
    track(tracker, 2);
    g_assert_cmpint(kd_tracker_get_field_length(tracker, 0, ALIVE), ==, bunches);
    g_autofree double *record = latest_record(tracker);
    g_autofree double *t = column(tracker, "dt"), *e = column(tracker, "dE");
    for (int64_t bunch = 0; bunch < bunches; bunch++) {
        int64_t alive = 0;
        for (int64_t i = bunch * each; i < (bunch + 1) * each; i++)
            if (bunch != 1 && i % 7 != 0 && i != 1) {
                dt[alive] = t[i * stride % count];
                dE[alive++] = e[i * stride % count];
            }
        assert_moments(record + bunch, bunches, dt, dE, alive);
    }
}

static void moments_of_each_bunch(const setting *where)
{
    check_bunch_moments(where, 5, 20001, 1);
    check_bunch_moments(where, 72, 1000, 7919);
    check_bunch_moments(where, 2808, 30, 1);
    check_bunch_moments(where, 2808, 30, 7919);
}

static void assert_stored(hid_t file, const char *name, const GArray *records, int64_t first)
{
    enum { ROWS = 30, BUNCHES = 700 };
    const hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT), space = H5Dget_space(dataset);
    hsize_t shape[2];
    g_assert_cmpint(H5Sget_simple_extent_ndims(space), ==, 2);
    H5Sget_simple_extent_dims(space, shape, NULL);
    g_assert_true(shape[0] == ROWS && shape[1] == BUNCHES);
    g_autofree double *values = g_new(double, (size_t)ROWS *BUNCHES);
    g_assert_cmpint(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), >=,
                    0);
    for (int64_t row = 0; row < ROWS; row++)
        g_assert_cmpmem(
            values + row * BUNCHES, BUNCHES * sizeof *values,
            &g_array_index(records, double, row *(records->len / ROWS) + 2 + first * BUNCHES),
            BUNCHES * sizeof *values);
    H5Sclose(space);
    H5Dclose(dataset);
}

/* 700 bunches take more than one chunk of the file for 30 records. */
static void run_file_has_a_column_a_bunch(void)
{
    const char *text = LATTICE(
        SPS, TRAIN(77000, 700),
        WINDOWS("") "," MOMENTS ", {'type': 'profile', 'name': 'coarse', 'bins': 20, 'from': 0,"
                    "'to': 4.9e-9, 'harmonic': 4620}, {'type': 'bunch_length', 'profile': "
                    "'coarse'}," KICK "," DRIFT);
    g_autofree char *json = with_quotes(text), *lattice = scratch_file("train.json", json);
    g_autofree char *path = scratch_file("run.h5", NULL);
    expect("$K run train.json --turns 30 --device cpu -o run.h5", 0, "", "");
    g_autoptr(kd_tracker) tracker = start(text, &on_cpu);
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    track(tracker, 30);
    const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    assert_stored(file, "monitors/moments/sigma_dE", records.of[0], SIGMA_DE);
    assert_stored(file, "monitors/bunch_length/fit_center", records.of[1], FIT_CENTER);
    H5Fclose(file);
}

TESTS_OF_THIS_FILE
{
    add_device_test("/bunch-length/shapes", measures_known_shapes);
    g_test_add_func("/bunch-length/no-bunch", gives_nan_for_no_bunch);
    add_device_test("/bunch-length/noise", bears_shot_noise);
    add_device_test("/bunch-length/ramp", follows_windows_on_a_ramp);
    g_test_add_func("/bunch-length/stale", refuses_stale_counts);
    add_device_test("/bunch-moments/each-bunch", moments_of_each_bunch);
    g_test_add_func("/bunch-moments/run-file", run_file_has_a_column_a_bunch);
}
