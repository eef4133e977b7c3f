"""Finds where a beam turns unstable, by rounds of ensembles."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import InputError, warn
from ._members import check_count, is_one_value, spell, spell_key, split_grid
from ._plots.run import Array
from ._plots.scan import read_values
from ._scan import scan
from ._tracker import Lattice

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

FIRST_POINTS = 9
FOUND, SEVERAL = "found", "several crossings"
CURES = {
    "all stable": "widen the range",
    "all unstable": "widen the range",
    SEVERAL: "the first is given. If noise makes them, take more particles or turns",
}


@dataclass
class Search:
    """Along one line of the map."""

    settings: dict[str, Any]
    trials: Array  # the values of the next round
    stable: float = np.nan
    unstable: float = np.nan
    crossings: int = 0

    @property
    def status(self) -> str:
        if self.crossings == 0:
            return "all stable" if np.isnan(self.unstable) else "all unstable"
        return FOUND if self.crossings == 1 else SEVERAL

    def learn(self, verdicts: Array) -> bool:
        """Narrows the bracket, and says whether it can be narrowed further."""
        values, refining = self.trials, self.crossings > 0
        if refining:
            values, verdicts = np.r_[self.stable, values, self.unstable], np.r_[0, verdicts, 1] > 0
        changes = np.flatnonzero(verdicts[1:] != verdicts[:-1])
        self.crossings += len(changes) - refining
        if not len(changes):
            setattr(self, *(("unstable", values[0]) if verdicts[0] else ("stable", values[-1])))
            return False
        # Crossings that show only on a closer look are one ragged edge, which the bracket spans.
        ends = values[changes[0]], values[changes[-1 if refining else 0] + 1]
        self.stable, self.unstable = ends[::-1] if verdicts[0] else ends
        return not (refining and len(changes) > 1)


def _first_round(key: str, values: Any, lines: int) -> Array:
    cure = "give the two ends of the range, or more values in rising or falling order"
    if is_one_value(values) or not hasattr(values, "__len__"):
        raise InputError(f"{key}: {cure}")
    check_count([len(values), lines])
    first = np.asarray(values)
    if first.dtype.kind not in "fiu" or first.ndim != 1 or len(first) < 2:
        raise InputError(f"{key}: {cure}")
    steps = np.diff(first := first.astype(float))
    if not (np.isfinite(first).all() and ((steps > 0).all() or (steps < 0).all())):
        raise InputError(f"{key}: {cure}")
    return np.linspace(first[0], first[1], FIRST_POINTS) if len(first) == 2 else first


def _judge(results: "DataTree", unstable: Callable[["DataTree"], Any]) -> Array:
    verdicts, alive = np.asarray(unstable(results)), np.asarray(results["summary/alive"])
    if verdicts.dtype != bool or verdicts.shape != alive.shape:
        raise InputError(
            f"the test gave {verdicts.dtype} of shape {verdicts.shape}; return True or False for "
            f'each of the {len(alive)} members, as results["summary/sigma_dt"] > 1e-9 does'
        )
    # Their figures are NaN, which no comparison takes for large.
    return np.where(alive == 0, True, verdicts)


def threshold(
    lattice: Lattice,
    key: str,
    values: Any,
    unstable: Callable[["DataTree"], Any],
    *,
    over: Mapping[str, Any] | None = None,
    tolerance: float = 0.01,
    points: int = 3,
    **options: Any,
) -> "Dataset":
    """Finds the value of a key at which the beam turns unstable.

    Args:
        lattice: The name of a file, or a dict.
        key: The key to search along, such as "beam.intensity".
        values: The two ends of the range, or all the values of the first round.
        unstable: A function that gets the results of a `scan` over the dimension `member`, and
            returns True or False for each member. One that is wholly lost is always unstable.
        over: Other keys and their values. There is one search for each point of this grid.
        tolerance: The width of the last bracket, relative to the threshold.
        points: How many values each later round tries within a bracket.
        **options: Those of `scan`.

    Returns:
        An xarray `Dataset` over the grid. It has the `threshold`, the bracket's ends `stable` and
            `unstable`, the number of `crossings`, and a `status` in words. Without a crossing the
            threshold is NaN.
    """
    import xarray

    if not 1e-7 <= tolerance < 1 or points != int(points) or points < 1:
        raise InputError("give a tolerance from 1e-7 to below 1, and a whole number of points")
    if "output" in options:
        raise InputError("a search is many scans, so it has no output; save what it returns")
    for other in over or {}:
        if spell_key(other) == spell_key(key):
            raise InputError(f"{key} is searched, so it cannot be in over too")
    grid, fixed = split_grid(over or {})
    shape = [len(of) for of in grid.values()]
    options["fixed"] = {**(options.get("fixed") or {}), **fixed}
    first = _first_round(key, values, int(np.prod(shape)))
    check_count([max(points, len(first)), *shape])
    lines = itertools.product(*grid.values())
    going = searches = [Search(dict(zip(grid, line, strict=True)), first) for line in lines]
    while going:
        rows = [each.settings | {key: value} for each in going for value in each.trials]
        results = scan(lattice, rows, **options)
        if results.attrs["ending"] != "finished":
            raise KeyboardInterrupt("the progress callback stopped the search")
        verdicts = _judge(results, unstable).reshape(len(going), -1)
        going = [each for each, own in zip(going, verdicts, strict=True) if each.learn(own)]
        for each in going:
            each.trials = np.linspace(each.stable, each.unstable, int(points) + 2)[1:-1]
        going = [each for each in going if not _is_narrow(each, tolerance, first)]
    _warn(key, searches, first)

    def gather(name: str) -> tuple[list[str], Array]:
        return list(grid), np.reshape([getattr(each, name) for each in searches], shape)

    labels = {name: read_values([spell(name, v).decode() for v in of]) for name, of in grid.items()}
    parts = {name: gather(name) for name in ("stable", "unstable", "crossings", "status")}
    middle = list(grid), (parts["stable"][1] + parts["unstable"][1]) / 2
    return xarray.Dataset({"threshold": middle, **parts}, labels, {"key": key})


def _is_narrow(search: Search, tolerance: float, first: Array) -> bool:
    """A threshold may lie at 0, where only the first round's steps give a scale."""
    size = max(abs(search.stable + search.unstable) / 2, tolerance * np.abs(np.diff(first)).min())
    return bool(abs(search.unstable - search.stable) <= tolerance * size)


def _warn(key: str, searches: list[Search], first: Array) -> None:
    for status, cure in CURES.items():
        if such := [each for each in searches if each.status == status]:
            example = ", ".join(f"{name}={value}" for name, value in such[0].settings.items())
            where = f" in {len(such)} of {len(searches)} searches, as at {example}" * bool(example)
            text = f"{key} from {first[0]:g} to {first[-1]:g}: {status}{where}; {cure}"
            warn(text)
