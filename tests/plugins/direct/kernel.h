#define KD_COLUMNS(column) column(write, dE)
#define KD_STAGES(stage)
#include <kickdrift/kernel.h>

typedef struct {
    double unused;
} kd_constants;
