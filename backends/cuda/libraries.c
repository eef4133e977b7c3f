#include "libraries.h"

#include <dlfcn.h>

typedef struct {
    const char *title;
    const char *variable; /* names the file to use instead */
    const char *const *files;
    const char *const *symbols; /* in the order of `table` */
    void *table;
    bool tried;
    char *fault;
} library;

/* cuda.h renames some functions by macro; both the member and the string follow it. */
#define SYMBOL(name) G_STRINGIFY(name),
#define LIST(...) ((const char *const[]){__VA_ARGS__ NULL})

static void *open_file(const library *wanted)
{
    const char *chosen = wanted->variable ? g_getenv(wanted->variable) : NULL;
    if (chosen)
        return dlopen(chosen, RTLD_LAZY | RTLD_LOCAL);
    const char *const roots[] = {g_getenv("CUDA_HOME"), CUDA_ROOT, "/usr/local/cuda"};
    void *handle = NULL;
    for (const char *const *file = wanted->files; *file && !handle; file++) {
        handle = dlopen(*file, RTLD_LAZY | RTLD_LOCAL);
        for (size_t i = 0; wanted->variable && i < G_N_ELEMENTS(roots) && !handle; i++) {
            g_autofree char *path =
                roots[i] ? g_build_filename(roots[i], "lib64", *file, NULL) : NULL;
            handle = path ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;
        }
    }
    return handle;
}

static char *fill_table(const library *wanted)
{
    void *handle = open_file(wanted);
    if (!handle && wanted->variable)
        return g_strdup_printf("%s (%s) was not found; put its folder in LD_LIBRARY_PATH, or its "
                               "path in %s",
                               wanted->title, wanted->files[0], wanted->variable);
    if (!handle)
        return g_strdup_printf("%s (%s) was not found", wanted->title, wanted->files[0]);
    for (size_t i = 0; wanted->symbols[i]; i++)
        if (!(((void **)wanted->table)[i] = dlsym(handle, wanted->symbols[i])))
            return g_strdup_printf("%s is too old: it lacks %s; update it", wanted->title,
                                   wanted->symbols[i]);
    return NULL;
}

static const void *load(library *wanted, GError **error)
{
    static GMutex loading;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&loading);
    if (!wanted->tried)
        wanted->fault = fill_table(wanted);
    wanted->tried = true;
    if (wanted->fault)
        kd_set_error(error, KD_ERROR_RUN, "%s", wanted->fault);
    return wanted->fault ? NULL : wanted->table;
}

static kd_driver driver_table;
static kd_nvrtc nvrtc_table;
static kd_cufft cufft_table;

/* The toolkit's own comes first, since the driver is known to load what that compiles. */
#if CUDA_VERSION < 12000
#define OWN_NVRTC "libnvrtc.so.11.2"
#else
#define OWN_NVRTC "libnvrtc.so." CUDA_MAJOR
#endif

static library driver = {.title = "the NVIDIA driver",
                         .files = LIST("libcuda.so.1", ),
                         .symbols = LIST(KD_DRIVER_FUNCTIONS(SYMBOL)),
                         .table = &driver_table};
static library nvrtc = {
    .title = "NVRTC",
    .variable = "KICKDRIFT_NVRTC",
    .files = LIST(OWN_NVRTC, "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", ),
    .symbols = LIST(KD_NVRTC_FUNCTIONS(SYMBOL)),
    .table = &nvrtc_table};
static library cufft = {.title = "cuFFT",
                        .variable = "KICKDRIFT_CUFFT",
                        .files = LIST("libcufft.so." G_STRINGIFY(CUFFT_VER_MAJOR), "libcufft.so.12",
                                      "libcufft.so.11", "libcufft.so.10", ),
                        .symbols = LIST(KD_CUFFT_FUNCTIONS(SYMBOL)),
                        .table = &cufft_table};

const kd_driver *kd_load_driver(GError **error)
{
    return load(&driver, error);
}

const kd_nvrtc *kd_load_nvrtc(GError **error)
{
    return load(&nvrtc, error);
}

const kd_cufft *kd_load_cufft(GError **error)
{
    return load(&cufft, error);
}
