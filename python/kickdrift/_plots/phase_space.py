"""A snapshot's particles, and the separatrix of that turn."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from .axes import FEW, say, scaled
from .run import Array, Choice, Monitor

STRAYS = 0.005  # share of the particles on each side that may lie outside the picture


class Separatrix(NamedTuple):
    start: float  # s
    period: float  # s
    center: float  # eV
    height: Array  # eV

    def widen(self, low: float, high: float) -> tuple[float, float]:
        """To the ends of the buckets that these times lie in."""
        points = len(self.height)
        around = np.minimum(np.roll(self.height, 1), np.roll(self.height, -1))
        ends = np.flatnonzero((self.height <= around) & (self.height < 0.05 * self.height.max()))
        if len(ends) == 0:
            return low, high
        times = self.start + self.period * ends / points
        return low - ((low - times) % self.period).min(), high + (
            (times - high) % self.period
        ).min()

    def outline(self, low: float, high: float) -> tuple[Array, Array]:
        """One line for both halves, with NaN between the buckets."""
        step = self.period / len(self.height)
        index = np.arange(np.floor((low - self.start) / step), (high - self.start) / step + 1)
        height = self.height[index.astype(np.int64) % len(self.height)]
        height = np.where(np.convolve(height, np.ones(3))[1:-1] > 0, height, np.nan)
        dt = self.start + index * step
        return np.r_[dt, np.nan, dt], self.center + np.r_[height, np.nan, -height]


def bulk(values: Array) -> tuple[float, float]:
    low, high = np.quantile(values, [STRAYS, 1 - STRAYS], method="nearest")
    return float(low), float(high)


def crowding(dt: Array, dE: Array, ranges: list[tuple[float, float]]) -> Array:
    """For each particle a smoothed count of its neighbours."""
    bins = int(np.clip(np.sqrt(len(dt)), 8, 200))
    counts, times, energies = np.histogram2d(dt, dE, bins, ranges)
    for axis in (0, 1) * 4:
        counts = np.apply_along_axis(np.convolve, axis, counts, [1, 2, 1], "same")
    near: Array = counts[np.digitize(dt, times[1:-1]), np.digitize(dE, energies[1:-1])]
    return near


def pick_bunches(dt: Array, bucket: Separatrix, choice: Choice) -> tuple[Array, str]:
    """A long train is laid into one period. Other bunches than the chosen one become NaN."""
    low, high = bulk(dt)
    if choice.bunch is None and high - low < FEW * bucket.period:
        return dt, ""
    mean_phase = np.angle(np.exp(2j * np.pi * dt / bucket.period).sum())
    period = np.floor(dt / bucket.period - mean_phase / (2 * np.pi) + 0.5)
    periods, counts = np.unique(period, return_counts=True)
    filled = periods[counts >= 0.02 * counts.max()]
    if choice.bunch is None:
        return dt - (period - filled[0]) * bucket.period, ", buckets overlaid"
    chosen = filled[choice.among(len(filled))[0]]
    return np.where(period == chosen, dt, np.nan), f", bunch {choice.bunch}"


def draw_phase_space(axes: Axes, monitor: Monitor, choice: Choice) -> str:
    row = choice.row(monitor.turns)
    while choice.turn is None and row > 0 and np.isnan(monitor.fields["dt"][row]).all():
        row -= 1  # to the last that was seen of a beam that is lost
    fields = {name: data[row] for name, data in monitor.fields.items()}
    bucket = Separatrix(*(fields[f"separatrix_{name}"] for name in Separatrix._fields))
    title = f"Phase space in turn {monitor.turns[row]}"
    alive = np.isfinite(fields["dt"])
    if not alive.any():
        say(axes, "no particle is alive")
        axes.set(xlabel="dt", ylabel="dE", xticks=[], yticks=[])
        return title
    dt, remark = pick_bunches(fields["dt"][alive], bucket, choice)
    dt, dE = dt[np.isfinite(dt)], fields["dE"][alive][np.isfinite(dt)]

    (early, late), (low, high) = bulk(dt), bulk(dE)
    first, last = bucket.widen(early, late)
    if 0 < late - early < 0.1 * (last - first):  # or it would be a mere line
        first, last = 2 * early - late, 2 * late - early
    margin = 0.05 * (last - first) or bucket.period / 2
    times = first - margin, last + margin
    line_dt, line_dE = bucket.outline(*times)
    shown = np.r_[low, high, line_dE[np.isfinite(line_dE)]]
    margin = 0.08 * np.ptp(shown) or 1.0
    energies = shown.min() - margin, shown.max() + 2 * margin

    per_second, dt_label = scaled("dt", "s", times)
    per_eV, dE_label = scaled("dE", "eV", energies)
    near = crowding(dt, dE, [times, energies])
    order = np.argsort(near, kind="stable")
    axes.scatter(
        per_second * dt[order],
        per_eV * dE[order],
        c=near[order],
        s=float(np.clip(15000 / len(dt), 0.5, 12)),
        vmin=0,
        linewidths=0,
        rasterized=True,
    )
    if np.isfinite(line_dE).any():
        axes.plot(per_second * line_dt, per_eV * line_dE, color="C3", lw=1.2, label="RF bucket")
        upper, lower = line_dE[: len(line_dE) // 2], line_dE[len(line_dE) // 2 + 1 :]
        dt = per_second * line_dt[: len(upper)]
        axes.fill_between(dt, per_eV * lower, per_eV * upper, color="0.93", lw=0, zorder=0)
        axes.legend(loc="upper right", frameon=False, fontsize="small", borderaxespad=0.1)
    axes.set(xlabel=dt_label, ylabel=dE_label)
    axes.set(xlim=per_second * np.array(times), ylim=per_eV * np.array(energies))
    return title + remark
