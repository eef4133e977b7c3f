"""Turns the results of many members into xarray's objects, and back."""

from collections.abc import Callable
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import InputError
from ._members import spell_key
from ._plots.run import Array, Monitor
from ._plots.scan import Key, Scan, read_values

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

GROUPS = ("summary", "losses")


def label_members(scan: Scan) -> tuple[list[str], dict[str, Any]]:
    """The dimensions and the coordinates. Keys that vary together share a dimension of rows."""
    dimensions, coordinates, tables = [], dict[str, Any](), 0
    for axis, rows in enumerate(scan.shape):
        keys = [key for key in scan.keys if key.axis == axis]
        name = keys[0].name
        if scan.is_table or len(keys) > 1:
            tables += 1
            name = "member" if scan.is_table else "row" if tables == 1 else f"row_{tables}"
            coordinates[name] = np.arange(rows)
        dimensions.append(name)
        coordinates |= {key.name: (name, key.values) for key in keys}
    coordinates["member"] = dimensions, np.arange(scan.count).reshape(scan.shape)
    return dimensions, coordinates


class Reach(Enum):
    """What setting one key does to the places in the lattice that another names."""

    NONE = auto()
    PART = auto()  # as one copy to its family, or a list to one of its items
    ALL = auto()


def find_reach(lattice_after: Callable[[list[bytes]], str | None], key: str, varied: str) -> Reach:
    """A place has many names, so each key is set to a word of its own, to see which are left."""
    words = "tracer_of_the_key", "tracer_of_the_varied_key"
    own, other = (
        [spell_key(name.rstrip("*+:")), word.encode()]
        for name, word in zip((key, varied), words, strict=True)
    )
    if own[0] == other[0]:
        return Reach.ALL

    def left(first: list[bytes], second: list[bytes]) -> float:
        """The share of the first's places that the second leaves, or NaN if both cannot be set."""
        alone, both = lattice_after(first), lattice_after(first + second)
        word = first[1].decode()
        return both.count(word) / max(alone.count(word), 1) if alone and both else np.nan

    of_varied, of_key = left(other, own), left(own, other)
    if of_varied == 0 and not np.isnan(of_key):
        return Reach.ALL
    return Reach.PART if of_varied < 1 or of_key < 1 else Reach.NONE


def _changed(label: Any, varied: str, key: str, value: Any, reach: Reach) -> Any:
    """A member's label after `key` was set. It is NaN if no value of `varied` says what it has."""
    own, given = (name[-1] * (name[-1] in "*+") for name in (varied, key))
    if reach is not Reach.ALL:
        return label if reach is Reach.NONE else np.nan
    if not own and not given:
        return value
    if own not in ("", given):
        return np.nan
    if isinstance(label, str) or isinstance(value, str):
        return f"({label}) {given} ({value})"
    return label * value if given == "*" else label + value


def relabel(
    scan: Scan, key: str, text: str, chosen: list[int], reaches: list[Reach]
) -> tuple[list[Key], bool]:
    """The keys after one was set in the chosen members, and whether a grid has become a table."""
    value, columns, rows = read_values([text])[0], [], []
    for varied, reach in zip(scan.keys, reaches, strict=True):
        labels = scan.of_members(varied).astype(object)
        labels[chosen] = [_changed(old, varied.name, key, value, reach) for old in labels[chosen]]
        words = any(isinstance(label, str) for label in labels)
        columns.append(labels.astype(str).astype(object) if words else labels.astype(float))
        rows.append(np.moveaxis(columns[-1].reshape(scan.shape), varied.axis, 0))
    rows = [grid.reshape(len(grid), -1) for grid in rows]
    if all(((grid == grid[:, :1]) | (grid != grid).all(1)[:, None]).all() for grid in rows):
        pairs = zip(scan.keys, rows, strict=True)
        return [varied._replace(values=grid[:, 0]) for varied, grid in pairs], False
    return [Key(varied.name, 0, of) for varied, of in zip(scan.keys, columns, strict=True)], True


def _on_common_turns(turns: Array, fields: dict[str, Any], blank: float) -> tuple[Array, Any]:
    """All turns in which any member has a record, and the fields with a place for each."""
    there = turns >= 0
    if there.all() and (turns == turns[0]).all():
        return turns[0], {name: data[:] for name, data in fields.items()}
    common, places = np.unique(turns[there], return_inverse=True)
    members, spread = np.nonzero(there)[0], {}
    for name, data in fields.items():
        spread[name] = np.full((len(turns), len(common), *data.shape[2:]), blank)
        spread[name][members, places] = data[:][there]
    return common, spread


