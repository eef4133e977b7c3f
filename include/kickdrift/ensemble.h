/* Many runs of one lattice, each with settings of its own. The rules of kickdrift.h hold here too.
 */
#ifndef KICKDRIFT_ENSEMBLE_H
#define KICKDRIFT_ENSEMBLE_H

#include <kickdrift/formats.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Members: which keys vary, and their values ----
 *
 * The members are the points of a grid, whose last axis changes fastest. An axis has one key or
 * several, and a value of each for every one of its rows. Keys and values are those of
 * kd_lattice_set. */

typedef struct kd_members kd_members;

enum { KD_MOST_MEMBERS = 1000000 };

kd_members *kd_members_new(kd_error **error);
void kd_members_free(kd_members *members);

/* Each of these adds an axis. `values` is "a,b,c", or "from:to:count" with both ends included. */
bool kd_members_vary(kd_members *members, const char *key, const char *values, kd_error **error);
/* `keys` has NULL last, and `values` has one for each key, row after row. */
bool kd_members_add_rows(kd_members *members, const char *const *keys, const char *const *values,
                         int64_t rows, kd_error **error);
/* A text table with a column for each key. */
bool kd_members_add_table(kd_members *members, const char *file, kd_error **error);

int64_t kd_members_get_count(const kd_members *members);
/* NULL past the last key or member. `axis` may be NULL. */
const char *kd_members_get_key(const kd_members *members, size_t key, size_t *axis);
const char *kd_members_get_value(const kd_members *members, int64_t member, size_t key);
/* 0 past the last axis. */
int64_t kd_members_get_rows(const kd_members *members, size_t axis);

/* ---- Ensembles: a whole run for each member, with the bits of a tracker of its own ---- */

typedef struct kd_ensemble kd_ensemble;

/* Callbacks run in the caller's thread, and call nothing of the ensemble but its `get` functions.
 * One that returns false stops the call with KD_ERROR_CANCELLED, at a place from which it can go
 * on; the records up to there are still handed over. `done` goes from 0 to 1 with each pass over
 * the members. */
typedef bool (*kd_ensemble_progress_callback)(void *user, double done);
/* A member's records come in order, but the members in any. `row` counts that member's records of
 * that monitor from 0; only the extra one of its last turn shares its row with the next, if it is
 * tracked further. `values` has the ensemble's fields, with NaN where the member has none. */
typedef bool (*kd_ensemble_record_callback)(void *user, int64_t member, size_t monitor, int64_t row,
                                            int64_t turn, double time, const double *values);

/* Start from zeros and set `size`; the struct only grows at its end. */
typedef struct kd_ensemble_options {
    size_t size; /* sizeof(kd_ensemble_options) */
    kd_precision precision;
    const char *device; /* as for kd_tracker_set_device, but "cuda" takes all GPUs; NULL is auto */
    int threads;        /* 0 takes all */
    bool no_fusion;
    /* The most members that are in memory at once, or 0 for as many as fit. The others wait in a
     * nameless file in the folder `scratch`, or with NULL in that for temporary files. */
    int64_t wave;
    const char *scratch;
    /* Frees each member at the end of its "turns". Its records and figures are all that is left, so
     * it cannot be saved, read or tracked further. */
    bool discard_beams;
    /* Or NULL. It replaces each member's "turns" by kd_tracker_find_turn of this time, in s. */
    const double *until;
    /* Or NULL. Its ranks share out the members; all make the same calls, and hear of all members.
     */
    const kd_team *team;
    kd_ensemble_progress_callback on_progress; /* of the checking too; or NULL */
    void *user;
} kd_ensemble_options;

/* Checks every member, and names the first that is refused. Later changes to `lattice` and
 * `members` do not reach it. `options` may be NULL. */
kd_ensemble *kd_ensemble_new(const kd_lattice *lattice, const kd_members *members,
                             const kd_registry *registry, const kd_ensemble_options *options,
                             kd_error **error);
void kd_ensemble_free(kd_ensemble *ensemble);

const kd_members *kd_ensemble_get_members(const kd_ensemble *ensemble);
/* Takes the oldest warning, which the caller frees, or returns NULL. Those that differ only in
 * their numbers are given once, with the members that have them. */
char *kd_ensemble_take_warning(kd_ensemble *ensemble);
void kd_ensemble_on_record(kd_ensemble *ensemble, kd_ensemble_record_callback callback, void *user);

enum { KD_OWN_TURNS = -1 };

/* Tracks each member until it has done `turn` turns, or with KD_OWN_TURNS its lattice's "turns".
 * Every monitor also records in the last of those "turns". A member whose run fails does not hold
 * up the others: the call fails at its end, and names it. */
