#include "tomo_results.h"

#include "formats/hdf5/hdf.h"

#include <math.h>
#include <stdio.h>

enum { FILE_FORMAT = 1 };

typedef void (*figure_visitor)(void *user, const char *name, double value, bool whole);

static double synchronous_point(const kd_reconstruction *result)
{
    return (result->synchronous_dt - result->dt_from) / result->dt_bin;
}

static void visit_figures(const kd_reconstruction *result, figure_visitor visit, void *user)
{
#define WHOLE(name) visit(user, #name, (double)result->name, true)
#define REAL(name) visit(user, #name, result->name, false)
    WHOLE(frames), WHOLE(bins), WHOLE(frame), WHOLE(iterations);
    WHOLE(particles_seeded), WHOLE(particles_kept);
    REAL(dt_from), REAL(dt_bin), REAL(dE_bin);
    visit(user, "synchronous_point", synchronous_point(result), false);
    REAL(synchronous_dt), REAL(synchronous_phase), REAL(total_energy), REAL(intensity);
    REAL(mean_dt), REAL(sigma_dt), REAL(mean_dE), REAL(sigma_dE);
    REAL(emittance_rms), REAL(emittance_90), REAL(dp_over_p_rms);
    visit(user, "discrepancy", result->discrepancy[result->iterations], false);
    visit(user, "discrepancy_first", result->discrepancy[0], false);
}

void print_reconstruction(const kd_reconstruction *result)
{
    printf("Reconstructed frame %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " on %" G_GINT64_FORMAT
           " x %" G_GINT64_FORMAT " cells of %.6g s by %.6g eV, from %" G_GINT64_FORMAT
           " of %" G_GINT64_FORMAT " test particles\n",
           result->frame, result->frames, result->bins, result->bins, result->dt_bin,
           result->dE_bin, result->particles_kept, result->particles_seeded);
    printf("  emittance          %.6g eV s (rms), %.6g eV s (90%%)\n", result->emittance_rms,
           result->emittance_90);
    printf("  dp/p               %.6g (rms)\n", result->dp_over_p_rms);
    printf("  dt                 mean %.6e s, rms %.6e s\n", result->mean_dt, result->sigma_dt);
    printf("  dE                 mean %.6e eV, rms %.6e eV\n", result->mean_dE, result->sigma_dE);
    if (!isnan(result->intensity))
        printf("  intensity          %.6g particles\n", result->intensity);
    if (!isnan(result->synchronous_dt)) {
        printf("  synchronous point  %.3f bins, dt %.6e s", synchronous_point(result),
               result->synchronous_dt);
        if (!isnan(result->synchronous_phase))
            printf(", phase %.6g rad", result->synchronous_phase);
        printf("\n");
    }
    printf("  discrepancy        %.6g after %" G_GINT64_FORMAT " iterations, from %.6g\n",
           result->discrepancy[result->iterations], result->iterations, result->discrepancy[0]);
}

static void print_member(void *user, const char *name, double value, bool whole)
{
    (void)user, (void)whole;
    if (isfinite(value))
        printf(",\n  \"%s\": %.17g", name, value);
    else
        printf(",\n  \"%s\": null", name);
}

void print_reconstruction_as_json(const kd_reconstruction *result, const char *device)
{
    printf("{\n  \"device\": \"%s\"", device);
    visit_figures(result, print_member, NULL);
    printf("\n}\n");
}

int write_image_csv(const output *file, const kd_reconstruction *result)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int64_t cell = 0; cell < result->bins * result->bins; cell++)
        g_string_append_printf(text, "%.17g%c", result->image[cell],
                               (cell + 1) % result->bins ? ',' : '\n');
    return output_write(file, text->str);
}

static void set_figure(void *user, const char *name, double value, bool whole)
{
    hdf_file *out = user;
    if (whole)
        hdf_set(out, out->root, name, H5T_NATIVE_INT64, &(int64_t){(int64_t)value});
    else
        hdf_set(out, out->root, name, H5T_NATIVE_DOUBLE, &value);
}

