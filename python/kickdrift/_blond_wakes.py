"""BLonD's profiles and its TotalInducedVoltage, as elements, and what they held when converted."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ._blond_impedances import impedances, resonators_of
from ._blond_values import Item, beside, named, on_host
from ._errors import InputError
from ._tracker import Tracker

FITS = ("apply_fit", "rms", "fwhm")  # operations of a profile that only read it


def _profile(profile: Any) -> Item:
    steps = [getattr(operation, "__name__", "") for operation in profile.operations]
    if [step for step in steps if step not in FITS] != ["_slice"]:
        raise InputError(
            "the profile is smoothed or filtered, or has operations of the script's own; "
            "Kickdrift's is a plain histogram, so leave the wake to BLonD"
        )
    window = {"from": float(profile.cut_left), "to": float(profile.cut_right)}
    return {"type": "profile", "bins": int(profile.n_slices), **window}


def _contents(array: Any) -> Any:
    return array.tobytes() if hasattr(array, "tobytes") else array


def _read_part(part: Any) -> tuple[Any, ...]:
    """Arrays may change in place."""
    own = vars(part)
    kicks_by = _contents(part.total_impedance)
    if "omega_r" in own:
        kicks_by = _contents(resonators_of(part)), _contents(part.time_array)
    modes = part.multi_turn_wake, part.induced_voltage_generation, part.shift_trev
    sizes = part.n_fft, part.n_induced_voltage, part.front_wake_buffer
    return part, part.profile, own.get("deriv_mode"), modes, sizes, kicks_by


class Wakes:
    """The wake's profile comes first, and then any other that a feedback measures by."""

    def __init__(self, total: Any, pick_ups: Sequence[Any] = ()) -> None:
        self.total, self.pick_ups = total, pick_ups
        profiles = list(dict.fromkeys([total.profile, *pick_ups] if total else pick_ups))
        self.beam = (total or profiles[0]).beam
        made = impedances(total) if total else []
        self.elements = named([*map(_profile, profiles), *(element for element, _ in made)])
        self.profiles = dict(zip(self.elements, profiles, strict=False))
        self.impedances = list(self.elements)[len(profiles) :]
        self.lasting = {
            name: part for name, (_, part) in zip(self.impedances, made, strict=True) if part
        }
        self._settings = self._read_settings()
        parts = total.induced_voltage_list if total else []
        self._inductances = [
            (part, on_host(part.Z_over_n).copy()) for part in parts if hasattr(part, "Z_over_n")
        ]

    def __deepcopy__(self, memo: Any) -> Self:
        """A copy of a lattice still stands for the script's own objects."""
        return self

    def name_of(self, profile: Any) -> str:
        return next(name for name, own in self.profiles.items() if own is profile)

    def _read_settings(self) -> list[Any]:
        settings: list[Any] = [
            (one.cut_left, one.cut_right, one.n_slices, *one.operations)
            for one in self.profiles.values()
        ]
        if self.total:
            settings += self.total.profile, *map(_read_part, self.total.induced_voltage_list)
        return settings

    def hold(self, first: int, end: int) -> bool:
        """Whether the objects still say the same of those turns."""
        for part, then in self._inductances:
            if on_host(part.Z_over_n[first:end]).tobytes() != then[first:end].tobytes():
                return False
        return self._read_settings() == self._settings

    def check_unused(self) -> None:
        if any(part.mtw_memory.any() for part in self.lasting.values()):
            raise InputError(
                "a multi-turn wake remembers a passage, as after induced_voltage_sum, but a "
                "lattice starts with none; call reprocess, or set its mtw_memory[:] = 0"
            )

    def read_memories(self) -> list[bytes]:
        return [part.mtw_memory.tobytes() for part in self.lasting.values()]

    def write_memory(self, name: str, given: Item, tracker: Tracker) -> None:
        """A grid is BLonD's own. Any other memory has no such form, so none may rely on it."""
        memory, length = self.lasting[name].mtw_memory, self.elements[name].get("wake_length")
        if length and given.get("wake_length") == length:
            buffer = tracker.buffer(name, "memory")
            grid = buffer[: len(buffer) // 2]
            memory[: len(grid)] = beside(memory, grid)
        else:
            memory[:] = np.nan


class WakeItem(dict[str, Any]):
    """An element that knows where it came from, in whichever lattice it ends up."""

    wakes: Wakes
