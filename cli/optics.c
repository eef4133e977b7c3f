/* kickdrift optics */
#include "output.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_optics, kd_optics_free)

static double figure(const kd_optics *optics, const char *wanted)
{
    double value = NAN;
    const char *name = NULL;
    for (size_t i = 0;
         (name = kd_optics_get_figure(optics, i, &value)) && strcmp(name, wanted) != 0;)
        i++;
    return value;
}

static const double *column(const kd_optics *optics, const char *wanted)
{
    const double *values = NULL;
    const char *name = NULL;
    for (size_t i = 0;
         (name = kd_optics_get_column(optics, i, &values)) && strcmp(name, wanted) != 0;)
        i++;
    return values;
}

static double largest(const kd_optics *optics, const char *name)
{
    const double *values = column(optics, name);
    double found = 0;
    for (size_t row = 0; kd_optics_get_row(optics, row); row++)
        found = fabs(values[row]) > fabs(found) ? values[row] : found;
    return found;
}

static void print_radiation(const kd_optics *optics)
{
    static const char *const rows[][3] = {{"energy loss", "energy_loss", " eV a turn"},
                                          {"damping time in x", "damping_time_x", " s"},
                                          {"damping time in y", "damping_time_y", " s"},
                                          {"damping time in z", "damping_time_z", " s"},
                                          {"emittance in x", "emittance_x", " m"},
                                          {"emittance in y", "emittance_y", " m"},
                                          {"momentum spread", "sigma_delta", ""},
                                          {"bunch length", "bunch_length", " m"},
                                          {"in time", "sigma_dt", " s"}};
    if (isnan(figure(optics, "energy_loss")))
        return;
    printf("Radiation\n");
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        if (isnan(figure(optics, rows[i][1])))
            printf("  %-22s none\n", rows[i][0]);
        else
            printf("  %-22s %.6g%s\n", rows[i][0], figure(optics, rows[i][1]), rows[i][2]);
}

static void print_scattering(const kd_optics *optics)
{
    static const char *const rows[][3] = {{"emittance growth in x", "scattering_rate_x", " /s"},
                                          {"emittance growth in y", "scattering_rate_y", " /s"},
                                          {"emittance growth in z", "scattering_rate_z", " /s"},
                                          {"Coulomb logarithm", "coulomb_logarithm", ""}};
    if (isnan(figure(optics, "coulomb_logarithm")))
        return;
    printf("Intrabeam scattering\n");
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        printf("  %-22s %.4g%s\n", rows[i][0], figure(optics, rows[i][1]), rows[i][2]);
}

static void print_for_people(const kd_optics *optics)
{
    static const char *const rows[][3] = {{"closed orbit (m)", "x", "y"},
                                          {"its slope", "px", "py"},
                                          {"beta (m)", "beta_x", "beta_y"},
                                          {"alpha", "alpha_x", "alpha_y"},
                                          {"dispersion (m)", "dispersion_x", "dispersion_y"}};
    printf("%-24s %16s %16s\n", "", "x", "y");
    printf("%-24s %16.8f %16.8f\n", "tune", figure(optics, "tune_x"), figure(optics, "tune_y"));
    printf("%-24s %16.6f %16.6f\n", "chromaticity", figure(optics, "chromaticity_x"),
           figure(optics, "chromaticity_y"));
    printf("At the start\n");
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        printf("  %-22s %16.8g %16.8g\n", rows[i][0], column(optics, rows[i][1])[0] + 0.0,
               column(optics, rows[i][2])[0] + 0.0);
    printf("Largest\n");
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i += 2)
        printf("  %-22s %16.8g %16.8g\n", rows[i][0], largest(optics, rows[i][1]),
               largest(optics, rows[i][2]));
    printf("Longitudinal\n  %-22s %.10g m\n", "circumference", figure(optics, "circumference"));
    printf("  %-22s %.8g\n  %-22s %.8g\n", "momentum compaction",
           figure(optics, "momentum_compaction"), "slip factor", figure(optics, "slip_factor"));
    if (!isnan(figure(optics, "gamma_transition")))
        printf("  %-22s %.8g\n", "gamma at transition", figure(optics, "gamma_transition"));
    if (isnan(figure(optics, "synchrotron_tune")))
        printf("  %-22s none; dE is held at %.8g eV\n", "synchrotron tune",
               column(optics, "dE")[0]);
    else
        printf("  %-22s %.8f\n  %-22s dt %.8g s, dE %.8g eV\n", "synchrotron tune",
               figure(optics, "synchrotron_tune"), "closed orbit", column(optics, "dt")[0] + 0.0,
               column(optics, "dE")[0] + 0.0);
    print_radiation(optics);
    print_scattering(optics);
}

