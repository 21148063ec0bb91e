"""Check the lower bound on Cost.

A lemma says that some set of hypotheses needs more than `depth` queries. Removing hypotheses never makes an audit
harder, and every model is known to be in the version space. So each lemma also bounds the Cost of the instance.

Lemmas are checked in order, and may depend only on earlier lemmas, so no argument is circular. Each rule has a method
that says why the rule is sound. The class `dictionary` also has a closed form, which needs no lemmas.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, combinations, pairwise
from typing import Any, NamedTuple

from .branching import check_tree
from .classes import Dictionary, Monotone, mask, members
from .instance import Instance
from .progress import counting
from .reading import about, demand, keys, whole


class Proved(NamedTuple):
    """A checked lemma. A later `split` needs to know only where the lemma's hypotheses agree."""

    depth: int
    all_ones: int  # the points that all its hypotheses label 1
    any_ones: int  # the points that at least one of them labels 1


class Lemmas:
    def __init__(self, instance: Instance, labelings: list[int]) -> None:
        self.instance = instance
        self.labelings = labelings
        self.scores = list(map(instance.scores, labelings))
        self.proved: list[Proved] = []

    def add(self, rule: str, depth: int, items: list[int], *proof: Any) -> None:
        """Check a lemma and record it. The items are earlier lemmas for the rule `split`, and otherwise models."""
        self.instance.budget.check_time()
        known = len(self.proved if rule == "split" else self.labelings)
        demand(min(items) >= 0 and max(items) < known, "it rests on something that does not come before it")
        depth = whole(depth)
        all_ones = self.instance.everything
        any_ones = 0
        if rule == "split":
            # Whatever point is asked, the adversary answers as a premise whose hypotheses all agree on that point.
            # The whole premise survives, and still needs more than depth − 1 queries.
            unanimous = 0  # the points on which some premise agrees
            for item in items:
                premise_depth, premise_all, premise_any = self.proved[item]
                demand(premise_depth >= depth - 1, "it rests on a lemma that is too shallow")
                all_ones &= premise_all
                any_ones |= premise_any
                unanimous |= premise_all | ~premise_any
            holds = unanimous == -1  # every bit is set
        else:
            for item in items:
                all_ones &= self.labelings[item]
                any_ones |= self.labelings[item]
            rules: dict[str, Any] = {
                "apart": self._apart,
                "pairs": self._pairs,
                "cover": self._cover,
                "fooling": self._fooling,
                "shattered": self._shattered,
            }
            holds = rules[rule](depth, items, *proof)
        demand(holds, f"it does not follow by the rule {rule}")
        self.proved.append(Proved(depth, all_ones, any_ones))

    def _conflict(self, one: int, other: int) -> bool:
        return not self.instance.settled((self.scores[one], self.scores[other]))

    def _apart(self, depth: int, items: list[int]) -> bool:
        """More than 2^depth hypotheses conflict pairwise. Each needs its own leaf, and a tree has too few leaves."""
        axes = zip(*(self.scores[item] for item in items), strict=True)
        apart = any(
            all(higher - lower > tolerance for lower, higher in pairwise(sorted(axis)))
            for axis, tolerance in zip(axes, self.instance.tolerances, strict=True)
        )
        return apart and depth < (len(items) - 1).bit_length()

    def _pairs(self, depth: int, items: list[int]) -> bool:
        """A single query would have to separate all these conflicting pairs, and no point does."""
        pairs = list(zip(items[::2], items[1::2], strict=True))
        separating = self.instance.everything
        for one, other in pairs:
            separating &= self.labelings[one] ^ self.labelings[other]
        return depth <= 1 and not separating and all(self._conflict(*pair) for pair in pairs)

    def _fooling(self, depth: int, items: list[int]) -> bool:
        """No two of the first 2^depth + 1 hypotheses can share a leaf, so a tree has too few leaves.

        A leaf that holds two hypotheses also holds all that agree with them wherever the two agree. So it is enough
        that some two such items conflict. A set of items is an integer, with a bit for each in the order of one score.
        """
        if depth >= (len(items) - 1).bit_length():
            return False
        fooling = items[: (1 << depth) + 1]
        unproved: Iterator[tuple[int, int]] = combinations(fooling, 2)
        for axis, tolerance in enumerate(self.instance.tolerances):
            unproved = self._settled_pairs(unproved, items, axis, tolerance)
        return next(unproved, None) is None

    def _settled_pairs(
        self, pairs: Iterable[tuple[int, int]], items: list[int], axis: int, tolerance: int
    ) -> Iterator[tuple[int, int]]:
        """The pairs for which the items that agree with both, wherever the two agree, are settled on this axis."""
        instance, labelings = self.instance, self.labelings
        rising = sorted(items, key=lambda item: self.scores[item][axis])
        instance.budget.charge_memory(instance.size * len(items) // 4)
        everyone = (1 << len(items)) - 1
        giving = []  # [point][label] the items that give it
        for point in range(instance.size):
            instance.budget.check_time()
            ones = mask(labelings[item] >> point & 1 for item in rising)
            giving.append((everyone ^ ones, ones))
        for one, other in pairs:
            instance.budget.check_time()
            if abs(self.scores[one][axis] - self.scores[other][axis]) > tolerance:
                continue
            between = everyone
            for point in members(instance.everything ^ labelings[one] ^ labelings[other]):
                between &= giving[point][labelings[one] >> point & 1]
            lowest, highest = rising[(between & -between).bit_length() - 1], rising[between.bit_length() - 1]
            if self.scores[highest][axis] - self.scores[lowest][axis] <= tolerance:
                yield one, other

    def _shattered(self, depth: int, items: list[int]) -> bool:
        """Each later hypothesis adds a *cluster* of ones to the first, and the clusters are disjoint.

        A union of monotone labelings is monotone, so the class has every combination of the clusters. If the adversary
        answers as the first hypothesis, `depth` queries rule out at most that many clusters. The others can still move
        a gap by the sum of what each moves it, which must be more than the tolerance.
        """
        instance = self.instance
        if not isinstance(instance.hypotheses, Monotone) or instance.exceptions or instance.is_verdict:
            return False
        base, *others = items
        taken = self.labelings[base]
        for item in others:
            if self.labelings[item] & taken != self.labelings[base]:
                return False
            taken |= self.labelings[item]
        for axis, tolerance in enumerate(instance.tolerances):
            moves = sorted((abs(self.scores[item][axis] - self.scores[base][axis]) for item in others), reverse=True)
            if sum(moves[depth:]) > tolerance:
                return True
        return False

    def _cover(self, depth: int, items: list[int], proof: Any = None) -> bool:
        """Let the adversary answer as the first hypothesis, the centre, which therefore survives.

        At a settled leaf, every survivor is a *peer*: it does not conflict with the centre. On the proof's axis, the
        survivors' scores also lie in an interval of the tolerance's width that contains the centre's score. Each such
        interval must lie in one of the proof's windows. The queries must then eliminate every hypothesis outside that
        window, and the window's tree shows that this takes more than `depth` queries.
        """
        instance = self.instance
        centre = items[0]
        if proof is None:
            labelings = [instance.by_row(self.labelings[item]) for item in items]
            return bool(instance.helper.ask("lower", "a cover lemma has no proof", "cover", labelings, depth))
        axis = whole(proof[0], len(instance.tolerances))
        windows: list[tuple[int, int]] = []
        peers = {item: self.scores[item][axis] for item in items if not self._conflict(item, centre)}
        for lowest, highest, tree in proof[1]:
            instance.budget.check_time()
            low, high = peers[lowest], peers[highest]
            windows.append((low, high))
            outside = {item: item for item in items if item not in peers or not low <= peers[item] <= high}

            def unasked(item: Any, outside: dict[int, int] = outside) -> list[tuple[int, int]]:
                """The forbidden assignment that asks no point on which this hypothesis differs from the centre."""
                return [(point, 0) for point in members(self.labelings[outside[item]] ^ self.labelings[centre])]

            # With x = 1 for a point that is asked, the tree proves Σ −x ≤ −depth − 1.
            check_tree(
                instance, tree, slopes=[-1] * instance.size, scale=1, most=-depth - 1, fixed={}, forbidden=unasked
            )
        levels = sorted(set(peers.values()))
        for first in levels[: bisect_right(levels, peers[centre])]:  # the score of the lowest survivor
            instance.budget.check_time()
            last = levels[bisect_right(levels, first + instance.tolerances[axis]) - 1]
            demand(any(low <= first and last <= high for low, high in windows), "a window is missing")
        return True


def spreads(instance: Instance, slopes: Sequence[int], unasked: int) -> list[list[int]]:
    """How far the unasked points can move a sum: one list for upwards, and one for downwards.

    Entry k is the distance that remains after the k points with the largest slopes in that direction are answered 0.
    In a dictionary without exceptions, only as many points count as there can be further positives.
    """
    hypotheses = instance.hypotheses
    room = instance.size
    if isinstance(hypotheses, Dictionary) and not instance.exceptions:
        room = hypotheses.most - instance.ones.bit_count()
    found = []
    for sign in (1, -1):
        sizes = sorted((max(0, sign * slopes[point]) for point in members(unasked)), reverse=True)
        sums = list(accumulate(sizes, initial=0))
        found.append([sums[min(start + room, len(sizes))] - sums[start] for start in range(len(sums))])
    return found


def _dictionary_needs(instance: Instance, depth: int) -> bool:
    """Whether the instance is the estimate of a dictionary that needs more than `depth` queries.

    The adversary always answers 0. However the queries are divided between points of positive and negative slope, the
    remaining points must be able to move the first gap by more than its tolerance.
    """
    if not isinstance(instance.hypotheses, Dictionary) or instance.exceptions or instance.is_verdict:
        return False
    unasked = instance.everything & ~instance.ones & ~instance.zeros
    up, down = spreads(instance, instance.sum(instance.gaps[0]).slopes, unasked)
    return depth < len(up) and all(up[some] + down[depth - some] > instance.tolerances[0] for some in range(depth + 1))


def check_lower(instance: Instance, half: Any, labelings: list[int]) -> int:
    """Check the lower bound on Cost, and return it. `labelings` are those of the file's models."""
    bound = whole(keys(half, "bound lemmas")["bound"])
    lemmas = Lemmas(instance, labelings)
    instance.budget.charge_memory(len(half["lemmas"]) * (150 + instance.size // 4))
    try:
        for lemma in counting(half["lemmas"], "lemmas"):
            lemmas.add(*lemma)
    except Exception:  # name the lemma only on failure, which is cheaper than a context for each lemma
        with about(f"lemma {len(lemmas.proved)}"):
            raise
    deepest = max((lemma.depth for lemma in lemmas.proved), default=-1)
    demand(bound <= deepest + 1 or _dictionary_needs(instance, bound - 1), "no lemma gives the bound")
    return bound
