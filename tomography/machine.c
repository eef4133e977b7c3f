#include "machine.h"

#include <jansson.h>
#include <math.h>

enum { MOST_NEWTON_STEPS = 200 };
static const double foot_level = 0.15; /* of the peak */

/* The net gain q V(phase) - G in eV, which is minus the slope of the potential. */
static double net_gain(const kd_machine *machine, const kd_machine_state *at, double phase)
{
    const double *header = machine->shot->header;
    const double second = header[LINE_HARMONIC_RATIO] * (phase - header[LINE_PHASE_DIFFERENCE]);
    return header[LINE_CHARGE] * (at->voltage[0] * sin(phase) + at->voltage[1] * sin(second)) -
           machine->gain;
}

static double potential(const kd_machine *machine, const kd_machine_state *at, double phase)
{
    const double *header = machine->shot->header, ratio = header[LINE_HARMONIC_RATIO];
    const double second = ratio * (phase - header[LINE_PHASE_DIFFERENCE]);
    return header[LINE_CHARGE] * (at->voltage[0] * cos(phase) +
                                  (ratio > 0 ? at->voltage[1] / ratio * cos(second) : 0)) +
           machine->gain * phase;
}

/* With `span` 0, the phase of no net gain; else one with the same potential as `span` later. Newton
 * from `guess`, in steps too short to leap into the next bucket. NaN if there is none. */
static double solve(const kd_machine *machine, const kd_machine_state *at, double span,
                    double guess)
{
    const double *header = machine->shot->header, nudge = 1e-6;
    const double scale = fabs(header[LINE_CHARGE]) * (fabs(at->voltage[0]) + fabs(at->voltage[1]));
    double phase = guess;
    for (int step = 0; step < MOST_NEWTON_STEPS; step++) {
        double values[3];
        for (int k = 0; k < 3; k++) {
            const double x = phase + (k - 1) * nudge;
            values[k] = span == 0 ? net_gain(machine, at, x)
                                  : potential(machine, at, x + span) - potential(machine, at, x);
        }
        if (fabs(values[1]) <= 1e-13 * scale)
            return phase;
        phase -= fmax(-0.3, fmin(0.3, 2 * nudge * values[1] / (values[2] - values[0])));
    }
    return NAN;
}

static void set_energy(const kd_machine *machine, kd_machine_state *at, double energy)
{
    const double *header = machine->shot->header, mass = header[LINE_MASS];
    at->energy = energy;
    at->gamma = energy / mass;
    at->beta = sqrt((energy - mass) * (energy + mass)) / energy;
    at->omega = at->beta * KD_SPEED_OF_LIGHT / header[LINE_RADIUS];
    at->slip_factor = 1 / (at->gamma * at->gamma) -
                      1 / (header[LINE_GAMMA_TRANSITION] * header[LINE_GAMMA_TRANSITION]);
}

static void set_voltages(const kd_machine *machine, kd_machine_state *at)
{
    const double *header = machine->shot->header;
    at->voltage[0] = header[LINE_VOLTAGE_1] + header[LINE_VOLTAGE_RATE_1] * at->time;
    at->voltage[1] = header[LINE_VOLTAGE_2] + header[LINE_VOLTAGE_RATE_2] * at->time;
}

static kd_machine_state advance(const kd_machine *machine, kd_machine_state at, int64_t turns)
{
    const double start = at.energy, direction = turns < 0 ? -1 : 1;
    for (int64_t turn = 1; turn <= ABS(turns); turn++) {
        set_energy(machine, &at, start + direction * (double)turn * machine->gain);
        at.time += direction * 2 * G_PI / at.omega;
    }
    set_voltages(machine, &at);
    return at;
}

