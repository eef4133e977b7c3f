/* A member's run, as a worker makes it, and the result that it sends. */
#include "ensemble.h"

#include "formats/beam/saving.h"
#include "formats/beam/summary.h"

#include <math.h>
#include <string.h>

typedef struct {
    const kd_ensemble *ensemble;
    kd_crew *crew;
    int64_t member, turns_told;
    kd_tracker *tracker;
    double *values;    /* with room for any of the ensemble's records */
    GPtrArray *routes; /* for each of its monitors: the ensemble's, and then each field's offset */
} passage;

static void passage_clear(passage *way)
{
    kd_tracker_on_record(way->tracker, NULL, NULL);
    kd_tracker_on_progress(way->tracker, NULL, NULL);
    g_free(way->values);
    g_ptr_array_unref(way->routes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(passage, passage_clear)

static bool find_routes(passage *way, GError **error)
{
    const GPtrArray *records = way->tracker->model->monitors;
    size_t longest = 1;
    for (guint m = 0; m < records->len; m++) {
        const kd_stage *record = records->pdata[m];
        const int monitor = kd_ensemble_find_monitor(way->ensemble, record->element->name);
        size_t fields = 0;
        while (record->fields[fields].name)
            fields++;
        size_t *route = g_new(size_t, fields + 1);
        g_ptr_array_add(way->routes, route);
        route[0] = (size_t)monitor;
        for (size_t f = 0; f < fields; f++)
            route[f + 1] = kd_ensemble_field_offset(way->ensemble, monitor, record->fields[f].name);
        longest = MAX(longest, kd_ensemble_get_record_length(way->ensemble, route[0]));
    }
    return (way->values = g_try_new(double, longest)) || kd_check_room(INFINITY, "a record", error);
}

static bool on_record(void *user, size_t monitor, int64_t turn, double time, const double *values)
{
    const passage *way = user;
    const kd_stage *record = way->tracker->model->monitors->pdata[monitor];
    const size_t *route = way->routes->pdata[monitor];
    const size_t length = kd_ensemble_get_record_length(way->ensemble, route[0]);
    for (size_t i = 0; i < length; i++)
        way->values[i] = NAN;
    for (size_t f = 0; record->fields[f].name; f++) {
        const size_t count = (size_t)MAX(record->fields[f].length, 1);
        memcpy(way->values + route[f + 1], values, count * sizeof *values);
        values += count;
    }
    const kd_record_head head = {(int64_t)route[0], kd_next_due(record, turn), turn, time};
    kd_crew_post(way->crew, NEWS_RECORD, way->member, &head, sizeof head, way->values,
                 length * sizeof *values);
    return true;
}

static bool on_progress(void *user, int64_t turns_done)
{
    passage *way = user;
    kd_crew_add_steps(way->crew, turns_done - way->turns_told);
    way->turns_told = turns_done;
    return kd_crew_goes_on(way->crew);
}

static bool track(const kd_round *round, kd_crew *crew, int64_t member, GError **error)
{
    const kd_member *own = &round->ensemble->list[member];
    kd_tracker *tracker = own->tracker;
    g_auto(passage) way = {.ensemble = round->ensemble,
                           .crew = crew,
                           .member = member,
                           .turns_told = tracker->position.turn,
                           .tracker = tracker,
                           .routes = g_ptr_array_new_with_free_func(g_free)};
    if (!find_routes(&way, error))
        return false;
    kd_tracker_on_record(tracker, on_record, &way);
    kd_tracker_on_progress(tracker, on_progress, &way);
    kd_tracker_record_last_turn(tracker, MAX(own->outline.turns, 0));
    g_autoptr(GError) cause = NULL;
    if (kd_tracker_track(tracker, MAX(kd_member_goal(own, round->turn) - way.turns_told, 0),
                         (kd_error **)&cause) ||
        cause->code == KD_ERROR_CANCELLED)
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static void fill_figures(kd_tracker *tracker, const beam_summary *beam, double *figures)
{
    const kd_reference *reference = kd_tracker_get_reference(tracker);
    const particle_sums *sums = main_sums(beam);
    for (int figure = 0; figure < FIGURES; figure++)
        figures[figure] = NAN;
    for (int plane = 0; sums->count > 0 && plane < PLANES; plane++) {
        if (!has_plane(&sums->planes[plane]))
            continue;
        const plane_figures found = figures_of(sums, plane, reference);
        double *own = &figures[plane == 0 ? FIGURE_MEAN_DT : FIGURE_MEAN_X + 3 * (plane - 1)];
        for (int k = 0; k < (plane == 0 ? 2 : 1); k++) {
            *own++ = found.mean[k];
            *own++ = found.sigma[k];
        }
        *own = found.emittance;
    }
    figures[FIGURE_ALIVE] = (double)beam->alive.count;
    figures[FIGURE_LOST] =
        (double)(kd_tracker_get_particle_count(tracker) - beam->alive.count - beam->waiting);
    figures[FIGURE_OUTSIDE] = beam->has_buckets ? (double)(beam->outside + beam->astray) : NAN;
    figures[FIGURE_NOT_FINITE] = (double)beam->not_finite;
    figures[FIGURE_WAITING] = (double)beam->waiting;
    figures[FIGURE_MOMENTUM] = reference->momentum;
    figures[FIGURE_TURNS_DONE] = (double)tracker->position.turn;
}

/* Each is a turn and a count, and then the name of its element. */
static GByteArray *list_losses(const kd_member *member, const beam_source *beam, GError **error)
{
    enum { BYTES_A_LOSS = 256 };
    kd_tracker *tracker = member->tracker;
    const int64_t lost = kd_tracker_count_losses(tracker, (kd_error **)error);
    const double places = (double)tracker->position.turn * tracker->model->element_count;
    g_autoptr(GHashTable) tally =
        member->came_lost ? loss_tally_copy(member->came_lost) : loss_tally_new();
    if (lost < 0 ||
        !kd_check_room(BYTES_A_LOSS * fmin((double)lost, places), "the losses", error) ||
        (lost > 0 && !loss_tally_add(tally, beam, 1, (kd_error **)error)))
        return NULL;
    g_autoptr(GArray) list = loss_tally_list(tally, tracker->position.turn);
    GByteArray *bytes = g_byte_array_new();
    for (guint i = 0; i < list->len; i++) {
        const loss *one = &g_array_index(list, loss, i);
        const char *name = kd_tracker_get_element(tracker, one->element);
        g_byte_array_append(bytes, (const guint8 *)(const int64_t[]){one->turn, one->count},
                            2 * sizeof(int64_t));
        g_byte_array_append(bytes, (const guint8 *)name, (guint)strlen(name) + 1);
    }
    return bytes;
}

static bool post_result(const kd_ensemble *ensemble, kd_crew *crew, int64_t member, GError **error)
{
    const kd_member *own = &ensemble->list[member];
    const beam_source source = {own->tracker, kd_tracker_read, kd_tracker_read_losses};
    g_autoptr(GByteArray) losses = NULL;
    beam_summary beam;
    if (!kd_check_saving(own->tracker, ensemble->lattice->file, error) ||
        !summarise_beam(&source, &beam, (kd_error **)error) ||
        !(losses = list_losses(own, &source, error)))
        return false;
    g_autoptr(GPtrArray) doubts = list_doubts(&beam, ensemble->lattice->file);
    for (guint i = 0; i < doubts->len; i++)
        kd_crew_post(crew, NEWS_WARNING, member, doubts->pdata[i], strlen(doubts->pdata[i]) + 1,
                     NULL, 0);
    double figures[FIGURES];
    fill_figures(own->tracker, &beam, figures);
    kd_crew_post(crew, NEWS_RESULT, member, figures, sizeof figures, losses->data, losses->len);
    return true;
}

void kd_ensemble_take_result(kd_ensemble *ensemble, const kd_news *news)
{
    kd_member *member = &ensemble->list[news->task];
    const double *figures = kd_news_body(news);
    for (int figure = 0; figure < FIGURES; figure++)
        ensemble->figures[figure * ensemble->count + news->task] = figures[figure];
    member->turns_done = (int64_t)figures[FIGURE_TURNS_DONE];
    member->has_result = true;
    g_clear_pointer(&member->losses, g_array_unref);
    for (const char *at = (const char *)(figures + FIGURES),
                    *end = (const char *)figures + news->size;
         at < end; at += strlen(at) + 1) {
        int64_t numbers[2];
        memcpy(numbers, at, sizeof numbers);
        at += sizeof numbers;
        if (!member->losses)
            member->losses = g_array_new(FALSE, FALSE, sizeof(kd_named_loss));
        const kd_named_loss one = {g_string_chunk_insert_const(ensemble->names, at), numbers[0],
                                   numbers[1]};
        g_array_append_val(member->losses, one);
    }
}

bool kd_member_track(const kd_round *round, kd_crew *crew, int64_t member, int seat, GError **error)
{
    kd_ensemble *ensemble = round->ensemble;
    kd_member *own = &ensemble->list[member];
    const bool moves = own->turns_done < kd_member_goal(own, round->turn);
    if (own->failed || (!moves && own->has_result))
        return true;
    bool done = kd_member_wake(ensemble, member, seat, error);
    if (done && moves)
        kd_spool_release(&ensemble->spool, &own->saved);
    done = done && track(round, crew, member, error);
    if (own->tracker)
        kd_member_post_warnings(crew, member, own->tracker);
    if (!done || !post_result(ensemble, crew, member, error) ||
        (ensemble->options.discard_beams &&
         kd_tracker_get_position(own->tracker).turn == own->outline.turns) ||
        !kd_member_rest(ensemble, member, error))
        kd_member_drop(ensemble, member, true);
    return *error == NULL;
}
