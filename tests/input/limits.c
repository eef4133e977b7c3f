/* The limits of docs/limits.md, names that must stay text, and damaged input. */
#include "shell.h"

#include <kickdrift/tomography.h>
#include <string.h>

/* The sanitizers reserve terabytes of addresses, so they run without the cap of 1 GB. */
#ifdef __SANITIZE_ADDRESS__
#define CAPPED ""
#else
#define CAPPED "ulimit -v 1000000; export OMP_NUM_THREADS=1; "
#endif
#define WITH(elements) "{'format': 1, " SPS ", 'elements': [" elements "]}"
#define WITH_TABLE WITH("{'type': 'rf_kick', 'harmonic': 1, 'voltage': {'file': 'v.csv'}}," DRIFT)
#define PROFILES "turn,1,2,3,4,5,6,7,8\n0,0,1,2,3,3,2,1,0\n10,0,0,1,4,4,1,0,0\n"

static void put(const char *name, const char *text)
{
    g_autofree char *quoted = with_quotes(text);
    g_free(scratch_file(name, quoted));
}

static char *times(int count, const char *text)
{
    GString *all = g_string_new(NULL);
    for (int i = 0; i < count; i++)
        g_string_append(all, text);
    return g_string_free(all, FALSE);
}

/* The large files are holes, which take no room. */
static void file_sizes(void)
{
    put("table.json", WITH_TABLE);
    put("outer.json", WITH("{'include': 'inner.json'}, {'include': 'large.json'}"));
    put("inner.json", "{'elements': [" DRIFT "]}");
    expect("truncate -s 257M large.json; " CAPPED "$K check large.json", 2, "", "limit is 256 MiB");
    expect("truncate -s 256M large.json; " CAPPED "$K check outer.json", 2, "", "all includes");
    expect("truncate -s 9G v.csv; " CAPPED "$K check table.json", 2, "", "limit is 8 GiB");
    expect(CAPPED "$K import v.csv -o out.json", 2, "", "limit of 1 GiB");
    expect(CAPPED "$K check /dev/zero", 2, "", "not text");
    expect(CAPPED "$K import /dev/zero -o out.json", 2, "", "binary");
    expect(CAPPED "$K tomo /dev/zero", 2, "", "no line of text");
    expect("cat ring.json | $K check /dev/stdin", 0, "", "");
}

static void gzip_bombs(void)
{
    put("head", PROFILES);
    expect("printf '%65000s\\n' '#' > line; for i in $(seq 64); do cat line; done | gzip > part;"
           "gzip < head > bomb.gz; for i in $(seq 500); do echo part; done | xargs cat >> "
           "bomb.gz;" CAPPED "$K import bomb.gz -o out.json",
           2, "", "200 times its size");
    expect(CAPPED "$K tomo bomb.gz", 2, "", "200 times its size");
    expect("(cat head; yes '') | $K tomo -", 2, "", "10000 blank lines");
}

static void tomography_sizes(void)
{
    expect("sed -e 17s/.*/1e6/ -e 25s/.*/1/ \"$KICKDRIFT_TEST_DATA/lattices/hollow_bunch.dat\" "
           "| $K tomo -",
           2, "", "limit of 1e8");
    expect("echo turn $(seq 4097) | $K tomo -", 2, "", "limit of 4096");
}

/* Without a limit of its own on each file, this chain of includes overflows the stack. */
static void brackets(void)
{
    g_autofree char *open = times(2000, "["), *close = times(2000, "]");
    g_autofree char *text = g_strdup_printf(WITH("%s{'include': 'deep.json'}%s"), open, close);
    put("deep.json", text);
    expect("$K check deep.json", 2, "", "limit of 100 deep");
    g_autofree char *unclosed = times(100000, "[");
    put("open.json", unclosed);
    expect("$K check open.json", 2, "", "limit of 100 deep");
}

static char *quadrupled(int levels)
{
    GString *text = g_string_new("{'format': 1, " SPS ", 'definitions': {'0': {'type': 'marker'}");
    for (int i = 1; i <= levels; i++)
        g_string_append_printf(text, ", '%d': ['%d', '%d', '%d', '%d']", i, i - 1, i - 1, i - 1,
                               i - 1);
    g_string_append_printf(text, "}, 'elements': ['%d', " DRIFT "]}", levels);
    return g_string_free(text, FALSE);
}

