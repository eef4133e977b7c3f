/* The tables and program files that a lattice names or holds. */
#pragma once

#include "formats/table/table.h"
#include "parameters.h"

/* The keys that may stand beside a table's file. */
#define KD_LAYOUT_KEYS "columns", "scale"

/* `object` is the one that has the file's name, and stands at `place`. */
bool kd_read_layout(kd_reader *reader, const json_t *object, bool has_file, kd_table_layout *layout,
                    const kd_place *place, GError **error);

/* Whether `object` gives the KD_TABLE, in whole or in part. */
bool kd_gives_table(const json_t *object, const kd_parameter *parameter);
bool kd_read_table(kd_reader *reader, const json_t *object, const kd_parameter *parameter,
                   kd_table *table, const kd_place *place, GError **error);
/* `unit` is that of the values, or NULL if it is not known. */
bool kd_read_program_file(kd_reader *reader, const json_t *object, kd_range range, const char *unit,
                          kd_program *program, const kd_place *place, GError **error);
