/* Steady coherent synchrotron radiation of a thin beam with gamma -> infinity. docs/radiation.md
 * has the formulas. */
#include "../../common/subjects.h"
#include "plates.h"

#include <kickdrift/plugin.h>

typedef struct {
    double bending_radius, gap, bending_angle;
} bend;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(bend, bending_radius, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .help = "of the dipoles"},
    {KD_PARAMETER(bend, gap, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0), .absent = "free space",
     .help = "full height between two conducting plates, which shield low frequencies"},
    {KD_PARAMETER(bend, bending_angle, KD_NUMBER), .unit = "rad", .range = KD_ABOVE(0),
     .absent = "2 pi", .help = "of all the dipoles that it stands for"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    bend *dipoles = self;
    const double critical = 3 * pow(setup->reference->gamma, 3) * KD_SPEED_OF_LIGHT /
                            (4 * M_PI * dipoles->bending_radius);
    if (isnan(dipoles->bending_angle))
        dipoles->bending_angle = 2 * M_PI;
    if (dipoles->gap > dipoles->bending_radius)
        setup->warn(setup, "gap", "%g m is more than the bending radius; give it in metres",
                    dipoles->gap);
    if (critical < 1e14)
        setup->warn(setup, NULL,
                    "at this energy it is good to 2%% only below %.2g Hz; "
                    "for a bunch with a wider spectrum use an impedance_table",
                    critical / 1e4);
    return true;
}

/* The radiation of the tail overtakes the head, so the wake lies at t < 0 and Im Z < 0. */
static void impedance(const void *self, double frequency, double *real, double *imaginary)
{
    const bend *dipoles = self;
    const double k = 2 * M_PI * frequency / KD_SPEED_OF_LIGHT, radius = dipoles->bending_radius;
    const double scale = KD_VACUUM_IMPEDANCE * dipoles->bending_angle;
    *real = *imaginary = 0;
    if (frequency == 0)
        return;
    /* Below 0.1 the plates change Z by less than 1e-12. */
    const double first = M_PI / dipoles->gap * cbrt(radius / (2 * k * k));
    if (isnan(dipoles->gap) || first < 0.1) {
        const double gamma_of_two_thirds = 1.3541179394264004;
        *imaginary = -scale * gamma_of_two_thirds * cbrt(k * radius / 3) / (4 * M_PI);
        *real = -sqrt(3) * *imaginary;
        return;
    }
    const mode_term sum = sum_modes(first);
    const double factor = scale * 2 * M_PI * radius / dipoles->gap * cbrt(2 / (k * radius));
    *real = factor * sum.real;
    *imaginary = factor * sum.imaginary;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "coherent_radiation",
    .version = "1.0",
    .help = "Coherent synchrotron radiation, in free space or between plates",
    .parameters = parameters,
    .example = "{\"bending_radius\": 1, \"gap\": 0.5}",
    .self_size = sizeof(bend),
    .create = create,
    .impedance = impedance,
    .extension = about_wakes,
};
