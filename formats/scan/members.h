/* The members of an ensemble: members.c keeps them, values.c reads what is typed after --vary,
 * table.h reads a file of them, and spelling.c mends the letter case of that file's keys. */
#pragma once

#include "core/lattice/lattice.h"

#include <kickdrift/ensemble.h>

/* What a table has said or assumed about a key, which only the lattice can bear out. */
typedef enum {
    KD_CLAIM_UNIT,       /* its values were converted from this unit */
    KD_CLAIM_MENTION,    /* they have none, but a title or a comment names this one */
    KD_CLAIM_NO_VARIABLE /* a row with this word was taken for units or for a summary */
} kd_claim_kind;

typedef struct {
    kd_claim_kind kind;
    char *word, *file;
    int64_t line;
} kd_unit_claim;

typedef struct {
    char *name;
    size_t axis;
    GPtrArray *values; /* one for each row of its axis */
    GArray *claims;    /* of kd_unit_claim; NULL unless it is from a table */
} kd_varied_key;

struct kd_members {
    GArray *keys; /* of kd_varied_key */
    GArray *rows; /* of int64_t, for each axis */
    int64_t count;
};
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_members, kd_members_free)

static inline kd_varied_key *kd_members_key(const kd_members *members, guint index)
{
    return &g_array_index(members->keys, kd_varied_key, index);
}

/* Fails if an axis of so many rows would make too many members, or not fit in memory. */
bool kd_members_check_growth(const kd_members *members, const char *subject, double rows,
                             GError **error);
kd_members *kd_members_copy(const kd_members *members, GError **error);
uint32_t kd_members_checksum(const kd_members *members);
/* As in "member 3 (beam.intensity=2e11)". */
char *kd_members_describe(const kd_members *members, int64_t member);
/* A message that opens with that, if any key is varied. */
char *kd_members_blame(const kd_members *members, int64_t member, const char *message);

/* The fewest digits that give the number back. */
char *kd_spell_number(double number);
/* A number in any of the ways that people write one, or else the text as it is. */
char *kd_spell_value(const char *text);

/* Gives the keys from tables the letter case of the lattice's names and the plugins' keys. */
void kd_members_mend_case(kd_members *members, const kd_lattice *lattice,
                          const kd_registry *registry);
