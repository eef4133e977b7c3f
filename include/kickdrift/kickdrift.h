/* Kickdrift for host programs.
 *
 * A function that can fail returns false or NULL and, if `error` is not NULL, stores an error that
 * the caller frees. The library never prints, exits or aborts: a lack of memory is such an error,
 * and so is NULL for a pointer that is needed. A function without `error` then does nothing, or
 * returns what stands for none. An object is used by one thread at a time, except that any number
 * of trackers may share a registry or be made from one lattice.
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

/* Loads the plugins in `path` (folders or files between colons, or NULL), then those in
 * KICKDRIFT_PLUGIN_PATH, then the install's own. The first of a type wins. It must outlive the
 * trackers made from it. */
kd_registry *kd_registry_new(const char *path, kd_error **error);
void kd_registry_free(kd_registry *registry);

/* The plugins in the order of their types; NULL past the last. */
const struct kd_plugin *kd_registry_get_plugin(const kd_registry *registry, size_t index);
const struct kd_plugin *kd_registry_find(const kd_registry *registry, const char *type,
                                         kd_error **error);
const char *kd_registry_get_file(const kd_registry *registry, const struct kd_plugin *plugin);

/* A JSON Schema (draft 7) of the lattices that these plugins can make. */
char *kd_registry_get_schema(const kd_registry *registry);

/* ---- Lattices: the document alone. kd_tracker_new checks what it says. ---- */

typedef struct kd_lattice kd_lattice;

kd_lattice *kd_lattice_load(const char *file, kd_error **error);
/* Messages call the text `file`, and paths in it are relative to that file's folder. */
kd_lattice *kd_lattice_parse(const char *json, const char *file, kd_error **error);
void kd_lattice_free(kd_lattice *lattice);

/* Sets a key such as "turns", "ring.momentum", "cavity.voltage" or "elements[1].sources[0].file".
 * An element goes by its name, or by its type if no other has that. `value` is JSON;
 * anything else is taken as a string, and null removes the key. */
bool kd_lattice_set(kd_lattice *lattice, const char *key, const char *value, kd_error **error);
/* Takes the beam from this file, relative to the working folder, and not as the lattice says. */
bool kd_lattice_set_beam_file(kd_lattice *lattice, const char *file, kd_error **error);
char *kd_lattice_to_json(const kd_lattice *lattice);

/* ---- Checking a plugin ---- */

typedef enum kd_verdict { KD_STARTED, KD_PASSED, KD_FAILED, KD_SKIPPED } kd_verdict;
/* Hears of each check twice: as it starts, and with its verdict and the reason for people. */
typedef void (*kd_verdict_callback)(void *user, const char *check, kd_verdict verdict,
                                    const char *reason);

/* Runs the checks of `kickdrift check-plugin`, in `lattice` or with NULL on the plugin's own
 * example. `path` is as for kd_registry_new. Returns whether none failed. */
bool kd_check_plugin(const char *file, const char *path, const kd_lattice *lattice,
                     kd_verdict_callback callback, void *user);

/* ---- Optics: the closed orbit and small oscillations in turn 0, found by tracking ---- */

typedef struct kd_optics kd_optics;

/* With a `delta` of NaN the RF sets the momentum; otherwise it is held at that relative offset. */
kd_optics *kd_optics_new(const kd_lattice *lattice, const kd_registry *registry, double delta,
                         kd_error **error);
/* The same with the programs' values of that turn. Since 1.1. */
kd_optics *kd_optics_new_in_turn(const kd_lattice *lattice, const kd_registry *registry,
                                 int64_t turn, double delta, kd_error **error);
void kd_optics_free(kd_optics *optics);
/* Takes the oldest warning, which the caller frees, or returns NULL. */
char *kd_optics_take_warning(kd_optics *optics);

/* These return a name, or NULL past the last; later versions may add figures and columns. A figure
 * that the ring lacks is NaN. The table has a row before each element, and one at the end. */
const char *kd_optics_get_figure(const kd_optics *optics, size_t index, double *value);
const char *kd_optics_get_row(const kd_optics *optics, size_t index);
const char *kd_optics_get_column(const kd_optics *optics, size_t index, const double **values);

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

