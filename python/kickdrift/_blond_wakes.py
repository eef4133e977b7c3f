"""The profile and impedances of BLonD's TotalInducedVoltage.

BLonD kicks by each part's `total_impedance`. Its sources only say what that was when it was last
processed, so they are taken as far as they still add up to it.
"""

import copy
import math
import sys
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ._blond_values import Item, fetch, is_a, on_host, program
from ._errors import InputError

# BLonD takes a wake at the bin centres, and forgets it after each turn.
BLONDS_WAY = {"type": "impedance", "profile": "profile", "sampling": "points", "multi_turn": "none"}
FITS = ("apply_fit", "rms", "fwhm")  # operations of a profile that only read it


def _by_formula(source: Any, method: str) -> list[Item] | None:
    if is_a(source, "Resonators"):
        kind, key, values = "resonator", "quality_factor", source.Q
    elif is_a(source, "TravelingWaveCavity"):
        kind, key, values = "travelling_wave", "filling_time", source.a_factor / (2 * math.pi)
    elif is_a(source, "ResistiveWall") and method == "spectrum":
        sizes = {"radius": source.pipe_radius, "length": source.pipe_length}
        return [{"type": "resistive_wall", **sizes, "conductivity": float(source.conductivity)}]
    else:
        return None
    return [
        {"type": kind, "shunt_impedance": shunt, "frequency": at, key: value, "method": method}
        for shunt, at, value in zip(
            source.R_S.tolist(), source.frequency_R.tolist(), values.tolist(), strict=True
        )
    ]


def _sample(source: Any, grid: NDArray[Any], method: str) -> NDArray[Any]:
    """Sampling changes a source. Its vectorised functions are shared: mpmath's cannot be copied."""
    shared = {id(v): v for v in vars(source).values() if isinstance(v, np.vectorize)}
    duplicate = copy.deepcopy(source, shared)
    (duplicate.wake_calc if method == "wake" else duplicate.imped_calc)(grid)
    return np.asarray(fetch(duplicate.wake if method == "wake" else duplicate.impedance))


def _table(grid: NDArray[Any], values: NDArray[Any], method: str) -> Item:
    if method == "wake":
        return {"type": "wake_table", "time": grid.tolist(), "wake": values.tolist()}
    parts = {"real": values.real.tolist(), "imag": values.imag.tolist()}
    return {"type": "impedance_table", "frequency": grid.tolist(), **parts}


def _spectrum(part: Any) -> NDArray[np.complex128]:
    values = fetch(part.total_impedance)
    return np.asarray(0 if values is None else values, dtype=np.complex128)


