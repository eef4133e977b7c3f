#include "notes.h"

#include <glib.h>
#include <string.h>

/* These are written anew when the run ends. */
static bool is_of_the_ending(const char *name)
{
    return g_strv_contains((const char *const[]){"turns", "ending", "reason", "losses", NULL},
                           name);
}

typedef struct {
    hid_t to;
    bool root;
} copying;

static herr_t copy_attribute(hid_t from, const char *name, const H5A_info_t *facts, void *user)
{
    const copying *work = user;
    if ((work->root && is_of_the_ending(name)) || H5Aexists(work->to, name) > 0)
        return 0;
    (void)facts;
    const hid_t old = H5Aopen(from, name, H5P_DEFAULT), stored = H5Aget_type(old),
                type = H5Tcopy(stored), space = H5Aget_space(old),
                new = H5Acreate2(work->to, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    const size_t count = (size_t)MAX(H5Sget_simple_extent_npoints(space), 0);
    g_autofree void *values = g_try_malloc0_n(count + 1, H5Tget_size(type));
    const bool read = values && (count == 0 || H5Aread(old, type, values) >= 0),
               done = read && (count == 0 || H5Awrite(new, type, values) >= 0);
    if (read && count > 0)
        (void)H5Dvlen_reclaim(type, space, H5P_DEFAULT, values);
    return (H5Aclose(new) | H5Sclose(space) | H5Tclose(type) | H5Tclose(stored) | H5Aclose(old)) >=
                       0 &&
                   done
               ? 0
               : -1;
}

static bool copy_object(hid_t from, copying work);

static herr_t copy_member(hid_t from, const char *name, const H5L_info_t *link, void *user)
{
    const copying *work = user;
    if ((work->root && is_of_the_ending(name)) || link->type != H5L_TYPE_HARD)
        return 0;
    if (H5Lexists(work->to, name, H5P_DEFAULT) <= 0)
        return H5Ocopy(from, name, work->to, name, H5P_DEFAULT, H5P_DEFAULT) < 0 ? -1 : 0;
    const hid_t old = H5Oopen(from, name, H5P_DEFAULT), new = H5Oopen(work->to, name, H5P_DEFAULT);
    const bool done = copy_object(old, (copying){new, false});
    return (H5Oclose(old) | H5Oclose(new)) >= 0 && done ? 0 : -1;
}

static bool copy_object(hid_t from, copying work)
{
    return H5Aiterate2(from, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, copy_attribute, &work) >= 0 &&
           (H5Iget_type(from) == H5I_DATASET ||
            H5Literate(from, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, copy_member, &work) >= 0);
}

bool copy_notes(hid_t earlier, hid_t file)
{
    return copy_object(earlier, (copying){file, true});
}