/* `at->phase` comes in as a guess. */
static bool settle(const kd_machine *machine, int64_t frame, double slip_factor, GError **error)
{
    const kd_shot *shot = machine->shot;
    kd_machine_state *at = &machine->states[frame];
    if (!(at->energy > shot->header[LINE_MASS]))
        return kd_fail_in_line(error, shot->name, machine->gain == 0 ? LINE_FIELD : LINE_FIELD_RATE,
                               "the beam is at rest by frame %" G_GINT64_FORMAT
                               "; check the field and its rate",
                               frame + 1);
    if (!(at->slip_factor * slip_factor > 0))
        return kd_fail_in_line(error, shot->name, LINE_GAMMA_TRANSITION,
                               "no stable phase: the beam meets transition (gamma %g) by frame "
                               "%" G_GINT64_FORMAT "; use frames on one side of it, or a lattice",
                               shot->header[LINE_GAMMA_TRANSITION], frame + 1);
    at->phase = solve(machine, at, 0, at->phase);
    return (at->voltage[0] > 0 && !isnan(at->phase)) ||
           kd_fail_in_line(error, shot->name, LINE_VOLTAGE_1,
                           "no stable phase at frame %" G_GINT64_FORMAT ": the RF has %g V, and "
                           "the ramp (line %d) takes %g eV a turn; check both",
                           frame + 1, at->voltage[0], LINE_FIELD_RATE, machine->gain);
}

bool kd_machine_init(kd_machine *machine, const kd_shot *shot, GError **error)
{
    const double *header = shot->header, charge = header[LINE_CHARGE];
    const double bending = fabs(charge) * header[LINE_BENDING_RADIUS];
    const int64_t reference = (int64_t)header[LINE_MACHINE_REFERENCE] - 1;
    const int64_t turns = (int64_t)header[LINE_TURNS_A_FRAME];
    *machine =
        (kd_machine){shot, 2 * G_PI * header[LINE_RADIUS] * bending * header[LINE_FIELD_RATE],
                     g_new0(kd_machine_state, shot->frames)};
    kd_machine_state *states = machine->states, *start = &states[reference];
    set_energy(machine, start,
               hypot(bending * header[LINE_FIELD] * KD_SPEED_OF_LIGHT, header[LINE_MASS]));
    set_voltages(machine, start);
    const double alone = asin(fmax(-1, fmin(1, machine->gain / (charge * start->voltage[0]))));
    start->phase = charge * start->slip_factor > 0 ? alone : G_PI - alone;
    bool done = settle(machine, reference, start->slip_factor, error);
    for (int64_t frame = reference + 1; done && frame < shot->frames; frame++) {
        states[frame] = advance(machine, states[frame - 1], turns);
        done = settle(machine, frame, start->slip_factor, error);
    }
    for (int64_t frame = reference - 1; done && frame >= 0; frame--) {
        states[frame] = advance(machine, states[frame + 1], -turns);
        done = settle(machine, frame, start->slip_factor, error);
    }
    return done;
}

void kd_machine_clear(kd_machine *machine)
{
    g_free(machine->states);
}

static double rf_omega(const kd_machine *machine, const kd_machine_state *at)
{
    return machine->shot->header[LINE_HARMONIC] * at->omega;
}

/* Where the least-squares line through four bins reaches 0, in bins. */
static double foot(const double *profile, int64_t first)
{
    const double *y = profile + first;
    const double slope = (3 * (y[3] - y[0]) + y[2] - y[1]) / 10;
    return (double)first + 2 - (y[0] + y[1] + y[2] + y[3]) / 4 / slope;
}

/* Both feet of a matched bunch lie on one orbit. In bins; NaN if it has no two feet. */
static double fit_synchronous_point(const kd_machine *machine)
{
    const kd_shot *shot = machine->shot;
    const kd_machine_state *at = kd_machine_at_beam_reference(machine);
    const double *profile = shot->profiles + (at - machine->states) * shot->bins;
    int64_t peak = 0;
    for (int64_t i = 1; i < shot->bins; i++)
        peak = profile[i] > profile[peak] ? i : peak;
    int64_t low = peak, high = peak;
    while (low > 0 && profile[low] >= foot_level * profile[peak])
        low--;
    while (high < shot->bins - 1 && profile[high] >= foot_level * profile[peak])
        high++;
    if (low < 1 || high > shot->bins - 2)
        return NAN;
    const double early = foot(profile, low - 1), late = foot(profile, high - 2);
    const double bin_phase = rf_omega(machine, at) * shot->bin_width;
    const double span = (late - early) * bin_phase;
    if (!(span > 0 && isfinite(span)))
        return NAN;
    return early + (at->phase - solve(machine, at, span, at->phase - span / 2)) / bin_phase;
}

