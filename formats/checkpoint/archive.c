#include "archive.h"

#include "core/support/draft.h"
#include "formats/beam/older.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

enum { PIECE = 1 << 20, LARGEST_HEADER = 1 << 30, QUICK_SEARCH = 256 << 20 };

/* The start of HDF5's superblock of version 0, with addresses of 8 bytes. */
typedef struct {
    char signature[8];
    uint8_t versions[5], address_size, rest[10];
    int64_t base, free_space, end_of_file;
} superblock;

static bool is_hdf5(const superblock *start)
{
    return memcmp(start->signature, "\211HDF\r\n\032\n", sizeof start->signature) == 0 &&
           start->versions[0] == 0 && start->address_size == 8 && start->base == 0;
}

static void check(kd_archive_writer *writer, bool done)
{
    if (!done && !writer->failure)
        writer->failure = errno ? errno : EIO;
}

void kd_archive_write(kd_archive_writer *writer, const void *bytes, size_t size)
{
    if (!writer->stream || writer->failure || size == 0)
        return;
    check(writer, fwrite(bytes, 1, size, writer->stream) == size);
    writer->checksum = (uint32_t)crc32_z(writer->checksum, bytes, size);
    writer->size += (int64_t)size;
}

static void copy_preface(kd_archive_writer *writer, const char *preface)
{
    g_autofree char *piece = g_malloc(PIECE);
    FILE *stream = fopen(preface, "rbe");
    check(writer, stream != NULL);
    superblock start = {0};
    const size_t opening = stream ? fread(&start, 1, sizeof start, stream) : 0;
    const bool in_hdf5 = opening == sizeof start && is_hdf5(&start);
    kd_archive_write(writer, &start, opening);
    writer->checksum = in_hdf5 ? 0 : writer->checksum;
    for (size_t size = 1; stream && size > 0 && !writer->failure;) {
        size = fread(piece, 1, PIECE, stream);
        check(writer, !ferror(stream));
        kd_archive_write(writer, piece, size);
    }
    if (stream)
        (void)fclose(stream);
    if (in_hdf5) {
        writer->preface = (kd_archive_preface){writer->size, writer->checksum};
        writer->checksum = 0;
    }
}

/* HDF5 cuts a file off where its superblock says that it ends. */
static void extend_hdf5(kd_archive_writer *writer)
{
    check(writer, fseeko(writer->stream, offsetof(superblock, end_of_file), SEEK_SET) == 0 &&
                      fwrite(&writer->size, sizeof writer->size, 1, writer->stream) == 1);
}

void kd_archive_create(kd_archive_writer *writer, const char *file, const char *preface)
{
    *writer = (kd_archive_writer){.file = file, .blocks = json_object()};
    /* A caller with a preface may keep drafts of its own there. */
    if (!preface)
        kd_remove_drafts(file, KD_STALE_DRAFT);
    int descriptor = -1;
    if ((writer->failure = kd_draft_make(file, &writer->draft, &descriptor)))
        return;
    check(writer, (writer->stream = fdopen(descriptor, "wb")) != NULL);
    if (!writer->stream)
        (void)close(descriptor);
    else if (preface)
        copy_preface(writer, preface);
}

void kd_archive_create_within(kd_archive_writer *writer, const char *name, FILE *stream)
{
    *writer = (kd_archive_writer){.file = name, .stream = stream, .blocks = json_object()};
}

void kd_archive_begin_block(kd_archive_writer *writer, const char *name, size_t size)
{
    if (writer->stream)
        check(writer, json_object_set_new(
                          writer->blocks, name,
                          json_pack("[II]", (json_int_t)writer->size, (json_int_t)size)) == 0);
}

/* Returns an errno. */
static int keep_other_kind(const char *file)
{
    if (!older_has_content(file) || kd_is_checkpoint(file))
        return 0;
    g_autofree char *kept = older_keep(file);
    return kept ? 0 : errno;
}