int64_t kd_tracker_get_turns(const kd_tracker *tracker);    /* the lattice's, or -1 */
double kd_tracker_get_intensity(const kd_tracker *tracker); /* the lattice's, or NaN */
/* The lattice's beam file, and the tables and lattices that it names, as they can be opened; NULL
 * if none, or past the last. */
const char *kd_tracker_get_beam_file(const kd_tracker *tracker);
const char *kd_tracker_get_input_file(const kd_tracker *tracker, size_t index);
/* Whether what happens to a particle depends on the others. */
bool kd_tracker_is_collective(const kd_tracker *tracker);
int64_t kd_tracker_get_element_count(const kd_tracker *tracker);
/* NULL past the last. */
const char *kd_tracker_get_element(const kd_tracker *tracker, int64_t index);
const char *kd_tracker_get_element_type(const kd_tracker *tracker, int64_t index);
/* False inside a run of elements that was merged into one, which "stop": true prevents. */
bool kd_tracker_can_stop_at(const kd_tracker *tracker, int64_t element);
/* The index of the element of that name, or -1. */
int64_t kd_tracker_find_element(const kd_tracker *tracker, const char *name, kd_error **error);
/* m of the ring that the element stands for. */
double kd_tracker_get_arc_length(const kd_tracker *tracker, int64_t index);
/* The plugins that the lattice uses; NULL past the last. */
const struct kd_plugin *kd_tracker_get_plugin(const kd_tracker *tracker, size_t index);

/* Changes a key as kd_lattice_set does, from where the tracker stands on; nothing is compiled. A
 * number for a parameter that may be a program takes a microsecond. Anything else reads the lattice
 * again, and ends the life of the names that the tracker has returned. Once there is a beam, a
 * change of shape (elements, solvers, bins, `every`) or of the particle is refused. */
bool kd_tracker_set(kd_tracker *tracker, const char *key, const char *value, kd_error **error);
/* A key's value as JSON, which the caller frees: as the lattice now gives it, or else its plugin's
 * default, or null for an option that is off. The copies of an element, or those that a pattern
 * names, must agree in it. Since 1.1. */
char *kd_tracker_get(const kd_tracker *tracker, const char *key, kd_error **error);
/* The same as a number, with a formula or a program worked out for that turn. Since 1.1. */
bool kd_tracker_get_number(kd_tracker *tracker, const char *key, int64_t turn, double *value,
                           kd_error **error);
/* Its own lattice with all changes so far, until the next one. Since 1.1. */
const kd_lattice *kd_tracker_get_lattice(const kd_tracker *tracker);
/* Real particles in a macroparticle. Without this call it is the lattice's intensity over the
 * number of particles with which the run starts, and a collective lattice refuses a beam that
 * outgrows that number on the way. */
bool kd_tracker_set_weight(kd_tracker *tracker, double weight, kd_error **error);
/* In the place of that, has so many macroparticles share the lattice's intensity, however many are
 * bound. It is for arrays with spare slots, and for beams that are injected bit by bit. */
bool kd_tracker_set_macroparticles(kd_tracker *tracker, int64_t count, kd_error **error);

/* Call these three before a beam is made, bound or submitted. */
/* "auto" (the default: the faster for this beam and the lattice's turns), "cpu", "cuda[:K]". */
bool kd_tracker_set_device(kd_tracker *tracker, const char *device, kd_error **error);
/* 0, the default, takes as many as OpenMP would. */
void kd_tracker_set_threads(kd_tracker *tracker, int threads);
/* Without fusion a GPU runs each plugin's own kernels: the same bits, more slowly. */
void kd_tracker_set_fusion(kd_tracker *tracker, bool fusion);

/* Make the lattice's beam, or one of `particles` with all columns 0, on the tracking device.
 * Either replaces any earlier beam and goes back to the start of turn 0. */
bool kd_tracker_load_beam(kd_tracker *tracker, kd_error **error);
bool kd_tracker_new_beam(kd_tracker *tracker, int64_t particles, kd_error **error);

