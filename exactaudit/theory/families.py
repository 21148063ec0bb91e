"""Seeded families of instances.

A family is a function of a random generator and of positive integer parameters, which `generate` reads from its
signature. Each family checks its size before it builds anything. Exponents are capped in those checks, so that a huge
parameter is refused at once.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import combinations, permutations, product
from typing import Any

import numpy as np

from exactaudit import limits
from exactaudit.bits import Array
from exactaudit.errors import InputError, TooLarge, near_matches
from exactaudit.hypotheses import Dictionary, Table, parse_class, parse_spec
from exactaudit.problem.features import Numbers
from exactaudit.problem.instance import Instance
from exactaudit.problem.pool import Pool, check_size
from exactaudit.problem.protocol import HypothesisClass

Rng = np.random.Generator
MOST_LABELS = 20_000_000  # hypotheses × points in a generated table; this bounds its memory


def _check_labels(labels: float) -> None:
    if labels > MOST_LABELS:
        raise TooLarge(f"this table would hold more than {MOST_LABELS:,} labels; take smaller parameters")


def _table_with_mu(labelings: Any, mu: Sequence[int]) -> Instance:
    return Instance(Table(np.array(labelings, dtype=bool), list(mu)), epsilon=Fraction(0))


def _pool_instance(features: Array, group: Array, hypotheses: HypothesisClass | None) -> Instance:
    columns = tuple(Numbers.read(f"x{index}", column) for index, column in enumerate(features.T))
    return Instance(hypotheses, Pool(columns, group), Fraction(1, 10))


def _two_groups(count: int) -> Array:
    if count < 2:
        raise InputError("two groups need at least 2 points")
    return np.arange(count) % 2


def random_table(rng: Rng, hypotheses: int = 12, points: int = 7, values: int = 4) -> Instance:
    """At most `hypotheses` distinct random labelings, each with an integer μ below `values`."""
    _check_labels(hypotheses * points)
    labelings = np.unique(rng.integers(0, 2, (hypotheses, points)), axis=0)
    return _table_with_mu(labelings, rng.integers(0, values, len(labelings)).tolist())


def random_models(rng: Rng, hypotheses: int = 12, points: int = 8) -> Instance:
    """Random labelings of a pool with two groups, under demographic parity."""
    _check_labels(hypotheses * points)
    return Instance(Table(rng.integers(0, 2, (hypotheses, points))), Pool((), _two_groups(points)), Fraction(1, 10))


def gaussian(rng: Rng, points: int = 12, features: int = 2, deviation: int = 100) -> Instance:
    """Points from two normal laws whose means lie one deviation apart, rounded to whole numbers."""
    check_size(points, features)
    group = _two_groups(points)
    cloud = rng.standard_normal((points, features)) + group[:, None] / math.sqrt(features)
    return _pool_instance(np.rint(deviation * cloud).astype(np.int64), group, parse_class("linear"))


def grid(rng: Rng, side: int = 3, features: int = 2) -> Instance:
    """Every point of a grid, in two random groups. Many points are collinear."""
    check_size(side ** min(features, 64), features)
    cells = np.array(list(product(range(side), repeat=features)))
    return _pool_instance(cells, rng.permutation(_two_groups(len(cells))), parse_class("linear"))


def cover_instance(incidence: Array) -> Instance:
    """The reduction from set cover. incidence[element, set] says that the set holds the element."""
    elements = np.unique(incidence, axis=0)
    return _table_with_mu([np.zeros(incidence.shape[1]), *elements], [0] + [1] * len(elements))


def set_cover(rng: Rng, elements: int = 10, sets: int = 8, degree: int = 3) -> Instance:
    """The reduction of a random set cover, with each element in `degree` sets. Cost is the least cover."""
    _check_labels(elements * sets)
    return cover_instance(rng.random((elements, sets)).argsort(axis=1) < degree)


def affine_cover(rng: Rng, dimension: int = 2) -> Instance:
    """The reduction of meeting every line of the affine space over three elements: a hard cover for its size."""
    _check_labels(27 ** min(dimension, 9) / 6)
    cells = list(product(range(3), repeat=dimension))
    lines = []
    for a, b in combinations(cells, 2):
        third = tuple(-(x + y) % 3 for x, y in zip(a, b, strict=True))  # the points of a line sum to 0 modulo 3
        lines.append({a, b, third})
    return cover_instance(np.array([[cell in line for cell in cells] for line in lines]))


def _orders(items: int) -> tuple[list[tuple[int, ...]], list[list[bool]]]:
    """Every order, as the rank of each item, and its labeling: whether i precedes j, for each pair i < j."""
    if items < 2:
        raise InputError("comparisons need at least 2 items")
    _check_labels(math.factorial(min(items, 20)) * math.comb(items, 2))
    orders = list(permutations(range(items)))
    return orders, [[ranks[i] < ranks[j] for i, j in combinations(range(items), 2)] for ranks in orders]


def sorting(rng: Rng, items: int = 4) -> Instance:
    """Find the order of some items by comparisons."""
    orders, labelings = _orders(items)
    return _table_with_mu(labelings, range(len(orders)))


def selection(rng: Rng, items: int = 5, rank: int = 3) -> Instance:
    """Find the item of a given rank, counted from 1, by comparisons."""
    if rank > items:
        raise InputError("rank cannot be above items")
    orders, labelings = _orders(items)
    return _table_with_mu(labelings, [ranks.index(rank - 1) for ranks in orders])


def group_testing(rng: Rng, items: int = 5, defectives: int = 2) -> Instance:
    """Identify a known number of defective items, by asking whether a subset holds any."""
    if defectives > items:
        raise InputError("defectives cannot be above items")
    _check_labels(2 ** min(items, 64))
    _check_labels(2**items * math.comb(items, defectives))
    faults = [sum(1 << item for item in chosen) for chosen in combinations(range(items), defectives)]
    return _table_with_mu([np.arange(1, 1 << items) & fault != 0 for fault in faults], range(len(faults)))


def every_labeling(rng: Rng, points: int = 10) -> Instance:
    """All labelings of two equal groups. A manipulation-proof audit is expensive here, and sampling is cheap."""
    check_size(points, 1)
    return _pool_instance(np.arange(points)[:, None], _two_groups(points), Dictionary())


FAMILIES: dict[str, Callable[..., Instance]] = {
    each.__name__.replace("_", "-"): each
    for each in (
        random_table,
        random_models,
        gaussian,
        grid,
        set_cover,
        affine_cover,
        sorting,
        selection,
        group_testing,
        every_labeling,
    )
}


def generate(
    family: str,
    *,
    hypotheses: str | HypothesisClass | None = None,
    epsilon: Any = None,
    exceptions: int | None = None,
    random_state: int = 0,
) -> Instance:
    """An instance from text such as `gaussian:points=20,features=3`. `hypotheses` replaces the family's class."""
    name, parameters = parse_spec(family)
    if name not in FAMILIES:
        raise InputError(f"unknown family {name!r}; {near_matches(name, FAMILIES)}")
    _rng, *known = inspect.signature(FAMILIES[name]).parameters
    for key, value in parameters.items():
        if key not in known:
            raise InputError(f"the family {name} has no parameter {key!r}; {near_matches(key, known)}")
        if not isinstance(value, int) or not 1 <= value <= limits.ROWS:
            raise InputError(f"{key} must be a whole number from 1 to {limits.ROWS:,}, not {value!r}")
    if random_state < 0:
        raise InputError(f"the seed must be zero or more, not {random_state}")
    instance = FAMILIES[name](np.random.default_rng(random_state), **parameters)
    changes: dict[str, Any] = {"name": f"{family} with seed {random_state}", "exceptions": exceptions or 0}
    if hypotheses is not None:
        if isinstance(instance.hypotheses, Table):
            raise InputError(f"the family {name} is a table, and takes no other class")
        changes["hypotheses"] = parse_class(hypotheses)
    return instance.replace(**changes, epsilon=instance.epsilon if epsilon is None else epsilon)
