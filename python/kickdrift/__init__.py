"""Kickdrift tracks particle beams in rings, on the CPU or a GPU.

    tracker = kickdrift.Tracker("ring.json")
    beam = tracker.make_beam()
    tracker.track(beam, turns=1000, progress=True)
    kickdrift.plot(tracker, beam=beam)

`elements` makes the parts of a lattice, `scan` tracks many settings at once, and `optics` and
`match` work on rings of magnets. Units are SI, with energy in eV, momentum in eV/c and angles in
rad. The manual's page on Python introduces all this.
"""

from . import _native, _packages, elements
from ._aperture import dynamic_aperture, read_aperture
from ._beam import Beam
from ._blond import BlondElement
from ._bucket import Bucket, Buckets
from ._ensemble import Ensemble
from ._errors import Error, InputError, KickdriftWarning, RunError
from ._fit import Fit, fit
from ._from_blond import from_blond
from ._jacobian import jacobian
from ._match import Match, match
from ._optics import import_lattice, optics
from ._optics_table import Optics
from ._places import Position, Reference
from ._plot import plot
from ._plots.run import Reconstruction
from ._pyheadtail import PyHeadtailElement
from ._rates import Estimate, frequency, growth_rate
from ._records import read_run
from ._scan import read_scan, scan
from ._storage import pinned, pinned_zeros
from ._threshold import threshold
from ._tomography import Shot, Tomograph
from ._trace import element
from ._tracker import Tracker
from ._xtrack import XtrackElement

_packages.point_to_nvidia()

__version__ = _native.version
__all__ = [
    "Beam",
    "BlondElement",
    "Bucket",
    "Buckets",
    "Ensemble",
    "Error",
    "Estimate",
    "Fit",
    "InputError",
    "KickdriftWarning",
    "Match",
    "Optics",
    "Position",
    "PyHeadtailElement",
    "Reconstruction",
    "Reference",
    "RunError",
    "Shot",
    "Tomograph",
    "Tracker",
    "XtrackElement",
    "dynamic_aperture",
    "element",
    "elements",
    "fit",
    "frequency",
    "from_blond",
    "growth_rate",
    "import_lattice",
    "jacobian",
    "match",
    "optics",
    "pinned",
    "pinned_zeros",
    "plot",
    "read_aperture",
    "read_run",
    "read_scan",
    "scan",
    "threshold",
]
