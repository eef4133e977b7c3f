/* What the libFuzzer harnesses share. */
#pragma once

#include <glib.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Cuts the input at each "\n====\n", and writes a part to each of the files, in the process's own
 * folder. The last takes the rest, and one with no part is removed. */
void write_parts(const uint8_t *data, size_t size, const char *const *files);
