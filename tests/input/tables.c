/* Tables as people save them give the numbers of a clean file, or a message. */
#include "support.h"

#include <string.h>

typedef struct {
    const char *contents;
    const char *keys;    /* beside "file" */
    const char *message; /* NULL if it is read */
} form;

#define BEAM LATTICE(SPS, "'beam': {'file': 't.csv' KEYS}", DRIFT)
#define DRIVEN(source)                                                                             \
    LATTICE(SPS, BUNCH(200), PROFILE(64) "," AT_POINTS(source) "," KICK "," DRIFT)
#define SOURCE(type) DRIVEN("{'type': '" type "', 'file': 't.csv' KEYS}")
#define PROGRAM                                                                                    \
    LATTICE(SPS, BUNCH(200),                                                                       \
            "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': {'file': 't.csv' KEYS}}," DRIFT)

static kd_tracker *try_form(const char *lattice, const form *saved, kd_error **error)
{
    g_autofree char *file = scratch_file("t.csv", saved->contents);
    g_autofree char *keys = saved->keys ? g_strconcat(", ", saved->keys, NULL) : g_strdup("");
    g_autoptr(GString) text = g_string_new(lattice);
    g_string_replace(text, "KEYS", keys, 0);
    g_autoptr(kd_lattice) parsed = parse(text->str);
    g_autoptr(kd_tracker) tracker = kd_tracker_new(parsed, registry(), KD_PRECISION_DOUBLE, error);
    return tracker && kd_tracker_set_device(tracker, "cpu", error) &&
                   kd_tracker_load_beam(tracker, error) && kd_tracker_track(tracker, 3, error)
               ? g_steal_pointer(&tracker)
               : NULL;
}

/* Each form must track as `expected` did, to `tolerance` in eV, or be refused as it says. */
static void check_forms(const char *lattice, kd_tracker *expected, const form *forms, size_t count,
                        double tolerance)
{
    g_autofree double *dt = column(expected, "dt"), *dE = column(expected, "dE");
    const int64_t particles = kd_tracker_get_particle_count(expected);
    for (const form *saved = forms; saved < forms + count; saved++) {
        g_autoptr(kd_error) error = NULL;
        g_autoptr(kd_tracker) tracker = try_form(lattice, saved, &error);
        if (!tracker != !!saved->message)
            g_error("%s: %s", saved->contents, error ? kd_error_get_message(error) : "accepted");
        if (saved->message) {
            g_autofree char *message = with_quotes(saved->message);
            assert_mentions(kd_error_get_message(error), message);
            continue;
        }
        g_assert_cmpint(kd_tracker_get_particle_count(tracker), ==, particles);
        g_autofree double *got_dt = column(tracker, "dt"), *got_dE = column(tracker, "dE");
        for (int64_t i = 0; i < particles; i++)
            if (fabs(got_dE[i] - dE[i]) > tolerance || (tolerance == 0 && got_dt[i] != dt[i]))
                g_error("misread: %s", saved->contents);
    }
}

static kd_tracker *tracked(const char *lattice)
{
    kd_tracker *tracker = start(lattice, &on_cpu);
    track(tracker, 3);
    return tracker;
}

static kd_tracker *two_particles(void)
{
    kd_tracker *tracker = start_with(LATTICE(SPS, "'turns': 3", DRIFT), &on_cpu, 2,
                                     (double[]){1.1e-9, 3e-9}, (double[]){-2500, 4e6});
    track(tracker, 3);
    return tracker;
}

