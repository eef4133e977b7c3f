"""A place in a run, and the reference particle there."""

from dataclasses import dataclass
from typing import NamedTuple


class Position(NamedTuple):
    """The place before an element in a turn."""

    turn: int
    """The turn, from 0."""
    element: int
    """The element's index in `Tracker.elements`."""


@dataclass(frozen=True, slots=True)
class Reference:
    """The reference particle at one place of a run."""

    turn: int
    """The turn, from 0."""
    time: float
    """The clock at the start of the turn, in s."""
    mass: float
    """The rest energy, in eV."""
    charge: float
    """The charge with its sign, in units of e."""
    circumference: float
    """The ring's circumference, in m."""
    weight: float
    """The number of real particles in a macroparticle."""
    energy: float
    """The total energy, in eV."""
    momentum: float
    """The momentum, in eV/c."""
    beta: float
    """The speed, over that of light."""
    gamma: float
    """The total energy, over the rest energy."""
    period: float
    """The time that a turn takes, in s."""
    slip_factor: float
    """The momentum compaction less 1/gamma², which is positive above transition."""
