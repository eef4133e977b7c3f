#include "../../common/subjects.h"

#include <kickdrift/ext/source.h>
#include <string.h>

enum { FREQUENCY, REAL, IMAGINARY };

typedef struct {
    kd_table file;
} impedance_table;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(impedance_table, file, KD_TABLE), .words = KD_WORDS("frequency", "real", "imag"),
     .unit = "Hz, ohm, ohm",
     .help = "linear from Z(0) = 0 to the first row and between rows; 0 above the last"},
    {0}};

static void impedance(const void *self, double frequency, double *real, double *imaginary)
{
    const kd_table *table = &((const impedance_table *)self)->file;
    const double first = table->columns[FREQUENCY][0];
    if (frequency < first) {
        *real = table->columns[REAL][0] / first * frequency;
        *imaginary = table->columns[IMAGINARY][0] / first * frequency;
    } else {
        *real = kd_table_at(table, REAL, frequency);
        *imaginary = kd_table_at(table, IMAGINARY, frequency);
    }
}

static kd_rows rows(const void *self, kd_wake_part part)
{
    const kd_table *table = &((const impedance_table *)self)->file;
    return (kd_rows){part == KD_LONGITUDINAL ? table->rows : 0, table->columns[FREQUENCY], NULL, 1,
                     1};
}

static const void *extension(const char *name)
{
    static const kd_ext_source details = {.rows = rows};
    return strcmp(name, KD_EXT_SOURCE) == 0 ? &details : about_wakes(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "impedance_table",
    .version = "1.0",
    .help = "An impedance from a file; an inductance has imag > 0",
    .parameters = parameters,
    .example = "{\"frequency\": [0, 5e9], \"real\": [0, 1e3], \"imag\": [0, 1e3]}",
    .self_size = sizeof(impedance_table),
    .impedance = impedance,
    .extension = extension,
};
