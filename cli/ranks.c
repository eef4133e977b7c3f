#include "ranks.h"

#include "cli/mpi/module.h"
#include "signals.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static const mpi_module *mpi; /* NULL when alone */
static kd_team team = {.ranks = 1};
static mpi_alarm own_alarm;
static bool out_of_step;

static int64_t number_of(const char *variable)
{
    const char *text = g_getenv(variable);
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

/* As the launcher says: that of Open MPI, of MPICH and its kin, of MVAPICH, of Cray, or srun. It
 * may be only those on this host, and is 0 if no launcher says. */
static int64_t count_launched(void)
{
    const char *const names[] = {
        "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
        "MPI_LOCALNRANKS",      "MV2_COMM_WORLD_SIZE",
        "PALS_LOCAL_SIZE",      g_getenv("PMIX_RANK") ? "SLURM_STEP_NUM_TASKS" : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (names[i] && g_getenv(names[i]))
            return number_of(names[i]);
    return 0;
}

static int refuse_launcher(void)
{
    return complain(EXIT_BAD_INPUT,
                    "this is one of several processes, but their launcher is not that of "
                    "Kickdrift's MPI, so each would make the whole run and write the same files; "
                    "use that MPI's mpirun, build Kickdrift with this launcher's MPI, or give "
                    "--no-mpi for runs that are independent");
}

/* Beside the plugins, wherever the library is. */
static char *find_module(void)
{
    Dl_info library = {.dli_fname = "."};
    (void)dladdr(dlsym(RTLD_NEXT, "kd_version"), &library);
    g_autofree char *folder = g_path_get_dirname(library.dli_fname);
    return g_build_filename(folder, g_str_has_suffix(folder, ".libs") ? "../plugins" : "kickdrift",
                            "mpi", "ranks.so", NULL);
}

/* A follower keeps its first failure for the leader. A leader who has heard of one says only that.
 */
static bool is_printed(int status, const char *message)
{
    if (team.rank > 0 && status != EXIT_DONE && own_alarm.status == EXIT_DONE) {
        own_alarm = (mpi_alarm){.rank = team.rank, .status = status};
        g_strlcpy(own_alarm.message, message, sizeof own_alarm.message);
    }
    return team.rank == 0 && !mpi->get_alarm();
}

int ranks_start(void)
{
    /* The second task speaks, since the first may be somebody's shell. */
    if (count_launched() < 2 && g_getenv("SLURM_STEP_NUM_TASKS") &&
        g_strcmp0(g_getenv("SLURM_PROCID"), "1") == 0)
        return complain(
            EXIT_DONE,
            "warning: srun started several tasks without MPI, so each is a whole run; to share one "
            "beam give srun --mpi=pmix, or for independent runs add --no-mpi");
    /* Here the first process knows of no others, and so will not meet them. */
    if (count_launched() < 2)
        return number_of("PMIX_RANK") > 0 || number_of("PMI_ID") > 0 || number_of("PALS_RANKID") > 0
                   ? refuse_launcher()
                   : EXIT_DONE;
    g_autofree char *path = find_module();
    /* Open MPI's own modules look for its symbols. */
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    const mpi_module *module = library ? dlsym(library, "kd_mpi_entry") : NULL;
    if (!module || strcmp(module->version, PACKAGE_VERSION) != 0)
        return complain(
            EXIT_BAD_INPUT,
            "this is one of several ranks, but MPI cannot be loaded (%s); build Kickdrift with "
            "this host's MPI, or give --no-mpi for runs that are independent",
            module ? "its module is of another version" : dlerror());
    if (!module->start(&team))
        return complain(EXIT_FAILED,
                        "MPI does not start; give --no-mpi for runs that are independent");
    /* An MPI that does not understand the launcher starts each process in a world of its own. */
    if (team.ranks < 2) {
        module->finalize();
        return refuse_launcher();
    }
    mpi = module;
    filter_complaints(is_printed);
    return EXIT_DONE;
}

int ranks_join(kd_tracker *tracker)
{
    g_autoptr(kd_error) error = NULL;
    if (!mpi || kd_tracker_join(tracker, &team, &error))
        return EXIT_DONE;
    return complain(EXIT_BAD_INPUT, "%s. For runs that are independent, give --no-mpi",
                    kd_error_get_message(error));
}

const kd_team *ranks_get_team(void)
{
    return mpi ? &team : NULL;
}

bool ranks_is_leader(void)
{
    return team.rank == 0;
}

int ranks_count(void)
{
    return team.ranks;
}

bool ranks_are_in_step(void)
{
    return !mpi || (!out_of_step && !mpi->get_alarm());
}

char *ranks_explain_failure(void)
{
    const mpi_alarm *heard = mpi ? mpi->get_alarm() : NULL;
    return heard ? g_strdup_printf("rank %d: %s", heard->rank, heard->message)
                 : g_strdup(get_first_failure());
}

typedef enum { END, START_BEAM, TRACK, SAVE, READ, READ_LOSSES, COUNT_LOSSES, NOTHING } task;

typedef struct {
    int64_t task, first, count, choice;
    int64_t stops; /* ranks that have had a signal */
} order;

/* The followers' orders are zeros, so the sum is the leader's. If it fails, so does the call. */
static bool exchange(order *given)
{
    given->stops = is_stop_asked();
    if (!mpi || !team.sum(team.user, (uint64_t *)given, sizeof *given / sizeof(uint64_t)))
        return !mpi;
    if (given->stops > 0)
        ask_to_stop();
    return true;
}

static bool start_beam(kd_tracker *tracker, const char *resume, kd_error **error)
{
    /* Tracking no turns makes the checks that need the beam. */
    return (resume ? kd_tracker_restore(tracker, resume, error)
                   : kd_tracker_load_beam(tracker, error)) &&
           kd_tracker_track(tracker, 0, error);
}

static bool track(kd_tracker *tracker, int64_t turns, kd_error **error)
{
    kd_tracker_record_last_turn(tracker, kd_tracker_get_position(tracker).turn + turns);
    const bool done = kd_tracker_track(tracker, turns, error);
    out_of_step |= mpi && !done && kd_error_get_kind(*error) != KD_ERROR_CANCELLED;
    return done;
}

static void obey(const order *given, kd_tracker *tracker, const char *resume, kd_error **error)
{
    const bool reads = given->task == READ || given->task == READ_LOSSES;
    g_autofree int64_t *room = g_new(int64_t, reads ? 2 * given->count : 1);
    if (given->task == START_BEAM)
        (void)start_beam(tracker, given->choice ? resume : NULL, error);
    else if (given->task == TRACK)
        (void)track(tracker, given->count, error);
    else if (given->task == SAVE)
        (void)kd_tracker_save(tracker, "the checkpoint", NULL, error);
    else if (given->task == READ)
        (void)kd_tracker_read(tracker, kd_tracker_get_column(tracker, (size_t)given->choice),
                              given->first, given->count, (void *)room, error);
    else if (given->task == READ_LOSSES)
        (void)kd_tracker_read_losses(tracker, given->first, given->count, room, room + given->count,
                                     error);
    else if (given->task == COUNT_LOSSES)
        (void)kd_tracker_count_losses(tracker, error);
}

static bool goes_on(void *user, int64_t turns_done)
{
    (void)user, (void)turns_done;
    return !is_stop_asked();
}

int ranks_follow(kd_tracker *tracker, const char *resume)
{
    kd_tracker_on_progress(tracker, goes_on, NULL);
    for (order given = {0}; exchange(&given) && given.task != END; given = (order){0}) {
        g_autoptr(kd_error) error = NULL;
        obey(&given, tracker, resume, &error);
        if (error && kd_error_get_kind(error) != KD_ERROR_CANCELLED)
            return report(error);
    }
    return EXIT_DONE;
}

static bool is_orderly(int status)
{
    return status == EXIT_DONE || status == EXIT_RESUMABLE;
}

int ranks_end(int status)
{
    if (!mpi)
        return status;
    if (team.rank == 0 && is_orderly(status))
        (void)exchange(&(order){.task = END});
    const mpi_alarm *heard = mpi->get_alarm();
    filter_complaints(NULL);
    if (heard)
        status = complain(heard->status, "rank %d: %s", heard->rank, heard->message);
    (void)fflush(stdout);
    status = mpi->end(status, own_alarm.status ? &own_alarm : NULL);
    if (is_orderly(status))
        mpi->finalize();
    return status;
}

void ranks_give_order(int64_t number, int64_t member)
{
    (void)exchange(&(order){.task = number, .choice = member});
}

bool ranks_await_order(int64_t *number, int64_t *member)
{
    order given = {0};
    const bool heard = exchange(&given);
    *number = given.task;
    *member = given.choice;
    return heard && given.task != END;
}

void ranks_share_signals(void)
{
    (void)exchange(&(order){.task = NOTHING});
}

bool all_start_beam(kd_tracker *tracker, const char *resume, kd_error **error)
{
    (void)exchange(&(order){.task = START_BEAM, .choice = resume != NULL});
    return start_beam(tracker, resume, error);
}

bool all_track(kd_tracker *tracker, int64_t turns, kd_error **error)
{
    (void)exchange(&(order){.task = TRACK, .count = turns});
    return track(tracker, turns, error);
}

bool all_save(kd_tracker *tracker, const char *file, const char *preface, kd_error **error)
{
    (void)exchange(&(order){.task = SAVE});
    return kd_tracker_save(tracker, file, preface, error);
}

static bool all_read(kd_tracker *tracker, const char *column, int64_t first, int64_t count,
                     double *values, kd_error **error)
{
    (void)exchange(&(order){
        .task = READ, .first = first, .count = count, .choice = column_index(tracker, column)});
    return kd_tracker_read(tracker, column, first, count, values, error);
}

static bool all_read_losses(kd_tracker *tracker, int64_t first, int64_t count, int64_t *turns,
                            int64_t *elements, kd_error **error)
{
    (void)exchange(&(order){.task = READ_LOSSES, .first = first, .count = count});
    return kd_tracker_read_losses(tracker, first, count, turns, elements, error);
}

beam_source all_of(kd_tracker *tracker)
{
    return (beam_source){tracker, all_read, all_read_losses};
}

int64_t all_count_losses(kd_tracker *tracker, kd_error **error)
{
    (void)exchange(&(order){.task = COUNT_LOSSES});
    return kd_tracker_count_losses(tracker, error);
}
