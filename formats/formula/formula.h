/* A formula of numbered variables, with the functions that a lattice may use. */
#pragma once

#include "draws.h"
#include "parser.h"

#include <glib.h>

enum { KD_LONGEST_FORMULA = 1 << 20 }; /* bytes */

/* For a formula in a message: the format, and its arguments. */
#define KD_QUOTED "\"%.*s%s\""
#define KD_QUOTE(text) kd_quoted_length(text), (text), (text)[kd_quoted_length(text)] ? "..." : ""
int kd_quoted_length(const char *text);

/* It is one block of memory, for g_free. */
typedef struct {
    const char *text;
    int count;
    kd_formula_term terms[];
} kd_formula;

/* `numbers` has each variable's name, with its index plus 1. If the text is no formula, it returns
 * NULL, with the reason in `*fault` for g_free. */
kd_formula *kd_formula_new(const char *text, GHashTable *numbers, char **fault);

/* Each random number in it is drawn from a substream of its own. */
double kd_formula_value(const kd_formula *formula, const double *variables, uint64_t stream);

/* The index of the variable that a term stands for, or a negative number. */
int kd_term_variable(const kd_formula_term *term);

/* Whether the name is that of a function or a constant. */
bool kd_is_built_in(const char *name);

/* The cure for a name that is not among `numbers`. */
char *kd_suggest_variable(const char *name, GHashTable *numbers);