static void beams(void)
{
    static const form forms[] = {
        {"dt;dE\r\n1,1E-09;-2500\r\n3E-09;4000000"},
        {"dt,dE\n\"1,1e-9\",\"-2500\"\n\"3e-9\",\"4e6\"\n"},
        {"Run 12, SPS\n\nsep=,\n! a\n% b\nDE,DT,\n-2500,1.1e-9, # c\n,,\n4e6,3e-9,\n"},
        {"# dt dE\n1.1e-9,-2500\n3e-9,4e6\n"},
        {" dt  dE\n ------\n 1.1D-9 -2.5d+3\n 3.D-09 .4D7\n\x1a"},
        {"dt [ns]  dE (keV)\n1,1  \u22122,5\n3  4000\n"},
        {"dt_ps\tdE / MeV\n1100\t-0.0025\n3000\t4\n"},
        {"dt,dE\n\u00b5s,GeV\n0.0011,-2.5e-6\n0.003,0.004\n"},
        {",note,dt,dE\n0,\"a, \"\"b\"\"\",1.1e-9,-2500\n1,,3e-9,4e6\n"},
        {"7 -2.5 1.1\n8 4000 3\n", "'columns': [null, 'dE [keV]', 'dt'], 'scale': {'dt': 1e-9}"},
        {"1,1 7 -2,5\n3,0 8 4000,0\n", "'columns': ['dt [ns]', null, 'dE [keV]']"},
        {"Title\ntau [ns],energy\n1.1,-2500\n3,4e6\n", "'columns': ['dt', 'dE']"},
        {"dt [ns],dE [pints]\n1.1,1250\n3,-2e6\n", "'scale': {'dt': 1e-9, 'dE': -2}"},
        {"dt;dE\n1.1e-9;-2500,0\n3e-9;4e6\n"},
        {"Beam dt and dE at injection\n2024 12 31\ndt,dE\n1.1e-9,-2500\n3e-9,4e6\n"},
        {"dt;dE\n1.1e-9;-2500;# first\n3e-9;4e6!last\n"},
        {"dt\t\tdE\n1.1e-9\t\t-2500 % 1st\n3e-9\t4e6\n"},
        {"dt\tdE\n1.1e-9+0i\t\t-2500\n3e-9  4e6\n"},
        {"dt [\xb5s],dE\n0.0011,-2500\n0.003,4e6\n"},
        {"dt dE\n0.11-100 -2500\n0.3-100 4e6\n", "'scale': {'dt': 1e92}"},
        {"dt,dE\n1.1,-2.5\n3,4000\n", "'scale': {'dt': 'ns', 'dE': 'keV'}"},
        {"Title\nns,keV\n1.1,-2.5\n3,4000\n", "'columns': ['dt', 'dE']"},
        {"dt,unit,dE,unit\n1.1,ns,-2.5,keV\n3000,ps,4,MeV\n"},
        {"Einheit;dE;dt;\u00a0\nkeV;-2,5;1,1e-9\neV;4e6;3e-9\n"},
        {"1.1 ns -2500 eV\n3 ns 4 [MeV]\n", "'columns': ['dt', null, 'dE', null]"},
        {"dt,dE,Units of dE,dt_unit\n1.1,-2.5,keV,nanoseconds\n3,4,MeV,ns\n"},
        {"n,dt,dE\n1,1.1e-9,-2500\n2,3e-9,4e6\nMean,2.05e-9,1998750\nMax,3e-9,4e6\n"},
        {"At 2 MV\ndt,dE,weight,mass [kg]\n1.1e-9,-2500,7,1\n3e-9,4e6,7,1\n"},
        {"dt,dE,Weight\n1,2,7\n3,4,8\n", NULL, "t.csv:3: column 'weight' has 8 here and 7 above"},
        {"dt,dE,state\n1,2,1\n3,4,0\n", NULL, "t.csv:3: column 'state' has 0 here"},
        {"note,\"dt\n[ns]\",dE\n\"a\n\"\"2\"\"\",1.1,-2500\n,3,4e6\n"},
        {"n,dt,dE\n1,1.1e-9,-2500\n#2,0,0\n#####,,\n3,3e-9,4e6\n"},
        {"note,dt,dE\n\",1.1e-9,-2500\n\",3e-9,4e6\n"},
        {"note,dt,dE\n\"a\nb,1,2\n", NULL,
         "t.csv:2: 1 values, but the header names 3 columns; a quote"},
        {"dt,dE\n#####,2\n3,4\n", NULL, "t.csv:2: '#####' is what a spreadsheet shows"},
        {"note,dt,dE\n#1 head,1,2\ntail,3,4\n", NULL, "t.csv:2: '#1 head' could be a row"},
        {"dt,dE\n1,2\n3,(4)\n", NULL, "t.csv:3: column 'dE': '(4)' is not"},
        {"dt,dE\n1,2\n# dt in ns\n", NULL, "t.csv:3: this line mentions ns"},
        {"dt,dE\n1,2\n", "'scale': {'dt': 'GHz'}", "cannot convert the 'GHz' of 'scale' to s"},
        {"1,2\ndt,dE\n3,4\n", NULL, "t.csv:1: '1,2' is not a header"},
        {"dt,dE\n1,1.#INF\n", NULL, "t.csv:2: column 'dE': '1.#INF' is not"},
        {"dt\tdE\tx\n1\t\t2\n", NULL, "t.csv:2: column 'dE': '' is not"},
        {"1,2\n3,4\n", NULL, "t.csv:1: '1,2' is not a header"},
        {"dt;dE\n1;2,500\n", NULL, "t.csv:2: the mark in '2,500' could be decimal"},
        {"dt;dE\n1;2.500\n", NULL, "t.csv:2: the mark in '2.500' could be decimal"},
        {"dt;dE\n1,5;1\n2;2.500\n", NULL, "t.csv:3: '2.500' and '1,5' of line 2 have different"},
        {"dt,dE\n1,2\n#N/A,3\n", NULL, "t.csv:3: column 'dt': '#N/A' is not"},
        {"dt,dE\n1,5 %\n", NULL, "t.csv:2: column 'dE': '5 %' is not"},
        {"dt,dE\n1,2+3i\n", NULL, "t.csv:2: column 'dE'"},
        {"dt,dE\n1\n", NULL, "t.csv:2: 1 values, but the header names 2"},
        {"dt,dE,DT\n1,2,3\n", NULL, "t.csv:1: 'dt' and 'DT' both name"},
        {"dt [m],dE\n1,2\n", NULL, "t.csv:1: column 'dt': cannot convert 'm' to s"},
        {"dt,dE [mev]\n1,2\n", NULL, "cannot convert 'mev' to eV"},
        {"# times in ns\ndt,dE\n1,2\n", NULL, "t.csv:1: this line mentions ns"},
        {"dt [ns],dE\n1,2\n", "'scale': {'dt': 1e-6}", "is in ns, a factor of 1e-09, but"},
        {"dt,dE\n1,2\n", "'scale': {'dx': 2}", "'scale' names 'dx'"},
        {"dE,dt\n1,2\n", "'columns': ['dt', 'dE']", "t.csv:1: column 1 is headed 'dE'"},
        {"1e-9,2O\n3e-9,4\n", "'columns': ['dt', 'dE']", "t.csv:1: column 'dE': '2O' is not"},
        {"nan,-inf\n3e-9,4\n", "'columns': ['dt', 'dE']", "t.csv:1: column 'dt': 'nan' is not"},
        {"1,2,3\n", "'columns': ['dt', 'dE']", "t.csv:1: 3 values, but 'columns' names 2"},
    };
    g_autoptr(kd_tracker) expected = two_particles();
    check_forms(BEAM, expected, forms, G_N_ELEMENTS(forms), 0);
}

