/* The input is a tomoscope's input or a table of profiles, then a data file that it may name. */
#include "fuzz.h"

#include "../../tomography/shot.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    write_parts(data, size, (const char *const[]){"in.dat", "data", NULL});
    kd_error *error = NULL;
    g_autoptr(kd_shot) shot = kd_shot_load("in.dat", &error);
    g_assert_true(!shot != !error);
    g_assert_true(!error || g_utf8_validate(kd_error_get_message(error), -1, NULL));
    for (int64_t i = 0; shot && i < shot->frames * shot->bins; i++)
        g_assert_true(shot->profiles[i] >= 0 && shot->profiles[i] <= 1);
    g_assert_true(!shot || (isfinite(shot->from) && shot->bin_width > 0));
    kd_error_free(error);
    return 0;
}
