#include "probe.h"

#include "core/support/host.h"
#include "physics/physics.h"

#include <kickdrift/kernel/motion.h>
#include <math.h>
#include <string.h>

/* Central differences of fourth order. The point itself comes last. */
enum { STENCIL = 4, CENTER = KD_AXES * STENCIL, PROBES = CENTER + 1 };
static const double offsets[STENCIL] = {-2, -1, 1, 2};
static const double steps[KD_AXES] = {1e-6, 1e-7, 1e-6, 1e-7, 1e-5, 1e-6};
static const char *const axis_names[KD_AXES] = {"x", "px", "y", "py", "dt", "dE"};

struct kd_probe {
    kd_model *model;
    kd_clock clock;
    double rf_period;
    bool radiates;
    kd_instruction_set set;
    char *row, *untapered_row, *arena; /* the second is NULL unless the ring radiates */
    kd_survey *survey;                 /* likewise */
    const kd_ext_emission **emissions; /* of each stage, or NULL */
    GArray *lenses;                    /* or NULL */
    guint column[KD_AXES];
    double unit[KD_AXES];
    double values[KD_MAX_BEAM_COLUMNS + KD_MOTION_VALUES][PROBES];
    double held[2][PROBES], slipped[PROBES]; /* dt and dE; s */
};

struct kd_emitter {
    const kd_probe *probe;
    const kd_ext_emission *emission;
    const char *constants;
};

static bool make_row(kd_probe *probe, int64_t turn, char **row, GError **error)
{
    if (!(*row = kd_host_allocate((double)probe->model->row_size + 1)))
        return kd_fail(error, KD_ERROR_RUN, "no memory to find the optics");
    kd_schedule schedule;
    kd_schedule_init(&schedule, probe->model, 0);
    kd_schedule_fill(
        &schedule,
        &(kd_window){.first_turn = turn, .turns = 1, .rows = *row, .clocks = &probe->clock});
    GError *fault = g_steal_pointer(&schedule.fault);
    kd_schedule_clear(&schedule);
    if (fault)
        g_propagate_error(error, fault);
    return !fault;
}

static void set_untapered(const kd_model *model, bool untapered)
{
    for (int i = 0; i < model->element_count; i++)
        model->elements[i].untapered = untapered;
}

static bool prepare(kd_probe *probe, int64_t turn, GError **error)
{
    const kd_model *model = probe->model;
    for (int axis = 0; axis < KD_AXES; axis++)
        if (!g_ptr_array_find_with_equal_func(model->columns, axis_names[axis], g_str_equal,
                                              &probe->column[axis]))
            return kd_fail_at(
                error, &model->reader.root,
                "it has no optics, since no element uses %s; add magnets or a transverse_map",
                axis_names[axis]);
    const bool in_magnets = model->ring.radiation != KD_NO_RADIATION;
    if (!(probe->arena = kd_host_allocate((double)model->arena_size + 1)))
        return kd_fail(error, KD_ERROR_RUN, "no memory to find the optics");
    if (in_magnets) {
        set_untapered(model, true);
        if (!make_row(probe, turn, &probe->untapered_row, error))
            return false;
        set_untapered(model, false);
    }
    if (!make_row(probe, turn, &probe->row, error))
        return false;
    probe->emissions = g_new0(const kd_ext_emission *, model->stage_count + 1);
    for (int i = 0; i < model->stage_count; i++) {
        probe->emissions[i] =
            kd_plugin_extension(model->stages[i]->element->instance.plugin, KD_EXT_EMISSION);
        probe->radiates |= probe->emissions[i] != NULL;
    }
    for (guint i = 0; i < model->stores->len; i++) {
        const kd_store *store = model->stores->pdata[i];
        memcpy(probe->arena + store->offset, store->buffer.initial, kd_store_size(store));
    }
    g_autoptr(kd_survey) survey = kd_survey_new(model, &probe->clock);
    const kd_reference *at = &probe->clock.start;
    probe->rf_period = survey->rf_period;
    probe->survey = in_magnets ? g_steal_pointer(&survey) : NULL;
    memcpy(probe->unit,
           (double[]){1, 1, 1, 1, -1 / (at->beta * KD_SPEED_OF_LIGHT), at->beta * at->momentum},
           sizeof probe->unit);
    return true;
}

