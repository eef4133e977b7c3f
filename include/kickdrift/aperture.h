/* The dynamic aperture and the momentum acceptance of a ring, for each of many settings. The rules
 * of kickdrift.h hold here too, and docs/aperture.md explains the results. */
#ifndef KICKDRIFT_APERTURE_H
#define KICKDRIFT_APERTURE_H

#include <kickdrift/ensemble.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct kd_aperture kd_aperture;

/* Start from zeros, which are the defaults, and set `size`; the struct only grows at its end. */
typedef struct kd_aperture_options {
    size_t size;    /* sizeof(kd_aperture_options) */
    int64_t angles; /* rays from 0 to pi; 19 */
    int64_t steps;  /* particles on each; 64 */
    double reach;   /* the amplitude of the last; a little beyond where they are soon lost */
    /* m, normalised and rms. With them amplitudes are in beam sizes, and otherwise in m. */
    double emittances[2];
    /* The elements before which the momentum acceptance is found, as a name with * and ?; the
     * first. */
    const char *places;
    bool frequency_map;
} kd_aperture_options;

/* Each member is tracked for its lattice's "turns", or 1,000, and the lattice's beam is not used.
 * The members may also vary "delta", the relative momentum of the rays. With NULL for them the
 * lattice itself is the only one. Either of the options may be NULL too. */
kd_aperture *kd_aperture_new(const kd_lattice *lattice, const kd_members *members,
                             const kd_registry *registry, const kd_aperture_options *options,
                             const kd_ensemble_options *ensemble_options, kd_error **error);
void kd_aperture_free(kd_aperture *aperture);

/* Tracks the members that are not done. One that fails does not hold up the others: the call fails
 * at its end, and names it. One whose motion is not stable has an aperture of 0, and a warning. */
bool kd_aperture_find(kd_aperture *aperture, kd_error **error);
/* Takes the oldest warning, which the caller frees, or returns NULL. */
char *kd_aperture_take_warning(kd_aperture *aperture);
/* It tells of the members, the device and the input files. */
const kd_ensemble *kd_aperture_get_ensemble(const kd_aperture *aperture);

typedef struct kd_aperture_result {
    const char *name, *unit;
    int rank;
    const char *axes[3]; /* of "member", "angle", "step", "place" and "side" */
    int64_t shape[3];
    /* The last axis changes fastest. They are NaN until they are found, and until "turns" reaches
     * its end they hold for so many. The progress callback may read them. */
    const double *values;
} kd_aperture_result;

/* These last as long as the aperture; NULL past the last. */
const kd_aperture_result *kd_aperture_get_result(const kd_aperture *aperture, size_t index);
const char *kd_aperture_get_place(const kd_aperture *aperture, size_t index);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