bool kd_archive_commit(kd_archive_writer *writer, json_t *header, GError **error)
{
    if (!writer->file)
        return true;
    char *text = json_object_set(header, "blocks", writer->blocks) == 0
                     ? json_dumps(header, JSON_COMPACT)
                     : NULL;
    kd_archive_trailer end = {.header_size = text ? (int64_t)strlen(text) : 0,
                              .format = writer->preface.size ? KD_CHECKPOINT_IN_HDF5
                                                             : KD_CHECKPOINT_FORMAT};
    if (!writer->failure && (!text || end.header_size > LARGEST_HEADER))
        writer->failure = ENOMEM;
    kd_archive_write(writer, text, (size_t)end.header_size);
    free(text);
    if (writer->preface.size)
        kd_archive_write(writer, &writer->preface, sizeof writer->preface);
    end.checksum = (uint32_t)crc32_z(writer->checksum, (const Bytef *)&end,
                                     offsetof(kd_archive_trailer, checksum));
    memcpy(end.signature, KD_ARCHIVE_SIGNATURE, sizeof end.signature);
    kd_archive_write(writer, &end, sizeof end);
    if (writer->stream && !writer->draft) {
        check(writer, fflush(writer->stream) == 0);
        return !writer->failure || kd_fail(error, KD_ERROR_RUN, "%s: cannot write it: %s",
                                           writer->file, g_strerror(writer->failure));
    }
    if (writer->stream && writer->preface.size)
        extend_hdf5(writer);
    if (writer->stream)
        check(writer, fclose(g_steal_pointer(&writer->stream)) == 0);
    if (older_is_lattice(writer->file))
        return kd_fail(error, KD_ERROR_INPUT, OLDER_REFUSAL, writer->file,
                       older_name_work(writer->file));
    if (writer->failure || (writer->failure = kd_draft_sync(writer->draft)) ||
        (writer->failure = keep_other_kind(writer->file)) ||
        (writer->failure = kd_draft_rename(writer->draft, writer->file)))
        return kd_fail(error, KD_ERROR_RUN,
                       "%s: cannot write it: %s; an earlier checkpoint of that name is unharmed",
                       writer->file, g_strerror(writer->failure));
    g_clear_pointer(&writer->draft, g_free);
    return true;
}

void kd_archive_writer_clear(kd_archive_writer *writer)
{
    if (writer->stream && writer->draft)
        (void)fclose(writer->stream);
    if (writer->draft)
        (void)unlink(writer->draft);
    g_free(writer->draft);
    json_decref(writer->blocks);
}

bool kd_archive_fail_damaged(const kd_archive *archive, const char *sign, GError **error)
{
    return kd_fail(error, KD_ERROR_INPUT,
                   "%s: the checkpoint is damaged (%s); copy it again, or use an earlier one",
                   archive->file, sign);
}

bool kd_archive_read(const kd_archive *archive, int64_t offset, void *bytes, size_t size,
                     GError **error)
{
    return size == 0 ||
           (fseeko(archive->stream, offset, SEEK_SET) == 0 &&
            fread(bytes, 1, size, archive->stream) == size) ||
           kd_fail(error, KD_ERROR_INPUT, "%s: cannot read it: %s", archive->file,
                   g_strerror(feof(archive->stream) ? EIO : errno));
}

static bool find_checksum(const kd_archive *archive, int64_t from, int64_t to, uLong *checksum,
                          GError **error)
{
    g_autofree Bytef *piece = g_malloc(PIECE);
    *checksum = 0;
    for (int64_t done = from; done < to; done += PIECE) {
        const size_t part = (size_t)MIN(PIECE, to - done);
        if (!kd_archive_read(archive, done, piece, part, error))
            return false;
        *checksum = crc32_z(*checksum, piece, part);
    }
    return true;
}

/* Its offset, or -1. It ends the file, unless HDF5 has since added something, of at most `reach`
 * bytes. */
static int64_t find_trailer(const kd_archive *archive, int64_t size, int64_t reach,
                            kd_archive_trailer *end)
{
    const int64_t length = sizeof *end;
    superblock start = {0};
    const bool may_grow =
        kd_archive_read(archive, 0, &start, sizeof start, NULL) && is_hdf5(&start);
    g_autofree char *piece = g_malloc(PIECE);
    for (int64_t to = size, part = length; to >= length && size - to <= (may_grow ? reach : 0);
         to -= part - length + 1, part = MIN(PIECE, to)) {
        const char *found = NULL;
        if (!kd_archive_read(archive, to - part, piece, (size_t)part, NULL))
            break;
        for (const char *at = piece + offsetof(kd_archive_trailer, signature);
             (at = memmem(at, (size_t)(piece + part - at), KD_ARCHIVE_SIGNATURE,
                          sizeof end->signature));
             at++)
            found = at - offsetof(kd_archive_trailer, signature);
        if (found) {
            memcpy(end, found, sizeof *end);
            return to - part + (found - piece);
        }
    }
    return -1;
}

bool kd_is_checkpoint(const char *file)
{
    struct stat facts;
    kd_archive_trailer end;
    g_auto(kd_archive) archive = {.file = file};
    return file && stat(file, &facts) == 0 && S_ISREG(facts.st_mode) &&
           (archive.stream = fopen(file, "rbe")) &&
           find_trailer(&archive, facts.st_size, QUICK_SEARCH, &end) >= 0;
}

