#pragma once

#include "error.h"

typedef enum { KD_PINNED, KD_REGISTERED, KD_ON_GPU } kd_storage_kind;

struct kd_storage {
    kd_storage_kind kind;
    int device; /* a GPU's ordinal, or KD_DEVICE_CPU where nothing is pinned */
    void *data;
    size_t bytes;
};

/* The first sets `data`, unless it is the caller's; on a GPU it is a copy of `host`. */
bool kd_cuda_storage_open(kd_storage *storage, const void *host, GError **error);
bool kd_cuda_storage_download(const kd_storage *storage, void *host, GError **error);
void kd_cuda_storage_close(const kd_storage *storage);
