/* kd_tracker_save and kd_tracker_restore. */
#include "host_beam.h"
#include "stateful.h"

#include <string.h>

static kd_tracker *restore(const kd_lattice *lattice, const setting *where, const char *name)
{
    g_autofree char *file = scratch_file(name, NULL);
    kd_tracker *tracker = open_tracker(lattice, where);
    OK(kd_tracker_restore(tracker, file, &last_error));
    return tracker;
}

static void go_to(kd_tracker *tracker, kd_position place)
{
    OK(kd_tracker_track_range(tracker, kd_tracker_get_position(tracker), place, &last_error));
}

static void assert_same_own_beam(kd_tracker *one, kd_tracker *other)
{
    const int64_t count = kd_tracker_get_particle_count(one);
    const size_t bytes = (size_t)count * sizeof(double);
    g_autofree int64_t *losses = g_new(int64_t, 4 * count);
    for (size_t c = 0; kd_tracker_get_column(one, c); c++) {
        g_autofree double *a = column(one, kd_tracker_get_column(one, c)),
                          *b = column(other, kd_tracker_get_column(one, c));
        g_assert_cmpmem(a, bytes, b, bytes);
    }
    OK(kd_tracker_read_losses(one, 0, count, losses, losses + count, &last_error));
    OK(kd_tracker_read_losses(other, 0, count, losses + 2 * count, losses + 3 * count,
                              &last_error));
    g_assert_cmpmem(losses, 2 * bytes, losses + 2 * count, 2 * bytes);
    g_assert_cmpint(kd_tracker_count_losses(one, NULL), ==, kd_tracker_count_losses(other, NULL));
}

/* A new tracker goes on at each stop, on each of the two settings in turn. */
static void compare_with_unbroken(const kd_lattice *lattice, const setting *const *settings,
                                  const kd_position *stops, size_t count)
{
    g_autoptr(kd_tracker) whole = open_tracker(lattice, settings[0]),
                          broken = open_tracker(lattice, settings[0]);
    g_auto(recording) expected = {0}, found = {0};
    record_into(&expected, whole);
    record_into(&found, broken);
    OK(kd_tracker_load_beam(whole, &last_error) && kd_tracker_load_beam(broken, &last_error));
    go_to(whole, stops[count - 1]);
    for (size_t i = 0; i < count; i++) {
        go_to(broken, stops[i]);
        g_bytes_unref(state_of(broken, "saved"));
        kd_tracker_free(broken);
        broken = restore(lattice, settings[(i + 1) % 2], "saved");
        record_into(&found, broken);
    }
    assert_same_own_beam(whole, broken);
    for (size_t m = 0; kd_tracker_get_monitor(whole, m); m++)
        g_assert_cmpmem(expected.of[m]->data, expected.of[m]->len * sizeof(double),
                        found.of[m]->data, found.of[m]->len * sizeof(double));
    g_assert_cmpfloat(kd_tracker_get_reference(whole)->time, ==,
                      kd_tracker_get_reference(broken)->time);
}

static void same_bits_on_another_device(const setting *where)
{
    const kd_position stops[] = {{0, 0},   {0, 2},   {1, 0},   {10, 4},  {10, 6},
                                 {399, 9}, {400, 0}, {400, 1}, {403, 7}, {700, 0}};
    g_autoptr(kd_lattice) lattice = parse(stateful_lattice);
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        const setting one = {where->device, where->unfused, 1, precision},
                      other = {"cpu", false, 3, precision};
        compare_with_unbroken(lattice, (const setting *[]){&one, &other}, stops,
                              G_N_ELEMENTS(stops));
    }
}

static void every_example_resumes(void)
{
    g_autofree char *folder = data_path("lattices");
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    int count = 0;
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *file = g_build_filename(folder, name, NULL);
        g_autoptr(kd_lattice) lattice =
            g_str_has_suffix(name, ".json") ? kd_lattice_load(file, NULL) : NULL;
        if (!lattice)
            continue;
        g_test_message("%s", name);
        OK(kd_lattice_set(lattice, "beam.particles", "720", &last_error));
        compare_with_unbroken(lattice, (const setting *[]){&on_cpu, &on_cpu},
                              (kd_position[]){{7, 0}, {15, 0}}, 2);
        count++;
    }
    g_assert_cmpint(count, >=, 10);
}

static void keeps_what_was_set_on_the_way(void)
{
    g_autoptr(kd_lattice) lattice = parse(stateful_lattice);
    g_autoptr(kd_tracker) first = start(stateful_lattice, &on_cpu);
    track(first, 20);
    OK(kd_tracker_set(first, "rf_kick.voltage", "2.5e6", &last_error));
    OK(kd_tracker_set_weight(first, 3e8, &last_error));
    track(first, 20);
    g_bytes_unref(state_of(first, "saved"));
    OK(kd_lattice_set(lattice, "rf_kick.voltage", "2.5e6", &last_error));
    g_autoptr(kd_tracker) second = restore(lattice, &on_cpu, "saved");
    track(first, 20);
    track(second, 20);
    assert_same_own_beam(first, second);
}

static void refuse(const kd_lattice *lattice, const setting *where, const char *name,
                   const char *message)
{
    g_autofree char *file = scratch_file(name, NULL);
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, where);
    kd_error *error = NULL;
    refused(kd_tracker_restore(tracker, file, &error), &error, message);
}

