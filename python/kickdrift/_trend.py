"""The rate g of a record that goes as baseline + a·exp(g·t)."""

from typing import NamedTuple

import numpy as np

from ._plots.run import Array
from ._regression import TINY, Finding, block_means, block_starts, noise_shapes, regress

BLOCKS = 40
CLEAR = 3.5  # standard errors, from which on a further term is believed
MOST_FOLDS = 200  # powers of e in a window


class Exponential(NamedTuple):
    rate: float  # in the whole window
    error: float
    level: float
    bend: float  # the term of saturation, over its error


def find_window(values: Array) -> tuple[slice, bool, bool]:
    """Where the record changes, whether it is level before, and whether it saturates after."""
    first, last, rests, saturates = 0, len(values), False, False
    for _ in range(3):
        starts = block_starts(last - first, 200)
        means = block_means(values[first:last], starts)
        change = np.abs(means - means[0])
        quarter, half = (int((change >= part * change.max()).argmax()) for part in (0.25, 0.5))
        doubling, edges = max(half - quarter, 0.5), first + np.r_[starts, last - first]
        if quarter > max(1.5 * doubling, 3):
            calm, jitter = means[: max(quarter // 2, 4)].std(), np.median(np.abs(np.diff(means)))
            if change.max() < max(15 * calm, min(200 * calm, 30 * jitter)):
                break
            slows = len(means) - half > max(3 * doubling, 3)
            stop = edges[half + 1] if slows else last
            start = max(first, min(edges[max(half - int(24 * doubling), 0)], stop - BLOCKS))
            first, last, saturates = start, stop, saturates or slows
            rests = rests or quarter > 4 * doubling
        elif 40 * half < len(means) and change.max() > 15 * means[len(means) // 2 :].std():
            last = min(last, max(edges[40 * half], first + BLOCKS))
        else:
            break
    return slice(first, last), rests, saturates


def _first_guess(t: Array, means: Array, starts: Array, free_level: bool) -> float:
    rates = np.geomspace(0.05, 60, 30)
    rates = np.r_[-rates, rates]
    centers = block_means(t, starts)
    shapes = np.exp(np.outer(rates, centers) - np.maximum(rates, 0)[:, None])
    shapes -= free_level * shapes.mean(axis=1, keepdims=True)
    return float(rates[((shapes @ means) ** 2 / (shapes**2).sum(axis=1)).argmax()])


def _fit(t: Array, values: Array, free_level: bool, bends: int) -> Exponential:
    """By Gauss and Newton, for t from 0 to 1. With u = exp(g·t), saturation makes the curve
    u·exp(b₁u + b₂u² + …), which has `bends` such terms."""
    starts = block_starts(len(t), BLOCKS)
    means, powers = block_means(values, starts), np.arange(1, bends + 1)[:, None]
    level = [np.ones(len(starts))] * free_level
    rate, terms = _first_guess(t, means, starts, free_level), np.zeros(bends)
    caution, taken = 1.0, np.zeros(bends + 1)
    for _ in range(15):
        since = t - (rate > 0)
        bent = np.exp(powers * rate * since)
        curve = np.exp(rate * since + terms @ bent)
        changes = curve * np.r_[[since * (1 + terms @ (powers * bent))], bent]
        columns = [*block_means(changes, starts), block_means(curve, starts), *level]
        found, errors = regress(columns, means, noise_shapes(columns[bends + 1]))
        amplitude = found[bends + 1] or TINY
        steps, errors = found[: bends + 1] / amplitude, errors[: bends + 1] / abs(amplitude)
        reach = np.r_[max(0.3 * abs(rate), 0.5), [0.5] * bends]
        if steps[0] * taken[0] < -0.5 * taken[0] ** 2:  # it swings, as the weights follow the rate
            caution /= 2
        taken = caution * steps / max(1, np.abs(steps / reach).max())
        rate = float(np.clip(rate + taken[0], -MOST_FOLDS, MOST_FOLDS)) or 1e-9
        terms = terms + taken[1:]
        if (np.abs(steps) < 0.2 * errors + 1e-12).all():
            break
    error = float(np.hypot(errors[0], steps[0] * (abs(steps[0]) > errors[0])))
    bend = abs(terms[0]) / errors[1] if bends else 0
    return Exponential(rate, error, found[-1] if free_level else 0, bend)


def _lower_half_of_an_s(t: Array, values: Array, whole: Exponential) -> int:
    """The records of it, if the record speeds up and then slows down; or else 0."""
    starts = block_starts(len(t), BLOCKS)
    change = np.abs(block_means(values, starts) - values[: starts[1]].mean())
    stop = starts[(change >= change.max() / 2).argmax()]
    if stop < 12 or change[-1] < 0.9 * change.max():
        return 0
    lower = (_fit(t[:stop] / t[stop - 1], values[:stop], True, bends) for bends in (0, 1))
    even = max(whole.rate * t[stop - 1], 0)
    return stop if any(fit.rate - CLEAR * fit.error > even for fit in lower) else 0


def fit_trend(times: Array, values: Array, baseline: float | None, rises: bool) -> Finding | None:
    """None for a record that is only noise about 0. `rises` says that the record is a rise that was
    cut short of its saturation."""
    window, rests, saturates = find_window(values)
    if window.stop - window.start < 8:
        window, rests, saturates = slice(0, len(values)), False, False
    rests, saturates = rests or rises, saturates or rises
    times, values = times[window], values[window] - (baseline or 0)
    span, size = times[-1] - times[0], np.abs(values).max()
    t, values = (times - times[0]) / span, values / size
    free = baseline is None
    found = _fit(t, values, free, 0)
    if free:
        if not saturates and (stop := _lower_half_of_an_s(t, values, found)):
            return fit_trend(times[:stop], size * values[:stop], None, True)
        plain = _fit(t, values, False, 0)
        curved = abs(found.rate) > CLEAR * found.error
        if not (curved or rests) and abs(values.mean()) < values.std() / 2:
            return None
        apart = abs(found.rate - plain.rate) > CLEAR * found.error
        if not (curved and (apart or saturates)) and not (rests and found.rate > 2):
            found, free = plain, False
    if found.rate > 1 and len(t) >= 12:
        bent = _fit(t, values, free, 1)
        if saturates or bent.bend > CLEAR:
            further = _fit(t, values, free, 2)
            found = further if further.error < 0.1 * further.rate else bent
            # The terms that are left out change it too, by less than the last one did.
            change = min(abs(further.rate - bent.rate) / 2, 0.1 * abs(found.rate))
            found = found._replace(error=np.hypot(found.error, change))
    level = found.level * size + (baseline or 0)
    return Finding(found.rate / span, found.error / span, times[0], times[-1], level)
