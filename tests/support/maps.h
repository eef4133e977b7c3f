/* What the tests of six-dimensional maps share. */
#pragma once

#include "magnets.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_optics, kd_optics_free)

enum { AXES = 6 };
static const char *const axes[AXES] = {"x", "px", "y", "py", "dt", "dE"};
#define LINE(elements) LATTICE(SYNCHROTRON, "'beam': {}", elements)

kd_optics *optics_of(const char *text);
kd_optics *optics_with(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* A figure, or else a column at the start. */
double value_of(const kd_optics *optics, const char *wanted);

/* Takes `count` particles, a row for each axis, through a turn. */
void map_points(const char *text, const setting *where, int count, double *points);
void assert_same_map(const char *one, const char *other, const setting *where, double tolerance);
/* M' J M = J about a random point, for a slow proton, with each axis in units of its size. */
void assert_symplectic(const char *element, GRand *random);
