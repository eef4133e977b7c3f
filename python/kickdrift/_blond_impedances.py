"""The impedances of BLonD's TotalInducedVoltage.

BLonD kicks by each part's `total_impedance`. Its sources only say what that was when it was last
processed, so they are taken as far as they still add up to it.
"""

import copy
import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._blond_values import Item, fetch, is_a, on_host, program
from ._errors import InputError, warn

# BLonD takes a wake at the bin centres, and forgets it after each turn.
BLONDS_WAY = {"type": "impedance", "profile": "profile", "sampling": "points", "multi_turn": "none"}
KINDS = (
    "InducedVoltageTime",
    "InducedVoltageFreq",
    "InducedVoltageResonator",
    "InductiveImpedance",
)
DIED_AWAY = 1e-3  # of a wake's amplitude
GAUSSIAN_REACH = 4  # bins, of the derivative "filter1d", whose sigma is one bin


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


def spectrum_of(part: Any) -> NDArray[np.complex128]:
    values = fetch(part.total_impedance)
    return np.asarray(0 if values is None else values, dtype=np.complex128)


def _in_use(part: Any, method: str, reach: int = 0) -> tuple[NDArray[Any], NDArray[Any]]:
    """The lags or lines that BLonD kicks by, and their values. A row more at an end keeps rounding
    off it. A wake that is remembered has the `reach` (bins) of its memory."""
    size, bins, width = int(part.n_fft), int(part.profile.n_slices), float(part.profile.bin_size)
    spectrum = spectrum_of(part)
    if spectrum.shape not in ((), (size // 2 + 1,)) or not np.isfinite(spectrum).all():
        raise InputError(f"a total_impedance must be {size // 2 + 1} finite numbers; reprocess it")
    spectrum = np.broadcast_to(spectrum, size // 2 + 1)
    if method == "wake":
        lags = np.arange(1 - bins, reach or bins)
        values = np.fft.irfft(spectrum, size)[lags % size]
        return np.arange(-bins, lags[-1] + 2) * width, np.pad(values, 1, mode="edge")
    return np.arange(size // 2 + 2) / (size * width), np.pad(spectrum * width, (0, 1), mode="edge")


def _sources(part: Any, listed: list[Any], method: str, reach: int = 0) -> list[Item]:
    """A source that has no formula here is a table on BLonD's own grid."""
    grid, used = _in_use(part, method, reach)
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


def _inductance(part: Any) -> Item:
    """Between the bins' centres "diff" is the central difference too."""
    if part.deriv_mode not in ("gradient", "diff"):
        raise InputError(f'cannot model the deriv_mode {part.deriv_mode!r}; use "gradient"')
    return {"type": "inductive", "z_over_n": program(part.Z_over_n)}


def _filtered_inductance(part: Any) -> Item:
    """The derivative "filter1d" is the wake of one henry, times the inductance of each turn."""
    periods = on_host(part.rf_params.t_rev)[: len(part.Z_over_n)]
    henries = on_host(part.Z_over_n)[: len(periods)] * periods / (2 * math.pi)
    bins, width = int(part.profile.n_slices), float(part.profile.bin_size)
    near = np.arange(-GAUSSIAN_REACH, GAUSSIAN_REACH + 1)
    gaussian, lags = np.exp(-(near**2) / 2), np.arange(-bins, bins + 1)
    slope = np.bincount(near % bins, -near * gaussian / gaussian.sum(), bins)  # wraps round
    table = _table(lags * width, slope[lags % bins] / width**2, "wake")
    return {"factor": program(henries), "sources": [table]}


def resonators_of(part: Any) -> NDArray[np.float64]:
    """The rows R, omega and Q of an InducedVoltageResonator, and what BLonD derives from them."""
    keys = ("R", "omega_r", "Q", "_reOmegaP", "_imOmegaP")
    return np.array([on_host(getattr(part, key)) for key in keys])


def _between_centers(part: Any) -> Item:
    """InducedVoltageResonator joins the bins by lines, so its wake is the second difference of the
    voltage of a charge that rises in proportion to the time."""
    shunt, omega, quality, ringing, damping = resonators_of(part)[:, :, None]
    bins, width = int(part.profile.n_slices), float(part.profile.bin_size)
    time = np.maximum(np.arange(-2, bins + 2), 0) * width
    swing = np.cos(ringing * time) + damping / ringing * np.sin(ringing * time)
    ramp = (shunt / (omega * quality) * (1 - np.exp(-damping * time) * swing)).sum(axis=0)
    return _table(np.arange(-1, bins + 1) * width, np.diff(ramp, 2) / width**2, "wake")


def _resonators(part: Any) -> tuple[list[Item], list[Item]]:
    """The sources of a passage, and those that are remembered. The second act in their own
    passage too, so the first take that off."""
    shunt, omega, quality, ringing, damping = resonators_of(part)
    centers, width = on_host(part.profile.bin_centers), float(part.profile.bin_size)
    if not np.allclose([damping, np.hypot(ringing, damping)], [omega / (2 * quality), omega], 1e-6):
        raise InputError("an InducedVoltageResonator's frequency or Q was edited; make a new one")
    times, turns = on_host(part.time_array), len(part.time_array) // len(centers)
    if turns < 1 or abs(times[: len(centers)] - centers).max() > 1e-4 * width:
        raise InputError(
            "an InducedVoltageResonator's time_array is not the centres of the profile's bins; "
            "make a new one without it"
        )
    lasts = np.zeros(len(shunt), bool)
    if part.multi_turn_wake:
        period = float(on_host(part.rf_params.t_rev).min())
        lasts = np.exp(-damping * max(period - len(centers) * width, 0)) > 1e-10
        left = np.exp(-damping.min() * turns * period)
        if left > DIED_AWAY and turns < part.rf_params.n_turns:
            warn(
                f"BLonD's InducedVoltageResonator forgets after {turns} turn(s), when {left:.1%} "
                "of its wake is left, and Kickdrift does not; for the two to agree, lower its "
                "time_decay_factor"
            )
    step = (1j * ringing - damping) * width / 2
    modes = np.array([shunt * abs(np.sinh(step) / step) ** 2, omega / (2 * math.pi), quality])
    passing, remembered = (
        [
            {"type": "resonator", "shunt_impedance": sign * r, "frequency": f, "quality_factor": q}
            for r, f, q in modes.T[lasts].tolist()
        ]
        for sign in (-1, 1)
    )
    return [_between_centers(part), *passing], remembered


def _remembered(part: Any) -> Item:
    """BLonD's mode "time" is the grid. Its mode "freq" shifts exactly, as phasors do."""
    reach, width = (
        int(part.n_induced_voltage - part.front_wake_buffer),
        float(part.profile.bin_size),
    )
    if reach < part.profile.n_slices:
        raise InputError("the front_wake_length reaches the profile; lower frequency_resolution")
    if is_a(part, "InducedVoltageTime"):
        sources = _sources(part, part.wake_source_list, "wake", reach)
    else:
        sources = [_table(*_in_use(part, "wake", reach), "wake")]
    if part.shift_trev.__name__ == "shift_trev_time":
        # Half a point less, so that rounding cannot ask for one more.
        return {"multi_turn": "grid", "wake_length": (reach - 0.5) * width, "sources": sources}
    for source in sources:
        quality = source["quality_factor"] if source["type"] == "resonator" else 0
        if (
            quality <= 0.5
            or math.exp(-math.pi * source["frequency"] / quality * reach * width) > DIED_AWAY
        ):
            raise InputError(
                'the mtw_mode "freq" is taken only for an InducedVoltageTime of resonators that '
                'die away within its wake_length; use the mtw_mode "time"'
            )
    return {"multi_turn": "phasor", "sources": sources}


def impedances(total: Any) -> list[tuple[Item, Any]]:
    """One element for each resolution that the spectrum route is asked for, and one for each part
    that has a factor or remembers. Those that remember come with their part."""
    by_resolution: dict[float, list[Item]] = {}
    anywhere: list[Item] = []
    scaled: list[Item] = []
    lasting: list[tuple[Item, Any]] = []
    for part in total.induced_voltage_list:
        if part.profile is not total.profile:
            raise InputError("the induced voltages use several profiles; give them one")
        if not any(is_a(part, kind) for kind in KINDS):
            raise InputError(
                f"cannot model this {type(part).__name__}; use {', '.join(KINDS)}, or leave it to "
                "BLonD"
            )
        if part.multi_turn_wake != (
            part.induced_voltage_generation.__name__ == "induced_voltage_mtw"
        ):
            raise InputError("multi_turn_wake has changed since the wake was made; reprocess it")
        if is_a(part, "InductiveImpedance") and part.multi_turn_wake:
            raise InputError("an InductiveImpedance leaves no wake; turn its multi_turn_wake off")
        if is_a(part, "InductiveImpedance") and part.deriv_mode == "filter1d":
            scaled.append(_filtered_inductance(part))
        elif is_a(part, "InductiveImpedance"):
            anywhere.append(_inductance(part))
        elif is_a(part, "InducedVoltageResonator"):
            passing, modes = _resonators(part)
            anywhere += passing
            lasting.append(({"multi_turn": "phasor", "sources": modes}, part))
        elif part.multi_turn_wake:
            lasting.append((_remembered(part), part))
        elif is_a(part, "InducedVoltageTime"):
            anywhere += _sources(part, part.wake_source_list, "wake")
        else:
            group = by_resolution.setdefault(_resolution(part), [])
            group += _sources(part, part.impedance_source_list, "spectrum")
    groups: list[Item] = [
        {"frequency_resolution": resolution, "sources": sources}
        for resolution, sources in by_resolution.items()
    ] or [{"sources": []}]
    groups[0]["sources"] += anywhere
    both = [*((group, None) for group in groups + scaled), *lasting]
    return [(BLONDS_WAY | group, part) for group, part in both if group["sources"]]