bool kd_ensemble_track_to(kd_ensemble *ensemble, int64_t turn, kd_error **error);
/* The same, up to the turn that kd_tracker_find_turn gives on each member's own clock. */
bool kd_ensemble_track_until(kd_ensemble *ensemble, double time, kd_error **error);
/* As kd_tracker_set for one member, or with a `member` of -1 for all. A member that has not started
 * is checked again, which may add monitors, fields and rows. */
bool kd_ensemble_set(kd_ensemble *ensemble, int64_t member, const char *key, const char *value,
                     kd_error **error);
/* A key of kd_ensemble_set that has changed what a varied key had set, so that the values of
 * kd_ensemble_get_members no longer hold; or NULL. It lasts until the next kd_ensemble_set. */
const char *kd_ensemble_get_overriding_key(const kd_ensemble *ensemble);

/* A member's "turns", or -1; and the turns that it has done. */
int64_t kd_ensemble_get_turns(const kd_ensemble *ensemble, int64_t member);
int64_t kd_ensemble_get_turns_done(const kd_ensemble *ensemble, int64_t member);
/* "cpu" or "cuda", and for people how the members share it. */
const char *kd_ensemble_get_device(const kd_ensemble *ensemble);
const char *kd_ensemble_get_device_description(const kd_ensemble *ensemble);
int64_t kd_ensemble_get_particle_count(const kd_ensemble *ensemble, int64_t member);

/* The monitors and fields that any member has; NULL past the last. A field that is a list has the
 * greatest of its lengths, and a single value has 0. The pointers may be NULL. */
const char *kd_ensemble_get_monitor(const kd_ensemble *ensemble, size_t monitor, const char **type);
const char *kd_ensemble_get_field(const kd_ensemble *ensemble, size_t monitor, size_t field,
                                  const char **unit, int64_t *length);
/* The turns between a member's records, or 0 if it lacks the monitor. */
int64_t kd_ensemble_get_record_interval(const kd_ensemble *ensemble, int64_t member,
                                        size_t monitor);
/* The values in one record. */
size_t kd_ensemble_get_record_length(const kd_ensemble *ensemble, size_t monitor);
/* The columns, the files (beams too) and the plugins that any member uses; NULL past the last. */
const char *kd_ensemble_get_column(const kd_ensemble *ensemble, size_t index);
const char *kd_ensemble_get_input_file(const kd_ensemble *ensemble, size_t index);
const struct kd_plugin *kd_ensemble_get_plugin(const kd_ensemble *ensemble, size_t index);

/* The figures of the beams where the last tracking call left them, as `kickdrift run` prints them:
 * "alive", "mean_dt" and so on; NULL past the last. `*values` gets one for each member, which is
 * NaN where there is none, and lasts as long as the ensemble. `unit` may be NULL. */
const char *kd_ensemble_get_figure(const kd_ensemble *ensemble, size_t index, const char **unit,
                                   const double **values);
/* What a member had lost there, by element and then by turn. It returns the element's name, or NULL
 * past the last. */
const char *kd_ensemble_get_loss(const kd_ensemble *ensemble, int64_t member, size_t index,
                                 int64_t *turn, int64_t *count);

/* A member's tracker with its beam, to read but not to track or change. It is valid until the next
 * call on the ensemble that is no `get`. */
kd_tracker *kd_ensemble_visit(kd_ensemble *ensemble, int64_t member, kd_error **error);

/* As kd_tracker_save and kd_tracker_restore. The second needs an ensemble of the same members that
 * has not started, on any device or team. */
bool kd_ensemble_save(kd_ensemble *ensemble, const char *file, const char *preface,
                      kd_error **error);
bool kd_ensemble_restore(kd_ensemble *ensemble, const char *file, kd_error **error);

/* ---- Scan files, as `kickdrift scan` writes them; the calls are those of a kd_run_file ---- */

typedef struct kd_scan_file kd_scan_file;

/* It has room for the records of each member's "turns". It labels the members by their first
 * values, so it can be neither begun nor finished once there is a kd_ensemble_get_overriding_key.
 */
kd_scan_file *kd_scan_file_new(kd_ensemble *ensemble, const char *file, kd_error **error);
/* A kd_ensemble_record_callback whose `user` is the scan file. */
bool kd_scan_file_add_record(void *user, int64_t member, size_t monitor, int64_t row, int64_t turn,
                             double time, const double *values);
bool kd_scan_file_finish(kd_scan_file *scan, kd_run_ending ending, const char *reason,
                         kd_error **error);
void kd_scan_file_free(kd_scan_file *scan);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
