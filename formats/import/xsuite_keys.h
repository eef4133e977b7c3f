/* How a converter reads an element of Xsuite's. A key is taken out as it is used. */
#pragma once

#include "xsuite.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Xsuite's word and number for a choice, and Kickdrift's word. */
typedef struct {
    const char *word;
    int number;
    const char *ours;
} choice;

G_GNUC_PRINTF(2, 3) void refuse(xsuite_element *e, const char *format, ...);
bool is(const xsuite_element *e, const char *class);
void ignore(const xsuite_element *e, const char *const *keys);
double take_or(xsuite_element *e, const char *key, double fallback);
double take(xsuite_element *e, const char *key);
/* NULL for the default. */
const char *take_choice(xsuite_element *e, const char *key, const choice *choices);
/* Adds a slice's share of them to `strengths`, which has ORDERS items. */
void take_strengths(xsuite_element *e, const char *key, double *strengths);
/* Returns whether it is shifted. */
bool take_alignment(xsuite_element *e, json_t *made);
