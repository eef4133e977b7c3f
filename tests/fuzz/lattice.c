/* The input is a lattice, then files that it may name. It is read, and its elements are created. */
#include "fuzz.h"

#include <kickdrift/kickdrift.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static kd_registry *registry;
    kd_error *error = NULL;
    if (!registry && !(registry = kd_registry_new(NULL, &error)))
        g_error("%s", kd_error_get_message(error));
    g_assert_nonnull(kd_registry_find(registry, "drift", NULL));
    write_parts(data, size, (const char *const[]){"ring.json", "a.csv", "b.json", NULL});
    kd_lattice *lattice = kd_lattice_load("ring.json", &error);
    kd_tracker *tracker =
        lattice ? kd_tracker_new(lattice, registry, KD_PRECISION_DOUBLE, &error) : NULL;
    g_assert_true(!tracker != !error);
    g_assert_true(!error || g_utf8_validate(kd_error_get_message(error), -1, NULL));
    kd_tracker_free(tracker);
    kd_lattice_free(lattice);
    kd_error_free(error);
    return 0;
}
