/* What a tracker knows of its lattice's keys. */
#pragma once

#include "core/tracker/tracker.h"

/* The unit that is declared for the key, or NULL. */
const char *kd_find_unit_of_key(const kd_tracker *tracker, const char *key);
/* For each variable, whether any number of the lattice depends on it. The list is for g_free. */
bool *kd_find_used_variables(const kd_model *model);
