/* Stands in for the CUDA back end in a build without the toolkit. */
#include "../backend.h"

kd_backend *kd_cuda_backend_new(kd_model *model, int ordinal, bool fusion, GError **error)
{
    (void)model, (void)ordinal, (void)fusion;
    kd_set_error(error, KD_ERROR_INPUT,
                 "no GPU can be used, since this Kickdrift was built without the CUDA Toolkit");
    return NULL;
}

char *kd_cuda_try_compiling(kd_model *model, const kd_plan *plan, int64_t particles, bool *fused)
{
    (void)model, (void)plan, (void)particles;
    *fused = true;
    return g_strdup("none; this Kickdrift was built without the CUDA Toolkit");
}
