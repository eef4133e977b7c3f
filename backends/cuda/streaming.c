/* A beam that stays on the host goes through the card in pieces. Three streams upload, track and
 * download, each on a different piece. Deposits of all pieces add up in an accumulator for each
 * turn, and the work on buffers follows when the last piece is through. */
#include "gpu.h"

#include <math.h>
#include <string.h>

/* A piece fills the card several times over, yet is short enough that the ends do not show. */
enum { SLOTS = 4, LONGEST_PIECE = 1 << 21, PIECE_UNIT = 1024 };
enum { UPLOADED, TRACKED, DOWNLOADED, EVENTS };

typedef struct {
    void *columns[KD_MAX_BEAM_COLUMNS];
    int64_t *state, *ids;
    CUevent done[EVENTS];
} slot;

struct kd_streaming {
    CUstream up, down;
    slot slots[SLOTS];
    int next;
    int64_t piece;
    uint64_t *accumulators;
    char *statuses; /* pinned, one for each batch */
    CUevent batch_done[KD_BATCHES_IN_FLIGHT];
};

static bool make_events(kd_gpu *gpu, CUevent *events, int count, GError **error)
{
    for (int i = 0; i < count; i++)
        if (!KD_CUDA(gpu, error, cuEventCreate, &events[i], CU_EVENT_DISABLE_TIMING))
            return false;
    return true;
}

static bool make_slot(kd_gpu *gpu, slot *room, size_t piece, GError **error)
{
    const kd_model *model = gpu->backend.model;
    for (guint c = 0; c < model->columns->len; c++)
        if (!(room->columns[c] = kd_gpu_allocate(gpu, piece * model->real_size, 0, error)))
            return false;
    return (room->state = kd_gpu_allocate(gpu, piece * sizeof(int64_t), 0, error)) &&
           (room->ids = kd_gpu_allocate(gpu, piece * sizeof(int64_t), 0, error)) &&
           make_events(gpu, room->done, EVENTS, error);
}

bool kd_streaming_prepare(kd_gpu *gpu, GError **error)
{
    const kd_model *model = gpu->backend.model;
    kd_streaming *self = gpu->streaming = g_new0(kd_streaming, 1);
    const size_t each = model->columns->len * model->real_size + 2 * sizeof(int64_t);
    const double fits = kd_context_free_memory(&gpu->context) / 2 / SLOTS / (double)each;
    self->piece = (int64_t)fmax(1, fmin(fits, LONGEST_PIECE) / PIECE_UNIT) * PIECE_UNIT;
    for (int i = 0; i < SLOTS; i++)
        if (!make_slot(gpu, &self->slots[i], (size_t)self->piece, error))
            return false;
    const size_t words = ((size_t)gpu->backend.memory.window_turns + 1) * model->accumulator_words;
    return KD_CUDA(gpu, error, cuStreamCreate, &self->up, CU_STREAM_NON_BLOCKING) &&
           KD_CUDA(gpu, error, cuStreamCreate, &self->down, CU_STREAM_NON_BLOCKING) &&
           make_events(gpu, self->batch_done, KD_BATCHES_IN_FLIGHT, error) &&
           (self->accumulators = kd_gpu_allocate(gpu, words * sizeof(uint64_t), 0, error)) &&
           (self->statuses = kd_gpu_allocate_pinned(
                gpu, KD_BATCHES_IN_FLIGHT * kd_status_size(model), 0, error)) &&
           KD_CUDA(gpu, error, cuStreamSynchronize, gpu->stream);
}

int64_t kd_streaming_piece(const kd_gpu *gpu)
{
    return gpu->streaming->piece;
}

/* A stage is in a pass once, so the pass's turn tells its firings apart. A pass that wraps round
 * may count as the turn before the window. */
static kd_target target_of(const kd_gpu *gpu, const kd_pass *pass, const kd_particles *piece)
{
    const size_t turn = (size_t)(pass->turn + 1 - gpu->backend.window->first_turn);
    return (kd_target){piece,
                       gpu->streaming->accumulators + turn * gpu->backend.model->accumulator_words};
}

static bool copy(kd_gpu *gpu, bool up, void *device, const void *host, size_t item_size,
                 int64_t first, int64_t count, GError **error)
{
    char *part = (char *)host + (size_t)first * item_size;
    const size_t bytes = (size_t)count * item_size;
    return up ? KD_CUDA(gpu, error, cuMemcpyHtoDAsync, kd_address(device), part, bytes,
                        gpu->streaming->up)
              : KD_CUDA(gpu, error, cuMemcpyDtoHAsync, part, kd_address(device), bytes,
                        gpu->streaming->down);
}

static bool move_piece(kd_gpu *gpu, bool up, const slot *room, uint32_t columns, int64_t first,
                       int64_t count, GError **error)
{
    const kd_model *model = gpu->backend.model;
    const kd_particles *beam = &gpu->backend.memory.beam;
    for (guint c = 0; c < model->columns->len; c++)
        if (columns >> c & 1 && !copy(gpu, up, room->columns[c], beam->columns[c], model->real_size,
                                      first, count, error))
            return false;
    return (!beam->state || !(up || model->can_lose) ||
            copy(gpu, up, room->state, beam->state, sizeof(int64_t), first, count, error)) &&
           (!beam->ids || !up ||
            copy(gpu, up, room->ids, beam->ids, sizeof(int64_t), first, count, error));
}

static bool hand_on(kd_gpu *gpu, CUstream from, CUevent done, CUstream to, GError **error)
{
    return KD_CUDA(gpu, error, cuEventRecord, done, from) &&
           KD_CUDA(gpu, error, cuStreamWaitEvent, to, done, 0);
}

