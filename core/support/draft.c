#include "draft.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *kd_follow_links(const char *name)
{
    enum { MOST_LINKS = 40 };
    char *path = g_strdup(name);
    for (int links = 0;; links++) {
        g_autofree char *last = path, *folder = g_path_get_dirname(last),
                        *base = g_path_get_basename(last), *link = g_file_read_link(last, NULL);
        if (link && links < MOST_LINKS) {
            path = g_path_is_absolute(link) ? g_strdup(link) : g_build_filename(folder, link, NULL);
            continue;
        }
        char *real_folder = realpath(folder, NULL);
        path = g_canonicalize_filename(real_folder ? base : last, real_folder);
        free(real_folder);
        return path;
    }
}

int kd_draft_make(const char *target, char **draft, int *descriptor)
{
    struct stat facts;
    const bool exists = stat(target, &facts) == 0;
    if (exists && !S_ISREG(facts.st_mode))
        return S_ISDIR(facts.st_mode) ? EISDIR : ESPIPE;
    g_autofree char *name = g_strconcat(target, ".part-XXXXXX", NULL);
    const int opened =
        g_mkstemp_full(name, O_WRONLY | O_CLOEXEC, exists ? (int)(facts.st_mode & 0777) : 0666);
    if (opened < 0)
        return errno;
    *draft = g_steal_pointer(&name);
    if (descriptor)
        *descriptor = opened;
    return descriptor || close(opened) == 0 ? 0 : errno;
}

int kd_draft_check_room(const char *draft, int64_t bytes)
{
    const int descriptor = open(draft, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    int number = fallocate(descriptor, 0, 0, bytes) == 0 ? 0 : errno;
    number = number == ENOSPC || number == EDQUOT || number == EFBIG ? number : 0;
    if ((ftruncate(descriptor, 0) | close(descriptor)) != 0 && number == 0)
        number = errno;
    return number;
}

static int sync_path(const char *path)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    const int number = descriptor < 0 || fsync(descriptor) != 0 ? errno : 0;
    return descriptor >= 0 && close(descriptor) != 0 ? errno : number;
}

int kd_draft_sync(const char *draft)
{
    return sync_path(draft);
}

int kd_draft_rename(const char *draft, const char *target)
{
    if (rename(draft, target) != 0)
        return errno;
    /* So that the new name outlasts a power cut. Some file systems cannot, and need not. */
    g_autofree char *folder = g_path_get_dirname(target);
    (void)sync_path(folder);
    return 0;
}

void kd_remove_drafts(const char *target, int older_than)
{
    g_autofree char *folder = g_path_get_dirname(target), *base = g_path_get_basename(target),
                    *stem = g_strconcat(base, ".part-", NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *entry; listing && (entry = g_dir_read_name(listing));) {
        if (!g_str_has_prefix(entry, stem) ||
            !g_regex_match_simple("^[A-Z0-9]{6}$", entry + strlen(stem), G_REGEX_RAW, 0))
            continue;
        g_autofree char *path = g_build_filename(folder, entry, NULL);
        struct stat facts;
        if (older_than == KD_ANY_DRAFT ||
            (stat(path, &facts) == 0 && time(NULL) - facts.st_mtime > older_than))
            (void)unlink(path);
    }
}
