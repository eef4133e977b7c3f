/* Kickdrift for host programs.
 *
 * A function that can fail returns false or NULL and, if `error` is not NULL, stores an error that
 * the caller frees. The library never prints or exits. An object is used by one thread at a time,
 * except that any number of trackers may share a registry.
 */
#ifndef KICKDRIFT_H
#define KICKDRIFT_H

#include <kickdrift/reference.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

const char *kd_version(void);

/* Frees text that the library returned as `char *`. */
void kd_free(char *text);

/* ---- Errors ---- */

typedef struct kd_error kd_error;

typedef enum kd_error_kind {
    KD_ERROR_INPUT,    /* the lattice, a file or an argument is wrong */
    KD_ERROR_RUN,      /* the machine or the tracking failed */
    KD_ERROR_CANCELLED /* a callback asked to stop */
} kd_error_kind;

kd_error_kind kd_error_get_kind(const kd_error *error);
const char *kd_error_get_message(const kd_error *error);
void kd_error_free(kd_error *error);

/* ---- Plugins ---- */

typedef struct kd_registry kd_registry;
struct kd_plugin; /* in plugin.h */

/* Loads the plugins in `path` (folders between colons, or NULL), then those in
 * KICKDRIFT_PLUGIN_PATH, then the install's own. The first of a type wins. It must outlive the
 * trackers made from it. */
kd_registry *kd_registry_new(const char *path, kd_error **error);
void kd_registry_free(kd_registry *registry);

/* The plugins in the order of their types; NULL past the last. */
const struct kd_plugin *kd_registry_get_plugin(const kd_registry *registry, size_t index);
const struct kd_plugin *kd_registry_find(const kd_registry *registry, const char *type,
                                         kd_error **error);
const char *kd_registry_get_file(const kd_registry *registry, const struct kd_plugin *plugin);

/* ---- Lattices: the document alone. kd_tracker_new checks what it says. ---- */

typedef struct kd_lattice kd_lattice;

kd_lattice *kd_lattice_load(const char *file, kd_error **error);
/* Messages call the text `file`, and paths in it are relative to that file's folder. */
kd_lattice *kd_lattice_parse(const char *json, const char *file, kd_error **error);
void kd_lattice_free(kd_lattice *lattice);

/* Sets a key such as "turns", "ring.momentum", "cavity.voltage" or "elements[1].sources[0].file".
 * An element goes by its name or, if it is the only one of its type, by that. `value` is JSON;
 * anything else is taken as a string, and null removes the key. */
bool kd_lattice_set(kd_lattice *lattice, const char *key, const char *value, kd_error **error);
/* Takes the beam from this file, relative to the working folder, and not as the lattice says. */
bool kd_lattice_set_beam_file(kd_lattice *lattice, const char *file, kd_error **error);
char *kd_lattice_to_json(const kd_lattice *lattice);

/* ---- Trackers: a checked lattice, a beam, and a place in the run ---- */

typedef struct kd_tracker kd_tracker;

typedef enum kd_precision { KD_PRECISION_DOUBLE, KD_PRECISION_SINGLE } kd_precision;

/* Later changes to the lattice do not reach the tracker. */
kd_tracker *kd_tracker_new(const kd_lattice *lattice, const kd_registry *registry,
                           kd_precision precision, kd_error **error);
void kd_tracker_free(kd_tracker *tracker);

/* Takes the oldest warning, which the caller frees, or returns NULL. */
char *kd_tracker_take_warning(kd_tracker *tracker);

/* The ring's figures, the beam and the plan, for people. It checks a beam file, and compiles the
 * fused kernels if NVRTC is there, which needs no GPU. */
char *kd_tracker_describe(kd_tracker *tracker, kd_error **error);

int64_t kd_tracker_get_turns(const kd_tracker *tracker); /* the lattice's "turns" */
int64_t kd_tracker_get_element_count(const kd_tracker *tracker);
/* The plugins that the lattice uses; NULL past the last. */
const struct kd_plugin *kd_tracker_get_plugin(const kd_tracker *tracker, size_t index);

