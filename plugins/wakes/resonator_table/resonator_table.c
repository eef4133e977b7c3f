#include "../../common/subjects.h"
#include "../resonant_mode.h"

#include <inttypes.h>
#include <kickdrift/ext/source.h>
#include <string.h>

enum { WAKE, SPECTRUM };
enum { SHUNT_IMPEDANCE, FREQUENCY, QUALITY_FACTOR };

typedef struct {
    kd_table file;
    int method;
} resonator_table;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(resonator_table, file, KD_TABLE),
     .words = KD_WORDS("shunt_impedance", "frequency", "quality_factor"), .unit = "ohm, Hz, 1",
     .unordered = true, .help = "a row for each resonator, in any order"},
    {KD_PARAMETER(resonator_table, method, KD_CHOICE), .words = KD_WORDS("wake", "spectrum"),
     .fallback = "\"wake\"",
     .help = "for \"sampling\": \"points\": of the wake in time, or the impedance in frequency"},
    {0}};

static int64_t count_modes(const resonator_table *table)
{
    return table->file.rows;
}

static resonant_mode mode_at(const resonator_table *table, int64_t row)
{
    const double *const *columns = table->file.columns;
    return (resonant_mode){columns[SHUNT_IMPEDANCE][row], columns[FREQUENCY][row],
                           columns[QUALITY_FACTOR][row]};
}

static bool create(void *self, kd_setup *setup)
{
    for (int64_t row = 0; row < count_modes(self); row++) {
        const resonant_mode mode = mode_at(self, row);
        if (!(mode.frequency > 0 && mode.quality_factor > 0))
            return setup->fail(setup, NULL,
                               "resonator %" PRId64 " of the table has frequency %g and "
                               "quality_factor %g; both must be above 0",
                               row + 1, mode.frequency, mode.quality_factor);
    }
    return true;
}

static double wake(const void *self, double time)
{
    double sum = 0;
    for (int64_t row = 0; row < count_modes(self); row++)
        sum += mode_wake(mode_at(self, row), time);
    return sum;
}

static void impedance(const void *self, double frequency, double *real, double *imaginary)
{
    *real = *imaginary = 0;
    for (int64_t row = 0; row < count_modes(self); row++) {
        double resistance = 0, reactance = 0;
        mode_impedance(mode_at(self, row), frequency, &resistance, &reactance);
        *real += resistance;
        *imaginary += reactance;
    }
}

static bool by_spectrum(const void *self)
{
    return ((const resonator_table *)self)->method == SPECTRUM;
}

static double resonance(const void *self)
{
    double highest = 0;
    for (int64_t row = 0; row < count_modes(self); row++)
        highest = fmax(highest, mode_resonance(mode_at(self, row)));
    return highest;
}

static int64_t all_modes(const void *self, kd_wake_part part, kd_mode *list)
{
    int64_t count = 0;
    for (int64_t row = 0; row < count_modes(self); row++)
        count += mode_exponentials(mode_at(self, row), part, list ? list + count : NULL);
    return count;
}

static int64_t modes(const void *self, kd_mode *list)
{
    for (int64_t row = 0; row < count_modes(self); row++)
        if (by_spectrum(self) || !mode_rings(mode_at(self, row)))
            return 0;
    return all_modes(self, KD_LONGITUDINAL, list);
}

static const void *extension(const char *name)
{
    static const kd_ext_source details = {.modes = all_modes};
    return strcmp(name, KD_EXT_SOURCE) == 0 ? &details : about_wakes(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "resonator_table",
    .version = "1.0",
    .help = "The sum of the resonators in a file",
    .parameters = parameters,
    .example = "{\"shunt_impedance\": [1e5, 2e4], \"frequency\": [6e8, 2e8], "
               "\"quality_factor\": [10, 1]}",
    .self_size = sizeof(resonator_table),
    .create = create,
    .wake = wake,
    .impedance = impedance,
    .by_spectrum = by_spectrum,
    .resonance = resonance,
    .modes = modes,
    .extension = extension,
};
