"""What `kickdrift plot` runs, by its path: FILE OUTPUT TURN BUNCH MEMBER [PANEL...].

An empty argument makes no choice.
"""

import importlib
import sys
from pathlib import Path


def main() -> int:
    if sys.version_info < (3, 10):  # noqa: UP036
        return lacks("is older than 3.10", "install a newer one")
    folder = Path(__file__).resolve().parent
    sys.path[0] = str(folder.parent)
    for module in ("matplotlib", "h5py"):
        try:
            importlib.import_module(module)
        except ImportError as failure:
            cure = f"run: {sys.executable} -m pip install matplotlib h5py"
            return lacks(f"cannot import {module} ({failure})", cure)
    return int(importlib.import_module(f"{folder.name}.command").main(*sys.argv[1:]))


def lacks(fault: str, cure: str) -> int:
    print(
        f"kickdrift: plots need Python with Matplotlib and h5py, but {sys.executable} {fault}; "
        f"{cure}, or name another Python in KICKDRIFT_PYTHON",
        file=sys.stderr,
    )
    return 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("kickdrift: interrupted; nothing was written")
