/* A nameless file in which members wait, each as a whole checkpoint. Any thread may use it. */
#pragma once

#include "formats/checkpoint/archive.h"

typedef struct {
    char *folder, *name; /* the second is for messages */
    FILE *stream;        /* NULL until it is needed */
    GMutex lock;
} kd_spool;

/* A part of the spool; none if `size` is 0. */
typedef struct {
    int64_t offset, size;
} kd_slot;

void kd_spool_init(kd_spool *spool, const char *folder);
void kd_spool_clear(kd_spool *spool);

bool kd_spool_save(kd_spool *spool, kd_tracker *tracker, kd_slot *slot, GError **error);
/* Messages call the state `name`. */
bool kd_spool_restore(kd_spool *spool, kd_slot slot, const char *name, kd_tracker *tracker,
                      GError **error);
/* Gives the slot's room back to the disk. */
void kd_spool_release(kd_spool *spool, kd_slot *slot);

/* The first adds bytes to a slot that is the last one, or none yet; no other thread may then save.
 */
bool kd_spool_extend(kd_spool *spool, kd_slot *slot, const void *bytes, size_t size,
                     GError **error);
bool kd_spool_read(const kd_spool *spool, int64_t offset, void *bytes, size_t size, GError **error);