static kd_probe *new_probe(const kd_lattice *lattice, const kd_registry *registry, int64_t turn,
                           bool tapers, GError **error)
{
    g_autoptr(kd_probe) probe = g_new0(kd_probe, 1);
    probe->set = kd_host_instruction_set();
    probe->model = kd_model_new_for_probes(lattice, registry, &kd_ring_physics, error);
    return probe->model && (!tapers || kd_model_taper(probe->model, error)) &&
                   prepare(probe, turn, error)
               ? g_steal_pointer(&probe)
               : NULL;
}

kd_probe *kd_probe_new(const kd_lattice *lattice, const kd_registry *registry, int64_t turn,
                       GError **error)
{
    return new_probe(lattice, registry, turn, true, error);
}

kd_probe *kd_probe_new_transverse(const kd_lattice *lattice, const kd_registry *registry,
                                  int64_t turn, GError **error)
{
    return new_probe(lattice, registry, turn, false, error);
}

void kd_probe_free(kd_probe *probe)
{
    if (!probe)
        return;
    g_clear_pointer(&probe->survey, kd_survey_free);
    kd_probe_take_lenses(probe, NULL);
    g_free((void *)probe->emissions);
    kd_host_free(probe->untapered_row);
    kd_model_free(probe->model);
    kd_host_free(probe->row);
    kd_host_free(probe->arena);
    g_free(probe);
}

void kd_probe_take_lenses(kd_probe *probe, GArray *lenses)
{
    g_clear_pointer(&probe->lenses, g_array_unref);
    probe->lenses = lenses;
}

bool kd_probe_has_lenses(const kd_probe *probe)
{
    return probe->lenses && probe->lenses->len > 0;
}

const kd_model *kd_probe_get_model(const kd_probe *probe)
{
    return probe->model;
}

const kd_reference *kd_probe_get_reference(const kd_probe *probe)
{
    return &probe->clock.start;
}

double kd_probe_get_rf_period(const kd_probe *probe)
{
    return probe->rf_period;
}

bool kd_probe_radiates(const kd_probe *probe)
{
    return probe->radiates;
}

kd_survey *kd_probe_get_radiating_survey(const kd_probe *probe)
{
    return probe->survey;
}

double kd_probe_get_delta(const kd_probe *probe, kd_point point)
{
    const double offset = point.item[KD_ENERGY_AXIS] * kd_probe_get_unit(probe, KD_ENERGY_AXIS);
    return kd_motion_of(offset, &(kd_frame)KD_FRAME_OF(kd_probe_get_reference(probe))).delta;
}

double kd_probe_get_unit(const kd_probe *probe, int axis)
{
    return probe->unit[axis];
}

static double step_along(const kd_lap *lap, int axis)
{
    return axis == KD_TIME_AXIS && lap->wide_step != 0 ? lap->wide_step
                                                       : ldexp(steps[axis], -2 * lap->finer[axis]);
}

static void place_probes(kd_probe *probe, const kd_lap *lap, kd_point start)
{
    memset(probe->values, 0, sizeof probe->values);
    memset(probe->slipped, 0, sizeof probe->slipped);
    for (int axis = 0; axis < KD_AXES; axis++)
        for (int i = 0; i < PROBES; i++)
            probe->values[probe->column[axis]][i] =
                probe->unit[axis] *
                (start.item[axis] +
                 (i / STENCIL == axis ? offsets[i % STENCIL] * step_along(lap, axis) : 0));
    memcpy(probe->held, probe->values, sizeof probe->held);
}