static void lists_of_lists(void)
{
    g_autofree char *small = quadrupled(3), *large = quadrupled(15);
    g_autoptr(kd_lattice) lattice = parse(small);
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, &on_cpu);
    g_assert_cmpint(kd_tracker_get_element_count(tracker), ==, 4 * 4 * 4 + 1);
    g_assert_cmpstr(kd_tracker_get_element(tracker, 63), ==, "0_64");
    put("large.json", large);
    expect(CAPPED "$K check large.json", 2, "", "limit of 2000000 elements");
}

static void repeats_multiply(void)
{
    g_autofree char *zeros = times(10000, "0, "), *name = times(256, "n");
    g_autofree char *lists = g_strdup_printf(
        WITH("{'repeat': 1e5, 'elements': [{'type': 'rf_kick', 'harmonic': 1, 'voltage': "
             "{'turn': [%s 1], 'value': [%s 1]}}]}," DRIFT),
        zeros, zeros);
    put("lists.json", lists);
    expect(CAPPED "$K check lists.json", 2, "", "99999 repeats");
    put("tables.json", WITH("{'repeat': 1e6, 'elements': [{'type': 'rf_kick', 'harmonic': 1, "
                            "'voltage': {'file': 'v.csv'}}]}," DRIFT));
    expect("(echo turn value; seq -f '%g 1' 10000) > v.csv; " CAPPED "$K check tables.json", 2, "",
           "limit of 4 GiB");
    g_autofree char *named = g_strdup_printf(WITH("{'type': 'drift', 'name': '%s'}"), name);
    assert_refused(named, "limit of 255 bytes");
}

static void table_shapes(void)
{
    put("table.json", WITH_TABLE);
    expect("(echo turn value; echo 0 1; printf '1%65536s\\n' 2) > v.csv; $K check table.json", 2,
           "", "v.csv:3: the line is longer than the limit");
    expect("(echo turn value $(seq -f c%g 255); echo $(seq 257)) > v.csv; $K check table.json", 2,
           "", "limit of 256 columns");
    expect("(seq -f '# %g' 10001; echo turn value; echo 0 1) > v.csv; $K check table.json", 2, "",
           "limit of 10000 lines");
}

/* Each is looked up among its namesakes, where a search through them took the square. */
static void many_namesakes(void)
{
    expect("(echo '* NAME KEYWORD L'; seq -f 'd DRIFT %g' 3000; echo 'd:3001 DRIFT 0.5';"
           "echo 'd DRIFT 7'; echo 'd DRIFT 0.25') > t.tfs;"
           "$K import t.tfs --particle proton --momentum 1e9 -o t.json && tr -d ' \\n' < t.json",
           0, "\"d:3000\",\"d:3001\",\"d:7\",\"d:3002\"]", "Imported 3003 elements");
}

static void names_stay_text(void)
{
    put("names.json",
        "{'format': 1, 'ring': {'particle': 'proton', 'momentum': 2e9}, 'elements': ["
        "{'type': 'moments', 'name': '=1+1,\\'$(touch made)`touch made`%n'},"
        "{'type': 'multipole', 'name': '..', 'normal': [0, 0.1]}, {'type': 'straight', 'length': "
        "5},"
        "{'type': 'multipole', 'normal': [0, -0.1]}, {'type': 'straight', 'length': 5}]}");
    put("in.csv", "dt,dE\n0,0\n");
    expect("$K optics names.json -o t.csv > /dev/null && cat t.csv", 0,
           "\n\"'=1+1,\"\"$(touch made)`touch made`%n\",", "");
    expect("$K run names.json --beam in.csv --turns 1 --device cpu -o run.h5 && test ! -e made &&"
           "grep -aqF '=1+1,\"$(touch made)`touch made`%n' run.h5",
           0, "", "");
    assert_refused(WITH("{'type': 'moments', 'name': '/losses'}," DRIFT), "without \"/\"");
    assert_refused(WITH("{'type': './drift.so'}"), "unknown type");
}

