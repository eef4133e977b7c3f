/* F = exp(-H/H0), up to the separatrix */
#include "kernel.h"

#include "../../common/subjects.h"
#include "../tabulated.h"
#include "../thermal.h"

static const kd_parameter parameters[] = {SIZE_PARAMETERS, MATCHED_PARAMETERS, {0}};

static bool create(void *self, kd_setup *setup)
{
    make_thermal(self);
    return match_to_size(self, setup, FULL_LENGTH,
                         "\"sigma_dt\", \"sigma_dE\", \"fwhm\" and \"emittance\"") &&
           add_tabulated_map(self, setup);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_DISTRIBUTION,
    .type = "thermal",
    .version = "1.0",
    .help = "Bunches of density exp(-H/H0), matched to the bucket and the induced voltage",
    .parameters = parameters,
    .example = "{\"sigma_dt\": 4e-10}",
    .self_size = sizeof(thermal),
    .create = create,
    .draw = draw_tabulated,
    .extension = about_beams,
};
