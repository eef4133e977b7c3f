"""Sources whose exact wake in a Gaussian bunch is known, and a lattice that measures it."""

from dataclasses import dataclass
from statistics import NormalDist
from types import SimpleNamespace

import numpy as np

import kickdrift

C, Z0, CHARGE, PROTON = 299792458.0, 376.730313412, 1.602176634e-19, 938272089.43
COUNT = 60_000
QUANTILES = np.array([NormalDist().inv_cdf((i + 0.5) / COUNT) for i in range(COUNT)])
PLACES = np.linspace(-4, 4, 81)  # rms lengths


@dataclass
class Source:
    keys: dict
    laplace: object  # the impedance at s = i omega, for Re s > 0
    late: object  # (time, sigma): the wake of a whole bunch that has long passed

    def potential(self, time, sigma):
        """V/C. Off the real axis no peak is narrow, so that the trapezoidal rule is exact."""
        near = np.abs(time) < 12 * sigma
        s = (0.4 + 1j * np.arange(-160, 161) * 0.06) / sigma
        terms = self.laplace(s) * np.exp((s * sigma) ** 2 / 2) * 0.06 / (2 * np.pi * sigma)
        result = np.zeros(time.shape)
        result[near] = (np.exp(np.outer(time[near], s)) @ terms).real
        result[time >= 12 * sigma] = self.late(time[time >= 12 * sigma], sigma)
        return result


def from_poles(keys, rates, residues):
    def late(time, sigma):
        exponents = np.outer(time, rates) + (rates * sigma) ** 2 / 2
        return (np.exp(np.where(-rates.real * sigma < 8, exponents, -np.inf)) @ residues).real

    return Source(keys, lambda s: (1 / (s[:, None] - rates)) @ residues, late)


def poles_of(frequency, quality):
    omega = 2 * np.pi * frequency
    fast = -omega / (2 * quality) - omega * np.sqrt(1 / (4 * quality**2) - 1 + 0j)
    return np.array([fast, omega**2 / fast])


def resonator(shunt, frequency, quality, kind="resonator"):
    keys = {"shunt_impedance": shunt, "frequency": frequency, "quality_factor": quality}
    rates, omega = poles_of(frequency, quality), 2 * np.pi * frequency
    above = rates if kind == "resonator" else omega
    residues = shunt * omega / quality * above / (rates - rates[::-1])
    return from_poles({"type": kind} | keys, rates, residues)


def total(keys, sources):
    return Source(
        keys,
        lambda s: sum(each.laplace(s) for each in sources),
        lambda time, sigma: sum(each.late(time, sigma) for each in sources),
    )


def smoothed(wake):
    nodes, weights = np.polynomial.hermite_e.hermegauss(24)
    return lambda time, sigma: wake(time[:, None] - sigma * nodes) @ weights / weights.sum()


def travelling_wave(shunt, frequency, filling):
    keys = {"shunt_impedance": shunt, "frequency": frequency, "filling_time": filling}
    times, weights = np.polynomial.legendre.leggauss(200)

    def potential(time, sigma):
        start, end = (np.clip(time + side * 8 * sigma, 0, filling)[..., None] for side in (-1, 1))
        delay = start + (end - start) * (times + 1) / 2
        wake = 4 * shunt / filling * (1 - delay / filling) * np.cos(2 * np.pi * frequency * delay)
        bunch = np.exp(-(((time[..., None] - delay) / sigma) ** 2) / 2) / np.sqrt(2 * np.pi) / sigma
        return (wake * bunch * (end - start) / 2) @ weights

    return SimpleNamespace(keys={"type": "travelling_wave"} | keys, potential=potential)


def resistive_wall(radius, conductivity, length):
    keys = {"radius": radius, "conductivity": conductivity, "length": length}
    scale, root = Z0 * length / (2 * np.pi * radius), np.sqrt(conductivity * Z0 * C)
    return Source(
        {"type": "resistive_wall"} | keys,
        lambda s: scale / (root / np.sqrt(s) + s * radius / (2 * C)),
        smoothed(lambda time: -scale / root / (2 * np.sqrt(np.pi)) * time**-1.5),
    )


def transverse_wall(radius, conductivity, length, beta):
    keys = {"radius": radius, "conductivity": conductivity, "length": length}
    scale = beta * length / (np.pi * radius**3) * np.sqrt(C * Z0 / (np.pi * conductivity))
    return Source(
        {"type": "transverse_wall"} | keys,
        lambda s: scale * np.sqrt(np.pi / s),
        smoothed(lambda time: scale / np.sqrt(time)),
    )


def impedance_table(sources, frequencies):
    exact = total(None, sources)
    values = exact.laplace(2j * np.pi * frequencies)
    keys = {"frequency": [*frequencies], "real": [*values.real], "imag": [*values.imag]}
    return total({"type": "impedance_table"} | keys, sources)


