#include "claim.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Seconds. An owner touches its file at each beat, which is all that another host can see of it. */
enum { BEAT = 2, PATIENCE = 15, LONG_DEAD = 3600 };
enum { LONGEST_NOTE = 512, STACK_BYTES = 256 << 10, MOST_TRIES = 10 };

struct claim {
    char *path;
    int descriptor;
    bool beats;
    pthread_t heart;
    sem_t released;
};

/* The lines of the file. A process's number means something only within its `space`. */
enum { HOST, PROCESS, SPACE, BIRTH, LINES };

/* It tells a process from a later one of the same number; NULL if there is none, or a zombie. */
static char *birth_of(const char *process)
{
    enum { START_TIME = 19 }; /* fields after the name; see proc(5) */
    g_autofree char *path = g_strconcat("/proc/", process, "/stat", NULL), *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL) || !strrchr(text, ')'))
        return NULL;
    g_auto(GStrv) fields = g_strsplit(g_strchug(strrchr(text, ')') + 1), " ", 0);
    return g_strv_length(fields) > START_TIME && fields[0][0] != 'Z' ? g_strdup(fields[START_TIME])
                                                                     : NULL;
}

/* The user is part of it, since /proc may hide the processes of others. */
static char *describe_self(void)
{
    g_autofree char *boot = NULL, *birth = birth_of("self"),
                    *numbers = g_file_read_link("/proc/self/ns/pid", NULL);
    (void)g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL);
    return g_strdup_printf("%s\n%d\n%s %s %u\n%s\n", g_get_host_name(), (int)getpid(),
                           boot ? g_strchomp(boot) : g_get_host_name(), numbers ? numbers : "",
                           (unsigned)geteuid(), birth ? birth : "");
}

static char *read_note(int descriptor)
{
    char note[LONGEST_NOTE];
    const ssize_t length = pread(descriptor, note, sizeof note, 0);
    return g_strndup(note, (size_t)MAX(length, 0));
}

static bool is_still_at(const char *path, int descriptor)
{
    struct stat there, own;
    return stat(path, &there) == 0 && fstat(descriptor, &own) == 0 && there.st_ino == own.st_ino;
}

/* Opening it anew gets past a network file system's cache. Returns 0 if it is gone. */
static int64_t last_beat(const char *path)
{
    struct stat facts;
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    const bool known = descriptor >= 0 && fstat(descriptor, &facts) == 0;
    if (descriptor >= 0)
        (void)close(descriptor);
    return known ? facts.st_mtime : 0;
}

/* The hosts' clocks need not agree, so it watches for a change. */
static bool is_beating(const char *path, const char *host)
{
    const int64_t first = last_beat(path);
    int64_t latest = first;
    if (time(NULL) - first > LONG_DEAD)
        return false;
    (void)fprintf(stderr, "Waiting up to %d s to see whether the run on %s still goes (%s)\n",
                  PATIENCE, host, path);
    for (int tenths = 0; latest == first && tenths < 10 * PATIENCE; tenths++) {
        g_usleep(G_USEC_PER_SEC / 10);
        latest = last_beat(path);
    }
    return latest != first && latest != 0;
}

static bool is_alive(const char *path, int descriptor, char **owner, char **self)
{
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return true;
    if (g_strv_length(owner) <= LINES)
        return false;
    if (strcmp(owner[SPACE], self[SPACE]) != 0 || !owner[BIRTH][0])
        return is_beating(path, owner[HOST]);
    g_autofree char *birth = birth_of(owner[PROCESS]);
    return g_strcmp0(birth, owner[BIRTH]) == 0;
}

/* Removes the file if its owner is dead. Returns an exit status. */
static int contest(const char *name, const char *path, const char *own_note, bool *is_own)
{
    int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (descriptor < 0 && (descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW)) < 0)
        return EXIT_DONE;
    /* It may have been made this moment. */
    if (lseek(descriptor, 0, SEEK_END) == 0)
        g_usleep(G_USEC_PER_SEC / 4);
    g_autofree char *note = read_note(descriptor);
    g_auto(GStrv) owner = g_strsplit(note, "\n", 0), self = g_strsplit(own_note, "\n", 0);
    *is_own = strcmp(note, own_note) == 0;
    const bool alive = !*is_own && is_alive(path, descriptor, owner, self),
               named = g_strv_length(owner) > LINES;
    if (!alive && !*is_own && is_still_at(path, descriptor))
        (void)unlink(path);
    (void)close(descriptor);
    return alive ? complain(EXIT_BAD_INPUT,
                            "%s: another Kickdrift is writing it (process %s on %s); wait for "
                            "that one to end, or name another file",
                            name, named ? owner[PROCESS] : "?", named ? owner[HOST] : "?")
                 : EXIT_DONE;
}

static void *beat(void *user)
{
    claim *own = user;
    for (;;) {
        const struct timespec next = {.tv_sec = time(NULL) + BEAT};
        if (sem_timedwait(&own->released, &next) == 0)
            return NULL;
        (void)futimens(own->descriptor, NULL);
    }
}

static claim *hold(const char *path, int descriptor, const char *note)
{
    claim *own = g_new0(claim, 1);
    pthread_attr_t small;
    own->path = g_strdup(path);
    own->descriptor = descriptor;
    /* Where locks work, they also speak for a run that is suspended on another host. */
    if (write(descriptor, note, strlen(note)) > 0)
        (void)flock(descriptor, LOCK_EX | LOCK_NB);
    (void)fsync(descriptor);
    if (sem_init(&own->released, 0, 0) == 0 && pthread_attr_init(&small) == 0) {
        (void)pthread_attr_setstacksize(&small, STACK_BYTES);
        own->beats = pthread_create(&own->heart, &small, beat, own) == 0;
        (void)pthread_attr_destroy(&small);
    }
    return own;
}

int claim_take(claim **taken, const char *name, const char *target)
{
    g_autofree char *path = g_strconcat(target, ".part-owner", NULL), *note = describe_self();
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        const int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0)
            *taken = hold(path, descriptor, note);
        if (descriptor >= 0 || errno != EEXIST)
            return EXIT_DONE;
        bool is_own = false;
        const int status = contest(name, path, note, &is_own);
        if (status || is_own)
            return status;
    }
    return complain(EXIT_BAD_INPUT, "%s: cannot remove %s; remove it, or name another file", name,
                    path);
}

void claim_release(claim *own)
{
    if (!own)
        return;
    if (own->beats && sem_post(&own->released) == 0)
        (void)pthread_join(own->heart, NULL);
    if (is_still_at(own->path, own->descriptor))
        (void)unlink(own->path);
    (void)close(own->descriptor);
    g_free(own->path);
    g_free(own);
}
