import json
import os
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._beam import Beam
from ._display import Card, Shown
from ._errors import InputError
from ._lattice import joined_path, to_json
from ._packages import with_packages
from ._plots.run import Reconstruction
from ._tracker import Array, FileName, Lattice

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def _frames(values: ArrayLike) -> Array:
    frames = np.ascontiguousarray(values, np.float64)
    if frames.ndim != 2:
        raise InputError(f"the samples have the shape {frames.shape}; give a row for each frame")
    return frames


def _is_hdf5(file: FileName) -> bool:
    if not (Path(file).is_file() and os.access(file, os.R_OK)):
        return False
    with Path(file).open("rb") as stream:
        return stream.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE


class Shot(Shown):
    """The profiles of one bunch, frame after frame, for a `Tomograph`.

    Args:
        file: A tomoscope's input or a table of profiles, gzipped or not, or a run file.
        element: The name of the profile, if a run file has several.
    """

    _name = "profiles"
    _element: str | None = None
    _run: tuple[str, bytes] | None = None  # the lattice of a run file, and that file

    def __init__(self, file: FileName, *, element: str | None = None) -> None:
        self._name, self._element = os.fspath(file), element
        if _is_hdf5(file):
            self._read_run(os.fspath(file))
        else:
            self._native = _native.load_shot(os.fsencode(file))

    @classmethod
    def from_profiles(
        cls,
        profiles: ArrayLike,
        turns: ArrayLike,
        window: tuple[float, float],
        *,
        element: str | None = None,
    ) -> Self:
        """Makes a shot from arrays.

        Args:
            profiles: A row of bins for each frame.
            turns: The turn of each frame, in rising order.
            window: The range of dt (s) that the bins span.
            element: The element before which they were taken. By default it is the first.
        """
        shot = cls.__new__(cls)
        shot._element = element
        shot._fill("profiles", profiles, turns, window)
        return shot

    def _fill(
        self, name: str, profiles: ArrayLike, turns: ArrayLike, window: tuple[float, float]
    ) -> None:
        frames, given = _frames(profiles), np.asarray(turns, np.float64)
        if given.shape != frames.shape[:1] or not all(turn.is_integer() for turn in given):
            raise InputError(f"{name}: give a whole turn for each of the {len(frames)} frames")
        self._native = _native.new_shot(os.fsencode(name), frames, given.astype(np.int64), *window)

    def _read_run(self, name: str) -> None:
        from ._plots.opening import open_to_read

        with open_to_read(name) as file:
            if file.attrs.get("format") != "kickdrift run":
                raise InputError(f"{name}: not a run file; name the file of `kickdrift run -o`")
            known = [key for key, group in file["monitors"].items() if "counts" in group]
            if not known:
                raise InputError(f'{name}: it holds no profiles; give a profile "record_every"')
            self._element = self._element or (known[0] if len(known) == 1 else None)
            if self._element not in known:
                raise InputError(f"{name}: name one of its profiles as element: {', '.join(known)}")
            records = {key: data[:] for key, data in file["monitors"][self._element].items()}
            self._run = file["lattice"].asstr()[()], os.fsencode(name)
        counts, starts, widths = records["counts"], records["window_start"], records["bin_width"]
        ends = starts[:, 0] + counts.shape[1] * widths
        if starts.shape[1] > 1 or np.ptp(starts) + np.ptp(ends) > 0.01 * widths[0]:
            raise InputError(
                f'{name}: the window of "{self._element}" moves or repeats; record a profile '
                'without "follows_rf" and "harmonic"'
            )
        self._fill(name, counts, records["turn"], (starts[0, 0], ends[0]))

    def set_samples(self, samples: ArrayLike) -> None:
        """Takes the next measurement in the place of the present one.

        Args:
            samples: A row for each frame. They are profiles, or for a tomoscope's input the raw
                samples of all recorded frames.
        """
        frames = _frames(samples)
        _native.set_samples(self._native, len(frames), frames)

    def _card(self) -> Card:
        return Card(f"Shot of {self._name}")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Shot cannot be copied or pickled; make another from its file or arrays")


