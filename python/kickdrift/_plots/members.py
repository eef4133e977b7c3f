"""What is drawn of a scan: figures over the varied keys, and records coloured by member."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize

from .axes import RoomyLocator, add_colour_bar, say, scaled, whole_ticks
from .bins import read_windows
from .run import Array, Choice, Monitor
from .scan import Key, Scan
from .series import name_field, read_line

MOST_LINES, MOST_NAMED, MOST_TICKS, LONGEST_WORD = 64, 6, 12, 24
LINE_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0, 0.86, 256)))


class Scale(NamedTuple):
    """How an axis of members, or all of them, lie along an axis of the picture."""

    label: str
    places: Array
    names: list[str]
    kind: str  # "linear", "log", "count" or "words"


def _names(key: Key) -> list[str]:
    """Long values, such as programs, go by their numbers."""
    if key.values.dtype.kind == "f":
        return [f"{value:.5g}" for value in key.values]
    numbers = {value: number for number, value in enumerate(dict.fromkeys(key.values))}
    if max(map(len, numbers)) > LONGEST_WORD:
        return [f"value {numbers[value]}" for value in key.values]
    return [value.replace("$", r"\$") for value in key.values]


def _scale_of(key: Key) -> Scale:
    names, values = _names(key), key.values
    if values.dtype.kind != "f":
        words = list(dict.fromkeys(values))
        places = {word: place for place, word in enumerate(words)}
        return Scale(key.name, np.array([places[value] for value in values]), names, "words")
    distinct = np.unique(values)
    wide = len(distinct) > 2 and distinct[0] > 0 and distinct[-1] >= 10 * distinct[0]
    steps = np.diff(distinct)
    return Scale(key.name, values, names, "log" if wide and steps[-1] > 4 * steps[0] else "linear")


def _varied(scan: Scan) -> list[Key]:
    return [key for key in scan.keys if len(set(key.values)) > 1]


def _counting(label: str, count: int, keys: list[Key]) -> Scale:
    rows = range(count if count <= MOST_NAMED else 0)
    names = [", ".join(_names(key)[row] for key in keys[:3]) or str(row) for row in rows]
    return Scale(label, np.arange(count), names, "count")


def _axis_scale(scan: Scan, axis: int) -> Scale:
    keys = [key for key in _varied(scan) if key.axis == axis]
    if len(keys) == 1 and len(set(keys[0].values)) == len(keys[0].values):
        return _scale_of(keys[0])
    return _counting("member" if len(scan.shape) == 1 else "row", scan.shape[axis], keys)


def _set_axis(axes: Axes, which: str, scale: Scale) -> None:
    axis = getattr(axes, f"{which}axis")
    if scale.kind == "log":
        axes.set(**{f"{which}scale": "log"})
    elif scale.kind == "linear":
        axis.set_major_locator(RoomyLocator(8))
    elif scale.kind == "count":
        whole_ticks(axis, "")
    elif scale.kind == "words":
        places, first = np.unique(scale.places, return_index=True)
        step, names = -(-len(places) // MOST_TICKS), [scale.names[index] for index in first]
        tilted = which == "x" and sum(map(len, names[::step])) > 36
        style = {"rotation": 25, "ha": "right"} if tilted else {}
        axis.set_ticks(places[::step], names[::step], fontsize="small", **style)
    axis.set_label_text(scale.label, parse_math=False)


def _colours(scale: Scale) -> ScalarMappable:
    norm = LogNorm if scale.kind == "log" else Normalize
    return ScalarMappable(norm(scale.places.min(), scale.places.max()), LINE_COLOURS)


def _some(count: int) -> Array:
    return np.linspace(0, count - 1, min(count, MOST_LINES)).round().astype(int)


def _explain_colours(axes: Axes, scale: Scale, lines: dict[int, Any], title: str) -> None:
    if len(scale.places) > MOST_NAMED:
        add_colour_bar(
            axes, _colours(scale), scale.label + " (its place)" * (scale.kind == "words")
        )
    elif len(scale.places) > 1 and lines:
        names = [f" {scale.names[index]}" for index in lines]  # "_x" would be hidden
        legend = axes.legend(lines.values(), names, fontsize="x-small", title_fontsize="x-small")
        legend.set_title(title.replace("$", r"\$"))


def _edges(scale: Scale) -> Array:
    centers = np.sort(np.log(scale.places) if scale.kind == "log" else scale.places)
    padded = np.r_[2 * centers[0] - centers[1], centers, 2 * centers[-1] - centers[-2]]
    edges: Array = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if scale.kind == "log" else edges


def _draw_curves(axes: Axes, along: Scale, across: Scale | None, values: Array) -> None:
    """`values` is [along, across, the rest], and the rest gives a mean and a band."""
    order, lines = np.argsort(along.places, kind="stable"), {}
    joined = along.kind in ("linear", "log")
    for index in _some(values.shape[1]):
        colour = _colours(across).to_rgba(across.places[index]) if across else "C0"
        part = np.ma.masked_invalid(values[order, index])
        x, style = along.places[order], "o" if not joined else ".-" if len(order) < 60 else "-"
        (lines[index],) = axes.plot(x, part.mean(1).filled(np.nan), style, color=colour, ms=5)
        if part.shape[1] > 1:
            low, high = part.min(1).filled(np.nan), part.max(1).filled(np.nan)
            (axes.fill_between if joined else axes.vlines)(x, low, high, color=colour, alpha=0.2)
    if across:
        _explain_colours(axes, across, lines, across.label)
    axes.update_datalim(np.c_[along.places, along.places], updatey=False)  # members without a value
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(alpha=0.25)


def draw_over_keys(axes: Axes, scan: Scan, figure: str) -> str:
    (title, label), (values, unit) = name_field(figure), scan.figures[figure]
    factor, label = scaled(label, unit, values)
    title += " at the end" * (scan.ending == "finished")
    values, varied = factor * values, _varied(scan)
    long = [axis for axis, rows in enumerate(scan.shape) if rows > 1] or [0]
    scales = {axis: _axis_scale(scan, axis) for axis in long}
    if len(long) == 1 and len(varied) == 2:  # a table, whose rows lie anywhere on the map
        along, up = map(_scale_of, varied)
        colours = colormaps["viridis"].with_extremes(bad="0.8")
        dots = axes.scatter(along.places, up.places, c=values, cmap=colours, plotnonfinite=True)
        add_colour_bar(axes, dots, label)
        _set_axis(axes, "y", up)
    elif len(long) == 2 and all(scale.kind != "words" for scale in scales.values()):
        along, up = scales.values()
        grid = values.reshape(len(along.places), -1)[np.argsort(along.places)]
        grid = grid[:, np.argsort(up.places)]
        axes.set_facecolor("0.8")  # of members without a value
        mesh = axes.pcolormesh(_edges(along), _edges(up), grid.T, rasterized=True)
        add_colour_bar(axes, mesh, label)
        _set_axis(axes, "y", up)
    else:
        # Numbers go along the curves before words do, and seeds are the first to be averaged.
        seeds = {axis: scale.label.endswith("seed") for axis, scale in scales.items()}
        long.sort(key=lambda axis: (seeds[axis], scales[axis].kind == "words", -scan.shape[axis]))
        along, across = scales[long[0]], scales[long[1]] if long[1:] else None
        grid = np.moveaxis(values.reshape(scan.shape), long, range(len(long)))
        curves = len(across.places) if across else 1
        _draw_curves(axes, along, across, grid.reshape(len(grid), curves, -1))
        axes.set_ylabel(label, parse_math=False)
        if long[2:]:
            others = scales[long[2]].label if len(long) == 3 else f"{len(long) - 2} more keys"
            title += f"\nmean and range over {others}"
    _set_axis(axes, "x", along)
    return title


Line = tuple[Array, Array]


def draw_lines(
    axes: Axes, scan: Scan, read: Callable[[int], Line], x: tuple[str, str], y: tuple[str, str]
) -> None:
    """A line for each member, or for some of very many. `x` and `y` are a label and a unit."""
    keys = [key._replace(values=scan.of_members(key)) for key in _varied(scan)]
    scale = _scale_of(keys[0]) if len(keys) == 1 else _counting("member", scan.count, keys)
    read_lines = {member: read(member) for member in _some(scan.count)}
    per_x, x_label = scaled(*x, *(line[0] for line in read_lines.values()))
    per_y, y_label = scaled(*y, *(line[1] for line in read_lines.values()))
    lines = {}
    for member, (along, values) in read_lines.items():
        colour, marker = _colours(scale).to_rgba(scale.places[member]), "." * (len(along) < 3)
        (lines[member],) = axes.plot(
            per_x * along, per_y * values, lw=0.8, color=colour, marker=marker
        )
    _explain_colours(axes, scale, lines, "\n".join(key.name for key in keys[:3]))
    whole_ticks(axes.xaxis, x_label) if x_label == "turn" else axes.set_xlabel(x_label)
    axes.set_ylabel(y_label, parse_math=False)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.margins(x=0)
    axes.grid(alpha=0.25)


def draw_member_series(axes: Axes, scan: Scan, monitor: Monitor, choice: Choice, field: str) -> str:
    data, (title, label) = monitor.fields[field], name_field(field)
    bunches = data.shape[2] if data.ndim > 2 else 1
    bunch = choice.among(bunches)[0] if data.ndim > 2 else 0

    def read(member: int) -> Line:
        values = data[member, :, bunch] if data.ndim > 2 else data[member]
        # Members may record in different turns.
        there = (monitor.turns[member] >= 0) & ~np.isnan(values)
        return read_line(monitor.turns[member][there], values[there], 0)

    draw_lines(axes, scan, read, ("turn", ""), (label, monitor.units[field]))
    return f"{title}, bunch {bunch}" if bunches > 1 else title


def draw_member_bins(axes: Axes, scan: Scan, monitor: Monitor, choice: Choice, field: str) -> str:
    windows, turns = monitor.fields["window_start"].shape[2], set()
    bunch = choice.among(windows)[0]

    def read(member: int) -> Line:
        rows = np.flatnonzero(~np.isnan(monitor.fields["bin_width"][member]))
        if not len(rows):
            return np.zeros(0), np.zeros(0)
        row = rows[choice.row(monitor.turns[member][rows])]
        turns.add(monitor.turns[member][row])
        # A member with fewer windows or bins than others has NaN after its own.
        record = {name: data[member, row] for name, data in monitor.fields.items()}
        own = {name: [data[~np.isnan(data)]] for name, data in record.items()}
        starts, width, values = read_windows(Monitor("", rows, own, {}), field, 0)
        if bunch >= len(starts):
            return np.zeros(0), np.zeros(0)
        return starts[bunch] + width * (np.arange(values.shape[1]) + 0.5), values[bunch]

    title, label = (
        ("Induced voltage", field) if field == "voltage" else ("Profile", "macroparticles in a bin")
    )
    draw_lines(axes, scan, read, ("dt", "s"), (label, monitor.units[field]))
    title = f"{title} in turn {turns.pop()}" if len(turns) == 1 else title
    return f"{title}, bunch {bunch}" if windows > 1 else title


def draw_member_losses(axes: Axes, scan: Scan) -> str:
    done = scan.figures.get("turns_done", (np.zeros(scan.count), ""))[0]

    def read(member: int) -> Line:
        turns, counts = np.hstack([[of[0][member], of[1][member]] for of in scan.losses.values()])
        order = np.argsort(turns)[np.sort(turns) >= 0]
        steps = np.r_[0, turns[order], np.fmax(done[member], turns.max(initial=0))]
        return np.repeat(steps, 2)[1:-1], np.repeat(np.r_[0, np.cumsum(counts[order])], 2)

    if scan.losses:
        draw_lines(axes, scan, read, ("turn", ""), ("macroparticles lost", ""))
    else:
        say(axes, "no particle was lost")
    return "Losses"
