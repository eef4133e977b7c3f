/* The input that CERN's tomoscope saves: 98 lines of header, then the samples. */
#include "shot.h"

#include "map.h"

#include <math.h>
#include <string.h>

enum { FEWEST_SAMPLES = 20 }; /* the baseline is the mean of a twentieth of them */
static const double most_turns = 1e8;

#define WHOLE(low, high) true, (low), (high)
#define REAL(low, high) false, (low), (high)
#define ANY REAL(-1e30, 1e30)
#define POSITIVE REAL(1e-30, 1e30)

static const struct {
    const char *meaning; /* NULL for free text */
    bool whole;
    double low, high;
} values[HEADER_LINES + 1] = {
    [LINE_FRAMES] = {"the number of frames", WHOLE(2, KD_MOST_FRAMES)},
    [LINE_DROPPED_FRAMES] = {"the number of frames to drop", WHOLE(0, KD_MOST_FRAMES)},
    [LINE_SAMPLES] = {"the number of samples in a frame", WHOLE(FEWEST_SAMPLES, 1e9)},
    [LINE_SAMPLE_SPACING] = {"the spacing of the samples in s", POSITIVE},
    [LINE_TURNS_A_FRAME] = {"the number of turns between frames", WHOLE(1, 1e9)},
    [LINE_CUT_START] = {"the number of samples to cut from the start", WHOLE(0, 1e9)},
    [LINE_CUT_END] = {"the number of samples to cut from the end", WHOLE(0, 1e9)},
    [LINE_UNSEEDED_START] = {"the number of unseeded samples at the start", WHOLE(0, 1e9)},
    [LINE_UNSEEDED_END] = {"the number of unseeded samples at the end", WHOLE(0, 1e9)},
    [LINE_SAMPLES_A_BIN] = {"the number of samples in a bin", WHOLE(1, 1e9)},
    [LINE_SYNCHRONOUS_POINT] = {"the synchronous point in samples", ANY},
    [LINE_HALF_HEIGHT] = {"the image's half height in eV", ANY},
    [LINE_FIRST_IMAGE] = {"the frame of the first image", WHOLE(1, KD_MOST_FRAMES)},
    [LINE_LAST_IMAGE] = {"the frame of the last image", WHOLE(0, KD_MOST_FRAMES)},
    [LINE_IMAGE_STEP] = {"the number of frames between images", WHOLE(0, KD_MOST_FRAMES)},
    [LINE_ITERATIONS] = {"the number of iterations", WHOLE(0, KD_MOST_ITERATIONS)},
    [LINE_PARTICLES_A_SIDE] = {"the number of particles along a cell", WHOLE(1, KD_MOST_A_SIDE)},
    [LINE_WHOLE_IMAGE] = {"the flag to seed the whole image", WHOLE(0, 1)},
    [LINE_BEAM_REFERENCE] = {"the beam's reference frame", WHOLE(1, KD_MOST_FRAMES)},
    [LINE_MACHINE_REFERENCE] = {"the machine's reference frame", WHOLE(1, KD_MOST_FRAMES)},
    [LINE_VOLTAGE_1] = {"the first RF voltage in V", ANY},
    [LINE_VOLTAGE_RATE_1] = {"the first voltage's rate in V/s", ANY},
    [LINE_VOLTAGE_2] = {"the second RF voltage in V", ANY},
    [LINE_VOLTAGE_RATE_2] = {"the second voltage's rate in V/s", ANY},
    [LINE_HARMONIC] = {"the harmonic number", POSITIVE},
    [LINE_HARMONIC_RATIO] = {"the ratio of the harmonics", REAL(0, 1e30)},
    [LINE_PHASE_DIFFERENCE] = {"the phase between the RF systems in rad", ANY},
    [LINE_FIELD] = {"the dipole field in T", POSITIVE},
    [LINE_FIELD_RATE] = {"the field's rate in T/s", ANY},
    [LINE_RADIUS] = {"the mean radius in m", POSITIVE},
    [LINE_BENDING_RADIUS] = {"the bending radius in m", POSITIVE},
    [LINE_GAMMA_TRANSITION] = {"gamma at transition", POSITIVE},
    [LINE_MASS] = {"the rest energy in eV", POSITIVE},
    [LINE_CHARGE] = {"the charge in e", ANY},
    [LINE_SELF_FIELDS] = {"the flag for self-fields", WHOLE(0, 1)},
    [LINE_GEOMETRY_FACTOR] = {"the geometry factor", ANY},
    [LINE_Z_OVER_N] = {"Z/n in ohm", ANY},
    [LINE_SENSITIVITY] = {"the pick-up's sensitivity", ANY}};

