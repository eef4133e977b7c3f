/* Lays out the windows of a profile or of slices for train_sum.h. */
#pragma once

#include "../common/profile.h"
#include "train_sum.h"
#include "wake_plan.h"

static inline int64_t common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? a : common_divisor(b, a % b);
}

static inline void cut_into_pieces(window_train *train)
{
    enum { LONGEST_PIECE = 64 };
    const double length = (double)train->windows * train->bins;
    train->piece_bins = (int32_t)fmin(LONGEST_PIECE, fmin(train->bins, ceil(cbrt(length)) + 2));
    train->pieces = train->windows * ((train->bins + train->piece_bins - 1) / train->piece_bins);
    train->group_pieces = (int32_t)ceil(sqrt(train->pieces));
    train->groups = (train->pieces + train->group_pieces - 1) / train->group_pieces;
}

/* Sets all of both that follows from the bins alone. A row is as many buckets as divide every
 * distance between two windows. */
static inline void lay_out_train(const kd_buffer *bins, wake_layout *layout, window_train *train)
{
    const int64_t windows = window_count(bins);
    const int64_t harmonic = windows > 1 ? llround(bins->windows.period / bins->windows.pitch) : 1;
    int64_t nearest = 0, row_buckets = harmonic;
    for (int64_t window = 1; window < windows; window++) {
        const int64_t distance = window_bucket(bins, window) - window_bucket(bins, window - 1);
        row_buckets = common_divisor(row_buckets, distance);
        nearest = nearest && nearest < distance ? nearest : distance;
    }
    *layout = (wake_layout){.bins = window_bins(bins),
                            .windows = windows,
                            .width = bin_width(bins),
                            .rows_a_turn = harmonic / row_buckets,
                            .span = (window_bucket(bins, windows - 1) - window_bucket(bins, 0)) /
                                    row_buckets,
                            .nearest = nearest / row_buckets,
                            .shared = bins->shared,
                            .moves = bins->windows.count > 0};
    *train = (window_train){.bins = (int32_t)layout->bins,
                            .windows = (int32_t)windows,
                            .row_buckets = (int32_t)row_buckets,
                            .rows_a_turn = (int32_t)layout->rows_a_turn};
    cut_into_pieces(train);
}

/* s: the dt of the last bin's centre. */
static inline double last_center_at(const kd_buffer *bins, double stretch)
{
    return stretch * window_start(bins, window_count(bins) - 1) +
           ((double)window_bins(bins) - 0.5) * (bin_width(bins) * stretch);
}

/* s from the centre of the last bin, at the dt `last_center` of the turn before, to the first. */
static inline double gap_since(double last_center, const kd_buffer *bins,
                               const kd_reference *reference)
{
    const double stretch = kd_stretch(bins, reference);
    return reference->period + stretch * window_start(bins, 0) + bin_width(bins) * stretch / 2 -
           last_center;
}

/* `gap` (s) is that from turn to turn. */
static inline carried_mode carried(const kd_mode *mode, double gap, const wake_layout *layout,
                                   const window_train *train, double period)
{
    const phasor rate = {-mode->decay, mode->omega}, nothing = {0, 0};
    const phasor round = layout->remembers ? evolve(rate, gap) : nothing;
    return (carried_mode){rate,   {mode->real, mode->imaginary},
                          {1, 0}, evolve(rate, train->width),
                          round,  train->echoes && dies_within(mode, period) ? round : nothing};
}
