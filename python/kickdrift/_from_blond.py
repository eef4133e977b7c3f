"""A lattice from BLonD's objects. They are only read, so BLonD itself is not imported."""

import copy
import math
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._blond_values import Item, as_list, is_a, on_host, program
from ._blond_wakes import WakeItem, Wakes
from ._errors import InputError, KickdriftWarning

SPEED_OF_LIGHT = 299792458.0  # m/s
STAYS = 'keep it in the map, and hand over only the wake, with its RFStation and stop="rf_kick"'

# What a RingAndRFTracker may have and a lattice cannot take from it, with the cure.
NOT_CARRIED = {
    "beamFB": f'a beam_feedback; use a "beam_control" element, or {STAYS}',
    "cavityFB": f'a cavity_feedback; use a "beam_loading" element, or {STAYS}',
    "noiseFB": f"a noise_feedback; {STAYS}",
    "interpolation": "interpolation, which takes the RF between bin centres and none outside "
    "them; for the exact kick turn it off, and give the TotalInducedVoltage as induced_voltage",
    "with_xsuite": f"with_xsuite, which leaves out the drift; {STAYS}",
}


def _ring(ring: Any) -> Item:
    orders = [on_host(getattr(ring, f"alpha_{order}")) for order in range(ring.alpha_order + 1)]
    if any((order != order[0]).any() for order in orders):
        raise InputError("the sections differ in momentum compaction; a lattice has one for all")
    momentum = on_host(ring.momentum)
    if ring.n_sections > 1 and np.ptp(momentum) > 0:
        warnings.warn(
            "Kickdrift shares a turn's energy step between the sections by their lengths, which "
            "BLonD does not; the two will differ",
            KickdriftWarning,
            stacklevel=3,
        )
    return {
        "particle": {"mass": float(ring.particle.mass), "charge": float(ring.particle.charge)},
        "circumference": float(ring.ring_circumference),
        "momentum": program(momentum[-1]),
        "momentum_compaction": [program(order[0]) for order in orders],
    }


def _ring_of(stations: list[Any]) -> Any:
    """As much of their Ring as the stations keep."""
    first, length = stations[0], sum(float(station.section_length) for station in stations)
    if not math.isclose(length, first.ring_circumference, rel_tol=1e-9):
        raise InputError(
            f"the sections make up {length:g} m of {first.ring_circumference:g}; give the tracker "
            "of each"
        )
    shared = ("particle", "ring_circumference", "n_turns", "alpha_order")
    own = ("momentum", "alpha_0", "alpha_1", "alpha_2")
    return SimpleNamespace(
        n_sections=len(stations),
        **{key: getattr(first, key) for key in shared},
        **{key: np.array([on_host(getattr(one, key)) for one in stations]) for key in own},
    )


def rf_programs(station: Any, first: int = 0, end: int | None = None) -> NDArray[np.float64]:
    """Frequency, voltage and phase, by system and turn, as BLonD's tracker would meet them."""
    turns = slice(first, end)
    omega = on_host(station.omega_rf_d[:, turns])
    if station.phi_modulation is not None or (on_host(station.omega_rf[:, turns]) != omega).any():
        raise InputError(
            "the RF station has a phase modulation or a frequency offset, whose slip BLonD adds "
            'twice; leave it out, and give the rf_kick a "frequency_offset" or a "phase" program'
        )
    voltage = on_host(station.voltage[:, turns])
    if station.empty and voltage.any():
        raise InputError(
            "the RF station's voltages summed to 0 when it was made, so BLonD never applies them; "
            "set its `empty` to False"
        )
    # The tracker adds these two as it goes.
    phase, coming = on_host(station.phi_rf[:, turns]).copy(), station.counter[0] - first
    phase[:, max(coming + 1, 0) :] += on_host(station.dphi_rf)[:, None]
    if station.phi_noise is not None:
        phase[:, max(coming, 0) :] += on_host(station.phi_noise[:, turns])[:, max(coming, 0) :]
    return np.array([omega, voltage, phase])


def _kicks(station: Any) -> Iterator[Item]:
    omega, voltage, phase = rf_programs(station)
    # A frequency given to the station gathers no phase, just like a harmonic that is not whole.
    speed = SPEED_OF_LIGHT * on_host(station.beta)
    harmonic = omega * station.ring_circumference / (2 * math.pi * speed)
    given = on_host(station.harmonic)
    precision = 8 * np.finfo(station.harmonic.dtype).eps
    for system in range(station.n_rf):
        same = np.allclose(harmonic[system], given[system], rtol=precision, atol=0)
        yield {
            "type": "rf_kick",
            "harmonic": program((given if same else harmonic)[system]),
            "voltage": program(voltage[system]),
            "phase": program(phase[system]),
        }


