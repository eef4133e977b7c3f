"""Ctrl-C, held back to a place from which a run can go on."""

import importlib
import threading
from collections.abc import Callable

# The public module turns each handler into an enum and back, which takes longer than a short turn.
signal = importlib.import_module("_signal")


class held_interrupt:
    """Gives a test of whether Ctrl-C has come, and raises it when the block ends. A second Ctrl-C
    is raised at once. Inside another such block, or under another handler, the test stays false."""

    _came = _holds = False

    def _note(self, *_: object) -> None:
        if self._came:
            raise KeyboardInterrupt
        self._came = True

    def __enter__(self) -> Callable[[], bool]:
        self._holds = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if self._holds:
            signal.signal(signal.SIGINT, self._note)
        return lambda: self._came

    def __exit__(self, failure: object, *_: object) -> None:
        if self._holds:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._came and failure is None:
            raise KeyboardInterrupt
