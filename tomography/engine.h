/* The interface behind which the CPU and a GPU work on a map. */
#pragma once

#include "core/support/error.h"
#include "map.h"

typedef struct kd_engine kd_engine;

typedef enum {
    KD_MARK,    /* notes each particle's bin at the frame `argument` */
    KD_KICK,    /* adds the self-field of the table's first row */
    KD_CORRECT, /* adds the table to the weights, or if `argument` to zeros */
    KD_PROJECT, /* fills the sums */
    KD_OPERATIONS
} kd_operation;

/* Work may still be under way when `run` returns; `read` waits for it. All frames are marked before
 * the first correction, and none after. */
struct kd_engine {
    double (*free_memory)(kd_engine *engine);
    /* Zeroed, and freed with the engine. */
    void *(*allocate)(kd_engine *engine, size_t bytes, GError **error);
    bool (*write)(kd_engine *engine, void *device, const void *host, size_t bytes, GError **error);
    bool (*read)(kd_engine *engine, void *host, const void *device, size_t bytes, GError **error);
    bool (*run)(kd_engine *engine, const kd_map *map, kd_operation operation, int32_t argument,
                GError **error);
    void (*free)(kd_engine *engine);

    char name[24];
    bool on_gpu;
    void *stream;
};

kd_engine *kd_cpu_engine_new(int threads);
kd_engine *kd_gpu_engine_new(int ordinal, GError **error);
