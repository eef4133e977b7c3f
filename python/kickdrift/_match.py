"""Settings from wanted optics."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._display import Card, Shown, as_text
from ._errors import InputError, RunError
from ._members import spell_key
from ._optics import source_of
from ._optics_table import Optics, OpticsSource
from ._plots.run import Array
from ._response import read_bounds, read_numbers
from ._steering import Steering
from ._targets import Target, read_targets
from ._tracker import FileName, Lattice, Tracker, check_options

NEUTRAL = {"*": 1.0, "+": 0.0}  # by the last character of a key


@dataclass(frozen=True, eq=False, repr=False)
class Match(Shown):
    """What `match` has found."""

    values: dict[str, float]
    """The settings by key, ready for `Tracker.set` or for the option `fixed`."""
    reached: dict[Any, float]
    """What each target has become."""
    missed: tuple[Any, ...]
    """The targets that are not within their tolerances. Only `best_effort` allows any."""
    at_bounds: tuple[str, ...]
    """The settings that ended at a bound."""
    optics: Optics
    """The optics of the ring with these settings."""
    _rows: list[tuple[Any, ...]]

    def _card(self) -> Card:
        verdict = f"misses {len(self.missed)} of its" if self.missed else "meets all its"
        return Card(f"Match that {verdict} targets", self._rows, ("", "start", "end", "wanted", ""))


def _read_starts(settings: Any, source: OpticsSource, fixed: Mapping[str, Any]) -> dict[str, float]:
    keys = [settings] if isinstance(settings, str) else list(settings)
    if not keys:
        raise InputError('no setting is given; name one, as in ["variables.kqf"]')
    for key in keys:
        spell_key(key)
        if key in fixed or keys.count(key) > 1:
            raise InputError(f"{key} is given twice among the settings and fixed; give it once")
    given = settings if isinstance(settings, Mapping) else {}
    starts = {key: NEUTRAL.get(key[-1:]) if given.get(key) is None else given[key] for key in keys}
    if unknown := [key for key, start in starts.items() if start is None]:
        starts |= zip(unknown, source.numbers(fixed, unknown), strict=True)
    return read_numbers(starts, keys, "settings")


def _verdict(target: Target, missed: tuple[Any, ...]) -> str:
    return f"missed by more than {target.tolerance:.3g}" if target.name in missed else ""


def match(
    lattice: Lattice | Tracker,
    settings: Iterable[str] | Mapping[str, float | None],
    targets: Mapping[Any, Any],
    *,
    bounds: Mapping[str, Any] | None = None,
    tolerances: Mapping[Any, float] | None = None,
    best_effort: bool = False,
    fixed: Mapping[str, Any] | None = None,
    delta: float | None = None,
    turn: int | None = None,
    threads: int | None = None,
    plugin_path: FileName | Iterable[FileName] = (),
) -> Match:
    """Finds the settings at which a ring has the wanted optics.

    With more settings than the targets need, it makes the change that disturbs the optics least.
    The lattice or tracker itself stays as it is.

    Args:
        lattice: A file, a dict, or a `Tracker` with all that `set` has changed in it.
        settings: The keys to vary, as `Tracker.set` takes them, such as "variables.kqf" or
            "qf.k1". They start from the lattice's values, unless a dict gives others.
        targets: The wanted values. A key is a figure of the optics such as "tune_x", a column at
            the entrance of an element such as "ip1.beta_x", or a function that makes a number of
            the `Optics`. A value is a number, or a range (low, high) with None for an open end.
        bounds: The range (low, high) of each setting that has one, with None for an open end.
        tolerances: By target, how near it must come. The defaults are tight, such as 1e-6 for a
            tune and 1e-4 for a chromaticity.
        best_effort: Returns the least squares of the misses, in units of their tolerances, when
            the targets cannot all be met.
        fixed: Other settings to make first.
        delta: The relative momentum offset at which dE is held, as in `optics`.
        turn: The turn whose values the programs take. It is 0, or a tracker's present turn.
        threads: How many optics are worked out at once. The default is one for each core.
        plugin_path: Folders or files of plugins that are not installed.

    Returns:
        The settings, and the optics that they give.

    Raises:
        InputError: An argument is wrong, or the ring is not stable at the start.
        RunError: A target was not met. The message shows how near each came.
    """
    check_options("double", threads)
    source, fixed = source_of(lattice, plugin_path, turn), fixed or {}
    starts = _read_starts(settings, source, fixed)
    keys, start = list(starts), np.array([*starts.values()])
    limits = low, high = read_bounds(keys, start, bounds or {})

    def by_key(point: Array) -> dict[str, float]:
        return dict(zip(keys, point.tolist(), strict=True))

    def solve(point: Array) -> Optics:
        return source.solve({**fixed, **by_key(point)}, delta)[0]

    first = solve(start)
    aims = read_targets(targets, tolerances or {}, first)
    with ThreadPoolExecutor(threads or len(os.sched_getaffinity(0))) as pool:
        steering = Steering(solve, aims, limits, pool)
        point, scales = steering.search(start)

    # The verdict rests on optics of their own, at the very numbers that are returned.
    last = source.optics({**fixed, **by_key(point)}, delta)
    reached = {aim.name: float(aim.read(last)) for aim in aims}
    missed = tuple(aim.name for aim in aims if not aim.is_met(reached[aim.name]))
    at_bounds = np.minimum(point - low, high - point) <= 1e-3 * np.minimum(scales, high - low)
    notes = np.select(
        [at_bounds, (scales == 0) & bool(missed)], ["at a bound", "has no effect"], ""
    )
    rows: list[tuple[Any, ...]] = [
        (aim.label, float(aim.read(first)), reached[aim.name], aim.wanted, _verdict(aim, missed))
        for aim in aims
    ]
    rows += zip(keys, start.tolist(), point.tolist(), [""] * len(keys), notes.tolist(), strict=True)
    bounded = tuple(np.compress(at_bounds, keys).tolist())
    result = Match(by_key(point), reached, missed, bounded, last, rows)
    if missed and not best_effort:
        refusal = f"Some settings on the way had no optics: {steering.refusal}\n"
        raise RunError(
            f"the targets cannot all be met from this start. {as_text(result._card())}\n"
            f"{refusal * bool(steering.refusal)}Vary more settings, widen the bounds or the "
            "tolerances, or start nearer. With best_effort=True this nearest result is returned"
        )
    return result
