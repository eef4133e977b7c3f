/* What the members of an ensemble share on one card: their binaries, the memory that they have
 * handed back, and their launches. A lone tracker is a company of one. Any thread may call these,
 * with the context current. */
#pragma once

#include "convoy.h"

typedef struct {
    gatomicrefcount references;
    int members; /* of one shape, that may be at work at once */

    GMutex lock;        /* for what follows */
    kd_context context; /* once a member has joined */
    GHashTable *modules, *functions;
    GPtrArray *streams; /* idle ones */
    GHashTable *spare;  /* for each size, a GPtrArray of blocks */
    size_t spare_bytes;
    double room, taken; /* bytes that were free when last asked, and taken since */
    kd_convoy *convoy;  /* NULL in a company of one */
} kd_company;

/* With NULL, or a company in another context, it founds a company of one. */
kd_company *kd_company_join(kd_company *company, const kd_context *context);

/* Each is loaded once, and stays while the company does. `load` says what is wrong with it. */
typedef bool kd_module_loader(const kd_context *context, const void *what, CUmodule *module,
                              GError **error);
CUmodule kd_company_get_module(kd_company *company, const char *key, kd_module_loader *load,
                               const void *what, GError **error);

/* Likewise. It may then be launched with that much dynamic shared memory. */
CUfunction kd_company_get_function(kd_company *company, CUmodule module, const char *name,
                                   int shared_bytes, GError **error);

CUstream kd_company_take_stream(kd_company *company, GError **error);
void kd_company_hand_back_stream(kd_company *company, CUstream stream);

/* Freeing memory waits for the whole card, so a company keeps it for its next member. No work on
 * what is handed back may be under way. */
CUresult kd_company_take_memory(kd_company *company, size_t bytes, CUdeviceptr *address);
void kd_company_hand_back(kd_company *company, size_t bytes, CUdeviceptr address);
double kd_company_free_memory(kd_company *company);
