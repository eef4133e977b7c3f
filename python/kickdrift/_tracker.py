import math
import operator
import os
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._beam import Beam, copied_beam
from ._errors import InputError, RunError
from ._interrupts import held_interrupt
from ._lattice import native_arguments, take_functions, to_json

Array = NDArray[np.float64]
FileName = str | os.PathLike[str]
Lattice = FileName | Mapping[str, Any]
Element = int | str
Place = Element | tuple[int, Element]
Progress = Callable[[int], bool | None]
FINISHED, STOPPED, FAILED = range(3)  # kd_run_ending


class Position(NamedTuple):
    """The place before an element in a turn."""

    turn: int
    element: int


@dataclass(frozen=True, slots=True)
class Reference:
    """The reference particle at one place."""

    turn: int
    time: float  # s, at the start of the turn
    mass: float  # eV
    charge: float  # e
    circumference: float  # m
    weight: float  # real particles in a macroparticle
    energy: float  # eV, total
    momentum: float  # eV/c
    beta: float
    gamma: float
    period: float  # s
    slip_factor: float


def check_options(precision: str, threads: int | None) -> None:
    if precision not in ("double", "single"):
        raise InputError(f'unknown precision {precision!r}; use "double" or "single"')
    if threads is not None and threads < 1:
        raise InputError(f"cannot use {threads} threads; give 1 or more, or None for all")


def whole_turns(turns: float) -> int:
    if not 0 <= turns < 1 << 62 or turns != int(turns):
        raise InputError(f"cannot track {turns} turns; give a whole number from 0 up")
    return int(turns)


