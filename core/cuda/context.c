#include "context.h"

#include "../backend.h"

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
