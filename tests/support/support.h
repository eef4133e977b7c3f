/* What the tests share. In their lattices ' stands for ", to keep them legible. */
#pragma once

#include <glib.h>
#include <kickdrift/kickdrift.h>
#include <math.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_error, kd_error_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_registry, kd_registry_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_lattice, kd_lattice_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_tracker, kd_tracker_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_storage, kd_storage_free)

#define PROTON_MASS 938272089.4282573
#define SPS                                                                                        \
    "'ring': {'particle': 'proton', 'circumference': 6911.56, 'gamma_transition': 22.8, "          \
    "'momentum': 26e9}"
#define SPS_RAMP                                                                                   \
    "'ring': {'particle': 'proton', 'circumference': 6911.56, 'gamma_transition': 22.8,"           \
    "'momentum': {'turn': [0, 1000], 'value': [26e9, 26.1e9]}}"
#define BUNCH(particles)                                                                           \
    "'beam': {'intensity': 1e11, 'particles': " #particles ","                                     \
    "'distribution': {'type': 'gaussian', 'sigma_dt': 0.4e-9}}"
#define KICK "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': 2e6}"
#define DRIFT "{'type': 'drift'}"
#define LINEAR_DRIFT "{'type': 'drift', 'solver': 'linear'}"
#define PROFILE(bins)                                                                              \
    "{'type': 'profile', 'name': 'wall', 'bins': " #bins ", 'from': 0, 'to': 5e-9}"
#define RESONATOR                                                                                  \
    "{'type': 'resonator', 'shunt_impedance': 1e5, 'frequency': 6e8, 'quality_factor': 10}"
#define IMPEDANCE(sources) "{'type': 'impedance', 'profile': 'wall', 'sources': [" sources "]}"
#define AT_POINTS(sources)                                                                         \
    "{'type': 'impedance', 'profile': 'wall', 'sampling': 'points', 'multi_turn': 'none', "        \
    "'sources': [" sources "]}"
#define LATTICE(ring, beam, elements)                                                              \
    "{'format': 1, " ring ", " beam ", 'elements': [" elements "]}"

typedef struct {
    const char *device;
    bool unfused;
    int threads;
    kd_precision precision;
} setting;

extern const setting on_cpu, on_gpu, on_gpu_unfused;

/* Adds the test as PATH/cpu, PATH/gpu and PATH/gpu-unfused. */
typedef void (*device_test)(const setting *where);
void add_device_test(const char *path, device_test test);
#ifdef __SANITIZE_ADDRESS__
enum { SANITIZED = 1 };
#else
enum { SANITIZED = 0 };
#endif
/* For a slow test whose code other tests also reach. The plain build runs it. */
bool skipped_under_sanitizers(void);
/* Marks the test skipped if there is no GPU, unless KICKDRIFT_REQUIRE_GPU makes that a failure. */
bool skipped_without_gpu(void);
bool have_gpu(void);

/* The bundled plugins and the tests' own. */
const kd_registry *registry(void);
const char *test_plugins(void);
char *data_path(const char *relative);
/* The peers' cases of that subject, which are not the project's to ship: in
 * KICKDRIFT_REFERENCE_DIR, or else in ../shared/reference beside the source. If there is neither,
 * skips and returns NULL. */
char *outside_cases(const char *subject);
/* A file in the test's own folder, written if `contents` is not NULL. The caller frees the path. */
char *scratch_file(const char *name, const char *contents);
/* Quick, as it does not wait for the disk. */
void overwrite(const char *file, const void *bytes, size_t size);
char *with_quotes(const char *text);

/* OK fails the test, with the message, if a call that was given &last_error fails. */
extern kd_error *last_error;
#define OK(...) g_assert_true(succeeded((__VA_ARGS__) != 0))
bool succeeded(bool result);
#define assert_close(value, expected, relative)                                                    \
    g_assert_cmpfloat_with_epsilon((double)(value), (double)(expected),                            \
                                   (relative)*fabs((double)(expected)))
void assert_mentions(const char *text, const char *part);
/* The call must have failed with that message; the error is cleared. */
void refused(bool result, kd_error **error, const char *message);

kd_lattice *parse(const char *text);
kd_tracker *open_tracker(const kd_lattice *lattice, const setting *where);
/* The lattice, or its beam if it has particles, must be refused with that message. */
void assert_refused(const char *text, const char *message);
/* With the lattice's own beam. */
kd_tracker *start(const char *text, const setting *where);
/* With these particles. */
kd_tracker *start_with(const char *text, const setting *where, int64_t count, const double *dt,
                       const double *dE);
void track(kd_tracker *tracker, int64_t turns);
double *column(kd_tracker *tracker, const char *name);
char *all_warnings(kd_tracker *tracker);

/* Collects turn, time and the fields of each record of a monitor into an array of doubles. */
typedef struct {
    const kd_tracker *tracker;
    GArray *of[8];
} recording;
void record_into(recording *records, kd_tracker *tracker);
void recording_clear(recording *records);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(recording, recording_clear)

long double mean_of(const double *values, int64_t count);
long double covariance_of(const double *a, const double *b, int64_t count);
/* A Gaussian bunch with no sampling noise, in increasing order. */
void fill_with_quantiles(double *values, int64_t count, double center, double sigma);

/* Opens the function in which a file adds its tests. */
#define TESTS_OF_THIS_FILE                                                                         \
    static void add_tests(void);                                                                   \
    __attribute__((constructor)) static void enlist(void)                                          \
    {                                                                                              \
        enlist_tests(__FILE__, add_tests);                                                         \
    }                                                                                              \
    static void add_tests(void)
void enlist_tests(const char *file, void (*add_tests)(void));
