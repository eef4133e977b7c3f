/* The tracker: a model, a beam on a back end, and a place in the run. */
#pragma once

#include "core/plan/backend.h"
#include "pace.h"

typedef struct {
    kd_particles beam;
    bool unmarked;   /* it has no state to mark losses in */
    bool under_way;  /* on a GPU */
    uint64_t losses; /* of the tracker after it, once it is done */
} kd_batch;

typedef struct {
    kd_share own;
    int64_t largest_share; /* by which the device is chosen, so that all ranks choose alike */
    bool losses;
} kd_beam_order;

/* How the tracker comes by a back end. The library hands this down, and knows which there are. */
typedef struct {
    kd_backend *(*open_site)(kd_tracker *tracker, kd_site site, GError **error);
    /* For a beam of the tracker's own, with its memory and all else that it needs. */
    kd_backend *(*open_for)(kd_tracker *tracker, const kd_beam_order *order, GError **error);
    void (*convert_on_host)(const kd_tracker *tracker, const kd_conversion *conversion);
} kd_devices;

struct kd_tracker {
    const kd_devices *devices;
    const struct kd_device_kind *accelerator; /* of whose cards `device` is one; or NULL */
    kd_lattice *lattice;                      /* its own copy, which the model points into */
    kd_model *model;
    kd_schedule schedule;
    bool retuned;        /* since the model's distribution was made */
    int stranded;        /* an element whose times count on `first_period` */
    double first_period; /* s, of turn 0 before a change of the ramp moved it; otherwise 0 */
    double weight;       /* NaN unless set */
    int device;          /* KD_DEVICE_AUTO, KD_DEVICE_CPU, or a GPU's ordinal */
    bool any_gpu;        /* "cuda" was asked for, with no ordinal */
    kd_team *team;       /* or NULL */
    void *company;       /* NULL, or what it shares with other trackers on that GPU */
    int own_cores;       /* this rank's share of the job's */
    int threads;
    kd_instruction_set widest;
    bool fusion;
    bool shuns_gpu; /* "auto" has found none, or none that works, so batches look no more */

    /* With a beam. */
    kd_backend *backend;
    kd_backend *parked;        /* the one before, for a beam that moves to and fro */
    kd_backend *first_backend; /* after a change of shape, it still holds the particles */
    bool bound, is_batch;
    kd_arrays arrays;      /* as bound, without the columns */
    int64_t weighed_count; /* of the particles that share the intensity; 0 before there are any */
    bool count_given;      /* the caller has named that number */
    bool resolution_checked;
    kd_position run_start; /* a call from here, or from before, starts a run */
    uint64_t timeless;     /* the most particles that were seen with a dt that is not finite */
    int64_t total_count;   /* over all ranks: of its own beam, or at the last call */
    int64_t beam_checksum; /* of the file that its own beam started from, or -1 */
    kd_pace pace;

    kd_window windows[2];        /* one is filled while the device works through the other */
    kd_window *filled, *current; /* the last one filled; the one that the back end has, or NULL */
    int64_t lookahead;           /* turns that a short call fills, for the calls after it */
    kd_step *steps;
    uint64_t *status;
    int unchecked; /* calls since the status was read */
    char *records;
    char *recorded_row;      /* each monitor's constants at its last record */
    int64_t next_inspection; /* turn */
    int64_t injected;        /* the turn up to which bunches are in */
    int64_t woken;           /* the last turn in which that brought a particle to life, or 0 */
    bool *warned_outside;    /* for each deposit */
    bool warned_not_finite, warned_runaways, started, failed;
    kd_position position;
    kd_cursor reached; /* the end of the last stretch that ran */
    kd_reference reference;

    kd_batch batches[KD_BATCHES_IN_FLIGHT];
    int64_t submitted, collected;
    uint64_t collected_losses;

    int64_t recorded_turns; /* all monitors record in the last of so many; or 0 */
    kd_progress_callback on_progress;
    kd_record_callback on_record;
    void *progress_user, *record_user;
};

