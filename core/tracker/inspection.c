/* Shows the elements that ask for it a buffer, now and then during a run. */
#include "core/model/physics.h"
#include "core/support/host.h"
#include "tracker.h"

#include <kickdrift/ext/inspection.h>

enum { LONGEST_PAUSE = 1000 }; /* turns */

static bool inspect(kd_tracker *tracker, kd_element *element, GError **error)
{
    const kd_ext_inspection *inspection =
        kd_plugin_extension(element->instance.plugin, KD_EXT_INSPECTION);
    const kd_store *store =
        inspection ? (const kd_store *)inspection->buffer(element->instance.self) : NULL;
    if (!store)
        return true;
    kd_backend *backend = tracker->backend;
    void *contents = kd_host_allocate((double)kd_store_size(store));
    const bool done =
        (contents || kd_fail(error, KD_ERROR_RUN, "no memory for a copy of %s", store->name)) &&
        backend->class->read(backend, contents, backend->memory.arena + store->offset,
                             kd_store_size(store), error);
    if (done)
        element->warned = tracker->model->physics->inspect(tracker->model, element, contents,
                                                           kd_tracker_get_reference(tracker));
    kd_host_free(contents);
    return done;
}

bool kd_tracker_inspect(kd_tracker *tracker, GError **error)
{
    const int64_t turn = tracker->position.turn;
    if (!tracker->started || turn < tracker->next_inspection)
        return true;
    tracker->next_inspection = turn + CLAMP(turn, 1, LONGEST_PAUSE);
    for (int i = 0; i < tracker->model->element_count; i++) {
        kd_element *element = &tracker->model->elements[i];
        if (element->first_copy == element && !element->warned && !inspect(tracker, element, error))
            return false;
    }
    return true;
}
