#include "context.h"

#include "cuda_kind.h"

#include <math.h>

bool kd_context_check(const kd_context *context, CUresult result, const char *call, GError **error)
{
    const char *reason = NULL;
    if (result == CUDA_SUCCESS)
        return true;
    if (context->driver->cuGetErrorString(result, &reason) != CUDA_SUCCESS)
        reason = "unknown error";
    return kd_fail(error, KD_ERROR_RUN, "cuda:%d: %s failed: %s", context->ordinal, call, reason);
}

bool kd_context_enter(const kd_context *context, GError **error)
{
    return KD_DRIVER(context, error, cuCtxPushCurrent, context->context);
}

bool kd_context_leave(const kd_context *context, bool done, GError **error)
{
    CUcontext own = NULL;
    return KD_DRIVER(context, error, cuCtxPopCurrent, &own) && done;
}

static bool find_card(kd_context *context, int ordinal, GError **error)
{
    g_autoptr(GError) cause = NULL;
    int count = 0;
    *context = (kd_context){.driver = kd_load_driver(&cause), .ordinal = ordinal};
    if (!context->driver || !KD_DRIVER(context, &cause, cuInit, 0) ||
        !KD_DRIVER(context, &cause, cuDeviceGetCount, &count))
        return kd_fail(error, KD_ERROR_INPUT, "no usable GPU: %s", cause->message);
    if (ordinal >= count)
        return kd_fail(error, KD_ERROR_INPUT, "no GPU cuda:%d; this host has %d, numbered from 0",
                       ordinal, count);
    return KD_DRIVER(context, error, cuDeviceGet, &context->device, ordinal);
}

int kd_cuda_count_gpus(void)
{
    kd_context context;
    int count = 0;
    return find_card(&context, 0, NULL) && KD_DRIVER(&context, NULL, cuDeviceGetCount, &count)
               ? count
               : 0;
}

/* 0 if the card does not say. */
static int fact(const kd_context *context, CUdevice_attribute which)
{
    int value = 0;
    return KD_DRIVER(context, NULL, cuDeviceGetAttribute, &value, which, context->device) ? value
                                                                                          : 0;
}

