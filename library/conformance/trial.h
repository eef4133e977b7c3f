/* Conformance of a plugin: trial.c (the list of checks, and what they share), declarations.c,
 * columns.c, constants.c (the `turn` function), writes.c and cells.c (the stages), repeats.c (the
 * same bits, restoring, the GPU), symplectic.c, inverse.c and spectrum.c (a source). */
#pragma once

#include "core/tracker/tracker.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_registry, kd_registry_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_tracker, kd_tracker_free)

typedef struct {
    const char *file, *path;
    const kd_lattice *given; /* or NULL */
    kd_registry *registry;
    const kd_plugin *plugin;
    kd_lattice *lattice;
    char *remark; /* of the check in hand, if it passes or is skipped */
    bool skipped;
} kd_trial;

enum { KD_TRIAL_TURNS = 24 };

/* How to run. Zeros are double precision on one thread of the CPU, with its widest vectors. */
typedef struct {
    kd_precision precision;
    int threads;
    int narrower; /* instruction sets below the widest */
    bool gpu, unfused;
    size_t spare_arena; /* bytes after the last buffer */
} kd_setting;

/* A tracker with the trial's beam. */
kd_tracker *kd_trial_start(const kd_trial *trial, kd_setting setting, GError **error);
/* Whether an element is of the plugin, or has it for a source. */
bool kd_trial_concerns(const kd_trial *trial, const kd_model *model, const kd_element *element);

/* The first such element, or the distribution. */
const kd_element *kd_trial_subject(const kd_trial *trial, const kd_model *model);

/* Hands each stage of the first turns to a function, which runs it or not. */
typedef bool (*kd_trial_step)(const kd_trial *trial, kd_backend *backend, kd_step step, void *user,
                              GError **error);
bool kd_trial_walk(const kd_trial *trial, kd_tracker *tracker, int64_t turns, kd_trial_step take,
                   void *user, GError **error);
bool kd_trial_run_step(kd_backend *backend, kd_step step, GError **error);

/* Both are true, for `return kd_trial_pass(...)`. */
bool kd_trial_pass(kd_trial *trial, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool kd_trial_skip(kd_trial *trial, const char *reason);

/* The checks. */
bool kd_check_declarations(kd_trial *trial, GError **error);
bool kd_check_columns(kd_trial *trial, GError **error);
bool kd_check_cells(kd_trial *trial, GError **error);
bool kd_check_empty_buffers(kd_trial *trial, GError **error);
bool kd_check_spectrum(kd_trial *trial, GError **error);
bool kd_check_constants(kd_trial *trial, GError **error);
bool kd_check_writes(kd_trial *trial, GError **error);
bool kd_check_tracking(kd_trial *trial, GError **error);
bool kd_check_same_bits(kd_trial *trial, GError **error);
bool kd_check_restoring(kd_trial *trial, GError **error);
bool kd_check_gpu(kd_trial *trial, GError **error);
bool kd_check_symplectic(kd_trial *trial, GError **error);
bool kd_check_inverse(kd_trial *trial, GError **error);