static void print_json(const kd_optics *optics)
{
    const char *name = NULL;
    const double *values = NULL;
    double value = 0;
    for (size_t i = 0; (name = kd_optics_get_figure(optics, i, &value)); i++) {
        printf("%s\"%s\": ", i ? ", " : "{", name);
        if (isnan(value))
            printf("null");
        else
            printf("%.15g", value);
    }
    for (size_t i = 0; (name = kd_optics_get_column(optics, i, &values)); i++)
        printf("%s\"%s\": %.15g", i ? ", " : ", \"start\": {", name, values[0]);
    printf("}}\n");
}

static char *table_of(const kd_optics *optics)
{
    GString *text = g_string_new("name");
    const double *values = NULL;
    const char *name = NULL;
    for (size_t i = 0; (name = kd_optics_get_column(optics, i, &values)); i++)
        g_string_append_printf(text, ",%s", name);
    for (size_t row = 0; (name = kd_optics_get_row(optics, row)); row++) {
        append_text_cell(g_string_append_c(text, '\n'), name);
        for (size_t i = 0; kd_optics_get_column(optics, i, &values); i++)
            g_string_append_printf(text, ",%.12g", values[row] + 0.0);
    }
    return g_string_free(g_string_append_c(text, '\n'), FALSE);
}

static int save(const kd_optics *optics, const char *name)
{
    g_auto(output) file = {0};
    g_autofree char *text = table_of(optics);
    int status = output_open(&file, name, OUTPUT_TEXT);
    return status || (status = output_write(&file, text)) ? status : output_commit(&file);
}

int optics_command(int argc, char **argv)
{
    g_auto(job) work = {0};
    g_autofree char *table = NULL;
    double delta = NAN;
    gboolean json = FALSE;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &table,
         "Save the orbit, beta functions and dispersion at each element", "FILE.csv"},
        {"delta", 0, 0, G_OPTION_ARG_DOUBLE, &delta,
         "Hold the momentum at this relative offset, whatever the RF does, with no radiation", "D"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the figures as JSON", NULL},
        {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &work.settings,
         "Change a key of an element or the ring; may be repeated", "NAME.KEY=VALUE"},
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("LATTICE.json");
    g_option_context_set_summary(
        options,
        "Finds the closed orbit, tunes, chromaticity and beta functions of turn 0, by tracking.\n"
        "With radiation it adds the energy loss, the damping times and the equilibrium.\n"
        "For a gaussian_6d beam with an intensity it adds the rates of intrabeam scattering.");
    g_option_context_add_main_entries(options, entries, NULL);
    job_add_plugin_option(&work, options);
    int status = parse_options(options, &argc, &argv);
    if (status || (status = job_read(&work, argc, argv)))
        return status;
    if (table && (is_same_file(table, work.file) || job_has_input(&work, table)))
        return complain(EXIT_BAD_INPUT,
                        "-o %s would overwrite the lattice, or a file of it; choose another name",
                        table);
    g_autoptr(kd_error) error = NULL;
    g_autoptr(kd_optics) optics = kd_optics_new(work.lattice, work.registry, delta, &error);
    if (!optics)
        return report(error);
    for (char *warning; (warning = kd_optics_take_warning(optics)); kd_free(warning))
        complain(EXIT_DONE, "warning: %s", warning);
    if (table && (status = save(optics, table)))
        return status;
    (json ? print_json : print_for_people)(optics);
    return EXIT_DONE;
}
