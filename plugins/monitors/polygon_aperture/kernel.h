/* Keeps a particle from which a ray along x crosses an odd number of sides. */
#define KD_COLUMNS(column) column(read, x) column(read, y)
#define KD_BUFFERS(buffer) buffer(read, corners)
#define KD_STAGES(stage) stage(lossy_map, polygon)
#include "../../common/frame.h"

typedef struct {
    kd_real x, y; /* m */
} corner;

typedef struct {
    corner center;
    kd_real clear2; /* m^2: no side comes nearer to the centre than its root, and that is inside */
    int32_t count;
    const corner *corners; /* the first comes again at the end */
} kd_constants;

KD_FUNCTION bool encloses(const corner *corners, int32_t count, kd_real x, kd_real y)
{
    int32_t crossings = 0;
    for (int32_t i = 0; i < count; i++) {
        const corner from = corners[i], to = corners[i + 1];
        const kd_real side = (to.x - from.x) * (y - from.y) - (to.y - from.y) * (x - from.x);
        crossings +=
            ((from.y <= y) & (y < to.y) & (side > 0)) | ((to.y <= y) & (y < from.y) & (side < 0));
    }
    return crossings % 2 == 1;
}

KD_FUNCTION bool polygon(kd_particle *p, const kd_constants *c)
{
    const kd_real x = p->x - c->center.x, y = p->y - c->center.y;
    return kd_fma(x, x, y * y) < c->clear2 || encloses(c->corners, c->count, p->x, p->y);
}
