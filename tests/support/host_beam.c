#include "host_beam.h"

#include <string.h>

enum { ARRAYS = HOST_COLUMNS + 2, ITEM = 8 };

host_beam host_beam_new(const char *lattice)
{
    g_autoptr(kd_tracker) tracker = start(lattice, &on_cpu);
    const int64_t count = kd_tracker_get_particle_count(tracker);
    host_beam beam = {
        .count = count,
        .column_count = kd_tracker_get_column(tracker, 2) ? 3 : 2,
        .columns = {column(tracker, "dt"), column(tracker, "dE"), g_new0(double, count)},
        .state = g_new(int64_t, count),
        .ids = g_new(int64_t, count)};
    for (int64_t i = 0; i < count; i++) {
        beam.state[i] = 1;
        beam.ids[i] = i;
    }
    return beam;
}

host_beam host_beam_copy(const host_beam *beam)
{
    const size_t bytes = (size_t)beam->count * ITEM;
    host_beam copy = *beam;
    for (int c = 0; c < HOST_COLUMNS; c++)
        copy.columns[c] = g_memdup2(beam->columns[c], bytes);
    copy.state = g_memdup2(beam->state, bytes);
    copy.ids = g_memdup2(beam->ids, bytes);
    return copy;
}

void host_beam_clear(host_beam *beam)
{
    for (int c = 0; c < HOST_COLUMNS; c++)
        g_free(beam->columns[c]);
    g_free(beam->state);
    g_free(beam->ids);
}

kd_arrays host_beam_arrays(host_beam *beam, int64_t first, int64_t count)
{
    for (int c = 0; c < HOST_COLUMNS; c++)
        beam->pointers[c] = beam->columns[c] + first;
    return (kd_arrays){.size = sizeof(kd_arrays),
                       .count = count,
                       .columns = beam->pointers,
                       .column_count = beam->column_count,
                       .state = beam->with_state ? beam->state + first : NULL,
                       .ids = beam->with_ids ? beam->ids + first : NULL,
                       .first_id = beam->with_ids ? 0 : first,
                       .coordinates = beam->coordinates};
}

bool track_lent(kd_tracker *tracker, host_beam *beam, const setting *where, kd_position from,
                kd_position to, kd_error **error)
{
    kd_arrays arrays = host_beam_arrays(beam, 0, beam->count);
    if (strcmp(where->device, "cpu") == 0)
        return kd_tracker_bind(tracker, &arrays, error) &&
               kd_tracker_track_range(tracker, from, to, error);

    /* All arrays go into one block, each after a gap of `shift` items. */
    void *const own[ARRAYS] = {beam->columns[0], beam->columns[1], beam->columns[2], beam->state,
                               beam->ids};
    const size_t bytes = (size_t)beam->count * ITEM, pitch = (bytes / 256 + 2) * 256;
    g_autofree char *block = g_malloc0(ARRAYS * pitch);
    for (size_t i = 0; i < ARRAYS; i++)
        memcpy(block + i * pitch + (size_t)beam->shift * ITEM, own[i], bytes);
    g_autoptr(kd_storage) storage = NULL;
    OK(storage = kd_storage_upload("cuda", block, ARRAYS * pitch, &last_error));
    char *first = (char *)kd_storage_get_data(storage) + (size_t)beam->shift * ITEM;
    arrays.columns = (void *[]){first, first + pitch, first + 2 * pitch};
    arrays.state = beam->with_state ? (void *)(first + 3 * pitch) : NULL;
    arrays.ids = beam->with_ids ? (void *)(first + 4 * pitch) : NULL;
    arrays.on_gpu = true;
    const bool done = kd_tracker_bind(tracker, &arrays, error) &&
                      kd_tracker_track_range(tracker, from, to, error);
    assert_mentions(kd_tracker_get_device_description(tracker),
                    where->unfused ? ", not fused" : ", fused");
    OK(kd_storage_download(storage, block, &last_error));
    for (size_t i = 0; i < ARRAYS; i++)
        memcpy(own[i], block + i * pitch + (size_t)beam->shift * ITEM, bytes);
    return done;
}

void track_lent_to(kd_tracker *tracker, host_beam *beam, const setting *where, int64_t turn,
                   int64_t element)
{
    OK(track_lent(tracker, beam, where, kd_tracker_get_position(tracker),
                  (kd_position){turn, element}, &last_error));
}

kd_tracker *open_for_arrays(const char *lattice, const setting *where)
{
    g_autoptr(kd_lattice) parsed = parse(lattice);
    setting anywhere = *where;
    anywhere.device = "auto";
    return open_tracker(parsed, &anywhere);
}

void assert_same_beam(const host_beam *a, const host_beam *b)
{
    for (int c = 0; c < HOST_COLUMNS; c++)
        g_assert_cmpmem(a->columns[c], a->count * ITEM, b->columns[c], b->count * ITEM);
    g_assert_cmpmem(a->state, a->count * ITEM, b->state, b->count * ITEM);
}

void assert_beam_is(const host_beam *beam, kd_tracker *tracker)
{
    for (size_t c = 0; kd_tracker_get_column(tracker, c); c++) {
        g_autofree double *values = column(tracker, kd_tracker_get_column(tracker, c));
        g_assert_cmpmem(beam->columns[c], beam->count * ITEM, values,
                        kd_tracker_get_particle_count(tracker) * ITEM);
    }
}