def _slips(station: Any, turns: slice = slice(None)) -> NDArray[np.float64]:
    """What BLonD takes the slip, the energy step and the beam's reference from."""
    names = ("eta_0", "alpha_0", "alpha_1", "alpha_2", "t_rev", "beta", "energy", "momentum")
    rows = [on_host(getattr(station, name)[turns]) for name in names]
    rows.append(np.full(len(rows[0]), station.length_ratio))
    return np.array(rows)


def _check_station(ring: Any, station: Any) -> None:
    """A lattice derives all of these from the ring's momentum and compaction."""
    section, mass = station.section_index, float(ring.particle.mass)
    momentum, alpha = on_host(ring.momentum[section]), on_host(ring.alpha_0[section])
    energy = np.hypot(momentum, mass)
    derived = {
        "momentum": (momentum, momentum),
        "energy": (energy, energy),
        "beta": (momentum / energy, 1),
        "alpha_0": (alpha, abs(alpha)),
        "eta_0": (alpha - (mass / energy) ** 2, abs(alpha) + (mass / energy) ** 2),
    }
    if ring.n_sections == 1:
        period = ring.ring_circumference / SPEED_OF_LIGHT * energy / momentum
        derived |= {"t_rev": (period, period), "delta_E": (np.diff(energy), energy[1:])}
    for name, (value, scale) in derived.items():
        held = getattr(station, name)
        if (abs(on_host(held) - value) > 64 * np.finfo(held.dtype).eps * scale).any():
            raise InputError(
                f"the RF station's {name} is not that of the ring's momentum and compaction; "
                "make a Ring that has it"
            )


def _check_tracker(tracker: Any) -> None:
    for key, what in NOT_CARRIED.items():
        if getattr(tracker, key):
            raise InputError(f"the tracker has {what}")
    if tracker.solver not in ("simple", "exact"):
        raise InputError(f'cannot model the solver {tracker.solver!r}; use "simple" or "exact"')
    if not np.array_equal(on_host(tracker.acceleration_kick), -on_host(tracker.rf_params.delta_E)):
        raise InputError("the tracker's acceleration_kick is not the ramp's; make a new tracker")


def _tracker_settings(tracker: Any, turns: slice) -> list[Any]:
    keys = (*NOT_CARRIED, "solver", "periodicity", "rf_params")
    kicks = on_host(tracker.acceleration_kick[turns]).tolist()
    return [*(getattr(tracker, key) for key in keys), kicks]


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
    """The objects that a lattice was made from, and what they held then."""

    def __init__(
        self, stations: list[Any], trackers: list[Any], wakes: Wakes | None, solver: str
    ) -> None:
        self.stations, self.trackers, self.wakes, self.solver = stations, trackers, wakes, solver
        for tracker in trackers:
            _check_tracker(tracker)
        self.programs = [rf_programs(station) for station in stations]
        self.slips = [_slips(station) for station in stations]
        self.steps = [on_host(station.delta_E).copy() for station in stations]
        self.settings = [_tracker_settings(tracker, slice(None)) for tracker in trackers]
        self.periodic = any(tracker.periodicity for tracker in trackers)
        elements = list(wakes.elements) if wakes else []
        for station in stations:
            drift = {"solver": self._solver_of(station), "length": float(station.section_length)}
            elements += [*_kicks(station), {"type": "drift", **drift}]
        self.elements: dict[str, Item] = {}
        counts = Counter[str]()
        for element in elements:
            kind = element["type"]
            counts[kind] += 1
            name = kind if counts[kind] == 1 else f"{kind}_{counts[kind]}"
            self.elements[name] = {"type": kind, "name": name} | element

    def _solver_of(self, station: Any) -> str:
        solver = self.solver if station.alpha_order < 2 else "exact"  # as a new tracker decides it
        for tracker in self.trackers:
            solver = tracker.solver if tracker.rf_params is station else solver
        return "linear" if solver == "simple" else "exact"

    def without_rf(self) -> "Origin":
        """For a stretch that leaves the stations to BLonD, whatever it does with them."""
        return Origin([], [], self.wakes, self.solver)

    def as_it_is_now(self, first: int, end: int) -> "Origin":
        wakes = self.wakes
        if wakes and not wakes.hold(first, end):
            wakes = Wakes(wakes.total)
        return Origin(self.stations, self.trackers, wakes, self.solver)

    def can_become(self, later: "Origin") -> bool:
        """A lattice takes its slip from the ring, so it cannot follow an edit of the stations'."""
        return (
            later.elements.keys() == self.elements.keys()
            and later.settings == self.settings
            and all(map(np.array_equal, later.slips + later.steps, self.slips + self.steps))
        )

    def holds(self, first: int, end: int) -> bool:
        """Whether the objects still say the same of those turns."""
        turns, with_next = slice(first, end), slice(first, end + 1)
        return (
            (not self.wakes or self.wakes.hold(first, end))
            and all(
                _tracker_settings(tracker, turns) == [*then[:-1], then[-1][turns]]
                for tracker, then in zip(self.trackers, self.settings, strict=True)
            )
            and all(
                np.array_equal(rf_programs(station, first, end), self.programs[k][..., turns])
                and np.array_equal(_slips(station, with_next), self.slips[k][:, with_next])
                and np.array_equal(on_host(station.delta_E[turns]), self.steps[k][turns])
                for k, station in enumerate(self.stations)
            )
        )


