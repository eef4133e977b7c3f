#include "shot.h"

#include "map.h"
#include "polarity.h"

#include <math.h>
#include <string.h>

static double sum_of(const double *values, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

static const double *cut_frame(const kd_shot *shot, const double *samples, int64_t frame)
{
    const double *header = shot->header;
    return samples +
           ((int64_t)header[LINE_DROPPED_FRAMES] + frame) * (int64_t)header[LINE_SAMPLES] +
           (int64_t)header[LINE_CUT_START];
}

/* A last bin with too few samples of its own also takes in the bin before. */
static void merge_samples(const kd_shot *shot, const double *samples, double baseline,
                          double *profile)
{
    const int64_t kept = kd_shot_kept_samples(shot);
    const int64_t merged = (int64_t)shot->header[LINE_SAMPLES_A_BIN];
    bool flat = true;
    for (int64_t i = 1; i < kept; i++)
        flat &= samples[i] == samples[0];
    for (int64_t bin = 0; bin < shot->bins; bin++) {
        const bool whole = (bin + 1) * merged <= kept;
        const int64_t first = (whole ? bin : bin - 1) * merged;
        const int64_t count = whole ? merged : kept - first;
        const double mean = sum_of(samples + first, count) / (double)count;
        /* A digitiser that missed its trigger gives a constant, which may lie above the baseline.
         */
        profile[bin] = flat ? 0 : (double)merged * (mean - baseline);
    }
}

bool kd_shot_take_samples(kd_shot *shot, const double *samples, kd_sample_source source,
                          GError **error)
{
    const double *header = shot->header;
    const int64_t bins = shot->bins, dropped = (int64_t)header[LINE_DROPPED_FRAMES];
    const int64_t reference = (int64_t)header[LINE_BEAM_REFERENCE] - 1;
    const size_t bytes = (size_t)(shot->frames * bins) * sizeof(double);
    g_autoptr(kd_doubles) profiles = kd_host_allocate((double)bytes);
    if (!profiles)
        return kd_fail(error, KD_ERROR_RUN, "%s: no memory for its profiles", shot->name);
    double baseline = 0, charges = NAN;
    if (shot->from_tomoscope) {
        const int64_t quiet = kd_shot_kept_samples(shot) / 20;
        baseline = sum_of(cut_frame(shot, samples, reference), quiet) / (double)quiet;
    }
    for (int64_t frame = 0; frame < shot->frames; frame++) {
        double *profile = profiles + frame * bins;
        if (shot->from_tomoscope)
            merge_samples(shot, cut_frame(shot, samples, frame), baseline, profile);
        else
            memcpy(profile, samples + frame * bins, (size_t)bins * sizeof *profile);
    }
    if (!kd_set_upright(profiles, shot->frames, bins, shot->from_tomoscope, source.file, error))
        return false;
    for (int64_t frame = 0; frame < shot->frames; frame++) {
        double *profile = profiles + frame * bins;
        const bool finite = isfinite(sum_of(profile, bins)),
                   inverted = kd_is_upside_down(profile, bins);
        for (int64_t i = 0; i < bins; i++)
            profile[i] = profile[i] > 0 ? profile[i] : 0;
        const double sum = sum_of(profile, bins);
        const int64_t line = source.lines ? source.lines[dropped + frame] : 0;
        if (!finite || !isfinite(sum))
            return kd_fail_in_line(error, source.file, line,
                                   "frame %" G_GINT64_FORMAT " has samples that are huge or not "
                                   "numbers; mend them",
                                   dropped + frame + 1);
        if (inverted)
            return kd_fail_in_line(error, source.file, line,
                                   "frame %" G_GINT64_FORMAT " is inverted against the others, or "
                                   "empty and below the baseline; give all one polarity, and leave "
                                   "out those that have no beam",
                                   dropped + frame + 1);
        if (!(sum > 0))
            return kd_fail_in_line(error, source.file, line,
                                   "frame %" G_GINT64_FORMAT " is empty: no signal rises above "
                                   "the baseline; leave out the frames that have no beam",
                                   dropped + frame + 1);
        for (int64_t i = 0; i < bins; i++)
            profile[i] /= sum;
        if (frame == reference && header[LINE_SENSITIVITY] > 0)
            charges = header[LINE_SAMPLE_SPACING] * sum /
                      (KD_ELEMENTARY_CHARGE * header[LINE_SENSITIVITY]);
    }
    shot->charges = charges;
    if (shot->profiles)
        memcpy(shot->profiles, profiles, bytes);
    else
        shot->profiles = g_steal_pointer(&profiles);
    return true;
}

bool kd_shot_set_samples(kd_shot *shot, int64_t frames, int64_t samples_a_frame,
                         const double *samples, kd_error **error)
{
    KD_ENTER(error, false, shot, samples);
    const int64_t rows = shot->from_tomoscope ? (int64_t)shot->header[LINE_FRAMES] : shot->frames;
    const int64_t columns = shot->from_tomoscope ? (int64_t)shot->header[LINE_SAMPLES] : shot->bins;
    if (frames != rows || samples_a_frame != columns)
        return kd_fail_in_line(kd_gerror(error), shot->name, 0,
                               "it has %" G_GINT64_FORMAT " frames of %" G_GINT64_FORMAT
                               " samples, not %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                               "; give as many, or make a new shot",
                               rows, columns, frames, samples_a_frame);
    return kd_shot_take_samples(shot, samples, (kd_sample_source){shot->name, NULL},
                                kd_gerror(error));
}

bool kd_shot_fill(kd_shot *shot, int64_t frames, int64_t bins, const double *profiles,
                  const int64_t *turns, double from, double to, const int64_t *lines,
                  GError **error)
{
    if (frames < 2 || frames > KD_MOST_FRAMES || bins < KD_FEWEST_BINS || bins > KD_MOST_BINS)
        return kd_fail_in_line(error, shot->name, 0,
                               "%" G_GINT64_FORMAT " frame(s) of %" G_GINT64_FORMAT
                               " bins; give 2 to %d frames of %d to %d bins",
                               frames, bins, KD_MOST_FRAMES, KD_FEWEST_BINS, KD_MOST_BINS);
    if (!isnormal((to - from) / (double)bins) || to < from)
        return kd_fail_in_line(error, shot->name, 0,
                               "the window runs from %g to %g s; give two rising times", from, to);
    for (int64_t frame = 0; frame < frames; frame++)
        if (turns[frame] <= (frame > 0 ? turns[frame - 1] : -1))
            return kd_fail_in_line(error, shot->name, lines ? lines[frame] : 0,
                                   "frame %" G_GINT64_FORMAT " is in turn %" G_GINT64_FORMAT
                                   "; the turns must rise, from 0 or later",
                                   frame + 1, turns[frame]);
    if (!kd_check_room((double)frames * sizeof *turns, shot->name, error))
        return false;
    shot->frames = frames;
    shot->bins = bins;
    shot->turns = g_memdup2(turns, (size_t)frames * sizeof *turns);
    shot->from = from;
    shot->bin_width = (to - from) / (double)bins;
    return kd_shot_take_samples(shot, profiles, (kd_sample_source){shot->name, lines}, error);
}

kd_shot *kd_shot_new(const char *name, int64_t frames, int64_t bins, const double *profiles,
                     const int64_t *turns, double from, double to, kd_error **error)
{
    KD_ENTER(error, NULL, profiles, turns);
    g_autoptr(kd_shot) shot = g_new0(kd_shot, 1);
    shot->name = g_strdup(name ? name : "profiles");
    return kd_shot_fill(shot, frames, bins, profiles, turns, from, to, NULL, kd_gerror(error))
               ? g_steal_pointer(&shot)
               : NULL;
}

kd_shot *kd_shot_load(const char *file, kd_error **error)
{
    KD_ENTER(error, NULL, file);
    GError **failure = kd_gerror(error);
    g_auto(kd_lines) lines = {0};
    if (!kd_lines_open(&lines, file, failure))
        return NULL;
    /* Until then a tomoscope's input has free text, and a table may have titles and comments. */
    bool is_table = false;
    do {
        if (!kd_lines_next(&lines, failure))
            return NULL;
        is_table = lines.text && kd_opens_profile_table(lines.text);
    } while (lines.text && !is_table && lines.number < LINE_DATA_FILE);
    g_autoptr(kd_shot) shot = g_new0(kd_shot, 1);
    shot->name = g_strdup(lines.file);
    shot->from_tomoscope = !is_table;
    return (shot->from_tomoscope ? kd_shot_read_tomoscope : kd_shot_read_table)(shot, &lines,
                                                                                failure)
               ? g_steal_pointer(&shot)
               : NULL;
}

const char *kd_shot_get_data_file(const kd_shot *shot)
{
    KD_REQUIRE(NULL, NULL, shot);
    return shot->data_file;
}

void kd_shot_free(kd_shot *shot)
{
    if (!shot)
        return;
    g_free(shot->name);
    g_free(shot->data_file);
    g_free(shot->turns);
    kd_host_free(shot->profiles);
    g_free(shot);
}
