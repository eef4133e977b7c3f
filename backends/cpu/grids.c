/* Deposits and convolutions on grids.
 *
 * A convolution transforms line by line, padded to twice the length, and so leaves out the lines
 * that are all padding. No line depends on the thread that takes it. */
#include "cpu.h"

#include "backends/common/grids.h"
#include "core/support/fft.h"
#include "core/support/host.h"

#include <string.h>

enum { MOST_COPIES = 16, CHUNK = 8192, RUN = 32 };

/* A line along one axis: `padded` goes to `spectrum`, and that to `result`. Along the first axis
 * those two are real. The second half of `padded` is 0 between uses. */
typedef struct {
    double *padded, *spectrum, *result;
    kd_fft *forth, *back;
} line;

typedef struct {
    line lines[3];
    double *rows; /* a plane after the transform along the first axis: [second][first] */
} seat_room;

struct kd_cpu_grid {
    kd_grid shape;
    int64_t nx, ny, nz;
    GArray *owned;
    int copy_count, seat_count;
    uint64_t *copies[MOST_COPIES];
    seat_room *seats;
    double *response; /* of which `gains` is the spectrum */
    double *gains;    /* real, and even: [first][second][third], to the middle of each */
    double *planes;   /* in three dimensions, the planes' spectra: [first][third][second] */
};

static void *take(kd_cpu_grid *grid, int64_t words)
{
    void *memory = kd_host_allocate((double)words * sizeof(double));
    return memory ? kd_own(grid->owned, memory, kd_host_free) : NULL;
}

static kd_fft *keep(kd_cpu_grid *grid, kd_fft *fft)
{
    return fft ? kd_own(grid->owned, fft, (GDestroyNotify)kd_fft_free) : NULL;
}

static bool make_line(kd_cpu_grid *grid, line *own, int axis)
{
    const int64_t size = 2 * (int64_t)grid->shape.nodes[axis];
    if (!(own->padded = take(grid, 2 * size)) || !(own->spectrum = take(grid, 2 * size)) ||
        !(own->result = take(grid, 2 * size)))
        return false;
    kd_fft *(*const make)(int64_t, double *, double *, bool) =
        axis == 0 ? kd_fft_new : kd_fft_new_complex;
    return (own->forth = keep(grid, make(size, own->padded, own->spectrum, false))) &&
           (own->back = keep(grid, make(size, own->result, own->spectrum, true)));
}

static int64_t gains_along(const kd_cpu_grid *grid, int axis)
{
    return axis < grid->shape.dimensions ? grid->shape.nodes[axis] + 1 : 1;
}

static bool equip(kd_cpu_grid *grid, int threads)
{
    grid->copy_count = MIN(threads, MOST_COPIES);
    grid->seat_count = (int)MIN(threads, grid->nz);
    grid->seats = kd_own(grid->owned, g_new0(seat_room, grid->seat_count), g_free);
    bool done =
        (grid->response = take(grid, kd_grid_lags(&grid->shape))) &&
        (grid->gains = take(grid, (grid->nx + 1) * (grid->ny + 1) * gains_along(grid, 2))) &&
        (grid->shape.dimensions == 2 ||
         (grid->planes = take(grid, 4 * (grid->nx + 1) * grid->ny * grid->nz)));
    /* Further copies only save time, so they leave most of the memory alone. */
    const double bytes = (double)kd_grid_words(&grid->shape) * sizeof(uint64_t);
    grid->copy_count = (int)CLAMP(kd_host_free_memory() / 8 / bytes, 1, grid->copy_count);
    for (int i = 0; done && i < grid->copy_count; i++)
        done = (grid->copies[i] = take(grid, kd_grid_words(&grid->shape))) != NULL;
    for (seat_room *seat = grid->seats; done && seat < grid->seats + grid->seat_count; seat++) {
        done = (seat->rows = take(grid, 2 * (grid->nx + 1) * grid->ny)) != NULL;
        for (int axis = 0; done && axis < grid->shape.dimensions; axis++)
            done = make_line(grid, &seat->lines[axis], axis);
    }
    return done;
}

void kd_cpu_grid_free(kd_cpu_grid *grid)
{
    kd_owned_free(grid->owned);
    g_free(grid);
}

