"""Units and thinning, which all panels share."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .run import Array

PREFIXES = dict(zip(range(-5, 5), [*"fpnµm", "", *"kMGT"], strict=True))
FEW = 4  # bunches that are shown one by one
MOST_ROWS, MOST_COLUMNS = 500, 2000  # of an image


def scaled(label: str, unit: str, *values: Any) -> tuple[float, str]:
    """The factor that brings these values to a handy multiple of the unit, and the axis label."""
    if unit not in ("s", "eV", "eV s", "V", "A", "W", "Hz", "m", "rad"):
        return 1, f"{label} ({unit})" if unit not in ("", "1") else label
    sizes = np.abs(np.concatenate([np.ravel(part) for part in values]))
    largest = sizes[np.isfinite(sizes)].max(initial=0)
    # People say 0.4 ns and 0.03 eV s, but 400 MeV.
    least, highest = {"s": (0.1, 0), "eV s": (0.01, 0)}.get(unit, (1, 4))
    power = min(max(math.floor(math.log10(largest / least) / 3), -5), highest) if largest else 0
    if unit == "s" and 1e-7 <= largest < 2e-6:  # and 500 ns
        power = -3
    return 1e3**-power, f"{label} ({PREFIXES[power]}{unit})"


def some_rows(count: int) -> list[int]:
    """Evenly spread, with the first and the last."""
    return [round(row) for row in np.linspace(0, count - 1, min(count, MOST_ROWS))]


def has_values(data: Any) -> bool:
    """False for records that are all 0 or NaN, as the signal of a loop that is off."""
    rows = [data[:]] if data.ndim == 1 else (data[row] for row in some_rows(len(data)))
    return any(np.nan_to_num(values).any() for values in rows)


def edges_around(centers: Array) -> Array:
    if len(centers) == 1:
        return np.array([centers[0] - 0.5, centers[0] + 0.5])
    middles = (centers[1:] + centers[:-1]) / 2
    return np.concatenate([centers[:1], middles, centers[-1:]])


class RoomyLocator(MaxNLocator):
    """Takes fewer ticks until their labels fit side by side. Matplotlib's own choice allows for
    about four digits."""

    def __init__(self, most: int, **options: Any) -> None:
        super().__init__(most, steps=[1, 2, 5, 10], **options)
        self.most = most

    def __call__(self) -> Any:
        axis: Any = self.axis
        low, high = axis.get_view_interval()
        digits = 4.5 * axis.get_tick_space()  # that go along the axis; a space is three ems
        for count in range(self.most, 0, -1):
            self.set_params(nbins=count)
            ticks = self.tick_values(low, high)
            longest = max(map(len, axis.get_major_formatter().format_ticks(ticks)))
            room = digits * np.diff(ticks).min(initial=np.inf) / abs(high - low)
            if axis.axis_name == "y" or room >= longest + 1:
                break
        return ticks


def whole_ticks(axis: Any, label: str) -> None:
    axis.set_label_text(label)
    axis.set_major_locator(RoomyLocator(5, integer=True, min_n_ticks=1))


def add_colour_bar(axes: Axes, image: Any, label: str) -> None:
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.02, 0, 0.035, 1)))
    bar.set_label(label, parse_math=False)


def say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", color="0.4", transform=axes.transAxes)
