/* The transverse kick of a Gaussian beam that does not change. */
#define KD_COLUMNS(column)                                                                         \
    column(read, dt) column(read, x) column(write, px) column(read, y) column(write, py)
#define KD_STAGES(stage) stage(map, kick)
#include "../../common/gaussian_field.h"

typedef struct {
    double center_x, center_y; /* m */
    cross_section section;
    double center_dt, per_length; /* s, 1/(sqrt(2) sigma_dt) */
    double spacing, per_spacing;  /* s between bunches; 0 for a single one */
    double strength;              /* m */
} kd_constants;

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    const double since = p->dt - c->center_dt;
    const double t = kd_fma_double(-kd_floor_double(kd_fma_double(since, c->per_spacing, 0.5)),
                                   c->spacing, since) *
                     c->per_length;
    const gaussian_field field = field_at(&c->section, p->x - c->center_x, p->y - c->center_y);
    const double size = c->strength * kd_exp_double(-t * t);
    p->px += (kd_real)(size * field.x);
    p->py += (kd_real)(size * field.y);
}
