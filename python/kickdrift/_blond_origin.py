"""The objects of BLonD that a lattice was made from, and what they held then."""

import operator
from typing import Any

import numpy as np

from ._blond_loops import Loop
from ._blond_rf import Kicks
from ._blond_values import STAYS, Item, as_list, is_a, named, numbered, on_host
from ._blond_wakes import Wakes
from ._errors import InputError

# What a RingAndRFTracker may have and a lattice cannot take from it, with the cure.
NOT_CARRIED = {
    "cavityFB": f'a cavity_feedback; use a "cavity_control" element, or {STAYS}',
    "noiseFB": f"a noise_feedback; {STAYS}",
    "interpolation": "interpolation, which takes the RF between bin centres and none outside "
    "them; for the exact kick turn it off, and give the TotalInducedVoltage as induced_voltage",
    "with_xsuite": f"with_xsuite, which leaves out the drift; {STAYS}",
}
_read_options = operator.attrgetter(*NOT_CARRIED, "beamFB", "solver", "periodicity", "rf_params")
_read_kick = operator.attrgetter("acceleration_kick")
# What BLonD takes the slip and the beam's reference from.
_read_slips = operator.attrgetter(
    "eta_0", "alpha_0", "alpha_1", "alpha_2", "t_rev", "beta", "energy", "momentum"
)


def check_tracker(tracker: Any) -> None:
    for key, what in NOT_CARRIED.items():
        if getattr(tracker, key):
            raise InputError(f"the tracker has {what}")
    if tracker.solver not in ("simple", "exact"):
        raise InputError(f'cannot model the solver {tracker.solver!r}; use "simple" or "exact"')
    if not np.array_equal(on_host(tracker.acceleration_kick), -on_host(tracker.rf_params.delta_E)):
        raise InputError("the tracker's acceleration_kick is not the ramp's; make a new tracker")


def split_sections(given: Any) -> tuple[list[Any], list[Any]]:
    """The stations, and the trackers, of any of these or of a FullRingAndRF."""
    sections = as_list(given.ring_and_rf_section if is_a(given, "FullRingAndRF") else given)
    trackers = [section for section in sections if is_a(section, "RingAndRFTracker")]
    for section in sections or [None]:
        if section not in trackers and not hasattr(section, "section_index"):
            raise InputError(
                f"cannot model this {type(section).__name__}; give an RFStation, or BLonD's own "
                "RingAndRFTracker or FullRingAndRF"
            )
    return [one.rf_params if one in trackers else one for one in sections], trackers


class Origin:
    """The elements that stations, trackers and wakes make."""

    def __init__(
        self, stations: list[Any], trackers: list[Any], wakes: Wakes | None, solver: str
    ) -> None:
        self.stations, self.trackers, self.solver = stations, trackers, solver
        for tracker in trackers:
            check_tracker(tracker)
        loops = [Loop(one.beamFB, one.rf_params, stations) for one in trackers if one.beamFB]
        self.wakes = wakes
        self.loops: dict[str, Loop] = {}
        self.kicks: list[tuple[Kicks, list[str]]] = []
        elements = list(self.wakes.elements.values()) if self.wakes else []
        for station in stations:
            elements += self._section(station, [loop for loop in loops if loop.station is station])
        self.elements = named(elements)
        self.periodic = any(tracker.periodicity for tracker in trackers)
        self._options = [_read_options(tracker) for tracker in trackers]
        self._slips = [np.array([*map(on_host, _read_slips(one))]).T.copy() for one in stations]
        self._trackers_of = [[t for t in trackers if t.rf_params is one] for one in stations]
        self._shares = [station.length_ratio for station in stations]
        self._steps = [on_host(station.delta_E).copy() for station in stations]

    def _section(self, station: Any, loops: list[Loop]) -> list[Item]:
        elements, steered = [], {}
        for loop in loops:
            assert self.wakes
            steered = {"loop": numbered("beam_control", len(self.loops))}
            self.loops[steered["loop"]] = loop
            elements.append(loop.element(self.wakes.name_of(loop.feedback.profile)))
        kicks, earlier = Kicks(station), sum(len(names) for _, names in self.kicks)
        self.kicks.append((kicks, [numbered("rf_kick", earlier + k) for k in range(station.n_rf)]))
        drift = {"solver": self._solver_of(station), "length": float(station.section_length)}
        return [*elements, *(one | steered for one in kicks.elements()), {"type": "drift", **drift}]

    def _solver_of(self, station: Any) -> str:
        solver = self.solver if station.alpha_order < 2 else "exact"  # as a new tracker decides it
        for tracker in self.trackers:
            solver = tracker.solver if tracker.rf_params is station else solver
        return "linear" if solver == "simple" else "exact"

    def holds(self, first: int, end: int) -> bool:
        """Whether all that a lattice cannot follow is as it was: the trackers' options, and the
        slip and the ramp, which it takes from its ring."""
        if [*map(_read_options, self.trackers)] != self._options:
            return False
        for k, station in enumerate(self.stations):
            if station.length_ratio != self._shares[k] or not self._keeps_ramp(k, first, end):
                return False
        return all(map(Loop.holds, self.loops.values()))

    def _keeps_ramp(self, section: int, first: int, end: int) -> bool:
        station, slips, steps = self.stations[section], self._slips[section], self._steps[section]
        kicks = [*map(_read_kick, self._trackers_of[section])]
        if end == first + 1 and type(station.t_rev) is np.ndarray:  # a fifth of the time
            arrays, step = _read_slips(station), steps.item(first)
            return (
                [one.item(end) for one in arrays] == slips[end].tolist()
                and [one.item(first) for one in arrays] == slips[first].tolist()
                and station.delta_E.item(first) == step
                and [-kick.item(first) for kick in kicks] == [step] * len(kicks)
            )
        now = np.array([on_host(one[first : end + 1]) for one in _read_slips(station)])
        return (
            np.array_equal(now.T, slips[first : end + 1])
            and np.array_equal(on_host(station.delta_E[first:end]), steps[first:end])
            and all(np.array_equal(on_host(kick[first:end]), -steps[first:end]) for kick in kicks)
        )
