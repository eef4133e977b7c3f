/* Radiation in one passage: dE += -(damping dE + loss) + excitation xi, with xi a unit normal. */
#define KD_COLUMNS(column) column(write, dE)
#define KD_STAGES(stage) stage(map, damp) stage(shared_map, damp_and_excite)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real damping;
    kd_real loss, excitation; /* eV */
    uint32_t seed;
} kd_constants;

KD_FUNCTION void damp(kd_particle *p, const kd_constants *c)
{
    p->dE -= kd_fma(c->damping, p->dE, c->loss);
}

KD_FUNCTION kd_real radiate(kd_real dE, double xi, const kd_constants *c)
{
    return dE + kd_fma(c->excitation, (kd_real)xi, -kd_fma(c->damping, dE, c->loss));
}

KD_FUNCTION void damp_and_excite(kd_particle *p, const kd_constants *c)
{
    p->dE = radiate(p->dE, kd_random_normal(p->event, c->seed, 0).first, c);
}

#ifndef KD_DEVICE
#include "../../common/random_runs.h"

#define KD_SHARED_LOOP(stage, columns, count, c, event, ids, lost)                                 \
    ((void)(stage), (void)(lost), radiate_tile((columns)[0], count, c, event, ids, kd_vector_bytes))

KD_FUNCTION bool radiate_tile(kd_real *dE, int count, const kd_constants *given, kd_event event,
                              const uint64_t *ids, int vector_bytes)
{
    const kd_constants c = *given;
    for (int first = 0; first < count; first += RANDOM_RUN) {
        const int length = count - first < RANDOM_RUN ? count - first : RANDOM_RUN;
        double xi[RANDOM_RUN];
        draw_normals(xi, length, event, ids + first, c.seed, vector_bytes);
        for (int i = 0; i < length; i++)
            dE[first + i] = radiate(dE[first + i], xi[i], &c);
    }
    return false;
}
#endif
