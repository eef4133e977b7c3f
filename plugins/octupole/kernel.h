#define KD_STAGES(stage) KICK_STAGES(stage)
#include "../common/magnet_kernel.h"
