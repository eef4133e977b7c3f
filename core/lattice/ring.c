#include "ring.h"

#include "uses.h"

#include <math.h>

/* Masses in eV, CODATA 2022. */
static const struct {
    const char *name;
    double mass, charge;
} species[] = {{"proton", 938272089.4282573, 1},    {"antiproton", 938272089.4282573, -1},
               {"electron", 510998.9506917531, -1}, {"positron", 510998.9506917531, 1},
               {"muon+", 105658375.49724458, 1},    {"muon-", 105658375.49724458, -1}};

const char *kd_ring_species(size_t index)
{
    return index < G_N_ELEMENTS(species) ? species[index].name : NULL;
}

double kd_ring_mass_of(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(species); i++)
        if (g_ascii_strcasecmp(species[i].name, name) == 0)
            return species[i].mass;
    return NAN;
}

static const char *const ramp_keys[] = {"momentum", "total_energy", "kinetic_energy",
                                        "magnetic_field"};

static bool read_particle(kd_ring *ring, kd_reader *reader, json_t *value, const kd_place *place,
                          GError **error)
{
    static const kd_parameter ion[] = {
        {KD_PARAMETER(kd_ring, mass, KD_NUMBER), .unit = "eV", .range = KD_ABOVE(0),
         .help = "of the whole ion"},
        {KD_PARAMETER(kd_ring, charge, KD_NUMBER), .unit = "e", .help = "signed"},
        {0}};
    if (json_is_object(value))
        return kd_read_object(reader, value, ion, NULL, ring, place, error) &&
               (ring->charge != 0 || kd_fail_at(error, KD_AT_KEY(place, "charge"),
                                                "0 feels no field; give the charge in e"));
    if (!json_is_string(value))
        return kd_fail_type(value, "a name such as \"proton\", or {\"mass\": ..., \"charge\": ...}",
                            place, error);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(species); i++) {
        g_ptr_array_add(names, (char *)species[i].name);
        if (g_ascii_strcasecmp(species[i].name, json_string_value(value)) == 0) {
            ring->particle = species[i].name;
            ring->mass = species[i].mass;
            ring->charge = species[i].charge;
            return true;
        }
    }
    g_autofree char *hint = kd_suggest(json_string_value(value), names);
    return kd_fail_at(error, place,
                      "unknown particle \"%s\" (an ion is {\"mass\": ..., \"charge\": ...}); %s",
                      json_string_value(value), hint);
}

static bool read_ramp(kd_ring *ring, kd_reader *reader, json_t *object, const kd_place *place,
                      GError **error)
{
    int given = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(ramp_keys); i++)
        if (json_object_get(object, ramp_keys[i])) {
            ring->quantity = (kd_ramp_quantity)i;
            given++;
        }
    if (given != 1)
        return kd_fail_at(error, place,
                          "give exactly one of \"momentum\", \"total_energy\", \"kinetic_energy\" "
                          "and \"magnetic_field\"");
    if ((ring->quantity == KD_MAGNETIC_FIELD) == (bool)isnan(ring->bending_radius))
        return kd_fail_at(error, KD_AT_KEY(place, "bending_radius"),
                          "it and \"magnetic_field\" go together; give both or neither");
    const char *key = ramp_keys[ring->quantity];
    const kd_range moving = KD_ABOVE(ring->quantity == KD_TOTAL_ENERGY ? ring->mass : 0);
    ring->ramp = kd_read_program(reader, json_object_get(object, key), moving,
                                 ring->quantity == KD_MAGNETIC_FIELD ? "T" : "eV",
                                 KD_AT_KEY(place, key), error);
    return ring->ramp != NULL;
}

