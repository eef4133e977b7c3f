/* The elements of a lattice in their order, with definitions and repeats spelt out and each named.
 */
#pragma once

#include "parameters.h"

enum { KD_MOST_ELEMENTS = 2000000, KD_MOST_NESTING = 32 };

typedef struct {
    json_t *object;    /* with a "type", unless the lattice is wrong */
    json_t *written;   /* in the document: the same, or a "use" that changes a definition */
    json_t *unchanged; /* `object`, but for the lattice's "changes" to this copy */
    const kd_place *place;
    const char *file; /* that its paths are relative to; NULL for the lattice's own */
    const char *stem; /* its "name", or else its definition's, or else its type */
    const char *name;
    enum { KD_BY_OWN_NAME, KD_BY_DEFINITION, KD_BY_TYPE } naming;
    int first_copy;   /* the first entry that is written in the same place */
    int later_copies; /* 0 in all but the first */
} kd_entry;

typedef struct {
    GArray *entries;
    GPtrArray *memory;
    GHashTable *homes;  /* for each text of a "use", the file that it stands in */
    GHashTable *names;  /* the entries by their names */
    GHashTable *firsts; /* the first entries by `written` */
    GHashTable *bases;  /* the set of those `written` that a "use" or "changes" changes */
    json_t *copies;     /* a list of the objects that are not in the document */
} kd_sequence;

/* It points into the lattice. The reader has its variables, or else reads them if need be. */
kd_sequence *kd_sequence_new(const kd_lattice *lattice, kd_reader *reader, GError **error);
void kd_sequence_free(kd_sequence *sequence);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_sequence, kd_sequence_free)

/* keys.c: the root, or the element that a key starts with; and the steps from there. With the
 * lattice's `sequence`, which may be NULL, that takes no search. */
json_t *kd_lattice_enter(const kd_lattice *lattice, const kd_sequence *sequence, const char *key,
                         char ***steps, GError **error);
char **kd_split_key(const char *key);
/* One step into a list or an object, or NULL. */
json_t *kd_json_step(const json_t *node, const char *step);
/* Objects on the way are made if they are missing; a wrong key is found out by the tracker. */
bool kd_json_set_path(json_t *node, char **steps, json_t *value);

typedef struct {
    json_t *value;
    char operation; /* '+' or '*' with the old value, or 0 */
} kd_edit;

bool kd_apply_edit(json_t *node, char **steps, const kd_edit *asked);

/* families.c: the entries that a key starts with, as one copy or a pattern, or NULL; and the `rest`
 * of it. */
GPtrArray *kd_find_family(const kd_sequence *sequence, const char *key, const char **rest);
bool kd_set_family(kd_lattice *lattice, const kd_sequence *sequence, const GPtrArray *family,
                   char **steps, const kd_edit *asked);
/* Gives `target` the element's member that the steps lead into, with the setting made in it. */
bool kd_set_member(json_t *target, const json_t *element, char **steps, const kd_edit *asked);

static inline json_t *kd_changes_of(const kd_lattice *lattice, const kd_entry *entry)
{
    return json_object_get(json_object_get(lattice->root, "changes"), entry->name);
}

static inline kd_entry *kd_sequence_at(const kd_sequence *sequence, guint index)
{
    return &g_array_index(sequence->entries, kd_entry, index);
}
