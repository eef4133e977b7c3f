"""The RF that BLonD's tracker makes of a station.

As it goes, the tracker adds noise and modulation to the station's arrays, and the phase that a
frequency off the design gathers. So they are in the turns before the counter, and not in the rest.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._blond_values import Item, beside, fetch, on_host, program
from ._errors import InputError, warn

SPEED_OF_LIGHT = 299792458.0  # m/s
KEYS = ("harmonic", "voltage", "phase")


def _slip(harmonic: Any, omega: Any, design: Any) -> Any:
    """The phase gathered on the way to a turn. In BLonD's order of operations, for its bits."""
    return 2.0 * math.pi * harmonic * (omega - design) / design


def _slips(station: Any, turns: slice) -> NDArray[Any]:
    arrays = station.harmonic, station.omega_rf, station.omega_rf_d
    return np.asarray(_slip(*(fetch(array[:, turns]) for array in arrays)))


def gathered_phases(station: Any, end: int | None) -> NDArray[Any]:
    """What `dphi_rf` will be at the start of each turn, from the counter's on."""
    slips = _slips(station, slice(station.counter[0] + 1, end))
    return np.cumsum(np.column_stack([fetch(station.dphi_rf), slips]), axis=1)


def _check_applied(station: Any) -> None:
    if station.empty:
        raise InputError(
            "the RF station's voltages summed to 0 when it was made, so BLonD never applies them; "
            "set its `empty` to False"
        )


def rf_programs(
    station: Any, first: int = 0, end: int | None = None, *, slips: bool = True
) -> NDArray[np.float64]:
    """Frequency, voltage and phase, by system and turn, from no later than the counter."""
    turns, now = slice(first, end), station.counter[0]
    omega, voltage, phase = (
        np.array(fetch(array[:, turns]))
        for array in (station.omega_rf, station.voltage, station.phi_rf)
    )
    if voltage.any():
        _check_applied(station)
    coming, ahead = slice(now - first, None), slice(now, end)
    gathered = gathered_phases(station, end)
    phase[:, coming][:, 1:] += gathered[:, 1:] if slips else gathered[:, :1]
    if station.phi_noise is not None:
        phase[:, coming] += fetch(station.phi_noise[:, ahead])
    if station.phi_modulation is not None:
        phase[:, coming] += fetch(station.phi_modulation[0][:, ahead])
        omega[:, coming] += fetch(station.phi_modulation[1][:, ahead])
    return np.array([omega, voltage, phase], np.float64)


def _is_quick(station: Any) -> bool:
    """Whether Python's numbers round as the station's do. They take a tenth of NumPy's time."""
    return type(station.phi_rf) is np.ndarray and station.phi_rf.itemsize == 8


def rf_in_turn(station: Any, turn: int) -> list[float]:
    """One turn of `rf_programs`: the three numbers of each system, in a row."""
    if turn != station.counter[0] or not _is_quick(station):
        return list(rf_programs(station, turn, turn + 1).T.ravel().tolist())
    values: list[float] = []
    for system in range(station.n_rf):
        at = system, turn
        omega, phase = station.omega_rf.item(at), station.phi_rf.item(at)
        if station.phi_noise is not None:
            phase += station.phi_noise.item(at)
        if station.phi_modulation is not None:
            phase += station.phi_modulation[0].item(at)
            omega += station.phi_modulation[1].item(at)
        if voltage := station.voltage.item(at):
            _check_applied(station)
        values += omega, voltage, phase
    return values


def advance(station: Any, end: int) -> None:
    """Leaves the station as BLonD's tracker would before that turn."""
    first = station.counter[0]
    if end == first + 1 and _is_quick(station):
        for system in range(station.n_rf):
            at = system, end
            omega, design = station.omega_rf.item(at), station.omega_rf_d.item(at)
            gathered = station.dphi_rf.item(system)
            if omega != design:
                gathered += _slip(station.harmonic.item(at), omega, design)
                station.dphi_rf[system] = gathered
            if gathered:
                station.phi_rf[at] = station.phi_rf.item(at) + gathered
    else:
        ahead = beside(station.phi_rf, gathered_phases(station, end + 1))
        station.phi_rf[:, first + 1 : end + 1] += ahead[:, 1:]
        station.dphi_rf[:] = ahead[:, -1]
    if station.phi_noise is not None:
        station.phi_rf[:, first:end] += station.phi_noise[:, first:end]
    if station.phi_modulation is not None:
        station.phi_rf[:, first:end] += station.phi_modulation[0][:, first:end]
        station.omega_rf[:, first:end] += station.phi_modulation[1][:, first:end]
    station.counter[0] = end


class Kicks:
    """A station's `rf_kick` elements, and what it held when they were made."""

    def __init__(self, station: Any) -> None:
        self.station = station
        self.programs = rf_programs(station)
        self._design = on_host(station.omega_rf_d).copy()
        self._period = station.ring_circumference / (SPEED_OF_LIGHT * on_host(station.beta))
        # A design frequency given to the station gathers no phase, as a broken harmonic does not.
        self._harmonic = self._design * self._period / (2 * math.pi)
        given = on_host(station.harmonic)
        precision = 8 * np.finfo(station.harmonic.dtype).eps
        whole = np.isclose(self._harmonic, given, rtol=precision, atol=0).all(axis=1)
        self._harmonic[whole] = given[whole]
        self._slips = on_host(_slips(station, slice(None)))
        self._gathered = np.cumsum(self._slips, axis=1) - self._slips[:, :1]
        self._warn_of_double_slip()

    def _warn_of_double_slip(self) -> None:
        """BLonD's FixedFrequency puts the phase that it gathers into phi_rf beforehand."""
        station = self.station
        if station.counter[0] > 0 or not self._slips.any():
            return
        added, slip = (
            on_host(station.phi_rf) - on_host(station.phi_rf_d),
            np.cumsum(self._slips, axis=1),
        )
        if abs(added - slip).max() < 1e-3 * abs(slip).max():
            warn(
                "the station's phi_rf already holds the slip of its frequency offset, and BLonD's "
                "tracker adds that again, as this lattice does; to have it once in both, set "
                "phi_rf[:] = phi_rf_d"
            )

    def harmonic(self, system: int, turns: Any, omega: Any) -> Any:
        """The key that gives this frequency, beside the element's `frequency_offset`."""
        at = system, turns
        return self._harmonic[at] * (omega / self._design[at]) - self._slips[at] / (2 * math.pi)

    def phase(self, system: int, turns: Any, phase: Any) -> Any:
        """The key that gives this phase, beside what the element's `frequency_offset` gathers."""
        return phase - self._gathered[system, turns]

    def elements(self) -> Iterator[Item]:
        """They have the values of `harmonic` and `phase`, without the rounding of a difference."""
        station, turns = self.station, np.arange(self._design.shape[1])
        omega, voltage, phase = rf_programs(station, slips=False)
        phase -= self._gathered[:, np.minimum(turns, station.counter[0])]
        unmodulated, whole = on_host(station.omega_rf), on_host(station.harmonic)
        harmonic = self._harmonic * (1 + (omega - unmodulated) / self._design)
        harmonic += (self._harmonic - whole) * (unmodulated / self._design - 1)
        offset = self._slips / (2 * math.pi * self._period)
        for system in range(station.n_rf):
            values = (program(array[system]) for array in (harmonic, voltage, phase))
            kick = {"type": "rf_kick", **dict(zip(KEYS, values, strict=True))}
            yield kick | (
                {"frequency_offset": program(offset[system])} if offset[system].any() else {}
            )
