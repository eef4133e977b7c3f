/* The host's side of single_pole.h. */
#pragma once

#include "single_pole.h"

#include <kickdrift/plugin.h>

typedef struct {
    kd_numbers normal, skew;
    int count, orders[HIGHEST_POLE + 1]; /* of the maps, whose constants are in this order */
} pole_list;

/* For a struct that opens with a pole_list. */
#define POLE_PARAMETERS                                                                            \
    {KD_PARAMETER(pole_list, normal, KD_NUMBERS), .unit = "1/m^n", .absent = "none",               \
     .help = "peak integrated strengths from order 0 on, MAD's knl"},                              \
    {                                                                                              \
        KD_PARAMETER(pole_list, skew, KD_NUMBERS), .unit = "1/m^n", .absent = "none",              \
                                                   .help = "the same for skew fields, MAD's ksl"   \
    }

static inline double of_order(kd_numbers list, int n)
{
    return n < list.count ? list.values[n] : 0;
}

static inline double over_factorial(int n)
{
    return n > 1 ? over_factorial(n - 1) / n : 1;
}

/* Adds the map "dipole" for order 0, and "higher" for each other order that is in use. */
static inline bool add_poles(pole_list *poles, kd_setup *setup, bool has_dipole)
{
    for (int n = 0; n == 0 || n < poles->normal.count || n < poles->skew.count; n++) {
        const bool acts = of_order(poles->normal, n) != 0 || of_order(poles->skew, n) != 0;
        if (acts && n > HIGHEST_POLE)
            return setup->fail(setup, of_order(poles->normal, n) != 0 ? "normal" : "skew",
                               "it has order %d, but the highest is %d", n, HIGHEST_POLE);
        if (!acts && !(n == 0 && has_dipole) && (setup->simplify || n > HIGHEST_POLE))
            continue;
        if (!setup->add_map_with(setup, n > 0 ? "higher" : "dipole", poles->count))
            return false;
        poles->orders[poles->count++] = n;
    }
    return true;
}
