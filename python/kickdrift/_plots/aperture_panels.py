"""The panels of a dynamic aperture."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from .aperture import Aperture
from .axes import add_colour_bar, scaled
from .members import draw_lines
from .run import Array, Choice, PlotError

DIFFUSION: dict[str, Any] = {"cmap": "turbo", "vmin": -10, "vmax": -2}
DIFFUSION_LABEL = "log10 of the change of the tunes"
HIGHEST_RESONANCE = 5
SIGMA = "\N{GREEK SMALL LETTER SIGMA}"


def chosen(found: Aperture, choice: Choice) -> tuple[int, str]:
    """The member whose particles are shown, and its mention in a title."""
    member, count = choice.member or 0, found.scan.count
    if not 0 <= member < count:
        raise PlotError(f"there is no member {member}; give 0 to {count - 1}")
    return member, f", member {member}" * (count > 1)


def unit_of(found: Aperture) -> str:
    return found.results["aperture"].unit.replace("sigma", SIGMA)


def boundary(found: Aperture, member: int, factor: float = 1) -> tuple[Array, Array]:
    radii = factor * np.ma.masked_invalid(found["aperture"][member]).filled(np.nan)
    return radii * np.cos(found["angle"]), radii * np.sin(found["angle"])


def draw_fan(axes: Axes, found: Aperture, member: int, values: Array, **style: Any) -> Any:
    """Each particle is a cell about its ray, and the aperture is a line over them."""
    (factor, label), angles = (
        scaled("x", unit_of(found), found["amplitude"][member]),
        found["angle"],
    )
    axes.set(xlabel=label, ylabel=f"y{label[1:]}")
    sides = np.r_[0, (angles[1:] + angles[:-1]) / 2, np.pi]
    for ray, amplitudes in enumerate(factor * np.nan_to_num(found["amplitude"][member])):
        radii = np.r_[0, amplitudes + amplitudes[0] / 2]
        x, y = (np.outer(part(sides[ray : ray + 2]), radii) for part in (np.cos, np.sin))
        mesh = axes.pcolormesh(x, y, values[ray : ray + 1], rasterized=True, **style)
    axes.plot(*boundary(found, member, factor), color="k", linewidth=1)
    return mesh


def draw_survival(axes: Axes, found: Aperture, choice: Choice) -> str:
    member, mention = chosen(found, choice)
    turns = max(np.nan_to_num(found["turns_done"][member]), 2)
    survived = np.maximum(found["survived"][member], 1)
    colours = colormaps["magma"].with_extremes(over="#cfe8cf")
    mesh = draw_fan(axes, found, member, survived, cmap=colours, norm=LogNorm(1, turns - 0.5))
    add_colour_bar(axes, mesh, "turns until lost")
    return f"Survival over {turns:,.0f} turns{mention}"


def draw_diffusion(axes: Axes, found: Aperture, choice: Choice) -> str:
    member, mention = chosen(found, choice)
    mesh = draw_fan(axes, found, member, found["diffusion"][member], **DIFFUSION)
    add_colour_bar(axes, mesh, DIFFUSION_LABEL)
    return f"Diffusion{mention}"


def resonances(corners: Array) -> Iterator[tuple[int, int, int]]:
    """The lines a Qx + b Qy = c that pass between those corners."""
    for a, b in product(
        range(HIGHEST_RESONANCE + 1), range(-HIGHEST_RESONANCE, HIGHEST_RESONANCE + 1)
    ):
        if (a, b) > (0, 0) and a + abs(b) <= HIGHEST_RESONANCE:
            sums = corners @ (a, b)
            for c in range(int(np.ceil(sums.min())), int(np.floor(sums.max())) + 1):
                if np.gcd.reduce((a, b, c)) == 1:
                    yield a, b, c


def draw_tunes(axes: Axes, found: Aperture, choice: Choice) -> str:
    member, mention = chosen(found, choice)
    x, y, diffusion = (found[name][member].ravel() for name in ("tune_x", "tune_y", "diffusion"))
    order = np.argsort(-diffusion)[: np.isfinite(diffusion).sum()]
    dots = axes.scatter(x[order], y[order], 5, diffusion[order], linewidths=0, **DIFFUSION)
    limits = axes.get_xlim(), axes.get_ylim()
    for a, b, c in resonances(np.array(list(product(*limits)))):
        point = np.array([a, b]) * c / (a * a + b * b)
        width = 1.5 / (a + abs(b))
        axes.axline(tuple(point), tuple(point + np.array([-b, a])), color="0.5", lw=width, zorder=0)
    axes.set(xlim=limits[0], ylim=limits[1], xlabel="horizontal tune", ylabel="vertical tune")
    axes.ticklabel_format(useOffset=False)
    axes.locator_params(nbins=5)
    add_colour_bar(axes, dots, DIFFUSION_LABEL)
    return f"Frequency map{mention}"


def draw_boundaries(axes: Axes, found: Aperture, choice: Choice) -> str:
    unit = unit_of(found)
    draw_lines(axes, found.scan, partial(boundary, found), ("x", unit), ("y", unit))
    axes.margins(x=0.03)
    axes.set_ylim(bottom=0)
    return "Dynamic aperture"


def draw_acceptance(axes: Axes, found: Aperture, choice: Choice) -> str:
    def both_sides(member: int) -> tuple[Array, Array]:
        low, high = 100 * found["acceptance"][member].T
        return np.r_[found["s"], np.nan, found["s"]], np.r_[low, np.nan, high]

    draw_lines(axes, found.scan, both_sides, ("s", "m"), ("relative momentum", "%"))
    return "Momentum acceptance"


PANELS = {
    "survival": draw_survival,
    "diffusion": draw_diffusion,
    "tunes": draw_tunes,
    "boundary": draw_boundaries,
    "acceptance": draw_acceptance,
}
