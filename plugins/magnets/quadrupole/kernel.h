#define KD_STAGES(stage) KICK_STAGES(stage) stage(lossy_map, matrix)
#include "../magnet_kernel.h"