static bool read_compaction(kd_ring *ring, kd_reader *reader, json_t *object, const kd_place *place,
                            GError **error)
{
    json_t *transition = json_object_get(object, "gamma_transition");
    json_t *orders = json_object_get(object, "momentum_compaction");
    if (!transition && !orders)
        return true;
    if (transition && orders)
        return kd_fail_at(error, place,
                          "give exactly one of \"gamma_transition\" and \"momentum_compaction\"");
    if (transition)
        return (ring->gamma_transition =
                    kd_read_program(reader, transition, (kd_range)KD_ABOVE(0), "1",
                                    KD_AT_KEY(place, "gamma_transition"), error)) != NULL;
    const kd_place *at = KD_AT_KEY(place, "momentum_compaction");
    if (!json_is_array(orders))
        return (ring->compaction[0] =
                    kd_read_program(reader, orders, (kd_range){0}, "1", at, error));
    if (json_array_size(orders) < 1 || json_array_size(orders) > G_N_ELEMENTS(ring->compaction))
        return kd_fail_at(error, at, "%zu entries; give 1 to 3 orders", json_array_size(orders));
    for (size_t i = 0; i < json_array_size(orders); i++)
        if (!(ring->compaction[i] = kd_read_program(reader, json_array_get(orders, i),
                                                    (kd_range){0}, "1", KD_AT_INDEX(at, i), error)))
            return false;
    return true;
}

