/* A spreadsheet saves a cell of several lines in quotes. */
#pragma once

#include "core/support/error.h"

/* Makes one line of each row with such a cell, and puts blank lines after it, so that all other
 * lines keep their numbers. `*text` is from g_malloc, and may be replaced. */
bool kd_join_quoted_lines(char **text, const char *file, GError **error);
