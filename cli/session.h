/* What the commands that track share: their options, their files, and how they end. */
#pragma once

#include "progress.h"
#include "recorder.h"

typedef struct {
    job work;
    recorder keeper;
    char *device, *beam_name, *table_name, *resume;
    int threads;     /* 0 for all */
    double interval; /* s between checkpoints */
    gboolean no_fusion, no_mpi;

    output beam_output, table_output;
    progress_bar bar;
    double saved_at, published_at; /* s, on the bar's clock */
    double pause;                  /* s, until the file of records is next due */
} session;

void session_clear(session *state);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(session, session_clear)

/* Runs `take_part` on this rank. These and the rest return an exit status. */
int session_main(int argc, char **argv, int (*take_part)(int argc, char **argv));
/* `options` has the command's own. The first adds those of devices, and the second those of
 * lattices and files too; `records` is the word for its -o. */
int session_read_device_options(session *state, GOptionContext *options, int *argc, char ***argv);
int session_read_options(session *state, GOptionContext *options, const char *records, int *argc,
                         char ***argv);
/* Before HDF5's first use, which may be to read a beam. */
void session_catch_signals(const session *state);

/* What a file is to the lattice, such as "beam", or NULL if it is no input. */
typedef const char *(*input_finder)(const void *subject, const char *name);
/* The second, for a command that opens its own -o, only checks that none replaces another file. */
int session_open_outputs(session *state, input_finder find_input, const void *subject);
int session_check_names(const session *state, input_finder find_input, const void *subject);
/* The checkpoint to go on from, or NULL. */
const char *session_find_checkpoint(const session *state);
void session_announce(const char *device, const char *description);
int session_check_room_for_beam(const session *state, int64_t bytes);

void session_start_clock(session *state, int64_t first_turn, int64_t last_turn);
bool session_is_checkpoint_due(const session *state);
bool session_are_records_due(const session *state);
/* Sets when the file of records is next due, after a try that began at `start` on the bar's clock.
 */
void session_note_publishing(session *state, double start, bool published);
int session_publish(session *state);
int session_save_what_is_due(session *state);

int session_end_by_failure(session *state, int status);
/* `place` is as in "after 12 turns". */
int session_end_by_signal(session *state, const char *place);
