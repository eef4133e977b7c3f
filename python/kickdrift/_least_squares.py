"""The search for the settings with the least misfit."""

import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ._errors import InputError, RunError
from ._jacobian import differences, find_slopes, points_of, stencil
from ._plots.run import Array
from ._response import Response

if TYPE_CHECKING:
    from xarray import DataArray

MOST_TRIALS, MOST_ROUNDS = 60, 8
NOISY, PATTERN_SEEDS = 0.2, 5
SETTLED = 0.03  # standard errors, in a step
Bounds = tuple[Array, Array]


class Settled(Exception):
    """Ends SciPy's search, which would go on chasing noise."""


def _like_figure(array: Any, like: "DataArray", name: str) -> Array:
    """Flat. One with labels is matched by them, and is NaN where it has none of the figure's."""
    if hasattr(array, "dims") and set(array.dims) <= set(like.dims):
        for dimension in set(array.indexes) & set(like.indexes):
            if len(odd := array.indexes[dimension].difference(like.indexes[dimension])):
                raise InputError(f"the {name} have {dimension} {odd[0]}, but the figure has not")
        with suppress(ValueError):
            array = array.reindex_like(like).broadcast_like(like).transpose(*like.dims)
    values: Array = np.ma.filled(np.ma.asarray(array, float), np.nan)
    if name == "errors":
        with suppress(ValueError):
            values = np.broadcast_to(values, like.shape)
    if values.shape != like.shape and not values.size == like.size == 1:
        raise InputError(
            f"the {name} have the shape {values.shape}, but the figure has {dict(like.sizes)}; "
            "give one for each of its numbers, or NaN. Monitors also record in the last turn"
        )
    return np.ravel(values)


class Problem:
    """The misfit in units of the errors."""

    def __init__(self, response: Response, measured: Any, errors: Any, noisy: bool) -> None:
        self.is_random = noisy and response.is_random
        self.response, first = response, response(response.start[None])[0]
        self.measured = _like_figure(measured, response.like, "measured values")
        self.used = used = np.isfinite(self.measured)
        self.count, self.has_errors = int(used.sum()), errors is not None
        if self.count < len(response.keys) + (not self.has_errors):
            raise InputError(
                f"{self.count} measured values cannot give {len(response.keys)} settings with "
                "their errors; measure more, fit fewer, or give the errors"
            )
        spread = np.abs(self.measured[used]).max() or np.abs(first[used]).max() or 1.0
        sizes = _like_figure(spread if errors is None else errors, response.like, "errors")
        if not ((sizes[used] > 0) & np.isfinite(sizes[used])).all():
            raise InputError("each measured value needs an error above 0")
        if not np.isfinite(first[used]).all():
            raise InputError(
                "at the start the figure is NaN where there is a measured value; start where the "
                "beam survives, or make that value NaN too"
            )
        self.weights = np.where(used, 1 / np.where(used, sizes, 1), 0)
        self.known: dict[bytes, Array] = {response.start.tobytes(): first}

    def weighted(self, figures: Array) -> Array:
        scaled: Array = (figures * self.weights)[..., self.used]
        return scaled

    def model(self, point: Array) -> Array:
        if point.tobytes() not in self.known:
            try:
                self.known[point.tobytes()] = self.response(point[None])[0]
            except InputError:  # SciPy then takes a shorter step
                self.known[point.tobytes()] = np.full(len(self.measured), np.nan)
        return self.known[point.tobytes()]

    def misfit(self, point: Array) -> Array:
        return self.weighted(self.model(point) - self.measured)

    def variance(self, point: Array) -> float:
        """Of one value, as the misfit shows it; but a search need not go far below given errors."""
        return max(float(np.mean(self.misfit(point) ** 2)), 0.1 * self.has_errors)


class Linear(NamedTuple):
    """The weighted figure near a point, as seen through a few smooth patterns or as it is.

    The noise of few macroparticles moves with the settings, and may have far larger derivatives
    than the physics. Least squares would fit that noise, and take it for information. So the
    patterns are the derivatives of other beams, whose noise is not that of this one.
    """

    slopes: Array  # [number, key]
    doubts: Array  # [key, kind, number], whose squares add up to the error of the slopes
    steps: Array
    patterns: Array | None  # [number, pattern], orthonormal

    def seen(self, values: Array) -> Array:
        return values if self.patterns is None else values @ self.patterns

    def invert(self, keys: Any = slice(None)) -> tuple[Array, Array]:
        """The change of each setting for a change of each value, and which are undetermined: those
        with a part in a direction in which the figure changes by no more than its error."""
        slopes, doubts = self.seen(self.slopes.T)[keys].T, self.seen(self.doubts)[keys]
        lengths = np.linalg.norm(slopes, axis=0)
        lengths[lengths == 0] = 1
        left, strengths, directions = np.linalg.svd(slopes / lengths, full_matrices=False)
        noise = np.linalg.norm(np.tensordot(directions / lengths, doubts, 1), axis=(1, 2))
        clear = strengths > 1.5 * noise + 1e-9
        inverse = (directions[clear].T / strengths[clear]) @ left[:, clear].T / lengths[:, None]
        inverse = inverse if self.patterns is None else inverse @ self.patterns.T
        return inverse, np.linalg.norm(directions[~clear], axis=0) > 0.05


def _is_noisy(own: Array, other: Array) -> bool:
    """Whether two beams' slopes differ much, for any combination of settings that has an effect."""
    lengths = np.maximum(np.linalg.norm(own, axis=0), 1e-300)
    _, strengths, directions = np.linalg.svd(own / lengths, full_matrices=False)
    apart = np.linalg.norm((own - other) / lengths @ directions.T, axis=0)
    return bool(((apart > NOISY * strengths) & (strengths > 1e-4)).any())


