/* One run of a plugin's `create`: creation.c runs it, and services.c has what it may call. */
#pragma once

#include "physics.h"

#include <kickdrift/ext/grids.h>

typedef struct {
    kd_setup services; /* first, so that the plugin's pointer leads back here */
    kd_model *model;
    kd_element *element; /* NULL for a source */
    const kd_instance *instance;
    struct kd_matching *matching; /* what the physics keeps during the call */
    GError *error;
} creation;

static inline creation *of(kd_setup *setup)
{
    return (creation *)setup;
}

/* For services that need the slip factor. */
bool kd_require_compaction(kd_setup *setup);

/* For what only the plugin's author can mend. */
static inline bool require(kd_setup *setup, bool holds, const char *rule, const char *subject)
{
    if (!holds)
        setup->fail(setup, NULL, "broken plugin \"%s\": %s%s", of(setup)->instance->plugin->type,
                    rule, subject);
    return holds && !of(setup)->error;
}

/* Finds the beam's columns for those of an element's kernel. */
bool kd_bind_columns(kd_setup *setup, kd_element *element);

/* guests.c: as kd_ext_guests.add_map; and, after `create`, finds the data of such a stage. */
bool kd_add_guest_map(kd_setup *setup, const char *type, const char *function);
bool kd_bind_guest(kd_setup *setup, kd_stage *stage);

/* The stage stays valid until the next one is added. */
kd_stage *kd_add_stage(kd_setup *setup, kd_stage_kind kind, int64_t every);
/* Binds the buffer of that name in KD_BUFFERS, if there is one. */
bool kd_point_at(kd_setup *setup, const kd_store *store);

extern const kd_setup kd_element_services;
extern const kd_ext_grids kd_grid_services;
