/* The core's own kernels: the work that belongs to no plugin. */
#include "runtime.cuh"

#include "core/plan/coordinates.h"

/* Also copies to `record` if that is not NULL, which is for a launch of one block. */
extern "C" __global__ void publish(uint64_t *accumulator, int32_t cells, int32_t terms,
                                   double *buffer, uint64_t *status, int32_t looked, double *record)
{
    const int64_t item = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (item < kd_publish_items(cells, terms))
        kd_publish_item(item, accumulator, cells, terms, true, buffer, status, looked);
    if (record) {
        __syncthreads();
        kd_block_copy(record, buffer, cells * (1 + 2 * terms));
    }
}

/* One block. `response` starts with its margin. */
extern "C" __global__ void convolve_small(const kd_reach reach, const double *response,
                                          const double *input, double *output)
{
    __shared__ double near_response[2 * (KD_SMALL_CONVOLUTION + KD_RESPONSE_MARGIN)];
    __shared__ double near_input[KD_SMALL_CONVOLUTION];
    __shared__ double parts[KD_CONVOLUTION_PARTS * KD_SMALL_CONVOLUTION];
    kd_block_copy(near_response, response, 2 * (reach.points + KD_RESPONSE_MARGIN) - 1);
    kd_block_copy(near_input, input, reach.points);
    __syncthreads();
    kd_block_convolve(reach, near_response + KD_RESPONSE_MARGIN + reach.points - 1, near_input,
                      output, parts);
}

/* A block takes 32 outputs, and its warps share the inputs. */
extern "C" __global__ void convolve_wide(const kd_reach reach, const double *response,
                                         const double *input, double *output)
{
    __shared__ double parts[KD_WARP][KD_WARP];
    const int lane = threadIdx.x % KD_WARP, warp = threadIdx.x / KD_WARP,
              warps = blockDim.x / KD_WARP;
    const int first = blockIdx.x * KD_WARP, k = first + lane;
    const double *at_lag = response + KD_RESPONSE_MARGIN + reach.points - 1;
    const int end = min(reach.points, first + KD_WARP - reach.first_lag);
    double sum = 0;
#pragma unroll 8
    for (int j = max(0, first - reach.last_lag) + warp; j < end; j += warps)
        sum = kd_fma_double(input[j], at_lag[k - j], sum);
    parts[warp][lane] = sum;
    __syncthreads();
    if (warp == 0 && k < reach.points) {
        for (int other = 1; other < warps; other++)
            sum += parts[other][lane];
        output[k] = sum;
    }
}

extern "C" __global__ void multiply_spectra(double2 *lines, const double2 *response, int64_t count)
{
    const int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        const double2 a = lines[i], b = response[i];
        lines[i] = make_double2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
    }
}

/* A kernel, so that the FFTs' graph does not have to hand over to the copy engine and back. */
extern "C" __global__ void copy(double *to, const double *from, int64_t count)
{
    const int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        to[i] = from[i];
}

template <class Real>
KD_FUNCTION void convert(const kd_conversion &c, Real *times, Real *energies, const int64_t *state,
                         int64_t count)
{
    const int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count && (!state || kd_converts(&c, state[i]))) {
        const Real time = times[i], energy = energies[i];
        times[i] = (Real)kd_convert_time(&c, c.inward, time);
        energies[i] = (Real)kd_convert_energy(&c, c.inward, energy);
    }
}

extern "C" __global__ void convert_double(const kd_conversion c, double *times, double *energies,
                                          const int64_t *state, int64_t count)
{
    convert(c, times, energies, state, count);
}

extern "C" __global__ void convert_single(const kd_conversion c, float *times, float *energies,
                                          const int64_t *state, int64_t count)
{
    convert(c, times, energies, state, count);
}

/* For a deposit that is not fused. `work` has the columns in the beam's order. */
template <class Real>
KD_FUNCTION void lose_runaways(const kd_work &work, const kd_bounds &bounds, int32_t columns,
                               uint32_t element)
{
    const int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= work.count)
        return;
    bool beyond = false;
    KD_UNROLL
    for (int c = 0; c < KD_MAX_BEAM_COLUMNS; c++)
        if (c < columns)
            beyond |= kd_is_beyond(((const Real *)work.columns[c])[i], bounds.wide[c]);
    if (!beyond || (work.state && work.state[i] <= 0))
        return;
    kd_add_word(work.lost_total + (KD_STATUS_RUNAWAYS - KD_STATUS_LOST), 1);
    if (bounds.marks) {
        work.state[i] = kd_lost_state(work.turn, element);
        kd_add_word(work.lost_total, 1);
        return;
    }
    KD_UNROLL
    for (int c = 0; c < KD_MAX_BEAM_COLUMNS; c++)
        if (bounds.spoilt >> c & 1)
            ((Real *)work.columns[c])[i] = kd_spoilt<Real>();
}

extern "C" __global__ void lose_runaways_double(const kd_work work, const kd_bounds bounds,
                                                int32_t columns, uint32_t element)
{
    lose_runaways<double>(work, bounds, columns, element);
}

extern "C" __global__ void lose_runaways_single(const kd_work work, const kd_bounds bounds,
                                                int32_t columns, uint32_t element)
{
    lose_runaways<float>(work, bounds, columns, element);
}
