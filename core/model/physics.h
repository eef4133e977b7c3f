/* What the core asks of the physics above it, which hands this table down. */
#pragma once

#include "model.h"

/* What kd_setup.watch_rf returns. It shows the RF of the turn for which it is open. */
struct kd_watch {
    kd_rf rf; /* first, so that the plugin's pointer leads back here */
    void (*open)(kd_watch *watch, const kd_clock *clock, const char *states);
    void (*close)(kd_watch *watch);
};

struct kd_physics {
    /* Round a plugin's `create`: the first adds the services beyond stages and buffers. */
    bool (*open)(kd_setup *setup, const kd_clock *clock);
    void (*close)(kd_setup *setup);
    const void *(*extension)(const char *name);
    kd_watch *(*new_watch)(kd_setup *setup);

    /* Adds the copies of the lattice's "spread" to the sequence, before any element is read. */
    bool (*spread)(kd_model *model, GError **error);
    /* Finds the extremes of the formulas that follow programs, or a turn in which one fails. */
    bool (*survey_formulas)(kd_model *model, GError **error);
    /* Once the stages are listed: tapers the ring, and refuses radiation that would be wrong. */
    bool (*settle_radiation)(kd_model *model, GError **error);
    /* Likewise: refuses cavities that do not fit their RF elements. */
    bool (*check_stations)(kd_model *model, GError **error);
    /* These look through the lattice's turns, and warn: as the elements' `review` asks; and, before
     * there is a beam, where the RF holds none or an element's premises fail. */
    void (*review)(kd_model *model);
    void (*review_start)(kd_model *model);
    /* Shows an element a buffer, and returns whether it warned. */
    bool (*inspect)(kd_model *model, const kd_element *element, const void *contents,
                    const kd_reference *reference);
    /* Refuses or warns if floats are too coarse for a beam of that reach (s) and spread (eV). */
    bool (*judge_precision)(kd_model *model, const kd_reference *reference, double farthest,
                            double rms_dE, GError **error);
};
