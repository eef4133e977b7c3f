#pragma once

#include "core/support/error.h"

#include <jansson.h>

enum { KD_LATTICE_FORMAT = 1, KD_LARGEST_LATTICE = 256 << 20 /* bytes */ };

#define KD_JSON(...) #__VA_ARGS__
#define KD_SECTIONS                                                                                \
    "$schema", "format", "variables", "ring", "beam", "definitions", "elements", "changes",        \
        "spread", "transfer"
/* Says which file a part of the document was included from, relative to the lattice. */
#define KD_FILE_KEY "$file"

struct kd_lattice {
    json_t *root; /* an object */
    char *file;
    GPtrArray *included; /* the files, as they can be opened */
    json_t *defaults; /* NULL, or by type those that a resumed run keeps from an earlier version */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_lattice, kd_lattice_free)

/* NULL if memory runs out. */
kd_lattice *kd_lattice_copy(const kd_lattice *lattice);

/* As json_loadb, but it tells a lack of memory from a fault in the text. */
json_t *kd_parse_json(const char *text, size_t size, size_t flags, json_error_t *fault,
                      bool *cramped);

/* A path that stands in `file`, as it can be opened. */
char *kd_path_beside(const char *file, const char *path);
