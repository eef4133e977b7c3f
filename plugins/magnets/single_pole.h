/* For thin kicks that vary in time, and take a map for each order that they have. Those maps
 * commute, since none changes x, y or dt. For kernel files. */
#pragma once

#include <kickdrift/kernel.h>

enum { HIGHEST_POLE = 20 };

typedef struct {
    kd_real re, im;
} planar;

KD_FUNCTION planar product_of(planar a, planar b)
{
    const planar product = {kd_fma(a.re, b.re, -a.im * b.im), kd_fma(a.re, b.im, a.im * b.re)};
    return product;
}

/* An order in binary. The digits are reals, so that a product can select by them. */
typedef struct {
    kd_real digits[5];
} pole_order;

KD_FUNCTION pole_order order_of(int n)
{
    pole_order order;
    for (int bit = 0; bit < 5; bit++)
        order.digits[bit] = (kd_real)((n >> bit) & 1);
    return order;
}

/* (x + i y)^n */
KD_FUNCTION planar raised(planar w, const pole_order *n)
{
    planar power = {1, 0};
    KD_UNROLL
    for (int bit = 0; bit < 5; bit++) {
        const planar factor = {kd_fma(n->digits[bit], w.re, 1 - n->digits[bit]),
                               n->digits[bit] * w.im};
        power = product_of(power, factor);
        w = product_of(w, w);
    }
    return power;
}
