/* Each thread takes a tile of particles that fits the first-level cache through all the stages of
 * a pass, and through all its turns. A plugin's loop never meets a lost particle: a tile that has
 * any goes on as a packed copy of the living ones. */
#include "cpu.h"

#include <string.h>

enum {
    TILE_BYTES = 8192,
    WIDE_TILE_BYTES = 15360,
    TILE_UNIT = 64,
    CACHE_LINE = 64,
    LONG_LEAD = 8,
    LONG_PASS = 64
};
/* Particle steps below which waking another thread costs more than it gives. */
enum { LEAST_WORK_A_THREAD = 8192 };

typedef struct {
    kd_cpu *cpu;
    const kd_particles *beam;
    kd_cpu_worker *worker;
    kd_work work;
    int64_t first;       /* in the beam */
    bool copied, packed; /* all of it; its living particles */
    guint columns;
    size_t real_size;
    uint64_t lost;
} tile;

static char *in_beam(const tile *t, guint column, int64_t offset)
{
    return (char *)t->beam->columns[column] + (size_t)(t->first + offset) * t->real_size;
}

static char *in_copy(const tile *t, guint column, int64_t slot)
{
    return t->worker->columns + ((size_t)column * KD_COPY_PITCH + (size_t)slot) * t->real_size;
}

static void copy_real(const tile *t, char *to, const char *from)
{
    if (t->real_size == sizeof(double))
        memmove(to, from, sizeof(double));
    else
        memmove(to, from, sizeof(float));
}

static const uint64_t *whole_ids(const tile *t)
{
    return t->beam->ids ? (const uint64_t *)t->beam->ids + t->first : t->cpu->counting;
}

/* Copies the tile's living particles out of the beam. */
static void pack(tile *t, int64_t length)
{
    const int64_t *state = t->beam->state + t->first;
    const uint64_t *ids = whole_ids(t);
    uint16_t *homes = t->worker->homes;
    int64_t count = 0;
    for (int64_t i = 0; i < length; i++) {
        homes[count] = (uint16_t)i;
        t->worker->ids[count] = ids[i];
        count += state[i] > 0;
    }
    for (guint c = 0; c < t->columns; c++) {
        t->work.columns[c] = in_copy(t, c, 0);
        for (int64_t slot = 0; slot < count; slot++)
            copy_real(t, in_copy(t, c, slot), in_beam(t, c, homes[slot]));
    }
    t->work.ids = t->worker->ids;
    t->work.count = count;
    t->packed = true;
    t->work.knows_motion = false;
}

/* A tile that stays for many turns or stages works on a copy. In the beam, the processor's
 * prefetcher would run past its end in every turn, and fight the next thread for that one's lines.
 */
static void copy_whole(tile *t)
{
    for (guint c = 0; c < t->columns; c++)
        t->work.columns[c] =
            memcpy(in_copy(t, c, 0), in_beam(t, c, 0), (size_t)t->work.count * t->real_size);
    t->copied = true;
}

static void unpack(const tile *t)
{
    for (guint c = 0; t->copied && !t->packed && c < t->columns; c++)
        memcpy(in_beam(t, c, 0), in_copy(t, c, 0), (size_t)t->work.count * t->real_size);
    if (!t->packed)
        return;
    for (guint c = 0; c < t->columns; c++)
        for (int64_t slot = 0; slot < t->work.count; slot++)
            copy_real(t, in_beam(t, c, t->worker->homes[slot]), in_copy(t, c, slot));
}

static void retire(tile *t, const kd_stage *stage, int64_t length)
{
    int64_t *state = t->beam->state + t->first;
    unpack(t);
    for (int64_t slot = 0; slot < t->work.count; slot++)
        if (t->work.lost_now[slot]) {
            state[t->packed ? t->worker->homes[slot] : slot] =
                kd_lost_state(t->work.turn, stage->binding.element);
            t->lost++;
        }
    pack(t, length);
}

static void lose_runaways(tile *t, const kd_stage *stage, int64_t length)
{
    const int64_t found = kd_cpu_find_runaways(t->cpu, &t->work);
    if (found == 0)
        return;
    __atomic_fetch_add(&t->cpu->backend.memory.status[KD_STATUS_RUNAWAYS], found, __ATOMIC_RELAXED);
    if (t->cpu->backend.model->bounds.marks)
        retire(t, stage, length);
}

/* The stages and constants of a long lattice do not stay in the caches from tile to tile. */
static void look_ahead(const tile *t, const kd_stage *stage)
{
    enum { STAGES_AHEAD = 4, BYTES_AHEAD = 384 };
    const kd_model *model = t->cpu->backend.model;
    if (stage->index + STAGES_AHEAD >= model->stage_count)
        return;
    const char *later = (const char *)model->stages[stage->index + STAGES_AHEAD];
    for (size_t offset = 0; offset < offsetof(kd_stage, input) + CACHE_LINE; offset += CACHE_LINE)
        __builtin_prefetch(later + offset);
    __builtin_prefetch(t->work.row + stage->binding.constants + BYTES_AHEAD);
    __builtin_prefetch(t->work.row + stage->binding.constants + BYTES_AHEAD + CACHE_LINE);
}

