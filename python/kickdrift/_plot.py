import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ._aperture import unlabel_aperture
from ._beam import Beam
from ._bucket import Bucket, Buckets
from ._bucket_plots import draw_buckets
from ._ensemble import Ensemble
from ._errors import InputError
from ._labels import unlabel_scan
from ._plots.run import Array, Choice, Monitor, PlotError, Reconstruction, Run
from ._tracker import FileName, Tracker

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from xarray import Dataset, DataTree

    Source = FileName | Tracker | Ensemble | DataTree | Dataset | Reconstruction | Bucket | Buckets


def plot(
    source: "Source",
    panels: str | Sequence[str] = (),
    *,
    beam: Beam | None = None,
    turn: int | None = None,
    bunch: int | None = None,
    member: int | None = None,
    axes: "Axes | None" = None,
) -> "Figure":
    """Draws a run, a scan, an aperture or a reconstruction, from its file or from memory.

    Args:
        source: The name of a file, a `Tracker`, an `Ensemble`, the result of `scan` or of
            `dynamic_aperture`, a `Reconstruction`, or a tracker's `bucket` or `buckets`.
        panels: "phase_space", "profile", "voltage", "head_tail_x", "head_tail_y", "losses", a
            field such as "sigma_dt", a monitor, or "MONITOR.PANEL". For a scan, "summary.sigma_dt"
            is that figure over the varied keys. The default is all with something to show.
        beam: A tracker's beam, on the host. Its losses are drawn from that.
        turn: The phase space and the voltage are those nearest to this turn, or else the last.
        bunch: The one bunch of a train to draw.
        member: The member whose particles an aperture's panels show.
        axes: Matplotlib axes of your own, for a single panel.

    Returns:
        The Matplotlib figure.
    """
    # Matplotlib takes longer to load than many a run.
    from ._plots.figure import draw_aperture, draw_file, draw_run, draw_scan, draw_tomography

    names, choice = [panels] if isinstance(panels, str) else panels, Choice(turn, bunch, member)
    if isinstance(source, Bucket | Buckets):
        return draw_buckets(source, names, axes)
    try:
        if isinstance(source, Tracker):
            return draw_run(_run_of(source, beam), names, choice, axes)[0]
        if isinstance(source, Reconstruction):
            return draw_tomography(source, "Reconstruction", names, choice, axes)[0]
        if isinstance(source, str | bytes | os.PathLike):
            return draw_file(os.fspath(source), names, choice, axes)[0]
        if isinstance(source, Ensemble):
            return draw_scan(source._results(), names, choice, axes)[0]
        import xarray

        if isinstance(source, xarray.Dataset):
            return draw_aperture(unlabel_aperture(source), names, choice, axes)[0]
        return draw_scan(unlabel_scan(source), names, choice, axes)[0]
    except PlotError as failure:
        raise InputError(str(failure)) from None


def _run_of(tracker: Tracker, beam: Beam | None) -> Run:
    monitors = []
    for name, units in tracker.monitors.items():
        records = tracker.records(name)
        monitors.append(Monitor(name, records["turn"], {key: records[key] for key in units}, units))
    if beam is None:
        return Run("tracker", None, tracker.position.turn, monitors, None)
    turns, elements = beam.losses()
    losses: dict[str, tuple[Array, Array]] = {
        tracker.elements[index]: np.unique(turns[elements == index], return_counts=True)
        for index in np.unique(elements[(elements >= 0) & (elements < len(tracker.elements))])
    }
    return Run("tracker", len(beam), tracker.position.turn, monitors, losses)