/* With no columns it is a list, and with no rows either a single value. */
static void add_array(hdf_file *out, const char *name, const char *unit, hid_t type, int64_t rows,
                      int64_t columns, const void *values)
{
    const hsize_t shape[] = {(hsize_t)rows, (hsize_t)columns};
    const hid_t space = hdf_check(out, H5Screate_simple((rows > 0) + (columns > 0), shape, NULL));
    const hid_t dataset = hdf_check(
        out, H5Dcreate2(out->root, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    hdf_check(out, H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    hdf_set_text(out, dataset, "unit", unit);
    hdf_check(out, H5Dclose(dataset));
    hdf_check(out, H5Sclose(space));
}

static void add_axis(hdf_file *out, const char *name, const char *unit, int64_t bins, double origin,
                     double offset, double step)
{
    g_autofree double *centers = g_new(double, bins);
    for (int64_t i = 0; i < bins; i++)
        centers[i] = origin + ((double)i + 0.5 + offset) * step;
    add_array(out, name, unit, H5T_NATIVE_DOUBLE, bins, 0, centers);
}

static bool add_later_images(hdf_file *out, kd_tomograph *tomograph,
                             const kd_reconstruction *result, kd_error **error)
{
    const size_t cells = (size_t)(result->bins * result->bins);
    if (result->frame + result->frame_step > result->last_frame)
        return true;
    g_autofree double *image = g_try_new(double, cells);
    out->sound &= image != NULL;
    hdf_check(out, H5Gclose(hdf_add_group(out, out->root, "later_images")));
    for (int64_t frame = result->frame + result->frame_step;
         out->sound && frame <= result->last_frame; frame += result->frame_step) {
        g_autofree char *name = g_strdup_printf("later_images/%" G_GINT64_FORMAT, frame);
        if (!kd_tomograph_get_image(tomograph, frame, image, cells, error))
            return false;
        add_array(out, name, "", H5T_NATIVE_DOUBLE, result->bins, result->bins, image);
    }
    return true;
}

int write_reconstruction(const output *file, kd_tomograph *tomograph,
                         const kd_reconstruction *result, const char *lattice)
{
    const int64_t frames = result->frames, bins = result->bins;
    g_autoptr(kd_error) error = NULL;
    hdf_file opened = hdf_open(file->draft, true), *out = &opened;
    const hid_t real = H5T_NATIVE_DOUBLE;
    hdf_set_text(out, out->root, "format", "kickdrift tomography");
    set_figure(out, "format_version", FILE_FORMAT, true);
    hdf_set_text(out, out->root, "kickdrift_version", kd_version());
    hdf_set_text(out, out->root, "device", kd_tomograph_get_device(tomograph));
    visit_figures(result, set_figure, out);
    add_array(out, "lattice", "", out->text_type, 0, 0, (const void *)&lattice);
    add_array(out, "image", "", real, bins, bins, result->image);
    add_axis(out, "dt", "s", bins, result->dt_from, 0, result->dt_bin);
    add_axis(out, "dE", "eV", bins, 0, -(double)bins / 2, result->dE_bin);
    add_array(out, "turns", "", H5T_NATIVE_INT64, frames, 0, result->turns);
    add_array(out, "measured", "", real, frames, bins, result->measured);
    add_array(out, "reconstructed", "", real, frames, bins, result->reconstructed);
    add_array(out, "discrepancy", "", real, result->iterations + 1, 0, result->discrepancy);
    const bool tracked = add_later_images(out, tomograph, result, &error);
    const bool written = hdf_close(out);
    if (!tracked)
        return report(error);
    return written ? EXIT_DONE
                   : complain(EXIT_FAILED, "%s: cannot write it; check the room on its disk",
                              file->name);
}
