/* The potential is in eV s, and the kinetic term that goes with it is |slip| dE^2/2. */
#include "acceptance.h"

#include <math.h>

enum { POINTS_A_WAVE = 24, MOST_POINTS = 1 << 21 };

/* What the RF elements come to, whatever their phases. */
typedef struct {
    double amplitude; /* eV */
    double depth;     /* eV s, that no well exceeds */
    double turns;     /* of the fastest synchrotron oscillation */
    double misfit;    /* eV by which the gain may differ from one wave that repeats */
    double low, high; /* eV, the least and greatest dE that keeps up with an element */
} rf_sums;

typedef struct {
    const kd_survey *survey;
    const kd_reference *at;
    int place;
    double slip;        /* s/eV */
    double *amplitudes; /* eV, of each RF element */
    rf_sums rf;
    int64_t points;
    double step;       /* s */
    double *gains;     /* eV: a row of points + 1 for each RF element */
    double *gain;      /* eV, of the whole turn */
    double *potential; /* at points + 1 */
    /* Of the buckets as they are drawn. */
    int64_t bottom;
    double deepest, area; /* eV s */
} landscape;

double kd_survey_needed_points(const kd_survey *survey)
{
    return round(POINTS_A_WAVE * kd_survey_period(survey) / survey->shortest_period);
}

static int rf_element(const landscape *land, guint k)
{
    return g_array_index(land->survey->rf_elements, int, k);
}

static void sum_up_rf(landscape *land, double period)
{
    const kd_survey *survey = land->survey;
    g_autofree kd_wave *waves = g_new(kd_wave, survey->rf_elements->len);
    rf_sums *rf = &land->rf;
    double slope = 0;
    *rf = (rf_sums){.low = INFINITY, .high = -INFINITY};
    for (guint k = 0; k < survey->rf_elements->len; k++) {
        waves[k] = kd_survey_wave_of(survey, rf_element(land, k));
        rf->amplitude += land->amplitudes[k] = waves[k].amplitude;
        rf->depth += waves[k].amplitude / (G_PI * waves[k].frequency);
        slope += waves[k].amplitude * 2 * G_PI * waves[k].frequency;
    }
    rf->turns = 2 * G_PI / sqrt(fabs(land->slip) * slope);
    for (const kd_wave *wave = waves; wave < waves + survey->rf_elements->len; wave++) {
        if (wave->amplitude == 0)
            continue;
        const double cycles = /* that it slips round the ring, and in an oscillation */
            fabs(remainder(wave->frequency * period, 1)) * survey->start.period / period +
            fabs(wave->advance - survey->advance) * wave->frequency * rf->turns;
        const double center = kd_survey_keeping_up(survey, land->at, wave->advance);
        rf->misfit += wave->amplitude * fmin(2, 2 * G_PI * cycles);
        rf->low = fmin(rf->low, center);
        rf->high = fmax(rf->high, center);
    }
}

/* The lead of the closed orbit, and by how much it swings in a turn, if the RF elements share what
 * the ramp and radiation take by their strengths. */
static double sawtooth(const landscape *land, double *swing)
{
    const kd_survey *survey = land->survey;
    double lead = 0, energy = 0, least = 0, most = 0;
    guint next_rf = 0;
    for (int i = 0; survey->ramp_gain != 0 && i < survey->model->element_count; i++) {
        double gain = -kd_survey_demand_of(survey, i);
        if (next_rf < survey->rf_elements->len && rf_element(land, next_rf) == i)
            gain += survey->ramp_gain * land->amplitudes[next_rf++] / land->rf.amplitude;
        lead += kd_survey_lead(survey, land->place, i) * gain;
        energy += gain;
        least = fmin(least, energy);
        most = fmax(most, energy);
    }
    *swing = most - least;
    return lead;
}

