"""A lattice from BLonD's objects. They are only read, so BLonD itself is not imported."""

import copy
import math
import operator
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError, KickdriftWarning

Item = dict[str, Any]

# BLonD takes a wake at the bin centres, and forgets it after each turn.
BLONDS_WAY = {"type": "impedance", "profile": "profile", "sampling": "points", "multi_turn": "none"}


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Sequence) else [value]


def _fetch(array: Any) -> Any:
    return array.get() if hasattr(array, "get") else array


def on_host(array: Any) -> NDArray[np.float64]:
    return np.asarray(_fetch(array), dtype=np.float64)


def _is_a(thing: Any, name: str) -> bool:
    """Subclasses are left out, since they may compute something else."""
    return type(thing).__name__ == name and type(thing).__module__.startswith("blond.")


def _program(by_turn: Any) -> Any:
    """A value for each turn, without the points inside flat stretches."""
    values = on_host(by_turn).ravel()
    changes = np.flatnonzero(np.diff(values))
    if len(changes) == 0:
        return float(values[0])
    turns = np.union1d(changes, changes + 1)
    return {"turn": turns.tolist(), "value": values[turns].tolist()}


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
        "momentum": _program(momentum[-1]),
        "momentum_compaction": [_program(order[0]) for order in orders],
    }


def rf_programs(station: Any, first: int = 0, end: int | None = None) -> NDArray[np.float64]:
    """Frequency, voltage and phase, by system and turn, as BLonD's tracker would meet them."""
    turns = slice(first, end)
    omega = on_host(station.omega_rf_d[:, turns])
    if station.phi_modulation is not None or (on_host(station.omega_rf[:, turns]) != omega).any():
        raise InputError(
            "the RF station has a phase modulation or a frequency offset, whose slip BLonD adds "
            'twice; leave it out, and give the rf_kick a "frequency_offset" or a "phase" program'
        )
    # The tracker adds these two as it goes.
    phase, coming = on_host(station.phi_rf[:, turns]).copy(), station.counter[0] - first
    phase[:, max(coming + 1, 0) :] += on_host(station.dphi_rf)[:, None]
    if station.phi_noise is not None:
        phase[:, max(coming, 0) :] += on_host(station.phi_noise[:, turns])[:, max(coming, 0) :]
    return np.array([omega, on_host(station.voltage[:, turns]), phase])


def _kicks(station: Any) -> Iterator[Item]:
    omega, voltage, phase = rf_programs(station)
    # A frequency given to the station gathers no phase, just like a harmonic that is not whole.
    speed = 299792458.0 * on_host(station.beta)
    harmonic = omega * station.ring_circumference / (2 * math.pi * speed)
    given = on_host(station.harmonic)
    precision = 8 * np.finfo(station.harmonic.dtype).eps
    for system in range(station.n_rf):
        same = np.allclose(harmonic[system], given[system], rtol=precision, atol=0)
        yield {
            "type": "rf_kick",
            "harmonic": _program((given if same else harmonic)[system]),
            "voltage": _program(voltage[system]),
            "phase": _program(phase[system]),
        }


def _sources(source: Any, induced: Any, method: str) -> list[Item]:
    if _is_a(source, "Resonators"):
        kind, key, values = "resonator", "quality_factor", source.Q
    elif _is_a(source, "TravelingWaveCavity"):
        kind, key, values = "travelling_wave", "filling_time", source.a_factor / (2 * math.pi)
    elif _is_a(source, "ResistiveWall") and method == "spectrum":
        sizes = {"radius": source.pipe_radius, "length": source.pipe_length}
        return [{"type": "resistive_wall", **sizes, "conductivity": float(source.conductivity)}]
    else:
        return [_sampled(_duplicate(source), induced, method)]
    return [
        {"type": kind, "shunt_impedance": shunt, "frequency": at, key: value, "method": method}
        for shunt, at, value in zip(
            source.R_S.tolist(), source.frequency_R.tolist(), values.tolist(), strict=True
        )
    ]


def _duplicate(source: Any) -> Any:
    """Sampling changes a source. Its vectorised functions are shared: mpmath's cannot be copied."""
    shared = {id(v): v for v in vars(source).values() if isinstance(v, np.vectorize)}
    return copy.deepcopy(source, shared)


