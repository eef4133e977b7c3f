#define KD_STAGES(stage) KICK_STAGES(stage) stage(lossy_map, matrix)
#include "../common/magnet_kernel.h"
