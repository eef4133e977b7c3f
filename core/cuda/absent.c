/* Stands in for the CUDA back end in a build without the toolkit. */
#include "../backend.h"
#include "../storage.h"

static bool refuse(GError **error)
{
    return kd_fail(error, KD_ERROR_INPUT,
                   "no GPU can be used, since this Kickdrift was built without the CUDA Toolkit");
}

kd_backend *kd_cuda_backend_new(kd_model *model, kd_site site, bool fusion, GError **error)
{
    (void)model, (void)site, (void)fusion;
    refuse(error);
    return NULL;
}

int kd_cuda_count_gpus(void)
{
    return 0;
}

double kd_cuda_slowdown(int ordinal, size_t real_size)
{
    (void)ordinal, (void)real_size;
    return 1;
}

bool kd_cuda_locate(const void *array, const char *name, kd_site *site, GError **error)
{
    (void)array, (void)name, (void)site;
    return refuse(error);
}

char *kd_cuda_try_compiling(kd_model *model, const kd_plan *plan, int64_t particles, bool *fused)
{
    (void)model, (void)plan, (void)particles;
    *fused = true;
    return g_strdup("none; this Kickdrift was built without the CUDA Toolkit");
}

bool kd_cuda_compile_code(const kd_code *code, size_t real_size, bool *tried, GError **error)
{
    (void)code, (void)real_size;
    *tried = false;
    return refuse(error);
}

bool kd_cuda_storage_open(kd_storage *storage, const void *host, GError **error)
{
    (void)storage, (void)host;
    return refuse(error);
}

bool kd_cuda_storage_download(const kd_storage *storage, void *host, GError **error)
{
    (void)storage, (void)host;
    return refuse(error);
}

void kd_cuda_storage_close(const kd_storage *storage)
{
    (void)storage;
}
