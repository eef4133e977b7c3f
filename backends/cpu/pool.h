/* Shares a loop among threads. An OpenMP loop ends only when all its threads have come by, and so
 * waits for any that another program has pushed off its core. Here the caller works too, and waits
 * only for items that have been begun. Each thread that calls has helpers of its own. */
#pragma once

#include <stdint.h>

/* The caller's seat is 0, and no two calls at once have the same one. */
typedef void (*kd_item_function)(void *user, int64_t item, int seat);

/* A thread starts on the same share of the items in each loop, which its caches may still hold, and
 * then helps with the others'. Seats are below `threads`. */
void kd_share_items(int threads, int64_t items, kd_item_function function, void *user);

/* As many of these threads as a limit on memory has room for, and at least 1. */
int kd_threads_that_fit(int wanted);
