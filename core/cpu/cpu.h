/* The CPU back end: cpu.c (the interface and the work on buffers), tiles.c (the pass over the
 * particles) and convolver.c. */
#pragma once

#include "../backend.h"

typedef struct kd_cpu_convolver kd_cpu_convolver;

/* What one thread keeps to itself. */
typedef struct {
    uint64_t *accumulators;
    char *columns; /* the living particles of a tile that has lost some */
    uint64_t ids[KD_MAX_TILE];
    uint32_t lost_now[KD_MAX_TILE];
} kd_cpu_worker;

typedef struct {
    kd_backend backend;
    kd_instruction_set set;
    int threads;
    GPtrArray *allocations, *convolvers;
    kd_cpu_worker **workers;
    uint64_t counting[KD_MAX_TILE]; /* 0, 1, 2, ...: the ids of a tile that has lost none */
} kd_cpu;

/* Runs the maps and deposits of a pass. Returns how many workers may hold deposits. */
int kd_cpu_run_tiles(kd_cpu *cpu, const kd_pass *pass);

kd_cpu_convolver *kd_cpu_convolver_new(const kd_convolution *convolution, kd_instruction_set set);
void kd_cpu_convolver_run(kd_cpu_convolver *convolver, const double *input, double *output);
void kd_cpu_convolver_free(kd_cpu_convolver *convolver);
