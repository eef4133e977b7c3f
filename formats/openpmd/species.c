#include "species.h"

#include <string.h>

static const double dalton = 931.494e6; /* eV */

typedef struct {
    double mass, charge; /* eV and e; NaN if not known */
    double tolerance;    /* of the mass, relative */
} identity;

/* An atom such as "#12C+6", "Pb54+" or "C++" tells its charge, and perhaps its mass number. */
static identity identify_atom(const char *name)
{
    g_autoptr(GRegex) form =
        g_regex_new("^(?:#?(\\d+))?[A-Z][a-z]?(\\d*)(\\++|-+)(\\d*)$", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, name, 0, &match))
        return (identity){NAN, NAN, 0};
    g_autofree char *nucleons = g_match_info_fetch(match, 1),
                    *before = g_match_info_fetch(match, 2), *signs = g_match_info_fetch(match, 3),
                    *after = g_match_info_fetch(match, 4);
    const double number = g_ascii_strtod(nucleons, NULL);
    const double size = *after ? g_ascii_strtod(after, NULL) : (double)strlen(signs);
    /* A number before the sign may be the charge, or count the atoms of a molecule. */
    return *before ? (identity){NAN, NAN, 0}
                   : (identity){number > 0 ? number * dalton : NAN, *signs == '-' ? -size : size,
                                fmin(0.01, 0.3 / number)};
}

/* In any letter case, and in the plural too. */
static identity identify(const char *name)
{
    static const struct {
        const char *names;
        double mass, charge;
    } known[] = {{"proton", 938.272e6, 1},    {"anti[-_]?proton", 938.272e6, -1},
                 {"electron", 510.999e3, -1}, {"positron", 510.999e3, 1},
                 {"muon-?", 105.658e6, -1},   {"anti[-_]?muon|muon[+]", 105.658e6, 1},
                 {"H-", 939.294e6, -1},       {"H2[+]", 1877.055e6, 1},
                 {"deuteron", 1875.613e6, 1}, {"helion", 2808.392e6, 2},
                 {"neutron", 939.565e6, 0},   {"photon", 0, 0},
                 {"pion[+]", 139.570e6, 1},   {"pion-", 139.570e6, -1}};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        g_autofree char *pattern = g_strdup_printf("^(%s)s?$", known[i].names);
        if (g_regex_match_simple(pattern, name, G_REGEX_CASELESS | G_REGEX_RAW, 0))
            return (identity){known[i].mass, known[i].charge, 5e-4};
    }
    return identify_atom(name);
}

/* Without other evidence, the name of the group counts if it is that of a species. */
static bool check_name(kd_records *records)
{
    const kd_reference *ring = records->request->reference;
    const char *own = kd_openpmd_species(ring);
    g_autofree char *stated = kd_records_get_text(records, "speciesType");
    const bool measured = kd_records_has(records, "mass") && kd_records_has(records, "charge");
    if (!stated && measured)
        return true;
    const identity given = identify(stated ? stated : records->name);
    /* Ions go by many names, so an unknown one may be the ring's. */
    if (isnan(given.charge) ? !stated || measured || strcmp(own, KD_OPENPMD_ION) == 0
                            : given.charge == ring->charge &&
                                  !(fabs(given.mass / ring->mass - 1) > given.tolerance))
        return true;
    return kd_records_fail(records,
                           "its %s is \"%.40s\", but the ring's particle is \"%s\", of %.6g eV and "
                           "%g e; change ring.particle, or take another beam",
                           stated ? "speciesType" : "species", stated ? stated : records->name, own,
                           ring->mass, ring->charge);
}

/* The first living particle whose value is not within the relative tolerance, or -1. */
static int64_t find_other(const kd_records *records, const double *values, double expected,
                          double tolerance)
{
    for (int64_t i = 0; i < records->count; i++)
        if (kd_records_is_alive(records, i) &&
            !(fabs(values[i] - expected) <= tolerance * fabs(expected)))
            return i;
    return -1;
}

static bool check_value(kd_records *records, const char *record, const double *values,
                        double expected, const char *unit)
{
    /* An ion's mass may be given with or without its electrons. */
    const int64_t other = values ? find_other(records, values, expected, 5e-4) : -1;
    return other < 0 || kd_records_fail(records,
                                        "%s[%" G_GINT64_FORMAT
                                        "] is %.6g %s, but the ring's species has %.6g %s; "
                                        "change ring.particle, or take another beam",
                                        record, other, values[other], unit, expected, unit);
}

static bool check_mass_and_charge(kd_records *records)
{
    const kd_reference *ring = records->request->reference;
    const double *mass = kd_records_read(records, "mass", KD_OPENPMD_EV_PER_C / KD_SPEED_OF_LIGHT);
    double *charge = kd_records_read(records, "charge", KD_ELEMENTARY_CHARGE);
    /* A code that ionises its atoms may give the charge of one level. */
    const double *level = kd_records_read(records, "ionizationLevel", 1);
    for (int64_t i = 0; charge && level && i < records->count; i++)
        charge[i] *= fabs(charge[i] - 1) < 1e-6 ? level[i] : 1;
    const double *state = kd_records_read(records, "chargeState", 1);
    const double common = kd_records_get_number(records, ".", "chargeState", ring->charge);
    return check_value(records, "mass", mass, ring->mass, "eV") &&
           check_value(records, "charge", charge, ring->charge, "e") &&
           check_value(records, "chargeState", state, ring->charge, "e") &&
           (common == ring->charge ||
            kd_records_fail(records,
                            "its chargeState is %g, but the ring's species has %g; change "
                            "ring.particle, or take another beam",
                            common, ring->charge));
}

static bool check_uniform(kd_records *records, const char *record, const char *reason)
{
    const double *values = kd_records_read(records, record, 1);
    const int64_t first = records->first_alive,
                  other = values ? find_other(records, values, values[first], 1e-6) : -1;
    return other < 0 ||
           kd_records_fail(records,
                           "%s[%" G_GINT64_FORMAT "] is %g and %s[%" G_GINT64_FORMAT
                           "] is %g, but all particles of a beam %s",
                           record, first, values[first], record, other, values[other], reason);
}

bool kd_check_species(kd_records *records)
{
    static const char weight[] = "stand for the same charge; resample it to equal weights",
                      state[] = "are of one species; keep those of one charge",
                      place[] = "start at one element; keep those of one";
    static const char *const uniform[][2] = {{"weight", weight},         {"weighting", weight},
                                             {"ionizationLevel", state}, {"boundElectrons", state},
                                             {"elementIndex", place},    {"branchIndex", place}};
    bool sound = check_name(records) && check_mass_and_charge(records);
    for (size_t i = 0; sound && i < G_N_ELEMENTS(uniform); i++)
        sound = check_uniform(records, uniform[i][0], uniform[i][1]);
    /* In a snapshot it differs as z does. */
    const double *z =
        kd_records_has(records, "sPosition") ? kd_records_read(records, "position/z", 1) : NULL;
    if (sound && (!z || find_other(records, z, z[records->first_alive], 0) < 0))
        sound = check_uniform(records, "sPosition",
                              "that has one z start at one place; give each its z");
    return sound && !records->request->failure;
}
