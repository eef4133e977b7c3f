#include "bunch_pattern.h"

#include <math.h>

enum { MOST_BUNCHES = 1000000 };

static const kd_parameter pattern[] = {
    {KD_PARAMETER(struct kd_pattern, count, KD_INTEGER), .range = KD_AT_LEAST(1), .fallback = "1"},
    {KD_PARAMETER(struct kd_pattern, spacing, KD_INTEGER), .range = KD_BETWEEN(1, 1e9),
     .fallback = "1"},
    {KD_PARAMETER(struct kd_pattern, buckets, KD_NUMBERS), .range = KD_BETWEEN(0, 1e9),
     .fallback = "0"},
    {KD_PARAMETER(struct kd_pattern, intensities, KD_NUMBERS), .range = KD_ABOVE(0),
     .fallback = "1"},
    {KD_PARAMETER(struct kd_pattern, turns, KD_NUMBERS), .range = KD_BETWEEN(0, 1e9),
     .fallback = "0"},
    {0}};

static const kd_parameter parameters[] = {
    {KD_PARAMETER(kd_beam_request, intensity, KD_NUMBER), .range = KD_AT_LEAST(0), .absent = ""},
    {KD_PARAMETER(kd_beam_request, file, KD_TEXT), .absent = ""},
    {KD_PARAMETER(kd_beam_request, particles, KD_INTEGER), .range = KD_AT_LEAST(1), .absent = ""},
    {KD_PARAMETER(kd_beam_request, bunches, KD_OBJECT), .members = pattern, .fallback = "{}"},
    {KD_PARAMETER(kd_beam_request, offset_dt, KD_NUMBERS), .fallback = "0"},
    {KD_PARAMETER(kd_beam_request, offset_dE, KD_NUMBERS), .fallback = "0"},
    {0}};

/* A list has a number for all bunches, for each batch, or for each bunch. */
static double of_bunch(const kd_beam_request *beam, kd_numbers list, int64_t bunch)
{
    if (list.count == beam->count)
        return list.values[bunch];
    return list.values[list.count == 1 ? 0 : bunch / beam->bunches.count];
}

static bool check_list(const kd_beam_request *beam, kd_numbers list, bool whole,
                       const kd_place *place, GError **error)
{
    const int64_t batches = beam->bunches.buckets.count;
    if (list.count != 1 && list.count != batches && list.count != beam->count)
        return kd_fail_at(error, place,
                          "%" G_GINT64_FORMAT
                          " entries; give one for all bunches, one for each batch "
                          "(%" G_GINT64_FORMAT ") or one for each bunch (%" G_GINT64_FORMAT ")",
                          list.count, batches, beam->count);
    for (int64_t i = 0; whole && i < list.count; i++)
        if (list.values[i] != floor(list.values[i]))
            return kd_fail_at(error, KD_AT_INDEX(place, i), "expected a whole number, not %g",
                              list.values[i]);
    return true;
}

/* All macroparticles weigh the same, so a stronger bunch has more of them. */
static bool list_bunches(kd_beam_request *beam, kd_reader *reader, const kd_place *place,
                         GError **error)
{
    const struct kd_pattern *train = &beam->bunches;
    double total = 0, so_far = 0;
    for (int64_t i = 0; i < beam->count; i++)
        total += of_bunch(beam, train->intensities, i);
    if (!kd_check_room((double)beam->count * sizeof(kd_bunch), reader->root.key, error))
        return false;
    beam->list = kd_reader_keep(reader, g_new0(kd_bunch, beam->count));
    for (int64_t i = 0, first = 0; i < beam->count; i++) {
        so_far += of_bunch(beam, train->intensities, i);
        const int64_t end = (int64_t)ceil((double)beam->particles * (so_far / total) - 0.5);
        const kd_bunch *bunch = &beam->list[i];
        beam->list[i] = (kd_bunch){.bucket = (int64_t)train->buckets.values[i / train->count] +
                                             i % train->count * train->spacing,
                                   .turn = (int64_t)of_bunch(beam, train->turns, i),
                                   .first = first,
                                   .particles = end - first,
                                   .dt = of_bunch(beam, beam->offset_dt, i),
                                   .dE = of_bunch(beam, beam->offset_dE, i)};
        if (i > 0 && bunch->bucket <= bunch[-1].bucket)
            return kd_fail_at(
                error,
                KD_AT_INDEX(KD_AT_KEY(KD_AT_KEY(place, "bunches"), "buckets"), i / train->count),
                "bucket %" G_GINT64_FORMAT " is not behind the bunch in bucket %" G_GINT64_FORMAT
                "; put the batches in order, without overlap",
                bunch->bucket, bunch[-1].bucket);
        if (!(bunch->particles >= 1))
            return kd_fail_at(error, KD_AT_KEY(place, "particles"),
                              "%" G_GINT64_FORMAT
                              " leaves none for the bunch in bucket %" G_GINT64_FORMAT
                              "; give more",
                              beam->particles, bunch->bucket);
        beam->last_injection = MAX(beam->last_injection, bunch->turn);
        first = end;
    }
    return true;
}