/* What the first two columns hold between calls. */
typedef enum kd_coordinates {
    KD_DT_DE,     /* s and eV */
    KD_ZETA_DELTA /* zeta = -beta c dt in m, and delta = dp/p, as in Xsuite and PyHEADTAIL */
} kd_coordinates;

enum { KD_NOT_INJECTED = -2 };

/* Particles in the caller's memory: contiguous arrays of `count` items that do not overlap.
 * Start from zeros and set `size`; the struct only grows at its end. */
typedef struct kd_arrays {
    size_t size; /* sizeof(kd_arrays) */
    int64_t count;
    void *const *columns; /* in the order of `names` */
    int column_count;
    kd_precision precision; /* of the columns, which must be the tracker's */
    /* Above 0 while a particle lives; any other is left as it is. One that is lost after `turn`
     * turns gets -((turn + 1) 2^24 + element). With NULL all live, and a loss is an error.
     * One of the lattice's own beam has KD_NOT_INJECTED until the turn of its bunch, which
     * it belongs to by its id. */
    int64_t *state;
    /* A particle's random numbers are keyed by first_id + ids[i], or with NULL first_id + i. */
    const int64_t *ids;
    int64_t first_id;
    kd_coordinates coordinates;
    bool on_gpu;
    void *stream; /* the CUstream or cudaStream_t to work on there */
    /* Since 1.1 */
    /* Of the columns, in any order: "dt" and "dE", or with KD_ZETA_DELTA "zeta" and "delta", and
     * all others that the lattice uses. One that it does not use is left alone. NULL stands for the
     * list of kd_tracker_get_column, whose order changes with the lattice's elements. */
    const char *const *names;
} kd_arrays;

/* Makes the caller's arrays the beam, without a copy, and keeps the place in the run. It is cheap
 * enough for every call. Only calls that track, read or write touch the arrays.
 *
 * Arrays on a GPU are tracked in the context that owns them, which must outlive the tracker, and a
 * tracking call may return while its work is still on `stream`. Host arrays are tracked on the CPU,
 * or passed through the GPU in pieces if the device is set to one. */
bool kd_tracker_bind(kd_tracker *tracker, const kd_arrays *arrays, kd_error **error);
/* Waits for all tracking, and reports what it met. */
bool kd_tracker_wait(kd_tracker *tracker, kd_error **error);

/* Once there is a beam: "cpu" or "cuda:K", and for people what it is and why it was taken. */
const char *kd_tracker_get_device(const kd_tracker *tracker);
const char *kd_tracker_get_device_description(const kd_tracker *tracker);

int64_t kd_tracker_get_particle_count(const kd_tracker *tracker);
/* "dt", "dE", then any others that the elements use; NULL past the last. */
const char *kd_tracker_get_column(const kd_tracker *tracker, size_t index);
bool kd_tracker_can_lose(const kd_tracker *tracker);
/* The particles that the elements have lost so far, or -1. It waits for the tracking. */
int64_t kd_tracker_count_losses(kd_tracker *tracker, kd_error **error);

/* Copy `count` particles from index `first` on. Particles keep their order, lost or not. */
bool kd_tracker_read(kd_tracker *tracker, const char *column, int64_t first, int64_t count,
                     double *values, kd_error **error);
bool kd_tracker_write(kd_tracker *tracker, const char *column, int64_t first, int64_t count,
                      const double *values, kd_error **error);
/* The turns that each completed and the index of the element that lost it; -1 while it lives,
 * -2 and -1 until it is injected, and 0 and -1 if the caller marked it. One that is NaN, infinite
 * or beyond the bounds of runaways, and that no element has lost, has the present turn and -1. */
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
 * How a run is cut into calls does not change its bits. If `from` is behind the tracker, the
 * elements' buffers start afresh. A profile that is skipped but needed is taken at `from`. */
bool kd_tracker_track_range(kd_tracker *tracker, kd_position from, kd_position to,
                            kd_error **error);
/* Undoes, to rounding, the tracking from `to` up to the later `from`. Every map on the way must
 * have an inverse. Monitors record nothing, and a lost particle stays lost. */