/* One pass, or all of a stretch. */
typedef struct {
    const kd_pass *only;
    kd_cursor from, to;
    kd_step *steps;
} job;

typedef bool (*half_pass)(kd_gpu *gpu, const kd_pass *pass, kd_target target, GError **error);

static bool run_job(kd_gpu *gpu, const job *work, half_pass half, const kd_particles *piece,
                    GError **error)
{
    if (work->only)
        return half(gpu, work->only, target_of(gpu, work->only, piece), error);
    kd_pass pass = {.steps = work->steps};
    for (kd_cursor at = work->from; kd_cursor_before(at, work->to);) {
        kd_plan_next_pass(gpu->backend.plan, &at, work->to, &pass);
        if (!half(gpu, &pass, target_of(gpu, &pass, piece), error))
            return false;
    }
    return true;
}

static bool run_piece(kd_gpu *gpu, const job *work, int64_t first, GError **error)
{
    kd_streaming *self = gpu->streaming;
    const kd_model *model = gpu->backend.model;
    const kd_particles *beam = &gpu->backend.memory.beam;
    const slot *room = &self->slots[self->next];
    self->next = (self->next + 1) % SLOTS;
    kd_particles piece = {.count = MIN(self->piece, beam->count - first),
                          .state = beam->state || model->can_lose ? room->state : NULL,
                          .ids = beam->ids ? room->ids : NULL,
                          .first_id = beam->first_id + (beam->ids ? 0 : first),
                          .lent_state = beam->lent_state};
    memcpy(piece.columns, room->columns, sizeof piece.columns);
    /* A lone pass may be a distribution's, which writes columns that no element does. */
    const uint32_t written = work->only ? ~0U : model->written_columns;
    return KD_CUDA(gpu, error, cuStreamWaitEvent, self->up, room->done[DOWNLOADED], 0) &&
           move_piece(gpu, true, room, ~0U, first, piece.count, error) &&
           hand_on(gpu, self->up, room->done[UPLOADED], gpu->stream, error) &&
           (beam->state || !piece.state ||
            KD_CUDA(gpu, error, cuMemsetD8Async, kd_address(piece.state), KD_ALIVE_BYTE,
                    (size_t)piece.count * sizeof(int64_t), gpu->stream)) &&
           run_job(gpu, work, kd_gpu_run_particles, &piece, error) &&
           hand_on(gpu, gpu->stream, room->done[TRACKED], self->down, error) &&
           move_piece(gpu, false, room, written, first, piece.count, error) &&
           KD_CUDA(gpu, error, cuEventRecord, room->done[DOWNLOADED], self->down);
}

static bool run_pieces(kd_gpu *gpu, const job *work, GError **error)
{
    const kd_particles *beam = &gpu->backend.memory.beam;
    for (int64_t first = 0; first < beam->count; first += gpu->streaming->piece)
        if (!run_piece(gpu, work, first, error))
            return false;
    return run_job(gpu, work, kd_gpu_run_buffers, beam, error);
}

/* It waits, since what follows reads the same particles from the host again. */
bool kd_streaming_run_pass(kd_gpu *gpu, const kd_pass *pass, GError **error)
{
    return run_pieces(gpu, &(job){.only = pass}, error) && kd_streaming_drain(gpu, error);
}

bool kd_streaming_run_stretch(kd_gpu *gpu, kd_cursor from, kd_cursor to, kd_step *steps,
                              GError **error)
{
    return run_pieces(gpu, &(job){NULL, from, to, steps}, error);
}

bool kd_streaming_end_batch(kd_gpu *gpu, int batch, GError **error)
{
    const kd_streaming *self = gpu->streaming;
    const size_t size = kd_status_size(gpu->backend.model);
    return KD_CUDA(gpu, error, cuMemcpyDtoHAsync, self->statuses + (size_t)batch * size,
                   kd_address(gpu->backend.memory.status), size, gpu->stream) &&
           hand_on(gpu, gpu->stream, self->batch_done[batch], self->down, error) &&
           KD_CUDA(gpu, error, cuEventRecord, self->batch_done[batch], self->down);
}

bool kd_streaming_await_batch(kd_gpu *gpu, int batch, uint64_t *status, GError **error)
{
    const size_t size = kd_status_size(gpu->backend.model);
    return KD_CUDA(gpu, error, cuEventSynchronize, gpu->streaming->batch_done[batch]) &&
           memcpy(status, gpu->streaming->statuses + (size_t)batch * size, size);
}

bool kd_streaming_drain(kd_gpu *gpu, GError **error)
{
    return KD_CUDA(gpu, error, cuStreamSynchronize, gpu->streaming->down);
}

static void destroy_events(const kd_driver *driver, const CUevent *events, int count)
{
    for (int i = 0; i < count && events[i]; i++)
        (void)driver->cuEventDestroy(events[i]);
}

void kd_streaming_free(kd_gpu *gpu)
{
    const kd_driver *driver = gpu->context.driver;
    g_autofree kd_streaming *self = g_steal_pointer(&gpu->streaming);
    if (!self)
        return;
    const CUstream streams[] = {self->up, self->down};
    for (size_t i = 0; i < G_N_ELEMENTS(streams) && streams[i]; i++) {
        (void)driver->cuStreamSynchronize(streams[i]);
        (void)driver->cuStreamDestroy(streams[i]);
    }
    for (int i = 0; i < SLOTS; i++)
        destroy_events(driver, self->slots[i].done, EVENTS);
    destroy_events(driver, self->batch_done, KD_BATCHES_IN_FLIGHT);
}
