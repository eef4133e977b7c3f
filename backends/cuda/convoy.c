#include "convoy.h"

#include <math.h>

/* Microseconds of a launch. A member that is being set up waits that long for each small kernel. */
static const double usual_launch = 4000;
/* A launch that leaves room on the card waits this share of the last one's time for more members,
 * if the last had more. */
enum { PATIENCE = 4, GROWTH = 8 };

typedef struct {
    kd_journey journey; /* what is left of it */
    GCond wakes;
    bool done;
    GError *failure;
} traveller;

struct kd_convoy {
    const kd_context *context;
    GMutex lock;
    GQueue waiting;
    bool led;
    GCond arrivals;
    int queued_blocks, wanted_blocks;

    /* The leader's. */
    CUstream stream;
    kd_lap_arguments *seats; /* of each block, in pinned memory that the card reads */
    int seat_count;
    GHashTable *laps_a_launch; /* by function */
    int64_t last_duration;     /* us */
};

kd_convoy *kd_convoy_new(const kd_context *context)
{
    kd_convoy *convoy = g_new0(kd_convoy, 1);
    convoy->context = context;
    convoy->laps_a_launch = g_hash_table_new(NULL, NULL);
    g_mutex_init(&convoy->lock);
    g_cond_init(&convoy->arrivals);
    return convoy;
}

void kd_convoy_free(kd_convoy *convoy)
{
    if (convoy->seats)
        (void)convoy->context->driver->cuMemFreeHost(convoy->seats);
    if (convoy->stream)
        (void)convoy->context->driver->cuStreamDestroy(convoy->stream);
    g_hash_table_unref(convoy->laps_a_launch);
    g_cond_clear(&convoy->arrivals);
    g_mutex_clear(&convoy->lock);
    g_free(convoy);
}

static bool make_room(kd_convoy *convoy, int slots, GError **error)
{
    const kd_context *context = convoy->context;
    if (!convoy->stream &&
        !KD_DRIVER(context, error, cuStreamCreate, &convoy->stream, CU_STREAM_NON_BLOCKING))
        return false;
    if (convoy->seat_count >= slots)
        return true;
    void *old = g_steal_pointer(&convoy->seats);
    convoy->seat_count = 0;
    if ((old && !KD_DRIVER(context, error, cuMemFreeHost, old)) ||
        !KD_DRIVER(context, error, cuMemHostAlloc, (void **)&convoy->seats,
                   (size_t)slots * sizeof *convoy->seats, CU_MEMHOSTALLOC_DEVICEMAP))
        return false;
    convoy->seat_count = slots;
    return true;
}

/* Those that can go with the first in the queue, which they stay in. */
static GPtrArray *choose_party(kd_convoy *convoy)
{
    const kd_journey *first = &((traveller *)convoy->waiting.head->data)->journey;
    GPtrArray *party = g_ptr_array_new();
    int blocks = 0;
    for (const GList *link = convoy->waiting.head; link && blocks < first->slots;
         link = link->next) {
        const kd_journey *own = &((traveller *)link->data)->journey;
        if (own->function == first->function && blocks + own->arguments.blocks <= first->slots) {
            blocks += own->arguments.blocks;
            g_ptr_array_add(party, link->data);
        }
    }
    convoy->wanted_blocks = blocks;
    return party;
}

/* Writes its next laps into its blocks' seats, and takes them off the journey. */
static void take_seats(kd_journey *journey, int32_t most_laps, kd_lap_arguments *seats)
{
    kd_lap_arguments *left = &journey->arguments, now = *left;
    now.laps = MIN(left->laps, most_laps);
    now.end = now.laps < left->laps ? journey->stage_count : left->end;
    for (now.rank = 0; now.rank < now.blocks; now.rank++)
        seats[now.rank] = now;
    left->laps -= now.laps;
    left->first = 0;
    left->work.turn += now.laps;
    left->work.row += (int64_t)now.laps * now.row_size;
}

