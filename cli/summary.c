#include "summary.h"

#include <stdio.h>

static void print_outside(const beam_summary *beam)
{
    printf("  outside    %" G_GINT64_FORMAT " of them are outside the buckets",
           beam->outside + beam->astray);
    if (beam->astray > 0)
        printf(" of the bunches (%" G_GINT64_FORMAT " in nearly empty ones)", beam->astray);
    printf("%s\n", beam->bunched.count > 0 && beam->bunched.count < beam->alive.count
                       ? "; the figures are of the others"
                       : "");
}

static void print_figures(const particle_sums *sums, const kd_reference *reference)
{
    const plane_figures along = figures_of(sums, 0, reference);
    printf("  dt         mean %.6e s, rms %.6e s\n", along.mean[0], along.sigma[0]);
    printf("  dE         mean %.6e eV, rms %.6e eV\n", along.mean[1], along.sigma[1]);
    printf("  emittance  %.6g eV s (rms)\n", along.emittance);
    for (int k = 1; k < PLANES; k++) {
        const plane_figures across = figures_of(sums, k, reference);
        if (has_plane(&sums->planes[k]))
            printf("  %-10s mean %.6e m, rms %.6e m, emittance %.6g m (normalised)\n",
                   plane_names[k][0], across.mean[0], across.sigma[0], across.emittance);
    }
}

void print_summary(const job *work, const beam_summary *beam, int64_t turns, double seconds)
{
    const int64_t particles = kd_tracker_get_particle_count(work->tracker);
    const kd_reference *reference = kd_tracker_get_reference(work->tracker);
    printf("Tracked %" G_GINT64_FORMAT " particles for %" G_GINT64_FORMAT " turns in %.3g s",
           particles, turns, seconds);
    if (turns > 0)
        printf(" (%.4g us a turn)", 1e6 * seconds / (double)turns);
    printf("\n  momentum   %.9g eV/c at %.6g s\n", reference->momentum, reference->time);
    printf("  alive      %" G_GINT64_FORMAT " (%" G_GINT64_FORMAT " lost)\n", beam->alive.count,
           particles - beam->alive.count - beam->waiting);
    if (beam->has_buckets && beam->alive.count > 0)
        print_outside(beam);
    if (beam->not_finite > 0)
        printf("  not finite %" G_GINT64_FORMAT ", among the lost\n", beam->not_finite);
    if (beam->waiting > 0)
        printf("  waiting    %" G_GINT64_FORMAT ", to be injected later\n", beam->waiting);
    if (beam->alive.count > 0)
        print_figures(main_sums(beam), reference);
    if (beam->bunched.count > 0 && beam->bunched.count < beam->alive.count) {
        const plane_figures all = figures_of(&beam->alive, 0, reference);
        printf("  all alive  spread by %.3e s and %.3e eV, with those outside\n", all.sigma[0],
               all.sigma[1]);
    }
}
