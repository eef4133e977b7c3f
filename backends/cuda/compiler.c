#include "compiler.h"

#include "core/support/host.h"
#include "libraries.h"

#include <string.h>

/* A cache entry is the SHA-256 of the binary, in hexadecimal, then the binary. Whatever is wrong
 * with the cache costs only a compilation. */
enum { DIGEST_LENGTH = 64, LONGEST_LOG = 2000 };

static char *cache_folder(void)
{
    const char *chosen = g_getenv("KICKDRIFT_CACHE_DIR");
    return chosen ? g_strdup(chosen) : g_build_filename(g_get_user_cache_dir(), "kickdrift", NULL);
}

static GBytes *read_cached(const char *file)
{
    char *contents = NULL;
    size_t size = 0;
    if (!g_file_get_contents(file, &contents, &size, NULL))
        return NULL;
    g_autoptr(GBytes) entry = g_bytes_new_take(contents, size);
    if (size <= DIGEST_LENGTH)
        return NULL;
    g_autoptr(GBytes) binary = g_bytes_new_from_bytes(entry, DIGEST_LENGTH, size - DIGEST_LENGTH);
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, binary);
    return memcmp(digest, contents, DIGEST_LENGTH) == 0 ? g_steal_pointer(&binary) : NULL;
}

static void write_cached(const char *folder, const char *file, GBytes *binary)
{
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, binary);
    g_autoptr(GString) entry = g_string_new(digest);
    g_string_append_len(entry, g_bytes_get_data(binary, NULL), (gssize)g_bytes_get_size(binary));
    if (g_mkdir_with_parents(folder, 0700) == 0)
        (void)g_file_set_contents_full(
            file, entry->str, (gssize)entry->len,
            G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0600, NULL);
}

static bool check(const kd_nvrtc *nvrtc, nvrtcResult result, GError **error)
{
    return result == NVRTC_SUCCESS ||
           kd_fail(error, KD_ERROR_RUN, "NVRTC failed: %s", nvrtc->nvrtcGetErrorString(result));
}

/* The highest capability up to the card's that this NVRTC knows, or 0. */
static int nearest_target(const kd_nvrtc *nvrtc, int capability)
{
    int count = 0, best = 0;
    if (nvrtc->nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS)
        return 0;
    g_autofree int *known = g_new0(int, count);
    if (nvrtc->nvrtcGetSupportedArchs(known) != NVRTC_SUCCESS)
        return 0;
    for (int i = 0; i < count; i++)
        best = known[i] <= capability ? MAX(best, known[i]) : best;
    return best;
}

static void fail_with_log(const kd_nvrtc *nvrtc, nvrtcProgram program, nvrtcResult result,
                          GError **error)
{
    size_t size = 0;
    if (!check(nvrtc, nvrtc->nvrtcGetProgramLogSize(program, &size), error))
        return;
    g_autofree char *log = g_malloc0(size + 1);
    if (check(nvrtc, nvrtc->nvrtcGetProgramLog(program, log), error))
        kd_set_error(error, KD_ERROR_RUN, "NVRTC failed (%s):\n%.*s",
                     nvrtc->nvrtcGetErrorString(result), LONGEST_LOG, g_strchomp(log));
}

static GBytes *take_output(const kd_nvrtc *nvrtc, nvrtcProgram program, bool native, GError **error)
{
    size_t size = 0;
    if (!check(nvrtc, (native ? nvrtc->nvrtcGetCUBINSize : nvrtc->nvrtcGetPTXSize)(program, &size),
               error))
        return NULL;
    g_autofree char *output = g_malloc(size);
    if (!check(nvrtc, (native ? nvrtc->nvrtcGetCUBIN : nvrtc->nvrtcGetPTX)(program, output), error))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&output), size);
}

static GBytes *run_nvrtc(const kd_nvrtc *nvrtc, const char *source, const char *const *options,
                         bool native, GError **error)
{
    nvrtcProgram program = NULL;
    GBytes *binary = NULL;
    if (!check(nvrtc, nvrtc->nvrtcCreateProgram(&program, source, "fused.cu", 0, NULL, NULL),
               error))
        return NULL;
    const nvrtcResult result =
        nvrtc->nvrtcCompileProgram(program, (int)g_strv_length((char **)options), options);
    if (result == NVRTC_SUCCESS)
        binary = take_output(nvrtc, program, native, error);
    else
        fail_with_log(nvrtc, program, result, error);
    if (!check(nvrtc, nvrtc->nvrtcDestroyProgram(&program), error))
        g_clear_pointer(&binary, g_bytes_unref);
    return binary;
}

/* Each compilation takes a core and some hundred MB, and hundreds of members may ask at once. */
static void count_compilation(int change)
{
    static GMutex lock;
    static GCond ended;
    static int running;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    while (change > 0 && running >= kd_host_threads(0))
        g_cond_wait(&ended, &lock);
    running += change;
    g_cond_signal(&ended);
}

GBytes *kd_compile(const char *source, int capability, GError **error)
{
    const kd_nvrtc *nvrtc = kd_load_nvrtc(error);
    int major = 0, minor = 0;
    if (!nvrtc || !check(nvrtc, nvrtc->nvrtcVersion(&major, &minor), error))
        return NULL;
    const int target = nearest_target(nvrtc, capability);
    if (target == 0) {
        kd_set_error(error, KD_ERROR_RUN,
                     "NVRTC %d.%d cannot compile for compute capability %d.%d; use an older one, "
                     "such as that of kickdrift[cuda12]",
                     major, minor, capability / 10, capability % 10);
        return NULL;
    }
    /* For a card newer than NVRTC, the driver finishes the work from PTX. */
    const bool native = target == capability;
    g_autofree char *architecture =
        g_strdup_printf("-arch=%s_%d", native ? "sm" : "compute", target);
    const char *haste = major >= 13 && g_getenv("KICKDRIFT_QUICK_COMPILE") ? "-Ofc=max" : NULL;
    const char *const options[] = {
        architecture, "--std=c++17", "--fmad=false", "-default-device", "-w", haste, NULL};

    g_autofree char *flags = g_strjoinv(" ", (char **)options);
    g_autofree char *inputs = g_strdup_printf("NVRTC %d.%d %s\n%s", major, minor, flags, source);
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, inputs, -1);
    g_autofree char *folder = cache_folder();
    g_autofree char *file = g_build_filename(folder, key, NULL);
    GBytes *binary = read_cached(file);
    if (binary)
        return binary;
    count_compilation(1);
    binary = run_nvrtc(nvrtc, source, options, native, error);
    count_compilation(-1);
    if (binary)
        write_cached(folder, file, binary);
    return binary;
}
