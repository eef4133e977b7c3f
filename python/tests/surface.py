"""What users can name, as lines of `owner: name name ...`. Run it to print today's."""

import inspect
import json
import re
import subprocess

import kickdrift
from installed import INSTALL, command


def symbols():
    library = next(INSTALL.glob("lib/libkickdrift.so.*"))
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    yield "symbols", sorted(re.findall(r" (kd_\w+)", listing))


def commands():
    for name in re.findall(r"^  (?!kickdrift)([a-z-]+) ", command("--help"), re.M):
        options = re.findall(r"^  (?:(-\w), )?(--[\w-]+)", command(name, "--help"), re.M)
        yield f"command {name}", sorted(flag for pair in options for flag in pair if flag)


def keys_of(schema, prefix=""):
    if isinstance(schema, list):
        for part in schema:
            yield from keys_of(part, prefix)
    elif isinstance(schema, dict):
        yield from (f"{prefix[:-1]}={word}" for word in schema.get("enum", []))
        for key, part in schema.get("properties", {}).items():
            if key != "comment":
                yield prefix + key
                yield from keys_of(part, f"{prefix}{key}.")
        for key in ("anyOf", "oneOf", "allOf", "then", "else", "items"):
            yield from keys_of(schema.get(key), prefix)


def lattice_keys():
    schema = json.loads(command("schema"))
    yield "lattice", sorted({*keys_of(schema)})
    for kind, definition in schema["definitions"].items():
        if kind in ("element", "source", "distribution"):
            for case in definition["allOf"]:
                name = case["if"]["properties"]["type"]["const"]
                yield f"{kind} {name}", sorted({*keys_of(case["then"])})
        elif keys := sorted({*keys_of(definition)}):
            yield f"lattice {kind}", keys


def arguments(function):
    """One that may be given by its position is listed with that."""
    for place, argument in enumerate(inspect.signature(function).parameters.values()):
        yield argument.name + (f"@{place}" if argument.kind < argument.KEYWORD_ONLY else "")
        if argument.default is not argument.empty:
            yield f"{argument.name}={argument.default!r}".replace(" ", "")


def python_api():
    for name in kickdrift.__all__:
        thing = getattr(kickdrift, name)
        if inspect.ismodule(thing):
            continue
        if inspect.isfunction(thing):
            yield f"python {name}", [*arguments(thing)]
            continue
        own = [base for base in thing.__mro__ if base.__module__.startswith("kickdrift")]
        members = {key for base in own for key in (*vars(base), *inspect.get_annotations(base))}
        public = sorted(key for key in members if key[0] != "_")
        yield f"python {name}", public
        for key in ["__init__", *public]:
            if inspect.isfunction(method := getattr(thing, key, None)):
                yield f"python {name}.{key}", [*arguments(method)]


def surface():
    return dict([*symbols(), *commands(), *lattice_keys(), *python_api()])


if __name__ == "__main__":
    for owner, names in surface().items():
        print(f"{owner}:", *names)
