/* Chooses the device for a rank's members, and how many are at work and in memory at a time. */
#include "ensemble.h"

#include "core/support/host.h"
#include "library/devices.h"

#include <math.h>
#include <string.h>

/* Of the free memory; the rest is for what the outlines do not count. */
static const double usable_share = 0.5;
/* Bytes of checked members that are kept so that they need not be matched again, if finished ones
 * are not kept either. */
static const double most_kept_unstarted = 5e8;
/* Bytes of addresses that a thread takes for its stack and heap, which ulimit counts. */
static const double worker_addresses = 200e6;
/* s, a guess of what it takes to give one more member its memory and kernels on a GPU. */
static const double gpu_member_start = 0.001;
/* s to compile the kernel of one more shape. */
static const double gpu_shape_start = 1;
/* Members on one card: a guess for those that share a launch, and how many take turns on it if they
 * cannot. Twice as many as it holds are at work, so that their hosts' work hides. */
enum { USUAL_SIDE_BY_SIDE = 100, SEPARATE_MEMBERS = 4, WAVES_AT_WORK = 2, MOST_AT_WORK = 600 };

static const char no_gain[] = "no GPU here would be faster";

static void leave_cards(kd_placing *placing)
{
    for (guint i = 0; placing->accelerator && i < placing->cards->len; i++)
        placing->accelerator->leave_company(
            g_array_index(placing->cards, kd_shared_card, i).company);
    placing->accelerator = NULL;
}

void kd_placing_clear(kd_placing *placing)
{
    leave_cards(placing);
    g_clear_pointer(&placing->cards, g_array_unref);
    g_clear_pointer(&placing->description, g_free);
}

static int64_t wave_of(const kd_ensemble *ensemble)
{
    const int64_t own = kd_ensemble_own_count(ensemble);
    return ensemble->options.wave > 0 ? MIN(ensemble->options.wave, own) : own;
}

static double usable_memory(const kd_ensemble *ensemble)
{
    const kd_team *team = ensemble->options.team;
    return usable_share * kd_host_free_memory() / (team ? team->ranks_on_host : 1) +
           ensemble->idle_bytes;
}

static void share_out(kd_ensemble *ensemble)
{
    kd_placing *placing = &ensemble->placing;
    const int64_t own = kd_ensemble_own_count(ensemble), wave = wave_of(ensemble);
    const double usable = usable_memory(ensemble);
    const double each = placing->accelerator ? placing->largest_on_host : placing->largest;
    int most_workers =
        placing->accelerator ? placing->each_card * (int)placing->cards->len : ensemble->threads;
    const double within_limits = kd_room_within_limits() / (worker_addresses + each);
    most_workers = (int)fmin(most_workers, within_limits);
    placing->workers = (int)fmax(1, fmin(fmin(most_workers, (double)wave), usable / fmax(each, 1)));
    placing->threads_each = MAX(1, ensemble->threads / placing->workers);
    placing->budget =
        wave == own && usable >= each * (double)own ? usable : usable - placing->workers * each;
    placing->most_idle = wave == own ? own : wave - placing->workers;
}

void kd_ensemble_place_on_host(kd_ensemble *ensemble)
{
    share_out(ensemble);
    /* A member takes over twice as much once it has started. */
    ensemble->placing.budget =
        fmin(ensemble->placing.budget / 2,
             ensemble->options.discard_beams ? most_kept_unstarted : INFINITY);
}

/* The host's ranks share its cards, and have one together if there are too few. */
static GArray *list_cards(const kd_ensemble *ensemble, const kd_device_kind *accelerator, int asked)
{
    const kd_team *team = ensemble->options.team;
    const int count = MAX(kd_count_cards(accelerator), 1);
    GArray *cards = g_array_new(FALSE, FALSE, sizeof(kd_shared_card));
    if (asked >= 0)
        return g_array_append_vals(cards, &(kd_shared_card){.ordinal = asked}, 1);
    for (int card = team ? team->rank_on_host % count : 0; card < count;
         card += team ? team->ranks_on_host : 1)
        g_array_append_vals(cards, &(kd_shared_card){.ordinal = card}, 1);
    return cards;
}

/* Only members of one shape share a launch. */
static int count_shapes(const kd_ensemble *ensemble)
{
    g_autoptr(GHashTable) shapes = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (int64_t m = kd_ensemble_rank(ensemble); m < ensemble->count;
         m += kd_ensemble_ranks(ensemble))
        g_hash_table_add(shapes, &ensemble->list[m].outline.stages);
    return MAX((int)g_hash_table_size(shapes), 1);
}

