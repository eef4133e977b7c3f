"""Shows in BLonD's objects what a `beam_control` has done to their RF."""

import math
from typing import Any

import numpy as np

from ._blond_loops import MEMORY, Loop
from ._blond_values import beside, fetch
from ._errors import InputError
from ._tracker import Tracker


class Steering:
    """Between calls the station holds the loop's corrections, as in BLonD. During one it does not,
    so that what is left is the program and the script's edits."""

    def __init__(self, loop: Loop, name: str, tracker: Tracker) -> None:
        self._loop, self._name, self._tracker = loop, name, tracker
        self._turn: int | None = None
        self._rate = self._gained = 0.0  # the relative change of frequency in that turn; its sum
        self._plain: list[Any] = []
        self._shown: list[Any] = []

    def _present(self) -> tuple[Any, Any, Any]:
        station = self._loop.station
        return station.omega_rf[:, self._turn], station.phi_rf[:, self._turn], station.dphi_rf

    def take_out(self, turns: int) -> None:
        now = self._loop.station.counter[0]
        if turns > 1 and self._tracker.get(f"{self._name}.record_every") != 1:
            raise InputError(
                f"BLonD's station is filled in from the records of {self._name}; leave its "
                '"record_every" at 1, or track one turn in a call'
            )
        if self._turn is None:
            self._loop.check_unused()
            self._turn = now
        elif now != self._turn:
            raise InputError(
                f"the RF station is at turn {now}, but the loops of {self._name} are at turn "
                f"{self._turn}; let this element track every turn, or make the feedback anew"
            )
        for array, plain, shown in zip(self._present(), self._plain, self._shown, strict=False):
            # Exact where nothing has been edited, which taking off the correction would not be.
            array[:] = plain + (array - shown)

    def put_back(self) -> None:
        """Also into the turns that have been tracked since."""
        assert self._turn is not None
        station, first, end = self._loop.station, self._turn, self._loop.station.counter[0]
        rates = [self._rate]
        if end > first + 1:
            shifts = self._tracker.records(self._name)["frequency_shift"][first + 1 - end :]
            rates += (2 * math.pi * shifts / fetch(station.omega_rf[0, first + 1 : end])).tolist()
        if end > first:
            waiting = self._tracker.buffer(self._name, "queue").item((end + 1) % 2)
            rates.append(waiting * float(station.t_rev[end]))
        gained = self._gained + np.cumsum([0, *rates[1:]])
        self._turn, self._rate, self._gained = end, rates[-1], gained.item(-1)
        self._plain = [array.copy() for array in self._present()]
        omega = station.omega_rf[:, first : end + 1]
        phases = station.harmonic[:, :1] * beside(omega, 2 * math.pi * gained)
        omega += omega * beside(omega, np.array(rates))
        station.phi_rf[:, first : end + 1] += phases
        station.dphi_rf += phases[:, -1]
        self._shown = [array.copy() for array in self._present()]
        if end > max(first, self._loop.feedback.delay):
            self._show_signals(end - 1)

    def _show_signals(self, turn: int) -> None:
        """BLonD's monitors read these. The filters' memory is not shown, so none may rely on it."""
        feedback, station = self._loop.feedback, self._loop.station
        phase, radius = self._tracker.buffer(self._name, "signals").tolist()[:2]
        feedback.phi_beam, feedback.drho = phase + math.pi, radius
        feedback.dphi = feedback.phi_beam - station.phi_s[turn]
        if feedback.RFnoise is not None and feedback.machine != "PSB":
            feedback.dphi += feedback.RFnoise.dphi[turn]
        feedback.domega_rf = self._rate * float(self._plain[0][0])
        vars(feedback).update(dict.fromkeys(vars(feedback).keys() & MEMORY, math.nan))
