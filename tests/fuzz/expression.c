/* The input is the formula for dE, and after a semicolon the statements. This stands in for the
 * core, and checks that the CUDA source has no word but the plugin's own. */
#include "fuzz.h"

#include "formats/formula/parser.h"

#include <kickdrift/ext/columns.h>
#include <kickdrift/ext/variables.h>
#include <string.h>

static GPtrArray *memory;

static void *allocate(kd_setup *setup, int64_t count, size_t item_size)
{
    (void)setup;
    g_ptr_array_add(memory, g_malloc0_n(MAX(count, 1), item_size));
    return memory->pdata[memory->len - 1];
}

G_GNUC_PRINTF(3, 4) static bool fail(kd_setup *setup, const char *key, const char *format, ...)
{
    (void)setup, (void)key;
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(memory, g_strdup_vprintf(format, arguments));
    va_end(arguments);
    return false;
}

static void warn(kd_setup *setup, const char *key, const char *format, ...)
{
    (void)setup, (void)key, (void)format;
}

static kd_buffer *add_buffer(kd_setup *setup, const char *name, int64_t length)
{
    (void)name;
    kd_buffer *buffer = allocate(setup, 1, sizeof *buffer);
    *buffer = (kd_buffer){.length = length, .initial = allocate(setup, length, 16)};
    return buffer;
}

static bool add_stage(kd_setup *setup, const char *function)
{
    (void)setup, (void)function;
    return true;
}

static bool add_source(kd_setup *setup, const char *text)
{
    static const char *const own[] = {"double", "s",    "FIRST_SLOT", "bool",    "lives",
                                      "true",   "p",    "c",          "slot_at", "event",
                                      "seed",   "draw", "operate",    "return",  NULL};
    (void)setup;
    g_auto(GStrv) words = g_strsplit_set(strchr(text, '{'), " \n{}[]()+->=&,;0123456789", -1);
    for (char **word = words; *word; word++)
        g_assert_true(!**word || g_strv_contains(own, *word));
    return true;
}

static const double *find_variable(kd_setup *setup, const char *name)
{
    static const double value = 3;
    (void)setup;
    return strcmp(name, "k.a1") == 0 ? &value : NULL;
}

static bool choose(kd_setup *setup, const kd_chosen_column *columns, int count)
{
    (void)setup, (void)columns;
    return count >= 2;
}

static const void *extension(kd_setup *setup, const char *name)
{
    static const kd_ext_formulas formulas = {kd_parse_formula};
    static const kd_ext_variables variables = {.find = find_variable};
    static const kd_ext_columns columns = {choose};
    (void)setup;
    if (strcmp(name, KD_EXT_COLUMNS) == 0)
        return &columns;
    return strcmp(name, KD_EXT_FORMULAS) == 0 ? (const void *)&formulas : &variables;
}

static void *member(char *self, const char *name)
{
    const kd_parameter *parameter = kd_plugin_entry.parameters;
    while (strcmp(parameter->name, name) != 0)
        parameter++;
    return self + parameter->offset;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const kd_reference reference = {.energy = 2e9, .period = 1e-6, .beta = 0.5};
    kd_setup setup = {.reference = &reference,
                      .allocate = allocate,
                      .fail = fail,
                      .warn = warn,
                      .add_buffer = add_buffer,
                      .add_map = add_stage,
                      .add_inverse = add_stage,
                      .add_source = add_source,
                      .extension = extension};
    g_autoptr(GPtrArray) owned = memory = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *text = g_strndup((const char *)data, size);
    char *self = allocate(&setup, 1, kd_plugin_entry.self_size), *rest = text;
    *(const char **)member(self, "dE") = strsep(&rest, ";");
    *(const char **)member(self, "statements") = rest;
    *(kd_programs *)member(self, "parameters") =
        (kd_programs){2, (const char *const[]){"v", "long_name2"}, (const double[]){1e5, -2}};
    double **constants = allocate(&setup, 64, sizeof(double)); /* with a table after 24 slots */
    constants[24] = allocate(&setup, 4096, sizeof(double));
    if (kd_plugin_entry.create(self, &setup))
        kd_plugin_entry.turn(self, &reference, NULL, (void *)constants);
    return 0;
}
