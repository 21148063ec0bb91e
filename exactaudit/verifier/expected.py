"""Check certificates of the least mean number of queries and of the randomised optimum. Both need all targets listed.

The upper bound is checked by running the file's mixture of strategies on every target. The lower bound is checked by
computing the least mean under a prior from its definition. By Yao's principle, the least mean under any prior is also a
lower bound on the randomised optimum.
"""

from fractions import Fraction
from typing import Any

from .classes import mask, members
from .instance import Instance, in_whole_numbers
from .reading import TooMany, demand, keys, number
from .upper import Listed, leaves

RECURSION_TARGETS = 1_000  # targets. With more, the exponential recursion is not tried, and the helper is asked


def _chances(instance: Instance, written: Any) -> list[Fraction]:
    """Read a probability distribution."""
    chances = list(map(number, written))
    numerators, scale = in_whole_numbers(chances, instance.budget)
    demand(sum(numerators) == scale and min(numerators) >= 0, "the chances do not sum to 1")
    return chances


def _expected_queries(instance: Instance, listed: Listed, mixture: Any) -> dict[int, Fraction]:
    """Each target's expected number of queries under a mixture of strategies, whose leaves must all be settled."""
    expected = dict.fromkeys(listed, Fraction(0))
    chances = _chances(instance, (chance for chance, _ in mixture))
    for chance, (_, strategy) in zip(chances, mixture, strict=True):
        for _, depth, _, _, targets in leaves(instance, strategy, listed):
            demand(instance.settled(listed[target] for target in targets), "a leaf of a strategy is not settled")
            for target in targets:
                expected[target] += chance * depth
    return expected


def _least_mean(instance: Instance, listed: Listed, prior: dict[int, Fraction]) -> Fraction:
    """The least mean number of queries under the prior, by the memoised recursion that defines it.

    A set of targets that is not settled costs its mass for one query, plus the costs of the two sides of that query.
    Sets of targets are integers, whose bit i stands for `labelings[i]`.
    """
    labelings = list(listed)
    if len(labelings) > RECURSION_TARGETS:
        raise TooMany
    weights, scale = in_whole_numbers((prior.get(each, Fraction(0)) for each in labelings), instance.budget)
    columns = {mask(each >> point & 1 for each in labelings) for point in range(instance.size)}
    memo: dict[int, int] = {}

    def total(alive: int, splits: set[int]) -> int:
        if alive not in memo:
            memo[alive] = 0
            targets = members(alive)
            instance.budget.enumerate(100 + 5 * len(splits) + 5 * len(targets), len(memo), len(labelings))
            mass = sum(weights[target] for target in targets)
            if mass and not instance.settled(listed[labelings[target]] for target in targets):
                sides = {min(alive & split, alive & ~split) for split in splits} - {0}  # one side of each split
                memo[alive] = mass + min(total(side, sides) + total(alive ^ side, sides) for side in sides)
        return memo[alive]

    return Fraction(total((1 << len(labelings)) - 1, columns), scale) / sum(prior.values())


def check_expected(instance: Instance, data: dict[str, Any], labelings: list[int]) -> tuple[Fraction, Fraction]:
    """Check both bounds, and return them. `labelings` are those of the file's models, which `lower.prior` weights."""
    lower = keys(data["lower"], "bound" if data["kind"] == "mean" else "bound prior")
    upper = keys(data["upper"], "bound mixture")
    low, high = number(lower["bound"]), number(upper["bound"])
    why = "there are too many hypotheses"
    listed = instance.version_space(instance.ones, instance.zeros)
    if listed is None:
        every = map(instance.from_rows, instance.helper.ask("whole", f"{why} to list", "labelings"))
        listed = {labeling: instance.scores(labeling) for labeling in every}
    expected = _expected_queries(instance, listed, upper["mixture"])
    if data["kind"] == "mean":
        given = instance.by_labeling("prior")
        prior = {labeling: given.get(labeling, Fraction(1)) for labeling in listed}
        demand(any(prior.values()), "the prior has no weight")
        achieved = sum(prior[each] * expected[each] for each in listed) / sum(prior.values())
    else:
        prior = dict(zip(labelings, _chances(instance, lower["prior"]), strict=True))
        achieved = max(expected.values())
        demand(len(prior) == len(labelings), "a target is given twice")
    demand(achieved <= high, "the strategies do not achieve the upper bound")
    try:
        holds = low <= 0 or low <= _least_mean(instance, listed, prior)
    except (TooMany, RecursionError):
        weights = {instance.by_row(labeling): weight for labeling, weight in prior.items() if weight}
        holds = instance.helper.ask("lower", f"{why} for the plain recursion", "mean", weights, low)
    demand(holds, "a strategy has a mean below the lower bound")
    return low, high
