/* The table that a long lattice runs from. Choosing a case costs more than a thin element does, so
 * runs of maps that come again and again, such as a dipole between its edges, get a case of their
 * own. */
#pragma once

#include "arguments.h"
#include "core/model/model.h"

typedef struct {
    kd_table_entry *entries; /* for each stage, and one more */
    GArray *labels;          /* the index of the first stage of each kind of map */
    GArray *phrases;         /* the same for each phrase, from number 1 on */
    bool gambles;            /* its phrases look for losses only at their ends */
} kd_stage_table;

/* Whether most of its stages are pieces of thick elements. */
bool kd_model_is_thick(const kd_model *model);

/* For threads that hold so many particles. */
kd_stage_table kd_stage_table_of(const kd_model *model, int batch);
void kd_stage_table_clear(kd_stage_table *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kd_stage_table, kd_stage_table_clear)
