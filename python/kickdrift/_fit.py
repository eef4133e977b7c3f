"""Settings from measured records, by least squares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ._display import Card, Shown
from ._errors import InputError, RunError, warn
from ._jacobian import largest_steps
from ._least_squares import Problem, search
from ._plots.run import Array
from ._response import Figure, Response, read_bounds
from ._tracker import Lattice

if TYPE_CHECKING:
    from xarray import DataArray


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Shown):
    """What `fit` has found."""

    values: dict[str, float]
    """The settings, by key."""
    errors: dict[str, float]
    """One standard error of each, which is infinite for a setting that is undetermined."""
    covariance: Array
    """The matrix of covariances, in the order of the settings."""
    noise_errors: dict[str, float]
    """The part of each error that more macroparticles would lower."""
    undetermined: tuple[str, ...]
    """The settings that the measured values leave open, alone or together."""
    at_bounds: tuple[str, ...]
    """The settings that ended at a bound, where their error bars do not hold."""
    chi_square: float
    """The misfit, over what the errors and the macroparticles explain. It is NaN without errors."""
    model: "DataArray"
    """The figure at these values."""

    def _card(self) -> Card:
        notes = dict.fromkeys(self.at_bounds, "at a bound")
        notes |= dict.fromkeys(self.undetermined, "undetermined")
        rows = [
            (key, value, f"{self.errors[key]:.2g}", notes.get(key, ""))
            for key, value in self.values.items()
        ]
        judged = f" with a chi-square of {self.chi_square:.3g}" * (not np.isnan(self.chi_square))
        return Card(f"Fit{judged}", rows, ("setting", "value", "error", ""))


def fit(
    lattice: Lattice,
    settings: Mapping[str, Any],
    figure: Figure,
    measured: Any,
    errors: Any = None,
    *,
    bounds: Mapping[str, Any] | None = None,
    steps: Mapping[str, Any] | None = None,
    seeds: int = 16,
    **options: Any,
) -> Fit:
    """Finds the settings at which a tracked figure is nearest to measured values.

    Args:
        lattice: The name of a file, or a dict.
        settings: The keys to vary, each with the value to start from.
        figure: A path in the results of a `scan`, or a function of them, as for `jacobian`.
        measured: Values in the figure's shape, with NaN for any that are missing.
        errors: Their standard errors, which are taken to be independent. Without them all values
            count alike, and their scatter about the fit gives the error.
        bounds: The range (low, high) of each setting that has one, with None for an open end.
        steps: By key, the largest step for the derivatives, as for `jacobian`.
        seeds: How many beams are tracked to show the noise of the macroparticles, from 5 up. 0
            leaves that noise out of the error bars.
        **options: Those of an `Ensemble`, and `turns`.

    Returns:
        The settings and their errors.
    """
    if seeds != int(seeds) or not (seeds == 0 or 5 <= seeds <= 10_000):
        raise InputError(f"{seeds} seeds cannot show the noise; give 5 to 10000, or 0 to leave it")
    response = Response(lattice, settings, figure, options)
    limits = low, high = read_bounds(response.keys, response.start, bounds or {})
    widths = high - low
    sizes = np.where(response.start == 0, np.nan_to_num(widths, posinf=0), np.abs(response.start))

    def largest(point: Array) -> Array:
        wanted = largest_steps(response, steps, np.maximum(sizes, abs(point)))
        return np.where(wanted < widths / 4, wanted, widths / 4)

    largest(response.start)  # refuses a setting without a scale before anything is tracked
    problem = Problem(response, measured, errors, seeds > 0)
    try:
        point, linear = search(problem, largest, limits)
    except (InputError, RunError) as failure:
        if unlike := _unlikeness(problem, response.start):
            failure.add_note(f"The start is nowhere near the measured values: {unlike}.")
        raise
    inverse, loose = linear.invert()
    model = response.like.copy(data=problem.model(point).reshape(response.like.shape))

    scatter = np.zeros((1, problem.count))
    if problem.is_random:
        scatter = _scatter(problem, point, int(seeds))
    noise = (inverse @ scatter.T) @ (inverse @ scatter.T).T
    misfit = problem.misfit(point)
    chi_square, factor = _judge_misfit(problem, misfit, scatter, linear.slopes, inverse)
    covariance = factor * inverse @ inverse.T + noise

    margin = 0.05 * np.sqrt(np.diag(covariance)) + 1e-7 * largest(point)
    at_bounds = (np.minimum(point - low, high - point) <= margin) & ~loose
    # Noise may stop the search short of the least squares.
    short = np.clip(point - inverse @ misfit, low, high) - point
    covariance += 0 if at_bounds.any() else np.outer(short, short)
    # Derivatives say nothing of what lies a thousand steps away.
    loose |= np.sqrt(np.diag(covariance)) > np.minimum(widths / 2, 1000 * largest(point))
    unlike = _unlikeness(problem, point) if factor > 1 or not problem.has_errors else ""
    loose |= bool(unlike)
    covariance[loose], covariance[:, loose] = np.nan, np.nan
    covariance[loose, loose] = noise[loose, loose] = np.inf

    def by_key(values: Array) -> dict[str, float]:
        return dict(zip(response.keys, values.tolist(), strict=True))

    def chosen(which: Array) -> tuple[str, ...]:
        return tuple(np.compress(which, response.keys).tolist())

    result = Fit(
        by_key(point),
        by_key(np.sqrt(np.diag(covariance))),
        covariance,
        by_key(np.sqrt(np.diag(noise))),
        chosen(loose),
        chosen(at_bounds & ~loose),
        float(chi_square),
        model,
    )
    response.warn_of(point)
    if unlike:
        warn(
            f"the best fit is nowhere near the measured values, so it determines nothing: {unlike}"
        )
    else:
        _warn(result, problem.has_errors and factor > 1)
    return result


def _scatter(problem: Problem, point: Array, seeds: int) -> Array:
    """Rows whose products add up to the covariance of the figure from one beam to the next."""
    others = problem.response(np.tile(point, (seeds - 1, 1)), 100 + np.arange(1, seeds))
    figures = problem.weighted(np.r_[[problem.model(point)], others])
    if not np.isfinite(figures).all():
        raise RunError("with other seeds the figure is NaN; take more particles, or give seeds=0")
    scatter: Array = (figures - figures.mean(axis=0)) / np.sqrt(seeds - 3)  # as for Student's t
    return scatter


def _judge_misfit(
    problem: Problem, misfit: Array, scatter: Array, slopes: Array, inverse: Array
) -> tuple[float, float]:
    """The reduced chi-square, and the factor for the variance of the measured values."""
    cost = float(np.sum(misfit**2))
    freedom = problem.count - round(np.trace(inverse @ slopes))
    if not problem.has_errors:
        return np.nan, cost / max(freedom - 2, 0.5)
    left = scatter - scatter @ inverse.T @ slopes.T  # what no settings can take up
    left *= np.sqrt(max(len(scatter) - 3, 0) / max(len(scatter) - 1, 1))
    expected = freedom + np.sum(left**2)
    if freedom == 0:
        return np.nan, 1
    spread = np.sqrt(2 * (freedom + 2 * np.sum(left**2) + np.sum((left @ left.T) ** 2)))
    too_large = cost > expected + 4 * spread + 6
    return cost / expected, (cost - np.sum(left**2)) / freedom if too_large else 1


def _unlikeness(problem: Problem, point: Array) -> str:
    """Says how the model differs from the measured values, if it does not resemble them."""
    model, measured = problem.model(point)[problem.used], problem.measured[problem.used]
    sizes, misfit = [np.sqrt(np.mean(each**2)) for each in (model, measured)], model - measured
    if sizes[1] > 0 and max(sizes) > 30 * min(sizes):
        unit = problem.response.like.attrs.get("units", "")
        return (
            f"their rms is {sizes[1]:.3g}, and the figure's is {f'{sizes[0]:.3g} {unit}'.strip()}; "
            "check their units"
        )
    # Noise may hide all that a right model does, but it does not run on from value to value.
    smooth = problem.count >= 20 and np.mean(np.diff(misfit) ** 2) < 0.5 * np.mean(misfit**2)
    if smooth and np.mean(misfit**2) > 0.8 * measured.var() > 0 and np.ptp(measured) > 0:
        return "it is hardly better than a constant; check the lattice, and start nearer"
    return ""


def _warn(result: Fit, misfits: bool) -> None:
    doubts = {
        f"the measured values do not determine {', '.join(result.undetermined)}; fit fewer "
        "settings, measure what tells them apart, or take more particles": result.undetermined,
        f"the fit ended at the bounds of {', '.join(result.at_bounds)}, where its error bars do "
        "not hold; widen the bounds, or fix that setting": result.at_bounds,
        f"the best fit has a chi-square of {result.chi_square:.3g}, so the error bars were "
        "widened; check the errors, the lattice and the start": misfits,
    }
    for text in (text for text, holds in doubts.items() if holds):
        warn(text)
