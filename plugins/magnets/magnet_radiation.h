/* Where a magnet radiates, and its taper. It is a part of magnet.h.
 *
 * The emittance follows from an integral over a dipole that is of fourth order in s. So emissions
 * lie at Gauss's points in the bodies, where those are parts of the true orbit. Yoshida's are not,
 * and there they lie between the steps. */
#pragma once

static inline bool has_dipole(const magnet *m, kd_setup *setup)
{
    return m->most.k0 != 0 || normal_of(m, 0, false) != 0 || skew_of(m, 0) != 0 ||
           order_varies(setup, m->normal, NULL, 0) || order_varies(setup, m->skew, NULL, 0);
}

static inline double field_length(const magnet *m)
{
    return m->length > 0 ? m->length : m->radiating_length;
}

/* Once the order is known. */
static inline bool plan_radiation(magnet *m, kd_setup *setup)
{
    m->radiation.ring = kd_radiation_of(setup);
    if (!m->radiation.ring || !m->radiation.radiates)
        return true;
    m->has_dipole = has_dipole(m, setup);
    if (isnan(m->radiating_length) && m->length == 0 && m->curvature != 0)
        m->radiating_length = fabs(m->angle / m->curvature);
    if (isnan(m->radiating_length) && m->length == 0 && m->angle != 0)
        return setup->fail(setup, "radiating_length",
                           "missing, and a thin dipole cannot radiate without it; give the length "
                           "of the magnet that it stands for, or \"radiates\": false");
    m->radiation.has_higher = m->order > LOW_ORDERS;
    /* m. Lattices give thin lenses a token length, over which their fields would be immense. */
    const double token = m->angle == 0 && m->curvature == 0 ? 1e-4 : 0;
    m->emits = field_length(m) > token &&
               (m->has_dipole || m->order > 0 || m->most.gradient != 0 || m->most.along != 0);
    return true;
}

static inline bool emit_over(magnet *m, kd_setup *setup, double share)
{
    const double angle = m->length > 0 && m->model >= MATRIX ? m->curvature * m->length : m->angle;
    return add_emission(&m->radiation, setup, (stretch){share * field_length(m), share * angle});
}

/* A face at an angle shortens the field on one side of the axis. */
static inline bool emit_at_face(magnet *m, kd_setup *setup, double tangent_of_angle)
{
    return add_emission(&m->radiation, setup, (stretch){0, -tangent_of_angle});
}

/* A dipole changes the dispersion, so half of its radiation comes before the kick. */
static inline bool add_thin_emitter(magnet *m, kd_setup *setup)
{
    return (!m->has_dipole || emit_over(m, setup, 0.5)) && add_kick(m, setup, 1) &&
           emit_over(m, setup, m->has_dipole ? 0.5 : 1);
}

/* Each of these rules gives the emittance to 0.3% even where that is at its theoretical minimum. */
static inline int count_points(const magnet *m, double share)
{
    if (m->has_dipole && m->model >= MATRIX)
        return share > 1.0 / 4 ? 3 : (share > 1.0 / 32 ? 2 : 1);
    return share > 0.5 ? 2 : 1;
}

/* Radians through which the body turns the orbit or a betatron oscillation. */
static inline double phase_of(const magnet *m)
{
    return sqrt(m->length * (hypot(m->most.gradient, m->most.skew) +
                             m->most.k0 * m->most.curvature * m->length)) +
           m->most.along * m->length;
}

