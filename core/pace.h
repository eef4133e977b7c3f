/* How a run is cut into stretches. The first is short, so that the device starts early; later ones
 * are long, but not so long that progress and cancelling lag. The cuts change no result. */
#pragma once

#include "backend.h"

enum { KD_FIRST_TURNS = 256 };

/* It is the same on all ranks, but for `since`, so that they cut alike. */
typedef struct {
    int64_t particles; /* over all ranks */
    int64_t longest;   /* turns, by a guess that takes all stages to be light */
    int64_t turns;     /* of the stretch that was last planned in this call, or 0 */
    double cost;       /* s for a particle and turn, as last measured; 0 before that */
    int64_t since;     /* us */
} kd_pace;

/* At the start of each call. */
bool kd_pace_start(kd_pace *pace, const kd_backend *backend, GError **error);
/* The turns of the next stretch. */
int64_t kd_pace_next(kd_pace *pace, const kd_backend *backend);
/* After a stretch, the ranks agree on whether to go on, and on the time that its `turns` took; 0
 * says that they are still under way. */
bool kd_pace_meet(kd_pace *pace, const kd_team *team, int64_t turns, bool *go_on, GError **error);