static void sample_landscape(landscape *land, double *lead)
{
    const kd_survey *survey = land->survey;
    const int64_t n = land->points;
    double *gain = land->gain, steady_lead = 0;
    for (int i = 0; i < survey->model->element_count; i++)
        steady_lead -= kd_survey_lead(survey, land->place, i) * kd_survey_demand_of(survey, i);
    for (int64_t k = 0; k <= n; k++) {
        gain[k] = -survey->ramp_gain;
        lead[k] = steady_lead;
    }
    for (guint r = 0; r < survey->rf_elements->len; r++) {
        double *own = land->gains + r * (n + 1);
        const double share = kd_survey_lead(survey, land->place, rf_element(land, r));
        kd_survey_add_samples(survey, rf_element(land, r), 0, land->step, n, own);
        own[n] = own[0];
        for (int64_t k = 0; k <= n; k++) {
            gain[k] += own[k];
            lead[k] += share * own[k];
        }
    }
    /* The integral of the cubic through four points. */
    const double factor = -copysign(land->step, land->slip) / 24;
    double sum = 0;
    for (int64_t k = 0; k < n; k++)
        land->potential[k + 1] = sum +=
            factor * (13 * (gain[k] + gain[k + 1]) - gain[k > 0 ? k - 1 : n - 1] -
                      gain[k + 1 < n ? k + 2 : 1]);
}

/* Within three periods of the first. */
static int64_t wrapped(const landscape *land, int64_t k)
{
    while (k < 0)
        k += land->points;
    while (k >= land->points)
        k -= land->points;
    return k;
}

static double potential_at(const landscape *land, int64_t k)
{
    const int64_t own = wrapped(land, k);
    if (own == k)
        return land->potential[k];
    return land->potential[own] +
           land->potential[land->points] * (double)(k - own) / (double)land->points;
}

/* The maxima that water would leave dry: the ramp lets it run off to one side, so these are as high
 * as all on that side. They come in increasing order. */
static GArray *find_rims(const landscape *land)
{
    const int64_t n = land->points, uphill = land->potential[n] >= 0 ? 1 : -1;
    const double tie = 1e-9 * land->rf.depth;
    GArray *rims = g_array_new(FALSE, FALSE, sizeof(int64_t));
    double highest = -INFINITY;
    for (int64_t k = 0; k < n; k++)
        highest = MAX(highest, land->potential[k] - (double)uphill * land->potential[n]);
    for (int64_t i = 0; i < n; i++) {
        const int64_t k = uphill > 0 ? i : n - 1 - i;
        const double here = land->potential[k];
        if (here >= highest - tie && here >= potential_at(land, k - uphill) - tie / (double)n &&
            here > potential_at(land, k + uphill) + tie / (double)n)
            g_array_insert_val(rims, uphill > 0 ? rims->len : 0, k);
        highest = MAX(highest, here);
    }
    return rims;
}

/* Where a rim would be if the potential rose outwards by `tilt` more in each cell. */
static int64_t outer_rim(const landscape *land, int64_t rim, int64_t direction, int64_t farthest,
                         double tilt)
{
    for (; tilt > 0 && farthest > 0 &&
           potential_at(land, rim + direction) + tilt > potential_at(land, rim);
         farthest--)
        rim += direction;
    return rim;
}

/* Raises `depth` to that of the bucket between two rims, for any gain within `slack` (eV) of the
 * known one. It is negative beside the bucket, so that it passes through 0 at the right place. */
static void fill_bucket(const landscape *land, int64_t left, int64_t right, double slack,
                        double *depth)
{
    const double tilt = slack * land->step;
    const int64_t first = outer_rim(land, left, -1, (right - left) / 2, tilt),
                  last = outer_rim(land, right, 1, (right - left) / 2, tilt);
    const double left_top = potential_at(land, first), right_top = potential_at(land, last);
    int64_t own = wrapped(land, first);
    double fall = potential_at(land, first) - land->potential[own];
    for (int64_t k = first; k <= last; k++, own++) {
        if (own == land->points) {
            own = 0;
            fall += land->potential[land->points];
        }
        const double level =
            MIN(left_top + tilt * (double)(k - first), right_top + tilt * (double)(last - k));
        depth[own] = MAX(depth[own], level - fall - land->potential[own]);
    }
}

