#include "summary.h"

#include "ranks.h"

#include <math.h>
#include <stdio.h>

/* A bucket with no more than this share of the fullest one's particles holds no bunch. */
static const double nearly_empty = 0.01;
static const char *const plane_names[PLANES][2] = {{"dt", "dE"}, {"x", "px"}, {"y", "py"}};

static double value_of(const beam_slice *part, size_t column, int64_t i)
{
    return part->values[column * SLICE + (size_t)i];
}

static bool is_there(const plane_sums *plane)
{
    return plane->columns[0] >= 0 && plane->columns[1] >= 0;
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

static char *describe_loss(const kd_tracker *tracker, const beam_slice *part, int64_t i)
{
    const char *element =
        part->lost_element[i] < 0 ? NULL : kd_tracker_get_element(tracker, part->lost_element[i]);
    return element
               ? g_strdup_printf("%" G_GINT64_FORMAT ", which \"%s\" met in turn %" G_GINT64_FORMAT,
                                 part->first + i, element, part->lost_turn[i])
               : g_strdup_printf("%" G_GINT64_FORMAT, part->first + i);
}

int summarise_beam(const job *work, beam_summary *beam)
{
    g_auto(beam_slice) part = beam_slice_new(all_of(work->tracker));
    g_autofree char *example = NULL;
    const int64_t turns = kd_tracker_get_position(work->tracker).turn;
    int64_t beyond = 0;
    *beam = (beam_summary){0};
    g_auto(census) all = {.buckets = kd_buckets_new(work->tracker, &part.error),
                          .filled = g_ptr_array_new_with_free_func(g_free),
                          .by_number = g_hash_table_new(g_double_hash, g_double_equal)};
    if (!all.buckets)
        return report(part.error);
    for (int k = 0; k < 2 * PLANES; k++)
        all.empty.planes[k / 2].columns[k % 2] =
            column_index(work->tracker, plane_names[k / 2][k % 2]);
    all.outside = all.empty;
    while (beam_slice_next(&part))
        for (int64_t i = 0; i < part.count; i++) {
            beam->waiting += part.lost_turn[i] == KD_NOT_INJECTED;
            const bool spoilt = part.lost_turn[i] >= 0 && !is_finite(&part, i);
            if (spoilt && beam->not_finite++ == 0)
                example = describe_loss(work->tracker, &part, i);
            beyond +=
                !spoilt && turns > 0 && part.lost_turn[i] == turns && part.lost_element[i] < 0;
            if (part.lost_turn[i] != -1)
                continue;
            particle_sums *sums = sums_for(&all, &part, i);
            for (plane_sums *plane = sums->planes; plane < sums->planes + PLANES; plane++)
                if (is_there(plane))
                    add_to_plane(plane, &part, i, sums->count == 0);
            sums->count++;
        }
    if (part.error)
        return report(part.error);
    add_up(&all, beam);
    if (example)
        complain(
            EXIT_DONE,
            "warning: %s: %" G_GINT64_FORMAT
            " particles turned NaN or infinite, and count as lost; the first is number %s. "
            "Unless they ran away, check the size of the parameters, and the domain of any formula",
            work->file, beam->not_finite, example);
    if (beyond > 0)
        complain(EXIT_DONE,
                 "warning: %s: %" G_GINT64_FORMAT " particles ended beyond the bounds of runaways, "
                 "and count as lost; check the size of the parameters, or raise ring.runaway_bound",
                 work->file, beyond);
    return EXIT_DONE;
}

typedef struct {
    double mean[2], sigma[2];
    double emittance; /* rms, without a factor of pi */
} plane_figures;

static plane_figures figures_of(const plane_sums *plane, double count)
{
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
    return figures;
}

static void print_outside(const beam_summary *beam)
{
    printf("  outside    %" G_GINT64_FORMAT " of them are outside the buckets",
           beam->outside + beam->astray);
    if (beam->astray > 0)
        printf(" of the bunches (%" G_GINT64_FORMAT " in nearly empty ones)", beam->astray);
    printf("%s\n", beam->bunched.count > 0 && beam->bunched.count < beam->alive.count
                       ? "; the figures are of the others"
                       : "");
}

static void print_figures(const particle_sums *sums, const kd_reference *reference)
{
    const plane_figures along = figures_of(&sums->planes[0], (double)sums->count);
    printf("  dt         mean %.6e s, rms %.6e s\n", along.mean[0], along.sigma[0]);
    printf("  dE         mean %.6e eV, rms %.6e eV\n", along.mean[1], along.sigma[1]);
    printf("  emittance  %.6g eV s (rms)\n", G_PI * along.emittance);
    for (int k = 1; k < PLANES; k++) {
        const plane_figures across = figures_of(&sums->planes[k], (double)sums->count);
        if (is_there(&sums->planes[k]))
            printf("  %-10s mean %.6e m, rms %.6e m, emittance %.6g m (normalised)\n",
                   plane_names[k][0], across.mean[0], across.sigma[0],
                   across.emittance * reference->beta * reference->gamma);
    }
}

void print_summary(const job *work, const beam_summary *beam, int64_t turns, double seconds)
{
    const int64_t particles = kd_tracker_get_particle_count(work->tracker);
    const kd_reference *reference = kd_tracker_get_reference(work->tracker);
    printf("Tracked %" G_GINT64_FORMAT " particles for %" G_GINT64_FORMAT " turns in %.3g s",
           particles, turns, seconds);
    if (turns > 0)
        printf(" (%.4g us a turn)", 1e6 * seconds / (double)turns);
    printf("\n  momentum   %.9g eV/c at %.6g s\n", reference->momentum, reference->time);
    printf("  alive      %" G_GINT64_FORMAT " (%" G_GINT64_FORMAT " lost)\n", beam->alive.count,
           particles - beam->alive.count - beam->waiting);
    if (beam->has_buckets && beam->alive.count > 0)
        print_outside(beam);
    if (beam->not_finite > 0)
        printf("  not finite %" G_GINT64_FORMAT ", among the lost\n", beam->not_finite);
    if (beam->waiting > 0)
        printf("  waiting    %" G_GINT64_FORMAT ", to be injected later\n", beam->waiting);
    if (beam->alive.count > 0)
        print_figures(beam->bunched.count > 0 ? &beam->bunched : &beam->alive, reference);
    if (beam->bunched.count > 0 && beam->bunched.count < beam->alive.count) {
        const plane_figures all = figures_of(&beam->alive.planes[0], (double)beam->alive.count);
        printf("  all alive  spread by %.3e s and %.3e eV, with those outside\n", all.sigma[0],
               all.sigma[1]);
    }
}
