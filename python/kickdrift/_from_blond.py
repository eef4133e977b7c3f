"""A lattice from BLonD's objects. They are only read, so BLonD itself is not imported."""

import copy
import math
import warnings
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from ._blond_loops import LoopItem
from ._blond_origin import Origin, split_sections
from ._blond_rf import SPEED_OF_LIGHT
from ._blond_values import Item, is_a, on_host, program
from ._blond_wakes import WakeItem, Wakes
from ._errors import InputError, KickdriftWarning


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


class BlondLattice(dict[str, Any]):
    origin: Origin
    intensity: float | None = None  # as it was converted


def _copy_of(name: str, origin: Origin) -> Item:
    element = copy.deepcopy(origin.elements[name])
    if origin.wakes and name in origin.wakes.elements:
        element = WakeItem(element)
        element.wakes = origin.wakes
    elif name in origin.loops:
        element = LoopItem(element)
        element.loop = origin.loops[name]
    return element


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
            station's beam control, kicks and drift. Its beam has only BLonD's intensity.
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
    pick_ups = [one.beamFB.profile for one in trackers if is_a(one.beamFB, "BeamFeedback")]
    wakes = Wakes(induced_voltage, pick_ups) if induced_voltage or pick_ups else None
    if wakes:
        wakes.check_unused()
    origin = Origin(stations, trackers, wakes, solver)
    if not induced_voltage and any(tracker.totalInducedVoltage for tracker in trackers):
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
    if owner := induced_voltage or next(iter(trackers), None):
        lattice.intensity = float(owner.beam.ratio * len(owner.beam.dt))
        lattice["beam"] = {"intensity": lattice.intensity}
    lattice["elements"] = [_copy_of(name, origin) for name in origin.elements]
    return lattice
