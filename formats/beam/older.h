/* The file that an output is about to replace: what it is, and how it is kept. The program has a
 * copy of this of its own. */
#pragma once

#include <stdbool.h>

/* Follows the file's name in a refusal, with what older_name_work says. */
#define OLDER_REFUSAL "%s: that would replace a %s; name another file, or remove this one"

/* Whether it exists and is not empty. */
bool older_has_content(const char *name);
/* What it is, if it is a checkpoint or a lattice; otherwise NULL. */
const char *older_name_work(const char *name);
bool older_is_lattice(const char *name);

/* Whether there is nothing to lose, or `draft` is a result of the same kind; a lattice is like no
 * other. `kind_of_hdf5` is only called if both are HDF5. */
bool older_is_alike(const char *target, const char *draft, char *(*kind_of_hdf5)(const char *name));
/* Gives it a second name, which the caller frees; or returns NULL, with errno. */
char *older_keep(const char *target);
