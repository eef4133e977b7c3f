/* Writes the CUDA source of a plan. Only numbers and the plugins' own text go into it, never a
 * word of the lattice. */
#pragma once

#include "shape.h"
#include "switch_table.h"

/* Holds kd_laps if the shape has laps. Otherwise it holds kd_pass_N for each segment N that fuses,
 * or else kd_walk. */
char *kd_generate(const kd_plan *plan, const kd_card *card, const kd_shape *shape,
                  const kd_stage_table *table);

/* The kernels that nvcc would have built into this plugin. */
char *kd_generate_own_kernels(const kd_code *code, size_t real_size);

/* A deposit's bit in kd_pass_arguments.due. Within one turn a segment's deposits have consecutive
 * serials. */
static inline uint32_t kd_due_bit(const kd_stage *deposit, bool next_turn)
{
    return 1U << (deposit->serial % KD_MAX_SEGMENT_DEPOSITS + next_turn * KD_MAX_SEGMENT_DEPOSITS);
}

static inline const char *kd_kernel_suffix(size_t real_size)
{
    return real_size == sizeof(float) ? "single" : "double";
}
