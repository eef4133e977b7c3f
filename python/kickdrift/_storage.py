"""Pinned and GPU memory, for scripts that use no CUDA library of their own."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._native import Storage


def _interface(storage: Storage, shape: tuple[int, ...], dtype: np.dtype[Any]) -> dict[str, Any]:
    return {"version": 3, "shape": shape, "typestr": dtype.str, "data": (storage.address(), False)}


class DeviceArray:
    """A NumPy array's copy on a GPU, which any CUDA library can take without another copy."""

    def __init__(self, host: NDArray[Any], device: str) -> None:
        self._storage = Storage(device, host, True)
        self.__cuda_array_interface__ = _interface(self._storage, host.shape, host.dtype)
        self.__cuda_array_interface__["stream"] = 1  # the legacy default stream

    def __len__(self) -> int:
        return int(self.__cuda_array_interface__["shape"][0])

    def get(self) -> NDArray[Any]:
        """A copy on the host, as CuPy's arrays give one."""
        host = np.empty(len(self), self.__cuda_array_interface__["typestr"])
        self.copy_to(host)
        return host

    def copy_to(self, host: NDArray[Any]) -> None:
        self._storage.download(host)


class _PinnedMemory:
    def __init__(self, count: int, dtype: np.dtype[Any], device: str) -> None:
        self._storage = Storage(device, count * dtype.itemsize, False)
        self.__array_interface__ = _interface(self._storage, (count,), dtype)


def pinned_zeros(count: int, dtype: DTypeLike = np.float64, device: str = "auto") -> NDArray[Any]:
    """Makes an array of zeros that a GPU reaches at full speed, or a plain one if there is no GPU.

    Args:
        count: Its length.
        dtype: The type of its items.
        device: The GPU that will read it: "auto", "cuda" or "cuda:K".
    """
    return np.asarray(_PinnedMemory(int(count), np.dtype(dtype), device))


@contextmanager
def pinned(*arrays: NDArray[Any], device: str = "auto") -> Iterator[None]:
    """Lets a GPU reach existing arrays at full speed, for the length of a `with` block.

    Collect the batches that use them inside the block.

    Args:
        *arrays: Contiguous NumPy arrays.
        device: The GPU that will read them: "auto", "cuda" or "cuda:K".
    """
    with ExitStack() as stack:
        for array in arrays:
            stack.enter_context(closing(Storage(device, array, False)))
        yield
