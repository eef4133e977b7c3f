/* An ensemble is a tracker for each member, of which a wave is in memory at a time.
 *
 * A member's tracker belongs to one rank, and there to the worker that has taken it. All else that
 * is known of a member comes as news to the caller's thread, so every rank knows the same. */
#pragma once

#include "core/tracker/tracker.h"
#include "crew.h"
#include "formats/run/losses.h"
#include "formats/scan/figures.h"
#include "formats/scan/members.h"
#include "spool.h"

typedef enum {
    NEWS_OUTLINE,
    NEWS_RECORD,
    NEWS_WARNING,
    NEWS_FAILURE,
    NEWS_RESULT,
    NEWS_SET,
    NEWS_AIM,
    NEWS_FINDINGS /* for the study */
} news_kind;

/* What checking a member finds. As news, it is followed by the member's shape. */
typedef struct {
    int64_t turns, particles;
    double idle_bytes, bytes; /* without and with its beam */
    double host_bytes;        /* with its beam on a GPU */
    int64_t stages;           /* a hash, once posted; the same one can share a GPU's kernel */
    int64_t needs_trial;      /* only its beam shows whether it is refused */
} kd_outline;

/* Followed by the values. */
typedef struct {
    int64_t monitor, row, turn;
    double time;
} kd_record_head;

typedef struct {
    const char *element;
    int64_t turn, count;
} kd_named_loss;

typedef struct {
    kd_outline outline;
    const GArray *intervals; /* of int64_t, by the ensemble's monitors; those past its end are 0 */
    int64_t turns_done;
    int64_t aim;     /* its turn at the time that was last asked for */
    bool has_result; /* of where it stands */
    bool failed;
    GArray *losses;     /* NULL, or of kd_named_loss */
    GPtrArray *changes; /* NULL, or the keys and values of kd_ensemble_set, in turn */

    /* Its owner's. */
    kd_tracker *tracker;   /* or NULL */
    kd_slot saved;         /* its present state, if that is in the spool */
    loss_tally *came_lost; /* with its beam file, and negative; or NULL */
    double held_bytes;     /* that it counts for while it is idle */
} kd_member;

typedef struct {
    char *name, *unit;
    int64_t length;
} kd_shared_field;

typedef struct {
    char *name, *type;
    GArray *fields; /* of kd_shared_field */
    size_t length;
} kd_shared_monitor;

typedef struct {
    int ordinal;
    void *company;
} kd_shared_card;

/* How this rank's members share its devices. */
typedef struct {
    const struct kd_device_kind *accelerator; /* NULL on the CPU */
    GArray *cards;                            /* of kd_shared_card, which the seats take in turn */
    int each_card;                            /* the most members at work on one */
    int workers, threads_each;
    double largest, largest_on_host; /* bytes of a member */
    double budget;                   /* bytes for the idle members */
    int64_t most_idle;
    char *description;
} kd_placing;

/* Something that is done with each member's tracker, in the place of a run of its beam. */
typedef struct {
    const char *own_key; /* which may be varied, and is not the lattice's */
    int64_t particles;   /* that it tracks, by which the device is chosen */
    double bytes;        /* that it needs beside them */
    bool (*check)(void *user, const kd_tracker *tracker, GError **error); /* in a worker */
    void (*hear)(void *user, const kd_news *news);
    void *user;
} kd_study;

static inline bool kd_study_owns(const kd_study *study, const char *key)
{
    return study && g_ascii_strcasecmp(key, study->own_key) == 0;
}

struct kd_ensemble {
    const kd_study *study; /* or NULL */
    kd_lattice *lattice;
    kd_members *members;
    const kd_registry *registry;
    kd_ensemble_options options; /* with copies of what they point at */
    int threads;
    int64_t count;
    kd_member *list;

    kd_placing placing;
    GMutex idle_lock;
    int64_t idle_count;
    double idle_bytes;
    kd_spool spool;
    char *restored_from;
    int64_t visited; /* or -1 */

    GArray *monitors; /* of kd_shared_monitor */
    GPtrArray *columns, *files, *plugins;
    GHashTable *shapes, *known_files; /* the first has the intervals, by the shape's bytes */
    GStringChunk *names;
    double *figures; /* figure after figure */
    GQueue warnings;
    GHashTable *alike_warnings;

    GError *first_failure; /* of a member's run */
    int64_t first_failed, failures;
    kd_ensemble_record_callback on_record;
    void *record_user;
};

static inline int kd_ensemble_rank(const kd_ensemble *ensemble)
{
    return ensemble->options.team ? ensemble->options.team->rank : 0;
}

static inline int kd_ensemble_ranks(const kd_ensemble *ensemble)
{
    return ensemble->options.team ? ensemble->options.team->ranks : 1;
}

static inline bool kd_ensemble_owns(const kd_ensemble *ensemble, int64_t member)
{
    return member % kd_ensemble_ranks(ensemble) == kd_ensemble_rank(ensemble);
}

static inline int64_t kd_ensemble_own_count(const kd_ensemble *ensemble)
{
    return kd_share_of(ensemble->count, kd_ensemble_rank(ensemble), kd_ensemble_ranks(ensemble))
        .count;
}

