/* Units as people write them in the headers of tables. */
#pragma once

#include <stdbool.h>

/* What takes a number to the lattice's unit: multiplier * 10^exponent. The exponent is kept apart
 * since moving a decimal point rounds nothing. */
typedef struct {
    int exponent;
    double multiplier;
} kd_factor;

kd_factor kd_factor_of(double number);
double kd_factor_value(kd_factor factor);

/* False if `given` is unknown or measures something else than `wanted`. With NULL for that, any
 * known unit is taken to the lattice's unit of its kind. */
bool kd_convert_unit(const char *given, const char *wanted, kd_factor *factor);

/* As `wanted`, it takes either. */
#define KD_SLOPE_UNIT "1 or rad"
