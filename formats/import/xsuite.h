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
    double momentum, beta, charge; /* eV/c, and e; of the reference, or NaN if there is none */
    /* Only in a line that keeps absolute time: */
    double place;               /* m from the line's start to the element's */
    double period, delay;       /* s, of the reference; and by which that is late on the RF */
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

/* xsuite_clock.c */
bool keeps_absolute_time(const json_t *keys);
/* Hz, if the element has a voltage that keeps absolute time; or else 0. */
double driving_frequency(const xsuite_element *e);
/* s by which a turn is longer than the nearest whole number of waves. */
double delay_against(double frequency, double period);
/* rad that "absolute_time" adds to a wave's phase, `depth` metres into the element. One that `acts`
 * is refused if it would slip from turn to turn. The key is not taken. */
double clock_phase(xsuite_element *e, double frequency, double depth, bool acts);
