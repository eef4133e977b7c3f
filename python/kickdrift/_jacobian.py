"""Derivatives by differences across the members of one ensemble, which share their seeds."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ._errors import InputError
from ._members import check_count
from ._plots.run import Array
from ._response import Figure, Response, read_numbers
from ._tracker import Lattice

if TYPE_CHECKING:
    from xarray import Dataset

# Each setting is tried with a ladder of steps, from a tenth of its size down to a millionth.
RUNGS, RATIO, LARGEST_STEP = 9, 4, 0.1
USABLE = 0.3  # relative error


class Slopes(NamedTuple):
    value: Array  # [seed, number]
    slopes: Array  # [key, seed, number]
    doubts: Array  # [key, 2, number]: the changes to the next smaller and from the next larger step
    steps: Array  # [key]
    bounds: tuple[Array, Array]  # within which the lattice took them


def stencil(point: Array, steps: Array, low: Array, high: Array) -> Array:
    """Two offsets for each step of each key: to both sides, or next to a bound to one."""
    offsets = steps[..., None] * [1.0, -1.0]
    point, low, high = (each.reshape(-1, *[1] * steps.ndim) for each in (point, low, high))
    offsets = np.where(point - steps[..., None] < low, steps[..., None] * [1, 2], offsets)
    offsets = np.where(point + steps[..., None] > high, steps[..., None] * [-1, -2], offsets)
    exact: Array = (point + offsets) - point
    return exact


def points_of(point: Array, offsets: Array) -> Array:
    """A row of settings for each offset."""
    own = np.eye(len(point)).repeat(offsets[0].size, axis=0)
    points: Array = point + own * offsets.reshape(-1, 1)
    return points


def differences(offsets: Array, center: Array, values: Array) -> Array:
    """The slope of the parabola through the centre and each pair, for `values` of points_of."""
    a, b = (offsets[..., k].reshape(*offsets.shape[:-1], *[1] * center.ndim) for k in (0, 1))
    at_a, at_b = (
        (values[k::2] - center).reshape(*offsets.shape[:-1], *center.shape) for k in (0, 1)
    )
    slopes: Array = (at_a * b / a - at_b * a / b) / (b - a)
    return slopes


def _doubts(ladder: Array) -> Array:
    """A step's truncation shows against the next smaller one. So does that one's noise, which is
    larger than its own by as much as the changes go on growing."""
    changes = ladder[:-1] - ladder[1:]
    sizes = np.sqrt(np.nansum(changes**2, axis=1, keepdims=True))
    growth = np.clip(np.r_[sizes[1:], sizes[-1:]] / np.maximum(sizes, 1e-300), 1, 2)
    return np.stack([changes / growth, np.r_[changes[1:2] / RATIO, changes[:-1]] / RATIO], axis=1)


def _choose(ladder: Array) -> int:
    """Of a ladder [rung, seed, number], the rung at which the error, coming from large steps, stops
    falling. A better one further down is not to be trusted: where no particle changes its bin, a
    wake looks frozen."""
    own, several = ladder[:, 0], ladder.shape[1] > 1
    scatter = ladder[:-1].var(axis=1, ddof=1).sum(axis=1) if several else 0
    errors = np.sqrt((_doubts(own) ** 2).sum(axis=(1, 2)) + scatter)
    shares = np.r_[np.nan_to_num(errors / np.linalg.norm(own[:-1], axis=1), nan=np.inf), np.inf]
    for rung in range(len(errors)):
        if shares[rung] < USABLE and shares[rung] <= 1.001 * shares[rung + 1]:
            return rung
    # Noise rules, and large steps have least of it. It drops out of the product of two seeds'
    # slopes, so a step is too large if that clearly grows at a smaller one.
    usable = np.isfinite(errors)
    if several:
        signals = (own * ladder[:, 1]).sum(axis=1)
        chance = USABLE * np.linalg.norm(ladder[:, :2], axis=2).prod(axis=1)
        usable &= ~(np.fmax.reduce(signals - chance) > 1.5 * np.maximum(signals[:-1], 0))
    return int(usable.argmax())


def largest_steps(response: Response, steps: Any, sizes: Array) -> Array:
    given = read_numbers(steps or {}, response.keys, "steps")
    pairs = zip(response.keys, sizes, strict=True)
    largest = np.abs([given.get(key, LARGEST_STEP * size) for key, size in pairs])
    for key in np.compress(largest == 0, response.keys):
        raise InputError(
            f"{key} is 0, which gives no scale; give the largest step to try, as in "
            f'steps={{"{key}": 0.1}}'
        )
    return largest


def find_slopes(
    response: Response,
    point: Array,
    largest: Array,
    bounds: tuple[Array, Array],
    seeds: int = 1,
    weights: Array | None = None,
) -> Slopes:
    """The first seed is the lattice's own. The steps are chosen for the figure times `weights`."""

    def run() -> tuple[Array, Array]:
        offsets = stencil(point, largest[:, None] / RATIO ** np.arange(RUNGS), *bounds)
        points = np.r_[[point], points_of(point, offsets)]
        values = response(points.repeat(seeds, axis=0), np.tile(np.arange(seeds), len(points)))
        return offsets, values.reshape(len(points), seeds, -1)

    try:
        offsets, values = run()
    except InputError:
        largest, bounds = _within_the_lattice(response, point, largest, bounds)
        offsets, values = run()
    with np.errstate(all="ignore"):
        ladders = differences(offsets, values[0], values[1:])
        scales = np.ones(values.shape[2]) if weights is None else weights
        counted = np.isfinite(values[0]).all(axis=0) & (scales > 0)
        rungs = [_choose((ladder * scales)[..., counted]) for ladder in ladders]
    keys = np.arange(len(point))
    doubts = np.array([_doubts(ladders[key, :, 0])[rungs[key]] for key in keys])
    return Slopes(
        values[0], ladders[keys, rungs], doubts, largest / RATIO ** np.array(rungs), bounds
    )


