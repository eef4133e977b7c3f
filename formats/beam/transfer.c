#include "transfer.h"

#include "core/lattice/uses.h"
#include "core/support/host.h"

#include <math.h>
#include <string.h>

enum { UNDECIDED, CONVERT, KEEP };

typedef struct {
    int reference;
    double momentum;
    bool center;
    double offset_dt, offset_dE;
    int64_t copies, spacing;
} transfer;

static bool read_transfer(kd_tracker *tracker, transfer *asked, const kd_place *place,
                          GError **error)
{
    static const char *const references[] = {"warn", "convert", "keep", NULL};
    static const kd_parameter parameters[] = {
        {KD_PARAMETER(transfer, reference, KD_CHOICE), .words = references, .fallback = "\"warn\""},
        {KD_PARAMETER(transfer, momentum, KD_NUMBER), .unit = "eV/c", .range = KD_ABOVE(0),
         .absent = ""},
        {KD_PARAMETER(transfer, center, KD_BOOLEAN), .fallback = "false"},
        {KD_PARAMETER(transfer, offset_dt, KD_NUMBER), .unit = "s", .fallback = "0"},
        {KD_PARAMETER(transfer, offset_dE, KD_NUMBER), .unit = "eV", .fallback = "0"},
        {KD_PARAMETER(transfer, copies, KD_INTEGER), .range = KD_BETWEEN(1, 1e6), .fallback = "1"},
        {KD_PARAMETER(transfer, spacing, KD_INTEGER), .range = KD_BETWEEN(1, 1e9), .fallback = "1"},
        {0}};
    json_t *object = json_object_get(tracker->lattice->root, "transfer");
    *asked = (transfer){.momentum = NAN, .copies = 1};
    if (!object)
        return true;
    /* A reader of its own, since each formula that is read joins the reader's lists. */
    kd_reader reader;
    kd_reader_init(&reader, tracker->lattice, tracker->model->reader.registry, KD_PRECISION_DOUBLE);
    GQueue warnings = G_QUEUE_INIT; /* which the tracker has given already */
    reader.warnings = &warnings;
    bool done = kd_read_variables(&reader, tracker->lattice->root, error);
    reader.start_time = tracker->model->ring.start_time;
    done = done && kd_read_object(&reader, object, parameters, NULL, asked, place, error);
    g_queue_clear_full(&warnings, g_free);
    kd_reader_clear(&reader);
    return done;
}

static bool lives(const double *lost_turn, int64_t row)
{
    return !lost_turn || lost_turn[row] < 0;
}

static bool is_same(double one, double other)
{
    return fabs(one / other - 1) <= 1e-9;
}

static void warn_of_other_reference(kd_model *model, const char *file, const saved_reference *saved,
                                    const kd_reference *ring)
{
    const bool same_particle = is_same(saved->mass, ring->mass) && saved->charge == ring->charge;
    if (saved->momentum == 0 || (is_same(saved->momentum, ring->momentum) && same_particle))
        return;
    g_autofree char *particle =
        same_particle ? g_strdup("")
                      : g_strdup_printf(" with another particle (mass %.10g eV, charge %g e)",
                                        saved->mass, saved->charge);
    kd_warn_at(&model->warnings, KD_AT_KEY(NULL, file),
               "%s at %.10g eV/c%s, and the ring starts at %.10g eV/c; dE is taken as it is. Set "
               "transfer.reference to \"convert\" for each particle to keep its own momentum, or "
               "to \"keep\" if this is meant",
               saved->is_stale ? "before it was changed, it was saved" : "it was saved",
               saved->momentum, particle, ring->momentum);
}

/* Each particle keeps its velocity, and so its momentum unless a foil has changed its mass. */
static void convert(const kd_text_table *table, const saved_reference *saved,
                    const kd_reference *ring)
{
    const double *lost_turn = kd_text_table_find(table, "lost_turn");
    double *dE = kd_text_table_find(table, "dE");
    double *slopes[] = {kd_text_table_find(table, "px"), kd_text_table_find(table, "py")};
    const double heavier = ring->mass / saved->mass, momentum = saved->momentum * heavier;
    const double step = (momentum - ring->momentum) * (momentum + ring->momentum) /
                        (hypot(momentum, ring->mass) + ring->energy);
    for (int64_t row = 0; row < table->rows; row++) {
        if (!lives(lost_turn, row))
            continue;
        dE[row] = dE[row] * heavier + step;
        for (size_t plane = 0; plane < G_N_ELEMENTS(slopes); plane++)
            if (slopes[plane])
                slopes[plane][row] *= momentum / ring->momentum;
    }
}

static bool change_reference(kd_model *model, const kd_text_table *table, const transfer *asked,
                             saved_reference saved, const kd_place *place, GError **error)
{
    kd_clock clock;
    kd_clock_start(&clock, &model->ring, 0);
    const kd_reference *ring = &clock.start;
    const bool known = saved.momentum > 0 && !saved.is_stale, given = !isnan(asked->momentum);
    if (given && (saved.is_absolute || (known && !is_same(asked->momentum, saved.momentum))))
        return kd_fail_at(error, KD_AT_KEY(place, "momentum"),
                          "%.10g eV/c, but %s knows its own, and says otherwise; leave it out",
                          asked->momentum, table->file);
    if (given && !known)
        saved = (saved_reference){
            .momentum = asked->momentum, .mass = ring->mass, .charge = ring->charge};
    if (asked->reference == UNDECIDED)
        warn_of_other_reference(model, table->file, &saved, ring);
    if (asked->reference != CONVERT || saved.is_absolute)
        return true;
    if (!known && !given)
        return kd_fail_at(error, KD_AT_KEY(place, "momentum"),
                          "missing; %s %s, so give the momentum from which its dE is counted",
                          table->file,
                          saved.is_stale ? "has changed since it was saved"
                                         : "has no file of its reference beside it");
    convert(table, &saved, ring);
    return true;
}

