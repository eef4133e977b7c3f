/* The core's own kernels: the work that belongs to no plugin. */
#include "runtime.cuh"

#include "core/plan/coordinates.h"
#include "grids.cuh"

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

/* One block. */
extern "C" __global__ void convolve_small(const kd_reach reach, const double *response,
                                          const double *input, double *output)
{
    __shared__ double
        room[(3 + KD_CONVOLUTION_PARTS) * KD_SMALL_CONVOLUTION + 2 * KD_RESPONSE_MARGIN];
    kd_fetch_and_convolve(reach, response, input, output, room);
}

extern "C" __global__ void convolve_wide(const kd_reach reach, const double *response,
                                         const double *input, double *output)
{
    __shared__ double parts[KD_WIDE_PARTS * KD_WIDE_TILE];
    kd_convolve_wide(reach, response, input, output, parts, blockIdx.x, gridDim.x);
}

extern "C" __global__ void lay_out_fourier(const kd_reach reach, double2 *memory,
                                           const double *at_lag)
{
    kd_fourier(reach, memory).lay_out(blockIdx.x * blockDim.x + threadIdx.x, reach, at_lag);
}

extern "C" __global__ void convolve_by_fourier(int32_t phase, const kd_reach reach, double2 *memory,
                                               const double *input, double *output)
{
    __shared__ double2 room[KD_FOURIER_ROOM];
    kd_fourier_phase(phase, reach, memory, input, output, room, blockIdx.x, gridDim.x);
}

extern "C" __global__ void multiply_spectra(double2 *lines, const double2 *response, int64_t count)
{
    const int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        lines[i] = lines[i] * response[i];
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
