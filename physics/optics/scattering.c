#include "scattering.h"

#include "sampling.h"

#include <math.h>

static const kd_ext_scattering *find_theory(const kd_model *model, const void **self)
{
    const kd_ext_scattering *theory = NULL;
    for (int i = 0; i < model->element_count; i++)
        if ((theory = kd_plugin_extension(model->elements[i].instance.plugin, KD_EXT_SCATTERING))) {
            *self = model->elements[i].instance.self;
            return theory;
        }
    const kd_plugin *plugin = NULL;
    for (size_t i = 0; !theory && (plugin = kd_registry_get_plugin(model->reader.registry, i)); i++)
        theory = kd_plugin_extension(plugin, KD_EXT_SCATTERING);
    return theory;
}

/* eV, that the mean slope of the RF over the bunch gives it; or NaN. */
static double matched_spread(kd_probe *probe, kd_modes wide, double sigma_dt)
{
    if (wide.count < 3 || !kd_widen_modes(probe, sigma_dt, &wide, NULL))
        return NAN;
    const double complex *mode = wide.modes[2].vector;
    return sigma_dt * sqrt(kd_norm(mode[KD_ENERGY_AXIS]) / kd_norm(mode[KD_TIME_AXIS])) *
           fabs(kd_probe_get_unit(probe, KD_ENERGY_AXIS) / kd_probe_get_unit(probe, KD_TIME_AXIS));
}

void kd_complete_sizes(kd_bunch_sizes *sizes, kd_probe *probe, const kd_modes *all,
                       const kd_equilibrium *settled)
{
    const kd_reference *at = kd_probe_get_reference(probe);
    for (int k = 0; k < 2; k++)
        if (isnan(sizes->emittances[k]))
            sizes->emittances[k] = settled->beam.emittances[k] * at->beta * at->gamma;
    if (isnan(sizes->sigma_dE) && isnan(sizes->sigma_dt))
        sizes->sigma_dE = settled->sigma_delta * kd_probe_get_unit(probe, KD_ENERGY_AXIS);
    else if (isnan(sizes->sigma_dE))
        sizes->sigma_dE = matched_spread(probe, *all, sizes->sigma_dt);
    if (isnan(sizes->sigma_dt))
        sizes->sigma_dt = settled->sigma_dt;
}

const kd_ext_sizes *kd_asked_sizes(const kd_model *model)
{
    return model->distribution
               ? kd_plugin_extension(model->distribution->instance.plugin, KD_EXT_SIZES)
               : NULL;
}

double kd_strongest_bunch(const kd_model *model)
{
    int64_t most = 0;
    for (int64_t i = 0; i < model->beam.count; i++)
        most = MAX(most, model->beam.list[i].particles);
    return model->beam.intensity * (double)most / (double)model->beam.particles;
}

bool kd_find_scattering(kd_probe *probe, const kd_modes *all, const kd_modes *transverse,
                        const kd_equilibrium *settled, kd_scattering *found, GError **error)
{
    const kd_model *model = kd_probe_get_model(probe);
    *found = (kd_scattering){{NAN, NAN, NAN}, NAN};
    if (!model->distribution || !(model->beam.intensity > 0))
        return true;
    const void *self = NULL;
    const kd_instance *distribution = &model->distribution->instance;
    const kd_ext_sizes *drawn = kd_asked_sizes(model);
    const kd_ext_scattering *theory = drawn ? find_theory(model, &self) : NULL;
    if (!theory)
        return true;
    kd_bunch_sizes sizes = drawn->asked(distribution->self);
    kd_complete_sizes(&sizes, probe, all, settled);
    kd_ring_optics optics = {0};
    g_autoptr(GArray) samples = kd_sample_optics(probe, transverse, 0, &optics, error);
    if (samples)
        *found = theory->find(self, kd_probe_get_reference(probe), &optics, &sizes,
                              kd_strongest_bunch(model));
    return samples != NULL;
}
