#include "host.h"

#include <errno.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The number after `label` in a small file, or infinity. */
static double number_in(const char *file, const char *label)
{
    g_autofree char *text = NULL;
    const char *found = g_file_get_contents(file, &text, NULL, NULL) ? strstr(text, label) : NULL;
    if (!found)
        return INFINITY;
    char *end = NULL;
    const double number = g_ascii_strtod(found + strlen(label), &end);
    return end == found + strlen(label) ? INFINITY : number;
}

/* The least of a limit over this process's control group, of version 2, and those above it. */
static double group_limit(const char *name, double (*read)(const char *file))
{
    double limit = INFINITY;
    g_autofree char *groups = NULL;
    char *path = g_file_get_contents("/proc/self/cgroup", &groups, NULL, NULL)
                     ? strstr(groups, "0::/")
                     : NULL;
    if (!path)
        return limit;
    path += strlen("0::");
    for (char *end = path + strcspn(path, "\n"); end; end = strrchr(path, '/')) {
        *end = '\0';
        g_autofree char *file = g_strconcat("/sys/fs/cgroup", path, "/", name, NULL);
        limit = fmin(limit, read(file));
    }
    return limit;
}

static double bytes_in(const char *file)
{
    return number_in(file, "");
}

/* The file has the time that the group may use, and the period in which it may. */
static double cores_in(const char *file)
{
    return number_in(file, "") / number_in(file, " ");
}

double kd_host_core_quota(void)
{
    return group_limit("cpu.max", cores_in);
}

void kd_host_find_cores(cpu_set_t *cores)
{
    if (sched_getaffinity(0, sizeof *cores, cores) != 0)
        memset(cores, 0xff, sizeof *cores);
    /* With OMP_PROC_BIND or OMP_PLACES, OpenMP has narrowed this thread to one place. */
    for (int place = 0; place < omp_get_num_places(); place++) {
        g_autofree int *members = g_new(int, omp_get_place_num_procs(place));
        omp_get_place_proc_ids(place, members);
        for (int i = 0; i < omp_get_place_num_procs(place); i++)
            CPU_SET(members[i], cores);
    }
}

void kd_host_free_thread(void)
{
    cpu_set_t cores;
    if (omp_get_num_places() == 0)
        return;
    kd_host_find_cores(&cores);
    (void)sched_setaffinity(0, sizeof cores, &cores);
}

double kd_host_own_memory(const char *label)
{
    const double bytes = 1024 * number_in("/proc/self/status", label);
    return isfinite(bytes) ? bytes : 0;
}

double kd_host_unused_memory(void)
{
    const double limit = fmin(bytes_in("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
                              group_limit("memory.max", bytes_in));
    return fmin(1024 * number_in("/proc/meminfo", "MemAvailable:"),
                limit - kd_host_own_memory("RssAnon:"));
}

double kd_host_free_memory(void)
{
    return fmin(kd_host_unused_memory(), kd_room_within_limits());
}

enum { ALIGNMENT = 64, PAGE = 4096 };

/* The byte before it says where the block starts. */
static char *aligned(char *block)
{
    if (!block)
        return NULL;
    char *memory = block + ALIGNMENT - (uintptr_t)block % ALIGNMENT;
    memory[-1] = (char)(memory - block);
    return memory;
}

void *kd_host_allocate(double bytes)
{
    enum { LARGE = 4 << 20 };
    if (!kd_has_room(bytes + ALIGNMENT) || bytes < 0)
        return NULL;
    /* calloc leaves large blocks untouched, so each page lands near the thread that fills it. */
    char *memory = aligned(calloc((size_t)bytes + ALIGNMENT, 1));
#ifdef MADV_HUGEPAGE
    if (memory && bytes >= LARGE)
        (void)madvise(memory + PAGE - (uintptr_t)memory % PAGE, (size_t)bytes - PAGE,
                      MADV_HUGEPAGE);
#endif
    return memory;
}

/* calloc would fill a block that has been used before. Pages that are given back read as zeros. */
void *kd_host_allocate_lazily(double bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (!(bytes > 16 * (double)page))
        return kd_host_allocate(bytes);
    char *memory =
        kd_has_room(bytes + ALIGNMENT) ? aligned(malloc((size_t)bytes + ALIGNMENT)) : NULL;
    if (!memory)
        return NULL;
    const size_t head = page - (uintptr_t)memory % page, tail = ((size_t)bytes - head) % page;
    const size_t whole = (size_t)bytes - head - tail;
    if (madvise(memory + head, whole, MADV_DONTNEED) != 0)
        memset(memory + head, 0, whole);
    memset(memory + head + whole, 0, tail);
    return memset(memory, 0, head);
}

void kd_host_free(void *memory)
{
    if (memory)
        free((char *)memory - ((char *)memory)[-1]);
}

const char *kd_instruction_set_name(kd_instruction_set set)
{
    static const char *const names[] = {"baseline", "AVX2", "AVX-512"};
    return names[set];
}

kd_instruction_set kd_host_instruction_set(void)
{
    kd_instruction_set set = KD_BASELINE;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        set = KD_AVX2;
    if (set == KD_AVX2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        set = KD_AVX512;
#endif
    const char *limit = g_getenv("KICKDRIFT_SIMD");
    if (g_strcmp0(limit, "baseline") == 0)
        return KD_BASELINE;
    return g_strcmp0(limit, "avx2") == 0 ? MIN(set, KD_AVX2) : set;
}