bool kd_tracker_track_back(kd_tracker *tracker, kd_position from, kd_position to, kd_error **error);
kd_position kd_tracker_get_position(const kd_tracker *tracker);
/* The reference where the tracker stands, or at any place. Valid until the next call on the
 * tracker. */
const kd_reference *kd_tracker_get_reference(kd_tracker *tracker);
const kd_reference *kd_tracker_get_reference_at(kd_tracker *tracker, kd_position position,
                                                kd_error **error);

/* The first turn that starts at or after a time in s, or -1 on an error. Since 1.1. */
int64_t kd_tracker_find_turn(kd_tracker *tracker, double time, kd_error **error);

/* Independent batches of host particles, passed through a GPU if there is one. kd_tracker_submit
 * binds a batch and starts it; kd_tracker_collect waits for the oldest, which is the caller's again
 * from then on. Two may be in flight, and their transfers and tracking overlap if they are in
 * pinned memory. Give each its own `first_id`. Monitors record each batch by itself, and a lattice
 * with a collective element is refused. */
bool kd_tracker_submit(kd_tracker *tracker, const kd_arrays *batch, kd_position from,
                       kd_position to, kd_error **error);
bool kd_tracker_collect(kd_tracker *tracker, kd_error **error);

/* Callbacks run in the tracking call's thread, and must not track or touch the beam. One that
 * returns false stops the call with KD_ERROR_CANCELLED, at a place from which it can go on. */
typedef bool (*kd_progress_callback)(void *user, int64_t turns_done);
/* One record: the values of the monitor's fields, in order. `time` (s) is the start of the turn. */
typedef bool (*kd_record_callback)(void *user, size_t monitor, int64_t turn, double time,
                                   const double *values);
void kd_tracker_on_progress(kd_tracker *tracker, kd_progress_callback callback, void *user);
void kd_tracker_on_record(kd_tracker *tracker, kd_record_callback callback, void *user);

/* Has every monitor record in turn `turns` - 1, even if it is not due then; 0 ends that. The beam
 * and the elements go on as they would without it. Since 1.1. */
void kd_tracker_record_last_turn(kd_tracker *tracker, int64_t turns);
/* The turns between a monitor's records. Since 1.1. */
int64_t kd_tracker_get_record_interval(const kd_tracker *tracker, size_t monitor);

/* NULL past the last monitor or field. */
const char *kd_tracker_get_monitor(const kd_tracker *tracker, size_t monitor);
const char *kd_tracker_get_field(const kd_tracker *tracker, size_t monitor, size_t field);
const char *kd_tracker_get_field_unit(const kd_tracker *tracker, size_t monitor, size_t field);
/* The length of a field that is a list, and 0 for a single value. */
int64_t kd_tracker_get_field_length(const kd_tracker *tracker, size_t monitor, size_t field);
/* The values in one record. */
size_t kd_tracker_get_record_length(const kd_tracker *tracker, size_t monitor);

/* A record of what the monitor last measured. */
bool kd_tracker_read_record(kd_tracker *tracker, size_t monitor, double *values, size_t room,
                            kd_error **error);

/* An element's buffer of doubles, such as a profile's "counts" or an impedance's "voltage" (V). The
 * first returns its length, or -1. The second gives the dt (s) at the centre of each bin, where the
 * tracker stands. `room` is the number of doubles at `values`. */
int64_t kd_tracker_find_buffer(const kd_tracker *tracker, const char *element, const char *buffer,
                               kd_error **error);
bool kd_tracker_read_centers(kd_tracker *tracker, const char *element, const char *buffer,
                             double *values, size_t room, kd_error **error);
bool kd_tracker_read_buffer(kd_tracker *tracker, const char *element, const char *buffer,
                            double *values, size_t room, kd_error **error);

/* ---- Buckets: those of the element `separatrix`, where a tracker with a beam stands ---- */

typedef struct kd_buckets kd_buckets;

