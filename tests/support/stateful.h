/* What the tests of checkpoints and ranks share: a lattice with every kind of state, and ways to
 * compare two runs of it. */
#pragma once

#include "shell.h"

extern const char stateful_lattice[];
/* Writes it to busy.json, for BUSY. */
void write_stateful_lattice(void);
#define BUSY "busy.json --plugin-path \"$P\" --device cpu"

/* The bytes of a checkpoint of the tracker, which hold its whole state. */
GBytes *state_of(kd_tracker *tracker, const char *name);

/* Every dataset of the first run file must start the second's; with `whole`, be all of it. */
void assert_same_records(const char *name, const char *reference, bool whole);
int64_t turns_in(const char *name);
