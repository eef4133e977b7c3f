#include "writers.h"

#include "formats/hdf5/hdf.h"

#include <string.h>

enum { DIMENSIONS = 7 };

/* Powers of length, mass, time and current; the other three of openPMD's are 0. */
typedef struct {
    double in_si, dimension[DIMENSIONS];
} unit;

static const unit pure = {1, {0}}, metre = {1, {1}}, second = {1, {0, 0, 1}},
                  coulomb = {1, {0, 0, 1, 1}}, electronvolt = {KD_ELEMENTARY_CHARGE, {2, 1, -2}},
                  ev_per_c = {KD_OPENPMD_EV_PER_C, {1, 1, -1}};

typedef struct {
    const beam_source *from;
    kd_reference reference;
    hid_t species;
    hsize_t particles;
    double *values, *scratch; /* a slice each */
    int64_t *turns, *elements;
    const beam_layout *layout;
    hdf_file hdf;
    kd_error **error;
} writer;

/* Puts a slice of a record in `values`. */
typedef bool (*filler)(writer *out, const char *column, int64_t first, int64_t count);

static void set_list(writer *out, hid_t object, const char *name, hid_t type, hsize_t count,
                     const void *values)
{
    const hid_t space = hdf_check(&out->hdf, H5Screate_simple(1, &count, NULL));
    hdf_set_shaped(&out->hdf, object, name, type, space, values);
    hdf_check(&out->hdf, H5Sclose(space));
}

static void set_number(writer *out, hid_t object, const char *name, double value)
{
    hdf_set(&out->hdf, object, name, H5T_NATIVE_DOUBLE, &value);
}

/* The standard wants strings of fixed length. */
static void set_text(writer *out, hid_t object, const char *name, const char *text)
{
    const hid_t type = hdf_check(&out->hdf, H5Tcopy(H5T_C_S1));
    hdf_check(&out->hdf, H5Tset_size(type, strlen(text) + 1));
    hdf_set(&out->hdf, object, name, type, text);
    hdf_check(&out->hdf, H5Tclose(type));
}

static void set_dimension(writer *out, hid_t record, const unit *measure)
{
    set_list(out, record, "unitDimension", H5T_NATIVE_DOUBLE, DIMENSIONS, measure->dimension);
    set_number(out, record, "timeOffset", 0);
}

static void set_unit(writer *out, hid_t component, const unit *measure)
{
    set_number(out, component, "unitSI", measure->in_si);
    set_dimension(out, component, measure);
}

static void add_constant(writer *out, const char *path, const unit *measure, double value)
{
    const hid_t group = hdf_add_group(&out->hdf, out->species, path);
    set_number(out, group, "value", value);
    set_list(out, group, "shape", H5T_NATIVE_HSIZE, 1, &out->particles);
    set_unit(out, group, measure);
    hdf_check(&out->hdf, H5Gclose(group));
}

