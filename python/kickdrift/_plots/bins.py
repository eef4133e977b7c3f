"""Records on the bins of a profile: the waterfall, the induced voltage and head-tail traces."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from .axes import FEW, MOST_COLUMNS, add_colour_bar, edges_around, scaled, some_rows, whole_ticks
from .run import Array, Choice, Monitor

TRACES = 20  # records that are laid over each other


def read_windows(monitor: Monitor, field: str, row: int) -> tuple[Array, float, Array]:
    """The start of each window, the bins' width, and a row of values for each window."""
    starts = monitor.fields["window_start"][row]
    values = monitor.fields[field][row].reshape(len(starts), -1)
    return starts, monitor.fields["bin_width"][row], values


def draw_waterfall(axes: Axes, monitor: Monitor, choice: Choice) -> str:
    windows = monitor.fields["window_start"].shape[1]
    chosen, rows = choice.among(windows), some_rows(len(monitor.turns))
    averaged = len(chosen) > FEW
    bins = monitor.fields["counts"].shape[1] // windows
    cuts = np.r_[0 : bins : -(-bins // MOST_COLUMNS), bins]
    edges, counts = [], []
    for row in rows:
        starts, width, values = read_windows(monitor, "counts", row)
        values = values.mean(axis=0, keepdims=True) if averaged else values[chosen]
        edges.append(starts[chosen[: len(values)], None] + width * cuts)
        counts.append(np.add.reduceat(values, cuts[:-1], axis=1) / np.diff(cuts))
    times, image = np.array(edges), np.array(counts)
    # Each record is a strip with edges of its own, since the window may follow the RF.
    turns = np.repeat(edges_around(monitor.turns[rows]), 2)[1:-1]
    per_second, label = scaled("dt", "s", times)
    for window in range(times.shape[1]):
        x = per_second * np.repeat(times[:, window], 2, axis=0)
        mesh = axes.pcolormesh(
            x,
            np.broadcast_to(turns[:, None], x.shape),
            np.repeat(image[:, window], 2, axis=0)[:-1],
            vmin=0,
            vmax=image.max() or 1,
            cmap="magma",
            rasterized=True,
        )
    add_colour_bar(axes, mesh, "macroparticles in a bin")
    axes.set_xlabel(label)
    whole_ticks(axes.yaxis, "turn")
    if averaged:
        return f"Profile, mean of {windows} bunches"
    return "Profile" if choice.bunch is None or windows == 1 else f"Profile, bunch {choice.bunch}"


def draw_voltage(axes: Axes, monitor: Monitor, choice: Choice) -> str:
    row = choice.row(monitor.turns)
    chosen = choice.among(monitor.fields["window_start"].shape[1])
    lines = {}
    if len(chosen) > 1:
        starts, width, values = read_windows(monitor, "voltage", row)
        dt = starts[0] + width * (np.arange(values.shape[1]) + 0.5)
        for bunch in np.linspace(0, len(chosen) - 1, min(len(chosen), FEW)).round().astype(int):
            lines[f"bunch {bunch}"] = dt, values[bunch]
        title = f"Induced voltage in turn {monitor.turns[row]}"
    else:
        for shown in sorted({0, row}):
            starts, width, values = read_windows(monitor, "voltage", shown)
            dt = starts[chosen[0]] + width * (np.arange(values.shape[1]) + 0.5)
            lines[f"turn {monitor.turns[shown]}"] = dt, values[chosen[0]]
        title = "Induced voltage" if len(starts) == 1 else f"Induced voltage, bunch {chosen[0]}"
    per_second, dt_label = scaled("dt", "s", *(dt for dt, _ in lines.values()))
    per_volt, label = scaled("voltage", "V", *(voltage for _, voltage in lines.values()))
    for name, (dt, voltage) in lines.items():
        axes.plot(per_second * dt, per_volt * voltage, lw=1.2, label=name)
    axes.set(xlabel=dt_label, ylabel=label)
    axes.margins(x=0)
    axes.grid(alpha=0.25)
    axes.legend(fontsize="small")
    return title


def draw_head_tail(axes: Axes, monitor: Monitor, choice: Choice, plane: str) -> str:
    """As a wide-band pick-up sees the bunch: each slice's centroid, weighted by its charge."""
    last = choice.row(monitor.turns)
    rows = range(max(last + 1 - TRACES, 0), last + 1)
    bunch = choice.among(monitor.fields["window_start"].shape[1])[0]
    times, signals = [], []
    for row in rows:
        starts, width, counts = read_windows(monitor, "counts", row)
        centroids = np.nan_to_num(read_windows(monitor, f"mean_{plane}", row)[2][bunch])
        times.append(starts[bunch] + width * (np.arange(len(centroids)) + 0.5))
        signals.append(centroids * counts[bunch] / (counts[bunch].max() or 1))
    per_second, dt_label = scaled("dt", "s", times)
    per_metre, label = scaled(f"mean {plane}, weighted by charge", "m", signals)
    colours = colormaps["viridis"](np.linspace(0.9, 0, len(rows)))
    for dt, signal, colour in zip(times, signals, colours, strict=True):
        axes.plot(per_second * dt, per_metre * signal, lw=0.9, color=colour)
    axes.set(xlabel=dt_label, ylabel=label)
    axes.margins(x=0)
    axes.grid(alpha=0.25)
    return f"Head-tail signal in {plane}, turns {monitor.turns[rows[0]]} to {monitor.turns[last]}"
