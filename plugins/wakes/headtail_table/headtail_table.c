#include "../../common/subjects.h"

#include <kickdrift/ext/source.h>
#include <math.h>
#include <string.h>

typedef struct {
    kd_table file;
} headtail_table;

/* After the time, the columns are in the order of kd_wake_part. */
static const kd_parameter parameters[] = {
    {KD_PARAMETER(headtail_table, file, KD_TABLE), .sparse = true,
     .words = KD_WORDS("time", "longitudinal", "constant_x", "constant_y", "dipole_x", "dipole_y",
                       "dipole_xy", "dipole_yx", "quadrupole_x", "quadrupole_y", "quadrupole_xy",
                       "quadrupole_yx"),
     .unit = "ns, V/pC, V/fC, V/fC, V/pC/mm, V/pC/mm, V/pC/mm, V/pC/mm, V/pC/mm, V/pC/mm, V/pC/mm, "
             "V/pC/mm",
     .help = "the time and any of the others, linear between rows"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    const kd_table *table = &((const headtail_table *)self)->file;
    const double start = table->columns[0][0];
    bool any = table->columns[1 + KD_LONGITUDINAL] != NULL;
    if (start > 0)
        return setup->fail(setup, NULL, "its table starts at %g ns; start it at 0, or before",
                           start);
    for (int part = KD_CONSTANT_X; part <= KD_QUADRUPOLE_YX; part++) {
        const double *column = table->columns[1 + part];
        if (column && start == 0 && column[0] != 0)
            return setup->fail(setup, NULL,
                               "\"%s\" is %g at time 0; a transverse wake starts at 0 there, or at "
                               "an earlier time",
                               parameters[0].words[1 + part], column[0]);
        any |= column != NULL;
    }
    return any ||
           setup->fail(setup, NULL, "its table has only times; add a wake, such as \"dipole_x\"");
}

/* V/pC, or V/pC/mm, in SI units. */
static double unit_of(kd_wake_part part)
{
    return part == KD_LONGITUDINAL ? 1e12 : 1e15;
}

static double wake_part(const void *self, kd_wake_part part, double time)
{
    const kd_table *table = &((const headtail_table *)self)->file;
    const double *times = table->columns[0], nanoseconds = time * 1e9;
    if (!table->columns[1 + part])
        return 0;
    const double value = unit_of(part) * kd_table_at(table, 1 + (int)part, nanoseconds);
    if (part == KD_LONGITUDINAL)
        return time == 0 && times[0] == 0 ? value / 2 : value;
    return nanoseconds > times[table->rows - 1] ? NAN : value;
}

static kd_rows rows(const void *self, kd_wake_part part)
{
    const kd_table *table = &((const headtail_table *)self)->file;
    const double *wake = table->columns[1 + part];
    return (kd_rows){wake ? table->rows : 0, table->columns[0], wake, 1e-9, unit_of(part)};
}

static const void *extension(const char *name)
{
    static const kd_ext_source details = {.rows = rows};
    return strcmp(name, KD_EXT_SOURCE) == 0 ? &details : about_wakes(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "headtail_table",
    .version = "1.0",
    .help = "Wakes from a table in HEADTAIL's form and units, for a wake element",
    .parameters = parameters,
    .example = "{\"time\": [0, 1, 6], \"dipole_x\": [0, 20, 3], \"longitudinal\": [2, 1, 0]}",
    .self_size = sizeof(headtail_table),
    .create = create,
    .wake_part = wake_part,
    .extension = extension,
};
