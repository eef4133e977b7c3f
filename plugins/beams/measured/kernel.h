#include "../matched_kernel.h"