static void add_dataset(writer *out, const char *path, const unit *measure, hid_t type, filler fill,
                        const char *column)
{
    const hid_t space = hdf_check(&out->hdf, H5Screate_simple(1, &out->particles, NULL));
    const hid_t dataset = hdf_check(&out->hdf, H5Dcreate2(out->species, path, type, space,
                                                          H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    for (hsize_t first = 0; out->hdf.sound && first < out->particles; first += SLICE) {
        const hsize_t count = MIN(SLICE, out->particles - first);
        if (!(out->hdf.sound = fill(out, column, (int64_t)first, (int64_t)count)))
            break;
        hdf_check(&out->hdf,
                  hdf_pass_block(dataset, H5T_NATIVE_DOUBLE, true, &first, &count, out->values));
    }
    hdf_check(&out->hdf, H5Sclose(space));
    set_unit(out, dataset, measure);
    /* If H5Oclose fails for a full disk, HDF5 1.12 keeps the freed dataset on its list. */
    hdf_check(&out->hdf, H5Dclose(dataset));
}

static bool fill_column(writer *out, const char *column, int64_t first, int64_t count)
{
    return out->from->read(out->from->tracker, column, first, count, out->values, out->error);
}

/* pz over the reference momentum; 0 for a particle with too little energy for one. */
static bool fill_forward(writer *out, const char *column, int64_t first, int64_t count)
{
    const char *const across[] = {"px", "py"};
    const double energy = out->reference.energy, momentum = out->reference.momentum;
    double *square = out->values;
    if (!fill_column(out, column, first, count))
        return false;
    for (int64_t i = 0; i < count; i++)
        square[i] = square[i] < -energy
                        ? 0
                        : 1 + square[i] * (2 * energy + square[i]) / (momentum * momentum);
    for (size_t axis = 0; axis < G_N_ELEMENTS(across); axis++) {
        if (column_index(out->from->tracker, across[axis]) < 0)
            continue;
        if (!out->from->read(out->from->tracker, across[axis], first, count, out->scratch,
                             out->error))
            return false;
        for (int64_t i = 0; i < count; i++)
            square[i] -= out->scratch[i] * out->scratch[i];
    }
    for (int64_t i = 0; i < count; i++)
        out->values[i] = sqrt(fmax(square[i], 0));
    return true;
}

static int status_of(int64_t lost_turn)
{
    if (lost_turn >= 0)
        return KD_OPENPMD_LOST;
    return lost_turn == KD_NOT_INJECTED ? KD_OPENPMD_UNBORN : KD_OPENPMD_ALIVE;
}

/* With no `column`, the status. */
static bool fill_losses(writer *out, const char *column, int64_t first, int64_t count)
{
    const int64_t *source = g_strcmp0(column, "lost_element") == 0 ? out->elements : out->turns;
    if (!out->from->read_losses(out->from->tracker, first, count, out->turns, out->elements,
                                out->error))
        return false;
    for (int64_t i = 0; i < count; i++)
        out->values[i] = column ? (double)source[i] : status_of(source[i]);
    return true;
}

static void add_column(writer *out, const char *path, const unit *measure, const char *column)
{
    if (column_index(out->from->tracker, column) >= 0)
        add_dataset(out, path, measure, H5T_IEEE_F64LE, fill_column, column);
    else
        add_constant(out, path, measure, 0);
}

static void add_vector(writer *out, const char *name, const unit *measure)
{
    const hid_t record = hdf_add_group(&out->hdf, out->species, name);
    set_dimension(out, record, measure);
    hdf_check(&out->hdf, H5Gclose(record));
}

static void add_coordinates(writer *out)
{
    /* With the reference momentum for a unit, px and py keep their bits. */
    unit relative = ev_per_c;
    relative.in_si *= out->reference.momentum;
    add_vector(out, "position", &metre);
    add_column(out, "position/x", &metre, "x");
    add_column(out, "position/y", &metre, "y");
    add_constant(out, "position/z", &metre, 0);
    add_vector(out, "momentum", &relative);
    add_column(out, "momentum/x", &relative, "px");
    add_column(out, "momentum/y", &relative, "py");
    add_dataset(out, "momentum/z", &relative, H5T_IEEE_F64LE, fill_forward, "dE");
    add_constant(out, "totalMomentumOffset", &ev_per_c, out->reference.momentum);
    add_column(out, "time", &second, "dt");

    const char *const standard[] = {"dt", "x", "px", "y", "py", NULL}, *name = NULL;
    for (size_t c = 0; (name = kd_tracker_get_column(out->from->tracker, c)); c++) {
        g_autofree char *path = g_strconcat(KD_OPENPMD_OWN, name, NULL);
        if (!g_strv_contains(standard, name))
            add_column(out, path, strcmp(name, "dE") == 0 ? &electronvolt : &pure, name);
    }
}

static void add_species(writer *out, hid_t particles)
{
    const kd_reference *reference = &out->reference;
    const char *species = kd_openpmd_species(reference);
    /* Without an intensity, each stands for itself. */
    const double charge = fabs(reference->charge) * KD_ELEMENTARY_CHARGE *
                          (reference->weight > 0 ? reference->weight : 1);
    g_autofree char *member = g_strdup_printf("member_%" G_GINT64_FORMAT, out->layout->member);
    out->species = hdf_add_group(&out->hdf, particles, out->layout->columns ? member : species);
    set_text(out, out->species, "speciesType", species);
    hdf_set(&out->hdf, out->species, "numParticles", H5T_NATIVE_INT64,
            &(int64_t){(int64_t)out->particles});
    set_number(out, out->species, "totalCharge", charge * (double)out->particles);
    set_number(out, out->species, "chargeUnitSI", 1);
    add_constant(out, "weight", &coulomb, charge);
    add_coordinates(out);
    add_dataset(out, "particleStatus", &pure, H5T_STD_I32LE, fill_losses, NULL);
    if (out->layout->losses) {
        add_dataset(out, KD_OPENPMD_OWN "lost_turn", &pure, H5T_STD_I64LE, fill_losses,
                    "lost_turn");
        add_dataset(out, KD_OPENPMD_OWN "lost_element", &pure, H5T_STD_I32LE, fill_losses,
                    "lost_element");
    }
    hdf_check(&out->hdf, H5Gclose(out->species));
}

static void add_series(writer *out, hid_t file)
{
    const char *const attributes[][2] = {{"openPMD", "2.0.0"},
                                         {"openPMDextension", "BeamPhysics;SpeciesType"},
                                         {"basePath", "/data/%T/"},
                                         {"particlesPath", "particles/"},
                                         {"iterationEncoding", "groupBased"},
                                         {"iterationFormat", "/data/%T/"},
                                         {"software", "Kickdrift"},
                                         {"softwareVersion", kd_version()}};
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++)
        set_text(out, file, attributes[i][0], attributes[i][1]);
    hdf_check(&out->hdf, H5Gclose(hdf_add_group(&out->hdf, file, "data")));
}

/* Members that stand in the same turn share it, and its times are those of the first. */
static void add_beam(writer *out, hid_t file)
{
    g_autofree char *turn = g_strdup_printf("data/%" G_GINT64_FORMAT, out->reference.turn),
                    *path = g_strconcat(turn, "/particles", NULL);
    if (H5Lexists(file, turn, H5P_DEFAULT) <= 0) {
        const hid_t iteration = hdf_add_group(&out->hdf, file, turn);
        set_number(out, iteration, "time", out->reference.time);
        set_number(out, iteration, "dt", out->reference.period);
        set_number(out, iteration, "timeUnitSI", 1);
        hdf_check(&out->hdf, H5Gclose(hdf_add_group(&out->hdf, file, path)) | H5Gclose(iteration));
    }
    const hid_t particles = hdf_check(&out->hdf, H5Gopen2(file, path, H5P_DEFAULT));
    add_species(out, particles);
    hdf_check(&out->hdf, H5Gclose(particles));
}

int write_beam_openpmd(const beam_source *beam, const beam_layout *layout, const char *path,
                       kd_error **error)
{
    g_autofree double *values = g_new(double, SLICE), *scratch = g_new(double, SLICE);
    g_autofree int64_t *turns = g_new(int64_t, SLICE), *elements = g_new(int64_t, SLICE);
    writer out = {.from = beam,
                  .reference = *kd_tracker_get_reference(beam->tracker),
                  .particles = (hsize_t)kd_tracker_get_particle_count(beam->tracker),
                  .values = values,
                  .scratch = scratch,
                  .turns = turns,
                  .elements = elements,
                  .layout = layout,
                  .hdf = hdf_open(path, !layout->continues),
                  .error = error};
    if (!layout->continues)
        add_series(&out, out.hdf.root);
    add_beam(&out, out.hdf.root);
    return hdf_close(&out.hdf) ? 0 : WRITE_FAILED;
}