def _linearise(problem: Problem, point: Array, largest: Array, bounds: Bounds) -> Linear:
    response, seeds = problem.response, 1 + problem.is_random
    found = find_slopes(response, point, largest, bounds, seeds, problem.weights)
    slopes, doubts = problem.weighted(found.slopes).T, problem.weighted(found.doubts)
    _check_finite(slopes, doubts)
    if seeds == 1 or not _is_noisy(slopes[:, 0], slopes[:, 1]):
        return Linear(slopes[:, 0], doubts, found.steps, None)
    offsets = stencil(point, found.steps, *found.bounds)
    points, more = np.r_[[point], points_of(point, offsets)], np.arange(2, 2 * PATTERN_SEEDS)
    values = response(points.repeat(len(more), axis=0), np.tile(more, len(points)))
    values = problem.weighted(values).reshape(len(points), len(more), -1)
    each = np.concatenate([slopes.T, differences(offsets, values[0], values[1:])], axis=1)
    _check_finite(each)
    first, second = np.split(each, 2, axis=1)  # [key, seed, number]
    mean = first.mean(axis=1, keepdims=True)
    scatter = 1.5 * (first - mean) / np.sqrt(PATTERN_SEEDS * (PATTERN_SEEDS - 1))
    doubts = np.concatenate([scatter, doubts / 4], axis=1)  # these are of one beam, not a mean
    return Linear(mean[:, 0].T, doubts, found.steps, np.linalg.qr(second.mean(axis=1).T)[0])


def _check_finite(*arrays: Array) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise RunError("the figure is NaN right beside these settings; bound them away from here")


def _choose_keys(linear: Linear, room: Array) -> list[int]:
    """As many as the values tell apart, those with most room first. The search would send the
    others anywhere."""
    keys: list[int] = []
    for key in np.argsort(-room, kind="stable"):
        if not linear.invert([*keys, key])[1].any():
            keys.append(key)
    return keys


def _descend(
    problem: Problem, start: Array, linear: Linear, scales: Array, bounds: Bounds
) -> Array:
    """SciPy sees each setting in its own scale, and as 1 at the start."""
    from scipy.optimize import least_squares

    low, high = ((bound - start) / scales for bound in bounds)
    keys, point = _choose_keys(linear, np.minimum(-low, high)), start
    slopes, begun, worst = linear.seen(linear.slopes.T).T, False, 2 * problem.variance(start)

    trials_done = itertools.count()

    def settings(scaled: Array) -> Array:
        moved = start.copy()
        moved[keys] += (scaled - 1) * scales[keys]
        return np.clip(moved, *bounds)

    def misfit(scaled: Array) -> Array:
        trial = settings(scaled)
        change = np.sum((slopes @ (trial - point)) ** 2)
        if next(trials_done) > 1 and change < SETTLED**2 * problem.variance(point):
            raise Settled
        # Far from where they were found, the patterns may miss a large misfit.
        astray = begun and linear.patterns is not None and problem.variance(trial) > worst
        return linear.seen(problem.misfit(trial)) * (np.nan if astray else 1)

    def derivatives(scaled: Array) -> Array:
        nonlocal point, slopes, begun
        point = settings(scaled) if begun else start
        if begun and linear.patterns is None:
            offsets = stencil(point, linear.steps, *bounds)
            try:
                values = problem.response(points_of(point, offsets))
            except InputError:
                raise Settled from None  # the next round finds steps that the lattice takes
            slopes = problem.weighted(differences(offsets, problem.model(point), values)).T
            if not np.isfinite(slopes).all():
                raise Settled
        begun = True
        scaled_slopes: Array = (slopes * scales)[:, keys]
        return scaled_slopes

    if not keys or not problem.misfit(start).any():
        return start
    trials = MOST_TRIALS if linear.patterns is None else MOST_TRIALS // 5
    options = {"gtol": None, "xtol": 1e-11, "ftol": 1e-12, "max_nfev": trials}
    with suppress(Settled), np.errstate(all="ignore"):
        limits = 1 + low[keys], 1 + high[keys]
        return settings(least_squares(misfit, np.ones(len(keys)), derivatives, limits, **options).x)
    return point


def search(
    problem: Problem, largest: Callable[[Array], Array], bounds: Bounds
) -> tuple[Array, Linear]:
    """The steps and patterns that suit the start may not suit the end, so it goes in rounds."""
    point, last = problem.response.start, np.inf
    for round_ in range(MOST_ROUNDS):
        linear = _linearise(problem, point, largest(point), bounds)
        misfit, scales = problem.misfit(point), 10 * largest(point)
        step = np.clip(point - linear.invert()[0] @ misfit, *bounds) - point
        left = np.sum(linear.seen(linear.slopes @ step) ** 2) / max(problem.variance(point), 1e-300)
        cost, tiny = np.sum(misfit**2), (np.abs(step) < 1e-9 * scales).all()
        stalls = last - cost < max(0.01 * cost, 0.5 * problem.has_errors)
        if linear.patterns is None and round_ and (left < 0.1 or tiny or stalls):
            return point, linear
        before, point, last = point, _descend(problem, point, linear, scales, bounds), cost
        stays = (np.abs(point - before) < linear.steps / 2).all()
        if linear.patterns is not None and (left < 2 * len(point) or stays):
            return point, linear
    raise RunError("the fit does not settle; start nearer, give bounds, or take more particles")
