/* How far two trackers' beams and records are apart. */
#pragma once

#include "cli.h"

enum { MOST_COLUMNS = 32 };

typedef struct {
    double of_column[MOST_COLUMNS]; /* the largest, in rms spreads of the first beam */
    double of_records;              /* relative to the largest field of the same unit */
    int64_t alive;                  /* in both, when last compared */
    double of_losses;               /* the share of particles that were not lost alike */
} difference;

/* Raises each member of `worst` to the present difference. Only particles that live in both count.
 */
bool compare_beams(kd_tracker *const trackers[2], difference *worst, kd_error **error);

/* Keeps a tracker's records until they are compared. */
typedef struct {
    kd_tracker *tracker;
    GPtrArray *of_monitor; /* GArray of doubles */
} record_store;

void record_store_start(record_store *store, kd_tracker *tracker);
void record_store_clear(record_store *store);
/* Empties both. */
void compare_records(record_store stores[2], difference *worst);

double largest_of(const difference *found);
