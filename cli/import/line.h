/* The lattice that an importer makes: each element defined once, and a list of their names. */
#pragma once

#include "../cli.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* In x and y; NaN where unknown. */
typedef struct {
    double tunes[2];
    double orbit[2];          /* m, the closed orbit's greatest distance from the axis */
    double chromaticities[2]; /* a file's are MAD-X's: by the energy over pc, and not by delta */
} optics_summary;

typedef struct {
    const char *file;
    const char *wanted; /* the line's name, or NULL */
    char **drop;        /* classes, or NULL */
    json_t *ring, *definitions, *elements;
    json_t *refusals, *dropped; /* by class and reason, or by class: the elements' names */
    json_t *namesakes;          /* by name, then by an element's text: its number */
    optics_summary claimed;     /* by the file */
} line;

void line_init(line *out, const char *file, const char *wanted, char **drop);
void line_clear(line *out);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(line, line_clear)

/* Takes the element, or list of them, and appends it. Returns the name that it goes by. */
const char *line_add(line *out, const char *name, json_t *element);
/* True if --drop names the class, which is then noted. */
bool line_drops(line *out, const char *class, const char *name);
void line_refuse(line *out, const char *class, const char *name, const char *reason);
/* Prints what was dropped and refused, and returns an exit status. */
int line_report(const line *out);
char *line_to_text(const line *out);

/* Makers of elements. A number of 0 is left out, being the default. */
json_t *new_element(const char *type);
void put_number(json_t *element, const char *key, double value);
void put_required(json_t *element, const char *key, double value);
void put_text(json_t *element, const char *key, const char *text);
void put_strengths(json_t *element, const char *key, const double *values, size_t count);
/* A marker, if the length is 0. */
json_t *new_straight(double length, bool exact);
/* An aperture, which is open where a size is 0. */
json_t *new_rectangle(double half_width, double half_height);
/* Takes a thin element, and puts it in the middle of a straight. */
json_t *with_length(json_t *thin, const char *name, double length, bool exact);

enum { ORDERS = 21 };

/* These return an exit status. They may change the text. */
int import_xsuite(line *out, const char *text);
int import_tfs(line *out, char *text);