static void utf16(void)
{
    static const char text[] = "dt\tdE\r\n1.1e-9\t-2500\r\n3e-9\t4e6\r\n";
    g_autoptr(kd_tracker) expected = two_particles();
    g_autofree char *file = scratch_file("t.csv", NULL);
    for (size_t big = 0; big < 2; big++) {
        guchar wide[2 * sizeof text] = {0};
        wide[big] = 0xFF, wide[1 - big] = 0xFE;
        for (size_t i = 0; text[i]; i++)
            wide[2 * i + 2 + big] = (guchar)text[i];
        g_assert_true(g_file_set_contents(file, (char *)wide, sizeof wide, NULL));
        check_forms(BEAM, expected, &(form){0}, 1, 0);
        g_assert_true(g_file_set_contents(file, (char *)wide + 2, sizeof wide - 2, NULL));
        check_forms(BEAM, expected, &(form){0}, 1, 0);
        g_assert_true(g_file_set_contents(file, (char *)wide, sizeof wide - 1, NULL));
        check_forms(BEAM, expected, &(form){.message = "save it as one"}, 1, 0);
    }
}

static void programs(void)
{
    static const form forms[] = {
        {"Time (us);Voltage (kV)\n0;2000\n30;2100,5\n30;1500\n"},
        {"0 2\n0.03 2.1005\n0.03 1.5\n",
         "'columns': ['time', 'value'], 'scale': {'time': 1e-3, 'value': 1e6}"},
        {"t (us),V (kV)\n0,2000\n30,2100.5\n30,1500\n"},
        {"Voltage program\n0 2e6\n3e-5 2100500\n3e-5 1.5e6\n", "'columns': ['time', 'value']"},
        {"a,b\nus,V\n0,2e6\n30,2100500\n30,1.5e6\n", "'columns': ['time', 'value']"},
        {"time,voltage,unit\n0,2,MV\n3e-5,2100.5,kV\n3e-5,1.5e6,V\n"},
        {"time,u,voltage\n0,V,2e6\n3e-5,kV,2100.5\n3e-5,MV,1.5\n"},
        {"time,voltage [kV],unit,plane\n0,2000,kV,V\n3e-5,2100.5,,V\n3e-5,1500,kV,V\n"},
        {"time,voltage,unit\n0,2,MV\n3e-5,2.1005,MV\n3e-5,1.5,MV\n", "'scale': {'value': 1e6}"},
        {"time,voltage,signal,signal unit\n0,2e6,1,mV\n3e-5,2100500,1,mV\n3e-5,1.5e6,1,V\n"},
        {"time,voltage,kind\n0,2e6,mean\n3e-5,2100500,mean\n3e-5,1.5e6,mean\n"},
        {"time,voltage,note\n0,2e6,\n3e-5,2100500,max\n3e-5,1.5e6,min\n"},
        {"time,voltage\n0,2e6\n3e-5,2100500\n3e-5,1.5e6\nAverage,1866833\n"},
        {"time,voltage,unit\n0,2,MV\n1,2,\n", NULL, "t.csv:3: column 'value': cannot convert"},
        {"time,voltage,unit\n0,2,\n1,2,MV\n", NULL, "t.csv:3: this line mentions MV"},
        {"time,voltage,note\n0,2,flat\n1,2,kv\n", NULL, "t.csv:3: this line mentions KV"},
        {"time,voltage,range\n0,2,mv\n", NULL, "cannot convert 'mv' to V"},
        {"time,voltage,unit\n0,2,MVolt\n", NULL, "column 3 holds 'MVolt'"},
        {"time,voltage [kV],unit\n0,2,MV\n", NULL, "the unit 'MV', but it is read in kV"},
        {"time,voltage,signal,unit\n0,2,1,mV\n", NULL, "t.csv:2: this line mentions mV"},
        {"time,voltage,unit\n0,2,MV\n1,2,kV\n", "'scale': {'value': 1e6}", "the unit 'kV'"},
        {"time,value [kHz]\n0,1\n", NULL, "cannot convert 'kHz' to V"},
        {"turn,time,value\n0,0,1\n", NULL, "t.csv:1: a program has either"},
    };
    g_autoptr(kd_tracker) expected =
        tracked(LATTICE(SPS, BUNCH(200),
                        "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': {'time': [0, 3e-5, 3e-5],"
                        "'value': [2e6, 2100500, 1.5e6]}}," DRIFT));
    check_forms(PROGRAM, expected, forms, G_N_ELEMENTS(forms), 0);
}

