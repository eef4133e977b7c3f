/* A lattice's variables, and the numbers in it that are formulas of them. */
#pragma once

#include "parameters.h"

#include "formats/formula/formula.h"

typedef struct {
    const char *name;
    const kd_formula *formula; /* NULL for a number or a program */
    const kd_program *program; /* or NULL */
    bool moves;                /* it is a program, or depends on one */
    bool changed;              /* by the last kd_variables_set */
    bool lent;                 /* to a plugin, which reads `shown` */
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

/* A number that is a formula of variables. */
struct kd_use {
    const kd_formula *formula;
    kd_variables *variables;
    kd_range range;
    double *target;
    const void *self; /* of the element or wrapper whose `create` reads it, or NULL */
    int element;      /* or -1 */
    bool is_knob, moves;
    double first, last;    /* in turn 0, and as `create` last saw it */
    double extremes[2];    /* the least and the most in any turn */
    kd_moment reached[2];  /* when it has those */
    const kd_place *place; /* only if it moves */
};

/* Gives the reader the variables of the document. */
bool kd_read_variables(kd_reader *reader, const json_t *root, GError **error);
void kd_variables_release(kd_variables *variables);

/* Brings those that move to a turn. It fails if one of them is not finite there. */
bool kd_variables_visit(kd_variables *variables, kd_moment moment, const kd_place *root,
                        GError **error);
/* Gives one that is a plain number another, and marks all that follow as changed. Returns false if
 * one of those moves, or is not finite. */
bool kd_variables_set(kd_variables *variables, int index, double value);
bool kd_formula_has_changed(const kd_formula *formula, const kd_variables *variables);

/* Reads a formula, in the place of what is `expected`, as the number of turn 0. `*made` becomes
 * NULL if it has no variables. */
bool kd_read_formula(kd_reader *reader, const char *text, const char *expected, kd_range range,
                     double *target, const kd_place *place, kd_use **made, GError **error);
/* The number in a turn. If it is out of range there, this fails and gives that of turn 0. */
bool kd_use_evaluate(const kd_use *use, kd_moment moment, double *value, GError **error);
/* Fails with the name of the program that the formula follows, and why it may not. */
bool kd_refuse_moving(const kd_use *use, const char *reason, GError **error);
