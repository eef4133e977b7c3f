/* Pinned and GPU memory for callers. */
#include "devices.h"

#include "core/support/host.h"

static kd_storage *open_storage(kd_storage wanted, const char *device, const void *host,
                                GError **error)
{
    if (!kd_parse_device(device, &wanted.accelerator, &wanted.device, error))
        return NULL;
    if (wanted.device == KD_DEVICE_AUTO)
        wanted.device =
            wanted.kind == KD_ON_GPU || kd_count_cards(wanted.accelerator) > 0 ? 0 : KD_DEVICE_CPU;
    bool done = true;
    if (wanted.device != KD_DEVICE_CPU)
        done = wanted.accelerator ? wanted.accelerator->open_storage(&wanted, host, error)
                                  : kd_usual_accelerator(error) != NULL;
    else if (wanted.kind == KD_ON_GPU)
        done = kd_fail(error, KD_ERROR_INPUT, "cannot upload to \"cpu\"; use cuda or cuda:K");
    else if (wanted.kind == KD_PINNED && !(wanted.data = kd_host_allocate((double)wanted.bytes)))
        done = kd_fail(error, KD_ERROR_RUN, "cannot get %.3g GB of memory; use smaller batches",
                       (double)wanted.bytes / 1e9);
    return done ? g_memdup2(&wanted, sizeof wanted) : NULL;
}

kd_storage *kd_storage_new_pinned(const char *device, size_t bytes, kd_error **error)
{
    KD_ENTER(error, NULL, device);
    return open_storage((kd_storage){.kind = KD_PINNED, .bytes = bytes}, device, NULL,
                        kd_gerror(error));
}

kd_storage *kd_storage_pin(const char *device, void *host, size_t bytes, kd_error **error)
{
    KD_ENTER(error, NULL, device);
    if (bytes > 0)
        KD_REQUIRE(error, NULL, host);
    return open_storage((kd_storage){.kind = KD_REGISTERED, .data = host, .bytes = bytes}, device,
                        NULL, kd_gerror(error));
}

kd_storage *kd_storage_upload(const char *device, const void *host, size_t bytes, kd_error **error)
{
    KD_ENTER(error, NULL, device);
    if (bytes > 0)
        KD_REQUIRE(error, NULL, host);
    return open_storage((kd_storage){.kind = KD_ON_GPU, .bytes = bytes}, device, host,
                        kd_gerror(error));
}

bool kd_storage_download(const kd_storage *storage, void *host, kd_error **error)
{
    KD_ENTER(error, false, storage);
    if (storage->bytes > 0)
        KD_REQUIRE(error, false, host);
    if (storage->kind != KD_ON_GPU)
        return kd_fail(kd_gerror(error), KD_ERROR_INPUT,
                       "this storage is on the host already; use kd_storage_get_data");
    return storage->accelerator->download(storage, host, kd_gerror(error));
}

void *kd_storage_get_data(const kd_storage *storage)
{
    KD_REQUIRE(NULL, NULL, storage);
    return storage->data;
}

void kd_storage_free(kd_storage *storage)
{
    if (storage && storage->device != KD_DEVICE_CPU)
        storage->accelerator->close_storage(storage);
    else if (storage && storage->kind == KD_PINNED)
        kd_host_free(storage->data);
    g_free(storage);
}
