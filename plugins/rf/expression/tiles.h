/* The CPU's way through the steps: each for many particles at once. Only kernel.h includes it. */
#pragma once

#define KD_SHARED_LOOP run_tile
enum { UNDOING_STAGE = 2 }; /* in KD_STAGES */

/* The rows of a group's room that follow those of the columns and the partial results. */
enum {
    OPERANDS = FIRST_SLOT,
    UNIFORM_PAIR = OPERANDS + 3,
    NORMAL_PAIR = UNIFORM_PAIR + 2,
    ROWS = NORMAL_PAIR + 2
};

/* Some particles of a tile. */
typedef struct {
    int count;
    double *columns[COLUMNS]; /* the beam's own in double precision, and else copies */
    double (*room)[LANES];
    kd_event event;
    const uint64_t *ids;
} lane_group;

/* A step may overwrite its operand, but only in the same lane. Unrolling the loops' ends
 * would cost a quarter more time to compile. */
#ifdef __clang__
#define LANES_ARE_APART _Pragma("clang loop vectorize(assume_safety)")
#else
#define LANES_ARE_APART _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif
#define EACH_LANE(statement)                                                                       \
    do {                                                                                           \
        LANES_ARE_APART                                                                            \
        for (int lane = 0; lane < count; lane++)                                                   \
            (statement);                                                                           \
    } while (0)

KD_FUNCTION double *lanes_at(const lane_group *group, int place)
{
    return place < COLUMNS ? group->columns[place] : group->room[place];
}

#define SLOT_FIRST(name)                                                                           \
    case name:                                                                                     \
        EACH_LANE(to[lane] = operate(name, slot, other[lane], 0));                                 \
        break;
#define SLOT_SECOND(name)                                                                          \
    case -(name):                                                                                  \
        EACH_LANE(to[lane] = operate(name, other[lane], slot, 0));                                 \
        break;

/* The commonest steps: arithmetic with a slot. */
KD_FUNCTION void combine_with_slot(const step *s, const lane_group *group, const kd_constants *c)
{
    const int count = group->count, side = s->from[1] >= FIRST_SLOT;
    const double slot = slot_at(c, s->from[side]);
    const double *other = lanes_at(group, s->from[!side]);
    double *to = lanes_at(group, s->to);
    switch (side ? -s->operation : s->operation) {
        ARITHMETIC(SLOT_FIRST)
        ARITHMETIC(SLOT_SECOND)
    default:
        break;
    }
}

KD_FUNCTION const double *operand(const step *s, int k, const lane_group *group,
                                  const kd_constants *c)
{
    if (s->from[k] < FIRST_SLOT)
        return lanes_at(group, s->from[k]);
    const int count = group->count;
    const double slot = slot_at(c, s->from[k]);
    double *spread = group->room[OPERANDS + k];
    EACH_LANE(spread[lane] = slot);
    return spread;
}

#define ALL_LANES(name)                                                                            \
    case name:                                                                                     \
        EACH_LANE(to[lane] = operate(name, with[0][lane], with[1][lane], with[2][lane]));          \
        break;

KD_FUNCTION void combine(const step *s, const lane_group *group, const kd_constants *c,
                         uint32_t *lost)
{
    const int count = group->count;
    const double *with[3];
    double *to = lanes_at(group, s->to);
    _Pragma("GCC unroll 1") for (int k = 0; k < 3; k++) with[k] = operand(s, k, group, c);
    switch (s->operation) {
        UNARY(ALL_LANES)
        ARITHMETIC(ALL_LANES)
        OTHERS(ALL_LANES)
    default:
        if (lost)
            EACH_LANE(lost[lane] |= with[0][lane] != 0);
    }
}

KD_FUNCTION void wave_lanes(int operation, const step *s, const lane_group *group,
                            const kd_constants *c)
{
    const int count = group->count;
    const double scale = slot_at(c, s->from[1]), offset = slot_at(c, s->from[2]);
    const double *from = lanes_at(group, s->from[0]);
    double *to = lanes_at(group, s->to);
    EACH_LANE(to[lane] = wave(operation, from[lane], scale, offset));
}

