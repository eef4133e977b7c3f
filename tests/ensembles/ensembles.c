/* Each member of an ensemble is the run that a tracker of its own makes. */
#include "stateful.h"
#include "team.h"

#include <kickdrift/ensemble.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_members, kd_members_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_ensemble, kd_ensemble_free)

#define PLAIN                                                                                      \
    LATTICE(SPS ", 'turns': 50", BUNCH(200), "{'type': 'moments', 'every': 4}," KICK "," DRIFT)

/* A key and its values, again and again, and then NULL. */
static kd_members *vary(const char *const *words)
{
    kd_members *members = kd_members_new(NULL);
    for (; *words; words += 2)
        OK(kd_members_vary(members, words[0], words[1], &last_error));
    return members;
}
#define VARY(...) vary((const char *const[]){__VA_ARGS__, NULL})

static void must(bool done, kd_error **error)
{
    if (!done)
        g_error("%s", kd_error_get_message(*error));
}

/* Each field of a record is kept as "member/monitor/turn/field", without the NaN that pad it. */
static GHashTable *new_log(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
}

static void note(GHashTable *log, int64_t member, const char *monitor, int64_t turn,
                 const char *field, const double *values, size_t count)
{
    while (count > 0 && isnan(values[count - 1]))
        count--;
    if (count > 0)
        g_assert_true(g_hash_table_insert(
            log, g_strdup_printf("%d/%s/%d/%s", (int)member, monitor, (int)turn, field),
            g_bytes_new(values, count * sizeof *values)));
}

typedef struct {
    GHashTable *log;
    const void *source;
    int64_t member;
} listener;

static bool hear_tracker(void *user, size_t monitor, int64_t turn, double time,
                         const double *values)
{
    const listener *own = user;
    const char *name = kd_tracker_get_monitor(own->source, monitor), *field = NULL;
    note(own->log, own->member, name, turn, "time", &time, 1);
    for (size_t f = 0; (field = kd_tracker_get_field(own->source, monitor, f)); f++) {
        const size_t count = (size_t)MAX(kd_tracker_get_field_length(own->source, monitor, f), 1);
        note(own->log, own->member, name, turn, field, values, count);
        values += count;
    }
    return true;
}

static bool hear_ensemble(void *user, int64_t member, size_t monitor, int64_t row, int64_t turn,
                          double time, const double *values)
{
    const listener *own = user;
    const char *name = kd_ensemble_get_monitor(own->source, monitor, NULL), *field = NULL;
    const int64_t every = kd_ensemble_get_record_interval(own->source, member, monitor);
    int64_t length = 0;
    g_assert_cmpint(row, ==, (turn + every - 1) / every);
    note(own->log, member, name, turn, "time", &time, 1);
    for (size_t f = 0; (field = kd_ensemble_get_field(own->source, monitor, f, NULL, &length));
         f++) {
        note(own->log, member, name, turn, field, values, (size_t)MAX(length, 1));
        values += MAX(length, 1);
    }
    return true;
}

static void note_beam(GHashTable *log, int64_t member, kd_tracker *tracker)
{
    const size_t count = (size_t)kd_tracker_get_particle_count(tracker);
    g_autofree double *values = g_new(double, count);
    g_autofree int64_t *losses = g_new(int64_t, 2 * count);
    kd_error *error = NULL;
    const char *name = NULL;
    for (size_t c = 0; (name = kd_tracker_get_column(tracker, c)); c++) {
        must(kd_tracker_read(tracker, name, 0, (int64_t)count, values, &error), &error);
        note(log, member, "beam", kd_tracker_get_position(tracker).turn, name, values, count);
    }
    must(kd_tracker_read_losses(tracker, 0, (int64_t)count, losses, losses + count, &error),
         &error);
    g_hash_table_insert(log, g_strdup_printf("%d/losses", (int)member),
                        g_bytes_new(losses, 2 * count * sizeof *losses));
}

