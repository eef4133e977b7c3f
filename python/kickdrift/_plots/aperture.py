"""The results of `kickdrift dynamic-aperture`, from a file or from memory."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from .run import Array, check_version
from .scan import Key, Scan, in_columns, is_table, read_keys


class Result(NamedTuple):
    values: Array
    unit: str
    axes: list[str]


@dataclass
class Aperture:
    name: str
    keys: list[Key]
    is_table: bool
    results: dict[str, Result]
    places: list[str]
    ending: str

    def __getitem__(self, name: str) -> Array:
        return self.results[name].values

    @property
    def scan(self) -> Scan:
        """Its members and their figures."""
        figures = {name: of[:2] for name, of in self.results.items() if of.axes == ["member"]}
        return Scan(self.name, self.keys, self.is_table, [], figures, {}, self.ending)


def read_aperture(file: Any, name: str) -> Aperture:
    check_version(file, name)
    keys, places = read_keys(file["members"]), list(file["places"].asstr())
    results = {
        key: Result(data[:], data.attrs["unit"], data.attrs["axes"].split())
        for key, data in in_columns(file["results"])
    }
    return Aperture(name, keys, is_table(keys), results, places, str(file.attrs["ending"]))
