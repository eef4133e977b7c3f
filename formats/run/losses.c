#include "losses.h"

static guint hash(const void *key)
{
    const loss *place = key;
    return (guint)place->turn + 1000003U * (guint)place->element;
}

static int compare(const void *first, const void *second)
{
    const loss *a = first, *b = second;
    if (a->element != b->element)
        return a->element < b->element ? -1 : 1;
    return (a->turn > b->turn) - (a->turn < b->turn);
}

static gboolean same_place(const void *first, const void *second)
{
    return compare(first, second) == 0;
}

loss_tally *loss_tally_new(void)
{
    return g_hash_table_new_full(hash, same_place, g_free, NULL);
}

void loss_tally_put(loss_tally *tally, loss more)
{
    loss *known = g_hash_table_lookup(tally, &more);
    if (known)
        known->count += more.count;
    else
        g_hash_table_add(tally, g_memdup2(&more, sizeof more));
}

loss_tally *loss_tally_copy(loss_tally *tally)
{
    loss_tally *copy = loss_tally_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, tally);
    for (void *entry; g_hash_table_iter_next(&each, &entry, NULL);)
        loss_tally_put(copy, *(const loss *)entry);
    return copy;
}

bool loss_tally_add(loss_tally *tally, const beam_source *beam, int sign, kd_error **error)
{
    g_autofree int64_t *turns = g_new(int64_t, SLICE), *elements = g_new(int64_t, SLICE);
    const int64_t particles = kd_tracker_get_particle_count(beam->tracker);
    for (int64_t first = 0; first < particles; first += SLICE) {
        const int64_t count = MIN(SLICE, particles - first);
        if (!beam->read_losses(beam->tracker, first, count, turns, elements, error))
            return false;
        for (int64_t i = 0; i < count; i++)
            if (elements[i] >= 0)
                loss_tally_put(tally, (loss){elements[i], turns[i], sign});
    }
    return true;
}

GArray *loss_tally_list(loss_tally *tally, int64_t turns)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(loss));
    GHashTableIter each;
    g_hash_table_iter_init(&each, tally);
    for (void *entry; g_hash_table_iter_next(&each, &entry, NULL);)
        if (((const loss *)entry)->count > 0 && ((const loss *)entry)->turn < turns)
            g_array_append_vals(list, entry, 1);
    g_array_sort(list, compare);
    return list;
}
