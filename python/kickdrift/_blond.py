import math
import operator
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ._adapter import Adapter
from ._beam import Beam
from ._blond_knobs import LoopPanel, Panel, StationPanel
from ._blond_loops import LoopItem
from ._blond_origin import Origin, check_tracker, split_sections
from ._blond_rf import advance
from ._blond_steering import Steering
from ._blond_wakes import FITS, WakeItem, Wakes
from ._errors import InputError
from ._interrupts import held_interrupt
from ._places import Reference
from ._tracker import Element, Lattice, Progress, Tracker

WAKE_EDITS = "profile, total_impedance or Z_over_n"
RING = ("mass", "charge", "circumference", "momentum")
_read_bins = operator.itemgetter("bins", "from", "to")
# Making a Reference of the library's numbers would take a tenth of a short turn.
_read_ring, _read_speed = (
    operator.itemgetter(*map(Reference.__match_args__.index, names))
    for names in (RING, ("beta", "gamma", "energy", "momentum"))
)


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
        self._names = set(self.tracker.elements[self._start : self._stop])
        items = [item for item in self.tracker._items if isinstance(item, dict)]
        self._given = {item.get("name"): dict(item) for item in items}
        self._arrays = Beam(dt=beam.dt, dE=beam.dE)
        origin: Origin | None = getattr(lattice, "origin", None)
        self._follows = origin is not None and self._clock in origin.stations
        if not origin or not self._follows:
            origin = Origin(self._stations, [], self._wakes_among(items), "exact")
            origin.loops = {item["name"]: item.loop for item in items if isinstance(item, LoopItem)}
        self._wakes = self._wakes_of_stretch(origin)
        if self._wakes and not self._names.issuperset(self._wakes.lasting):
            raise InputError("the stretch has only some of the impedances; give it all or none")
        self._memories: list[bytes] | None = None
        if not self._stations and not any(name.startswith("rf_kick") for name in self._names):
            origin = Origin([], [], None, origin.solver)  # whatever BLonD does with the stations
        elif any(tracker not in origin.trackers for tracker in trackers):
            raise InputError(
                "the lattice is not the one that from_blond made of this tracker, and may lack its "
                "options; make it so, or give the tracker's RFStation"
            )
        self._origin = origin
        self._panels: list[Panel] = [StationPanel(*kicks) for kicks in origin.kicks]
        self._steerings: list[Steering] = []
        for name, loop in origin.loops.items():
            if loop.station in self._stations:
                if name not in self._names:
                    raise InputError(
                        f'the stretch has RF without its beam_feedback; start it at "{name}"'
                    )
                self._panels.append(LoopPanel(loop, name))
                self._steerings.append(Steering(loop, name, self.tracker))
        self._states_intensity = self.tracker._intensity != getattr(lattice, "intensity", None)

    def _wakes_of_stretch(self, origin: Origin) -> Wakes | None:
        """Without impedances that stay with BLonD, whatever it does with them."""
        wakes = origin.wakes
        if not wakes or any(name in self._names for name in wakes.impedances):
            return wakes
        if any(name in self._names for name in (*wakes.profiles, *origin.loops)):
            return Wakes(None, list(wakes.profiles.values()))
        return None

    def _wakes_among(self, items: list[dict[str, Any]]) -> Wakes | None:
        """Those of this beam that the stretch holds, in a lattice that was built round them."""
        for item in items:
            held = item.get("name") in self._names
            if held and isinstance(item, WakeItem) and item.wakes.beam is self.beam:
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
        if not self._origin.holds(first, end):
            for tracker in self._origin.trackers:
                check_tracker(tracker)
            _refuse_edit("stations, trackers or beam_feedback")
        setter = self._set if self._follows else _refuse_setting
        for panel in self._panels:
            panel.follow(first, end, setter)
        if self._wakes:
            self._follow_wakes(self._wakes, first, end)

    def _set(self, key: str, value: Any) -> None:
        if type(value) is float and math.isfinite(value):  # which changes nothing but itself
            self.tracker._native.set(key, repr(value))
        else:
            self.tracker.set(key, value)

    def _follow_wakes(self, before: Wakes, first: int, end: int) -> None:
        if before.lasting and self._memories is None:
            before.check_unused()
        elif before.lasting and before.read_memories() != self._memories:
            _refuse_edit("multi-turn wakes, as by reprocess or induced_voltage_sum,")
        if before.hold(first, end):
            return
        now = Wakes(before.total, before.pick_ups)
        alike = now.lasting == before.lasting and all(
            now.elements.get(name, {}).keys() == then.keys()
            for name, then in before.elements.items()
        )
        if not self._follows or not alike or len(now.elements) != len(before.elements):
            _refuse_edit(WAKE_EDITS)
        for name, element in now.elements.items():
            then = before.elements[name]
            if changes := {key: value for key, value in element.items() if value != then[key]}:
                self._replace(name, then, changes)
        self._wakes = now

    def _replace(self, name: str, then: dict[str, Any], changes: dict[str, Any]) -> None:
        """In one step, since a window's ends go together. What the user has added stays."""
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
        beam, ring = self.beam, float(self._clock.ring_circumference)
        host = beam.particle.mass, beam.particle.charge, ring, float(beam.momentum)
        if _read_ring(self.tracker._native.reference(turn, self._start)) != host:
            self._check_reference(turn, **dict(zip(RING, host, strict=True)))

    def track(self, turns: int = 1) -> None:
        """Takes BLonD's beam through the stretch.

        Args:
            turns: More than one is much faster, and needs a stretch that is the whole lattice.
        """
        turn = self._clock.counter[0]
        self._check(turn, turns)
        with held_interrupt() as interrupted:
            taken = []
            try:
                for steering in self._steerings:
                    steering.take_out(turns)
                    taken.append(steering)
                self._follow_edits(turn, turn + turns)
                # Functions stop a call in mid-turn, where BLonD's counter cannot.
                stoppable = turns > 1 and not self.tracker._functions
                self._track_beam(turn, turns, (lambda _: not interrupted()) if stoppable else None)
                self._advance(self.tracker.position.turn if turns > 1 else turn + 1)
            finally:
                for steering in taken:
                    steering.put_back()
            if self._wakes:
                self._write_back(self._wakes)

    def _track_beam(self, turn: int, turns: int, go_on: Progress | None) -> None:
        beam, arrays, state = self.beam, self._arrays, self._find_state()
        self._take_weight(beam.ratio, len(beam.dt))
        arrays.dt, arrays.dE, arrays.state, arrays.ids = beam.dt, beam.dE, state, beam.id
        for name in self.tracker.columns[2:]:
            setattr(arrays, name, getattr(beam, name))
        if self._track(arrays, turn, turns, go_on):
            beam.id[state <= 0] = 0
            self._state = None
        beam.dt, beam.dE = arrays.dt, arrays.dE

    def _advance(self, end: int) -> None:
        for station in self._stations:
            advance(station, end)
        if self._stations:
            native, beam = self.tracker._native, self.beam
            beam.beta, beam.gamma, beam.energy, beam.momentum = _read_speed(
                native.reference(*native.position())
            )

    def _write_back(self, wakes: Wakes) -> None:
        """BLonD's monitors and plots read these."""
        for name, profile in wakes.profiles.items():
            if name in self._names and self._has_bins_of(wakes, name):
                _fill(profile.n_macroparticles, self.tracker.buffer(name, "counts"))
                for operation in profile.operations:
                    if operation.__name__ in FITS:
                        operation()
        if not wakes.impedances or not self._has_bins_of(wakes, "profile"):
            return
        if self._names.issuperset(wakes.impedances):
            voltages = [self.tracker.buffer(name, "voltage") for name in wakes.impedances]
            _fill(wakes.total.induced_voltage, sum(voltages[1:], voltages[0]))
        for name in wakes.lasting:
            wakes.write_memory(name, self._given[name], self.tracker)
        self._memories = wakes.read_memories()

    def _has_bins_of(self, wakes: Wakes, name: str) -> bool:
        own, theirs = self._given.get(name, {}), wakes.elements[name]
        return bool((own.get("bins"), own.get("from"), own.get("to")) == _read_bins(theirs))


def _refuse_edit(what: str) -> NoReturn:
    raise InputError(
        f"BLonD's {what} have changed in a way that the lattice cannot follow; make a new "
        "element, from a lattice just as from_blond returns it"
    )


def _refuse_setting(key: str, value: Any) -> None:
    _refuse_edit("stations")


def _fill(target: Any, values: Any) -> None:
    if isinstance(target, np.ndarray):
        target[:] = values
    else:
        target.set(values.astype(target.dtype))
