/* Keeps the particles of a tile that are NaN or infinite out of a deposit. */
#include "cpu.h"

#include <math.h>

enum { LANE_BYTES = 32, CHAINS = 4 };

/* A sum is finite only if all its terms are. Its value does not matter, so neither does its order.
 */
#define DEFINE_SUM(name, real)                                                                     \
    KD_FUNCTION bool name(const kd_work *work, guint columns)                                      \
    {                                                                                              \
        typedef real lanes __attribute__((vector_size(LANE_BYTES), aligned(4), may_alias));        \
        const int64_t width = LANE_BYTES / sizeof(real), step = CHAINS * width;                    \
        lanes sums[CHAINS] = {0};                                                                  \
        real total = 0;                                                                            \
        for (guint c = 0; c < columns; c++) {                                                      \
            const real *values = work->columns[c];                                                 \
            int64_t i = 0;                                                                         \
            for (; i + step <= work->count; i += step) {                                           \
                KD_UNROLL                                                                          \
                for (int k = 0; k < CHAINS; k++)                                                   \
                    sums[k] += ((const lanes *)(values + i))[k];                                   \
            }                                                                                      \
            for (; i < work->count; i++)                                                           \
                total += values[i];                                                                \
        }                                                                                          \
        const lanes all = (sums[0] + sums[1]) + (sums[2] + sums[3]);                               \
        for (int k = 0; k < width; k++)                                                            \
            total += all[k];                                                                       \
        return isfinite(total);                                                                    \
    }
DEFINE_SUM(sum_doubles, double)
DEFINE_SUM(sum_floats, float)

KD_FUNCTION bool has_finite_sum(const kd_model *model, const kd_work *work)
{
    return model->real_size == sizeof(double) ? sum_doubles(work, model->columns->len)
                                              : sum_floats(work, model->columns->len);
}

KD_WITH_AVX2 static bool has_finite_sum_avx2(const kd_model *model, const kd_work *work)
{
    return has_finite_sum(model, work);
}

bool kd_cpu_is_surely_finite(const kd_cpu *cpu, const kd_work *work)
{
    return cpu->set == KD_BASELINE ? has_finite_sum(cpu->backend.model, work)
                                   : has_finite_sum_avx2(cpu->backend.model, work);
}

static bool is_finite(const kd_model *model, const kd_work *work, int64_t i)
{
    for (guint c = 0; c < model->columns->len; c++)
        if (model->real_size == sizeof(double) ? !isfinite(((const double *)work->columns[c])[i])
                                               : !isfinite(((const float *)work->columns[c])[i]))
            return false;
    return true;
}

static kd_work part_of(const kd_model *model, const kd_work *whole, int64_t first, int64_t end)
{
    const size_t offset = (size_t)first * model->real_size;
    kd_work part = *whole;
    part.count = end - first;
    part.ids += first;
    for (guint c = 0; c < model->columns->len; c++)
        part.columns[c] = (char *)whole->columns[c] + offset;
    for (int k = 0; k < KD_MOTION_VALUES; k++)
        part.motion[k] = (char *)whole->motion[k] + offset;
    return part;
}

void kd_cpu_deposit_finite(const kd_cpu *cpu, const kd_stage *deposit, const kd_work *work)
{
    const kd_model *model = cpu->backend.model;
    uint64_t *accumulator = work->accumulators + deposit->binding.accumulator;
    for (int64_t first = 0, end = 0; first < work->count; first = ++end) {
        while (end < work->count && is_finite(model, work, end))
            end++;
        if (end > first) {
            const kd_work part = part_of(model, work, first, end);
            deposit->code->loop[cpu->set](&deposit->binding, &part);
        }
        kd_add_not_finite(accumulator, deposit->binding.cells, end < work->count);
    }
}
