"""What other installed packages bring: plugins, and NVIDIA's libraries."""

import functools
import os
import sys
import warnings
from importlib import metadata, util
from pathlib import Path

from ._errors import KickdriftWarning


def _folders_of(package: str) -> list[Path]:
    """Without importing the package, or those that it is in."""
    top, *inner = package.split(".")
    found = util.find_spec(top)
    folders = found.submodule_search_locations if found else None
    return [Path(folder, *inner) for folder in folders or ()]


@functools.cache
def packaged_plugins() -> tuple[bytes, ...]:
    """The entry point `NAME = "PACKAGE"` stands for the file NAME.so in that package."""
    files = []
    for name, package in sorted(
        (point.name, point.value) for point in metadata.entry_points(group="kickdrift.plugins")
    ):
        places = [folder / f"{name}.so" for folder in _folders_of(package)]
        if found := [os.fsencode(place) for place in places if place.is_file()]:
            files.append(found[0])
        else:
            warnings.warn(
                f'the entry point {name} = "{package}" leads to no plugin, since no package '
                f"{package} holds {name}.so; add that file to the package's data, or uninstall it",
                KickdriftWarning,
                stacklevel=2,
            )
    return tuple(files)


def with_packages(plugin_path: bytes) -> bytes:
    """The library reads the user's variable only after this path, so that is put in too."""
    if not packaged_plugins():
        return plugin_path
    variable = os.environb.get(b"KICKDRIFT_PLUGIN_PATH", b"").split(b":")
    present = [place for place in variable if os.access(place, os.R_OK)]
    return b":".join(filter(None, [plugin_path, *present, *packaged_plugins()]))


def point_to_nvidia() -> None:
    """The library finds NVIDIA's wheels by itself only if they are in the same site-packages."""
    folders = [Path(place, "nvidia").absolute() for place in sys.path if place]
    folders = [folder for folder in folders if os.access(folder, os.R_OK)]
    if any(folder.parent != Path(__file__).parents[1] for folder in folders):
        os.environ.setdefault("KICKDRIFT_NVIDIA_PATH", ":".join(map(os.fspath, folders)))
