#define KD_STAGES(stage) FRINGE_STAGES(stage) stage(lossy_map, fringe)
#include "../fringe_kernel.h"
