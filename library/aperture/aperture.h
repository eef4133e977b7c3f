/* An aperture is a study of an ensemble's members. Each sends particles out along rays from its
 * closed orbit: first those of the angles, and then a low and a high one in momentum for each
 * place.
 */
#pragma once

#include "library/ensemble/ensemble.h"
#include "physics/optics/modes.h"

#include <kickdrift/aperture.h>

typedef enum {
    RESULT_MIN,
    RESULT_MEAN,
    RESULT_X_LOW,
    RESULT_X_HIGH,
    RESULT_Y_HIGH,
    RESULT_AREA,
    RESULT_RESOLUTION,
    RESULT_DELTA_LOW,
    RESULT_DELTA_HIGH,
    RESULT_TURNS,
    RESULT_APERTURE,
    RESULT_ACCEPTANCE,
    RESULT_AMPLITUDE,
    RESULT_SURVIVED,
    RESULT_TUNE_X, /* these three only in a frequency map */
    RESULT_TUNE_Y,
    RESULT_DIFFUSION,
    MEMBER_RESULTS
} result_kind;

enum { SIDES = 2, PILOT_STEPS = 64 };

/* The turns over which a tune is measured. */
static inline int64_t kd_window_of(int64_t turns)
{
    return MIN(turns / 2, 8192);
}

struct kd_aperture {
    kd_aperture_options options; /* with the defaults filled in */
    kd_study study;
    kd_ensemble *ensemble;
    double *deltas;    /* of each member */
    GPtrArray *places; /* their names */
    GArray *results;   /* of kd_aperture_result: the members' own, and then the axes */
    /* A member sends its results as one block, in which each starts here; the last is its end. */
    size_t offsets[MEMBER_RESULTS + 1];
};

static inline int64_t kd_aperture_count_rays(const kd_aperture *aperture)
{
    return aperture->options.angles + SIDES * (int64_t)aperture->places->len;
}

/* rays.c */
typedef struct {
    int64_t element;            /* before which its particles start */
    kd_point origin, direction; /* in the coordinates of a probe */
    int side;        /* -1 or 1 if its amplitude is a relative momentum, and otherwise 0 */
    double farthest; /* the amplitude beyond which no search goes */
} kd_ray;

typedef struct {
    GArray *rays;    /* of kd_ray, by their elements; NULL if the ring is not stable */
    bool has_angles; /* it is stable at their momentum too */
    kd_modes modes;  /* those in which their tunes are measured */
    kd_reference reference;
    double units[KD_AXES];
    double stray; /* s from the orbit, beyond which a particle has left its bucket */
} kd_fan;

/* Of int64_t: the indices of the elements that `pattern` names, or with NULL the first. */
GArray *kd_find_places(const kd_tracker *tracker, const char *pattern, GError **error);
/* What it has to say joins the tracker's warnings. */
bool kd_fan_init(kd_fan *fan, const kd_aperture *aperture, kd_tracker *tracker, double delta,
                 GError **error);
void kd_fan_clear(kd_fan *fan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kd_fan, kd_fan_clear)
/* In the units of the columns. */
kd_point kd_fan_place(const kd_fan *fan, const kd_ray *ray, double amplitude);

/* flight.c: particles on their way, of which those that live are kept together. */
typedef struct {
    kd_tracker *tracker;
    const kd_fan *fan;
    int64_t steps, alive, turn;
    int64_t *ids;    /* of those that live: ray times steps, plus step */
    double *lost_in; /* by id: the turns that it completed, or infinity while it lives */
    int column_count;
    double *columns[KD_MAX_BEAM_COLUMNS], *axes[KD_AXES];
    int64_t *states, *loss_turns, *loss_elements;
    void *memory;
    char *on_card; /* NULL, or a copy of it up to loss_turns */
} kd_flight;

/* `amplitudes` has `steps` for each ray; a particle with NaN does not start. */
bool kd_flight_init(kd_flight *flight, kd_tracker *tracker, const kd_fan *fan, int64_t steps,
                    const double *amplitudes, GError **error);
void kd_flight_clear(kd_flight *flight);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kd_flight, kd_flight_clear)
/* Goes one stretch towards that turn, or less far if the tracker's progress callback stops it. */
bool kd_flight_advance(kd_flight *flight, int64_t goal, GError **error);

/* frequency_map.c: the tunes in a window of turns at the start, and in one at the end. */
typedef struct kd_frequency_map kd_frequency_map;

kd_frequency_map *kd_frequency_map_new(int64_t particles, int64_t turns, GError **error);
void kd_frequency_map_free(kd_frequency_map *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_frequency_map, kd_frequency_map_free)
/* Looks at a flight between its stretches, and returns the next turn at which it needs to. The
 * three results follow one another. */
int64_t kd_frequency_map_watch(kd_frequency_map *map, const kd_flight *flight, double *results);

/* search.c: the work of a round, which sends NEWS_FINDINGS. */
bool kd_aperture_search(const kd_round *round, kd_crew *crew, int64_t member, int seat,
                        GError **error);
