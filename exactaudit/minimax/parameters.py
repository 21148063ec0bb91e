"""The switches and tuning values of the search for Cost.

No value here can make a result wrong. Each only changes how soon the bounds improve. Work is measured in the units of
`deadline.py`, which are about a second each. docs/search.md says what each part gains.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from exactaudit.errors import InputError, near_matches

RANGES = {"work": (1e-6, 1e6), "growth": (1, 10), "share": (0, 1)}  # by the last word of a name


@dataclass(frozen=True)
class Parameters:
    """How `cost` searches. Give `cost` one of these, a dict of changes, or text such as `"descent=off,samples=400"`."""

    # The engines. Each name is also the engine's name in a result's `statistics`.
    closed_form: bool = True
    small: bool = True
    exact: bool = True
    guided: bool = True
    specifying: bool = True
    descent: bool = True
    symmetry: bool = True

    # The scheduler.
    first_round_work: float = 0.25  # more spares easy instances the other engines, and delays those on hard ones
    long_round_work: float = 4.0  # rounds double up to this. More wastes less on switching, and shares less evenly

    # Which engine takes an enumerated version space.
    small_labels: int = 1_600  # up to so many hypotheses × points, `small` tries first, to spare loading the kernel
    small_work: float = 0.012  # after which `small` gives up
    exact_hypotheses: int = 150_000  # beyond this, `guided` takes the place of `exact`: a sample is refuted sooner
    exact_labels: int = 1 << 25  # and likewise beyond so many hypotheses × points

    # `guided`. A strategy that is planned for only a few extreme hypotheses is a poor one for the class.
    root_samples: int = 500  # hypotheses that are sampled at the root, if the class is not enumerated
    node_samples: int = 25  # and at any other node that has few witnesses
    learnt_nodes: int = 5_000  # the leaves of a strategy up to this size become witnesses. More would slow the kernel

    # `descent`. At each node, a larger sample or more work makes the tree smaller and the node slower.
    samples: int = 200  # for a node that seems to need no further query
    sample_growth: float = 1.2  # for each query that it seems to need
    planning_work: float = 0.0005  # to plan such a node on its sample
    planning_growth: float = 1.5  # for each query that it seems to need
    solving_work: float = 0.003  # to solve a node on all its hypotheses, apart from a part that grows with their number
    effort_growth: float = 1.3  # of all that work, each time that the root fails
    enumerated_depth: int = 6  # from this depth, enumerating a node is cheaper than calling the oracle at each leaf
    enumerated_per_leaf: float = 50  # if it has at most so many hypotheses for each leaf
    restart_share: float = 0.35  # of a turn, for a new strategy. Repairing the old one may cling to a bad first query
    hints: bool = True  # whether specifying sets cut nodes and propose their first queries
    conflict_share: float = 0.7  # of the heuristic searches score a query by conflicts, and the rest by variance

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