/* place.c */
bool kd_tracker_check_weight(const kd_tracker *tracker, GError **error);
void kd_tracker_forget_windows(kd_tracker *tracker);

/* memory.c */
/* Gives a back end that has its beam all else that it needs. */
bool kd_tracker_equip(kd_tracker *tracker, kd_backend *backend, const char *reason, GError **error);
bool kd_tracker_reset_buffers(kd_tracker *tracker, kd_backend *backend, GError **error);
void kd_tracker_free_host_side(kd_tracker *tracker);
void kd_tracker_drop_beam(kd_tracker *tracker);
/* Also fails while batches are in flight. */
bool kd_tracker_require_beam(const kd_tracker *tracker, GError **error);

/* own_beam.c */
/* Drops the beam, and reads the lattice again if it has changed. */
bool kd_tracker_start_over(kd_tracker *tracker, GError **error);
/* As kd_tracker_new_beam; with `losses` it has states even if no element loses particles. */
bool kd_tracker_make_beam(kd_tracker *tracker, int64_t particles, bool losses, GError **error);
/* The same in parts, after a start over. The second drops a beam that was not `made`. */
bool kd_tracker_allocate_beam(kd_tracker *tracker, int64_t particles, bool losses, GError **error);
bool kd_tracker_keep_beam_if(kd_tracker *tracker, bool made);

/* columns.c */
enum { KD_STAGING = 1 << 16 }; /* particles that are converted at a time */
enum { KD_NO_ELEMENT = (1 << KD_LOSS_ELEMENT_BITS) - 1 }; /* in the state of a lost particle */
/* Of the whole beam. If `judged`, a runaway or a particle that is not finite reads as lost. */
bool kd_tracker_read_states(kd_tracker *tracker, int64_t first, int64_t count, bool judged,
                            int64_t *states, GError **error);
/* These take a rank's share. */
bool kd_read_ids(kd_backend *backend, int64_t first, int64_t count, int64_t *ids, GError **error);
bool kd_read_column(kd_backend *backend, guint column, int64_t first, int64_t count, double *values,
                    GError **error);
bool kd_read_states(kd_backend *backend, int64_t first, int64_t count, int64_t *states,
                    GError **error);
bool kd_write_states(kd_backend *backend, int64_t first, int64_t count, const int64_t *states,
                     GError **error);

/* census.c: a call starts with the first two, before and after the tracker goes to `from`. */
bool kd_tracker_check_growth(const kd_tracker *tracker, kd_position from, GError **error);
bool kd_tracker_weigh_beam(kd_tracker *tracker, GError **error);
bool kd_tracker_count_timeless(kd_tracker *tracker, GError **error);

/* bunches.c */
/* The distribution's constants for a bunch, which the caller frees. */
char *kd_distribution_row(const kd_model *model, int64_t bunch);
bool kd_tracker_draw_bunches(kd_tracker *tracker, GError **error);
/* Brings to life the bunches that are due by that turn. */
bool kd_tracker_inject(kd_tracker *tracker, int64_t turn, GError **error);

/* bound_beam.c */
kd_particles kd_particles_of(const kd_model *model, const kd_arrays *arrays);
bool kd_tracker_bind_at(kd_tracker *tracker, const kd_arrays *arrays, kd_site site, GError **error);
static inline bool kd_tracker_is_unmarked(const kd_tracker *tracker)
{
    return tracker->bound && !tracker->arrays.state && tracker->model->can_lose;
}
/* After such a beam has lost particles: the first forgets which, and the second says so. */
bool kd_tracker_revive(kd_tracker *tracker, GError **error);
bool kd_tracker_fail_unmarked(const kd_tracker *tracker, uint64_t losses, GError **error);

/* turn_loop.c */
static inline kd_cursor kd_cursor_at(const kd_model *model, kd_position position)
{
    const int stage = model->elements[position.element].first_stage;
    return stage < model->stage_count ? (kd_cursor){position.turn, stage}
                                      : (kd_cursor){position.turn + 1, 0};
}

static inline bool kd_position_before(kd_position a, kd_position b)
{
    return a.turn < b.turn || (a.turn == b.turn && a.element < b.element);
}

