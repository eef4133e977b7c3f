"""Where a record's first rise ends. It is found going forward, so that whatever a beam does after
it has blown up cannot move it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ._plots.run import Array

TURNING = 0.2  # of the range so far, by which a record must come back for that to be a swing
FEWEST_RECORDS = 10
STALLED = 1 / 3  # of its pace so far, below which a rise is over


class Rise(NamedTuple):
    stop: int  # the records before this one are at small amplitude
    rate: float  # roughly, or NaN if there was no time to show one
    swings: bool  # whether it is an oscillation that rises
    doubt: float  # the relative error of a fit below which it is no chance; infinite if it is sure


class Ramp(NamedTuple):
    """A stretch of a rise, in the logarithm of its size."""

    depth: float
    misfit: float  # rms about a line, over the depth
    rate: float
    foot: float
    swings: int  # how many set a new height


def _range_so_far(values: Array) -> Array:
    ranges: Array = np.maximum.accumulate(values) - np.minimum.accumulate(values)
    return ranges


def _turning_points(values: Array) -> Array:
    margins = TURNING * _range_so_far(values)
    moves = np.flatnonzero(np.diff(values))
    signs = np.sign(np.diff(values)[moves])
    points: list[int] = []
    best, sign = 0, signs[0]
    for index in [*moves[1:][signs[1:] != signs[:-1]].tolist(), len(values) - 1]:
        gain = sign * (values[index] - values[best])
        if gain > 0:
            best = index
        elif -gain > margins[best]:
            points.append(best)
            best, sign = index, -sign
    return np.array(points, int)


def _stalls(times: Array, levels: Array, pause: Array) -> Iterator[int]:
    """Among rising levels, the last of each spurt. `pause` is a time that is too short to count."""
    gained = np.minimum(levels - levels[0], np.log(2))
    taken = times - np.interp(levels - gained, levels, times)
    ahead = np.searchsorted(times, times + np.maximum(taken, pause), "right") - 1
    done = 0
    for index in np.flatnonzero(levels[ahead] - levels < STALLED * gained):
        if index > done:
            yield (done := int(ahead[index]))
    if done < len(levels) - 1:
        yield len(levels) - 1


def _ramps(times: Array, levels: Array, top: float) -> Iterator[Ramp]:
    """The stretches up to this level that are about exponential, the longest first."""
    grid = np.linspace(0, 1, 25)
    for depth in np.unique(np.minimum([3, 2.2, 1.5, 1, 0.5], top - levels[0]))[::-1]:
        start, middle, stop = np.interp([top - depth, top - depth / 2, top], levels, times)
        count = int(np.count_nonzero((times >= start) & (times <= stop)))
        curve = np.interp(start + grid * (stop - start), times, levels)
        line = np.polyfit(grid, curve, 1)
        misfit = np.std(curve - np.polyval(line, grid)) / depth + 0.1 / max(count, 1) ** 2
        # After the node of a beat the swings rise in a straight line, for which this is 0.5.
        slowing = np.log((stop - middle) / (middle - start)) / max(depth, 1)
        if misfit < 0.08 and -1 < slowing < 0.3:
            yield Ramp(depth, misfit, line[0] / (stop - start), top - depth, count)


def _recurs(levels: Array, lengths: Array, foot: float, blur: int) -> bool:
    """Whether the swings from a peak on go far higher, or fall back and return, as beats and noise
    do. A dip of fewer than `blur` swings comes from records that miss the crests."""
    from scipy.ndimage import maximum_filter1d

    height, levels = levels[0] - foot, maximum_filter1d(levels, max(blur, 1))
    unseen = lengths > 4 * lengths[0]  # swings that are too small make one long one
    lowest = np.minimum.accumulate(np.where(unseen, foot, levels))
    returns = levels - np.maximum(lowest, foot - height) > 0.6 * height
    return bool(levels.max() > levels[0] + min(height, 1.2) or returns.any())


def _doubt_allowed(ramp: Ramp, levels: Array, lengths: Array) -> float:
    """The lower a rise is, the more it takes to tell it from chance. The swings are those from its
    peak on."""
    high = ramp.depth > 2.9 or (ramp.depth > 2.1 and ramp.swings >= 6)
    if high or (ramp.depth > 0.9 and ramp.misfit < 0.015 and ramp.swings >= 8):
        return np.inf
    if ramp.depth < 0.1 or ramp.depth * ramp.swings < 2.5:
        return 0
    if _recurs(levels, lengths, ramp.foot, int(ramp.depth / ramp.rate / lengths[0] / 3)):
        return 0.04 if ramp.depth > 0.9 else 0
    return 1 if ramp.swings >= 12 and ramp.misfit < 0.04 else 0.4


def _thrown_out(times: Array, values: Array, points: Array) -> Rise | None:
    """The few swings of a beam that is soon thrown out of its bucket. They grow evenly to the last,
    where those of a beat round off, or else the record runs away after them."""
    if len(points) < 2:
        return None
    sizes = np.abs(np.diff(values[points]))
    steps = np.diff(np.log(sizes))
    count = int(np.argmin(np.r_[steps, 0] > 0))
    if count > 8 or np.diff(points[: count + 2]).min() < 3:
        return None
    steps, stop = steps[:count], int(points[count + 1]) + 1
    # Wiggles on a slow trend die out too, but they are uneven, or not about the first value.
    lengths, opening = np.diff(times[points[: count + 2]]), values[:stop] - values[0]
    if lengths.max() > 1.6 * lengths.min() or min(opening.max(), -opening.min()) < sizes[count] / 8:
        return None
    runs_away = len(sizes) < count + 6 and np.ptp(values[: 20 * stop]) > 5 * sizes[count]
    if runs_away and len(sizes) == 1 and sizes[0] > 1.5 * abs(values[points[0]] - values[0]):
        return Rise(stop, np.nan, True, np.inf)
    even = count >= 3 and steps.sum() > 0.6 and steps.min() > 0.55 * steps.max()
    if even or (runs_away and steps.sum() > 0.25):
        rate = steps.sum() / (times[stop - 1] - times[points[1]])
        return Rise(stop, rate, True, np.inf if runs_away else 0.6)
    return None


def _rises_of_swings(times: Array, values: Array, points: Array) -> Iterator[Rise]:
    ends, lengths = points[1:], np.diff(times[points])
    levels = np.log(np.abs(np.diff(values[points])))
    highs = np.flatnonzero(np.diff(np.maximum.accumulate(levels), prepend=-np.inf) > 1e-9)
    for last in _stalls(times[ends[highs]], levels[highs], 4 * lengths[highs]):
        # What comes before a jump is noise, and the jump is a kick or the first true swing.
        steps = np.diff(levels[highs[: last + 1]])
        jumps = 1 + np.flatnonzero(steps > np.maximum(1.2, 2 * np.r_[steps[1:], 0]))
        own, peak = highs[jumps.max(initial=0) : last + 1], highs[last]
        when, gain = times[ends[own]], levels[peak] - levels[own[0]]
        if not gain:
            continue
        ramps = [*_ramps(when, levels[own], levels[peak] - min(0.5, 0.25 * gain))]
        # A beam that starts far out is soon slowed, so only the lower half may be straight.
        lower = _ramps(when, levels[own], levels[peak] - gain / 2) if gain < 1.5 else ()
        ramps = ramps or [ramp for ramp in lower if ramp.swings >= 12]
        crest = own[np.searchsorted(levels[own], levels[peak] - gain / 10)]  # of the first beat
        doubts = [_doubt_allowed(ramp, levels[crest:], lengths[crest:]) for ramp in ramps]
        if not any(doubts):
            continue
        ramp = ramps[int(np.argmax(doubts))]
        # What it would have gained by the record's end at its early pace, and has not.
        top = ramp.foot + ramp.depth
        lacks = top + ramp.rate * (times[-1] - np.interp(top, levels[own], when)) - levels[peak]
        goes_on = lacks < 0.25 * min(gain, 1) + 2 * ramp.rate * lengths[peak]
        if goes_on and np.ptp(values) < 1.5 * np.exp(levels[peak]):
            return
        small = own[np.searchsorted(levels[own], top)]
        stop = int(ends[max(small, min(own[0] + 3, peak))]) + 1
        ripples = np.ptp(values[: ends[small] + 1]) > 1.5 * np.exp(levels[small])  # on a trend
        if stop >= FEWEST_RECORDS and not ripples:
            yield Rise(stop, ramp.rate, True, max(doubts))


def _rise_of_level(times: Array, values: Array, points: Array) -> Rise | None:
    """A record that leaves its first level ever faster: 16-fold while the time triples."""
    change = _range_so_far(values)
    highs = np.flatnonzero(np.diff(change, prepend=0) > 0)
    since, levels = times - times[0], np.log(change[highs])

    def reached(level: Array) -> Array:
        found: Array = since[highs[np.minimum(np.searchsorted(levels, level), len(highs) - 1)]]
        return found

    when, before = since[highs], reached(levels - np.log(16))
    quick = (when < 3 * before) & (before >= since[5]) & (levels > levels[0] + np.log(16))
    middle = reached(levels - np.log(4))  # about halfway, unless it is a kick
    quick &= np.abs(middle - (when + before) / 2) < 0.22 * (when - before)
    if not quick.any():
        return None
    doubling = np.minimum.accumulate(np.where(quick, (when - before) / 4, np.inf))
    ahead = np.searchsorted(when, when + 2 * doubling, "right") - 1
    over = (levels[ahead] - levels < STALLED * np.log(4)) & (when + 2 * doubling < since[-1])
    if not over.any():
        return None
    last = over.argmax()
    stop = highs[np.searchsorted(levels, levels[ahead[last]] - np.log(2))]
    # The swings of an oscillation also widen the range, but they go both ways.
    part, swings = values[: stop + 1], np.abs(np.diff(values[points]))
    one_way = min(part.max() - part[0], part[0] - part.min()) < np.ptp(part) / 8
    if not one_way and swings.max(initial=0) > change[-1] / 3:
        return None
    # The very first swing goes one way. Unlike a burst, it is well under way at half its time.
    if (turn := int(np.searchsorted(points, stop))) < len(swings):
        crest = points[turn]
        if swings[turn] > change[crest] / 3 and change[crest // 2] > change[crest] / 6:
            return None
    return Rise(len(part), np.log(2) / doubling[last], False, np.inf)


def find_rises(times: Array, values: Array) -> Iterator[Rise]:
    """Those that may be the first, in order. A rise that lasts to the record's end is not given."""
    if np.ptp(values) == 0:
        return
    points = _turning_points(values)
    if len(points) > 1:
        # The first turning point may be a mere flicker at the start.
        if rise := _thrown_out(times, values, points) or _thrown_out(times, values, points[1:]):
            yield rise
        yield from _rises_of_swings(times, values, points)
    if rise := _rise_of_level(times, values, points):
        yield rise
