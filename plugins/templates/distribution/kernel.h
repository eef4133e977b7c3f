/* Fills a rectangle evenly. */
#define KD_COLUMNS(column) column(write, dt) column(write, dE)
#define KD_STAGES(stage) stage(map, draw)
#include <kickdrift/kernel.h>

typedef struct {
    double center, length; /* s */
    double middle, height; /* eV */
    uint32_t seed;
} kd_constants;

KD_FUNCTION void draw(kd_particle *p, const kd_constants *c)
{
    const kd_pair uniform = kd_random_uniform(p->event, c->seed, 0);
    p->dt = (kd_real)(c->center + (uniform.first - 0.5) * c->length);
    p->dE = (kd_real)(c->middle + (uniform.second - 0.5) * c->height);
}
