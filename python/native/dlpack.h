/* The part of DLPack's C ABI (version 1) that a consumer reads. */
#pragma once

#include <stdint.h>

enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13 };
enum { DL_INT, DL_UINT, DL_FLOAT };
enum { DL_READ_ONLY = 1, DL_COPIED = 2 };

typedef struct {
    char *data;
    int32_t device_type, device_id;
    int32_t dimensions;
    uint8_t type_code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides; /* in items; NULL strides are contiguous */
    uint64_t byte_offset;
} dl_tensor;

typedef struct {
    uint32_t major, minor;
    void *manager, *deleter;
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned_tensor;
