"""The commands that the package installs."""

import argparse
import json
import os
import signal
import sys
import warnings
from pathlib import Path
from typing import NoReturn

from . import InputError, KickdriftWarning, _packages, _peers, import_lattice
from ._outputs import replacing


def _become(program: str) -> NoReturn:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.environ.setdefault("KICKDRIFT_PYTHON", sys.executable)  # for `kickdrift plot`
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", KickdriftWarning)
        if plugins := _packages.with_packages(b""):
            os.environb[b"KICKDRIFT_PLUGIN_PATH"] = plugins
    for warning in said:
        print(f"kickdrift: warning: {warning.message}", file=sys.stderr, flush=True)
    os.execv(Path(__file__).parent / "install" / "bin" / program, [program, *sys.argv[1:]])


def _import_through_peer(arguments: list[str]) -> None:
    """`kickdrift import`, if the file is one that only another package reads; else it returns."""
    parser = argparse.ArgumentParser("kickdrift import", add_help=False)
    parser.add_argument("files", nargs="*")
    parser.add_argument("-o", "--output")
    parser.add_argument("--drop", action="append", default=[])
    parser.add_argument("--line")
    parser.add_argument("--particle")
    parser.add_argument("--momentum", type=float)
    if not any(_peers.is_at(word) or _peers.is_madx(word) for word in arguments):
        return
    options = vars(parser.parse_intermixed_args(arguments))
    files, output = options.pop("files"), options.pop("output")
    source = files[0] if len(files) == 1 else files
    if not (_peers.is_at(source) or _peers.is_madx(source)):
        return
    if not output or Path(output).suffix != ".json":
        parser.error("give -o LATTICE.json")
    try:
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always", KickdriftWarning)
            lattice = import_lattice(source, **options)
        text = f"{json.dumps(lattice, indent=1)}\n".encode()
        with replacing(output, text) as draft:
            draft.write_bytes(text)
    except (InputError, OSError) as error:
        parser.exit(2, f"kickdrift: {error}\n")
    parser.exit(0, "".join(f"kickdrift: warning: {warning.message}\n" for warning in said))


def main() -> NoReturn:
    if sys.argv[1:2] == ["import"]:
        _import_through_peer(sys.argv[2:])
    _become("kickdrift")


def build_plugin() -> NoReturn:
    _become("kickdrift-build-plugin")


if __name__ == "__main__":
    main()