/* What the choice of the device rests on. */
typedef struct {
    kd_run_times each; /* on an H100 */
    double cpu;        /* s for all members */
    int shapes;
    bool too_large; /* for the host */
} forecast;

static forecast forecast_for(const kd_ensemble *ensemble, const kd_member *largest)
{
    const kd_placing *on_cpu = &ensemble->placing;
    const kd_run_times each =
        kd_guess_run_times(largest->tracker, largest->outline.particles, on_cpu->threads_each, 1);
    return (forecast){each,
                      ceil((double)kd_ensemble_own_count(ensemble) / on_cpu->workers) * each.cpu,
                      count_shapes(ensemble), largest->outline.bytes > kd_host_free_memory()};
}

static bool gpu_is_faster(const kd_ensemble *ensemble, const forecast *times, double slowdown,
                          guint cards, int side_by_side)
{
    const double members = ceil((double)kd_ensemble_own_count(ensemble) / cards);
    const double at_once =
        fmin(MAX(side_by_side, 1), ceil((double)wave_of(ensemble) / cards / times->shapes));
    return times->too_large ||
           KD_GPU_START + gpu_shape_start * (times->shapes - 1) / ensemble->threads +
                   members * (gpu_member_start + slowdown * times->each.gpu_work) +
                   ceil(members / at_once) * times->each.gpu_latency <
               times->cpu;
}

static void describe(kd_ensemble *ensemble, const char *reason)
{
    kd_placing *placing = &ensemble->placing;
    const int count = placing->accelerator ? (int)placing->cards->len : placing->threads_each;
    g_free(placing->description);
    placing->description = g_strdup_printf(
        "%d member%s at a time, on %d %s%s%s; %s", placing->workers,
        placing->workers > 1 ? "s" : "", count, placing->accelerator ? "GPU" : "thread",
        count > 1 ? "s" : "", placing->workers > 1 && !placing->accelerator ? " each" : "", reason);
}

static void use_cpu(kd_ensemble *ensemble, const char *reason)
{
    leave_cards(&ensemble->placing);
    share_out(ensemble);
    describe(ensemble, reason);
}

static void use_cards(kd_ensemble *ensemble, const kd_device_kind *accelerator)
{
    kd_placing *placing = &ensemble->placing;
    const int64_t cards = placing->cards->len, groups = cards * count_shapes(ensemble);
    const int64_t members = (wave_of(ensemble) + groups - 1) / groups;
    placing->accelerator = accelerator;
    for (int64_t i = 0; i < cards; i++)
        g_array_index(placing->cards, kd_shared_card, i).company =
            accelerator->found_company((int)MIN(members, MOST_AT_WORK));
}

/* The waves are made equal, so that the last one fills the card too. */
static void count_seats(kd_ensemble *ensemble, kd_backend *card)
{
    kd_placing *placing = &ensemble->placing;
    const double members = ceil((double)kd_ensemble_own_count(ensemble) / placing->cards->len);
    const double wanted = card->side_by_side > 0
                              ? (double)WAVES_AT_WORK * card->side_by_side * count_shapes(ensemble)
                              : MIN(SEPARATE_MEMBERS, ensemble->threads);
    const double room = 1 + usable_share * card->class->free_memory(card) / placing->largest;
    const double most = card->site.streamed ? 1 : floor(fmin(fmin(wanted, MOST_AT_WORK), room));
    placing->each_card = (int)ceil(members / ceil(members / most));
}

/* Making the beam of the largest member shows whether the device can take them all. Returns how
 * many like it share a launch, or -1. */
static int try_member(kd_ensemble *ensemble, int64_t member, GError **error)
{
    const kd_study *study = ensemble->study;
    const kd_member *own = &ensemble->list[member];
    const bool taken =
        kd_member_wake(ensemble, member, 0, error) &&
        (!study || kd_tracker_new_beam(own->tracker, study->particles, (kd_error **)error));
    const int side_by_side = taken ? own->tracker->backend->side_by_side : -1;
    if (taken && ensemble->placing.accelerator)
        count_seats(ensemble, own->tracker->backend);
    kd_member_drop(ensemble, member, false);
    return side_by_side;
}

