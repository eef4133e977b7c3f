#include "draws.h"

#include <math.h>
#include <string.h>

/* A step of SplitMix64. Users' errors follow from it, so it must never change. */
uint64_t kd_substream(uint64_t stream, uint64_t index)
{
    uint64_t z = stream + (index + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static uint64_t with_text(uint64_t stream, const char *text)
{
    do
        stream = kd_substream(stream, (unsigned char)*text);
    while (*text++);
    return stream;
}

uint64_t kd_stream_at(const kd_place *place, const kd_place *owner, const char *name)
{
    if (place == owner || !place->parent)
        return with_text(0, owner ? name : "");
    const uint64_t outer = kd_stream_at(place->parent, owner, name);
    return place->key ? with_text(outer, place->key) : kd_substream(outer, (uint64_t)place->index);
}

double kd_draw_uniform(uint64_t stream, double seed)
{
    uint64_t bits = 0;
    memcpy(&bits, &(double){seed + 0.0}, sizeof bits); /* -0 is 0 */
    const uint64_t drawn = kd_substream(stream ^ kd_substream(0, bits), 0);
    return isfinite(seed) ? ((double)(drawn >> 12) + 0.5) * 0x1p-52 : NAN;
}

/* Box and Muller's number is drawn again until it is within the cut. Within a narrow cut it would
 * seldom be, so there an even one is kept with the Gaussian's probability. */
double kd_draw_gauss(uint64_t stream, double seed, double cut)
{
    for (uint64_t i = 0; cut > 0 && isfinite(seed); i += 2) {
        const double u = kd_draw_uniform(kd_substream(stream, i), seed),
                     v = kd_draw_uniform(kd_substream(stream, i + 1), seed);
        const double x = cut < 1 ? cut * (2 * v - 1) : sqrt(-2 * log(u)) * cos(2 * G_PI * v);
        if (cut < 1 ? u < exp(-x * x / 2) : fabs(x) <= cut)
            return x;
    }
    return NAN;
}