static void impedances(void)
{
    static const form exact[] = {
        {"Frequency [GHz],Re(Z) [kOhm],Im(Z) [k\u03a9]\n0.1,3,4\n2.3,0,-2\n"},
        {"f,Z\n1e8,3e3+4e3i\n2.3e9,-2000j\n"},
        {"f;Z [kohm]\n1e8;3,0 + j4\n2,3e9;(0+-2j)\n"},
        {"frequency,real,imag\n1e8,3e3,4e3\n1e8,3e3,4e3\n2.3e9,0,-2e3\n"},
        {"#\"Frequency / MHz\"\t\"A\"\t\"B\"\n#-----\n100\t3e3\t4e3\n2300\t0\t-2e3\n",
         "'columns': ['frequency', 'real', 'imag']"},
        {"Freq [GHz]  Re Z [Ohm]  Im Z [Ohm]\n0.1 3e3 4e3\n2.3 0 -2e3\n"},
        {"f Z\n1e8 3e3 + 4e3i\n2.3e9 0 - j2e3\n"},
        {"f,unit,re,im,unit\n100,MHz,3,4,kOhm\n2.3,GHz,0,-2000,Ohm\n"},
        {"unit,f,unit,re,unit,im\nMHz,100,kOhm,3,Ohm,4e3\nGHz,2.3,kOhm,0,kOhm,-2\n"},
        {"f,re,unit,im\n1,3,kOhm,4\n2,3,kOhm,5\n", NULL, "the column 'imag' has no unit"},
        {"f,re,im,u,w\n1,3,4,kOhm,Ohm\n2,3,5,kOhm,Ohm\n", NULL, "column 5 holds 'Ohm'"},
        {"f,re,im\n1,3,4\n1,3,5\n", NULL, "one frequency is too few"},
        {"f,re,im\n2,3,4\n1,3,5\n", NULL, "t.csv:3: frequency 1 comes after 2"},
        {"f,magnitude,phase\n1,3,4\n2,3,5\n", NULL, "t.csv:1: 'phase' could be in degrees"},
        {"f,|Z|,phase [deg]\n1,-3,4\n2,3,5\n", NULL, "t.csv:2: the magnitude -3 is negative"},
        {"f,re [kOhm],im\n1,3,4\n2,3,5\n", NULL,
         "mentions kOhm, but the column 'imag' has no unit"},
        {"f,Z\n1,3\n2,3\n", NULL, "could be a magnitude"},
        {"# Frequency [GHz] Re Z Im Z\n1 2 3\n2 3 4\n", "'columns': ['frequency', 'real', 'imag']",
         "t.csv:1: this line mentions GHz"},
    };
    static const form polar[] = {
        {"f,|Z|,Phase [\u00b0]\n1e8,5e3,53.13010235415598\n2.3e9,2e3,-90\n"},
        {"f,|Z|,phase,unit\n1e8,5e3,0.9272952180016122,rad\n2.3e9,2e3,-90,deg\n"},
        {"1e8 5e3 0.9272952180016122\n2.3e9 2e3 -1.5707963267948966\n",
         "'columns': ['frequency', 'magnitude', 'phase [rad]']"}};
    g_autoptr(kd_tracker) expected =
        tracked(DRIVEN("{'type': 'impedance_table', 'frequency': [1e8, 2.3e9], 'real': [3e3, 0],"
                       "'imag': [4e3, -2e3]}"));
    check_forms(SOURCE("impedance_table"), expected, exact, G_N_ELEMENTS(exact), 0);
    check_forms(SOURCE("impedance_table"), expected, polar, G_N_ELEMENTS(polar), 1e-6);
}

