/* Checks the caller's arrays, and finds the device that holds them. */
#include "arrays.h"

#include "devices.h"

#include <string.h>

enum { MOST_ARRAYS = KD_MAX_BEAM_COLUMNS + 2 };

typedef struct {
    const char *name;
    const void *data;
    size_t item_size;
    bool written;
} array;

static int list_arrays(const kd_model *model, const kd_particles *beam, array *list)
{
    int count = 0;
    for (guint c = 0; c < model->columns->len; c++)
        list[count++] = (array){model->columns->pdata[c], beam->columns[c], model->real_size, true};
    if (beam->state)
        list[count++] = (array){"state", beam->state, sizeof(int64_t), true};
    if (beam->ids)
        list[count++] = (array){"ids", beam->ids, sizeof(int64_t), false};
    return count;
}

static bool clash(const array *a, int64_t a_count, const array *b, int64_t b_count)
{
    const uintptr_t a_start = (uintptr_t)a->data, b_start = (uintptr_t)b->data;
    return (a->written || b->written) && a_count > 0 && b_count > 0 &&
           a_start < b_start + (size_t)b_count * b->item_size &&
           b_start < a_start + (size_t)a_count * a->item_size;
}

bool kd_particles_overlap(const kd_model *model, const kd_particles *a, const kd_particles *b)
{
    array first[MOST_ARRAYS], second[MOST_ARRAYS];
    const int in_first = list_arrays(model, a, first), in_second = list_arrays(model, b, second);
    for (int i = 0; i < in_first; i++)
        for (int k = 0; k < in_second; k++)
            if (clash(&first[i], a->count, &second[k], b->count))
                return true;
    return false;
}

static bool take_by_name(const kd_model *model, const kd_arrays *given, guint column, void **found,
                         GError **error)
{
    static const char *const foreign[] = {"zeta", "delta"};
    const char *name = given->coordinates == KD_ZETA_DELTA && column < G_N_ELEMENTS(foreign)
                           ? foreign[column]
                           : model->columns->pdata[column];
    int matches = 0;
    for (int i = 0; i < given->column_count; i++)
        if (g_strcmp0(given->names[i], name) == 0) {
            *found = given->columns[i];
            matches++;
        }
    return matches == 1 || kd_fail(error, KD_ERROR_INPUT,
                                   "the lattice uses the column \"%s\", which kd_arrays.names has "
                                   "%d times; give one array of that name",
                                   name, matches);
}

static bool sort_columns(const kd_model *model, const kd_arrays *given, void **columns,
                         GError **error)
{
    if (!given->names && given->column_count != (int)model->columns->len)
        return kd_fail(error, KD_ERROR_INPUT,
                       "kd_arrays.column_count is %d, but the lattice uses %u columns, the last of "
                       "them %s; give an array for each",
                       given->column_count, model->columns->len,
                       (char *)model->columns->pdata[model->columns->len - 1]);
    for (guint c = 0; c < model->columns->len; c++)
        if (!given->names)
            columns[c] = given->columns[c];
        else if (!take_by_name(model, given, c, &columns[c], error))
            return false;
    return true;
}

bool kd_read_arrays(const kd_model *model, const kd_arrays *given, kd_sorted_arrays *sorted,
                    GError **error)
{
    kd_arrays *arrays = &sorted->arrays;
    if (given->size != sizeof *arrays && given->size != offsetof(kd_arrays, names))
        return kd_fail(error, KD_ERROR_INPUT,
                       "kd_arrays.size is %zu; set it to sizeof(kd_arrays), which is %zu in "
                       "Kickdrift " PACKAGE_VERSION,
                       given->size, sizeof *arrays);
    *arrays = (kd_arrays){0};
    memcpy(arrays, given, given->size);
    if (arrays->count < 0 || arrays->count > (int64_t)1e15 || !arrays->columns ||
        (unsigned)arrays->coordinates > KD_ZETA_DELTA)
        return kd_fail(error, KD_ERROR_INPUT,
                       "kd_arrays needs a count from 0 up, columns, and a kd_coordinates");
    if (!sort_columns(model, arrays, sorted->columns, error))
        return false;
    arrays->columns = sorted->columns;
    arrays->column_count = (int)model->columns->len;
    arrays->names = NULL;
    if (arrays->precision != model->reader.precision)
        return kd_fail(error, KD_ERROR_INPUT,
                       "kd_arrays.precision is not the tracker's; give arrays of %s",
                       model->real_size == sizeof(float) ? "float" : "double");
    const kd_particles beam = kd_particles_of(model, arrays);
    array list[MOST_ARRAYS];
    const int count = list_arrays(model, &beam, list);
    for (int i = 0; beam.count > 0 && i < count; i++) {
        if (!list[i].data || (uintptr_t)list[i].data % list[i].item_size != 0)
            return kd_fail(error, KD_ERROR_INPUT,
                           "the array %s is at %p; it needs an address that is a multiple of %zu",
                           list[i].name, list[i].data, list[i].item_size);
        /* An array may be both state and ids, as BLonD's is: a lost particle needs no id. */
        for (int k = 0; list[i].written && k < i; k++)
            if (clash(&list[i], beam.count, &list[k], beam.count))
                return kd_fail(error, KD_ERROR_INPUT,
                               "the arrays %s and %s overlap; give each its own memory",
                               list[k].name, list[i].name);
    }
    return true;
}

static bool find_gpu_site(const kd_tracker *tracker, const kd_arrays *arrays, kd_site *site,
                          GError **error)
{
    const kd_particles beam = kd_particles_of(tracker->model, arrays);
    array list[MOST_ARRAYS];
    const int count = list_arrays(tracker->model, &beam, list);
    /* An empty array has no address to go by. */
    *site = tracker->backend && tracker->arrays.on_gpu
                ? tracker->backend->site
                : (kd_site){.device = MAX(tracker->device, 0)};
    for (int i = 0; beam.count > 0 && i < count; i++) {
        kd_site own = {0};
        const kd_device_kind *accelerator =
            tracker->accelerator ? tracker->accelerator : kd_usual_accelerator(error);
        if (!accelerator || !accelerator->locate(list[i].data, list[i].name, &own, error))
            return false;
        if (i > 0 && own.device != site->device)
            return kd_fail(error, KD_ERROR_INPUT,
                           "%s is on cuda:%d, but %s is on cuda:%d; put all arrays on one GPU",
                           list[0].name, site->device, list[i].name, own.device);
        *site = i == 0 ? own : *site;
    }
    return tracker->device == KD_DEVICE_AUTO || tracker->device == site->device ||
           kd_fail(error, KD_ERROR_INPUT,
                   "the arrays are on cuda:%d, which is not the tracker's device; move them, or "
                   "leave the device at \"auto\"",
                   site->device);
}

bool kd_tracker_bind(kd_tracker *tracker, const kd_arrays *given, kd_error **failure)
{
    KD_ENTER(failure, false, tracker, given);
    GError **error = kd_gerror(failure);
    kd_site site = {.device = MAX(tracker->device, KD_DEVICE_CPU),
                    .streamed = tracker->device >= 0};
    kd_sorted_arrays sorted;
    const kd_arrays *arrays = &sorted.arrays;
    return (!tracker->backend || kd_tracker_require_beam(tracker, error)) &&
           kd_read_arrays(tracker->model, given, &sorted, error) &&
           (!arrays->on_gpu || find_gpu_site(tracker, arrays, &site, error)) &&
           kd_tracker_bind_at(tracker, arrays, site, error);
}
