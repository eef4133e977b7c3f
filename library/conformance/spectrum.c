/* A source that gives both a wake and an impedance must mean one thing by them. The wake is
 * transformed in two ways, and judged only at frequencies where those agree. */
#include "trial.h"

#include <complex.h>
#include <math.h>

enum { FREQUENCIES = 13, A_DECADE = 3 };
static const double lowest_frequency = 1.3e6; /* Hz */

/* The steps grow in proportion to the time until they resolve a period, so a short wake is seen
 * too. A window that closes smoothly over the last cycles spares a long wake's tail. */
static double complex transform(const kd_instance *source, double frequency, int fineness)
{
    const double end = 24 * fineness / frequency, longest = 1 / (32 * fineness * frequency);
    double complex sum = 0;
    double start = 1e-17 / fineness;
    while (start < end) {
        const double step = fmin(longest, start / (30 * fineness)), time = start + step / 2;
        const double complex phase = cexp(-2 * G_PI * I * frequency * time);
        sum += step * erfc(12 * time / end - 6) / 2 *
               (source->plugin->wake(source->self, time) * phase +
                source->plugin->wake(source->self, -time) * conj(phase));
        start += step;
    }
    return sum;
}

static const kd_instance *find_source(const kd_trial *trial, const kd_model *model)
{
    for (guint i = 0; i < model->reader.sources->len; i++)
        if (g_array_index(model->reader.sources, kd_instance, i).plugin == trial->plugin)
            return &g_array_index(model->reader.sources, kd_instance, i);
    return NULL;
}

bool kd_check_spectrum(kd_trial *trial, GError **error)
{
    if (!trial->plugin->wake || !trial->plugin->impedance)
        return kd_trial_skip(trial, "it is no source with both a wake and an impedance");
    g_autoptr(kd_tracker) tracker = kd_trial_start(trial, (kd_setting){0}, error);
    if (!tracker)
        return false;
    const kd_instance *source = find_source(trial, tracker->model);
    g_autofree char *example = NULL;
    int judged = 0, wrong = 0;
    for (int k = 0; source && k < FREQUENCIES; k++) {
        const double frequency = lowest_frequency * pow(10, (double)k / A_DECADE);
        const double complex rough = transform(source, frequency, 1),
                             fine = transform(source, frequency, 2);
        double real = 0, imaginary = 0;
        source->plugin->impedance(source->self, frequency, &real, &imaginary);
        const double scale = fmax(cabs(fine), hypot(real, imaginary));
        if (!(cabs(fine - rough) < 0.005 * scale))
            continue;
        judged++;
        if (cabs(fine - (real + I * imaginary)) < 0.05 * scale)
            continue;
        wrong++;
        g_free(example);
        example =
            g_strdup_printf("at %.3g Hz its wake amounts to %.4g%+.4gi ohm, but its impedance "
                            "is %.4g%+.4gi",
                            frequency, creal(fine), cimag(fine), real, imaginary);
    }
    if (judged == 0)
        return kd_trial_skip(trial, "the transform of its wake does not converge");
    if (4 * wrong > judged)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s; Z(f) is the integral of W(t) exp(-2 pi i f t) dt", example);
    return kd_trial_pass(trial, "its wake and impedance agree at %d frequencies", judged - wrong);
}
