#pragma once

#include "native.h"

#include <kickdrift/ensemble.h>

/* The texts of a list of bytes, with NULL last. They live as long as the list's items. */
const char **list_texts(PyObject *list);
kd_members *make_members(PyObject *axes);
/* `settings` has a key and a value in turn. */
kd_lattice *make_lattice(const char *text, const char *file, const char *const *settings,
                         kd_error **error);
/* [(key, axis, the value in each of its rows)] */
PyObject *list_members(const kd_members *members);