class Tracker:
    """A checked lattice and a place in the run. It tracks a Beam where its arrays lie.

    `lattice` is a file, or a dict in which a function `f(beam, reference)` may stand as an element.
    With `device="cuda"`, host arrays pass through the GPU in pieces.
    """

    def __init__(
        self,
        lattice: Lattice,
        *,
        precision: Literal["double", "single"] = "double",
        device: str = "auto",
        threads: int | None = None,
        plugin_path: FileName | Iterable[FileName] = (),
        fusion: bool = True,
    ) -> None:
        check_options(precision, threads)
        text, functions = take_functions(lattice) if isinstance(lattice, Mapping) else (None, {})
        self._native = _native.Tracker(
            *native_arguments(lattice, text, plugin_path),
            precision == "single",
            device,
            threads or 0,
            fusion,
        )
        listed = lattice.get("elements") if isinstance(lattice, Mapping) else None
        self._items = list(listed) if isinstance(listed, list | tuple) else []  # for the adapters
        self._asked_device = device
        self._weight_given = False
        self._last_turn = 0
        self._dtype = np.float32 if precision == "single" else np.float64
        self._batches: deque[tuple[Beam, tuple[Any, ...]]] = deque()
        self._read_outline()
        self._functions = {self._index(place): function for place, function in functions.items()}
        self._function_places = sorted(self._functions)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Tracker cannot be copied or pickled; make another from the lattice")

    def _read_outline(self) -> None:
        elements, columns, monitors, turns, intensity, can_lose, collective = self._native.outline()
        self._arc_lengths = [length for _, length in elements]
        self._elements = tuple(name for name, _ in elements)
        self._monitors = dict(monitors)
        self._turns, self._intensity = turns, intensity
        self._can_lose, self._collective = can_lose, collective
        self._names = {
            False: (*columns, "state", "ids"),
            True: ("zeta", "delta", *columns[2:], "state", "ids"),
        }
        self._getters = {key: operator.attrgetter(*names) for key, names in self._names.items()}

    @property
    def elements(self) -> tuple[str, ...]:
        """The elements' names, in order."""
        return self._elements

    @property
    def columns(self) -> tuple[str, ...]:
        """The arrays that a beam needs."""
        return self._names[False][:-2]

    @property
    def monitors(self) -> dict[str, dict[str, str]]:
        """The monitors' names, and for each the units of its fields."""
        return {
            name: {field: unit for field, _, unit in fields}
            for name, fields in self._monitors.items()
        }

    @property
    def device(self) -> str | None:
        """Where the last beam was: "cpu" or "cuda:K"."""
        return self._native.device()

    @property
    def position(self) -> Position:
        return Position(*self._native.position())

    @property
    def reference(self) -> Reference:
        """The reference where the tracker stands."""
        return self.reference_at(self._native.position())

    def reference_at(self, place: Place) -> Reference:
        return Reference(*self._native.reference(*self._find(place, self._native.position())))

    def describe(self) -> str:
        """What `kickdrift check` prints."""
        return self._native.describe()

    def make_beam(self) -> Beam:
        """The lattice's own beam, in NumPy arrays. The run starts again, with no records."""
        self._native.load_beam(self._asked_device)
        self._read_outline()
        return self._copy_own_beam()

    def save(self, file: FileName) -> None:
        """Saves the place, the weight and all that the elements remember, such as wakes and loops.
        The Beam that it tracks and the records are the caller's to save."""
        self._native.save(os.fsencode(file))

    def restore(self, file: FileName) -> Beam | None:
        """Goes on from a checkpoint of the same lattice, with no records. Returns the beam if the
        file holds one, as those of `kickdrift run` do."""
        has_beam = self._native.restore(os.fsencode(file), self._asked_device)
        self._read_outline()
        return self._copy_own_beam() if has_beam else None

    def record_last_turn(self, turns: int) -> None:
        """Has every monitor record in turn `turns` - 1 too, as in a run file."""
        self._native.record_last_turn(turns)
        self._last_turn = turns

    @contextmanager
    def record_to(self, file: FileName, beam: Beam) -> Iterator[None]:
        """Writes what the monitors record inside the block, and what `beam` loses there, to a run
        file like that of `kickdrift run -o`. The file appears when the block is left."""
        name = os.fsencode(file)
        self._native.start_run_file(*self._arrays(beam), name)
        try:
            self._native.record_last_turn(self._last_turn or max(self._turns, 0))
            yield
        except BaseException as cause:
            ending = FAILED if isinstance(cause, Exception) else STOPPED
            reason = ascii(cause)
            with suppress(InputError, RunError):  # the first error is the one to hear of
                self._native.finish_run_file(*self._arrays(beam), name, ending, reason)
            raise
        else:
            self._native.finish_run_file(*self._arrays(beam), name, FINISHED, None)
        finally:
            self._native.drop_run_file()
            self._native.record_last_turn(self._last_turn)

    def _copy_own_beam(self) -> Beam:
        columns = ((name, self._native.read_beam(name)) for name in self.columns)
        losses = self._native.read_beam(None) if self._can_lose else None
        return copied_beam(columns, losses, self._dtype)

    def set(self, key: str, value: Any) -> None:
        """Changes a key such as "cavity.voltage" from here on. Nothing is compiled."""
        if key == "elements" and self._functions:
            raise InputError(
                "cannot replace elements among which are functions; make a new Tracker"
            )
        quick = isinstance(value, float) and math.isfinite(value)
        resized = self._native.set(key, repr(float(value)) if quick else to_json(value))
        if resized or not quick or key.startswith("beam"):
            self._read_outline()

    def set_weight(self, weight: float) -> None:
        """Sets the real particles in a macroparticle, in the place of the lattice's intensity."""
        self._native.set_weight(weight)
        self._weight_given = True

    def _index(self, element: Element) -> int:
        if isinstance(element, str):
            return self._native.find_element(element)
        index = operator.index(element)
        if not 0 <= index <= len(self._elements):
            raise InputError(f"no element {index}; give a name, or 0 to {len(self._elements)}")
        return index

    def _find(
        self, place: Place, after: tuple[int, int], strictly: bool = False
    ) -> tuple[int, int]:
        """A lone element stands for the next time that it comes round."""
        if isinstance(place, tuple):
            turn, element = operator.index(place[0]), self._index(place[1])
        else:
            element = self._index(place)
            turn = after[0] + (element < after[1] + strictly)
        return (turn + 1, 0) if element == len(self._elements) else (turn, element)

    def _range(
        self, here: tuple[int, int], turns: int | None, start: Place | None, stop: Place | None
    ) -> tuple[tuple[int, int], tuple[int, int]]:
        first = here if start is None else self._find(start, here)
        if stop is not None:
            if turns is not None:
                raise TypeError("give either turns or stop")
            return first, self._find(stop, first, strictly=True)
        if turns is not None:
            return first, (first[0] + whole_turns(turns), first[1])
        if self._turns < first[0] + (first[1] > 0):
            raise InputError('give turns or stop; the lattice\'s "turns" are over, or missing')
        return first, (self._turns, 0)

    def _arrays(self, beam: Beam) -> tuple[tuple[Any, ...], tuple[str, ...], int, bool]:
        if not isinstance(beam, Beam):
            raise TypeError(f"give a kickdrift.Beam(dt=..., dE=...), not {type(beam).__name__}")
        foreign = "dt" not in vars(beam)
        try:
            return self._getters[foreign](beam), self._names[foreign], beam.first_id, foreign
        except AttributeError as missing:
            raise InputError(
                f'the lattice uses the column "{missing.name}"; give the Beam such an array'
            ) from None

    def track(
        self,
        beam: Beam,
        turns: int | None = None,
        *,
        start: Place | None = None,
        stop: Place | None = None,
        progress: Progress | None = None,
    ) -> bool:
        """Tracks in place from `start`, or from where the tracker stands: for whole `turns`, or up
        to and not including `stop`, or else to the end of the lattice's turns.

        `progress(turns_done)` is called several times a second, and stops the call by returning
        False; the call then returns False. After that, or after Ctrl-C, the beam is at `position`
        and can go on.
        """
        here, end = self._range(self._native.position(), turns, start, stop)
        if not self._functions:
            return self._native.track(*self._arrays(beam), here, end, progress)
        with held_interrupt() as interrupted:
            return self._track_with_functions(
                beam, here, end, lambda done: not interrupted() and (not progress or progress(done))
            )

    def track_back(
        self, beam: Beam, stop: tuple[int, Element], *, start: tuple[int, Element] | None = None
    ) -> None:
        """Undoes the tracking from the earlier `stop` up to `start`, or up to where the tracker
        stands. Every element on the way must have an inverse."""
        if self._functions:
            raise InputError("a Python function has no inverse, so it cannot be tracked back")
        here = self._native.position()
        first = here if start is None else self._find(start, here)
        self._native.track_back(*self._arrays(beam), first, self._find(stop, (0, 0)), None)

    def _track_with_functions(
        self, beam: Beam, here: tuple[int, int], end: tuple[int, int], progress: Progress
    ) -> bool:
        places = self._function_places
        while True:
            following = bisect_left(places, here[1])
            place = (here[0] + (following == len(places)), places[following % len(places)])
            finished = self._native.track(*self._arrays(beam), here, min(place, end), progress)
            if not finished or place >= end:
                return finished
            if self._functions[place[1]](beam, self.reference) is not None:
                raise TypeError(
                    f"{self._elements[place[1]]} returned a value; an element changes the beam's "
                    "arrays, and returns None"
                )
            here = self._find((place[0], place[1] + 1), here)

    def submit(
        self,
        batch: Beam,
        turns: int | None = None,
        *,
        start: Place = (0, 0),
        stop: Place | None = None,
    ) -> None:
        """Starts a batch of host particles through the GPU, from turn 0 unless told otherwise.
        Two may be in flight. Give each its own `first_id`, and leave it alone until collected."""
        if self._functions:
            raise InputError("a Python function takes the whole beam, so it cannot run in batches")
        arrays = self._arrays(batch)
        try:
            self._native.submit(*arrays, *self._range((0, 0), turns, start, stop), None)
        finally:
            if self._native.in_flight() > len(self._batches):
                self._batches.append((batch, arrays))

    def collect(self) -> Beam:
        """Waits for the oldest batch, and returns it."""
        oldest = self._batches[0] if self._batches else None
        try:
            self._native.collect()
        finally:
            if self._native.in_flight() < len(self._batches):
                self._batches.popleft()
        assert oldest
        return oldest[0]

    def wait(self) -> None:
        """Waits for the work on a GPU's stream, and reports what it met."""
        self._native.count_losses()

    def count_losses(self) -> int:
        """The particles that the elements have lost so far."""
        return self._native.count_losses()

    def buffer(self, element: str, name: str) -> Array:
        """A copy of one of an element's buffers."""
        return np.frombuffer(self._native.buffer(element, name, False))

    def _at_centers(self, element: str, name: str) -> tuple[Array, Array]:
        return np.frombuffer(self._native.buffer(element, name, True)), self.buffer(element, name)

    def profile(self, element: str = "profile") -> tuple[Array, Array]:
        """The bins' centres (s), and the macroparticles last counted in them."""
        return self._at_centers(element, "counts")

    def induced_voltage(self, element: str = "impedance") -> tuple[Array, Array]:
        """The bins' centres (s), and the voltage (V) of the last passage."""
        return self._at_centers(element, "voltage")

    def records(self, monitor: str = "moments", *, forget: bool = False) -> dict[str, NDArray[Any]]:
        """All that a monitor has recorded: "turn", "time" and its fields, with a row for each
        record. With `forget` the tracker drops its own copy."""
        if monitor not in self._monitors:
            raise InputError(f'no monitor is called "{monitor}"; there are {list(self._monitors)}')
        fields = [("turn", 0), ("time", 0), *(field[:2] for field in self._monitors[monitor])]
        contents = self._native.records(list(self._monitors).index(monitor), forget)
        rows = np.frombuffer(contents, [(name, "f8", (n,) if n else ()) for name, n in fields])
        table = {name: rows[name] for name, _ in fields}
        return table | {"turn": table["turn"].astype(np.int64)}
