/* An Xsuite line's knobs. xsuite_formulas.c translates its variables and their formulas, and
 * xsuite_knobs.c finds the keys of our elements that these drive. */
#pragma once

#include "xsuite.h"

/* How tightly a formula's last operation binds. */
typedef enum { SUM, PRODUCT, SIGNED, POWER, ATOM } binding;

typedef struct {
    char *text; /* in our syntax, for g_free; NULL if there is no translation */
    binding binds;
} formula;

/* An item of "_var_manager". */
typedef struct {
    const char *target, *source; /* in Python's syntax */
    char *name;                  /* of the variable or the element */
    char **steps;                /* to the element's attribute, as "knl" and "1" */
    formula made;
    double value;
    bool translated, constant, frozen;
} assignment;

typedef struct knobs knobs;

/* Gives the lattice its variables; NULL with an error. `elements` has the elements by name. */
knobs *knobs_new(line *out, const json_t *holder, const char *line_name, json_t *elements,
                 bool follow_time);
void knobs_free(knobs *all);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(knobs, knobs_free)

/* The assignments to an element's attributes, or NULL. */
GPtrArray *knobs_of_element(const knobs *all, const json_t *element);
/* Gives it `made` and `value`, if it can. */
bool knobs_translate(knobs *all, assignment *own);
/* Its target keeps its value, so the lattice is to refuse any change of what it depends on. */
void knobs_freeze(knobs *all, assignment *own);
/* Warns of the variables that are renamed or frozen. */
void knobs_report(const knobs *all);

/* `a` and `b` joined by one of "+-*" or "/". It takes their texts. */
formula formula_join(formula a, char operation, formula b);
formula formula_of_number(double number);
bool is_near(double a, double b);

typedef json_t *(*xsuite_converter)(xsuite_element *e);

/* Takes what `convert` made of `e`, whose `keys` are those before that, and returns it with
 * formulas. `element` is that of the file, or a slice's parent. */
json_t *follow_knobs(knobs *all, const json_t *element, const xsuite_element *e,
                     xsuite_converter convert, json_t *made);
