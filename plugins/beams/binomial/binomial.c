/* F = (1 - H/H0)^exponent */
#include "kernel.h"

#include "../../common/subjects.h"
#include "../sized.h"
#include "../tabulated.h"

#include <kickdrift/kernel/special.h>

typedef struct {
    sized family;
    double exponent;
} binomial;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(binomial, exponent, KD_NUMBER), .range = KD_BETWEEN(0, 100),
     .help = "of 1 - H/H0: 0 is a waterbag, 0.5 has a parabolic line density"},
    SIZE_PARAMETERS,
    SIZE_PARAMETER(full_length, "s", "from end to end"),
    MATCHED_PARAMETERS,
    {0}};

static double exponent_of(const sized *family)
{
    return ((const binomial *)family)->exponent;
}

/* Below an exponent of 1 the edge is steeper than a table's last step, so that ends on the value
 * that keeps its integral. */
static double density(const sized *family, double energy)
{
    const double exponent = exponent_of(family);
    if (energy < 1)
        return kd_pow_double(1 - energy, exponent);
    return kd_pow_double(2.0 / LEVELS, exponent) * fmax(0, (1 - exponent) / (1 + exponent));
}

static double line(const sized *family, double height, double top)
{
    (void)top;
    return height < 1 ? kd_pow_double(1 - height, exponent_of(family) + 0.5) : 0;
}

static double spread(const sized *family, double height, double top)
{
    (void)top;
    return (1 - height) / (2 * exponent_of(family) + 3);
}

static bool create(void *self, kd_setup *setup)
{
    sized *family = self;
    family->extent = 1;
    family->density = density;
    family->line = line;
    family->spread = spread;
    return match_to_size(
               family, setup, MEASURES,
               "\"emittance\", \"sigma_dt\", \"full_length\", \"fwhm\" and \"sigma_dE\"") &&
           add_tabulated_map(&family->beam, setup);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_DISTRIBUTION,
    .type = "binomial",
    .version = "1.0",
    .help = "Bunches of density (1 - H/H0)^exponent, matched to the bucket and the induced voltage",
    .parameters = parameters,
    .example = "{\"exponent\": 1, \"emittance\": 0.35}",
    .self_size = sizeof(binomial),
    .create = create,
    .draw = draw_tabulated,
    .extension = about_beams,
};
