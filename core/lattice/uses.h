/* The numbers of a lattice that are formulas of variables, and their values from turn to turn. */
#pragma once

#include "parameters.h"

#include "formats/formula/variables.h"

#include <math.h>

/* A number that is a formula of variables. */
struct kd_use {
    const kd_formula *formula;
    kd_variables *variables;
    kd_range range;
    double *target;
    const void *self; /* of the element or wrapper whose `create` reads it, or NULL */
    int element;      /* or -1 */
    bool is_knob, moves;
    uint64_t stream;       /* of its random numbers */
    double next;           /* that `create` is to see */
    double first, last;    /* in turn 0, and as `create` last saw it */
    double extremes[2];    /* the least and the most in any turn */
    kd_moment reached[2];  /* when it has those */
    const kd_place *place; /* only if it moves */
};

/* Gives the reader the variables of the document. */
bool kd_read_variables(kd_reader *reader, const json_t *root, GError **error);

/* Brings those that move to a turn. It fails if one of them is not finite there. */
bool kd_variables_visit(kd_variables *all, kd_moment moment, const kd_place *root, GError **error);
/* The same for `shown`, if any plugin reads that. */
void kd_variables_show(kd_variables *all, kd_moment moment);
/* Reads a formula, in the place of what is `expected`, as the number of turn 0. `*made` becomes
 * NULL if it has no variables. */
bool kd_read_formula(kd_reader *reader, const char *text, const char *expected, kd_range range,
                     double *target, const kd_place *place, kd_use **made, GError **error);
/* The number in a turn. If it is out of range there, this fails and gives that of turn 0. */
bool kd_use_evaluate(const kd_use *use, kd_moment moment, double *value, GError **error);
/* Fails with the name of the program that the formula follows, and why it may not. */
bool kd_refuse_moving(const kd_use *use, const char *reason, GError **error);

/* Unlike ==, it tells 0 from -0. */
static inline bool kd_same_bits(double a, double b)
{
    return a == b && !signbit(a) == !signbit(b);
}
