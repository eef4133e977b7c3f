import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ._beam import Beam
from ._ensemble import Ensemble
from ._errors import InputError
from ._labels import unlabel_scan
from ._plots.run import Array, Choice, Monitor, PlotError, Reconstruction, Run
from ._tracker import FileName, Tracker

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from xarray import DataTree


def plot(
    source: "FileName | Tracker | Ensemble | DataTree | Reconstruction",
    panels: str | Sequence[str] = (),
    *,
    beam: Beam | None = None,
    turn: int | None = None,
    bunch: int | None = None,
    axes: "Axes | None" = None,
) -> "Figure":
    """Draws a run, a scan or a reconstruction, from its file or from memory; returns the figure.

    `panels` are "phase_space", "profile", "voltage", "head_tail_x", "head_tail_y", "losses", a
    field such as "sigma_dt", a monitor, or "MONITOR.PANEL"; by default all that have something to
    show. A single one may go on your own `axes`. Phase space and voltage are those nearest to
    `turn`, or the last. `bunch` picks one of a train. For the losses of a tracker, give its `beam`,
    on the host. Of a scan, "summary.sigma_dt" is that figure over the varied keys.
    """
    # Matplotlib takes longer to load than many a run.
    from ._plots.figure import draw_file, draw_run, draw_scan, draw_tomography

    names, choice = [panels] if isinstance(panels, str) else panels, Choice(turn, bunch)
    try:
        if isinstance(source, Tracker):
            return draw_run(_run_of(source, beam), names, choice, axes)[0]
        if isinstance(source, Reconstruction):
            return draw_tomography(source, "Reconstruction", names, choice, axes)[0]
        if isinstance(source, str | bytes | os.PathLike):
            return draw_file(os.fspath(source), names, choice, axes)[0]
        scan = source._results() if isinstance(source, Ensemble) else unlabel_scan(source)
        return draw_scan(scan, names, choice, axes)[0]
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