static void assert_same_logs(GHashTable *found, GHashTable *expected)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, expected);
    for (void *key, *bytes; g_hash_table_iter_next(&each, &key, &bytes);)
        if (!g_hash_table_contains(found, key) ||
            !g_bytes_equal(g_hash_table_lookup(found, key), bytes))
            g_error("%s differs from the member's own run", (char *)key);
    g_assert_cmpuint(g_hash_table_size(found), ==, g_hash_table_size(expected));
}

static kd_tracker *start_member(const kd_lattice *lattice, const kd_members *members,
                                int64_t member, const setting *where)
{
    char *json = kd_lattice_to_json(lattice);
    g_autoptr(kd_lattice) own = kd_lattice_parse(json, "member.json", NULL);
    kd_free(json);
    for (size_t k = 0; kd_members_get_key(members, k, NULL); k++)
        OK(kd_lattice_set(own, kd_members_get_key(members, k, NULL),
                          kd_members_get_value(members, member, k), &last_error));
    kd_tracker *tracker = open_tracker(own, where);
    OK(kd_tracker_load_beam(tracker, &last_error));
    kd_tracker_record_last_turn(tracker, kd_tracker_get_turns(tracker));
    return tracker;
}

static GHashTable *run_one_by_one(const kd_lattice *lattice, const kd_members *members,
                                  const setting *where)
{
    GHashTable *log = new_log();
    for (int64_t m = 0; m < kd_members_get_count(members); m++) {
        g_autoptr(kd_tracker) tracker = start_member(lattice, members, m, where);
        listener own = {log, tracker, m};
        kd_tracker_on_record(tracker, hear_tracker, &own);
        track(tracker, kd_tracker_get_turns(tracker));
        note_beam(log, m, tracker);
    }
    return log;
}

/* A part of an ensemble's run, by a team that has not made the parts before it. */
typedef struct {
    const kd_lattice *lattice;
    const kd_members *members;
    kd_ensemble_options options;
    const char *from, *to; /* checkpoints; the last part has no `to` */
    int64_t pause, turn;
    GHashTable *logs[MOST_RANKS];
} leg;

static void run_leg(const kd_team *team, void *user)
{
    const leg *part = user;
    kd_error *error = NULL;
    kd_ensemble_options options = part->options;
    options.team = team;
    g_autoptr(kd_ensemble) ensemble =
        kd_ensemble_new(part->lattice, part->members, registry(), &options, &error);
    must(ensemble && (!part->from || kd_ensemble_restore(ensemble, part->from, &error)), &error);
    listener own = {part->logs[team->rank], ensemble, 0};
    kd_ensemble_on_record(ensemble, hear_ensemble, &own);
    must(kd_ensemble_track_to(ensemble, part->pause, &error) &&
             kd_ensemble_track_to(ensemble, part->turn, &error) &&
             (!part->to || kd_ensemble_save(ensemble, part->to, NULL, &error)),
         &error);
    for (int64_t m = 0; !part->to && m < kd_members_get_count(part->members); m++) {
        kd_tracker *tracker = kd_ensemble_visit(ensemble, m, &error);
        must(tracker, &error);
        note_beam(own.log, m, tracker);
    }
}

/* In two legs, each with waves, threads and ranks by chance. No member has under `turns`. */
static void assert_equals_own_runs(const kd_lattice *lattice, const kd_members *members,
                                   const setting *where, int turns, GRand *dice)
{
    g_autoptr(GHashTable) expected = run_one_by_one(lattice, members, where), found = new_log();
    g_autofree char *file = scratch_file("saved", NULL), *folder = g_path_get_dirname(file);
    const int middle = g_rand_int_range(dice, 0, turns);
    for (int second = 0; second < 2; second++) {
        g_autoptr(GHashTable) one = new_log(), two = new_log();
        leg part = {lattice,
                    members,
                    {.size = sizeof part.options,
                     .precision = where->precision,
                     .device = where->device,
                     .no_fusion = where->unfused,
                     .threads = g_rand_int_range(dice, 1, 4),
                     .wave = g_rand_int_range(dice, 0, 4),
                     .scratch = folder},
                    second ? file : NULL,
                    second ? NULL : file,
                    g_rand_int_range(dice, second ? middle : 0, (second ? turns : middle) + 1),
                    second ? KD_OWN_TURNS : middle,
                    {found, one, two}};
        const guint before = g_hash_table_size(found);
        const int ranks = g_rand_boolean(dice) ? 1 : g_rand_int_range(dice, 2, MOST_RANKS + 1);
        run_as_team(ranks, run_leg, &part);
        if (ranks > 1)
            g_assert_cmpuint(g_hash_table_size(one), ==, g_hash_table_size(found) - before);
    }
    assert_same_logs(found, expected);
}

