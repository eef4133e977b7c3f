/* A particle counts in bin floor((dt - from) bins/(to - from)), if there is such a bin. */
#define KD_COLUMNS(column) column(read, dt)
#define KD_STAGES(stage) stage(count, bin)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real from;     /* s */
    kd_real per_time; /* bins a second */
    kd_real bins;
} kd_constants;

KD_FUNCTION int32_t bin(const kd_particle *p, const kd_constants *c)
{
    const kd_real position = (p->dt - c->from) * c->per_time;
    return (int32_t)(((position >= 0) & (position < c->bins)) ? position : -1);
}
