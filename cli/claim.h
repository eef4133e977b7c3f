/* One command at a time may write a name. The file NAME.part-owner says which; it needs no lock,
 * and one that a dead process left is taken over. */
#pragma once

#include "cli.h"

typedef struct claim claim;

/* Returns an exit status. `*taken` stays NULL if this process has the claim already, or if no file
 * can be made there. */
int claim_take(claim **taken, const char *name, const char *target);
void claim_release(claim *own);