/* Backwards if `to` is the earlier. With `detached` the work may still be under way on return. */
bool kd_tracker_run(kd_tracker *tracker, kd_position from, kd_position to, bool detached,
                    GError **error);
/* The first waits for the device and reads its status. The second judges what has been read. */
bool kd_tracker_settle(kd_tracker *tracker, GError **error);
bool kd_tracker_check_status(kd_tracker *tracker, GError **error);

/* refills.c: the turns are in the window. The first finds how far from `turn`, in either direction,
 * a stretch may reach; the second readies the buffers for it. */
int64_t kd_tracker_last_alike(const kd_tracker *tracker, const kd_window *window, int64_t turn,
                              int64_t farthest);
bool kd_tracker_refill(kd_tracker *tracker, const kd_window *window, int64_t turn, GError **error);

/* last_turn.c */
typedef struct {
    const kd_stage *record;
    const kd_stage *start; /* the first that it needs and that is not due, or else the record */
} kd_extra_record;
/* The turn in which some monitor records though it is not due, or -1. */
int64_t kd_tracker_extra_turn(const kd_tracker *tracker);
/* Of kd_extra_record, in the order of their starts. */
GArray *kd_list_extra_records(const kd_model *model, int64_t turn);
/* For a beam that stands before `start`. It leaves the monitor's buffer in `records`. */
bool kd_tracker_measure(kd_tracker *tracker, const kd_extra_record *extra, int64_t turn,
                        GError **error);

/* inspection.c: for when the device is idle. */
bool kd_tracker_inspect(kd_tracker *tracker, GError **error);

/* ranges.c: they also move a place after the last element to the start of the next turn. */
bool kd_check_position(const kd_model *model, kd_position *position, GError **error);
bool kd_tracker_check_range(const kd_tracker *tracker, kd_position *from, kd_position *to,
                            GError **error);

/* backwards.c: `to` is the earlier place. The second takes a stretch within the back end's window.
 */
bool kd_tracker_check_undoing(const kd_tracker *tracker, kd_cursor from, kd_cursor to,
                              GError **error);
bool kd_undo_stretch(kd_backend *backend, kd_cursor from, kd_cursor to, GError **error);

/* turn_loop.c */
/* Makes a record from a copy of the monitor's buffer and the row of that turn. */
void kd_convert_record(const kd_stage *record, char *row, const void *contents, double *values);

/* knobs.c: as kd_tracker_set, for what leaves the rest of the model alone. It declines whatever it
 * cannot do, mistakes too, and the caller must then read the lattice again. */
bool kd_tracker_turn_knob(kd_tracker *tracker, const char *key, const char *value);

/* retune.c */
/* The model and the weight may change between these two. */
void kd_tracker_pause(kd_tracker *tracker);
void kd_tracker_resume(kd_tracker *tracker);
/* From where the tracker stands on, unless a weight has been given. */
void kd_tracker_share_intensity(kd_tracker *tracker, int64_t particles);
/* Refuses to go on from there if a changed ramp has moved windows or waveforms. */
bool kd_tracker_check_first_period(kd_tracker *tracker, kd_position from, GError **error);
/* Reads the lattice again, for a tracker with no beam. */
bool kd_tracker_rebuild(kd_tracker *tracker, GError **error);
/* For the next beam: those of an earlier version, by type, or with NULL today's. */
void kd_tracker_use_defaults(kd_tracker *tracker, json_t *defaults);

/* reshape.c */
bool kd_models_have_one_shape(const kd_model *a, const kd_model *b);
/* Whether the model has the same elements, columns, deposits and monitors. */
bool kd_tracker_can_reshape(const kd_tracker *tracker, const kd_model *model);
/* Gives the beam a back end for the tracker's model. The old model must still exist. */
bool kd_tracker_reshape(kd_tracker *tracker, GError **error);

/* census.c: refuses or warns if single precision is too coarse for the beam's motion. */
bool kd_tracker_check_resolution(kd_tracker *tracker, GError **error);
