/* The CUDA back end: gpu.c (the card and its memory), modules.c (finding and building kernels),
 * launch.c (passes and laps), convolver.c and whole_beam.c. */
#pragma once

#include "../backend.h"
#include "generate.h"
#include "libraries.h"

typedef struct kd_gpu_convolver kd_gpu_convolver;

typedef struct {
    CUfunction function; /* NULL if the segment's stages run one by one */
    int blocks_at_once;  /* on the whole card */
} kd_fused_pass;

typedef struct {
    kd_backend backend;
    const kd_driver *driver;
    CUdevice device;
    CUcontext context;
    CUstream stream;
    kd_card card;
    bool fusion;

    GArray *allocations;    /* of CUdeviceptr */
    GPtrArray *modules;     /* of CUmodule */
    GHashTable *own_module; /* by kd_code */
    GHashTable *own_kernel; /* by kd_stage_code */
    CUmodule core;
    CUfunction publish, laps;
    kd_shape shape;
    kd_fused_pass *passes; /* for each segment */
    GPtrArray *convolvers;

    /* On the device. */
    char *rows;
    uint64_t *accumulators; /* KD_ACCUMULATOR_COPIES of them, then the barrier's counter */
    double *responses;
    kd_table_entry *table;

    bool backwards;   /* the direction of the next pass */
    kd_memory mirror; /* on the host, for whole-beam stages that run there */
} kd_gpu;

bool kd_gpu_check(const kd_gpu *gpu, CUresult result, const char *call, GError **error);
#define KD_CUDA(gpu, error, function, ...)                                                         \
    kd_gpu_check(gpu, (gpu)->driver->function(__VA_ARGS__), #function, error)

static inline CUdeviceptr kd_address(const void *pointer)
{
    return (CUdeviceptr)(uintptr_t)pointer;
}

/* All that follows needs the context to be current. */
void *kd_gpu_allocate(kd_gpu *gpu, size_t bytes, GError **error);
bool kd_gpu_upload(kd_gpu *gpu, void *device, const void *host, size_t bytes, GError **error);
bool kd_gpu_download(kd_gpu *gpu, void *host, const void *device, size_t bytes, GError **error);
bool kd_gpu_launch(kd_gpu *gpu, CUfunction function, int64_t blocks, int threads, void **arguments,
                   GError **error);

bool kd_gpu_load_kernels(kd_gpu *gpu, GError **error);
CUmodule kd_gpu_own_module(kd_gpu *gpu, const kd_element *element, GError **error);
CUfunction kd_gpu_own_kernel(kd_gpu *gpu, const kd_stage *stage, GError **error);

bool kd_gpu_run_pass(kd_gpu *gpu, const kd_pass *pass, GError **error);
bool kd_gpu_run_laps(kd_gpu *gpu, int64_t turn, int64_t laps, GError **error);

bool kd_gpu_prepare_convolvers(kd_gpu *gpu, GError **error);
bool kd_gpu_convolve(kd_gpu *gpu, const kd_stage *stage, GError **error);
void kd_gpu_free_convolvers(kd_gpu *gpu);

bool kd_gpu_run_whole_beam(kd_gpu *gpu, const kd_step *step, GError **error);
void kd_gpu_free_mirror(kd_gpu *gpu);
