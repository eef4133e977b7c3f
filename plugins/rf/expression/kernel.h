/* Formulas as steps, each of which puts the result of one operation in a place. The parts that do
 * not depend on the particle are worked out on the host, and arrive as slots. Three ways lead
 * through the steps, all by `operate`: a CPU takes a step for many particles at once, a fused
 * kernel has them written out, and the plugin's own kernel reads them one by one. */
/* clang-format off */
#define EACH_COLUMN(f, with) f(with, c0) f(with, c1) f(with, c2) f(with, c3) f(with, c4) \
    f(with, c5) f(with, c6) f(with, c7) f(with, c8) f(with, c9) f(with, c10) f(with, c11)
/* clang-format on */
#define KD_COLUMNS(column) EACH_COLUMN(column, write) /* `create` chooses what they stand for */
/* As `input` the steps spare a GPU the branch that keeps lost particles from indexing a buffer. */
#define KD_BUFFERS(buffer) buffer(turn, more_slots) buffer(input, steps) buffer(input, undoing)
#define KD_STAGES(stage)                                                                           \
    stage(shared_map, evaluate) stage(shared_lossy_map, sift) stage(shared_map, undo)
#include <kickdrift/kernel.h>

#include <kickdrift/kernel/special.h>

/* The places are the columns, then the partial results, and then the slots. */
enum { COLUMNS = 12, RESULTS = 64, FIRST_SLOT = COLUMNS + RESULTS, LANES = 128 };
enum { NEAR_SLOTS = 24 }; /* any more are in a table, which brings back that branch */

/* clang-format off */
#define UNARY(f) f(COPY) f(NARROW) f(NEGATE) f(SIN) f(COS) f(EXP) f(LOG) f(SQRT) f(ABS) f(FLOOR) \
    f(ROUND) f(SIGN)
#define ARITHMETIC(f) f(ADD) f(SUBTRACT) f(MULTIPLY) f(DIVIDE)
#define OTHERS(f) f(POWER) f(POW) f(ATAN2) f(MOD) f(MINIMUM) f(MAXIMUM) f(LESS) f(AT_MOST) \
    f(EQUAL) f(UNEQUAL) f(WHERE)
#define LISTED(name) name,
enum {
    END, UNIFORM, NORMAL, LOSE,
    UNARY(LISTED)
    ARITHMETIC(LISTED)
    OTHERS(LISTED)
    SINE_WAVE, COSINE_WAVE,
    OPERATIONS
};
/* clang-format on */

/* The operands are places, but a random number has its serial number for the first. */
typedef struct {
    unsigned short operation, to, from[3];
} step;

typedef struct {
    double slots[NEAR_SLOTS], *more_slots;
    const step *steps, *undoing;
    uint32_t seed;
    uint32_t read, written; /* of the columns, a bit each */
} kd_constants;

KD_FUNCTION double slot_at(const kd_constants *c, int place)
{
    const int slot = place - FIRST_SLOT;
    return slot < NEAR_SLOTS ? c->slots[slot] : c->more_slots[slot - NEAR_SLOTS];
}

#define NO_NUMBER kd_double_from_bits(0x7ff8000000000000UL)
#define SIGN_BIT 0x8000000000000000UL

KD_FUNCTION double with_sign_of(double size, double other)
{
    return kd_double_from_bits(kd_double_to_bits(size) | (kd_double_to_bits(other) & SIGN_BIT));
}

/* A negative base has a power only if the exponent is whole. */
KD_FUNCTION double power(double base, double exponent)
{
    const double size = kd_exp_double(exponent * kd_log_double(kd_abs_double(base)));
    const double parity = exponent - 2 * kd_floor_double(exponent / 2);
    const double of_negative = parity == 0 ? size : (parity == 1 ? -size : NO_NUMBER);
    return exponent == 0 ? 1 : (base < 0 ? of_negative : size);
}

/* An angle in units of pi. From 2^51 of those on a double no longer tells where in its wave the
 * angle lies; there the first product overflows, so that the sine is NaN. */
KD_FUNCTION double half_waves(double angle)
{
    return angle * (0x1p973 / KD_PI) * 0x1p-973;
}

/* The sine or cosine of pi (a b + c), with the same limit. That is tested in the upper half of the
 * bits, which a GPU does in one step by taking them for a float. */
KD_FUNCTION double wave(int operation, double a, double b, double c)
{
    const double phase = kd_fma_double(a, b, c);
    const uint64_t limit = kd_double_to_bits(0x1p51), lower_half = 0xffffffffUL;
    const uint64_t value =
        kd_double_to_bits(operation == SINE_WAVE ? kd_sinpi_double(phase) : kd_cospi_double(phase));
#ifdef KD_DEVICE
    const bool is_known =
        fabsf(kd_float_from_bits(kd_double_to_bits(phase) >> 32)) < kd_float_from_bits(limit >> 32);
#else
    const bool is_known = (kd_double_to_bits(phase) & ~SIGN_BIT) < limit;
#endif
    return kd_double_from_bits((value & lower_half) |
                               (is_known ? value & ~lower_half : kd_double_to_bits(NO_NUMBER)));
}

