/* Stands in for NVIDIA's driver, with the card that STAND_IN_CARD names. Its memory is the host's,
 * and its kernels do nothing, so it shows what Kickdrift chooses and says, but no result.
 *
 * There are STAND_IN_COUNT such cards. STAND_IN_DRIVER is its version, such as 11080. With
 * STAND_IN_LOADS=N it loads only the first N binaries. It loads none that a real driver of that
 * version would refuse for the card. */
#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* NOLINTBEGIN(misc-unused-parameters) */

typedef struct {
    const char *name;
    int capability, processors, kilohertz, ratio, shared_bytes;
} card;

static const card *the_card(void)
{
    static const card cards[] = {{"H100", 90, 132, 1980000, 2, 232448},
                                 {"A100", 80, 108, 1410000, 2, 166912},
                                 {"T4", 75, 40, 1590000, 32, 65536},
                                 {"V100", 70, 80, 1530000, 2, 98304},
                                 {"P100", 60, 56, 1328000, 2, 49152}};
    const char *name = getenv("STAND_IN_CARD");
    for (size_t i = 0; name && i < sizeof cards / sizeof *cards; i++)
        if (strcmp(name, cards[i].name) == 0)
            return &cards[i];
    return cards;
}

static int setting(const char *variable, int usual)
{
    const char *text = getenv(variable);
    return text ? (int)strtol(text, NULL, 10) : usual;
}

/* A context is a place in this array, and a stream or a function is the context that made it. */
static char contexts[8];
static _Thread_local char *current[16];
static _Thread_local int depth;

static void *host(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    const card *own = the_card();
    const int facts[][2] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, own->capability / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, own->capability % 10},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, own->processors},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, own->kilohertz},
        {CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, own->ratio},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, own->shared_bytes},
        {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1}};
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        if (facts[i][0] == (int)attrib) {
            *pi = facts[i][1];
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    static int loaded;
    if (setting("STAND_IN_DRIVER", CUDA_VERSION) / 1000 < CUDA_VERSION / 1000)
        return CUDA_ERROR_INVALID_IMAGE;
    if (the_card()->capability < (CUDA_VERSION >= 13000 ? 75 : 70) ||
        ++loaded > setting("STAND_IN_LOADS", 1 << 30))
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    *module = (CUmodule)current[depth];
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value)
{
    return value <= the_card()->shared_bytes ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* It fails a launch that mixes cards, or that the card could not hold at once, and tells of each in
 * STAND_IN_LAUNCHES. */
CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY,
                                   unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                   unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
                                   void **kernelParams)
{
    if (!current[depth] || (char *)f != current[depth] || (char *)hStream != current[depth])
        return CUDA_ERROR_INVALID_CONTEXT;
    const char *name = getenv("STAND_IN_LAUNCHES");
    FILE *file = name ? fopen(name, "a") : NULL;
    if (file) {
        (void)fprintf(file, "%u %td\n", gridDimX, current[depth] - contexts);
        (void)fclose(file);
        (void)nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL); /* for others to come */
    }
    return (int)gridDimX <= the_card()->processors &&
                   (int)sharedMemBytes <= the_card()->shared_bytes
               ? CUDA_SUCCESS
               : CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
}

/* NVRTC 13 looks for the driver's cache here. */
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

#define SUCCEEDS(name, parameters, work)                                                           \
    CUresult name parameters                                                                       \
    {                                                                                              \
        work;                                                                                      \
        return CUDA_SUCCESS;                                                                       \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
/* clang-format off */
SUCCEEDS(cuDriverGetVersion, (int *version), *version = setting("STAND_IN_DRIVER", CUDA_VERSION))
SUCCEEDS(cuGetErrorString, (CUresult result, const char **text), *text = "refused by the stand-in")
SUCCEEDS(cuDeviceGetCount, (int *count), *count = setting("STAND_IN_COUNT", 1))
SUCCEEDS(cuDeviceGet, (CUdevice *device, int ordinal), *device = ordinal)
SUCCEEDS(cuDeviceGetName, (char *name, int room, CUdevice device), (void)snprintf(name, (size_t)room, "%s", the_card()->name))
SUCCEEDS(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), *context = (CUcontext)&contexts[device])
SUCCEEDS(cuCtxPushCurrent, (CUcontext context), current[++depth] = (char *)context)
SUCCEEDS(cuCtxPopCurrent, (CUcontext *context), depth--)
SUCCEEDS(cuStreamCreate, (CUstream *stream, unsigned flags), *stream = (CUstream)current[depth])
SUCCEEDS(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *name), *function = (CUfunction)module)
SUCCEEDS(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *blocks, CUfunction function, int threads, size_t bytes), *blocks = 1)
SUCCEEDS(cuMemGetInfo, (size_t *room, size_t *total), *room = *total = (size_t)16e9)
SUCCEEDS(cuMemAlloc, (CUdeviceptr *address, size_t bytes), *address = (uintptr_t)calloc(bytes, 1))
SUCCEEDS(cuMemFree, (CUdeviceptr address), free(host(address)))
SUCCEEDS(cuMemHostAlloc, (void **memory, size_t bytes, unsigned flags), *memory = malloc(bytes))
SUCCEEDS(cuMemFreeHost, (void *memory), free(memory))
SUCCEEDS(cuMemsetD8Async, (CUdeviceptr to, unsigned char fill, size_t bytes, CUstream stream), memset(host(to), fill, bytes))
SUCCEEDS(cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t bytes, CUstream stream), memcpy(host(to), from, bytes))
SUCCEEDS(cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t bytes, CUstream stream), memcpy(to, host(from), bytes))
SUCCEEDS(cuMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), memcpy(host(to), host(from), bytes))
/* clang-format on */
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int idle(void);
int idle(void)
{
    return CUDA_SUCCESS;
}

/* cuda.h renames some functions by macro, and the symbols follow it. */
#define ALIAS(name) __asm__(".globl " #name "\n.set " #name ", idle");
#define IDLE(name) ALIAS(name)
/* clang-format off */
IDLE(cuInit) IDLE(cuDevicePrimaryCtxRelease)
IDLE(cuStreamDestroy) IDLE(cuStreamSynchronize) IDLE(cuModuleUnload) IDLE(cuLaunchKernel)
IDLE(cuStreamBeginCapture) IDLE(cuStreamEndCapture)
IDLE(cuGraphInstantiateWithFlags) IDLE(cuGraphLaunch) IDLE(cuGraphDestroy) IDLE(cuGraphExecDestroy)
IDLE(cuCtxGetCurrent) IDLE(cuCtxGetDevice) IDLE(cuCtxSynchronize) IDLE(cuPointerGetAttributes)
IDLE(cuStreamWaitEvent) IDLE(cuStreamIsCapturing) IDLE(cuEventCreate) IDLE(cuEventDestroy)
IDLE(cuEventRecord) IDLE(cuEventSynchronize)
IDLE(cuMemHostRegister) IDLE(cuMemHostUnregister)
/* It stands in for cuFFT too, which would not take it for a driver. */
IDLE(cufftPlan1d) IDLE(cufftPlanMany) IDLE(cufftSetStream) IDLE(cufftExecD2Z) IDLE(cufftExecZ2D)
IDLE(cufftExecZ2Z) IDLE(cufftDestroy)
    /* clang-format on */
    /* NOLINTEND(misc-unused-parameters) */
