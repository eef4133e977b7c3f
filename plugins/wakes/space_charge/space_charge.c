#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double intensity, span, sigma_x, sigma_y, sigma_dt, center_x, center_y, center_dt;
    int64_t harmonic;
} space_charge;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(space_charge, intensity, KD_PROGRAM), .range = KD_AT_LEAST(0),
     .help = "real particles in a bunch, or in a coasting beam"},
    {KD_PARAMETER(space_charge, span, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .help = "of the ring that this kick stands for"},
    {KD_PARAMETER(space_charge, sigma_x, KD_PROGRAM), .unit = "m", .range = KD_ABOVE(0),
     .help = "rms size here"},
    {KD_PARAMETER(space_charge, sigma_y, KD_PROGRAM), .unit = "m", .range = KD_ABOVE(0),
     .help = "rms size here"},
    {KD_PARAMETER(space_charge, sigma_dt, KD_PROGRAM), .unit = "s", .range = KD_ABOVE(0),
     .absent = "coasting", .help = "rms length of the Gaussian bunch"},
    {KD_PARAMETER(space_charge, center_x, KD_NUMBER), .unit = "m", .fallback = "0",
     .help = "of the beam"},
    {KD_PARAMETER(space_charge, center_y, KD_NUMBER), .unit = "m", .fallback = "0",
     .help = "of the beam"},
    {KD_PARAMETER(space_charge, center_dt, KD_PROGRAM), .unit = "s",
     .absent = "required with sigma_dt", .help = "of the bunch"},
    {KD_PARAMETER(space_charge, harmonic, KD_INTEGER), .range = KD_AT_LEAST(1),
     .absent = "one bunch", .help = "repeats the bunch in each bucket of this harmonic"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    const space_charge *beam = self;
    if (!isnan(beam->sigma_dt) != !isnan(beam->center_dt) ||
        (beam->harmonic && isnan(beam->sigma_dt)))
        return setup->fail(setup, NULL,
                           "a bunch has \"sigma_dt\" and \"center_dt\"; give both, or for a "
                           "coasting beam neither");
    return setup->add_map(setup, "kick");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const space_charge *beam = self;
    const bool bunched = !isnan(beam->sigma_dt);
    const double speed = reference->beta * KD_SPEED_OF_LIGHT;
    const double density = beam->intensity / (bunched ? sqrt(2 * KD_PI) * beam->sigma_dt * speed
                                                      : reference->circumference); /* 1/m */
    /* Far away the field is q e density/(2 pi epsilon0 r), and the magnetic force leaves 1/gamma^2
     * of its kick. */
    const double far =
        reference->charge * reference->charge * KD_ELEMENTARY_CHARGE * density *
        KD_VACUUM_IMPEDANCE * KD_SPEED_OF_LIGHT / (2 * KD_PI) * beam->span /
        (reference->gamma * reference->gamma * reference->beta * reference->momentum);
    (void)state;
    *(kd_constants *)constants =
        (kd_constants){.center_x = beam->center_x,
                       .center_y = beam->center_y,
                       .section = cross_section_of(beam->sigma_x * beam->sigma_x, 0,
                                                   beam->sigma_y * beam->sigma_y),
                       .center_dt = bunched ? beam->center_dt : 0,
                       .per_length = bunched ? M_SQRT1_2 / beam->sigma_dt : 0,
                       .spacing = beam->harmonic ? reference->period / (double)beam->harmonic : 0,
                       .per_spacing = (double)beam->harmonic / reference->period,
                       .strength = far};
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "space_charge",
    .version = "1.0",
    .help = "The transverse kick of a frozen Gaussian beam",
    .parameters = parameters,
    .example = "{\"intensity\": 1e13, \"span\": 1000, \"sigma_x\": 2e-3, \"sigma_y\": 1e-3}",
    .self_size = sizeof(space_charge),
    .create = create,
    .turn = turn,
    .extension = steady_about_wakes,
};
