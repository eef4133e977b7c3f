#include "room.h"

#include "host.h"

#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { MIB = 1 << 20, LEAST_MARGIN = 16 * MIB, CALL_BYTES = 4 * MIB, MESSAGE_BYTES = 64 << 10 };

static _Atomic int64_t margin = LEAST_MARGIN;
/* Given up so that an error can still be made when the host program has taken everything. */
static void *_Atomic spare;

__attribute__((constructor)) static void keep_spare(void)
{
    if (!spare)
        g_free(atomic_exchange(&spare, g_try_malloc(MESSAGE_BYTES)));
}

__attribute__((destructor)) static void free_spare(void)
{
    g_free(atomic_exchange(&spare, NULL));
}

static bool can_allocate(size_t bytes)
{
    g_autofree void *block = g_try_malloc(bytes);
    return block != NULL;
}

/* The kernel knows all limits on addresses. No page is touched, so this takes a microsecond. */
static bool can_map(double bytes)
{
    void *block = bytes < 0x1p56 ? mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                                 : MAP_FAILED;
    return block != MAP_FAILED && munmap(block, (size_t)bytes) == 0;
}

bool kd_has_room(double bytes)
{
    /* Small requests are looked into only as they add up. */
    static _Thread_local double unprobed, unweighed;
    if (!(bytes >= 0 && bytes < 0x1p56))
        return false;
    unweighed += bytes;
    if ((unprobed += bytes) < KD_FRESH_LOOK)
        return true;
    /* The heap may hold freed memory that it could not give back to the kernel. */
    const double needed = bytes + (double)margin;
    if (!can_map(needed) && !can_allocate((size_t)needed))
        return false;
    /* Linux promises memory that it does not have, and kills the process that touches it. */
    if (unweighed >= 2 * LEAST_MARGIN) {
        if (bytes + LEAST_MARGIN > kd_host_unused_memory())
            return false;
        unweighed = 0;
    }
    unprobed = 0;
    return true;
}

static bool fail(const char *subject, GError **error)
{
    free_spare();
    return kd_fail(error, KD_ERROR_RUN,
                   "%s%sthere is not enough memory; give the job more, or make the input smaller",
                   subject ? subject : "", subject ? ": " : "");
}

bool kd_check_room(double bytes, const char *subject, GError **error)
{
    return kd_has_room(bytes) || fail(subject, error);
}

bool kd_check_room_for_call(GError **error)
{
#ifndef __SANITIZE_ADDRESS__ /* whose allocator would be slow at this */
    if (!can_allocate(CALL_BYTES))
        return fail(NULL, error);
#endif
    (void)error;
    keep_spare();
    return true;
}

void kd_set_aside(int64_t bytes)
{
    margin += bytes;
}

static double left_of(int resource, const char *label)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return INFINITY;
    return (double)limit.rlim_cur - kd_host_own_memory(label);
}

double kd_room_within_limits(void)
{
    return fmax(0, fmin(left_of(RLIMIT_AS, "VmSize:"), left_of(RLIMIT_DATA, "VmData:")) -
                       (double)margin);
}

/* OpenMP's variables count in KiB unless a letter follows. */
static double stack_bytes(void)
{
    static const char units[] = "bkmg";
    const char *text = g_getenv("OMP_STACKSIZE");
    text = text ? text : g_getenv("GOMP_STACKSIZE");
    char *rest = NULL;
    const double number = g_ascii_strtod(text ? text : "", &rest);
    if (number > 0) {
        const char letter = g_ascii_tolower(rest[strspn(rest, " \t")]);
        const char *unit = letter ? strchr(units, letter) : NULL;
        return number * pow(1024, unit ? (double)(unit - units) : 1);
    }
    size_t usual = (size_t)8 * MIB;
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) == 0) {
        (void)pthread_attr_getstacksize(&attributes, &usual);
        (void)pthread_attr_destroy(&attributes);
    }
    return (double)usual;
}

/* GNU OpenMP's child of a fork would wait for ever for threads that only its parent has. */
static void end_threads(void)
{
    (void)omp_pause_resource_all(omp_pause_soft);
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    (void)pthread_atfork(end_threads, NULL, NULL);
}

int kd_start_threads(int wanted)
{
    if (wanted <= 1 || can_map(0x1p42))
        return wanted;
    /* Twice, as OpenMP may start a thread before the one that it replaces has gone. */
    const double each = 2 * (stack_bytes() + MIB);
    int threads = wanted;
    while (threads > 1 && !can_map((threads - 1) * each + (double)margin))
        threads -= (threads + 3) / 4;
        /* Now, before anything else takes their room. */
#pragma omp parallel num_threads(threads)
    {
#pragma omp barrier
    }
    return threads;
}

int kd_host_threads(int asked)
{
    enum { MOST_THREADS = 1024 };
    return MIN(asked > 0 ? asked : omp_get_max_threads(), MOST_THREADS);
}
