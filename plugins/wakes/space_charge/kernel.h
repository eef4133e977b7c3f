/* The transverse kick of a Gaussian beam: one that does not change, or one with the count, the
 * means and the second moments of each bunch that passes. */
#define KD_COLUMNS(column)                                                                         \
    column(read, dt) column(read, x) column(write, px) column(read, y) column(write, py)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(read, slots) buffer(input, sums) buffer(input, second_sums) buffer(write, bunches)
#define KD_STAGES(stage)                                                                           \
    stage(map, kick) stage(sum, measure, 7) stage(solve, describe) stage(solve, describe_again)    \
        stage(map, follow)
#include "../../common/gaussian_field.h"
#include "../../common/windows.h"
#include "../beam_powers.h"

/* A bunch's row in `bunches`. Loops over the particles gather from plain doubles in vectors, but
 * not from a struct. */
enum {
    CENTER_X,
    CENTER_Y,
    CENTER_DT,
    SECTION,                  /* a cross_section */
    PER_LENGTH = SECTION + 7, /* as in frozen_beam, and so is the next */
    STRENGTH,
    LENGTH,  /* s, rms; -1 for a bunch of no length or no width */
    REACH_X, /* of its gate */
    REACH_Y,
    REACH_DT,
    FIELDS
};

typedef struct {
    double center_x, center_y; /* m */
    cross_section section;
    double center_dt, per_length; /* s, 1/(sqrt(2) sigma_dt) */
    double spacing, per_spacing;  /* s between bunches; 0 for a single one */
    double strength;              /* m */
} frozen_beam;

typedef struct {
    window_layout layout;
    double end;      /* bins of the profile */
    double per_time; /* a power of two */
    double period;   /* s */
    double longest;  /* s, the rms length from which a beam coasts */
    double strength; /* m s: that of frozen_beam, for one macroparticle a second */
    int32_t bunch_count;
} measuring;

typedef struct {
    union { /* so that the constants of hundreds of frozen kicks stay small */
        frozen_beam frozen;
        measuring measured;
    };
    const int32_t *slots;
    const double *sums, *second_sums;
    double *bunches;
} kd_constants;

KD_FUNCTION void push(kd_particle *p, const cross_section *section, double x, double y, double t,
                      double strength)
{
    const gaussian_field field = field_at(section, x, y);
    const double size = strength * kd_exp_double(-t * t);
    p->px += (kd_real)(size * field.x);
    p->py += (kd_real)(size * field.y);
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    const frozen_beam *beam = &c->frozen;
    const double since = p->dt - beam->center_dt;
    const double t = kd_fma_double(-kd_floor_double(kd_fma_double(since, beam->per_spacing, 0.5)),
                                   beam->spacing, since) *
                     beam->per_length;
    push(p, &beam->section, p->x - beam->center_x, p->y - beam->center_y, t, beam->strength);
}

KD_FUNCTION double field_of(const kd_constants *c, int32_t bunch, int field)
{
    const int32_t item = bunch * FIELDS + field;
    return c->bunches[item];
}

KD_FUNCTION int32_t measure(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    const membership bunch = bunch_at(&c->measured.layout, c->slots, c->measured.end, p->dt);
    const int32_t i = bunch.index;
    put_powers(p, c->measured.per_time, terms);
    return gated_cell(bunch.number,
                      is_beyond(p->x, field_of(c, i, CENTER_X), field_of(c, i, REACH_X)) |
                          is_beyond(p->y, field_of(c, i, CENTER_Y), field_of(c, i, REACH_Y)) |
                          is_beyond(p->dt, field_of(c, i, CENTER_DT), field_of(c, i, REACH_DT)));
}

/* Both axes are widened by a little more than the rounding, so a flat beam has a finite field. */
KD_FUNCTION void describe_from(const double *sums, int32_t index, const kd_constants *c)
{
    const measuring *m = &c->measured;
    double mean[TERMS];
    const double n = find_means(sums, m->bunch_count, index, 3, TERMS, mean), resolved = 1e-14;
    const double xx = mean[SUM_XX] - mean[SUM_X] * mean[SUM_X],
                 xy = mean[SUM_XY] - mean[SUM_X] * mean[SUM_Y],
                 yy = mean[SUM_YY] - mean[SUM_Y] * mean[SUM_Y],
                 tt = mean[SUM_TT] - mean[SUM_T] * mean[SUM_T];
    const double least = resolved * (mean[SUM_XX] + mean[SUM_YY]);
    const bool has_size = xx + yy > least && tt > resolved * mean[SUM_TT];
    const cross_section section =
        has_size ? cross_section_of(xx + least, xy, yy + least) : cross_section_of(1, 0, 1);
    const double length = has_size ? kd_sqrt_double(tt) / m->per_time : m->period;
    const bool coasts = length > m->longest;
    const double rate = coasts ? count_with_strays(sums, index) / m->period
                               : n / (2.5066282746310002 * length); /* sqrt(2 pi) */
    double *own = c->bunches + (int64_t)index * FIELDS;
    own[CENTER_X] = mean[SUM_X];
    own[CENTER_Y] = mean[SUM_Y];
    own[CENTER_DT] = mean[SUM_T] / m->per_time;
    own[SECTION] = section.cosine;
    own[SECTION + 1] = section.sine;
    own[SECTION + 2] = section.per_major;
    own[SECTION + 3] = section.per_minor;
    own[SECTION + 4] = section.per_focus;
    own[SECTION + 5] = section.aspect;
    own[SECTION + 6] = section.over_aspect;
    own[PER_LENGTH] = coasts ? 0 : 0.70710678118654752 / length;
    own[STRENGTH] = has_size ? m->strength * rate : 0;
    own[LENGTH] = has_size ? length : (n > 1 && m->strength > 0 ? -1 : 0);
    own[REACH_X] = has_size ? GATE_ACROSS * kd_sqrt_double(xx + least) : 0;
    own[REACH_Y] = has_size ? GATE_ACROSS * kd_sqrt_double(yy + least) : 0;
    own[REACH_DT] = GATE_ALONG * length;
}

KD_FUNCTION void describe(int32_t index, const kd_constants *c)
{
    describe_from(c->sums, index, c);
}

KD_FUNCTION void describe_again(int32_t index, const kd_constants *c)
{
    describe_from(c->second_sums, index, c);
}

KD_FUNCTION void follow(kd_particle *p, const kd_constants *c)
{
    const membership bunch = bunch_at(&c->measured.layout, c->slots, c->measured.end, p->dt);
    const int32_t i = bunch.index;
    const cross_section section = {field_of(c, i, SECTION),     field_of(c, i, SECTION + 1),
                                   field_of(c, i, SECTION + 2), field_of(c, i, SECTION + 3),
                                   field_of(c, i, SECTION + 4), field_of(c, i, SECTION + 5),
                                   field_of(c, i, SECTION + 6)};
    const double strength = field_of(c, i, STRENGTH);
    push(p, &section, p->x - field_of(c, i, CENTER_X), p->y - field_of(c, i, CENTER_Y),
         (p->dt - field_of(c, i, CENTER_DT)) * field_of(c, i, PER_LENGTH),
         bunch.number >= 0 ? strength : 0);
}
