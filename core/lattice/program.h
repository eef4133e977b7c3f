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
} kd_program;

double kd_use_value(const kd_use *use, int64_t turn, double time);

/* Linear between points and held beyond the ends. At a step the later value holds. */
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
    return value[low] + (value[high] - value[low]) / (at[high] - at[low]) * (x - at[low]);
}
