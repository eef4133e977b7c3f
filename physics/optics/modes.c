#include "modes.h"

#include "chromaticity.h"

#include <math.h>
#include <string.h>

static const kd_place *root_of(const kd_probe *probe)
{
    return &kd_probe_get_model(probe)->reader.root;
}

/* Newton's method, until rounding stops it. */
bool kd_close_orbit(kd_probe *probe, kd_modes *found, GError **error)
{
    enum { MOST_STEPS = 100 };
    const double longest = 0.01, enough = 1e-8; /* m or rad */
    const int n = 2 * found->count;
    double before = INFINITY;
    for (int step = 0; step < MOST_STEPS; step++) {
        if (!kd_probe_run(probe, &found->lap, found->orbit, &found->turn, error))
            return false;
        kd_point move = {{0}};
        for (int i = 0; i < n; i++)
            move.item[i] = found->turn.image.item[i] - found->orbit.item[i];
        if (!kd_solve_fixed_point(&found->turn, n, &move))
            break;
        double size = 0;
        for (int i = 0; i < n; i++)
            size = fmax(size, fabs(move.item[i]) * (i == KD_TIME_AXIS ? 1e-3 : 1));
        if (size < 1e-16 || (size < enough && size > before / 4))
            return true;
        for (int i = 0; i < n; i++)
            found->orbit.item[i] += move.item[i] * fmin(1, longest / size);
        before = size;
    }
    return kd_fail_at(error, root_of(probe),
                      "no closed orbit was found; check that the lattice is a whole ring that "
                      "focuses, and that no tune is a whole number");
}

/* The steps are chosen for the search, and again where it has ended. */
static bool find_orbit(kd_probe *probe, kd_modes *found, GError **error)
{
    const kd_point guess = found->orbit;
    kd_probe_choose_steps(probe, &found->lap, guess);
    if (!kd_close_orbit(probe, found, error))
        return false;
    const kd_lap before = found->lap;
    bool moved = false;
    for (int axis = 0; axis < KD_AXES; axis++)
        moved |= fabs(found->orbit.item[axis] - guess.item[axis]) > 1e-12;
    if (moved)
        kd_probe_choose_steps(probe, &found->lap, found->orbit);
    return memcmp(before.finer, found->lap.finer, sizeof before.finer) == 0 ||
           kd_close_orbit(probe, found, error);
}

static double area_in(const kd_eigenpair *mode, size_t plane)
{
    return cimag(conj(mode->vector[2 * plane]) * mode->vector[2 * plane + 1]);
}

/* Of a conjugate pair that oscillates, one has a positive area. Any other has none. */
static bool normalise(kd_eigenpair *mode)
{
    double area = 0, positions = 0, momenta = 0;
    for (size_t plane = 0; plane < 3; plane++) {
        area += area_in(mode, plane);
        positions += kd_norm(mode->vector[2 * plane]);
        momenta += kd_norm(mode->vector[2 * plane + 1]);
    }
    if (!(area > 1e-5 * sqrt(positions * momenta) && kd_norm(mode->value) < 1.001))
        return false;
    for (int i = 0; i < KD_AXES; i++)
        mode->vector[i] /= sqrt(area);
    return true;
}

/* On the difference or the sum resonance, to within the noise of the derivatives. */
static bool has_twins(const kd_eigenpair *pairs, int count)
{
    const double noise = 3e-8;
    for (int i = 0; i < count; i++)
        for (int k = 0; k < i; k++)
            if (kd_norm(pairs[i].value - pairs[k].value) < noise * noise &&
                fabs(cimag(pairs[i].value)) > 1e-5)
                return true;
    return false;
}

static bool is_coupled(const kd_jet *m)
{
    bool coupled = false;
    for (int x = 0; x < 2; x++)
        for (int y = 2; y < 4; y++)
            coupled |= m->slope[x][y] != 0 || m->slope[y][x] != 0;
    return coupled;
}

/* Rounding would mix twins at random. A very weak lens in x parts them, as near to the planes as
 * they can be; the eigenvalues stay those without it. */
