#include "spool.h"

#include "formats/checkpoint/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

void kd_spool_init(kd_spool *spool, const char *folder)
{
    *spool = (kd_spool){.folder = g_canonicalize_filename(folder ? folder : g_get_tmp_dir(), NULL)};
    spool->name = g_strdup_printf("the file in %s where members wait", spool->folder);
    g_mutex_init(&spool->lock);
}

void kd_spool_clear(kd_spool *spool)
{
    if (spool->stream)
        (void)fclose(spool->stream);
    g_mutex_clear(&spool->lock);
    g_free(spool->folder);
    g_free(spool->name);
}

static bool fail(const kd_spool *spool, const char *deed, GError **error)
{
    return kd_fail(error, KD_ERROR_RUN, "%s: cannot %s it: %s", spool->name, deed,
                   g_strerror(errno ? errno : EIO));
}

static bool go_to_end(kd_spool *spool, int64_t *offset, GError **error)
{
    if (!spool->stream) {
        g_autofree char *path = g_build_filename(spool->folder, ".kickdrift-XXXXXX", NULL);
        const int descriptor = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
        if (descriptor < 0)
            return fail(spool, "make", error);
        (void)g_unlink(path);
        if (!(spool->stream = fdopen(descriptor, "wb"))) {
            (void)close(descriptor);
            return fail(spool, "make", error);
        }
    }
    return (fseeko(spool->stream, 0, SEEK_END) == 0 && (*offset = ftello(spool->stream)) >= 0) ||
           fail(spool, "write", error);
}

bool kd_spool_save(kd_spool *spool, kd_tracker *tracker, kd_slot *slot, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spool->lock);
    g_auto(kd_archive_writer) writer = {0};
    int64_t offset = 0;
    if (!go_to_end(spool, &offset, error))
        return false;
    kd_archive_create_within(&writer, spool->name, spool->stream);
    const bool saved = kd_tracker_save_into(tracker, &writer, error);
    kd_slot written = {offset, writer.size};
    if (saved)
        *slot = written;
    else
        kd_spool_release(spool, &written);
    return saved;
}

bool kd_spool_extend(kd_spool *spool, kd_slot *slot, const void *bytes, size_t size, GError **error)
{
    if (slot->size == 0 && !go_to_end(spool, &slot->offset, error))
        return false;
    slot->size += (int64_t)size;
    return (fwrite(bytes, 1, size, spool->stream) == size && fflush(spool->stream) == 0) ||
           fail(spool, "write", error);
}

bool kd_spool_read(const kd_spool *spool, int64_t offset, void *bytes, size_t size, GError **error)
{
    errno = 0;
    return pread(fileno(spool->stream), bytes, size, offset) == (ssize_t)size ||
           fail(spool, "read", error);
}

void kd_spool_release(kd_spool *spool, kd_slot *slot)
{
    if (slot->size > 0)
        (void)fallocate(fileno(spool->stream), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                        slot->offset, slot->size);
    *slot = (kd_slot){0};
}

/* A slot as a stream of its own, so that several can be read at once. */
typedef struct {
    int descriptor;
    kd_slot slot;
    int64_t at;
} window;

static ssize_t read_window(void *user, char *bytes, size_t size)
{
    window *view = user;
    const ssize_t got =
        pread(view->descriptor, bytes, MIN(size, (size_t)MAX(view->slot.size - view->at, 0)),
              view->slot.offset + view->at);
    view->at += MAX(got, 0);
    return got;
}

static int seek_window(void *user, off64_t *offset, int whence)
{
    window *view = user;
    *offset += whence == SEEK_CUR ? view->at : (whence == SEEK_END ? view->slot.size : 0);
    view->at = *offset;
    return view->at < 0 ? -1 : 0;
}

bool kd_spool_restore(kd_spool *spool, kd_slot slot, const char *name, kd_tracker *tracker,
                      GError **error)
{
    window view = {fileno(spool->stream), slot, 0};
    g_auto(kd_archive) archive = {0};
    FILE *stream =
        fopencookie(&view, "rb", (cookie_io_functions_t){.read = read_window, .seek = seek_window});
    return stream ? kd_archive_open_stream(&archive, name, stream, slot.size, error) &&
                        kd_tracker_restore_from(tracker, &archive, error)
                  : fail(spool, "read", error);
}