bool kd_cpu_prepare_grids(kd_cpu *cpu, GError **error)
{
    const kd_model *model = cpu->backend.model;
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        if (!kd_stage_has_grid(stage) || kd_find_grid(cpu->grids, stage) < cpu->grids->len)
            continue;
        const int32_t *nodes = stage->grid.shape.nodes;
        kd_cpu_grid *grid = g_new(kd_cpu_grid, 1);
        *grid = (kd_cpu_grid){.shape = stage->grid.shape,
                              .nx = nodes[0],
                              .ny = nodes[1],
                              .nz = nodes[2],
                              .owned = kd_owned_new()};
        if (!equip(grid, cpu->threads)) {
            kd_cpu_grid_free(grid);
            return kd_fail_at(error, stage->element->instance.place,
                              "its grid of %d by %d by %d cells does not fit in memory; use fewer "
                              "cells or threads",
                              nodes[0], nodes[1], nodes[2]);
        }
        g_ptr_array_add(cpu->grids, grid);
    }
    return true;
}

typedef struct {
    const kd_cpu *cpu;
    const kd_stage *stage;
    kd_cpu_grid *grid;
    const double *input;
    double *output;
    int copies, axis;
} job;

static job job_of(const kd_cpu *cpu, const kd_stage *stage)
{
    char *arena = cpu->backend.memory.arena;
    return (job){.cpu = cpu,
                 .stage = stage,
                 .grid = cpu->grids->pdata[kd_find_grid(cpu->grids, stage)],
                 .input = (const double *)(void *)(arena + stage->input->offset),
                 .output = (double *)(void *)(arena + stage->output->offset)};
}

KD_FUNCTION double value_of(const void *column, int64_t i, bool single)
{
    return single ? (double)((const float *)column)[i] : ((const double *)column)[i];
}

KD_FUNCTION void deposit(const kd_grid *grid, const kd_spot *spot, uint64_t *words)
{
    KD_UNROLL
    for (int side = 0; side < 2; side++) {
        int32_t shares[4];
        const int32_t all = kd_grid_share(spot, side, shares);
        if (spot->inside) {
            KD_UNROLL
            for (int k = 0; k < 4; k++)
                kd_add_word(words + kd_grid_node(grid, spot, side, k / 2) + k % 2, shares[k]);
        } else if (spot->in_planes) {
            kd_add_word(words + kd_grid_size(grid) + spot->planes[side], all);
        }
    }
}

static void deposit_chunk(void *user, int64_t chunk, int seat)
{
    const job *work = user;
    const kd_particles *beam = &work->cpu->backend.memory.beam;
    const kd_grid shape = work->grid->shape;
    const bool single = work->cpu->backend.model->real_size == sizeof(float);
    const int64_t *state = beam->state, end = MIN((chunk + 1) * CHUNK, beam->count);
    uint64_t *words = work->grid->copies[seat];
    const void *columns[3];
    double box[KD_BOX_LENGTH];
    memcpy(box, work->input, sizeof box);
    for (int axis = 0; axis < 3; axis++)
        columns[axis] = beam->columns[kd_grid_column(work->stage, axis)];
    /* A grid outgrows the near caches, so the nodes of a run of particles are fetched together. */
    for (int64_t first = chunk * CHUNK; first < end; first += RUN) {
        kd_spot spots[RUN];
        int count = 0;
        for (int64_t i = first; i < MIN(first + RUN, end); i++) {
            if (state && state[i] <= 0)
                continue;
            kd_spot *spot = &spots[count++];
            *spot =
                kd_grid_locate(&shape, box, value_of(columns[0], i, single),
                               value_of(columns[1], i, single), value_of(columns[2], i, single));
            KD_UNROLL
            for (int k = 0; k < 4; k++)
                __builtin_prefetch(words + kd_grid_node(&shape, spot, k / 2, k % 2), 1);
        }
        for (int k = 0; k < count; k++)
            deposit(&shape, &spots[k], words);
    }
}

static void merge_chunk(void *user, int64_t chunk, int seat)
{
    const job *work = user;
    const int64_t end = MIN((chunk + 1) * CHUNK, kd_grid_words(&work->grid->shape));
    uint64_t *total = work->grid->copies[0];
    (void)seat;
    for (int copy = 1; copy < work->copies; copy++) {
        uint64_t *part = work->grid->copies[copy];
#pragma omp simd
        for (int64_t i = chunk * CHUNK; i < end; i++) {
            total[i] += part[i];
            part[i] = 0;
        }
    }
}

