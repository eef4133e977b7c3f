"""Chooses the panels that a run has data for, and lays them out."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import aperture_panels
from .aperture import Aperture, read_aperture
from .axes import has_values
from .bins import draw_head_tail, draw_voltage, draw_waterfall
from .members import draw_member_bins, draw_member_losses, draw_member_series, draw_over_keys
from .opening import open_to_read
from .phase_space import draw_phase_space
from .run import Choice, PlotError, Reconstruction, Run, read_reconstruction, read_run
from .scan import Scan, read_scan
from .series import draw_losses, draw_series
from .tomoscope import draw_reconstruction

Picture = tuple[Figure, list[str]]  # and hints for the user

# A monitor is known by its fields, so that those of other people's plugins are drawn too.
WHOLE_RECORDS = {
    "phase_space": ({"dt", "dE", "separatrix_height"}, draw_phase_space),
    "profile": ({"window_start", "bin_width", "counts"}, draw_waterfall),
    "voltage": ({"window_start", "bin_width", "voltage"}, draw_voltage),
}
HEAD_TAIL = {"head_tail_x": "x", "head_tail_y": "y"}
ORDER = [*WHOLE_RECORDS, *HEAD_TAIL, "mean_dt", "sigma_dt", "emittance", "mean_dE", "sigma_dE"]
ORDER += [f"{figure}_{plane}" for plane in "xy" for figure in ("mean", "sigma", "emittance")]
ORDER += ["losses"]
ON_REQUEST = ("alive", "fwhm_center", "fit_center", "mean_px", "mean_py")
# The field that a panel shows, unless they have the same name.
SHOWN = {"phase_space": "dt", "profile": "counts", "head_tail_x": "mean_x", "head_tail_y": "mean_y"}
# Of a scan: the figures that are drawn only if they differ, or if asked for, and fields of bins.
COUNTS = ("alive", "outside", "waiting", "not_finite")
SCAN_ON_REQUEST = ("lost", "turns_done", "mean_dE", "momentum")
BINNED = {"profile": "counts", "voltage": "voltage"}
HINTS = {
    "phase_space": 'for the phase space, add {"type": "snapshot", "every": 100}',
    "profile": 'for the waterfall, give a profile "record_every": 10',
    "voltage": 'for the induced voltage, give an impedance "record_every": 100',
    "sigma_dt": 'for the moments, add {"type": "moments"}',
    "losses": 'for losses, add {"type": "separatrix"} or a "cut"',
}


class Panel(NamedTuple):
    name: str
    monitor: str
    draw: Callable[[Axes], str]  # returns the title


def place_in_order(name: str) -> tuple[int, str]:
    return [*ORDER, name].index(name), name


def list_panels(run: Run, choice: Choice) -> list[Panel]:
    panels = [] if run.losses is None else [Panel("losses", "", partial(draw_losses, run=run))]
    for monitor in run.monitors:
        draws: dict[str, Callable[..., str]] = {
            name: draw
            for name, (fields, draw) in WHOLE_RECORDS.items()
            if fields <= monitor.fields.keys()
        }
        for name, plane in HEAD_TAIL.items():
            if "profile" in draws and SHOWN[name] in monitor.fields:
                draws[name] = partial(draw_head_tail, plane=plane)
        if not draws:
            draws = {field: partial(draw_series, field=field) for field in monitor.fields}
        for name, draw in draws.items() if len(monitor.turns) else ():
            panels.append(Panel(name, monitor.name, partial(draw, monitor=monitor, choice=choice)))
    return sorted(panels, key=lambda panel: place_in_order(panel.name)[0])


def find_panels(source: str, panels: list[Panel], name: str) -> list[Panel]:
    found = [p for p in panels if name in (p.name, f"{p.monitor}.{p.name}")]
    found = found or [p for p in panels if name == p.monitor and p.name not in ON_REQUEST]
    if not found:
        known = ", ".join(dict.fromkeys(panel.name for panel in panels)) or "none"
        cure = HINTS.get(name, f"there are: {known}")
        raise PlotError(f'{source}: no data for a panel "{name}"; {cure}')
    return found


def is_blank(run: Run, panel: Panel) -> bool:
    if not panel.monitor:
        return not run.losses
    fields = next(monitor.fields for monitor in run.monitors if monitor.name == panel.monitor)
    return not has_values(fields[SHOWN.get(panel.name, panel.name)])


def new_figure(count: int) -> tuple[Figure, list[Axes]]:
    """The first panel, and then the last, is twice as wide if the grid would have a hole."""
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    width, height = (6.4, 4.4) if count == 1 else (4.5, 3.0)  # inches, of a panel
    figure = pyplot.figure(figsize=(width * columns, height * rows + 0.5), layout="constrained")
    grid = figure.add_gridspec(rows, columns, hspace=0.06, wspace=0.04)
    spans = [1] * count
    for index in (0, -1)[: rows * columns - count]:
        spans[index] = 2
    ends = accumulate(spans)
    places = [grid[end - span : end] for span, end in zip(spans, ends, strict=True)]
    return figure, [figure.add_subplot(place) for place in places]


def short_name(file: str) -> str:
    return os.fsencode(Path(file).name).decode(errors="replace")


def draw_panels(panels: list[Panel], known: list[Panel], axes: Axes | None) -> Any:
    if axes is not None and len(panels) > 1:
        listed = ", ".join(f"{p.monitor}.{p.name}".lstrip(".") for p in panels)
        raise PlotError(f"one set of axes takes one panel; name one of: {listed}")
    figure: Any
    figure, places = new_figure(len(panels)) if axes is None else (axes.figure.figure, [axes])
    repeats = Counter(panel.name for panel in known)
    try:
        for panel, place in zip(panels, places, strict=True):
            suffix = f" ({panel.monitor})" if repeats[panel.name] > 1 and panel in known else ""
            place.set_title(
                panel.draw(place) + suffix, loc="left", fontsize="medium", parse_math=False
            )
    except BaseException:
        if axes is None:
            pyplot.close(figure)
        raise
    return figure


def draw_run(run: Run, names: Sequence[str], choice: Choice, axes: Axes | None = None) -> Picture:
    known = list_panels(run, choice)
    recorded = {panel.name for panel in known}
    if names:
        panels = [panel for name in names for panel in find_panels(run.name, known, name)]
    else:
        usual = [panel for panel in known if panel.name not in ON_REQUEST]
        panels = [panel for panel in usual if not is_blank(run, panel)]
        panels = panels or [panel for panel in usual if panel.monitor]  # zeros are a result too
    if not panels:
        cures = "; ".join(hint for name, hint in HINTS.items() if name not in recorded)
        raise PlotError(f"{run.name}: nothing was recorded; {cures}")
    figure = draw_panels(panels, known, axes)
    if axes is None:
        particles = f"{run.particles:,} particles, " if run.particles else ""
        figure.suptitle(f"{short_name(run.name)}: {particles}{run.turns:,} turns", parse_math=False)
    lacks_phase_space = not names and "sigma_dt" in recorded and "phase_space" not in recorded
    return figure, [HINTS["phase_space"]] * lacks_phase_space


def list_scan_panels(scan: Scan, choice: Choice) -> tuple[list[Panel], list[Panel]]:
    """Those that are drawn unasked, and all."""
    usual, known = [], []

    def add(name: str, owner: str, unasked: Any, draw: Any, **arguments: Any) -> None:
        known.append(Panel(name, owner, partial(draw, scan=scan, **arguments)))
        usual.extend(known[-1:] if unasked else [])

    for name, (values, _) in scan.figures.items():
        finite = values[np.isfinite(values)]
        dull = name in COUNTS and len(set(finite)) < 2 and not (name == "alive" and 0 in finite)
        unasked = len(finite) and not dull and name not in SCAN_ON_REQUEST
        add(name, "summary", unasked, draw_over_keys, figure=name)
    recorded = [monitor for monitor in scan.monitors if (monitor.turns >= 0).any()]
    for monitor in sorted(recorded, key=lambda monitor: "bin_width" in monitor.fields):
        kinds = [name for name, (of, _) in WHOLE_RECORDS.items() if of <= monitor.fields.keys()]
        about = {"monitor": monitor, "choice": choice}
        for name in BINNED.keys() & kinds:
            add(name, monitor.name, True, draw_member_bins, field=BINNED[name], **about)
        for name in [] if kinds else sorted(monitor.fields.keys() - {"time"}, key=place_in_order):
            unasked = name not in (*ON_REQUEST, "mean_dE")
            add(name, monitor.name, unasked, draw_member_series, field=name, **about)
    add("losses", "", scan.losses, draw_member_losses)
    return usual, known


def draw_scan(scan: Scan, names: Sequence[str], choice: Choice, axes: Axes | None) -> Picture:
    panels, known = list_scan_panels(scan, choice)
    if names:
        # A figure is meant before the record of the same name, if there is room for one alone.
        found = [find_panels(scan.name, known, name) for name in names]
        lone = axes is not None and len({panel.name for panel in found[0]}) == 1
        panels = [panel for some in found for panel in (some[:1] if lone else some)]
    if not panels:
        raise PlotError(f"{scan.name}: no member has a result yet; draw it later")
    figure = draw_panels(panels, [panel for panel in known if panel.monitor != "summary"], axes)
    if axes is None:
        state = f" ({scan.ending})" * (scan.ending != "finished")
        figure.suptitle(f"{short_name(scan.name)}: {scan.count:,} members{state}", parse_math=False)
    return figure, []


def draw_run_file(
    file: Any, name: str, panels: Sequence[str], choice: Choice, axes: Axes | None
) -> Picture:
    if "members" in file:
        return draw_scan(read_scan(file, name), panels, choice, axes)
    return draw_run(read_run(file, name), panels, choice, axes)


def draw_tomography(
    result: Reconstruction, name: str, panels: Sequence[str], choice: Choice, axes: Axes | None
) -> Picture:
    if panels or choice != Choice():
        raise PlotError(f"{name}: a reconstruction is one picture; name no panel, turn or bunch")
    return draw_reconstruction(result, short_name(name), axes), []


def draw_tomography_file(
    file: Any, name: str, panels: Sequence[str], choice: Choice, axes: Axes | None
) -> Picture:
    return draw_tomography(read_reconstruction(file, name), name, panels, choice, axes)


def draw_aperture(
    found: Aperture, names: Sequence[str], choice: Choice, axes: Axes | None
) -> Picture:
    scan, results = found.scan, found.results
    known = [
        Panel(name, "particles", partial(draw, found=found, choice=choice))
        for name, draw in aperture_panels.PANELS.items()
        if "diffusion" in results or name not in ("diffusion", "tunes")
    ] + [
        Panel(name, "summary", partial(draw_over_keys, scan=scan, figure=name))
        for name in scan.figures
    ]
    usual = {"survival", "diffusion", "tunes", *["acceptance"] * (len(found.places) > 1)}
    if scan.count > 1:
        usual |= {"boundary", "aperture_min", "aperture_mean"}
    panels = [panel for name in names for panel in find_panels(found.name, known, name)]
    figure = draw_panels(panels or [panel for panel in known if panel.name in usual], known, axes)
    if axes is None:
        state = f" ({found.ending})" * (found.ending != "finished")
        figure.suptitle(f"{short_name(found.name)}{state}", parse_math=False)
    return figure, []


def draw_aperture_file(
    file: Any, name: str, panels: Sequence[str], choice: Choice, axes: Axes | None
) -> Picture:
    return draw_aperture(read_aperture(file, name), panels, choice, axes)


# By the attribute "format" of the file.
KINDS = {
    "kickdrift run": draw_run_file,
    "kickdrift aperture": draw_aperture_file,
    "kickdrift tomography": draw_tomography_file,
}


def draw_file(
    name: str, panels: Sequence[str], choice: Choice, axes: Axes | None = None
) -> Picture:
    cure = "name the file of `kickdrift run -o RUN.h5`, or of `scan`, `dynamic-aperture` or `tomo`"
    if not Path(name).exists():
        raise PlotError(f"{name}: no such file")
    try:
        with open_to_read(name) as file:
            draw = KINDS.get(str(file.attrs.get("format")))
            if not draw:
                raise PlotError(f"{name}: not a run file; {cure}")
            return draw(file, name, panels, choice, axes)
    except (OSError, KeyError) as failure:
        raise PlotError(f"{name}: cannot read it as a run file ({failure}); {cure}") from None
