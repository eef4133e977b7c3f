import math
import weakref
from typing import Any

import numpy as np

from ._adapter import Adapter
from ._beam import Beam
from ._errors import InputError
from ._interrupts import held_interrupt

LOST_ON_APERTURE, LOST_LONGITUDINALLY, SPARE_SLOT = 0, -2, -999_999_999  # xtrack's states


class XtrackElement(Adapter):
    """A stretch of a lattice, to put in an xtrack `Line` as a thin element.

    The turn is the particles' `at_turn`.

    Args:
        lattice: A file, a dict, or a `Tracker` that several stretches share.
        start: The first element of the stretch, by its name or index.
        stop: The element before which the stretch ends. By default it runs to the lattice's end.
        **options: Those of a `Tracker`.
    """

    iscollective = True
    """Tells xtrack to call it with all particles at once."""
    _last_turn = 0
    _last_particles: "weakref.ref[Any] | None" = None

    def _starts_run(self, particles: Any, turn: int) -> bool:
        """The element may stand in a line several times, so turn 0 alone does not say."""
        known = self._last_particles is not None and self._last_particles() is particles
        first = self._last_particles is None
        starts = first or turn < self._last_turn or (turn == 0 and not known)
        self._last_turn, self._last_particles = turn, weakref.ref(particles)
        return starts

    def _weigh(self, weight: float, count: int, new_run: bool) -> None:
        """A weight of 1 is xtrack's default, and says nothing of the intensity."""
        if weight != 1:
            self._take_weight(weight, count)
        elif math.isnan(self.tracker._intensity) and not self.tracker._weight_given:
            raise InputError(
                'the lattice is collective; give the particles a "weight", or it an intensity'
            )
        elif new_run and not self.tracker._weight_given:
            self.tracker._native.set_macroparticles(count)
            self._weight = None

    def track(self, particles: Any) -> None:
        """Takes xtrack's `Particles` through the stretch once."""
        with held_interrupt():
            self._pass(particles)

    def _pass(self, particles: Any) -> None:
        alive = particles.state > 0
        count = int(alive.sum())
        if count == 0:
            return

        def shared(name: str) -> float:
            values = getattr(particles, name)
            values = values if count == len(alive) else values[alive]
            low, high = float(values.min()), float(values.max())
            if high - low > 1e-12 * abs(high):
                raise InputError(
                    f"the particles' {name} runs from {low:.15g} to {high:.15g}, but Kickdrift "
                    "needs one value for all"
                )
            return high

        if shared("chi") != 1 or shared("charge_ratio") != 1:
            raise InputError("the particles are not of the reference's species; make them so")
        turn = int(shared("at_turn"))
        before = self._check_reference(
            turn, mass=float(particles.mass0), charge=float(particles.q0), momentum=shared("p0c")
        )
        if self.tracker._collective:
            weight, new_run = shared("weight"), self._starts_run(particles, turn)
            # Only a run's start uses the total. The lost count too, so that it does not matter
            # where in the line the element stands.
            recount = new_run and count < len(alive)
            total = int((particles.state != SPARE_SLOT).sum()) if recount else count
            self._weigh(weight, total, new_run)
        arrays = Beam(
            zeta=particles.zeta,
            delta=particles.delta,
            state=particles.state,
            ids=particles.particle_id,
            **self._other_columns(particles),
        )
        # To Kickdrift that state would mean a particle that awaits its injection.
        gone = particles.state == LOST_LONGITUDINALLY if count < len(alive) else slice(0)
        particles.state[gone] = LOST_ON_APERTURE
        try:
            self._track(arrays, turn)
        finally:
            particles.state[gone] = LOST_LONGITUDINALLY
        self._write_back(particles, arrays, alive, before.momentum)

    def _write_back(self, particles: Any, arrays: Beam, alive: Any, before: float) -> None:
        """Brings what xtrack derives from delta and from the reference up to date."""
        after = self.tracker.reference.momentum
        if after != before:
            particles.update_p0c(alive * 0.0 + after)
        if after != before and not self._steps_momenta:
            particles.px[alive] *= before / after
            particles.py[alive] *= before / after
        particles.zeta = arrays.zeta
        with np.errstate(invalid="ignore", divide="ignore"):  # it also computes for the lost
            particles.update_delta(arrays.delta.copy())
        lost = alive & (particles.state <= 0)
        if lost.any():
            transverse = "x" in self.tracker.columns
            particles.state[lost] = LOST_ON_APERTURE if transverse else LOST_LONGITUDINALLY
            if isinstance(lost, np.ndarray):
                particles.reorganize()
