#include <kickdrift/plugin.h>

typedef struct {
    kd_table file;
} wake_table;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(wake_table, file, KD_TABLE), .words = KD_WORDS("time", "wake"), .unit = "s, V/C",
     .help = "linear between rows, 0 outside; the value at time 0 is not halved"},
    {0}};

static double wake(const void *self, double time)
{
    return kd_table_at(&((const wake_table *)self)->file, 1, time);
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
};
