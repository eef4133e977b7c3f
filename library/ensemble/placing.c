/* Chooses the device for a rank's members, and how many are at work and in memory at a time. */
#include "ensemble.h"

#include "core/support/host.h"
#include "library/devices.h"

#include <math.h>
#include <string.h>

/* Of the free memory; the rest is for what the outlines do not count. */
static const double usable_share = 0.5;
/* Bytes of checked members that are kept so that they need not be matched again. */
static const double most_kept_unstarted = 5e8;
/* Bytes of addresses that a thread takes for its stack and heap, which ulimit counts. */
static const double worker_addresses = 200e6;
/* s, a guess of what it takes to give one more member its memory and kernels on a GPU. */
static const double gpu_member_start = 0.01;

void kd_placing_clear(kd_placing *placing)
{
    g_clear_pointer(&placing->cards, g_array_unref);
    g_clear_pointer(&placing->description, g_free);
}

static double usable_memory(const kd_ensemble *ensemble)
{
    const kd_team *team = ensemble->options.team;
    return usable_share * kd_host_free_memory() / (team ? team->ranks_on_host : 1) +
           ensemble->idle_bytes;
}

static void share_out(kd_ensemble *ensemble, int most_workers)
{
    kd_placing *placing = &ensemble->placing;
    const int64_t own = kd_ensemble_own_count(ensemble),
                  wave = ensemble->options.wave > 0 ? MIN(ensemble->options.wave, own) : own;
    const double usable = usable_memory(ensemble);
    /* On a GPU a member takes little of the host. */
    const double each = placing->accelerator ? 0 : placing->largest;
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
    share_out(ensemble, ensemble->threads);
    ensemble->placing.budget = fmin(ensemble->placing.budget, most_kept_unstarted);
}

/* The host's ranks share its cards, and have one together if there are too few. */
static GArray *list_cards(const kd_ensemble *ensemble, const kd_device_kind *accelerator, int asked)
{
    const kd_team *team = ensemble->options.team;
    const int count = MAX(kd_count_cards(accelerator), 1);
    GArray *cards = g_array_new(FALSE, FALSE, sizeof(int));
    if (asked >= 0)
        return g_array_append_val(cards, asked);
    for (int card = team ? team->rank_on_host % count : 0; card < count;
         card += team ? team->ranks_on_host : 1)
        g_array_append_val(cards, card);
    return cards;
}

static bool gpu_is_faster(const kd_ensemble *ensemble, const kd_member *largest, double slowdown,
                          guint cards)
{
    const kd_placing *on_cpu = &ensemble->placing;
    const double members = (double)kd_ensemble_own_count(ensemble);
    const kd_run_times each = kd_guess_run_times(largest->tracker, largest->outline.particles,
                                                 on_cpu->threads_each, slowdown);
    return largest->outline.bytes > kd_host_free_memory() ||
           KD_GPU_START + ceil(members / cards) * (gpu_member_start + each.gpu) <
               ceil(members / on_cpu->workers) * each.cpu;
}

static void describe(kd_ensemble *ensemble, const char *reason)
{
    kd_placing *placing = &ensemble->placing;
    g_free(placing->description);
    g_autofree char *threads =
        g_strdup_printf("%d thread%s", placing->threads_each, placing->threads_each > 1 ? "s" : "");
    placing->description = g_strdup_printf(
        "%d member%s at a time, on %s%s; %s", placing->workers, placing->workers > 1 ? "s" : "",
        placing->accelerator ? "a GPU" : threads, placing->workers > 1 ? " each" : "", reason);
}

static void use_cpu(kd_ensemble *ensemble, const char *reason)
{
    ensemble->placing.accelerator = NULL;
    share_out(ensemble, ensemble->threads);
    describe(ensemble, reason);
}

/* Making the beam of the largest member shows whether the device can take them all. */
static bool try_member(kd_ensemble *ensemble, int64_t member, GError **error)
{
    const kd_study *study = ensemble->study;
    const bool taken = kd_member_wake(ensemble, member, 0, error) &&
                       (!study || kd_tracker_new_beam(ensemble->list[member].tracker,
                                                      study->particles, (kd_error **)error));
    kd_member_drop(ensemble, member, false);
    return taken;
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
    /* Members that an H100 would not win do not wake the driver. */
    if (device == KD_DEVICE_CPU ||
        (device == KD_DEVICE_AUTO &&
         (!gpu_is_faster(ensemble, largest, 1, 1) || kd_count_cards(accelerator) == 0))) {
        use_cpu(ensemble, device == KD_DEVICE_CPU ? "as asked" : "no GPU here would be faster");
        return try_member(ensemble, member, error);
    }
    g_clear_pointer(&placing->cards, g_array_unref);
    placing->cards = list_cards(ensemble, accelerator, strchr(asked, ':') ? device : -1);
    if (device == KD_DEVICE_AUTO &&
        !gpu_is_faster(ensemble, largest,
                       accelerator->slowdown(g_array_index(placing->cards, int, 0),
                                             largest->tracker->model->real_size),
                       placing->cards->len))
        return try_member(ensemble, member, error);
    placing->accelerator = accelerator;
    share_out(ensemble, (int)placing->cards->len);
    describe(ensemble, device >= 0 ? "as asked" : "faster than the CPU for these members");
    g_autoptr(GError) obstacle = NULL;
    if (try_member(ensemble, member, device >= 0 ? error : &obstacle) || device >= 0)
        return *error == NULL;
    g_autofree char *warning =
        g_strdelimit(g_strdup_printf("using the CPU, because %s", obstacle->message), "\n", ' ');
    kd_ensemble_warn(ensemble, -1, warning);
    use_cpu(ensemble, "the GPU cannot take these members");
    return try_member(ensemble, member, error);
}

bool kd_ensemble_place(kd_ensemble *ensemble, int64_t *tried, GError **error)
{
    const bool has_members = kd_ensemble_own_count(ensemble) > 0;
    *tried = has_members ? find_largest(ensemble) : -1;
    ensemble->placing.largest = has_members ? ensemble->list[*tried].outline.bytes : 0;
    use_cpu(ensemble, "no GPU here would be faster");
    return !has_members || choose(ensemble, *tried, error);
}

void kd_ensemble_fit_members(kd_ensemble *ensemble)
{
    kd_placing *placing = &ensemble->placing;
    if (kd_ensemble_own_count(ensemble) > 0)
        placing->largest = ensemble->list[find_largest(ensemble)].outline.bytes;
    share_out(ensemble, placing->accelerator ? (int)placing->cards->len : ensemble->threads);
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
