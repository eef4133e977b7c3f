/* Running the kickdrift program as a user would. */
#pragma once

#include "support.h"

typedef struct {
    int status;
    char *out, *err;
} result;

void result_clear(result *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(result, result_clear)

/* Runs a shell command in a folder that holds ring.json. $K is the program, and $P the folder of
 * the tests' plugins. */
result shell(const char *command);
/* Its standard output and error must mention `out` and `err`. */
void expect(const char *command, int status, const char *out, const char *err);
