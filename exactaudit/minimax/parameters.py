"""The switches and tuning values of the search for Cost.

No value here can make a result wrong. Each only changes how soon the bounds improve. Work is measured in the units of
`deadline.py`, which are about a second each. docs/search.md says what each part gains.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from exactaudit.errors import InputError, near_matches

RANGES = {"work": (1e-6, 1e6), "growth": (1, 10)}  # by the last word of a name


@dataclass(frozen=True)
class Parameters:
    """How `cost` searches. Give `cost` one of these, a dict of changes, or text such as `"descent=off,samples=400"`."""

    # The engines. Each name is also the engine's name in a result's `statistics`.
    closed_form: bool = True
    small: bool = True
    exact: bool = True
    guided: bool = True
    specifying: bool = True
    centres: bool = True
    fooling: bool = True
    shattered: bool = True
    descent: bool = True
    blocks: bool = True
    symmetry: bool = True
    enumeration: bool = True

    # The scheduler.
    first_round_work: float = 0.25  # more spares easy instances the other engines, and delays those on hard ones
    long_round_work: float = 1.0  # rounds double up to this. More wastes less on switching, and shares less evenly
    momentum: float = 4  # multiplies the share of an engine that has just improved a bound, and then fades

    # Which engine takes an enumerated version space.
    first_listed: int = 2_000_000  # hypotheses that are enumerated before any turn. `enumeration` takes larger classes
    small_labels: int = 1_600  # up to so many hypotheses × points, `small` tries first, to spare loading the kernel
    small_work: float = 0.012  # after which `small` gives up
    exact_hypotheses: int = 150_000  # beyond this, `guided` takes the place of `exact`: a sample is refuted sooner
    exact_labels: int = 1 << 25  # and likewise beyond so many hypotheses × points

    # `guided`. A strategy that is planned for only a few extreme hypotheses is a poor one for the class.
    root_samples: int = 500  # hypotheses that are sampled at the root, if the class is not enumerated
    node_samples: int = 25  # and at any other node that has few witnesses
    learnt_nodes: int = 5_000  # the leaves of a strategy up to this size become witnesses. More would slow the kernel

    # `centres`.
    climbed: int = 300_000  # hypotheses in a neighbourhood. More give a higher bound, and slower steps
    climb_steps: int = 300  # before the neighbourhood moves

    # `descent`.
    patience: float = 3  # nodes' worth of work before a node tries no further query. More makes rounds longer
    effort_growth: float = 1.3  # of the patience and of all the work below, each time that a round fails
    hints: bool = True  # whether a specifying set that takes the whole depth supplies the first queries
    orders: bool = True  # whether `monotone` gets its own kinds of node, in place of a list or samples

    # `descent`, where the class is not enumerated. More of each makes the tree smaller, and a node slower.
    samples: int = 80  # for a node that seems to need no further query
    sample_growth: float = 1.2  # for each query that it seems to need
    planning_work: float = 0.0003  # to plan such a node on its sample
    planning_growth: float = 1.5  # for each query that it seems to need
    enumerated_depth: int = 3  # from this depth, enumerating a node may be cheaper than calling the oracle at each leaf
    solving_work: float = 0.003  # to solve an enumerated node, apart from a part that grows with its hypotheses

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            low, high = RANGES.get(each.name.rpartition("_")[2], (0, math.inf))
            if not low <= value <= high or value == math.inf:
                allowed = "zero or more" if high == math.inf else f"from {low:g} to {high:g}"
                raise InputError(f"the parameter {each.name} must be {allowed}, not {value}")


DEFAULTS = Parameters()


def as_parameters(given: Parameters | Mapping[str, Any] | str | None) -> Parameters:
    if given is None or isinstance(given, Parameters):
        return given or DEFAULTS
    from pydantic import TypeAdapter, ValidationError

    if isinstance(given, str):
        pairs = (part.partition("=") for part in given.split(",") if part.strip())
        given = {name.strip(): value.strip() for name, _, value in pairs}
    known = [each.name for each in fields(Parameters)]
    for name in given:
        if name not in known:
            raise InputError(f"unknown parameter {name!r}; {near_matches(str(name), known)}")
    try:
        return TypeAdapter(Parameters).validate_python(dict(given))
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:  # from `__post_init__`
            raise first["ctx"]["error"] from None
        raise InputError(f"the parameter {first['loc'][0]} cannot be {first['input']!r}: {first['msg']}") from None
