/* One element of an Accelerator Toolbox lattice. at.c finds them, at_elements.c converts them by
 * their pass methods, and at_frames.c their misalignments. */
#pragma once

#include "line.h"

/* The lattice's variable by which the voltages of cavities that are off are multiplied. */
#define AT_SWITCH "rf_on"

typedef struct {
    const json_t *keys;
    const char *name;
    const char *method;  /* its PassMethod, without "Rad" or "Quant", and "Pass" */
    bool is_dark;        /* the ring radiates, but this does not */
    double period, beta; /* s; of AT's reference particle */
    double slip;   /* a cavity's: the share of the period by which its wave is early each turn */
    double delay;  /* s, that it adds to dt beyond its own map */
    char *refusal; /* the first reason, or NULL */
} at_element;

G_GNUC_PRINTF(2, 3) void at_refuse(at_element *e, const char *format, ...);
/* Item `index` of a list, of which a number is one of one item. What is not there is 0. */
double at_item(at_element *e, const char *key, size_t index);
double at_number(at_element *e, const char *key);

/* One element, without apertures or misalignment. It counts only if there is no refusal. */
json_t *convert_at_element(at_element *e);
/* An aperture from the keys of its sides and its half axes, or NULL if it has neither. */
json_t *convert_at_aperture(at_element *e, const char *sides, const char *axes);
/* Misaligns a list of elements by T1, R1, R2 and T2. */
void misalign_at_element(at_element *e, json_t *parts);
