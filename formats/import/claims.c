/* Compares an imported lattice with the tunes, orbit and chromaticities that its file states. */
#include "line.h"

#include <math.h>
#include <string.h>

static optics_summary summarise_optics(const kd_lattice *lattice, const kd_registry *registry,
                                       double delta)
{
    optics_summary found = {{NAN, NAN}, {NAN, NAN}, {NAN, NAN}};
    kd_optics *optics = kd_optics_new(lattice, registry, delta, NULL);
    const char *name = NULL;
    const double *values = NULL;
    for (size_t c = 0; optics && (name = kd_optics_get_column(optics, c, &values)); c++)
        for (size_t plane = 0; plane < 2; plane++)
            for (size_t row = 0;
                 strcmp(name, plane ? "y" : "x") == 0 && kd_optics_get_row(optics, row); row++)
                found.orbit[plane] = fmax(found.orbit[plane], fabs(values[row]));
    for (size_t plane = 0; optics && plane < 2; plane++) {
        kd_optics_get_figure(optics, plane, &found.tunes[plane]);
        kd_optics_get_figure(optics, 2 + plane, &found.chromaticities[plane]);
    }
    kd_optics_free(optics);
    return found;
}

/* MAD-X may have taken the orbit in the middle of the elements, so it is compared loosely. */
static bool is_same_orbit(double found, double claimed)
{
    return fabs(found - claimed) <= 0.05 * claimed + 1e-7;
}

static void compare_chromaticities(const line *out, double beta, const double *found)
{
    const double claimed[] = {beta * out->claimed.chromaticities[0],
                              beta * out->claimed.chromaticities[1]};
    bool differ = false;
    for (int plane = 0; plane < 2; plane++)
        differ |= fabs(found[plane] - claimed[plane]) > 0.01 + 1e-3 * fabs(claimed[plane]);
    if (differ)
        line_warn(out,
                  "%s has the chromaticities %.4f and %.4f (DQ1 and DQ2 times beta), but the "
                  "lattice %.4f and %.4f; the table may lack columns or field errors, and its own "
                  "figures "
                  "are inexact with coupling, or from a twiss with CHROM and slanted faces",
                  out->file, claimed[0], claimed[1], found[0], found[1]);
}

/* A table does not hold everything that its tunes and orbit came from. With cavities on, MAD-X's
 * orbit is at the momentum that they set. */
void compare_with_claims(const line *out, const kd_lattice *lattice, const kd_registry *registry,
                         double beta)
{
    const double *tunes = out->claimed.tunes, *orbit = out->claimed.orbit;
    if (isnan(tunes[0] + tunes[1]))
        return;
    const optics_summary found = summarise_optics(lattice, registry, 0);
    if (!(fabs(found.tunes[0] - tunes[0]) + fabs(found.tunes[1] - tunes[1]) < 2e-4))
        line_warn(out,
                  "%s has the tunes %.6f and %.6f, but the lattice %.6f and %.6f; the "
                  "table may lack columns, rows or errors of alignment, or be no periodic solution",
                  out->file, tunes[0], tunes[1], found.tunes[0], found.tunes[1]);
    compare_chromaticities(out, beta, found.chromaticities);
    for (int plane = 0; plane < 2; plane++)
        if (!isnan(found.orbit[plane] + orbit[plane]) &&
            !is_same_orbit(found.orbit[plane], orbit[plane]) &&
            !is_same_orbit(summarise_optics(lattice, registry, NAN).orbit[plane], orbit[plane]))
            line_warn(
                out,
                "%s has a closed orbit of up to %.3g m in %s, but the lattice of %.3g m; "
                "the table may lack columns, and holds no misalignments, field errors or tapering",
                out->file, orbit[plane], plane ? "y" : "x", found.orbit[plane]);
}
