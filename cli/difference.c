#include "difference.h"

#include <math.h>

enum { SLICE = 1 << 16 };

/* Two NaNs agree; one is infinitely far from any number. */
static double distance(double a, double b)
{
    const double apart = a == b || (isnan(a) && isnan(b)) ? 0 : fabs(a - b);
    return isnan(apart) ? INFINITY : apart;
}

/* Sums about the first value, so that a distant bunch keeps its digits. */
typedef struct {
    double count, origin, sum, squares, farthest;
} tally;

static void add_pair(tally *column, double a, double b)
{
    column->farthest = fmax(column->farthest, distance(a, b));
    if (!isfinite(a))
        return;
    column->origin = column->count++ == 0 ? a : column->origin;
    column->sum += a - column->origin;
    column->squares += (a - column->origin) * (a - column->origin);
}

/* A column with no spread is measured against its value, or if that is 0 as it is. */
static double relative(const tally *column)
{
    const double mean = column->sum / column->count;
    const double spread = sqrt(column->squares / column->count - mean * mean);
    const double scale = spread > 0 ? spread : fabs(column->origin);
    return column->farthest / (scale > 0 ? scale : 1);
}

bool compare_beams(kd_tracker *const trackers[2], difference *worst, kd_error **error)
{
    const int64_t total = kd_tracker_get_particle_count(trackers[0]);
    g_autofree double *values = g_new(double, 2L * SLICE);
    g_autofree int64_t *turns = g_new(int64_t, 2L * SLICE), *elements = g_new(int64_t, 2L * SLICE);
    tally columns[MOST_COLUMNS] = {0};
    int64_t unlike = 0;
    worst->alive = 0;
    for (int64_t first = 0; first < total; first += SLICE) {
        const int64_t count = MIN(SLICE, total - first);
        for (int64_t k = 0; k < 2; k++)
            if (!kd_tracker_read_losses(trackers[k], first, count, turns + k * SLICE,
                                        elements + k * SLICE, error))
                return false;
        for (int64_t i = 0; i < count; i++) {
            unlike += turns[i] != turns[SLICE + i] || elements[i] != elements[SLICE + i];
            worst->alive += turns[i] == -1 && turns[SLICE + i] == -1;
        }
        const char *name = NULL;
        for (size_t c = 0; c < MOST_COLUMNS && (name = kd_tracker_get_column(trackers[0], c));
             c++) {
            if (!kd_tracker_read(trackers[0], name, first, count, values, error) ||
                !kd_tracker_read(trackers[1], name, first, count, values + SLICE, error))
                return false;
            for (int64_t i = 0; i < count; i++)
                if (turns[i] < 0 && turns[SLICE + i] < 0)
                    add_pair(&columns[c], values[i], values[SLICE + i]);
        }
    }
    for (size_t c = 0; c < MOST_COLUMNS; c++)
        worst->of_column[c] = fmax(worst->of_column[c], relative(&columns[c]));
    worst->of_losses = fmax(worst->of_losses, (double)unlike / (double)total);
    return true;
}

static bool keep_record(void *user, size_t monitor, int64_t turn, double time, const double *values)
{
    const record_store *store = user;
    (void)turn, (void)time;
    g_array_append_vals(store->of_monitor->pdata[monitor], values,
                        (guint)kd_tracker_get_record_length(store->tracker, monitor));
    return true;
}

void record_store_start(record_store *store, kd_tracker *tracker)
{
    *store = (record_store){tracker, g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    for (size_t i = 0; kd_tracker_get_monitor(tracker, i); i++)
        g_ptr_array_add(store->of_monitor, g_array_new(FALSE, FALSE, sizeof(double)));
    kd_tracker_on_record(tracker, keep_record, store);
}

void record_store_clear(record_store *store)
{
    g_clear_pointer(&store->of_monitor, g_ptr_array_unref);
}

/* A mean near 0 is thus measured against the spread beside it. */
static double largest_in_unit(const kd_tracker *tracker, size_t monitor, const char *unit,
                              const double *values)
{
    double scale = 0;
    for (size_t field = 0; kd_tracker_get_field(tracker, monitor, field); field++) {
        const bool same = g_str_equal(kd_tracker_get_field_unit(tracker, monitor, field), unit);
        for (int64_t i = MAX(kd_tracker_get_field_length(tracker, monitor, field), 1); i > 0;
             i--, values++)
            scale = same ? fmax(scale, fabs(*values)) : scale;
    }
    return scale > 0 && isfinite(scale) ? scale : 1;
}

static double compare_record(const kd_tracker *tracker, size_t monitor, const double *a,
                             const double *b)
{
    double worst = 0;
    const char *unit = NULL;
    for (size_t field = 0, at = 0; (unit = kd_tracker_get_field_unit(tracker, monitor, field));
         field++) {
        const double scale = largest_in_unit(tracker, monitor, unit, a);
        for (int64_t i = MAX(kd_tracker_get_field_length(tracker, monitor, field), 1); i > 0;
             i--, at++)
            worst = fmax(worst, distance(a[at], b[at]) / scale);
    }
    return worst;
}

void compare_records(record_store stores[2], difference *worst)
{
    for (guint monitor = 0; monitor < stores[0].of_monitor->len; monitor++) {
        GArray *a = stores[0].of_monitor->pdata[monitor], *b = stores[1].of_monitor->pdata[monitor];
        const size_t fields = kd_tracker_get_record_length(stores[0].tracker, monitor);
        for (size_t first = 0; first < MIN(a->len, b->len); first += fields)
            worst->of_records =
                fmax(worst->of_records,
                     compare_record(stores[0].tracker, monitor, &g_array_index(a, double, first),
                                    &g_array_index(b, double, first)));
        g_array_set_size(a, 0);
        g_array_set_size(b, 0);
    }
}

double largest_of(const difference *found)
{
    double largest = fmax(found->of_records, found->of_losses);
    for (size_t c = 0; c < MOST_COLUMNS; c++)
        largest = fmax(largest, found->of_column[c]);
    return largest;
}
