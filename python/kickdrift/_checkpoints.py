"""A Beam's arrays in a checkpoint. They are its preface, as one .npy file after another."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from ._beam import Beam, host_arrays
from ._errors import InputError

MARK = b"kickdrift beam 1\n"


@contextmanager
def preface_of(beam: Beam, beside: str | os.PathLike[str]) -> Iterator[bytes]:
    """The name of a file that holds the beam, on the disk that will hold the checkpoint."""
    arrays = host_arrays(beam) | {"first_id": np.array(beam.first_id)}
    try:
        with NamedTemporaryFile(dir=Path(beside).parent, prefix="beam.part-") as stream:
            stream.write(MARK)
            for array in (np.array(list(arrays)), *arrays.values()):
                np.save(stream, array, allow_pickle=False)
            stream.flush()
            yield os.fsencode(stream.name)
    except OSError as failure:
        raise InputError(f"{beside}: cannot write it: {failure.strerror or failure}") from None


def beam_in(file: str | os.PathLike[str]) -> Beam | None:
    """Of a checkpoint whose checksum the library has found right."""
    with Path(file).open("rb") as stream:
        if stream.read(len(MARK)) != MARK:
            return None
        arrays = {name: np.load(stream) for name in np.load(stream).tolist()}
    return Beam(first_id=int(arrays.pop("first_id")), **arrays)
