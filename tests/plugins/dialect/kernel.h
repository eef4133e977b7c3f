/* Evaluates the dialect's functions at the column x. */
#define KD_COLUMNS(column)                                                                         \
    column(read, x) column(write, sine) column(write, cosine) column(write, power)                 \
        column(write, logarithm) column(write, over_root)
#define KD_STAGES(stage) stage(map, evaluate)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real unused;
} kd_constants;

KD_FUNCTION void evaluate(kd_particle *p, const kd_constants *c)
{
    (void)c;
    p->sine = kd_sinpi(p->x);
    p->cosine = kd_cospi(p->x);
    p->power = kd_exp(p->x);
    p->logarithm = kd_log(p->x);
    p->over_root = kd_rsqrt(p->x);
}
