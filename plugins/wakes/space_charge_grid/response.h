/* Green's function, averaged over a cell (Qiang et al., PRST-AB 9, 044204), which stays right for
 * cells of any shape. It is -ln r^2 in two dimensions, and 1/r in three. */
#pragma once

#include "survey.h"

/* Both are integrals from the origin, and so odd in each coordinate. */
KD_FUNCTION double planar_primitive(double x, double y)
{
    const double angle = kd_atan2_double(y, x);
    return x * y * (3 - kd_log_double(x * x + y * y)) - x * x * angle -
           y * y * (1.5707963267948966 - angle);
}

KD_FUNCTION double solid_term(double x, double y, double z, double r)
{
    return y * z * kd_log_double((x + r) / kd_sqrt_double(y * y + z * z)) -
           x * x / 2 * kd_atan2_double(y * z, x * r);
}

KD_FUNCTION double solid_primitive(double x, double y, double z)
{
    const double r = kd_sqrt_double(x * x + y * y + z * z);
    return solid_term(x, y, z, r) + solid_term(y, z, x, r) + solid_term(z, x, y, r);
}

/* The primitive at the outer corner of each cell. */
KD_FUNCTION void integrate(int32_t item, const kd_constants *c)
{
    const cell_shape *shape = (const cell_shape *)(c->response + c->lags);
    if (shape->is_new == 0)
        return;
    const int32_t row = item / c->grid.nodes[0], plane = row / c->grid.nodes[1];
    const double x = (item % c->grid.nodes[0] + 0.5) * shape->cell[0],
                 y = (row % c->grid.nodes[1] + 0.5) * shape->cell[1];
    c->corners[item] = c->grid.dimensions == 2
                           ? planar_primitive(x, y)
                           : solid_primitive(x, y, (plane + 0.5) * shape->cell[2]);
}

KD_FUNCTION double along_row(const double *corner, int32_t i)
{
    return corner[0] - (i > 0 ? corner[-1] : -corner[0]);
}

KD_FUNCTION double over_plane(const double *corner, int32_t i, int32_t j, int32_t nx)
{
    return along_row(corner, i) - (j > 0 ? along_row(corner - nx, i) : -along_row(corner, i));
}

/* Round the ring, a plane acts by the shorter way. */
KD_FUNCTION void average(int32_t item, const kd_constants *c)
{
    const cell_shape *shape = (const cell_shape *)(c->response + c->lags);
    if (shape->is_new == 0)
        return;
    const int32_t nx = c->grid.nodes[0], plane = nx * c->grid.nodes[1], nz = c->grid.nodes[2];
    const int32_t i = item % nx, j = item % plane / nx, lag = item / plane;
    const int32_t k = shape->wraps != 0 && nz - lag < lag ? nz - lag : lag;
    const double *corner = c->corners + (int64_t)k * plane + item % plane;
    double sum = over_plane(corner, i, j, nx);
    if (c->grid.dimensions == 3)
        sum -= k > 0 ? over_plane(corner - plane, i, j, nx) : -sum;
    c->response[item] = sum / (shape->cell[0] * shape->cell[1] * shape->cell[2]);
}
