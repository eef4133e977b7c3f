#pragma once

#include "error.h"

#include <kickdrift/glue/code.h>

/* The plugin of that type and kind, in that precision. An error is placed at `place`. */
const kd_plugin *kd_registry_lookup(const kd_registry *registry, const char *type, kd_kind kind,
                                    kd_precision precision, const kd_place *place, GError **error);

void kd_registry_copy_warnings(const kd_registry *registry, GQueue *warnings);
