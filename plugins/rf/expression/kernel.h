/* A formula as steps for a stack. Its parts that do not depend on the particle are worked out on
 * the host, and arrive as slots. Three ways lead through the steps, all by `operate`: a CPU takes a
 * step for many particles at once, a fused kernel has them written out, and the plugin's own kernel
 * reads them one by one. */
#define KD_COLUMNS(column) column(write, dt) column(write, dE)
#define KD_BUFFERS(buffer) buffer(read, steps) buffer(read, undoing)
#define KD_STAGES(stage) stage(tile_map, evaluate) stage(tile_map, undo)
#include <kickdrift/kernel.h>

enum { SLOTS = 32, STACK = 16, LANES = 64 };

/* clang-format off */
#define UNARY(f) f(NEGATE) f(SQUARE) f(INVERT) f(SIN) f(COS) f(TAN) f(EXP) f(LOG) f(SQRT) f(ABS) \
    f(FLOOR) f(SIGN)
#define BINARY(f) f(ADD) f(SUBTRACT) f(MULTIPLY) f(DIVIDE) f(POWER) f(MINIMUM) f(MAXIMUM)
#define LISTED(name) name,
enum {
    END, ADD_TO_DT, ADD_TO_DE, PUSH_DT, PUSH_DE, DUPLICATE,
    UNARY(LISTED)
    BINARY(LISTED)
    PUSH_SLOT /* plus the slot's number */
};
/* clang-format on */

typedef struct {
    double slots[SLOTS];
    const unsigned char *steps, *undoing;
} kd_constants;

/* A negative base has a power only if the exponent is whole. */
KD_FUNCTION double power(double base, double exponent)
{
    const double size = kd_exp_double(exponent * kd_log_double(kd_abs_double(base)));
    const double parity = exponent - 2 * kd_floor_double(exponent / 2);
    const double no_number = kd_double_from_bits(0x7ff8000000000000UL);
    const double of_negative = parity == 0 ? size : (parity == 1 ? -size : no_number);
    return exponent == 0 ? 1 : (base < 0 ? of_negative : size);
}

/* An angle in units of pi. From 2^51 of those on a double no longer tells where in its wave the
 * angle lies; there the first product overflows, so that the sine is NaN. */
KD_FUNCTION double half_waves(double angle)
{
    return angle * (0x1p973 / KD_PI) * 0x1p-973;
}

/* A unary operation takes `a` alone. A NaN always comes through. */
KD_FUNCTION double operate(int operation, double a, double b)
{
    switch (operation) {
    /* clang-format off */
    case NEGATE: return -a;
    case SQUARE: return a * a;
    case INVERT: return 1 / a;
    case SIN: return kd_sinpi_double(half_waves(a));
    case COS: return kd_cospi_double(half_waves(a));
    case TAN: return kd_sinpi_double(half_waves(a)) / kd_cospi_double(half_waves(a));
    case EXP: return kd_exp_double(a);
    case LOG: return kd_log_double(a);
    case SQRT: return kd_sqrt_double(a);
    case ABS: return kd_abs_double(a);
    case FLOOR: return kd_floor_double(a);
    case SIGN: return a > 0 ? 1 : (a < 0 ? -1 : a);
    case ADD: return a + b;
    case SUBTRACT: return a - b;
    case MULTIPLY: return a * b;
    case DIVIDE: return a / b;
    case POWER: return power(a, b);
    case MINIMUM: return (b < a) | (b != b) ? b : a;
    default: return (b > a) | (b != b) ? b : a;
        /* clang-format on */
    }
}

/* How a step changes the height of the stack. */
KD_FUNCTION int growth(int step)
{
    if (step == ADD_TO_DT || step == ADD_TO_DE || (step >= ADD && step < PUSH_SLOT))
        return -1;
    return step < NEGATE || step >= PUSH_SLOT;
}

KD_FUNCTION void interpret(kd_particle *p, const kd_constants *c, const unsigned char *steps)
{
    double stack[STACK + 2] = {0};
    int top = 0;
    for (const unsigned char *step = steps; *step != END; step++) {
        const double last = stack[top];
        top += growth(*step);
        if (*step == ADD_TO_DT)
            p->dt = (kd_real)(p->dt + last);
        else if (*step == ADD_TO_DE)
            p->dE = (kd_real)(p->dE + last);
        else if (*step >= PUSH_SLOT)
            stack[top] = c->slots[*step - PUSH_SLOT];
        else if (*step >= NEGATE)
            stack[top] = operate(*step, stack[top], last);
        else
            stack[top] = *step == PUSH_DT ? p->dt : (*step == PUSH_DE ? p->dE : last);
    }
}

#ifdef KD_FUSED
KD_FUNCTION void evaluate(kd_particle *p, const kd_constants *c);
#else
KD_FUNCTION void evaluate(kd_particle *p, const kd_constants *c)
{
    interpret(p, c, c->steps);
}
#endif

KD_FUNCTION void undo(kd_particle *p, const kd_constants *c)
{
    interpret(p, c, c->undoing);
}

#ifndef KD_DEVICE
#define EACH_LANE(statement)                                                                       \
    for (int lane = 0; lane < lanes; lane++)                                                       \
        (statement);                                                                               \
    break;
#define UNARY_CASE(name)                                                                           \
    case name:                                                                                     \
        EACH_LANE(top[lane] = operate(name, top[lane], 0))
#define BINARY_CASE(name)                                                                          \
    case name:                                                                                     \
        EACH_LANE(top[lane] = operate(name, top[lane], top[LANES + lane]))

/* `top` is the top of the stack after the step. */
KD_FUNCTION void take_step(int step, double *restrict top, kd_real *restrict dt,
                           kd_real *restrict dE, int lanes, const kd_constants *c)
{
    const double slot = step >= PUSH_SLOT ? c->slots[step - PUSH_SLOT] : 0;
    switch (step) {
        /* clang-format off */
    case ADD_TO_DT: EACH_LANE(dt[lane] = (kd_real)(dt[lane] + top[LANES + lane]))
    case ADD_TO_DE: EACH_LANE(dE[lane] = (kd_real)(dE[lane] + top[LANES + lane]))
    case PUSH_DT: EACH_LANE(top[lane] = dt[lane])
    case PUSH_DE: EACH_LANE(top[lane] = dE[lane])
    case DUPLICATE: EACH_LANE(top[lane] = top[lane - LANES])
    UNARY(UNARY_CASE)
    BINARY(BINARY_CASE)
    default: EACH_LANE(top[lane] = slot)
        /* clang-format on */
    }
}

KD_FUNCTION void evaluate_tile(kd_real *const *columns, int count, const kd_constants *c)
{
    __attribute__((aligned(64))) double stack[(STACK + 2) * LANES];
    for (int first = 0; first < count; first += LANES) {
        double *top = stack;
        for (const unsigned char *step = c->steps; *step != END; step++) {
            top += (int64_t)growth(*step) * LANES;
            take_step(*step, top, columns[0] + first, columns[1] + first,
                      count - first < LANES ? count - first : LANES, c);
        }
    }
}

KD_FUNCTION void undo_tile(kd_real *const *columns, int count, const kd_constants *c)
{
    kd_constants back = *c;
    back.steps = c->undoing;
    evaluate_tile(columns, count, &back);
}
#endif
