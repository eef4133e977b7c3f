/* NVRTC, behind a cache on disk. */
#pragma once

#include "core/support/error.h"

/* What cuModuleLoadData takes, for a compute capability such as 90. It needs no GPU. */
GBytes *kd_compile(const char *source, int capability, GError **error);
