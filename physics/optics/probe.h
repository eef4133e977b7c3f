/* Takes a few particles round the ring once, through the plugins' own loops, to find the map of a
 * turn and its derivatives. Only maps run, with no intensity and with the buffers as they start, so
 * the particles meet nothing collective; and none is lost.
 *
 * The coordinates are x, px, y, py, -beta c dt and dE/(beta p), which are canonical pairs. */
#pragma once

#include "core/plan/schedule.h"
#include "physics/rf/bucket.h"

enum { KD_AXES = 6, KD_TIME_AXIS = 4, KD_ENERGY_AXIS = 5 };

typedef struct {
    double item[KD_AXES];
} kd_point;

/* Where a point has gone, and by how much each coordinate (row) follows each at the start. */
typedef struct {
    kd_point image;
    double slope[KD_AXES][KD_AXES];
} kd_jet;

/* What a map that radiates adds at a point: on average, and for one standard deviation. */
typedef struct kd_emitter kd_emitter;
void kd_emitter_act(const kd_emitter *emitter, kd_point at, kd_point *mean, kd_point *rms);

typedef struct {
    /* The maps do not change what is held. The image of a held dt has the sum of what they would
     * add. With a held energy nothing radiates, and no magnet is tapered. */
    bool holds_time, holds_energy;
    double wide_step;   /* if not 0, the derivatives along the time axis are means over +- this */
    int finer[KD_AXES]; /* each axis's usual step is divided by 4 so many times */
    /* If not NULL, it sees the jet after each element and each map. `done` is the element that has
     * just been finished, or -1. */
    void (*watch)(void *user, int done, const kd_jet *jet);
    /* If not NULL, it sees the jet after each map, and before `watch` does. */
    void (*watch_map)(void *user, const kd_stage *stage, const kd_jet *jet);
    /* If not NULL, it sees the jet before each map that radiates. */
    void (*watch_emission)(void *user, const kd_emitter *emitter, const kd_jet *jet);
    void *user;
} kd_lap;

/* A thin linear kick at an element's entry, away from its centre. */
typedef struct {
    int element;
    double center_x, center_y; /* m */
    double xx, xy, yy;         /* 1/m */
} kd_lens;

typedef struct kd_probe kd_probe;

kd_probe *kd_probe_new(const kd_lattice *lattice, const kd_registry *registry, int64_t turn,
                       GError **error);
/* One for laps that hold the energy, for which the ring need not be tapered. */
kd_probe *kd_probe_new_transverse(const kd_lattice *lattice, const kd_registry *registry,
                                  int64_t turn, GError **error);
void kd_probe_free(kd_probe *probe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_probe, kd_probe_free)

/* All later laps meet these, which are in the order of their elements. It takes the array. */
void kd_probe_take_lenses(kd_probe *probe, GArray *lenses);
bool kd_probe_has_lenses(const kd_probe *probe);

const kd_model *kd_probe_get_model(const kd_probe *probe);
const kd_reference *kd_probe_get_reference(const kd_probe *probe);
/* s, of the strongest RF system; 0 without any. */
double kd_probe_get_rf_period(const kd_probe *probe);
/* Whether any map radiates. */
bool kd_probe_radiates(const kd_probe *probe);
/* Of the RF and the losses, if the ring radiates in its magnets; otherwise NULL. */
kd_survey *kd_probe_get_radiating_survey(const kd_probe *probe);
/* What takes a coordinate to the unit of its column. */
double kd_probe_get_unit(const kd_probe *probe, int axis);
/* The relative momentum offset of a point. */
double kd_probe_get_delta(const kd_probe *probe, kd_point point);

/* Sets `finer`, so that the map about `start` is as linear over the steps as rounding lets it be.
 * Steps that suit one place are far too long at a waist, or in a field that is as narrow as a flat
 * beam. */
void kd_probe_choose_steps(kd_probe *probe, kd_lap *lap, kd_point start);

bool kd_probe_run(kd_probe *probe, const kd_lap *lap, kd_point start, kd_jet *end, GError **error);

/* Whether it is a map that may change px or py, and so the optics. */
bool kd_stage_deflects(const kd_stage *stage);
