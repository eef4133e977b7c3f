/* The input's first character chooses what is asked of the table, and the rest is its file. */
#include "fuzz.h"

#include "../../core/lattice/table_parameter.h"

#include <math.h>
#include <string.h>

static const char *const layouts[] = {
    "{\"file\": \"a.csv\"}", "{\"file\": \"a.csv\", \"scale\": {\"frequency\": \"GHz\"}}",
    "{\"file\": \"a.csv\", \"columns\": [\"frequency [MHz]\", \"real\", \"imag\"]}",
    "{\"file\": \"a.csv\", \"columns\": [\"time\", null, \"value\"], \"scale\": {\"time\": 1e-3}}"};

static void check_table(const kd_table *table, const kd_parameter *parameter)
{
    for (int64_t row = 0; row < table->rows; row++)
        for (int i = 0; parameter->words[i]; i++)
            g_assert_true(!table->columns[i] || isfinite(table->columns[i][row]));
    const double *abscissa = table->columns[0];
    for (int64_t row = 1; row < table->rows; row++)
        g_assert_true(abscissa && abscissa[row] > abscissa[row - 1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const kd_parameter kinds[] = {
        {.name = "file", .words = KD_WORDS("frequency", "real", "imag"), .unit = "Hz, Ohm, Ohm"},
        {.name = "file", .words = KD_WORDS("time", "value", "x"), .sparse = true}};
    if (size == 0)
        return 0;
    write_parts(data + 1, size - 1, (const char *const[]){"a.csv", NULL});
    const size_t kind = data[0] / 4 % 3;
    g_autoptr(json_t) object = json_loads(layouts[data[0] % 4], 0, NULL);
    g_autoptr(GError) error = NULL;
    GQueue warnings = G_QUEUE_INIT;
    kd_reader reader;
    kd_reader_init(&reader, &(kd_lattice){.file = "ring.json"}, NULL, KD_PRECISION_DOUBLE);
    reader.warnings = &warnings;
    const kd_place *place = KD_AT_KEY(&reader.root, "voltage");
    kd_table table = {0};
    const bool done = kind < G_N_ELEMENTS(kinds)
                          ? kd_read_table(&reader, object, &kinds[kind], &table, place, &error)
                          : kd_read_program_file(&reader, object, (kd_range){0}, "V",
                                                 &(kd_program){0}, place, &error);
    g_assert_true(done == !error);
    g_assert_true(!error || g_utf8_validate(error->message, -1, NULL));
    if (done && kind < G_N_ELEMENTS(kinds))
        check_table(&table, &kinds[kind]);
    kd_reader_clear(&reader);
    g_queue_clear_full(&warnings, g_free);
    return 0;
}
