/* From openPMD's positions, momenta and times to the columns of a beam. */
#include "species.h"

#include <kickdrift/kickdrift.h>
#include <string.h>

enum { X, Y, Z, AXES };

typedef struct {
    kd_records records;
    double mass, momentum; /* eV, of the reference that the columns are measured from */
    double *time, *position[AXES];
    double time_origin, z_origin; /* s and m: the offsets that are not in those */
    double *direction[AXES];      /* the momentum over the reference's */
    double *energy;               /* dE */
} beam;

static bool is_alive(const beam *read, int64_t i)
{
    return kd_records_is_alive(&read->records, i);
}

/* A component and its offset. With `origin`, the least offset is put there and left out. */
static double *read_sum(beam *read, const char *record, const char *axis, double unit,
                        double *origin)
{
    g_autofree char *path = g_strconcat(record, axis, NULL);
    g_autofree char *offset_path = g_strconcat(record, "Offset", axis, NULL);
    double *values = kd_records_read(&read->records, path, unit);
    const double *offset = kd_records_read(&read->records, offset_path, unit);
    values = values ? values : kd_records_new_array(&read->records);
    double least = offset && origin ? offset[read->records.first_alive] : 0;
    for (int64_t i = 0; offset && origin && i < read->records.count; i++)
        least = is_alive(read, i) ? fmin(least, offset[i]) : least;
    for (int64_t i = 0; values && offset && i < read->records.count; i++)
        values[i] += offset[i] - least;
    if (origin)
        *origin = least;
    return values;
}

static bool check_records(kd_records *records)
{
    static const struct {
        const char *record;
        double powers[3];
    } kinds[] = {{"position", {1, 0, 0}},  {"positionOffset", {1, 0, 0}},
                 {"momentum", {1, 1, -1}}, {"momentumOffset", {1, 1, -1}},
                 {"time", {0, 0, 1}},      {"timeOffset", {0, 0, 1}}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        for (const char *const *axis = (const char *const[]){"r", "theta", "t", NULL}; *axis;
             axis++) {
            g_autofree char *path = g_strconcat(kinds[i].record, "/", *axis, NULL);
            if (kd_records_has(records, path))
                return kd_records_fail(records, "it has a %s; write it with x, y and z alone",
                                       path);
        }
        if (!kd_records_check_dimension(records, kinds[i].record, kinds[i].powers))
            return false;
    }
    return kd_records_has(records, "time") || kd_records_has(records, "position/z") ||
           kd_records_fail(records, "it has neither a time nor a position/z; write one");
}

static double total_momentum(const beam *read, int64_t i)
{
    const double x = read->direction[X][i], y = read->direction[Y][i], z = read->direction[Z][i];
    return read->momentum * sqrt(x * x + y * y + z * z);
}

/* A saved dE has more digits than the momenta, and holds unless those were edited since. */
static void find_energies(beam *read, const double *saved)
{
    const double reference = hypot(read->momentum, read->mass);
    bool fits = true;
    for (int64_t i = 0; i < read->records.count; i++) {
        const double momentum = total_momentum(read, i), energy = hypot(momentum, read->mass);
        const double above =
            (momentum - read->momentum) * (momentum + read->momentum) / (energy + reference);
        /* The squared momentum is rounded as the larger of its own and the reference's. */
        const double rounding = 1e-14 * fmax(energy, reference * reference / energy);
        /* A runaway with too little energy for its px and py was saved with no pz. */
        const bool holds = saved && (!is_alive(read, i) || fabs(saved[i] - above) < rounding ||
                                     (read->direction[Z][i] == 0 && saved[i] < above));
        read->energy[i] = holds ? saved[i] : above;
        fits &= holds;
    }
    kd_openpmd_request *request = read->records.request;
    if (saved && !fits && strcmp(kd_openpmd_species(request->reference), KD_OPENPMD_ION) == 0)
        request->warning =
            g_strdup("its saved dE does not fit its momenta, so dE is found from those; "
                     "unless they were edited, it is of another ion than the ring's");
}

