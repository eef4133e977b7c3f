/* An extension of kd_setup, for an element that wants to know of the lattice's variables.
 *
 * None needs to. If a number that only `create` reads follows a program, the core runs `create`
 * again in each turn in which it changes, and asks for the same stages and sizes each time. So that
 * they stay, `simplify` is false in any element with a formula of variables for such a number. */
#ifndef KICKDRIFT_EXT_VARIABLES_H
#define KICKDRIFT_EXT_VARIABLES_H

#include <kickdrift/plugin.h>

#define KD_EXT_VARIABLES "kickdrift.variables/1"

typedef struct kd_ext_variables {
    /* Whether a number of the parameters, in `self` or in a list, is a formula of variables. Either
     * way, `extremes` gets its least and its most in any turn, unless it is NULL. */
    bool (*varies)(kd_setup *setup, const double *number, double extremes[2]);
    /* What `simplify` would be without variables, for one that asks `varies` of each number. */
    bool (*may_simplify)(kd_setup *setup);
    /* The variable of that name, or NULL. The core sets it before each call of `turn`. */
    const double *(*find)(kd_setup *setup, const char *name);
    /* A source must call this for each KD_PROGRAM that its wake depends on, so that a new number
     * makes the wake anew. Returns whether it follows a program; see KD_EXT_MOVING_SOURCES. */
    bool (*shapes_wake)(kd_setup *setup, const double *number);
} kd_ext_variables;

static inline const kd_ext_variables *kd_variables_of(kd_setup *setup)
{
    return (const kd_ext_variables *)setup->extension(setup, KD_EXT_VARIABLES);
}

#endif
