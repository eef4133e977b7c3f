/* Drawn in double, so that a single-precision beam is the rounded double-precision one. */
#define KD_COLUMNS(column) column(write, dt) column(write, dE)
#define KD_STAGES(stage) stage(map, draw)
#include <kickdrift/kernel.h>

enum { GAUSSIAN, PARABOLIC, UNIFORM };

typedef struct {
    double from, length;        /* s */
    double center_dE, sigma_dE; /* eV */
    int32_t shape;
    uint32_t seed;
} kd_constants;

KD_FUNCTION void draw(kd_particle *p, const kd_constants *c)
{
    const kd_pair place = kd_random_uniform(p->event, c->seed, 0);
    const kd_pair polar = kd_random_uniform(p->event, c->seed, 1);
    /* A disc of density sqrt(1 - r^2) projects to a parabola, of variance 1/5. */
    const double logarithm = kd_log_double(polar.first);
    const double square =
        c->shape == GAUSSIAN ? -2 * logarithm : 5 * (1 - kd_exp_double(logarithm * (2.0 / 3)));
    const double deviate = c->shape == UNIFORM
                               ? kd_sqrt_double(12) * (place.second - 0.5)
                               : kd_sqrt_double(square) * kd_cospi_double(2 * polar.second);
    p->dt = (kd_real)(c->from + c->length * place.first);
    p->dE = (kd_real)(c->center_dE + c->sigma_dE * deviate);
}