/* Of the living; NaN if there are none. */
static double mean_power(const kd_text_table *table, const char *column, double origin, int power)
{
    const double *lost_turn = kd_text_table_find(table, "lost_turn"),
                 *values = kd_text_table_find(table, column);
    double sum = 0, count = 0;
    for (int64_t row = 0; row < table->rows; row++)
        if (lives(lost_turn, row)) {
            sum += (values[row] - origin) * (power == 2 ? values[row] - origin : 1);
            count++;
        }
    return sum / count;
}

static void shift(const kd_text_table *table, const char *column, double by, int64_t first,
                  int64_t count)
{
    const double *lost_turn = kd_text_table_find(table, "lost_turn");
    double *values = kd_text_table_find(table, column);
    for (int64_t row = first; by != 0 && row < first + count; row++)
        if (lives(lost_turn, row))
            values[row] += by;
}

static bool center(kd_model *model, const kd_text_table *table, const kd_bucket_figures *bucket,
                   const kd_place *place, GError **error)
{
    const double dt = mean_power(table, "dt", 0, 1), length = sqrt(mean_power(table, "dt", dt, 2));
    if (isnan(bucket->center))
        return kd_fail_at(error, place, "there is no bucket in turn 0; give \"offset_dt\" instead");
    if (length > bucket->rf_period / 2)
        return kd_fail_at(error, place,
                          "the beam's rms length is %.3g s, so it is no single bunch in buckets of "
                          "%.3g s; give \"offset_dt\" instead",
                          length, bucket->rf_period);
    const double dE = mean_power(table, "dE", 0, 1), spread = sqrt(mean_power(table, "dE", dE, 2));
    if (fabs(dE) > bucket->half_height + 3 * spread)
        kd_warn_at(&model->warnings, place,
                   "it removes an energy error of %.4g eV, with which the beam would miss buckets "
                   "of %.4g eV in half height; start the ring at the beam's momentum, or set "
                   "transfer.reference to \"keep\" if this is meant",
                   dE, bucket->half_height);
    shift(table, "dt", bucket->center - dt, 0, table->rows);
    shift(table, "dE", -dE, 0, table->rows);
    return true;
}

static bool copy_into_train(kd_text_table *table, const transfer *asked,
                            const kd_bucket_figures *bucket, const kd_place *place, GError **error)
{
    const double pitch = (double)asked->spacing * bucket->rf_period,
                 length = pitch * (double)(asked->copies - 1);
    if (pitch == 0)
        return kd_fail_at(error, place,
                          "a train is spaced in buckets, but there is no RF voltage in turn 0");
    if (length > bucket->period * (1 - 1e-9))
        return kd_fail_at(error, place,
                          "the train lasts %.0f buckets, but a turn only %.9g; lower \"copies\" or "
                          "\"spacing\"",
                          length / bucket->rf_period + 1, bucket->period / bucket->rf_period);
    const int64_t rows = table->rows;
    const double bytes = (double)rows * (double)asked->copies * sizeof(double);
    for (guint c = 0; c < table->columns->len; c++) {
        double *one = table->columns->pdata[c], *all = one ? kd_host_allocate(bytes) : NULL;
        if (one && !all)
            return kd_fail_at(error, place, "so many particles do not fit in memory; lower it");
        for (int64_t copy = 0; one && copy < asked->copies; copy++)
            memcpy(all + copy * rows, one, (size_t)rows * sizeof *one);
        kd_host_free(one);
        table->columns->pdata[c] = all;
    }
    table->rows *= asked->copies;
    g_clear_pointer(&table->lines, kd_host_free);
    for (int64_t copy = 1; copy < asked->copies; copy++)
        shift(table, "dt", (double)copy * pitch, copy * rows, rows);
    return true;
}

bool kd_transfer_beam(kd_tracker *tracker, kd_text_table *table, saved_reference saved,
                      GError **error)
{
    const kd_place *place = KD_AT_KEY(&tracker->model->reader.root, "transfer");
    transfer asked;
    kd_bucket_figures bucket = {0};
    if (!read_transfer(tracker, &asked, place, error) ||
        !change_reference(tracker->model, table, &asked, saved, place, error) ||
        ((asked.center || asked.copies > 1) &&
         !kd_tracker_find_bucket(tracker, 0, NAN, &bucket, (kd_error **)error)) ||
        (asked.center &&
         !center(tracker->model, table, &bucket, KD_AT_KEY(place, "center"), error)))
        return false;
    shift(table, "dt", asked.offset_dt, 0, table->rows);
    shift(table, "dE", asked.offset_dE, 0, table->rows);
    return asked.copies == 1 ||
           copy_into_train(table, &asked, &bucket, KD_AT_KEY(place, "copies"), error);
}

bool kd_refuse_idle_transfer(const kd_model *model, GError **error)
{
    return !model->distribution || !json_object_get(model->lattice->root, "transfer") ||
           kd_fail_at(error, KD_AT_KEY(&model->reader.root, "transfer"),
                      "it is for a beam from a file; name one, or leave it out and give the beam "
                      "\"bunches\" and offsets");
}