static bool is_in_plane(const beam *read)
{
    const double *z = read->position[Z];
    for (int64_t i = 0; i < read->records.count; i++)
        if (is_alive(read, i) && z[i] != z[read->records.first_alive])
            return false;
    return true;
}

/* A beam that was taken at one time goes on straight lines to z = 0, and has its whole offsets. In
 * one that was taken at one place, they are the reference's own time and place. */
static bool drift_to_plane(beam *read, bool in_plane)
{
    for (int64_t i = 0; i < read->records.count; i++) {
        const double forward = read->direction[Z][i];
        if (is_alive(read, i) && (forward < 0 || (forward == 0 && !in_plane)))
            return kd_records_fail(&read->records,
                                   "momentum/z[%" G_GINT64_FORMAT "] is %g eV/c, but a beam moves "
                                   "towards +z; remove that particle, or mark it as lost",
                                   i, forward * read->momentum);
        if (in_plane || !is_alive(read, i))
            continue;
        const double energy = hypot(total_momentum(read, i), read->mass),
                     z = read->position[Z][i] + read->z_origin;
        read->time[i] +=
            read->time_origin - z * energy / (forward * read->momentum * KD_SPEED_OF_LIGHT);
        for (int axis = X; axis <= Y; axis++)
            read->position[axis][i] -= z * read->direction[axis][i] / forward;
    }
    return true;
}

static double mean_time(const beam *read)
{
    double sum = 0, alive = 0;
    for (int64_t i = 0; i < read->records.count; i++) {
        sum += is_alive(read, i) ? read->time[i] : 0;
        alive += is_alive(read, i);
    }
    return sum / alive;
}

/* A snapshot with no times of its own was taken at that of its iteration, unless its z moves along
 * with the beam. A beam that then arrives more than a turn away is counted from another origin. */
static bool place_in_time(beam *read, bool in_plane)
{
    kd_records *records = &read->records;
    const double period = records->request->reference->period;
    const double clock =
        records->clock + kd_records_get_number(records, "position", "timeOffset", 0);
    const bool timed =
        in_plane || kd_records_has(records, "time") || kd_records_has(records, "timeOffset");
    if (!timed && fabs(mean_time(read) + clock) <= period)
        for (int64_t i = 0; i < records->count; i++)
            read->time[i] += clock;
    const double mean = mean_time(read);
    if (!(fabs(mean) > period && isfinite(mean)))
        return true;
    if (!in_plane && (read->time_origin != 0 || read->z_origin != 0))
        return kd_records_fail(records,
                               "with its timeOffset of %g s and its positionOffset/z of %g m it "
                               "reaches z = 0 at %g s, over a turn from 0; if an offset is the "
                               "reference's own, leave it out",
                               read->time_origin, read->z_origin, mean);
    records->request->warning = g_strdup_printf(
        "its mean dt is %g s, over a turn from 0; count its time and z from the reference's", mean);
    return true;
}

static void warn_of_other_momentum(beam *read)
{
    kd_openpmd_request *request = read->records.request;
    const double ring = request->reference->momentum;
    double sum = 0, alive = 0;
    if (request->warning)
        return;
    for (int64_t i = 0; i < read->records.count; i++) {
        sum += is_alive(read, i) ? total_momentum(read, i) : 0;
        alive += is_alive(read, i);
    }
    if (alive > 0 && fabs(sum / alive / ring - 1) > 0.1)
        request->warning = g_strdup_printf(
            "its mean momentum is %.6g eV/c, far from the ring's %.6g eV/c", sum / alive, ring);
}

/* Hands an array on to the table. What a lost particle lacks becomes 0. */
static void add_column(beam *read, const char *name, double *values)
{
    kd_text_table *table = read->records.request->table;
    if (!values)
        return;
    for (int64_t i = 0; i < read->records.count; i++) {
        if (!isfinite(values[i]) && is_alive(read, i)) {
            kd_records_fail(&read->records,
                            "particle %" G_GINT64_FORMAT " has %s = %g; remove it, or mark it as "
                            "lost in particleStatus",
                            i, name, values[i]);
            return;
        }
        values[i] = isfinite(values[i]) ? values[i] : 0;
    }
    g_ptr_array_remove(read->records.arrays, values);
    g_ptr_array_add(table->names, g_strdup(name));
    g_ptr_array_add(table->columns, values);
}