static bool part_twins(const kd_jet *turn, int count, kd_eigenpair *pairs)
{
    kd_jet focused = *turn;
    kd_eigenpair parted[KD_AXES];
    const double over_beta = sqrt(fabs(turn->slope[1][0] / turn->slope[0][1]));
    for (int k = 0; k < count; k++)
        focused.slope[1][k] -= 2e-6 * (isnormal(over_beta) ? over_beta : 1) * turn->slope[0][k];
    if (!kd_find_eigenpairs(&focused, count, parted))
        return false;
    for (int i = 0; i < count; i++) {
        const kd_eigenpair *nearest = pairs;
        for (int k = 1; k < count; k++)
            if (kd_norm(pairs[k].value - parted[i].value) <
                kd_norm(nearest->value - parted[i].value))
                nearest = &pairs[k];
        parted[i].value = nearest->value;
    }
    memcpy(pairs, parted, (size_t)count * sizeof *pairs);
    return true;
}

/* Where two modes have equal shares of a plane, their tunes decide and not the rounding. */
static bool belongs_more(const kd_eigenpair *one, const kd_eigenpair *other, size_t plane)
{
    const double lead = area_in(one, plane) - area_in(other, plane);
    return fabs(lead) > 1e-6 ? lead > 0 : creal(one->value) < creal(other->value);
}

bool kd_sort_modes(const kd_probe *probe, kd_modes *found, GError **error)
{
    kd_eigenpair pairs[KD_AXES];
    int count = 0;
    bool solved = kd_find_eigenpairs(&found->turn, 2 * found->count, pairs);
    found->degenerate = solved && has_twins(pairs, 2 * found->count);
    if (found->degenerate && is_coupled(&found->turn))
        solved = part_twins(&found->turn, 2 * found->count, pairs);
    for (int i = 0; solved && i < 2 * found->count; i++)
        if (normalise(&pairs[i]))
            pairs[count++] = pairs[i];
    if (count != found->count) {
        const kd_jet *m = &found->turn;
        return kd_fail_at(error, root_of(probe),
                          "the motion is not stable: the traces of the one-turn matrix are %.6g in "
                          "x, %.6g in y and %.6g in dt, and each must lie within 2 of 0, off a sum "
                          "resonance; check the focusing",
                          m->slope[0][0] + m->slope[1][1], m->slope[2][2] + m->slope[3][3],
                          found->count > 2 ? m->slope[4][4] + m->slope[5][5] : 2);
    }
    /* Each plane, from the last, takes the mode that has most of its area there. */
    for (int plane = count - 1; plane >= 0; plane--) {
        int best = 0;
        for (int i = 0; i <= plane; i++)
            best = belongs_more(&pairs[i], &pairs[best], (size_t)plane) ? i : best;
        found->modes[plane] = pairs[best];
        pairs[best] = pairs[plane];
    }
    return true;
}

bool kd_find_transverse_modes(kd_probe *probe, kd_point guess, kd_modes *found, GError **error)
{
    *found =
        (kd_modes){.lap = {.holds_time = true, .holds_energy = true}, .orbit = guess, .count = 2};
    return find_orbit(probe, found, error) && kd_sort_modes(probe, found, error);
}

kd_point kd_find_dispersion(const kd_modes *transverse)
{
    kd_point change = {{[KD_ENERGY_AXIS] = 1}};
    for (int i = 0; i < KD_TIME_AXIS; i++)
        change.item[i] = transverse->turn.slope[i][KD_ENERGY_AXIS];
    (void)kd_solve_fixed_point(&transverse->turn, KD_TIME_AXIS,
                               &change); /* as it was for the orbit */
    return change;
}

/* A particle that starts on the axis may be far from an orbit off momentum, so where that fails the
 * orbit is followed out from the reference's. */