static kd_lattice *draw_lattice(GRand *dice)
{
    const char *const rings[] = {SPS, SPS_RAMP};
    const char *const beams[] = {
        "'distribution': {'type': 'gaussian', 'sigma_dt': 0.4e-9}",
        "'distribution': {'type': 'binomial', 'exponent': 1, 'full_length': 2e-9}",
        "'bunches': {'buckets': [0, 1], 'turns': [0, 7]}, 'distribution': {'type': 'gaussian', "
        "'sigma_dt': 0.3e-9}"};
    const char *const choices[] = {
        "{'type': 'moments', 'every': 3},",
        IMPEDANCE(RESONATOR) ",",
        "{'type': 'impedance', 'profile': 'wall', 'record_every': 5, 'sources': [{'type': "
        "'resonator', 'shunt_impedance': 1e5, 'frequency': 2e8, 'quality_factor': 2e4}]},",
        "{'type': 'scatter', 'rms': 3e5},",
        "{'type': 'damper', 'middle': 2.5e-9, 'gain': 0.001, 'every': 2},",
        "{'type': 'recenter', 'share': 1e-4},",
        "{'type': 'cut', 'max_dE': 4e7},"};
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text,
                    "{'format': 1, %s, 'turns': 31, 'beam': {'intensity': 1e11, 'particles': 300, "
                    "%s}, 'elements': [{'type': 'profile', 'name': 'wall', 'bins': 48, 'from': 0, "
                    "'to': 10e-9, 'record_every': 4},",
                    rings[g_rand_int_range(dice, 0, G_N_ELEMENTS(rings))],
                    beams[g_rand_int_range(dice, 0, G_N_ELEMENTS(beams))]);
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
        g_string_append(text, g_rand_boolean(dice) ? choices[i] : "");
    g_string_append(text, KICK "," DRIFT "]}");
    return parse(text->str);
}

static void random_members_equal_their_runs(const setting *where)
{
    const char *const axes[][2] = {
        {"beam.intensity", "0,2e11"},
        {"rf_kick.voltage", "1.8e6,{\"turn\":[0,20],\"value\":[2e6,3e6]}"},
        {"beam.particles", "100,333"},
        {"wall.bins", "32:64:3"},
        {"wall.record_every", "1,7"},
        {"drift.solver", "linear,exact"},
        {"beam.distribution.seed", "1,2"},
        {"turns", "30,45"}};
    const int count = G_N_ELEMENTS(axes);
    g_autoptr(GRand) dice = g_rand_new_with_seed(2026);
    for (int trial = 0; trial < (SANITIZED || where != &on_cpu ? 4 : 12); trial++) {
        const int first = trial % count,
                  second = (first + g_rand_int_range(dice, 1, count)) % count;
        g_autoptr(kd_lattice) lattice = draw_lattice(dice);
        g_autoptr(kd_members) members =
            VARY(axes[first][0], axes[first][1], axes[second][0], axes[second][1]);
        setting own = *where;
        own.precision = trial % 4 == 3 ? KD_PRECISION_SINGLE : KD_PRECISION_DOUBLE;
        assert_equals_own_runs(lattice, members, &own, 30, dice);
    }
}

