/* The voltage that a smooth beam induces in its first passage or in the steady state, for
 * matching. It comes from the elements' own stages, so a bunch is matched to what it will meet. */
#include "matching.h"

#include "backends/cpu/cpu.h"
#include "core/support/host.h"

#include <math.h>
#include <string.h>

typedef struct {
    const kd_element *element;
    const kd_ext_memory *methods;
    void *work;
    const char *constants;
} memory;

struct kd_induction {
    const kd_model *model;
    kd_instruction_set set;
    const kd_reference *reference;
    const char *row;
    char *arena;
    char *columns;         /* a tile of test particles */
    GPtrArray *profiles;   /* of kd_store */
    int64_t size;          /* their bins */
    double *counts;        /* in those, and then as many that are wanted */
    double first_peak;     /* s, where the first line that was last counted is densest */
    GArray *memories;      /* none for a first passage */
    GPtrArray *convolvers; /* by serial; NULL where not needed */
};

static void free_convolver(void *convolver)
{
    if (convolver)
        kd_cpu_convolver_free(convolver);
}

void kd_induction_free(kd_induction *induction)
{
    kd_host_free(induction->counts);
    g_ptr_array_unref(induction->profiles);
    g_array_unref(induction->memories);
    g_ptr_array_unref(induction->convolvers);
    kd_host_free(induction->arena);
    kd_host_free(induction->columns);
    g_free(induction);
}

static void add_profiles(kd_induction *induction, const kd_element *element)
{
    for (int k = 0; k < KD_MAX_PLUGIN_BUFFERS; k++) {
        const kd_store *store = element->bound[k];
        if (!store || !store->doubles || !kd_store_has_bins(store) ||
            g_ptr_array_find(element->stores, store, NULL) ||
            g_ptr_array_find(induction->profiles, store, NULL))
            continue;
        g_ptr_array_add(induction->profiles, (kd_store *)store);
        induction->size += store->buffer.length;
    }
}

static bool prepare(kd_induction *induction)
{
    const kd_model *model = induction->model;
    g_ptr_array_set_size(induction->convolvers, (int)model->convolutions->len);
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        if (!stage->element->instance.plugin->induces)
            continue;
        add_profiles(induction, stage->element);
        if (stage->kind == KD_STAGE_CONVOLUTION &&
            !(induction->convolvers->pdata[stage->serial] =
                  kd_cpu_convolver_new(&stage->convolution, induction->set)))
            return false;
    }
    induction->counts = kd_host_allocate((2 * (double)induction->size + 1) * sizeof(double));
    induction->arena = kd_host_allocate((double)model->arena_size);
    induction->columns = kd_host_allocate(sizeof(double) * KD_MAX_BEAM_COLUMNS * KD_MAX_TILE);
    return induction->counts && induction->arena && induction->columns;
}

