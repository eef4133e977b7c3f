"""The search for the settings that give wanted optics."""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress

import numpy as np

from ._errors import InputError
from ._jacobian import differences, points_of, stencil
from ._least_squares import Bounds, Settled
from ._optics_table import Optics
from ._plots.run import Array
from ._targets import Target, landmarks

# A setting's scale is the change that disturbs the optics by SCALE grains: a tune by 0.01, beta by
# 1%, the orbit by 0.1 mm or a chromaticity by 1. It does not depend on the setting's unit, nor on
# its start. Derivatives take a tenth of that as their step.
SCALE, STEP, FAINT, NOISE = 1e4, 0.1, 30, 1e-2
MOST_PROBES, MOST_TRIALS, MOST_ROUNDS = 10, 40, 8
AIM = 0.1  # of the tolerances
FIRST_REACH = 100  # scales; a bold first step also clears the stop bands on the way
HOPS = (1, -1, 4, -4, 16, -16)  # scales
ONWARDS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)  # of the way from the start


class Steering:
    def __init__(
        self,
        solve: Callable[[Array], Optics],
        targets: list[Target],
        bounds: Bounds,
        pool: Executor,
    ) -> None:
        self._solve, self._targets, self.bounds, self._pool = solve, targets, bounds, pool
        self._low, self._high, self._tolerances, self._grains = np.transpose(
            [(each.low, each.high, each.tolerance, each.grain) for each in targets]
        )
        self._known: dict[bytes, Array] = {}
        self.refusal = ""  # of the last point that had no optics

    def _try(self, point: Array) -> Optics | None:
        try:
            return self._solve(point)
        except InputError as failure:
            self.refusal = str(failure)
            return None

    def _note(self, point: Array, optics: Optics | None) -> Array:
        """The user's functions run in the caller's thread."""
        read = [np.nan if optics is None else each.read(optics) for each in self._targets]
        self._known[point.tobytes()] = values = np.array(read, float)
        return values

    def values(self, points: Array) -> Array:
        """A row for each point, of NaN where the ring is unstable or the lattice refuses it."""
        new = [point for point in points if point.tobytes() not in self._known]
        for point, optics in zip(new, self._pool.map(self._try, new), strict=True):
            self._note(point, optics)
        return np.array([self._known[point.tobytes()] for point in points])

    def misses(self, points: Array) -> Array:
        """In units of the tolerances."""
        values = self.values(points)
        misses: Array = (values - np.clip(values, self._low, self._high)) / self._tolerances
        return misses

    def _costs(self, points: Array) -> Array:
        costs: Array = np.nan_to_num(np.linalg.norm(self.misses(points), axis=1), nan=np.inf)
        return costs

    def is_within(self, point: Array, share: float) -> bool:
        return bool((np.abs(self.misses(point[None])) <= share).all())

    def _disturbances(self, center: Array, points: Array) -> Array:
        """In grains, and infinite where there are no optics."""
        found = np.full(len(points), np.inf)
        for index, optics in enumerate(self._pool.map(self._try, points)):
            if optics is not None:
                changes = np.abs(self._marks(points[index], optics) - center)
                found[index] = np.nan_to_num(changes.max(), nan=np.inf)
        return found

    def _marks(self, point: Array, optics: Optics) -> Array:
        return np.hstack([landmarks(optics), self._note(point, optics) / self._grains])

    def find_scales(self, point: Array, guesses: Array) -> Array:
        """Each setting's probe grows or shrinks until it has about the effect of a scale. One that
        has no clear effect gets the scale 0."""
        center, (low, high) = self._marks(point, self._solve(point)), self.bounds
        signs = np.where(high - point >= point - low, 1.0, -1.0)
        scales, sizes = np.zeros(len(point)), guesses.copy()
        small, large = np.zeros(len(point)), np.full(len(point), np.inf)  # known to be too much so
        keys = np.arange(len(point))
        for _ in range(MOST_PROBES):
            probes = np.clip(point + np.diag(signs * sizes), low, high)[keys]
            moves = np.abs(probes - point).sum(axis=1)
            effects, going = self._disturbances(center, probes), []
            for key, move, effect in zip(keys, moves, effects, strict=True):
                fits = SCALE / 30 <= effect <= 3 * SCALE
                confined = move < sizes[key] / 2 and move > 0 and effect < SCALE
                if fits or (not scales[key] and FAINT <= effect < SCALE) or (confined and effect):
                    scales[key] = move * SCALE / effect
                if fits or confined:
                    continue
                going.append(key)
                if effect == np.inf and not small[key]:
                    # The lattice may refuse one side altogether, as it does a length below 0.
                    room = high[key] - point[key] if signs[key] < 0 else point[key] - low[key]
                    signs[key] *= -1 if room > 0 else 1
                (small if effect < SCALE else large)[key] = move
                guess = sizes[key] * np.clip(SCALE / max(effect, 1), 1e-3, 1e4)
                inside = small[key] < guess < large[key]
                sizes[key] = guess if inside else np.sqrt(small[key] * large[key]) or guess
            if not len(keys := np.array(going, int)):
                break
        return scales

    def _slopes(self, point: Array, scales: Array) -> Array:
        """Of the misses, as [target, key]. All neighbours are evaluated side by side."""
        (low, high), live = self.bounds, scales > 0
        offsets = stencil(point, np.minimum(STEP * scales, (high - low) / 4), low, high)
        center, values = self.values(point[None])[0], self.values(points_of(point, offsets))
        changes = (values - center).reshape(len(point), 2, -1)
        slopes = differences(offsets, center, values)
        for side in (0, 1):  # where the other neighbour has no optics
            slopes = np.where(np.isnan(slopes), changes[:, side] / offsets[:, side, None], slopes)
        # Rounding must not send a setting far away, and a range asks nothing of what lies in it.
        clear = np.abs(slopes * offsets[:, :1]) > NOISE * self._grains
        asks = (self._low == self._high) | (center <= self._low) | (center >= self._high)
        weighted: Array = np.where(clear & asks, slopes / self._tolerances, 0)[live].T
        return weighted

    def _descend(self, start: Array, scales: Array) -> Array:
        """SciPy sees each setting as 1 at the start, in units of its first reach."""
        from scipy.optimize import least_squares

        live = scales > 0
        units, best = FIRST_REACH * scales[live], start
        # With more settings than targets, these rows make each step the least that will do.
        damping = FIRST_REACH * NOISE * (self._grains / self._tolerances).min() * np.eye(len(units))

        def settings(scaled: Array) -> Array:
            moved = start.copy()
            moved[live] += (scaled - 1) * units
            return np.clip(moved, *self.bounds)

        def misses(scaled: Array) -> Array:
            return np.hstack([self.misses(settings(scaled)[None])[0], np.zeros(len(units))])

        def derivatives(scaled: Array) -> Array:
            nonlocal best
            best = settings(scaled)
            if self.is_within(best, AIM) or not (slopes := self._slopes(best, scales)).any():
                raise Settled
            return np.vstack([slopes * units, damping])

        limits = [1 + (bound - start)[live] / units for bound in self.bounds]
        options = {"gtol": None, "xtol": 1e-12, "ftol": 1e-6, "max_nfev": MOST_TRIALS}
        with suppress(Settled):
            best = settings(
                least_squares(misses, np.ones(len(units)), derivatives, limits, **options).x
            )
        return best

    def _hop(self, point: Array, scales: Array, travel: Array) -> Array:
        """The best of some long moves, which leave a saddle or cross a stop band."""
        moves = np.vstack([*(hop * np.diag(scales) for hop in HOPS), np.outer(ONWARDS, travel)])
        hops = np.clip(point + moves, *self.bounds)
        best: Array = hops[self._costs(hops).argmin()]
        return best

    def search(self, start: Array) -> tuple[Array, Array]:
        """The best point, and the largest scales. Those that suit the start may not suit the
        end, so it goes in rounds."""
        point, scales = start, np.zeros(len(start))
        widest, guesses = scales, np.where(start == 0, 1e-5, 1e-3 * np.abs(start))
        with np.errstate(all="ignore"):
            for _ in range(MOST_ROUNDS):
                if self.is_within(point, 1):
                    break
                scales = self.find_scales(point, np.where(scales > 0, scales, guesses))
                widest = np.maximum(widest, scales)
                if not scales.any():
                    break
                before, point = self._costs(point[None])[0], self._descend(point, scales)
                cost = self._costs(point[None])[0]
                if cost > 0.9 * before and not self.is_within(point, 1):
                    hop = self._hop(point, widest, point - start)
                    if self._costs(hop[None])[0] > 0.999 * cost:
                        break
                    point = hop
        return point, widest
