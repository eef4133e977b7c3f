"""A bucket's potential well, and the orbits in it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._display import Card, Shown
from ._errors import InputError

if TYPE_CHECKING:
    from ._tracker import Tracker

Array = NDArray[np.float64]
# As in kd_bucket_figures.
FIGURES = ("time", "momentum", "period", "slip", "energy_gain", "rf_period", "shortest_period")
FIGURES_OF_BUCKET = ("center", "tune", "half_height", "area")
SAMPLES_A_WAVE, MOST_SAMPLES_A_PERIOD = 2048, 1 << 18
ANGLES = np.pi * ((np.arange(1024) + 0.5) / 1024 - 0.5)


def figures_of(tracker: "Tracker", turn: int, dt: float | None) -> dict[str, float]:
    found = tracker._native.find_bucket(turn, np.nan if dt is None else dt)
    return dict(zip(FIGURES + FIGURES_OF_BUCKET, found, strict=True))


class Buckets(dict[str, NDArray[Any]]):
    """The bucket along a run: arrays over "turn", which `kickdrift.plot` draws.

    They are "time" (s), "momentum" (eV/c), "energy_gain" (eV a turn), "center" (s),
    "synchrotron_frequency" (Hz), "half_height" (eV) and "area" (eV s). Where there is no bucket,
    its size is 0, and its centre and frequency are NaN.
    """


def follow_bucket(tracker: "Tracker", turns: list[int]) -> Buckets:
    # In their order, since going back replays the run.
    found = {turn: figures_of(tracker, turn, None) for turn in sorted(turns)}
    kept = ("time", "momentum", "energy_gain", "center", "half_height", "area")
    table = {name: np.array([found[turn][name] for turn in turns]) for name in kept}
    frequency = np.array([found[turn]["tune"] / found[turn]["period"] for turn in turns])
    return Buckets(turn=np.array(turns), **table, synchrotron_frequency=frequency)


def _induced_gain(tracker: "Tracker", element: str, dt: Array) -> Array:
    centers, voltage = (np.ravel(values) for values in tracker.induced_voltage(element))
    # A train's windows have gaps, in which there is no kick.
    nearest = np.rint(np.interp(dt, centers, np.arange(len(centers)))).astype(int)
    inside = abs(dt - centers[nearest]) <= 0.500001 * np.diff(centers).min(initial=np.inf)
    gain: Array = tracker.reference.charge * np.interp(dt, centers, voltage) * inside
    return gain


def _rims(potential: Array, bottom: int, period: int) -> tuple[int, int]:
    """The highest point on each side, within a period and before the well falls lower."""
    tie, rims = 1e-9 * np.ptp(potential), []
    for direction in (-1, 1):
        side = potential[bottom::direction][: period + 1]
        lower = np.flatnonzero(side < potential[bottom] - tie)
        side = side[: lower[0]] if len(lower) else side
        rims.append(bottom + direction * int(np.argmax(side >= side.max() - tie)))
    return rims[0], rims[1]


class Bucket(Shown):
    """One bucket in one turn, as `Tracker.bucket` finds it. `kickdrift.plot` draws it.

    Its orbits are those round the lowest point of its well.

    Attributes:
        turn: The turn.
        center: The dt (s) of the lowest point.
        area: That inside the separatrix, in eV s.
        half_height: In eV.
        dt: Times (s) from one rim of the well to the other.
        potential: The well (eV) at those times, counted from its lowest point.
        separatrix: The bucket's half height (eV) at those times, and 0 beside it.
    """

    def __init__(
        self, tracker: "Tracker", turn: int, dt: float | None, induced: Iterable[str]
    ) -> None:
        from scipy.interpolate import CubicSpline

        figures = figures_of(tracker, turn, dt)
        if np.isnan(figures["center"]):
            raise InputError(f"there is no bucket in turn {turn}; see the RF voltage and the ramp")
        waves = figures["rf_period"] / figures["shortest_period"]
        period = min(round(SAMPLES_A_WAVE * waves), MOST_SAMPLES_A_PERIOD)
        step = figures["rf_period"] / period
        times = figures["center"] + step * np.arange(-2 * period, 2 * period + 1)
        samples = tracker._native.sample_rf(turn, times[0], step, len(times))
        gain = np.frombuffer(samples) - figures["energy_gain"]
        factor = -np.sign(figures["slip"]) / figures["period"]
        bare = CubicSpline(times, factor * gain).antiderivative()(times)
        left, right = _rims(bare, 2 * period, period)
        # The potential is level with its bottom elsewhere only in a neighbouring bucket.
        inside = np.flatnonzero(bare[left : right + 1] <= min(bare[left], bare[right])) + left
        for element in induced:
            gain = gain + _induced_gain(tracker, element, times)
        self._well = CubicSpline(times, factor * gain).antiderivative()
        potential = self._well(times)
        bottom = int(inside[np.argmin(potential[inside])])
        left, right = _rims(potential, bottom, period)
        if bottom in (left, right):
            raise InputError("the induced voltage leaves no bucket; lower the intensity")

        self.turn = turn
        self._inverse_mass = abs(figures["slip"]) / (2 * figures["period"])
        self.center = self._extreme(times[bottom], step)
        self._floor = float(self._well(self.center))
        self.dt: Array = times[left : right + 1]
        self.dt[[0, -1]] = [self._extreme(times[rim], step) for rim in (left, right)]
        self.potential: Array = self._well(self.dt) - self._floor
        self._depth = min(self.potential[0], self.potential[-1])
        self.area = self._orbit(self._depth)[0]
        self.separatrix: Array = np.sqrt(
            np.maximum(self._depth - self.potential, 0) / self._inverse_mass
        )
        self.half_height = float(np.sqrt(self._depth / self._inverse_mass))

    def _extreme(self, near: float, step: float) -> float:
        from scipy.optimize import brentq

        if self._well(near - step, 1) * self._well(near + step, 1) >= 0:
            return float(near)
        return float(brentq(self._well, near - step, near + step, (1,), xtol=1e-9 * step))

    def _turning_point(self, level: float, direction: int) -> float:
        from scipy.optimize import brentq

        beyond = direction * (self.dt - self.center) > 0
        times = np.append(self.center, self.dt[beyond][::direction])
        first = 1 + int(np.argmax(self.potential[beyond][::direction] >= level))
        return float(
            brentq(
                lambda dt: self._well(dt) - self._floor - level,
                *times[first - 1 : first + 1],
                xtol=1e-15 * np.ptp(self.dt),
            )
        )

    def _orbit(self, level: float) -> tuple[float, float, float]:
        """Its area, its frequency and its full length."""
        left, right = (self._turning_point(level, direction) for direction in (-1, 1))
        # The sine takes the poles out of the period's integral.
        half = (right - left) / 2
        weights = half * np.cos(ANGLES) * np.pi / len(ANGLES)
        kinetic = level + self._floor - self._well(left + half * (1 + np.sin(ANGLES)))
        dE = np.sqrt(np.maximum(kinetic, 1e-15 * level) / self._inverse_mass)
        return float(2 * weights @ dE), float(self._inverse_mass / (weights @ (1 / dE))), 2 * half

    def _look_up(self, values: ArrayLike, given: int, wanted: int, unit: str) -> Any:
        from scipy.optimize import brentq

        lowest = 1e-6  # of the depth; smaller orbits are lost in rounding
        least, most = (self._orbit(share * self._depth)[given] for share in (lowest, 1))

        def find(value: float) -> float:
            if not least <= value <= most:
                raise InputError(
                    f"no orbit has {value:.6g} {unit}; this bucket's go from {least:.3g} "
                    f"to {most:.6g} {unit}"
                )
            share = brentq(lambda at: self._orbit(at * self._depth)[given] - value, lowest, 1)
            orbit = self._orbit(share * self._depth)
            if abs(orbit[given] - value) > 1e-3 * value:
                raise InputError(
                    f"no orbit has {value:.6g} {unit}, since the orbits jump over it where they "
                    "take in another well"
                )
            return orbit[wanted]

        return np.vectorize(find, otypes=[float])(values)[()]

    def emittance(self, full_length: ArrayLike) -> Any:
        """Returns the area (eV s) of the orbit, or of each, that has this full length (s)."""
        return self._look_up(full_length, 2, 0, "s")

    def full_length(self, emittance: ArrayLike) -> Any:
        """Returns the full length (s) of the orbit, or of each, that has this area (eV s)."""
        return self._look_up(emittance, 0, 2, "eV s")

    def synchrotron_frequency(self, emittance: ArrayLike) -> Any:
        """Returns the frequency (Hz) of the orbit, or of each, that has this area (eV s)."""
        return self._look_up(emittance, 0, 1, "eV s")

    def orbits(self, count: int = 200) -> dict[str, Array]:
        """Returns a table of so many orbits, from the centre out to the separatrix.

        Returns:
            Arrays of "emittance" (eV s), "action" (that over 2 pi), "synchrotron_frequency" (Hz)
                and "full_length" (s).
        """
        levels = self._depth * np.sin(np.pi / 2 * (np.arange(count) + 0.5) / count) ** 2
        area, frequency, length = np.array([self._orbit(level) for level in levels]).T
        return {
            "emittance": area,
            "action": area / (2 * np.pi),
            "synchrotron_frequency": frequency,
            "full_length": length,
        }

    def _card(self) -> Card:
        rows = [
            ("center", f"{self.center:.6g} s"),
            ("area", f"{self.area:.5g} eV s"),
            ("half_height", f"{self.half_height:.5g} eV"),
        ]
        return Card(f"Bucket in turn {self.turn:,}", rows)
