"""Makes the functions of `kickdrift.elements`, from the schema of the plugins' declarations."""

import difflib
import inspect
import json
import keyword
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import _native
from ._errors import InputError
from ._lattice import to_json
from ._packages import with_packages

Constructor = Callable[..., dict[str, Any]]
Schema = dict[str, Any]
KINDS = ("element", "source", "distribution")
# The keys that the lattice adds to those of a plugin, which the schema does not describe.
GENERAL = {
    "name": "by which `set`, the records and other elements know it",
    "stop": "keeps the place before it open, so that tracking can stop there",
    "columns": "a name for each column of the file",
    "scale": "by column, its unit or a factor",
    "comment": "any text",
}
WORDS = {
    "number": "number",
    "integer": "whole number",
    "boolean": "bool",
    "string": "text",
    "array": "list",
    "object": "dict",
    "#/definitions/program": "program",
    "#/definitions/numbers": "list",
    "#/definitions/columns": "list",
    "#/definitions/scale": "dict",
}
LIMITS = {"exclusiveMinimum": "above", "minimum": "at least", "maximum": "at most"}


def suggest(name: str, known: Iterable[str]) -> str:
    return "".join(f'did you mean "{of}"?' for of in difflib.get_close_matches(name, [*known], 1))


def _identifier(key: str) -> str:
    name = re.sub(r"\W|^(?=\d)", "_", key)
    return name + "_" * keyword.iskeyword(name)


def _forms(value: Schema) -> Iterator[str]:
    """What a value may be, in words."""
    for form in value.get("anyOf", ()):
        yield from _forms(form)
    yield from (f'"{word}"' for word in value.get("enum", ()))
    kind = value.get("$ref") or value.get("type")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind in WORDS and "pattern" not in value:
        limits = [f"{word} {value[key]:.15g}" for key, word in LIMITS.items() if key in value]
        yield f"{WORDS[kind]} {' and '.join(limits)}".rstrip()


def _keys(declared: Schema) -> Schema:
    """The plugin's own come first."""
    keys = {key: of for key, of in declared["properties"].items() if key not in ("type", "$file")}
    return dict(sorted(keys.items(), key=lambda item: item[0] == "comment"))


def _explain(declared: Schema, depth: int = 1) -> Iterator[str]:
    for key, value in _keys(declared).items():
        if key == "comment" and depth > 1:
            continue
        forms = " or ".join(_forms(value)) or "text"
        forms += ", required" * (key in declared["required"])
        forms += f", by default {value['default']!r}" if "default" in value else ""
        meaning = value.get("description") or GENERAL.get(key, "a column, in the place of a file")
        line = f"{_identifier(key) if depth == 1 else key} ({forms}): {meaning}"
        indent = "    " * depth
        yield textwrap.fill(line, 96, initial_indent=indent, subsequent_indent=indent + "    ")
        if "required" in value:
            yield from _explain(value, depth + 1)


def _make(kind: str, plugin: str, declared: Schema) -> Constructor:
    described = _keys(declared)
    keys = {_identifier(key): key for key in described}
    # A lattice's `spread` gives each copy its span, and refuses one of the element's own.
    required = [key for key in declared["required"] if key != "span"]

    def construct(*unnamed: Any, **given: Any) -> dict[str, Any]:
        if unnamed:
            raise TypeError(f"{plugin}() takes its values by name, as in {next(iter(keys))}=...")
        made = {"type": plugin}
        for name, value in given.items():
            key = keys.get(name, name)
            if key not in described:
                hint = suggest(name, keys) or f"it has {', '.join(keys)}"
                raise TypeError(f'{plugin}() has no key "{name}"; {hint}')
            made |= {} if value is None else {key: value}
        if missing := [_identifier(key) for key in required if key not in made]:
            raise TypeError(f"{plugin}() needs {' and '.join(missing)}")
        try:
            plain: dict[str, Any] = json.loads(to_json(made))
        except InputError as failure:
            raise InputError(f"{plugin}: {str(failure).removeprefix('lattice: ')}") from None
        return plain

    def parameter(name: str, key: str) -> inspect.Parameter:
        default = inspect.Parameter.empty if key in required else described[key].get("default")
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)

    summary = declared["properties"]["type"]["description"]
    closing = f"Any number may be a formula of variables, as text. It returns the {kind} as a dict."
    construct.__doc__ = "\n".join([f"{summary}.", "", closing, "", "Args:", *_explain(declared)])
    construct.__name__ = construct.__qualname__ = _identifier(plugin)
    construct.__module__, construct.__annotations__ = "kickdrift.elements", {}
    vars(construct)["__signature__"] = inspect.Signature([*map(parameter, keys, keys.values())])
    return construct


def make_all(plugin_path: bytes) -> dict[str, Constructor]:
    plugins = _native.load_plugins(with_packages(plugin_path))
    definitions = json.loads(_native.schema(plugins))["definitions"]
    made = (
        _make(kind, case["if"]["properties"]["type"]["const"], case["then"])
        for kind in KINDS
        for case in definitions[kind]["allOf"]
    )
    return {constructor.__name__: constructor for constructor in made}