/* No piece has a slash, so that a damaged file name stays in the test's folder. */
static char *damage(const char *text, GRand *random)
{
    static const char *const pieces[] = {"",   "0", "-",  "1e308", "1e-320", "nan",  ",", ";", "\n",
                                         "\"", "[", "]}", "(",     "^",      "\xff", "#", " "};
    GString *copy = g_string_new(text);
    for (int edits = g_rand_int_range(random, 1, 3); edits > 0; edits--) {
        const int at = g_rand_int_range(random, 0, (int)copy->len),
                  cut = g_rand_int_range(random, 0, 3);
        g_string_erase(copy, at, MIN(cut, (int)copy->len - at));
        g_string_insert(copy, at, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    }
    return g_string_free(copy, FALSE);
}

static bool is_taken(const char *file, kd_error **error)
{
    if (g_str_has_suffix(file, ".dat")) {
        kd_shot *shot = kd_shot_load(file, error);
        const bool taken = shot != NULL;
        kd_shot_free(shot);
        return taken;
    }
    g_autoptr(kd_lattice) lattice = kd_lattice_load(file, error);
    g_autoptr(kd_tracker) tracker =
        lattice ? kd_tracker_new(lattice, registry(), KD_PRECISION_DOUBLE, error) : NULL;
    return tracker != NULL;
}

/* Damaged input is taken, or refused in valid UTF-8 that names the file; both must happen. */
static void mutations(void)
{
    enum { ROUNDS = 500 };
    static const struct {
        const char *damaged, *read, *before, *text, *after;
    } cases[] = {
        {"a.json", "a.json", "",
         LATTICE(SPS_RAMP, BUNCH(10), "{'repeat': 2, 'elements': [" KICK "]}," DRIFT), ""},
        {"a.json", "a.json",
         "{'format': 1, " SPS ", 'elements': [" DRIFT ", {'type': 'expression', 'dE': '",
         "1e5 * sin(2e9 * dt)^3 - max(dE, -turn) * 1e-4", "'}]}"},
        {"v.csv", "table.json", "", "# ramp\ntime [ms];value (kV)\n0;1,5\n1;2e3\n2,5;-4\n", ""},
        {"a.dat", "a.dat", "", PROFILES, ""}};
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    put("table.json", WITH_TABLE);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *damaged = scratch_file(cases[i].damaged, NULL),
                        *read = scratch_file(cases[i].read, NULL);
        int taken = 0;
        for (int round = 0; round < ROUNDS; round++) {
            g_autofree char *middle = damage(cases[i].text, random);
            g_autofree char *text = g_strconcat(cases[i].before, middle, cases[i].after, NULL);
            overwrite(damaged, g_strdelimit(text, "'", '"'), strlen(text));
            g_autoptr(kd_error) error = NULL;
            taken += is_taken(read, &error);
            if (!error)
                continue;
            g_assert_cmpint(kd_error_get_kind(error), ==, KD_ERROR_INPUT);
            g_assert_true(g_utf8_validate(kd_error_get_message(error), -1, NULL));
            assert_mentions(kd_error_get_message(error), cases[i].read);
        }
        g_assert_cmpint(taken, >, 0);
        g_assert_cmpint(taken, <, ROUNDS);
    }
}

/* The importers are in the program, which must end with 0 or 2. */
static void mutated_imports(void)
{
    const char *const texts[] = {
        "* NAME KEYWORD S L ANGLE K1L\n'B' 'SBEND' 2 2 0.1 0.2\n'Q' 'QUADRUPOLE' 4 1 0 0.1\n",
        "{'element_names': ['b', 's'], 'elements': {'b': {'__class__': 'Bend', 'length': 2, 'knl': "
        "[0, 1]}, 's': {'__class__': 'ThickSliceBend', 'parent_name': 'b', 'weight': 0.5}}}"};
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    for (int round = 0; round < 12; round++) {
        g_autofree char *text = damage(texts[round % 2], random);
        put("other", text);
        g_auto(result) run = shell("$K import other --particle proton --momentum 1e9 -o out.json");
        g_assert_true(run.status == 0 || run.status == 2);
        assert_mentions(run.err, run.status ? "other" : "Imported");
    }
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/limits/file-sizes", file_sizes);
    g_test_add_func("/limits/gzip-bombs", gzip_bombs);
    g_test_add_func("/limits/tomography-sizes", tomography_sizes);
    g_test_add_func("/limits/brackets", brackets);
    g_test_add_func("/limits/lists-of-lists", lists_of_lists);
    g_test_add_func("/limits/repeats-multiply", repeats_multiply);
    g_test_add_func("/limits/table-shapes", table_shapes);
    g_test_add_func("/limits/many-namesakes", many_namesakes);
    g_test_add_func("/limits/names-stay-text", names_stay_text);
    g_test_add_func("/limits/mutations", mutations);
    g_test_add_func("/limits/mutated-imports", mutated_imports);
}