bool kd_ring_read(kd_ring *ring, kd_reader *reader, json_t *object, const kd_place *place,
                  GError **error)
{
    static const char *const radiations[] = {"none", "mean", "quantum", NULL};
    static const kd_parameter parameters[] = {
        {KD_PARAMETER(kd_ring, circumference, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
         .absent = ""},
        {KD_PARAMETER(kd_ring, simplify, KD_BOOLEAN), .fallback = "true"},
        {KD_PARAMETER(kd_ring, start_time, KD_NUMBER), .fallback = "0"},
        {KD_PARAMETER(kd_ring, bending_radius, KD_NUMBER), .range = KD_ABOVE(0), .absent = ""},
        {KD_PARAMETER(kd_ring, periodic, KD_BOOLEAN), .fallback = "false"},
        {KD_PARAMETER(kd_ring, runaway_bound, KD_NUMBER), .range = KD_BETWEEN(1, 1e15),
         .fallback = "1"},
        {KD_PARAMETER(kd_ring, radiation, KD_CHOICE), .words = radiations, .fallback = "\"none\""},
        {KD_PARAMETER(kd_ring, radiation_seed, KD_INTEGER), .range = KD_BETWEEN(0, UINT32_MAX),
         .fallback = "1"},
        {KD_PARAMETER(kd_ring, taper, KD_BOOLEAN), .fallback = "false"},
        {0}};
    const char *const others[] = {
        "particle",   ramp_keys[0],       ramp_keys[1],          ramp_keys[2],
        ramp_keys[3], "gamma_transition", "momentum_compaction", NULL};
    if (!kd_read_object(reader, object, parameters, others, ring, place, error))
        return false;
    reader->start_time = ring->start_time;
    return read_particle(ring, reader, json_object_get(object, "particle"),
                         KD_AT_KEY(place, "particle"), error) &&
           read_ramp(ring, reader, object, place, error) &&
           read_compaction(ring, reader, object, place, error);
}

static void evaluate_ramp(kd_clock *clock, const kd_ring *ring, int64_t turn)
{
    const double value = kd_program_value(ring->ramp, turn, clock->end_time), mass = ring->mass;
    if (ring->quantity == KD_MOMENTUM || ring->quantity == KD_MAGNETIC_FIELD) {
        const double momentum =
            ring->quantity == KD_MOMENTUM
                ? value
                : fabs(ring->charge) * KD_SPEED_OF_LIGHT * ring->bending_radius * value;
        clock->end_momentum = momentum;
        clock->end_energy = sqrt(momentum * momentum + mass * mass);
    } else {
        const double kinetic = ring->quantity == KD_KINETIC_ENERGY ? value : value - mass;
        clock->end_energy = ring->quantity == KD_KINETIC_ENERGY ? value + mass : value;
        clock->end_momentum = sqrt(kinetic * (kinetic + 2 * mass));
    }
}

static void set_energy(kd_reference *reference, double energy, double momentum)
{
    reference->energy = energy;
    reference->momentum = momentum;
    reference->beta = momentum / energy;
    reference->gamma = energy / reference->mass;
    reference->period = reference->circumference / (reference->beta * KD_SPEED_OF_LIGHT);
    reference->slip_factor = reference->compaction[0] - 1 / (reference->gamma * reference->gamma);
}

void kd_clock_advance(kd_clock *clock, const kd_ring *ring)
{
    clock->start.turn++;
    clock->start.time = clock->end_time;
    set_energy(&clock->start, clock->end_energy, clock->end_momentum);
    kd_clock_aim(clock, ring);
}

static double compaction_at(const kd_ring *ring, size_t order, int64_t turn, double time)
{
    if (!kd_ring_has_compaction(ring))
        return NAN;
    if (!ring->gamma_transition || order > 0)
        return ring->compaction[order] ? kd_program_value(ring->compaction[order], turn, time) : 0;
    const double gamma = kd_program_value(ring->gamma_transition, turn, time);
    return 1 / (gamma * gamma);
}

void kd_clock_aim(kd_clock *clock, const kd_ring *ring)
{
    kd_reference *start = &clock->start;
    const int64_t next = start->turn + 1;
    clock->end_time = start->time + start->period;
    evaluate_ramp(clock, ring, next);
    for (size_t i = 0; i < G_N_ELEMENTS(ring->compaction); i++)
        start->compaction[i] = compaction_at(ring, i, next, clock->end_time);
    start->slip_factor = start->compaction[0] - 1 / (start->gamma * start->gamma);
    start->wrap = ring->periodic ? ring->circumference /
                                       (clock->end_momentum / clock->end_energy * KD_SPEED_OF_LIGHT)
                                 : INFINITY;
}

bool kd_clock_check(const kd_clock *clock, const kd_ring *ring, GError **error)
{
    const kd_program *all[] = {ring->ramp, ring->gamma_transition, ring->compaction[0],
                               ring->compaction[1], ring->compaction[2]};
    const kd_moment end = {clock->start.turn + 1, clock->end_time};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        if (all[i] && all[i]->use && !kd_use_evaluate(all[i]->use, end, &(double){0}, error))
            return false;
    return true;
}

void kd_clock_leap(kd_clock *clock, const kd_ring *ring, int64_t turn)
{
    clock->end_time = clock->start.time + (double)(turn - clock->start.turn) * clock->start.period;
    clock->start.turn = turn - 1;
    evaluate_ramp(clock, ring, turn);
    kd_clock_advance(clock, ring);
}

void kd_clock_start(kd_clock *clock, const kd_ring *ring, double weight)
{
    *clock = (kd_clock){.start = {.time = ring->start_time,
                                  .mass = ring->mass,
                                  .charge = ring->charge,
                                  .circumference = ring->circumference,
                                  .weight = weight,
                                  .momentum_ratio = 1,
                                  .first_compaction = compaction_at(ring, 0, 0, ring->start_time)}};
    kd_clock_leap(clock, ring, 0);
}

void kd_ring_find_periods(const kd_ring *ring, double *shortest, double *longest)
{
    double extremes[] = {-INFINITY, INFINITY}, *periods[] = {shortest, longest};
    for (int64_t i = 0; i < ring->ramp->count; i++) {
        extremes[0] = fmax(extremes[0], ring->ramp->value[i]);
        extremes[1] = fmin(extremes[1], ring->ramp->value[i]);
    }
    for (int i = 0; i < 2; i++) {
        extremes[i] = ring->ramp->use ? ring->ramp->use->extremes[1 - i] : extremes[i];
        kd_ring flat = *ring;
        kd_clock clock;
        flat.ramp = &(kd_program){1, &extremes[i], &extremes[i], false, NULL, false};
        kd_clock_start(&clock, &flat, 0);
        *periods[i] = clock.start.period;
    }
}

void kd_clock_step(const kd_clock *clock, kd_reference *reference, double length, bool last)
{
    const double gain = clock->end_energy - clock->start.energy, before = reference->momentum;
    reference->energy_step = 0;
    reference->momentum_ratio = 1;
    if (length == 0 || gain == 0)
        return;
    reference->energy_step = length / reference->circumference * gain;
    if (last) {
        set_energy(reference, clock->end_energy, clock->end_momentum);
    } else {
        const double energy = reference->energy + reference->energy_step;
        set_energy(reference, energy,
                   sqrt((energy - reference->mass) * (energy + reference->mass)));
    }
    reference->momentum_ratio = before / reference->momentum;
}
