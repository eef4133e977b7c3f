#include "../../common/subjects.h"

#include <kickdrift/ext/source.h>
#include <string.h>

typedef struct {
    kd_table file;
} wake_table;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(wake_table, file, KD_TABLE), .words = KD_WORDS("time", "wake"), .unit = "s, V/C",
     .help = "linear between rows, 0 outside; at time 0 the whole limit, or half of it"},
    {0}};

static double wake(const void *self, double time)
{
    return kd_table_at(&((const wake_table *)self)->file, 1, time);
}

static kd_rows rows(const void *self, kd_wake_part part)
{
    const kd_table *table = &((const wake_table *)self)->file;
    return (kd_rows){part == KD_LONGITUDINAL ? table->rows : 0, table->columns[0],
                     table->columns[1], 1, 1};
}

static const void *extension(const char *name)
{
    static const kd_ext_source details = {.rows = rows};
    return strcmp(name, KD_EXT_SOURCE) == 0 ? &details : about_wakes(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "wake_table",
    .version = "1.0",
    .help = "A wake from a file; time > 0 is behind the source, and wake > 0 takes energy away",
    .parameters = parameters,
    .example = "{\"time\": [0, 4e-9], \"wake\": [1e13, 0]}",
    .self_size = sizeof(wake_table),
    .wake = wake,
    .extension = extension,
};
