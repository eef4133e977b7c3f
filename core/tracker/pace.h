/* How a run is cut into stretches. The first is short, so that the device starts early; later ones
 * are long, but not so long that progress and cancelling lag. The cuts change no result. */
#pragma once

#include "core/plan/backend.h"

enum { KD_FIRST_TURNS = 256 };

/* It is the same on all ranks, but for its last three members, so that they cut alike. */
typedef struct {
    int64_t particles;      /* over all ranks */
    double aim;             /* s for a stretch */
    int64_t longest;        /* turns, by a guess that takes all stages to be light */
    int64_t turns;          /* of the stretch that was last planned in this call, or 0 */
    double cost;            /* s for a particle and turn, as last measured; 0 before that */
    int64_t timed;          /* the turns of the stretch that has just ended */
    int64_t since, elapsed; /* us */
} kd_pace;

/* At the start of each call. */
bool kd_pace_start(kd_pace *pace, const kd_backend *backend, GError **error);
/* The turns of the next stretch. */
int64_t kd_pace_next(kd_pace *pace, const kd_backend *backend);
/* At the end of a stretch of so many turns; 0 says that they are still under way. */
void kd_pace_stop(kd_pace *pace, int64_t turns);
/* After that, the ranks agree on its time, and on whether to go on. */
bool kd_pace_meet(kd_pace *pace, const kd_team *team, bool *go_on, GError **error);
