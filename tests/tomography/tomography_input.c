/* `kickdrift tomo`: its input as people save it, what it refuses, and what it writes. */
#include "shell.h"

#include <jansson.h>

/* The example's first 12 frames, with few particles and iterations, as in.dat. */
#define SMALL                                                                                      \
    "sed -e 17s/.*/12/ -e 25s/.*/30/ -e 50s/.*/2/ -e 52s/.*/1/ -e 3698q "                          \
    "\"$KICKDRIFT_TEST_DATA/lattices/hollow_bunch.dat\" > in.dat; "
#define TOMO "$K tomo --device cpu "
#define RECORDED                                                                                   \
    "sed 's/\"moments\", \"name\": \"m\", \"every\": 2/\"profile\", \"name\": \"wall\", "          \
    "\"bins\": "                                                                                   \
    "32, \"from\": 5e-10, \"to\": 4.5e-9, \"record_every\": 10/' ring.json > own.json; "           \
    "$K run own.json --turns 100 -o run.h5 > /dev/null 2>&1; "

static void same_however_saved(void)
{
    expect(SMALL TOMO
           "in.dat --json > plain; same() { " TOMO "--json \"$@\" | cmp - plain; };"
           "set -e; gzip < in.dat > in.dat.gz; same in.dat.gz; same - < in.dat.gz;"
           "sed 's/.*/ & \\r/' in.dat > crlf.dat; printf '\\r\\n\\n' >> crlf.dat; same < crlf.dat;"
           "printf %s \"$(sed -e 23s/.*/2.0D-9/ -e 66s/.*/-0/ -e 72s/.*/2./ -e 74s/.*/0,3/ "
           "in.dat)\" > odd.dat; same odd.dat;"
           "mkdir far; sed -e 13s/.*/data.gz/ -e 98q in.dat > far/head.dat;"
           "sed 1,98d in.dat | gzip > far/data.gz; same far/head.dat; cat plain",
           0, "\"emittance_rms\": 0.", "");
}

/* With so many blanks that the file is read in several blocks. */
static void same_however_encoded(void)
{
    expect(SMALL TOMO
           "in.dat --json > plain; same() { " TOMO "--json - | cmp - plain; }; set -e;"
           "sed -e '1s/$/ \u00b5/' -e 13s/.*/PIPE/ -e 's/$/                    \r/' "
           "in.dat > crlf; tr -d '\n' < crlf | same;"
           "for to in UTF-16 UTF-16BE LATIN1; do iconv -f UTF-8 -t $to crlf | same; done;"
           "tr -d '\n' < crlf | iconv -f UTF-8 -t UTF-16LE | gzip | same; cat plain",
           0, "\"emittance_rms\": 0.", "");
}

static void same_upside_down(void)
{
    expect(SMALL TOMO "in.dat --json > plain; set -e; awk 'NR > 98 { $0 = -$0 } 1' in.dat | " TOMO
                      "--json - | cmp - plain; cat plain",
           0, "\"emittance_rms\": 0.", "");
    expect("awk 'NR > 698 && NR < 999 { $0 = -$0 } 1' in.dat | " TOMO "-", 2, "",
           "standard input:699: frame 3 is inverted");
#define TABLE_OF(formula)                                                                          \
    "printf 'turn 1e-9 1.4e-9 1.8e-9 2.2e-9 2.6e-9 3e-9 3.4e-9 3.8e-9\\n0 0 0 1 3 3 1 0 0\\n"      \
    "40 0 0 2 3 2 1 0 0\\nTotal 0 0 3 6 5 2 0 0\\n' | "                                            \
    "awk 'NR > 1 { for (i = 2; i <= NF; i++) $i = " formula " } 1' | " TOMO                        \
    "- --lattice ring.json --json"
    expect(TABLE_OF("$i") " > plain && " TABLE_OF("-$i") " | cmp - plain", 0, "", "");
    expect(TABLE_OF("5 - $i"), 2, "", "if it is inverted");
    expect(TABLE_OF("1 - $i"), 2, "", "if it is inverted");
    expect(TABLE_OF("$i - 2"), 2, "", "mostly negative");
}