static bool read_preface(kd_archive *archive, int64_t offset, kd_archive_preface *preface,
                         GError **error)
{
    uLong checksum = 0;
    if (offset < 0 || !kd_archive_read(archive, offset, preface, sizeof *preface, NULL) ||
        preface->size < 0 || preface->size > offset)
        return kd_archive_fail_damaged(archive, "its records have an impossible size", error);
    if (!find_checksum(archive, sizeof(superblock), preface->size, &checksum, error))
        return false;
    archive->preface_changed = checksum != preface->checksum;
    return true;
}

static bool read_header(kd_archive *archive, int64_t end, int64_t size, GError **error)
{
    if (size < 2 || size > MIN(end, LARGEST_HEADER))
        return kd_archive_fail_damaged(archive, "its header has an impossible size", error);
    g_autofree char *text = g_try_malloc((size_t)size);
    if (!text)
        return kd_fail(error, KD_ERROR_RUN, "%s: no memory for its header", archive->file);
    archive->blocks_end = end - size;
    if (!kd_archive_read(archive, archive->blocks_end, text, (size_t)size, error))
        return false;
    bool cramped = false;
    archive->header = kd_parse_json(text, (size_t)size, 0, &(json_error_t){0}, &cramped);
    if (cramped)
        return kd_fail(error, KD_ERROR_RUN, "%s: no memory for its header", archive->file);
    return json_is_object(archive->header) ||
           kd_archive_fail_damaged(archive, "its header is no JSON object", error);
}

bool kd_archive_open(kd_archive *archive, const char *file, GError **error)
{
    struct stat facts;
    *archive = (kd_archive){.file = file};
    if (stat(file, &facts) == 0 && !S_ISREG(facts.st_mode))
        return kd_fail(error, KD_ERROR_INPUT, "%s: not a regular file; name a checkpoint", file);
    if (!(archive->stream = fopen(file, "rbe")) || fstat(fileno(archive->stream), &facts) != 0)
        return kd_fail(error, KD_ERROR_INPUT, "%s: cannot read it: %s", file, g_strerror(errno));
    return kd_archive_open_stream(archive, file, archive->stream, facts.st_size, error);
}

bool kd_archive_open_stream(kd_archive *archive, const char *name, FILE *stream, int64_t size,
                            GError **error)
{
    kd_archive_trailer end = {0};
    *archive = (kd_archive){.file = name, .stream = stream};
    const int64_t last = find_trailer(archive, size, G_MAXINT64, &end);
    if (last < 0)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: not a checkpoint, or one that is cut short; name a whole one", name);
    if (end.format > KD_CHECKPOINT_IN_HDF5)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: a checkpoint of format %u, and Kickdrift " PACKAGE_VERSION
                       " reads up to %d; use a later version",
                       name, end.format, KD_CHECKPOINT_IN_HDF5);
    archive->checksum = end.checksum;
    kd_archive_preface preface = {0};
    const bool in_hdf5 = end.format == KD_CHECKPOINT_IN_HDF5;
    const int64_t header_end = last - (in_hdf5 ? (int64_t)sizeof preface : 0);
    uLong checksum = 0;
    return (!in_hdf5 || read_preface(archive, header_end, &preface, error)) &&
           find_checksum(archive, preface.size,
                         last + (int64_t)offsetof(kd_archive_trailer, checksum), &checksum,
                         error) &&
           (checksum == end.checksum ||
            kd_archive_fail_damaged(archive, "its checksum is wrong", error)) &&
           read_header(archive, header_end, end.header_size, error);
}

int64_t kd_archive_find(const kd_archive *archive, const char *name, size_t size, GError **error)
{
    json_int_t offset = 0, length = 0;
    json_t *entry = json_object_get(json_object_get(archive->header, "blocks"), name);
    if (entry && (json_unpack(entry, "[II]", &offset, &length) != 0 || offset < 0 || length < 0 ||
                  length > archive->blocks_end - offset))
        (void)kd_archive_fail_damaged(archive, "a block lies outside it", error);
    else if ((size_t)length != size)
        kd_set_error(error, KD_ERROR_INPUT,
                     "%s: it has %" G_GINT64_FORMAT
                     " bytes of %s, where this run needs %zu; use the plugins that wrote it",
                     archive->file, (int64_t)length, name, size);
    else
        return offset;
    return -1;
}

void kd_archive_clear(kd_archive *archive)
{
    if (archive->stream)
        (void)fclose(archive->stream);
    json_decref(archive->header);
}
