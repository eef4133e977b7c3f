/* Times tomography through the public API, and prints one line of JSON.
 *
 *   shots INPUT.dat DEVICE PRECISION THREADS IMAGE
 *
 * "first" and "whole" go from the file to the image: in a new process, and as the median of later
 * runs. "repeated" is the median for another shot's raw samples, with the map at hand. IMAGE gets
 * the image's doubles. */
#include <glib.h>
#include <kickdrift/tomography.h>
#include <stdio.h>
#include <stdlib.h>

enum { REPEATS = 3, ARGUMENTS = 6, HEADER_LINES = 98, LINE_OF_FRAMES = 17, LINE_OF_SAMPLES = 21 };

static kd_error *error;

static void require(bool done)
{
    if (!done) {
        (void)fprintf(stderr, "shots: %s\n", error ? kd_error_get_message(error) : "a file failed");
        exit(1);
    }
}

static double now(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *seconds)
{
    qsort(seconds, REPEATS, sizeof *seconds, compare);
    return seconds[REPEATS / 2];
}

/* What a digitiser would hand over. The input is not gzipped, and has its samples inline. */
static double *read_samples(const char *file, int64_t *frames, int64_t *each)
{
    g_autofree char *text = NULL;
    require(g_file_get_contents(file, &text, NULL, NULL));
    g_auto(GStrv) header = g_strsplit(text, "\n", HEADER_LINES + 1);
    require(g_strv_length(header) > HEADER_LINES);
    *frames = g_ascii_strtoll(header[LINE_OF_FRAMES - 1], NULL, 10);
    *each = g_ascii_strtoll(header[LINE_OF_SAMPLES - 1], NULL, 10);
    const int64_t count = *frames * *each;
    double *samples = g_new(double, count);
    char *rest = header[HEADER_LINES];
    for (int64_t i = 0; i < count; i++)
        samples[i] = g_ascii_strtod(rest, &rest);
    return samples;
}

int main(int argc, char **argv)
{
    if (argc != ARGUMENTS) {
        (void)fputs("Usage: shots INPUT.dat DEVICE PRECISION THREADS IMAGE\n", stderr);
        return 2;
    }
    const kd_tomography_options options = {
        .size = sizeof options,
        .device = argv[2],
        .precision = g_str_equal(argv[3], "single") ? KD_PRECISION_SINGLE : KD_PRECISION_DOUBLE,
        .threads = (int)g_ascii_strtoll(argv[4], NULL, 10)};
    kd_registry *registry = kd_registry_new(NULL, &error);
    kd_shot *shot = NULL;
    kd_tomograph *tomograph = NULL;
    const kd_reconstruction *result = NULL;
    double whole[1 + REPEATS], repeated[REPEATS];
    require(registry != NULL);
    for (int i = 0; i <= REPEATS; i++) {
        kd_tomograph_free(tomograph);
        kd_shot_free(shot);
        const double start = now();
        require((shot = kd_shot_load(argv[1], &error)) &&
                (tomograph = kd_tomograph_new(shot, registry, &options, &error)) &&
                (result = kd_tomograph_reconstruct(tomograph, shot, &error)));
        whole[i] = now() - start;
    }
    int64_t frames = 0, each = 0;
    g_autofree double *samples = read_samples(argv[1], &frames, &each);
    for (int i = 0; i < REPEATS; i++) {
        const double start = now();
        require(kd_shot_set_samples(shot, frames, each, samples, &error) &&
                (result = kd_tomograph_reconstruct(tomograph, shot, &error)));
        repeated[i] = now() - start;
    }
    require(g_file_set_contents(argv[5], (const char *)result->image,
                                result->bins * result->bins * (gssize)sizeof(double), NULL));
    printf("{\"first\": %.5g, \"whole\": %.5g, \"repeated\": %.5g}\n", whole[0], median(whole + 1),
           median(repeated));
    kd_tomograph_free(tomograph);
    kd_shot_free(shot);
    kd_registry_free(registry);
    return 0;
}
