#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/plugin.h>
#include <math.h>

enum { MOST_ROWS = 1 << 24 }; /* that single precision counts exactly */

/* Of a spacing: what rounding the times in a file may leave. */
static const double unevenness = 1e-3;

typedef struct {
    kd_table file;
    int64_t harmonic;
    double amplitude, delay;
    bool follows_rf;
    const char *loop;

    double revolution; /* s, in turn 0 */
    double spacing;    /* s, the mean */
    double detail;     /* s */
} rf_waveform;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(rf_waveform, file, KD_TABLE), .words = KD_WORDS("time", "voltage"),
     .unit = "s, V", .help = "at most one period; linear between rows, and 0 for the rest of it"},
    {KD_PARAMETER(rf_waveform, harmonic, KD_INTEGER), .range = KD_AT_LEAST(1), .fallback = "1",
     .help = "periods in one revolution"},
    {KD_PARAMETER(rf_waveform, amplitude, KD_PROGRAM), .fallback = "1",
     .help = "multiplies the voltage"},
    {KD_PARAMETER(rf_waveform, delay, KD_PROGRAM), .unit = "s", .fallback = "0",
     .help = "the dt at which the table's time is 0"},
    {KD_PARAMETER(rf_waveform, follows_rf, KD_BOOLEAN), .fallback = "true",
     .help = "the times are those of turn 0, and stretch with the revolution period"},
    {KD_PARAMETER(rf_waveform, loop, KD_TEXT), .absent = "none",
     .help = "name of the beam_control that steers its frequency"},
    {0}};

static double frequency(const void *self, const kd_reference *reference)
{
    return (double)((const rf_waveform *)self)->harmonic / reference->period;
}

static bool check_span(const rf_waveform *rf, kd_setup *setup)
{
    const int64_t last = rf->file.rows - 1;
    const double *times = rf->file.columns[0], *voltages = rf->file.columns[1];
    const double span = times[last] - times[0], period = 1 / frequency(rf, setup->reference);
    if (!(span > 0) || last >= MOST_ROWS)
        return setup->fail(setup, NULL, "its table needs from 2 to %d different times", MOST_ROWS);
    if (span > period * (1 + 1e-3))
        return setup->fail(setup, NULL,
                           "its table spans %g s, but repeats after %.9g s; check the unit of its "
                           "times, and \"harmonic\"",
                           span, period);
    const double rest = (period - span) / (span / (double)last);
    if (last > 4 && rest > 0.5 && rest < 1.5 && (voltages[0] != 0 || voltages[last] != 0))
        setup->warn(setup, NULL,
                    "its table ends one row short of the period, and is 0 from there on; to close "
                    "it, repeat the first voltage at %.9g s",
                    times[0] + period);
    return true;
}

/* The period of a sine as high and as steep. A step, which comes as two rows all but at one time,
 * counts by the rows beside it. */
static double finest_detail(const kd_table *table)
{
    const double *times = table->columns[0], *voltages = table->columns[1];
    double peak = 0, detail = times[table->rows - 1] - times[0];
    for (int64_t row = 0; row < table->rows; row++)
        peak = fmax(peak, fabs(voltages[row]));
    for (int64_t row = 1; row < table->rows; row++) {
        const double length = times[row] - times[row - 1];
        const double beside = fmin(row > 1 ? times[row - 1] - times[row - 2] : INFINITY,
                                   row + 1 < table->rows ? times[row + 1] - times[row] : INFINITY);
        const double rise = fabs(voltages[row] - voltages[row - 1]);
        const bool step = isfinite(beside) && length < 1e-6 * beside;
        detail = fmin(detail, step ? 2 * beside : 2 * KD_PI * peak * length / rise);
    }
    return detail;
}

static double place_of(const rf_waveform *rf, int64_t row)
{
    return (rf->file.columns[0][row] - rf->file.columns[0][0]) / rf->spacing;
}

static bool add_table(const rf_waveform *rf, kd_setup *setup, bool even)
{
    const double *voltages = rf->file.columns[1];
    const kd_buffer *knots = setup->add_buffer(setup, "knots", rf->file.rows);
    const kd_buffer *places = setup->add_buffer(setup, "places", even ? 0 : rf->file.rows);
    if (!knots || !places)
        return false;
    for (int64_t row = 0; row < places->length; row++)
        ((double *)places->initial)[row] = place_of(rf, row);
    for (int64_t row = 0; row + 1 < rf->file.rows; row++) {
        const double length = even ? 1 : place_of(rf, row + 1) - place_of(rf, row);
        const double rise = length > 0 ? (voltages[row + 1] - voltages[row]) / length : 0;
        ((kd_knot *)knots->initial)[row] = (kd_knot){(kd_real)voltages[row], (kd_real)rise};
    }
    return true;
}

static bool create(void *self, kd_setup *setup)
{
    rf_waveform *rf = self;
    if (!check_span(rf, setup))
        return false;
    const int64_t last = rf->file.rows - 1;
    rf->revolution = setup->reference->period;
    rf->spacing = (rf->file.columns[0][last] - rf->file.columns[0][0]) / (double)last;
    rf->detail = finest_detail(&rf->file);
    bool even = true;
    for (int64_t row = 0; row < last; row++)
        even &= fabs(place_of(rf, row) - (double)row) < unevenness;
    return add_table(rf, setup, even) && USE_STEERING(setup, rf->loop) &&
           setup->add_map(setup, even ? "indexed" : "searched") &&
           (isinf(setup->reference->wrap)
                ? setup->add_inverse(setup, even ? "undo_indexed" : "undo_searched")
                : setup->add_second_passage(setup, even ? "indexed_again" : "searched_again"));
}

static void set_waveform(const rf_waveform *rf, const kd_reference *reference, kd_constants *c)
{
    const double stretch = rf->follows_rf ? reference->period / rf->revolution : 1;
    c->start = rf->delay + rf->file.columns[0][0] * stretch;
    c->frequency = frequency(rf, reference);
    c->period = 1 / (c->frequency * rf->spacing * stretch);
    c->amplitude = (kd_real)(reference->charge * rf->amplitude);
    c->last = (kd_real)(rf->file.rows - 1);
    c->wrap = (kd_real)reference->wrap;
}

static double gain(const void *self, const kd_reference *reference, double dt)
{
    const rf_waveform *rf = self;
    kd_constants c;
    set_waveform(rf, reference, &c);
    return reference->charge * rf->amplitude *
           kd_table_at(&rf->file, 1, rf->file.columns[0][0] + place_at(dt, &c) * rf->spacing);
}

static double detail(const void *self)
{
    return ((const rf_waveform *)self)->detail;
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    (void)state;
    set_waveform(self, reference, constants);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "rf_waveform",
    .version = "1.0",
    .help = "RF of any shape, from a table: dE += q amplitude voltage(dt - delay)",
    .parameters = parameters,
    .example = "{\"time\": [0, 1e-9, 3.5e-9, 4.9e-9], \"voltage\": [0, 1e5, -1e5, 0], "
               "\"harmonic\": 4620}",
    .self_size = sizeof(rf_waveform),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .rf_frequency = frequency,
    .rf_gain = gain,
    .rf_detail = detail,
    .extension = steady_about_rf,
};