def _within_the_lattice(
    response: Response, point: Array, largest: Array, bounds: tuple[Array, Array]
) -> tuple[Array, tuple[Array, Array]]:
    """Keeps the steps to the side on which the lattice takes them, or else makes them smaller."""
    largest, low, high = largest.copy(), bounds[0].copy(), bounds[1].copy()
    for key, own in enumerate(np.eye(len(point))):
        for _ in range(4):
            offsets = stencil(point, largest, *bounds)[key, :, None] * own
            if response.accepts(point + offsets):
                break
            sides = [
                s for s in (1, -1) if low[key] <= point[key] + 2 * s * largest[key] <= high[key]
            ]
            reach = largest[key] * np.outer([1, 2], own)
            if side := next((s for s in sides if response.accepts(point + s * reach)), 0):
                (low if side > 0 else high)[key] = point[key]
                break
            largest[key] /= RATIO
    return largest, (low, high)


def jacobian(
    lattice: Lattice,
    settings: Mapping[str, Any],
    figure: Figure,
    *,
    steps: Mapping[str, Any] | None = None,
    seeds: int = 4,
    **options: Any,
) -> "Dataset":
    """Finds the derivatives of a tracked figure by some settings, with their errors.

    Args:
        lattice: The name of a file, or a dict.
        settings: The keys, each with the value at which to take the derivatives.
        figure: A path in the results of a `scan`, such as "moments/sigma_dt", or a function that
            takes those results and returns an array over the members.
        steps: By key, the largest step to try. The default is a tenth of the value, so a setting
            that is 0 needs one.
        seeds: How many beams are tracked to show the noise of the macroparticles. 1 leaves that
            noise out of the errors.
        **options: Those of an `Ensemble`, and `turns`.

    Returns:
        An xarray `Dataset` with the figure's `value`. Along its dimension `key` it has the
            `derivative`, its `error`, the part of that which is `noise`, and the `step`.
    """
    import xarray

    if seeds != int(seeds) or seeds < 1:
        raise InputError(f"cannot use {seeds} seeds; give a whole number from 1 up")
    response = Response(lattice, settings, figure, options)
    check_count([int(seeds), 2 * RUNGS * len(response.keys) + 1])
    seeds, point = int(seeds) if response.is_random else 1, response.start
    free = np.full(len(point), np.inf)
    found = find_slopes(
        response, point, largest_steps(response, steps, point), (-free, free), seeds
    )
    response.warn_of(point)
    value = found.value[0]
    rounding = 1e-15 * np.abs(value) / found.steps[:, None]
    noise = np.sqrt(found.slopes.var(axis=1) * seeds / max(seeds - 2, 0.5))  # a few show too little
    variance = (found.doubts**2).sum(axis=1) + rounding**2 + noise**2
    like = response.like
    by_key, shape = ("key", *like.dims), (len(point), *like.shape)
    parts = {
        "value": (like.dims, value.reshape(like.shape), like.attrs),
        "derivative": (by_key, found.slopes[:, 0].reshape(shape)),
        "error": (by_key, np.sqrt(variance).reshape(shape)),
        "noise": (by_key, noise.reshape(shape)),
        "step": ("key", found.steps),
    }
    return xarray.Dataset(parts, {**like.coords, "key": response.keys})
