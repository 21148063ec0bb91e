"""Cost(V) and the least mean, straight from their definitions. They are for reading, and for small cases.

Both are 0 for a settled version space V. Otherwise the auditor picks the best query among those that split V, and pays
for that query and for what follows on its two sides. Each side is smaller than V, so the recursion ends.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import TypeVar

from exactaudit import exact

Labeling = TypeVar("Labeling", bound=Sequence[Hashable])
Number = Fraction | int | float


def _settled_by(mu: Mapping[Labeling, Number], epsilon: Number) -> Callable[[frozenset[Labeling]], bool]:
    """The test that μ varies by at most 2ε. Floats are read as `cost` reads them."""
    numbers = (exact.fraction(each, "mu") for each in exact.all_intended(list(mu.values())))
    exact_mu = dict(zip(mu, numbers, strict=True))
    width = 2 * exact.intended(epsilon, "epsilon")
    return lambda hypotheses: max(exact_mu[h] for h in hypotheses) - min(exact_mu[h] for h in hypotheses) <= width


def plain_cost(mu: Mapping[Labeling, Number], epsilon: Number) -> int:
    """`mu` maps each hypothesis, a string or tuple of labels, to its μ."""
    settled = _settled_by(mu, epsilon)

    @cache
    def cost(version_space: frozenset[Labeling]) -> int:
        if settled(version_space):
            return 0
        some = next(iter(version_space))
        sides = (frozenset(h for h in version_space if h[x] == some[x]) for x in range(len(some)))
        return 1 + min(max(cost(side), cost(version_space - side)) for side in sides if side != version_space)

    return cost(frozenset(mu))


def plain_mean(
    mu: Mapping[Labeling, Number],
    epsilon: Number,
    prior: Mapping[Labeling, Fraction | int] | None = None,
) -> Fraction:
    """The least mean number of queries under `prior`, which is uniform by default.

    The recursion is that of Cost, with the mass of V in place of 1, and a sum in place of the maximum.
    """
    settled = _settled_by(mu, epsilon)
    weights = prior or dict.fromkeys(mu, 1)

    @cache
    def total(version_space: frozenset[Labeling]) -> Fraction | int:
        if settled(version_space):
            return 0
        mass = sum(weights[h] for h in version_space)
        some = next(iter(version_space))
        sides = (frozenset(h for h in version_space if h[x] == some[x]) for x in range(len(some)))
        return mass + min(total(side) + total(version_space - side) for side in sides if side != version_space)

    return Fraction(total(frozenset(mu))) / sum(weights[h] for h in mu)