/* A member that has not started is made from its lattice, and so need not be saved. */
static inline bool kd_member_has_started(const kd_member *member)
{
    return member->turns_done > 0;
}

/* What a worker does to a member, which stands idle before and after. */
struct kd_round;
typedef bool kd_member_work(const struct kd_round *round, kd_crew *crew, int64_t member, int seat,
                            GError **error);

/* ensemble.c */
kd_ensemble *kd_ensemble_new_for(const kd_study *study, const kd_lattice *lattice,
                                 const kd_members *members, const kd_registry *registry,
                                 const kd_ensemble_options *options, GError **error);
/* As kd_ensemble_track_to, with that work as the tracking. */
bool kd_ensemble_run_all(kd_ensemble *ensemble, kd_member_work *work, int64_t turn, GError **error);
/* Fails if the member no longer has a beam. */
bool kd_ensemble_check_state(const kd_ensemble *ensemble, int64_t member, GError **error);

/* rounds.c: something that is done to every member, or to one. */
typedef struct kd_round {
    kd_ensemble *ensemble;
    kd_member_work *work;
    enum {
        KD_REFUSAL_STOPS, /* a failure ends the round */
        KD_REFUSAL_WAITS, /* it is told after the others are done */
        KD_MEMBER_FAILS   /* it ends that member's run */
    } on_failure;
    int workers;
    int64_t only; /* a member, or -1 */
    double steps; /* in all; 0 for a round that shows no progress, and cannot be stopped */
    int64_t turn; /* to track to */
    double time;  /* s, to aim at */
    const char *key, *value; /* to set */
    const GError *obstacle;  /* to tell of, in the name of member `blamed` */
    int64_t blamed;

    GError *refusal; /* of the first member that has one */
    int64_t refused;
} kd_round;

bool kd_ensemble_go_round(kd_round *round, GError **error);
bool kd_ensemble_check_member(const kd_ensemble *ensemble, int64_t member, GError **error);

/* residence.c: for a member's owner. */
/* The first gives it a tracker, and the second its device, and unless it is for a study its beam. A
 * failure may leave it with either. */
bool kd_member_make_tracker(kd_ensemble *ensemble, int64_t member, GError **error);
bool kd_member_wake(kd_ensemble *ensemble, int64_t member, int seat, GError **error);
/* Keeps it in memory if there is room, and otherwise saves it if it has started. */
bool kd_member_rest(kd_ensemble *ensemble, int64_t member, GError **error);
bool kd_member_save(kd_ensemble *ensemble, int64_t member, GError **error);
/* Frees its tracker, and with `state` what it has saved. */
void kd_member_drop(kd_ensemble *ensemble, int64_t member, bool state);

/* tracking.c */
bool kd_member_track(const kd_round *round, kd_crew *crew, int64_t member, int seat,
                     GError **error);
void kd_ensemble_take_result(kd_ensemble *ensemble, const kd_news *news);
enum { KD_AIMED_TURNS = KD_OWN_TURNS - 1 };
static inline int64_t kd_member_goal(const kd_member *member, int64_t turn)
{
    if (turn == KD_AIMED_TURNS)
        return member->aim;
    return turn == KD_OWN_TURNS ? member->outline.turns : turn;
}

/* outline.c */
void kd_outlines_init(kd_ensemble *ensemble);
void kd_outlines_clear(kd_ensemble *ensemble);
kd_outline kd_outline_of(const kd_tracker *tracker);
void kd_member_post_outline(kd_crew *crew, int64_t member, const kd_tracker *tracker);
void kd_ensemble_take_outline(kd_ensemble *ensemble, const kd_news *news);
/* -1 if there is none. */
int kd_ensemble_find_monitor(const kd_ensemble *ensemble, const char *name);
/* Where the field starts in the monitor's record. */
size_t kd_ensemble_field_offset(const kd_ensemble *ensemble, int monitor, const char *name);

/* placing.c: the first is for checking. The second chooses the device by the outlines, and tries
 * the largest member on it. The third keeps the device, after the members' sizes have changed. */
void kd_ensemble_place_on_host(kd_ensemble *ensemble);
bool kd_ensemble_place(kd_ensemble *ensemble, int64_t *tried, GError **error);
void kd_ensemble_fit_members(kd_ensemble *ensemble);
void kd_placing_clear(kd_placing *placing);

/* warnings.c */
void kd_member_post_warnings(kd_crew *crew, int64_t member, kd_tracker *tracker);
/* With a `member` of -1 it is the ensemble's own. */
void kd_ensemble_warn(kd_ensemble *ensemble, int64_t member, const char *text);
void kd_ensemble_clear_warnings(kd_ensemble *ensemble);

/* saving.c */
bool kd_ensemble_end_visit(kd_ensemble *ensemble, GError **error);

/* keys.c: refuses a unit of a table that is not of its key's kind. */
bool kd_ensemble_check_units(const kd_ensemble *ensemble, const kd_tracker *tracker,
                             GError **error);
void kd_member_warn_of_unused(kd_crew *crew, const kd_members *members, int64_t member,
                              const kd_tracker *tracker);
