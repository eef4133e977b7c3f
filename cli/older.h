/* The file that an output is about to replace: what it is, and how it is kept. */
#pragma once

#include "cli.h"

/* Refuses a checkpoint, and a lattice unless `for_lattice`. Returns an exit status. */
int older_check(const char *name, bool for_lattice);
/* Whether `draft` is a result of the same kind; a lattice is like no other. */
bool older_is_alike(const char *target, const char *draft);
/* Gives it a second name, which the caller frees; or returns NULL, with errno. */
char *older_keep(const char *target);
/* Whether it is a run file with the same lattice and options as the checkpoint. */
bool older_is_of_run(const char *target, const char *checkpoint);
