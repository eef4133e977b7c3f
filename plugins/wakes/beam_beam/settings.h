/* The keys of beam_beam. */
#pragma once

#include "kernel.h"

#include <kickdrift/plugin.h>

enum { MOST_SLICES = 1000 };

/* Each list of these two has one number for all slices, or one for each. */
typedef struct {
    kd_numbers x_x, x_px, px_px, y_y, y_py, py_py, x_y, x_py, px_y, px_py;
} moment_lists;

typedef struct {
    kd_numbers dt, share, x, px, y, py;
} slice_lists;

typedef struct {
    double intensity, charge, speed, scale;
    double sigma_x, sigma_y, beta_x, beta_y;
    moment_lists moments;
    double separation_x, separation_y;
    place orbit, subtract;
    bool keep_orbit, boosted;
    double sigma_dt, center_dt, half_crossing_angle, crossing_plane, crab_angle;
    int64_t slices;
    slice_lists bunch;

    bool is_thin;
    crossing angle;
    double *leads; /* of the slices of a Gaussian, in its rms lengths */
} beam_beam;

#define MOMENT(key, its_unit, if_absent)                                                           \
    {                                                                                              \
        KD_PARAMETER(moment_lists, key, KD_NUMBERS), .unit = (its_unit), .absent = (if_absent),    \
                                                     .help = "mean of that product"                \
    }
static const kd_parameter moment_parameters[] = {MOMENT(x_x, "m^2", "from sigma_x"),
                                                 MOMENT(x_px, "m", "0"),
                                                 MOMENT(px_px, NULL, "0"),
                                                 MOMENT(y_y, "m^2", "from sigma_y"),
                                                 MOMENT(y_py, "m", "0"),
                                                 MOMENT(py_py, NULL, "0"),
                                                 MOMENT(x_y, "m^2", "0"),
                                                 MOMENT(x_py, "m", "0"),
                                                 MOMENT(px_y, "m", "0"),
                                                 MOMENT(px_py, NULL, "0"),
                                                 {0}};

#define OFFSET(key, its_unit)                                                                      \
    {                                                                                              \
        KD_PARAMETER(slice_lists, key, KD_NUMBERS), .unit = (its_unit), .absent = "0",             \
                                                    .help = "of each slice's centre"               \
    }
static const kd_parameter slice_parameters[] = {
    {KD_PARAMETER(slice_lists, dt, KD_NUMBERS), .unit = "s", .absent = "from sigma_dt",
     .help = "by which each follows its bunch's centre, in the order in which they are met"},
    {KD_PARAMETER(slice_lists, share, KD_NUMBERS), .absent = "equal",
     .help = "of the intensity in each"},
    OFFSET(x, "m"),
    OFFSET(px, NULL),
    OFFSET(y, "m"),
    OFFSET(py, NULL),
    {0}};

#define COORDINATE(key, its_unit, its_help)                                                        \
    {                                                                                              \
        KD_PARAMETER(place, key, KD_NUMBER), .unit = (its_unit), .fallback = "0",                  \
                                             .help = (its_help)                                    \
    }
#define COORDINATES(help)                                                                          \
    COORDINATE(x, "m", help), COORDINATE(px, NULL, help), COORDINATE(y, "m", help),                \
        COORDINATE(py, NULL, help), COORDINATE(dE, "eV", help)
static const kd_parameter orbit_parameters[] = {COORDINATES("of the orbit"), {0}};
static const kd_parameter subtract_parameters[] = {
    COORDINATES("taken off"), COORDINATE(dt, "s", "taken off"), {0}};

static const kd_parameter parameters[] = {
    {KD_PARAMETER(beam_beam, intensity, KD_PROGRAM), .range = KD_AT_LEAST(0),
     .help = "real particles in the other bunch"},
    {KD_PARAMETER(beam_beam, charge, KD_NUMBER), .unit = "e", .help = "of each of them, signed"},
    {KD_PARAMETER(beam_beam, sigma_x, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "from the moments", .help = "its rms size here"},
    {KD_PARAMETER(beam_beam, sigma_y, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "from the moments", .help = "its rms size here"},
    {KD_PARAMETER(beam_beam, separation_x, KD_PROGRAM), .unit = "m", .fallback = "0",
     .help = "of its centre from this beam's orbit"},
    {KD_PARAMETER(beam_beam, separation_y, KD_PROGRAM), .unit = "m", .fallback = "0",
     .help = "of its centre from this beam's orbit"},
    {KD_PARAMETER(beam_beam, scale, KD_PROGRAM), .fallback = "1",
     .help = "multiplies the kick, and what is subtracted"},
    {KD_PARAMETER(beam_beam, keep_orbit, KD_BOOLEAN), .fallback = "false",
     .help = "subtracts what the lens does to a particle on the orbit"},
    {KD_PARAMETER(beam_beam, speed, KD_NUMBER), .range = KD_BETWEEN(0, 1),
     .absent = "that of this beam", .help = "of the other bunch, over that of light; only in 4D"},
    {KD_PARAMETER(beam_beam, sigma_dt, KD_NUMBER), .unit = "s", .range = KD_AT_LEAST(0),
     .absent = "a 4D lens", .help = "its rms length, which makes the lens 6D"},
    {KD_PARAMETER(beam_beam, center_dt, KD_PROGRAM), .unit = "s", .absent = "required in 6D",
     .help = "of the particle that meets its centre here"},
    {KD_PARAMETER(beam_beam, beta_x, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "required in 6D with sigma_x", .help = "its beta function, with the waist here"},
    {KD_PARAMETER(beam_beam, beta_y, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "required in 6D with sigma_y", .help = "its beta function, with the waist here"},
    {KD_PARAMETER(beam_beam, half_crossing_angle, KD_NUMBER), .unit = "rad",
     .range = KD_BETWEEN(-0.75, 0.75), .fallback = "0",
     .help = "by which this beam's orbit points into the plane, from the line between the two"},
    {KD_PARAMETER(beam_beam, crossing_plane, KD_NUMBER), .unit = "rad", .fallback = "0",
     .help = "from x towards y"},
    {KD_PARAMETER(beam_beam, crab_angle, KD_NUMBER), .unit = "rad",
     .range = KD_BETWEEN(-0.75, 0.75), .fallback = "0",
     .help = "the other bunch's tilt; half_crossing_angle crabs it in full"},
    {KD_PARAMETER(beam_beam, slices, KD_INTEGER), .range = KD_BETWEEN(1, MOST_SLICES),
     .absent = "as the angle and the waist need", .help = "of equal charge"},
    {KD_PARAMETER(beam_beam, orbit, KD_OBJECT), .members = orbit_parameters, .fallback = "{}",
     .help = "of this beam here, from which the separation and the angle count"},
    {KD_PARAMETER(beam_beam, moments, KD_OBJECT), .members = moment_parameters, .fallback = "{}",
     .help = "of the other bunch or of each slice, in the place of its sizes and beta functions"},
    {KD_PARAMETER(beam_beam, bunch, KD_OBJECT), .members = slice_parameters, .fallback = "{}",
     .help = "its slices one by one, in the place of sigma_dt"},
    {KD_PARAMETER(beam_beam, boosted, KD_BOOLEAN), .fallback = "false",
     .help = "whether the moments and the slices are those of the head-on frame"},
    {KD_PARAMETER(beam_beam, subtract, KD_OBJECT), .members = subtract_parameters, .fallback = "{}",
     .help = "after the lens, in the place of keep_orbit"},
    {0}};
