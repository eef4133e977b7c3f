/* What the reader and the writer agree on about openPMD with BeamPhysics. */
#pragma once

#include <glib.h>
#include <kickdrift/reference.h>
#include <math.h>
#include <stdbool.h>

/* Opens the name of a record that holds a column for which the standard has none. */
#define KD_OPENPMD_OWN "kickdrift_"
#define KD_OPENPMD_ION "ion"
#define KD_OPENPMD_EV_PER_C (KD_ELEMENTARY_CHARGE / KD_SPEED_OF_LIGHT) /* kg m/s */

enum { KD_OPENPMD_UNBORN, KD_OPENPMD_ALIVE, KD_OPENPMD_LOST }; /* particleStatus */

static inline bool kd_is_openpmd_name(const char *file)
{
    return g_regex_match_simple("[.](h5|hdf5)$", file, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* The reference particle's name in the SpeciesType extension. */
static inline const char *kd_openpmd_species(const kd_reference *reference)
{
    static const struct {
        const char *name;
        double mass, charge;
    } known[] = {{"proton", 938.272e6, 1},    {"anti-proton", 938.272e6, -1},
                 {"electron", 510.999e3, -1}, {"positron", 510.999e3, 1},
                 {"muon", 105.658e6, -1},     {"antimuon", 105.658e6, 1},
                 {"H-", 939.294e6, -1},       {"H2+", 1877.055e6, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (reference->charge == known[i].charge &&
            fabs(reference->mass / known[i].mass - 1) < 1e-4)
            return known[i].name;
    return KD_OPENPMD_ION;
}