kd_induction *kd_induction_new(const kd_model *model, const kd_reference *reference,
                               const char *row, GError **error)
{
    kd_induction *induction = g_new(kd_induction, 1);
    *induction = (kd_induction){.model = model,
                                .reference = reference,
                                .row = row,
                                .set = kd_host_instruction_set(),
                                .profiles = g_ptr_array_new(),
                                .memories = g_array_new(FALSE, FALSE, sizeof(memory)),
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
static void count_lines(const kd_store *store, double stretch, const kd_line *lines, int64_t count,
                        double *counts)
{
    const int64_t bins = kd_store_bins(store), windows = store->buffer.length / bins;
    const double span = stretch * (store->buffer.to - store->buffer.from);
    memset(counts, 0, kd_store_size(store));
    for (int64_t i = 0, first = 0; i < count; i++) {
        const double end = lines[i].from + (double)(lines[i].points - 1) * lines[i].step;
        while (first < windows &&
               stretch * kd_store_window_start(store, first) + span < lines[i].from)
            first++;
        for (int64_t w = first; w < windows && stretch * kd_store_window_start(store, w) < end; w++)
            spread(&lines[i], stretch * kd_store_window_start(store, w), span / (double)bins, bins,
                   counts + w * bins);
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

int64_t kd_induction_size(const kd_induction *induction)
{
    return induction->size;
}

static double find_peak(const kd_line *line)
{
    int64_t peak = 0;
    for (int64_t point = 1; point < line->points; point++)
        peak = line->density[point] > line->density[peak] ? point : peak;
    return line->from + (double)peak * line->step;
}

void kd_induction_count(kd_induction *induction, const kd_line *lines, int64_t count,
                        double *counts)
{
    induction->first_peak = count > 0 ? find_peak(lines) : NAN;
    for (guint i = 0; i < induction->profiles->len; i++) {
        const kd_store *store = induction->profiles->pdata[i];
        count_lines(store, kd_stretch(&store->buffer, induction->reference), lines, count, counts);
        counts += store->buffer.length;
    }
}

/* Leaves the buffers as they are at the start of the turn. */
static void charge(const kd_induction *induction, const double *counts)
{
    const kd_model *model = induction->model;
    for (int i = 0; i < model->element_count; i++)
        for (guint k = 0; k < model->elements[i].stores->len; k++) {
            const kd_store *store = model->elements[i].stores->pdata[k];
            memcpy(induction->arena + store->offset, store->buffer.initial, kd_store_size(store));
        }
    for (guint i = 0; i < induction->profiles->len; i++) {
        const kd_store *store = induction->profiles->pdata[i];
        memcpy(induction->arena + store->offset, counts, kd_store_size(store));
        counts += store->buffer.length;
    }
    if (induction->memories->len > 0)
        run_solves(induction);
    for (guint i = 0; i < induction->memories->len; i++) {
        const memory *own = &g_array_index(induction->memories, memory, i);
        own->methods->charge(own->element->instance.self, own->work, own->constants);
    }
}

void kd_induction_set(kd_induction *induction, const double *counts)
{
    charge(induction, counts);
    run_solves(induction);
}

double kd_induction_update(kd_induction *induction, const kd_line *lines, int64_t count,
                           double share)
{
    double *counts = induction->counts, *wanted = counts + induction->size, farthest = 0;
    kd_induction_count(induction, lines, count, wanted);
    for (guint i = 0; i < induction->profiles->len; i++) {
        const kd_store *store = induction->profiles->pdata[i];
        double distance = 0, total = 0;
        for (int64_t bin = 0; bin < store->buffer.length; bin++, counts++, wanted++) {
            distance += fabs(*wanted - *counts);
            total += *wanted;
            *counts += share * (*wanted - *counts);
        }
        farthest = fmax(farthest, distance / fmax(total, 1e-3));
    }
    kd_induction_set(induction, induction->counts);
    return farthest;
}

void kd_induction_sample(kd_induction *induction, double *gain)
{
    const kd_model *model = induction->model;
    memset(gain, 0, (size_t)induction->size * sizeof(double));
    for (guint i = 0; i < induction->profiles->len; i++) {
        const kd_store *store = induction->profiles->pdata[i];
        const int64_t bins = kd_store_bins(store);
        const double stretch = kd_stretch(&store->buffer, induction->reference);
        const double width = stretch * (store->buffer.to - store->buffer.from) / (double)bins;
        for (const kd_element *element = model->elements;
             element < model->elements + model->element_count; element++)
            for (int64_t w = 0;
                 element->instance.plugin->induces && w * bins < store->buffer.length; w++)
                kd_induction_add_gain(induction, element,
                                      stretch * kd_store_window_start(store, w) + width / 2, width,
                                      bins, gain + w * bins);
        gain += store->buffer.length;
    }
}

/* The element's constants, as its stages get them. */
static char *point_at_buffers(const kd_induction *induction, kd_setup *setup,
                              const kd_element *element)
{
    const kd_code *code = kd_element_code(element);
    char *constants = setup->allocate(setup, (int64_t)element->constants_size + 1, 1);
    if (!constants)
        return NULL;
    memcpy(constants, induction->row + element->binding.constants, element->constants_size);
    for (int k = 0; code->buffers[k].name; k++) {
        const char *buffer = (code->buffers[k].in_constants ? constants : induction->arena) +
                             element->binding.buffer[k];
        memcpy(constants + code->buffers[k].pointer, (const void *)&buffer, sizeof buffer);
    }
    return constants;
}

bool kd_induction_remember(kd_induction *induction, kd_setup *setup)
{
    const kd_model *model = induction->model;
    for (const kd_element *element = model->elements;
         element < model->elements + model->element_count; element++) {
        const kd_instance *own = &element->instance;
        const kd_ext_memory *methods = kd_plugin_extension(own->plugin, KD_EXT_MEMORY);
        if (!own->plugin->induces || !methods || !kd_element_code(element) ||
            !methods->lasts(own->self))
            continue;
        const memory found = {element, methods,
                              methods->prepare ? methods->prepare(own->self, setup) : NULL,
                              point_at_buffers(induction, setup, element)};
        if (of(setup)->error)
            return false;
        g_array_append_val(induction->memories, found);
    }
    return induction->memories->len > 0;
}

static bool keep_stores(const kd_induction *induction, kd_setup *setup, const GPtrArray *stores)
{
    for (guint i = 0; i < stores->len; i++) {
        kd_store *store = stores->pdata[i];
        const char *contents = induction->arena + store->offset;
        if (memcmp(contents, store->buffer.initial, kd_store_size(store)) == 0)
            continue;
        void *copy = setup->allocate(setup, store->buffer.length, store->item_size);
        if (!copy)
            return false;
        store->charged = memcpy(copy, contents, kd_store_size(store));
    }
    return true;
}

/* The profiles too, for an element that comes before its own. */
bool kd_induction_keep(kd_induction *induction, kd_setup *setup, const kd_line *lines,
                       int64_t count)
{
    kd_induction_count(induction, lines, count, induction->counts);
    double counted = 0, particles = 0;
    for (int64_t bin = 0; bin < induction->size; bin++)
        counted += induction->counts[bin];
    for (int64_t i = 0; i < setup->bunch_count; i++)
        particles += setup->bunches[i].turn == 0 ? (double)setup->bunches[i].particles : 0;
    if (counted < particles / 2)
        setup->warn(setup, NULL,
                    "most of its steady state lies outside the profile's window, and charges "
                    "nothing; the window must cover the bunches both where the RF alone would hold "
                    "them and where the beam loading takes them");
    charge(induction, induction->counts);
    bool kept = keep_stores(induction, setup, induction->profiles);
    for (guint i = 0; kept && i < induction->memories->len; i++) {
        const memory *own = &g_array_index(induction->memories, memory, i);
        kept = (!own->methods->sustains ||
                own->methods->sustains(own->element->instance.self, own->constants, setup)) &&
               keep_stores(induction, setup, own->element->stores);
    }
    run_solves(induction);
    return kept;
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

static void add_all_gains(void *source, double from, double step, int64_t count, double *gain)
{
    kd_induction *induction = source;
    const kd_model *model = induction->model;
    for (int i = 0; i < model->element_count; i++)
        if (model->elements[i].instance.plugin->induces)
            kd_induction_add_gain(induction, &model->elements[i], from, step, count, gain);
}

kd_bucket kd_induction_find_bucket(kd_induction *induction, const kd_survey *survey)
{
    return kd_survey_find_loaded_bucket(survey, &(kd_load){add_all_gains, induction},
                                        induction->first_peak);
}
