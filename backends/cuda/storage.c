/* The driver's side of ../storage.c. */
#include "cuda_kind.h"

#include "context.h"

#include <string.h>

static bool open_current(const kd_context *card, kd_storage *storage, const void *host,
                         GError **error)
{
    const size_t bytes = storage->bytes;
    CUdeviceptr address = 0;
    if (storage->kind == KD_REGISTERED)
        return bytes == 0 || KD_DRIVER(card, error, cuMemHostRegister, storage->data, bytes,
                                       CU_MEMHOSTREGISTER_PORTABLE);
    if (storage->kind == KD_PINNED)
        return KD_DRIVER(card, error, cuMemHostAlloc, &storage->data, MAX(bytes, 1),
                         CU_MEMHOSTALLOC_PORTABLE) &&
               memset(storage->data, 0, bytes);
    if (!KD_DRIVER(card, error, cuMemAlloc, &address, MAX(bytes, 1)))
        return false;
    storage->data = kd_pointer(address);
    if (bytes == 0 || (KD_DRIVER(card, error, cuMemcpyHtoDAsync, address, host, bytes, NULL) &&
                       KD_DRIVER(card, error, cuStreamSynchronize, NULL)))
        return true;
    (void)card->driver->cuMemFree(address);
    return false;
}

static bool enter(kd_context *card, const kd_storage *storage, GError **error)
{
    return kd_context_open(card, storage->device, NULL, error) && kd_context_enter(card, error);
}

bool kd_cuda_storage_open(kd_storage *storage, const void *host, GError **error)
{
    kd_context card;
    return enter(&card, storage, error) &&
           kd_context_leave(&card, open_current(&card, storage, host, error), error);
}

bool kd_cuda_storage_download(const kd_storage *storage, void *host, GError **error)
{
    kd_context card;
    if (!enter(&card, storage, error))
        return false;
    const bool done =
        kd_context_check(&card, card.driver->cuCtxSynchronize(), "cuCtxSynchronize", error) &&
        (storage->bytes == 0 || KD_DRIVER(&card, error, cuMemcpyDtoHAsync, host,
                                          kd_address(storage->data), storage->bytes, NULL)) &&
        KD_DRIVER(&card, error, cuStreamSynchronize, NULL);
    return kd_context_leave(&card, done, error);
}

/* Failures here have no one to go to. */
void kd_cuda_storage_close(const kd_storage *storage)
{
    kd_context card;
    if (!enter(&card, storage, NULL))
        return;
    if (storage->kind == KD_ON_GPU)
        (void)card.driver->cuMemFree(kd_address(storage->data));
    else if (storage->kind == KD_PINNED)
        (void)card.driver->cuMemFreeHost(storage->data);
    else if (storage->bytes > 0)
        (void)card.driver->cuMemHostUnregister(storage->data);
    kd_context_leave(&card, true, NULL);
}
