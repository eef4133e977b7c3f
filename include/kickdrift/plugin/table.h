/* The one table that a plugin exports. Structs that open with their size only grow at their end, as
 * do kd_buffer, kd_transform and kd_rf, which the core owns. The others never change. */
#ifndef KICKDRIFT_PLUGIN_TABLE_H
#define KICKDRIFT_PLUGIN_TABLE_H

#include <kickdrift/plugin/parameters.h>
#include <kickdrift/plugin/setup.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KD_ABI_VERSION 1

typedef struct kd_code kd_code;

typedef enum kd_kind { KD_ELEMENT, KD_SOURCE, KD_DISTRIBUTION } kd_kind;

struct kd_plugin {
    /* Set by KD_PLUGIN_HEADER. */
    uint32_t abi_version;
    uint32_t size;
    const kd_code *code;
    const kd_plugin *single;

    kd_kind kind;
    const char *type; /* its "type" in a lattice */
    const char *version;
    const char *help; /* one line */
    const kd_parameter *parameters;
    /* JSON of parameters with which `kickdrift check-plugin` tries it, on the SPS with a profile
     * called "profile", or with "slices" if it names those; NULL if the defaults will do. */
    const char *example;
    size_t self_size;
    size_t state_size; /* of plain data, zero at first, that `turn` carries from turn to turn */

    /* Checks the parameters together and adds buffers and stages. Optional for a source. */
    bool (*create)(void *self, kd_setup *setup);
    /* Fills the zeroed kd_constants for one turn. It runs ahead of the particles, and may run
     * again from an earlier state, so it has no other effect. */
    void (*turn)(const void *self, const kd_reference *reference, void *state, void *constants);
    /* In its place a distribution has this, which is called for each bunch. */
    void (*draw)(const void *self, const kd_bunch *bunch, int64_t index, void *constants);
    /* Optional: warns of what programs or the ramp may spoil after turn 0. It is called with the
     * programs' values in turn 0 and in some hundred later ones. */
    void (*review)(const void *self, kd_review *review);

    /* Traits of an element; 0 where it has none. */
    bool symplectic; /* its maps are, for given contents of the buffers */
    /* m of the ring that it stands for. It steps the reference, and slips dt, by that share. */
    double (*arc_length)(const void *self);
    /* m of the orbit along which its own maps move a particle. It is asked before `create`. */
    double (*length)(const void *self);
    /* Takes on the work of `next`, the following element with any stage, if it can. */
    bool (*merge)(void *self, const void *next);
    /* It takes the reference's step off dE, and rescales px and py. The core adds one where the
     * lattice has none: behind each arc, or else at the end. */
    bool steps_reference;
    /* Any element takes its parameters, and then stands between its two maps. */
    bool wraps;
    /* An RF system's frequency (Hz), and the energy (eV) that it gives at dt, less any phase that
     * it has gathered since turn 0. */
    double (*rf_frequency)(const void *self, const kd_reference *reference);
    double (*rf_gain)(const void *self, const kd_reference *reference, double dt);
    /* s by which its wave moves along dt from one turn to the next. */
    double (*rf_advance)(const void *self, const kd_reference *reference);
    /* s by which it has moved by now, beyond what rf_gain says; `state` is as `turn` left it. */
    double (*rf_delay)(const void *self, const kd_reference *reference, const void *state);
    double (*rf_detail)(const void *self); /* s, its finest feature if it is no sine */
    /* Its parameter "points", if it samples kd_rf.gain that often in a period. The user is warned
     * where that is too coarse. */
    int64_t (*rf_points)(const void *self);
    double (*energy_loss)(const void *self, const kd_reference *reference); /* eV a passage */
    bool induces;       /* its maps kick by a voltage that a profile induces */
    bool takes_windows; /* it can use a buffer that has kd_windows */

    /* A source has one of the first three or `wake_part`, and a KD_PROGRAM only for `z_over_n`,
     * or as ext/variables.h says.
     * Z(f) = integral of W(t) exp(-2 pi i f t) dt;
     * t > 0 is behind the exciting charge, and W > 0 takes energy away. */
    double (*wake)(const void *self, double time); /* V/C; at a step, the mean of both sides */
    void (*impedance)(const void *self, double frequency, double *real, double *imaginary);
    double (*z_over_n)(const void *self);  /* ohm, purely inductive; may follow a program */
    bool (*by_spectrum)(const void *self); /* chooses `impedance` where both it and `wake` are */
    double (*resonance)(const void *self); /* Hz that the bins must resolve */
    /* If `wake` is a sum of modes: their number, and unless NULL themselves. Otherwise 0. */
    int64_t (*modes)(const void *self, kd_mode *modes);
    /* V/C, or V/(C m) for an offset. A transverse part above 0 kicks along the offset. It is NaN
     * where it is not known, and 0 for a part that the source lacks. */
    double (*wake_part)(const void *self, kd_wake_part part, double time);

    /* Since 1.1 */
    /* The plugin's table of that name, from a header in kickdrift/ext, or NULL. This is the last
     * member for good: every new ability is such a table. */
    const void *(*extension)(const char *name);
};

static inline const void *kd_plugin_extension(const kd_plugin *plugin, const char *name)
{
    return plugin->extension ? plugin->extension(name) : NULL;
}

/* A plugin ends with:  const kd_plugin KD_PLUGIN = {KD_PLUGIN_HEADER, .kind = ..., ...}; */
#define KD_HIDDEN __attribute__((visibility("hidden")))
extern __attribute__((visibility("default"))) const kd_plugin kd_plugin_entry;
extern KD_HIDDEN const kd_plugin kd_plugin_single;
extern KD_HIDDEN const kd_code kd_code_double, kd_code_single;

#if !defined(KD_HAS_KERNEL)
#define KD_PLUGIN kd_plugin_entry
#define KD_PLUGIN_HEADER .abi_version = KD_ABI_VERSION, .size = sizeof(kd_plugin)
#elif KD_SINGLE
#define KD_PLUGIN kd_plugin_single
#define KD_PLUGIN_HEADER                                                                           \
    .abi_version = KD_ABI_VERSION, .size = sizeof(kd_plugin), .code = &kd_code_single
#else
#define KD_PLUGIN kd_plugin_entry
#define KD_PLUGIN_HEADER                                                                           \
    .abi_version = KD_ABI_VERSION, .size = sizeof(kd_plugin), .code = &kd_code_double,             \
    .single = &kd_plugin_single
#endif

#ifdef __cplusplus
}
#endif

#endif
