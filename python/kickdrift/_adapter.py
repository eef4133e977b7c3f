"""What the adapters for other codes share."""

import math
import warnings
from typing import Any

from ._beam import Beam
from ._display import Card, Shown, listed
from ._errors import InputError, KickdriftWarning
from ._places import Reference
from ._tracker import Element, Lattice, Progress, Tracker

# Codes differ by this much in their constants: CODATA's proton masses of 2018 and 2022 by 1.4e-9.
TOLERANCE = 1e-8


class Adapter(Shown):
    """The elements from `start` up to and not including `stop`, in each turn of a host code."""

    def __init__(
        self,
        lattice: Lattice | Tracker,
        *,
        start: Element = 0,
        stop: Element | None = None,
        **options: Any,
    ) -> None:
        if isinstance(lattice, Tracker) and options:
            raise TypeError(f"give {', '.join(options)} to the Tracker itself")
        self.tracker = lattice if isinstance(lattice, Tracker) else Tracker(lattice, **options)
        """The `Tracker` that does the work. Use it to change keys and to read monitors."""
        self._start = self.tracker._index(start)
        self._stop = len(self.tracker.elements) if stop is None else self.tracker._index(stop)
        if self._stop <= self._start:
            raise InputError(f"stop ({stop!r}) must come after start ({start!r}) in the lattice")
        self._weight: float | None = None
        self._states_intensity = True  # and has not just taken it from the host

    def _card(self) -> Card:
        stretch = listed(self.tracker.elements[self._start : self._stop])
        return Card(f"{type(self).__name__} of {stretch}")

    def _check_reference(self, turn: int, **host: float) -> Reference:
        """A host and a lattice that describe different rings would give wrong numbers quietly."""
        reference = self.tracker.reference_at((turn, self._start))
        for name, value in host.items():
            if not math.isclose(value, getattr(reference, name), rel_tol=TOLERANCE):
                raise InputError(
                    f"in turn {turn} the host's beam has {name} {value:.12g}, but the lattice has "
                    f"{getattr(reference, name):.12g}; give both the same ring, at that turn"
                )
        return reference

    def _take_weight(self, weight: float, count: int) -> None:
        """Only a change is passed on, so that a weight given to the tracker stays until then."""
        own = self.tracker._intensity
        first = self._weight is None and self.tracker._collective and self._states_intensity
        if first and abs(own - weight * count) > 1e-6 * own:
            warnings.warn(
                f"the lattice's intensity is {own:g}, but the host's beam has {weight * count:g} "
                "particles, and that is what counts; leave the intensity out of the lattice",
                KickdriftWarning,
                stacklevel=3,
            )
        if weight != self._weight and (self._weight is not None or not self.tracker._weight_given):
            self.tracker._native.set_weight(weight)
        self._weight = weight

    def _track(self, beam: Beam, turn: int, turns: int = 1, go_on: Progress | None = None) -> bool:
        """Returns whether any particle was lost."""
        tracker = self.tracker
        # Counting waits for a GPU, so it is left out where nothing can be lost.
        before = tracker.count_losses() if tracker._can_lose else 0
        ends_turn = self._stop == len(tracker._elements)
        end = (turn + turns, 0) if ends_turn else (turn + turns - 1, self._stop)
        tracker._track(beam, (turn, self._start), end, go_on)
        return tracker._can_lose and tracker.count_losses() > before

    def _other_columns(self, host: Any, **renamed: str) -> dict[str, Any]:
        return {name: getattr(host, renamed.get(name, name)) for name in self.tracker.columns[2:]}

    @property
    def _steps_momenta(self) -> bool:
        """Whether the lattice itself rescales px and py on a ramp."""
        return "px" in self.tracker.columns or "py" in self.tracker.columns
