/* The options by which a command is given its members. */
#pragma once

#include "cli.h"

#include <kickdrift/ensemble.h>

typedef struct {
    char **varied, **tables;
    kd_members *members; /* once they are read; there may be none */
} member_options;

void member_options_add(member_options *given, GOptionContext *options, char **table_name);
/* Returns an exit status. */
int member_options_read(member_options *given);
/* Refuses a key that is both set and varied. */
int member_options_check_settings(const job *work, const kd_ensemble *ensemble);
void member_options_clear(member_options *given);
/* What a file is to the members, such as "table of members", or NULL if it is no input. */
const char *member_options_find_input(const member_options *given, const kd_ensemble *ensemble,
                                      const char *name);
