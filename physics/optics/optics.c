/* The figures and the table of `kickdrift optics`. */
#include "chromaticity.h"
#include "phases.h"
#include "scattering.h"

#include "core/support/host.h"

#include <math.h>
#include <string.h>

enum {
    TUNE,
    CHROMATICITY = TUNE + 2,
    SYNCHROTRON_TUNE = CHROMATICITY + 2,
    COMPACTION,
    SLIP_FACTOR,
    GAMMA_TRANSITION,
    CIRCUMFERENCE,
    ENERGY_LOSS,
    DAMPING_TIME,
    EMITTANCE = DAMPING_TIME + 3,
    SIGMA_DELTA = EMITTANCE + 2,
    SIGMA_DT,
    BUNCH_LENGTH,
    SCATTERING_RATE,
    COULOMB_LOGARITHM = SCATTERING_RATE + 3,
    FIGURES
};
static const char *const figure_names[FIGURES] = {"tune_x",
                                                  "tune_y",
                                                  "chromaticity_x",
                                                  "chromaticity_y",
                                                  "synchrotron_tune",
                                                  "momentum_compaction",
                                                  "slip_factor",
                                                  "gamma_transition",
                                                  "circumference",
                                                  "energy_loss",
                                                  "damping_time_x",
                                                  "damping_time_y",
                                                  "damping_time_z",
                                                  "emittance_x",
                                                  "emittance_y",
                                                  "sigma_delta",
                                                  "sigma_dt",
                                                  "bunch_length",
                                                  "scattering_rate_x",
                                                  "scattering_rate_y",
                                                  "scattering_rate_z",
                                                  "coulomb_logarithm"};

enum {
    S,
    ORBIT,
    BETA = ORBIT + KD_AXES,
    ALPHA = BETA + 2,
    PHASE = ALPHA + 2,
    DISPERSION = PHASE + 2,
    COLUMNS = DISPERSION + 4
};
static const char *const column_names[COLUMNS] = {"s",
                                                  "x",
                                                  "px",
                                                  "y",
                                                  "py",
                                                  "dt",
                                                  "dE",
                                                  "beta_x",
                                                  "beta_y",
                                                  "alpha_x",
                                                  "alpha_y",
                                                  "phase_x",
                                                  "phase_y",
                                                  "dispersion_x",
                                                  "dispersion_px",
                                                  "dispersion_y",
                                                  "dispersion_py"};

struct kd_optics {
    double figures[FIGURES];
    GPtrArray *names; /* of the rows */
    double *table;    /* column after column */
    GQueue warnings;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_optics, kd_optics_free)

typedef struct {
    kd_optics *optics;
    kd_probe *probe;
    kd_modes modes;
    kd_point dispersion; /* at the start, for a unit of delta */
    kd_phases phases;
    kd_equilibrium settled;
} survey;

static double *cell(const kd_optics *optics, int column, int row)
{
    return optics->table + (size_t)column * optics->names->len + (size_t)row;
}

/* The share of its area at the start that radiation has left to a mode. */
static double area_left(const survey *s, const kd_jet *jet, const kd_eigenpair *mode)
{
    double area = 0;
    if (s->modes.count < 3 || !kd_probe_radiates(s->probe))
        return 1;
    for (int q = 0; q < KD_AXES; q += 2)
        area += cimag(conj(kd_jet_carry(jet, q, mode)) * kd_jet_carry(jet, q + 1, mode));
    return area;
}

/* With coupling these are Mais and Ripken's functions, of each mode in its own plane. */
static void note_modes(survey *s, int row, const kd_jet *jet)
{
    double complex positions[2][2];
    for (int mode = 0; mode < 2; mode++)
        for (int plane = 0; plane < 2; plane++)
            positions[mode][plane] = kd_jet_carry(jet, 2 * plane, &s->modes.modes[mode]);
    (row == 0 ? kd_phases_start : kd_phases_advance)(&s->phases, positions);
    for (int plane = 0; row >= 0 && plane < 2; plane++) {
        const double complex position = positions[plane][plane];
        const double area = area_left(s, jet, &s->modes.modes[plane]);
        *cell(s->optics, BETA + plane, row) = kd_norm(position) / area;
        *cell(s->optics, ALPHA + plane, row) =
            -creal(conj(position) * kd_jet_carry(jet, 2 * plane + 1, &s->modes.modes[plane])) /
            area;
        *cell(s->optics, PHASE + plane, row) = kd_phases_get(&s->phases, plane);
    }
    for (int axis = 0; row >= 0 && axis < KD_AXES; axis++) {
        const bool slips = row > 0 && axis == KD_TIME_AXIS && s->modes.lap.holds_time;
        *cell(s->optics, ORBIT + axis, row) =
            kd_probe_get_unit(s->probe, axis) *
            (jet->image.item[axis] + (slips ? s->modes.orbit.item[axis] : 0));
    }
}

static void watch_modes(void *user, int done, const kd_jet *jet)
{
    note_modes(user, done < 0 ? -1 : done + 1, jet);
}

