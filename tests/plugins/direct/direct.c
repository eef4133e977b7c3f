/* Reads a plain number from `self` long after `turn`: as the beam passes, and for its record. */
#include "kernel.h"

#include <kickdrift/plugin.h>

typedef struct {
    double added, recorded;
    bool adds;
} direct;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(direct, added, KD_NUMBER), .unit = "eV", .fallback = "0", .help = "to dE"},
    {KD_PARAMETER(direct, recorded, KD_NUMBER), .fallback = "0", .help = "in every other turn"},
    {KD_PARAMETER(direct, adds, KD_BOOLEAN), .fallback = "false", .help = "or else it records"},
    {0}};

static bool on_host(const void *self, const kd_beam_view *view)
{
    for (int64_t i = 0; i < view->count; i++)
        ((kd_real *)view->columns[0])[i] += (kd_real)((const direct *)self)->added;
    return true;
}

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    (void)constants, (void)contents;
    values[0] = ((const direct *)self)->recorded;
}

static bool create(void *self, kd_setup *setup)
{
    static const kd_field fields[] = {{"recorded", "", 0}, {0}};
    return ((direct *)self)->adds
               ? setup->add_whole_beam(setup, on_host, NULL, 1)
               : setup->add_record(setup, setup->add_buffer(setup, "idle", 1), 2, fields, convert);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "direct",
    .version = "1.0",
    .help = "Adds a number to dE, or records one",
    .parameters = parameters,
    .self_size = sizeof(direct),
    .create = create,
};
