"""The bar of `progress=True`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

OF_SHARES = "{l_bar}{bar}| [{elapsed}<{remaining}]"


@contextmanager
def progress_bar(first: int, last: int | None) -> Iterator[Callable[[float], None]]:
    """Gives a callback for the turns from `first` to `last`, or without a `last` for shares."""
    # Not tqdm.auto, which complains in any notebook that lacks ipywidgets.
    from tqdm import tqdm

    form = OF_SHARES if last is None else None
    with tqdm(total=1 if last is None else last - first, unit=" turns", bar_format=form) as bar:

        def show(done: float) -> None:
            bar.update(min(done - first, bar.total) - bar.n)

        yield show
        show(first + bar.total)