def wake_of(sources, times):
    return sum(each.late(times, 0) for each in sources)


def wake_table(sources, times, share_at_zero=1):
    values = wake_of(sources, times)
    values[0] *= share_at_zero
    return total({"type": "wake_table", "time": [*times], "wake": [*values]}, sources)


def dipole_table(sources, times):
    values = np.concatenate([[0], wake_of(sources, times[1:])]) / 1e15
    return total({"type": "headtail_table", "time": [*times * 1e9], "dipole_x": [*values]}, sources)


@dataclass
class Study:
    """Bunches that are so weak that they stand still, in a ring without RF."""

    sigma: float
    period: float
    bins_to_sigma: float = 8
    turns: int = 1
    element: str = "impedance"
    column: str = "dE"
    beta: float = 0.99
    last_beta: float | None = None
    harmonic: int | None = None
    buckets: tuple = (0,)
    counter: dict | None = None
    keys: dict | None = None
    device: str = "cpu"

    def momenta(self):
        betas = np.linspace(self.beta, self.last_beta or self.beta, self.turns + 1)
        return betas, PROTON * betas / np.sqrt(1 - betas**2)

    def lattice(self, source):
        bins = int(np.ceil(10 * self.bins_to_sigma))
        window = {"name": "bins", "bins": bins, "from": 0, "to": 10 * self.sigma}
        window |= {"harmonic": self.harmonic, "buckets": self.buckets} if self.harmonic else {}
        counter = "profile" if self.element == "impedance" else "slices"
        momenta = self.momenta()[1]
        ring = {"particle": "proton", "circumference": self.period * self.beta * C}
        ring["momentum"] = {"turn": [*range(self.turns + 1)], "value": [*momenta]}
        ring["momentum"] = ring["momentum"] if self.last_beta else momenta[0]
        return {
            "format": 1,
            "ring": ring | {"gamma_transition": 30},
            "beam": {"intensity": len(self.buckets)},
            "elements": [
                {"type": counter} | window | (self.counter or {}),
                {"type": self.element, counter: "bins", "sources": [source.keys]}
                | (self.keys or {}),
                {"type": "drift"},
            ],
        }

    def periods(self):
        return self.period * self.beta / self.momenta()[0]

    def centers(self, turn):
        """s. The bunches of a train stay in their buckets as those shrink."""
        stretch = self.periods()[turn] / self.period if self.harmonic else 1
        pitch = self.period / (self.harmonic or 1)
        return (5 * self.sigma + np.array(self.buckets) * pitch) * stretch

    def measure(self, source):
        """The wake (V/C, or V/C/m) at each particle in the last turn, a row for each bunch."""
        tracker = kickdrift.Tracker(self.lattice(source), device=self.device)
        names = ["dt", "dE"] + ["x", "px", "y", "py"] * (self.element == "wake")
        arrays = {name: np.zeros(COUNT * len(self.buckets)) for name in names}
        beam = kickdrift.Beam(**arrays)
        for turn in range(self.turns):
            tracker.track(beam, stop=(turn, 0))
            for name in names:
                arrays[name][:] = 1e-3 * (name == "x")
            arrays["dt"][:] = np.add.outer(self.centers(turn), self.sigma * QUANTILES).ravel()
            tracker.track(beam, stop=(turn, "drift"))
        beta, momentum = (each[-2] for each in self.momenta())
        scale = -CHARGE if self.column == "dE" else CHARGE * 1e-3 / (beta * momentum)
        return arrays[self.column].reshape(-1, COUNT) / scale

    def theory(self, source):
        """The same at PLACES."""
        starts = np.concatenate([[0], np.cumsum(self.periods()[1 : self.turns])])
        passages = np.concatenate([starts[n] + self.centers(n) for n in range(self.turns)])
        delays = passages[-len(self.buckets) :, None] - passages
        times = delays[:, :, None] + self.sigma * PLACES
        return source.potential(times, self.sigma).sum(axis=1)

    def errors(self, source):
        """Of the mean and of the curve, as shares of what is allowed: 2%, and 1.5% of the peak."""
        found, exact = self.measure(source), self.theory(source)
        peak, weights = np.abs(exact).max(), np.exp(-(PLACES**2) / 2)
        means, inner = exact @ weights / weights.sum(), np.abs(PLACES) <= 3
        curves = np.array([np.interp(PLACES, QUANTILES, each) for each in found])
        return (
            np.max(np.abs(found.mean(axis=1) - means) / np.maximum(0.02 * abs(means), 2e-4 * peak)),
            np.abs(curves - exact)[:, inner].max() / (0.015 * peak),
        )