static void hold(kd_probe *probe, const kd_lap *lap)
{
    for (int i = 0; lap->holds_time && i < PROBES; i++) {
        probe->slipped[i] += probe->values[0][i] - probe->held[0][i];
        probe->values[0][i] = probe->held[0][i];
    }
    if (lap->holds_energy)
        memcpy(probe->values[1], probe->held[1], sizeof probe->held[1]);
}

/* Returns whether it is finite. */
static bool take_jet(const kd_probe *probe, const kd_lap *lap, kd_jet *jet)
{
    double sum = 0;
    for (int out = 0; out < KD_AXES; out++) {
        const double *images = out == KD_TIME_AXIS && lap->holds_time
                                   ? probe->slipped
                                   : probe->values[probe->column[out]];
        sum += jet->image.item[out] = images[CENTER] / probe->unit[out];
        for (int in = 0; in < KD_AXES; in++, images += STENCIL) {
            const double near = images[2] - images[1], far = images[3] - images[0];
            const bool wide = in == KD_TIME_AXIS && lap->wide_step != 0;
            sum += jet->slope[out][in] = (wide ? near / 2 : (8 * near - far) / 12) /
                                         (step_along(lap, in) * probe->unit[out]);
        }
    }
    return isfinite(sum);
}

static void run_map(kd_probe *probe, const kd_lap *lap, const kd_stage *stage)
{
    /* With one id, all get the same random numbers. */
    static const uint64_t ids[PROBES] = {0};
    uint32_t lost[PROBES];
    kd_work work = {.count = PROBES,
                    .ids = ids,
                    .lost_now = lost,
                    .arena = probe->arena,
                    .row = lap->holds_energy && probe->untapered_row ? probe->untapered_row
                                                                     : probe->row,
                    .turn = probe->clock.start.turn};
    for (guint c = 0; c < probe->model->columns->len; c++)
        work.columns[c] = probe->values[c];
    for (int k = 0; k < KD_MOTION_VALUES; k++)
        work.motion[k] = probe->values[KD_MAX_BEAM_COLUMNS + k];
    stage->code->loop[probe->set](&stage->binding, &work);
    hold(probe, lap);
}

static void run_lens(kd_probe *probe, const kd_lens *lens)
{
    for (int i = 0; i < PROBES; i++) {
        const double x = probe->values[probe->column[0]][i] - lens->center_x,
                     y = probe->values[probe->column[2]][i] - lens->center_y;
        probe->values[probe->column[1]][i] += lens->xx * x + lens->xy * y;
        probe->values[probe->column[3]][i] += lens->xy * x + lens->yy * y;
    }
}

void kd_emitter_act(const kd_emitter *emitter, kd_point at, kd_point *mean, kd_point *rms)
{
    const double *unit = emitter->probe->unit;
    *mean = *rms = (kd_point){{0}};
    for (int axis = 0; axis < KD_AXES; axis++)
        at.item[axis] *= unit[axis];
    emitter->emission->effect(emitter->constants, at.item, mean->item, rms->item);
    for (int axis = 0; axis < KD_AXES; axis++) {
        mean->item[axis] /= unit[axis];
        rms->item[axis] /= unit[axis];
    }
}

static void show_emission(const kd_probe *probe, const kd_lap *lap, const kd_stage *stage)
{
    const kd_code *code = kd_element_code(stage->element);
    char *stored = probe->row + stage->binding.constants;
    g_autofree char *constants = g_memdup2(stored, code->constants_size);
    for (int k = 0; code->buffers[k].name; k++) {
        const char *buffer =
            (code->buffers[k].in_constants ? stored : probe->arena) + stage->binding.buffer[k];
        memcpy(constants + code->buffers[k].pointer, (const void *)&buffer, sizeof buffer);
    }
    kd_jet jet;
    if (take_jet(probe, lap, &jet))
        lap->watch_emission(lap->user,
                            &(kd_emitter){probe, probe->emissions[stage->index], constants}, &jet);
}

