#pragma once

#include "error.h"

#include <jansson.h>

enum { KD_LATTICE_FORMAT = 1 };

struct kd_lattice {
    json_t *root; /* an object */
    char *file;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)
