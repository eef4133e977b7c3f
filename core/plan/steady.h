/* Keeps the constants that are the same from turn to turn, so that a row is only brought up to
 * date. A row carries a stamp: the revision of the steady constants in it, or 0 if it has none. */
#pragma once

#include "core/model/model.h"

/* Bytes of a row. */
typedef struct {
    uint32_t from, size;
} kd_span;

enum { KD_LOGGED_CHANGES = 64 };

typedef struct {
    char *row; /* NULL until the reference first stands still */
    kd_reference made_for;
    bool valid;
    GPtrArray *restless; /* the elements and companions whose `turn` runs in every turn */
    uint64_t revision, logged_since;
    kd_span log[KD_LOGGED_CHANGES]; /* what made each of the last revisions */
} kd_steady;

void kd_steady_clear(kd_steady *steady);

/* Makes the steady constants if need be. Returns false if this turn has none, as on a ramp. */
bool kd_steady_prepare(kd_steady *steady, const kd_model *model, const kd_clock *clock);
/* After the values of one element have changed. */
void kd_steady_refresh(kd_steady *steady, const kd_element *element);

/* Lists what has changed since that stamp, and returns the count; or -1 for the whole row. */
int kd_steady_list_changes(const kd_steady *steady, uint64_t stamp,
                           kd_span changes[KD_LOGGED_CHANGES]);
/* Copies those changes into a row, and stamps it. */
void kd_steady_catch_up(const kd_steady *steady, char *row, size_t size, uint64_t *stamp);

static inline kd_span kd_span_of(const kd_element *element)
{
    return (kd_span){element->binding.constants, (uint32_t)element->constants_size};
}
