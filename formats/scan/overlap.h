/* Keys that name the same place in a lattice, as rf.voltage and elements[3].voltage may. This uses
 * only the public API, since the command has it too. */
#pragma once

#include <kickdrift/ensemble.h>

/* A message, for g_free, if a varied key leaves nothing of one before it or of one of the `fixed`
 * keys, which end with NULL; or else NULL. */
char *kd_find_overlap(const kd_lattice *lattice, const char *const *fixed,
                      const kd_members *members);
/* Whether setting `key` changes any of the places that a varied key has set. */
bool kd_reaches_varied_key(const kd_lattice *lattice, const char *key, const kd_members *members);