class BlondLattice(dict[str, Any]):
    origin: Origin


def from_blond(
    ring: Any,
    rf_station: Any | Sequence[Any] = None,
    induced_voltage: Any = None,
    *,
    solver: Literal["simple", "exact"] = "simple",
) -> dict[str, Any]:
    """Makes a lattice from the objects of a BLonD script.

    A tracker needs no `Ring` before it, so `from_blond(tracker, induced_voltage)` will do.

    Args:
        ring: BLonD's `Ring`.
        rf_station: A `RingAndRFTracker`, a list of them or a `FullRingAndRF`, whose options are
            carried over or refused. An `RFStation` stands for a tracker with no options.
        induced_voltage: BLonD's `TotalInducedVoltage`, if there are wakes.
        solver: The solver of the drift, where an `RFStation` is given.

    Returns:
        The lattice, as a dict. Its elements are the profile, the impedance, and then each
            station's kicks and drift.
    """
    if not hasattr(ring, "n_sections"):
        if rf_station is not None and induced_voltage is not None:
            raise InputError(f"give a Ring first, not {type(ring).__name__}, or leave it out")
        induced_voltage = induced_voltage if rf_station is None else rf_station
        ring, rf_station = None, ring
    given, trackers = split_sections(rf_station)
    stations = sorted(given, key=lambda station: int(station.section_index))
    ring = _ring_of(stations) if ring is None else ring
    if [station.section_index for station in stations] != list(range(ring.n_sections)):
        raise InputError(f"the ring has {ring.n_sections} section(s); give the RFStation of each")
    if is_a(rf_station, "FullRingAndRF") and given != stations:
        raise InputError("the FullRingAndRF has its sections out of order; sort them by index")
    if solver not in ("simple", "exact"):
        raise InputError(f'cannot model the solver {solver!r}; use "simple" or "exact"')
    if solver == "exact" and any(tracker.solver != solver for tracker in trackers):
        raise InputError("the tracker has another solver, and that is what counts; leave this out")
    if induced_voltage is not None and not is_a(induced_voltage, "TotalInducedVoltage"):
        raise InputError(f"give a TotalInducedVoltage, not {type(induced_voltage).__name__}")
    wakes = None if induced_voltage is None else Wakes(induced_voltage)
    origin = Origin(stations, trackers, wakes, solver)
    if not wakes and any(tracker.totalInducedVoltage for tracker in trackers):
        raise InputError(
            "the tracker has a total_induced_voltage, which it does not apply without "
            "interpolation; if that is in the map, give it as induced_voltage, or else take it out"
        )
    if origin.periodic and ring.n_sections > 1:
        raise InputError("periodicity is for a ring of one section; join the RF in one station")
    lattice = BlondLattice(format=1, ring=_ring(ring), turns=int(ring.n_turns))
    for station in stations:
        _check_station(ring, station)
    if origin.periodic:
        lattice["ring"]["periodic"] = True
    lattice.origin = origin
    lattice["elements"] = copy.deepcopy(list(origin.elements.values()))
    for index in range(len(wakes.elements) if wakes else 0):
        lattice["elements"][index] = WakeItem(lattice["elements"][index])
        lattice["elements"][index].wakes = wakes
    return lattice