static bool read_value(const kd_lines *lines, double *value, GError **error)
{
    const int64_t line = lines->number;
    if (!kd_lines_parse_number(lines, lines->text, values[line].meaning, value, error))
        return false;
    return (*value >= values[line].low && *value <= values[line].high &&
            (!values[line].whole || *value == floor(*value))) ||
           kd_fail_in_line(error, lines->file, line, "%s is %g; give a %snumber from %g to %g",
                           values[line].meaning, *value, values[line].whole ? "whole " : "",
                           values[line].low, values[line].high);
}

static bool read_header(kd_shot *shot, kd_lines *lines, char **data_file, GError **error)
{
    while (lines->text) {
        if (lines->number == LINE_DATA_FILE)
            *data_file = g_strdup(lines->text);
        if (values[lines->number].meaning &&
            !read_value(lines, &shot->header[lines->number], error))
            return false;
        if (lines->number == HEADER_LINES)
            return true;
        if (!kd_lines_next(lines, error))
            return false;
    }
    return kd_fail_in_line(error, lines->file, lines->number,
                           "the file ends here, but a tomoscope's header has %d lines; copy it "
                           "again. A table of profiles starts with \"turn,\"",
                           HEADER_LINES);
}

static bool refuse(const kd_shot *shot, kd_header_line line, const char *reason, GError **error)
{
    return kd_fail_in_line(error, shot->name, line, "%s is %g, %s", values[line].meaning,
                           shot->header[line], reason);
}

static bool lay_out_frames(kd_shot *shot, GError **error)
{
    const double *header = shot->header;
    const int64_t kept = kd_shot_kept_samples(shot), merged = (int64_t)header[LINE_SAMPLES_A_BIN];
    shot->frames = (int64_t)(header[LINE_FRAMES] - header[LINE_DROPPED_FRAMES]);
    shot->bins = (kept + merged - 1) / merged;
    shot->bin_width = (double)merged * header[LINE_SAMPLE_SPACING];
    if (shot->frames < 2)
        return refuse(shot, LINE_DROPPED_FRAMES, "which leaves fewer than 2; drop fewer", error);
    if (kept < FEWEST_SAMPLES)
        return kd_fail_in_line(error, shot->name, LINE_CUT_START,
                               "too few samples: this cut and that of line %d leave "
                               "%" G_GINT64_FORMAT " of %g, but the baseline needs %d; cut fewer",
                               LINE_CUT_END, MAX(kept, 0), header[LINE_SAMPLES], FEWEST_SAMPLES);
    if (shot->bins < KD_FEWEST_BINS || shot->bins > KD_MOST_BINS)
        return kd_fail_in_line(error, shot->name, LINE_SAMPLES_A_BIN,
                               "%" G_GINT64_FORMAT " samples in groups of %" G_GINT64_FORMAT
                               " make %" G_GINT64_FORMAT " bins; choose groups that make %d to %d",
                               kept, merged, shot->bins, KD_FEWEST_BINS, KD_MOST_BINS);
    if (header[LINE_FRAMES] * header[LINE_SAMPLES] > KD_MOST_SAMPLES)
        return refuse(shot, LINE_SAMPLES, "which passes the limit of 1e8 in all frames; check it",
                      error);
    if ((double)(shot->frames - 1) * header[LINE_TURNS_A_FRAME] > most_turns)
        return refuse(shot, LINE_TURNS_A_FRAME, "which makes over 1e8 in all; check it", error);
    const kd_header_line frames[] = {LINE_FIRST_IMAGE, LINE_LAST_IMAGE, LINE_BEAM_REFERENCE,
                                     LINE_MACHINE_REFERENCE};
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
        if (header[frames[i]] > (double)shot->frames)
            return kd_fail_in_line(error, shot->name, frames[i],
                                   "%s is %g; give one of the %" G_GINT64_FORMAT " that are kept",
                                   values[frames[i]].meaning, header[frames[i]], shot->frames);
    if (!kd_check_room(2 * header[LINE_FRAMES] * sizeof(int64_t), shot->name, error))
        return false;
    shot->turns = g_new(int64_t, shot->frames);
    for (int64_t frame = 0; frame < shot->frames; frame++)
        shot->turns[frame] = frame * (int64_t)header[LINE_TURNS_A_FRAME];
    return true;
}

