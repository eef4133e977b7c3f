"""The search for the settings with the least misfit."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import InputError, RunError
from ._jacobian import Slopes, differences, find_slopes, points_of, stencil
from ._plots.run import Array
from ._response import Response

if TYPE_CHECKING:
    from xarray import DataArray

MOST_TRIALS, MOST_ROUNDS = 60, 4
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

    def __init__(self, response: Response, measured: Any, errors: Any) -> None:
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
        return max(float(np.mean(self.misfit(point) ** 2)), 0.01 * self.has_errors)

    def slopes(self, found: Slopes) -> Array:
        return self.weighted(found.slopes[:, 0]).T


def invert(problem: Problem, found: Slopes, keys: Any = slice(None)) -> tuple[Array, Array]:
    """The change of each setting for a change of each value, and which settings are undetermined:
    those with a part in a direction in which the figure changes by no more than its error."""
    slopes, doubts = problem.slopes(found)[:, keys], problem.weighted(found.doubts)[keys]
    lengths = np.linalg.norm(slopes, axis=0)
    lengths[lengths == 0] = 1
    left, strengths, directions = np.linalg.svd(slopes / lengths, full_matrices=False)
    noise = np.linalg.norm(np.tensordot(directions / lengths, doubts, 1), axis=(1, 2))
    seen = strengths > 1.5 * noise + 1e-9
    inverse = (directions[seen].T / strengths[seen]) @ left[:, seen].T / lengths[:, None]
    return inverse, np.linalg.norm(directions[~seen], axis=0) > 0.05


def _choose_keys(problem: Problem, found: Slopes, room: Array) -> list[int]:
    """As many as the values tell apart, those with most room first. The search would send the
    others anywhere."""
    keys: list[int] = []
    for key in np.argsort(-room, kind="stable"):
        if not invert(problem, found, [*keys, key])[1].any():
            keys.append(key)
    return keys


def _descend(problem: Problem, start: Array, found: Slopes, scales: Array, bounds: Bounds) -> Array:
    """SciPy sees each setting in its own scale, and as 1 at the start."""
    from scipy.optimize import least_squares

    low, high = ((bound - start) / scales for bound in bounds)
    keys, point, slopes = _choose_keys(problem, found, np.minimum(-low, high)), start, None

    def settings(scaled: Array) -> Array:
        moved = start.copy()
        moved[keys] += (scaled - 1) * scales[keys]
        return np.clip(moved, *bounds)

    def misfit(scaled: Array) -> Array:
        trial = settings(scaled)
        if slopes is not None:
            change = np.sum((slopes @ (trial - point)) ** 2)
            if point is not start and change < SETTLED**2 * problem.variance(point):
                raise Settled
        return problem.misfit(trial)

    def derivatives(scaled: Array) -> Array:
        nonlocal point, slopes
        if slopes is None:
            slopes = problem.slopes(found)
        else:
            point = settings(scaled)
            offsets = stencil(point, found.steps, *bounds)
            try:
                values = problem.response(points_of(point, offsets))
            except InputError:
                raise Settled from None  # the next round finds steps that the lattice takes
            slopes = problem.weighted(differences(offsets, problem.model(point), values)).T
            if not np.isfinite(slopes).all():
                raise Settled
        scaled_slopes: Array = (slopes * scales)[:, keys]
        return scaled_slopes

    if not keys or not problem.misfit(start).any():
        return start
    options = {"gtol": None, "xtol": 1e-11, "ftol": 1e-12, "max_nfev": MOST_TRIALS}
    with suppress(Settled), np.errstate(all="ignore"):
        limits = 1 + low[keys], 1 + high[keys]
        return settings(least_squares(misfit, np.ones(len(keys)), derivatives, limits, **options).x)
    return point


def search(problem: Problem, largest: Array, scales: Array, bounds: Bounds) -> tuple[Array, Slopes]:
    """The steps that suit the start may not suit the end, so they are chosen again there."""
    point, last = problem.response.start, np.inf
    for round_ in range(MOST_ROUNDS + 1):
        found = find_slopes(problem.response, point, largest, bounds, weights=problem.weights)
        if not np.isfinite(problem.weighted(found.doubts)).all():
            raise RunError(
                "the figure is NaN right beside these settings; bound them away from here"
            )
        misfit, slopes = problem.misfit(point), problem.slopes(found)
        step = np.clip(point - invert(problem, found)[0] @ misfit, *bounds) - point
        cost = np.sum(misfit**2)
        near = np.sum((slopes @ step) ** 2) <= 0.1 * problem.variance(point)
        if round_ and (near or cost > 0.99 * last or (np.abs(step) < 1e-9 * scales).all()):
            return point, found
        point, last = _descend(problem, point, found, scales, bounds), cost
    raise RunError("the fit does not settle; start nearer to the answer, or give bounds")
