"""Linear least squares for points whose noise is correlated, and of unknown size."""

from typing import NamedTuple

import numpy as np

from ._plots.run import Array

# The noise is taken to be autoregressive of order 2, with any of these partial autocorrelations.
FIRST, SECOND = (
    grid.reshape(-1, 1, 1)
    for grid in np.meshgrid(
        [-0.6, -0.3, 0, 0.2, 0.4, 0.6, 0.75, 0.87, 0.95, 0.995], [-0.9, -0.6, -0.3, 0, 0.25]
    )
)
# The logarithm of how likely each is beforehand: plain kinds of noise are the commonest.
PRIOR = (3 * (SECOND == 0) + 2 * (SECOND == 0) * (FIRST == 0) - 2 * (FIRST < 0)).ravel()
TINY = float(np.finfo(float).tiny)


class Finding(NamedTuple):
    """What one record gave."""

    value: float
    error: float
    start: float
    stop: float
    baseline: float
    line: float = np.nan  # the frequency, if it is of an oscillation


NOTHING = Finding(*[np.nan] * 5)


def block_starts(count: int, most: int, least_size: float = 1) -> Array:
    """The first index of each of up to `most` nearly equal blocks."""
    blocks = max(1, min(most, int(count / max(np.ceil(least_size), 1))))
    return np.arange(blocks) * count // blocks


def block_means(values: Array, starts: Array) -> Array:
    """Along the last axis."""
    means: Array = np.add.reduceat(values, starts, axis=-1)
    return means / np.diff(starts, append=values.shape[-1])


def noise_shapes(size: Array) -> Array:
    """Rows for how noise may go with a signal of this size: from steady to in proportion."""
    size = np.maximum(size / max(size.max(), TINY), 1e-12)
    shapes: Array = np.hypot(size, np.geomspace(size.min() / 3, 3, 7)[:, None])
    return shapes


def _whiten(columns: Array) -> Array:
    x, once = columns[:, None], np.sqrt(1 - FIRST**2)
    rest = x[:, :, 2:] - FIRST * (1 - SECOND) * x[:, :, 1:-1] - SECOND * x[:, :, :-2]
    second = (x[:, :, 1:2] - FIRST * x[:, :, :1]) / once
    first = np.broadcast_to(x[:, :, :1], second.shape)
    return np.concatenate([first, second, rest / (once * np.sqrt(1 - SECOND**2))], axis=2)


def regress(columns: list[Array], values: Array, shapes: Array) -> tuple[Array, Array]:
    """The coefficients of the columns, and their standard errors. Both are averaged over all
    correlations and all rows of `shapes`, each weighted by its restricted likelihood, so the errors
    include what the residuals leave open about the noise."""
    count, unknowns = len(values), len(columns)
    design = np.transpose(columns) / shapes[:, :, None]
    lengths = np.maximum(np.linalg.norm(design, axis=1), TINY)
    basis, strengths, directions = np.linalg.svd(design / lengths[:, None], full_matrices=False)
    strengths = np.maximum(strengths, 1e-14)
    back = directions.swapaxes(1, 2) / strengths[:, None] / lengths[:, :, None]

    scaled = (values / shapes)[:, :, None]
    along = basis.swapaxes(1, 2) @ scaled
    white = _whiten(np.concatenate([basis, scaled - basis @ along], axis=2))
    products = white.swapaxes(2, 3) @ white
    inverse = np.linalg.inv(products[..., :-1, :-1])
    shift = inverse @ products[..., :-1, -1:]
    squares = products[..., -1, -1] - (products[..., -1:, :-1] @ shift)[..., 0, 0]
    rounding = 1e-30 * (scaled**2).sum(axis=1) + TINY
    squares = np.maximum(squares, rounding)

    likelihood = (
        PRIOR
        + np.linalg.slogdet(inverse)[1] / 2
        - (count - unknowns) / 2 * np.log(squares)
        - ((count - 1) * np.log1p(-(FIRST**2)) + (count - 2) * np.log1p(-(SECOND**2))).ravel() / 2
        - (np.log(shapes).sum(axis=1) + np.log(strengths).sum(1) + np.log(lengths).sum(1))[:, None]
    )
    weights = np.exp(likelihood - likelihood.max())[..., None]
    weights /= weights.sum()
    each = (back[:, None] @ (along[:, None] + shift))[..., 0]
    spread = ((back[:, None] @ inverse) * back[:, None]).sum(axis=-1)
    variances = spread * (squares / max(count - unknowns - 2, 0.5))[..., None]  # of Student's t
    mean = (weights * each).sum(axis=(0, 1))
    return mean, np.sqrt((weights * (variances + (each - mean) ** 2)).sum(axis=(0, 1)))