/* Loops, radiation, transverse wakes and magnets in six dimensions. */
static void real_members_equal_their_runs(const setting *where)
{
    const char *const cases[][3] = {{NULL, "loops.phase_gain", "0,200"},
                                    {"electron_ring", "synchrotron_radiation.seed", "1,2"},
                                    {"sps_head_tail", "betatron.y.chromaticity", "-3,3"},
                                    {"fodo_ring", "qf.k1", "0.61,0.615"}};
    g_autoptr(GRand) dice = g_rand_new_with_seed(5);
    for (size_t i = 0; i < (SANITIZED ? 1 : G_N_ELEMENTS(cases)); i++) {
        g_autofree char *name = g_strconcat("lattices/", cases[i][0], ".json", NULL),
                        *file = data_path(name);
        g_autoptr(kd_lattice) lattice =
            cases[i][0] ? kd_lattice_load(file, NULL) : parse(stateful_lattice);
        OK(kd_lattice_set(lattice, "turns", "24", &last_error));
        OK(kd_lattice_set(lattice, "beam.particles", "400", &last_error));
        g_autoptr(kd_members) members = VARY(cases[i][1], cases[i][2]);
        assert_equals_own_runs(lattice, members, where, 24, dice);
    }
}

/* More members than a card holds at once, for more turns than one launch takes. They have a block
 * each or several, their buffers on the chip or off it, and their stages spelt out or in tables. */
static void crowds_equal_their_runs(const void *text)
{
    if (skipped_without_gpu())
        return;
    g_autoptr(kd_lattice) lattice = parse(text);
    g_autoptr(kd_members) members = VARY("beam.intensity", "1e9:1e11:150");
    g_autoptr(GHashTable) expected = run_one_by_one(lattice, members, &on_gpu), found = new_log();
    leg whole = {.lattice = lattice,
                 .members = members,
                 .options = {.size = sizeof whole.options, .device = "cuda"},
                 .pause = 3,
                 .turn = KD_OWN_TURNS,
                 .logs = {found}};
    run_as_team(1, run_leg, &whole);
    assert_same_logs(found, expected);
}

static void add_crowds(void)
{
#define CROWD(ring, turns, particles, elements)                                                    \
    LATTICE(ring ", 'turns': " #turns, BUNCH(particles),                                           \
            "{'type': 'moments', 'every': 7}," elements ", {'type': 'cut', 'max_dE': 4e7}")
#define TURN(bins) PROFILE(bins) "," IMPEDANCE(RESONATOR) "," KICK "," DRIFT
    static const char *const crowds[][2] = {
        {"small", CROWD(SPS, 2500, 5000, TURN(100))},
        {"large", CROWD(SPS_RAMP, 300, 40001, TURN(100))},
        {"wide", CROWD(SPS_RAMP, 100, 20001, TURN(1100))},
        {"plain", CROWD(SPS_RAMP, 300, 777, KICK "," DRIFT)},
        {"stations", CROWD(SPS, 100, 3000,
                           "{'repeat': 10, 'elements': [" PROFILE(64) "," IMPEDANCE(
                               RESONATOR) "," KICK ", {'type': 'drift', 'length': 691.156}]}")}};
    for (size_t i = 0; i < G_N_ELEMENTS(crowds); i++) {
        g_autofree char *path = g_strdup_printf("/ensembles/crowds/%s/gpu", crowds[i][0]);
        g_test_add_data_func(path, crowds[i][1], crowds_equal_their_runs);
    }
}

static kd_ensemble *open_ensemble(const char *text, kd_members *given, kd_ensemble_options options)
{
    g_autoptr(kd_lattice) lattice = parse(text);
    g_autoptr(kd_members) members = given;
    options.size = sizeof options;
    options.device = "cpu";
    return kd_ensemble_new(lattice, members, registry(), &options, &last_error);
}

static double figure_of(const kd_ensemble *ensemble, const char *name, int64_t member)
{
    const double *values = NULL;
    for (size_t i = 0; g_strcmp0(kd_ensemble_get_figure(ensemble, i, NULL, &values), name) != 0;
         i++)
        g_assert_cmpuint(i, <, 100);
    return values[member];
}

