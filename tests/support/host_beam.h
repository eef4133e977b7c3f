/* A beam that a test owns, as a host program would. */
#pragma once

#include "support.h"

enum { HOST_COLUMNS = 3 };

typedef struct {
    int64_t count;
    int column_count;
    double *columns[HOST_COLUMNS]; /* dt, dE, and one for a plugin's own */
    int64_t *state, *ids;
    bool with_state, with_ids;
    kd_coordinates coordinates;
    int shift; /* items by which the arrays on a GPU are moved off their alignment */
    void *pointers[HOST_COLUMNS];
} host_beam;

/* A copy of the beam that the lattice makes; all alive, with ids from 0. */
host_beam host_beam_new(const char *lattice);
host_beam host_beam_copy(const host_beam *beam);
void host_beam_clear(host_beam *beam);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(host_beam, host_beam_clear)

/* `count` particles from `first` on. It holds until the next call. */
kd_arrays host_beam_arrays(host_beam *beam, int64_t first, int64_t count);

/* Binds the beam, or for a GPU a fresh copy of it there, and tracks it. */
bool track_lent(kd_tracker *tracker, host_beam *beam, const setting *where, kd_position from,
                kd_position to, kd_error **error);
void track_lent_to(kd_tracker *tracker, host_beam *beam, const setting *where, int64_t turn,
                   int64_t element);

/* A tracker with no beam, that follows the arrays it is given. */
kd_tracker *open_for_arrays(const char *lattice, const setting *where);
void assert_same_beam(const host_beam *a, const host_beam *b);
void assert_beam_is(const host_beam *beam, kd_tracker *tracker);
