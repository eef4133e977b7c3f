import copy
import difflib
import importlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ._display import Card, Shown, counted
from ._errors import InputError
from ._outputs import replacing
from ._storage import DeviceArray

if TYPE_CHECKING:
    from pandas import DataFrame

    from ._tracker import FileName, Tracker

ELEMENT_BITS = 24  # of a lost particle's state
NOT_INJECTED = -2
UNITS = {"dt": "s", "dE": "eV", "zeta": "m", "x": "m", "y": "m"}


class Beam(Shown):
    """Names the arrays of some particles. It holds no copy, and any may be replaced at any time.

    Each column is an attribute, as in `beam.dE`. `beam[mask]` makes a new beam of some particles.

    Args:
        state: An int64 array, which is above 0 for a particle that lives. Without it a loss is an
            error.
        ids: An int64 array. A particle's random numbers are keyed by `first_id` plus its id, or
            without `ids` plus its index.
        first_id: Sets this beam's random numbers apart from those of another batch.
        **columns: `dt` (s) and `dE` (eV), or else `zeta` (m) and `delta`, and any other column
            that the lattice uses, such as `x` and `px`. They may be arrays of NumPy, CuPy,
            PyTorch, Numba or PyCUDA, or any that offer DLPack.
    """

    def __init__(self, *, state: Any = None, ids: Any = None, first_id: int = 0, **columns: Any):
        pairs = [pair for pair in ({"dt", "dE"}, {"zeta", "delta"}) if pair & columns.keys()]
        if len(pairs) != 1 or not pairs[0] <= columns.keys():
            raise TypeError(f"give dt and dE, or zeta and delta, not {sorted(columns)}")
        for name in columns.keys() - pairs[0]:
            for meant in difflib.get_close_matches(name, ("state", "ids", "first_id"), 1, 0.8):
                raise TypeError(f'unknown argument "{name}"; did you mean "{meant}"?')
        self.state, self.ids, self.first_id = state, ids, first_id
        vars(self).update(columns)

    if TYPE_CHECKING:

        def __getattr__(self, column: str) -> Any: ...
        def __setattr__(self, column: str, array: Any) -> None: ...

    def __len__(self) -> int:
        return len(self.dt if "dt" in vars(self) else self.zeta)

    def losses(self) -> tuple[Any, Any]:
        """Returns two arrays: the turns that each particle completed, and the element that lost it.

        The element is an index into `Tracker.elements`. Both are -1 for a particle that lives. They
        are -2 and -1 for one that waits for its injection, whose state is -2, and 0 and -1 for one
        that you marked as lost yourself.
        """
        state = np.ones(len(self), np.int64) if self.state is None else self.state
        placed = state <= -(1 << ELEMENT_BITS)
        turn, element = -state >> ELEMENT_BITS, -state & ((1 << ELEMENT_BITS) - 1)
        known = placed & (element < (1 << ELEMENT_BITS) - 1)
        turns = placed * (turn - 1) - (state > 0) * 1 + (state == NOT_INJECTED) * NOT_INJECTED
        return turns, known * (element + 1) - 1

    def alive(self) -> Any:
        """Returns a mask of the particles that are neither lost nor waiting for their injection."""
        return np.ones(len(self), bool) if self.state is None else self.state > 0

    def copy(self) -> Self:
        """Returns a beam with copies of the arrays, on the same device."""
        return copy.deepcopy(self)

    __iter__ = None  # Python would otherwise take it for a list of particles

    def __getitem__(self, chosen: Any) -> "Beam":
        """Returns a new beam in NumPy arrays, with copies of the particles that a mask, a slice or
        a list of indices chooses. They keep their ids, and so their random numbers."""
        if not isinstance(chosen, slice):
            chosen = None if np.isscalar(chosen) else _on_host(chosen)
            if chosen is None or chosen.ndim != 1:
                raise TypeError(
                    "choose particles by a mask, a slice or a list, as in beam[beam.dE > 0]; "
                    "a column is an attribute, as in beam.dE"
                )
            chosen = chosen if len(chosen) else chosen.astype(np.int64)
        arrays = host_arrays(self)
        arrays.setdefault("ids", np.arange(len(self)))
        kept = {name: array[chosen].copy() for name, array in arrays.items()}
        return Beam(first_id=self.first_id, **kept)

    def _table(self) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
        """The ids, and the columns of a beam file."""
        columns = host_arrays(self)
        ids, state = columns.pop("ids", np.arange(len(self))), columns.pop("state", None)
        if state is not None:
            turns, elements = Beam(state=state, first_id=0, **columns).losses()
            columns |= {"lost_turn": turns, "lost_element": elements}
        return self.first_id + ids, columns

    def to_pandas(self) -> "DataFrame":
        """Returns a copy of the particles as a data frame, whose rows go by their ids.

        A beam with a `state` also has the columns `lost_turn` and `lost_element`, as `losses`
        gives them.
        """
        import pandas

        ids, columns = self._table()
        return pandas.DataFrame(columns, pandas.Index(ids, name="id"), copy=True)

    def save(self, file: "FileName", tracker: "Tracker | None" = None) -> None:
        """Writes a beam file, as `kickdrift run --save-beam` does.

        Args:
            file: It is openPMD if its name ends in .h5 or .hdf5, and otherwise CSV.
            tracker: With it, the file has the columns that the lattice uses, and the reference
                particle where the tracker stands is saved too. openPMD needs it.
        """
        if tracker is not None:
            tracker._native.save_beam(*tracker._arrays(self), os.fsencode(file))
            return
        if os.fspath(file).lower().endswith((".h5", ".hdf5")):
            raise InputError(
                f"{file}: openPMD holds the reference particle too; write beam.save(file, tracker)"
            )
        if "dt" not in vars(self):
            raise InputError(f"{file}: a beam file holds dt and dE; convert zeta and delta")
        columns = self._table()[1]
        rows = np.column_stack([*columns.values()])
        with replacing(file, ",".join([*columns][:2]).encode()) as draft:
            np.savetxt(draft, rows, "%.17g", ",", header=",".join(columns), comments="")

    def _card(self) -> Card:
        arrays = _arrays(self)
        if not all(isinstance(array, np.ndarray) for array in arrays.values()):
            return Card("Beam", [(name, type(array).__name__) for name, array in arrays.items()])
        if any(array.ndim != 1 or len(array) != len(self) for array in arrays.values()):
            return Card("Beam", [(name, f"shape {array.shape}") for name, array in arrays.items()])
        alive, rows = self.alive(), []
        for name in (name for name in arrays if name not in ("state", "ids")):
            values = arrays[name][alive] if alive.any() else np.array([np.nan])
            with np.errstate(all="ignore"):
                figures = float(values.mean(dtype=float)), float(values.std(dtype=float))
            rows.append((name, *figures, UNITS.get(name, "")))
        title = f"Beam of {counted(len(self), 'particle')}"
        title += "" if self.state is None else f", {alive.sum():,} of them alive"
        return Card(title, rows, ("column", "mean", "rms spread", "unit"))

    @contextmanager
    def on_gpu(self, device: str = "cuda") -> Iterator[Self]:
        """Moves the NumPy arrays to a GPU for a `with` block, and then back into the same arrays.

        Inside the block they are CuPy arrays if CuPy is installed.

        Args:
            device: "cuda", or "cuda:K" for the GPU of that number.
        """
        hosts = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        for name, host in hosts.items():
            if not (host.flags.c_contiguous and (host.flags.writeable or name == "ids")):
                raise ValueError(f"{name} must be contiguous and writable, to come back in place")
        # One array may go by two names, as state and ids.
        distinct = {id(host): host for host in hosts.values()}
        uploads = {key: DeviceArray(host, device) for key, host in distinct.items()}
        shown: dict[str, Any] = {name: uploads[id(host)] for name, host in hosts.items()}
        with suppress(ImportError):
            cupy = importlib.import_module("cupy")
            with cupy.cuda.Device(int(device.partition(":")[2] or 0)):
                shown = {name: cupy.asarray(upload) for name, upload in shown.items()}
        vars(self).update(shown)
        try:
            yield self
        finally:
            for name, host in hosts.items():
                current = vars(self).get(name)
                if current is shown[name]:
                    if host.flags.writeable:
                        uploads[id(host)].copy_to(host)
                    setattr(self, name, host)
                elif hasattr(current, "__cuda_array_interface__"):
                    setattr(self, name, _replacement(current, host))


