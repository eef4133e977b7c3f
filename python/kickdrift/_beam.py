import difflib
import importlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._storage import DeviceArray

if TYPE_CHECKING:
    from ._tracker import FileName, Tracker

ELEMENT_BITS = 24  # of a lost particle's state
NOT_INJECTED = -2


class Beam:
    """Names the caller's arrays; it holds no copy of them, and any may be replaced at any time.

    Give `dt` and `dE`, or `zeta` and `delta`, and any other column that the lattice uses.
    `state` (int64) is above 0 for a particle that lives; without it a loss is an error.
    Random numbers are keyed by `first_id` plus `ids` (int64), or plus the index.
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
        """For each particle the turns that it completed and the element that lost it; -1 for one
        that lives, -2 and -1 for a state of -2, which awaits its injection, and 0 and -1 for any
        other that the caller marked."""
        state = np.ones(len(self), np.int64) if self.state is None else self.state
        placed = state <= -(1 << ELEMENT_BITS)
        turn, element = -state >> ELEMENT_BITS, -state & ((1 << ELEMENT_BITS) - 1)
        known = placed & (element < (1 << ELEMENT_BITS) - 1)
        turns = placed * (turn - 1) - (state > 0) * 1 + (state == NOT_INJECTED) * NOT_INJECTED
        return turns, known * (element + 1) - 1

    def save(self, file: "FileName", tracker: "Tracker") -> None:
        """Writes the columns that `tracker` uses, as `kickdrift run --save-beam` does: as openPMD
        if the name ends in .h5, with the reference where `tracker` stands, and otherwise as CSV."""
        tracker._native.save_beam(*tracker._arrays(self), os.fsencode(file))

    @contextmanager
    def on_gpu(self, device: str = "cuda") -> Iterator[Self]:
        """Moves the NumPy arrays to a GPU for the length of the block, and then back into the same
        arrays. Inside, they are CuPy arrays if CuPy is installed."""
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
    values = array.get() if hasattr(array, "get") else np.from_dlpack(array, device="cpu")
    if values.shape != host.shape or values.dtype != host.dtype or not host.flags.writeable:
        return values
    host[:] = values
    return host
