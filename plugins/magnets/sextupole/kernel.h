#define KD_STAGES(stage) KICK_STAGES(stage)
#include "../magnet_kernel.h"
