/* The services of kickdrift/ext/grids.h. */
#include "core/support/host.h"
#include "creation.h"

#include <string.h>

/* Bytes for a node: its buffers and their first contents, the sums, and the padded transforms. */
enum { PLANAR_BYTES = 96, SOLID_BYTES = 208, SURELY_FITS = 1 << 26, MOST_NODES = 1 << 27 };

static bool define(kd_setup *setup, const char *key, const int64_t nodes[3], int dimensions,
                   kd_grid *grid)
{
    if (!require(setup,
                 nodes[0] >= 4 && nodes[1] >= 4 && nodes[2] >= 1 && dimensions >= 2 &&
                     dimensions <= 3,
                 "no such grid", ""))
        return false;
    const double count = (double)nodes[0] * (double)nodes[1] * (double)nodes[2];
    const double bytes = count * (dimensions == 2 && nodes[2] > 4 ? PLANAR_BYTES : SOLID_BYTES);
    if (count > MOST_NODES || (bytes > SURELY_FITS && bytes > kd_host_free_memory()))
        return setup->fail(setup, key,
                           "a grid of %.3g cells needs %.3g GB, but %.3g GB of memory are free, "
                           "and the most cells are %.3g; use fewer",
                           count, bytes / 1e9, kd_host_free_memory() / 1e9, (double)MOST_NODES);
    *grid = (kd_grid){{(int32_t)nodes[0], (int32_t)nodes[1], (int32_t)nodes[2]}, dimensions};
    return true;
}

static const kd_buffer *share_buffer(kd_setup *setup, const char *name, int64_t length)
{
    const GPtrArray *stores = of(setup)->model->stores;
    const kd_plugin *plugin = of(setup)->instance->plugin;
    if (!require(setup, of(setup)->element && length > 0, "it cannot share the buffer ", name))
        return NULL;
    for (guint i = 0; i < stores->len; i++) {
        const kd_store *store = stores->pdata[i];
        if (store->sharers == plugin && store->buffer.length == length &&
            strcmp(store->name, name) == 0)
            return kd_point_at(setup, store) ? &store->buffer : NULL;
    }
    kd_store *store = (kd_store *)setup->add_buffer(setup, name, length);
    if (!store || !require(setup, g_ptr_array_remove(of(setup)->element->stores, store),
                           "it cannot share a table of a turn: ", name))
        return NULL;
    store->sharers = plugin;
    return &store->buffer;
}

static bool holds(const kd_buffer *buffer, int64_t length)
{
    return buffer && buffer->length >= length && ((const kd_store *)buffer)->doubles;
}

static kd_stage *add_stage(kd_setup *setup, kd_stage_kind kind, const kd_grid *grid,
                           const kd_buffer *input, const kd_buffer *output)
{
    kd_stage *stage = kd_add_stage(setup, kind, 1);
    if (!stage || !require(setup, input != output && kd_element_code(stage->element),
                           "a stage on a grid needs a kernel.h, and an output of its own", ""))
        return NULL;
    stage->grid.shape = *grid;
    stage->input = (const kd_store *)input;
    stage->output = (const kd_store *)output;
    return stage;
}

static bool add_deposit(kd_setup *setup, const kd_grid *grid, const char *const columns[3],
                        const kd_buffer *box, const kd_buffer *counts)
{
    kd_stage *stage = add_stage(setup, KD_STAGE_GRID_DEPOSIT, grid, box, counts);
    if (!stage || !require(setup, holds(box, KD_BOX_LENGTH) && holds(counts, kd_grid_words(grid)),
                           "a deposit on a grid has too few doubles for its box or counts", ""))
        return false;
    const kd_access *listed = kd_element_code(stage->element)->columns;
    for (int axis = 0; axis < 3; axis++) {
        int *k = &stage->grid.columns[axis];
        while (listed[*k].name && strcmp(listed[*k].name, columns[axis]) != 0)
            ++*k;
        if (!require(setup, listed[*k].name != NULL, "KD_COLUMNS does not list ", columns[axis]))
            return false;
    }
    return true;
}

static bool add_convolution(kd_setup *setup, const kd_grid *grid, const kd_buffer *input,
                            const kd_buffer *response, const kd_buffer *output)
{
    kd_stage *stage = add_stage(setup, KD_STAGE_GRID_CONVOLUTION, grid, input, output);
    if (stage)
        stage->grid.response = (const kd_store *)response;
    return require(setup,
                   holds(input, kd_grid_size(grid)) && holds(output, kd_grid_size(grid)) &&
                       holds(response, kd_grid_lags(grid)) && response != output,
                   "a convolution on a grid has too few doubles in a buffer", "");
}

const kd_ext_grids kd_grid_services = {define, share_buffer, add_deposit, add_convolution};
