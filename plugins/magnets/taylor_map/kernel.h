/* A polynomial of the first or the second order in the six coordinates. */
#define KD_COLUMNS(column)                                                                         \
    column(write, dt) column(write, dE) column(write, x) column(write, px) column(write, y)        \
        column(write, py)
#define KD_BUFFERS(buffer) buffer(read, products)
#define KD_STAGES(stage) stage(map, linear) stage(map, quadratic)
#include <kickdrift/kernel.h>

enum { AXES = 6, PAIRS = AXES * (AXES + 1) / 2 };

typedef struct {
    kd_real offset[AXES], matrix[AXES][AXES];   /* in the particle's own units */
    kd_real unit[AXES], over_time, over_energy; /* of the user's coordinates, in those */
    const kd_real
        *products; /* for each pair j >= k, its weight in each of the user's coordinates */
} kd_constants;

/* `out` holds what is added to the matrix's result. */
KD_FUNCTION void apply_matrix(kd_particle *p, const kd_constants *c, kd_real *out)
{
    const kd_real in[AXES] = {p->x, p->px, p->y, p->py, p->dt, p->dE};
    KD_UNROLL
    for (int i = 0; i < AXES; i++) {
        out[i] = kd_fma(out[i], c->unit[i], c->offset[i]);
        KD_UNROLL
        for (int j = 0; j < AXES; j++)
            out[i] = kd_fma(c->matrix[i][j], in[j], out[i]);
    }
    p->x = out[0];
    p->px = out[1];
    p->y = out[2];
    p->py = out[3];
    p->dt = out[4];
    p->dE = out[5];
}

KD_FUNCTION void linear(kd_particle *p, const kd_constants *c)
{
    kd_real sums[AXES] = {0};
    apply_matrix(p, c, sums);
}

KD_FUNCTION void quadratic(kd_particle *p, const kd_constants *c)
{
    const kd_real in[AXES] = {
        p->x, p->px, p->y, p->py, p->dt * c->over_time, p->dE * c->over_energy};
    kd_real sums[AXES] = {0};
    KD_UNROLL
    for (int j = 0; j < AXES; j++) {
        KD_UNROLL
        for (int k = 0; k <= j; k++) {
            KD_UNROLL
            for (int i = 0; i < AXES; i++)
                sums[i] =
                    kd_fma(c->products[(j * (j + 1) / 2 + k) * AXES + i], in[j] * in[k], sums[i]);
        }
    }
    apply_matrix(p, c, sums);
}