/* At a given length, the spread in energy of a matched bunch goes as the root of the voltage. */
static void figures_follow_theory(void)
{
    g_autoptr(kd_ensemble) ensemble = open_ensemble(
        LATTICE(
            SPS ", 'turns': 300",
            "'beam': {'particles': 4000, 'distribution': {'type': 'gaussian', 'sigma_dt': 1e-10}}",
            KICK "," DRIFT),
        VARY("rf_kick.voltage", "0.5e6,2e6"), (kd_ensemble_options){.discard_beams = true});
    g_assert_true(isnan(figure_of(ensemble, "alive", 1)));
    OK(kd_ensemble_track_to(ensemble, KD_OWN_TURNS, &last_error));
    assert_close(figure_of(ensemble, "sigma_dE", 1) / figure_of(ensemble, "sigma_dE", 0), 2, 0.04);
    assert_close(figure_of(ensemble, "sigma_dt", 1), 1e-10, 0.04);
    g_assert_cmpfloat(figure_of(ensemble, "alive", 0), ==, 4000);
    refused(kd_ensemble_visit(ensemble, 0, &last_error), &last_error, "discarded");
    refused(kd_ensemble_track_to(ensemble, 301, &last_error), &last_error, "discarded");
}

static void a_refused_member_is_named(void)
{
    const char *const cases[][3] = {
        {"rf_kick.harmonic", "4620,4620,-1,-2", "member 2 (rf_kick.harmonic=-1): "},
        {"rf_kick.volts", "1,2", "member 0 (rf_kick.volts=1): "},
        {"beam.particles", "10,1e14", "member 1 (beam.particles=1e14): "},
        {"beam", "{\"file\":\"none.csv\"}", "no such file"},
        {"beam", "{}", "no particles"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        refused(open_ensemble(PLAIN, VARY(cases[i][0], cases[i][1]), (kd_ensemble_options){0}),
                &last_error, cases[i][2]);
    refused(open_ensemble(PLAIN, kd_members_new(NULL), (kd_ensemble_options){0}), &last_error,
            "no members");
}

static void members_end_each_in_their_own_way(void)
{
    g_autoptr(kd_ensemble) ensemble = open_ensemble(
        LATTICE(SPS ", 'turns': 40", BUNCH(200),
                "{'type': 'moments'}, {'type': 'recenter', 'share': 0}," KICK "," DRIFT
                ", {'type': 'cut', 'max_dE': 1e9}"),
        VARY("recenter.share", "0,{\"turn\":[9,10],\"value\":[0,-1]}", "cut.max_dE", "-1e9,1e9"),
        (kd_ensemble_options){0});
    refused(kd_ensemble_track_to(ensemble, KD_OWN_TURNS, &last_error), &last_error, "member 2 (");
    g_assert_cmpfloat(figure_of(ensemble, "lost", 0), ==, 200);
    g_assert_true(isnan(figure_of(ensemble, "sigma_dt", 0)));
    g_assert_cmpfloat(figure_of(ensemble, "alive", 1), ==, 200);
    g_assert_cmpint(kd_ensemble_get_turns_done(ensemble, 1), ==, 40);
    g_assert_true(isnan(figure_of(ensemble, "alive", 3)));
    int64_t turn = -1, count = 0;
    g_assert_cmpstr(kd_ensemble_get_loss(ensemble, 0, 0, &turn, &count), ==, "cut");
    g_assert_true(turn == 0 && count == 200);
    g_assert_null(kd_ensemble_get_loss(ensemble, 1, 0, &turn, &count));
    refused(kd_ensemble_visit(ensemble, 3, &last_error), &last_error, "its run has failed");
}

static void changes_reach_members_that_wait(void)
{
    for (int wave = 0; wave < 2; wave++) {
        g_autoptr(kd_ensemble) ensemble = open_ensemble(
            PLAIN, VARY("rf_kick.voltage", "1e6,2e6,3e6"), (kd_ensemble_options){.wave = wave});
        OK(kd_ensemble_set(ensemble, -1, "beam.distribution.sigma_dt", "2e-10", &last_error));
        OK(kd_ensemble_track_to(ensemble, 20, &last_error));
        OK(kd_ensemble_set(ensemble, 1, "rf_kick.phase", "0.1", &last_error));
        OK(kd_ensemble_set(ensemble, 1, "rf_kick.phase", "0.2", &last_error));
        refused(kd_ensemble_set(ensemble, -1, "rf_kick.fase", "1", &last_error), &last_error,
                "member 0 (");
        OK(kd_ensemble_track_to(ensemble, KD_OWN_TURNS, &last_error));

        g_autoptr(kd_lattice) lattice = parse(PLAIN);
        OK(kd_lattice_set(lattice, "beam.distribution.sigma_dt", "2e-10", &last_error));
        g_autoptr(kd_tracker) alone =
            start_member(lattice, kd_ensemble_get_members(ensemble), 1, &on_cpu);
        track(alone, 20);
        OK(kd_tracker_set(alone, "rf_kick.phase", "0.2", &last_error));
        track(alone, 30);
        g_autofree double *expected = column(alone, "dE"),
                          *found = column(kd_ensemble_visit(ensemble, 1, NULL), "dE");
        g_assert_cmpmem(found, 200 * sizeof *found, expected, 200 * sizeof *expected);
    }
}

static bool count_and_stop(void *user, int64_t member, size_t monitor, int64_t row, int64_t turn,
                           double time, const double *values)
{
    int64_t *next = user;
    (void)monitor, (void)turn, (void)time, (void)values;
    g_assert_cmpint(row, ==, next[member]++);
    return member != 0 || row != 10;
}

/* There are more records than may wait, so the stop comes in the middle. */
static void a_stopped_call_goes_on(void)
{
    enum { TURNS = 1200 };
    int64_t next[3] = {0};
    g_autoptr(kd_ensemble) ensemble = open_ensemble(
        LATTICE(SPS ", 'turns': 1200", BUNCH(20),
                "{'type': 'profile', 'bins': 1024, 'from': 0, 'to': 5e-9, 'record_every': 1}," KICK
                "," DRIFT),
        VARY("rf_kick.voltage", "1e6,2e6,3e6"), (kd_ensemble_options){.threads = 1, .wave = 1});
    kd_ensemble_on_record(ensemble, count_and_stop, next);
    g_assert_false(kd_ensemble_track_to(ensemble, KD_OWN_TURNS, &last_error));
    g_assert_cmpint(kd_error_get_kind(last_error), ==, KD_ERROR_CANCELLED);
    g_clear_pointer(&last_error, kd_error_free);
    g_assert_cmpint(next[0], ==, kd_ensemble_get_turns_done(ensemble, 0));
    g_assert_cmpint(next[2], ==, 0);
    OK(kd_ensemble_track_to(ensemble, KD_OWN_TURNS, &last_error));
    g_assert_true(next[0] == TURNS && next[1] == TURNS && next[2] == TURNS);
}

static void like_warnings_come_once(void)
{
    g_autoptr(kd_ensemble) ensemble = open_ensemble(
        LATTICE(SPS ", 'turns': 5", BUNCH(500),
                "{'type': 'profile', 'bins': 16, 'from': 0, 'to': 5e-9, 'record_every': 1}," KICK
                "," DRIFT),
        VARY("profile.to", "5e-9,2.4e-9,2.5e-9,2.6e-9,5e-9,2.7e-9"), (kd_ensemble_options){0});
    OK(kd_ensemble_track_to(ensemble, KD_OWN_TURNS, &last_error));
    char *warning = kd_ensemble_take_warning(ensemble);
    assert_mentions(warning, "member 1 (profile.to=2.4e-9): ");
    assert_mentions(warning, "4 members have such a warning: 1 to 3, 5");
    kd_free(warning);
    g_assert_null(kd_ensemble_take_warning(ensemble));
}

TESTS_OF_THIS_FILE
{
    add_device_test("/ensembles/random-members", random_members_equal_their_runs);
    add_device_test("/ensembles/real-members", real_members_equal_their_runs);
    add_crowds();
    g_test_add_func("/ensembles/figures", figures_follow_theory);
    g_test_add_func("/ensembles/refusals", a_refused_member_is_named);
    g_test_add_func("/ensembles/endings", members_end_each_in_their_own_way);
    g_test_add_func("/ensembles/changes", changes_reach_members_that_wait);
    g_test_add_func("/ensembles/stop", a_stopped_call_goes_on);
    g_test_add_func("/ensembles/warnings", like_warnings_come_once);
}
