/* The turns in which bunches are injected, and which of their buckets are alike. */
#pragma once

#include <kickdrift/plugin.h>
#include <math.h>
#include <string.h>

/* The first after that turn, or -1. */
static inline int64_t next_injection(const kd_setup *setup, int64_t after)
{
    int64_t next = -1;
    for (int64_t i = 0; i < setup->bunch_count; i++)
        if (setup->bunches[i].turn > after && (next < 0 || setup->bunches[i].turn < next))
            next = setup->bunches[i].turn;
    return next;
}

enum { RF_POINTS = 257, KEPT_BUCKETS = 64 };

/* The last few kinds of bucket, by the RF over two periods. */
typedef struct {
    int64_t count;
    int64_t bunch[KEPT_BUCKETS];
    double gain[KEPT_BUCKETS][RF_POINTS];
} known_buckets;

static inline bool is_alike(const double *one, const double *other)
{
    double largest = 0, difference = 0;
    for (int i = 0; i < RF_POINTS; i++) {
        const double size = fabs(one[i]), apart = fabs(one[i] - other[i]);
        largest = size > largest ? size : largest;
        difference = apart > difference ? apart : difference;
    }
    return difference <= 1e-7 * largest;
}

/* Finds, for each bunch of the turn that is being visited, the first that meets the same RF, which
 * may be itself. The first bucket is near `center`. */
static inline bool find_like_buckets(kd_setup *setup, double center, known_buckets *known,
                                     int64_t *like)
{
    const kd_bunch *first = NULL;
    double pitch = 0;
    for (const kd_bunch *own = setup->bunches; own < setup->bunches + setup->bunch_count; own++) {
        if (own->turn != setup->reference->turn)
            continue;
        if (first)
            pitch = (own->place - first->place) / (double)(own->bucket - first->bucket);
        else
            first = own;
    }
    known->count = 0;
    for (int64_t i = 0; i < setup->bunch_count; i++) {
        const int64_t kept = known->count < KEPT_BUCKETS ? known->count : KEPT_BUCKETS;
        double gain[RF_POINTS];
        if (setup->bunches[i].turn != setup->reference->turn)
            continue;
        if (!setup->sample_gain(setup, center + setup->bunches[i].place - pitch,
                                2 * pitch / RF_POINTS, RF_POINTS, gain, NULL))
            return false;
        int64_t k = 0;
        while (k < kept && !is_alike(known->gain[k], gain))
            k++;
        if (k == kept) {
            k = known->count++ % KEPT_BUCKETS;
            known->bunch[k] = i;
            memcpy(known->gain[k], gain, sizeof gain);
        }
        like[i] = known->bunch[k];
    }
    return true;
}
