/* The voltage that a smooth beam induces in its first passage, for matching. It comes from the
 * elements' own stages, so a bunch is matched to what it will meet. */
#include "matching.h"

#include "backends/cpu/cpu.h"
#include "core/support/host.h"

#include <math.h>
#include <string.h>

typedef struct {
    const kd_store *store;
    double *counts, *wanted;
} profile;

struct kd_induction {
    const kd_model *model;
    kd_instruction_set set;
    const kd_reference *reference;
    const char *row;
    char *arena;
    char *columns; /* a tile of test particles */
    GArray *profiles;
    GPtrArray *convolvers; /* by serial; NULL where not needed */
};

static void free_convolver(void *convolver)
{
    if (convolver)
        kd_cpu_convolver_free(convolver);
}

void kd_induction_free(kd_induction *induction)
{
    for (guint i = 0; i < induction->profiles->len; i++)
        kd_host_free(g_array_index(induction->profiles, profile, i).counts);
    g_array_unref(induction->profiles);
    g_ptr_array_unref(induction->convolvers);
    kd_host_free(induction->arena);
    kd_host_free(induction->columns);
    g_free(induction);
}

static bool add_profiles(kd_induction *induction, const kd_element *element)
{
    for (int k = 0; k < KD_MAX_PLUGIN_BUFFERS; k++) {
        const kd_store *store = element->bound[k];
        bool wanted = store && store->doubles && kd_store_has_bins(store) &&
                      !g_ptr_array_find(element->stores, store, NULL);
        for (guint i = 0; i < induction->profiles->len; i++)
            wanted &= g_array_index(induction->profiles, profile, i).store != store;
        if (!wanted)
            continue;
        double *counts = kd_host_allocate(2 * (double)kd_store_size(store));
        if (!counts)
            return false;
        g_array_append_vals(induction->profiles,
                            &(profile){store, counts, counts + store->buffer.length}, 1);
    }
    return true;
}

static bool prepare(kd_induction *induction)
{
    const kd_model *model = induction->model;
    g_ptr_array_set_size(induction->convolvers, (int)model->convolutions->len);
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        if (stage->element->instance.plugin->induces &&
            (!add_profiles(induction, stage->element) ||
             (stage->kind == KD_STAGE_CONVOLUTION &&
              !(induction->convolvers->pdata[stage->serial] =
                    kd_cpu_convolver_new(&stage->convolution, induction->set)))))
            return false;
    }
    induction->arena = kd_host_allocate((double)model->arena_size);
    induction->columns = kd_host_allocate(sizeof(double) * KD_MAX_BEAM_COLUMNS * KD_MAX_TILE);
    return induction->arena && induction->columns;
}

kd_induction *kd_induction_new(const kd_model *model, const kd_reference *reference,
                               const char *row, GError **error)
{
    kd_induction *induction = g_new(kd_induction, 1);
    *induction = (kd_induction){.model = model,
                                .reference = reference,
                                .row = row,
                                .set = kd_host_instruction_set(),
                                .profiles = g_array_new(FALSE, FALSE, sizeof(profile)),
                                .convolvers = g_ptr_array_new_with_free_func(free_convolver)};
    if (prepare(induction))
        return induction;
    kd_induction_free(induction);
    kd_set_error_at(error, model->distribution->instance.place,
                    "no memory to match it to the induced voltage; use fewer bins");
    return NULL;
}

/* Integrates the line over each bin. Bins that are finer than its points still see its slope. */
static void spread(const kd_line *line, double from, double width, int64_t bins, double *counts)
{
    const double length = line->step / width;
    for (int64_t point = 0; point + 1 < line->points; point++) {
        const double start = (line->from - from) / width + (double)point * length;
        const double end = fmin(start + length, (double)bins);
        const double slope = (line->density[point + 1] - line->density[point]) / length;
        for (int64_t bin = (int64_t)CLAMP(start, 0, (double)bins); (double)bin < end; bin++) {
            const double low = fmax(start, (double)bin), high = fmin(end, (double)bin + 1);
            counts[bin] +=
                (high - low) * width * (line->density[point] + slope * ((low + high) / 2 - start));
        }
    }
}

