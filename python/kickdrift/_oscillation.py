"""The growth rate and the frequency of a record that oscillates."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from ._envelope import find_window
from ._plots.run import Array
from ._regression import TINY, Finding, block_means, block_starts, noise_shapes, regress

BLOCKS, FEWEST_BLOCKS = 32, 12
CLEAR = 3.5  # standard errors, from which on a further term is believed


class Mode(NamedTuple):
    """In the time of the whole window."""

    rate: float
    rate_error: float
    cycles: float
    cycles_error: float
    center: float


def _spacing(t: Array) -> float:
    return max(float(np.median(np.diff(t))), float(t[-1] - t[0]) / (16 * len(t)))


def _spectrum(t: Array, values: Array) -> tuple[Array, Array]:
    """Frequencies and powers. Each record goes to the nearest point of an even grid."""
    spacing = _spacing(t)
    even = np.bincount(np.rint((t - t[0]) / spacing).astype(int), values - np.median(values))
    size = 4 << len(even).bit_length()
    return np.fft.rfftfreq(size, spacing), np.abs(np.fft.rfft(even, size)) ** 2


def _strongest(t: Array, values: Array) -> float:
    frequencies, powers = _spectrum(t, values)
    return float(frequencies[1 + powers[1:].argmax()])


def records_of_period(t: Array, frequency: float) -> float:
    """The records that it takes to tell a sine from a cosine."""
    step = frequency * _spacing(t)
    return 1 / max(min(step, 1 - 2 * step), 1 / len(t))


def _waves(t: Array, rate: float, cycles: float) -> Array:
    waves: Array = np.exp((rate + 2j * np.pi * cycles) * (t - (rate > 0)))
    return waves


def _evening(t: Array, values: Array) -> Array:
    """Weights that undo a growth or a decay, so that the small swings count as the large do."""
    starts = block_starts(len(t), 6, 4)
    ranges = np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)
    if len(starts) < 3 or not ranges.all():
        return np.ones(len(t))
    rate = np.polyfit(block_means(t, starts), np.log(ranges), 1)[0]
    weights: Array = np.exp(-rate * (t - (rate < 0)))
    return weights


def _closest_wave(
    t: Array, values: Array, cycles: float, weights: Array
) -> tuple[float, float, float]:
    """The rate and the cycles, by plain least squares, and the share of the variance left."""
    from scipy.optimize import least_squares

    values = weights * (values - np.average(values, weights=weights**2))
    values = values / (values.std() or 1)

    def misfit(guess: Array) -> Array:
        wave = weights * _waves(t, *guess)
        design = np.c_[wave.real, wave.imag, weights]
        left: Array = design @ np.linalg.lstsq(design, values, rcond=None)[0] - values
        return left

    evened = np.log(weights[0] / weights[-1])
    guesses = [np.array([evened + rate, cycles]) for rate in (-30, -10, -3, 0.1, 3, 10, 30)]
    best = least_squares(misfit, min(guesses, key=lambda g: np.sum(misfit(g) ** 2)), method="lm")
    return best.x[0], abs(best.x[1]), 2 * best.cost / len(t)


def _line(t: Array, values: Array) -> tuple[float, bool]:
    """The cycles of the spectrum's peak, and whether that is more than a peak of noise."""
    cycles, powers = _spectrum(t, values)
    peak = powers.argmax()
    below = powers[: max(peak // 2, int((cycles <= 1).sum()))].mean()
    chance = 12 + 2000 / max(cycles[peak], 1) ** 2 + np.log(len(t))
    return cycles[peak], powers[peak] > (min(chance, 20) if cycles[peak] > 20 else chance) * below


def oscillates(times: Array, values: Array, fewest_cycles: float = 1.5) -> bool:
    """Whether a line is the strongest part of the record."""
    t = (times - times[0]) / (times[-1] - times[0])
    cycles, clear = _line(t, values)
    if cycles < fewest_cycles:
        return False
    # A short burst has a broad spectrum. If it goes both ways, the signs tell.
    levels = np.array([np.median(values), np.median(values[:8])])
    both_ways = min(values.max() - levels.max(), levels.min() - values.min()) > np.ptp(values) / 8
    if clear or (both_ways and cycles >= 6 and _line(t, np.sign(values - levels[0]))[1]):
        return True
    share = min(0.2, len(t) / 200)
    return len(t) >= 8 and _closest_wave(t, values, cycles, np.ones(len(t)))[2] < share


def _fit_whole(t: Array, values: Array, cycles: float, saturates: bool) -> Mode:
    """One wave through all records, for a window of few periods."""
    rate, cycles, _ = _closest_wave(t, values, cycles, _evening(t, values))
    starts = block_starts(len(t), int(max(64, 8 * cycles)))
    means = block_means(values, starts)
    powers = np.array([0, 2, 1, 4])[: 1 + saturates * min(len(t) // 16, 1 + 2 * (rate > 2))]
    for _ in range(8):
        wave = _waves(t, rate, cycles)
        terms = wave * np.abs(wave) ** powers[:, None]
        parts = [part for term in terms for part in (term.real, -term.imag)]
        if saturates and len(t) >= 32:  # a large swing is lopsided
            parts += [np.abs(wave) ** 2, (wave**2).real, (wave**2).imag]
        design = block_means(np.array([np.ones(len(t)), *parts]), starts)
        shapes = noise_shapes(block_means(np.abs(wave), starts))
        amplitude = complex(*regress([*design], means, shapes)[0][1:3])
        change = block_means(amplitude * wave * (t - (rate > 0)), starts)
        found, errors = regress([*design, change.real, -2 * np.pi * change.imag], means, shapes)
        steps = np.clip(found[-2:], [-1, -0.1], [1, 0.1])
        rate, cycles = rate + steps[0], cycles + steps[1]
        if (np.abs(found[-2:]) < 0.2 * errors[-2:] + 1e-12).all():
            break
    errors = np.hypot(errors, found * (np.abs(found) > errors))  # a step that was left to go
    return Mode(rate, errors[-2], abs(cycles), errors[-1], found[0])


def _demodulate(values: Array, wave: Array, starts: Array) -> tuple[Array, Array, Array]:
    """In each block: the complex multiple of the wave, the centre, and the first's white noise."""
    columns = np.array([wave.real, -wave.imag, np.ones(len(wave))])
    products = np.moveaxis(np.add.reduceat(columns[:, None] * columns, starts, axis=-1), -1, 0)
    overlaps = np.add.reduceat(columns * values, starts, axis=-1).T
    inverse = np.linalg.pinv(products, hermitian=True)
    found, sizes = (inverse @ overlaps[..., None])[..., 0], np.diff(starts, append=len(values))
    left = values - (np.repeat(found, sizes, axis=0).T * columns).sum(axis=0)
    variances = np.add.reduceat(left**2, starts) / np.maximum(sizes - 3, 1)
    noise = np.sqrt(variances * (inverse[:, 0, 0] + inverse[:, 1, 1]))
    return found[:, 0] + 1j * found[:, 1], found[:, 2], noise


def find_envelope(times: Array, values: Array, line: float) -> tuple[Array, Array]:
    """The times of some blocks, and in each the complex amplitude of the line of that frequency."""
    starts = block_starts(len(times), BLOCKS, max(records_of_period(times, line), 4))
    amplitudes = _demodulate(values, np.exp(2j * np.pi * line * times), starts)[0]
    slip = np.angle(np.vdot(amplitudes[:-1], amplitudes[1:]))
    amplitudes = amplitudes * np.exp(-1j * slip * np.arange(len(starts)))
    return block_means(times, starts), amplitudes / max(np.abs(amplitudes).max(), TINY)


def _carrier(t: Array, values: Array, cycles: float, starts: Array) -> Array:
    """The phase of a steady wave, or of one that follows a line that clearly drifts."""
    steady: Array = 2 * np.pi * cycles * t
    if cycles < 2 * len(starts) or len(t) < 8 * len(starts):
        return steady
    parts = zip(np.split(t, starts[1:]), np.split(values, starts[1:]), strict=True)
    own = np.array([_strongest(*part) for part in parts])
    middles, resolution = block_means(t, starts), len(starts)
    if np.median(np.abs(np.diff(own, 2))) > resolution / 4:
        return steady
    own[1:-1] = np.median([own[:-2], own[1:-1], own[2:]], axis=0)
    if np.quantile(np.abs(own - cycles), 0.9) < resolution / 4:
        return steady
    drifting: Array = 2 * np.pi * np.cumsum(np.interp(t, middles, own) * np.diff(t, prepend=0))
    return drifting


def _fit_blocks(
    t: Array, values: Array, cycles: float, starts: Array, saturates: bool
) -> tuple[Mode, Array]:
    """Lines through the logarithms and the phases of the blocks' amplitudes. Also says for each
    block whether it stands clear of the noise."""
    middles, sizes = block_means(t, starts), np.diff(starts, append=len(t))
    within = t - np.repeat(middles, sizes)
    carrier, rate = _carrier(t, values, cycles, starts), 0.0
    for _ in range(4):
        amplitudes, centers, noise = _demodulate(
            values, np.exp(rate * within + 1j * carrier), starts
        )
        logarithms = np.log(np.maximum(np.abs(amplitudes), 1e-15))
        lags = np.unwrap(np.angle(amplitudes))
        phases = block_means(carrier, starts) + lags
        trust = 1 / np.hypot(0.1, noise / np.exp(logarithms))
        line = Polynomial.fit(middles, logarithms, 1, w=trust).convert()
        rate = float(np.clip(line(1) - line(0), -200, 200))
        carrier = carrier + Polynomial.fit(middles, lags, 3, w=trust)(t)
    size = np.exp(rate * (middles - (rate > 0)))
    shapes = noise_shapes(size) / np.maximum(size, 1e-12)

    def slope(points: Array) -> tuple[float, float]:
        """Saturation and detuning add powers of the amplitude."""
        columns = [middles, np.ones(len(middles))]
        found, errors = regress(columns, points, shapes)
        if rate > 1:
            bent, doubts = regress([*columns, size**2], points, shapes)
            if saturates or abs(bent[2]) > CLEAR * doubts[2]:
                found, errors = bent, doubts
                if rate > 4:
                    found, errors = regress([*columns, size**2, size], points, shapes)
        return found[0], errors[0]

    cycles, doubt = slope(phases / (2 * np.pi))
    if np.std(phases - 2 * np.pi * cycles * middles) > 1:
        # The phase of a line that noise drives may slip by whole cycles between blocks.
        jumps = 1 - np.cos(np.diff(lags)).mean()
        doubt = np.hypot(doubt, jumps * len(starts) / 6)
    mode = Mode(*slope(logarithms), cycles, doubt, float(np.median(centers)))
    return mode, np.exp(line(middles)) > 2.5 * np.quantile(noise, 0.3)


def fit_oscillation(times: Array, values: Array, rises: bool) -> tuple[Finding, Finding]:
    """The growth rate of the amplitude, and the frequency. `rises` says that the record is a rise
    that was cut short of its saturation."""
    window, saturates = find_window(values, records_of_period(times, _strongest(times, values)))
    saturates = saturates or rises
    times, values, most = times[window], values[window], BLOCKS
    offset, size = np.median(values), max(np.ptp(values), TINY)
    values = (values - offset) / size
    for attempts_left in (2, 1, 0):
        span = times[-1] - times[0]
        t = (times - times[0]) / span
        weights = _evening(t, values) if saturates else np.ones(len(t))
        cycles = _strongest(t, weights * (values - np.average(values, weights=weights**2)))
        starts = block_starts(len(t), most, max(records_of_period(t, cycles), 6))
        if len(starts) < FEWEST_BLOCKS:
            mode = _fit_whole(t, values, cycles, saturates)
            break
        mode, clear = _fit_blocks(t, values, cycles, starts, saturates)
        if clear.all() or not attempts_left:
            break
        most = FEWEST_BLOCKS + 4
        if clear.sum() >= 3:
            kept = np.repeat(clear, np.diff(starts, append=len(t)))
            times, values = times[kept], values[kept]
    line = abs(mode.cycles) / span
    where = times[0], times[-1], offset + size * mode.center, line
    return (
        Finding(mode.rate / span, mode.rate_error / span, *where),
        Finding(line, mode.cycles_error / span, *where),
    )
