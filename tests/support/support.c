#include "support.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>

const setting on_cpu = {.device = "cpu"}, on_gpu = {.device = "cuda"},
              on_gpu_unfused = {.device = "cuda", .unfused = true};
kd_error *last_error;
static char *scratch_root;

bool succeeded(bool result)
{
    if (last_error)
        g_test_message("%s", kd_error_get_message(last_error));
    return result && !last_error;
}

void refused(bool result, kd_error **error, const char *message)
{
    g_assert_false(result);
    assert_mentions(kd_error_get_message(*error), message);
    g_clear_pointer(error, kd_error_free);
}

void assert_mentions(const char *text, const char *part)
{
    if (!strstr(text, part))
        g_error("expected to find\n  %s\nin\n  %s", part, text);
}

const char *test_plugins(void)
{
    return g_getenv("KICKDRIFT_TEST_PLUGINS");
}

const kd_registry *registry(void)
{
    static kd_registry *loaded;
    if (!loaded)
        OK(loaded = kd_registry_new(test_plugins(), &last_error));
    return loaded;
}

char *data_path(const char *relative)
{
    return g_build_filename(g_getenv("KICKDRIFT_TEST_DATA"), relative, NULL);
}

char *outside_cases(const char *subject)
{
    const char *given = g_getenv("KICKDRIFT_REFERENCE_DIR");
    g_autofree char *beside = data_path("../shared/reference");
    if (!given && !g_file_test(beside, G_FILE_TEST_IS_DIR)) {
        g_test_skip("no KICKDRIFT_REFERENCE_DIR, and no ../shared/reference");
        return NULL;
    }
    g_autofree char *folder = g_build_filename(given ? given : beside, subject, NULL);
    return g_canonicalize_filename(folder, NULL);
}

char *scratch_file(const char *name, const char *contents)
{
    g_autofree char *folder = g_build_filename(scratch_root, g_test_get_path(), NULL);
    g_assert_cmpint(g_mkdir_with_parents(folder, 0700), ==, 0);
    char *path = g_build_filename(folder, name, NULL);
    if (contents)
        g_assert_true(g_file_set_contents(path, contents, -1, NULL));
    return path;
}

void overwrite(const char *file, const void *bytes, size_t size)
{
    FILE *stream = fopen(file, "wb");
    g_assert_nonnull(stream);
    g_assert_cmpuint(fwrite(bytes, 1, size, stream), ==, size);
    g_assert_cmpint(fclose(stream), ==, 0);
}

char *with_quotes(const char *text)
{
    return g_strdelimit(g_strdup(text), "'", '"');
}

kd_lattice *parse(const char *text)
{
    g_autofree char *json = with_quotes(text);
    g_autofree char *file = scratch_file("ring.json", NULL);
    kd_lattice *lattice = NULL;
    OK(lattice = kd_lattice_parse(json, file, &last_error));
    return lattice;
}

kd_tracker *open_tracker(const kd_lattice *lattice, const setting *where)
{
    kd_tracker *tracker = NULL;
    OK(tracker = kd_tracker_new(lattice, registry(), where->precision, &last_error));
    OK(kd_tracker_set_device(tracker, where->device, &last_error));
    kd_tracker_set_fusion(tracker, !where->unfused);
    kd_tracker_set_threads(tracker, where->threads);
    return tracker;
}

void assert_refused(const char *text, const char *message)
{
    g_autoptr(kd_lattice) lattice = parse(text);
    kd_error *error = NULL;
    g_autoptr(kd_tracker) tracker =
        kd_tracker_new(lattice, registry(), KD_PRECISION_DOUBLE, &error);
    refused(tracker && (!strstr(text, "'particles'") || kd_tracker_load_beam(tracker, &error)),
            &error, message);
}

/* A GPU that fell back to the plugins' own kernels would pass for the fused ones. */
static kd_tracker *check_fusion(kd_tracker *tracker, const setting *where)
{
    if (strcmp(where->device, "cuda") == 0 && !where->unfused &&
        !strstr(kd_tracker_get_device_description(tracker), ", fused"))
        g_error("not fused: %s", all_warnings(tracker));
    return tracker;
}

kd_tracker *start(const char *text, const setting *where)
{
    g_autoptr(kd_lattice) lattice = parse(text);
    kd_tracker *tracker = open_tracker(lattice, where);
    OK(kd_tracker_load_beam(tracker, &last_error));
    return check_fusion(tracker, where);
}

kd_tracker *start_with(const char *text, const setting *where, int64_t count, const double *dt,
                       const double *dE)
{
    g_autoptr(kd_lattice) lattice = parse(text);
    kd_tracker *tracker = open_tracker(lattice, where);
    OK(kd_tracker_new_beam(tracker, count, &last_error));
    OK(!dt || kd_tracker_write(tracker, "dt", 0, count, dt, &last_error));
    OK(!dE || kd_tracker_write(tracker, "dE", 0, count, dE, &last_error));
    return check_fusion(tracker, where);
}

void track(kd_tracker *tracker, int64_t turns)
{
    OK(kd_tracker_track(tracker, turns, &last_error));
}

