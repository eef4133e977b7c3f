/* NVIDIA's GPUs as a kind of device. */
#pragma once

#include "backends/common/kind.h"

extern const kd_device_kind kd_cuda_kind;

/* As in that table. */
int kd_cuda_count_gpus(void);
void *kd_cuda_found_company(int members);
void kd_cuda_leave_company(void *shared);
double kd_cuda_slowdown(int ordinal, size_t real_size);
bool kd_cuda_locate(const void *array, const char *name, kd_site *site, GError **error);
bool kd_cuda_compile_code(const kd_code *code, size_t real_size, bool *tried, GError **error);
char *kd_cuda_try_compiling(kd_model *model, const kd_plan *plan, int64_t particles, bool *fused);
kd_bound kd_cuda_find_bound(const kd_plan *plan, int64_t particles);
bool kd_cuda_storage_open(kd_storage *storage, const void *host, GError **error);
bool kd_cuda_storage_download(const kd_storage *storage, void *host, GError **error);
void kd_cuda_storage_close(const kd_storage *storage);
