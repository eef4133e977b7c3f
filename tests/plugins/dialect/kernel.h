/* Evaluates the dialect's functions at the column x, or at x and y. */
#define KD_COLUMNS(column)                                                                         \
    column(read, x) column(write, sine) column(write, cosine) column(write, power)                 \
        column(write, logarithm) column(write, over_root) column(read, y) column(write, angle)     \
            column(write, raised) column(write, w_re) column(write, w_im)
#define KD_STAGES(stage) stage(map, evaluate)
#include <kickdrift/kernel.h>
#include <kickdrift/kernel/special.h>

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
    p->angle = kd_atan2(p->y, p->x);
    p->raised = kd_pow(p->x, p->y);
    const kd_complex w = kd_faddeeva(p->x, p->y);
    p->w_re = (kd_real)w.re;
    p->w_im = (kd_real)w.im;
}
