/* A pulse whose voltage is given at equal steps of dt: dE += q V(dt) */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_BUFFERS(buffer) buffer(read, table)
#define KD_STAGES(stage) stage(map, kick)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real charge;     /* e */
    kd_real from, rate; /* s; steps a second */
    kd_real steps;
    const kd_knot *table; /* V */
} kd_constants;

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE += c->charge * kd_interpolate(c->table, c->steps, (p->dt - c->from) * c->rate);
}
