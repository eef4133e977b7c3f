#include "../../common/subjects.h"

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double radius, conductivity, length;
} wall;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(wall, radius, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .help = "of the round pipe"},
    {KD_PARAMETER(wall, conductivity, KD_NUMBER), .unit = "S/m", .range = KD_ABOVE(0),
     .help = "of its thick wall"},
    {KD_PARAMETER(wall, length, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "the circumference", .help = "of the pipe"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    wall *pipe = self;
    if (isnan(pipe->length))
        pipe->length = setup->reference->circumference;
    return true;
}

/* Z = (Z0 L/(2 pi b))/((1 - i) sqrt(sigma Z0/(2 k)) + i k b/2), with k = 2 pi f/c. */
static void impedance(const void *self, double frequency, double *real, double *imaginary)
{
    const wall *pipe = self;
    *real = *imaginary = 0;
    if (frequency == 0)
        return;
    const double k = 2 * M_PI * frequency / KD_SPEED_OF_LIGHT;
    const double below_real = sqrt(pipe->conductivity * KD_VACUUM_IMPEDANCE / (2 * k));
    const double below_imaginary = k * pipe->radius / 2 - below_real;
    const double scale = KD_VACUUM_IMPEDANCE * pipe->length / (2 * M_PI * pipe->radius) /
                         (below_real * below_real + below_imaginary * below_imaginary);
    *real = scale * below_real;
    *imaginary = -scale * below_imaginary;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "resistive_wall",
    .version = "1.0",
    .help = "A round pipe with a thick resistive wall",
    .parameters = parameters,
    .example = "{\"radius\": 0.03, \"conductivity\": 1.4e6}",
    .self_size = sizeof(wall),
    .create = create,
    .impedance = impedance,
    .extension = about_wakes,
};
