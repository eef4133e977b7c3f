"""The GPU's own limits, as one line of JSON like that of ceilings.c."""

import json
from collections.abc import Callable

import cupy

CHAINS, ROUNDS, BLOCKS, THREADS = 8, 20000, 8192, 256
SOURCE = f"""
extern "C" __global__ void multiply_add(double *sums, double factor) {{
    double chains[{CHAINS}], sum = 0;
    for (int k = 0; k < {CHAINS}; k++) chains[k] = threadIdx.x + k;
    #pragma unroll 16
    for (int round = 0; round < {ROUNDS}; round++)
        for (int k = 0; k < {CHAINS}; k++) chains[k] = fma(chains[k], factor, 0.25);
    for (int k = 0; k < {CHAINS}; k++) sum += chains[k];
    sums[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}}"""


def best_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(8):
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, end) / 1e3)
    return float(min(times))


def main() -> None:
    source = cupy.arange(2e8, dtype=cupy.float64)  # as much as 1e8 particles
    target = cupy.empty_like(source)
    kernel = cupy.RawKernel(SOURCE, "multiply_add")
    copying = best_seconds(lambda: target.data.copy_from_device_async(source.data, source.nbytes))
    adding = best_seconds(lambda: kernel((BLOCKS,), (THREADS,), (target, cupy.float64(0.999))))
    limits = {
        "name": cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        "bandwidth": 2 * source.nbytes / copying,
        "fma_rate": CHAINS * ROUNDS * BLOCKS * THREADS / adding,
    }
    print(json.dumps(limits))


if __name__ == "__main__":
    main()