static void wakes(void)
{
    static const form forms[] = {
        {"t [ns] W [V/pC]\n0 8.1\n4 0\n"},
        {"t [ns],W [V/pC/mm]\n0,8\n4,0\n", NULL, "cannot convert 'V/pC/mm' to V/C"}};
    g_autoptr(kd_tracker) expected =
        tracked(DRIVEN("{'type': 'wake_table', 'time': [0, 4e-9], 'wake': [8.1e12, 0]}"));
    check_forms(SOURCE("wake_table"), expected, forms, G_N_ELEMENTS(forms), 0);
    check_forms(SOURCE("tabled"), expected, forms, G_N_ELEMENTS(forms), 0);
    const form inner = {"0 8.1\n4e-9 0\n", "'columns': ['time', 'wake'], 'scale': {'wake': 1e12}"};
    check_forms(DRIVEN("{'type': 'tabled', 'second': {'file': 't.csv' KEYS}}"), expected, &inner, 1,
                0);
}

/* At a step a wake is the mean of both sides, which matters at time 0. */
static void steps(void)
{
    const form stepped = {"time,wake\n0,0\n0,1e12\n0,8e12\n1e-9,8e12\n1e-9,2e12\n6e-9,2e12\n"};
    g_autoptr(kd_tracker) expected =
        tracked(DRIVEN("{'type': 'wake_table', 'time': [0, 1e-12, 1e-9, 1.001e-9, 6e-9],"
                       "'wake': [4e12, 8e12, 8e12, 2e12, 2e12]}"));
    check_forms(SOURCE("wake_table"), expected, &stepped, 1, 1e-6);
    g_autoptr(kd_tracker) tracker = try_form(SOURCE("wake_table"), &stepped, NULL);
    g_autofree char *warnings = all_warnings(tracker);
    assert_mentions(warnings, "line 4 repeats the time 0 of line 2");
}

