/* Cards and their contexts, for the back end and for storage. */
#pragma once

#include "libraries.h"

typedef struct {
    const kd_driver *driver;
    int ordinal;
    CUdevice device;
    CUcontext context;
    double memory_limit; /* bytes */
} kd_context;

/* With `borrowed` NULL it is the card's primary context. That stays for the life of the process,
 * as with CUDA's own run time, since making it anew takes a fifth of a second. */
bool kd_context_open(kd_context *context, int ordinal, CUcontext borrowed, GError **error);

bool kd_context_check(const kd_context *context, CUresult result, const char *call, GError **error);
#define KD_DRIVER(context, error, function, ...)                                                   \
    kd_context_check(context, (context)->driver->function(__VA_ARGS__), #function, error)

/* Makes the context current, and puts the caller's back. The second passes `done` on. */
bool kd_context_enter(const kd_context *context, GError **error);
bool kd_context_leave(const kd_context *context, bool done, GError **error);

/* Loads a binary of Kickdrift's own into the current context. If the card or the driver does not
 * suit it, the error says what to do. */
bool kd_context_load(const kd_context *context, const void *fatbin, CUmodule *module,
                     GError **error);

/* Bytes, within KICKDRIFT_GPU_MEMORY, for the current context. A card that fails has none. */
double kd_context_free_memory(const kd_context *context);

static inline CUdeviceptr kd_address(const void *pointer)
{
    return (CUdeviceptr)(uintptr_t)pointer;
}

static inline void *kd_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}
