#include "kernel.h"

#include "../../common/profile.h"
#include "../../common/subjects.h"
#include "shape.h"

typedef struct {
    const char *profile;
    int64_t every;

    const kd_buffer *counts;
} bunch_length;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(bunch_length, profile, KD_TEXT),
     .help = "name of a profile before it; if that has a harmonic, each field is a list"},
    {KD_PARAMETER(bunch_length, every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .absent = "as the profile", .help = "records in turns 0, every, 2 every, ..."},
    {0}};

enum { FWHM, FWHM_CENTER, FIT_SIGMA, FIT_CENTER, FIELDS };
static const char *const names[] = {"fwhm", "fwhm_center", "fit_sigma", "fit_center"};

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    const kd_buffer *counts = ((const bunch_length *)self)->counts;
    const double stretch = ((const kd_constants *)constants)->stretch;
    const double width = stretch * bin_width(counts);
    const int64_t windows = window_count(counts), bins = window_bins(counts);
    for (int64_t index = 0; index < windows; index++) {
        const window own = {(const double *)contents + index * bins, bins};
        const extent half = half_maximum(own), fit = gaussian_fit(own);
        const double first_center = stretch * window_start(counts, index) + width / 2;
        values[FWHM * windows + index] = width * half.length;
        values[FWHM_CENTER * windows + index] = first_center + width * half.center;
        values[FIT_SIGMA * windows + index] = width * fit.length;
        values[FIT_CENTER * windows + index] = first_center + width * fit.center;
    }
}

static bool create(void *self, kd_setup *setup)
{
    bunch_length *monitor = self;
    kd_field *fields = setup->allocate(setup, FIELDS + 1, sizeof *fields);
    const kd_buffer *counts = monitor->counts = use_bunch_profile(setup, monitor->profile);
    if (!fields || !counts)
        return false;
    const int64_t refresh = counts->every > 0 ? counts->every : 1;
    if (monitor->every % refresh != 0)
        return setup->fail(
            setup, "every",
            "it would measure stale counts; make it a multiple of the profile's %lld",
            (long long)refresh);
    for (int k = 0; k < FIELDS; k++)
        fields[k] = (kd_field){names[k], "s", counts->windows.pitch > 0 ? window_count(counts) : 0};
    return setup->add_record(setup, counts, monitor->every ? monitor->every : refresh, fields,
                             convert);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    (void)state;
    ((kd_constants *)constants)->stretch =
        kd_stretch(((const bunch_length *)self)->counts, reference);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "bunch_length",
    .version = "1.0",
    .help = "Records the FWHM and the Gaussian fit of the bunch in each window of a profile",
    .parameters = parameters,
    .example = "{\"profile\": \"profile\"}",
    .self_size = sizeof(bunch_length),
    .create = create,
    .turn = turn,
    .takes_windows = true,
    .extension = steady_about_monitors,
};
