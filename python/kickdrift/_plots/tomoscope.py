"""The picture of a reconstruction: the image with its projections, and how well it fits."""

import math

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .axes import edges_around, scaled, whole_ticks
from .run import Reconstruction

MEASURED, RECONSTRUCTED = "0.15", "tab:red"


def draw_image(axes: Axes, result: Reconstruction) -> None:
    per_second, dt_label = scaled("dt", "s", result.dt)
    per_eV, dE_label = scaled("dE", "eV", result.dE)
    axes.pcolormesh(
        per_second * result.dt,
        per_eV * result.dE,
        result.image.T,
        cmap="magma",
        vmin=0,
        rasterized=True,
    )
    if math.isfinite(result.synchronous_dt):
        axes.plot(per_second * result.synchronous_dt, 0, "+", color="tab:cyan", ms=9)
    axes.set(xlabel=dt_label, ylabel=dE_label)


def draw_projections(top: Axes, side: Axes, result: Reconstruction) -> None:
    dt = scaled("dt", "s", result.dt)[0] * result.dt
    dE = scaled("dE", "eV", result.dE)[0] * result.dE
    top.plot(dt, result.measured[result.frame - 1], color=MEASURED, lw=1.6, label="measured")
    top.plot(dt, result.image.sum(axis=1), color=RECONSTRUCTED, lw=1.1, label="reconstructed")
    top.legend(fontsize="x-small", frameon=False, loc="upper right", handlelength=1)
    top.set(ylim=(0, 1.4 * result.measured[result.frame - 1].max()), yticks=[])
    top.set_ylabel("line density")
    top.tick_params(labelbottom=False)
    side.plot(result.image.sum(axis=0), dE, color=RECONSTRUCTED, lw=1.1)
    side.set(xlim=0, xticks=[], xlabel="energy density")
    side.tick_params(labelleft=False)


def draw_discrepancy(axes: Axes, result: Reconstruction) -> None:
    axes.plot(result.discrepancy, ".-", color=MEASURED, lw=1, ms=3)
    axes.set(ylim=0, ylabel="discrepancy")
    axes.ticklabel_format(axis="y", scilimits=(0, 0))
    whole_ticks(axes.xaxis, "iteration")


def draw_waterfalls(places: list[Axes], result: Reconstruction) -> None:
    per_second, label = scaled("dt", "s", result.dt)
    dt, turns = per_second * edges_around(result.dt), edges_around(result.turns)
    for axes, name in zip(places, ("measured", "reconstructed"), strict=True):
        axes.pcolormesh(
            dt,
            turns,
            getattr(result, name),
            cmap="magma",
            vmin=0,
            vmax=result.measured.max(),
            rasterized=True,
        )
        axes.set_title(f"{name.capitalize()} profiles", loc="left", fontsize="medium")
        whole_ticks(axes.yaxis, "turn")
    places[-1].set_xlabel(label)


def describe(result: Reconstruction) -> str:
    parts = [
        f"emittance {result.emittance_rms:.3g} eV s (rms), {result.emittance_90:.3g} eV s (90%)",
        f"dp/p {result.dp_over_p_rms:.3g} (rms)",
        f"discrepancy {result.discrepancy[-1]:.3g}",
    ]
    if np.isfinite(result.intensity):
        parts.append(f"{result.intensity:.3g} particles")
    return "     ".join(parts)


def draw_reconstruction(result: Reconstruction, name: str, axes: Axes | None = None) -> Figure:
    """On the caller's axes it draws only the image."""
    if axes is not None:
        draw_image(axes, result)
        return axes.figure.figure
    figure = pyplot.figure(figsize=(11, 6.6), layout="constrained")
    halves = figure.add_gridspec(1, 2, width_ratios=(3, 2), wspace=0.04)
    grid = halves[0].subgridspec(2, 2, width_ratios=(4, 1.15), height_ratios=(1.15, 4))
    image = figure.add_subplot(grid[1, 0])
    top = figure.add_subplot(grid[0, 0], sharex=image)
    draw_projections(top, figure.add_subplot(grid[1, 1], sharey=image), result)
    draw_image(image, result)
    image.margins(0)
    top.margins(x=0)
    draw_discrepancy(figure.add_subplot(grid[0, 1]), result)
    rows = halves[1].subgridspec(2, 1)
    upper = figure.add_subplot(rows[0])
    upper.tick_params(labelbottom=False)
    draw_waterfalls([upper, figure.add_subplot(rows[1], sharex=upper)], result)
    title = f"frame {result.frame} of {len(result.turns)}, turn {result.turns[result.frame - 1]}"
    figure.suptitle(f"{name}: {title}\n{describe(result)}", parse_math=False, fontsize="medium")
    return figure
