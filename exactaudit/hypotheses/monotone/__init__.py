"""The class of classifiers that are monotone in each feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from exactaudit.errors import InputError, near_matches
from exactaudit.hypotheses.monotone.space import MonotoneSpace
from exactaudit.problem.features import Input, Points
from exactaudit.problem.pool import Pool
from exactaudit.problem.protocol import HypothesisClass, Space
from exactaudit.spelling import key

SIGNS = {"falling": -1, "free": 0}


@dataclass(frozen=True)
class Monotone(HypothesisClass):
    """The label never falls as a feature rises, except for the features named in `falling` and `free`.

    The label never rises as a `falling` feature rises, and may depend on a `free` feature in any way. Both parameters
    take column names, as a list or as text such as `age|debt`.
    """

    kind: ClassVar[str] = "monotone"
    falling: str | Sequence[str] | None = None
    free: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        for direction in SIGNS:
            given = getattr(self, direction)
            names = "|".join(map(str, given)) if isinstance(given, list | tuple) else given
            object.__setattr__(self, direction, None if names in (None, "") else str(names))

    def _names(self, direction: str) -> list[str]:
        return list(filter(str.strip, (getattr(self, direction) or "").split("|")))

    def spelt_for(self, pool: Pool | None) -> dict[str, Any]:
        inputs = Points.of(pool.features, np.arange(1)).inputs if pool else ()
        written = {"kind": self.kind}
        for direction in SIGNS:
            matches = (_spelling(each, name) for name in self._names(direction) for each in inputs)
            spellings = dict.fromkeys(filter(None, matches))
            if spellings:
                written[direction] = "|".join(spellings)
        return written

    def on(self, points: Points) -> Space:
        signs: dict[int, int] = {}
        for direction, sign in SIGNS.items():
            for name in self._names(direction):
                places = [place for place, each in enumerate(points.inputs) if _spelling(each, name)]
                if not places:
                    columns = dict.fromkeys(each.column for each in points.inputs)
                    raise InputError(f"monotone: the {direction} {name!r} is no feature; {near_matches(name, columns)}")
                if any(signs.get(place, sign) != sign for place in places):
                    raise InputError(f"monotone: {name!r} cannot be both falling and free")
                signs.update(dict.fromkeys(places, sign))
        for place, each in enumerate(points.inputs):
            if each.value is not None and signs.get(place) != 0:
                raise InputError(
                    f"monotone needs ordered features, but {each.column!r} is text; code it as numbers, "
                    f"or give monotone:free={each.column}"
                )
        return MonotoneSpace(points, tuple(signs.get(place, 1) for place in range(len(points.inputs))))


def _spelling(one: Input, name: str) -> str | None:
    """The input's own spelling of a name, or None if the name does not refer to this input.

    An instance file holds a text column as inputs such as `[town=Pau]`, and the name `town` refers to all of them.
    """
    text = str(one)
    columns = [text[1:end] for end, mark in enumerate(text) if mark == "=" and text[0] == "["]
    return next((each for each in (text, *columns) if key(each) == key(name)), None)
