/* A lattice's variables: their names, what each depends on, and their values. */
#pragma once

#include "formula.h"

#include "core/support/error.h"

#include <jansson.h>

typedef struct kd_program kd_program;
typedef struct kd_variables kd_variables;
typedef const kd_program *(*kd_program_reader)(void *reader, json_t *object, const kd_place *place,
                                               GError **error);

typedef struct {
    const char *name;
    const kd_formula *formula; /* NULL for a number or a program */
    const kd_program *program; /* or NULL */
    uint64_t stream;           /* of its formula's random numbers */
    bool moves;                /* it is a program, or depends on one */
    bool changed;              /* by the last kd_variables_set */
    bool lent;                 /* to a plugin, which reads `shown` if it moves */
    double shown;              /* in the turn for which programs were last followed */
} kd_variable;

typedef struct {
    int64_t turn;
    double time;
} kd_moment;

struct kd_variables {
    int count;
    kd_variable *list;    /* as they are written */
    double *values;       /* of each; those that move are for `moment` */
    int *order;           /* indices, each after those that it depends on */
    GArray *moving;       /* the same, of those that move */
    GPtrArray *programs;  /* of those that are programs */
    GHashTable *numbers;  /* indices plus 1, by name */
    GHashTable *formulas; /* all that have been read, by their text */
    kd_moment moment;
    int not_finite; /* the first that is so in that moment, or -1 */
    bool lends;     /* one that moves is lent */
};

/* It counts its owners, as a GRcBox. */
kd_variables *kd_variables_new(void);
void kd_variables_release(kd_variables *all);

/* The object, which may be NULL, outlasts them. A program is read once those that its points need
 * have their values. */
bool kd_variables_read(kd_variables *all, json_t *object, kd_program_reader read_program,
                       void *reader, const kd_place *place, GError **error);
/* A formula that stands in the place of what is `expected`. It lasts as long as the variables. */
const kd_formula *kd_variables_parse(kd_variables *all, const char *text, const char *expected,
                                     const kd_place *place, GError **error);

/* Gives one that is a plain number another, and marks all that follow as changed. Returns false if
 * one of those moves, is lent, or is not finite. */
bool kd_variables_set(kd_variables *all, int index, double value);
bool kd_formula_has_changed(const kd_formula *formula, const kd_variables *all);

/* The first of its variables that moves, or NULL. */
const kd_variable *kd_find_moving(const kd_formula *formula, const kd_variables *all);
/* For one that has such a variable: a program at the end of that chain. */
const kd_variable *kd_find_program(const kd_formula *formula, const kd_variables *all);

/* For a value that is not finite, or not within the `limits`. `turn` is -1 if it is so in all. */
bool kd_refuse_value(const kd_formula *formula, double value, const char *limits, int64_t turn,
                     const kd_place *place, GError **error);
