"""Shows in BLonD's objects what a `beam_control` has done to their RF."""

import math

import numpy as np

from ._blond_loops import BLONDS_WAY, MEMORY, Loop
from ._blond_values import beside, fetch, on_host
from ._errors import InputError
from ._tracker import Tracker


class Steering:
    """Between calls the station holds the loop's corrections, as in BLonD. During one it does not,
    so that what is left is the program and the script's edits."""

    def __init__(self, loop: Loop, name: str, tracker: Tracker) -> None:
        self._loop, self._name, self._tracker = loop, name, tracker
        for key in ("delay", "advance"):
            if tracker.get(f"{name}.{key}") != BLONDS_WAY[key]:
                raise InputError(
                    f'BLonD\'s station cannot show a loop with another "{key}" than its own; leave '
                    f"that of {name} as it was, or run the lattice by itself"
                )
        self._angles = (2 * math.pi * on_host(loop.station.harmonic[:, 0])).tolist()  # in a turn
        self._unknown = dict.fromkeys(vars(loop.feedback).keys() & MEMORY, math.nan)
        self._turn: int | None = None
        self._rate = self._gained = 0.0  # the relative change of frequency in that turn; its sum
        # Of each system in that turn: omega_rf, phi_rf and dphi_rf, without the loop and with it.
        self._left: dict[int, tuple[tuple[float, ...], tuple[float, ...]]] = {}

    def _read(self, system: int) -> tuple[float, float, float]:
        station, at = self._loop.station, (system, self._turn)
        return (
            float(station.omega_rf[at]),
            float(station.phi_rf[at]),
            float(station.dphi_rf[system]),
        )

    def _write(self, system: int, omega: float, phase: float, gathered: float) -> None:
        station, at = self._loop.station, (system, self._turn)
        station.omega_rf[at], station.phi_rf[at], station.dphi_rf[system] = omega, phase, gathered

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
        # Exact where nothing has been edited, which taking off the correction would not be.
        for system, (plain, shown) in self._left.items():
            found = self._read(system)
            self._write(
                system,
                plain[0] + (found[0] - shown[0]),
                plain[1] + (found[1] - shown[1]),
                plain[2] + (found[2] - shown[2]),
            )

    def put_back(self) -> None:
        """Also into the turns that have been tracked since."""
        assert self._turn is not None
        station, first, end = self._loop.station, self._turn, self._loop.station.counter[0]
        if end > first + 1:
            self._fill_in(first, end)
        elif end > first:
            for system, angle in enumerate(self._angles):
                station.omega_rf[system, first] *= 1 + self._rate
                station.phi_rf[system, first] += angle * self._gained
        if end > first:
            waiting = self._tracker.buffer(self._name, "queue").item((end + 1) % 2)
            self._turn, self._rate = end, waiting * float(station.t_rev[end])
            self._gained += self._rate
        for system, angle in enumerate(self._angles):
            omega, phase, gathered = plain = self._read(system)
            lead = angle * self._gained
            self._write(system, omega * (1 + self._rate), phase + lead, gathered + lead)
            self._left[system] = plain, self._read(system)
        if end > max(first, self._loop.feedback.delay):
            self._show_signals(end - 1)

    def _fill_in(self, first: int, end: int) -> None:
        station = self._loop.station
        omega = station.omega_rf[:, first:end]
        shifts = self._tracker.records(self._name)["frequency_shift"][first + 1 - end :]
        rates = np.append(self._rate, 2 * math.pi * shifts / fetch(omega[0, 1:]))
        gained = np.cumsum(np.append(self._gained, rates[1:]))
        omega *= beside(omega, 1 + rates)
        station.phi_rf[:, first:end] += beside(omega, np.outer(self._angles, gained))
        self._gained = gained.item(-1)

    def _show_signals(self, turn: int) -> None:
        """BLonD's monitors read these. The filters' memory is not shown, so none may rely on it."""
        feedback, station = self._loop.feedback, self._loop.station
        phase, radius = self._tracker.buffer(self._name, "signals").tolist()[:2]
        feedback.phi_beam, feedback.drho = phase + math.pi, radius
        feedback.dphi = feedback.phi_beam - station.phi_s[turn]
        if feedback.RFnoise is not None and feedback.machine != "PSB":
            feedback.dphi += feedback.RFnoise.dphi[turn]
        feedback.domega_rf = self._rate * self._left[0][0][0]
        vars(feedback).update(self._unknown)