double *column(kd_tracker *tracker, const char *name)
{
    const int64_t count = kd_tracker_get_particle_count(tracker);
    double *values = g_new(double, count);
    OK(kd_tracker_read(tracker, name, 0, count, values, &last_error));
    return values;
}

char *all_warnings(kd_tracker *tracker)
{
    GString *text = g_string_new(NULL);
    for (char *warning; (warning = kd_tracker_take_warning(tracker)); kd_free(warning))
        g_string_append_printf(text, "%s\n", warning);
    return g_string_free(text, FALSE);
}

static bool keep_record(void *user, size_t monitor, int64_t turn, double time, const double *values)
{
    recording *records = user;
    const double start[] = {(double)turn, time};
    g_array_append_vals(records->of[monitor], start, 2);
    g_array_append_vals(records->of[monitor], values,
                        (guint)kd_tracker_get_record_length(records->tracker, monitor));
    return true;
}

void record_into(recording *records, kd_tracker *tracker)
{
    records->tracker = tracker;
    for (size_t i = 0; i < G_N_ELEMENTS(records->of) && !records->of[i]; i++)
        records->of[i] = g_array_new(FALSE, FALSE, sizeof(double));
    kd_tracker_on_record(tracker, keep_record, records);
}

void recording_clear(recording *records)
{
    for (size_t i = 0; i < G_N_ELEMENTS(records->of); i++)
        g_clear_pointer(&records->of[i], g_array_unref);
}

long double mean_of(const double *values, int64_t count)
{
    long double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (long double)values[i] - values[0];
    return values[0] + sum / count;
}

long double covariance_of(const double *a, const double *b, int64_t count)
{
    const long double mean_a = mean_of(a, count), mean_b = mean_of(b, count);
    long double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (a[i] - mean_a) * (b[i] - mean_b);
    return sum / count;
}

void fill_with_quantiles(double *values, int64_t count, double center, double sigma)
{
    double x = -3;
    for (int64_t i = 0; i < count; i++) {
        const double share = ((double)i + 0.5) / (double)count;
        for (int step = 0; step < (i < 100 || i >= count - 100 ? 20 : 3); step++)
            x -= (erfc(-x / G_SQRT2) / 2 - share) * sqrt(2 * G_PI) * exp(x * x / 2);
        values[i] = center + sigma * x;
    }
}

bool have_gpu(void)
{
    /* It stays, which keeps the card's context from being made anew for each test. */
    static kd_tracker *probe;
    if (!probe) {
        g_autoptr(kd_lattice) lattice = parse(LATTICE(SPS, BUNCH(1), KICK "," DRIFT));
        g_autoptr(kd_error) error = NULL;
        probe = open_tracker(lattice, &on_gpu_unfused);
        if (!kd_tracker_load_beam(probe, &error) && g_getenv("KICKDRIFT_REQUIRE_GPU"))
            g_error("%s", kd_error_get_message(error));
    }
    return kd_tracker_get_device(probe) != NULL;
}

bool skipped_under_sanitizers(void)
{
    if (SANITIZED)
        g_test_skip("slow under the sanitizers");
    return SANITIZED;
}

bool skipped_without_gpu(void)
{
    if (!have_gpu())
        g_test_skip("no GPU");
    return !have_gpu();
}

typedef struct {
    device_test test;
    const setting *where;
} device_case;

static void run_device_case(const void *data)
{
    const device_case *test = data;
    if (test->where == &on_cpu || !skipped_without_gpu())
        test->test(test->where);
}

void add_device_test(const char *path, device_test test)
{
    const setting *const settings[] = {&on_cpu, &on_gpu, &on_gpu_unfused};
    const char *const names[] = {"cpu", "gpu", "gpu-unfused"};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_autofree char *full = g_strconcat(path, "/", names[i], NULL);
        const device_case one = {test, settings[i]};
        g_test_add_data_func_full(full, g_memdup2(&one, sizeof one), run_device_case, g_free);
    }
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

typedef struct {
    const char *name;
    void (*add_tests)(void);
} test_file;

static GSList *test_files;

void enlist_tests(const char *file, void (*add_tests)(void))
{
    test_files =
        g_slist_append(test_files, g_memdup2(&(test_file){file, add_tests}, sizeof(test_file)));
}

/* Of that folder of tests/, or of all if it is NULL. */
static void add_tests_of(const char *folder)
{
    g_autofree char *area = folder ? g_path_get_basename(folder) : NULL;
    bool any = false;
    for (const GSList *item = test_files; item; item = item->next) {
        const test_file *file = item->data;
        g_autofree char *path = g_path_get_dirname(file->name), *own = g_path_get_basename(path);
        if (!area || strcmp(area, own) == 0) {
            file->add_tests();
            any = true;
        }
    }
    if (!any)
        g_error("there are no tests in %s", folder);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    if (!g_getenv("KICKDRIFT_TEST_DATA") || !test_plugins() || !g_getenv("KICKDRIFT_PROGRAM"))
        g_error("run the tests through `make check`, or a bundle's run-tests");
    add_tests_of(argc > 1 ? argv[1] : NULL);
    scratch_root = g_dir_make_tmp("kickdrift-test-XXXXXX", NULL);
    g_assert_nonnull(scratch_root);
    const int status = g_test_run();
    return nftw(scratch_root, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 ? status : 1;
}
