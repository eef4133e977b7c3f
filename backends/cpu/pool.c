#include "pool.h"

#include "core/support/host.h"

#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>

enum { CACHE_LINE = 64, STACK_BYTES = 8 << 20, MOST_SEATS = 1024 };
/* Microseconds. A thread that waits first spins, then offers its core to others, and then sleeps.
 * The caller soon sleeps, so that its core can take a helper that was stopped in an item. */
enum { SPINNING = 20, HELPER_AWAKE = 300, CALLER_AWAKE = 50 };
/* The gate counts the helpers that are at work, and holds the number of the loop above that. */
static const uint64_t gate_open = 1 << 16, one_loop = 1 << 17;

typedef struct pool pool;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): all threads write the first line */
typedef struct {
    alignas(CACHE_LINE) _Atomic int64_t next;
    int64_t end;

    alignas(CACHE_LINE) _Atomic uint64_t called; /* to which loop */
    atomic_bool asleep;
    sem_t bell;
    pthread_t thread;
    pool *all;
    int index;
} seat;

struct pool {
    alignas(CACHE_LINE) _Atomic uint64_t gate;
    int threads;
    kd_item_function function; /* NULL ends the helpers */
    void *user;

    alignas(CACHE_LINE) int seat_count;
    seat *seats[MOST_SEATS];
};

static void wake(seat *sleeper)
{
    if (sleeper->asleep && atomic_exchange(&sleeper->asleep, false))
        (void)sem_post(&sleeper->bell);
}

/* Until the word is no longer `value`. Whoever changes it then calls `wake`. */
static void wait_for_change(seat *own, const _Atomic uint64_t *word, uint64_t value, int awake)
{
    const int64_t start = g_get_monotonic_time();
    for (int64_t waited = 0; *word == value && waited < awake;
         waited = g_get_monotonic_time() - start) {
        if (waited >= SPINNING)
            (void)sched_yield();
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
    while (*word == value) {
        own->asleep = true;
        /* If the flag is gone, a ring of the bell is on its way, and must be taken. */
        if (*word == value || !atomic_exchange(&own->asleep, false))
            while (sem_wait(&own->bell) != 0)
                continue;
    }
}

static void take_items(const pool *all, int index)
{
    for (int k = 0; k < all->threads; k++) {
        seat *share = all->seats[(index + k) % all->threads];
        for (int64_t item; share->next < share->end && (item = share->next++) < share->end;)
            all->function(all->user, item, index);
    }
}

static bool enter(pool *all, uint64_t loop)
{
    for (uint64_t gate = all->gate; gate / gate_open == loop / gate_open;)
        if (atomic_compare_exchange_weak(&all->gate, &gate, gate + 1))
            return true;
    return false;
}

static void *help(void *user)
{
    seat *own = user;
    pool *all = own->all;
    kd_host_free_thread();
    for (uint64_t loop = 0;;) {
        wait_for_change(own, &own->called, loop, HELPER_AWAKE);
        if (!enter(all, loop = own->called))
            continue;
        if (!all->function)
            return NULL;
        take_items(all, own->index);
        if (--all->gate % one_loop == 0)
            wake(all->seats[0]);
    }
}

static void open_gate(pool *all)
{
    const uint64_t loop = (all->gate / one_loop + 1) * one_loop + gate_open;
    all->gate = loop;
    for (int k = 1; k < all->threads; k++)
        all->seats[k]->called = loop;
    for (int k = 1; k < all->threads; k++)
        wake(all->seats[k]);
}

static void free_seats(pool *all)
{
    for (int k = 0; k < all->seat_count; k++) {
        (void)sem_destroy(&all->seats[k]->bell);
        kd_host_free(all->seats[k]);
    }
    kd_host_free(all);
}

static void end_pool(void *user)
{
    pool *all = user;
    all->function = NULL;
    all->threads = all->seat_count;
    open_gate(all);
    for (int k = 1; k < all->seat_count; k++)
        (void)pthread_join(all->seats[k]->thread, NULL);
    free_seats(all);
}

static GPrivate own_pool = G_PRIVATE_INIT(end_pool);

/* The child of a fork has none of its parent's helpers. */
static void forget_pool(void)
{
    pool *all = g_private_get(&own_pool);
    g_private_set(&own_pool, NULL);
    if (all)
        free_seats(all);
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    (void)pthread_atfork(NULL, NULL, forget_pool);
}

static bool start_helper(seat *own)
{
    pthread_attr_t attributes;
    if (kd_room_within_limits() < STACK_BYTES || pthread_attr_init(&attributes) != 0)
        return false;
    const bool started = pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0 &&
                         pthread_create(&own->thread, &attributes, help, own) == 0;
    (void)pthread_attr_destroy(&attributes);
    return started;
}

static bool add_seat(pool *all)
{
    seat *own = kd_host_allocate(sizeof *own);
    if (!own)
        return false;
    own->all = all;
    own->index = all->seat_count;
    (void)sem_init(&own->bell, 0, 0);
    if (own->index > 0 && !start_helper(own)) {
        kd_host_free(own);
        return false;
    }
    all->seats[all->seat_count++] = own;
    return true;
}

/* With as many of the seats as can be had; or NULL. */
static pool *find_pool(int seats)
{
    pool *all = g_private_get(&own_pool);
    if (!all && (all = kd_host_allocate(sizeof *all)))
        g_private_set(&own_pool, all);
    while (all && all->seat_count < MIN(seats, MOST_SEATS) && add_seat(all))
        continue;
    return all && all->seat_count > 1 ? all : NULL;
}

void kd_share_items(int threads, int64_t items, kd_item_function function, void *user)
{
    threads = (int)MIN(threads, items);
    pool *all = threads > 1 ? find_pool(threads) : NULL;
    for (int64_t item = 0; !all && item < items; item++)
        function(user, item, 0);
    if (!all)
        return;
    all->threads = threads = MIN(threads, all->seat_count);
    all->function = function;
    all->user = user;
    for (int k = 0; k < threads; k++) {
        atomic_store_explicit(&all->seats[k]->next, items * k / threads, memory_order_relaxed);
        all->seats[k]->end = items * (k + 1) / threads;
    }
    open_gate(all);
    take_items(all, 0);
    for (uint64_t gate = atomic_fetch_sub(&all->gate, gate_open) - gate_open; gate % one_loop > 0;
         gate = all->gate)
        wait_for_change(all->seats[0], &all->gate, gate, CALLER_AWAKE);
}

int kd_threads_that_fit(int wanted)
{
    /* They leave half of it for the rest of the run. */
    return (int)fmin(wanted, 1 + kd_room_within_limits() / (2 * STACK_BYTES));
}
