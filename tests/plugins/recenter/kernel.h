/* A whole-beam stage: takes the first particle's dE off all the others. */
#define KD_COLUMNS(column) column(write, dE)
#define KD_STAGES(stage)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real share;
} kd_constants;

#ifdef KD_EMBEDDED
KD_KERNEL(subtract)(kd_real *dE, const int64_t *state, int64_t count, kd_real share)
{
    const int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 0 && i < count && (!state || state[i] > 0))
        dE[i] -= share * dE[0];
}
#endif
