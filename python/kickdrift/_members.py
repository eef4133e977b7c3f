"""The members of an ensemble, from Python's values."""

import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping, Set, Sized
from typing import Any

from ._errors import InputError
from ._lattice import to_json

MOST_MEMBERS = 1_000_000  # KD_MOST_MEMBERS
Axis = bytes | tuple[list[bytes], list[bytes]]  # a table's file, or keys and their rows of values
Members = Mapping[Any, Any] | Iterable[Mapping[str, Any]] | str | os.PathLike[str]
EXAMPLE = '{"beam.intensity": [1e10, 2e10]}'


def spell_key(key: Any) -> bytes:
    if not isinstance(key, str) or "\0" in key:
        raise InputError(f'{key!r} is no key; give one such as "beam.intensity"')
    return key.encode(errors="surrogatepass")


def spell(key: str, value: Any) -> bytes:
    """As `--set` takes it. Words go without quotes, which would show in their labels."""
    if isinstance(value, str) and re.fullmatch(r"(?!true|false|null)[A-Za-z_][ -~]*", value):
        return value.encode()
    return to_json(value, key).encode()


def spell_settings(settings: Mapping[str, Any]) -> list[bytes]:
    return [text for key, value in settings.items() for text in (spell_key(key), spell(key, value))]


def is_one_value(values: Any) -> bool:
    """A number, a word or a program, rather than a list of them."""
    lone = isinstance(values, str | bytes | Mapping) or getattr(values, "ndim", 1) == 0
    return lone or not isinstance(values, Iterable)


def _length(subject: Any, values: Any) -> int:
    try:
        return len(values)
    except OverflowError:
        raise InputError(f"{subject}: more members than the limit of {MOST_MEMBERS}") from None


def _sized(subject: Any, values: Any) -> Any:
    if isinstance(values, Set) and not hasattr(values, "mapping"):
        raise InputError(f"{subject}: a set has no order; give a list")
    if not isinstance(values, Sized):
        values = list(itertools.islice(values, MOST_MEMBERS + 1))
    if _length(subject, values) == 0:
        raise InputError(f"{subject}: no values, so no members; give at least one")
    return values


def check_count(lengths: Iterable[int]) -> None:
    count = 1
    for length in lengths:
        count *= length
    if count > MOST_MEMBERS:
        raise InputError(
            f"that makes {count:,} members, and the limit is {MOST_MEMBERS:,}; give fewer values, "
            "or split the scan"
        )


def split_grid(members: Mapping[Any, Any]) -> tuple[dict[Any, Any], dict[str, Any]]:
    """The keys with lists of values, and those with one value for all members."""
    fixed = {key: value for key, value in members.items() if is_one_value(value)}
    for key, value in fixed.items():
        if isinstance(value, str) and re.fullmatch(r"[-+.\deE ]+([:,][-+.\deE ]+)+", value):
            raise InputError(f'{key}: give a list or np.linspace(...) in the place of "{value}"')
    varied = {key: _sized(key, values) for key, values in members.items() if key not in fixed}
    check_count(map(len, varied.values()))
    return varied, fixed


def _axis(keys: tuple[Any, ...], rows: Iterable[Any]) -> Axis:
    names, values = [spell_key(key) for key in keys], []
    for number, row in enumerate(rows):
        if is_one_value(row) or len(row) != len(keys):
            raise InputError(f"{keys}: row {number} must have one value for each of these keys")
        values += [spell(key, value) for key, value in zip(keys, row, strict=True)]
    return names, values


def _plain(values: Any) -> Any:
    return values.values.tolist() if hasattr(values, "dims") else values


def _table(rows: Any) -> Axis:
    rows = _sized("the table of members", rows)
    check_count([len(rows)])
    if hasattr(rows, "itertuples"):  # a data frame, which may be a saved table with its figures
        keys = [key for key in rows.columns if key != "member"]
        saved = "alive" in keys or "aperture_min" in keys
        keys = [key for key in keys if not saved or key in ("turns", "delta") or "." in str(key)]
        return _axis(tuple(keys), rows[keys].itertuples(index=False, name=None))
    first = next(iter(rows))
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise InputError(f"member {number} is no dict; give a list of dicts, or {EXAMPLE}")
        if row.keys() != first.keys():
            odd = json.dumps(sorted(map(str, row.keys() ^ first.keys())))
            raise InputError(f"members 0 and {number} differ in {odd}; give all the same keys")
    return _axis(tuple(first), ([row[key] for key in first] for row in rows))


def read_members(members: Members) -> tuple[list[Axis], dict[str, Any]]:
    """The axes, and the settings that all members share."""
    if isinstance(members, str | os.PathLike):
        return [os.fsencode(members)], {}
    if not isinstance(members, Mapping):
        if is_one_value(members):
            raise InputError(f"give the members as {EXAMPLE}, a list of dicts, or a table")
        return [_table(members)], {}
    varied, fixed = split_grid(members)
    if not varied:
        raise InputError(f"no key is varied; give a list of values, as in {EXAMPLE}")
    axes = [
        _axis(key, _plain(values))
        if isinstance(key, tuple)
        else _axis((key,), ([value] for value in _plain(values)))
        for key, values in varied.items()
    ]
    return axes, fixed
