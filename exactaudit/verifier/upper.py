"""Check claims about all hypotheses that give some answers, and the upper bound on Cost.

A strategy proves Cost ≤ d if it is a complete binary tree of depth at most d, and the version space at each leaf is
settled or empty. A fixed list of d rows proves the same if the other points are too light to matter.

A claim about a version space is checked by a bound that the file proves, or else by enumeration. Failing both, the
helper is asked. A bound holds for all labelings that give the answers and avoid the cuts. Those include the whole
version space, because each cut is first checked against the class.
"""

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
    """Check that no hypothesis gives all the labels of any cut. Return each cut as pairs of point and label."""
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
    """The hypotheses that label the points `ones` with 1 and `zeros` with 0. The constructor checks the `bounds`."""

    def __init__(self, instance: Instance, ones: int, zeros: int, bounds: Any, cuts: list[Any]) -> None:
        self.instance = instance
        self.ones = ones
        self.zeros = zeros
        self.proved: dict[Factors, Fraction] = {}  # an upper bound on each of these sums of rates
        for written, limit, tree in bounds or ():
            factors = tuple(map(number, written))
            fixed = dict.fromkeys(members(ones), 1) | dict.fromkeys(members(zeros), 0)
            demand(not instance.mu, "a table needs no bounds")
            total = instance.sum(factors)
            most = total.most(number(limit))
            check_tree(instance, tree, total.slopes, total.scale, most, fixed, lambda cut: cuts[whole(cut, len(cuts))])
            self.proved[factors] = total.at(most)

    @cached_property
    def listed(self) -> Listed | None:
        """The hypotheses with their scores, or None if they cannot be enumerated quickly."""
        return self.instance.version_space(self.ones, self.zeros)

    def _ask(self, *claim: Any) -> bool:
        answers = map(self.instance.by_row, (self.ones, self.zeros))
        return bool(self.instance.helper.ask("upper", NO_PROOF, "holds", *answers, *claim))

    def _proves_limit(self, factors: Factors, limit: Fraction) -> bool:
        return factors in self.proved and self.proved[factors] <= limit

    def keeps(self, factors: Factors, limit: Fraction) -> bool:
        """Whether this sum of rates is at most the limit for every hypothesis."""
        if self._proves_limit(factors, limit):
            return True
        if self.listed is None:
            return self._ask(factors, limit)
        total = self.instance.sum(factors)
        self.instance.budget.check_time()
        return not self.listed or max(map(total.value, self.listed)) <= total.most(limit)

    def _proved_minimum(self, factors: Factors) -> Fraction | None:
        """The lower bound on a sum that follows from an upper bound on its negative, if the file has one."""
        most = self.proved.get(negated(factors))
        return None if most is None else -most

    def _proves_verdict(self, verdict: str) -> bool:
        """Whether the file's bounds alone show the verdict. For `beyond`, all hypotheses must break the same limit."""
        if verdict == "beyond":
            for factors, most in self.instance.passing:
                least = self._proved_minimum(factors)
                if least is not None and least > most:
                    return True
            return False
        limits = self.instance.passing if verdict == "within" else self.instance.lenient
        return all(self._proves_limit(factors, most) for factors, most in limits)

    def _proves_narrow(self, gap: Factors) -> bool:
        """Whether the file's bounds alone confine the gap to an interval of width 2ε."""
        least = self._proved_minimum(gap)
        return least is not None and self._proves_limit(gap, least + 2 * self.instance.epsilon)

    def gives(self, verdict: str) -> bool:
        """Whether the verdict is true of every hypothesis."""
        allowed_scores = {"within": {0}, "beyond": {1, 2}, "within-margin": {0, 1}}[verdict]
        if self._proves_verdict(verdict):
            return True
        if self.listed is None:
            return self._ask(verdict)
        return all(scores[0] in allowed_scores for scores in self.listed.values())

    def is_settled(self) -> bool:
        """Whether no two hypotheses conflict."""
        instance = self.instance
        if instance.is_verdict:
            proved = self._proves_verdict("beyond") or self._proves_verdict("within-margin")
        else:
            proved = all(map(self._proves_narrow, instance.gaps))
        contradictory = self.ones & self.zeros  # some point has both answers, so the version space is empty
        if proved or contradictory:
            return True
        if self.listed is None:
            return self._ask("settled")
        return instance.settled(self.listed.values())


def leaves(instance: Instance, strategy: Any, listed: Listed | None) -> Iterator[tuple[Any, int, int, int, list[int]]]:
    """Walk a strategy in preorder, and reject it unless it is a complete tree.

    Each leaf yields its bounds or None, its depth, the points answered 1, the points answered 0, and the listed
    labelings that reach it.
    """
    waiting = [(0, instance.ones, instance.zeros, list(listed or ()))]
    for step in counting(strategy, "nodes of the strategy"):
        instance.budget.check_time()
        demand(waiting, "the strategy goes on after its last leaf")
        depth, ones, zeros, reaching = waiting.pop()
        if step is None or isinstance(step, list):
            yield step, depth, ones, zeros, reaching
            continue
        demand(depth < instance.size and depth * instance.size < instance.budget.memory, "the strategy is too deep")
        bit = 1 << instance.point(step)
        waiting.append((depth + 1, ones | bit, zeros, [each for each in reaching if each & bit]))
        waiting.append((depth + 1, ones, zeros | bit, [each for each in reaching if not each & bit]))
    demand(not waiting, "the strategy is cut off")


def _rows_settle(instance: Instance, rows: Any) -> bool:
    """Whether asking these rows settles the question, whatever the answers are.

    The other points must be unable to move any gap by more than 2ε. For a verdict, they must not affect any rate.
    """
    asked = instance.answers({str(whole(row)): 1 for row in rows})[0] | instance.ones | instance.zeros
    unasked = instance.everything & ~asked
    if instance.mu:
        return not unasked
    if instance.is_verdict:
        return not any(shares.get(point) for _, shares in instance.rates for point in members(unasked))
    for gap, tolerance in zip(instance.gaps, instance.tolerances, strict=True):
        up, down = spreads(instance, instance.sum(gap).slopes, unasked)
        if up[0] + down[0] > tolerance:
            return False
    return True


def check_upper(instance: Instance, half: Any, cuts: list[Any]) -> int:
    """Check the upper bound on Cost, and return it."""
    bound = whole(keys(half, "bound strategy rows")["bound"])
    demand(len(half) == 2, "it needs either a strategy or rows")
    if "rows" in half:
        demand(len(half["rows"]) <= bound, "there are more rows than the bound")
        demand(_rows_settle(instance, half["rows"]), "the rows leave V unsettled")
        return bound
    # If some leaf has no bounds, try to enumerate the version space once for all leaves.
    listed = instance.version_space(instance.ones, instance.zeros) if None in half["strategy"] else None
    for index, (bounds, depth, ones, zeros, reaching) in enumerate(leaves(instance, half["strategy"], listed)):
        demand(depth <= bound, "the strategy is deeper than the bound")
        with about(f"leaf {index} of the strategy"):
            version_space = VersionSpace(instance, ones, zeros, bounds, cuts)
            if listed is not None:
                version_space.listed = {labeling: listed[labeling] for labeling in reaching}
            demand(version_space.is_settled(), "it is not settled")
    return bound
