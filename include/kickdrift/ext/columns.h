/* An extension of kd_setup, for an element that knows its columns only from its parameters. Its
 * KD_COLUMNS lists as many as it may need, as `write` and under any names, and `create` says which
 * of the beam's they stand for. The beam then gains no others. */
#ifndef KICKDRIFT_EXT_COLUMNS_H
#define KICKDRIFT_EXT_COLUMNS_H

#include <kickdrift/plugin.h>

#define KD_EXT_COLUMNS "kickdrift.columns/1"

typedef struct kd_chosen_column {
    const char *name;
    bool written;
} kd_chosen_column;

typedef struct kd_ext_columns {
    /* These, which all differ, take the place of the last `count` of KD_COLUMNS. The stages must
     * leave alone those before them. Call it once, before any stage is added. */
    bool (*choose)(kd_setup *setup, const kd_chosen_column *columns, int count);
} kd_ext_columns;

#endif
