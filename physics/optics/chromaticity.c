/* Near a coupling resonance the modes change places within any step that rounding allows, so their
 * tunes cannot be compared at two momenta. The one-turn matrix is smooth there. Its derivative,
 * seen in the basis of the modes, has those of the eigenvalues on its diagonal. */
#include "chromaticity.h"

#include <math.h>

enum { TRANSVERSE = 4 };

double kd_energy_at(const kd_reference *at, double delta)
{
    const double momentum = at->momentum * (1 + delta);
    return at->momentum * delta * (2 + delta) /
           (at->beta * (at->energy + sqrt(momentum * momentum + at->mass * at->mass)));
}

/* The central difference of the matrix over +- `step`. */
static bool differentiate(kd_probe *probe, const kd_modes *center, double delta, double step,
                          kd_jet *change, GError **error)
{
    const kd_point dispersion = kd_find_dispersion(center);
    *change = (kd_jet){0};
    for (int sign = -1; sign <= 1; sign += 2) {
        kd_modes side = *center;
        const double away = kd_energy_at(kd_probe_get_reference(probe), delta + sign * step) -
                            center->orbit.item[KD_ENERGY_AXIS];
        for (int axis = 0; axis < KD_AXES; axis++)
            side.orbit.item[axis] += away * dispersion.item[axis];
        if (!kd_close_orbit(probe, &side, error))
            return false;
        for (int i = 0; i < TRANSVERSE; i++)
            for (int k = 0; k < TRANSVERSE; k++)
                change->slope[i][k] += sign * side.turn.slope[i][k] / (2 * step);
    }
    return true;
}

/* How much of mode `to` the change makes of mode `from`, in turns of its phase. */
static double complex project(const kd_modes *center, const kd_jet *change, int to, int from)
{
    kd_jet basis = {0};
    kd_point real = {{0}}, imaginary = {{0}};
    for (int i = 0; i < TRANSVERSE; i++)
        for (int k = 0; k < TRANSVERSE; k++) {
            const double complex entry = center->modes[k / 2].vector[i];
            basis.slope[i][k] = k % 2 ? cimag(entry) : creal(entry);
            real.item[i] += change->slope[i][k] * creal(center->modes[from].vector[k]);
            imaginary.item[i] += change->slope[i][k] * cimag(center->modes[from].vector[k]);
        }
    if (!kd_solve(&basis, TRANSVERSE, &real) || !kd_solve(&basis, TRANSVERSE, &imaginary))
        return NAN;
    const int first = 2 * to;
    const double complex of_real = real.item[first] + I * imaginary.item[first],
                         of_imaginary = real.item[first + 1] + I * imaginary.item[first + 1];
    return (of_real - I * of_imaginary) / (4 * G_PI * I * center->modes[to].value);
}

/* Of degenerate modes, the momentum picks the mixtures that keep apart. On the sum resonance the
 * first mixes with the conjugate of the second. */
static void read_slopes(kd_modes center, const kd_jet *change, double slopes[2])
{
    kd_eigenpair *second = &center.modes[1];
    const bool opposite = cimag(center.modes[0].value) * cimag(second->value) < 0;
    for (int i = 0; opposite && i < TRANSVERSE; i++)
        second->vector[i] = conj(second->vector[i]);
    second->value = opposite ? conj(second->value) : second->value;
    const double own = creal(project(&center, change, 0, 0)),
                 other = creal(project(&center, change, 1, 1)), half = (own - other) / 2;
    const double mixing =
        center.degenerate ? creal(project(&center, change, 0, 1) * project(&center, change, 1, 0))
                          : 0;
    const double apart = copysign(sqrt(fmax(0, half * half + mixing)), half);
    slopes[0] = (own + other) / 2 + apart;
    slopes[1] = (opposite ? -1 : 1) * ((own + other) / 2 - apart);
}

/* Richardson's extrapolation from each step and its half. They shrink until the two agree, or until
 * rounding parts them again. */
bool kd_find_chromaticity(kd_probe *probe, const kd_modes *transverse, double delta,
                          double chromaticity[2], GError **error)
{
    enum { MOST_RUNGS = 12 };
    const double longest = 2e-5, enough = 1e-4, rounding = 1e-2;
    double least = INFINITY, before[2] = {NAN, NAN};
    g_autoptr(GError) cause = NULL;
    for (int rung = 0; rung < MOST_RUNGS && least > enough; rung++) {
        kd_jet change;
        double slopes[2] = {NAN, NAN}, distance = 0;
        if (differentiate(probe, transverse, delta, ldexp(longest, -rung), &change,
                          cause ? NULL : &cause))
            read_slopes(*transverse, &change, slopes);
        for (int plane = 0; plane < 2; plane++)
            distance += fabs(slopes[plane] - before[plane]) / (1 + fabs(slopes[plane]));
        if (distance > least && least < rounding)
            break;
        for (int plane = 0; plane < 2; plane++) {
            if (distance < least)
                chromaticity[plane] = slopes[plane] + (slopes[plane] - before[plane]) / 3;
            before[plane] = slopes[plane];
        }
        least = fmin(least, distance);
    }
    return isfinite(least) ||
           kd_fail(error, KD_ERROR_INPUT, "%s",
                   cause ? cause->message : "the modes are not independent; move the tunes");
}
