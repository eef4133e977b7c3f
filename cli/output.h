/* A file that appears whole or not at all: it is written beside its place, then renamed. */
#pragma once

#include "cli.h"

typedef struct {
    const char *name; /* as the user gave it */
    char *target;     /* with links followed */
    char *draft;      /* what to write to */
} output;

/* Makes the draft, so that a place that cannot be written is found out before tracking. A pipe or
 * device is written directly if `streams`. These return an exit status. */
int output_open(output *file, const char *name, bool streams);
int output_write(const output *file, const char *text);
int output_copy(const output *file, const char *source);
/* Whether its disk has room for that many bytes now, where the file system can tell. */
int output_check_room(const output *file, int64_t bytes);
int output_commit(output *file);

/* Whether it would replace that file. */
bool output_is(const output *file, const char *other);

/* Removes a draft that was not committed. */
void output_clear(output *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(output, output_clear)

bool is_same_file(const char *one, const char *other);
/* Those that a run which was killed has left beside a file. */
void remove_drafts_of(const char *name);
/* Whether the lattice names it, as a table or an include. */
bool is_an_input(const kd_tracker *tracker, const char *name);
/* The same for a job that needs no tracker, and for its beam file too. */
bool job_has_input(const job *work, const char *name);
