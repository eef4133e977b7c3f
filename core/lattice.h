#pragma once

#include "error.h"

#include <jansson.h>

enum { KD_LATTICE_FORMAT = 1 };

#define KD_JSON(...) #__VA_ARGS__

struct kd_lattice {
    json_t *root; /* an object */
    char *file;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_lattice, kd_lattice_free)

/* NULL if memory runs out. */
kd_lattice *kd_lattice_copy(const kd_lattice *lattice);

/* The object that holds a key as kd_lattice_set takes it, or NULL; `member` is the key's end. */
json_t *kd_lattice_find_owner(const kd_lattice *lattice, const char *key, char **member);

/* The first unnamed element of a type goes by the type, the next by type_2, and so on, passing over
 * the keys of `taken`. `number` starts at 0 for each type. */
char *kd_next_name(const char *type, guint *number, GHashTable *taken);
