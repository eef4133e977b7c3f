#pragma once

#include "core/lattice/lattice.h"

json_t *kd_parse_document(const char *text, const char *file, GError **error);

/* includes.c: puts in the files that the lattice includes, each marked by KD_FILE_KEY. */
bool kd_lattice_include(kd_lattice *lattice, GError **error);