static void another_lattice_is_refused(void)
{
    static const char text[] =
        LATTICE(SPS, BUNCH(10),
                "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': {'file': 'v.csv'}}," DRIFT);
    const char *const cases[][3] = {
        {"rf_kick.harmonic", "4621",
         "elements[0].harmonic: it is 4621 here, but 4620 in the checkpoint"},
        {"drift.solver", "linear", "elements[1].solver: it is \"linear\" here, but not given"},
        {"beam.particles", "11", "beam.particles: it is 11"},
        {"elements[1]", "[{\"type\": \"drift\"}, {\"type\": \"moments\"}]",
         "elements[1]: it is a list of 2"},
        {"rf_kick.voltage.file", "other.csv", "other.csv: the table differs"}};
    g_free(scratch_file("v.csv", "turn,value\n0,2e6\n9,3e6\n"));
    g_free(scratch_file("moved.csv", "turn,value\n0,2e6\n9,3e6\n"));
    g_free(scratch_file("other.csv", "turn,value\n0,2e6\n9,4e6\n"));
    g_autoptr(kd_tracker) tracker = start(text, &on_cpu);
    g_bytes_unref(state_of(tracker, "saved"));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(kd_lattice) lattice = parse(text);
        OK(kd_lattice_set(lattice, cases[i][0], cases[i][1], &last_error));
        refuse(lattice, &on_cpu, "saved", cases[i][2]);
    }
    g_autoptr(kd_lattice) lattice = parse(text);
    refuse(lattice, &(setting){"cpu", .precision = KD_PRECISION_SINGLE}, "saved",
           "in double precision");
    OK(kd_lattice_set(lattice, "rf_kick.voltage.file", "moved.csv", &last_error) &&
       kd_lattice_set(lattice, "turns", "99", &last_error) &&
       kd_lattice_set(lattice, "ring.momentum", "26000000000", &last_error));
    kd_tracker_free(restore(lattice, &on_cpu, "saved"));
}

static void any_damage_is_refused(void)
{
    static const char text[] = LATTICE(SPS, BUNCH(10), KICK "," DRIFT);
    g_autoptr(kd_lattice) lattice = parse(text);
    g_autoptr(kd_tracker) tracker = start(text, &on_cpu);
    g_autoptr(GBytes) sound = state_of(tracker, "saved");
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    g_autofree char *file = scratch_file("damaged", NULL);
    const int size = (int)g_bytes_get_size(sound);
    for (int round = 0; round < 200; round++) {
        g_autofree guchar *copy = g_memdup2(g_bytes_get_data(sound, NULL), (size_t)size);
        const int at = g_rand_int_range(random, 0, size);
        copy[at] ^= 1U << g_rand_int_range(random, 0, 8);
        overwrite(file, copy, (size_t)(round % 4 ? size : at));
        refuse(lattice, &on_cpu, "damaged", "checkpoint");
    }
}

static void go_on_lent(kd_tracker *tracker, host_beam *beam, const setting *where, kd_position to)
{
    OK(track_lent(tracker, beam, where, kd_tracker_get_position(tracker), to, &last_error));
}

/* The host keeps its arrays, and the checkpoint has all else. */
static void bound_arrays_resume(const setting *where)
{
    const kd_position stops[] = {{0, 2}, {10, 6}, {399, 9}, {403, 7}, {500, 0}};
    g_autofree char *file = scratch_file("saved", NULL);
    g_auto(host_beam) whole = host_beam_new(stateful_lattice);
    whole.with_state = true;
    for (int64_t i = whole.count / 2 + 1; i < whole.count; i++)
        whole.state[i] = KD_NOT_INJECTED;
    g_auto(host_beam) broken = host_beam_copy(&whole);
    g_autoptr(kd_tracker) unbroken = open_for_arrays(stateful_lattice, where),
                          tracker = open_for_arrays(stateful_lattice, where);
    go_on_lent(unbroken, &whole, where, stops[G_N_ELEMENTS(stops) - 1]);
    for (size_t i = 0; i < G_N_ELEMENTS(stops); i++) {
        go_on_lent(tracker, &broken, where, stops[i]);
        OK(kd_tracker_save(tracker, file, NULL, &last_error));
        kd_tracker_free(tracker);
        tracker = open_for_arrays(stateful_lattice, where);
        const kd_arrays arrays = host_beam_arrays(&broken, 0, broken.count);
        OK(i % 2 == 0 || kd_tracker_bind(tracker, &arrays, &last_error));
        OK(kd_tracker_restore(tracker, file, &last_error));
        g_assert_cmpint(kd_tracker_get_particle_count(tracker), ==, i % 2 ? broken.count : 0);
    }
    assert_same_beam(&whole, &broken);
    g_assert_cmpint(kd_tracker_count_losses(tracker, NULL), ==,
                    kd_tracker_count_losses(unbroken, NULL));
    write_stateful_lattice();
    expect("$K run " BUSY " --resume saved", 2, "", "it has no beam");
}

TESTS_OF_THIS_FILE
{
    add_device_test("/checkpoints/same-bits", same_bits_on_another_device);
    add_device_test("/checkpoints/bound-arrays", bound_arrays_resume);
    g_test_add_func("/checkpoints/examples", every_example_resumes);
    g_test_add_func("/checkpoints/changes", keeps_what_was_set_on_the_way);
    g_test_add_func("/checkpoints/another-lattice", another_lattice_is_refused);
    g_test_add_func("/checkpoints/damage", any_damage_is_refused);
}
