/* An extension of kd_setup, for an element that takes formulas as text. It offers the parser that
 * reads the lattice's own formulas, and leaves the meaning of names to the plugin.
 *
 *   formula = both {or both}             both = comparison {and comparison}
 *   comparison = sum [(< | <= | > | >= | == | !=) sum]
 *   sum = product {(+ | -) product}      product = signed {(* | /) signed}
 *   signed = (+ | -) signed | atom [(^ | **) signed]
 *   atom = number | name | name(formula {, formula}) | (formula)
 *
 * The comparisons, `and` and `or` exist only if `look_up` knows them as names with 2 arguments. */
#ifndef KICKDRIFT_EXT_FORMULAS_H
#define KICKDRIFT_EXT_FORMULAS_H

#include <kickdrift/plugin.h>

#define KD_EXT_FORMULAS "kickdrift.formulas/1"

enum {
    KD_TERM_PAIR = -8, /* the last two of three arguments */
    KD_TERM_NUMBER,
    KD_TERM_NEGATE,
    KD_TERM_ADD,
    KD_TERM_SUBTRACT,
    KD_TERM_MULTIPLY,
    KD_TERM_DIVIDE,
    KD_TERM_POWER
};

typedef struct kd_formula_term {
    int meaning;     /* one of the above; or from 0 on, what `look_up` has made of a name */
    int left, right; /* the indices of its arguments, which come before it, or -1 */
    double number;
} kd_formula_term;

typedef struct kd_parser kd_parser;
struct kd_parser {
    /* Gives a name its meaning, and returns how many arguments it takes, from 0 to 3. If the name
     * is unknown, it writes the cure into `fault` and returns -1. */
    int (*look_up)(kd_parser *parser, const char *name, int *meaning);
    kd_formula_term *terms;
    int room, count;
    char fault[512];
};

typedef struct kd_ext_formulas {
    /* Appends a formula's terms, of which the last is the whole. If the text is no formula, it
     * returns false, with the character and the reason in `fault`. */
    bool (*parse)(kd_parser *parser, const char *text);
} kd_ext_formulas;

#endif
