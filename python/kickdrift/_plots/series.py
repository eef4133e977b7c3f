"""What is drawn against the turn: any field of any monitor, and the losses."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .axes import FEW, add_colour_bar, edges_around, say, scaled, some_rows, whole_ticks
from .run import Array, Choice, Monitor, Run

MOST_POINTS = 8000
MOST_ELEMENTS = 5  # in the legend of losses

# The title and the axis of the fields that are known.
NAMES = {
    "mean_dt": ("Centroid", "mean dt"),
    "mean_dE": ("Mean energy offset", "mean dE"),
    "sigma_dt": ("Bunch length", "rms dt"),
    "sigma_dE": ("Energy spread", "rms dE"),
    "emittance": ("Emittance", "rms emittance"),
    "fwhm": ("Bunch length at half maximum", "FWHM"),
    "fit_sigma": ("Bunch length by a Gaussian fit", "sigma"),
    "mean_x": ("Horizontal centroid", "mean x"),
    "mean_y": ("Vertical centroid", "mean y"),
    "sigma_x": ("Horizontal size", "rms x"),
    "sigma_y": ("Vertical size", "rms y"),
    "emittance_x": ("Horizontal emittance", "rms emittance"),
    "emittance_y": ("Vertical emittance", "rms emittance"),
    "aperture_min": ("Least aperture", "amplitude"),
    "aperture_mean": ("Mean aperture", "amplitude"),
    "delta_low": ("Momentum acceptance below", "relative momentum"),
    "delta_high": ("Momentum acceptance above", "relative momentum"),
    "alive": ("Survivors", "macroparticles"),
}
# Bunches differ in these by far more than they move.
POSITIONS = ("mean_dt", "fwhm_center", "fit_center")


def read_line(turns: Array, data: Any, column: int) -> tuple[Array, Array]:
    """Of a long series the extremes of each stretch, so that oscillations keep their envelope."""
    values = data[:] if data.ndim == 1 else data[:, column]
    if len(values) <= MOST_POINTS:
        return turns, values
    starts = np.arange(0, len(values), -(-2 * len(values) // MOST_POINTS))
    extremes = np.c_[np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]
    return np.repeat(turns[starts], 2), extremes.ravel()


def from_first(values: Array) -> Array:
    """Less each column's first finite value, since a bunch may be injected late."""
    first = np.isfinite(values).argmax(axis=0)[None]
    moved: Array = values - np.take_along_axis(values, first, axis=0)
    return moved


def width_for(values: Array) -> float:
    """In points. A line that swings very often is thin, or it would fill its envelope."""
    finite = values[np.isfinite(values)]
    return 0.6 if len(finite) and np.abs(np.diff(finite)).sum() > 15 * np.ptp(finite) else 1.3


def name_field(field: str) -> tuple[str, str]:
    words = field.replace("_", " ")
    return NAMES.get(field, (words[:1].upper() + words[1:], words))


def draw_series(axes: Axes, monitor: Monitor, choice: Choice, field: str) -> str:
    data, unit = monitor.fields[field], monitor.units[field]
    title, label = name_field(field)
    chosen = choice.among(data.shape[1]) if data.ndim > 1 else [0]
    relative = field in POSITIONS and len(chosen) > 1
    label = f"change of {label}" if relative else label
    whole_ticks(axes.xaxis, "turn")
    if len(chosen) > FEW:
        rows = some_rows(len(monitor.turns))
        values = np.array([data[row] for row in rows])
        values = from_first(values) if relative else values
        factor, label = scaled(label, unit, values)
        reach = factor * np.abs(values[np.isfinite(values)]).max(initial=0)
        signed = relative or field in ("mean_dE", "mean_x", "mean_px", "mean_y", "mean_py")
        mesh = axes.pcolormesh(
            edges_around(monitor.turns[rows]),
            np.arange(len(chosen) + 1) - 0.5,
            factor * values.T,
            cmap="RdBu_r" if signed else "viridis",
            vmin=-reach if signed else None,
            vmax=reach if signed else None,
            rasterized=True,
        )
        add_colour_bar(axes, mesh, label)
        whole_ticks(axes.yaxis, "bunch")
        return title
    lines = [read_line(monitor.turns, data, bunch) for bunch in chosen]
    lines = [(turns, from_first(values) if relative else values) for turns, values in lines]
    factor, label = scaled(label, unit, *(values for _, values in lines))
    marker = "." if len(monitor.turns) < 30 else ""
    for bunch, (turns, values) in zip(chosen, lines, strict=True):
        axes.plot(
            turns, factor * values, lw=width_for(values), marker=marker, label=f"bunch {bunch}"
        )
    if data.ndim > 1 and data.shape[1] > 1:
        axes.legend(fontsize="small")
    axes.set_ylabel(label, parse_math=False)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.margins(x=0)
    axes.grid(alpha=0.25)
    return title


def draw_losses(axes: Axes, run: Run) -> str:
    ranked = sorted((run.losses or {}).items(), key=lambda item: -item[1][1].sum())
    if len(ranked) > MOST_ELEMENTS:
        others = np.concatenate([np.array(losses) for _, losses in ranked[MOST_ELEMENTS - 1 :]], 1)
        others = others[:, np.argsort(others[0])]
        ranked[MOST_ELEMENTS - 1 :] = [("others", (others[0], others[1]))]
    share = 100 / (run.particles or 1)
    lines = []
    for _, (turns, counts) in ranked:
        lost = share * np.cumsum(counts)
        lines += axes.step(np.r_[0, turns, run.turns], np.r_[0, lost, lost[-1]], where="post")
    if ranked:
        # As labels, names would be hidden by a leading underscore, or taken for formulas.
        legend = axes.legend(lines, ["."] * len(lines), fontsize="small")
        for text, line, (name, (_, counts)) in zip(legend.get_texts(), lines, ranked, strict=True):
            line.set_label(f"{name}: {counts.sum()}")
            text.set(text=line.get_label(), parse_math=False)
    else:
        say(axes, "no particle was lost")
    whole_ticks(axes.xaxis, "turn")
    axes.set(ylabel="lost (% of the beam)", xlim=(0, max(run.turns, 1)), ylim=(0, None))
    axes.grid(alpha=0.25)
    return "Losses"
