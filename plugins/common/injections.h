/* The turns in which bunches are injected, for distributions. */
#pragma once

#include <kickdrift/plugin.h>

/* The first after that turn, or -1. */
static inline int64_t next_injection(const kd_setup *setup, int64_t after)
{
    int64_t next = -1;
    for (int64_t i = 0; i < setup->bunch_count; i++)
        if (setup->bunches[i].turn > after && (next < 0 || setup->bunches[i].turn < next))
            next = setup->bunches[i].turn;
    return next;
}
