from collections.abc import Sequence
from typing import Any

import numpy as np

from ._adapter import Adapter
from ._beam import Beam
from ._errors import InputError
from ._from_blond import as_list, on_host
from ._tracker import Element, Lattice, Tracker

RF_PROGRAMS = ("voltage", "phi_rf", "omega_rf")


class BlondElement(Adapter):
    """A stretch of a lattice, to put in a BLonD map.

    The turn is the RF station's counter. A stretch with a drift stands in for the trackers of the
    stations given, and advances their counters and the beam's reference as they would.

    BLonD goes on tracking and binning a particle that it has flagged as lost, and so does this,
    unless `freeze_lost` is set. Other keywords go to the Tracker.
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
        super().__init__(lattice, start, stop, **options)
        self.beam = beam
        self._stations = as_list(rf_station)
        self._freeze_lost = freeze_lost
        self._state: Any = None
        self._programs = [
            (station, name, on_host(getattr(station, name)).copy())
            for station in (self._stations if self._has_arc else [])
            for name in RF_PROGRAMS
        ]

    def _check_programs(self, turns: slice) -> None:
        for station, name, then in self._programs:
            if getattr(station, name)[:, turns].tolist() != then[:, turns].tolist():
                raise InputError(
                    f"the RF station's {name} for turn {turns.start} has changed, which the "
                    "lattice does not follow; change it with this element's tracker.set(...)"
                )

    def _find_state(self) -> Any:
        ids = self.beam.id
        if self._freeze_lost:
            return ids
        if self.tracker._can_lose and (
            type(self._state) is not type(ids) or len(self._state) != len(ids)
        ):
            self._state = ids * 0 + 1
        return self._state

    def track(self, turns: int = 1) -> None:
        """Several turns at once are much faster, if the stretch is the whole lattice."""
        beam, first = self.beam, self._stations[0]
        turn = first.counter[0]
        whole = self._stop - self._start == len(self.tracker.elements)
        if turns < 1 or (turns > 1 and not whole):
            raise InputError(f"cannot track {turns} turns; give 1, or more for a whole lattice")
        if self._has_arc and turn + turns > first.n_turns:
            raise InputError(f"BLonD's ring ends after {first.n_turns} turns; give it more")
        if self.tracker._collective and getattr(beam, "_mpi_is_splitted", False):
            raise InputError("the beam is split over MPI ranks, but a collective lattice needs all")
        self._check_reference(
            turn,
            mass=beam.particle.mass,
            charge=beam.particle.charge,
            momentum=float(beam.momentum),
            circumference=float(first.ring_circumference),
        )
        self._check_programs(slice(turn, turn + turns))
        self._take_weight(beam.ratio, len(beam.dt))
        state = self._find_state()
        arrays = Beam(dt=beam.dt, dE=beam.dE, state=state, ids=beam.id, **self._other_columns(beam))
        try:
            if self._track(arrays, turn, turns):
                beam.id[state <= 0] = 0
                self._state = None
        except KeyboardInterrupt:
            if whole and self.tracker.position.turn in range(turn, turn + turns + 1):
                self._advance(self.tracker.position.turn - turn)
            raise
        beam.dt, beam.dE = arrays.dt, arrays.dE
        if self._has_arc:
            self._advance(turns)

    def _advance(self, turns: int) -> None:
        for station in self._stations:
            station.counter[0] += turns
        reference = self.tracker.reference
        for name in ("beta", "gamma", "energy", "momentum"):
            setattr(self.beam, name, getattr(reference, name))
