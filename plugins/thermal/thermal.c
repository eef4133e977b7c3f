/* F = exp(-H/H0), up to the separatrix */
#include "kernel.h"

#include "../common/sized.h"

enum { EXTENT = 18 }; /* six standard deviations */

static const kd_parameter parameters[] = {SIZE_PARAMETERS, MATCHED_PARAMETERS, {0}};

/* The integral of exp(-p^2) from 0 to sqrt(room), over sqrt(room) exp(-room). */
static double series(double room)
{
    double sum = 1, term = 1;
    for (int n = 1; term > 1e-12 * sum; n++) {
        term *= room / (n + 0.5);
        sum += term;
    }
    return sum;
}

static double density(const sized *family, double energy)
{
    (void)family;
    return kd_exp_double(-energy);
}

/* Where the tails have ended within the bucket, the cut is left out: it takes 1e-7 of the bunch. */
static bool is_cut(double top)
{
    return top < EXTENT - 1e-6;
}

static double line(const sized *family, double height, double top)
{
    if (is_cut(top))
        return density(family, top) * sqrt(top - height) * series(top - height);
    return density(family, height) * sqrt(KD_PI) / 2;
}

static double spread(const sized *family, double height, double top)
{
    (void)family;
    return is_cut(top) ? (1 - 1 / series(top - height)) / 2 : 0.5;
}

static bool create(void *self, kd_setup *setup)
{
    sized *family = self;
    family->extent = EXTENT;
    family->density = density;
    family->line = line;
    family->spread = spread;
    return match_to_size(family, setup, FULL_LENGTH,
                         "\"sigma_dt\", \"sigma_dE\", \"fwhm\" and \"emittance\"");
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_DISTRIBUTION,
    .type = "thermal",
    .version = "1.0",
    .help = "Bunches of density exp(-H/H0), matched to the bucket and the induced voltage",
    .parameters = parameters,
    .example = "{\"sigma_dt\": 4e-10}",
    .self_size = sizeof(sized),
    .create = create,
    .draw = draw_matched,
};
