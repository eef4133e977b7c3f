/* Errors, and the places in a lattice that they name. A kd_error is a GError. */
#pragma once

#include "room.h"

#include <glib.h>
#include <kickdrift/kickdrift.h>

/* A path through a document. The root's key is the file's name; an item of a list has no key. */
typedef struct kd_place {
    const struct kd_place *parent;
    const char *key;
    int64_t index;
} kd_place;

#define KD_AT_KEY(place, name) (&(const kd_place){(place), (name), 0})
#define KD_AT_INDEX(place, number) (&(const kd_place){(place), NULL, (int64_t)(number)})

/* As in "ring.json: elements[2].voltage: message". */
char *kd_place_message(const kd_place *place, const char *format, va_list arguments)
    G_GNUC_PRINTF(2, 0);

void kd_set_error(GError **error, kd_error_kind kind, const char *format, ...) G_GNUC_PRINTF(3, 4);
void kd_set_error_at(GError **error, const kd_place *place, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void kd_warn_at(GQueue *warnings, const kd_place *place, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Both are false, for `return kd_fail(...)`. */
#define kd_fail(...) (kd_set_error(__VA_ARGS__), false)
#define kd_fail_at(...) (kd_set_error_at(__VA_ARGS__), false)

/* The index of `given` among the words: as it is written, or else of the only one that differs in
 * letter case alone. -1 if there is none. */
int kd_find_word(const char *given, const GPtrArray *words);
/* 'did you mean "x"?' if one of the words is close to `given`, else a list of them all. */
char *kd_suggest(const char *given, const GPtrArray *words);

static inline GError **kd_gerror(kd_error **error)
{
    return (GError **)error;
}

/* `names` is a list with commas, of which item `index` was NULL. */
void kd_refuse_null(kd_error **error, const char *function, const char *names, size_t index);

/* A public function opens with one of these, and returns `result` if one of the pointers is NULL.
 * The second is for those that allocate, and also returns if memory has run out. */
#define KD_REQUIRE(error, result, ...)                                                             \
    do {                                                                                           \
        const void *const required[] = {__VA_ARGS__};                                              \
        for (size_t which = 0; which < G_N_ELEMENTS(required); which++)                            \
            if (!required[which]) {                                                                \
                kd_refuse_null(error, __func__, #__VA_ARGS__, which);                              \
                return result;                                                                     \
            }                                                                                      \
    } while (0)
#define KD_ENTER(error, result, ...)                                                               \
    do {                                                                                           \
        if (!kd_check_room_for_call(kd_gerror(error)))                                             \
            return result;                                                                         \
        KD_REQUIRE(error, result, __VA_ARGS__);                                                    \
    } while (0)
