/* A host code's coordinates, converted in place. */
#include "cpu.h"

enum { PIECE = 8192 };

/* Called with literal flags, so that each loop is straight and vectorises. */
KD_FUNCTION void convert_items(const kd_particles *beam, const kd_conversion c, bool single,
                               bool inward, int64_t first, int64_t end)
{
    double *times = beam->columns[0], *energies = beam->columns[1];
    float *narrow_times = beam->columns[0], *narrow_energies = beam->columns[1];
#pragma omp simd
    for (int64_t i = first; i < end; i++) {
        if (single) {
            narrow_times[i] = (float)kd_convert_time(&c, inward, narrow_times[i]);
            narrow_energies[i] = (float)kd_convert_energy(&c, inward, narrow_energies[i]);
        } else {
            times[i] = kd_convert_time(&c, inward, times[i]);
            energies[i] = kd_convert_energy(&c, inward, energies[i]);
        }
    }
}

KD_FUNCTION void convert_run(const kd_backend *backend, const kd_conversion c, int64_t first,
                             int64_t end)
{
    const kd_particles *beam = &backend->memory.beam;
    const bool single = backend->model->real_size == sizeof(float);
    if (single && c.inward)
        convert_items(beam, c, true, true, first, end);
    else if (single)
        convert_items(beam, c, true, false, first, end);
    else if (c.inward)
        convert_items(beam, c, false, true, first, end);
    else
        convert_items(beam, c, false, false, first, end);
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

typedef struct {
    const kd_backend *backend;
    const kd_conversion *conversion;
    kd_instruction_set set;
} request;

static void take_piece(void *user, int64_t piece, int seat)
{
    const request *asked = user;
    (void)seat;
    (asked->set == KD_BASELINE ? convert_baseline : convert_avx2)(asked->backend, asked->conversion,
                                                                  piece * PIECE);
}

void kd_convert_on_host(const kd_backend *backend, const kd_conversion *conversion,
                        kd_instruction_set set, int threads)
{
    const int64_t pieces = (backend->memory.beam.count + PIECE - 1) / PIECE;
    kd_share_items(pieces > 2 ? threads : 1, pieces, take_piece,
                   &(request){backend, conversion, set});
}
