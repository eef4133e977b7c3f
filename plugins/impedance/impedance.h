/* The parameters of an impedance, and the route that each of its sources takes. */
#pragma once

#include "../common/profile.h"

#include <math.h>
#include <stdio.h>

enum { ONE_TURN, ON_GRID, BY_PHASOR };

typedef struct {
    const char *profile;
    kd_sources sources;
    int sampling;
    double frequency_resolution;
    int multi_turn;
    double wake_length;
    int64_t every, record_every;

    const kd_buffer *counts;
    int64_t bins;
    double width;                  /* s, in turn 0 */
    int64_t points;                /* of the memory on a grid, or 0 */
    int64_t ahead, behind;         /* buckets that the response reaches */
    double *response;              /* in turn 0; NULL if no source needs one */
    const kd_transform *transform; /* of the spectrum route, or NULL */
    kd_mode *modes;
    int64_t mode_count, piece_bins, pieces, group_pieces, groups;
} impedance;

static bool moves(const impedance *z)
{
    return z->counts->windows.count > 0;
}

static bool by_spectrum(const kd_source *source)
{
    const kd_plugin *plugin = source->plugin;
    return plugin->impedance &&
           (!plugin->wake || (plugin->by_spectrum && plugin->by_spectrum(source->self)));
}

static bool by_modes(const impedance *z, const kd_source *source)
{
    return (moves(z) || z->multi_turn == BY_PHASOR) && !by_spectrum(source) &&
           source->plugin->modes && source->plugin->modes(source->self, NULL) > 0;
}

static bool by_wake(const impedance *z, const kd_source *source)
{
    return source->plugin->wake && !by_spectrum(source) && !by_modes(z, source);
}

typedef struct {
    char text[32];
} source_key;

static source_key key_of(int64_t index)
{
    source_key key;
    (void)snprintf(key.text, sizeof key.text, "sources[%lld]", (long long)index);
    return key;
}
