"""Labelings that never go against the direction of a feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from exactaudit.errors import InputError, near_matches
from exactaudit.hypotheses.monotone.space import MonotoneSpace
from exactaudit.problem.features import Input, Points
from exactaudit.problem.protocol import HypothesisClass, Space
from exactaudit.spelling import key

SIGNS = {"falling": -1, "free": 0}


@dataclass(frozen=True)
class Monotone(HypothesisClass):
    """The label never falls as a feature rises, or never rises as one of `falling` does. A `free` one may do anything.

    Each takes column names, as a list or as text such as `age|debt`.
    """

    kind: ClassVar[str] = "monotone"
    falling: str | Sequence[str] | None = None
    free: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        for direction in SIGNS:
            given = getattr(self, direction)
            names = "|".join(map(str, given)) if isinstance(given, list | tuple) else given
            object.__setattr__(self, direction, None if names in (None, "") else str(names))

    def on(self, points: Points) -> Space:
        signs: dict[int, int] = {}
        for direction, sign in SIGNS.items():
            for name in filter(str.strip, (getattr(self, direction) or "").split("|")):
                if not (places := [place for place, each in enumerate(points.inputs) if _is_named(each, name)]):
                    columns = dict.fromkeys(each.column for each in points.inputs)
                    raise InputError(f"monotone: the {direction} {name!r} is no feature; {near_matches(name, columns)}")
                if any(signs.setdefault(place, sign) != sign for place in places):
                    raise InputError(f"monotone: {name!r} cannot be both falling and free")
        for place, each in enumerate(points.inputs):
            if each.value is not None and signs.get(place) != 0:
                raise InputError(
                    f"monotone needs ordered features, but {each.column!r} is text; code it as numbers, "
                    f"or give monotone:free={each.column}"
                )
        return MonotoneSpace(points, tuple(signs.get(place, 1) for place in range(len(points.inputs))))


def _is_named(one: Input, name: str) -> bool:
    """An instance file holds a text column as inputs with names such as `[town=Pau]`."""
    return key(one.column) == key(name) or key(one.column.partition("=")[0]) == key(f"[{name.strip()}")