static void not_injected(void)
{
    const form saved = {"dt,dE,lost_turn,lost_element\n1e-9,5,-1,-1\n2e-9,7,-2,-1\n"};
    g_autoptr(kd_tracker) tracker = try_form(BEAM, &saved, NULL);
    g_autofree char *warnings = all_warnings(tracker);
    assert_mentions(warnings, "1 particles were saved before their injection");
    int64_t turns[2], elements[2];
    g_assert_true(kd_tracker_read_losses(tracker, 0, 2, turns, elements, NULL));
    g_assert_true(turns[0] == -1 && turns[1] == 0);
}

#define MODES(method)                                                                              \
    "{'type': 'resonator', 'shunt_impedance': 1e5, 'frequency': 6e8, 'quality_factor': 10,"        \
    "'method': '" method "'}, {'type': 'resonator', 'shunt_impedance': 2e4, 'frequency': 2e8,"     \
    "'quality_factor': 0.4, 'method': '" method "'}"

static void resonators(void)
{
    static const char modes[] = "Mode,f [MHz],Rs [kOhm],Q\nTM 010,600,100,10\nbroad,200,20,0.4\n";
    static const form forms[] = {
        {modes},
#define LABELLED "Mode,f,Rs,Q\nsum mode,6e8,1e5,10\nbroad,2e8,2e4,0.4\n"
        {LABELLED "Total,8e8,1.2e5,10.4\nAVERAGE:,4e8,6e4,5.2\nMin,2e8,2e4,0.4\n"},
        {LABELLED "Grand total (all modes),1,1.2e5,1\n"},
        {LABELLED "Cavity A total,4e8,1.2e5,5.2\n"},
        {LABELLED "Sum,,1.2e5\n"},
        {LABELLED ",8e8,1.2e5,10.4\n"},
        {"f,Rs,Q\n6e8,1e5,10\n2e8,2e4,0.4\nTotal impedance,1.2e5,\n"},
        {"f Rs Q\n6e8 1e5 10\n2e8 2e4 0.4\nTotal 8e8 1.2e5 10.4\n"},
        {"f,Rs,Q,note\n8e8,1.2e5,10.4,Total\n6e8,1e5,10,\n2e8,2e4,0.4,\n"},
        {LABELLED "mean,1,2,3\nlast,1,2,3\n", NULL, "t.csv:4: this row is labelled as a mean"},
        {"f,Rs,Q\n1,2,3\n2,3,4\n3,4,5\n4,5,6\n10,14,18\n", NULL, "t.csv:6: each number"},
        {"R,f,Q\n1,2,0\n", NULL, "resonator 1 of the table has"},
        {"R/Q,f,Q\n1,2,3\n", NULL, "no column 'shunt_impedance'"}};
    g_autoptr(kd_tracker) by_wake = tracked(DRIVEN(MODES("wake")));
    g_autoptr(kd_tracker) by_spectrum = tracked(DRIVEN(MODES("spectrum")));
    check_forms(SOURCE("resonator_table"), by_wake, forms, G_N_ELEMENTS(forms), 1e-6);
    check_forms(SOURCE("resonator_table"), by_spectrum, &(form){modes, "'method': 'spectrum'"}, 1,
                1e-6);
}

/* Over one turn, phasors must give what the sampled wake does. */
static void resonators_by_phasor(void)
{
#define RINGING(keys)                                                                              \
    LATTICE(                                                                                       \
        SPS, BUNCH(200),                                                                           \
        PROFILE(64) ", {'type': 'impedance', 'profile': 'wall', " keys "'sources': [{'type':"      \
                    "'resonator_table', 'shunt_impedance': [1e5, 2e4], 'frequency': [6e8, 2e8],"   \
                    "'quality_factor': [10, 0.6]}]}," KICK "," DRIFT)
    g_autoptr(kd_tracker) sampled = tracked(RINGING(""));
    check_forms(RINGING("'multi_turn': 'phasor', "), sampled, &(form){""}, 1, 1e-6);
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/tables/beams", beams);
    g_test_add_func("/tables/utf-16", utf16);
    g_test_add_func("/tables/programs", programs);
    g_test_add_func("/tables/impedances", impedances);
    g_test_add_func("/tables/wakes", wakes);
    g_test_add_func("/tables/resonators", resonators);
    g_test_add_func("/tables/resonators-by-phasor", resonators_by_phasor);
    g_test_add_func("/tables/steps", steps);
    g_test_add_func("/tables/not-injected", not_injected);
}