static bool launch(kd_convoy *convoy, const GPtrArray *party, GError **error)
{
    const kd_journey *first = &((traveller *)party->pdata[0])->journey;
    const int32_t most_laps =
        MAX(GPOINTER_TO_INT(g_hash_table_lookup(convoy->laps_a_launch, first->function)), 1);
    int blocks = 0, laps = 0;
    size_t shared_bytes = 0;
    if (!make_room(convoy, first->slots, error))
        return false;
    for (guint i = 0; i < party->len; i++) {
        kd_journey *own = &((traveller *)party->pdata[i])->journey;
        take_seats(own, most_laps, convoy->seats + blocks);
        laps = MAX(laps, convoy->seats[blocks].laps);
        blocks += own->arguments.blocks;
        shared_bytes = MAX(shared_bytes, own->shared_bytes);
    }
    const int64_t start = g_get_monotonic_time();
    if (!KD_DRIVER(convoy->context, error, cuLaunchCooperativeKernel, first->function,
                   (unsigned)blocks, 1, 1, (unsigned)first->threads, 1, 1, (unsigned)shared_bytes,
                   convoy->stream, (void *[]){convoy->seats, (void *)&convoy->seats}) ||
        !KD_DRIVER(convoy->context, error, cuStreamSynchronize, convoy->stream))
        return false;
    convoy->last_duration = MAX(g_get_monotonic_time() - start, 1);
    /* A launch of short stretches tells little, and one that was held up must not count for much.
     */
    const double timely = usual_launch * laps / (double)convoy->last_duration;
    if (laps == most_laps || timely > most_laps)
        g_hash_table_insert(convoy->laps_a_launch, first->function,
                            GINT_TO_POINTER((int)CLAMP(timely, 0.75 * laps, GROWTH * laps)));
    return true;
}

/* With the lock, which it lets go of in between. */
static void lead_one_launch(kd_convoy *convoy)
{
    const int64_t deadline = g_get_monotonic_time() + convoy->last_duration / PATIENCE;
    while (convoy->queued_blocks < convoy->wanted_blocks &&
           g_cond_wait_until(&convoy->arrivals, &convoy->lock, deadline))
        continue;
    g_autoptr(GPtrArray) party = choose_party(convoy);
    g_autoptr(GError) failure = NULL;
    g_mutex_unlock(&convoy->lock);
    (void)launch(convoy, party, &failure);
    g_mutex_lock(&convoy->lock);
    for (guint i = 0; i < party->len; i++) {
        traveller *own = party->pdata[i];
        if (!failure && own->journey.arguments.laps > 0)
            continue;
        g_queue_remove(&convoy->waiting, own);
        convoy->queued_blocks -= own->journey.arguments.blocks;
        own->failure = failure ? g_error_copy(failure) : NULL;
        own->done = true;
        g_cond_signal(&own->wakes);
    }
}

bool kd_convoy_travel(kd_convoy *convoy, const kd_journey *journey, GError **error)
{
    traveller own = {.journey = *journey};
    g_cond_init(&own.wakes);
    g_mutex_lock(&convoy->lock);
    g_queue_push_tail(&convoy->waiting, &own);
    convoy->queued_blocks += journey->arguments.blocks;
    if (convoy->queued_blocks >= convoy->wanted_blocks)
        g_cond_signal(&convoy->arrivals);
    while (!own.done && convoy->led)
        g_cond_wait(&own.wakes, &convoy->lock);
    if (!own.done) {
        for (convoy->led = true; !own.done;)
            lead_one_launch(convoy);
        convoy->led = false;
        /* The last in the queue will lead the longest. */
        if (convoy->waiting.tail)
            g_cond_signal(&((traveller *)convoy->waiting.tail->data)->wakes);
    }
    g_mutex_unlock(&convoy->lock);
    g_cond_clear(&own.wakes);
    if (own.failure)
        g_propagate_error(error, own.failure);
    return !own.failure;
}