static void fill_buckets(const landscape *land, const GArray *rims, double slack,
                         kd_acceptance *found)
{
    const int64_t n = land->points;
    for (int64_t k = 0; k < n; k++)
        found->depth[k] = -land->rf.depth;
    for (guint r = 0; r < rims->len; r++) {
        const int64_t left = g_array_index(rims, int64_t, r),
                      right = r + 1 < rims->len ? g_array_index(rims, int64_t, r + 1)
                                                : g_array_index(rims, int64_t, 0) + n;
        fill_bucket(land, left, right, slack, found->depth);
        for (int64_t k = left; k < right; k++)
            found->owner[wrapped(land, k)] = k < n ? left : left - n;
    }
    found->depth[n] = found->depth[0];
}

static void measure_buckets(landscape *land, const kd_acceptance *found)
{
    double roots = 0, most = 0, deepest = 0;
    int64_t start = 0;
    while (start < land->points && found->owner[start] < 0)
        start++;
    for (int64_t i = start; i < start + land->points; i++) {
        const int64_t k = wrapped(land, i);
        roots = found->owner[k] == k ? 0 : roots;
        if (found->depth[k] <= 0)
            continue;
        roots += sqrt(found->depth[k]);
        most = MAX(most, roots);
        if (found->depth[k] > deepest) {
            deepest = found->depth[k];
            land->bottom = k;
        }
    }
    land->area = 2 * land->step * most / found->table.scale;
    land->deepest = deepest;
}

/* eV by which dE swings in a turn at this point, beyond what it does at the bottom. */
static double ripple_at(const landscape *land, int64_t k)
{
    const double total = land->gain[k] - land->gain[land->bottom];
    double kicked = 0, least = INFINITY, most = -INFINITY;
    for (guint r = 0; r < land->survey->rf_elements->len; r++) {
        const double *own = land->gains + r * (land->points + 1);
        const double before = kicked - total * land->survey->passed[rf_element(land, r)];
        const double kick = own[k] - own[land->bottom];
        least = MIN(least, before + MIN(0, kick));
        most = MAX(most, before + MAX(0, kick));
        kicked += kick;
    }
    return most - least;
}

/* eV s for what the table and the first order in the tune leave out. The second order is at most a
 * third of slip ripple^2, and the sawtooth moves the bucket by up to an eighth of its slip. */
static double rough_edge(const landscape *land, const double *depth, double swing)
{
    const int64_t stride =
        (int64_t)fmax(1, (double)land->points / kd_survey_needed_points(land->survey) / 2);
    double ripple = 0, force = 0, jump = 0;
    for (int64_t k = 0; k < land->points; k += stride) {
        jump = MAX(jump, fabs(land->gain[k + 1] - land->gain[k]));
        if (depth[k] <= 0)
            continue;
        const double here = ripple_at(land, k);
        ripple = MAX(ripple, here);
        force = MAX(force, fabs(land->gain[k]));
    }
    return jump * land->step / 3 + fabs(land->slip) * (ripple * ripple / 3 + force * swing / 8);
}

/* eV s that a particle may lose in one oscillation, if `rate` of its slip a turn goes each turn:
 * that times its orbit's area, which grows with the result. */
static double damped_away(const landscape *land, double rate)
{
    const double share = rate * land->area / land->deepest;
    return rate * land->area * (share + sqrt(share * share + 4)) / 2;
}

/* How far from `center` dE gets with a kinetic term of `depth`, on the side and in units of
 * `height`, which is what a linear slip gives. Where the slip turns round on the way, the particle
 * is in another bucket, and `*reverses` is set. */
