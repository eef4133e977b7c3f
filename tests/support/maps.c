#include "maps.h"

#include <string.h>

kd_optics *optics_of(const char *text)
{
    g_autoptr(kd_lattice) lattice = parse(text);
    kd_optics *optics = NULL;
    OK(optics = kd_optics_new(lattice, registry(), NAN, &last_error));
    return optics;
}

double value_of(const kd_optics *optics, const char *wanted)
{
    double value = 0;
    const double *values = NULL;
    const char *name = NULL;
    for (size_t i = 0; (name = kd_optics_get_figure(optics, i, &value)); i++)
        if (strcmp(name, wanted) == 0)
            return value;
    for (size_t i = 0; (name = kd_optics_get_column(optics, i, &values)); i++)
        if (strcmp(name, wanted) == 0)
            return values[0];
    g_assert_not_reached();
}

void map_points(const char *text, const setting *where, int count, double *points)
{
    g_autoptr(kd_lattice) lattice = parse(text);
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, where);
    OK(kd_tracker_new_beam(tracker, count, &last_error));
    for (int64_t axis = 0; axis < AXES; axis++)
        OK(kd_tracker_write(tracker, axes[axis], 0, count, points + axis * count, &last_error));
    track(tracker, 1);
    g_assert_cmpint(kd_tracker_count_losses(tracker, NULL), ==, 0);
    for (int64_t axis = 0; axis < AXES; axis++)
        OK(kd_tracker_read(tracker, axes[axis], 0, count, points + axis * count, &last_error));
}

kd_optics *optics_with(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return optics_of(text);
}

void assert_same_map(const char *one, const char *other, const setting *where, double tolerance)
{
    const double start[AXES] = {0.01, 0.02, -0.02, 0.01, 1e-10, 3e7};
    double a[AXES], b[AXES];
    map_points(one, where, 1, memcpy(a, start, sizeof a));
    map_points(other, where, 1, memcpy(b, start, sizeof b));
    for (int axis = 0; axis < AXES; axis++)
        g_assert_cmpfloat_with_epsilon(a[axis], b[axis], tolerance * fabs(start[axis]));
}

void assert_symplectic(const char *element, GRand *random)
{
    enum { STENCIL = 4, COUNT = AXES * STENCIL };
    const double offsets[STENCIL] = {-2, -1, 1, 2}, weights[STENCIL] = {1, -8, 8, -1}, step = 1e-3,
                 size = 0.02;
    const double units[AXES] = {size, size, size, size, -size / KD_SPEED_OF_LIGHT, size * 1e9};
    g_autofree char *text = g_strdup_printf(
        LATTICE("'ring': {'particle': 'proton', 'momentum': 1e9}", "'beam': {}", "%s"), element);
    double points[AXES][COUNT], m[AXES][AXES] = {{0}};
    for (int axis = 0; axis < AXES; axis++) {
        const double center = g_rand_double_range(random, -1, 1);
        for (int i = 0; i < COUNT; i++)
            points[axis][i] =
                units[axis] * (center + (i / STENCIL == axis) * offsets[i % STENCIL] * step);
    }
    map_points(text, &on_cpu, COUNT, points[0]);
    for (int out = 0; out < AXES; out++)
        for (int i = 0; i < COUNT; i++)
            m[out][i / STENCIL] += weights[i % STENCIL] * points[out][i] / (12 * step * units[out]);
    for (int a = 0; a < AXES; a++)
        for (int b = a + 1; b < AXES; b++) {
            double form = 0;
            for (int k = 0; k < AXES; k += 2)
                form += m[k][a] * m[k + 1][b] - m[k + 1][a] * m[k][b];
            if (!(fabs(form - (b == (a ^ 1))) < 1e-9))
                g_error("%s: the form of %s and %s is %.12g", element, axes[a], axes[b], form);
        }
}