/* As in C, the sign of a 0 tells the side of the cut. */
KD_FUNCTION double angle_of(double y, double x)
{
    const double side = ((x == 0) & (y == 0)) ? with_sign_of(1, x) : x;
    return with_sign_of(kd_atan2_double(kd_abs_double(y), side), y);
}

/* With the sign of b, rounded once. The quotient may have been rounded up to a whole number, and
 * from 2^53 on it is not known. */
KD_FUNCTION double modulo(double a, double b)
{
    const double times = kd_floor_double(a / b), rest = kd_fma_double(-times, b, a);
    const double right = rest * with_sign_of(1, b) < 0 ? kd_fma_double(1 - times, b, a) : rest;
    return kd_abs_double(times) < 0x1p53 ? with_sign_of(kd_abs_double(right), b) : NO_NUMBER;
}

/* A half goes to the even neighbour. */
KD_FUNCTION double nearest_whole(double a)
{
    const double size = kd_abs_double(a);
    return size < 0x1p52 ? with_sign_of(size + 0x1p52 - 0x1p52, a) : a;
}

/* An operation takes as many operands as it needs. A NaN comes through all but the conditions. */
KD_FUNCTION double operate(int operation, double a, double b, double c)
{
    switch (operation) {
    /* clang-format off */
    case COPY: return a;
    case NARROW: return (kd_real)a;
    case NEGATE: return -a;
    case SIN: return kd_sinpi_double(half_waves(a));
    case COS: return kd_cospi_double(half_waves(a));
    case EXP: return kd_exp_double(a);
    case LOG: return kd_log_double(a);
    case SQRT: return kd_sqrt_double(a);
    case ABS: return kd_abs_double(a);
    case FLOOR: return kd_floor_double(a);
    case ROUND: return nearest_whole(a);
    case SIGN: return a > 0 ? 1 : (a < 0 ? -1 : a);
    case ADD: return a + b;
    case SUBTRACT: return a - b;
    case MULTIPLY: return a * b;
    case DIVIDE: return a / b;
    case POWER: return power(a, b);
    case POW: return kd_pow_double(a, b);
    case ATAN2: return angle_of(a, b);
    case MOD: return modulo(a, b);
    case MINIMUM: return ((b < a) | (b != b)) ? b : a;
    case MAXIMUM: return ((b > a) | (b != b)) ? b : a;
    case LESS: return a < b ? 1 : 0;
    case AT_MOST: return a <= b ? 1 : 0;
    case EQUAL: return a == b ? 1 : 0;
    case UNEQUAL: return a != b ? 1 : 0;
    case WHERE: return a != 0 ? b : c;
    default: return wave(operation, a, b, c);
        /* clang-format on */
    }
}

/* Two neighbours of a kind share a pair, which is then drawn once. */
KD_FUNCTION kd_pair draw_pair(int operation, kd_event event, uint32_t seed, uint32_t serial)
{
    return operation == NORMAL ? kd_random_normal(event, seed, serial | 1)
                               : kd_random_uniform(event, seed, serial & ~1U);
}

KD_FUNCTION double draw(int operation, kd_event event, uint32_t seed, uint32_t serial)
{
    const kd_pair pair = draw_pair(operation, event, seed, serial);
    return serial & 1 ? pair.second : pair.first;
}

#define LOAD_COLUMN(place, name) *(place)++ = p->name;
#define STORE_COLUMN(place, name) p->name = (kd_real)(*(place)++);

/* Returns whether the particle lives. */
KD_FUNCTION bool interpret(kd_particle *p, const kd_constants *c, const step *steps)
{
    double places[FIRST_SLOT] = {0}, *loaded = places, *stored = places;
    bool lives = true;
    EACH_COLUMN(LOAD_COLUMN, loaded)
    for (const step *s = steps; s->operation != END; s++) {
        double with[3] = {0};
        for (int k = 0; k < 3 && s->operation >= LOSE; k++)
            with[k] = s->from[k] < FIRST_SLOT ? places[s->from[k]] : slot_at(c, s->from[k]);
        if (s->operation < LOSE)
            places[s->to] = draw(s->operation, p->event, c->seed, s->from[0]);
        else if (s->operation == LOSE)
            lives &= with[0] == 0;
        else
            places[s->to] = operate(s->operation, with[0], with[1], with[2]);
    }
    EACH_COLUMN(STORE_COLUMN, stored)
    return lives;
}

#ifdef KD_FUSED
KD_FUNCTION bool sift(kd_particle *p, const kd_constants *c);
#else
KD_FUNCTION bool sift(kd_particle *p, const kd_constants *c)
{
    return interpret(p, c, c->steps);
}
#endif

KD_FUNCTION void evaluate(kd_particle *p, const kd_constants *c)
{
    sift(p, c);
}

KD_FUNCTION void undo(kd_particle *p, const kd_constants *c)
{
    interpret(p, c, c->undoing);
}

#ifndef KD_DEVICE
#include "tiles.h"
#endif
