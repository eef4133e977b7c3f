/* What --set does with the formulas of a document. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Stands first in a formula for the default of its key. */
#define KD_DEFAULT_WORD "default"

/* `old` and `operand` joined by '+' or '*', as a new number or formula. An `old` of NULL is the
 * key's default. NULL unless both are numbers or formulas. */
json_t *kd_combine(const json_t *old, char operation, const json_t *operand);
/* Where the word for the default stands in a formula that opens with it, or NULL. */
const char *kd_find_default(const char *formula);
/* Whether a formula anywhere in the value has that name as the seed of a random number. */
bool kd_is_seed(json_t *value, const char *name);
