#include "../common/matched_kernel.h"
