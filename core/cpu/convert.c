/* A host code's coordinates, converted in place. */
#include "cpu.h"

enum { PIECE = 8192 };

/* Called with literal flags, so that each loop is straight and vectorises. */
#define CONVERT_RUN(real, inward)                                                                  \
    _Pragma("omp simd") for (int64_t i = first; i < end; i++)                                      \
    {                                                                                              \
        const real time = ((real *)times)[i], energy = ((real *)energies)[i];                      \
        const real new_time = (real)kd_convert_time(&c, inward, time);                             \
        const real new_energy = (real)kd_convert_energy(&c, inward, energy);                       \
        ((real *)times)[i] = new_time;                                                             \
        ((real *)energies)[i] = new_energy;                                                        \
    }

KD_FUNCTION void convert_run(const kd_backend *backend, const kd_conversion c, int64_t first,
                             int64_t end)
{
    void *times = backend->memory.beam.columns[0], *energies = backend->memory.beam.columns[1];
    const bool single = backend->model->real_size == sizeof(float);
    if (single && c.inward) {
        CONVERT_RUN(float, true)
    } else if (single) {
        CONVERT_RUN(float, false)
    } else if (c.inward) {
        CONVERT_RUN(double, true)
    } else {
        CONVERT_RUN(double, false)
    }
}

KD_FUNCTION void convert_piece(const kd_backend *backend, const kd_conversion *c, int64_t first)
{
    const kd_particles *beam = &backend->memory.beam;
    const int64_t end = MIN(first + PIECE, beam->count);
    while (first < end) {
        int64_t stop = beam->state ? first : end;
        while (stop < end && kd_converts(c, beam->state[stop]))
            stop++;
        convert_run(backend, *c, first, stop);
        first = stop + 1;
    }
}

static void convert_baseline(const kd_backend *backend, const kd_conversion *c, int64_t first)
{
    convert_piece(backend, c, first);
}

KD_WITH_AVX2 static void convert_avx2(const kd_backend *backend, const kd_conversion *c,
                                      int64_t first)
{
    convert_piece(backend, c, first);
}

void kd_convert_on_host(const kd_backend *backend, const kd_conversion *conversion,
                        kd_instruction_set set, int threads)
{
    const int64_t count = backend->memory.beam.count;
#pragma omp parallel for num_threads(threads) schedule(static) if (count > 2L * PIECE)
    for (int64_t first = 0; first < count; first += PIECE)
        (set == KD_BASELINE ? convert_baseline : convert_avx2)(backend, conversion, first);
}
