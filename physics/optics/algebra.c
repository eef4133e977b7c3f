#include "algebra.h"

#include <math.h>

typedef double complex square[KD_AXES][KD_AXES];

/* Gauss's elimination, with pivots. */
bool kd_solve(const kd_jet *m, int n, kd_point *b)
{
    double a[KD_AXES][KD_AXES + 1] = {{0}};
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < n; k++)
            a[i][k] = m->slope[i][k];
        a[i][n] = b->item[i];
    }
    for (int column = 0; column < n; column++) {
        int pivot = column;
        for (int i = column; i < n; i++)
            pivot = fabs(a[i][column]) > fabs(a[pivot][column]) ? i : pivot;
        if (!(fabs(a[pivot][column]) > 0))
            return false;
        for (int k = n; k >= column; k--) {
            const double entry = a[pivot][k];
            a[pivot][k] = a[column][k];
            a[column][k] = entry;
        }
        for (int i = 0; i < n; i++)
            for (int k = n; i != column && k >= column; k--)
                a[i][k] -= a[i][column] / a[column][column] * a[column][k];
    }
    for (int i = 0; i < n; i++)
        b->item[i] = a[i][n] / a[i][i];
    return true;
}

bool kd_solve_fixed_point(const kd_jet *m, int n, kd_point *b)
{
    kd_jet rest = {0};
    for (int i = 0; i < n; i++)
        for (int k = 0; k < n; k++)
            rest.slope[i][k] = (i == k) - m->slope[i][k];
    return kd_solve(&rest, n, b);
}

/* These two use only correctly rounded operations, unlike the C library's. */
static double complex divide(double complex a, double complex b)
{
    return a * conj(b) / kd_norm(b);
}

static double complex root_of(double complex z)
{
    const double size = sqrt(kd_norm(z));
    return sqrt(fmax(0, size + creal(z)) / 2) +
           I * copysign(sqrt(fmax(0, size - creal(z)) / 2), cimag(z));
}

/* Wilkinson's: the eigenvalue of the last 2 by 2 block that is nearer to its last entry. */
static double complex find_shift(square t, int last)
{
    const double complex half = (t[last - 1][last - 1] - t[last][last]) / 2;
    const double complex root = root_of(half * half + t[last][last - 1] * t[last - 1][last]);
    return t[last][last] +
           (kd_norm(half + root) < kd_norm(half - root) ? half + root : half - root);
}

/* Mixes two lists of n numbers, `stride` apart, by the rotation (c, s). */
static void rotate(double complex *a, double complex *b, int n, size_t stride, double complex c,
                   double complex s)
{
    for (size_t k = 0; k < (size_t)n * stride; k += stride) {
        const double complex first = a[k];
        a[k] = c * first + s * b[k];
        b[k] = conj(c) * b[k] - conj(s) * first;
    }
}

/* One step of the QR algorithm on the rows up to `last`, by Givens's rotations. */
static void sweep(square t, square q, int n, int last, double complex shift)
{
    struct {
        int upper, lower;
        double complex c, s;
    } turns[KD_AXES * KD_AXES];
    int count = 0;
    for (int i = 0; i < n; i++)
        t[i][i] -= shift;
    for (int k = 0; k < last; k++)
        for (int i = k + 1; i <= last; i++) {
            const double size = sqrt(kd_norm(t[k][k]) + kd_norm(t[i][k]));
            if (kd_norm(t[i][k]) == 0)
                continue;
            turns[count].upper = k;
            turns[count].lower = i;
            turns[count].c = t[k][k] / size;
            turns[count].s = t[i][k] / size;
            rotate(t[k], t[i], n, 1, conj(turns[count].c), conj(turns[count].s));
            t[i][k] = 0;
            count++;
        }
    for (int j = 0; j < count; j++) {
        rotate(&t[0][turns[j].upper], &t[0][turns[j].lower], n, KD_AXES, turns[j].c, turns[j].s);
        rotate(&q[0][turns[j].upper], &q[0][turns[j].lower], n, KD_AXES, turns[j].c, turns[j].s);
    }
    for (int i = 0; i < n; i++)
        t[i][i] += shift;
}

/* Makes t triangular, with t on entry = q t q*. */
static bool find_schur_form(square t, square q, int n)
{
    enum { MOST_SWEEPS = 300 };
    for (int last = n - 1, sweeps = 0; last > 0;) {
        double below = 0;
        for (int k = 0; k < last; k++)
            below += kd_norm(t[last][k]);
        if (below <= 1e-32 * kd_norm(t[last][last])) {
            for (int k = 0; k < last; k++)
                t[last][k] = 0;
            last--;
        } else if (++sweeps > MOST_SWEEPS) {
            return false;
        } else {
            sweep(t, q, n, last, find_shift(t, last) + (sweeps % 16 ? 0 : 0.3 * I));
        }
    }
    return true;
}

bool kd_find_eigenpairs(const kd_jet *m, int n, kd_eigenpair *pairs)
{
    square t = {{0}}, q = {{0}};
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < n; k++)
            t[i][k] = m->slope[i][k];
        q[i][i] = 1;
    }
    if (!find_schur_form(t, q, n))
        return false;
    for (int k = 0; k < n; k++) {
        double complex y[KD_AXES] = {0};
        pairs[k] = (kd_eigenpair){.value = t[k][k]};
        y[k] = 1;
        for (int i = k - 1; i >= 0; i--) {
            for (int j = i + 1; j <= k; j++)
                y[i] += t[i][j] * y[j];
            y[i] = divide(y[i], t[k][k] == t[i][i] ? 1e-16 : t[k][k] - t[i][i]);
        }
        for (int i = 0; i < n; i++)
            for (int j = 0; j <= k; j++)
                pairs[k].vector[i] += q[i][j] * y[j];
    }
    return true;
}
