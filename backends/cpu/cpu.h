/* The CPU back end: cpu.c (the interface and the work on buffers), tiles.c (the pass over the
 * particles), finite.c, runaways.c, convolver.c, polyphase.c, grids.c, convert.c and pool.c. */
#pragma once

#include "backends/common/kind.h"
#include "pool.h"

#ifdef __x86_64__
#define KD_WITH_AVX2 __attribute__((target("avx2,fma")))
#define KD_WITH_AVX512 __attribute__((target("avx512f,prefer-vector-width=512")))
#else
#define KD_WITH_AVX2
#define KD_WITH_AVX512
#endif

typedef struct kd_cpu_convolver kd_cpu_convolver;
typedef struct kd_cpu_grid kd_cpu_grid;
typedef struct kd_polyphase kd_polyphase;

/* Items between the columns of a copy: not a multiple of 4 KiB, at which loads wait for stores. */
enum { KD_COPY_PITCH = KD_MAX_TILE + 144 };

/* What one thread keeps to itself. */
typedef struct {
    uint64_t *accumulators;
    char *columns; /* a copy of a tile, or of its living particles; then their motion */
    uint64_t ids[KD_MAX_TILE];
    uint16_t homes[KD_MAX_TILE]; /* where in the tile each of them belongs */
    uint32_t lost_now[KD_MAX_TILE];
} kd_cpu_worker;

typedef struct {
    kd_backend backend;
    kd_instruction_set set;
    int threads;
    GPtrArray *allocations, *convolvers, *grids;
    kd_cpu_worker **workers;
    uint64_t counting[KD_MAX_TILE]; /* 0, 1, 2, ...: the ids of a whole tile, unless the beam has
                                       its own */
} kd_cpu;

/* Runs the maps and deposits of a pass. Returns how many workers may hold deposits. */
int kd_cpu_run_tiles(kd_cpu *cpu, const kd_pass *pass);

bool kd_cpu_is_surely_finite(const kd_cpu *cpu, const kd_work *work);
/* Runs a deposit on the finite particles of a tile, and counts the others. */
void kd_cpu_deposit_finite(const kd_cpu *cpu, const kd_stage *deposit, const kd_work *work);

/* Returns their number. If there are any it sets `lost_now`, and spoils those that get no mark. */
int64_t kd_cpu_find_runaways(const kd_cpu *cpu, const kd_work *work);

kd_cpu_convolver *kd_cpu_convolver_new(const kd_convolution *convolution, kd_instruction_set set);
void kd_cpu_convolver_run(kd_cpu_convolver *convolver, const double *input, double *output,
                          int threads);
void kd_cpu_convolver_free(kd_cpu_convolver *convolver);

kd_polyphase *kd_polyphase_new(const kd_convolution *convolution, kd_instruction_set set);
void kd_polyphase_run(const kd_polyphase *self, const double *input, double *output, int threads);
void kd_polyphase_free(kd_polyphase *self);

/* Adds the shapes that it does not have yet. */
bool kd_cpu_prepare_grids(kd_cpu *cpu, GError **error);
bool kd_cpu_deposit_on_grid(const kd_cpu *cpu, const kd_stage *stage, GError **error);
void kd_cpu_convolve_grid(const kd_cpu *cpu, const kd_stage *stage);
void kd_cpu_grid_free(kd_cpu_grid *grid);

extern const kd_device_kind kd_cpu_kind;

/* For any back end whose beam is on the host. */
void kd_convert_on_host(const kd_backend *backend, const kd_conversion *conversion,
                        kd_instruction_set set, int threads);

/* bound.c: rough seconds of one core with AVX-512, in the mean over the turns. */
typedef struct {
    double particle, turn;
} kd_stage_cost;
kd_stage_cost kd_cpu_cost_of(const kd_stage *stage);
kd_bound kd_cpu_find_bound(const kd_plan *plan, int64_t particles);
