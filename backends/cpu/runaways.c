/* Finds the particles of a tile that are beyond their bounds. */
#include "cpu.h"

#include <math.h>

#define DEFINE_SEARCH(name, real, integer, absolute)                                               \
    KD_FUNCTION bool name(const real *values, int64_t count, real bound)                           \
    {                                                                                              \
        integer any = 0;                                                                           \
        _Pragma("omp simd reduction(| : any)") for (int64_t i = 0; i < count; i++) any |=          \
            -(integer)(absolute(values[i]) >= bound);                                              \
        return any != 0;                                                                           \
    }
DEFINE_SEARCH(search_doubles, double, int64_t, fabs)
DEFINE_SEARCH(search_floats, float, int32_t, fabsf)

KD_FUNCTION bool may_have_any(const kd_model *model, const kd_work *work)
{
    bool any = false;
    for (guint c = 0; !any && c < model->columns->len; c++)
        any = model->real_size == sizeof(double)
                  ? search_doubles(work->columns[c], work->count, model->bounds.wide[c])
                  : search_floats(work->columns[c], work->count, model->bounds.narrow[c]);
    return any;
}

KD_WITH_AVX2 static bool may_have_any_avx2(const kd_model *model, const kd_work *work)
{
    return may_have_any(model, work);
}

static void spoil(const kd_model *model, const kd_work *work, int64_t i)
{
    for (guint c = 0; c < model->columns->len; c++)
        if (model->bounds.spoilt >> c & 1 && model->real_size == sizeof(double))
            ((double *)work->columns[c])[i] = NAN;
        else if (model->bounds.spoilt >> c & 1)
            ((float *)work->columns[c])[i] = NAN;
}

int64_t kd_cpu_find_runaways(const kd_cpu *cpu, const kd_work *work)
{
    const kd_model *model = cpu->backend.model;
    if (!(cpu->set == KD_BASELINE ? may_have_any(model, work) : may_have_any_avx2(model, work)))
        return 0;
    int64_t found = 0;
    for (int64_t i = 0; i < work->count; i++) {
        bool beyond = false;
        for (guint c = 0; c < model->columns->len; c++)
            beyond |= kd_is_beyond(model->real_size == sizeof(double)
                                       ? ((const double *)work->columns[c])[i]
                                       : ((const float *)work->columns[c])[i],
                                   model->bounds.wide[c]);
        work->lost_now[i] = beyond;
        found += beyond;
        if (beyond && !model->bounds.marks)
            spoil(model, work, i);
    }
    return found;
}