def _sampled(source: Any, induced: Any, method: str) -> Item:
    """Any other source, as a table on BLonD's own grid. A row more keeps rounding off its end."""
    width = induced.profile.bin_size
    if method == "wake":
        time = np.arange(induced.profile.n_slices + 1) * width
        source.wake_calc(time)
        return {"type": "wake_table", "time": time.tolist(), "wake": source.wake.tolist()}
    frequency = np.arange(induced.n_fft // 2 + 2) / (induced.n_fft * width)
    source.imped_calc(frequency)
    parts = {"real": source.impedance.real.tolist(), "imag": source.impedance.imag.tolist()}
    return {"type": "impedance_table", "frequency": frequency.tolist(), **parts}


def _resolution(induced: Any) -> float:
    rest = size = int(induced.n_fft)
    for factor in (2, 3, 5):
        while rest % factor == 0:
            rest //= factor
    if size % 2 or rest != 1:
        raise InputError(
            f"InducedVoltageFreq has an FFT of {size} points, but Kickdrift's are even, with no "
            "prime factor above 5; change its frequency_resolution"
        )
    # Half a point less, so that rounding cannot ask for one more.
    return float(1 / ((size - 0.5) * induced.profile.bin_size))


def _impedances(total: Any) -> list[Item]:
    """One element for each resolution that the spectrum route is asked for."""
    by_resolution: dict[float, list[Item]] = {}
    anywhere: list[Item] = []
    for induced in total.induced_voltage_list:
        if getattr(induced, "multi_turn_wake", False):
            raise InputError("wakes that last several turns are not supported; leave them to BLonD")
        if induced.profile is not total.profile:
            raise InputError("the induced voltages use several profiles; give them one")
        if _is_a(induced, "InducedVoltageTime"):
            for source in induced.wake_source_list:
                anywhere += _sources(source, induced, "wake")
        elif _is_a(induced, "InducedVoltageFreq"):
            group = by_resolution.setdefault(_resolution(induced), [])
            for source in induced.impedance_source_list:
                group += _sources(source, induced, "spectrum")
        elif _is_a(induced, "InductiveImpedance") and induced.deriv_mode == "gradient":
            anywhere.append({"type": "inductive", "z_over_n": _program(induced.Z_over_n)})
        else:
            raise InputError(
                f"cannot model this {type(induced).__name__}; use InducedVoltageTime, "
                'InducedVoltageFreq or InductiveImpedance with "gradient", or leave it to BLonD'
            )
    groups: list[Item] = [
        {"frequency_resolution": resolution, "sources": sources}
        for resolution, sources in by_resolution.items()
    ] or [{"sources": []}]
    groups[0]["sources"] += anywhere
    return [{**BLONDS_WAY, **group} for group in groups if group["sources"]]


def _window(profile: Any) -> Item:
    return {"from": float(profile.cut_left), "to": float(profile.cut_right)}


def _profile(profile: Any) -> Item:
    steps = {getattr(operation, "__name__", "") for operation in profile.operations}
    if steps & {"_slice_smooth", "apply_filter"}:
        raise InputError("the profile is smoothed or filtered; Kickdrift's is a plain histogram")
    return {"type": "profile", "bins": int(profile.n_slices), **_window(profile)}


def _slips(station: Any, turns: slice = slice(None)) -> NDArray[np.float64]:
    """What BLonD's two solvers take the slip from."""
    names = ("eta_0", "alpha_0", "alpha_1", "alpha_2", "t_rev", "beta", "energy")
    return np.array([on_host(getattr(station, name)[turns]) for name in names])


def _spectrum(induced: Any) -> NDArray[np.complex128]:
    values = _fetch(induced.total_impedance)
    return np.array(0 if values is None else values, dtype=np.complex128)


def _is_same_spectrum(one: NDArray[np.complex128], other: NDArray[np.complex128]) -> bool:
    scale = float(np.abs(other).max(initial=0))
    return one.shape == other.shape and np.allclose(one, other, rtol=0, atol=1e-5 * scale)


class Origin:
    """The objects that a lattice was made from, and what they held then."""

    def __init__(self, stations: list[Any], induced: Any, solver: str) -> None:
        self.stations, self.induced, self.solver = stations, induced, solver
        self.programs = [rf_programs(station) for station in stations]
        self.slips = [_slips(station) for station in stations]
        self.wake_marks = self._mark_wakes()
        self.spectra = [_spectrum(part) for part in self._parts("total_impedance")]
        self.inductances = [on_host(part.Z_over_n).copy() for part in self._parts("Z_over_n")]
        elements = [_profile(induced.profile), *_impedances(induced)] if induced else []
        for station in stations:
            linear = solver == "simple" and station.alpha_order < 2  # as BLonD decides it
            drift = {
                "solver": "linear" if linear else "exact",
                "length": float(station.section_length),
            }
            elements += [*_kicks(station), {"type": "drift", **drift}]
        self.elements: dict[str, Item] = {}
        counts = Counter[str]()
        for element in elements:
            kind = element["type"]
            counts[kind] += 1
            name = kind if counts[kind] == 1 else f"{kind}_{counts[kind]}"
            self.elements[name] = {"type": kind, "name": name} | element

    def _parts(self, key: str) -> list[Any]:
        parts = self.induced.induced_voltage_list if self.induced else []
        return [part for part in parts if hasattr(part, key)]

    def without_rf(self) -> "Origin":
        """For a stretch that leaves the stations to BLonD, whatever it does with them."""
        wakes = copy.copy(self)
        wakes.stations, wakes.programs, wakes.slips = [], [], []
        wakes.elements = {
            name: element
            for name, element in self.elements.items()
            if element["type"] not in ("rf_kick", "drift")
        }
        return wakes

    def can_become(self, later: "Origin") -> bool:
        """A lattice takes its slip from the ring, so it cannot follow an edit of the stations'."""
        return later.elements.keys() == self.elements.keys() and all(
            map(np.array_equal, later.slips, self.slips)
        )

    def has_other_spectra_than(self, later: "Origin") -> bool:
        """Though their sources and windows are the same."""
        wakes = [name for name in self.elements if name.startswith(("profile", "impedance"))]
        return all(later.elements[name] == self.elements[name] for name in wakes) and not all(
            map(_is_same_spectrum, later.spectra, self.spectra)
        )

    def _mark_wakes(self) -> list[Any]:
        """BLonD makes these anew whenever it reprocesses a wake or cuts the window anew."""
        if not self.induced:
            return []
        parts = self.induced.induced_voltage_list
        marks = [getattr(part, "Z_over_n", part.total_impedance) for part in parts]
        return [self.induced.profile.bin_centers, *marks]

    def _window_holds(self) -> bool:
        """`track_cuts` moves it in place, which leaves no mark."""
        now = _window(self.induced.profile) if self.induced else {}
        return all(self.elements["profile"][end] == time for end, time in now.items())

    def holds(self, first: int, end: int) -> bool:
        """Whether the objects still say the same of those turns."""
        marks = self._mark_wakes()
        return (
            len(marks) == len(self.wake_marks)
            and all(map(operator.is_, marks, self.wake_marks))
            and self._window_holds()
            and all(
                np.array_equal(rf_programs(station, first, end), then[..., first:end])
                for station, then in zip(self.stations, self.programs, strict=True)
            )
            and all(
                np.array_equal(_slips(station, slice(first, end + 1)), then[:, first : end + 1])
                for station, then in zip(self.stations, self.slips, strict=True)
            )
            and all(
                np.array_equal(on_host(part.Z_over_n[first:end]), then[first:end])
                for part, then in zip(self._parts("Z_over_n"), self.inductances, strict=True)
            )
        )


class BlondLattice(dict[str, Any]):
    origin: Origin


def from_blond(
    ring: Any,
    rf_station: Any | Sequence[Any],
    induced_voltage: Any = None,
    *,
    solver: Literal["simple", "exact"] = "simple",
) -> dict[str, Any]:
    """The lattice of a Ring, its RFStation or a list of them, and a TotalInducedVoltage. Its order
    is profile, impedance, and each station's kicks and drift. `solver` is RingAndRFTracker's."""
    stations = sorted(as_list(rf_station), key=lambda station: int(station.section_index))
    if [station.section_index for station in stations] != list(range(ring.n_sections)):
        raise InputError(f"the ring has {ring.n_sections} section(s); give the RFStation of each")
    if solver not in ("simple", "exact"):
        raise InputError(f'cannot model the solver {solver!r}; use "simple" or "exact"')
    if induced_voltage is not None and not _is_a(induced_voltage, "TotalInducedVoltage"):
        raise InputError(f"give a TotalInducedVoltage, not {type(induced_voltage).__name__}")
    lattice = BlondLattice(format=1, ring=_ring(ring), turns=int(ring.n_turns))
    lattice.origin = Origin(stations, induced_voltage, solver)
    lattice["elements"] = copy.deepcopy(list(lattice.origin.elements.values()))
    return lattice
