/* The interface behind which the CPU and the GPU stand. */
#pragma once

#include "coordinates.h"
#include "core/support/team.h"
#include "plan.h"
#include "publish.h"
#include "schedule.h"

/* The beam: the tracker's own, or the caller's. */
typedef struct {
    int64_t count;
    void *columns[KD_MAX_BEAM_COLUMNS];
    int64_t *state; /* NULL if no particle can be lost */
    const int64_t *ids;
    int64_t first_id;
    bool lent_state; /* so it may mark losses that the status does not count */
} kd_particles;

/* What lives on the tracking device. The core allocates it through the back end. */
typedef struct {
    kd_particles beam;    /* on the host if the back end is streamed */
    int64_t *spare_state; /* for a caller who has none */
    int64_t spare_count;
    char *arena;
    uint64_t *status;
    char **records;       /* for each monitor, its records of one window */
    int64_t window_turns; /* the most in a window */
    int64_t window_rows;  /* fewer if rows are long; then only turns that share one fill a window */
} kd_memory;

typedef struct kd_backend kd_backend;

enum { KD_BATCHES_IN_FLIGHT = 2 };

/* Work may still be under way when `run` returns; `read` waits for it. */
typedef struct {
    double (*free_memory)(kd_backend *backend);
    /* Each byte is `fill`. What is not released is freed with the back end. */
    void *(*allocate)(kd_backend *backend, size_t bytes, int fill, GError **error);
    void (*release)(kd_backend *backend, void *memory);
    bool (*write)(kd_backend *backend, void *device, const void *host, size_t bytes,
                  GError **error);
    bool (*read)(kd_backend *backend, void *host, const void *device, size_t bytes, GError **error);
    /* Once `memory` is filled in: all that would otherwise be done inside the turn loop. */
    bool (*prepare)(kd_backend *backend, GError **error);
    /* After the model was replaced by one of the same shape. */
    bool (*retune)(kd_backend *backend, GError **error);
    /* The window of the passes that follow. */
    bool (*begin)(kd_backend *backend, const kd_window *window, GError **error);
    bool (*run)(kd_backend *backend, const kd_pass *pass, GError **error);
    bool (*convert)(kd_backend *backend, const kd_conversion *conversion,
                    GError **error); /* unless streamed */
    void (*free)(kd_backend *backend);

    /* The rest is for GPUs. */
    /* After the beam's count changed, or whether it has a state. */
    bool (*refit)(kd_backend *backend, GError **error);
    /* Between these two, work goes on the caller's stream, in order with all before and after. */
    bool (*borrow_stream)(kd_backend *backend, void *stream, GError **error);
    bool (*return_stream)(kd_backend *backend, GError **error);
    /* All passes of a part of the window at once, if `takes_stretches` is set. */
    bool (*run_stretch)(kd_backend *backend, kd_cursor from, kd_cursor to, kd_step *steps,
                        GError **error);

    /* These only if `streamed` is set. */
    void *(*allocate_pinned)(kd_backend *backend, size_t bytes, int fill, GError **error);
    /* Marks the end of a batch; waits for that mark alone, and gives the status there. */
    bool (*end_batch)(kd_backend *backend, int batch, GError **error);
    bool (*await_batch)(kd_backend *backend, int batch, uint64_t *status, GError **error);
} kd_backend_class;

enum { KD_DEVICE_AUTO = -2, KD_DEVICE_CPU = -1 };

/* Where a back end works. */
typedef struct {
    int device;    /* the CPU, or a GPU's ordinal */
    void *context; /* the caller's; NULL for the GPU's primary one */
    bool streamed; /* the beam stays on the host, and passes through the GPU in pieces */
} kd_site;

struct kd_backend {
    const kd_backend_class *class;
    kd_site site;
    const kd_team *team; /* or NULL */
    kd_model *model;
    kd_plan *plan;
    kd_memory memory;
    const kd_window *window;
    char *name, *description;
    double steps_a_second; /* roughly, of one particle through one stage */
    bool takes_stretches;
    int side_by_side; /* runs like this that one launch can take; or 0 */
};

void kd_backend_init(kd_backend *backend, const kd_backend_class *class, kd_model *model,
                     kd_site site);
void kd_backend_clear(kd_backend *backend);
bool kd_backend_allocate_beam(kd_backend *backend, kd_share own, bool losses, GError **error);

static inline void kd_backend_free(kd_backend *backend)
{
    backend->class->free(backend);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_backend, kd_backend_free)

/* The fill that makes a state above 0. */
enum { KD_ALIVE_BYTE = 1 };
/* Puts a model of the same shape in the place of the old one, which must still exist. */
bool kd_backend_set_model(kd_backend *backend, kd_model *model, GError **error);

/* Where the record of a step goes. */
static inline char *kd_record_slot(const kd_backend *backend, const kd_step *step)
{
    const kd_stage *stage = step->stage;
    const int64_t slot =
        step->turn / stage->every - kd_next_due(stage, backend->window->first_turn);
    return backend->memory.records[stage->serial] + (size_t)slot * kd_store_size(stage->input);
}

static inline size_t kd_status_size(const kd_model *model)
{
    return (KD_STATUS_DEPOSITS + (size_t)model->deposits->len * KD_DEPOSIT_STATUS_WORDS) *
           sizeof(uint64_t);
}

static inline uint64_t *kd_deposit_status(uint64_t *status, const kd_stage *deposit)
{
    return status + KD_STATUS_DEPOSITS + (ptrdiff_t)deposit->serial * KD_DEPOSIT_STATUS_WORDS;
}
