#include "beam_file.h"

#include "core/support/host.h"
#include "formats/hdf5/module.h"
#include "formats/openpmd/conventions.h"
#include "formats/table/units.h"

#include <math.h>
#include <string.h>
#include <zlib.h>

static bool check_the_living(const kd_model *model, const kd_text_table *table, GError **error)
{
    const double *lost = kd_text_table_find(table, "lost_turn");
    for (guint c = 0; c < model->columns->len; c++) {
        const char *name = model->columns->pdata[c];
        const double *values = kd_text_table_find(table, name);
        for (int64_t row = 0; values && row < table->rows; row++)
            if (!isfinite(values[row]) && !(lost && lost[row] >= 0))
                return kd_fail_in_line(error, table->file, table->lines[row],
                                       "column \"%s\": \"%g\" is not a finite number; remove the "
                                       "row, or give it a lost_turn",
                                       name, values[row]);
    }
    return true;
}

static bool check_alike(const kd_text_table *table, const char *name, GError **error)
{
    const double *values = kd_text_table_find(table, name),
                 *lost = kd_text_table_find(table, "lost_turn");
    for (int64_t row = 0, first = -1; values && row < table->rows; row++) {
        if (lost && lost[row] != -1)
            continue;
        first = first < 0 ? row : first;
        if (fabs(values[row] - values[first]) > 1e-6 * fabs(values[first]))
            return kd_fail_in_line(error, table->file, table->lines[row],
                                   "column \"%s\" has %g here and %g above, but all particles of a "
                                   "beam count alike; keep those of one value, or resample them",
                                   name, values[row], values[first]);
    }
    return true;
}

static kd_text_table *read_text(const kd_model *model, GError **error)
{
    /* Unless a plugin has such a column, the living must agree in it. */
    static const char *const traits[] = {"weight", "weighting", "charge", "mass", "state"};
    const guint count = model->columns->len;
    g_autofree kd_quantity *wanted = g_new0(kd_quantity, count + 3 + G_N_ELEMENTS(traits));
    for (guint c = 0; c < count; c++) {
        wanted[c] = (kd_quantity){.name = model->columns->pdata[c], .takes_nan = true};
        if (g_strv_contains(KD_WORDS("x", "y"), wanted[c].name))
            wanted[c].unit = "m";
        if (g_strv_contains(KD_WORDS("px", "py"), wanted[c].name))
            wanted[c].unit = KD_SLOPE_UNIT;
    }
    wanted[0].unit = "s";
    wanted[1].unit = "eV";
    wanted[count] = (kd_quantity){.name = "lost_turn", .unit = "1"};
    wanted[count + 1] = (kd_quantity){.name = "lost_element", .unit = "1"};
    kd_quantity *unused = wanted + count + 2;
    for (size_t i = 0, added = 0; i < G_N_ELEMENTS(traits); i++)
        if (!g_ptr_array_find_with_equal_func(model->columns, traits[i], g_str_equal, NULL))
            unused[added++] =
                (kd_quantity){.name = traits[i], .takes_nan = true, .is_relative = true};
    g_autoptr(kd_text_table) table =
        kd_text_table_read(model->beam.file, wanted, &model->beam.layout, error);
    for (; table && unused->name; unused++)
        if (!check_alike(table, unused->name, error))
            return NULL;
    return table && check_the_living(model, table, error) ? g_steal_pointer(&table) : NULL;
}

static bool read_openpmd(kd_model *model, kd_text_table *table, saved_reference *saved,
                         GError **error)
{
    if (model->beam.layout.columns || model->beam.layout.scales)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: openPMD has its own names and units; leave out \"columns\" and "
                       "\"scale\"",
                       table->file);
    if (!g_file_test(table->file, G_FILE_TEST_EXISTS))
        return kd_fail(error, KD_ERROR_INPUT, "%s: no such file", table->file);
    const kd_hdf5_module *module = kd_load_hdf5(table->file, error);
    if (!module)
        return false;
    kd_clock clock;
    kd_clock_start(&clock, &model->ring, 0);
    kd_openpmd_request request = {&clock.start, table, kd_host_allocate, kd_host_free, NULL,
                                  NULL,         0};
    module->enter();
    const bool done = module->read_beam(&request);
    module->leave();
    g_autofree char *failure = request.failure, *warning = request.warning;
    if (!done)
        return kd_fail(error, KD_ERROR_INPUT, "%s: %s", table->file, failure);
    if (warning)
        kd_warn_at(&model->warnings, KD_AT_KEY(NULL, table->file), "%s", warning);
    *saved = (saved_reference){.momentum = request.saved_momentum,
                               .mass = clock.start.mass,
                               .charge = clock.start.charge,
                               .is_absolute = request.saved_momentum == 0};
    /* In messages, a particle's number stands for its line. */
    if (!(table->lines = kd_host_allocate((double)table->rows * sizeof *table->lines)))
        return kd_fail(error, KD_ERROR_INPUT, "%s: its particles do not fit in memory",
                       table->file);
    for (int64_t row = 0; row < table->rows; row++)
        table->lines[row] = row + 1;
    return true;
}

kd_text_table *kd_read_beam_file(kd_model *model, saved_reference *saved, GError **error)
{
    *saved = (saved_reference){0};
    const bool is_text = !kd_is_openpmd_name(model->beam.file);
    if (is_text && !saved_reference_read(model->beam.file, saved)) {
        kd_set_error(error, KD_ERROR_INPUT,
                     "%s" SAVED_REFERENCE_SUFFIX
                     ": it is not the reference of a saved beam; remove it",
                     model->beam.file);
        return NULL;
    }
    if (is_text)
        return read_text(model, error);
    g_autoptr(kd_text_table) table = kd_text_table_new(model->beam.file);
    return read_openpmd(model, table, saved, error) ? g_steal_pointer(&table) : NULL;
}

static uLong add_column(uLong checksum, const kd_text_table *table, const char *name)
{
    const double *values = kd_text_table_find(table, name);
    return values ? crc32_z(crc32_z(checksum, (const Bytef *)name, strlen(name)),
                            (const Bytef *)values, (size_t)table->rows * sizeof *values)
                  : checksum;
}

uint32_t kd_beam_file_checksum(const kd_model *model, const kd_text_table *table)
{
    uLong checksum = add_column(add_column(0, table, "lost_turn"), table, "lost_element");
    for (guint c = 0; c < model->columns->len; c++)
        checksum = add_column(checksum, table, model->columns->pdata[c]);
    return (uint32_t)checksum;
}
