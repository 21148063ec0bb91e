"""Cost(V) and the least mean straight from their definitions. They are for reading, and for small cases."""

from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import TypeVar

Labeling = TypeVar("Labeling", bound=Sequence[Hashable])


def plain_cost(mu: Mapping[Labeling, Fraction | int], epsilon: Fraction | int) -> int:
    """`mu` maps each hypothesis, a string or tuple of labels, to its μ."""

    @cache
    def cost(version_space: frozenset[Labeling]) -> int:
        if max(mu[h] for h in version_space) - min(mu[h] for h in version_space) <= 2 * epsilon:
            return 0
        some = next(iter(version_space))
        sides = (frozenset(h for h in version_space if h[x] == some[x]) for x in range(len(some)))
        return 1 + min(max(cost(side), cost(version_space - side)) for side in sides if side != version_space)

    return cost(frozenset(mu))


def plain_mean(
    mu: Mapping[Labeling, Fraction | int],
    epsilon: Fraction | int,
    prior: Mapping[Labeling, Fraction | int] | None = None,
) -> Fraction:
    """The same with the mass of V in place of 1, and a sum in place of the maximum. `prior` is uniform by default."""
    weights = prior or dict.fromkeys(mu, 1)

    @cache
    def total(version_space: frozenset[Labeling]) -> Fraction | int:
        if max(mu[h] for h in version_space) - min(mu[h] for h in version_space) <= 2 * epsilon:
            return 0
        some, mass = next(iter(version_space)), sum(weights[h] for h in version_space)
        sides = (frozenset(h for h in version_space if h[x] == some[x]) for x in range(len(some)))
        return mass + min(total(side) + total(version_space - side) for side in sides if side != version_space)

    return Fraction(total(frozenset(mu))) / sum(weights[h] for h in mu)