def _arrays(beam: Beam) -> dict[str, Any]:
    """The first two columns lead, as in a beam file."""
    named = {name: of for name, of in vars(beam).items() if of is not None and not np.isscalar(of)}
    first = ("dt", "dE") if "dt" in named else ("zeta", "delta")
    return {name: named[name] for name in first} | named


def _on_host(array: Any) -> NDArray[Any]:
    if hasattr(array, "__cuda_array_interface__"):
        fetch = getattr(array, "get", None) or getattr(array, "copy_to_host", None)  # or Numba's
        array = fetch() if fetch else np.from_dlpack(array, device="cpu")
    elif hasattr(array, "__dlpack__") and not hasattr(array, "__array__"):
        array = np.from_dlpack(array)
    return np.asarray(array)


def host_arrays(beam: Beam) -> dict[str, NDArray[Any]]:
    """Those on a GPU are copied."""
    return {name: _on_host(array) for name, array in _arrays(beam).items()}


def has_no_living(beam: Beam) -> bool:
    """It is quick while the first particle lives, and does not wait for a GPU."""
    state = beam.state
    if not isinstance(state, np.ndarray) or state.ndim != 1 or not len(state):
        return getattr(vars(beam).get("dt", vars(beam).get("zeta")), "shape", None) == (0,)
    return not (state[0] > 0 or state.max() > 0 or NOT_INJECTED in state)


def copied_beam(
    columns: Iterable[tuple[str, bytearray]], losses: bytearray | None, dtype: Any
) -> Beam:
    """From the library's doubles, and its turns and elements of losses."""
    arrays: dict[str, Any] = {
        name: np.frombuffer(doubles).astype(dtype, copy=False) for name, doubles in columns
    }
    if losses is not None:
        turns, elements = np.frombuffer(losses, np.int64).reshape(2, -1)
        marks = (turns + 1) << ELEMENT_BITS | elements % (1 << ELEMENT_BITS)
        arrays["state"] = np.select([turns == -1, turns < 0], [1, turns], -marks)
    return Beam(**arrays)


def _replacement(array: Any, host: Any) -> Any:
    """An array that took another's place on the GPU, in the old host array if it fits."""
    values = _on_host(array)
    if values.shape != host.shape or values.dtype != host.dtype or not host.flags.writeable:
        return values
    host[:] = values
    return host
