"""Draws a bucket, and the bucket along a run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._bucket import Bucket, Buckets
from ._errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Curve = tuple[Any, str, Any, str]  # x and y, each with its label


def _curves(source: Bucket | Buckets) -> dict[str, Curve]:
    frequency = "synchrotron frequency (Hz)"
    if isinstance(source, Buckets):
        labels = {
            "area": "bucket area (eV s)",
            "half_height": "half height (eV)",
            "synchrotron_frequency": frequency,
        }
        return {name: (source["time"], "time (s)", source[name], of) for name, of in labels.items()}
    orbits, dt = source.orbits(), 1e9 * source.dt
    height = np.where(np.convolve(source.separatrix, [1, 1, 1], "same"), source.separatrix, np.nan)
    return {
        "potential": (dt, "dt (ns)", source.potential, "potential (eV)"),
        "separatrix": (np.r_[dt, dt[::-1]], "dt (ns)", np.r_[height, -height[::-1]], "dE (eV)"),
        "synchrotron_frequency": (
            orbits["emittance"],
            "emittance of the orbit (eV s)",
            orbits["synchrotron_frequency"],
            frequency,
        ),
    }


def draw_buckets(source: Bucket | Buckets, names: Sequence[str], axes: "Axes | None") -> "Figure":
    from matplotlib.figure import Figure

    curves = _curves(source)
    names = names or list(curves)
    if unknown := [name for name in names if name not in curves]:
        raise InputError(f'no panel is called "{unknown[0]}"; there are {list(curves)}')
    if axes is not None and len(names) != 1:
        raise InputError(f"axes take one panel; name one of {list(curves)}")
    if axes is None:
        fresh = Figure(figsize=(4 * len(names), 3.4), layout="constrained")
        panels = list(fresh.subplots(1, len(names), squeeze=False)[0])
    else:
        panels = [axes]
    for panel, name in zip(panels, names, strict=True):
        x, x_label, y, y_label = curves[name]
        panel.plot(x, y)
        panel.set(xlabel=x_label, ylabel=y_label)
    figure: Figure = panels[0].figure.figure
    return figure