bool kd_machine_place_window(const kd_machine *machine, kd_image_grid *grid, GError **error)
{
    const kd_shot *shot = machine->shot;
    const kd_machine_state *at = kd_machine_at_beam_reference(machine);
    const double given = shot->header[LINE_SYNCHRONOUS_POINT] / shot->header[LINE_SAMPLES_A_BIN];
    const double point = given < 0 ? fit_synchronous_point(machine) : given;
    grid->synchronous_dt = at->phase / rf_omega(machine, at);
    grid->from = grid->synchronous_dt - point * grid->dt_bin;
    return (point >= 0 && point <= (double)shot->bins) ||
           kd_fail_in_line(error, shot->name, LINE_SYNCHRONOUS_POINT,
                           "cannot fit the synchronous point: frame %g shows no bunch with both "
                           "feet in the window and in one bucket; give the point, or cut less",
                           shot->header[LINE_BEAM_REFERENCE]);
}

/* rad of phase lost in a turn for each eV. */
static double phase_slip(const kd_machine *machine, const kd_machine_state *at)
{
    return 2 * G_PI * machine->shot->header[LINE_HARMONIC] * at->slip_factor /
           (at->beta * at->beta * at->energy);
}

/* Of the inner of the two orbits through the window's ends, in eV. */
static double orbit_height(const kd_machine *machine, const kd_machine_state *at,
                           const kd_image_grid *grid, int64_t edge)
{
    const double omega = rf_omega(machine, at), start = omega * grid->from;
    const double bin_phase = omega * grid->dt_bin, slip = phase_slip(machine, at);
    const double here = potential(machine, at, start + (double)edge * bin_phase);
    const double early = potential(machine, at, start);
    const double late = potential(machine, at, start + (double)grid->bins * bin_phase);
    return sqrt(2 * fmax(0, fmin((here - early) / slip, (here - late) / slip)));
}

void kd_machine_find_orbits(const kd_machine *machine, int64_t frame, kd_image_grid *grid)
{
    const double *header = machine->shot->header;
    const kd_machine_state *at = kd_machine_at_beam_reference(machine);
    double highest = 0;
    for (int64_t edge = 0; edge <= grid->bins; edge++) {
        grid->heights[edge] = orbit_height(machine, &machine->states[frame], grid, edge);
        highest = fmax(highest, orbit_height(machine, at, grid, edge));
    }
    /* With one RF system the cells make small orbits round. */
    const double focusing = header[LINE_CHARGE] * at->voltage[0] * cos(at->phase);
    if (grid->dE_bin == 0 && header[LINE_VOLTAGE_2] == 0)
        grid->dE_bin =
            rf_omega(machine, at) * grid->dt_bin * sqrt(focusing / phase_slip(machine, at));
    else if (grid->dE_bin == 0)
        grid->dE_bin = 2 * highest / (double)grid->bins;
    /* A frame falls between the RF's kick and the drift that takes the ramp's step off dE. */
    grid->dE_offset = machine->gain;
}

/* ohm, of space charge and the wall together; positive if inductive. */
static double z_over_n(const kd_machine *machine, const kd_machine_state *at)
{
    const double *header = machine->shot->header;
    return header[LINE_Z_OVER_N] - header[LINE_GEOMETRY_FACTOR] * KD_VACUUM_IMPEDANCE /
                                       (2 * at->beta * at->gamma * at->gamma);
}

double kd_machine_find_self_field(const kd_machine *machine, double *kicks)
{
    /* Savitzky and Golay's slope of a quartic through 7 points. */
    static const double weights[] = {58 / 252.0, 67 / 252.0, -22 / 252.0};
    const kd_shot *shot = machine->shot;
    const int64_t bins = shot->bins;
    const double coulombs = fabs(shot->header[LINE_CHARGE]) * shot->charges * KD_ELEMENTARY_CHARGE;
    for (int64_t frame = 0; frame < shot->frames; frame++) {
        const kd_machine_state *at = &machine->states[frame];
        const double *profile = shot->profiles + frame * bins;
        const double strength =
            -coulombs * z_over_n(machine, at) / (at->omega * shot->bin_width * shot->bin_width);
        for (int64_t i = 0; i < bins; i++) {
            double slope = 0;
            for (int64_t k = 1; k <= 3; k++)
                slope += weights[k - 1] * (profile[MIN(i + k, bins - 1)] - profile[MAX(i - k, 0)]);
            kicks[frame * bins + i] = strength * slope;
        }
    }
    const double period =
        2 * G_PI / (rf_omega(machine, kd_machine_at_beam_reference(machine)) * shot->bin_width);
    return period * ceil((double)bins / period);
}

