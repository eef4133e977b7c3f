/* The input is an Xsuite line or a TFS table. What is made of it must be JSON. */
#include "fuzz.h"

#include "../../formats/import/line.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    const kd_import_options asked = {.drop = (const char *const[]){"Wire", "SOLENOID", NULL}};
    g_autoptr(GError) error = NULL;
    g_auto(line) out;
    line_init(&out, "input", &asked, &error);
    if (!(text[0] == '{' ? import_xsuite(&out, text) : import_tfs(&out, text)) ||
        !line_report(&out))
        return 0;
    g_autofree char *written = line_to_text(&out);
    g_autoptr(json_t) lattice = json_loads(written, JSON_REJECT_DUPLICATES, NULL);
    const json_t *names = json_object_get(lattice, "elements");
    g_assert_nonnull(names);
    for (size_t i = 0; i < json_array_size(names); i++)
        g_assert_nonnull(json_object_get(json_object_get(lattice, "definitions"),
                                         json_string_value(json_array_get(names, i))));
    return 0;
}
