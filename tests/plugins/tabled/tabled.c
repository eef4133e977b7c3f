/* A source whose tables are optional, one of them inside an object. Their wakes add up. */
#include <kickdrift/plugin.h>

typedef struct {
    kd_table file;
} part;

typedef struct {
    kd_table file;
    part second;
} tabled;

static const kd_parameter members[] = {{KD_PARAMETER(part, file, KD_TABLE),
                                        .words = KD_WORDS("time", "wake"), .unit = "s, V/C",
                                        .help = "a wake"},
                                       {0}};

static const kd_parameter parameters[] = {{KD_PARAMETER(tabled, file, KD_TABLE),
                                           .words = KD_WORDS("time", "wake"), .unit = "s, V/C",
                                           .absent = "none", .help = "a wake"},
                                          {KD_PARAMETER(tabled, second, KD_OBJECT),
                                           .members = members, .absent = "none", .help = "another"},
                                          {0}};

static double wake_of(const kd_table *table, double time)
{
    return table->rows ? kd_table_at(table, 1, time) : 0;
}

static double wake(const void *self, double time)
{
    const tabled *both = self;
    return wake_of(&both->file, time) + wake_of(&both->second.file, time);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "tabled",
    .version = "1.0",
    .help = "Two optional wake tables",
    .parameters = parameters,
    .self_size = sizeof(tabled),
    .wake = wake,
};
