/* A convolution by FFTs inside a kernel, where cuFFT cannot be called.
 *
 * The response is real, so the input's two halves go through one complex transform, each with the
 * neighbours that it needs. The points form a matrix (Bailey, "FFTs in external or hierarchical
 * memory", 1990). Phase 0 transforms its columns. Phase 1 transforms the rows, multiplies them by
 * the spectrum and transforms them back, and phase 2 transforms the columns back. Spectra stay in
 * bit-reversed order, and no result depends on which block takes which tile. */
#pragma once

#include "convolve.cuh"

KD_FUNCTION double2 operator+(double2 a, double2 b)
{
    return {a.x + b.x, a.y + b.y};
}

KD_FUNCTION double2 operator-(double2 a, double2 b)
{
    return {a.x - b.x, a.y - b.y};
}

KD_FUNCTION double2 operator*(double2 a, double2 b)
{
    return {fma(a.x, b.x, -a.y * b.y), fma(a.x, b.y, a.y * b.x)};
}

KD_FUNCTION double2 kd_conjugate(double2 z)
{
    return {z.x, -z.y};
}

/* exp(-2 pi i k / 2^bits) */
KD_FUNCTION double2 kd_root_of_unity(int k, int bits)
{
    double2 root;
    sincospi(k * -kd_power_of_two(1 - bits), &root.y, &root.x);
    return root;
}

