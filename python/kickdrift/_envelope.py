"""Where an oscillation grows or decays: above its noise, and short of its saturation."""

import numpy as np

from ._plots.run import Array
from ._regression import TINY, block_means, block_starts

BLOCKS = 64
FEWEST = 12
LEAST_CLIMB = 0.2  # powers of e


def _best_ramp(levels: Array) -> tuple[int, int, float, float, float]:
    """Of all curves that are flat, straight from i to j, and flat again: i, j, the height, the rms
    misfit, and that of a straight line."""
    count = len(levels)
    i, j = np.triu_indices(count, 1)
    ramps = np.clip((np.arange(count) - i[:, None]) / (j - i)[:, None], 0, 1)
    ramps -= ramps.mean(axis=1, keepdims=True)
    overlaps, squares = ramps @ levels, (ramps**2).sum(axis=1)
    misfits = np.sqrt(np.maximum(levels.var() - overlaps**2 / squares / count, 0))
    best = misfits.argmin()
    return i[best], j[best], overlaps[best] / squares[best], misfits[best], misfits[count - 2]


def _held_after_peak(powers: Array) -> Array:
    """A beam that has blown up filaments, and its oscillation dies away."""
    peak = int(powers.argmax())
    stretch = max(3, peak // 3)
    if peak <= stretch:
        return powers
    quiet = np.convolve(powers[:peak], np.ones(stretch) / stretch, "valid")
    if powers[peak] < 100 * quiet.min():
        return powers
    held, lowest = powers.copy(), int(quiet.argmin())
    held[peak:], held[:lowest] = powers[peak], np.minimum(powers[:lowest], 2 * quiet.min())
    return held


def _end_of_quick_growth(values: Array, period: float) -> int:
    """A growth that is over within the first blocks would not show in them."""
    swings = np.abs(values - np.median(values[:8]))
    risen = int((swings > swings.max() / 3).argmax())
    quick = max(8, period) <= risen < len(values) / 8
    return 3 * risen if quick and swings[: risen // 3].max() < swings.max() / 50 else len(values)


def find_climb(values: Array, period: float) -> tuple[int, int, float] | None:
    """If the amplitude begins with one climb, which is no kick and does not recur as a beat does:
    the records between which it does the first half of that, and the powers of e of that half."""
    starts = block_starts(len(values), BLOCKS, max(period, 6))
    sizes = np.diff(starts, append=len(values))
    powers = block_means((values - np.repeat(block_means(values, starts), sizes)) ** 2, starts)
    levels = np.log(np.maximum(powers, 1e-30 * powers.max() + TINY)) / 2
    peak = int(levels.argmax())
    climb, after = levels[: peak + 1], np.maximum(levels[peak:], levels[0])
    falls, returns = np.maximum.accumulate(climb) - climb, after - np.minimum.accumulate(after)
    height = climb[-1] - climb[0]
    if height < LEAST_CLIMB or np.r_[falls, returns, np.diff(climb)].max() > 0.6 * height:
        return None
    half, middles = int((levels > levels[0] + height / 2).argmax()), starts + sizes // 2
    return middles[0], middles[half], levels[half] - levels[0]


def find_window(values: Array, period: float) -> tuple[slice, bool]:
    """And whether a growth saturates after it. `period` is in records."""
    first, last, size = 0, _end_of_quick_growth(values, period), max(period / 2, 4)
    window = slice(first, last // 3 + 1 if last < len(values) else last), last < len(values)
    for _ in range(4):
        part = values[first:last]
        starts = block_starts(len(part), BLOCKS, size)
        if len(starts) < FEWEST:
            break
        edges = first + np.r_[starts, len(part)]
        long = len(part) / len(starts) >= period
        centers = np.repeat(block_means(part, starts), np.diff(edges)) if long else np.median(part)
        powers = block_means((part - centers) ** 2, starts)
        levels = np.log(_held_after_peak(np.maximum(powers, 1e-30 * powers.max() + TINY))) / 2
        i, j, height, misfit, straight_misfit = _best_ramp(levels)
        # The envelope of mere noise wanders too, by a factor of a few.
        if not (abs(height) > 2 or (abs(height) > 15 * misfit and straight_misfit > 3 * misfit)):
            break
        if j - i < FEWEST and len(starts) == BLOCKS and 3 * (j - i + 2) < BLOCKS:
            first, last = edges[max(2 * i - j - 2, 0)], edges[min(2 * j - i + 3, BLOCKS)]
            window = slice(edges[i], edges[j + 1]), height > 0
            continue
        if height > 0 and edges[j] - edges[i] < max(1.5 * period, 9):  # a kick
            first, last = edges[j + 1], len(values)
            window = slice(first, last), False
            continue
        before, after = i >= 2, j < len(starts) - 2
        fold = (j - i) / max(abs(height), 3)  # blocks in which it changes by e
        start, stop = i + before * fold * (1 if height > 0 else 0.3), j - after * fold * 0.8
        saturates = height > 0 and after
        if saturates:
            top = np.median(levels[j:])
            stop = min(stop + fold / 2, int((levels > top - min(0.7, height / 4)).argmax()))
        start, stop = edges[round(start)] if before else first, edges[round(stop) + 1]
        window = slice(start, stop if after else last), saturates
        break
    short = window[0].stop - window[0].start < 8
    return (slice(0, len(values)), False) if short else window
