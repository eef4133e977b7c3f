/* Runs the laps of many members in one launch. Each member's thread hands in a stretch and waits,
 * and one of those threads launches for all. A launch lasts a few milliseconds, so that members may
 * come and go, and whatever is left of a stretch goes on in the next. */
#pragma once

#include "arguments.h"
#include "context.h"

typedef struct kd_convoy kd_convoy;

typedef struct {
    kd_lap_arguments arguments;
    int stage_count;
    CUfunction function;
    int threads;
    size_t shared_bytes;
    int slots; /* blocks of that function that the card holds at once */
} kd_journey;

/* The context must outlast it, and be current for the rest. */
kd_convoy *kd_convoy_new(const kd_context *context);
void kd_convoy_free(kd_convoy *convoy);

/* The member's own stream must be idle. On return its laps are done. */
bool kd_convoy_travel(kd_convoy *convoy, const kd_journey *journey, GError **error);