/* It needs the tracker no further. Of a team, one rank alone may call it. */
kd_buckets *kd_buckets_new(kd_tracker *tracker, kd_error **error);
void kd_buckets_free(kd_buckets *buckets);
/* False without RF, with too little for the ramp, and near transition. */
bool kd_buckets_exist(const kd_buckets *buckets);
/* A number that is the same for particles in the same bucket, or NaN for one that is in none. */
double kd_buckets_find(const kd_buckets *buckets, double dt, double dE);

/* ---- RF design: in any turn, with no beam, and without the induced voltage. Since 1.1 ---- */

typedef struct kd_bucket_figures {
    double time, momentum, period; /* s, eV/c and s, at the start of the turn */
    double slip;                   /* s/eV, that a turn adds to dt; NaN for magnets without RF */
    double energy_gain;            /* eV, that the ramp and radiation take in the turn */
    double rf_period;              /* s, of the strongest system; 0 without any voltage */
    double shortest_period;        /* s, of any */
    double center, tune;           /* s, and 1; NaN without a bucket */
    double half_height, area;      /* eV and eV s; 0 without a bucket */
} kd_bucket_figures;

/* That of the well which lies downhill from `dt`, or for NaN the first bucket. */
bool kd_tracker_find_bucket(kd_tracker *tracker, int64_t turn, double dt,
                            kd_bucket_figures *figures, kd_error **error);
/* The energy in eV that all RF elements give at dt = from + k step. */
bool kd_tracker_sample_rf(kd_tracker *tracker, int64_t turn, double from, double step, size_t count,
                          double *gain, kd_error **error);

/* ---- Checkpoints ---- */

/* Saves the tracker's place, all that the elements hold, and its own beam; arrays that are bound
 * are the caller's to save. The file appears whole or not at all. `preface` is NULL, or a file of
 * the caller's whose bytes then open the checkpoint. */
bool kd_tracker_save(kd_tracker *tracker, const char *file, const char *preface, kd_error **error);
/* Replaces what was saved, and the weight, on any device or team. If the checkpoint has no beam,
 * arrays may be bound before or after this call. A checkpoint of another lattice is refused with
 * the difference; only "turns", comments and the paths of files may differ. */
bool kd_tracker_restore(kd_tracker *tracker, const char *file, kd_error **error);
/* A quick look, which does not tell whether it is sound. Since 1.1. */
bool kd_is_checkpoint(const char *file);

/* ---- Teams: processes that share one beam. kickdrift/mpi.h makes one of a communicator. ---- */

/* Start from zeros and set `size`; the struct only grows at its end. */
typedef struct kd_team {
    size_t size; /* sizeof(kd_team) */
    int rank, ranks;
    int rank_on_host, ranks_on_host; /* by which its GPUs and cores are shared out */
    void *user;
    /* Replaces the words by their sums over all ranks, modulo 2^64. False fails the call. */
    bool (*sum)(void *user, uint64_t *words, size_t count);
} kd_team;

/* Call it before there is a beam. From then on all ranks make the same calls, and an error on one
 * should end all. A beam of the tracker's own is split among them, and is counted, read and written
 * as a whole. Arrays that a rank binds are its share, with a `first_id` of their own. */
bool kd_tracker_join(kd_tracker *tracker, const kd_team *team, kd_error **error);

/* ---- Storage, for programs that do not call CUDA themselves ---- */

typedef struct kd_storage kd_storage;

/* Host memory that a GPU reaches at full speed: new and zeroed, or the caller's until the storage
 * is freed. `device` is as for kd_tracker_set_device; "auto" without a GPU pins nothing. */
kd_storage *kd_storage_new_pinned(const char *device, size_t bytes, kd_error **error);
kd_storage *kd_storage_pin(const char *device, void *host, size_t bytes, kd_error **error);
/* A copy of host memory on a GPU; and, once that GPU is idle, a copy of it back. */
kd_storage *kd_storage_upload(const char *device, const void *host, size_t bytes, kd_error **error);
bool kd_storage_download(const kd_storage *storage, void *host, kd_error **error);
void *kd_storage_get_data(const kd_storage *storage);
void kd_storage_free(kd_storage *storage);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