def _in_use(part: Any, method: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """The lags or lines that BLonD kicks by, and their values. A row more at an end keeps rounding
    off it."""
    size, bins, width = int(part.n_fft), int(part.profile.n_slices), float(part.profile.bin_size)
    spectrum = _spectrum(part)
    if spectrum.shape not in ((), (size // 2 + 1,)) or not np.isfinite(spectrum).all():
        raise InputError(f"a total_impedance must be {size // 2 + 1} finite numbers; reprocess it")
    spectrum = np.broadcast_to(spectrum, size // 2 + 1)
    if method == "wake":
        lags = np.arange(1 - bins, bins)
        values = np.fft.irfft(spectrum, size)[lags % size]
        return np.arange(-bins, bins + 1) * width, np.pad(values, 1, mode="edge")
    return np.arange(size // 2 + 2) / (size * width), np.pad(spectrum * width, (0, 1), mode="edge")


def _sources(part: Any, listed: list[Any], method: str) -> list[Item]:
    """A source that has no formula here is a table on BLonD's own grid."""
    grid, used = _in_use(part, method)
    if sys.modules["blond.utils"].bmath.device == "GPU":  # where BLonD cannot sample its sources
        return [_table(grid, used, method)]
    behind, real = grid >= 0, part.profile.n_macroparticles.dtype
    total, items = np.zeros_like(used), list[Item]()
    for source in listed:
        values = _sample(source, grid[behind].astype(real), method)
        total[behind] += values
        items += _by_formula(source, method) or [_table(grid[behind], values, method)]
    rounding = 1e-5 if real == np.float32 else 1e-10
    compared = slice(int(method == "wake"), -1)
    if abs(total - used)[compared].max() <= rounding * abs(used).max():
        return items
    return [_table(grid, used, method)]


def _resolution(part: Any) -> float:
    rest = size = int(part.n_fft)
    for factor in (2, 3, 5):
        while rest % factor == 0:
            rest //= factor
    if size % 2 or rest != 1:
        raise InputError(
            f"InducedVoltageFreq has an FFT of {size} points, but Kickdrift's are even, with no "
            "prime factor above 5; change its frequency_resolution"
        )
    # Half a point less, so that rounding cannot ask for one more.
    return float(1 / ((size - 0.5) * part.profile.bin_size))


def _impedances(total: Any) -> list[Item]:
    """One element for each resolution that the spectrum route is asked for."""
    by_resolution: dict[float, list[Item]] = {}
    anywhere: list[Item] = []
    for part in total.induced_voltage_list:
        if getattr(part, "multi_turn_wake", False):
            raise InputError("wakes that last several turns are not supported; leave them to BLonD")
        if part.profile is not total.profile:
            raise InputError("the induced voltages use several profiles; give them one")
        if is_a(part, "InducedVoltageTime"):
            anywhere += _sources(part, part.wake_source_list, "wake")
        elif is_a(part, "InducedVoltageFreq"):
            group = by_resolution.setdefault(_resolution(part), [])
            group += _sources(part, part.impedance_source_list, "spectrum")
        elif is_a(part, "InductiveImpedance") and part.deriv_mode == "gradient":
            anywhere.append({"type": "inductive", "z_over_n": program(part.Z_over_n)})
        else:
            raise InputError(
                f"cannot model this {type(part).__name__}; use InducedVoltageTime, "
                'InducedVoltageFreq or InductiveImpedance with "gradient", or leave it to BLonD'
            )
    groups: list[Item] = [
        {"frequency_resolution": resolution, "sources": sources}
        for resolution, sources in by_resolution.items()
    ] or [{"sources": []}]
    groups[0]["sources"] += anywhere
    return [{**BLONDS_WAY, **group} for group in groups if group["sources"]]


def _profile(profile: Any) -> Item:
    steps = [getattr(operation, "__name__", "") for operation in profile.operations]
    if [step for step in steps if step not in FITS] != ["_slice"]:
        raise InputError(
            "the profile is smoothed or filtered, or has operations of the script's own; "
            "Kickdrift's is a plain histogram, so leave the wake to BLonD"
        )
    window = {"from": float(profile.cut_left), "to": float(profile.cut_right)}
    return {"type": "profile", "bins": int(profile.n_slices), **window}


class Wakes:
    """A TotalInducedVoltage, its elements, and what it held when they were made."""

    def __init__(self, total: Any) -> None:
        self.total = total
        self.elements = [_profile(total.profile), *_impedances(total)]
        self._settings = self._read_settings()
        self._spectra = [_spectrum(part).copy() for part in self._parts("total_impedance")]
        self._inductances = [on_host(part.Z_over_n).copy() for part in self._parts("Z_over_n")]

    def __deepcopy__(self, memo: Any) -> Self:
        """A copy of a lattice still stands for the script's own objects."""
        return self

    def _parts(self, key: str) -> list[Any]:
        return [part for part in self.total.induced_voltage_list if hasattr(part, key)]

    def _read_settings(self) -> list[Any]:
        keys = ("profile", "n_fft", "multi_turn_wake", "deriv_mode")
        parts = self.total.induced_voltage_list
        settings = [getattr(part, key, None) for part in parts for key in keys]
        return [self.total.profile, _profile(self.total.profile), *parts, *settings]

    def hold(self, first: int, end: int) -> bool:
        """Whether the objects still say the same of those turns. Arrays may change in place."""
        return (
            self._read_settings() == self._settings
            and all(
                np.array_equal(_spectrum(part), then)
                for part, then in zip(self._parts("total_impedance"), self._spectra, strict=True)
            )
            and all(
                np.array_equal(on_host(part.Z_over_n[first:end]), then[first:end])
                for part, then in zip(self._parts("Z_over_n"), self._inductances, strict=True)
            )
        )


class WakeItem(dict[str, Any]):
    """An element that knows where it came from, in whichever lattice it ends up."""

    wakes: Wakes
