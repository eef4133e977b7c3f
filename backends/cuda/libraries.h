/* NVIDIA's libraries, opened only when asked for, so that one install serves hosts with and
 * without them. Each table is loaded once and stays. */
#pragma once

#include "core/support/error.h"

#include <cuda.h>
#include <cufft.h>
#include <nvrtc.h>

/* clang-format off */
#define KD_DRIVER_FUNCTIONS(f)                                                                     \
    f(cuInit) f(cuGetErrorString) f(cuDeviceGetCount) f(cuDeviceGet) f(cuDeviceGetName)            \
    f(cuDeviceGetAttribute) f(cuDevicePrimaryCtxRetain) f(cuDevicePrimaryCtxRelease)               \
    f(cuCtxPushCurrent) f(cuCtxPopCurrent) f(cuStreamCreate) f(cuStreamDestroy)                    \
    f(cuStreamSynchronize) f(cuMemGetInfo) f(cuMemAlloc) f(cuMemFree) f(cuMemsetD8Async)           \
    f(cuMemcpyHtoDAsync) f(cuMemcpyDtoHAsync) f(cuMemcpyDtoDAsync) f(cuModuleLoadData)             \
    f(cuModuleUnload) f(cuModuleGetFunction) f(cuFuncSetAttribute)           \
    f(cuOccupancyMaxActiveBlocksPerMultiprocessor) f(cuLaunchKernel) f(cuLaunchCooperativeKernel)  \
    f(cuStreamBeginCapture) f(cuStreamEndCapture) f(cuGraphInstantiateWithFlags) f(cuGraphLaunch)  \
    f(cuGraphDestroy) f(cuGraphExecDestroy) f(cuCtxGetCurrent) f(cuCtxGetDevice)                   \
    f(cuCtxSynchronize) f(cuPointerGetAttributes) f(cuStreamWaitEvent) f(cuStreamIsCapturing)      \
    f(cuEventCreate) f(cuEventDestroy) f(cuEventRecord) f(cuEventSynchronize) f(cuMemHostAlloc)    \
    f(cuMemFreeHost) f(cuMemHostRegister) f(cuMemHostUnregister) f(cuDriverGetVersion)
#define KD_NVRTC_FUNCTIONS(f)                                                                      \
    f(nvrtcVersion) f(nvrtcGetErrorString) f(nvrtcGetNumSupportedArchs) f(nvrtcGetSupportedArchs)  \
    f(nvrtcCreateProgram) f(nvrtcDestroyProgram) f(nvrtcCompileProgram) f(nvrtcGetProgramLogSize)  \
    f(nvrtcGetProgramLog) f(nvrtcGetCUBINSize) f(nvrtcGetCUBIN) f(nvrtcGetPTXSize) f(nvrtcGetPTX)
#define KD_CUFFT_FUNCTIONS(f)                                                                      \
    f(cufftPlan1d) f(cufftSetStream) f(cufftExecD2Z) f(cufftExecZ2D) f(cufftDestroy)               \
    f(cufftPlanMany) f(cufftExecZ2Z)
/* clang-format on */

#define KD_FUNCTION_POINTER(name) __typeof__(name) *(name);

typedef struct {
    KD_DRIVER_FUNCTIONS(KD_FUNCTION_POINTER)
} kd_driver;

typedef struct {
    KD_NVRTC_FUNCTIONS(KD_FUNCTION_POINTER)
} kd_nvrtc;

typedef struct {
    KD_CUFFT_FUNCTIONS(KD_FUNCTION_POINTER)
} kd_cufft;

const kd_driver *kd_load_driver(GError **error);
const kd_nvrtc *kd_load_nvrtc(GError **error);
const kd_cufft *kd_load_cufft(GError **error);
