"""A figure as a function of some settings, of which one ensemble gives many values."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import InputError, warn
from ._members import check_count
from ._plots.run import Array
from ._scan import Sweep
from ._tracker import Lattice

if TYPE_CHECKING:
    from xarray import DataArray, DataTree

Figure = str | Callable[["DataTree"], Any]
# Far from the seeds that people choose, such as that of a simulated measurement.
SEED_STRIDE, SEEDS = 1_000_003, 1 << 32


def is_number(value: Any) -> bool:
    """One real number, which may be infinite."""
    return np.ndim(value) == 0 and np.asarray(value).dtype.kind in "fiu" and not np.isnan(value)


def read_numbers(settings: Any, keys: Any, name: str) -> dict[str, float]:
    if not isinstance(settings, Mapping):
        raise InputError(f'give the {name} as a dict, such as {{"cavity.voltage": 2e6}}')
    for key, value in settings.items():
        if key not in keys:
            raise InputError(f"the {name} name {key}, which is not among {list(keys)}")
        if not is_number(value) or np.isinf(value):
            raise InputError(f"{key}: give one finite number in the {name}, not {value!r}")
    return {key: float(value) for key, value in settings.items()}


def read_bounds(keys: list[str], start: Array, bounds: Mapping[str, Any]) -> tuple[Array, Array]:
    low, high = np.full((2, len(keys)), [[-np.inf], [np.inf]])
    for key, pair in bounds.items():
        if key not in keys:
            raise InputError(f"the bounds name {key}, which is not among {keys}")
        index = keys.index(key)
        if np.shape(pair) != (2,):
            raise InputError(f"{key}: give its bounds as (low, high), with None for no bound")
        low[index] = -np.inf if pair[0] is None else pair[0]
        high[index] = np.inf if pair[1] is None else pair[1]
        if not (low[index] <= start[index] <= high[index] and low[index] < high[index]):
            raise InputError(f"{key}: give bounds that are apart, with its start between them")
    return low, high


def _seeds_in(node: Any, path: str, types: list[str]) -> Iterator[tuple[str, int]]:
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield from _seeds_in(item, f"{path}[{index}]", types)
    elif isinstance(node, dict):
        if str(node.get("type")).lower() in types or ("use" in node and "seed" in node):
            seed = node.get("seed", 1)
            yield f"{path}.seed", int(seed) if isinstance(seed, int | float) else 1
        for key, item in node.items():
            if key == "definitions":  # these go by their names, which may hold dots
                for name, defined in item.items():
                    within = f"{path}.{key}.{name}" if isinstance(defined, list) else name
                    yield from _seeds_in(defined, within.lstrip("."), types)
            elif key != "comment":
                yield from _seeds_in(item, f"{path}.{key}".lstrip("."), types)


class Quiet(Sweep):
    """Keeps its warnings, since most are about settings that are only being tried."""

    def _warn(self) -> None:
        pass


class Response:
    def __init__(
        self, lattice: Lattice, settings: Mapping[str, Any], figure: Figure, options: dict[str, Any]
    ) -> None:
        numbers = read_numbers(settings, settings, "settings")
        if not numbers:
            raise InputError('no setting is given; name one, as in {"cavity.voltage": 2e6}')
        self.keys, self.start = list(numbers), np.array([*numbers.values()])
        self._lattice, self._figure, self._options = lattice, figure, options
        text, types = self._prepare(self.start[None])._native.seeding()
        self._seeds = dict(_seeds_in(json.loads(text), "", types))
        # A seed that is varied takes the place of one that was fixed.
        self._fixed = dict(options.get("fixed") or {})
        self.like: DataArray  # one member's figure, once there has been one

    @property
    def is_random(self) -> bool:
        """Whether a beam is drawn, or an element has random numbers."""
        return bool(self._seeds)

    def _prepare(self, points: Array, seeds: Array | None = None) -> Sweep:
        check_count([len(points)])
        rows, options = [dict(zip(self.keys, row, strict=True)) for row in points], self._options
        if seeds is not None and seeds.any():
            for row, number in zip(rows, seeds.tolist(), strict=True):
                row |= {
                    key: (own + SEED_STRIDE * number) % SEEDS for key, own in self._seeds.items()
                }
            fixed = {key: value for key, value in self._fixed.items() if key not in self._seeds}
            options = options | {"fixed": fixed}
        return Quiet(self._lattice, rows, **options)

    def accepts(self, points: Array) -> bool:
        try:
            self._prepare(points).track(1)
        except InputError:
            return False
        return True

    def warn_of(self, point: Array) -> None:
        sweep = self._prepare(point[None])
        sweep.track()
        for text in sweep._native.take_warnings():
            warn(text)

    def __call__(self, points: Array, seeds: Array | None = None) -> Array:
        """A row of the flattened figure for each row of settings. `seeds` counts, for each, from 0
        for the lattice's own."""
        sweep = self._prepare(points, seeds)
        sweep.track()
        figures = self._take(sweep.results(), len(points))
        drop = [name for name, labels in figures.coords.items() if "member" in labels.dims]
        self.like = figures.drop_vars(drop).isel(member=0)
        return np.asarray(figures.values, float).reshape(len(points), -1)

    def _take(self, results: "DataTree", count: int) -> "DataArray":
        import xarray

        if isinstance(self._figure, str):
            known = {
                f"{name}/{field}": data
                for name, node in results.children.items()
                for field, data in node.data_vars.items()
            }
            names = self._figure, f"summary/{self._figure}", "/".join(self._figure.rsplit(".", 1))
            found = [known[name] for name in names if name in known]
            if not found:
                raise InputError(f'there is no figure "{self._figure}"; there are {list(known)}')
            figure: Any = found[0]
        else:
            figure = self._figure(results)
        if not hasattr(figure, "dims") and np.shape(figure)[:1] == (count,):
            others = [f"axis_{axis}" for axis in range(1, np.ndim(figure))]
            figure = xarray.DataArray(figure, dims=["member", *others])
        if not isinstance(figure, xarray.DataArray) or figure.sizes.get("member") != count:
            raise InputError(
                "the figure must be one array with the members as its first axis, such as "
                'results["moments/sigma_dt"].mean("turn")'
            )
        return figure.transpose("member", ...)
