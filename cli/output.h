/* A file that appears whole or not at all: it is written beside its place, then renamed. */
#pragma once

#include "claim.h"
#include "formats/beam/writers.h"

/* Text and lattices may go straight to a pipe or a device. */
typedef enum { OUTPUT_HDF5, OUTPUT_TEXT, OUTPUT_LATTICE, OUTPUT_CHECKPOINT } output_kind;

typedef struct {
    const char *name; /* as the user gave it */
    char *target;     /* with links followed */
    char *draft;      /* what to write to */
    claim *claim;
} output;

/* Makes the draft, so that a place that cannot be written is found out before tracking, and removes
 * those of dead processes. It refuses a name that another process writes, or that holds a
 * checkpoint or a lattice and is not of that kind. These return an exit status. */
int output_open(output *file, const char *name, output_kind kind);
/* Only the refusal of a checkpoint, and of a lattice unless `for_lattice`. */
int output_check_older(const char *name, bool for_lattice);
/* One more draft for the same place. */
int output_open_again(output *file, const output *first);
int output_write(const output *file, const char *text);
/* As openPMD or as text, by its name. */
int output_write_beam(const output *file, const beam_source *beam, const beam_layout *layout);
int output_copy(const output *file, const char *source, int64_t bytes);
/* Whether its disk has room for that many bytes now, where the file system can tell. */
int output_check_room(const output *file, int64_t bytes);
/* An older file that is no result of the same kind is kept beside it. */
int output_commit(output *file);

/* Whether it would replace that file. */
bool output_is(const output *file, const char *other);

/* Removes a draft that was not committed. */
void output_clear(output *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(output, output_clear)

/* For CSV, so that a spreadsheet does not take it for a formula. */
void append_text_cell(GString *text, const char *cell);

bool is_same_file(const char *one, const char *other);
/* Whether the lattice names it, as a table or an include. */
bool is_an_input(const kd_tracker *tracker, const char *name);
/* The same for a job that needs no tracker, and for its beam file too. */
bool job_has_input(const job *work, const char *name);