bool kd_hold_momentum(kd_probe *probe, double delta, kd_modes *found, GError **error)
{
    enum { STEPS = 16 };
    const kd_reference *at = kd_probe_get_reference(probe);
    const kd_point axis = {{[KD_ENERGY_AXIS] = kd_energy_at(at, delta)}};
    if (kd_find_transverse_modes(probe, axis, found, NULL))
        return true;
    kd_point guess = {{0}};
    for (int step = 1; step <= STEPS && kd_find_transverse_modes(probe, guess, found, NULL);
         step++) {
        const kd_point dispersion = kd_find_dispersion(found);
        const double away = kd_energy_at(at, delta * step / STEPS) - guess.item[KD_ENERGY_AXIS];
        for (int i = 0; i < KD_AXES; i++)
            guess.item[i] = found->orbit.item[i] + away * dispersion.item[i];
    }
    guess.item[KD_ENERGY_AXIS] = axis.item[KD_ENERGY_AXIS];
    return kd_find_transverse_modes(probe, guess, found, error);
}

double kd_jet_change(const kd_jet *jet, int axis, const kd_point *change)
{
    double sum = 0;
    for (int i = 0; i < KD_AXES; i++)
        sum += jet->slope[axis][i] * change->item[i];
    return sum;
}

double complex kd_jet_carry(const kd_jet *jet, int axis, const kd_eigenpair *mode)
{
    double complex sum = 0;
    for (int i = 0; i < KD_AXES; i++)
        sum += jet->slope[axis][i] * mode->vector[i];
    return sum;
}

static double slip_of(const kd_modes *transverse)
{
    const kd_point dispersion = kd_find_dispersion(transverse);
    return kd_jet_change(&transverse->turn, KD_TIME_AXIS, &dispersion);
}

bool kd_find_transverse_like(kd_probe *probe, const kd_modes *all, kd_modes *found, GError **error)
{
    enum { MOST_STEPS = 8 };
    kd_point guess = all->orbit;
    if (!kd_probe_get_radiating_survey(probe))
        return kd_find_transverse_modes(probe, guess, found, error);
    guess.item[KD_ENERGY_AXIS] = 0;
    for (int step = 0; step < MOST_STEPS; step++) {
        if (!kd_find_transverse_modes(probe, guess, found, error))
            return false;
        const double away = -found->turn.image.item[KD_TIME_AXIS] / slip_of(found);
        if (!(fabs(away) > 1e-9))
            break;
        guess = found->orbit;
        guess.item[KD_ENERGY_AXIS] += away;
    }
    return true;
}

/* At another phase than its own a particle may stray too far in energy to get round a ring that
 * radiates, so there the traits tell where the bucket is. */
static bool place_in_bucket(const kd_probe *probe, kd_survey *survey, double dt, kd_modes *found)
{
    kd_bucket bucket;
    kd_survey_set_slip_factor(survey, -slip_of(found) / survey->start.circumference);
    if (!kd_survey_find_bucket(survey, dt, 0, &bucket) || !bucket.holds_ramp)
        return false;
    found->orbit.item[KD_TIME_AXIS] = bucket.center / kd_probe_get_unit(probe, KD_TIME_AXIS);
    for (int i = 0; i < survey->model->element_count; i++)
        found->orbit.item[KD_ENERGY_AXIS] +=
            kd_survey_lead(survey, 0, i) * kd_survey_effect(survey, i, bucket.center).energy_gain /
            kd_probe_get_unit(probe, KD_ENERGY_AXIS);
    return true;
}

/* Looks through an RF period for the steepest zero of the energy gain that focuses. `*place`
 * becomes NaN if there is none. */
static bool find_bucket(kd_probe *probe, const kd_modes *transverse, double dt, double *place,
                        GError **error)
{
    enum { SAMPLES = 16 };
    const double period = kd_probe_get_rf_period(probe),
                 unit = kd_probe_get_unit(probe, KD_TIME_AXIS);
    const double slip = slip_of(transverse);
    const double from = (isnan(dt) ? -0.1 * period : dt - period / 2) / unit,
                 step = period / SAMPLES / unit;
    double before = 0, steepest = 0;
    *place = NAN;
    for (int i = 0; period > 0 && i <= SAMPLES; i++) {
        kd_point start = transverse->orbit;
        kd_jet end;
        start.item[KD_TIME_AXIS] = from + i * step;
        if (!kd_probe_run(probe, &(kd_lap){.holds_time = true}, start, &end, error))
            return false;
        const double gain = end.image.item[KD_ENERGY_AXIS],
                     focusing = -slip * (gain - before) / step;
        if (i > 0 && gain * before <= 0 && focusing > steepest * (1 + 1e-6)) {
            steepest = focusing;
            *place = start.item[KD_TIME_AXIS] - step * gain / (gain - before);
        }
        before = gain;
    }
    return true;
}

