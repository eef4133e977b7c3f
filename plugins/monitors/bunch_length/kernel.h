/* It has no stage of its own: the record is a copy of the profile's counts. */
#define KD_STAGES(stage)
#include <kickdrift/kernel.h>

typedef struct {
    double stretch;
} kd_constants;