static void apply(tile *t, const kd_stage *stage, int64_t turn, int64_t length)
{
    t->work.turn = turn;
    t->work.row = kd_window_row(t->cpu->backend.window, turn);
    look_ahead(t, stage);
    if (kd_stage_loses_runaways(stage, turn))
        lose_runaways(t, stage, length);
    if (stage->kind == KD_STAGE_DEPOSIT && kd_model_screens_deposits(t->cpu->backend.model) &&
        !kd_cpu_is_surely_finite(t->cpu, &t->work)) {
        kd_cpu_deposit_finite(t->cpu, stage, &t->work);
        return;
    }
    const bool losses = stage->code->loop[t->cpu->set](&stage->binding, &t->work);
    t->work.knows_motion = (t->work.knows_motion | stage->uses_motion) & !stage->changes_energy;
    if (losses)
        retire(t, stage, length);
}

static void open_tile(tile *t, int64_t first, int64_t length, bool any_lost)
{
    t->first = first;
    t->copied = t->packed = false;
    t->work.knows_motion = false;
    t->work.count = length;
    t->work.first_id = (uint64_t)t->beam->first_id + (uint64_t)(t->beam->ids ? 0 : first);
    t->work.ids = whole_ids(t);
    for (guint c = 0; c < t->columns; c++)
        t->work.columns[c] = in_beam(t, c, 0);
    if (!any_lost)
        return;
    /* The sign bit of state | (state - 1) is set just if the state is not above 0. */
    const uint64_t *state = (const uint64_t *)t->beam->state + first;
    uint64_t signs = 0;
#pragma omp simd reduction(| : signs)
    for (int64_t i = 0; i < length; i++)
        signs |= state[i] | (state[i] - 1);
    if (signs >> 63)
        pack(t, length);
}

/* Fetches a share of the next tile, so that memory works while the stages compute. */
static void prefetch(const tile *t, int64_t length, int share, int shares)
{
    const int64_t lines = length * (int64_t)t->real_size / CACHE_LINE;
    for (guint c = 0; c < t->columns; c++) {
        const char *next = in_beam(t, c, length);
        for (int64_t line = lines * share / shares; line < lines * (share + 1) / shares; line++)
            __builtin_prefetch(next + line * CACHE_LINE, 1, 2);
    }
}

static void run_tile(tile *t, const kd_pass *pass, int particle_steps, int64_t length)
{
    const kd_model *model = t->cpu->backend.model;
    if ((pass->lead >= LONG_LEAD || particle_steps >= LONG_PASS) && !t->packed)
        copy_whole(t);
    for (int64_t turn = pass->turn - pass->lead; turn < pass->turn && t->work.count > 0; turn++)
        for (int i = 0; i < model->stage_count; i++)
            if (model->stages[i]->kind == KD_STAGE_MAP)
                apply(t, model->stages[i], turn, length);
    const bool more = !t->copied && t->first + 2 * length <= t->beam->count;
    for (int i = 0, done = 0; i < pass->step_count; i++) {
        if (!kd_stage_takes_particles(pass->steps[i].stage))
            continue;
        if (more)
            prefetch(t, length, done++, particle_steps);
        apply(t, pass->steps[i].stage, pass->steps[i].turn, length);
    }
    unpack(t);
}

typedef struct {
    kd_cpu *cpu;
    const kd_pass *pass;
    int particle_steps;
    int64_t length; /* of a tile */
    bool any_lost;  /* before the pass */
} tiling;

static void take_tile(void *user, int64_t index, int seat)
{
    const tiling *all = user;
    kd_cpu *cpu = all->cpu;
    const kd_memory *memory = &cpu->backend.memory;
    kd_cpu_worker *worker = cpu->workers[seat];
    tile *t = &(tile){.cpu = cpu,
                      .beam = &memory->beam,
                      .worker = worker,
                      .work = {.lost_now = worker->lost_now,
                               .accumulators = worker->accumulators,
                               .arena = memory->arena},
                      .columns = cpu->backend.model->columns->len,
                      .real_size = cpu->backend.model->real_size};
    for (guint k = 0; k < KD_MOTION_VALUES; k++)
        t->work.motion[k] = in_copy(t, t->columns + k, 0);
    const int64_t count = MIN(all->length, t->beam->count - index * all->length);
    open_tile(t, index * all->length, count, all->any_lost);
    run_tile(t, all->pass, all->particle_steps, count);
    if (t->lost > 0)
        __atomic_fetch_add(&memory->status[KD_STATUS_LOST], t->lost, __ATOMIC_RELAXED);
}

int kd_cpu_run_tiles(kd_cpu *cpu, const kd_pass *pass)
{
    const kd_model *model = cpu->backend.model;
    const int64_t count = cpu->backend.memory.beam.count;
    int particle_steps = 0;
    for (int i = 0; i < pass->step_count; i++)
        particle_steps += kd_stage_takes_particles(pass->steps[i].stage);
    const double work = (double)count * (double)(particle_steps + pass->lead * model->stage_count);
    if (work == 0)
        return 0;
    const int threads =
        (int)CLAMP(MIN(work / LEAST_WORK_A_THREAD, (double)count / TILE_UNIT), 1, cpu->threads);
    const size_t fits = (model->columns->len > 2 ? WIDE_TILE_BYTES : TILE_BYTES) /
                        (model->columns->len * model->real_size);
    const size_t share = (size_t)((count + threads - 1) / threads);
    const int64_t length = (int64_t)MIN(KD_MAX_TILE, kd_round_up(MIN(fits, share), TILE_UNIT));

    const kd_memory *memory = &cpu->backend.memory;
    const bool any_lost =
        memory->beam.state && (memory->beam.lent_state || memory->status[KD_STATUS_LOST] > 0);
    kd_share_items(threads, (count + length - 1) / length, take_tile,
                   &(tiling){cpu, pass, particle_steps, length, any_lost});
    return threads;
}
