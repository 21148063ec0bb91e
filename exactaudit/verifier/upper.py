"""What holds for every hypothesis that gives some answers, and the upper half of Cost."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

from .branching import check_tree
from .classes import members
from .instance import Factors, Instance, negated
from .lower import spreads
from .progress import counting
from .reading import about, demand, keys, number, whole

Listed = dict[int, Sequence[int]]  # labelings with their scores
NO_PROOF = "there are too many hypotheses to list, and no proof"


def read_cuts(instance: Instance, cuts: Any) -> list[list[tuple[int, int]]]:
    """Sets of labels that no hypothesis gives."""
    found = []
    for index, written in enumerate(cuts):
        instance.budget.check_time()
        with about(f"cut {index}"):
            cut = [(instance.point(row), multiplier) for row, multiplier in written]
            demand(cut and all(type(each) is int and each for _, each in cut), "it needs multipliers other than 0")
            hypotheses = None if instance.exceptions else instance.hypotheses
            demand(hypotheses and hypotheses.forbids(cut), "the class does not forbid it")
            found.append([(point, int(multiplier > 0)) for point, multiplier in cut])
    return found


class VersionSpace:
    """A claim about it is shown by the bounds that the file proves, or else by a list, or else by the helper."""

    def __init__(self, instance: Instance, ones: int, zeros: int, bounds: Any, cuts: list[Any]) -> None:
        self.instance, self.ones, self.zeros, self.proved = instance, ones, zeros, dict[Factors, Fraction]()
        for written, limit, tree in bounds or ():
            factors, fixed = (
                tuple(map(number, written)),
                dict.fromkeys(members(ones), 1) | dict.fromkeys(members(zeros), 0),
            )
            demand(not instance.mu, "a table needs no bounds")
            total = instance.sum(factors)
            most = total.most(number(limit))
            check_tree(instance, tree, total.slopes, total.scale, most, fixed, lambda cut: cuts[whole(cut, len(cuts))])
            self.proved[factors] = total.at(most)

    @cached_property
    def listed(self) -> Listed | None:
        return self.instance.version_space(self.ones, self.zeros)

    def _ask(self, *claim: Any) -> bool:
        answers = map(self.instance.by_row, (self.ones, self.zeros))
        return bool(self.instance.helper.ask("upper", NO_PROOF, "holds", *answers, *claim))

    def _has(self, factors: Factors, limit: Fraction) -> bool:
        return factors in self.proved and self.proved[factors] <= limit

    def keeps(self, factors: Factors, limit: Fraction) -> bool:
        if self._has(factors, limit):
            return True
        if self.listed is None:
            return self._ask(factors, limit)
        total = self.instance.sum(factors)
        self.instance.budget.check_time()
        return not self.listed or max(map(total.value, self.listed)) <= total.most(limit)

    def _proves(self, verdict: str) -> bool:
        if verdict == "beyond":
            return any(
                negated(f) in self.proved and -self.proved[negated(f)] > most for f, most in self.instance.passing
            )
        return all(
            self._has(*limit) for limit in (self.instance.passing if verdict == "within" else self.instance.lenient)
        )

    def gives(self, verdict: str) -> bool:
        scores = {"within": {0}, "beyond": {1, 2}, "within-margin": {0, 1}}[verdict]
        if self._proves(verdict):
            return True
        return self._ask(verdict) if self.listed is None else all(each[0] in scores for each in self.listed.values())

    def is_settled(self) -> bool:
        instance = self.instance
        if instance.is_verdict:
            proved = self._proves("beyond") or self._proves("within-margin")
        else:
            ends = ((gap, self.proved.get(negated(gap))) for gap in instance.gaps)
            proved = all(other is not None and self._has(gap, 2 * instance.epsilon - other) for gap, other in ends)
        if proved or self.ones & self.zeros:
            return True
        return self._ask("settled") if self.listed is None else instance.settled(self.listed.values())


def leaves(instance: Instance, strategy: Any, listed: Listed | None) -> Iterator[tuple[Any, int, int, int, list[int]]]:
    """Each leaf of a tree in preorder, with its depth, its answers 1 and 0, and the listed labelings that reach it."""
    waiting = [(0, instance.ones, instance.zeros, list(listed or ()))]
    for step in counting(strategy, "nodes of the strategy"):
        instance.budget.check_time()
        demand(waiting, "the strategy goes on after its last leaf")
        depth, ones, zeros, some = waiting.pop()
        if step is None or isinstance(step, list):
            yield step, depth, ones, zeros, some
            continue
        demand(depth < instance.size and depth * instance.size < instance.budget.memory, "the strategy is too deep")
        bit = 1 << instance.point(step)
        waiting.append((depth + 1, ones | bit, zeros, [each for each in some if each & bit]))
        waiting.append((depth + 1, ones, zeros | bit, [each for each in some if not each & bit]))
    demand(not waiting, "the strategy is cut off")


def _rows_settle(instance: Instance, rows: Any) -> bool:
    """Whatever their answers are, the other points cannot move a gap by 2ε, or for a verdict cannot move a rate."""
    asked = instance.answers({str(whole(row)): 1 for row in rows})[0] | instance.ones | instance.zeros
    unasked = instance.everything & ~asked
    if instance.mu:
        return not unasked
    if instance.is_verdict:
        return not any(shares.get(point) for _, shares in instance.rates for point in members(unasked))
    ends = (spreads(instance, instance.sum(gap).slopes, unasked) for gap in instance.gaps)
    return all(up[0] + down[0] <= most for (up, down), most in zip(ends, instance.tolerances, strict=True))


def check_upper(instance: Instance, half: Any, cuts: list[Any]) -> int:
    bound = whole(keys(half, "bound strategy rows")["bound"])
    demand(len(half) == 2, "it needs either a strategy or rows")
    if "rows" in half:
        demand(len(half["rows"]) <= bound, "there are more rows than the bound")
        demand(_rows_settle(instance, half["rows"]), "the rows leave V unsettled")
        return bound
    listed = instance.version_space(instance.ones, instance.zeros) if None in half["strategy"] else None
    for index, (bounds, depth, ones, zeros, some) in enumerate(leaves(instance, half["strategy"], listed)):
        demand(depth <= bound, "the strategy is deeper than the bound")
        with about(f"leaf {index} of the strategy"):
            version_space = VersionSpace(instance, ones, zeros, bounds, cuts)
            if listed is not None:
                version_space.listed = {labeling: listed[labeling] for labeling in some}
            demand(version_space.is_settled(), "it is not settled")
    return bound