class Tomograph(Shown):
    """Reconstructs a bunch's phase space from its profiles.

    It tracks its test particles once, so later shots of the same machine are quick. A setting that
    is None is taken from a tomoscope's input, or else has the default given here.

    Args:
        shot: The profiles, or their file.
        lattice: The machine, in the place of the one that a tomoscope's input or a run file has.
        frame: The frame that the image shows, from 1. The default is 1.
        iterations: How often the image is corrected. The default is 20.
        particles_a_side: The test particles along each side of a cell. The default is 4.
        half_height: How far the image reaches in dE, in eV. By default it holds the closed orbits.
        whole_image: Fills all cells with test particles, and not only those on closed orbits.
        precision: That of the test particles.
        device: "auto", "cpu", "cuda" or "cuda:K".
        threads: How many threads work on the CPU. By default it uses all cores.
        plugin_path: Folders or files of plugins that are not installed.
    """

    device: str
    """Where it works: cpu or cuda:K."""
    lattice: dict[str, Any] | None
    """The machine of a tomoscope's input, whose turn 0 is that of the image."""

    def __init__(
        self,
        shot: Shot | FileName,
        lattice: Lattice | None = None,
        *,
        frame: int | None = None,
        iterations: int | None = None,
        particles_a_side: int | None = None,
        half_height: float | None = None,
        whole_image: bool = False,
        precision: Literal["double", "single"] = "double",
        device: str = "auto",
        threads: int | None = None,
        plugin_path: FileName | Iterable[FileName] = (),
    ) -> None:
        if str(precision).lower() not in ("double", "single"):
            raise InputError(f'unknown precision {precision!r}; use "double" or "single"')
        if 0 in (frame, iterations, particles_a_side, half_height, threads):
            raise InputError(
                "a setting is 0; give a number above that, or None. Frames count from 1"
            )
        self._shot = shot if isinstance(shot, Shot) else Shot(shot)
        text: str | None
        if lattice is None:
            text, file = self._shot._run or (None, b"")
        elif isinstance(lattice, Mapping):
            text, file = to_json(lattice), b"lattice"
        else:
            text, file = None, os.fsencode(lattice)
        self._native, self.device, machine = _native.new_tomograph(
            self._shot._native,
            text,
            file,
            with_packages(joined_path(plugin_path)),
            self._shot._element,
            device,
            precision.lower() == "single",
            threads or 0,
            frame or 0,
            iterations or 0,
            particles_a_side or 0,
            half_height or 0,
            whole_image,
        )
        self.lattice = json.loads(machine) if machine else None
        self._lock = threading.Lock()
        self._bins = 0

    def _card(self) -> Card:
        return Card(f"Tomograph of {self._shot._name}, on {self.device}")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Tomograph cannot be copied or pickled; make another from the shot")

    def reconstruct(self, shot: Shot | FileName | None = None) -> Reconstruction:
        """Finds the phase space of a shot.

        Args:
            shot: Another shot with the same frames and bins. By default it is the tomograph's own.
        """
        if not isinstance(shot, Shot):
            shot = self._shot if shot is None else Shot(shot, element=self._shot._element)
        with self._lock:
            parts = _native.reconstruct(self._native, shot._native)
            bins = self._bins = parts.pop("bins")
        for name in ("image", "measured", "reconstructed"):
            parts[name] = np.frombuffer(parts[name]).reshape(-1, bins)
        parts["turns"] = np.frombuffer(parts["turns"], np.int64)
        parts["discrepancy"] = np.frombuffer(parts["discrepancy"])
        centers = np.arange(bins) + 0.5
        dt = parts.pop("dt_from") + centers * parts["dt_bin"]
        return Reconstruction(dt=dt, dE=(centers - bins / 2) * parts["dE_bin"], **parts)

    def image_at(self, frame: int) -> Array:
        """Returns the last reconstruction's image, tracked to another frame, counted from 1."""
        with self._lock:
            image = np.empty((self._bins, self._bins))
            _native.image_at(self._native, frame, image)
        return image

    def sample(self, particles: int, seed: int = 0) -> Beam:
        """Draws a beam of so many particles from the last reconstruction."""
        if particles != int(particles) or particles < 0 or not 0 <= seed < 2**32:
            raise InputError("give a whole number of particles, and a seed from 0 to 2**32 - 1")
        rows = np.empty((2, int(particles)))
        with self._lock:
            _native.sample(self._native, seed, rows)
        return Beam(dt=rows[0], dE=rows[1])
