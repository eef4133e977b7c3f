#pragma once

#include "core/support/error.h"

typedef struct {
    size_t bytes;
    const char *words; /* that follow "the limit is" */
} kd_file_limit;

/* The text of a file in UTF-8, less a byte-order mark, with a 0 after them. */
char *kd_read_file(const char *file, const kd_file_limit *limit, size_t *size, GError **error);