static void publish_chunk(void *user, int64_t chunk, int seat)
{
    const job *work = user;
    const int64_t end = MIN((chunk + 1) * CHUNK, kd_grid_words(&work->grid->shape));
    uint64_t *total = work->grid->copies[0];
    double *counts = work->output;
    (void)seat;
    for (int64_t i = chunk * CHUNK; i < end; i++) {
        counts[i] = (double)(int64_t)total[i] / KD_GRID_UNIT;
        total[i] = 0;
    }
}

bool kd_cpu_deposit_on_grid(const kd_cpu *cpu, const kd_stage *stage, GError **error)
{
    job work = job_of(cpu, stage);
    const int64_t count = cpu->backend.memory.beam.count, words = kd_grid_words(&work.grid->shape);
    const int64_t chunks = (words + CHUNK - 1) / CHUNK;
    /* A copy is worth merging if it takes a particle for every sixteenth word. */
    work.copies = (int)CLAMP(MIN(16 * count / words, count / CHUNK), 1, work.grid->copy_count);
    if (count > 0)
        kd_share_items(work.copies, (count + CHUNK - 1) / CHUNK, deposit_chunk, &work);
    if (work.copies > 1)
        kd_share_items(cpu->threads, chunks, merge_chunk, &work);
    if (!kd_team_sum(cpu->backend.team, work.grid->copies[0], (size_t)words, error))
        return false;
    kd_share_items(cpu->threads, chunks, publish_chunk, &work);
    return true;
}

/* Transforms one line of the gains, mirrored about its start. */
static void transform_gains(void *user, int64_t index, int seat)
{
    const job *work = user;
    const kd_cpu_grid *grid = work->grid;
    const line *own = &grid->seats[seat].lines[work->axis];
    const int64_t n = grid->shape.nodes[work->axis], width = work->axis == 0 ? 1 : 2;
    int64_t step = 1;
    for (int axis = work->axis + 1; axis < 3; axis++)
        step *= gains_along(grid, axis);
    double *values = grid->gains + index / step * step * (n + 1) + index % step;
    memset(own->padded, 0, (size_t)(2 * n * width) * sizeof(double));
    for (int64_t i = 0; i < n; i++)
        own->padded[width * i] = own->padded[width * (i ? 2 * n - i : 0)] = values[i * step];
    kd_fft_run(own->forth);
    for (int64_t i = 0; i <= n; i++)
        values[i * step] = own->spectrum[2 * i] / (double)(2 * n);
    memset(own->padded, 0, (size_t)(2 * n * width) * sizeof(double));
}

static void renew_gains(job *work, const double *response)
{
    kd_cpu_grid *grid = work->grid;
    const int64_t lags = kd_grid_lags(&grid->shape), depth = gains_along(grid, 2);
    const int64_t count = (grid->nx + 1) * (grid->ny + 1) * depth;
    if (memcmp(grid->response, response, (size_t)lags * sizeof(double)) == 0)
        return;
    memcpy(grid->response, response, (size_t)lags * sizeof(double));
    for (int64_t row = 0; row < lags / grid->nx; row++) {
        double *first = grid->gains + row % grid->ny * depth + row / grid->ny;
        for (int64_t i = 0; i < grid->nx; i++)
            first[i * (grid->ny + 1) * depth] = response[row * grid->nx + i];
    }
    for (work->axis = 0; work->axis < grid->shape.dimensions; work->axis++)
        kd_share_items(grid->seat_count, count / gains_along(grid, work->axis), transform_gains,
                       work);
}

/* Of complex numbers, with steps in those. */
KD_FUNCTION void copy_line(double *to, int64_t to_step, const double *from, int64_t from_step,
                           int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + 2 * i * to_step, from + 2 * i * from_step, 2 * sizeof(double));
}

/* Convolves the `n` numbers of a line in their place. */
static void filter(const line *own, double *values, int64_t step, int64_t n, const double *gains)
{
    double *restrict spectrum = own->spectrum;
    copy_line(own->padded, 1, values, step, n);
    kd_fft_run(own->forth);
    for (int64_t i = 0; i < 2 * n; i++) {
        const double gain = gains[i <= n ? i : 2 * n - i];
        spectrum[2 * i] *= gain;
        spectrum[2 * i + 1] *= gain;
    }
    kd_fft_run(own->back);
    copy_line(values, step, own->result, 1, n);
}

static bool is_zero(const double *values, int64_t count)
{
    return values[0] == 0 && memcmp(values, values + 1, (size_t)(count - 1) * sizeof *values) == 0;
}

