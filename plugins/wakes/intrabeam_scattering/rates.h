/* The diffusion and friction of a Gaussian beam that scatters on itself: Bjorken and Mtingwa, Part.
 * Accel. 13, 115, in Carlson's integrals as by Nagaitsev, PRST-AB 8, 064403. The kick and the
 * analytic rates both come from here.
 *
 * At one place, the exponent of the beam's density is a quadratic form in the momenta (px, py,
 * delta/gamma). Each mode adds a matrix A to it, which holds any coupling and dispersion. */
#pragma once

#include <kickdrift/kernel.h>

enum { MODES = 3 };

/* A place in the ring. */
typedef struct {
    double share; /* of the circumference */
    /* What px, py and delta add to the two normalised coordinates of each transverse mode. */
    double gradients[4][3];
} place;

/* What does not depend on the bunch. */
typedef struct {
    double gamma, mass;     /* eV */
    double momentum;        /* beta gamma */
    double coupling;        /* eV m, q^2/(4 pi epsilon0) */
    double hbar_c;          /* eV m */
    double strength;        /* m^3/s, r^2 c/(6 sqrt(pi) beta^3 gamma^4) */
    double beta[2];         /* m, means over the ring */
    double dispersion;      /* m, likewise */
    double given_logarithm; /* or 0 */
} medium;

/* The rates G and F, by which d ln(emittance)/dt = G - F. */
typedef struct {
    double diffusion[MODES], friction[MODES];
} rates;

/* One of Jacobi's rotations, which clears m[p][q]. The rows of `vectors` turn with it. */
KD_FUNCTION void rotate(double m[3][3], double vectors[3][3], int p, int q, int r)
{
    const double gap = m[q][q] - m[p][p], twice = 2 * m[p][q];
    const double below = kd_abs_double(gap) + kd_sqrt_double(gap * gap + twice * twice);
    const double tangent = below > 0 ? (gap < 0 ? -twice : twice) / below : 0;
    const double cosine = 1 / kd_sqrt_double(1 + tangent * tangent), sine = tangent * cosine;
    const double with_p = m[r][p], with_q = m[r][q];
    m[p][p] -= tangent * m[p][q];
    m[q][q] += tangent * m[p][q];
    m[p][q] = m[q][p] = 0;
    m[r][p] = m[p][r] = cosine * with_p - sine * with_q;
    m[r][q] = m[q][r] = sine * with_p + cosine * with_q;
    for (int k = 0; k < 3; k++) {
        const double old = vectors[p][k];
        vectors[p][k] = cosine * old - sine * vectors[q][k];
        vectors[q][k] = sine * old + cosine * vectors[q][k];
    }
}

/* Leaves the eigenvalues on the diagonal, each to its own relative precision. */
KD_FUNCTION void diagonalise(double m[3][3], double vectors[3][3])
{
    for (int step = 0, clear = 0; step < 30 && clear < 3; step++) {
        const int p = step % 3, q = (step + 2) % 3;
        if (m[p][q] * m[p][q] > 1e-20 * m[p][p] * m[q][q]) {
            rotate(m, vectors, p, q, (step + 1) % 3);
            clear = 0;
        }
        clear++;
    }
}

/* s_i R_D(s_j, s_l, s_i) for each i. The three share the steps of Carlson's duplication. */
KD_FUNCTION void carlson(const double *s, double *integrals)
{
    double x[3] = {s[0], s[1], s[2]}, sums[3] = {0, 0, 0}, weight = 1;
    for (int step = 0; step < 40; step++) {
        if (kd_abs_double(x[0] - x[1]) + kd_abs_double(x[0] - x[2]) < 3e-3 * x[0])
            break;
        const double roots[3] = {kd_sqrt_double(x[0]), kd_sqrt_double(x[1]), kd_sqrt_double(x[2])};
        const double lambda = roots[0] * (roots[1] + roots[2]) + roots[1] * roots[2];
        for (int i = 0; i < 3; i++) {
            sums[i] += weight / (roots[i] * (x[i] + lambda));
            x[i] = (x[i] + lambda) / 4;
        }
        weight /= 4;
    }
    for (int i = 0; i < 3; i++) {
        const double mean = (x[0] + x[1] + x[2] + 2 * x[i]) / 5;
        integrals[i] = s[i] * (3 * sums[i] + weight / (mean * kd_sqrt_double(mean)));
    }
}

/* Adds a place's part of the rates, less the factor of `scale_of`. `spreads` are the two geometric
 * emittances and the variance of delta. */
KD_FUNCTION void add_place(const place *at, const double *spreads, double gamma, rates *sum)
{
    double rows[5][3], form[3][3], vectors[3][3], s[3], integrals[3];
    const double over[MODES] = {1 / spreads[0], 1 / spreads[1], 1 / spreads[2]};
    /* Each mode's matrix is the sum of its rows' outer products, over its spread. */
    for (int row = 0; row < 5; row++)
        for (int i = 0; i < 3; i++)
            rows[row][i] = (row < 4 ? at->gradients[row][i] : (i == 2)) * (i == 2 ? gamma : 1);
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
            vectors[i][j] = i == j;
            form[i][j] = 0;
            for (int row = 0; row < 5; row++)
                form[i][j] += rows[row][i] * rows[row][j] * over[row / 2];
        }
    diagonalise(form, vectors);
    for (int i = 0; i < 3; i++)
        s[i] = 1 / form[i][i];
    carlson(s, integrals);
    const double weight = at->share * kd_sqrt_double(s[0] * s[1] * s[2]);
    for (int row = 0; row < 5; row++)
        for (int i = 0; i < 3; i++) {
            const double along = rows[row][0] * vectors[i][0] + rows[row][1] * vectors[i][1] +
                                 rows[row][2] * vectors[i][2];
            const double part = weight * along * along * over[row / 2];
            sum->diffusion[row / 2] += part * (integrals[(i + 1) % 3] + integrals[(i + 2) % 3]);
            sum->friction[row / 2] += part * 2 * integrals[i];
        }
}

/* By the convention of MAD-X. `density` is the mean line density that a particle sees, in 1/m. */
KD_FUNCTION double logarithm_of(const medium *ring, const double *spreads, double density)
{
    if (ring->given_logarithm > 0)
        return ring->given_logarithm;
    const double width = kd_sqrt_double(spreads[0] * ring->beta[0] +
                                        spreads[2] * ring->dispersion * ring->dispersion),
                 height = kd_sqrt_double(spreads[1] * ring->beta[1]);
    const double temperature =
        ring->mass * ring->momentum * ring->momentum * spreads[0] / ring->beta[0]; /* eV */
    const double debye = kd_sqrt_double(temperature * width * height / (ring->coupling * density)),
                 classical = ring->coupling / temperature,
                 quantum = ring->hbar_c / (2 * kd_sqrt_double(temperature * ring->mass));
    const double ratio =
        (width < debye ? width : debye) / (classical > quantum ? classical : quantum);
    return ratio > 1 ? kd_log_double(ratio) : 0;
}

/* Takes the sum over the places to 1/s, at a line density of 1/m. */
KD_FUNCTION double scale_of(const medium *ring, const double *spreads, double logarithm)
{
    return ring->strength * logarithm / (spreads[0] * spreads[1] * kd_sqrt_double(spreads[2]));
}
