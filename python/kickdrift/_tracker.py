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
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._beam import Beam, copied_beam, has_no_living
from ._bucket import Bucket, Buckets, follow_bucket
from ._checkpoints import beam_in, preface_of
from ._display import Card, Shown, counted, listed
from ._errors import InputError, KickdriftWarning, RunError, warn
from ._interrupts import held_interrupt
from ._lattice import file_of, joined_path, take_functions, to_json
from ._optics_table import Optics, OpticsSource
from ._packages import with_packages
from ._places import Position, Reference
from ._progress import progress_bar
from ._records import RecordList

Array = NDArray[np.float64]
FileName = str | os.PathLike[str]
Lattice = FileName | Mapping[str, Any]
Element = int | str
Place = Element | tuple[int, Element]
Progress = Callable[[int], bool | None]
FINISHED, STOPPED, FAILED = range(3)  # kd_run_ending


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
    """A checked lattice and a place in its run. It tracks a `Beam` where the beam's arrays lie.

    A tracker can be copied and pickled. The copy has the same settings, place, records and memory
    of the elements, and reads the same tables and plugins again. It holds no `Beam`.

    Args:
        lattice: The name of a file, or a dict of the same form. In a dict, a function
            `f(beam, reference)` may stand as an element.
        precision: That of the particles' arrays, which are float64 or float32.
        device: "auto" tracks arrays where they lie. With "cuda" or "cuda:K", arrays on the host
            pass through that GPU in pieces.
        threads: How many threads track on the CPU. By default it uses all cores.
        plugin_path: Folders or files of plugins that are not installed.
        fusion: False has a GPU run each plugin's own kernels, which is slower and gives the same
            bits.

    Raises:
        InputError: The lattice is wrong. The message names the place and the cure.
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
        file, folders = file_of(lattice), joined_path(plugin_path)
        self._options = precision == "single", device, threads or 0, fusion
        self._native = _native.Tracker(text, file, with_packages(folders), *self._options)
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
        folders = with_packages(self._plugin_path)
        self._native = _native.Tracker(text, self._file, folders, *self._options)

    def _open_under_a_beam(self, lattice: dict[str, Any]) -> None:
        """A run may have come to settings in which no beam can be drawn, as with its RF off."""
        beam = lattice.get("beam", {})
        bare = {key: value for key, value in beam.items() if key == "intensity"}
        self._open(to_json(lattice | {"beam": bare}))
        nobody = Beam(first_id=0, **{name: np.zeros(0, self._dtype) for name in self.columns})
        self._native.track(*self._arrays(nobody), (0, 0), (0, 0), None)
        self._native.set("beam", to_json(beam, "beam"))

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
        """The names of the elements, in their order, with all repeats spelt out."""
        return self._elements

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the arrays that a beam needs, such as `("dt", "dE")`."""
        return self._names[False][:-2]

    @property
    def monitors(self) -> dict[str, dict[str, str]]:
        """The names of the monitors, and for each the unit of each of its fields."""
        return {
            name: {field: unit for field, _, unit in fields}
            for name, fields in self._monitors.items()
        }

    @property
    def device(self) -> str | None:
        """Where the last beam was tracked: "cpu" or "cuda:K". It is None until there is a beam."""
        return self._native.device()

    @property
    def position(self) -> Position:
        """The place from which the next call will track."""
        return Position(*self._native.position())

    @property
    def reference(self) -> Reference:
        """The reference particle where the tracker stands."""
        return self.reference_at(self._native.position())

    def reference_at(self, place: Place) -> Reference:
        """Returns the reference particle at any place.

        Args:
            place: A pair (turn, element), or an element alone for the next time that it comes
                round. An element goes by its name or its index.
        """
        return Reference(*self._native.reference(*self._find(place, self._native.position())))

    def turn_at(self, time: float) -> int:
        """Returns the first turn that starts at or after a time (s) of the ring's clock."""
        return self._native.find_turn(time)

    def bucket(
        self, turn: int | None = None, *, dt: float | None = None, induced: str | Iterable[str] = ()
    ) -> Bucket:
        """Finds a bucket's potential well, and with it the areas and frequencies of its orbits.

        Args:
            turn: By default it is the present one.
            dt: A time (s) in the bucket. By default it is the first.
            induced: The names of impedances whose last voltage is added to the RF. It is the
                beam's own, so track at least one turn first.
        """
        names, now = [induced] if isinstance(induced, str) else list(induced), self.position
        if names and (now == (0, 0) or turn not in (None, now.turn)):
            raise InputError(
                "the induced voltage is that of the last passage; track up to the turn, by one "
                "turn at least"
            )
        return Bucket(self, now.turn if turn is None else whole_turns(turn), dt, names)

    def buckets(self, turns: Iterable[int] | None = None) -> Buckets:
        """Finds the first bucket's figures along the run, without the induced voltage.

        Args:
            turns: By default they are up to 200, spread evenly over the lattice's turns.
        """
        if turns is None and self._turns < 1:
            raise InputError('give turns, since the lattice has no "turns"')
        if turns is None:
            turns = np.unique(np.linspace(0, self._turns - 1, 200).astype(np.int64))
        return follow_bucket(self, [whole_turns(turn) for turn in turns])

    def describe(self) -> str:
        """Returns the report of `kickdrift check`, on the ring, the beam and the plan."""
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
            warn(f"this leaves out the Python functions {names}; use @kickdrift.element")
        turn = self.position.turn if turn is None else turn
        return OpticsSource(
            self._native.lattice(), self._file, with_packages(self._plugin_path), turn
        )

    def optics(self, *, delta: float | None = None) -> Optics:
        """Finds the optics of the present turn, with all that `set` has changed.

        Args:
            delta: The relative momentum offset at which dE is held. Without it the RF sets the
                momentum, if it has a bucket.
        """
        return self._optics_source().optics({}, delta)

    def make_beam(self) -> Beam:
        """Makes the beam that the lattice describes, in NumPy arrays.

        The run starts again from turn 0, with no records. Changes by `set` stay.
        """
        with self._starting_over():
            self._native.load_beam(self._asked_device)
        return self._copy_own_beam()

    def save(self, file: FileName, beam: Beam | None = None) -> None:
        """Writes a checkpoint of the place, the weight and what the elements remember.

        It has the memory of wakes and loops, but not the records.

        Args:
            file: The checkpoint. It appears whole or not at all.
            beam: The beam to save with it, which `restore` then returns.
        """
        if beam is None:
            self._native.save(os.fsencode(file))
            return
        # Tracking nowhere checks the arrays, and makes them the beam that the checkpoint is of.
        here = self._native.position()
        self._native.track(*self._arrays(beam), here, here, None)
        with preface_of(beam, file) as preface:
            self._native.save(os.fsencode(file), preface)

    def restore(self, file: FileName) -> Beam | None:
        """Goes on from a checkpoint, to the same bits as an unbroken run, and with no records.

        Args:
            file: A checkpoint of `save` or of `kickdrift run`. The tracker must have the lattice
                with which it was made, including the changes by `set`.

        Returns:
            The beam in NumPy arrays if the file holds one, and otherwise None.
        """
        with self._starting_over():
            has_own = self._native.restore(os.fsencode(file), self._asked_device)
        saved = beam_in(file)
        return self._copy_own_beam() if has_own and saved is None else saved

    def record_last_turn(self, turns: int) -> None:
        """Has every monitor record in the last of so many turns, even if it is not due then.

        Args:
            turns: The length of the run. 0 turns this off.
        """
        self._native.record_last_turn(turns)
        self._last_turn = turns

    @contextmanager
    def record_to(self, file: FileName, beam: Beam) -> Iterator[None]:
        """Writes a run file of what is tracked inside a `with` block, as `kickdrift run -o` does.

        Args:
            file: The run file, which appears when the block is left. `read_run` reads it.
            beam: The beam whose losses in the block it notes.
        """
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
            key: A key as `set` takes it, such as "cavity.voltage" or "variables.ratio", or the
                name of an element. The copies of an element, or the family of a pattern, must agree
                in it.
            evaluate: Gives a formula's or a program's number in the present turn.

        Returns:
            The value as a lattice holds it: a number, a word, a formula, a list or a dict. An
                element's key that is not given has its default, or None if it has none.
        """
        if evaluate:
            return self._native.get_number(key, self.position.turn)
        return json.loads(self._native.get(key))

    def set(self, key: str, value: Any) -> None:
        """Changes a key of the lattice, from where the tracker stands on. Nothing is compiled.

        Once there is a beam, it refuses changes to the list of elements, the bins, a solver, a
        monitor or the ring's particle.

        Args:
            key: A key as `--set` takes it, such as "cavity.voltage", "variables.ratio" or the
                pattern "mq*.k1". A last character of * or + multiplies the value, or adds to it.
            value: A number, a word, a formula, a list or a dict. None removes the key.
        """
        if key == "elements" and self._functions:
            raise InputError(
                "cannot replace elements among which are functions; make a new Tracker"
            )
        quick = isinstance(value, float) and math.isfinite(value)
        resized = self._native.set(key, repr(float(value)) if quick else to_json(value, key))
        if self._records and not self.device:
            self._records = {}  # without a beam its monitors may change
        if resized or not quick or key.startswith("beam"):
            self._read_outline()

    def set_weight(self, weight: float) -> None:
        """Says how many real particles a macroparticle stands for.

        Without this call, the particles with which a run starts share the lattice's intensity.
        """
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
        until: float | None = None,
        progress: Progress | bool | None = None,
    ) -> bool:
        """Tracks a beam in place. With no `turns`, `stop` or `until`, it goes to the lattice's end.

        A place is a pair (turn, element), or an element alone for the next time that it comes
        round. After Ctrl-C the beam is at `position`, and can go on. A call warns if the run is
        already at its end, or if no particle lives.

        Args:
            beam: The particles, in the tracker's precision.
            turns: How many whole turns to track.
            start: The place to start from. By default it is where the tracker stands.
            stop: The place before which to stop.
            until: A time (s) of the ring's clock. It stops before the first turn that starts at
                or after it.
            progress: True shows a bar. A function is called several times a second with the
                turns done, and stops the tracking by returning False.

        Returns:
            False if `progress` stopped it, and otherwise True.
        """
        if until is not None:
            if turns is not None or stop is not None:
                raise TypeError("give only one of turns, stop and until")
            stop = self.turn_at(until), 0
        here, end = self._range(self._native.position(), turns, start, stop)
        if here == end and turns is None and stop is None:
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
        """Undoes tracking, to rounding. Every element on the way must have an inverse.

        Args:
            beam: The particles. One that is lost stays lost.
            stop: The earlier place (turn, element) to go back to.
            start: The place to go back from. By default it is where the tracker stands.
        """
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
        """Starts a batch of particles through the GPU, and returns without waiting.

        Two batches may be in flight. The lattice must have no collective element.

        Args:
            batch: Arrays on the host, with a `first_id` of their own. Leave them alone until
                `collect` has returned them.
            turns: How many whole turns to track. By default it goes to the lattice's end.
            start: The place to start from.
            stop: The place before which to stop.
        """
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
        """Waits until a GPU has finished all tracking, and raises any error that it met."""
        self._native.count_losses()

    def count_losses(self) -> int:
        """Returns the number of macroparticles that the elements have lost so far."""
        return self._native.count_losses()

    def buffer(self, element: str, name: str) -> Array:
        """Returns a copy of one of an element's buffers.

        Args:
            element: The element's name.
            name: The buffer's name, such as a profile's "counts" or an impedance's "voltage".
        """
        return np.frombuffer(self._native.buffer(element, name, False))

    def _at_centers(self, element: str, name: str) -> tuple[Array, Array]:
        return np.frombuffer(self._native.buffer(element, name, True)), self.buffer(element, name)

    def profile(self, element: str = "profile") -> tuple[Array, Array]:
        """Returns the centres (s) of a profile's bins, and their last counts of macroparticles."""
        return self._at_centers(element, "counts")

    def induced_voltage(self, element: str = "impedance") -> tuple[Array, Array]:
        """Returns the centres (s) of the bins, and an impedance's last voltage (V) in them."""
        return self._at_centers(element, "voltage")

    def records(self, monitor: str = "moments", *, forget: bool = False) -> dict[str, NDArray[Any]]:
        """Returns all that a monitor has recorded so far. It is cheap enough for every turn.

        Args:
            monitor: The monitor's name.
            forget: Makes the tracker drop these records, so that the next call has only new ones.

        Returns:
            Arrays with a row for each record: "turn", "time" (s) and the monitor's fields. Unless
                they are forgotten, they are read-only, and later tracking does not change them.
        """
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
