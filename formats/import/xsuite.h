/* One element of an Xsuite line. xsuite.c finds them, and xsuite_elements.c converts them. */
#pragma once

#include "line.h"

typedef enum { WHOLE, AS_STRAIGHT, AS_KICK, AS_BODY, AS_ENTRY, AS_EXIT } slicing;
typedef enum { RADIATES_NOT, RADIATES_MEAN, RADIATES_QUANTUM } xsuite_radiation;

typedef struct {
    const char *name;
    const char *class; /* of a slice's parent */
    json_t *keys; /* a copy, without leading underscores, from which each is taken as it is used */
    slicing slice;
    double weight; /* a slice's share of its parent */
    double offset; /* m from its parent's entry to a slice's */
    bool exact_drifts;
    double momentum, beta;      /* eV/c; of the reference, or NaN if there is none */
    xsuite_radiation radiation; /* of the line */
    char *refusal;              /* the first reason, or NULL */
} xsuite_element;

/* The result counts only if there is no refusal. */
json_t *convert_xsuite_element(xsuite_element *e);
/* What is left of it under --drop. */
json_t *drop_xsuite_element(xsuite_element *e);

/* xsuite_radiation.c: what the line's elements radiate, which it also puts in `ring`. */
xsuite_radiation find_xsuite_radiation(const json_t *chosen, json_t *elements, json_t *ring);
/* Puts a slice's own flag and taper among its parent's keys. */
void take_slice_radiation(xsuite_element *e, const json_t *slice);
/* Whether the element does; ask before take_radiation. */
bool radiates(const xsuite_element *e);
/* For a magnet or an edge. */
void take_radiation(xsuite_element *e, json_t *made);
