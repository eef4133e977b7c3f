/* The interface behind which the CPU and the GPU stand. */
#pragma once

#include "plan.h"
#include "publish.h"
#include "schedule.h"

/* What lives on the tracking device. The core allocates it through the back end. */
typedef struct {
    int64_t count;
    void *columns[KD_MAX_BEAM_COLUMNS];
    uint64_t *losses; /* NULL if no particle can be lost */
    char *arena;
    uint64_t *status;
    char **records;       /* for each monitor, its records of one window */
    int64_t window_turns; /* the most in a window */
} kd_memory;

typedef struct kd_backend kd_backend;

/* Work may still be under way when `run` returns; `read` waits for it. */
typedef struct {
    double (*free_memory)(kd_backend *backend);
    /* Zeroed, and freed with the back end. */
    void *(*allocate)(kd_backend *backend, size_t bytes, GError **error);
    bool (*write)(kd_backend *backend, void *device, const void *host, size_t bytes,
                  GError **error);
    bool (*read)(kd_backend *backend, void *host, const void *device, size_t bytes, GError **error);
    /* Once `memory` is filled in: all that would otherwise be done inside the turn loop. */
    bool (*prepare)(kd_backend *backend, GError **error);
    /* The window of the passes that follow. */
    bool (*begin)(kd_backend *backend, const kd_window *window, GError **error);
    bool (*run)(kd_backend *backend, const kd_pass *pass, GError **error);
    /* Optional: goes `laps` times round the ring from the start of the first segment in `turn`.
     * It is called only if `runs_laps` is set. */
    bool (*run_laps)(kd_backend *backend, int64_t turn, int64_t laps, GError **error);
    void (*free)(kd_backend *backend);
} kd_backend_class;

struct kd_backend {
    const kd_backend_class *class;
    kd_model *model;
    kd_plan *plan;
    kd_memory memory;
    const kd_window *window;
    char *name, *description;
    double steps_a_second; /* roughly, of one particle through one stage */
    bool runs_laps;
};

void kd_backend_init(kd_backend *backend, const kd_backend_class *class, kd_model *model,
                     bool needs_source);
void kd_backend_clear(kd_backend *backend);

/* Where the record of a step goes. */
static inline char *kd_record_slot(const kd_backend *backend, const kd_step *step)
{
    const kd_stage *stage = step->stage;
    const int64_t slot =
        step->turn / stage->every - kd_next_due(stage, backend->window->first_turn);
    return backend->memory.records[stage->serial] + (size_t)slot * kd_store_size(stage->input);
}

static inline uint64_t *kd_deposit_status(uint64_t *status, const kd_stage *deposit)
{
    return status + KD_STATUS_DEPOSITS + (ptrdiff_t)deposit->serial * KD_DEPOSIT_STATUS_WORDS;
}

kd_backend *kd_cpu_backend_new(kd_model *model, int threads);
int kd_cpu_threads(int asked);

kd_backend *kd_cuda_backend_new(kd_model *model, int ordinal, bool fusion, GError **error);
/* Compiles what a GPU would run for this plan, and says for people how that went. */
char *kd_cuda_try_compiling(kd_model *model, const kd_plan *plan, int64_t particles, bool *fused);

/* Fills in the rest of `view` from `memory`, and calls the function of a whole-beam step. */
bool kd_call_whole_beam(kd_beam_function function, const kd_step *step, const kd_window *window,
                        const kd_memory *memory, kd_beam_view *view, GError **error);
