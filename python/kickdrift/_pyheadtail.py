import math
import weakref
from typing import Any

import numpy as np

from ._adapter import Adapter
from ._beam import Beam
from ._errors import InputError
from ._interrupts import held_interrupt
from ._tracker import Element, Lattice, Tracker

SPEED_OF_LIGHT = 299792458.0  # m/s
ELEMENTARY_CHARGE = 1.602176634e-19  # C


class PyHeadtailElement(Adapter):
    """A stretch of a lattice, to put in PyHEADTAIL's `one_turn_map`.

    It counts its calls as turns, in the attribute `turn`, so each bunch needs its own.

    Args:
        lattice: A file, a dict, or a `Tracker` that several stretches share.
        start: The first element of the stretch, by its name or index.
        stop: The element before which the stretch ends. By default it runs to the lattice's end.
        **options: Those of a `Tracker`.
    """

    def __init__(
        self,
        lattice: Lattice | Tracker,
        *,
        start: Element = 0,
        stop: Element | None = None,
        **options: Any,
    ) -> None:
        super().__init__(lattice, start=start, stop=stop, **options)
        self.turn = 0
        self._beams: list[weakref.ref[Any]] = []  # that still exist, the latest last

    def _check_alone(self, beam: Any) -> None:
        if self._beams and self._beams[-1]() is beam:
            return
        if any(earlier() is beam for earlier in self._beams):
            raise InputError("calls count as turns, so give each bunch its own PyHeadtailElement")
        self._beams = [*(earlier for earlier in self._beams if earlier()), weakref.ref(beam)]

    def track(self, beam: Any) -> None:
        """Takes PyHEADTAIL's `Particles` through the stretch once, and removes any lost ones."""
        with held_interrupt():
            self._pass(beam)

    def _pass(self, beam: Any) -> None:
        self._check_alone(beam)
        before = self._check_reference(
            self.turn,
            mass=beam.mass * SPEED_OF_LIGHT**2 / ELEMENTARY_CHARGE,
            charge=beam.charge / ELEMENTARY_CHARGE,
            momentum=beam.p0 * SPEED_OF_LIGHT / ELEMENTARY_CHARGE,
            circumference=beam.circumference,
        )
        self._take_weight(beam.particlenumber_per_mp, beam.macroparticlenumber)
        # The ids count from 1, so a copy of them also serves as the state.
        ids = beam.id.astype(np.int64)
        state = ids if self.tracker._can_lose else None
        others = self._other_columns(beam, px="xp", py="yp")
        arrays = Beam(zeta=beam.z, delta=beam.dp, state=state, ids=ids, **others)
        beam.clean_slices()
        lost = self._track(arrays, self.turn)
        beam.z, beam.dp = arrays.zeta, arrays.delta
        self.turn += 1
        if lost:
            _remove_lost(beam, ids)
        momentum = self.tracker.reference.momentum
        if momentum != before.momentum:
            beam.p0 = momentum * ELEMENTARY_CHARGE / SPEED_OF_LIGHT
            if not self._steps_momenta:
                _damp(beam, math.sqrt(before.momentum / momentum))


def _damp(beam: Any, factor: float) -> None:
    """Adiabatic damping, shared between positions and slopes as PyHEADTAIL's RF does it."""
    for name in {"x", "xp", "y", "yp"} & beam.coords_n_momenta:
        array = getattr(beam, name)
        array *= factor


def _remove_lost(beam: Any, state: Any) -> None:
    on_host = isinstance(state, np.ndarray)
    alive = (state if on_host else state.get()) > 0
    beam.macroparticlenumber = int(alive.sum())
    for name in ("id", *beam.coords_n_momenta):
        array = getattr(beam, name)
        kept = array[: beam.macroparticlenumber]
        if on_host:
            kept[:] = array[alive]
        elif beam.macroparticlenumber:
            kept.set(array.get()[alive])
        setattr(beam, name, kept)
