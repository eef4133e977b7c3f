/* From a formula's text to its terms; kickdrift/ext/formulas.h has the grammar. */
#pragma once

#include <kickdrift/ext/formulas.h>

enum { KD_DEEPEST_FORMULA = 100 };
enum { KD_ONE_OR_TWO_ARGUMENTS = 4 }; /* from a `look_up` of the library's own */

bool kd_parse_formula(kd_parser *parser, const char *text);

/* Letters, digits, underscores and dots, of which the first is neither a digit nor a dot. */
bool kd_is_formula_name(const char *text);
