/* A kind of device, such as the CPU or CUDA's GPUs. library/devices.c lists those that were built.
 */
#pragma once

#include "core/plan/backend.h"

typedef enum { KD_PINNED, KD_REGISTERED, KD_ON_GPU } kd_storage_kind;

struct kd_storage {
    kd_storage_kind kind;
    const struct kd_device_kind *accelerator;
    int device; /* a GPU's ordinal, or KD_DEVICE_CPU where nothing is pinned */
    void *data;
    size_t bytes;
};

typedef struct {
    int threads;
    kd_instruction_set widest;
    bool fusion;
    void *company; /* or NULL */
} kd_backend_options;

/* For people: what limits the speed, which the caller frees, and what would lift it. */
typedef struct {
    char *cause;
    const char *cure;
} kd_bound;

typedef struct kd_device_kind {
    const char *name; /* as in --device NAME:ORDINAL */
    kd_backend *(*open)(kd_model *model, kd_site site, kd_backend_options options, GError **error);
    kd_bound (*find_bound)(const kd_plan *plan, int64_t particles);

    /* The rest is for accelerators. */
    int (*count)(void);
    /* How many times as long as an H100 the card takes for arithmetic on such reals; 1 without it.
     */
    double (*slowdown)(int ordinal, size_t real_size);
    /* What trackers share on one card, of which up to so many of one shape are at work at once. It
     * lasts until they and its founder have left. */
    void *(*found_company)(int members);
    void (*leave_company)(void *company);
    /* The card and context that hold an array, which messages call `name`. */
    bool (*locate)(const void *array, const char *name, kd_site *site, GError **error);
    /* Compiles every stage of a plugin's source. `*tried` says whether a compiler was there. */
    bool (*compile_code)(const kd_code *code, size_t real_size, bool *tried, GError **error);
    /* Compiles what a card would run for this plan, and says for people how that went. */
    char *(*try_compiling)(kd_model *model, const kd_plan *plan, int64_t particles, bool *fused);
    /* The first sets `data`, unless it is the caller's; on a card it is a copy of `host`. */
    bool (*open_storage)(kd_storage *storage, const void *host, GError **error);
    bool (*download)(const kd_storage *storage, void *host, GError **error);
    void (*close_storage)(const kd_storage *storage);
} kd_device_kind;

/* Fills in the rest of `view` from `memory`, and calls the function of a whole-beam step. */
bool kd_call_whole_beam(const kd_backend *backend, kd_beam_function function, const kd_step *step,
                        const kd_memory *memory, kd_beam_view *view, GError **error);
