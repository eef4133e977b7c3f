/* What is known of the members. */
#include "ensemble.h"

#include "formats/scan/overlap.h"

static const kd_member *member_or_null(const kd_ensemble *ensemble, int64_t member)
{
    return ensemble && kd_ensemble_check_member(ensemble, member, NULL) ? &ensemble->list[member]
                                                                        : NULL;
}

const kd_members *kd_ensemble_get_members(const kd_ensemble *ensemble)
{
    KD_REQUIRE(NULL, NULL, ensemble);
    return ensemble->members;
}

const char *kd_ensemble_get_overriding_key(const kd_ensemble *ensemble)
{
    KD_REQUIRE(NULL, NULL, ensemble);
    g_autoptr(GHashTable) tried = g_hash_table_new(g_str_hash, g_str_equal);
    for (int64_t m = 0; m < ensemble->count; m++) {
        const GPtrArray *changes = ensemble->list[m].changes;
        for (guint i = 0; changes && i < changes->len; i += 2)
            if (g_hash_table_add(tried, changes->pdata[i]) &&
                kd_reaches_varied_key(ensemble->lattice, changes->pdata[i], ensemble->members))
                return changes->pdata[i];
    }
    return NULL;
}

int64_t kd_ensemble_get_turns(const kd_ensemble *ensemble, int64_t member)
{
    const kd_member *own = member_or_null(ensemble, member);
    return own ? own->outline.turns : -1;
}

int64_t kd_ensemble_get_turns_done(const kd_ensemble *ensemble, int64_t member)
{
    const kd_member *own = member_or_null(ensemble, member);
    return own ? own->turns_done : 0;
}

int64_t kd_ensemble_get_particle_count(const kd_ensemble *ensemble, int64_t member)
{
    const kd_member *own = member_or_null(ensemble, member);
    return own ? own->outline.particles : 0;
}

const char *kd_ensemble_get_figure(const kd_ensemble *ensemble, size_t index, const char **unit,
                                   const double **values)
{
    KD_REQUIRE(NULL, NULL, ensemble, values);
    for (int figure = 0; figure < FIGURES; figure++) {
        const char *column = scan_figures[figure].column;
        if ((column &&
             !g_ptr_array_find_with_equal_func(ensemble->columns, column, g_str_equal, NULL)) ||
            index-- > 0)
            continue;
        if (unit)
            *unit = scan_figures[figure].unit;
        *values = &ensemble->figures[figure * ensemble->count];
        return scan_figures[figure].name;
    }
    return NULL;
}

const char *kd_ensemble_get_loss(const kd_ensemble *ensemble, int64_t member, size_t index,
                                 int64_t *turn, int64_t *count)
{
    KD_REQUIRE(NULL, NULL, turn, count);
    const kd_member *own = member_or_null(ensemble, member);
    if (!own || !own->losses || index >= own->losses->len)
        return NULL;
    const kd_named_loss *one = &g_array_index(own->losses, kd_named_loss, index);
    *turn = one->turn;
    *count = one->count;
    return one->element;
}
