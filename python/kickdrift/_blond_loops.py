"""A `beam_control` from BLonD's BeamFeedback.

Each machine is a function from the feedback to the keys that may follow a program. `turns` is one
turn or an array of them, so the same function makes the lattice and notices an edit.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, NoReturn, Self

import numpy as np

from ._blond_rf import gathered_phases
from ._blond_values import STAYS, Item, fetch, is_a, on_host, program
from ._errors import InputError

# BLonD measures from the wave's zero crossing, and moves the next turn's frequency and phase.
BLONDS_WAY = {"detector": "crossing", "delay": 1, "advance": "before"}
# The high-pass of the PSB's phase loop, which BLonD takes whatever its `coefficients` are.
PSB_INPUT, PSB_LAST_INPUT, PSB_LAST_OUTPUT = 0.99901903, -0.99901003, 0.99803799
MEMORY = ("lhc_y", "dphi_sum", "dphi_av_prev", "domega_PL", "domega_RL", "dR_over_R_prev")
FIXED = ("machine", "delay", "alpha", "profile", "rf_station", "noiseFB")
NEAR = 1e-3  # a beam_control takes RF systems this near in frequency for one


def _refuse(what: str, cure: str = "") -> NoReturn:
    raise InputError(f"the beam_feedback {what}; {cure}{', or ' if cure else ''}{STAYS}")


def _at(values: Any, turns: Any) -> Any:
    return values[turns] if type(values) is np.ndarray else fetch(values[turns])


def _any(flags: Any) -> bool:
    return bool(flags.any() if type(flags) is np.ndarray else flags)


class Loop:
    """A BeamFeedback and the keys of its element."""

    def __init__(self, feedback: Any, station: Any, stations: list[Any]) -> None:
        if not is_a(feedback, "BeamFeedback"):
            _refuse(f"is a {type(feedback).__name__}, and not BLonD's own BeamFeedback")
        self.feedback, self.station = feedback, station
        self._harmonic = float(on_host(station.harmonic)[0, 0])
        self._check(stations)
        self._machine: Callable[[Loop, Any], Item] = MACHINES[feedback.machine]
        self._fixed: Item = {"first_turn": int(feedback.delay)} if feedback.delay else {}
        self._read_settings = operator.attrgetter(*FIXED)
        if feedback.machine == "SPS_RL":
            self._fixed["radial_pick_up"] = "all"
            self._read_settings = operator.attrgetter(*FIXED, "sample_dE")
        if feedback.machine == "PSB":
            self._plan_updates()
        self._settings = self._read_settings(feedback)
        self.programs = self.values(np.arange(station.n_turns))
        for key, values in self.programs.items():
            if not np.isfinite(values).all():
                _refuse(f'gives a "{key}" that is not finite', "check its gains and coefficients")

    def __deepcopy__(self, memo: Any) -> Self:
        """A copy of a lattice still stands for the script's own objects."""
        return self

    def _check(self, stations: list[Any]) -> None:
        feedback, station = self.feedback, self.station
        if feedback.machine not in MACHINES:
            _refuse(f"has the machine {feedback.machine!r}", f"use one of {', '.join(MACHINES)}")
        if feedback.rf_station is not station:
            _refuse("has another RFStation than its tracker", "give both the same")
        if feedback.noiseFB is not None:
            _refuse("has an LHCNoiseFB, which scales the noise by the bunch length")
        if getattr(feedback, "sample_dE", 1) != 1:
            _refuse("takes its orbit from a sample of the beam", "set sample_dE to 1")
        self.check_unused()
        self.check_wave(np.arange(station.n_turns))
        harmonics = [on_host(one.harmonic) for one in stations]
        if np.ptp(on_host(station.harmonic), axis=1).any():
            _refuse("steers an RF whose harmonic changes")
        if (abs(np.concatenate(harmonics) / self._harmonic - 1) <= NEAR).any(axis=1).sum() > 1:
            _refuse("measures against one of several RF systems of the same harmonic", "join them")
        if not (abs(on_host(station.phi_s)[feedback.delay : -1] - math.pi) <= math.pi / 2).all():
            _refuse(
                "measures phases from pi/2 to 3 pi/2, but the station's phi_s leaves that range, "
                "as for a negative charge",
                "put phi_s into it",
            )

    def check_unused(self) -> None:
        feedback = self.feedback
        if self.station.counter[0] > feedback.delay or any(vars(feedback).get(k) for k in MEMORY):
            _refuse("has run before, and what it remembers is lost", "hand it over from the start")

    def check_wave(self, turns: Any) -> None:
        """The pick-up compares the beam with the RF of its harmonic, and is idle without one."""
        station, at = self.station, (0, turns)
        harmonic = _at(station.omega_rf, at) * _at(station.t_rev, turns) / (2 * math.pi)
        off = _at(station.voltage, at) == 0
        if _any(off) and _any(off & (turns >= self.feedback.delay)):
            _refuse("steers an RF with no voltage, which has no phase", "start it by a delay")
        if _any(abs(harmonic / self._harmonic - 1) > NEAR):
            _refuse("steers an RF whose frequency is over 0.1% off its harmonic")

    def _plan_updates(self) -> None:
        """For each turn: the PSB's next update and its last, and the factors of their means."""
        feedback, start = self.feedback, self.feedback.delay
        self._on_time = on_time = feedback.on_time
        updates = np.trim_zeros(on_time, "b").astype(int)
        if len(updates) < 2 or updates[0] < start:
            _refuse("of the PSB updates in fewer than two turns", "give it another period")
        index = np.minimum(
            np.searchsorted(updates, np.arange(self.station.n_turns)), len(updates) - 1
        )
        # BLonD divides its first sum by the turns since the end of the list.
        factors = np.ones(len(updates))
        factors[0] = (updates[0] - start + 1) / (on_time[0] - on_time[-1])
        before = np.maximum(index - 1, 0)
        self._updates = np.array([updates[index], updates[before]])
        self._factors = np.array([factors[index], factors[before]])
        self._gain = float(abs(feedback.gain).max()) or 1.0
        if not np.array_equal(updates, np.arange(start, start + len(updates))):
            self._fixed["interval"] = self._interval(updates)

    def _interval(self, updates: Any) -> float:
        """The period, unless it is so near a whole number of turns that rounding would decide."""
        periods = on_host(self.station.t_rev)[: updates[-1] + 1]
        enough = np.add.reduceat(periods, np.append(self.feedback.delay, updates[:-1]) + 1)
        low, high, given = (enough - periods[updates]).max(), enough.min(), float(self.feedback.dt)
        if high - low < 1e-13 * high:
            _refuse("has an on_time that no one period gives", "change its period a little")
        return given if low < given * (1 - 1e-13) < given * (1 + 1e-13) < high else (low + high) / 2

    def holds(self) -> bool:
        """Whether all that `values` leaves out is as it was."""
        feedback = self.feedback
        return self._read_settings(feedback) == self._settings and (
            feedback.machine != "PSB" or feedback.on_time is self._on_time
        )

    def values(self, turns: Any) -> Item:
        feedback = self.feedback
        aim = _at(self.station.phi_s, turns) - math.pi
        if feedback.RFnoise is not None and feedback.machine == "PSB":
            aim = (
                aim - _at(feedback.RFnoise.dphi, self._updates[0, turns]) / self._factors[0, turns]
            )
        elif feedback.RFnoise is not None:
            aim = aim - _at(feedback.RFnoise.dphi, turns)
        own = {"phase_gain": feedback.gain, "phase_offset": aim}
        return own | self._window(turns) | self._machine(self, turns)

    def _window(self, turns: Any) -> Item:
        """From one bin's centre to another's, which is BLonD's trapezoidal rule."""
        feedback = self.feedback
        centers, start = fetch(feedback.profile.bin_centers), feedback.time_offset
        first, last = 0, len(centers) - 1
        if feedback.machine != "SPS_F" and start is not None:
            first = centers.searchsorted(start)
        elif feedback.machine == "SPS_F" and feedback.alpha != 0:
            if start is None:
                _refuse("has a window_coefficient, but no time_offset", "give it one")
            half = math.pi / self._omega(turns)
            first = centers.searchsorted(start - half)
            last = centers.searchsorted(start - 1 / feedback.alpha - 2 * half, "right") - 1
        if start is not None and _any(last <= first):
            _refuse(
                "has a window with fewer than two of the profile's bins", "move its time_offset"
            )
        return {"window.from": centers[first], "window.to": centers[last]}

    def _omega(self, turns: Any) -> Any:
        """Of the main system, without the loop's correction."""
        omega, modulation = _at(self.station.omega_rf, (0, turns)), self.station.phi_modulation
        return omega if modulation is None else omega + _at(modulation[1], (0, turns))

    def _design_aim(self, turns: Any, reference: float = 0) -> Any:
        """BLonD's loops take a programmed offset for an error too."""
        design = _at(self.station.omega_rf_d, (0, turns))
        return (design - self._omega(turns) - reference) / (2 * math.pi)

    def _lhc(self, turns: Any) -> Item:
        feedback, now = self.feedback, self.station.counter[0]
        if isinstance(turns, int) and turns == now:
            gathered = fetch(self.station.dphi_rf)[0]
        else:
            gathered = gathered_phases(self.station, np.max(turns) + 1)[
                0, np.maximum(turns - now, 0)
            ]
        before = turns - (turns > 0)
        share = _at(feedback.lhc_t, before)
        return {
            "synchro_gain": feedback.gain2,
            "synchro_offset": 0 - gathered - feedback.reference,
            "synchro_filter.input": _at(feedback.lhc_a, turns),
            "synchro_filter.last_input": share - _at(feedback.lhc_a, before),
            "synchro_filter.last_output": 1 - share,
        }

    def _frequency_loop(self, turns: Any) -> Item:
        reference = self.feedback.reference if self.feedback.machine == "LHC_F" else 0
        aim = self._design_aim(turns, reference)
        return {"frequency_gain": self.feedback.gain2, "frequency_offset": aim}

    def _radial_loop(self, turns: Any) -> Item:
        if self.feedback.reference != 0:
            raise InputError(
                "the beam_feedback has a radial reference, with which BLonD itself fails; leave it "
                'at 0, and give the beam_control a "radial_offset"'
            )
        sign = np.sign(_at(self.station.alpha_0, turns))
        return {"radial_gain": sign * self.feedback.gain2 / self.station.ring_circumference}

    def _psb(self, turns: Any) -> Item:
        """Its radial loop has no pick-up, but reckons the orbit from the RF's frequency."""
        feedback, station, both = self.feedback, self.station, self._updates[:, turns]
        factor, last_factor = self._factors[:, turns]
        omega, last_omega = _at(station.omega_rf_d[0], both)
        orbit, last_orbit = 1 / (
            1 / (_at(station.alpha_0, both) * _at(station.gamma, both) ** 2) - 1
        )
        gain, proportional, integral = (one[both[0]] for one in (feedback.gain, *feedback.gain2))
        return {
            "phase_gain": self._gain,
            "phase_filter.input": PSB_INPUT * factor * gain / self._gain,
            "phase_filter.last_input": PSB_LAST_INPUT * last_factor * gain / self._gain,
            "phase_filter.last_output": PSB_LAST_OUTPUT,
            "frequency_gain": 1.0,
            "frequency_offset": self._design_aim(turns),
            "frequency_filter.input": (proportional + integral) * orbit / omega,
            "frequency_filter.last_input": -proportional * last_orbit / omega,
            "frequency_filter.last_output": last_omega / omega,
        }

    def element(self, profile: str) -> Item:
        element: Item = {"type": "beam_control", "profile": profile, "harmonic": self._harmonic}
        for key, values in self.programs.items():
            group, _, last = key.rpartition(".")
            (element.setdefault(group, {}) if group else element)[last] = program(values)
        if self.feedback.alpha != 0 and self.feedback.machine != "SPS_F":
            element["window"]["decay"] = -float(self.feedback.alpha)
        return element | BLONDS_WAY | self._fixed | {"record_every": 1}


class LoopItem(dict[str, Any]):
    """An element that knows where it came from, in whichever lattice it ends up."""

    loop: Loop


MACHINES = {
    "LHC": Loop._lhc,
    "LHC_F": Loop._frequency_loop,
    "SPS_F": Loop._frequency_loop,
    "SPS_RL": Loop._radial_loop,
    "PSB": Loop._psb,
}
