#include "summary.h"

#include <math.h>

/* A bucket with no more than this share of the fullest one's particles holds no bunch. */
static const double nearly_empty = 0.01;

static double value_of(const beam_slice *part, size_t column, int64_t i)
{
    return part->values[column * SLICE + (size_t)i];
}

static void add_to_plane(plane_sums *plane, const beam_slice *part, int64_t i, bool first)
{
    double offset[2];
    for (int k = 0; k < 2; k++) {
        const double value = value_of(part, (size_t)plane->columns[k], i);
        plane->origin[k] = first ? value : plane->origin[k];
        offset[k] = value - plane->origin[k];
        plane->sum[k] += offset[k];
        plane->square[k] += offset[k] * offset[k];
    }
    plane->product += offset[0] * offset[1];
}

/* Both have the same columns. */
static void merge_sums(particle_sums *total, const particle_sums *part)
{
    if (total->count == 0) {
        *total = *part;
        return;
    }
    const double count = (double)part->count;
    for (int p = 0; part->count > 0 && p < PLANES; p++) {
        plane_sums *to = &total->planes[p];
        const plane_sums *from = &part->planes[p];
        const double apart[2] = {from->origin[0] - to->origin[0], from->origin[1] - to->origin[1]};
        for (int k = 0; k < 2; k++) {
            to->sum[k] += from->sum[k] + count * apart[k];
            to->square[k] += from->square[k] + apart[k] * (2 * from->sum[k] + count * apart[k]);
        }
        to->product += from->product + apart[0] * from->sum[1] + apart[1] * from->sum[0] +
                       count * apart[0] * apart[1];
    }
    total->count += part->count;
}

typedef struct {
    double number; /* first, as the key */
    particle_sums sums;
} bucket_sums;

/* The living particles, bucket by bucket. */
typedef struct {
    kd_buckets *buckets;
    particle_sums empty, outside;
    GPtrArray *filled; /* of bucket_sums */
    GHashTable *by_number;
    bucket_sums *last;
} census;

