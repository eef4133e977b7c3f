/* The cells of the image, and which of them get test particles. */
#pragma once

#include "shot.h"

typedef struct {
    int64_t bins;
    double from, dt_bin;   /* s */
    double dE_bin;         /* eV; 0 until it is chosen */
    double dE_offset;      /* eV, the tracker's dE in the middle of the image */
    double synchronous_dt; /* s, or NaN */
    double *heights;       /* eV at each edge of a column: the outermost orbit that is seeded */
    int64_t *low, *high;   /* column i is seeded from the row low[i] to below high[i] */
    int64_t cells;         /* that are seeded */
} kd_image_grid;

void kd_image_grid_init(kd_image_grid *grid, const kd_shot *shot);
void kd_image_grid_clear(kd_image_grid *grid);

/* Finds the heights and the synchronous point of any lattice, and dE_bin if that is 0, by tracking
 * a few particles for one turn. The tracker is in double precision. */
bool kd_image_grid_survey(kd_image_grid *grid, kd_tracker *tracker, kd_position place,
                          GError **error);

/* Seeds the cells below the heights, or all, in the columns from `first` to before `end`. */
void kd_image_grid_choose_cells(kd_image_grid *grid, bool whole, int64_t first, int64_t end);