/* These three take effect when a beam is made. */
/* "auto" (the default: the faster for this beam and the lattice's turns), "cpu", "cuda[:K]". */
bool kd_tracker_set_device(kd_tracker *tracker, const char *device, kd_error **error);
/* 0, the default, leaves it to OpenMP. */
void kd_tracker_set_threads(kd_tracker *tracker, int threads);
/* Without fusion a GPU runs each plugin's own kernels: the same bits, more slowly. */
void kd_tracker_set_fusion(kd_tracker *tracker, bool fusion);

/* Make the lattice's beam, or one of `particles` with all columns 0, on the tracking device.
 * Either replaces any earlier beam and goes back to the start of turn 0. */
bool kd_tracker_load_beam(kd_tracker *tracker, kd_error **error);
bool kd_tracker_new_beam(kd_tracker *tracker, int64_t particles, kd_error **error);

/* Once there is a beam: "cpu" or "cuda:K", and for people what it is and why it was taken. */
const char *kd_tracker_get_device(const kd_tracker *tracker);
const char *kd_tracker_get_device_description(const kd_tracker *tracker);

int64_t kd_tracker_get_particle_count(const kd_tracker *tracker);
/* "dt", "dE", then any others that the elements use; NULL past the last. */
const char *kd_tracker_get_column(const kd_tracker *tracker, size_t index);
bool kd_tracker_can_lose(const kd_tracker *tracker);

/* Copy `count` particles from index `first` on. Particles keep their order, lost or not. */
bool kd_tracker_read(kd_tracker *tracker, const char *column, int64_t first, int64_t count,
                     double *values, kd_error **error);
bool kd_tracker_write(kd_tracker *tracker, const char *column, int64_t first, int64_t count,
                      const double *values, kd_error **error);
/* The turns that each completed and the index of the element that lost it; -1 while it lives. */
bool kd_tracker_read_losses(kd_tracker *tracker, int64_t first, int64_t count, int64_t *turns,
                            int64_t *elements, kd_error **error);

/* The place before an element in a turn. {n, element count} is the same as {n + 1, 0}. */
typedef struct kd_position {
    int64_t turn;
    int64_t element;
} kd_position;

/* Tracks whole turns on from where the tracker stands. */
bool kd_tracker_track(kd_tracker *tracker, int64_t turns, kd_error **error);
/* Tracks from any place to any later one; what lies before `from` does not touch the beam.
 * How a run is cut into calls does not change its bits. */
bool kd_tracker_track_range(kd_tracker *tracker, kd_position from, kd_position to,
                            kd_error **error);
kd_position kd_tracker_get_position(const kd_tracker *tracker);
/* The reference where the tracker stands. Valid until the next call on the tracker. */
const kd_reference *kd_tracker_get_reference(kd_tracker *tracker);

/* Callbacks run in the tracking call's thread, and must not track or touch the beam. One that
 * returns false stops the call with KD_ERROR_CANCELLED, at a place from which it can go on. */
typedef bool (*kd_progress_callback)(void *user, int64_t turns_done);
/* One record: a value for each field of the monitor. `time` (s) is the start of the turn. */
typedef bool (*kd_record_callback)(void *user, size_t monitor, int64_t turn, double time,
                                   const double *values);
void kd_tracker_on_progress(kd_tracker *tracker, kd_progress_callback callback, void *user);
void kd_tracker_on_record(kd_tracker *tracker, kd_record_callback callback, void *user);

/* NULL past the last monitor or field. */
const char *kd_tracker_get_monitor(const kd_tracker *tracker, size_t monitor);
const char *kd_tracker_get_field(const kd_tracker *tracker, size_t monitor, size_t field);
const char *kd_tracker_get_field_unit(const kd_tracker *tracker, size_t monitor, size_t field);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
