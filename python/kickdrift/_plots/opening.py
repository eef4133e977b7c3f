"""Opens HDF5 files, also on the file systems of clusters, many of which have no locks."""

from typing import Any

import h5py


def open_to_read(name: str) -> Any:
    try:
        return h5py.File(name, "r")
    except BlockingIOError:
        raise  # the lock works, and a program is writing the file
    except OSError:
        # Not at first, since HDF5 refuses it for a file that the caller has open with a lock.
        return h5py.File(name, "r", locking=False)
