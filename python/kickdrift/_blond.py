import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._adapter import Adapter
from ._beam import Beam
from ._blond_wakes import FITS, WakeItem, Wakes
from ._errors import InputError
from ._from_blond import Origin, split_sections
from ._interrupts import held_interrupt
from ._tracker import Element, Lattice, Tracker

WAKE_EDITS = "profile, total_impedance or Z_over_n"


class BlondElement(Adapter):
    """A stretch of a lattice, to put in a BLonD map.

    The turn is the RF station's counter. The stretch stands in for the tracker of each station
    whose drift it holds, and advances that station's counter and the beam's reference.

    Args:
        lattice: A file, a dict, or a `Tracker` that several stretches share.
        beam: BLonD's `Beam`.
        rf_station: The tracker that the lattice was made from, or its `RFStation`, or a list of
            them.
        start: The first element of the stretch, by its name or index.
        stop: The element before which the stretch ends. By default it runs to the lattice's end.
        freeze_lost: Leaves out the particles that BLonD has flagged as lost. Otherwise they go on
            being tracked and binned, as in BLonD.
        **options: Those of a `Tracker`.
    """

    def __init__(
        self,
        lattice: Lattice | Tracker,
        beam: Any,
        rf_station: Any | Sequence[Any],
        *,
        start: Element = 0,
        stop: Element | None = None,
        freeze_lost: bool = False,
        **options: Any,
    ) -> None:
        if not isinstance(lattice, Tracker) and beam.dt.dtype == np.float32:
            options.setdefault("precision", "single")
        super().__init__(lattice, start=start, stop=stop, **options)
        self.beam = beam
        stations, trackers = split_sections(rf_station)
        self._stations = self._stations_of_stretch(stations)
        self._clock = (self._stations or stations)[0]
        self._freeze_lost = freeze_lost
        self._state: Any = None
        self._names = self.tracker.elements[self._start : self._stop]
        items = [item for item in self.tracker._items if isinstance(item, dict)]
        self._given = {item.get("name"): dict(item) for item in items}
        origin: Origin | None = getattr(lattice, "origin", None)
        self._follows = origin is not None and self._clock in origin.stations
        if not origin or not self._follows:
            origin = Origin(self._stations, [], self._wakes_among(items), "exact")
        if not self._stations and not any(name.startswith("rf_kick") for name in self._names):
            origin = origin.without_rf()
        elif any(tracker not in origin.trackers for tracker in trackers):
            raise InputError(
                "the lattice is not the one that from_blond made of this tracker, and may lack its "
                "options; make it so, or give the tracker's RFStation"
            )
        self._origin = origin

    def _wakes_among(self, items: list[dict[str, Any]]) -> Wakes | None:
        """Those of this beam that the stretch holds, in a lattice that was built round them."""
        for item in items:
            held = item.get("name") in self._names
            if held and isinstance(item, WakeItem) and item.wakes.total.beam is self.beam:
                return item.wakes
        return None

    def _stations_of_stretch(self, stations: list[Any]) -> list[Any]:
        lengths = self.tracker._arc_lengths
        arcs = [index for index, length in enumerate(lengths) if length]
        own = [section for section, index in enumerate(arcs) if self._start <= index < self._stop]
        if len(own) < len(arcs):
            stations = [station for station in stations if station.section_index in own]
        held = sum(lengths[self._start : self._stop])
        given = sum(float(station.section_length) for station in stations)
        if not math.isclose(held, given, rel_tol=1e-9):
            raise InputError(
                f"the stretch has {held:g} m of drifts, but their RF stations have {given:g} m; "
                "give the station of each"
            )
        return stations

    def _follow_edits(self, first: int, end: int) -> None:
        before = self._origin
        now = before.as_it_is_now(first, end)
        if not self._follows or not before.can_become(now):
            what = "stations or trackers" if now.wakes is before.wakes else WAKE_EDITS
            raise InputError(
                f"BLonD's {what} have changed in a way that the lattice cannot follow; make a new "
                "element, from a lattice just as from_blond returns it"
            )
        for name, element in now.elements.items():
            changed = [key for key in element if element[key] != before.elements[name].get(key)]
            if changed and element["type"] != "rf_kick":
                self._replace(name, {key: element[key] for key in changed})
            elif changed:
                for key in changed:
                    self.tracker.set(f"{name}.{key}", element[key])
        self._origin = now

    def _replace(self, name: str, changes: dict[str, Any]) -> None:
        """In one step, since a window's ends go together. What the user has added stays."""
        then = self._origin.elements[name]
        given = self._given.get(name, then)
        for key in changes:
            if given.get(key) != then.get(key):
                raise InputError(
                    f'BLonD has changed the "{key}" of {name}, by its {WAKE_EDITS}, which the '
                    "lattice has its own of; put what you added into an element of its own"
                )
        self.tracker.set(f"elements[{self.tracker._index(name)}]", given | changes)
        self._given[name] = given | changes

    def _find_state(self) -> Any:
        ids = self.beam.id
        if self._freeze_lost:
            return ids
        if self.tracker._can_lose and (
            type(self._state) is not type(ids) or len(self._state) != len(ids)
        ):
            self._state = ids * 0 + 1
        return self._state

    def _check(self, turn: int, turns: int) -> None:
        whole = self._stop - self._start == len(self.tracker.elements)
        if turns < 1 or (turns > 1 and not whole):
            raise InputError(f"cannot track {turns} turns; give 1, or more for a whole lattice")
        if self._stations and turn + turns > self._clock.n_turns:
            raise InputError(f"BLonD's ring ends after {self._clock.n_turns} turns; give it more")
        if self.tracker._collective and getattr(self.beam, "_mpi_is_splitted", False):
            raise InputError("the beam is split over MPI ranks, but a collective lattice needs all")
        self._check_reference(
            turn,
            mass=self.beam.particle.mass,
            charge=self.beam.particle.charge,
            momentum=float(self.beam.momentum),
            circumference=float(self._clock.ring_circumference),
        )

    def track(self, turns: int = 1) -> None:
        """Takes BLonD's beam through the stretch.

        Args:
            turns: More than one is much faster, and needs a stretch that is the whole lattice.
        """
        beam, turn = self.beam, self._clock.counter[0]
        self._check(turn, turns)
        with held_interrupt() as interrupted:
            if not self._origin.holds(turn, turn + turns):
                self._follow_edits(turn, turn + turns)
            self._take_weight(beam.ratio, len(beam.dt))
            state, others = self._find_state(), self._other_columns(beam)
            arrays = Beam(dt=beam.dt, dE=beam.dE, state=state, ids=beam.id, **others)

            def go_on(_: int) -> bool:
                return not interrupted()

            # Functions stop a call in mid-turn, where BLonD's counter cannot.
            stoppable = turns > 1 and not self.tracker._functions
            if self._track(arrays, turn, turns, go_on if stoppable else None):
                beam.id[state <= 0] = 0
                self._state = None
            beam.dt, beam.dE = arrays.dt, arrays.dE
            self._advance(turn, self.tracker.position.turn if turns > 1 else turn + 1)
            self._write_back_wake()

    def _advance(self, first: int, end: int) -> None:
        for station in self._stations:
            station.counter[0] += end - first
            station.phi_rf[:, first + 1 : end + 1] += station.dphi_rf[:, None]
            if station.phi_noise is not None:
                station.phi_rf[:, first:end] += station.phi_noise[:, first:end]
        if self._stations:
            reference = self.tracker.reference
            for name in ("beta", "gamma", "energy", "momentum"):
                setattr(self.beam, name, getattr(reference, name))

    def _write_back_wake(self) -> None:
        """BLonD's monitors and plots read these."""
        origin = self._origin
        if not origin.wakes or not self._has_blonds_bins():
            return
        total = origin.wakes.total
        wakes = [name for name in origin.elements if name.startswith("impedance")]
        if "profile" in self._names:
            _fill(total.profile.n_macroparticles, self.tracker.buffer("profile", "counts"))
            for operation in total.profile.operations:
                if operation.__name__ in FITS:
                    operation()
        if wakes and all(name in self._names for name in wakes):
            _fill(
                total.induced_voltage, sum(self.tracker.buffer(name, "voltage") for name in wakes)
            )

    def _has_blonds_bins(self) -> bool:
        own, theirs = self._given.get("profile", {}), self._origin.elements["profile"]
        return all(own.get(key) == theirs[key] for key in ("bins", "from", "to"))


def _fill(target: Any, values: Any) -> None:
    if isinstance(target, np.ndarray):
        target[:] = values
    else:
        target.set(values.astype(target.dtype))
