/* Stands in for gpu.c in a build without the toolkit. */
#include "tomography/engine.h"

kd_engine *kd_gpu_engine_new(int ordinal, GError **error)
{
    (void)ordinal;
    kd_set_error(error, KD_ERROR_INPUT,
                 "no GPU can be used, since this Kickdrift was built without the CUDA Toolkit");
    return NULL;
}
