/* A number that changes with the turn or the time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct kd_use kd_use;

typedef struct kd_program {
    int64_t count;            /* 0 for a formula of programs */
    const double *at, *value; /* `at` never falls */
    bool by_time;
    const kd_use *use; /* that formula, or NULL */
    bool smooth;
} kd_program;

double kd_use_value(const kd_use *use, int64_t turn, double time);

/* Fritsch and Butland's, with which a cubic never overshoots. It is 0 at the ends and at steps. */
static inline double kd_program_slope(const kd_program *program, int64_t point)
{
    if (point == 0 || point == program->count - 1)
        return 0;
    const double *at = program->at + point, *value = program->value + point;
    const double before = at[0] - at[-1], after = at[1] - at[0];
    const double rise = value[0] - value[-1], next = value[1] - value[0];
    if (before == 0 || after == 0 || rise * next <= 0)
        return 0;
    return 3 * (before + after) /
           ((before + 2 * after) * before / rise + (after + 2 * before) * after / next);
}

/* Linear or cubic between points, and held beyond the ends. At a step the later value holds. */
static inline double kd_program_value(const kd_program *program, int64_t turn, double time)
{
    if (program->use)
        return kd_use_value(program->use, turn, time);
    const double x = program->by_time ? time : (double)turn;
    const double *at = program->at, *value = program->value;
    int64_t low = 0, high = program->count - 1;
    if (x >= at[high])
        return value[high];
    if (x < at[0])
        return value[0];
    while (high - low > 1) {
        const int64_t middle = low + (high - low) / 2;
        if (at[middle] <= x)
            low = middle;
        else
            high = middle;
    }
    const double slope = (value[high] - value[low]) / (at[high] - at[low]);
    if (!program->smooth)
        return value[low] + slope * (x - at[low]);
    const double u = (x - at[low]) / (at[high] - at[low]);
    const double bend = (1 - u) * (kd_program_slope(program, low) - slope) -
                        u * (kd_program_slope(program, high) - slope);
    return value[low] + (slope + (1 - u) * bend) * (x - at[low]);
}