static void watch_dispersion(void *user, int done, const kd_jet *jet)
{
    const survey *s = user;
    for (int axis = 0; done >= 0 && axis < KD_TIME_AXIS; axis++)
        *cell(s->optics, DISPERSION + axis, done + 1) = kd_jet_change(jet, axis, &s->dispersion);
}

static bool follow_modes(survey *s, GError **error)
{
    kd_jet jet = {.image = s->modes.orbit};
    for (int axis = 0; axis < KD_AXES; axis++)
        jet.slope[axis][axis] = 1;
    note_modes(s, 0, &jet);
    kd_lap lap = s->modes.lap;
    lap.watch = watch_modes;
    lap.user = s;
    if (!kd_probe_run(s->probe, &lap, s->modes.orbit, &jet, error))
        return false;
    /* The count gives the whole part. Axes that end upside down add half a turn, and a single map
     * may hide whole turns, and so seem to go backwards. */
    for (int plane = 0; plane < 2; plane++) {
        const double counted =
            kd_phases_get(&s->phases, plane) + (creal(s->phases.axis) < 0 ? 0.5 : 0);
        const double fraction = carg(s->modes.modes[plane].value) / (2 * G_PI),
                     tune = fraction + round(counted - fraction);
        s->optics->figures[TUNE + plane] = tune - fmin(0, floor(tune));
    }
    s->optics->figures[SYNCHROTRON_TUNE] =
        s->modes.count == 3 ? fabs(carg(s->modes.modes[2].value)) / (2 * G_PI) : NAN;
    return true;
}

/* m by which errors lengthen the orbit of the reference momentum. The compaction leaves that out,
 * so that there it is the slip factor plus 1/gamma^2, as in MAD-X and in a `drift`. */
static double find_detour(const survey *s, const kd_modes *transverse, double delta)
{
    kd_modes central = *transverse;
    return s->modes.count < 3 && (delta == 0 || kd_hold_momentum(s->probe, 0, &central, NULL))
               ? -central.turn.image.item[KD_TIME_AXIS]
               : 0;
}

static bool follow_dispersion(survey *s, kd_modes transverse, double delta, GError **error)
{
    const kd_reference *at = kd_probe_get_reference(s->probe);
    double *figures = s->optics->figures;
    const double speed =
        (1 + delta) / (1 + at->beta * at->beta * kd_energy_at(at, delta)); /* relative */
    s->dispersion = kd_find_dispersion(&transverse);
    for (int axis = 0; axis < KD_AXES; axis++)
        s->dispersion.item[axis] *= speed;
    for (int axis = 0; axis < KD_TIME_AXIS; axis++)
        *cell(s->optics, DISPERSION + axis, 0) = s->dispersion.item[axis];
    figures[CIRCUMFERENCE] = at->circumference;
    figures[SLIP_FACTOR] =
        -kd_jet_change(&transverse.turn, KD_TIME_AXIS, &s->dispersion) / at->circumference;
    /* The path is the speed times the period, and d(ln speed)/d(delta) = 1/(gamma^2 (1 + delta)).
     */
    const double gamma = at->gamma * (1 + delta) / speed;
    const double period =
        1 - (transverse.turn.image.item[KD_TIME_AXIS] + find_detour(s, &transverse, delta)) /
                at->circumference; /* relative */
    figures[COMPACTION] = speed * (figures[SLIP_FACTOR] + period / (gamma * gamma * (1 + delta)));
    figures[GAMMA_TRANSITION] = figures[COMPACTION] > 1e-12 ? 1 / sqrt(figures[COMPACTION]) : NAN;
    transverse.lap.watch = watch_dispersion;
    transverse.lap.user = s;
    return kd_probe_run(s->probe, &transverse.lap, transverse.orbit, &transverse.turn, error);
}

static bool lay_out_rows(kd_optics *optics, const kd_model *model, GError **error)
{
    for (int i = 0; i <= model->element_count; i++)
        g_ptr_array_add(optics->names,
                        g_strdup(i < model->element_count ? model->elements[i].name : "(end)"));
    if (!(optics->table = kd_host_allocate((double)optics->names->len * COLUMNS * sizeof(double))))
        return kd_fail(error, KD_ERROR_RUN, "no memory for the table of the optics");
    for (int i = 0; i < model->element_count; i++)
        *cell(optics, S, i + 1) = *cell(optics, S, i) + model->elements[i].length;
    return true;
}

