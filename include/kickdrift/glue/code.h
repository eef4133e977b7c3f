/* The table through which the core reaches a plugin's kernel file, in one precision. */
#ifndef KICKDRIFT_GLUE_CODE_H
#define KICKDRIFT_GLUE_CODE_H

#include <kickdrift/glue/abi.h>
#include <kickdrift/plugin.h>

/* Runs a stage on a tile of living particles. Returns whether any was lost. */
typedef bool (*kd_loop)(const kd_binding *binding, const kd_work *work);

typedef struct {
    const char *name; /* NULL ends the list */
    kd_code_kind kind;
    int terms;
    kd_loop loop[KD_INSTRUCTION_SETS];
    /* The cell that a deposit gives the first particle, even if there is none such. It is NULL for
     * other stages, and in binaries of version 1.0. */
    int32_t (*find_cell)(const kd_binding *binding, const kd_work *work);
    const void *reserved[3];
} kd_stage_code;

/* A column or a buffer. */
typedef struct {
    const char *name; /* NULL ends the list */
    size_t item_size;
    size_t pointer; /* bytes into kd_constants */
    bool written;
    bool doubles; /* whether that is the type of its items */
    bool for_solves, in_constants;
} kd_access;

struct kd_code {
    size_t size;
    size_t constants_size;
    const kd_access *columns;
    const kd_access *buffers;
    const kd_stage_code *stages;
    const char *source; /* preprocessed, for fusion; NULL if withheld */
    const void *fatbin; /* NULL if built without nvcc */
    bool uses_motion;
};

#endif
