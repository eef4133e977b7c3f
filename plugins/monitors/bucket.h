/* The buckets of all RF systems in one turn, as a table over one period of their sum. For kernel
 * files; bucket_table.h fills it. */
#pragma once

#include <kickdrift/kernel.h>

/* A particle is inside if (scale (dE - center))^2 is below the table's value at its dt. */
typedef struct {
    kd_real per_period; /* 1/s */
    kd_real points;     /* 0 in a turn for which no table was made */
    kd_real center;     /* eV, the dE of the closed orbit */
    kd_real scale;      /* the root of half the slip of a turn, in s/eV */
} bucket_layout;
