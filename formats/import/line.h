/* The lattice that an importer makes: each element defined once, and a list of their names. */
#pragma once

#include "core/lattice/lattice.h"

#include <kickdrift/formats.h>

/* In x and y; NaN where unknown. */
typedef struct {
    double tunes[2];
    double orbit[2];          /* m, the closed orbit's greatest distance from the axis */
    double chromaticities[2]; /* a file's are MAD-X's: by the energy over pc, and not by delta */
} optics_summary;

typedef struct {
    const char *file;
    const kd_import_options *asked;
    GError **error;
    json_t *ring, *variables, *definitions, *elements;
    json_t *refusals, *dropped; /* by class and reason, or by class: the elements' names */
    json_t *namesakes;          /* by name, then by an element's text: its number */
    int periods;                /* how often the elements repeat */
    optics_summary claimed;     /* by the file */
} line;

void line_init(line *out, const char *file, const kd_import_options *asked, GError **error);
void line_clear(line *out);
/* Before each item of the source, counted from 0 or 1: whether there is memory to convert it. */
bool line_has_room(const line *out, size_t item);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(line, line_clear)

/* It is false, for `return line_fail(...)`. */
#define line_fail(out, ...) kd_fail((out)->error, KD_ERROR_INPUT, __VA_ARGS__)
void line_warn(const line *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Takes the element, or list of them, and appends it. Returns the name that it goes by. */
const char *line_add(line *out, const char *name, json_t *element);
/* True if --drop names the class, which is then noted. */
bool line_drops(line *out, const char *class, const char *name);
void line_refuse(line *out, const char *class, const char *name, const char *reason);
/* Warns of what was dropped, and fails with what was refused. */
bool line_report(const line *out);
char *line_to_text(const line *out);

/* Makers of elements. A number of 0 is left out, being the default. */
json_t *new_element(const char *type);
void put_number(json_t *element, const char *key, double value);
void put_required(json_t *element, const char *key, double value);
void put_text(json_t *element, const char *key, const char *text);
void put_strengths(json_t *element, const char *key, const double *values, size_t count);
/* A marker, if the length is 0. */
json_t *new_straight(double length, bool exact);
/* Takes the number or the formula that it adds to dt. */
json_t *new_delay(json_t *seconds);
/* An aperture, which is open where a size is 0. */
json_t *new_rectangle(double half_width, double half_height);
/* Takes a thin element, and puts it in the middle of a straight. */
json_t *with_length(json_t *thin, const char *name, double length, bool exact);

enum { ORDERS = 21 };

bool import_xsuite(line *out, json_t *root);
bool import_at(line *out, const json_t *root);
/* It changes the text. */
bool import_tfs(line *out, char *text);

/* Warns where the optics of the lattice made are not what the file claims. */
void compare_with_claims(const line *out, const kd_lattice *lattice, const kd_registry *registry,
                         double beta);