/* The lines are in the order of dt, as the windows are. */
static void count_lines(const profile *wall, double stretch, const kd_line *lines, int64_t count)
{
    const kd_store *store = wall->store;
    const int64_t bins = kd_store_bins(store), windows = store->buffer.length / bins;
    const double span = stretch * (store->buffer.to - store->buffer.from);
    memset(wall->wanted, 0, kd_store_size(store));
    for (int64_t i = 0, first = 0; i < count; i++) {
        const double end = lines[i].from + (double)(lines[i].points - 1) * lines[i].step;
        while (first < windows &&
               stretch * kd_store_window_start(store, first) + span < lines[i].from)
            first++;
        for (int64_t w = first; w < windows && stretch * kd_store_window_start(store, w) < end; w++)
            spread(&lines[i], stretch * kd_store_window_start(store, w), span / (double)bins, bins,
                   wall->wanted + w * bins);
    }
}

static void run_solves(const kd_induction *induction)
{
    const kd_model *model = induction->model;
    char *arena = induction->arena;
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        if (!stage->element->instance.plugin->induces)
            continue;
        if (stage->kind == KD_STAGE_SOLVE)
            stage->code->loop[induction->set](
                &stage->binding,
                &(kd_work){.count = stage->binding.cells, .arena = arena, .row = induction->row});
        else if (stage->kind == KD_STAGE_CONVOLUTION)
            kd_cpu_convolver_run(induction->convolvers->pdata[stage->serial],
                                 (const double *)(void *)(arena + stage->input->offset),
                                 (double *)(void *)(arena + stage->output->offset), 1);
    }
}

double kd_induction_update(kd_induction *induction, const kd_line *lines, int64_t count,
                           double share)
{
    const kd_model *model = induction->model;
    for (int i = 0; i < model->element_count; i++)
        for (guint k = 0; k < model->elements[i].stores->len; k++) {
            const kd_store *store = model->elements[i].stores->pdata[k];
            memcpy(induction->arena + store->offset, store->buffer.initial, kd_store_size(store));
        }
    double farthest = 0;
    for (guint i = 0; i < induction->profiles->len; i++) {
        const profile *wall = &g_array_index(induction->profiles, profile, i);
        double distance = 0, total = 0;
        count_lines(wall, kd_stretch(&wall->store->buffer, induction->reference), lines, count);
        for (int64_t bin = 0; bin < wall->store->buffer.length; bin++) {
            distance += fabs(wall->wanted[bin] - wall->counts[bin]);
            total += wall->wanted[bin];
            wall->counts[bin] += share * (wall->wanted[bin] - wall->counts[bin]);
        }
        memcpy(induction->arena + wall->store->offset, wall->counts, kd_store_size(wall->store));
        farthest = fmax(farthest, distance / fmax(total, 1e-3));
    }
    run_solves(induction);
    return farthest;
}

void kd_induction_add_gain(kd_induction *induction, const kd_element *element, double from,
                           double step, int64_t count, double *gain)
{
    static const uint64_t ids[KD_MAX_TILE];
    const bool single = induction->model->real_size == sizeof(float);
    uint32_t lost[KD_MAX_TILE];
    kd_work work = {.ids = ids, .lost_now = lost, .arena = induction->arena, .row = induction->row};
    for (size_t c = 0; c < KD_MAX_BEAM_COLUMNS; c++)
        work.columns[c] = induction->columns + c * KD_MAX_TILE * sizeof(double);
    for (int64_t first = 0; first < count; first += KD_MAX_TILE) {
        work.count = MIN(KD_MAX_TILE, count - first);
        memset(work.columns[1], 0, (size_t)work.count * sizeof(double));
        for (int64_t i = 0; i < work.count; i++) {
            const double dt = from + (double)(first + i) * step;
            if (single)
                ((float *)work.columns[0])[i] = (float)dt;
            else
                ((double *)work.columns[0])[i] = dt;
        }
        for (guint k = 0; k < element->stages->len; k++) {
            const kd_stage *stage = &g_array_index(element->stages, kd_stage, k);
            if (stage->kind == KD_STAGE_MAP)
                stage->code->loop[induction->set](&stage->binding, &work);
        }
        for (int64_t i = 0; i < work.count; i++)
            gain[first + i] +=
                single ? ((float *)work.columns[1])[i] : ((double *)work.columns[1])[i];
    }
}