def _dataset(scan: Scan, fields: dict[str, Array], units: dict[str, str], turns: Any) -> "Dataset":
    import xarray

    dimensions, coordinates = label_members(scan)
    if turns is not None:
        dimensions, coordinates["turn"] = [*dimensions, "turn"], turns
    lengths = [data.shape[2] for data in fields.values() if data.ndim > 2]
    variables = {}
    for name, data in fields.items():
        own = ["index" if n == max(lengths) else f"{name}_index" for n in data.shape[2:]]
        shaped = data.reshape(*scan.shape, *data.shape[1:])
        variables[name] = [*dimensions, *own], shaped, {"units": units[name]} if units[name] else {}
    if turns is not None and "time" in variables:
        coordinates["time"], times = variables.pop("time"), fields["time"]
        shared = np.fmax.reduce(times)
        if ((times == shared) | np.isnan(times)).all():
            coordinates["time"] = "turn", shared, {"units": "s"}
    return xarray.Dataset(variables, coordinates)


def label_monitor(scan: Scan, monitor: Monitor) -> "Dataset":
    turns, fields = _on_common_turns(monitor.turns, monitor.fields, np.nan)
    return _dataset(scan, fields, monitor.units, turns)


def label_summary(scan: Scan) -> "Dataset":
    figures = {name: values for name, (values, _) in scan.figures.items()}
    return _dataset(scan, figures, {name: unit for name, (_, unit) in scan.figures.items()}, None)


def label_scan(scan: Scan) -> "DataTree":
    import xarray

    root = _dataset(scan, {}, {}, None).assign_attrs(ending=scan.ending)
    nodes = {"summary": xarray.DataTree(label_summary(scan))}
    for monitor in sorted(scan.monitors, key=lambda monitor: monitor.name):
        taken = monitor.name in GROUPS or monitor.name in root.coords
        nodes[monitor.name + "_monitor" * taken] = xarray.DataTree(label_monitor(scan, monitor))
    losses = {}
    for element, (turns, counts) in sorted(scan.losses.items()):
        common, lost = _on_common_turns(turns, {"lost": counts}, 0)
        name = element + "_element" * (element in root.coords)
        losses[name] = xarray.DataTree(_dataset(scan, lost, {"lost": ""}, common))
    return xarray.DataTree(root, nodes | {"losses": xarray.DataTree(children=losses)})


def unlabel_members(labelled: "Dataset | DataTree") -> list[Key]:
    members = labelled.coords["member"]
    return [
        Key(str(name), members.dims.index(values.dims[0]), values.values)
        for name, values in labelled.coords.items()
        if values.ndim == 1
        and values.dims[0] in members.dims
        and name != "member"
        and not str(name).startswith("row")
    ] or [Key("member", 0, members.values.reshape(1) * 1.0)]


def unlabel_scan(tree: "DataTree") -> Scan:
    """Also of a part that was selected from a scan."""
    if not {*GROUPS} <= getattr(tree, "children", {}).keys() or "member" not in tree.coords:
        raise InputError(
            "give a file, a Tracker, an Ensemble, or the whole result of kickdrift.scan"
        )
    members = tree.coords["member"]
    dimensions, count, keys = members.dims, members.size, unlabel_members(tree)

    def flat(array: Any) -> Array:
        ordered = array.transpose(*dimensions, ...)
        return np.reshape(ordered.values, (count, *ordered.shape[len(dimensions) :]))

    def read(name: str, node: Any) -> Monitor:
        turns = np.broadcast_to(node["turn"].values, (count, node["turn"].size))
        units = {field: data.attrs.get("units", "") for field, data in node.data_vars.items()}
        return Monitor(name, turns, {field: flat(node[field]) for field in units}, units)

    nodes = {name: node for name, node in tree.children.items() if "turn" in node.dims}
    summary, lost = tree.children["summary"].data_vars, tree.children["losses"].children
    losses = [read(name, node) for name, node in lost.items() if "turn" in node.dims]
    return Scan(
        "scan",
        keys,
        dimensions == ("member",),
        [read(name, node) for name, node in nodes.items()],
        {str(name): (flat(data), data.attrs.get("units", "")) for name, data in summary.items()},
        {each.name: (each.turns, each.fields["lost"]) for each in losses},
        tree.attrs.get("ending", "finished"),
    )
