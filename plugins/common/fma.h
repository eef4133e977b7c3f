/* Host code is built for any x86-64, where each fused multiply-add of the dialect's functions is a
 * call of the C library. A hot function with this mark gets a second copy, with the instruction.
 * Both give the same bits. */
#pragma once

#include <math.h>

#if defined __x86_64__ && defined __GLIBC__ && !defined __clang__
#define WITH_FMA __attribute__((target_clones("fma", "default")))
#else
#define WITH_FMA
#endif