static bool try_on_cpu(kd_ensemble *ensemble, int64_t member, const char *reason, GError **error)
{
    use_cpu(ensemble, reason);
    return try_member(ensemble, member, error) >= 0;
}

static int64_t find_largest(const kd_ensemble *ensemble)
{
    int64_t largest = kd_ensemble_rank(ensemble);
    for (int64_t m = largest; m < ensemble->count; m += kd_ensemble_ranks(ensemble))
        if (ensemble->list[m].outline.bytes > ensemble->list[largest].outline.bytes)
            largest = m;
    return largest;
}

static bool choose(kd_ensemble *ensemble, int64_t member, GError **error)
{
    kd_placing *placing = &ensemble->placing;
    const kd_member *largest = &ensemble->list[member];
    const char *asked = ensemble->options.device;
    const kd_device_kind *accelerator = NULL;
    int device = KD_DEVICE_AUTO;
    if (!kd_parse_device(asked, &accelerator, &device, error) ||
        !kd_member_make_tracker(ensemble, member, error))
        return false;
    if (device == KD_DEVICE_CPU)
        return try_on_cpu(ensemble, member, "as asked", error);
    const bool is_free = device == KD_DEVICE_AUTO;
    const forecast times = forecast_for(ensemble, largest);
    /* Members that an H100 would not win do not wake the driver. */
    if (is_free && (!gpu_is_faster(ensemble, &times, 1, 1, USUAL_SIDE_BY_SIDE) ||
                    kd_count_cards(accelerator) == 0))
        return try_on_cpu(ensemble, member, no_gain, error);
    g_clear_pointer(&placing->cards, g_array_unref);
    placing->cards = list_cards(ensemble, accelerator, strchr(asked, ':') ? device : -1);
    const guint cards = placing->cards->len;
    const double slowdown =
        is_free ? accelerator->slowdown(g_array_index(placing->cards, kd_shared_card, 0).ordinal,
                                        largest->tracker->model->real_size)
                : 1;
    if (is_free && !gpu_is_faster(ensemble, &times, slowdown, cards, USUAL_SIDE_BY_SIDE))
        return try_on_cpu(ensemble, member, no_gain, error);
    use_cards(ensemble, accelerator);
    g_autoptr(GError) obstacle = NULL;
    const int side_by_side = try_member(ensemble, member, is_free ? &obstacle : error);
    if (obstacle) {
        g_autofree char *warning = g_strdelimit(
            g_strdup_printf("using the CPU, because %s", obstacle->message), "\n", ' ');
        kd_ensemble_warn(ensemble, -1, warning);
        return try_on_cpu(ensemble, member, "the GPU cannot take these members", error);
    }
    if (is_free && !gpu_is_faster(ensemble, &times, slowdown, cards, side_by_side))
        return try_on_cpu(ensemble, member, no_gain, error);
    share_out(ensemble);
    describe(ensemble, is_free ? "faster than the CPU for these members" : "as asked");
    return side_by_side >= 0;
}

static void note_largest(kd_ensemble *ensemble)
{
    const kd_outline largest = kd_ensemble_own_count(ensemble) > 0
                                   ? ensemble->list[find_largest(ensemble)].outline
                                   : (kd_outline){0};
    ensemble->placing.largest = largest.bytes;
    ensemble->placing.largest_on_host = largest.host_bytes;
}

bool kd_ensemble_place(kd_ensemble *ensemble, int64_t *tried, GError **error)
{
    const bool has_members = kd_ensemble_own_count(ensemble) > 0;
    *tried = has_members ? find_largest(ensemble) : -1;
    note_largest(ensemble);
    use_cpu(ensemble, no_gain);
    return !has_members || choose(ensemble, *tried, error);
}

void kd_ensemble_fit_members(kd_ensemble *ensemble)
{
    kd_placing *placing = &ensemble->placing;
    const double before = placing->largest;
    note_largest(ensemble);
    if (placing->largest > 2 * before)
        placing->each_card = (int)fmax(1, placing->each_card * before / placing->largest);
    share_out(ensemble);
}

const char *kd_ensemble_get_device(const kd_ensemble *ensemble)
{
    KD_REQUIRE(NULL, NULL, ensemble);
    return ensemble->placing.accelerator ? ensemble->placing.accelerator->name : "cpu";
}

const char *kd_ensemble_get_device_description(const kd_ensemble *ensemble)
{
    KD_REQUIRE(NULL, NULL, ensemble);
    return ensemble->placing.description;
}
