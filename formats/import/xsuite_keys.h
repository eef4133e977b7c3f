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
/* Of `from`, which is the element's keys or a part of them. A lone number is a list of one. */
GArray *take_list(xsuite_element *e, json_t *from, const char *key);
void put_list(json_t *made, const char *key, const GArray *list, double factor);
/* Whether any of these numbers is not 0. */
bool has_any(const xsuite_element *e, const char *const *keys);
double take_tilt(xsuite_element *e);
/* The second is for a bend of that curvature (1/m), or a slice of one. */
void take_alignment(xsuite_element *e, json_t *made);
void take_curved_alignment(xsuite_element *e, double curvature, json_t *made);
/* Takes the parts of an element of that length (m) and curvature, and returns them between frames.
 */
json_t *take_alignment_of_list(xsuite_element *e, double length, double curvature, json_t *list);
/* For a kick that is the same all across its own plane, as a cavity's is. */
void put_plane(json_t *made, json_t *alignment);

/* Xsuite's words for the bodies of magnets and their integrators. */
extern const choice xsuite_models[], xsuite_integrators[];
/* A count of 0 is left to the magnet. */
void put_kicks(json_t *made, const char *integrator, double count);
json_t *new_frame(const char *key, double value);
/* m, of a rectangular bend whose chord is at half of `difference` to its axis. */
double arc_of(double straight_length, double angle, double difference);

/* The converters of the other xsuite_*.c. */
json_t *convert_shift(xsuite_element *e);
json_t *convert_one_rotation(xsuite_element *e);
json_t *convert_rotations(xsuite_element *e);
json_t *convert_misalignment(xsuite_element *e);
json_t *convert_cavity(xsuite_element *e);
json_t *convert_any_edge(xsuite_element *e);
json_t *convert_magnet(xsuite_element *e);
json_t *convert_solenoid(xsuite_element *e);
json_t *convert_edge(xsuite_element *e);
json_t *convert_pole_edge(xsuite_element *e);
json_t *convert_beam_beam_2d(xsuite_element *e);
json_t *convert_beam_beam_3d(xsuite_element *e);
json_t *convert_crab_cavity(xsuite_element *e);
json_t *convert_rf_multipole(xsuite_element *e);
json_t *convert_exciter(xsuite_element *e);
json_t *convert_polygon(xsuite_element *e);
json_t *convert_space_charge(xsuite_element *e);
json_t *convert_taylor_map(xsuite_element *e);
json_t *convert_segment(xsuite_element *e);