/* `kept` is the pair of this kind that is in the group's room, counted from 1. */
KD_FUNCTION void draw_lanes(int operation, const step *s, const lane_group *group, uint32_t seed,
                            uint32_t *kept)
{
    const int count = group->count;
    const uint32_t serial = s->from[0];
    const kd_event event = group->event;
    const uint64_t *ids = group->ids;
    double(*pairs)[LANES] = group->room + (operation == NORMAL ? NORMAL_PAIR : UNIFORM_PAIR);
    double *to = lanes_at(group, s->to);
    if (*kept != serial / 2 + 1) {
        LANES_ARE_APART
        for (int lane = 0; lane < count; lane++) {
            const kd_event own = {event.id + ids[lane], event.turn, event.element};
            const kd_pair pair = draw_pair(operation, own, seed, serial);
            pairs[0][lane] = pair.first;
            pairs[1][lane] = pair.second;
        }
    }
    *kept = serial / 2 + 1;
    EACH_LANE(to[lane] = pairs[serial & 1][lane]);
}

KD_FUNCTION void take_steps(const step *steps, const lane_group *group, const kd_constants *c,
                            uint32_t *lost)
{
    uint32_t uniform_pair = 0, normal_pair = 0;
    for (const step *s = steps; s->operation != END; s++)
        if (s->operation >= ADD && s->operation <= DIVIDE &&
            (s->from[0] >= FIRST_SLOT || s->from[1] >= FIRST_SLOT))
            combine_with_slot(s, group, c);
        else if (s->operation == SINE_WAVE)
            wave_lanes(SINE_WAVE, s, group, c);
        else if (s->operation == COSINE_WAVE)
            wave_lanes(COSINE_WAVE, s, group, c);
        else if (s->operation == UNIFORM)
            draw_lanes(UNIFORM, s, group, c->seed, &uniform_pair);
        else if (s->operation == NORMAL)
            draw_lanes(NORMAL, s, group, c->seed, &normal_pair);
        else
            combine(s, group, c, lost);
}

KD_FUNCTION void open_columns(lane_group *group, kd_real *const *columns, int first, uint32_t read)
{
    const int count = group->count;
    _Pragma("GCC unroll 1") for (int k = 0; k < COLUMNS; k++)
    {
#if KD_SINGLE
        double *copy = group->columns[k] = group->room[k];
        if (read >> k & 1)
            EACH_LANE(copy[lane] = columns[k][first + lane]);
#else
        (void)count, (void)read;
        group->columns[k] = columns[k] + first;
#endif
    }
}

KD_FUNCTION void close_columns(const lane_group *group, kd_real *const *columns, int first,
                               uint32_t written)
{
    const int count = group->count;
    _Pragma("GCC unroll 1") for (int k = 0; KD_SINGLE && k < COLUMNS; k++)
    {
        if (written >> k & 1)
            EACH_LANE(columns[k][first + lane] = (kd_real)group->room[k][lane]);
    }
}

KD_FUNCTION bool run_tile(int stage, kd_real *const *columns, int count, const kd_constants *c,
                          kd_event event, const uint64_t *ids, uint32_t *lost)
{
    __attribute__((aligned(64))) double room[ROWS][LANES];
    const step *steps = stage == UNDOING_STAGE ? c->undoing : c->steps;
    lane_group group = {.room = room, .event = event};
    uint32_t any_lost = 0;
    if (lost)
        EACH_LANE(lost[lane] = 0);
    for (int first = 0; first < count; first += LANES) {
        group.count = count - first < LANES ? count - first : LANES;
        group.ids = ids + first;
        open_columns(&group, columns, first, c->read);
        take_steps(steps, &group, c, lost ? lost + first : lost);
        close_columns(&group, columns, first, c->written);
    }
    if (lost)
        EACH_LANE(any_lost |= lost[lane]);
    return any_lost != 0;
}
