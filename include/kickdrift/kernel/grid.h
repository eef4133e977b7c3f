/* Finds a particle on a grid of kickdrift/ext/grids.h, and looks values up there. For kernel files.
 * The host's deposit uses the same weights, so a particle's own field does not kick it. */
#ifndef KICKDRIFT_KERNEL_GRID_H
#define KICKDRIFT_KERNEL_GRID_H

#include <kickdrift/kernel/math.h>

/* Node (i, j, k) is the item i + nodes[0] (j + nodes[1] k), and all with one k are a plane. */
typedef struct kd_grid {
    int32_t nodes[3];
    int32_t dimensions; /* 3; or 2 if a convolution takes each plane by itself */
} kd_grid;

/* A box is so many doubles, which say where a grid lies. Along axis a, a coordinate u is at the
 * node (u - box[KD_BOX_ORIGIN + a]) box[KD_BOX_SCALE + a]. Unless box[KD_BOX_WRAPS] is 0, the first
 * plane follows the last. An axis that does not wrap holds particles from node 1 to its last but
 * one, so that each has neighbours for a slope. */
enum { KD_BOX_ORIGIN = 0, KD_BOX_SCALE = 3, KD_BOX_WRAPS = 6, KD_BOX_LENGTH = 8 };

typedef struct {
    bool in_planes;    /* the third coordinate is on the grid; only then do `planes` hold */
    bool inside;       /* all three are; only then does the rest hold */
    int32_t planes[2]; /* below and above */
    int32_t corner;    /* the lowest of its four nodes, within a plane */
    double share[3];   /* of the upper node, along each axis */
} kd_spot;

KD_FUNCTION kd_spot kd_grid_locate(const kd_grid *grid, const double *box, double first,
                                   double second, double third)
{
    const int32_t planes = grid->nodes[2];
    const bool wraps = box[KD_BOX_WRAPS] != 0;
    const double u = (first - box[KD_BOX_ORIGIN]) * box[KD_BOX_SCALE];
    const double v = (second - box[KD_BOX_ORIGIN + 1]) * box[KD_BOX_SCALE + 1];
    double w = (third - box[KD_BOX_ORIGIN + 2]) * box[KD_BOX_SCALE + 2];
    if (wraps) {
        w -= planes * kd_floor_double(w / planes);
        w = w < 0 || w >= planes ? 0 : w; /* by rounding */
    }
    kd_spot spot = {wraps ? w >= 0 : w >= 1 && w < planes - 2, false, {0, 0}, 0, {0, 0, 0}};
    if (!spot.in_planes)
        return spot;
    spot.planes[0] = (int32_t)w;
    spot.planes[1] = spot.planes[0] + 1 < planes ? spot.planes[0] + 1 : 0;
    spot.share[2] = w - spot.planes[0];
    spot.inside = u >= 1 && u < grid->nodes[0] - 2 && v >= 1 && v < grid->nodes[1] - 2;
    if (!spot.inside)
        return spot;
    spot.corner = (int32_t)u + grid->nodes[0] * (int32_t)v;
    spot.share[0] = u - (int32_t)u;
    spot.share[1] = v - (int32_t)v;
    return spot;
}

KD_FUNCTION double kd_grid_blend(double lower, double upper, double share)
{
    return kd_fma_double(upper - lower, share, lower);
}

/* Of the four nodes round a spot that is inside, in the plane on one `side`, the first of a `row`
 * (both 0 or 1). */
KD_FUNCTION int64_t kd_grid_node(const kd_grid *grid, const kd_spot *spot, int side, int row)
{
    return (spot->planes[side] * grid->nodes[1] + row) * grid->nodes[0] + spot->corner;
}

/* Finds the values at a spot that is inside, by linear weights. `buffer` starts with `width` of
 * them for each node, side by side. A GPU fetches them in pairs if that number is even. */
KD_FUNCTION void kd_grid_look_up(const kd_grid *grid, const double *buffer, int width,
                                 const kd_spot *spot, double *found)
{
    const double *rows[4];
    KD_UNROLL
    for (int k = 0; k < 4; k++) {
        const double *node = buffer + width * kd_grid_node(grid, spot, k / 2, k % 2);
        rows[k] = width % 2 ? node : (const double *)__builtin_assume_aligned(node, 16);
    }
    KD_UNROLL
    for (int item = 0; item < width; item++) {
        double along[4];
        KD_UNROLL
        for (int k = 0; k < 4; k++)
            along[k] = kd_grid_blend(rows[k][item], rows[k][width + item], spot->share[0]);
        found[item] =
            kd_grid_blend(kd_grid_blend(along[0], along[1], spot->share[1]),
                          kd_grid_blend(along[2], along[3], spot->share[1]), spot->share[2]);
    }
}

#endif