static void bad_input(void)
{
    static const struct {
        const char *edit, *message;
    } cases[] = {{"60q", "bad.dat:60: the file ends here"},
                 {"2000q", "bad.dat:2000: too few samples: the file ends after 1902"},
                 {"$p", "bad.dat:3699: the file goes on"},
                 {"500s/.*/nan/", "bad.dat:500: expected a sample, not \"nan\""},
                 {"62s/.*/8 kV/", "bad.dat:62: expected the first RF voltage in V"},
                 {"699,998s/.*/0/", "bad.dat:699: frame 3 is empty"},
                 {"27s/.*/290/", "bad.dat:27: too few samples"},
                 {"78s/.*/20/", "bad.dat:62: no stable phase"},
                 {"84s/.*/1.65305/;78s/.*/2/", "bad.dat:84: no stable phase"},
                 {"44s/.*/13/", "bad.dat:44: the frame of the first image is 13"},
                 {"21s/.*/1e9/", "bad.dat:37: 1000000000 samples in groups of 3"},
                 {"37s/.*/1/;52s/.*/1000/", "bad.dat:52: "},
                 {"42s/.*/1e15/", "bad.dat:42: no stable orbit"},
                 {"13s/.*/gone/", "bad.dat:13: no data file \"gone\""}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *command =
            g_strdup_printf(SMALL "sed '%s' in.dat > bad.dat; " TOMO "bad.dat", cases[i].edit);
        expect(command, 2, "", cases[i].message);
    }
    expect(SMALL "gzip < in.dat | head -c 1500 | " TOMO "-", 2, "", "cut short");
    expect(SMALL TOMO "in.dat --save-image in.dat", 2, "", "would replace an input");
    expect(SMALL TOMO "in.dat --frame 0", 2, "", "--frame 0: give a whole number from 1");
    expect(SMALL TOMO "in.dat -o out.h5 --frame 13; s=$?; ls | grep out; exit $s", 2, "",
           "up to 12");
}

static double figure(const char *command, const char *key)
{
    g_auto(result) run = shell(command);
    json_t *figures = json_loads(run.out, 0, NULL);
    if (!json_is_number(json_object_get(figures, key)))
        g_error("%s: no %s in\n%s%s", command, key, run.out, run.err);
    const double value = json_number_value(json_object_get(figures, key));
    json_decref(figures);
    return value;
}

/* The example's bunch is centred in its frame, but not matched; it was made with 0.2924 eV s. */
static void example(void)
{
    assert_close(
        figure(SMALL "sed -i 40s/.*/-1/ in.dat; " TOMO "in.dat --json", "synchronous_point"), 50,
        0.03);
    assert_close(figure(TOMO "\"$KICKDRIFT_TEST_DATA/lattices/hollow_bunch.dat\" --json "
                             "--particles-a-side 2",
                        "emittance_rms"),
                 0.2924, 0.06);
}

static void beam_tracks_on(void)
{
    expect(SMALL TOMO
           "in.dat --frame 12 --save-image image.csv --save-beam beam.csv --particles 500"
           " --save-lattice machine.json && $K run machine.json --beam beam.csv && " TOMO
           "in.dat --save-beam beam.h5 --particles 9 && $K run machine.json --beam beam.h5 &&"
           "awk -F, '{ for (i = 1; i <= NF; i++) sum += $i } "
           "END { exit !(NR == 100 && NF == 100 && sum > 0.999 && sum < 1.001) }' image.csv",
           0, "Tracked 500 particles for 330 turns", "");
}

static void run_files_and_tables(void)
{
    assert_close(figure(RECORDED TOMO "run.h5 --json --frame 5", "sigma_dt"), 0.4e-9, 0.15);
    expect(TOMO "run.h5 --element m", 2, "", "name one of its profiles with --element: wall");
    expect("$K run ring.json --turns 4 -o none.h5 > /dev/null; " TOMO "none.h5", 2, "",
           "it holds no profiles");
    expect("printf 'turn,1e-9,1.4e-9,1.8e-9,2.2e-9,2.6e-9,3e-9,3.4e-9,3.8e-9\\n0,0,0,1,3,3,1,0,0\\n"
           "40,0,0,2,3,2,1,0,0\\n' > t.csv; " TOMO "t.csv --lattice ring.json --json > plain;"
           "same() { " TOMO "- --lattice ring.json --json | cmp - plain; }; set -e;"
           "(echo 'My profiles'; tr ,. ';,' < t.csv | sed 's/turn/\"Turn\"/;s/$/;\\r/') | same;"
           "(tr , '\\t' < t.csv | sed '1s/^/# /'; echo '# end') | same;"
           "(sed '1s/$/,Remarks/;2s/$/,good/' t.csv; echo ,,,) | same; cat plain",
           0, "\"frames\": 2,", "");
    expect("tr ,. ';,' < t.csv | sed '2s/;3;/;3.000;/' | " TOMO "- --lattice ring.json", 2, "",
           "input:2: the point in \"3.000\" could set off thousands");
    expect(TOMO "t.csv", 2, "", "give its lattice");
    expect("sed 3s/,3,/,/ t.csv | " TOMO "--lattice ring.json", 2, "",
           "standard input:3: 8 values");
    expect(TOMO "t.csv --lattice ring.json --frame 2 --set 'elements[0]={\"type\": \"expression\", "
                "\"dE\": \"-dE / 1e4\"}'",
           2, "", "cannot track back through");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/tomography/input/same-however-saved", same_however_saved);
    g_test_add_func("/tomography/input/same-however-encoded", same_however_encoded);
    g_test_add_func("/tomography/input/same-upside-down", same_upside_down);
    g_test_add_func("/tomography/input/bad", bad_input);
    g_test_add_func("/tomography/input/example", example);
    g_test_add_func("/tomography/input/beam-tracks-on", beam_tracks_on);
    g_test_add_func("/tomography/input/run-files-and-tables", run_files_and_tables);
}