KD_FUNCTION void kd_prefetch(const void *address)
{
    asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

/* Points in shared memory, and after them the roots of unity: those of a butterfly that spans 2 h
 * points from roots()[h] on. The neighbours in a line of 2^length_bits stand 2^gap_bits apart. */
struct kd_tile {
    double2 *room;
    int length_bits, gap_bits;

    /* The exchange keeps the threads of a short butterfly in different banks. */
    KD_FUNCTION double2 &at(int index) const
    {
        return room[index ^ (index >> 3 & 3) ^ (index >> 2 & 4)];
    }

    KD_FUNCTION double2 *roots() const
    {
        return room + KD_FOURIER_TILE;
    }

    template <bool Back>
    static KD_FUNCTION void butterfly(double2 &a, double2 &b, double2 root)
    {
        const double2 turned = Back ? b * kd_conjugate(root) : b, difference = a - turned;
        a = a + turned;
        b = Back ? difference : difference * root;
    }

    /* Levels `low` and, with Points of 4, the one above it. */
    template <bool Back, int Points>
    KD_FUNCTION void take_levels(int low) const
    {
        const int step = 1 << (low + gap_bits), half = 1 << low;
        __syncthreads();
        for (int item = threadIdx.x; item < KD_FOURIER_TILE / Points; item += blockDim.x) {
            const int below = item & (step - 1), first = (item - below) * Points + below;
            const double2 root = roots()[half + (below >> gap_bits)];
            const double2 upper = Points == 4 ? roots()[2 * half + (below >> gap_bits)] : root;
            double2 z[4];
            KD_UNROLL
            for (int k = 0; k < Points; k++)
                z[k] = at(first + k * step);
            KD_UNROLL
            for (int level = 0; level < Points / 2; level++) {
                const bool high = Points == 4 && level == Back;
                butterfly<Back>(z[0], z[high ? 2 : 1], high ? upper : root);
                if (Points == 4)
                    butterfly<Back>(z[high ? 1 : 2], z[3],
                                    high ? double2{upper.y, -upper.x} : root);
            }
            KD_UNROLL
            for (int k = 0; k < Points; k++)
                at(first + k * step) = z[k];
        }
    }

    KD_FUNCTION void transform() const
    {
        if (length_bits % 2)
            take_levels<false, 2>(length_bits - 1);
        _Pragma("unroll 1") for (int low = (length_bits & ~1) - 2; low >= 0; low -= 2)
            take_levels<false, 4>(low);
        __syncthreads();
    }

    KD_FUNCTION void transform_back() const
    {
        _Pragma("unroll 1") for (int low = 0; low + 2 <= length_bits; low += 2)
            take_levels<true, 4>(low);
        if (length_bits % 2)
            take_levels<true, 2>(length_bits - 1);
        __syncthreads();
    }
};

/* A convolution's memory, in which the points form 2^column_bits rows of 2^row_bits. */
struct kd_fourier {
    int bits, column_bits, row_bits, size;
    double2 *spectrum, *twiddles, *work, *roots;

    __device__ kd_fourier(kd_reach reach, double2 *memory)
        : bits(kd_fourier_bits(reach)), column_bits(bits / 2), row_bits(bits - column_bits),
          size(1 << bits), spectrum(memory), twiddles(spectrum + size), work(twiddles + size),
          roots(work + size)
    {
    }

    /* A thread for each point. `at_lag` is the response's lag 0. */
    KD_FUNCTION void lay_out(int n, kd_reach reach, const double *at_lag) const
    {
        const int frequency = __brev(n >> row_bits) >> (32 - column_bits), span = 31 - __clz(n | 1);
        const int lag = n <= reach.last_lag ? n : n - size;
        twiddles[n] = kd_root_of_unity(frequency * (n & ((1 << row_bits) - 1)), bits);
        work[n] = {lag >= reach.first_lag ? at_lag[lag] / size : 0, 0};
        if (n < KD_FOURIER_TILE)
            roots[n] = kd_root_of_unity(n - (1 << span), span + 1);
    }
};

/* With no `input`, phases 0 and 1 turn what lay_out has left into the spectrum. */
KD_FUNCTION void kd_fourier_phase(int phase, const kd_reach reach, double2 *memory,
                                  const double *input, double *output, double2 *room, int rank,
                                  int blocks)
{
    const kd_fourier all(reach, memory);
    const int half = (reach.points + 1) / 2, tiles = all.size / KD_FOURIER_TILE;
    const bool of_rows = phase == 1;
    const kd_tile tile = {room, of_rows ? all.row_bits : all.column_bits,
                          of_rows ? 0 : KD_FOURIER_TILE_BITS - all.column_bits};
    const auto given = [&](int k) { return k >= 0 && k < reach.points ? input[k] : 0; };
    _Pragma("unroll 1") for (int number = rank; number < tiles; number += blocks)
    {
        /* Puts make(n, z) through use(n, z), two points at a time so that their loads overlap. */
        const auto each = [&](auto make, auto use) {
            _Pragma("unroll 1") for (int i = threadIdx.x; i < KD_FOURIER_TILE; i += 2 * blockDim.x)
            {
                int n[2];
                double2 z[2];
                KD_UNROLL
                for (int k = 0; k < 2; k++) {
                    const int own = i + k * blockDim.x, gap = tile.gap_bits;
                    n[k] = of_rows ? number * KD_FOURIER_TILE + own
                                   : (own >> gap << all.row_bits) + (number << gap) +
                                         (own & ((1 << gap) - 1));
                    z[k] = make(n[k], tile.at(own));
                }
                use(n[0], tile.at(i), z[0]);
                use(n[1], tile.at(i + blockDim.x), z[1]);
            }
        };
        const auto keep = [](int, double2 &place, double2 z) { place = z; };
        const auto pass_on = [&](int n, double2 &, double2 z) { all.work[n] = z; };
        if (number == rank && threadIdx.x * 8 < 1 << tile.length_bits)
            kd_prefetch(all.roots + threadIdx.x * 8);
        each(
            [&](int n, const double2 &) {
                if (phase < 2)
                    kd_prefetch(all.twiddles + n);
                if (of_rows)
                    kd_prefetch(all.spectrum + n);
                const int k = n - reach.last_lag;
                return phase == 0 && input ? double2{given(k), given(k + half)} : all.work[n];
            },
            keep);
        if (number == rank)
            kd_block_copy(tile.roots(), all.roots, 1 << tile.length_bits);
        if (phase < 2)
            tile.transform();
        if (phase == 0) {
            each([&](int n, double2 z) { return z * all.twiddles[n]; }, pass_on);
            continue;
        }
        if (!input) {
            each([](int, double2 z) { return z; },
                 [&](int n, double2 &, double2 z) { all.spectrum[n] = z; });
            continue;
        }
        if (of_rows)
            each([&](int n, double2 z) { return z * all.spectrum[n]; }, keep);
        tile.transform_back();
        if (of_rows)
            each([&](int n, double2 z) { return z * kd_conjugate(all.twiddles[n]); }, pass_on);
        else
            each([](int, double2 z) { return z; },
                 [&](int n, double2 &, double2 z) {
                     const int k = n - reach.last_lag;
                     if (k >= 0 && k < half)
                         output[k] = z.x;
                     if (k >= 0 && k + half < reach.points)
                         output[k + half] = z.y;
                 });
    }
}
