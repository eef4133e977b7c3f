"""Growth rates and frequencies of records, for one run or for all members."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ._chance import may_be_noise
from ._display import Card, Shown, counted, listed
from ._envelope import find_climb
from ._errors import InputError, warn
from ._oscillation import fit_oscillation, oscillates, records_of_period
from ._plots.run import Array
from ._regression import NOTHING, Finding
from ._rise import Rise, find_rises
from ._trend import fit_trend

FEWEST_RECORDS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Shown):
    """A growth rate or a frequency, with its error.

    For one record each part is a number. For many it is an array, with the records' labels.
    """

    value: Any
    """The rate or the frequency."""
    error: Any
    """One standard error of it."""
    start: Any
    """The first turn, or time, that it was taken from."""
    stop: Any
    """The last turn, or time, that it was taken from."""
    baseline: Any
    """The level that the record leaves, nears or swings about."""

    def _card(self) -> Card:
        rows = [(name, listed(np.ravel(part).tolist())) for name, part in vars(self).items()]
        return Card(f"Estimate from {counted(np.size(self.value), 'record')}", rows)


def growth_rate(
    record: Any,
    turns: Any = None,
    *,
    oscillating: bool | None = None,
    baseline: float | None = None,
) -> Estimate:
    """Finds the rate g of a record, or of its amplitude, that goes as baseline + a·exp(g·turn).

    The rate is negative for damping. For a growth it is that of the first rise at small amplitude,
    whatever follows. It leaves out the noise before a growth, and NaN.

    Args:
        record: One field of a monitor. It may have further axes for members or bunches.
        turns: The turns of the records, unless they are labelled with their own. Give their times
            instead for a rate in 1/s.
        oscillating: Whether the rate is that of an oscillation's amplitude. By default the record
            decides.
        baseline: The level that a record leaves or nears, if you know it.

    Returns:
        The rate per turn and its error, which are NaN with fewer than six usable values. A rise
            that no exponential fits gives a warning, and a rough rate with as large an error. The
            error is also as large as the rate if the noise of a stable beam could have given it.
    """
    if oscillating and baseline is not None:
        raise InputError("an oscillation finds its own centre; give no baseline")
    rough: list[Finding] = []

    def find(times: Array, values: Array) -> Finding:
        if np.ptp(values) == 0:
            return Finding(0, 0, times[0], times[-1], baseline or 0)
        rise, found = _first_rise(times, values, oscillating, baseline) or (None, None)
        if rise and not found:
            rough.append(Finding(rise.rate, rise.rate, times[0], times[rise.stop - 1], np.nan))
            return rough[-1]
        found = found or _fit_rate(times, values, oscillating, baseline, False)
        if np.isnan(found.line):
            return found
        if not rise and (climb := _missed_climb(times, values, found)):
            if may_be_noise(times, values, climb):
                return found._replace(error=climb.value - min(found.value, 0))
            rough.append(climb)
            return climb
        if found.error < abs(found.value) and may_be_noise(times, values, found):
            return found._replace(error=abs(found.value))
        return found

    estimate = _for_each(find, record, turns, "growth_rate")
    if rough:
        warn(
            f"no exponential fits the first rise of {counted(len(rough), 'record')}, so the rate "
            "is NaN, or only an order of magnitude with an error as large as itself; take a "
            'centroid, start from a smaller offset, or lower "every"'
        )
    return estimate


def _missed_climb(times: Array, values: Array, found: Finding) -> Finding | None:
    """The rough rate at which an oscillation begins to grow, if the fit gives no hint of that."""
    if not (climb := find_climb(values, records_of_period(times, found.line))):
        return None
    first, last, folds = climb
    rate = folds / (times[last] - times[first])
    missed = found.value < rate / 2 and found.value + found.error < rate
    return Finding(rate, rate, times[0], times[last], np.nan, found.line) if missed else None


def _first_rise(
    times: Array, values: Array, oscillating: bool | None, baseline: float | None
) -> tuple[Rise, Finding | None] | None:
    """The rise and its rate, which is None if no exponential fits."""
    for rise in find_rises(times, values):
        found = _fit_rise(times, values, rise, oscillating, baseline)
        clear = found.error < found.value * min(rise.doubt, 1)
        if clear and rise.rate / 3 < found.value < 3 * rise.rate:
            return rise, found
        if rise.doubt == np.inf:
            return rise, None
    return None


def _fit_rise(
    times: Array, values: Array, rise: Rise, oscillating: bool | None, baseline: float | None
) -> Finding:
    """How a rise flattens is not known, so the error includes what its last part changes."""

    def up_to(stop: int) -> Finding:
        if stop < FEWEST_RECORDS:
            return NOTHING
        if rise.swings and oscillating is not False and baseline is None:
            return fit_oscillation(times[:stop], values[:stop], True)[0]
        return _fit_rate(times[:stop], values[:stop], oscillating, baseline, True)

    if np.isnan(rise.rate):
        return NOTHING
    found = up_to(rise.stop)
    lower = np.searchsorted(times, times[rise.stop - 1] - 0.5 / rise.rate)
    early = up_to(max(int(lower), 3 * rise.stop // 4))
    change = abs(found.value - early.value)
    if early.error < found.error:
        found = early
    return found._replace(error=np.hypot(found.error, np.nan_to_num(min(change, found.value / 4))))


def _fit_rate(
    times: Array, values: Array, oscillating: bool | None, baseline: float | None, rises: bool
) -> Finding:
    swings = oscillating
    if swings is None and baseline is None:
        swings = oscillates(times, values)
    trend = None if swings else fit_trend(times, values, baseline, rises)
    if trend or oscillating is False:
        return trend or NOTHING
    line = _line_in(times, values) if oscillating else None
    return fit_oscillation(times, values if line is None else line, rises)[0]


def frequency(record: Any, turns: Any = None) -> Estimate:
    """Finds the frequency of the strongest oscillation in a record.

    A period needs more than two records. A faster oscillation is folded, as a tune is folded into
    the range from 0 to 0.5.

    Args:
        record: One field of a monitor. It may have further axes for members or bunches.
        turns: The turns of the records, unless they are labelled with their own. Give their times
            instead for a frequency in Hz.

    Returns:
        The cycles per turn and their error, which are NaN if nothing oscillates.
    """

    def find(times: Array, values: Array) -> Finding:
        rise, _ = _first_rise(times, values, None, None) or (None, None)
        if rise and rise.swings and rise.stop >= FEWEST_RECORDS:
            return fit_oscillation(times[: rise.stop], values[: rise.stop], True)[1]
        line = _line_in(times, values)
        return NOTHING if line is None else fit_oscillation(times, line, False)[1]

    return _for_each(find, record, turns, "frequency")


def _line_in(times: Array, values: Array) -> Array | None:
    """The record if it oscillates, if need be without its drift: a centroid on a ramp may move by
    more than it swings."""
    if np.ptp(values) > 0 and oscillates(times, values):
        return values
    drift = np.polynomial.Polynomial.fit(times, values, 3)(times)
    level: Array = values - drift + drift.mean()
    # What a cubic leaves of a smooth curve looks like a few cycles.
    moves = np.ptp(level) > 1e-12 * np.abs(values).max()
    return level if moves and oscillates(times, level, fewest_cycles=6) else None


def _find_axis(shape: tuple[int, ...], turns: tuple[int, ...]) -> int:
    if len(turns) > 1 and shape[: len(turns)] == turns:  # as in a scan file
        return len(turns) - 1
    fitting = [axis for axis, length in enumerate(shape) if (length,) == turns]
    if len(fitting) != 1:
        raise InputError(
            f"cannot tell which axis of a record of shape {shape} goes with turns of shape {turns};"
            " give one turn for each record, and if two axes are that long, one series at a time"
        )
    return fitting[0]


def _analyse(find: Callable[[Array, Array], Finding], values: Array, times: Array) -> Array:
    """Records go along the last axis, and the parts of the findings along the first."""
    if values.shape[-1] < FEWEST_RECORDS:
        raise InputError(
            f"{values.shape[-1]} records are too few; it takes {FEWEST_RECORDS}, so track for "
            'longer or lower "every"'
        )
    values, times = np.broadcast_arrays(values, times)
    parts = len(fields(Estimate))
    findings = np.full((parts, *values.shape[:-1]), np.nan)
    for index in np.ndindex(values.shape[:-1]):
        known = np.isfinite(values[index]) & np.isfinite(times[index])
        if (np.diff(times[index][known]) <= 0).any():
            raise InputError("the turns must increase; give the record first, and then its turns")
        if known.sum() >= FEWEST_RECORDS:
            with np.errstate(all="ignore"):
                findings[:, *index] = find(times[index][known], values[index][known])[:parts]
    return findings


def _real(array: Any) -> Array:
    if np.asarray(array).dtype.kind not in "fiub":
        raise InputError(
            'give one field of real numbers, such as records["mean_dt"], and its turns'
        )
    return np.asarray(np.ma.filled(np.ma.asarray(array, float), np.nan))


def _for_each(
    find: Callable[[Array, Array], Finding], record: Any, turns: Any, name: str
) -> Estimate:
    if isinstance(record, Mapping):
        raise InputError(f'give {name} one field, such as records["mean_dt"]')
    if hasattr(record, "dims") and hasattr(record, "coords"):
        return _for_labelled(find, record, turns, name)
    if turns is None:
        raise InputError(f'give the turns too, as in {name}(records["mean_dt"], records["turn"])')
    values, times = _real(record), _real(turns)
    values = np.moveaxis(values, _find_axis(values.shape, times.shape), -1)
    times = times.reshape(*times.shape[:-1], *[1] * (values.ndim - times.ndim), -1)
    findings = _analyse(find, values, times)
    return Estimate(*(findings.tolist() if values.ndim == 1 else findings))


def _for_labelled(
    find: Callable[[Array, Array], Finding], record: Any, turns: Any, name: str
) -> Estimate:
    import xarray

    if "turn" not in record.dims:
        raise InputError(
            f'the record has no dimension "turn", only {record.dims}; give a monitor\'s'
        )
    turns = record["turn"] if turns is None else turns
    if np.ndim(turns) == 0 or np.shape(turns)[-1] != record.sizes["turn"]:
        raise InputError('give a turn or a time for each record, such as record["time"]')
    turns = turns if hasattr(turns, "dims") else xarray.DataArray(turns, dims="turn")
    record = record.transpose(..., "turn")
    times = turns.variable.set_dims(dict(record.sizes))
    findings = _analyse(find, _real(record.values), _real(times.values))
    like, unit = record.isel(turn=0, drop=True), turns.attrs.get("units") or "turn"
    like = like.drop_vars("time", errors="ignore")
    rate = "Hz" if (name, unit) == ("frequency", "s") else f"1/{unit}"
    names = name, f"{name}_error", "start", "stop", "baseline"
    units = rate, rate, unit, unit, record.attrs.get("units", "")
    return Estimate(
        *(
            xarray.DataArray(part, like.coords, like.dims, label, {"units": its_unit})
            for part, label, its_unit in zip(findings, names, units, strict=True)
        )
    )
