/* A tracker's back end on a card: gpu.c (the interface and the streams), memory.c, modules.c
 * (finding and building kernels), launch.c (passes), laps.c, convolver.c, grids.c, whole_beam.c and
 * streaming.c (a beam that stays on the host). */
#pragma once

#include "company.h"
#include "cuda_kind.h"
#include "generate.h"

typedef struct kd_gpu_convolver kd_gpu_convolver;
typedef struct kd_streaming kd_streaming;

typedef struct {
    CUfunction function; /* NULL if the segment's stages run one by one */
    int blocks_at_once;  /* on the whole card */
} kd_fused_pass;

typedef struct {
    kd_backend backend;
    kd_context context;
    kd_company *company;
    kd_card card;
    bool fusion;

    CUstream stream; /* the own one, or the caller's during a call */
    CUstream own_stream;
    CUevent handover; /* carries the order of work from one stream to the next */
    bool borrowing;
    bool handed_over; /* the last work went on a caller's stream */

    GHashTable *allocations;  /* their sizes */
    GPtrArray *pinned;        /* pairs: a block of host memory, and what of it is registered */
    GHashTable *own_module;   /* by kd_code */
    GHashTable *own_kernel;   /* by kd_stage_code */
    GHashTable *fused_module; /* by kd_shape_key */
    CUmodule core;
    CUfunction publish, convert, lose_runaways, laps;
    kd_shape shape;
    int64_t most_particles; /* that it was chosen for */
    int lap_slots;          /* blocks of `laps` on the whole card */
    kd_fused_pass *passes;  /* for each segment */
    GPtrArray *convolvers, *grids;
    kd_streaming *streaming;
    uint64_t *stamps; /* of the rows on the device */
    int table_batch;  /* that `table` was made for */
    size_t row_size;  /* there, or 0 if all turns share one */

    /* On the device. */
    char *rows;
    uint64_t *accumulators; /* KD_ACCUMULATOR_COPIES of them, then the barrier's counter */
    kd_lap_stage *stages;
    kd_table_entry *table;
    kd_binding *bindings;

    bool backwards;       /* the direction of the next pass */
    uint64_t *team_words; /* pinned: a deposit on its way to the other ranks */
    kd_memory mirror;     /* on the host, for whole-beam stages that run there */
} kd_gpu;

#define KD_CUDA(gpu, error, ...) KD_DRIVER(&(gpu)->context, error, __VA_ARGS__)

/* All that follows needs the context to be current. */
void *kd_gpu_allocate(kd_gpu *gpu, size_t bytes, int fill, GError **error);
void kd_gpu_release(kd_gpu *gpu, void *memory);
void *kd_gpu_allocate_pinned(kd_gpu *gpu, size_t bytes, int fill, GError **error);
void kd_gpu_release_all(kd_gpu *gpu);
/* Until its stream is idle. */
bool kd_gpu_wait(kd_gpu *gpu, GError **error);
bool kd_gpu_upload(kd_gpu *gpu, void *device, const void *host, size_t bytes, GError **error);
bool kd_gpu_upload_rows(kd_gpu *gpu, const kd_window *window, GError **error);
bool kd_gpu_download(kd_gpu *gpu, void *host, const void *device, size_t bytes, GError **error);

bool kd_gpu_find(kd_gpu *gpu, CUfunction *function, CUmodule module, const char *name,
                 GError **error);
bool kd_gpu_load_core(kd_gpu *gpu, GError **error);
bool kd_gpu_load_kernels(kd_gpu *gpu, GError **error);
/* Takes the fused kernels that suit the beam's size, or warns and goes on without any. */
void kd_gpu_fit_kernels(kd_gpu *gpu);
CUmodule kd_gpu_own_module(kd_gpu *gpu, const kd_element *element, GError **error);
CUfunction kd_gpu_own_kernel(kd_gpu *gpu, const kd_stage *stage, GError **error);

/* The particles that a launch works on, and where their deposits go. */
typedef struct {
    const kd_particles *beam;
    uint64_t *accumulators;
} kd_target;

kd_work kd_gpu_work_at(const kd_gpu *gpu, kd_target target, int64_t turn);
bool kd_gpu_launch(kd_gpu *gpu, CUfunction function, int64_t blocks, int threads, void **arguments,
                   GError **error);
/* The two halves of a pass. */
bool kd_gpu_run_particles(kd_gpu *gpu, const kd_pass *pass, kd_target target, GError **error);
bool kd_gpu_run_buffers(kd_gpu *gpu, const kd_pass *pass, kd_target target, GError **error);
bool kd_gpu_sum_over_ranks(kd_gpu *gpu, void *accumulator, uint64_t *pinned, size_t words,
                           GError **error);
bool kd_gpu_convert(kd_gpu *gpu, const kd_conversion *conversion, GError **error);

/* The first follows the convolvers, whenever they are prepared. */
bool kd_gpu_describe_stages(kd_gpu *gpu, GError **error);
bool kd_gpu_run_laps(kd_gpu *gpu, kd_cursor from, kd_cursor to, GError **error);

/* Replaces any that there are. */
bool kd_gpu_prepare_convolvers(kd_gpu *gpu, GError **error);
bool kd_gpu_convolve(kd_gpu *gpu, const kd_stage *stage, GError **error);
/* A letter for each. */
char *kd_gpu_list_routes(const kd_gpu *gpu);
/* What laps need for it. */
double *kd_gpu_response(const kd_gpu *gpu, const kd_stage *convolution);
void kd_gpu_free_convolvers(kd_gpu *gpu);
bool kd_gpu_check_cufft(const kd_gpu *gpu, cufftResult result, GError **error);

/* Adds the shapes that it does not have yet. */
bool kd_gpu_prepare_grids(kd_gpu *gpu, GError **error);
bool kd_gpu_deposit_on_grid(kd_gpu *gpu, const kd_stage *stage, GError **error);
bool kd_gpu_convolve_grid(kd_gpu *gpu, const kd_stage *stage, GError **error);
void kd_gpu_free_grid_plans(kd_gpu *gpu);

bool kd_gpu_run_whole_beam(kd_gpu *gpu, const kd_step *step, GError **error);
void kd_gpu_free_mirror(kd_gpu *gpu);

bool kd_streaming_prepare(kd_gpu *gpu, GError **error);
int64_t kd_streaming_piece(const kd_gpu *gpu);
bool kd_streaming_run_pass(kd_gpu *gpu, const kd_pass *pass, GError **error);
bool kd_streaming_run_stretch(kd_gpu *gpu, kd_cursor from, kd_cursor to, kd_step *steps,
                              GError **error);
bool kd_streaming_end_batch(kd_gpu *gpu, int batch, GError **error);
bool kd_streaming_await_batch(kd_gpu *gpu, int batch, uint64_t *status, GError **error);
/* Waits until all particles are back on the host. */
bool kd_streaming_drain(kd_gpu *gpu, GError **error);
void kd_streaming_free(kd_gpu *gpu);
