/* One order n of an RF multipole. With w = x + i y and a strength k(dt) over n!,
 * px - i py loses k w^n, and dE follows from the same potential (Panofsky and Wenzel). */
#define KD_COLUMNS(column)                                                                         \
    column(read, dt) column(write, dE) column(read, x) column(write, px) column(read, y)           \
        column(write, py)
#define KD_STAGES(stage) stage(map, dipole) stage(map, higher)
#include "../single_pole.h"

typedef struct {
    kd_real omega;     /* half turns a second */
    planar even, odd;  /* k = even cos(omega dt) - odd sin(omega dt) */
    kd_real potential; /* eV/m: p omega/(c (n + 1)) */
    pole_order order;
} kd_constants;

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c, planar power)
{
    const kd_real cosine = kd_cospi(c->omega * p->dt), sine = kd_sinpi(c->omega * p->dt);
    const planar w = {p->x, p->y};
    const planar even = product_of(c->even, power), odd = product_of(c->odd, power);
    p->px -= kd_fma(cosine, even.re, -sine * odd.re);
    p->py += kd_fma(cosine, even.im, -sine * odd.im);
    p->dE -= c->potential * kd_fma(sine, product_of(even, w).re, cosine * product_of(odd, w).re);
}

KD_FUNCTION void dipole(kd_particle *p, const kd_constants *c)
{
    const planar one = {1, 0};
    kick(p, c, one);
}

KD_FUNCTION void higher(kd_particle *p, const kd_constants *c)
{
    const planar w = {p->x, p->y};
    kick(p, c, raised(w, &c->order));
}