static bool follow_radiation(survey *s, bool held, GError **error)
{
    const kd_survey *radiating = kd_probe_get_radiating_survey(s->probe);
    double *figures = s->optics->figures;
    kd_equilibrium found;
    if (!kd_find_equilibrium(s->probe, &s->modes, &found, error))
        return false;
    s->settled = found;
    figures[ENERGY_LOSS] = found.energy_loss;
    memcpy(figures + DAMPING_TIME, found.damping_times, sizeof found.damping_times);
    memcpy(figures + EMITTANCE, found.beam.emittances, 2 * sizeof(double));
    figures[SIGMA_DELTA] = found.sigma_delta;
    figures[SIGMA_DT] = found.sigma_dt;
    figures[BUNCH_LENGTH] = found.sigma_dt / fabs(kd_probe_get_unit(s->probe, KD_TIME_AXIS));
    if (radiating && !held && s->modes.count < 3) {
        figures[ENERGY_LOSS] = radiating->radiated;
        kd_warn_at(&s->optics->warnings, &radiating->model->reader.root,
                   "no RF bucket restores the %g eV of a turn, so these are the optics without "
                   "radiation; add a cavity, or raise its voltage",
                   radiating->ramp_gain);
    }
    return true;
}

static bool follow_scattering(const survey *s, const kd_modes *transverse, GError **error)
{
    kd_scattering found;
    if (!kd_find_scattering(s->probe, &s->modes, transverse, &s->settled, &found, error))
        return false;
    memcpy(s->optics->figures + SCATTERING_RATE, found.rates, sizeof found.rates);
    s->optics->figures[COULOMB_LOGARITHM] = found.logarithm;
    return true;
}

static bool fill(kd_optics *optics, kd_probe *probe, double delta, GError **error)
{
    survey s = {.optics = optics, .probe = probe};
    if (!lay_out_rows(optics, kd_probe_get_model(probe), error) ||
        !(isnan(delta) ? kd_find_modes(probe, NAN, 0, &s.modes, error)
                       : kd_hold_momentum(probe, delta, &s.modes, error)))
        return false;
    kd_modes transverse = s.modes;
    if (!follow_modes(&s, error) || !follow_radiation(&s, !isnan(delta), error) ||
        (s.modes.count == 3 && !kd_find_transverse_like(probe, &s.modes, &transverse, error)))
        return false;
    delta = kd_probe_get_delta(probe, transverse.orbit);
    return follow_dispersion(&s, transverse, delta, error) &&
           follow_scattering(&s, &transverse, error) &&
           kd_find_chromaticity(probe, &transverse, delta, optics->figures + CHROMATICITY, error);
}

kd_optics *kd_optics_new(const kd_lattice *lattice, const kd_registry *registry, double delta,
                         kd_error **error)
{
    KD_ENTER(error, NULL, lattice, registry);
    return kd_optics_new_in_turn(lattice, registry, 0, delta, error);
}

kd_optics *kd_optics_new_in_turn(const kd_lattice *lattice, const kd_registry *registry,
                                 int64_t turn, double delta, kd_error **error)
{
    KD_ENTER(error, NULL, lattice, registry);
    if (turn < 0 || turn > (int64_t)KD_MAX_TURNS) {
        kd_set_error(kd_gerror(error), KD_ERROR_INPUT,
                     "there is no turn %" G_GINT64_FORMAT "; give 0 to %g", turn, KD_MAX_TURNS);
        return NULL;
    }
    if (fabs(delta) >= 1) {
        kd_set_error(kd_gerror(error), KD_ERROR_INPUT,
                     "a delta of %g is out of range; give a relative momentum between -1 and 1",
                     delta);
        return NULL;
    }
    g_autoptr(kd_probe) probe = (isnan(delta) ? kd_probe_new : kd_probe_new_transverse)(
        lattice, registry, turn, kd_gerror(error));
    g_autoptr(kd_optics) optics = g_new0(kd_optics, 1);
    optics->names = g_ptr_array_new_with_free_func(g_free);
    if (!probe || !fill(optics, probe, delta, kd_gerror(error)))
        return NULL;
    for (const GList *link = kd_probe_get_model(probe)->warnings.head; link; link = link->next)
        g_queue_push_tail(&optics->warnings, g_strdup(link->data));
    kd_registry_copy_warnings(registry, &optics->warnings);
    return g_steal_pointer(&optics);
}

char *kd_optics_take_warning(kd_optics *optics)
{
    KD_REQUIRE(NULL, NULL, optics);
    return g_queue_pop_head(&optics->warnings);
}

void kd_optics_free(kd_optics *optics)
{
    if (!optics)
        return;
    g_ptr_array_unref(optics->names);
    kd_host_free(optics->table);
    g_queue_clear_full(&optics->warnings, g_free);
    g_free(optics);
}

const char *kd_optics_get_figure(const kd_optics *optics, size_t index, double *value)
{
    KD_REQUIRE(NULL, NULL, optics);
    if (value)
        *value = index < FIGURES ? optics->figures[index] : NAN;
    return index < FIGURES ? figure_names[index] : NULL;
}

const char *kd_optics_get_row(const kd_optics *optics, size_t index)
{
    KD_REQUIRE(NULL, NULL, optics);
    return index < optics->names->len ? optics->names->pdata[index] : NULL;
}

const char *kd_optics_get_column(const kd_optics *optics, size_t index, const double **values)
{
    KD_REQUIRE(NULL, NULL, optics);
    if (values)
        *values = index < COLUMNS ? cell(optics, (int)index, 0) : NULL;
    return index < COLUMNS ? column_names[index] : NULL;
}
