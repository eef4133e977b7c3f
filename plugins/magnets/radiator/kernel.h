/* Synchrotron radiation over a short path, in the field at the particle's place. docs/radiation.md
 * has the formulas. */
#define KD_COLUMNS(column)                                                                         \
    column(write, dE) column(read, x) column(write, px) column(read, y) column(write, py)
#define KD_BUFFERS(buffer) buffer(read, higher)
#define KD_STAGES(stage)                                                                           \
    stage(map, mean) stage(map, quantum) stage(map, mean_to_order_20)                              \
        stage(map, quantum_to_order_20)
#include "../emission.h"

#include <kickdrift/kernel.h>

typedef emission kd_constants;

typedef struct {
    kd_real normal, skew; /* 1/m: B_y and B_x over the reference's rigidity */
} field;

KD_FUNCTION field raise_order(field f, const kd_particle *p, const kd_real *next)
{
    const field raised = {kd_fma(f.normal, p->x, kd_fma(-f.skew, p->y, next[0])),
                          kd_fma(f.normal, p->y, kd_fma(f.skew, p->x, next[1]))};
    return raised;
}

KD_FUNCTION field field_at(const kd_particle *p, const kd_constants *c, bool higher)
{
    field f = {0, 0};
    if (higher) {
        KD_UNROLL
        for (int64_t n = HIGHER_EMITTING_ORDERS - 1; n >= 0; n--)
            f = raise_order(f, p, c->higher + 2 * n);
        f.normal *= c->weight;
        f.skew *= c->weight;
    }
    KD_UNROLL
    for (int n = EMITTING_ORDERS - 1; n >= 0; n--)
        f = raise_order(f, p, c->field[n]);
    return f;
}

typedef struct {
    kd_real mean, rms; /* eV */
    kd_real recoil;    /* 1/eV: the share of the momentum that goes with them */
    kd_real px, py;    /* the kinetic momenta, along which they leave */
} photons;

KD_FUNCTION photons photons_of(const kd_particle *p, const kd_constants *c, bool higher)
{
    const field f = field_at(p, c, higher);
    const kd_real momentum = kd_fma(p->dE, c->over_momentum, 1), over = 1 / momentum;
    const kd_real px = kd_fma(c->along * (kd_real)0.5, p->y - c->axis_y, p->px),
                  py = kd_fma(c->along * (kd_real)-0.5, p->x - c->axis_x, p->py);
    const kd_real a = px * over, b = py * over, sine2 = kd_fma(a, a, b * b);
    /* The field's square less that of its part along the motion, in which ks^2 has cancelled. */
    const kd_real ahead = kd_fma(f.skew, a, f.normal * b),
                  of_solenoid = c->along * kd_fma(c->along, sine2, ahead * (sine2 - 2));
    const kd_real across2 = kd_abs(
        kd_fma(-ahead, ahead, kd_fma(f.normal, f.normal, kd_fma(f.skew, f.skew, of_solenoid))));
    const kd_real path = kd_fma(c->widening, p->x, c->length) * kd_fma(sine2, (kd_real)0.5, 1);
    /* The rate falls as the energy goes, which makes the second order. */
    const kd_real share = c->loss * momentum * across2 * path;
    const kd_real mean = kd_fma(-share, share, share) * (c->energy + p->dE);
    const photons emitted = {mean, momentum * kd_sqrt(kd_abs(mean) * c->photon * kd_sqrt(across2)),
                             over * c->over_momentum, px, py};
    return emitted;
}

KD_FUNCTION void emit(kd_particle *p, const kd_constants *c, bool higher, bool random)
{
    const photons emitted = photons_of(p, c, higher);
    kd_real loss = emitted.mean;
    if (random) {
        /* Triangular, with a variance of 1. The many draws of a damping time add up to a Gaussian.
         */
        const kd_pair draws = kd_random_uniform(p->event, c->seed, c->draw);
        loss =
            kd_fma(emitted.rms, (kd_real)((draws.first - draws.second) * 2.449489742783178), loss);
    }
    p->dE -= loss;
    p->px = kd_fma(-loss * emitted.recoil, emitted.px, p->px);
    p->py = kd_fma(-loss * emitted.recoil, emitted.py, p->py);
}

KD_FUNCTION void mean(kd_particle *p, const kd_constants *c)
{
    emit(p, c, false, false);
}

KD_FUNCTION void quantum(kd_particle *p, const kd_constants *c)
{
    emit(p, c, false, true);
}

KD_FUNCTION void mean_to_order_20(kd_particle *p, const kd_constants *c)
{
    emit(p, c, true, false);
}

KD_FUNCTION void quantum_to_order_20(kd_particle *p, const kd_constants *c)
{
    emit(p, c, true, true);
}
