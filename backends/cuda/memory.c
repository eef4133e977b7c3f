/* Memory on the card, pinned memory on the host, and copies between them. */
#include "gpu.h"

#include "core/support/host.h"

#include <string.h>

void *kd_gpu_allocate(kd_gpu *gpu, size_t bytes, int fill, GError **error)
{
    CUdeviceptr address = 0;
    const CUresult result = kd_company_take_memory(gpu->company, MAX(bytes, 1), &address);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        kd_set_error(error, KD_ERROR_RUN,
                     "%s: cannot get another %.3g GB of memory; use fewer particles or bins",
                     gpu->backend.name, (double)bytes / 1e9);
    if (!kd_context_check(&gpu->context, result, "cuMemAlloc", error))
        return NULL;
    g_hash_table_insert(gpu->allocations, kd_pointer(address), GSIZE_TO_POINTER(MAX(bytes, 1)));
    return KD_CUDA(gpu, error, cuMemsetD8Async, address, (unsigned char)fill, MAX(bytes, 1),
                   gpu->stream)
               ? kd_pointer(address)
               : NULL;
}

/* A failure here shows again in the next call that can report it. */
void kd_gpu_release(kd_gpu *gpu, void *memory)
{
    const size_t bytes = GPOINTER_TO_SIZE(g_hash_table_lookup(gpu->allocations, memory));
    if (!g_hash_table_remove(gpu->allocations, memory))
        return;
    (void)kd_gpu_wait(gpu, NULL);
    kd_company_hand_back(gpu->company, bytes, kd_address(memory));
}

bool kd_gpu_wait(kd_gpu *gpu, GError **error)
{
    return KD_CUDA(gpu, error, cuStreamSynchronize, gpu->stream);
}

/* If the host will not pin so much, the memory serves as it is, only more slowly. */
void *kd_gpu_allocate_pinned(kd_gpu *gpu, size_t bytes, int fill, GError **error)
{
    enum { PAGE = 4096 }; /* two registrations must not share one */
    char *block = kd_host_allocate((double)bytes + 2 * PAGE);
    if (!block) {
        kd_set_error(error, KD_ERROR_RUN,
                     "cannot get another %.3g GB of the host's memory; use "
                     "fewer particles",
                     (double)bytes / 1e9);
        return NULL;
    }
    char *memory = block + PAGE - (uintptr_t)block % PAGE;
    if (fill)
        memset(memory, fill, bytes);
    const bool pinned = gpu->context.driver->cuMemHostRegister(memory, bytes, 0) == CUDA_SUCCESS;
    g_ptr_array_add(gpu->pinned, block);
    g_ptr_array_add(gpu->pinned, pinned ? memory : NULL);
    return memory;
}

void kd_gpu_release_all(kd_gpu *gpu)
{
    const kd_driver *driver = gpu->context.driver;
    GHashTableIter blocks;
    g_hash_table_iter_init(&blocks, gpu->allocations);
    for (void *memory, *bytes; g_hash_table_iter_next(&blocks, &memory, &bytes);)
        kd_company_hand_back(gpu->company, GPOINTER_TO_SIZE(bytes), kd_address(memory));
    for (guint i = 0; i < gpu->pinned->len; i += 2) {
        if (gpu->pinned->pdata[i + 1])
            (void)driver->cuMemHostUnregister(gpu->pinned->pdata[i + 1]);
        kd_host_free(gpu->pinned->pdata[i]);
    }
}

/* From pageable memory the driver has taken its copy when this returns. */
bool kd_gpu_upload(kd_gpu *gpu, void *device, const void *host, size_t bytes, GError **error)
{
    return bytes == 0 ||
           KD_CUDA(gpu, error, cuMemcpyHtoDAsync, kd_address(device), host, bytes, gpu->stream);
}

/* Of a long row only what has changed goes, unless that is in so many pieces that one copy is
 * faster. */
static bool upload_row(kd_gpu *gpu, const kd_window *window, int64_t index, GError **error)
{
    const size_t offset = (size_t)index * window->row_size;
    const size_t size = gpu->backend.model->row_size;
    const kd_steady *steady = window->steady;
    const char *row = window->rows + offset;
    kd_span changes[KD_LOGGED_CHANGES];
    const int count = window->stamps[index] > 0 && window->stamps[index] == steady->revision
                          ? kd_steady_list_changes(steady, gpu->stamps[index], changes)
                          : -1;
    gpu->stamps[index] = window->stamps[index];
    if (count < 0 || ((size_t)count + steady->restless->len) * KD_LONG_ROW > size)
        return kd_gpu_upload(gpu, gpu->rows + offset, row, size, error);
    for (guint k = 0; k < (guint)count + steady->restless->len; k++) {
        const kd_span span =
            k < (guint)count ? changes[k] : kd_span_of(steady->restless->pdata[k - (guint)count]);
        if (!kd_gpu_upload(gpu, gpu->rows + offset + span.from, row + span.from, span.size, error))
            return false;
    }
    return true;
}

bool kd_gpu_upload_rows(kd_gpu *gpu, const kd_window *window, GError **error)
{
    gpu->row_size = window->row_size;
    if (!window->stamps || !kd_model_has_long_rows(gpu->backend.model)) {
        const size_t later = (size_t)(window->turns - 1) * window->row_size;
        if (memcmp(window->rows, window->rows + window->row_size, later) == 0)
            gpu->row_size = 0;
        /* A distribution's row may be longer than all of the lattice's. */
        if (!window->stamps)
            memset(gpu->stamps, 0, (size_t)gpu->backend.memory.window_rows * sizeof *gpu->stamps);
        return kd_gpu_upload(gpu, gpu->rows, window->rows,
                             window->row_size + (gpu->row_size ? later : 0), error);
    }
    for (int64_t index = 0; index < (window->row_size ? window->turns : 1); index++)
        if (!upload_row(gpu, window, index, error))
            return false;
    return true;
}

bool kd_gpu_download(kd_gpu *gpu, void *host, const void *device, size_t bytes, GError **error)
{
    return (bytes == 0 ||
            KD_CUDA(gpu, error, cuMemcpyDtoHAsync, host, kd_address(device), bytes, gpu->stream)) &&
           KD_CUDA(gpu, error, cuStreamSynchronize, gpu->stream);
}