static bool check_machine(const kd_shot *shot, GError **error)
{
    const double *header = shot->header;
    if (header[LINE_CHARGE] == 0)
        return refuse(shot, LINE_CHARGE, "which feels no field; give the particle's", error);
    if (header[LINE_HARMONIC_RATIO] == 0 &&
        (header[LINE_VOLTAGE_2] != 0 || header[LINE_VOLTAGE_RATE_2] != 0))
        return refuse(shot, LINE_HARMONIC_RATIO, "but the second system is on; give h2/h1", error);
    if (header[LINE_SELF_FIELDS] != 0 && header[LINE_SENSITIVITY] <= 0)
        return refuse(shot, LINE_SENSITIVITY, "but self-fields need the charge; give it", error);
    if (header[LINE_SYNCHRONOUS_POINT] > (double)kd_shot_kept_samples(shot))
        return refuse(shot, LINE_SYNCHRONOUS_POINT,
                      "which is beyond the frame's end; correct it, or give -1 for a fit", error);
    return true;
}

static bool read_samples(kd_shot *shot, kd_lines *lines, GError **error)
{
    const int64_t frames = (int64_t)shot->header[LINE_FRAMES];
    const int64_t length = (int64_t)shot->header[LINE_SAMPLES], count = frames * length;
    g_autoptr(kd_doubles) samples = kd_host_allocate((double)count * sizeof(double));
    g_autofree int64_t *starts = g_new0(int64_t, frames);
    g_autofree char *promise = g_strdup_printf(
        "%" G_GINT64_FORMAT " frames (line %d) of %" G_GINT64_FORMAT " samples (line %d)", frames,
        LINE_FRAMES, length, LINE_SAMPLES);
    if (!samples)
        return kd_fail_in_line(error, shot->name, LINE_SAMPLES,
                               "%s do not fit in memory; check both numbers", promise);
    for (int64_t i = 0; i < count; i++) {
        if (!kd_lines_next_filled(lines, error))
            return false;
        if (!lines->text)
            return kd_fail_in_line(error, lines->file, lines->number,
                                   "too few samples: the file ends after %" G_GINT64_FORMAT
                                   ", but the header promises %s; copy it again",
                                   i, promise);
        if (!kd_lines_parse_number(lines, lines->text, "a sample", &samples[i], error))
            return false;
        if (i % length == 0)
            starts[i / length] = lines->number;
    }
    if (!kd_lines_next_filled(lines, error))
        return false;
    if (lines->text)
        return kd_fail_in_line(error, lines->file, lines->number,
                               "the file goes on after the header's %s; check both numbers",
                               promise);
    return kd_shot_take_samples(shot, samples, (kd_sample_source){lines->file, starts}, error);
}

/* Beside the header if it is there, and else from the working folder. */
static bool read_data_file(kd_shot *shot, const char *name, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(shot->name);
    g_autofree char *beside = g_build_filename(folder, name, NULL);
    const bool is_beside = !g_path_is_absolute(name) && g_file_test(beside, G_FILE_TEST_IS_REGULAR);
    if (!is_beside && !g_file_test(name, G_FILE_TEST_EXISTS))
        return kd_fail_in_line(error, shot->name, LINE_DATA_FILE,
                               "no data file \"%s\" is beside it or in the working folder; give "
                               "its path, or \"pipe\" if the samples follow the header",
                               name);
    g_auto(kd_lines) lines = {0};
    shot->data_file = g_strdup(is_beside ? beside : name);
    return kd_lines_open(&lines, shot->data_file, error) && read_samples(shot, &lines, error);
}

bool kd_shot_read_tomoscope(kd_shot *shot, kd_lines *lines, GError **error)
{
    g_autofree char *data_file = NULL;
    if (!read_header(shot, lines, &data_file, error) || !lay_out_frames(shot, error) ||
        !check_machine(shot, error))
        return false;
    return data_file && g_ascii_strcasecmp(data_file, "pipe") == 0
               ? read_samples(shot, lines, error)
               : read_data_file(shot, data_file, error);
}