static void add_unless_zero(beam *read, const char *name, double *values)
{
    for (int64_t i = 0; i < read->records.count; i++)
        if (values[i] != 0 || signbit(values[i])) {
            add_column(read, name, values);
            return;
        }
}

/* particleStatus says who lives; a saved beam also says when and where the others were lost. */
static void add_losses(beam *read)
{
    double *turns = kd_records_read(&read->records, KD_OPENPMD_OWN "lost_turn", 1);
    bool any = turns != NULL;
    for (int64_t i = 0; i < read->records.count; i++)
        any |= !is_alive(read, i);
    turns = turns || !any ? turns : kd_records_new_array(&read->records);
    for (int64_t i = 0; turns && i < read->records.count; i++)
        if (is_alive(read, i))
            turns[i] = -1;
        else
            turns[i] =
                read->records.status[i] == KD_OPENPMD_UNBORN ? KD_NOT_INJECTED : fmax(turns[i], 0);
    add_column(read, "lost_turn", turns);
}

static void add_own_columns(beam *read)
{
    g_auto(GStrv) names = kd_records_list(&read->records);
    for (char **name = names; *name; name++) {
        if (!g_str_has_prefix(*name, KD_OPENPMD_OWN))
            continue;
        const char *column = *name + strlen(KD_OPENPMD_OWN);
        if (strcmp(column, "dE") != 0 && strcmp(column, "lost_turn") != 0)
            add_column(read, column, kd_records_read(&read->records, *name, 1));
    }
}

static bool read_beam(beam *read)
{
    static const char *const axes[] = {"/x", "/y", "/z"};
    kd_records *records = &read->records;
    if (!check_records(records) || !kd_check_species(records))
        return false;

    const double *saved = kd_records_read(records, KD_OPENPMD_OWN "dE", KD_ELEMENTARY_CHARGE);
    const double *saved_at =
        saved ? kd_records_read(records, "totalMomentumOffset", KD_OPENPMD_EV_PER_C) : NULL;
    read->momentum = saved_at ? saved_at[0] : read->momentum;
    read->time = read_sum(read, "time", "", 1, &read->time_origin);
    for (int axis = X; axis < AXES; axis++) {
        read->position[axis] =
            read_sum(read, "position", axes[axis], 1, axis == Z ? &read->z_origin : NULL);
        read->direction[axis] =
            read_sum(read, "momentum", axes[axis], read->momentum * KD_OPENPMD_EV_PER_C, NULL);
    }
    /* It is made last, so it is there only if nothing has failed. */
    if (!(read->energy = kd_records_new_array(records)))
        return false;
    const bool in_plane = is_in_plane(read);
    if (!drift_to_plane(read, in_plane) || (!saved && !place_in_time(read, in_plane)))
        return false;
    find_energies(read, saved);
    if (saved_at)
        records->request->saved_momentum = read->momentum;
    else
        warn_of_other_momentum(read);

    records->request->table->rows = records->count;
    add_column(read, "dt", read->time);
    add_column(read, "dE", read->energy);
    add_unless_zero(read, "x", read->position[X]);
    add_unless_zero(read, "px", read->direction[X]);
    add_unless_zero(read, "y", read->position[Y]);
    add_unless_zero(read, "py", read->direction[Y]);
    add_losses(read);
    add_own_columns(read);
    return !records->request->failure;
}

bool kd_openpmd_read(kd_openpmd_request *request)
{
    beam read = {.mass = request->reference->mass, .momentum = request->reference->momentum};
    const bool done = kd_records_open(&read.records, request) && read_beam(&read);
    kd_records_close(&read.records);
    return done;
}