bool kd_probe_run(kd_probe *probe, const kd_lap *lap, kd_point start, kd_jet *end, GError **error)
{
    const kd_model *model = probe->model;
    guint lens = 0;
    place_probes(probe, lap, start);
    for (int index = 0; index < model->element_count; index++) {
        const kd_element *element = &model->elements[index];
        const int last =
            index + 1 < model->element_count ? element[1].first_stage : model->stage_count;
        if (probe->lenses && lens < probe->lenses->len &&
            g_array_index(probe->lenses, kd_lens, lens).element == index)
            run_lens(probe, &g_array_index(probe->lenses, kd_lens, lens++));
        for (int i = element->first_stage; i < last; i++) {
            if (model->stages[i]->kind != KD_STAGE_MAP ||
                (probe->emissions[i] && lap->holds_energy))
                continue;
            if (probe->emissions[i] && lap->watch_emission)
                show_emission(probe, lap, model->stages[i]);
            run_map(probe, lap, model->stages[i]);
            if (lap->watch_map && take_jet(probe, lap, end))
                lap->watch_map(lap->user, model->stages[i], end);
            if (lap->watch && i + 1 < last && take_jet(probe, lap, end))
                lap->watch(lap->user, -1, end);
        }
        if (!isfinite(probe->values[probe->column[0]][CENTER] +
                      probe->values[probe->column[1]][CENTER] +
                      probe->values[probe->column[3]][CENTER]))
            return kd_fail_at(error, element->instance.place,
                              "no closed orbit: a particle that looks for it is no number after "
                              "\"%s\"; check the strengths up to there",
                              element->name);
        if (lap->watch && take_jet(probe, lap, end))
            lap->watch(lap->user, index, end);
    }
    return take_jet(probe, lap, end) ||
           kd_fail_at(
               error, &model->reader.root,
               "no closed orbit: particles near it fly off within a turn; check the strengths");
}

/* How far two jets are apart in their derivatives along an axis, relatively. */
static double distance_along(const kd_jet *one, const kd_jet *other, int axis)
{
    double size = 1, distance = 0;
    for (int out = 0; out < KD_AXES; out++) {
        const double weight = steps[axis] / steps[out];
        size =
            fmax(size, weight * fmin(fabs(one->slope[out][axis]), fabs(other->slope[out][axis])));
        distance = fmax(distance, weight * fabs(one->slope[out][axis] - other->slope[out][axis]));
    }
    return distance / size;
}

/* Each step shrinks until the next makes no difference, or until rounding makes a larger one. */
void kd_probe_choose_steps(kd_probe *probe, kd_lap *lap, kd_point start)
{
    enum { MOST_RUNGS = 12 };
    const double exact = 1e-10, rounding = 1e-5;
    double least[KD_AXES];
    bool settled[KD_AXES] = {false}, had = false;
    kd_lap trial = *lap;
    kd_jet before = {0};
    for (int axis = 0; axis < KD_AXES; axis++) {
        least[axis] = INFINITY;
        lap->finer[axis] = 0;
    }
    for (int rung = 0, open = KD_AXES; rung <= MOST_RUNGS && open > 0; rung++) {
        kd_jet jet = {0};
        for (int axis = 0; axis < KD_AXES; axis++)
            trial.finer[axis] = rung;
        const bool has = kd_probe_run(probe, &trial, start, &jet, NULL);
        for (int axis = 0; had && has && axis < KD_AXES; axis++) {
            const double distance = distance_along(&before, &jet, axis);
            if (settled[axis])
                continue;
            const bool gains = distance < least[axis] / 2;
            lap->finer[axis] = gains ? rung - 1 : lap->finer[axis];
            least[axis] = gains ? distance : least[axis];
            settled[axis] = least[axis] < (gains ? exact : rounding);
            open -= settled[axis];
        }
        before = jet;
        had = has;
    }
}

bool kd_stage_deflects(const kd_stage *stage)
{
    if (stage->kind != KD_STAGE_MAP)
        return false;
    for (const kd_access *column = kd_element_code(stage->element)->columns; column->name; column++)
        if (column->written && g_strv_contains(KD_WORDS("px", "py"), column->name))
            return true;
    return false;
}