static double true_reach(const landscape *land, double center, double height, double depth,
                         bool *reverses)
{
    enum { FINE_STEPS = 16 };
    const double advance = kd_survey_delay(land->survey, land->at, center);
    double reach = 0, kinetic = 0, step = 2.0 / FINE_STEPS, sign = land->slip * height;
    for (int count = 0; fabs(reach * height) < land->at->momentum / 2; count++) {
        const double speed =
            kd_survey_delay(land->survey, land->at, center + (reach + step / 2) * height) - advance;
        const double rise = fabs(speed * step * height);
        if (speed * sign < 0) {
            *reverses = true;
            sign = -sign;
            kinetic = 0;
        }
        if (kinetic + rise >= depth)
            return sqrt(reach * reach + step * (2 * reach + step) * (depth - kinetic) / rise);
        kinetic += rise;
        reach += step;
        step *= count < FINE_STEPS ? 1 : 1.1;
    }
    return INFINITY;
}

/* Keeps every particle that is within `depth` of any wave, whatever its dt. */
static void make_band(const landscape *land, double depth, kd_acceptance *found)
{
    const double lead = land->rf.amplitude + fabs(land->survey->ramp_gain);
    for (int64_t k = 0; k <= land->points; k++) {
        found->depth[k] = depth;
        found->lead[k] = 0;
        found->owner[k] = 0;
    }
    found->table.low = land->rf.low - lead;
    found->table.high = land->rf.high + lead;
}

static void allow_for_slip(const landscape *land, kd_acceptance *found)
{
    kd_bucket_table *table = &found->table;
    double depth = 0;
    bool reverses = false;
    for (int64_t k = 0; k < land->points; k++)
        depth = MAX(depth, found->depth[k]);
    if (land->survey->linear_share == 1 || depth == 0)
        return;
    const double height = sqrt(depth) / table->scale;
    table->scale /= fmax(true_reach(land, table->center, -height, depth, &reverses),
                         true_reach(land, table->center, height, depth, &reverses));
    if (reverses)
        make_band(land, depth, found);
}

/* eV. What the beam induces is known only on the device, so this allows for half the RF's
 * amplitude, or for twice what the lattice's own beam was born with. */
static double induced_slack(const landscape *land)
{
    const kd_model *model = land->survey->model;
    bool induces = false;
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        for (int k = 0; stage->changes_energy && k < KD_MAX_PLUGIN_BUFFERS; k++)
            induces |= stage->element->bound[k] && kd_store_has_bins(stage->element->bound[k]);
    }
    return induces && land->at->weight > 0 ? fmax(land->rf.amplitude / 2, 2 * model->induced_peak)
                                           : 0;
}

/* Widens the buckets until they have every particle that may stay. */
static void widen(const landscape *land, const GArray *rims, double swing, bool sampled,
                  kd_acceptance *found)
{
    const kd_survey *survey = land->survey;
    const double decay = kd_survey_slip_decay(survey, land->rf.turns);
    const double slack = land->rf.misfit + induced_slack(land);
    const double shifted =
        kd_survey_shift(survey) / land->slip; /* eV; the beam may follow or not */
    if (isinf(decay)) {
        found->table.scale = 0;
        return;
    }
    if (!sampled || land->rf.misfit > land->rf.amplitude / 4) {
        found->holds_beam = true;
        make_band(land, land->rf.depth * (2 + slack / land->rf.amplitude), found);
    } else if (found->holds_beam) {
        /* The damping partition number is below 3, or the betatron motion would grow. */
        const double margin = rough_edge(land, found->depth, swing) +
                              damped_away(land, decay + 3 * survey->radiated / land->at->energy);
        if (slack > 1e-9 * land->rf.amplitude)
            fill_buckets(land, rims, slack, found);
        for (int64_t k = 0; k <= land->points; k++)
            found->depth[k] += margin;
    }
    allow_for_slip(land, found);
    found->table.low += MIN(0, shifted);
    found->table.high += MAX(0, shifted);
}