static void census_clear(census *all)
{
    kd_buckets_free(all->buckets);
    g_ptr_array_unref(all->filled);
    g_hash_table_unref(all->by_number);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(census, census_clear)

static particle_sums *sums_for(census *all, const beam_slice *part, int64_t i)
{
    const double number = kd_buckets_find(all->buckets, value_of(part, 0, i), value_of(part, 1, i));
    if (isnan(number))
        return &all->outside;
    if (all->last && all->last->number == number)
        return &all->last->sums;
    if (!(all->last = g_hash_table_lookup(all->by_number, &number))) {
        all->last = g_memdup2(&(bucket_sums){number, all->empty}, sizeof(bucket_sums));
        g_ptr_array_add(all->filled, all->last);
        g_hash_table_add(all->by_number, all->last);
    }
    return &all->last->sums;
}

static void add_up(const census *all, beam_summary *beam)
{
    int64_t fullest = 0;
    particle_sums others = all->outside;
    for (guint k = 0; k < all->filled->len; k++)
        fullest = MAX(fullest, ((const bucket_sums *)all->filled->pdata[k])->sums.count);
    for (guint k = 0; k < all->filled->len; k++) {
        const particle_sums *own = &((const bucket_sums *)all->filled->pdata[k])->sums;
        merge_sums((double)own->count > nearly_empty * (double)fullest ? &beam->bunched : &others,
                   own);
    }
    beam->has_buckets = kd_buckets_exist(all->buckets);
    beam->outside = all->outside.count;
    beam->astray = others.count - beam->outside;
    beam->alive = beam->bunched;
    merge_sums(&beam->alive, &others);
}

static bool is_finite(const beam_slice *part, int64_t i)
{
    for (size_t c = 0; c < part->columns; c++)
        if (!isfinite(value_of(part, c, i)))
            return false;
    return true;
}

static void name_first_spoilt(const kd_tracker *tracker, const beam_slice *part, int64_t i,
                              beam_summary *beam)
{
    const char *element = kd_tracker_get_element(tracker, part->lost_element[i]);
    g_snprintf(beam->first_spoilt, sizeof beam->first_spoilt,
               element ? "%" G_GINT64_FORMAT ", which \"%s\" met in turn %" G_GINT64_FORMAT
                       : "%" G_GINT64_FORMAT,
               part->first + i, element, part->lost_turn[i]);
}

static bool pass_on(beam_slice *part, kd_error **error)
{
    *error = g_steal_pointer(&part->error);
    return false;
}

bool summarise_beam(const beam_source *source, beam_summary *beam, kd_error **error)
{
    g_auto(beam_slice) part = beam_slice_new(*source);
    const int64_t turns = kd_tracker_get_position(source->tracker).turn;
    *beam = (beam_summary){0};
    g_auto(census) all = {.buckets = kd_buckets_new(source->tracker, &part.error),
                          .filled = g_ptr_array_new_with_free_func(g_free),
                          .by_number = g_hash_table_new(g_double_hash, g_double_equal)};
    if (!all.buckets)
        return pass_on(&part, error);
    for (int k = 0; k < 2 * PLANES; k++)
        all.empty.planes[k / 2].columns[k % 2] =
            column_index(source->tracker, plane_names[k / 2][k % 2]);
    all.outside = all.empty;
    while (beam_slice_next(&part))
        for (int64_t i = 0; i < part.count; i++) {
            beam->waiting += part.lost_turn[i] == KD_NOT_INJECTED;
            const bool spoilt = part.lost_turn[i] >= 0 && !is_finite(&part, i);
            if (spoilt && beam->not_finite++ == 0)
                name_first_spoilt(source->tracker, &part, i, beam);
            beam->beyond +=
                !spoilt && turns > 0 && part.lost_turn[i] == turns && part.lost_element[i] < 0;
            if (part.lost_turn[i] != -1)
                continue;
            particle_sums *sums = sums_for(&all, &part, i);
            for (plane_sums *plane = sums->planes; plane < sums->planes + PLANES; plane++)
                if (has_plane(plane))
                    add_to_plane(plane, &part, i, sums->count == 0);
            sums->count++;
        }
    if (part.error)
        return pass_on(&part, error);
    add_up(&all, beam);
    return true;
}

GPtrArray *list_doubts(const beam_summary *beam, const char *file)
{
    GPtrArray *doubts = g_ptr_array_new_with_free_func(g_free);
    if (beam->not_finite > 0)
        g_ptr_array_add(
            doubts,
            g_strdup_printf(
                "%s: %" G_GINT64_FORMAT
                " particles turned NaN or infinite, and count as lost; the first is number %s. "
                "Unless they ran away, check the size of the parameters, and the domain of any "
                "formula",
                file, beam->not_finite, beam->first_spoilt));
    if (beam->beyond > 0)
        g_ptr_array_add(
            doubts,
            g_strdup_printf(
                "%s: %" G_GINT64_FORMAT " particles ended beyond the bounds of runaways, "
                "and count as lost; check the size of the parameters, or raise ring.runaway_bound",
                file, beam->beyond));
    return doubts;
}

plane_figures figures_of(const particle_sums *sums, int index, const kd_reference *reference)
{
    const plane_sums *plane = &sums->planes[index];
    const double count = (double)sums->count;
    plane_figures figures;
    double variance[2];
    for (int k = 0; k < 2; k++) {
        const double offset = plane->sum[k] / count;
        variance[k] = fmax(0, plane->square[k] / count - offset * offset);
        figures.mean[k] = plane->origin[k] + offset;
        figures.sigma[k] = sqrt(variance[k]);
    }
    const double covariance =
        plane->product / count - plane->sum[0] / count * (plane->sum[1] / count);
    figures.emittance = sqrt(fmax(0, variance[0] * variance[1] - covariance * covariance));
    figures.emittance = index == 0 ? G_PI * figures.emittance
                                   : figures.emittance * reference->beta * reference->gamma;
    return figures;
}
