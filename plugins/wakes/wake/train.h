/* Slices in each filled bucket, which train_sum.h sums as it does the windows of a profile. */
#pragma once

#include "wake.h"

/* All channels get the rows of the one that reaches furthest. */
static void count_rows(wake *w)
{
    window_train *train = &w->train;
    for (const wake_channel *own = w->channels; own < w->channels + w->count; own++) {
        train->ahead = (int32_t)fmax(train->ahead, (double)own->near.ahead);
        train->behind = (int32_t)fmax(train->behind, (double)own->near.behind);
        train->stride = (int32_t)fmax(train->stride, (double)own->near.stride);
    }
    const int64_t earlier = turns_within(&w->layout, train->behind);
    train->turns = (int32_t)(w->automatic || earlier < w->turns ? earlier : w->turns - 1);
    train->future = (int32_t)(w->automatic ? turns_within(&w->layout, train->ahead) : 0);
    train->kept = train->turns + 1;
}

static int64_t recalled_turns(const wake *w)
{
    return w->automatic ? 0 : w->turns - 1;
}

static bool add_train_sums(const wake *w, kd_setup *setup)
{
    const window_train *train = &w->train;
    const int64_t slices = w->bins.length, modes = w->mode_count;
    return add_slots(setup, &w->bins) && add_buckets(setup, &w->bins) &&
           setup->add_buffer(setup, "recent", 0) &&
           setup->add_buffer(setup, "links", modes * (links_a_mode(train) + recalled_turns(w))) &&
           setup->add_solve(setup, "remember_train", slices, 1) &&
           setup->add_solve(setup, "correlate", w->count * slices, 1) &&
           (modes == 0 ||
            (setup->add_solve(setup, "link_pieces", modes * train->pieces, 1) &&
             setup->add_solve(setup, "link_groups", modes * train->groups, 1) &&
             (recalled_turns(w) == 0 || setup->add_solve(setup, "forget", modes, 1)) &&
             setup->add_solve(setup, "carry", modes * train->groups, 1) &&
             setup->add_solve(setup, "ring", (int64_t)w->count * train->pieces, 1)));
}

/* Adds to zeros. */
static void fill_train(const wake *w, double period, double growth, double *out)
{
    for (const wake_channel *own = w->channels; own < w->channels + w->count; own++)
        for (int64_t row = -w->train.ahead; row <= w->train.behind; row++, out += w->train.stride)
            if (row >= -own->near.ahead && row <= own->near.behind)
                fill_near_row(&own->near, row, scale_of_row(&w->layout, row, period, growth), out);
}
