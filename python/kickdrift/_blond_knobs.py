"""Keeps a tracker's programs at the values of BLonD's arrays, which a script may edit at any time.

A number is set in microseconds and a program in milliseconds, so an edit becomes a number wherever
that covers the turns of the call. Every call compares again, so no such number outlives its turns.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ._blond_loops import Loop
from ._blond_rf import KEYS, Kicks, rf_in_turn, rf_programs
from ._blond_values import program

Setter = Callable[[str, Any], None]


class Knob:
    """A key, and what the tracker has for it in BLonD's terms, in the turns from `first`."""

    def __init__(self, key: str, held: Any, convert: Callable[[Any, Any], Any] | None = None):
        self.key, self.convert = key, convert
        self.first, self.held = 0, np.array(held, np.float64)
        self.number: float | None = None  # the key's value in place of those, in its own terms

    def follow_turn(self, value: float, turn: int, setter: Setter) -> None:
        if self.number is None:
            index = turn - self.first
            if 0 <= index < len(self.held) and value == self.held.item(index):
                return
        own = float(self.convert(turn, value) if self.convert else value)
        if own != self.number:
            setter(self.key, own)
            self.number = own

    def _converted(self, values: Any, first: int) -> Any:
        return self.convert(slice(first, first + len(values)), values) if self.convert else values

    def follow_turns(
        self, values: Any, first: int, rest: Callable[[], Any], setter: Setter
    ) -> None:
        """`rest` gives the values up to the ring's end, so that one edit makes one program."""
        held = self.held[max(first - self.first, 0) :][: len(values)]
        if self.number is None and first >= self.first and np.array_equal(values, held):
            return
        own = self._converted(values, first)
        if np.ptp(own) != 0:
            values = rest()
            setter(self.key, program(self._converted(values, first), first))
            self.first, self.held, self.number = first, values, None
        elif own[0] != self.number:
            setter(self.key, float(own[0]))
            self.number = float(own[0])


class Panel:
    """The knobs of one of BLonD's objects."""

    knobs: list[Knob]

    def in_turn(self, turn: int) -> Iterable[float]:
        raise NotImplementedError

    def in_turns(self, first: int, end: int | None) -> Sequence[Any]:
        raise NotImplementedError

    def follow(self, first: int, end: int, setter: Setter) -> None:
        if end == first + 1:
            for knob, value in zip(self.knobs, self.in_turn(first), strict=True):
                knob.follow_turn(value, first, setter)
            return
        for index, values in enumerate(self.in_turns(first, end)):
            self.knobs[index].follow_turns(values, first, partial(self._rest, index, first), setter)

    def _rest(self, index: int, first: int) -> Any:
        return self.in_turns(first, None)[index]


class StationPanel(Panel):
    def __init__(self, kicks: Kicks, names: list[str]) -> None:
        self._station = kicks.station
        self.knobs = [
            Knob(f"{name}.{key}", kicks.programs[row, system], convert and partial(convert, system))
            for system, name in enumerate(names)
            for row, (key, convert) in enumerate(
                zip(KEYS, (kicks.harmonic, None, kicks.phase), strict=True)
            )
        ]

    def in_turn(self, turn: int) -> Iterable[float]:
        return rf_in_turn(self._station, turn)

    def in_turns(self, first: int, end: int | None) -> Sequence[Any]:
        return list(np.concatenate(rf_programs(self._station, first, end).swapaxes(0, 1)))


class LoopPanel(Panel):
    def __init__(self, loop: Loop, name: str) -> None:
        self._loop, turns = loop, loop.station.n_turns
        self.knobs = [
            Knob(f"{name}.{key}", np.broadcast_to(values, turns))
            for key, values in loop.programs.items()
        ]

    def in_turn(self, turn: int) -> Iterable[float]:
        self._loop.check_wave(turn)
        return self._loop.values(turn).values()

    def in_turns(self, first: int, end: int | None) -> Sequence[Any]:
        turns = np.arange(first, self._loop.station.n_turns if end is None else end)
        self._loop.check_wave(turns)
        return [np.broadcast_to(one, len(turns)) for one in self._loop.values(turns).values()]