static json_t *program(const char *axis, double start, double end, double first, double last)
{
    return first == last ? json_real(first)
                         : json_pack("{s:[f,f], s:[f,f]}", axis, start, end, "value", first, last);
}

/* The kick ends a turn, while programs are read at its start. */
static json_t *rf_system(const kd_machine *machine, int system, const kd_machine_state *first,
                         const kd_machine_state *last)
{
    const double *header = machine->shot->header, ratio = system ? header[LINE_HARMONIC_RATIO] : 1;
    const double step = header[system ? LINE_VOLTAGE_RATE_2 : LINE_VOLTAGE_RATE_1] * 2 * G_PI;
    return json_pack("{s:s, s:f, s:o, s:f}", "type", "rf_kick", "harmonic",
                     ratio * header[LINE_HARMONIC], "voltage",
                     program("time", 0, last->time - first->time,
                             first->voltage[system] + step / first->omega,
                             last->voltage[system] + step / last->omega),
                     "phase", system ? -ratio * header[LINE_PHASE_DIFFERENCE] : 0);
}

static bool add_beam(const kd_machine *machine, const kd_image_grid *grid, int64_t frame,
                     json_t *root)
{
    const kd_shot *shot = machine->shot;
    json_t *elements = json_object_get(root, "elements");
    if (isnan(shot->charges))
        return true;
    const double intensity = shot->charges / fabs(shot->header[LINE_CHARGE]);
    if (json_object_set_new(root, "beam", json_pack("{s:f}", "intensity", intensity)) != 0)
        return false;
    return shot->header[LINE_SELF_FIELDS] == 0 ||
           (json_array_append_new(elements,
                                  json_pack("{s:s, s:I, s:f, s:f}", "type", "profile", "bins",
                                            (json_int_t)grid->bins, "from", grid->from, "to",
                                            grid->from + (double)grid->bins * grid->dt_bin)) == 0 &&
            json_array_append_new(
                elements, json_pack("{s:s, s:s, s:[{s:s, s:f}]}", "type", "impedance", "profile",
                                    "profile", "sources", "type", "inductive", "z_over_n",
                                    z_over_n(machine, &machine->states[frame]))) == 0);
}

char *kd_machine_write_lattice(const kd_machine *machine, const kd_image_grid *grid, int64_t frame,
                               bool for_a_beam)
{
    const kd_shot *shot = machine->shot;
    const double *header = shot->header;
    const int64_t turns = shot->turns[shot->frames - 1];
    const kd_machine_state *first = &machine->states[frame], last = advance(machine, *first, turns);
    json_t *root = json_pack("{s:i, s:{s:{s:f, s:f}, s:f, s:f, s:o}, s:I, s:[{s:s, s:s}, o]}",
                             "format", 1, "ring", "particle", "mass", header[LINE_MASS], "charge",
                             header[LINE_CHARGE], "circumference", 2 * G_PI * header[LINE_RADIUS],
                             "gamma_transition", header[LINE_GAMMA_TRANSITION], "total_energy",
                             program("turn", 0, (double)turns, first->energy, last.energy), "turns",
                             (json_int_t)turns, "elements", "type", "drift", "solver", "linear",
                             rf_system(machine, 0, first, &last));
    bool done = root != NULL;
    if (done && (header[LINE_VOLTAGE_2] != 0 || header[LINE_VOLTAGE_RATE_2] != 0))
        done = json_array_append_new(json_object_get(root, "elements"),
                                     rf_system(machine, 1, first, &last)) == 0;
    done = done && (!for_a_beam || add_beam(machine, grid, frame, root));
    char *text = done ? json_dumps(root, JSON_INDENT(2)) : NULL;
    char *copy = g_strdup(text);
    free(text);
    json_decref(root);
    return copy;
}
