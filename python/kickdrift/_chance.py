"""Whether a change of amplitude may be the noise of a stable beam.

A finite number of particles, with tunes that differ a little, gives an oscillation whose amplitude
swells and shrinks smoothly. A stretch of that can look like any rate, and leave residuals that show
nothing amiss. So the likelihood of the record as such noise is set against that as a mode.
"""

from collections.abc import Iterator

import numpy as np

from ._oscillation import find_envelope
from ._plots.run import Array
from ._regression import Finding

ODDS = 100  # against noise, from which on a mode is believed
SURE_FOLDS = 4  # powers of e, by which noise does not change
SURE_PRECISION = 1e-3  # of a rate, to which noise is not exponential
REACH = 3  # lengths of the fit's window, for which the record counts on either side of it
# How long noise keeps its amplitude and phase, and how long a mode does, in lengths of the record.
NOISE_MEMORIES = np.geomspace(0.02, 2, 8)
MODE_MEMORIES = np.r_[NOISE_MEMORIES, 5, 20, 100]
WHITE = np.geomspace(1e-7, 3, 14)  # shares of the power
DETUNINGS = np.array([0, 0.5, -0.5, 1.5, -1.5, 4, -4])  # rad in the record
SCALES = 15  # the range in which the logarithm of a wandering's power may lie
BLUR = 2e-3  # of the amplitude: harmonics leak that much into a block, which no model has


def _correlations(t: Array, memories: Array) -> Array:
    """For each memory, those of four shapes of line, from Gaussian to Lorentzian."""
    apart = np.abs(t - t[:, None]) / memories[:, None, None]
    rough = np.exp(-apart)
    smooth = np.exp(-(apart**2) / 2), 1 / (1 + apart**2), (1 + apart + apart**2 / 3) * rough
    return np.concatenate([*smooth, rough])


def _likelihood(rows: Array, covariances: Array) -> float:
    """The logarithm of the density of a Gaussian process of unknown power, with white noise. It is
    averaged over the rows of data, which are real or complex, and over the covariances."""
    from scipy.special import gammaln, logsumexp

    count, half = rows.shape[1], 1 if np.iscomplexobj(rows) else 0.5
    powers, shapes = np.linalg.eigh(covariances)
    powers = (np.maximum(powers, 0) / powers.mean(axis=1, keepdims=True))[..., None] + WHITE
    squares = np.abs(rows @ shapes) ** 2 @ (1 / powers)
    each = -half * (np.log(powers).sum(axis=1, keepdims=True) + count * np.log(np.pi * squares))
    return float(logsumexp(each) - np.log(each.size) + gammaln(half * count))


def _as_modes(t: Array, rows: Array, folds: Array) -> Iterator[float]:
    """The likelihoods as three kinds of mode. `folds` is the logarithm of the fitted amplitude."""
    # Past the high end of the fit, where that is 0, the amplitude goes on, levels off, or is gone.
    going_on = np.exp(folds)
    sizes = np.array([going_on, 1 / np.hypot(1 / going_on, 0.6), going_on * (folds <= 0)])
    growths = (sizes[:, None] * sizes[:, :, None])[:, None]
    # One whose rate and tune wander, as they do when it saturates or is scraped.
    steps, wandering = np.log(rows[:1, 1:] / rows[:1, :-1]), _correlations(t[1:], MODE_MEMORIES)
    both = _likelihood(steps.real, wandering) + _likelihood(steps.imag, wandering)
    yield both - np.log(np.pi * SCALES**2) - 2 * np.log(np.abs(rows[0])).sum()
    # One whose noise grows with it, and one beside noise that stays.
    yield _likelihood(rows, np.concatenate(growths * _correlations(t, MODE_MEMORIES)))
    noises = np.concatenate([part * _correlations(t, NOISE_MEMORIES[:4]) for part in (1e-3, 0.02)])
    yield _likelihood(rows, np.concatenate(growths * np.exp(-((t - t[:, None]) ** 2) / 8) + noises))


def may_be_noise(times: Array, values: Array, found: Finding) -> bool:
    """Of the rate that was found for an oscillation."""
    span, rate = found.stop - found.start, found.value
    if (abs(rate) - 3 * found.error) * span > SURE_FOLDS or found.error < SURE_PRECISION * abs(
        rate
    ):
        return False
    earlier, later = values[times <= found.stop], values[times > found.stop]
    if len(later) and abs(later.mean() - earlier.mean()) > np.ptp(earlier):
        return False  # noise keeps its centre, and a beam that is thrown out does not
    near = (times >= found.start - REACH * span) & (times <= found.stop + REACH * span)
    when, envelope = find_envelope(times[near], values[near], found.line)
    if len(when) < 3:
        return True
    t = (when - when[0]) / (when[-1] - when[0])
    envelope = envelope + BLUR * np.random.default_rng(0).normal(size=(len(t), 2)) @ [1, 1j]
    rows = envelope * np.exp(1j * np.outer(DETUNINGS, t))
    needed = _likelihood(rows, _correlations(t, NOISE_MEMORIES)) + np.log(ODDS)
    folds = np.clip(rate * (when - (found.stop if rate > 0 else found.start)), -30, 30)
    return not any(likelihood > needed for likelihood in _as_modes(t, rows, folds))
