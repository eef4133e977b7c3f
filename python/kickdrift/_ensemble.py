import itertools
import operator
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np

from . import _native
from ._beam import Beam, copied_beam
from ._display import Card, Shown, counted, listed
from ._errors import InputError, RunError, warn
from ._labels import Reach, find_reach, label_monitor, label_scan, label_summary, relabel
from ._lattice import native_arguments, take_functions
from ._members import Members, read_members, spell, spell_key, spell_settings
from ._plots.run import Array, Monitor
from ._plots.scan import Key, Scan, read_values
from ._progress import progress_bar
from ._tracker import FAILED, FINISHED, STOPPED, FileName, Lattice, check_options, whole_turns

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

Progress = Callable[[float], bool | None]
OWN_TURNS, ALL_MEMBERS = -1, -1


def _time_or_nan(until: float | None) -> float:
    if until is not None and np.isnan(until):
        raise InputError("until is NaN; give a time in s")
    return np.nan if until is None else until


class Ensemble(Shown):
    """Many runs of one lattice, called members, each with settings and a beam of its own.

    It keeps the beams between calls, so it can be steered as a `Tracker` is. For whole runs,
    `scan` is simpler and needs less memory.

    Args:
        lattice: The name of a file, or a dict. It cannot hold a plain Python function.
        members: A dict of keys and their lists of values, which makes a grid. Or a table with a
            row for each member: a list of dicts, a data frame, or the name of a CSV file. The keys
            are those of `Tracker.set`.
        fixed: Settings for all members.
        wave: The most members that are in memory at once.
        precision: That of the particles.
        device: "auto" takes the faster one. Otherwise it is "cpu", "cuda" or "cuda:K".
        threads: How many threads track on the CPU. By default it uses all cores.
        plugin_path: Folders or files of plugins that are not installed.
        fusion: False has a GPU run each plugin's own kernels, as in a `Tracker`.
    """

    _discards_beams = False
    _until: float | None = None  # s, the time that replaces the turns of the lattice

    def __init__(
        self,
        lattice: Lattice,
        members: Members,
        *,
        fixed: Mapping[str, Any] | None = None,
        wave: int | None = None,
        precision: Literal["double", "single"] = "double",
        device: str = "auto",
        threads: int | None = None,
        plugin_path: FileName | Iterable[FileName] = (),
        fusion: bool = True,
    ) -> None:
        check_options(precision, threads)
        if wave is not None and wave < 1:
            raise InputError(f"a wave cannot have {wave} members; give 1 or more, or None")
        text, functions = take_functions(lattice) if isinstance(lattice, Mapping) else (None, {})
        if functions:
            raise InputError(
                'a Python function cannot be an element of an ensemble; write it as an "expression"'
            )
        axes, shared = read_members(members)
        settings = {**(fixed or {}), **shared}
        self._native = _native.Ensemble(
            *native_arguments(lattice, text, plugin_path),
            spell_settings(settings),
            axes,
            precision == "single",
            device,
            threads or 0,
            fusion,
            wave or 0,
            self._discards_beams,
            _time_or_nan(self._until),
        )
        self._keys = [Key(key, axis, read_values(of)) for key, axis, of in self._native.members()]
        self._reaches: dict[str, list[Reach]] = {}  # of each key that was set, by varied key
        self._is_recording = False
        for key in self._keys:
            if key.name in settings:
                raise InputError(f"{key.name} is both varied and fixed; give it once")
        together = len(self._keys) > len(axes) == 1
        self._is_table = together or not isinstance(members, Mapping)
        self._dtype = np.float32 if precision == "single" else np.float64
        # By monitor, for each call that tracked: the members, the rows and the records.
        self._records = defaultdict[str, list[tuple[Array, ...]]](list)
        self._warn()

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Ensemble cannot be copied or pickled; use its save and restore")

    def __len__(self) -> int:
        return self._outline().count

    def _card(self) -> Card:
        rows = [(key.name, listed(key.values.tolist())) for key in self._keys]
        with suppress(RunError):  # as in a progress callback
            least, most = self.turns_done.min(), self.turns_done.max()
            rows.append(("turns done", f"{least:,}" + f" to {most:,}" * bool(most > least)))
            rows.append(("monitors", listed(self.monitors)))
        return Card(f"Ensemble of {counted(len(self), 'member')}", rows)

    def _warn(self) -> None:
        for text in self._native.take_warnings():
            warn(text)

    def _outline(self) -> Scan:
        return Scan("ensemble", self._keys, self._is_table, [], {}, {}, "")

    def _turns(self, monitor: int = -1) -> Array:
        """Rows of the members' own turns, those done, and those between the monitor's records."""
        return np.frombuffer(self._native.turns(monitor), np.int64).reshape(3, -1)

    def _member(self, member: int) -> int:
        if not 0 <= operator.index(member) < len(self):
            raise InputError(f"no member {member}; give 0 to {len(self) - 1}")
        return member

    @property
    def monitors(self) -> dict[str, dict[str, str]]:
        """The names of the monitors, and for each the unit of each of its fields."""
        return {name: {f: unit for f, _, unit in of} for name, of in self._native.monitors()}

    @property
    def turns_done(self) -> Array:
        """The turns that each member has done. They differ after a call that was stopped."""
        done: Array = self._turns()[1]
        return done

    def track(
        self,
        turns: int | None = None,
        *,
        stop: int | None = None,
        until: float | None = None,
        progress: Progress | bool | None = None,
    ) -> bool:
        """Tracks all members. With no `turns`, `stop` or `until`, each goes to its lattice's end.

        After Ctrl-C the members stand at `turns_done`, and can go on.

        Args:
            turns: How many turns to go beyond the furthest member.
            stop: How many turns each member is to have done.
            until: A time (s). Each member stops before the first turn that starts at or after it
                on its own ring's clock.
            progress: True shows a bar. A function is called several times a second with the share
                that is done, and stops the tracking by returning False.

        Returns:
            False if `progress` stopped it, and otherwise True.
        """
        if sum(end is not None for end in (turns, stop, until)) > 1:
            raise TypeError("give only one of turns, stop and until")
        monitors = self._native.monitors()
        goal = self._find_goal(turns, stop, monitors) if until is None else OWN_TURNS
        try:
            with progress_bar(0, None) if progress is True else nullcontext(progress) as show:
                finished = self._native.track(goal, _time_or_nan(until), show or None)
        finally:
            for (name, fields), (places, contents) in zip(
                monitors, self._native.take_records(), strict=False
            ):
                layout = [("turn", 0), ("time", 0), *(field[:2] for field in fields)]
                records = np.frombuffer(contents, [(f, "f8", (n,) if n else ()) for f, n in layout])
                members, rows = np.frombuffer(places).reshape(-1, 2).T.astype(np.int64)
                self._records[name].append((members, rows, records))
        self._warn()
        return finished

    def _find_goal(
        self, turns: int | None, stop: int | None, monitors: list[tuple[str, Any]]
    ) -> int:
        own, done, _ = self._turns()
        goal = OWN_TURNS if stop is None else whole_turns(stop)
        goal = goal if turns is None else whole_turns(int(done.max()) + whole_turns(turns))
        if goal == OWN_TURNS and (own < 0).any():
            raise InputError('give turns, since the lattice has no "turns"')
        left = np.maximum((own if goal == OWN_TURNS else goal) - done, 0)
        if turns is None and done.any() and not left.any():
            warn(
                f"nothing is tracked, since all members have done {done.min()} turns or more; "
                "give turns=... to go on"
            )
        self._check_room(monitors, left)
        return goal

    def _check_room(self, monitors: list[tuple[str, Any]], turns: Array) -> None:
        size = 0.0
        for index, (_, fields) in enumerate(monitors):
            every = self._turns(index)[2]
            width = 4 + sum(max(length, 1) for _, length, _ in fields)
            size += 8 * width * np.ceil(turns[every > 0] / every[every > 0]).sum()
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if 2 * size > memory:  # they are copied once
            raise InputError(
                f"the records would need {2 * size / 1e9:.3g} GB of memory, and there are "
                f'{memory / 1e9:.3g}; raise "every", or write them to a file with `kickdrift scan`'
            )

    def set(self, key: str, value: Any, member: int | None = None) -> None:
        """Changes a key from here on, as `Tracker.set` does.

        If the key is a varied one, the results are labelled with its new values. If those no longer
        make a grid, the results go over the dimension `member`. A scan file cannot follow that, so
        such a change is refused inside `record_to`.

        Args:
            key: A key such as "cavity.voltage".
            value: Its new value.
            member: The number of the one member to change, from 0. By default all are changed.
        """
        which = ALL_MEMBERS if member is None else self._member(member)
        name, text = spell_key(key), spell(key, value)
        if key not in self._reaches:
            after = self._native.lattice_after
            self._reaches[key] = [find_reach(after, key, varied.name) for varied in self._keys]
        if all(reach is Reach.NONE for reach in self._reaches[key]):
            self._native.set(which, name, text)
        elif self._is_recording:
            raise InputError(
                f"{key} would change a varied key, by which the scan file labels the members; "
                'leave the block of record_to first, or give it a formula such as "scanned * '
                'steered", and vary and set those variables'
            )
        else:
            self._set_varied(key, text, range(len(self)) if member is None else [member])
        self._warn()

    def _set_varied(self, key: str, text: bytes, members: Iterable[int]) -> None:
        """One by one, so that the labels hold even if only some members take the value."""
        changed, refusal = [], None
        try:
            for member in members:
                try:
                    self._native.set(member, spell_key(key), text)
                    changed.append(member)
                except InputError as failure:
                    refusal = refusal or failure
        finally:
            if changed:
                self._keys, regrouped = relabel(
                    self._outline(), key, text.decode(), changed, self._reaches[key]
                )
                self._is_table |= regrouped
        if refusal:
            raise InputError(f"{refusal}" + ". The others have the new value" * bool(changed))

    def beam(self, member: int) -> Beam:
        """Returns a copy of the beam of the member with that number, in NumPy arrays."""
        columns, losses = self._native.beam(self._member(member))
        self._warn()
        return copied_beam(columns, losses, self._dtype)

    def save(self, file: FileName) -> None:
        """Writes a checkpoint of all members, with their beams but without the records."""
        self._native.save(os.fsencode(file))

    def restore(self, file: FileName) -> None:
        """Goes on from a checkpoint of `save` or of `kickdrift scan`.

        The ensemble must not have tracked yet. It needs the same lattice and members as the one
        that was saved, and the same calls of `set`.
        """
        self._native.restore(os.fsencode(file))
        self._warn()

    @contextmanager
    def record_to(self, file: FileName) -> Iterator[None]:
        """Writes a scan file of what is tracked inside a `with` block, as `kickdrift scan -o` does.

        The file has room for the lattice's turns. It gets the summary and the losses when the block
        is left, and `read_scan` reads it. It is refused once `set` has changed a varied key.
        """
        self._native.start_scan_file(os.fsencode(file))
        self._is_recording = True
        try:
            yield
        except BaseException as cause:
            with suppress(InputError, RunError):  # the first error is the one to hear of
                ending = FAILED if isinstance(cause, Exception) else STOPPED
                self._native.finish_scan_file(ending, ascii(cause))
            raise
        finally:
            self._is_recording = False
        self._native.finish_scan_file(FINISHED if self._is_over() else STOPPED, None)

    def _is_over(self) -> bool:
        own, done, _ = self._turns()
        return bool((done >= own).all())

    def _monitor(self, name: str, fields: list[tuple[str, int, str]]) -> Monitor:
        # Joined, so that the next reading does not go through each call again.
        runs = itertools.groupby(self._records[name], lambda call: call[2].dtype)
        self._records[name] = [
            tuple(map(np.concatenate, zip(*run, strict=True))) for _, run in runs
        ]
        calls = [call for call in self._records[name] if len(call[0])]
        first = min((rows.min() for _, rows, _ in calls), default=0)
        shape = len(self), max((rows.max() + 1 for _, rows, _ in calls), default=0) - first
        fields = [("time", 0, "s"), *fields]
        turns = np.full(shape, -1)
        tables = {field: np.full((*shape, n) if n else shape, np.nan) for field, n, _ in fields}
        for members, rows, records in calls:
            turns[members, rows - first] = records["turn"]
            for field in tables.keys() & set(records.dtype.names or ()):
                lengths = map(slice, records[field].shape[1:])
                tables[field][members, rows - first, *lengths] = records[field]
        return Monitor(name, turns, tables, {field: unit for field, _, unit in fields})

    def _figures(self) -> dict[str, tuple[Array, str]]:
        return {name: (np.frombuffer(of), unit) for name, unit, of in self._native.figures()}

    def _losses(self) -> dict[str, tuple[Array, Array]]:
        by_element, tables = defaultdict(list), {}
        for element, *loss in self._native.losses():
            by_element[element].append(loss)
        for element, losses in by_element.items():
            members, turns, counts = np.transpose(losses)
            places = np.arange(len(members)) - np.searchsorted(members, members)
            shape = len(self), places.max() + 1
            tables[element] = np.full(shape, -1), np.zeros(shape, np.int64)
            tables[element][0][members, places], tables[element][1][members, places] = turns, counts
        return tables

    def _results(self) -> Scan:
        scan = self._outline()
        scan.monitors = [self._monitor(*monitor) for monitor in self._native.monitors()]
        scan.figures, scan.losses = self._figures(), self._losses()
        scan.ending = "finished" if self._is_over() else "stopped"
        return scan

    def records(self, monitor: str = "moments", *, forget: bool = False) -> "Dataset":
        """Returns all that a monitor has recorded, as an xarray `Dataset` over the keys and `turn`.

        Args:
            monitor: The monitor's name.
            forget: Makes the ensemble drop these records, so that the next call has only new ones.
        """
        known = dict(self._native.monitors())
        if monitor not in known:
            raise InputError(f'no monitor is called "{monitor}"; there are {list(known)}')
        labelled = label_monitor(self._outline(), self._monitor(monitor, known[monitor]))
        if forget:
            self._records[monitor].clear()
        return labelled

    def summary(self) -> "Dataset":
        """Returns each beam's figures, such as `alive` and `sigma_dt`, after the last `track`."""
        scan = self._outline()
        scan.figures = self._figures()
        return label_summary(scan)

    def results(self) -> "DataTree":
        """Returns the summary, all records and the losses so far, in the form that `scan` gives."""
        return label_scan(self._results())