static int capability_of(const kd_context *context)
{
    return 10 * fact(context, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           fact(context, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

double kd_cuda_slowdown(int ordinal, size_t real_size)
{
    const double h100 = 132 * 128 * 1.98e6; /* processors, lanes for floats, and kHz */
    kd_context card;
    if (!find_card(&card, ordinal, NULL))
        return 1;
    const double lanes = capability_of(&card) <= 80 ? 64 : 128;
    const double rate = fact(&card, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) * lanes *
                        fact(&card, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
    const int ratio = fact(&card, CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO);
    /* An H100's ratio is 2, and a T4's 32. */
    return (rate > 0 ? h100 / rate : 1) * (real_size == sizeof(double) ? MAX(ratio, 2) / 2.0 : 1);
}

bool kd_context_load(const kd_context *context, const void *fatbin, CUmodule *module,
                     GError **error)
{
    enum { VOLTA = 70, TURING = 75, TOOLKIT = CUDA_VERSION / 1000 };
    const CUresult result = context->driver->cuModuleLoadData(module, fatbin);
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_OUT_OF_MEMORY)
        return kd_context_check(context, result, "cuModuleLoadData", error);
    char name[128] = "";
    int driver = 0;
    const int capability = capability_of(context);
    g_autoptr(GError) cause = NULL;
    (void)kd_context_check(context, result, "cuModuleLoadData", &cause);
    (void)context->driver->cuDeviceGetName(name, sizeof name, context->device);
    (void)context->driver->cuDriverGetVersion(&driver);
    g_autofree char *advice = NULL;
    if (capability < VOLTA)
        advice = g_strdup("use a V100 or a later card");
    else if (capability < TURING && TOOLKIT >= 13)
        advice = g_strdup("build Kickdrift with CUDA 11.8 or 12, which still serve that card");
    else if (driver < CUDA_VERSION)
        advice = g_strdup_printf("its driver is for CUDA %d.%d, so update the driver, or build "
                                 "Kickdrift with that toolkit",
                                 driver / 1000, driver % 1000 / 10);
    return kd_fail(error, KD_ERROR_RUN,
                   "the %s (compute capability %d.%d) cannot load kernels built with CUDA %d.%d; "
                   "%s (%s)",
                   name, capability / 10, capability % 10, TOOLKIT, CUDA_VERSION % 1000 / 10,
                   advice ? advice : "build Kickdrift with a toolkit that knows that card",
                   cause->message);
}

static bool read_memory_limit(kd_context *context, GError **error)
{
    const char *text = g_getenv("KICKDRIFT_GPU_MEMORY");
    char *rest = NULL;
    context->memory_limit = text && *text ? g_ascii_strtod(text, &rest) : INFINITY;
    return (context->memory_limit > 0 && !(rest && *rest)) ||
           kd_fail(error, KD_ERROR_INPUT,
                   "KICKDRIFT_GPU_MEMORY is \"%s\"; give a number of bytes above 0, such as 8e9",
                   text);
}

bool kd_context_open(kd_context *context, int ordinal, CUcontext borrowed, GError **error)
{
    static GMutex retaining;
    static GPtrArray *primaries;
    if (!find_card(context, ordinal, error) || !read_memory_limit(context, error))
        return false;
    context->context = borrowed;
    if (borrowed)
        return true;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&retaining);
    primaries = primaries ? primaries : g_ptr_array_new();
    g_ptr_array_set_size(primaries, MAX((int)primaries->len, ordinal + 1));
    /* Retaining again revives a context that the host program has reset. */
    if (!KD_DRIVER(context, error, cuDevicePrimaryCtxRetain, &context->context, context->device))
        return false;
    const bool held = primaries->pdata[ordinal] != NULL;
    primaries->pdata[ordinal] = context->context;
    return !held || KD_DRIVER(context, error, cuDevicePrimaryCtxRelease, context->device);
}

/* Memory from a pool belongs to a card and not to a context. It takes the current one if that is
 * on the same card, as the caller's own kernels would. */
static bool take_current_context(const kd_context *probe, kd_site *site, GError **error)
{
    CUcontext current = NULL;
    CUdevice device = 0, wanted = 0;
    if (!KD_DRIVER(probe, error, cuCtxGetCurrent, &current) ||
        (current && (!KD_DRIVER(probe, error, cuCtxGetDevice, &device) ||
                     !KD_DRIVER(probe, error, cuDeviceGet, &wanted, site->device))))
        return false;
    site->context = device == wanted ? current : NULL;
    return true;
}

bool kd_cuda_locate(const void *array, const char *name, kd_site *site, GError **error)
{
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_CONTEXT,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0;
    void *answers[] = {&type, &site->context, &site->device};
    kd_context probe = {.driver = kd_load_driver(NULL)};
    if (!probe.driver)
        return find_card(&probe, 0, error);
    /* Before cuInit nothing can have been allocated. */
    const CUresult result = probe.driver->cuPointerGetAttributes(G_N_ELEMENTS(asked), asked,
                                                                 answers, kd_address(array));
    if (result != CUDA_ERROR_NOT_INITIALIZED &&
        !kd_context_check(&probe, result, "cuPointerGetAttributes", error))
        return false;
    if (type != CU_MEMORYTYPE_DEVICE)
        return kd_fail(
            error, KD_ERROR_INPUT,
            "the array %s (%p) is not in a GPU's memory; bind host arrays without on_gpu", name,
            array);
    return site->context || take_current_context(&probe, site, error);
}

double kd_context_free_memory(const kd_context *context)
{
    size_t room = 0, total = 0;
    if (!KD_DRIVER(context, NULL, cuMemGetInfo, &room, &total))
        return 0;
    return MIN(context->memory_limit, (double)room);
}
