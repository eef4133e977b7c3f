/* A shot's parts: shot.c (from samples to profiles), tomoscope.c and table.c (the two formats). */
#pragma once

#include "core/support/host.h"
#include "lines.h"

#include <kickdrift/tomography.h>

enum { KD_FEWEST_BINS = 8, KD_MOST_FRAMES = 1000000, KD_MOST_SAMPLES = 100000000 };

/* The header of a tomoscope's input is known by position, so its values go by their lines. */
typedef enum {
    LINE_DATA_FILE = 13,
    LINE_FRAMES = 17,
    LINE_DROPPED_FRAMES = 19,
    LINE_SAMPLES = 21,
    LINE_SAMPLE_SPACING = 23,
    LINE_TURNS_A_FRAME = 25,
    LINE_CUT_START = 27,
    LINE_CUT_END = 29,
    LINE_UNSEEDED_START = 32,
    LINE_UNSEEDED_END = 35,
    LINE_SAMPLES_A_BIN = 37,
    LINE_SYNCHRONOUS_POINT = 40,
    LINE_HALF_HEIGHT = 42,
    LINE_FIRST_IMAGE = 44,
    LINE_LAST_IMAGE = 46,
    LINE_IMAGE_STEP = 48,
    LINE_ITERATIONS = 50,
    LINE_PARTICLES_A_SIDE = 52,
    LINE_WHOLE_IMAGE = 54,
    LINE_BEAM_REFERENCE = 56,
    LINE_MACHINE_REFERENCE = 58,
    LINE_VOLTAGE_1 = 62,
    LINE_VOLTAGE_RATE_1 = 64,
    LINE_VOLTAGE_2 = 66,
    LINE_VOLTAGE_RATE_2 = 68,
    LINE_HARMONIC = 70,
    LINE_HARMONIC_RATIO = 72,
    LINE_PHASE_DIFFERENCE = 74,
    LINE_FIELD = 76,
    LINE_FIELD_RATE = 78,
    LINE_RADIUS = 80,
    LINE_BENDING_RADIUS = 82,
    LINE_GAMMA_TRANSITION = 84,
    LINE_MASS = 86,
    LINE_CHARGE = 88,
    LINE_SELF_FIELDS = 92,
    LINE_GEOMETRY_FACTOR = 94,
    LINE_Z_OVER_N = 96,
    LINE_SENSITIVITY = 98,
    HEADER_LINES = 98
} kd_header_line;

struct kd_shot {
    char *name, *data_file;
    bool from_tomoscope;
    double header[HEADER_LINES + 1];
    int64_t frames, bins;
    int64_t *turns;
    double from, bin_width; /* s; a tomoscope's `from` follows from its machine */
    double *profiles;       /* each of sum 1 */
    double charges;         /* e in the bunch, or NaN */
};
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_shot, kd_shot_free)

/* Doubles from kd_host_allocate. */
typedef double kd_doubles;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_doubles, kd_host_free)

/* Where samples came from, for messages. */
typedef struct {
    const char *file;
    const int64_t *lines; /* on which each recorded frame starts, or NULL */
} kd_sample_source;

bool kd_opens_profile_table(const char *line);
/* The first starts on a line up to LINE_DATA_FILE, and the second on the one that opens it. */
bool kd_shot_read_tomoscope(kd_shot *shot, kd_lines *lines, GError **error);
bool kd_shot_read_table(kd_shot *shot, kd_lines *lines, GError **error);

/* All of kd_shot_new but the names. */
bool kd_shot_fill(kd_shot *shot, int64_t frames, int64_t bins, const double *profiles,
                  const int64_t *turns, double from, double to, const int64_t *lines,
                  GError **error);
/* On a failure the shot stays as it was. */
bool kd_shot_take_samples(kd_shot *shot, const double *samples, kd_sample_source source,
                          GError **error);

/* Differs between shots whose profiles differ, but for rare accidents. */
static inline uint32_t kd_shot_fingerprint(const kd_shot *shot)
{
    return (uint32_t)crc32_z(0, (const Bytef *)shot->profiles,
                             (size_t)(shot->frames * shot->bins) * sizeof *shot->profiles);
}

/* Of a tomoscope's frame, once both ends are cut. */
static inline int64_t kd_shot_kept_samples(const kd_shot *shot)
{
    return (int64_t)(shot->header[LINE_SAMPLES] - shot->header[LINE_CUT_START] -
                     shot->header[LINE_CUT_END]);
}
