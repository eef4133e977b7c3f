/* A file that appears whole or not at all is written as a draft beside its place, then renamed. The
 * program has a copy of this of its own. A result of type int is an errno, or 0. */
#pragma once

#include <stdint.h>

/* The absolute path, with links followed even to a file that is not there yet. */
char *kd_follow_links(const char *name);

/* Makes an empty draft, with the mode of any file at `target`, which must be a regular one. The
 * caller frees `*draft`, which a failure leaves as it was. With no `descriptor` it is closed. */
int kd_draft_make(const char *target, char **draft, int *descriptor);
/* Whether the disk has room for that many bytes now, where the file system can tell. */
int kd_draft_check_room(const char *draft, int64_t bytes);
/* The first waits for the disk. The second then gives the draft its name, for good. */
int kd_draft_sync(const char *draft);
int kd_draft_rename(const char *draft, const char *target);

/* In seconds. One that was last written longer ago is taken to be a dead process's. */
enum { KD_ANY_DRAFT = -1, KD_STALE_DRAFT = 3600 };
void kd_remove_drafts(const char *target, int older_than);
