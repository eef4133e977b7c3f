"""How the package's objects show themselves, at a prompt and in a notebook."""

import html
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

MOST_NAMES = 8


class Card(NamedTuple):
    title: str
    rows: Sequence[Sequence[Any]] = ()
    heads: Sequence[str] = ()


def _cell(value: Any) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def listed(names: Iterable[Any]) -> str:
    """The first few, between commas."""
    every = [_cell(name) for name in names]
    if len(every) > MOST_NAMES:
        return f"{', '.join(every[: MOST_NAMES - 1])} and {len(every) - MOST_NAMES + 1:,} more"
    return ", ".join(every) or "none"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def as_text(card: Card) -> str:
    rows = [[*map(_cell, row)] for row in (card.heads, *card.rows) if row]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([card.title, *lines])


def as_html(card: Card) -> str:
    def line(tag: str, row: Sequence[Any]) -> str:
        cells = (f'<{tag} style="text-align:left">{html.escape(_cell(of))}</{tag}>' for of in row)
        return f"<tr>{''.join(cells)}</tr>" if row else ""

    body = line("th", card.heads) + "".join(line("td", row) for row in card.rows)
    # The classes keep Jupyter from setting a name with dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(card.title)}</b>'
        f"<table>{body}</table></div>"
    )


class Shown:
    """Gives a class both forms of its card."""

    def _card(self) -> Card:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._card())

    def _repr_html_(self) -> str:
        return as_html(self._card())