static void transform_rows(const job *work, const seat_room *seat, int64_t plane)
{
    const int64_t nx = work->grid->nx, ny = work->grid->ny;
    const size_t bytes = 2 * (size_t)(nx + 1) * sizeof(double);
    for (int64_t j = 0; j < ny; j++) {
        const double *row = work->input + (plane * ny + j) * nx;
        if (is_zero(row, nx)) {
            memset(seat->rows + 2 * j * (nx + 1), 0, bytes);
            continue;
        }
        memcpy(seat->lines[0].padded, row, (size_t)nx * sizeof *row);
        kd_fft_run(seat->lines[0].forth);
        memcpy(seat->rows + 2 * j * (nx + 1), seat->lines[0].spectrum, bytes);
    }
}

static void restore_rows(const job *work, const seat_room *seat, int64_t plane)
{
    const int64_t nx = work->grid->nx, ny = work->grid->ny;
    for (int64_t j = 0; j < ny; j++) {
        memcpy(seat->lines[0].spectrum, seat->rows + 2 * j * (nx + 1),
               2 * (size_t)(nx + 1) * sizeof(double));
        kd_fft_run(seat->lines[0].back);
        memcpy(work->output + (plane * ny + j) * nx, seat->lines[0].result,
               (size_t)nx * sizeof(double));
    }
}

static void convolve_plane(void *user, int64_t plane, int seat)
{
    const job *work = user;
    const kd_cpu_grid *grid = work->grid;
    const seat_room *own = &grid->seats[seat];
    const int64_t size = grid->nx * grid->ny;
    if (is_zero(work->input + plane * size, size)) {
        memset(work->output + plane * size, 0, (size_t)size * sizeof(double));
        return;
    }
    transform_rows(work, own, plane);
    for (int64_t i = 0; i <= grid->nx; i++)
        filter(&own->lines[1], own->rows + 2 * i, grid->nx + 1, grid->ny,
               grid->gains + i * (grid->ny + 1));
    restore_rows(work, own, plane);
}

static double *spectrum_of(const kd_cpu_grid *grid, int64_t first, int64_t plane)
{
    return grid->planes + 4 * grid->ny * (first * grid->nz + plane);
}

static void transform_plane(void *user, int64_t plane, int seat)
{
    const job *work = user;
    const kd_cpu_grid *grid = work->grid;
    const seat_room *own = &grid->seats[seat];
    transform_rows(work, own, plane);
    for (int64_t i = 0; i <= grid->nx; i++) {
        copy_line(own->lines[1].padded, 1, own->rows + 2 * i, grid->nx + 1, grid->ny);
        kd_fft_run(own->lines[1].forth);
        memcpy(spectrum_of(grid, i, plane), own->lines[1].spectrum,
               4 * (size_t)grid->ny * sizeof(double));
    }
}

static void filter_across_planes(void *user, int64_t first, int seat)
{
    const kd_cpu_grid *grid = ((const job *)user)->grid;
    const int64_t ny = grid->ny;
    for (int64_t j = 0; j < 2 * ny; j++)
        filter(&grid->seats[seat].lines[2], spectrum_of(grid, first, 0) + 2 * j, 2 * ny, grid->nz,
               grid->gains + (first * (ny + 1) + MIN(j, 2 * ny - j)) * (grid->nz + 1));
}

static void restore_plane(void *user, int64_t plane, int seat)
{
    const job *work = user;
    const kd_cpu_grid *grid = work->grid;
    const seat_room *own = &grid->seats[seat];
    for (int64_t i = 0; i <= grid->nx; i++) {
        memcpy(own->lines[1].spectrum, spectrum_of(grid, i, plane),
               4 * (size_t)grid->ny * sizeof(double));
        kd_fft_run(own->lines[1].back);
        copy_line(own->rows + 2 * i, grid->nx + 1, own->lines[1].result, 1, grid->ny);
    }
    restore_rows(work, own, plane);
}

void kd_cpu_convolve_grid(const kd_cpu *cpu, const kd_stage *stage)
{
    job work = job_of(cpu, stage);
    const kd_cpu_grid *grid = work.grid;
    renew_gains(&work,
                (const double *)(void *)(cpu->backend.memory.arena + stage->grid.response->offset));
    if (grid->shape.dimensions == 2) {
        kd_share_items(grid->seat_count, grid->nz, convolve_plane, &work);
        return;
    }
    kd_share_items(grid->seat_count, grid->nz, transform_plane, &work);
    kd_share_items(grid->seat_count, grid->nx + 1, filter_across_planes, &work);
    kd_share_items(grid->seat_count, grid->nz, restore_plane, &work);
}
