/* A steady element with a file of its own, in which it notes each call: c, t or d. */
#include "kernel.h"

#include <kickdrift/ext/cleanup.h>
#include <kickdrift/ext/steady.h>
#include <stdio.h>

typedef struct {
    const char *diary;
    double share;
    FILE *file;
} frugal;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(frugal, diary, KD_TEXT), .help = "the file"},
    {KD_PARAMETER(frugal, share, KD_NUMBER), .help = "of the energy, that it adds"},
    {0}};

static bool note(const frugal *own, char call)
{
    return own->file && fputc(call, own->file) == call && fflush(own->file) == 0;
}

static bool create(void *self, kd_setup *setup)
{
    frugal *own = self;
    own->file = fopen(own->diary, "ae");
    return (note(own, 'c') && own->share < 1 && setup->add_map(setup, "kick")) ||
           setup->fail(setup, "share", "too much");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const frugal *own = self;
    (void)state, (void)note(own, 't');
    ((kd_constants *)constants)->step = (kd_real)(own->share * reference->energy);
}

static void destroy(void *self)
{
    const frugal *own = self;
    if (note(own, 'd'))
        (void)fclose(own->file);
}

static const void *extension(const char *name)
{
    static const kd_ext_cleanup cleanup = {destroy};
    return strcmp(name, KD_EXT_CLEANUP) == 0 ? &cleanup : kd_always_steady(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "frugal",
    .version = "1.0",
    .help = "Adds a share of the reference's energy",
    .parameters = parameters,
    .self_size = sizeof(frugal),
    .create = create,
    .turn = turn,
    .extension = extension,
};
