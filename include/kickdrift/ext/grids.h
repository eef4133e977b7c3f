/* An extension of kd_setup, for particle-in-cell: a deposit on a grid, and a convolution in two or
 * three dimensions. kickdrift/kernel/grid.h has the grid, its box and the look-up. All buffers hold
 * doubles, and may be longer than is said here. */
#ifndef KICKDRIFT_EXT_GRIDS_H
#define KICKDRIFT_EXT_GRIDS_H

#include <kickdrift/kernel/grid.h>
#include <kickdrift/plugin.h>

#define KD_EXT_GRIDS "kickdrift.grids/1"

typedef struct kd_ext_grids {
    /* Fills in `grid`, or fails at the parameter `key` if it is too large for the memory. The first
     * two axes have at least 4 nodes. */
    bool (*define)(kd_setup *setup, const char *key, const int64_t nodes[3], int dimensions,
                   kd_grid *grid);
    /* As kd_setup.add_buffer, but all elements of this type that ask for the same name and length
     * get the same memory. No checkpoint holds it: when the beam reaches an element, it has what
     * the last one left there, or zeros. */
    const kd_buffer *(*share_buffer)(kd_setup *setup, const char *name, int64_t length);
    /* Shares each living particle among its eight nodes, in whole multiples of 2^-30, so that the
     * sums do not depend on the order. `columns` are three of KD_COLUMNS, and `box` starts with a
     * box, which a solve may have written. `counts` gets a value for each node, and then one for
     * each plane: its share of the particles that miss the grid along the first two axes alone. */
    bool (*add_deposit)(kd_setup *setup, const kd_grid *grid, const char *const columns[3],
                        const kd_buffer *box, const kd_buffer *counts);
    /* In open space: output[a] = sum_b input[b] response[|a - b|], axis by axis. `response` has a
     * value for each node, or in two dimensions for those of one plane. A solve may change it. */
    bool (*add_convolution)(kd_setup *setup, const kd_grid *grid, const kd_buffer *input,
                            const kd_buffer *response, const kd_buffer *output);
} kd_ext_grids;

#endif
