/* One element of an Xsuite line. xsuite.c finds them, and xsuite_elements.c converts them. */
#pragma once

#include "line.h"

typedef enum { WHOLE, AS_STRAIGHT, AS_KICK, AS_BODY, AS_ENTRY, AS_EXIT } slicing;

typedef struct {
    const char *name;
    const char *class; /* of a slice's parent */
    json_t *keys; /* a copy, without leading underscores, from which each is taken as it is used */
    slicing slice;
    double weight; /* a slice's share of its parent */
    bool exact_drifts;
    char *refusal; /* the first reason, or NULL */
} xsuite_element;

/* The result counts only if there is no refusal. */
json_t *convert_xsuite_element(xsuite_element *e);
/* What is left of it under --drop. */
json_t *drop_xsuite_element(xsuite_element *e);
