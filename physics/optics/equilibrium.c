/* Chao's method: each emission is seen in the basis of the modes, as they are where it happens.
 *
 * The damping is gathered in the same way. The one-turn matrix has it too, but a proton's 1e-9 a
 * turn is lost in the noise of that. */
#include "equilibrium.h"

#include <math.h>

typedef struct {
    double item[KD_AXES][KD_AXES];
} matrix;

typedef struct {
    const kd_modes *modes;
    double loss;      /* along the energy axis */
    double shrunk[3]; /* the share of its area that each mode has lost */
    matrix diffusion; /* in the modes' amplitudes at the start */
} tally;

/* Its columns are the real and imaginary parts of the modes, as `jet` has carried them. */
static kd_jet basis_at(const kd_modes *modes, const kd_jet *jet)
{
    kd_jet basis = {0};
    for (int axis = 0; axis < KD_AXES; axis++)
        for (int k = 0; k < KD_AXES; k += 2) {
            const double complex entry = kd_jet_carry(jet, axis, &modes->modes[k / 2]);
            basis.slope[axis][k] = creal(entry);
            basis.slope[axis][k + 1] = cimag(entry);
        }
    return basis;
}

/* The amplitudes that the mean emission adds for a unit of one of them. */
static kd_point respond(const kd_emitter *emitter, kd_point orbit, const kd_jet *basis, int column)
{
    const double step = 1e-7;
    kd_point change = {{0}};
    for (int sign = -1; sign <= 1; sign += 2) {
        kd_point side, mean, rms;
        for (int axis = 0; axis < KD_AXES; axis++)
            side.item[axis] = orbit.item[axis] + sign * step * basis->slope[axis][column];
        kd_emitter_act(emitter, side, &mean, &rms);
        for (int axis = 0; axis < KD_AXES; axis++)
            change.item[axis] += sign * mean.item[axis] / (2 * step);
    }
    (void)kd_solve(basis, KD_AXES, &change);
    return change;
}

static void watch_emission(void *user, const kd_emitter *emitter, const kd_jet *jet)
{
    tally *sum = user;
    const kd_jet basis = basis_at(sum->modes, jet);
    kd_point mean, rms;
    kd_emitter_act(emitter, jet->image, &mean, &rms);
    sum->loss -= mean.item[KD_ENERGY_AXIS];
    double kept[3]; /* of each amplitude, to first order */
    for (int k = 0; k < KD_AXES; k += 2) {
        const kd_point a = respond(emitter, jet->image, &basis, k),
                       b = respond(emitter, jet->image, &basis, k + 1);
        const double growth =
            a.item[k] + b.item[k + 1] + (a.item[k] * b.item[k + 1] - a.item[k + 1] * b.item[k]);
        sum->shrunk[k / 2] -= growth * (1 - sum->shrunk[k / 2]);
        kept[k / 2] = sqrt(1 + growth);
    }
    (void)kd_solve(&basis, KD_AXES, &rms);
    for (int i = 0; i < KD_AXES; i++)
        for (int k = 0; k < KD_AXES; k++)
            sum->diffusion.item[i][k] += rms.item[i] / kept[i / 2] * rms.item[k] / kept[k / 2];
}

static matrix multiply(const matrix *a, const matrix *b, bool transposed)
{
    matrix product = {{{0}}};
    for (int i = 0; i < KD_AXES; i++)
        for (int k = 0; k < KD_AXES; k++)
            for (int j = 0; j < KD_AXES; j++)
                product.item[i][k] += a->item[i][j] * (transposed ? b->item[k][j] : b->item[j][k]);
    return product;
}

/* The covariance that `map` makes of `of`. */
static matrix transform(const matrix *map, const matrix *of)
{
    const matrix half = multiply(map, of, false);
    return multiply(&half, map, true);
}

/* The covariance of the amplitudes after 2^64 turns, by doubling. Modes that are not damped stay
 * empty. */
static matrix settle(const tally *sum, const bool damped[3])
{
    matrix turns = {{{0}}};
    for (int k = 0; k < KD_AXES; k += 2) {
        const double complex value = sum->modes->modes[k / 2].value;
        const double size = damped[k / 2] ? sqrt((1 - sum->shrunk[k / 2]) / kd_norm(value)) : 0;
        turns.item[k][k] = turns.item[k + 1][k + 1] = size * creal(value);
        turns.item[k][k + 1] = size * cimag(value);
        turns.item[k + 1][k] = -size * cimag(value);
    }
    matrix covariance = transform(&turns, &sum->diffusion);
    for (int doubling = 0; doubling < 64; doubling++) {
        const matrix older = transform(&turns, &covariance);
        for (int i = 0; i < KD_AXES; i++)
            for (int k = 0; k < KD_AXES; k++)
                covariance.item[i][k] += older.item[i][k];
        turns = multiply(&turns, &turns, false);
    }
    return covariance;
}

static void find_sizes(const kd_probe *probe, const kd_modes *modes, const matrix *amplitudes,
                       kd_equilibrium *found)
{
    matrix basis;
    for (int axis = 0; axis < KD_AXES; axis++)
        for (int k = 0; k < KD_AXES; k++) {
            const double complex entry = modes->modes[k / 2].vector[axis];
            basis.item[axis][k] = k % 2 ? cimag(entry) : creal(entry);
        }
    const matrix beam = transform(&basis, amplitudes);
    found->sigma_delta = sqrt(beam.item[KD_ENERGY_AXIS][KD_ENERGY_AXIS]);
    for (int i = 0; i < KD_AXES; i++)
        for (int k = 0; k < KD_AXES; k++)
            found->beam.covariance[i][k] =
                beam.item[i][k] * kd_probe_get_unit(probe, i) * kd_probe_get_unit(probe, k);
    found->sigma_dt = sqrt(found->beam.covariance[KD_TIME_AXIS][KD_TIME_AXIS]);
}

bool kd_find_equilibrium(kd_probe *probe, const kd_modes *modes, kd_equilibrium *found,
                         GError **error)
{
    *found = (kd_equilibrium){NAN, {NAN, NAN, NAN}, NAN, NAN, {.emittances = {NAN, NAN, NAN}}};
    tally sum = {.modes = modes};
    kd_lap lap = modes->lap;
    lap.watch_emission = watch_emission;
    lap.user = &sum;
    if (modes->count < 3 || !kd_probe_radiates(probe))
        return true;
    if (!kd_probe_run(probe, &lap, modes->orbit, &(kd_jet){0}, error))
        return false;
    found->energy_loss = sum.loss * kd_probe_get_unit(probe, KD_ENERGY_AXIS);
    /* Less is rounding in the sum, or in a turn's factor. */
    const double least = fmax(1e-13, 1e-6 * fabs(sum.shrunk[0] + sum.shrunk[1] + sum.shrunk[2]));
    bool damped[3], grows = false;
    for (int k = 0; k < 3; k++) {
        damped[k] = sum.shrunk[k] > least;
        grows |= sum.shrunk[k] < -least;
        if (fabs(sum.shrunk[k]) > least)
            found->damping_times[k] =
                -2 * kd_probe_get_reference(probe)->period / log1p(-sum.shrunk[k]);
    }
    const matrix amplitudes = settle(&sum, damped);
    for (int k = 0; k < KD_AXES; k += 2)
        if (damped[k / 2])
            found->beam.emittances[k / 2] =
                (amplitudes.item[k][k] + amplitudes.item[k + 1][k + 1]) / 2;
    if (damped[2] && !grows)
        find_sizes(probe, modes, &amplitudes, found);
    return true;
}
