/* Fills a rectangle evenly. The particles of a bunch have consecutive ids. */
#define KD_COLUMNS(column) column(write, dt) column(write, dE)
#define KD_STAGES(stage) stage(map, draw)
#include <kickdrift/kernel.h>

typedef struct {
    double center, length, spacing; /* s */
    double height;                  /* eV */
    double particles, bunches;
    uint32_t seed;
} kd_constants;

KD_FUNCTION void draw(kd_particle *p, const kd_constants *c)
{
    const kd_pair uniform = kd_random_uniform(p->event, c->seed, 0);
    const double bunch = kd_floor_double((double)p->event.id * c->bunches / c->particles);
    p->dt = (kd_real)(c->center + bunch * c->spacing + (uniform.first - 0.5) * c->length);
    p->dE = (kd_real)((uniform.second - 0.5) * c->height);
}
