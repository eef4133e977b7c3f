/* A loop's filter, as a lattice gives it. */
#pragma once

#include "../../common/absent.h"
#include "filter.h"

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    kd_numbers zeros, poles;
    double input, last_input, last_output;
} filter_keys;

static const kd_parameter filter_parameters[] = {
    {KD_PARAMETER(filter_keys, poles, KD_NUMBERS), .unit = "Hz", .range = KD_AT_LEAST(0),
     .absent = "none", .help = "up to 4; one without a zero is a low-pass"},
    {KD_PARAMETER(filter_keys, zeros, KD_NUMBERS), .unit = "Hz", .range = KD_AT_LEAST(0),
     .absent = "none",
     .help = "each makes (s + 2 pi zero)/(s + 2 pi pole) with the pole at its place"},
    {KD_PARAMETER(filter_keys, input, KD_PROGRAM), .absent = "1",
     .help = "of a digital filter after those: the factor of its input"},
    {KD_PARAMETER(filter_keys, last_input, KD_PROGRAM), .absent = "0",
     .help = "the factor of its input at the update before"},
    {KD_PARAMETER(filter_keys, last_output, KD_PROGRAM), .absent = "0",
     .help = "the factor of its output at the update before"},
    {0}};

static bool recurs(const filter_keys *keys)
{
    return !isnan(keys->input) || !isnan(keys->last_input) || !isnan(keys->last_output);
}

static bool does_filter(const filter_keys *keys)
{
    return keys->poles.count > 0 || recurs(keys);
}

static bool check_filter(const filter_keys *keys, const char *key, double gain, kd_setup *setup)
{
    if (keys->poles.count > MOST_SECTIONS || keys->zeros.count > keys->poles.count)
        return setup->fail(setup, key,
                           "it has %lld poles and %lld zeros; give at most %d poles, and no "
                           "more zeros than poles",
                           (long long)keys->poles.count, (long long)keys->zeros.count,
                           MOST_SECTIONS);
    if (does_filter(keys) && isnan(gain))
        return setup->fail(setup, key, "its loop has no gain; give one");
    for (int64_t k = keys->zeros.count; k < keys->poles.count; k++)
        if (keys->poles.values[k] == 0)
            return setup->fail(
                setup, key,
                "a low-pass at 0 Hz passes nothing; for an integrator give that pole a zero");
    return true;
}

static void set_filter(const filter_keys *keys, double period, loop_filter *filter)
{
    filter->section_count = (int32_t)keys->poles.count;
    for (int64_t k = 0; k < keys->poles.count; k++) {
        const double pole = KD_PI * period * keys->poles.values[k];
        filter->sections[k] =
            k < keys->zeros.count
                ? (filter_section){pole, 1, KD_PI * period * keys->zeros.values[k] - pole}
                : (filter_section){pole, 0, pole};
    }
    filter->recurs = recurs(keys);
    filter->input = given_or(keys->input, 1);
    filter->last_input = given_or(keys->last_input, 0);
    filter->last_output = given_or(keys->last_output, 0);
}