/* A body of an integrator of second order, or the whole magnet. */
static inline bool add_emitting_body(magnet *m, kd_setup *setup, double share)
{
    /* The gaps before, between and after the points, and their weights. */
    static const double gaps[3][4] = {{0.5, 0.5},
                                      {0.21132486540518713, 0.57735026918962573,
                                       0.21132486540518713},
                                      {0.1127016653792583, 0.3872983346207417, 0.3872983346207417,
                                       0.1127016653792583}},
                        weights[3][3] = {{1}, {0.5, 0.5}, {5.0 / 18, 8.0 / 18, 5.0 / 18}};
    if (!m->emits)
        return add_body(m, setup, share);
    const int rule = count_points(m, share) - 1;
    const int parts = (int)fmin(100, fmax(1, ceil(share * phase_of(m) / (0.3 * (rule + 1)))));
    for (int part = 0; part < parts; part++)
        for (int k = 0; k <= rule + 1; k++)
            if (!add_body(m, setup, share / parts * gaps[rule][k]) ||
                (k <= rule && !emit_over(m, setup, share / parts * weights[rule][k])))
                return false;
    return true;
}

/* Yoshida's steps in a number of equal parts, with emissions at their ends. A dipole has Boole's
 * rule, for which it may take more steps than it was given; other magnets have the trapezoid's. */
static inline bool add_emitting_steps(magnet *m, kd_setup *setup, const double *weights, int count)
{
    static const double boole[] = {14.0 / 45, 64.0 / 45, 24.0 / 45, 64.0 / 45};
    const int64_t asked = (m->kicks + count - 1) / count,
                  parts =
                      m->has_dipole ? 4 * (int64_t)fmin(100, fmax(1, ceil(phase_of(m)))) : asked,
                  steps = (asked + parts - 1) / parts;
    const double end = (m->has_dipole ? boole[0] : 0.5) / (double)parts;
    for (int64_t part = 0; part < parts; part++) {
        const double inner = m->has_dipole && part % 4 ? boole[part % 4] / (double)parts : 2 * end;
        if (!emit_over(m, setup, part > 0 ? inner : end) ||
            !add_sequence(m, setup, weights, count, steps, steps * parts, add_body))
            return false;
    }
    return emit_over(m, setup, end);
}

/* The magnet with the taper in its strengths: itself, or a copy in `room`. */
static inline const magnet *with_taper(const magnet *m, const kd_reference *reference, magnet *room)
{
    if (!m->radiation.ring || m->tapered)
        return m;
    const double raised = 1 + taper_of(&m->radiation, reference);
    *room = *m;
    room->factor *= raised;
    room->k0 *= raised;
    room->along /= raised; /* a solenoid's own field is not tapered */
    room->tapered = true;
    return room;
}

/* Of order n, for a metre and over n!. */
static inline void field_of_order(const magnet *m, int n, double field[2])
{
    double weight = m->factor / field_length(m);
    for (int k = 2; k <= n; k++)
        weight /= k;
    field[0] = weight * normal_of(m, n, false) + (n == 0 ? m->k0 : 0);
    field[1] = weight * skew_of(m, n);
}

static inline void set_radiation(const magnet *m, const kd_reference *reference, void *constants)
{
    emission shared = emission_at(&m->radiation, reference);
    for (int n = 0; n < EMITTING_ORDERS; n++) {
        double field[2];
        field_of_order(m, n, field);
        shared.field[n][0] = (kd_real)field[0];
        shared.field[n][1] = (kd_real)field[1];
    }
    shared.along = (kd_real)(m->factor * m->along);
    shared.axis_x = (kd_real)m->axis_x;
    shared.axis_y = (kd_real)m->axis_y;
    shared.weight = (kd_real)(m->radiation.has_higher ? m->factor / field_length(m) : 0);
    set_emissions(&m->radiation, &shared, (emission *)((kd_constants *)constants + m->piece_count));
}

/* The trait `energy_loss`, of a particle on the axis that has the momentum of the taper. */
static inline double magnet_loss(const void *self, const kd_reference *reference)
{
    const magnet *m = self;
    if (!m->emits)
        return 0;
    const double taper = taper_of(&m->radiation, reference);
    double field[2];
    field_of_order(m, 0, field);
    return loss_on_axis(reference,
                        (field[0] * field[0] + field[1] * field[1]) * field_length(m) *
                            (1 + taper) * (1 + taper),
                        taper);
}
