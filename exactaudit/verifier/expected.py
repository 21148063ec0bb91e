"""The least mean and the randomised optimum. Both need the list of all targets."""

from fractions import Fraction
from typing import Any

from .classes import mask, members
from .instance import Instance, in_whole_numbers
from .reading import TooMany, demand, keys, number
from .upper import Listed, leaves

RECURSION_TARGETS = 1_000  # with more, the recursion is not even tried


def _chances(instance: Instance, written: Any) -> list[Fraction]:
    chances = list(map(number, written))
    numerators, scale = in_whole_numbers(chances, instance.budget)
    demand(sum(numerators) == scale and min(numerators) >= 0, "the chances do not sum to 1")
    return chances


def _expected_queries(instance: Instance, listed: Listed, mixture: Any) -> dict[int, Fraction]:
    expected = dict.fromkeys(listed, Fraction(0))
    for chance, (_, strategy) in zip(_chances(instance, (chance for chance, _ in mixture)), mixture, strict=True):
        for _, depth, _, _, some in leaves(instance, strategy, listed):
            demand(instance.settled(listed[each] for each in some), "a leaf of a strategy is not settled")
            expected |= {each: expected[each] + chance * depth for each in some}
    return expected


def _least_mean(instance: Instance, listed: Listed, prior: dict[int, Fraction]) -> Fraction:
    """The definition: a set that is not settled costs its mass, and then the two sides of its best query."""
    labelings, memo = list(listed), dict[int, int]()
    if len(labelings) > RECURSION_TARGETS:
        raise TooMany
    weights, scale = in_whole_numbers((prior.get(each, Fraction(0)) for each in labelings), instance.budget)
    columns = {mask(each >> point & 1 for each in labelings) for point in range(instance.size)}

    def total(alive: int, splits: set[int]) -> int:
        if alive not in memo:
            some, memo[alive] = members(alive), 0
            instance.budget.enumerate(100 + 5 * len(splits) + 5 * len(some), len(memo), len(labelings))
            if (mass := sum(weights[each] for each in some)) and not instance.settled(
                listed[labelings[x]] for x in some
            ):
                sides = {min(alive & split, alive & ~split) for split in splits} - {0}
                memo[alive] = mass + min(total(side, sides) + total(alive ^ side, sides) for side in sides)
        return memo[alive]

    return Fraction(total((1 << len(labelings)) - 1, columns), scale) / sum(prior.values())


def check_expected(instance: Instance, data: dict[str, Any], labelings: list[int]) -> tuple[Fraction, Fraction]:
    """Any mix of strategies bounds the randomised optimum from above, and the least mean under any prior from below."""
    lower, upper = (
        keys(data["lower"], "bound" + " prior" * (data["kind"] != "mean")),
        keys(data["upper"], "bound mixture"),
    )
    low, high, why = number(lower["bound"]), number(upper["bound"]), "there are too many hypotheses"
    if (listed := instance.version_space(instance.ones, instance.zeros)) is None:
        every = map(instance.from_rows, instance.helper.ask("whole", f"{why} to list", "labelings"))
        listed = {labeling: instance.scores(labeling) for labeling in every}
    expected = _expected_queries(instance, listed, upper["mixture"])
    if data["kind"] == "mean":
        given = instance.by_labeling("prior")
        prior = {labeling: given.get(labeling, Fraction(1)) for labeling in listed}
        demand(any(prior.values()), "the prior has no weight")
        achieved = sum(prior[each] * expected[each] for each in listed) / sum(prior.values())
    else:
        prior, achieved = dict(zip(labelings, _chances(instance, lower["prior"]), strict=True)), max(expected.values())
        demand(len(prior) == len(labelings), "a target is given twice")
    demand(achieved <= high, "the strategies do not achieve the upper bound")
    try:
        holds = low <= 0 or low <= _least_mean(instance, listed, prior)
    except (TooMany, RecursionError):
        weights = {instance.by_row(labeling): weight for labeling, weight in prior.items() if weight}
        holds = instance.helper.ask("lower", f"{why} for the plain recursion", "mean", weights, low)
    demand(holds, "a strategy has a mean below the lower bound")
    return low, high
