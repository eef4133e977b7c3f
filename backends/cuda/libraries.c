#include "libraries.h"

#include "core/support/host.h"

#include <dlfcn.h>

/* A library's file, and the major version of CUDA that it belongs to. */
typedef struct {
    const char *name;
    int cuda;
} library_file;

typedef struct {
    const char *title;
    const char *variable; /* names the file to use instead; NULL for the driver */
    const char *package;  /* its folder among NVIDIA's wheels for CUDA 11 and 12 */
    const char *helpers;  /* NULL, or a pattern for the files beside it that it opens by name */
    const library_file *files;
    const char *const *symbols; /* in the order of `table` */
    void *table;
    bool tried;
    char *fault;
} library;

enum { OWN_CUDA = CUDA_VERSION / 1000 };

/* cuda.h renames some functions by macro; both the member and the string follow it. */
#define SYMBOL(name) G_STRINGIFY(name),
#define LIST(...) ((const char *const[]){__VA_ARGS__ NULL})
#define FILES(...) ((const library_file[]){__VA_ARGS__, {0}})

static void *open_in(const char *root, const char *folder, const char *name)
{
    g_autofree char *path = root && *root ? g_build_filename(root, folder, name, NULL) : NULL;
    return path ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;
}

static void *open_from_wheels(const library *wanted, const library_file *file)
{
    g_autofree char *folder = file->cuda >= 13 ? g_strdup_printf("cu%d/lib", file->cuda)
                                               : g_build_filename(wanted->package, "lib", NULL);
    const char *path = g_getenv("KICKDRIFT_NVIDIA_PATH");
    g_auto(GStrv) roots = g_strsplit(path ? path : "", ":", -1);
    void *handle = NULL;
    for (char **root = roots; *root && !handle; root++)
        handle = open_in(*root, folder, file->name);
    g_autofree char *plugins = kd_host_plugin_folder();
    g_autofree char *own = g_canonicalize_filename(plugins, NULL);
    if (handle || !g_str_has_suffix(own, "/kickdrift/install/lib/kickdrift"))
        return handle;
    /* This is the Python package, and they are beside it. */
    g_autofree char *beside = g_canonicalize_filename("../../../../nvidia", own);
    return open_in(beside, folder, file->name);
}

/* The wheels come first, since a package that is imported later will get the same library. */
static void *open_part_of_toolkit(const library *wanted, const library_file *file)
{
    const char *const roots[] = {g_getenv("CUDA_HOME"), CUDA_ROOT, "/usr/local/cuda"};
    void *handle = open_from_wheels(wanted, file);
    handle = handle ? handle : dlopen(file->name, RTLD_LAZY | RTLD_LOCAL);
    for (size_t i = 0; i < G_N_ELEMENTS(roots) && !handle; i++)
        handle = open_in(roots[i], "lib64", file->name);
    return handle;
}

/* No driver loads the work of a later major version. That of the build's own is tried first. */
static void *open_library(const library *wanted, int driver_cuda)
{
    const char *chosen = wanted->variable ? g_getenv(wanted->variable) : wanted->files[0].name;
    if (chosen)
        return dlopen(chosen, RTLD_LAZY | RTLD_LOCAL);
    void *handle = NULL;
    for (int own = 1; own >= 0; own--)
        for (const library_file *file = wanted->files; file->name && !handle; file++)
            if ((file->cuda == OWN_CUDA) == own && (!driver_cuda || file->cuda <= driver_cuda))
                handle = open_part_of_toolkit(wanted, file);
    return handle;
}

static char *say_missing(const library *wanted, int driver_cuda)
{
    if (!wanted->variable)
        return g_strdup_printf("%s (%s) was not found", wanted->title, wanted->files[0].name);
    if (g_getenv(wanted->variable))
        return g_strdup_printf("%s cannot be loaded from %s, which %s names", wanted->title,
                               g_getenv(wanted->variable), wanted->variable);
    const library_file *file = wanted->files;
    while (file[1].name && file->cuda > MIN(OWN_CUDA, driver_cuda ? driver_cuda : OWN_CUDA))
        file++;
    g_autofree char *extra =
        file->cuda >= 12 ? g_strdup_printf("install kickdrift[cuda%d], ", file->cuda) : NULL;
    return g_strdup_printf("%s (%s) was not found; %sput its folder in LD_LIBRARY_PATH, or put its "
                           "path in %s",
                           wanted->title, file->name, extra ? extra : "", wanted->variable);
}

/* The NVRTC 13.0 in NVIDIA's wheel has no run path, so it finds only helpers that are loaded. */
static void open_helpers(const library *wanted)
{
    Dl_info place;
    if (!wanted->helpers || !dladdr(*(void **)wanted->table, &place))
        return;
    g_autofree char *folder = g_path_get_dirname(place.dli_fname);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_pattern_match_simple(wanted->helpers, name))
            (void)open_in(folder, "", name);
}

static char *fill_table(const library *wanted, int driver_cuda)
{
    void *handle = open_library(wanted, driver_cuda);
    if (!handle)
        return say_missing(wanted, driver_cuda);
    for (size_t i = 0; wanted->symbols[i]; i++)
        if (!(((void **)wanted->table)[i] = dlsym(handle, wanted->symbols[i])))
            return g_strdup_printf("%s is too old: it lacks %s; update it", wanted->title,
                                   wanted->symbols[i]);
    open_helpers(wanted);
    return NULL;
}

/* The major version, or 0 without a driver. */
static int cuda_of_driver(void)
{
    const kd_driver *driver = kd_load_driver(NULL);
    int version = 0;
    return driver && driver->cuDriverGetVersion(&version) == CUDA_SUCCESS ? version / 1000 : 0;
}

static const void *load(library *wanted, int driver_cuda, GError **error)
{
    static GMutex loading;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&loading);
    if (!wanted->tried)
        wanted->fault = fill_table(wanted, driver_cuda);
    wanted->tried = true;
    if (wanted->fault)
        kd_set_error(error, KD_ERROR_RUN, "%s", wanted->fault);
    return wanted->fault ? NULL : wanted->table;
}

static kd_driver driver_table;
static kd_nvrtc nvrtc_table;
static kd_cufft cufft_table;

static library driver = {.title = "the NVIDIA driver",
                         .files = FILES({"libcuda.so.1", 0}),
                         .symbols = LIST(KD_DRIVER_FUNCTIONS(SYMBOL)),
                         .table = &driver_table};
static library nvrtc = {
    .title = "NVRTC",
    .variable = "KICKDRIFT_NVRTC",
    .package = "cuda_nvrtc",
    .helpers = "libnvrtc-builtins.so.*.*",
    .files = FILES({"libnvrtc.so.13", 13}, {"libnvrtc.so.12", 12}, {"libnvrtc.so.11.2", 11}),
    .symbols = LIST(KD_NVRTC_FUNCTIONS(SYMBOL)),
    .table = &nvrtc_table};
static library cufft = {
    .title = "cuFFT",
    .variable = "KICKDRIFT_CUFFT",
    .package = "cufft",
    .files = FILES({"libcufft.so.12", 13}, {"libcufft.so.11", 12}, {"libcufft.so.10", 11}),
    .symbols = LIST(KD_CUFFT_FUNCTIONS(SYMBOL)),
    .table = &cufft_table};

const kd_driver *kd_load_driver(GError **error)
{
    return load(&driver, 0, error);
}

const kd_nvrtc *kd_load_nvrtc(GError **error)
{
    return load(&nvrtc, cuda_of_driver(), error);
}

const kd_cufft *kd_load_cufft(GError **error)
{
    return load(&cufft, cuda_of_driver(), error);
}
