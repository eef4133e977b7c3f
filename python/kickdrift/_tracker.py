import copy
import json
import math
import operator
import os
import warnings
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._beam import Beam, copied_beam, has_no_living
from ._checkpoints import beam_in, preface_of
from ._display import Card, Shown, counted, listed
from ._errors import InputError, KickdriftWarning, RunError, warn
from ._interrupts import held_interrupt
from ._lattice import native_arguments, take_functions, to_json
from ._optics_table import Optics, OpticsSource
from ._progress import progress_bar
from ._records import RecordList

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


def _absolute(path: bytes) -> bytes:
    return os.fsencode(Path(os.fsdecode(path)).absolute())


class Tracker(Shown):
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
        _, file, folders = native_arguments(lattice, text, plugin_path)
        self._options = precision == "single", device, threads or 0, fusion
        self._native = _native.Tracker(text, file, folders, *self._options)
        # A copy finds the same tables and plugins from any working folder.
        self._file = _absolute(file)
        self._plugin_path = b":".join(map(_absolute, filter(None, folders.split(b":"))))
        items = lattice.get("elements") if isinstance(lattice, Mapping) else None
        self._items = list(items) if isinstance(items, list | tuple) else []  # for the adapters
        self._records: dict[str, RecordList] = {}
        self._asked_device = device
        self._weight: float | None = None
        self._last_turn = 0
        self._dtype = np.float32 if precision == "single" else np.float64
        self._batches: deque[tuple[Beam, tuple[Any, ...]]] = deque()
        self._read_outline()
        self._functions = {self._index(place): function for place, function in functions.items()}
        self._function_places = sorted(self._functions)

    def __getstate__(self) -> tuple[dict[str, Any], str, bytes | None]:
        """Its attributes, its lattice as it is now, and a checkpoint once it has had a beam."""
        if self._batches:
            raise RunError("a batch is still in flight; collect it before the tracker is copied")
        checkpoint = None
        if self.device:
            with TemporaryDirectory() as folder:
                self.save(Path(folder, "state"))
                checkpoint = Path(folder, "state").read_bytes()
        own = {name: of for name, of in vars(self).items() if name not in ("_native", "_batches")}
        own["_records"] = {name: copy.copy(self._take_records(name)) for name in self._monitors}
        own["_items"] = [dict(item) for item in self._items if isinstance(item, Mapping)]
        return own, self._native.lattice(), checkpoint

    def __setstate__(self, state: tuple[dict[str, Any], str, bytes | None]) -> None:
        own, text, checkpoint = state
        vars(self).update(own, _batches=deque())
        with warnings.catch_warnings(action="ignore", category=KickdriftWarning):  # given before
            try:
                self._open(text)
            except InputError:
                self._open_under_a_beam(json.loads(text))
        if checkpoint:
            with TemporaryDirectory() as folder:
                Path(folder, "state").write_bytes(checkpoint)
                self._native.restore(os.fsencode(Path(folder, "state")), self._asked_device)
        elif self._weight is not None:
            self._native.set_weight(self._weight)
        self._native.record_last_turn(self._last_turn)

    def _open(self, text: str) -> None:
        self._native = _native.Tracker(text, self._file, self._plugin_path, *self._options)

    def _open_under_a_beam(self, lattice: dict[str, Any]) -> None:
        """A run may have come to settings in which no beam can be drawn, as with its RF off."""
        beam = lattice.get("beam", {})
        bare = {key: value for key, value in beam.items() if key == "intensity"}
        self._open(to_json(lattice | {"beam": bare}))
        nobody = Beam(first_id=0, **{name: np.zeros(0, self._dtype) for name in self.columns})
        self._native.track(*self._arrays(nobody), (0, 0), (0, 0), None)
        self._native.set("beam", to_json(beam))

    def _card(self) -> Card:
        try:
            (turn, element), at, device = self.position, self.reference, self.device
        except RunError:  # as in a progress callback
            return Card("Tracker, in the middle of a call")
        place = f"turn {turn:,}" + f" of {self._turns:,}" * (self._turns >= 0)
        rows = [
            ("position", f"{place}, before {self._elements[element]}"),
            ("ring", f"{at.circumference:.7g} m, {at.momentum:.7g} eV/c, gamma {at.gamma:.7g}"),
            ("elements", listed(self._elements)),
            ("monitors", listed(self._monitors)),
            ("columns", listed(self.columns)),
            ("device", f"{device or self._asked_device}, {np.dtype(self._dtype)}"),
        ]
        return Card(f"Tracker of {counted(len(self._elements), 'element')}", rows)

    @property
    def _weight_given(self) -> bool:
        return self._weight is not None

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

    @contextmanager
    def _starting_over(self) -> Iterator[None]:
        """Round a call that drops the records with the old beam, unless it is refused first."""
        records, self._records = self._records, {}
        try:
            yield
        except (InputError, RunError):
            self._records = records
            if not self.device:
                self._records = {}
            raise
        self._read_outline()

    def _optics_source(self, turn: int | None = None) -> OpticsSource:
        if self._functions:
            names = listed(self._elements[place] for place in self._function_places)
            warn(f"the optics leave out the Python functions {names}; use @kickdrift.element")
        turn = self.position.turn if turn is None else turn
        return OpticsSource(self._native.lattice(), self._file, self._plugin_path, turn)

    def optics(self, *, delta: float | None = None) -> Optics:
        """Finds the optics of the present turn, with all that `set` has changed.

        Args:
            delta: The relative momentum offset at which dE is held. Without it the RF sets the
                momentum, if it has a bucket.
        """
        return self._optics_source().optics({}, delta)

    def make_beam(self) -> Beam:
        """The lattice's own beam, in NumPy arrays. The run starts again, with no records."""
        with self._starting_over():
            self._native.load_beam(self._asked_device)
        return self._copy_own_beam()

    def save(self, file: FileName, beam: Beam | None = None) -> None:
        """Saves the place, the weight and all that the elements remember, such as wakes and loops.
        The Beam that it tracks and the records are the caller's to save."""
        if beam is None:
            self._native.save(os.fsencode(file))
            return
        self._arrays(beam)  # refuses one that this tracker could not go on with
        with preface_of(beam, file) as preface:
            self._native.save(os.fsencode(file), preface)

    def restore(self, file: FileName) -> Beam | None:
        """Goes on from a checkpoint of the same lattice, with no records. Returns the beam if the
        file holds one, as those of `kickdrift run` do."""
        with self._starting_over():
            has_own = self._native.restore(os.fsencode(file), self._asked_device)
        saved = beam_in(file)
        return self._copy_own_beam() if has_own and saved is None else saved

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

    def get(self, key: str, *, evaluate: bool = False) -> Any:
        """Reads a key of the lattice, as `set` has left it.

        Args:
            key: A key as `set` takes it, such as "cavity.voltage" or "variables.ratio". The copies
                of an element, or the family of a pattern, must agree in it.
            evaluate: Gives a formula's or a program's number in the present turn.

        Returns:
            The value as a lattice holds it: a number, a word, a formula, a list or a dict. An
                element's key that is not given has its default, or None if it has none.
        """
        if evaluate:
            return self._native.get_number(key, self.position.turn)
        return json.loads(self._native.get(key))

    def set(self, key: str, value: Any) -> None:
        """Changes a key such as "cavity.voltage" from here on. Nothing is compiled."""
        if key == "elements" and self._functions:
            raise InputError(
                "cannot replace elements among which are functions; make a new Tracker"
            )
        quick = isinstance(value, float) and math.isfinite(value)
        resized = self._native.set(key, repr(float(value)) if quick else to_json(value))
        if self._records and not self.device:
            self._records = {}  # without a beam its monitors may change
        if resized or not quick or key.startswith("beam"):
            self._read_outline()

    def set_weight(self, weight: float) -> None:
        """Sets the real particles in a macroparticle, in the place of the lattice's intensity."""
        self._native.set_weight(weight)
        self._weight = weight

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
        progress: Progress | bool | None = None,
    ) -> bool:
        """Tracks in place from `start`, or from where the tracker stands: for whole `turns`, or up
        to and not including `stop`, or else to the end of the lattice's turns.

        `progress(turns_done)` is called several times a second, and stops the call by returning
        False; the call then returns False. After that, or after Ctrl-C, the beam is at `position`
        and can go on.
        """
        here, end = self._range(self._native.position(), turns, start, stop)
        if here == end and turns is None:
            warn(
                f"nothing is tracked, since the run is already at turn {here[0]}, where it was to "
                "end; give turns=... to go on, or call make_beam() to start again"
            )
        elif isinstance(beam, Beam) and has_no_living(beam):
            warn("nothing is tracked, since the beam has no living particle; make a new beam")
        if progress is not True:
            return self._track(beam, here, end, progress or None)
        with progress_bar(here[0], end[0]) as show:
            return self._track(beam, here, end, show)

    def _track(
        self, beam: Beam, here: tuple[int, int], end: tuple[int, int], progress: Progress | None
    ) -> bool:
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
        records = self._take_records(monitor).lend()
        if forget:
            del self._records[monitor]
            return {name: field.copy() for name, field in records.items()}
        return records

    def _take_records(self, monitor: str) -> RecordList:
        contents = self._native.records(list(self._monitors).index(monitor))
        if monitor not in self._records:
            self._records[monitor] = RecordList(self._monitors[monitor])
        self._records[monitor].extend(contents)
        return self._records[monitor]
