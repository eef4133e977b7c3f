/* The input is a checkpoint of tests/version1/transverse.json. If it has the mark, it is blocks and
 * then a header, and gets a sound trailer, since no mutation would keep the checksum. */
#include "fuzz.h"

#include "../../core/checkpoint/archive.h"

#include <string.h>
#include <zlib.h>

static GByteArray *seal(const uint8_t *data, size_t size)
{
    static const char mark[] = "\n====\n";
    GByteArray *file = g_byte_array_append(g_byte_array_new(), data, (guint)size);
    const uint8_t *found = memmem(data, size, mark, strlen(mark));
    if (!found)
        return file;
    kd_archive_trailer end = {data + size - found - (int64_t)strlen(mark), KD_CHECKPOINT_FORMAT, 0,
                              KD_ARCHIVE_SIGNATURE};
    end.checksum = (uint32_t)crc32_z(crc32_z(0, data, size), (const Bytef *)&end,
                                     offsetof(kd_archive_trailer, checksum));
    return g_byte_array_append(file, (const guint8 *)&end, sizeof end);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static kd_tracker *tracker;
    kd_error *error = NULL;
    if (!tracker) {
        static kd_registry *registry;
        kd_lattice *lattice = kd_lattice_load("tests/version1/transverse.json", &error);
        if (!lattice || !(registry = kd_registry_new(NULL, &error)) ||
            !(tracker = kd_tracker_new(lattice, registry, KD_PRECISION_DOUBLE, &error)) ||
            !kd_tracker_set_device(tracker, "cpu", &error))
            g_error("%s", kd_error_get_message(error));
        kd_lattice_free(lattice);
    }
    g_autoptr(GByteArray) file = seal(data, size);
    write_parts(file->data, file->len, (const char *const[]){"saved", NULL});
    const bool done =
        kd_tracker_restore(tracker, "saved", &error) && kd_tracker_track(tracker, 1, &error);
    g_assert_true(done == !error);
    g_assert_true(!error || g_utf8_validate(kd_error_get_message(error), -1, NULL));
    for (char *warning; (warning = kd_tracker_take_warning(tracker));)
        kd_free(warning);
    kd_error_free(error);
    return 0;
}