static bool fill_buckets(kd_beam_request *beam, kd_reader *reader, const kd_place *place,
                         GError **error)
{
    const struct kd_pattern *train = &beam->bunches;
    const kd_place *at = KD_AT_KEY(place, "bunches");
    const double count = (double)train->count * (double)train->buckets.count;
    if (count > (double)beam->particles)
        return kd_fail_at(error, KD_AT_KEY(place, "particles"),
                          "%" G_GINT64_FORMAT " is fewer than the bunches; it is the total of all",
                          beam->particles);
    if (count > MOST_BUNCHES)
        return kd_fail_at(error, at, "%g bunches are too many; the limit is %d", count,
                          MOST_BUNCHES);
    beam->count = (int64_t)count;
    for (int64_t i = 0; i < train->intensities.count; i++)
        if (!kd_check_range(train->intensities.values[i], (kd_range)KD_BETWEEN(0, 1e100),
                            KD_AT_KEY(at, "intensities"), error))
            return false;
    return check_list(beam, train->buckets, true, KD_AT_KEY(at, "buckets"), error) &&
           check_list(beam, train->intensities, false, KD_AT_KEY(at, "intensities"), error) &&
           check_list(beam, train->turns, true, KD_AT_KEY(at, "turns"), error) &&
           check_list(beam, beam->offset_dt, false, KD_AT_KEY(place, "offset_dt"), error) &&
           check_list(beam, beam->offset_dE, false, KD_AT_KEY(place, "offset_dE"), error) &&
           list_bunches(beam, reader, place, error);
}

bool kd_read_beam_request(kd_beam_request *beam, kd_reader *reader, json_t *object,
                          const kd_place *place, GError **error)
{
    *beam = (kd_beam_request){.intensity = NAN};
    if (!object)
        return true;
    if (!kd_read_object(reader, object, parameters, KD_WORDS("distribution", KD_LAYOUT_KEYS), beam,
                        place, error) ||
        !kd_read_layout(reader, object, beam->file != NULL, &beam->layout, place, error))
        return false;
    const bool drawn = json_object_get(object, "distribution");
    if (beam->file &&
        (beam->particles || drawn || json_object_get(object, "bunches") ||
         json_object_get(object, "offset_dt") || json_object_get(object, "offset_dE")))
        return kd_fail_at(error, place,
                          "a beam from a \"file\" is taken as it is; leave out \"particles\", "
                          "\"distribution\", \"bunches\" and the offsets, or the file");
    if (beam->file)
        beam->file = kd_reader_resolve(reader, json_object_get(object, "file"));
    if (!drawn != !beam->particles)
        return kd_fail_at(error, KD_AT_KEY(place, drawn ? "particles" : "distribution"),
                          "missing; \"particles\" and \"distribution\" go together");
    return !drawn || fill_buckets(beam, reader, place, error);
}

int64_t kd_next_injection(const kd_beam_request *request, int64_t after)
{
    int64_t next = G_MAXINT64;
    for (int64_t i = 0; after < request->last_injection && i < request->count; i++)
        if (request->list[i].turn > after)
            next = MIN(next, request->list[i].turn);
    return next;
}