/* Keeps every `stride`-th point. A generous table then lies above all that it has dropped. */
static void thin_out(kd_acceptance *found, int64_t stride, bool generous)
{
    const int64_t n = found->points;
    g_autofree double *fine = g_memdup2(found->depth, (size_t)(n + 1) * sizeof *fine);
    double least = 0, most = 0;
    for (int64_t k = 0; generous && k < n; k++) {
        least = fmin(least, found->lead[k]);
        most = fmax(most, found->lead[k]);
    }
    found->table.low += least;
    found->table.high += most;
    found->points = n / stride;
    for (int64_t k = 0; k <= found->points; k++) {
        found->depth[k] = fine[k * stride];
        for (int64_t i = -stride; generous && i <= stride; i++)
            found->depth[k] = fmax(found->depth[k], fine[(k * stride + i + n) % n]);
        found->lead[k] = generous ? 0 : found->lead[k * stride];
    }
}

static void survey_buckets(landscape *land, bool generous, bool sampled, kd_acceptance *found)
{
    const int64_t n = land->points;
    g_autofree double *room = g_new0(double, (land->survey->rf_elements->len + 2) * (n + 1));
    land->gain = room;
    land->potential = room + n + 1;
    land->gains = room + 2 * (n + 1);
    sample_landscape(land, found->lead);
    g_autoptr(GArray) rims = find_rims(land);
    fill_buckets(land, rims, 0, found);
    measure_buckets(land, found);
    found->holds_beam = land->deepest > 0;
    double swing = 0;
    found->table.orbit = sawtooth(land, &swing);
    if (generous)
        widen(land, rims, swing, sampled, found);
}

kd_acceptance *kd_acceptance_new(const kd_survey *survey, int place, int64_t points, bool generous)
{
    const double period = kd_survey_period(survey), needed = kd_survey_needed_points(survey);
    const bool sampled = needed * survey->rf_elements->len <= MOST_POINTS;
    const bool any_points = points == 0;
    if (any_points)
        points = sampled ? (int64_t)fmax(needed, fmin(32 * needed, 1 << 16)) + POINTS_A_WAVE : 1;
    int64_t stride = sampled ? (int64_t)fmax(1, ceil(needed / (double)points)) : 1;
    const bool starved =
        !kd_has_room((survey->rf_elements->len + 8.0) * (double)(points * stride) * sizeof(double));
    if (starved && any_points)
        return NULL;
    stride = starved ? 1 : stride;
    const kd_reference *at = place > 0 ? &survey->references[place - 1] : &survey->start;
    g_autofree double *amplitudes = g_new(double, survey->rf_elements->len);
    landscape land = {.survey = survey,
                      .at = at,
                      .place = place,
                      .slip = kd_slip_of(at),
                      .amplitudes = amplitudes,
                      .points = points * stride,
                      .step = period / (double)(points * stride)};
    kd_acceptance *found = g_new(kd_acceptance, 1);
    *found = (kd_acceptance){.points = land.points,
                             .starved = starved,
                             .depth = g_new0(double, land.points + 1),
                             .lead = g_new0(double, land.points + 1),
                             .owner = g_new0(int64_t, land.points + 1)};
    found->table = (kd_bucket_table){.period = period, .depth = found->depth, .lead = found->lead};
    if (fabs(land.slip) > 0 && !starved) {
        found->table.scale = sqrt(fabs(land.slip) / 2);
        found->table.low = found->table.high = found->table.center =
            kd_survey_keeping_up(survey, at, survey->advance);
        found->table.shear = survey->stretch / land.slip;
        sum_up_rf(&land, period);
    }
    if (land.rf.amplitude > 0)
        survey_buckets(&land, generous, sampled, found);
    if (stride > 1)
        thin_out(found, stride, generous);
    return found;
}

void kd_acceptance_free(kd_acceptance *acceptance)
{
    g_free(acceptance->depth);
    g_free(acceptance->lead);
    g_free(acceptance->owner);
    g_free(acceptance);
}
