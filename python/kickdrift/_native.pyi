from collections.abc import Callable
from typing import Any

version: str

def optics(
    text: str | None, file: bytes, plugins: object, settings: bytes, turn: int, delta: float, /
) -> tuple[dict[str, float], list[str], dict[str, bytearray], list[str]]: ...
def load_plugins(plugin_path: bytes, /) -> object: ...
def schema(plugins: object, /) -> str: ...
def aperture(
    text: str | None,
    file: bytes,
    plugin_path: bytes,
    settings: list[bytes],
    axes: list[Any],
    device: str,
    threads: int,
    options: tuple[int, int, float, float, float, str | None, bool],
    progress: object,
    /,
) -> tuple[
    list[tuple[str, int, list[str]]],
    list[tuple[str, str, list[tuple[str, int]], bytearray]],
    list[str],
    list[str],
    bool,
]: ...
def import_lattice(
    text: str | None,
    file: bytes,
    line: str | None,
    drop: tuple[str, ...],
    particle: str | None,
    momentum: float,
    warnings: list[str],
    /,
) -> str: ...
def load_shot(file: bytes, /) -> object: ...
def new_shot(
    name: bytes, profiles: object, turns: object, start: float, end: float, /
) -> object: ...
def set_samples(shot: object, frames: int, samples: object, /) -> None: ...
def new_tomograph(
    shot: object,
    text: str | None,
    file: bytes,
    plugin_path: bytes,
    element: str | None,
    device: str,
    single: bool,
    threads: int,
    frame: int,
    iterations: int,
    particles_a_side: int,
    half_height: float,
    whole_image: bool,
    /,
) -> tuple[object, str, str | None]: ...
def reconstruct(tomograph: object, shot: object, /) -> dict[str, Any]: ...
def image_at(tomograph: object, frame: int, image: object, /) -> None: ...
def sample(tomograph: object, seed: int, rows: object, /) -> None: ...

class Storage:
    def __new__(cls, device: str, source: object, upload: bool, /) -> Storage: ...
    def address(self) -> int: ...
    def download(self, target: object, /) -> None: ...
    def close(self) -> None: ...

class Tracker:
    def __new__(
        cls,
        text: str | None,
        file: bytes,
        plugin_path: bytes,
        single: bool,
        device: str,
        threads: int,
        fusion: bool,
        /,
    ) -> Tracker: ...
    def track(
        self,
        arrays: tuple[Any, ...],
        names: tuple[str, ...],
        first_id: int,
        zeta_delta: bool,
        start: tuple[int, int],
        stop: tuple[int, int],
        progress: Callable[[int], bool | None] | None,
        /,
    ) -> bool: ...
    def track_back(
        self,
        arrays: tuple[Any, ...],
        names: tuple[str, ...],
        first_id: int,
        zeta_delta: bool,
        start: tuple[int, int],
        stop: tuple[int, int],
        progress: None,
        /,
    ) -> bool: ...
    def submit(
        self,
        arrays: tuple[Any, ...],
        names: tuple[str, ...],
        first_id: int,
        zeta_delta: bool,
        start: tuple[int, int],
        stop: tuple[int, int],
        progress: None,
        /,
    ) -> None: ...
    def collect(self) -> None: ...
    def in_flight(self) -> int: ...
    def set(self, key: str, value: str, /) -> bool: ...
    def set_macroparticles(self, count: int, /) -> None: ...
    def set_weight(self, weight: float, /) -> None: ...
    def load_beam(self, device: str, /) -> None: ...
    def save(self, file: bytes, preface: bytes = ..., /) -> None: ...
    def save_beam(
        self,
        arrays: tuple[Any, ...],
        names: tuple[str, ...],
        first_id: int,
        zeta_delta: bool,
        file: bytes,
        /,
    ) -> None: ...
    def start_run_file(
        self,
        arrays: tuple[Any, ...],
        names: tuple[str, ...],
        first_id: int,
        zeta_delta: bool,
        file: bytes,
        /,
    ) -> None: ...
    def finish_run_file(
        self,
        arrays: tuple[Any, ...],
        names: tuple[str, ...],
        first_id: int,
        zeta_delta: bool,
        file: bytes,
        ending: int,
        reason: str | None,
        /,
    ) -> None: ...
    def drop_run_file(self) -> None: ...
    def restore(self, file: bytes, device: str, /) -> bool: ...
    def record_last_turn(self, turns: int, /) -> None: ...
    def read_beam(self, column: str | None, /) -> bytearray: ...
    def outline(
        self,
    ) -> tuple[
        list[tuple[str, float]],
        list[str],
        list[tuple[str, list[tuple[str, int, str]]]],
        int,
        float,
        bool,
        bool,
    ]: ...
    def describe(self) -> str: ...
    def get(self, key: str, /) -> str: ...
    def get_number(self, key: str, turn: int, /) -> float: ...
    def lattice(self) -> str: ...
    def device(self) -> str | None: ...
    def position(self) -> tuple[int, int]: ...
    def reference(self, turn: int, element: int, /) -> tuple[Any, ...]: ...
    def find_element(self, name: str, /) -> int: ...
    def buffer(self, element: str, name: str, centers: bool, /) -> bytearray: ...
    def records(self, monitor: int, /) -> bytearray: ...
    def count_losses(self) -> int: ...

class Ensemble:
    def __new__(
        cls,
        text: str | None,
        file: bytes,
        plugin_path: bytes,
        settings: list[bytes],
        axes: list[bytes | tuple[list[bytes], list[bytes]]],
        single: bool,
        device: str,
        threads: int,
        fusion: bool,
        wave: int,
        discard_beams: bool,
        /,
    ) -> Ensemble: ...
    def track(self, turn: int, progress: Callable[[float], bool | None] | None, /) -> bool: ...
    def set(self, member: int, key: bytes, value: bytes, /) -> None: ...
    def save(self, file: bytes, /) -> None: ...
    def restore(self, file: bytes, /) -> None: ...
    def start_scan_file(self, file: bytes, /) -> None: ...
    def finish_scan_file(self, ending: int, reason: str | None, /) -> None: ...
    def members(self) -> list[tuple[str, int, list[str]]]: ...
    def monitors(self) -> list[tuple[str, list[tuple[str, int, str]]]]: ...
    def turns(self, monitor: int = ..., /) -> bytearray: ...
    def seeding(self) -> tuple[str, list[str]]: ...
    def take_records(self) -> list[tuple[bytearray, bytearray]]: ...
    def take_warnings(self) -> list[str]: ...
    def figures(self) -> list[tuple[str, str, bytearray]]: ...
    def losses(self) -> list[tuple[str, int, int, int]]: ...
    def beam(self, member: int, /) -> tuple[list[tuple[str, bytearray]], bytearray | None]: ...
