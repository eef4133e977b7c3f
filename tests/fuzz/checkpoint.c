/* The input is a checkpoint of tests/version1/transverse.json. If it has the mark, it is blocks and
 * then a header, and gets a sound trailer, since no mutation would keep the checksum. */
#include "fuzz.h"

#include "../../formats/checkpoint/archive.h"

#include <string.h>
#include <zlib.h>

static const char mark[] = "\n====\n";

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

/* Blind edits seldom leave the header valid JSON, so half of them replace one of its numbers. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    static const char *const values[] = {"0",
                                         "1",
                                         "2",
                                         "-1",
                                         "7",
                                         "19",
                                         "21",
                                         "101",
                                         "4000",
                                         "2147483647",
                                         "4294967296",
                                         "999999999999",
                                         "9223372036854775807",
                                         "-9223372036854775808",
                                         "0.5",
                                         "1e308",
                                         "null",
                                         "true",
                                         "[]",
                                         "{}",
                                         "\"\""};
    const uint8_t *found = memmem(data, size, mark, strlen(mark));
    if (!found || seed % 2)
        return LLVMFuzzerMutate(data, size, room);
    const size_t header = (size_t)(found - data);
    size_t start = header + seed / 64 % (size - header), end = 0;
    while (start < size && !g_ascii_isdigit(data[start]))
        start++;
    for (end = start; end < size && g_ascii_isdigit(data[end]);)
        end++;
    const char *value = values[seed / 2 % G_N_ELEMENTS(values)];
    const size_t length = strlen(value);
    if (size - (end - start) + length > room)
        return size;
    memmove(data + start + length, data + end, size - end);
    for (size_t i = 0; i < length; i++)
        data[start + i] = (uint8_t)value[i];
    return size - (end - start) + length;
}

static GByteArray *seal(const uint8_t *data, size_t size)
{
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