/* A map may hold a cavity that no trait tells of. Then `found` gets the three modes of its bucket.
 */
static void find_hidden_bucket(kd_probe *probe, double sigma_dt, kd_modes *found)
{
    const double weakest = 2 * G_PI * 1e-4; /* rad a turn; a lens's side effects are below it */
    kd_modes all = {.orbit = found->orbit, .count = 3};
    kd_jet end;
    if (kd_probe_run(probe, &(kd_lap){.holds_time = true}, found->orbit, &end, NULL) &&
        -slip_of(found) * end.slope[KD_ENERGY_AXIS][KD_TIME_AXIS] > weakest * weakest &&
        find_orbit(probe, &all, NULL) && kd_widen_modes(probe, sigma_dt, &all, NULL))
        *found = all;
}

bool kd_find_modes(kd_probe *probe, double dt, double sigma_dt, kd_modes *found, GError **error)
{
    double place = NAN;
    kd_survey *radiating = kd_probe_get_radiating_survey(probe);
    const kd_point guess = {
        {[KD_TIME_AXIS] = isnan(dt) ? 0 : dt / kd_probe_get_unit(probe, KD_TIME_AXIS)}};
    if (!kd_find_transverse_modes(probe, guess, found, error) ||
        (!radiating && !find_bucket(probe, found, dt, &place, error)))
        return false;
    if (!radiating && kd_probe_get_rf_period(probe) == 0)
        find_hidden_bucket(probe, sigma_dt, found);
    if (radiating ? !place_in_bucket(probe, radiating, dt, found) : isnan(place))
        return true;
    if (!radiating)
        found->orbit.item[KD_TIME_AXIS] = place;
    found->lap = (kd_lap){0};
    found->count = 3;
    return find_orbit(probe, found, error) && kd_widen_modes(probe, sigma_dt, found, error);
}

bool kd_widen_modes(kd_probe *probe, double sigma_dt, kd_modes *found, GError **error)
{
    /* The mean slope of the RF over a Gaussian, by Gauss and Hermite's rule of three points. */
    found->lap.wide_step = sqrt(3) * sigma_dt / kd_probe_get_unit(probe, KD_TIME_AXIS);
    const double period = kd_probe_get_rf_period(probe);
    const bool too_long = period > 0 && sigma_dt > period / 4;
    return kd_probe_run(probe, &found->lap, found->orbit, &found->turn, error) &&
           (kd_sort_modes(probe, found, too_long ? NULL : error) ||
            (too_long && kd_fail_at(error, root_of(probe),
                                    "the RF, with its period of %.3g s, does not focus a bunch "
                                    "whose sigma_dt is %g s; shorten it",
                                    period, sigma_dt)));
}

bool kd_find_oscillations(kd_probe *probe, double dt, double sigma_dt, kd_oscillations *found,
                          GError **error)
{
    kd_modes all, transverse;
    if (!kd_find_modes(probe, dt, sigma_dt, &all, error) ||
        !kd_find_transverse_like(probe, &all, &transverse, error))
        return false;
    const kd_point dispersion = kd_find_dispersion(&transverse);
    *found = (kd_oscillations){.bunched = all.count == 3};
    for (int i = 0; i < KD_AXES; i++) {
        const double unit = kd_probe_get_unit(probe, i);
        found->orbit[i] = unit * all.orbit.item[i];
        if (i < KD_TIME_AXIS)
            found->dispersion[i] = dispersion.item[i] / kd_probe_get_unit(probe, KD_ENERGY_AXIS);
        for (size_t k = 0; k < (size_t)all.count; k++) {
            found->modes[i][2 * k] = unit * creal(all.modes[k].vector[i]);
            found->modes[i][2 * k + 1] = unit * cimag(all.modes[k].vector[i]);
        }
    }
    return true;
}
